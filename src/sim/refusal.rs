//! Says why the simulator refuses a launch. A driver call returns only a status, which cannot.

use super::{Simulator, prelude::*};
use std::cell::Cell;

thread_local! {
    /// Why this thread's last driver call failed, if there is more to say than its status.
    static REASON: Cell<Option<String>> = const { Cell::new(None) };
}

/// Replaces this thread's reason, and returns the one before.
pub(super) fn replace_reason(reason: Option<String>) -> Option<String> {
    REASON.try_with(|cell| cell.replace(reason)).ok().flatten()
}

impl Simulator {
    /// The message for the error of the driver call that has just failed on this thread, if it has one.
    pub(crate) fn take_reason(&self) -> Option<String> {
        replace_reason(None)
    }

    /// Says how arguments of these `sizes` differ from the parameters of `function`, if they do.
    ///
    /// A driver call cannot check this, as it gets only a pointer to each argument.
    pub(crate) fn argument_mismatch(
        &self,
        function: CUfunction,
        sizes: impl ExactSizeIterator<Item = usize>,
    ) -> Option<String> {
        let state = self.machine.enter();
        let kernel = state.functions.get(&(function.addr() as Id))?;
        let (name, declared) = (&kernel.name, &kernel.parameters);
        // A cubin's own parameters are unknown. It has those of loaded PTX with a kernel of the same
        // name, if any, so only what would make the simulator read past the arguments is refused.
        let is_exact = state.modules.get(&kernel.module)?.is_ptx();
        let differs = |given, declared| given < declared || is_exact && given > declared;
        if differs(sizes.len(), declared.len()) {
            return Some(format!(
                "the number of arguments for the kernel `{name}` is {}, but its PTX declares {}, of \
                 {declared:?} bytes; pass one `Arg` for each parameter",
                sizes.len(),
                declared.len()
            ));
        }
        let mut pairs = sizes.zip(declared.iter().copied()).enumerate();
        let (index, (given, declared)) = pairs.find(|(_, pair)| differs(pair.0, pair.1))?;
        Some(format!(
            "the size of the argument at index {index} for the kernel `{name}` is {given} bytes, but its \
             PTX declares {declared}; pass a value of the parameter's type"
        ))
    }
}

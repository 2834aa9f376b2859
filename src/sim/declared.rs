//! Compares the bytes that each call touches with the uses that the wrapper declared for it.

use super::prelude::*;
use rangemap::RangeSet;
use std::cell::RefCell;

/// What one piece of work may touch. Each pair has what it may read, and then what it may write.
#[derive(Clone, Default)]
pub(crate) struct Declared {
    addresses: [RangeSet<u64>; 2],
    /// Arrays have no address to compare, so declaring one array allows the use of any.
    arrays: [bool; 2],
}

thread_local! {
    /// The declarations that are open on this thread, the innermost last.
    static OPEN: RefCell<Vec<Declared>> = const { RefCell::new(Vec::new()) };
}

/// Runs `use_it` on the innermost declaration, if there is one.
fn innermost<R>(use_it: impl FnOnce(&mut Declared) -> R) -> Option<R> {
    let used = OPEN.try_with(|open| open.borrow_mut().last_mut().map(use_it));
    used.ok().flatten()
}

/// Keeps a declaration open. It is dropped on the thread that began it.
pub(crate) struct Declaration(());

impl Declaration {
    /// None while the thread's locals are being destroyed.
    #[cold]
    pub(crate) fn begin() -> Option<Self> {
        let begun = OPEN.try_with(|open| open.borrow_mut().push(Declared::default()));
        begun.ok().map(Self)
    }

    #[cold]
    pub(crate) fn add_addresses(&self, start: u64, bytes: usize, writes: bool) {
        let range = start..start.saturating_add(bytes as u64);
        if !range.is_empty() {
            innermost(|declared| {
                let sets = &mut declared.addresses[..=usize::from(writes)];
                sets.iter_mut().for_each(|set| set.insert(range.clone()));
            });
        }
    }

    #[cold]
    pub(crate) fn add_array(&self, writes: bool) {
        innermost(|declared| declared.arrays[..=usize::from(writes)].fill(true));
    }
}

impl Drop for Declaration {
    #[cold]
    fn drop(&mut self) {
        let _ = OPEN.try_with(|open| open.borrow_mut().pop());
    }
}

impl Declared {
    /// A copy of this thread's declaration, for work whose accesses are known only when it runs.
    pub fn current() -> Option<Self> {
        innermost(|declared| declared.clone())
    }
}

impl State {
    /// Reports the first of `accesses` that lies outside this thread's declaration, if it has one.
    pub fn check_declared(&mut self, accesses: &[Access], name: &str) {
        innermost(|declared| self.check_against(declared, accesses, name));
    }

    pub fn check_against(&mut self, declared: &Declared, accesses: &[Access], name: &str) {
        let outside = accesses.iter().find_map(|Access { span, writes }| {
            let (side, start) = (usize::from(*writes), span.address());
            let gap =
                (declared.addresses[side].gaps(&(start..start + span.bytes as u64))).next()?;
            let is_excused = span.allocation.kind == Kind::Staging
                || declared.arrays[side] && self.is_array_memory(&span.allocation);
            (!is_excused).then_some((gap, *writes))
        });
        if let Some((gap, writes)) = outside {
            let (verb, bytes) = (if writes { "writes" } else { "reads" }, gap.end - gap.start);
            let detail = format!(
                "{name} {verb} {bytes} bytes at {:#x}, outside the views that it was given for that",
                gap.start
            );
            self.report(FaultKind::Undeclared, detail);
        }
    }

    fn is_array_memory(&self, allocation: &Arc<Allocation>) -> bool {
        let mut spans = (self.arrays.parts.values()).flat_map(|part| &part.region.spans);
        spans.any(|span| Arc::ptr_eq(&span.allocation, allocation))
    }
}

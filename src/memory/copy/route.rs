//! Picks out the copies on the legacy stream that have no side in device memory.
//!
//! The driver may make those on the host, and can then forget an event wait that another thread adds to the
//! stream at the same moment. So they hold the lock that adding a wait takes too: the stream's turn.

use super::Description;
use super::operand::Storage;
use crate::memory::kind::Class;
use crate::sys::CUstream;
use crate::{Driver, Enqueue, Result};

#[derive(Clone, Copy)]
pub(super) struct Route {
    /// The memory of each side; none for a plain slice.
    pub(super) sides: [Option<Class>; 2],
    /// False for the driver's calls that take no stream.
    pub(super) queued: bool,
}

impl Route {
    /// Makes the driver's call for a copy on this route.
    #[inline]
    pub(super) fn call(
        self,
        q: &Enqueue<'_>,
        call: impl FnMut(&Driver, CUstream) -> Result<()>,
    ) -> Result<()> {
        if self.sides.contains(&Some(Class::Device)) || !q.stream().is_legacy() {
            return q.call(call);
        }
        // These copies block until the stream is idle. Wait for that first, so that the lock is not held
        // meanwhile.
        if !self.queued || self.sides.contains(&None) || self.sides == [Some(Class::Pinned); 2] {
            q.stream().drain()?;
        }
        q.stream().call_in_turn(call)
    }
}

impl Description<'_> {
    pub(super) fn route(&self, queued: bool) -> Route {
        let sides = [self.to, self.from].map(|side| match side.storage {
            Storage::Linear(_, class) => Some(class),
            Storage::Array(..) => Some(Class::Device),
            Storage::Slice(..) => None,
        });
        Route { sides, queued }
    }
}

//! What textures and surfaces have in common.

use crate::context::Owned;
use crate::track::{Access, Backing, Extent, Held, RecordRef, Region};
use crate::{Context, Driver, Enqueue, Pending, Result};
use std::fmt;

/// A texture or surface handle. Its use is tracked apart from its memory's, so that destroying it waits for
/// the kernels that were given the handle, and not for other work on the memory.
pub(super) struct Object {
    record: RecordRef,
    raw: u64,
    memory: Held,
}

/// The handle, the memory behind it, and the record of the object itself.
pub(crate) type Parts<'a> = (u64, Region<'a>, &'a RecordRef);

struct Handle {
    owned: Owned<u64>,
    /// A graph may hold the record for longer than the object lives.
    _memory: Held,
}

impl Backing for Handle {
    fn context(&self) -> &Context {
        self.owned.context()
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        pending.wait()?;
        self.owned.destroy()
    }
}

impl Object {
    /// # Safety
    ///
    /// `raw` must be a live, unused object over `memory` and of its context, which `destroy` ends.
    pub(super) unsafe fn new(
        raw: u64,
        memory: Held,
        destroy: unsafe fn(&Driver, u64) -> Result<()>,
    ) -> Self {
        let handle = Handle {
            // SAFETY: the caller's promise.
            owned: unsafe { Owned::new(memory.region().memory.context(), raw, Some(destroy)) },
            _memory: memory.clone(),
        };
        let extent = Extent {
            size: 1,
            ..Extent::default()
        };
        // SAFETY: the extent has no address that could be used, and nothing uses the object yet.
        let record = unsafe { RecordRef::new(extent, &Pending::new(), handle) };
        Self {
            record,
            raw,
            memory,
        }
    }

    pub(super) fn context(&self) -> &Context {
        self.record.context()
    }

    pub(super) fn raw(&self) -> u64 {
        self.raw
    }

    pub(super) fn parts(&self) -> Parts<'_> {
        (self.raw, self.memory.region(), &self.record)
    }

    pub(super) fn enqueue<'a>(&'a self, queue: &mut Enqueue<'a>, access: Access) -> Result<u64> {
        queue.access(Region::new(&self.record, 0, 1), Access::Keep)?;
        queue.access(self.memory.region(), access).map(|_| self.raw)
    }

    pub(super) fn disown(&mut self) -> Result<u64> {
        self.record.settle()?;
        Ok(self.record.backing_mut::<Handle>()?.owned.disown())
    }

    /// # Safety
    ///
    /// After success the object must only be dropped.
    pub(super) unsafe fn destroy(&mut self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.record.release(None) }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.raw)
    }
}

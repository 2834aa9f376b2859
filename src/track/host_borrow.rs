//! A use by the host, which borrows bytes as a slice.

use super::{MemoryFlags, Record, User};
use crate::sync::lock;
use crate::{Error, ErrorKind, Pending, Result};
use std::ops::Range;
use std::sync::atomic::Ordering;

/// A request by the host to borrow bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostBorrow {
    pub(crate) writes: bool,
    pub(crate) blocks: bool,
    /// Whether a [`ScopedBorrow`](super::ScopedBorrow) says when it ends.
    pub(crate) is_scoped: bool,
}

impl Record {
    /// Waits until the host may touch `range`. False if it may not yet, and `request` does not block.
    pub(crate) fn borrow(&self, range: Range<usize>, request: HostBorrow) -> Result<bool> {
        self.check_borrowable()?;
        if self.moves_between_host_and_gpu() {
            // A refusal must come before the memory moves.
            self.conflicts_with_host(&range, request.writes)?;
        }
        self.attach_for_host(&range, request)?;
        let conflicts = self.conflicts_with_host(&range, request.writes)?;
        if request.blocks {
            conflicts.wait()?;
        } else if !conflicts.is_done()? {
            return Ok(false);
        }
        if let Some(managed) = self.managed.as_ref().filter(|_| request.writes) {
            // SAFETY: the caller has the range exclusively, and the GPU is done with it.
            unsafe { lock(managed).zero_discarded(self, &range) };
        }
        Ok(true)
    }

    /// The work that the host must wait for before it touches `range`.
    pub(crate) fn conflicts_with_host(
        &self,
        range: &Range<usize>,
        writes: bool,
    ) -> Result<Pending> {
        let launches = self.launches_of_pool()?;
        let mut log = lock(&self.log);
        log.claims.admit(range, !writes, writes)?;
        let mut conflicts = log.conflicts(range, writes, User::Outside, None);
        conflicts.merge(&launches);
        Ok(conflicts)
    }

    pub(crate) fn check_borrowable(&self) -> Result<()> {
        self.process.check()?;
        if self.is_on_host()
            && !self.extent.flags.contains(MemoryFlags::NO_SLICES)
            && !self.exported.load(Ordering::Relaxed)
        {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Unreachable,
            "this memory is shared with something else or has no host address, so it lends no slices; \
             copy with `upload` and `download`",
        ))
    }

    /// Ends the lending of slices for good, since another process or library can now write the memory.
    /// The caller holds all that it can write exclusively, so that none of that is on loan.
    pub(crate) fn mark_exported(&self) {
        self.exported.store(true, Ordering::Relaxed);
    }
}

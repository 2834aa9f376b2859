//! Uses of memory by work that runs later, and perhaps often: graphs, textures and tensor maps.

use super::{Access, GraphAccesses, MemoryFlags, RecordRef, Region};
use crate::sync::{Mutex, lock};
use crate::{Error, Result};

/// A region that keeps its memory alive.
#[derive(Clone)]
pub(crate) struct Held {
    memory: RecordRef,
    offset: usize,
    bytes: usize,
    tracked: bool,
}

impl Held {
    pub(crate) fn new(region: Region<'_>) -> Result<Self> {
        region.check_keepable()?;
        Ok(Self {
            memory: region.memory.clone(),
            offset: region.offset,
            bytes: region.bytes,
            tracked: region.tracked,
        })
    }

    /// For an object that kernels use while the memory's owner is not borrowed, and so might be
    /// lending it to the host.
    pub(crate) fn on_device(region: Region<'_>) -> Result<Self> {
        if region.memory.is_on_host() {
            return Err(Error::invalid(
                "a texture or tensor map cannot keep memory that the host can borrow; use device memory",
            ));
        }
        Self::new(region)
    }

    pub(crate) fn region(&self) -> Region<'_> {
        Region {
            tracked: self.tracked,
            ..Region::new(&self.memory, self.offset, self.bytes)
        }
    }
}

/// Collects the uses of a stream that is being captured.
#[derive(Default)]
pub(crate) struct Recorder(Mutex<GraphAccesses>);

impl Recorder {
    /// Notes one piece of work, whose regions have passed [`Region::check_keepable`].
    #[cold]
    pub(crate) fn push(&self, work: &mut [(Region<'_>, Access)], succeeded: bool) {
        if !succeeded {
            (work.iter_mut()).for_each(|(_, access)| *access = access.in_part());
        }
        lock(&self.0).push(work);
    }

    pub(crate) fn note_wait_for_flag(&self) {
        lock(&self.0).waits_for_flags = true;
    }

    pub(crate) fn into_uses(self) -> GraphAccesses {
        std::mem::take(&mut lock(&self.0))
    }
}

impl Region<'_> {
    /// Fails if the memory ends with a scope.
    pub(crate) fn check_keepable(&self) -> Result<()> {
        if self.memory.extent().flags.contains(MemoryFlags::SCOPED) {
            return Err(Error::invalid(
                "memory that is only borrowed cannot be kept by a graph or texture; use an owned buffer",
            ));
        }
        Ok(())
    }
}

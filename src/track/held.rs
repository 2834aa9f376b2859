//! Holds on memory for work that runs later, and perhaps often: graphs, textures and tensor maps.

use super::{MemoryFlags, Record, RecordRef, Region};
use crate::{Error, Result};
use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// The upper half of a record's count of holders says how many of them are graphs.
const ONE_GRAPH: usize = 1 << 32;

/// A holder that can use the memory only by launching a graph.
pub(crate) struct GraphHold(RecordRef);

impl GraphHold {
    pub(crate) fn new(memory: &RecordRef) -> Self {
        let hold = Self(memory.clone());
        memory.holders.fetch_add(ONE_GRAPH, AcqRel);
        hold
    }
}

impl Clone for GraphHold {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Drop for GraphHold {
    fn drop(&mut self) {
        self.0.holders.fetch_sub(ONE_GRAPH, AcqRel);
    }
}

impl Deref for GraphHold {
    type Target = RecordRef;

    fn deref(&self) -> &RecordRef {
        &self.0
    }
}

impl Borrow<RecordRef> for GraphHold {
    fn borrow(&self) -> &RecordRef {
        &self.0
    }
}

impl Record {
    /// Whether its owner is gone, so that nothing but a launch can use it any more.
    pub(super) fn is_held_by_graphs_alone(&self) -> bool {
        let holders = self.holders.load(Acquire);
        holders / ONE_GRAPH == holders % ONE_GRAPH
    }
}

/// A region that keeps its memory alive.
#[derive(Clone)]
pub(crate) struct Held<M = RecordRef> {
    memory: M,
    offset: usize,
    bytes: usize,
    tracked: bool,
}

impl Held {
    pub(crate) fn new(region: Region<'_>) -> Result<Self> {
        Self::by(region, RecordRef::clone)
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
}

impl<M: Borrow<RecordRef>> Held<M> {
    pub(crate) fn by(region: Region<'_>, hold: fn(&RecordRef) -> M) -> Result<Self> {
        region.check_keepable()?;
        Ok(Self {
            memory: hold(region.memory),
            offset: region.offset,
            bytes: region.bytes,
            tracked: region.tracked,
        })
    }

    pub(crate) fn region(&self) -> Region<'_> {
        Region {
            tracked: self.tracked,
            ..Region::new(self.memory.borrow(), self.offset, self.bytes)
        }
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

//! The memory that a heap has taken from its source, and giving it back.

use super::arena::OFFSET_BITS;
use super::arenas::COMMON;
use super::bins::UNIT;
use super::heap::{Heap, LARGEST};
use super::range::AddressRange;
use super::statistics::is_shortage;
use super::survey::Survey;
use super::{lock, release_on_drop};
use crate::memory::{Allocator, Block, Kind};
use crate::{Error, ErrorKind, Result, Stream};
use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, PoisonError};

/// Unless the options say otherwise, a slab is half of what is held already, within these bounds.
const SLAB_SIZES: Range<u64> = 2 << 20..128 << 20;

pub(super) enum Source<K: Kind> {
    Range(AddressRange),
    Slabs(Arc<dyn Allocator<K>>),
}

/// What can be given back in one piece: a slab, or one mapping of the range.
pub(super) struct Chunk<K: Kind> {
    pub(super) end: u64,
    pub(super) block: Block,
    /// What takes the block back.
    pub(super) owner: Arc<dyn Allocator<K>>,
}

pub(super) struct Supply<K: Kind> {
    /// By position.
    pub(super) chunks: BTreeMap<u64, Chunk<K>>,
}

impl<K: Kind> Supply<K> {
    pub(super) fn new() -> Self {
        Self {
            chunks: BTreeMap::new(),
        }
    }

    /// Gives a slab the first free number. Returns it as the arenas know it, and its positions.
    pub(super) fn add_slab(
        &mut self,
        owner: &Arc<dyn Allocator<K>>,
        block: Block,
    ) -> (Block, Range<u64>) {
        let taken = self.chunks.keys().zip(0..);
        let number = taken.take_while(|&(start, number)| start >> OFFSET_BITS == number);
        let start = (number.count() as u64) << OFFSET_BITS;
        let end = start + (block.size() as u64).min(LARGEST) / UNIT * UNIT;
        let (slab, owner) = (block.clone(), owner.clone());
        self.chunks.insert(start, Chunk { end, block, owner });
        (slab, start..end)
    }

    /// Takes each chunk that is wholly unused out of the arenas. It stays listed here, so that
    /// nothing takes its place. Returns it with its slab, and with its work as the block's.
    fn extract_unused(&self, mut survey: Survey<'_>) -> Vec<(u64, Block, Chunk<K>)> {
        let unused = survey.runs().flat_map(|run| {
            let starting = self.chunks.range(run.clone());
            starting.filter_map(move |(&start, chunk)| {
                (chunk.end <= run.end).then_some(start..chunk.end)
            })
        });
        let unused: Vec<_> = unused.collect();
        let extracted = survey.extract(&unused).into_iter();
        let chunks = extracted.map(|(slab, range, pending)| {
            let Chunk { end, block, owner } = &self.chunks[&range.start];
            let (end, block, owner) = (*end, block.clone().with_pending(pending), owner.clone());
            (range.start, slab, Chunk { end, block, owner })
        });
        chunks.collect()
    }
}

impl<K: Kind> Heap<K> {
    /// A slab of at least `size`. The caller holds no lock.
    pub(super) fn get_slab(
        &self,
        upstream: &dyn Allocator<K>,
        size: u64,
        stream: &Stream,
    ) -> Result<Block> {
        let get = |size: u64| {
            let layout =
                usize::try_from(size).map(|size| Layout::from_size_align(size, UNIT as usize));
            let Ok(Ok(layout)) = layout else {
                return Err(Error::new(ErrorKind::OutOfMemory, "no slab is that large"));
            };
            let slab =
                (self.ledger).acquire(layout.size(), || upstream.allocate(layout, stream))?;
            self.ledger.add_excess(slab.size() - layout.size());
            Ok(slab)
        };
        let usual = (self.ledger.held() as u64 / 2).clamp(SLAB_SIZES.start, SLAB_SIZES.end);
        let wanted = match self.growth {
            Some(growth) => growth.next_multiple_of(UNIT),
            None => size.max(usual).next_multiple_of(SLAB_SIZES.start),
        };
        let wanted = wanted.min(self.ledger.room() as u64 / UNIT * UNIT);
        match get(wanted.max(size)) {
            Err(error) if is_shortage(&error) && wanted > size => get(size),
            slab => slab,
        }
    }

    /// Gives back each chunk that has no block in use, after waiting for its work.
    pub(super) fn trim(&self) -> Result<()> {
        let unused = {
            let supply = lock(&self.supply);
            supply.extract_unused(Survey::complete(self.arenas.lock_all(&self.ledger)))
        };
        let mut result = Ok(());
        for (start, slab, Chunk { end, block, owner }) in unused {
            // SAFETY: the block is as its owner gave it, no part of it is in use, and it carries
            // the work of all its parts.
            let released = unsafe { owner.deallocate(block.clone(), block.pending().clone()) };
            let mut supply = lock(&self.supply);
            if released.is_ok() {
                supply.chunks.remove(&start);
                self.ledger.release(block.size());
            } else {
                self.arenas
                    .slot(COMMON)
                    .arena
                    .lock()
                    .adopt(&slab, start..end, block.pending());
                result = released;
            }
        }
        result
    }
}

impl<K: Kind> Drop for Heap<K> {
    fn drop(&mut self) {
        // Whoever held one of these locks at a fork also had a handle, so we would not be here.
        let supply = self
            .supply
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        let unused = supply.extract_unused(Survey::complete(self.arenas.lock_all(&self.ledger)));
        for (start, _, Chunk { block, owner, .. }) in unused {
            supply.chunks.remove(&start);
            // SAFETY: as in `trim`.
            unsafe { release_on_drop(owner, block) };
        }
        // Nothing says what work uses a block that never came back.
        if !supply.chunks.is_empty() {
            std::mem::forget(std::mem::take(&mut supply.chunks));
            crate::allocator::log_quietly!(
                log::Level::Error,
                "leaking a sub-allocator's memory, as some blocks were never deallocated"
            );
        }
    }
}

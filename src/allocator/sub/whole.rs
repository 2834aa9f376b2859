//! A cache of whole upstream allocations, for managed memory that cannot be divided.
//!
//! Without concurrent managed access, memory is attached to the host or the GPU one allocation at
//! a time, so two buffers must not share one.

use super::readiness::Readiness;
use super::statistics::{Ledger, SubAllocatorStatistics, Usage, explain, is_shortage};
use super::{OUTGROWN_KEPT, SubAllocatorOptions, lock, may_outgrow, release_on_drop};
use crate::memory::{Allocator, Block, Kind};
use crate::{Pending, Result, Stream};
use std::alloc::Layout;
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};

pub(super) struct Whole<K: Kind> {
    upstream: Arc<dyn Allocator<K>>,
    /// By size, then in the order of freeing.
    idle: Mutex<Idle>,
    /// The threads that are trimming. A request waits for them before it is refused.
    in_transit: Mutex<Vec<ThreadId>>,
    arrived: Condvar,
    usage: Usage,
    pub(super) ledger: Ledger,
}

/// Counts this thread as trimming.
struct InTransit<'a, K: Kind>(&'a Whole<K>);

impl<K: Kind> Drop for InTransit<'_, K> {
    fn drop(&mut self) {
        let mut threads = lock(&self.0.in_transit);
        if let Some(place) = threads.iter().position(|&it| it == thread::current().id()) {
            threads.remove(place);
        }
        self.0.arrived.notify_all();
    }
}

#[derive(Default)]
struct Idle {
    blocks: BTreeMap<(usize, u64), Block>,
    frees: u64,
}

impl Idle {
    fn insert(&mut self, block: Block) {
        self.frees += 1;
        self.blocks.insert((block.size(), self.frees), block);
    }
}

impl<K: Kind> Whole<K> {
    pub(super) fn new(upstream: Arc<dyn Allocator<K>>, options: &SubAllocatorOptions) -> Self {
        Self {
            upstream,
            idle: Mutex::default(),
            in_transit: Mutex::default(),
            arrived: Condvar::new(),
            usage: Usage::default(),
            ledger: Ledger::new(options.size_limit),
        }
    }

    pub(super) fn statistics(&self) -> SubAllocatorStatistics {
        self.ledger.statistics([&self.usage].into_iter())
    }

    pub(super) fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        let mut readiness = Readiness::new(stream, true);
        let (busy, smallest) = loop {
            let (mut busy, mut smallest) = (0, None);
            let ready = self.reuse(layout, |block| {
                busy += block.size();
                smallest.get_or_insert_with(|| block.pending().clone());
                readiness.allows(block.pending())
            });
            match ready {
                Some(block) => return Ok(block),
                None if readiness.has_questions() => drop(readiness.ask()),
                None => break (busy, smallest),
            }
        };
        if may_outgrow(busy as u64, layout.size() as u64, true)
            && let Ok(block) = self.grow(layout, stream)
        {
            return Ok(block);
        }
        if smallest.is_some_and(|pending| pending.order_before(stream).is_ok())
            && let Some(block) = self.reuse(layout, |block| block.pending().ready_on(stream))
        {
            return Ok(block);
        }
        match self.grow(layout, stream) {
            Err(error) if is_shortage(&error) => self.trim()?,
            result => return result,
        }
        // An upstream may call this allocator again, so a thread does not wait for itself.
        let is_busy = |threads: &mut Vec<_>| {
            !threads.is_empty() && !threads.contains(&thread::current().id())
        };
        drop(self.arrived.wait_while(lock(&self.in_transit), is_busy));
        (self.grow(layout, stream))
            .map_err(|error| explain(error, layout.size(), self.statistics(), 0))
    }

    /// The smallest idle block that is `usable`, and not more than twice as large as it must be.
    fn reuse(&self, layout: Layout, mut usable: impl FnMut(&Block) -> bool) -> Option<Block> {
        let mut idle = lock(&self.idle);
        let largest = layout.size().max(128).saturating_mul(2);
        let mut fitting = idle.blocks.range((layout.size(), 0)..=(largest, u64::MAX));
        let (&key, _) = fitting.find(|(_, block)| {
            block.address().is_multiple_of(layout.align() as u64) && usable(block)
        })?;
        self.usage.add(key.0);
        idle.blocks.remove(&key)
    }

    fn grow(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        self.release_outgrown(layout.size())?;
        // Four sizes to each power of two let blocks serve requests that differ a little.
        let step = (layout.size().next_power_of_two() / 8).max(256);
        let size =
            (layout.size().next_multiple_of(step).min(self.ledger.room())).max(layout.size());
        let rounded = Layout::from_size_align(size, layout.align()).unwrap_or(layout);
        let allocate = || self.upstream.allocate(rounded, stream);
        let block = self.ledger.acquire(rounded.size(), allocate)?;
        self.ledger.add_excess(block.size() - rounded.size());
        self.ledger.note_lent(self.ledger.held());
        let _idle = lock(&self.idle);
        self.usage.add(block.size());
        Ok(block)
    }

    pub(super) fn deallocate(&self, block: Block, pending: Pending) {
        let mut idle = lock(&self.idle);
        self.usage.subtract(block.size());
        idle.insert(block.with_pending(pending));
    }

    pub(super) fn trim(&self) -> Result<()> {
        self.release(|idle| std::mem::take(&mut idle.blocks))
    }

    /// Gives back the idle blocks that are too small for `size`, if they come to much.
    fn release_outgrown(&self, size: usize) -> Result<()> {
        self.release(|idle| {
            let smaller = idle.blocks.range(..(size, 0)).map(|(&(size, _), _)| size);
            if smaller.sum::<usize>() <= OUTGROWN_KEPT as usize {
                return BTreeMap::new();
            }
            let larger = idle.blocks.split_off(&(size, 0));
            std::mem::replace(&mut idle.blocks, larger)
        })
    }

    fn release(&self, take: impl FnOnce(&mut Idle) -> BTreeMap<(usize, u64), Block>) -> Result<()> {
        lock(&self.in_transit).push(thread::current().id());
        let _in_transit = InTransit(self);
        let blocks = take(&mut lock(&self.idle));
        let mut result = Ok(());
        for block in blocks.into_values() {
            // SAFETY: the block is as the upstream gave it, and carries all its work.
            match unsafe {
                self.upstream
                    .deallocate(block.clone(), block.pending().clone())
            } {
                Ok(()) => self.ledger.release(block.size()),
                Err(error) => {
                    lock(&self.idle).insert(block);
                    result = Err(error);
                }
            }
        }
        result
    }
}

impl<K: Kind> Drop for Whole<K> {
    fn drop(&mut self) {
        let idle = self.idle.get_mut().unwrap_or_else(PoisonError::into_inner);
        for block in std::mem::take(&mut idle.blocks).into_values() {
            // SAFETY: the block is as the upstream gave it, and carries all its work.
            unsafe { release_on_drop(self.upstream.clone(), block) };
        }
    }
}

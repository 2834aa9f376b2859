//! What takes the place of an arena in a capture: a *heap* for each graph pool.
//!
//! A heap's free memory is still used by the pool's graphs. So it all counts as in use, and none goes
//! back to the central index until the pool has ended. The heaps' lock comes before the central one.

use super::Arenas;
use super::arena::Request;
use crate::allocator::lock;
use crate::allocator::sub::central::{Extension, Grant, Index};
use crate::allocator::sub::position::{LARGEST, Zone, Zoned, len, segment_of};
use crate::allocator::sub::readiness::Readiness;
use crate::allocator::sub::statistics::{Usage, is_shortage};
use crate::memory::graph::{Capturing, PoolEvent};
use crate::memory::{Block, Kind};
use crate::{Error, ErrorKind, Pending, Result};
use std::alloc::Layout;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Mutex;

/// Set in the tag of each block of a heap. The rest is its number.
const OF_HEAP: u64 = 1 << 63;

#[inline(always)]
pub(crate) fn is_of_graph_pool(block: &Block) -> bool {
    block.tag() & OF_HEAP != 0
}

#[derive(Default)]
pub(super) struct Heaps {
    lists: Mutex<Lists>,
    /// Held by the thread that is adding to a heap.
    growing: Mutex<()>,
    pub(super) usage: Usage,
}

#[derive(Default)]
struct Lists {
    /// By the pool's id.
    heaps: BTreeMap<u64, Heap>,
    /// The pool and the positions of each live block, by its tag.
    blocks: HashMap<u64, (u64, Zone, Range<u64>)>,
    blocks_given: u64,
}

#[derive(Default)]
struct Heap {
    /// With the work of the capture that is under way.
    free: Zoned<Index>,
    /// The addresses that it grows into.
    unmapped: Zoned<Range<u64>>,
    /// The memory behind each of its segments, by number.
    segments: BTreeMap<usize, Block>,
    live_blocks: usize,
    /// All the work that it was told of.
    work: Pending,
    has_ended: bool,
}

impl<K: Kind> Arenas<K> {
    /// Makes sure that the pool has a heap. True if that is new, and so must hear the pool's events.
    pub(crate) fn open_heap(&self, pool: u64) -> bool {
        let heaps = &mut lock(&self.heaps.lists).heaps;
        !heaps.contains_key(&pool) && heaps.insert(pool, Heap::default()).is_none()
    }

    /// `layout` is not empty, and the capture's pool has a heap.
    pub(crate) fn allocate_in_heap(
        &self,
        layout: Layout,
        capture: &Capturing<'_>,
    ) -> Result<Block> {
        self.central.check_awake()?;
        let request = Request::new(layout);
        let mut readiness = Readiness::new(capture.stream(), false);
        let mut growing = None;
        loop {
            let found = lock(&self.heaps.lists).take(capture.pool().id(), request, &mut readiness);
            match found {
                Ok(block) => return Ok(block),
                // Another thread may be making room, so look again once it is our turn.
                Err(_) if growing.is_none() => growing = Some(lock(&self.heaps.growing)),
                Err(at_hand) => (self.grow_heap(request, at_hand, capture))
                    .map_err(|error| match is_shortage(&error) {
                        true => {
                            error.context("a graph pool takes whole pages that nothing else uses")
                        }
                        false => error,
                    })
                    .map_err(|error| self.explain(error, layout))?,
            }
        }
    }

    fn grow_heap(&self, request: Request, at_hand: u64, capture: &Capturing<'_>) -> Result<()> {
        let (pool, zone, size) = (capture.pool().id(), request.zone(), request.size);
        if size > LARGEST {
            return Err(Error::new(ErrorKind::OutOfMemory, "no block is that large"));
        }
        let mut unmapped = lock(&self.heaps.lists).heap(pool).unmapped[zone].clone();
        let mut obtain = |takes_more| {
            let takes_busy = !capture.is_foreign();
            let extension = Extension {
                zone,
                size,
                at_hand,
                takes_busy,
                takes_more,
            };
            match self.central.extend(&mut unmapped, extension)? {
                Some(grant) => Ok(grant),
                None => self
                    .central
                    .lend_idle(zone, size, capture.stream().context()),
            }
        };
        // What an eager run of the same work has just freed serves the graph.
        if zone == Zone::Large {
            self.gather();
        }
        let obtained: Result<Grant> = obtain(false).or_else(|error: Error| {
            if !is_shortage(&error) {
                return Err(error);
            }
            self.gather();
            if self.central.trim_may_help(Some(&error)) {
                // Some of the work may be out of reach during a capture.
                let _ = self.central.trim();
            }
            obtain(true)
        });
        lock(&self.heaps.lists).heap(pool).unmapped[zone] = unmapped;
        let grant = obtained?;
        if let Err(error) = grant.pending.order_before(capture.stream()) {
            self.central.lock().take_back(grant.range, &grant.pending);
            return Err(error);
        }
        let mut lists = lock(&self.heaps.lists);
        let heap = lists.heap(pool);
        self.heaps.usage.add(len(&grant.range) as usize);
        heap.segments
            .insert(segment_of(grant.range.start), grant.segment);
        heap.work.merge(&grant.pending);
        heap.free[zone].insert(grant.range, &Pending::new());
        Ok(())
    }

    #[cold]
    pub(crate) fn give_back_to_heap(&self, tag: u64, pending: Pending) {
        let mut lists = lock(&self.heaps.lists);
        let Some((pool, zone, range)) = lists.blocks.remove(&tag) else {
            return;
        };
        let heap = lists.heap(pool);
        heap.live_blocks -= 1;
        heap.work.merge(&pending);
        heap.free[zone].insert(range, &pending);
        if heap.has_ended {
            self.dissolve(&mut lists, pool);
        }
    }

    pub(crate) fn tell_heap(&self, pool: u64, event: &PoolEvent) {
        let mut lists = lock(&self.heaps.lists);
        let heap = lists.heap(pool);
        match event {
            PoolEvent::CaptureBegins => heap.free.0.iter_mut().for_each(Index::forget_work),
            PoolEvent::Ends(launches) => {
                heap.work.merge(launches);
                heap.has_ended = true;
                self.dissolve(&mut lists, pool);
            }
            #[allow(unreachable_patterns, reason = "this builds outside the crate too")]
            _ => {}
        }
    }

    /// Gives the central index all that is free in the heap of a pool that has ended.
    fn dissolve(&self, lists: &mut Lists, pool: u64) {
        let (heap, mut central) = (lists.heap(pool), self.central.lock());
        for zone in Zone::BOTH {
            for run in std::mem::take(&mut heap.free[zone]).free.at_least(0) {
                self.heaps.usage.subtract(len(&run) as usize);
                central.take_back(run, &heap.work);
            }
            central.open(std::mem::take(&mut heap.unmapped[zone]));
        }
        if heap.live_blocks == 0 {
            lists.heaps.remove(&pool);
        }
    }
}

impl Lists {
    fn heap(&mut self, pool: u64) -> &mut Heap {
        self.heaps.entry(pool).or_default()
    }

    /// A block that the capture's stream can use; or else how much it could use just before the
    /// heap's unmapped addresses.
    fn take(
        &mut self,
        pool: u64,
        request: Request,
        readiness: &mut Readiness<'_>,
    ) -> Result<Block, u64> {
        let (heap, zone, size) = (self.heap(pool), request.zone(), request.size);
        let (index, end) = (&mut heap.free[zone], heap.unmapped[zone].start);
        let last =
            (index.free.ending_at(end)).map_or(end..end, |run| index.usable_back(run, readiness));
        let range = match index.find(size, size, readiness) {
            Some(range) => range,
            None if len(&last) >= size => last.start..last.start + size,
            None => return Err(len(&last)),
        };
        let block = request.block_at(&heap.segments[&segment_of(range.start)], range.start);
        let block = block.expect("free positions lie within their segment");
        index.take(&range);
        heap.live_blocks += 1;
        self.blocks_given += 1;
        let tag = OF_HEAP | self.blocks_given;
        self.blocks.insert(tag, (pool, zone, range));
        Ok(block.with_tag(tag))
    }
}

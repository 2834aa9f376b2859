//! The private pools of one device: their lives, their growth, and the blocks in use.
//!
//! The lock is never held while memory is obtained or released: an upstream may run Python.

use super::api::{PoolId, SegmentInfo, Upstream};
use super::segments::{Class, Segment, Segments};
use crate::allocator::{layout_of, unknown};
use crate::blocks::Users;
use crate::lanes::{Lane, key_of};
use crate::status::invalid;
use crate::{Allocator, lock, source::Source};
use cudamem::memory::{Allocator as _, Block};
use cudamem::sys::CUstream;
use cudamem::{Error, ErrorKind, Pending, Result, Stream};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// PyTorch's own bound between small and large blocks.
const LARGEST_SMALL: usize = 1 << 20;
const SMALL_SEGMENT: usize = 2 << 20;
/// A large segment may exceed its request by this much, so that middling blocks can join.
const LARGEST_STEP: usize = 32 << 20;

#[derive(Default)]
pub(crate) struct Pools {
    by_id: Mutex<BTreeMap<PoolId, Pool>>,
    /// How many pools PyTorch is sending allocations to. Any of them may be for a capture, which a wait
    /// for the device would break.
    routes: AtomicUsize,
    /// Keeps a route from beginning while [`reclaim`](Self::reclaim) waits for the device.
    reclaiming: Mutex<()>,
    /// What upstreams have given.
    upstream_bytes: AtomicUsize,
}

#[derive(Default)]
struct Pool {
    /// Graphs, routes and `MemPool`s. With none, the pool has ended.
    holders: usize,
    upstream: Option<Upstream>,
    keeps_segments_whole: bool,
    /// Whether other requests may have its free blocks when memory is short.
    helps_out: bool,
    segments: Segments,
    /// The end and the streams of each block in use, by its start.
    live: BTreeMap<u64, (u64, Users)>,
    /// Freed blocks that other streams may still be using.
    waiting: Vec<(Range<u64>, Pending)>,
}

impl Pool {
    fn take(&mut self, class: Class, size: usize, lane: &Lane) -> Option<Range<u64>> {
        let range = (self.segments).take(class, size as u64, !self.keeps_segments_whole)?;
        self.live.insert(range.start, (range.end, Users::new(lane)));
        Some(range)
    }

    fn segment_size(&self, class: Class, size: usize) -> usize {
        let held = || self.segments.iter().map(|it| it.memory.size());
        match class.is_small {
            _ if self.keeps_segments_whole => size,
            true => SMALL_SEGMENT,
            // Upstreams such as NCCL's map whole pages, and register each segment.
            false if self.upstream.is_some() => size.next_multiple_of(SMALL_SEGMENT),
            false => size.max((held().sum::<usize>() / 512 * 256).min(LARGEST_STEP)),
        }
    }
}

impl Pools {
    fn with<T>(&self, id: PoolId, work: impl FnOnce(&mut Pool) -> Result<T>) -> Result<T> {
        let missing = || {
            invalid(format_args!(
                "there is no pool ({}, {})",
                id.first, id.second
            ))
        };
        work(lock(&self.by_id).get_mut(&id).ok_or_else(missing)?)
    }

    /// Adds a holder. A pool that is new gets `upstream`.
    pub(super) fn hold(&self, id: PoolId, upstream: Option<Upstream>) {
        let new = || Pool {
            upstream,
            ..Pool::default()
        };
        lock(&self.by_id).entry(id).or_insert_with(new).holders += 1;
    }

    pub(super) fn release(&self, id: PoolId) -> Result<()> {
        self.with(id, |pool| {
            let fewer = pool.holders.checked_sub(1);
            pool.holders = fewer.ok_or_else(|| invalid("the pool has been released already"))?;
            Ok(())
        })
    }

    pub(super) fn holders(&self, id: PoolId) -> Result<usize> {
        self.with(id, |pool| Ok(pool.holders))
    }

    pub(super) fn keep_segments_whole(&self, id: PoolId) -> Result<()> {
        self.with(id, |pool| {
            pool.keeps_segments_whole = true;
            Ok(())
        })
    }

    pub(super) fn set_helps_out(&self, id: PoolId, helps: bool) -> Result<()> {
        self.with(id, |pool| {
            pool.helps_out = helps;
            Ok(())
        })
    }

    /// A route holds its pool, and its end does not release that.
    pub(super) fn begin_route(&self, id: PoolId) {
        let _turn = lock(&self.reclaiming);
        self.hold(id, None);
        if self.routes.fetch_add(1, Relaxed) == 0 {
            self.settle(id, Pending::is_done);
        }
    }

    pub(super) fn end_route(&self) {
        let _ = (self.routes).fetch_update(Relaxed, Relaxed, |routes| routes.checked_sub(1));
    }

    pub(super) fn may_be_capturing(&self) -> bool {
        self.routes.load(Relaxed) != 0
    }

    pub(super) fn upstream_bytes(&self) -> usize {
        self.upstream_bytes.load(Relaxed)
    }

    /// Frees the waiting blocks whose work `is_over`. Work that cannot be asked about is not.
    fn settle(&self, id: PoolId, is_over: impl Fn(&Pending) -> Result<bool>) {
        let waiting = self.with(id, |pool| Ok(std::mem::take(&mut pool.waiting)));
        let (over, busy): (Vec<_>, Vec<_>) = (waiting.into_iter().flatten())
            .partition(|(_, pending)| is_over(pending).unwrap_or(false));
        // A pool with such blocks has segments, and so is still there.
        if let Some(pool) = lock(&self.by_id).get_mut(&id) {
            pool.waiting.extend(busy);
            (over.into_iter()).for_each(|(range, _)| pool.segments.give_back(range));
        }
    }

    /// `size` is a multiple of 256, and `self` is the allocator's.
    pub(super) fn allocate(
        &self,
        allocator: &Allocator,
        id: PoolId,
        size: usize,
        (lane, stream): (&Lane, &Stream),
    ) -> Result<Range<u64>> {
        if allocator.pool().is_suspended() {
            let message = "the allocator is suspended; resume it first";
            return Err(Error::new(ErrorKind::Suspended, message));
        }
        let class = class_of(size, stream.as_raw());
        let take = || self.with(id, |pool| Ok(pool.take(class, size, lane)));
        if let Some(block) = take()? {
            return Ok(block);
        }
        // It lets this thread get memory without breaking the capture.
        let capture = stream.capturing().unwrap_or(None);
        if capture.is_none() {
            self.settle(id, Pending::is_done);
            if let Some(block) = take()? {
                return Ok(block);
            }
        }
        let (wanted, upstream) = self.with(id, |pool| {
            Ok((pool.segment_size(class, size), pool.upstream))
        })?;
        let obtain = |bytes| match upstream {
            Some(upstream) => self.obtain_from(upstream, bytes, stream.as_raw()),
            None if capture.is_some() => allocator.idle_block(layout_of(bytes)?),
            None => allocator.source.allocate(layout_of(bytes)?, stream),
        };
        let memory = match obtain(wanted) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && wanted > size => obtain(size),
            memory => memory,
        }?;
        self.with(id, |pool| {
            pool.segments.add(Segment { memory, class });
            Ok((pool.take(class, size, lane)).expect("the new segment has room"))
        })
    }

    fn obtain_from(&self, upstream: Upstream, bytes: usize, stream: CUstream) -> Result<Block> {
        // SAFETY: the promise of whoever made the pool.
        let pointer = unsafe { (upstream.allocate)(upstream.context, bytes, stream) };
        if pointer.is_null() {
            let message = format!("the pool's own allocator refused {bytes} bytes");
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        self.upstream_bytes.fetch_add(bytes, Relaxed);
        Ok(Block::new(pointer.addr() as u64, bytes))
    }

    /// A free block of a pool that helps out, with that pool.
    pub(super) fn borrow(
        &self,
        size: usize,
        (lane, stream): (&Lane, &Stream),
    ) -> Option<(PoolId, Range<u64>)> {
        let (class, mut pools) = (class_of(size, stream.as_raw()), lock(&self.by_id));
        let mut helpers = pools.iter_mut().filter(|(_, pool)| pool.helps_out);
        helpers.find_map(|(&id, pool)| Some((id, pool.take(class, size, lane)?)))
    }

    /// # Safety
    ///
    /// The lanes that were given for the block must be alive.
    pub(super) unsafe fn free(&self, id: PoolId, address: u64) -> Result<()> {
        self.with(id, |pool| {
            let (end, users) = pool.live.remove(&address).ok_or_else(|| unknown(address))?;
            match users.sole() {
                Some(_) => pool.segments.give_back(address..end),
                // SAFETY: the caller's promise.
                None => (pool.waiting).push((address..end, unsafe { users.into_pending() })),
            }
            Ok(())
        })
    }

    pub(super) fn record_use(&self, id: PoolId, address: u64, lane: &Lane) -> Result<()> {
        self.with(id, |pool| {
            let (_, users) = pool
                .live
                .get_mut(&address)
                .ok_or_else(|| unknown(address))?;
            users.add(lane);
            Ok(())
        })
    }

    /// Waits for the pool's waiting blocks, and frees them.
    pub(super) fn drain(&self, id: PoolId) {
        self.settle(id, |pending| pending.wait().map(|()| true));
    }

    /// Makes `range`, which is free, a block in use again.
    pub(super) fn claim(&self, id: PoolId, range: Range<u64>, lane: &Lane) -> Result<()> {
        self.with(id, |pool| {
            if range.is_empty() || !pool.segments.claim(&range) {
                return Err(invalid(format_args!(
                    "the pool has no free memory at {range:#x?}"
                )));
            }
            pool.live.insert(range.start, (range.end, Users::new(lane)));
            Ok(())
        })
    }

    /// Releases the empty segments of pools that have ended, and says whether there were any. Their
    /// graphs may still be running, so it then waits for the device.
    pub(crate) fn reclaim(&self, source: &Source) -> Result<bool> {
        let released = self.take_unused(source)?;
        let has_released = !released.is_empty();
        for (_, upstream, Segment { memory, .. }) in released {
            // SAFETY: the segment is as it was given, and all work on it is complete.
            unsafe { self.release_segment(source, upstream, memory) }?;
        }
        Ok(has_released)
    }

    /// Takes out the empty segments of pools that have ended, once no work uses them.
    fn take_unused(&self, source: &Source) -> Result<Vec<(PoolId, Option<Upstream>, Segment)>> {
        let _turn = lock(&self.reclaiming);
        if self.may_be_capturing() {
            return Ok(Vec::new());
        }
        let has_ended = |(&id, pool): (&PoolId, &Pool)| (pool.holders == 0).then_some(id);
        let ended = Vec::from_iter(lock(&self.by_id).iter().filter_map(has_ended));
        ended.iter().for_each(|&id| self.drain(id));
        let (mut pools, mut unused) = (lock(&self.by_id), Vec::new());
        for (&id, pool) in pools.iter_mut().filter(|(_, pool)| pool.holders == 0) {
            let empty = pool.segments.take_empty().into_iter();
            unused.extend(empty.map(|segment| (id, pool.upstream, segment)));
        }
        drop(pools);
        let waited = (unused.first()).map_or(Ok(()), |_| source.pool.context().synchronize());
        let mut pools = lock(&self.by_id);
        if let Err(error) = waited {
            for (id, _, segment) in unused {
                pools.entry(id).or_default().segments.add(segment);
            }
            return Err(error);
        }
        pools.retain(|_, pool| pool.holders != 0 || pool.segments.iter().next().is_some());
        Ok(unused)
    }

    /// # Safety
    ///
    /// `memory` must be from `upstream`, or with none from `source`, and no work may be using it.
    unsafe fn release_segment(
        &self,
        source: &Source,
        upstream: Option<Upstream>,
        memory: Block,
    ) -> Result<()> {
        let Some(upstream) = upstream else {
            // SAFETY: the caller's promise.
            return unsafe { source.deallocate(memory, Pending::new()) };
        };
        self.upstream_bytes.fetch_sub(memory.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { (upstream.free)(upstream.context, crate::api::to_pointer(memory.address())) };
        Ok(())
    }

    pub(super) fn segments(&self) -> Vec<SegmentInfo> {
        let mut all = Vec::new();
        for (&id, pool) in lock(&self.by_id).iter() {
            all.extend(pool.segments.iter().map(|segment| SegmentInfo {
                address: segment.memory.address(),
                size: segment.memory.size(),
                pool: id,
                stream: segment.class.stream,
                is_small: segment.class.is_small,
                is_from_upstream: pool.upstream.is_some(),
            }));
        }
        all
    }
}

fn class_of(size: usize, stream: CUstream) -> Class {
    Class {
        stream: key_of(stream),
        is_small: size <= LARGEST_SMALL,
    }
}

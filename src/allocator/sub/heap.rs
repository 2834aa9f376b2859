//! The arenas together with their supply: what happens when a stream's own memory runs out.
//!
//! Locks are taken in this order: the supply, then arenas by index. Only the holder of the
//! supply's lock takes more than one arena's. No lock is held across a wait or an upstream's call.

use super::arena::OFFSET_BITS;
use super::arenas::{Arenas, COMMON, Request};
use super::bins::UNIT;
use super::fit::MOST_NODES;
use super::readiness::Readiness;
use super::statistics::{Ledger, SubAllocatorStatistics, explain, is_shortage};
use super::supply::{Source, Supply};
use super::survey::Survey;
use super::{SubAllocatorOptions, lock, may_outgrow};
use crate::memory::{Block, Kind};
use crate::{Context, Error, ErrorKind, Pending, Result, Stream};
use std::alloc::Layout;
use std::sync::{Mutex, MutexGuard};

/// The largest block: half the positions of a slab.
pub(super) const LARGEST: u64 = 1 << (OFFSET_BITS - 1);

/// What comes of looking for memory that needs a wait.
enum Busy {
    Taken(Block),
    /// The stream's arena has some, once the stream follows this work.
    After(Pending),
    Nothing,
}

pub(super) struct Heap<K: Kind> {
    pub(super) arenas: Arenas,
    pub(super) source: Source<K>,
    pub(super) supply: Mutex<Supply<K>>,
    pub(super) ledger: Ledger,
    pub(super) growth: Option<u64>,
}

impl<K: Kind> Heap<K> {
    pub(super) fn new(source: Source<K>, for_host: bool, options: &SubAllocatorOptions) -> Self {
        Self {
            arenas: Arenas::new(for_host),
            source,
            supply: Mutex::new(Supply::new()),
            ledger: Ledger::new(options.size_limit),
            growth: options.growth.map(|bytes| (bytes as u64).min(LARGEST)),
        }
    }

    pub(super) fn statistics(&self) -> SubAllocatorStatistics {
        self.ledger.statistics(self.arenas.usages())
    }

    pub(super) fn preallocate(&self, bytes: usize, context: &Context) -> Result<()> {
        let stream = context.stream()?;
        let size = (bytes as u64).min(LARGEST).next_multiple_of(UNIT);
        let (_supply, grown) = self.grow(lock(&self.supply), size, &stream, |_| COMMON, true);
        grown.map_err(|error| error.context(format_args!("preallocating {bytes} bytes")))
    }

    #[inline(always)]
    pub(super) fn allocate_quickly(&self, layout: Layout, stream: &Stream) -> Option<Block> {
        let request = Request::new(layout);
        if layout.size() == 0 || request.size > LARGEST {
            return None;
        }
        self.arenas.take_quickly(request, stream.id())
    }

    /// `layout` is not empty.
    pub(super) fn allocate_slowly(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        let request = Request::new(layout);
        let block = match request.size {
            ..=LARGEST => self.refill(request, stream),
            _ => Err(Error::new(ErrorKind::OutOfMemory, "no block is that large")),
        };
        block.map_err(|error| explain(error, layout.size(), self.statistics()))
    }

    /// Tries memory that is ready, memory that needs a wait, growth, and growth after a trim.
    /// For memory that the host uses, some growth comes before a wait.
    fn refill(&self, request: Request, stream: &Stream) -> Result<Block> {
        let (mut prefer_growth, mut can_wait, mut trimmed) = (self.arenas.for_host, true, false);
        let mut readiness = Readiness::new(stream, self.arenas.for_host);
        let mut supply = lock(&self.supply);
        loop {
            let index = self.arenas.assign(stream);
            if self.arenas.slot(index).arena.lock().fit.is_full() {
                let message = format!("one stream can have only about {MOST_NODES} blocks");
                return Err(Error::new(ErrorKind::OutOfMemory, message));
            }
            if let Some(block) = self.reuse_ready(index, request, &mut readiness) {
                return Ok(block);
            }
            if readiness.has_questions() {
                drop(supply);
                readiness.ask();
                supply = lock(&self.supply);
                continue;
            }
            let optional =
                std::mem::take(&mut prefer_growth) && may_outgrow(self.busy_bytes(), request.size);
            if can_wait && !optional {
                match self.reuse_after_wait(index, request) {
                    Busy::Taken(block) => return Ok(block),
                    Busy::Nothing => {}
                    Busy::After(pending) => {
                        drop(supply);
                        // The memory's last stream may be in a capture, which must not be waited for.
                        can_wait = pending.order_before(stream).is_ok();
                        supply = lock(&self.supply);
                        let index = self.arenas.assign(stream);
                        self.arenas.slot(index).arena.lock().admit_oldest(stream);
                        continue;
                    }
                }
            }
            let owner = |arenas: &Arenas| arenas.assign(stream);
            let grown;
            (supply, grown) = self.grow(supply, request.size, stream, owner, can_wait);
            match grown {
                Ok(()) => {}
                Err(error) if is_shortage(&error) && optional => {}
                Err(error) if is_shortage(&error) && !trimmed => {
                    drop(supply);
                    self.trim()?;
                    (supply, trimmed) = (lock(&self.supply), true);
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn reuse_ready(
        &self,
        index: usize,
        request: Request,
        readiness: &mut Readiness<'_>,
    ) -> Option<Block> {
        loop {
            self.arenas
                .slot(index)
                .arena
                .lock()
                .collect(request.size, readiness);
            if let Some(block) = self.arenas.take(index, request) {
                return Some(block);
            }
            if readiness.has_questions() {
                return None;
            }
            let mut survey = self.survey(request.size);
            survey.keep_ready(readiness);
            if !survey.gather(request.size, index) {
                // Another thread of this stream may have freed a block meanwhile.
                return self.arenas.take(index, request);
            }
        }
    }

    fn reuse_after_wait(&self, index: usize, request: Request) -> Busy {
        loop {
            if let Some(block) = self.arenas.take(index, request) {
                return Busy::Taken(block);
            }
            let pending = self.arenas.slot(index).arena.lock().older_half();
            if !pending.fences().is_empty() {
                return Busy::After(pending);
            }
            if !self.survey(request.size).gather(request.size, index) {
                return Busy::Nothing;
            }
        }
    }

    fn survey(&self, size: u64) -> Survey<'_> {
        Survey::for_size(self.arenas.lock_all(&self.ledger), size)
    }

    fn busy_bytes(&self) -> u64 {
        let arenas = self.arenas.slots().map(|slot| slot.arena.lock());
        arenas.map(|arena| arena.waiting_bytes()).sum()
    }

    /// Gets enough memory to make up `size`, for the arena that `owner` names.
    fn grow<'a>(
        &'a self,
        mut supply: MutexGuard<'a, Supply<K>>,
        size: u64,
        stream: &Stream,
        owner: impl Fn(&Arenas) -> usize,
        can_wait: bool,
    ) -> (MutexGuard<'a, Supply<K>>, Result<()>) {
        let adopt = |slab: &Block, range, pending: &_| {
            self.arenas
                .slot(owner(&self.arenas))
                .arena
                .lock()
                .adopt(slab, range, pending);
        };
        let grown = match &self.source {
            Source::Slabs(upstream) => {
                drop(supply);
                let slab = self.get_slab(&**upstream, size, stream);
                supply = lock(&self.supply);
                slab.map(|mut slab| {
                    let pending = slab.take_pending();
                    let (usable, range) = supply.add_slab(upstream, slab);
                    adopt(&usable, range, &pending);
                })
            }
            Source::Range(range) => {
                let mut survey = self.survey(size);
                if !can_wait {
                    survey.keep_ready(&mut Readiness::new(stream, false));
                }
                let runs: Vec<_> = survey.runs().collect();
                drop(survey);
                let new = self.extend_range(range, &mut supply, &runs, size);
                new.map(|new| adopt(&range.as_slab(), new, &Pending::new()))
            }
        };
        (supply, grown)
    }
}

#[cfg(all(test, feature = "sim"))]
mod tests {
    use super::*;
    use crate::Driver;
    use crate::allocator::SubAllocator;
    use crate::sim::{Profile, Simulator};

    #[test]
    fn a_stream_with_too_many_blocks_is_refused_until_some_are_freed() -> Result<()> {
        let gpu = Driver::simulated(&Simulator::new(Profile::default()))?.device(0)?;
        let allocator = SubAllocator::new(&gpu, &SubAllocatorOptions::new())?;
        let stream = gpu.stream()?;
        let one = || allocator.alloc::<u8>(&stream, 1);
        let mut blocks: Vec<_> = (0..2 * MOST_NODES).map_while(|_| one().ok()).collect();
        assert!((MOST_NODES - 8..MOST_NODES).contains(&blocks.len()));
        assert_eq!(one().unwrap_err().kind(), ErrorKind::OutOfMemory);
        blocks.truncate(MOST_NODES / 2);
        one().map(drop)
    }
}

//! How a pool finds, reuses and releases memory.

use super::Place;
use crate::sim::prelude::*;

/// A pool reserves memory in steps of this size.
const STEP: usize = 32 << 20;

fn whole_steps(bytes: usize) -> usize {
    bytes.checked_next_multiple_of(STEP).unwrap_or(usize::MAX)
}

/// A quantity and the most that it has been.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gauge {
    pub current: usize,
    pub high: usize,
}

impl Gauge {
    pub fn set(&mut self, value: usize) {
        *self = Self {
            current: value,
            high: self.high.max(value),
        };
    }
}

/// Blocks whose frees were queued on one stream, the last of them at `tick`.
#[derive(Default)]
struct QueuedFrees {
    tick: Id,
    blocks: FreeList,
}

/// The driver remaps pages to avoid fragmentation, so what a pool reserves follows from the sizes of
/// its blocks and not from their addresses.
#[derive(Default)]
pub(crate) struct Pool {
    pub place: Place,
    pub domain: Option<u8>,
    pub managed: bool,
    pub handle_types: CUmemAllocationHandleType,
    /// What stands for it in other processes, once it has been exported or if it was imported.
    pub file: Option<PublicFile>,
    pub imported: bool,
    /// Further imports, each of which is destroyed before the first.
    pub reimports: usize,
    pub usage: u16,
    /// The pool's size limit, or zero if it has none.
    pub max_size: usize,
    pub is_default: bool,
    /// A destroyed pool is kept until all its blocks are free.
    pub destroyed: bool,
    pub threshold: u64,
    /// The three reuse attributes, in their order; true where switched off.
    pub reuse_forbidden: [bool; 3],
    /// The devices that were given access.
    pub granted: BTreeSet<usize>,
    pub reserved: Gauge,
    pub used: Gauge,
    /// Padded sizes of the live blocks.
    live: usize,
    /// Padded sizes of the blocks in `queued_frees`.
    freeing: usize,
    queued_frees: BTreeMap<Id, QueuedFrees>,
    heap: Heap,
}

impl Pool {
    pub fn new(place: Place, managed: bool) -> Self {
        Self {
            place,
            managed,
            ..Self::default()
        }
    }

    pub fn kind(&self) -> Kind {
        match self.place {
            _ if self.managed => Kind::Managed(Attachment::Global),
            Place::Device(_) => Kind::Device,
            _ => Kind::Pinned {
                flags: CU_MEMHOSTALLOC_DEVICEMAP,
            },
        }
    }

    pub fn home(&self) -> Home {
        Home::of(self.kind(), self.place.ordinal().max(0) as usize)
    }

    pub fn limit(&self) -> usize {
        if self.max_size == 0 {
            usize::MAX
        } else {
            whole_steps(self.max_size)
        }
    }

    /// Makes blocks whose frees the host has seen finish available to every stream.
    fn collect(&mut self, streams: &Streams) {
        self.queued_frees.retain(|&stream, frees| {
            let seen = streams.seen(Stamp {
                stream,
                tick: frees.tick,
            });
            if seen {
                for (address, bytes) in std::mem::take(&mut frees.blocks).into_blocks() {
                    self.heap.give(address, bytes);
                    self.freeing -= bytes;
                }
            }
            !seen
        });
    }

    /// Whether it has blocks of its own that are live, or whose frees the host has not seen finish.
    pub fn is_busy(&mut self, streams: &Streams) -> bool {
        self.collect(streams);
        !self.imported && self.live + self.freeing > 0
    }

    /// A block whose free comes before whatever is queued next on `stream`.
    fn reuse(&mut self, size: usize, stream: Id, clock: &Clock) -> Option<u64> {
        let follows_events = !self.reuse_forbidden[0];
        let address = clock.stamps().iter().find_map(|stamp| {
            let frees = self.queued_frees.get_mut(&stamp.stream)?;
            let ordered = frees.tick <= stamp.tick && (stamp.stream == stream || follows_events);
            ordered.then(|| frees.blocks.take(size))?
        })?;
        self.freeing -= size;
        Some(address)
    }

    pub fn trim(&mut self, keep: usize, streams: &Streams, memory: &mut AddressSpace) {
        self.collect(streams);
        let keep = if self.destroyed { 0 } else { keep };
        let excess = self
            .reserved
            .current
            .saturating_sub(whole_steps(keep.max(self.live + self.freeing)));
        if excess > 0 {
            self.reserved.current -= excess;
            memory.refund(self.home(), excess);
            self.heap.shrink();
        }
    }

    /// Takes back a block. Any stream may reuse it if `queued` is `None`, and otherwise only work that
    /// is ordered after that free.
    pub fn give(&mut self, allocation: &Allocation, queued: Option<Stamp>) {
        let size = padded(allocation.bytes);
        self.live -= size;
        self.used.current -= allocation.bytes;
        let Some(stamp) = queued else {
            return self.heap.give(allocation.address, size);
        };
        let frees = self.queued_frees.entry(stamp.stream).or_default();
        frees.tick = stamp.tick;
        frees.blocks.give(allocation.address, size);
        self.freeing += size;
    }
}

#[derive(Default)]
pub(crate) struct Pools {
    pub all: BTreeMap<Id, Pool>,
    /// The default pools, by place and by whether their memory is managed.
    pub defaults: BTreeMap<(Place, bool), Id>,
    /// The pools that the user has made current, with the keys of `defaults`.
    pub current: BTreeMap<(Place, bool), Id>,
}

impl Pools {
    pub fn get(&mut self, id: Id) -> Outcome<&mut Pool> {
        self.all
            .get_mut(&id)
            .filter(|pool| !pool.destroyed)
            .ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    /// The pools that the user has created and not destroyed.
    pub fn created(&self) -> impl Iterator<Item = &Id> {
        self.all
            .iter()
            .filter(|(_, pool)| !pool.is_default && !pool.destroyed)
            .map(|(id, _)| id)
    }

    pub fn rights(&self, pool: Id, device: usize) -> c_uint {
        let reaches =
            |pool: &Pool| pool.home() == Home::Device(device) || pool.granted.contains(&device);
        if self.all.get(&pool).is_some_and(reaches) {
            READ_WRITE
        } else {
            NO_ACCESS
        }
    }
}

impl State {
    /// Takes a block that the next operation on `stream` may use.
    pub fn take_from_pool(&mut self, pool_id: Id, bytes: usize, stream: Id) -> Outcome<Allocation> {
        let (id, size, clock) = (self.new_id(), padded(bytes), self.next_clock(stream)?);
        let stream_device = self.device_of(stream)?;
        let pool = self.pools.get(pool_id)?;
        let (home, needed) = (pool.home(), pool.live.saturating_add(size));
        if needed > pool.limit() {
            return Err(CUDA_ERROR_OUT_OF_MEMORY);
        }
        if needed > pool.reserved.current.saturating_add(self.available(home)) {
            self.trim_pools(|pool| (pool.home() == home).then_some(0));
        }
        let available = self.available(home);
        let pool = self.pools.get(pool_id)?;
        let ceiling = pool
            .limit()
            .min(pool.reserved.current.saturating_add(available));
        if needed > ceiling {
            return Err(CUDA_ERROR_OUT_OF_MEMORY);
        }
        pool.collect(&self.streams);
        let address = match pool.reuse(size, stream, &clock) {
            Some(address) => address,
            None => pool.heap.take(size, home == Home::Host)?,
        };
        if home == Home::Host && pool.handle_types != CU_MEM_HANDLE_TYPE_NONE {
            // Sharing moves the chunk's bytes into a file, so it is done now, before the host can be
            // using them.
            pool.heap.locate(address)?.0.share()?;
        }
        pool.live = needed;
        pool.used.set(pool.used.current + bytes);
        let growth = whole_steps(pool.live + pool.freeing)
            .min(ceiling)
            .saturating_sub(pool.reserved.current);
        pool.reserved.set(pool.reserved.current + growth);
        self.memory.charge(home, growth);
        let mut allocation = Allocation::new(id, pool.kind(), pool.heap.locate(address)?, bytes);
        allocation.pool = Some(pool_id);
        allocation.device = if let Place::Device(device) = pool.place {
            device
        } else {
            stream_device
        };
        Ok(allocation)
    }

    /// Releases unused memory of each pool for which `keep` gives the bytes to hold on to.
    pub fn trim_pools(&mut self, keep: impl Fn(&Pool) -> Option<usize>) {
        self.pools.all.retain(|_, pool| {
            if let Some(keep) = keep(pool).or(pool.destroyed.then_some(0)) {
                pool.trim(keep, &self.streams, &mut self.memory);
            }
            !pool.destroyed || pool.live + pool.freeing > 0
        });
    }

    /// Releases what each pool holds over its threshold, as every synchronizing call does.
    pub fn trim_pools_to_thresholds(&mut self) {
        self.trim_pools(|pool| Some(pool.threshold.try_into().unwrap_or(usize::MAX)));
    }
}

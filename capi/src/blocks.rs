//! The blocks in use, by address: what lets C free by pointer alone.

use crate::lanes::Lane;
use cudamem::Pending;
use spin::mutex::{SpinMutex, SpinMutexGuard};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::ptr::NonNull;

/// Threads seldom meet in one of this many tables, and most tables have at most one block.
const SHARDS: usize = 4096;

pub(crate) struct Record {
    pub(crate) size: usize,
    pub(crate) tag: u64,
    pub(crate) users: Users,
    /// The id of the graph pool that it is from, or [`NO_POOL`].
    pub(crate) pool: u64,
}

pub(crate) const NO_POOL: u64 = u64::MAX;

/// The lanes that use a block; nearly always one.
pub(crate) struct Users {
    lane: NonNull<Lane>,
    more: Option<Box<Users>>,
}

// SAFETY: it stands for shared references to lanes.
unsafe impl Send for Users where Lane: Sync {}

impl Users {
    #[inline]
    pub(crate) fn new(lane: &Lane) -> Self {
        let lane = lane.into();
        Self { lane, more: None }
    }

    fn lanes(&self) -> impl Iterator<Item = NonNull<Lane>> {
        std::iter::successors(Some(self), |users| users.more.as_deref()).map(|users| users.lane)
    }

    pub(crate) fn add(&mut self, lane: &Lane) {
        let lane = lane.into();
        if self.lanes().all(|known| known != lane) {
            let more = self.more.take();
            self.more = Some(Box::new(Self { lane, more }));
        }
    }

    /// Makes the block's free take the path for several lanes, which looks for graphs that keep it.
    pub(crate) fn add_graph(&mut self, lane: &Lane) {
        self.add(lane);
        self.more.get_or_insert_with(|| Box::new(Self::new(lane)));
    }

    /// The lane, if there is only one.
    #[inline]
    pub(crate) fn sole(&self) -> Option<NonNull<Lane>> {
        self.more.is_none().then_some(self.lane)
    }

    /// Everything queued so far on each lane.
    ///
    /// # Safety
    ///
    /// The lanes must be alive.
    #[cold]
    pub(crate) unsafe fn into_pending(self) -> Pending {
        // SAFETY: the caller's promise.
        let fence = |lane: NonNull<Lane>| unsafe { lane.as_ref() }.fence();
        self.lanes().map(fence).collect()
    }
}

/// The first block shares a cache line with the table's lock, and takes no search.
#[derive(Default)]
pub(crate) struct Table {
    first: Option<(u64, Record)>,
    others: Option<Box<Others>>,
}

type Others = HashMap<u64, Record, BuildHasherDefault<AddressHasher>>;

impl Table {
    /// `address` is not in the table.
    #[inline]
    pub(crate) fn insert(&mut self, address: u64, record: Record) {
        match &mut self.first {
            none @ None => *none = Some((address, record)),
            Some(_) => drop(self.others.get_or_insert_default().insert(address, record)),
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, address: u64) -> Option<Record> {
        match self.first.take_if(|(first, _)| *first == address) {
            Some((_, record)) => Some(record),
            None => self.others.as_mut()?.remove(&address),
        }
    }

    pub(crate) fn find(&mut self, address: u64) -> Option<&mut Record> {
        match &mut self.first {
            Some((first, record)) if *first == address => Some(record),
            _ => self.others.as_mut()?.get_mut(&address),
        }
    }

    fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.others.as_ref().map_or(0, |others| others.len())
    }
}

/// A spin lock is released by a plain store. It is held for one operation on the table.
#[derive(Default)]
#[repr(align(64))]
struct Shard(SpinMutex<Table, spin::Yield>);

const _: () = assert!(size_of::<Shard>() == 64);

pub(crate) struct Blocks(Box<[Shard; SHARDS]>);

impl Default for Blocks {
    fn default() -> Self {
        // An array would be built on the stack first.
        let shards: Box<[Shard]> = (0..SHARDS).map(|_| Shard::default()).collect();
        Self(shards.try_into().ok().expect("that is the array's length"))
    }
}

impl Blocks {
    /// The table that `address` belongs in.
    #[inline]
    pub(crate) fn table(&self, address: u64) -> SpinMutexGuard<'_, Table> {
        // The hash map uses the lowest and the highest bits.
        self.0[(scramble(address) >> 32) as usize % SHARDS].0.lock()
    }

    pub(crate) fn count(&self) -> usize {
        self.0.iter().map(|shard| shard.0.lock().len()).sum()
    }
}

/// Spreads addresses, whose lowest and highest bits are all alike.
#[inline]
pub(crate) fn scramble(address: u64) -> u64 {
    let product = u128::from(address) * 0x9E37_79B9_7F4A_7C15;
    (product >> 64) as u64 ^ product as u64
}

/// The keys are the driver's addresses, so they need no hash that resists an adversary.
#[derive(Default)]
pub(crate) struct AddressHasher(u64);

impl Hasher for AddressHasher {
    #[inline]
    fn write_u64(&mut self, address: u64) {
        self.0 = scramble(self.0 ^ address);
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

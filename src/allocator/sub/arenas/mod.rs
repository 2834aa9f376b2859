//! The top layer: an arena for each stream, and the fast path, which takes that arena's lock alone.
//!
//! Locks are taken in this order: one arena, the central layer's, the roster's. Memory moves between
//! an arena and the central index under both locks, so it is always to be found in one of them.

mod arena;
mod bins;
mod fit;
mod heaps;
mod lock;
mod miss;
mod roster;
mod shelf;

pub(in crate::allocator) use heaps::is_of_graph_pool;

use super::central::{Central, State};
use super::position::{LARGEST, Zone};
use super::statistics::{SubAllocatorStatistics, Usage};
use crate::allocator::lock;
use crate::memory::{Block, Kind};
use crate::{Fence, Pending, Stream, StreamId};
use arena::{Arena, Home, Request};
use lock::{Guard, Lock};
use roster::{MOST_ARENAS, Roster};
use shelf::Shelf;
use std::alloc::Layout;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

const HINTS: usize = 2 * MOST_ARENAS;
/// A shelf with more free nodes than this is emptied for a new owner, which would look at each.
const MOST_INHERITED: usize = 64;

// Threads with a stream each must not share a cache line.
#[repr(align(128))]
struct Slot {
    usage: Usage,
    arena: Lock<Arena>,
}

pub(super) struct Arenas<K: Kind> {
    slots: [OnceLock<Box<Slot>>; MOST_ARENAS],
    /// No slot from this one on has been made.
    slots_used: AtomicUsize,
    /// For each stream, by its number, the arena that it probably owns.
    hints: [AtomicU16; HINTS],
    roster: Mutex<Roster>,
    heaps: heaps::Heaps,
    /// Whether the host uses the memory too, so that even the owner's own work is worth avoiding.
    for_host: bool,
    pub(super) central: Central<K>,
}

impl<K: Kind> Arenas<K> {
    pub(super) fn new(central: Central<K>, for_host: bool) -> Self {
        Self {
            slots: [const { OnceLock::new() }; MOST_ARENAS],
            slots_used: AtomicUsize::new(0),
            hints: [const { AtomicU16::new(0) }; HINTS],
            roster: Mutex::default(),
            heaps: Default::default(),
            for_host,
            central,
        }
    }

    #[inline]
    fn slot(&self, index: usize) -> &Slot {
        self.slots[index % MOST_ARENAS].get_or_init(|| {
            self.slots_used.fetch_max(index + 1, Relaxed);
            Box::new(Slot {
                usage: Usage::default(),
                arena: Lock::new(Arena::default()),
            })
        })
    }

    #[inline]
    fn hint(&self, stream: StreamId) -> &AtomicU16 {
        &self.hints[stream.get() as usize % HINTS]
    }

    pub(super) fn statistics(&self) -> SubAllocatorStatistics {
        let slots = self.slots.iter().take(self.slots_used.load(Relaxed));
        let usages = slots.filter_map(|slot| Some(&slot.get()?.usage));
        (self.central.ledger).statistics(usages.chain([&self.heaps.usage]))
    }

    /// Meets a request from the stream's own free memory, if that is quickly done.
    #[inline(always)]
    pub(super) fn allocate_quickly(&self, layout: Layout, stream: &Stream) -> Option<Block> {
        let request = Request::new(layout);
        if layout.size() == 0 || request.size > LARGEST {
            return None;
        }
        let index = usize::from(self.hint(stream.id()).load(Relaxed));
        let slot = self.slots[index % MOST_ARENAS].get()?;
        let mut arena = slot.arena.lock();
        let Shelf { fit, detours, .. } = &arena.shelves[request.zone()];
        if arena.owner != Some(stream.id()) || *detours != 0 || fit.is_full() {
            return None;
        }
        let node = fit.find_quickly(request.size)?;
        let block = arena.hand_out(index, node, request)?;
        slot.usage.add(request.size as usize);
        Some(block)
    }

    #[inline(always)]
    pub(super) fn give_back(&self, tag: u64, pending: &Pending) {
        match *pending.fences() {
            [] => self.give_back_after(tag, None),
            [fence] => self.give_back_after(tag, Some(fence)),
            _ => self.give_back_after_several(tag, pending),
        }
    }

    fn give_back_after(&self, tag: u64, fence: Option<Fence>) {
        let home = Home::from_tag(tag);
        let mut arena = self.receive(home);
        let own = arena.own;
        arena.shelves[home.zone].release_after(home.node, fence, own);
    }

    #[cold]
    fn give_back_after_several(&self, tag: u64, pending: &Pending) {
        let home = Home::from_tag(tag);
        let mut arena = self.receive(home);
        let own = arena.own;
        arena.shelves[home.zone].release(home.node, pending, own);
    }

    /// Counts a block as spare, and returns its arena.
    #[inline(always)]
    fn receive(&self, home: Home) -> Guard<'_, Arena> {
        let slot = self.slot(home.arena);
        let mut arena = slot.arena.lock();
        let shelf = &mut arena.shelves[home.zone];
        let size = shelf.size(home.node);
        slot.usage.subtract(size as usize);
        (shelf.spare, shelf.has_freed) = (shelf.spare + size, true);
        if shelf.spare > shelf.offered_up_to {
            self.post(home.arena, home.zone, shelf);
        }
        arena
    }

    #[cold]
    fn post(&self, index: usize, zone: Zone, shelf: &mut Shelf) {
        shelf.post((index, zone), &mut lock(&self.roster));
        // The fast path does not check for a suspension, so the next request is sent through the central
        // index (a *detour*), which does. Suspending empties every shelf, so the first free after it always
        // comes here.
        if self.central.is_suspended() {
            shelf.detours = shelf.detours.max(1);
        }
    }

    /// Locks the arena of `stream`, of which `now` is a fence. It gets one if need be.
    fn lock_own(&self, stream: StreamId, now: Fence) -> (usize, Guard<'_, Arena>) {
        let index = lock(&self.roster).arena_of(stream, now);
        self.hint(stream).store(index as u16, Relaxed);
        let mut arena = self.slot(index).arena.lock();
        if arena.owner.replace(stream) != Some(stream) {
            arena.own = (!self.for_host).then_some(now);
            for zone in Zone::BOTH {
                let shelf = &mut arena.shelves[zone];
                if shelf.fit.free_nodes().nth(MOST_INHERITED).is_some() {
                    shelf.hand_over_all(&mut self.central.lock());
                }
                shelf.change_owner();
                self.post(index, zone, shelf);
            }
        }
        (index, arena)
    }

    /// Lets `exchange` move memory from one shelf to the central index.
    fn visit(&self, index: usize, zone: Zone, exchange: impl FnOnce(&mut Shelf, &mut State)) {
        let shelf = &mut self.slot(index).arena.lock().shelves[zone];
        exchange(shelf, &mut self.central.lock());
        self.post(index, zone, shelf);
    }

    /// Brings all spare memory to the central index. It visits only the arenas that have some.
    pub(super) fn gather(&self) {
        let offering = lock(&self.roster).offering();
        for (index, zone) in offering {
            self.visit(index, zone, Shelf::hand_over_all);
        }
    }
}

impl<K: Kind> Drop for Arenas<K> {
    fn drop(&mut self) {
        // In a forked child no lock can be stuck: a thread that held one at the fork also held a handle to
        // the allocator, which would have prevented this drop.
        self.gather();
    }
}

//! The middle layer: the free memory that no arena has, and the decisions to get or give back more.
//!
//! One lock guards the index and the list of the supply. It is never held across a driver call or an
//! upstream's call. Memory is *in transit* during those, and a request that it could serve waits for it.

mod access;
mod growth;
mod index;
mod private;
mod site;
mod sleep;
mod transit;
mod trim;

pub(super) use growth::{Grown, Growth};
pub(super) use index::Index;
pub(super) use private::Extension;

use super::SubAllocatorOptions;
use super::position::{Zone, Zoned, len};
use super::readiness::Readiness;
use super::runs::Runs;
use super::statistics::Ledger;
use super::supply::{Mapped, Piece, Source, Supply};
use crate::allocator::lock;
use crate::memory::peer::PeerAccess;
use crate::memory::{Block, Kind, Residency};
use crate::{Device, Pending};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Condvar, Mutex, MutexGuard};

pub(super) struct Central<K: Kind> {
    state: Mutex<State>,
    /// Signalled when memory has left transit.
    arrived: Condvar,
    source: Source<K>,
    /// Present if there are pages, whose blocks all carry it.
    pub(super) residency: Option<Residency>,
    pub(super) ledger: Ledger,
    pub(super) options: SubAllocatorOptions,
}

#[derive(Default)]
pub(super) struct State {
    index: Zoned<Index>,
    supply: Supply,
    /// The index and the supply's holes together: where a block could go if pieces moved.
    unused: Zoned<Runs>,
    transit: transit::Transit,
    /// The old mappings of pieces that have moved, oldest first. Each ends once its work is over.
    left_behind: VecDeque<(Range<u64>, Mapped, Pending)>,
    /// The bytes that arenas have.
    lent: u64,
    /// The most that was seen to be in use, which the slack is a fraction of.
    peak_used: u64,
    /// How many requests are short of memory. Meanwhile arenas get no more than they need.
    pub(super) shortages: usize,
    peers: Vec<Device>,
    /// What lets those peers reach slabs.
    peer_accesses: Vec<PeerAccess>,
    saved: sleep::Saved,
}

/// Memory on its way to an arena.
pub(super) struct Grant {
    /// All of the segment that it lies in.
    pub(super) segment: Block,
    pub(super) range: Range<u64>,
    pub(super) pending: Pending,
}

impl<K: Kind> Central<K> {
    pub(super) fn new(source: Source<K>, options: &SubAllocatorOptions) -> Self {
        Self {
            state: Mutex::default(),
            arrived: Condvar::new(),
            residency: source.pages.as_ref().map(|_| Residency::new()),
            source,
            ledger: Ledger::new(options.size_limit),
            options: options.clone(),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn set_limit(&self, limit: usize) {
        self.ledger.set_limit(limit);
        if let Some(pages) = &self.source.pages {
            pages.set_limit(limit as u64);
        }
    }

    pub(super) fn address_ranges(&self) -> Vec<Range<u64>> {
        let addresses: rangemap::RangeSet<u64> = self.lock().supply.addresses().collect();
        addresses.into_iter().collect()
    }

    pub(super) fn has_pages(&self) -> bool {
        self.source.pages.is_some()
    }
}

impl State {
    /// Takes back free memory from an arena.
    pub(super) fn take_back(&mut self, range: Range<u64>, pending: &Pending) {
        self.lent -= len(&range);
        self.insert(range, pending);
    }

    fn insert(&mut self, range: Range<u64>, pending: &Pending) {
        let zone = self.supply.segment(range.start).zone;
        self.unused[zone].insert(range.clone());
        self.index[zone].insert(range, pending);
    }

    /// Takes free memory out of the index, and returns its work.
    fn extract(&mut self, range: &Range<u64>) -> Pending {
        let zone = self.supply.segment(range.start).zone;
        self.unused[zone].remove(range);
        self.index[zone].take(range)
    }

    fn work_in(&self, range: &Range<u64>) -> Pending {
        self.index[self.supply.segment(range.start).zone].work_in(range)
    }

    /// Notes that nothing is at `range` any more.
    fn vacate(&mut self, range: Range<u64>) {
        if let Some(zone) = self.supply.vacate(range.clone()) {
            self.unused[zone].insert(range);
        }
    }

    /// Between `size` and `most` of a zone's memory, in one stretch that needs no wait.
    pub(super) fn find(
        &mut self,
        zone: Zone,
        size: u64,
        most: u64,
        readiness: &mut Readiness<'_>,
    ) -> Option<Range<u64>> {
        let index = &mut self.index[zone];
        index.find(size, most, readiness).or_else(|| {
            index.settle(readiness);
            index.find(size, most, readiness)
        })
    }

    /// As [`find`](Self::find), at the place where growth has made room.
    pub(super) fn find_at(
        &self,
        start: u64,
        size: u64,
        most: u64,
        readiness: &mut Readiness<'_>,
    ) -> Option<Range<u64>> {
        self.index.0.iter().find_map(|index| {
            let run = start..index.free.around(start)?.end.min(start + most);
            Some(index.usable_front(run, readiness)).filter(|usable| len(usable) >= size)
        })
    }

    /// Where a zone has `size` in one stretch, with the work that a user of it must follow.
    pub(super) fn find_busy(&self, zone: Zone, size: u64) -> Option<(u64, Pending)> {
        let start = self.index[zone].free.at_least(size).next()?.start;
        Some((start, self.index[zone].work_in(&(start..start + size))))
    }

    /// Whether free memory or room to grow begins at `position`.
    pub(super) fn can_extend(&self, position: u64) -> bool {
        let has = |zone| self.unused[zone].around(position);
        Zone::BOTH.into_iter().any(|zone| has(zone).is_some())
    }

    /// Gives free memory to an arena.
    pub(super) fn lend(&mut self, range: Range<u64>, ledger: &Ledger) -> Grant {
        self.lent += len(&range);
        ledger.note_lent(self.lent as usize);
        Grant {
            segment: self.supply.segment(range.start).memory.clone(),
            pending: self.extract(&range),
            range,
        }
    }

    /// Notes that the arenas have nothing spare, and that `size` more is about to be used.
    pub(super) fn note_demand(&mut self, size: u64) {
        self.note_used(self.lent + size);
    }

    pub(super) fn note_used(&mut self, bytes: u64) {
        self.peak_used = self.peak_used.max(bytes);
    }

    pub(super) fn lent(&self) -> u64 {
        self.lent
    }

    /// The free memory of a zone, as far as each run needs no wait.
    pub(super) fn all_usable(&self, zone: Zone, readiness: &mut Readiness<'_>) -> Vec<Range<u64>> {
        let index = &self.index[zone];
        let fronts = index
            .free
            .at_least(0)
            .map(|run| index.usable_front(run, readiness));
        fronts.filter(|front| !front.is_empty()).collect()
    }

    pub(super) fn busy_bytes(&self, zone: Zone) -> u64 {
        self.index[zone].busy_bytes()
    }

    pub(super) fn largest_free(&self) -> u64 {
        let [small, large] = &self.index.0;
        small.free.largest().max(large.free.largest())
    }

    /// Each piece that is wholly free and at least `least` large, those of the smaller runs first.
    fn idle_pieces(&self, least: u64) -> impl Iterator<Item = (Range<u64>, &Piece)> {
        let runs = (self.index.0.iter()).flat_map(move |index| index.free.at_least(least));
        runs.flat_map(|run| self.supply.pieces_within(run).rev())
    }
}

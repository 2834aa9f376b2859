//! The lowest layer: the memory that has been taken from the driver or from an upstream allocator.
//!
//! It comes in *pieces*, which can only be given back whole: slabs, and physical memory that is mapped
//! in ranges of addresses. [`Supply`] is the list of them, and is kept under a lock. [`Source`] makes the
//! calls, under none. Neither knows which bytes are in use.

mod pages;
mod slabs;

pub(super) use pages::{Mapped, Pages};
pub(super) use slabs::Slabs;

use super::position::{LARGEST, UNIT, Zone, Zoned, len, offset_of, segment_of, start_of};
use super::runs::Runs;
use crate::memory::virtual_memory::Reservation;
use crate::memory::{Block, Kind};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

pub(super) struct Source<K: Kind> {
    /// None if the device has no virtual memory, or the user chose an upstream.
    pub(super) pages: Option<Pages>,
    /// With pages, these serve only when there are no addresses to be had.
    pub(super) slabs: Slabs<K>,
}

pub(super) enum Piece {
    /// As the upstream gave it.
    Slab(Block),
    /// None while the allocator is suspended.
    Mapped(Option<Mapped>),
}

pub(super) struct Segment {
    /// All of it.
    pub(super) memory: Block,
    pub(super) zone: Zone,
    /// None for a slab.
    pub(super) reservation: Option<Arc<Reservation>>,
}

#[derive(Default)]
pub(super) struct Supply {
    /// By number.
    segments: Vec<Option<Segment>>,
    vacant: BTreeSet<usize>,
    /// The end of each piece, by its start.
    pieces: BTreeMap<u64, (u64, Piece)>,
    /// The addresses at which nothing is mapped, or about to be.
    pub(super) holes: Zoned<Runs>,
    /// The bytes of all pieces.
    pub(super) held: Zoned<u64>,
    /// The bytes of all ranges of addresses.
    pub(super) reserved: Zoned<u64>,
}

impl Supply {
    pub(super) fn segment(&self, position: u64) -> &Segment {
        (self.segments[segment_of(position)].as_ref()).expect("a segment outlives its positions")
    }

    fn add_segment(&mut self, segment: Segment) -> Range<u64> {
        let number = self.vacant.pop_first().unwrap_or_else(|| {
            self.segments.push(None);
            self.segments.len() - 1
        });
        let size = (segment.memory.size() as u64).min(LARGEST) / UNIT * UNIT;
        self.segments[number] = Some(segment);
        start_of(number)..start_of(number) + size
    }

    fn remove_segment(&mut self, position: u64) -> Option<Segment> {
        self.vacant.insert(segment_of(position));
        self.segments[segment_of(position)].take()
    }

    /// Returns the slab's positions.
    pub(super) fn add_slab(&mut self, zone: Zone, slab: Block) -> Range<u64> {
        let range = self.add_segment(Segment {
            memory: slab.clone(),
            zone,
            reservation: None,
        });
        self.add_piece(range.clone(), Piece::Slab(slab));
        range
    }

    /// Adds a range of addresses, as one hole, whose blocks will be parts of `memory`.
    pub(super) fn add_addresses(
        &mut self,
        zone: Zone,
        reservation: Reservation,
        memory: Block,
    ) -> Range<u64> {
        let range = self.add_segment(Segment {
            memory,
            zone,
            reservation: Some(Arc::new(reservation)),
        });
        self.reserved[zone] += len(&range);
        self.holes[zone].insert(range.clone());
        range
    }

    /// The ranges of addresses that are one hole, smallest first.
    pub(super) fn empty_ranges(&self, zone: Zone) -> impl DoubleEndedIterator<Item = Range<u64>> {
        let is_whole =
            |hole: &Range<u64>| len(hole) == self.segment(hole.start).memory.size() as u64;
        self.holes[zone].at_least(0).filter(is_whole)
    }

    /// Takes out the ranges of addresses in which nothing is mapped.
    pub(super) fn take_unused_addresses(&mut self) -> Vec<(Range<u64>, Segment)> {
        let mut unused = Vec::new();
        for zone in Zone::BOTH {
            for hole in Vec::from_iter(self.empty_ranges(zone)) {
                self.holes[zone].remove(&hole);
                self.reserved[zone] -= len(&hole);
                unused.extend(
                    self.remove_segment(hole.start)
                        .map(|segment| (hole, segment)),
                );
            }
        }
        unused
    }

    pub(super) fn add_piece(&mut self, range: Range<u64>, piece: Piece) {
        let zone = self.segment(range.start).zone;
        self.held[zone] += len(&range);
        self.pieces.insert(range.start, (range.end, piece));
    }

    /// Takes out the piece at `range`. Its positions stay claimed until they are [vacated](Self::vacate).
    pub(super) fn take_piece(&mut self, range: &Range<u64>) -> Piece {
        let zone = self.segment(range.start).zone;
        self.held[zone] -= len(range);
        let (_, piece) = (self.pieces.remove(&range.start)).expect("only listed pieces are taken");
        piece
    }

    /// Notes that nothing is at `range` any more. Gives its zone if that leaves a hole.
    pub(super) fn vacate(&mut self, range: Range<u64>) -> Option<Zone> {
        let segment = self.segment(range.start);
        let zone = segment.reservation.is_some().then_some(segment.zone);
        match zone {
            Some(zone) => self.holes[zone].insert(range),
            None => drop(self.remove_segment(range.start)),
        }
        zone
    }

    /// The pieces that lie wholly in `run`, in order.
    pub(super) fn pieces_within(
        &self,
        run: Range<u64>,
    ) -> impl DoubleEndedIterator<Item = (Range<u64>, &Piece)> {
        let starting = self.pieces.range(run.clone());
        let pieces = starting.map(|(&start, (end, piece))| (start..*end, piece));
        pieces.filter(move |(range, _)| range.end <= run.end)
    }

    /// Each piece that is no slab, in order.
    pub(super) fn mapped(&mut self) -> impl Iterator<Item = (Range<u64>, &mut Option<Mapped>)> {
        (self.pieces.iter_mut()).filter_map(|(&start, (end, piece))| match piece {
            Piece::Mapped(mapped) => Some((start..*end, mapped)),
            Piece::Slab(_) => None,
        })
    }

    /// Where each piece is on the device.
    pub(super) fn addresses(&self) -> impl Iterator<Item = Range<u64>> {
        self.pieces.iter().map(|(&start, (end, _))| {
            let address = self.segment(start).memory.address() + offset_of(start) as u64;
            address..address + (end - start)
        })
    }

    pub(super) fn has_slabs(&self) -> bool {
        (self.segments.iter().flatten()).any(|segment| segment.reservation.is_none())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }
}

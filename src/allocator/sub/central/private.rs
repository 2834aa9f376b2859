//! Memory for graph pools. Each grows in a range of addresses of its own, so that what it has is one
//! stretch, in whatever order its graphs are captured.

use super::site::{Gap, Site};
use super::{Central, Grant, Grown, Growth, State};
use crate::allocator::sub::position::{MIB, Zone, len};
use crate::allocator::sub::readiness::Readiness;
use crate::allocator::sub::supply::Pages;
use crate::memory::Kind;
use crate::{Context, ErrorKind, Pending, Result};
use std::ops::Range;

/// A pool's request for more memory.
#[derive(Clone, Copy)]
pub(crate) struct Extension {
    pub(crate) zone: Zone,
    pub(crate) size: u64,
    /// How much of that the pool has free just before its unmapped addresses.
    pub(crate) at_hand: u64,
    /// Whether the pool's launches can wait for the work on the memory.
    pub(crate) takes_busy: bool,
    /// Whether a piece that is larger than what is lacking will do.
    pub(crate) takes_more: bool,
}

impl<K: Kind> Central<K> {
    /// Maps memory at the start of `unmapped`, which only the caller has, or of a new range that takes
    /// its place. Idle pieces come first. None if there are no addresses for that.
    pub(crate) fn extend(
        &self,
        unmapped: &mut Range<u64>,
        request: Extension,
    ) -> Result<Option<Grant>> {
        let Some(pages) = &self.source.pages else {
            return Ok(None);
        };
        let _turn = self.take_turn();
        self.check_awake()?;
        self.check_capacity(pages, request.size)?;
        self.unmap_left_behind();
        let mut lacking = (request.size - request.at_hand).next_multiple_of(pages.page);
        if len(unmapped) < lacking {
            lacking = request.size.next_multiple_of(pages.page);
            let range = match self.private_range(pages, request.zone, lacking) {
                Err(error) if error.kind() == ErrorKind::OutOfAddressSpace => return Ok(None),
                range => range?,
            };
            self.lock().open(std::mem::replace(unmapped, range));
        }
        if !request.takes_busy {
            // A stream that cannot be asked is as good as busy.
            let work = self.lock().work_on_idle_pieces();
            let _ = work.is_done();
        }
        self.map_private(pages, unmapped, lacking, request)
            .map(Some)
    }

    /// Takes a whole range of at least `size` from the holes.
    fn private_range(&self, pages: &Pages, zone: Zone, size: u64) -> Result<Range<u64>> {
        loop {
            let mut state = self.lock();
            let empty = state.supply.empty_ranges(zone).next_back();
            if let Some(range) = empty.filter(|range| len(range) >= size) {
                state.close(&range);
                return Ok(range);
            }
            drop(state);
            self.add_addresses(pages, zone, size, 0)?;
        }
    }

    fn map_private(
        &self,
        pages: &Pages,
        unmapped: &mut Range<u64>,
        lacking: u64,
        request: Extension,
    ) -> Result<Grant> {
        let window = unmapped.start..unmapped.start + lacking;
        let limit = if request.takes_more {
            unmapped.end
        } else {
            window.end
        };
        let gap = Gap {
            range: window.clone(),
            limit,
            donors: Vec::new(),
        };
        let mut site = Site {
            window,
            gaps: vec![gap],
        };
        let mut state = self.lock();
        let may_move = |piece: &Range<u64>| request.takes_busy || state.work_in(piece).has_passed();
        state.assign_donors(&mut site, pages.page, may_move);
        self.ledger.check_room(site.lacking() as usize)?;
        let moved: u64 = site.gaps[0].donors.iter().map(len).sum();
        let largest_piece = pages.largest_piece(self.options.piece_scale(state.peak_used));
        let donors = state.claim(&site, request.zone);
        drop(state);
        let mapped = self.map_site(pages, &site, &donors, (largest_piece, 0));
        let mut state = self.lock();
        let settled = state.settle_claim(&site, donors, mapped);
        state.close(&(unmapped.start..limit));
        settled?;
        let range = unmapped.start..unmapped.start + lacking.max(moved);
        unmapped.start = range.end;
        Ok(state.lend(range, &self.ledger))
    }

    /// Memory that is not at the end of what a pool has, and has no unfinished work.
    pub(crate) fn lend_idle(&self, zone: Zone, size: u64, context: &Context) -> Result<Grant> {
        let stream = context.stream()?;
        let mut readiness = Readiness::new(&stream, true);
        loop {
            let mut state = self.lock();
            if let Some(range) = state.find(zone, size, size.max(MIB), &mut readiness) {
                return Ok(state.lend(range, &self.ledger));
            }
            let growth = Growth {
                zone,
                size,
                is_filling: false,
                moves: false,
                keeps_slack: false,
                changes: state.changes(),
            };
            drop(state);
            if !readiness.ask()
                && let Grown::At(_, pending) = self.grow(growth, &mut readiness)?
            {
                pending.wait()?;
            }
        }
    }
}

impl State {
    /// Lets anyone map at some addresses that a pool had to itself.
    pub(crate) fn open(&mut self, unmapped: Range<u64>) {
        if !unmapped.is_empty() {
            self.vacate(unmapped);
        }
    }

    fn close(&mut self, range: &Range<u64>) {
        let zone = self.supply.segment(range.start).zone;
        // Pieces that have just been mapped there leave `unused` here, rather than when they are lent.
        self.supply.holes[zone].remove(range);
        self.unused[zone].remove(range);
    }

    pub(super) fn work_on_idle_pieces(&self) -> Pending {
        let work = |(range, _)| self.work_in(&range).fences().to_vec();
        self.idle_pieces(0).flat_map(work).collect()
    }
}

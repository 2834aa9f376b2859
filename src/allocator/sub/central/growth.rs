//! Making room for a request: with new memory, or with idle pieces that move side by side.

use super::site::{Gap, Site};
use super::{Central, State};
use crate::allocator::sub::position::{LARGEST, MIB, UNIT, Zone, offset_of};
use crate::allocator::sub::readiness::Readiness;
use crate::allocator::sub::statistics::is_shortage;
use crate::allocator::sub::supply::{Mapped, Pages, Piece};
use crate::memory::virtual_memory::PhysicalMemory;
use crate::memory::{Block, Kind};
use crate::{Error, ErrorKind, Pending, Result, Stream};
use std::ops::Range;

/// Slabs are multiples of this, unless the options or the limit say otherwise.
const SLAB_UNIT: u64 = 2 * MIB;
/// Growth by this much at a time takes as few driver calls as a driver pool does.
const LARGEST_STEP: u64 = 32 * MIB;

/// A request for room.
#[derive(Clone, Copy)]
pub(crate) struct Growth {
    pub(crate) zone: Zone,
    pub(crate) size: u64,
    /// Whether the stream has freed nothing since it last grew, so that more will probably follow.
    pub(crate) is_filling: bool,
    /// Whether to move idle pieces before making new ones, and count on free memory that is busy.
    pub(crate) moves: bool,
    /// Whether to refuse rather than hold more than the slack allows.
    pub(crate) keeps_slack: bool,
    /// The [changes](State::changes) that the caller's search had seen.
    pub(crate) changes: u64,
}

pub(crate) enum Grown {
    /// The room starts here, for a stream that follows this work.
    At(u64, Pending),
    /// Another thread has changed the supply, so search again.
    Overtaken,
}

/// An idle piece that has been taken out of the index, to move.
pub(super) struct Donor {
    range: Range<u64>,
    mapped: Mapped,
    pending: Pending,
}

impl<K: Kind> Central<K> {
    pub(crate) fn grow(&self, growth: Growth, readiness: &mut Readiness<'_>) -> Result<Grown> {
        let _turn = self.take_turn();
        self.check_awake()?;
        if self.lock().changes() != growth.changes {
            return Ok(Grown::Overtaken);
        }
        let Some(pages) = &self.source.pages else {
            return self.add_slab(growth, readiness.stream());
        };
        self.check_capacity(pages, growth.size)?;
        self.unmap_left_behind();
        let grown = self.add_pages(pages, growth, readiness);
        self.unmap_left_behind();
        match grown {
            Err(error) if error.kind() == ErrorKind::OutOfAddressSpace && !growth.moves => {
                self.open_slabs_to_peers()?;
                self.add_slab(growth, readiness.stream())
            }
            grown => grown,
        }
    }

    pub(super) fn check_capacity(&self, pages: &Pages, size: u64) -> Result<()> {
        if size > pages.capacity() {
            self.ledger.check_room(size as usize)?;
            let message = format!("the device has only {} bytes", pages.capacity());
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        Ok(())
    }

    /// How much more may be held.
    fn room(&self, state: &State, keeps_slack: bool) -> u64 {
        let allowed = self
            .options
            .allowed(state.peak_used)
            .filter(|_| keeps_slack);
        let room = allowed.map_or(u64::MAX, |allowed| {
            allowed.saturating_sub(self.ledger.held() as u64)
        });
        room.min(self.ledger.room() as u64)
    }

    /// Fails unless `bytes` more may be held.
    fn check_room(&self, bytes: u64, room: u64) -> Result<()> {
        self.ledger.check_room(bytes as usize)?;
        (bytes <= room)
            .then_some(())
            .ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "the slack is used up"))
    }

    /// How much to get at a time for a zone that has `held`. While blocks come and go that is little,
    /// since the last step is never used.
    fn step(&self, held: u64, is_filling: bool) -> u64 {
        match self.options.growth {
            Some(bytes) => (bytes as u64).min(LARGEST),
            None if is_filling => (held / 4).min(LARGEST_STEP),
            None => (held / 256).min(LARGEST_STEP),
        }
    }

    fn add_slab(&self, growth: Growth, stream: &Stream) -> Result<Grown> {
        let Growth { zone, size, .. } = growth;
        self.release_outgrown(size)?;
        let state = self.lock();
        let (room, step) = (
            self.room(&state, growth.keeps_slack),
            self.step(state.supply.held[zone], true),
        );
        drop(state);
        self.check_room(size, room)?;
        let unit = if self.options.growth.is_some() {
            UNIT
        } else {
            SLAB_UNIT
        };
        let wanted = size
            .max(step)
            .next_multiple_of(unit)
            .min(room / UNIT * UNIT);
        let get = |size| self.source.slabs.get(size, stream, &self.ledger);
        let mut slab = match get(wanted) {
            Err(error) if is_shortage(&error) && wanted > size => get(size),
            slab => slab,
        }?;
        let (pending, mut state) = (slab.take_pending(), self.lock());
        let range = state.supply.add_slab(zone, slab);
        state.insert(range.clone(), &pending);
        state.transit.changes += 1;
        Ok(Grown::At(range.start, pending))
    }

    fn add_pages(
        &self,
        pages: &Pages,
        growth: Growth,
        readiness: &mut Readiness<'_>,
    ) -> Result<Grown> {
        let mut state = self.lock();
        let room = self.room(&state, growth.keeps_slack) / pages.page * pages.page;
        let step = self.step(state.supply.held[growth.zone], growth.is_filling);
        let step = if growth.moves {
            0
        } else {
            step.next_multiple_of(pages.page).min(room)
        };
        let largest_piece = pages.largest_piece(self.options.piece_scale(state.peak_used));
        // The last piece that moves may be larger than what is lacking.
        let margin = if growth.moves {
            pages.largest_piece(u64::MAX)
        } else {
            0
        };
        let site = loop {
            if let Some(site) = state.choose_site(growth, pages.page, margin, readiness) {
                break site;
            }
            let size = growth.size.next_multiple_of(pages.page);
            let reserved = state.supply.reserved[growth.zone];
            drop(state);
            if !growth.moves {
                self.check_room(size, room)?;
            }
            self.add_addresses(pages, growth.zone, (size + margin).max(step), reserved)?;
            state = self.lock();
        };
        self.check_room(site.lacking(), room)?;
        let donors = state.claim(&site, growth.zone);
        drop(state);

        let extra = step.saturating_sub(site.lacking());
        let map = |extra| self.map_site(pages, &site, &donors, (largest_piece, extra));
        let mapped = match map(extra) {
            Err(error) if is_shortage(&error) && extra != 0 => map(0),
            mapped => mapped,
        };
        let mut state = self.lock();
        state.settle_claim(&site, donors, mapped)?;
        Ok(Grown::At(site.window.start, state.work_in(&site.window)))
    }

    /// See [`Pages::reserve`].
    pub(super) fn add_addresses(
        &self,
        pages: &Pages,
        zone: Zone,
        size: u64,
        reserved: u64,
    ) -> Result<()> {
        let reservation = pages.reserve(zone, size, reserved)?;
        let mut memory = Block::new(reservation.as_raw(), reservation.size_bytes());
        if let Some(residency) = &self.residency {
            memory = memory.with_residency(residency);
        }
        let mut state = self.lock();
        let range = state.supply.add_addresses(zone, reservation, memory);
        state.unused[zone].insert(range);
        Ok(())
    }

    /// The pieces of each gap, with up to `extra` new bytes beyond the need; or after an error none.
    pub(super) fn map_site(
        &self,
        pages: &Pages,
        site: &Site,
        donors: &[Vec<Donor>],
        (largest_piece, extra): (u64, u64),
    ) -> Result<Vec<Vec<Mapped>>> {
        let fresh_bytes = |gap: &Gap| gap.lacking() + extra.min(gap.limit - gap.range.end);
        let map_gap = |(gap, donors): (&Gap, &Vec<Donor>)| {
            let bytes = fresh_bytes(gap);
            let fresh = (0..bytes).step_by(largest_piece as usize);
            let fresh = fresh.map(|done| pages.create(largest_piece.min(bytes - done)));
            let moved = donors.iter().map(|donor| Ok(donor.mapped.memory.clone()));
            self.map_all(gap.range.start, moved.chain(fresh))
        };
        let bytes: u64 = site.gaps.iter().map(fresh_bytes).sum();
        (self.ledger).acquire(bytes as usize, || {
            site.gaps.iter().zip(donors).map(map_gap).collect()
        })
    }

    /// Maps pieces side by side from `start` on, or after an error none of them.
    pub(super) fn map_all(
        &self,
        start: u64,
        pieces: impl Iterator<Item = Result<PhysicalMemory>>,
    ) -> Result<Vec<Mapped>> {
        let state = self.lock();
        let (reservation, peers) = (
            state.supply.segment(start).reservation.clone(),
            state.peers.clone(),
        );
        drop(state);
        let (reservation, mut offset) =
            (reservation.expect("pages lie in a range"), offset_of(start));
        let map = |memory: Result<PhysicalMemory>| {
            // SAFETY: the work on a piece that moves goes with it, and its old place is not handed out.
            let mapped = unsafe { Mapped::new(&reservation, offset, memory?, &peers) }?;
            offset += mapped.memory.size_bytes();
            Ok(mapped)
        };
        pieces.map(map).collect()
    }
}

impl State {
    fn choose_site(
        &self,
        growth: Growth,
        page: u64,
        margin: u64,
        readiness: &mut Readiness<'_>,
    ) -> Option<Site> {
        let request = (growth.zone, growth.size);
        if !growth.moves {
            return self.site_in_one_hole(request, page, 0, Some(readiness));
        }
        let with_donors = |mut site: Site| {
            self.assign_donors(&mut site, page, |_| true);
            site
        };
        let tightest = self.tightest_site(request, page).map(with_donors);
        if tightest.as_ref().is_some_and(|site| site.lacking() == 0) {
            return tightest;
        }
        // The idle pieces may be too large for small holes.
        let roomy = self
            .site_in_one_hole(request, page, margin, None)
            .map(with_donors)?;
        tightest
            .into_iter()
            .chain([roomy])
            .min_by_key(Site::lacking)
    }

    /// Takes the holes of `site` and its donors out of the lists, for as long as they are in transit.
    pub(super) fn claim(&mut self, site: &Site, zone: Zone) -> Vec<Vec<Donor>> {
        let claim_gap = |gap: &Gap| {
            self.supply.holes[zone].remove(&(gap.range.start..gap.limit));
            self.unused[zone].remove(&(gap.range.start..gap.limit));
            Vec::from_iter(gap.donors.iter().cloned().filter_map(|range| {
                let pending = self.extract(&range);
                match self.supply.take_piece(&range) {
                    Piece::Mapped(Some(mapped)) => Some(Donor {
                        range,
                        mapped,
                        pending,
                    }),
                    _ => None,
                }
            }))
        };
        site.gaps.iter().map(claim_gap).collect()
    }

    /// Lists the pieces that were mapped at `site`, or after an error puts everything back.
    pub(super) fn settle_claim(
        &mut self,
        site: &Site,
        donors: Vec<Vec<Donor>>,
        mapped: Result<Vec<Vec<Mapped>>>,
    ) -> Result<()> {
        let mapped = match mapped {
            Ok(mapped) => mapped,
            Err(error) => {
                (site.gaps.iter()).for_each(|gap| self.vacate(gap.range.start..gap.limit));
                donors
                    .into_iter()
                    .flatten()
                    .for_each(|donor| self.restore(donor));
                return Err(error);
            }
        };
        for ((gap, donors), pieces) in site.gaps.iter().zip(donors).zip(mapped) {
            let (mut donors, mut start) = (donors.into_iter(), gap.range.start);
            for mapped in pieces {
                let (range, donor) = (
                    start..start + mapped.memory.size_bytes() as u64,
                    donors.next(),
                );
                let pending = donor
                    .as_ref()
                    .map_or(Pending::new(), |donor| donor.pending.clone());
                start = range.end;
                self.restore(Donor {
                    range,
                    mapped,
                    pending,
                });
                (self.left_behind).extend(donor.map(|old| (old.range, old.mapped, old.pending)));
            }
            if start < gap.limit {
                self.vacate(start..gap.limit);
            }
        }
        self.transit.changes += 1;
        Ok(())
    }

    fn restore(
        &mut self,
        Donor {
            range,
            mapped,
            pending,
        }: Donor,
    ) {
        self.supply
            .add_piece(range.clone(), Piece::Mapped(Some(mapped)));
        self.insert(range, &pending);
    }
}

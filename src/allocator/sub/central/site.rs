//! Chooses where pages are mapped for a request, and which idle pieces move there.

use super::State;
use crate::allocator::sub::position::{Zone, len};
use crate::allocator::sub::readiness::Readiness;
use crate::allocator::sub::supply::Piece;
use std::collections::BTreeMap;
use std::ops::Range;

/// How many places are compared for the one that needs the least.
const HOLES_COMPARED: usize = 64;
const STRETCHES_COMPARED: usize = 4;

/// A place for a block, of which some is free memory and the rest is unmapped.
pub(super) struct Site {
    pub(super) window: Range<u64>,
    pub(super) gaps: Vec<Gap>,
}

/// Pages that must be mapped.
pub(super) struct Gap {
    pub(super) range: Range<u64>,
    /// Where its hole ends. The last piece may reach that far.
    pub(super) limit: u64,
    /// The idle pieces that go there, in order. New ones make up the rest.
    pub(super) donors: Vec<Range<u64>>,
}

impl Gap {
    /// The bytes of new memory that it needs.
    pub(super) fn lacking(&self) -> u64 {
        len(&self.range).saturating_sub(self.donors.iter().map(len).sum())
    }
}

impl Site {
    pub(super) fn lacking(&self) -> u64 {
        self.gaps.iter().map(Gap::lacking).sum()
    }
}

impl State {
    /// The start of the hole in which the least must be mapped to make up `size` with the free memory
    /// before it, as far as `readiness` allows that. The hole has `margin` to spare.
    pub(super) fn site_in_one_hole(
        &self,
        (zone, size): (Zone, u64),
        page: u64,
        margin: u64,
        mut readiness: Option<&mut Readiness<'_>>,
    ) -> Option<Site> {
        let (index, holes) = (&self.index[zone], &self.supply.holes[zone]);
        let places = holes.at_least(0).rev().take(HOLES_COMPARED).map(|hole| {
            let start = match (index.free.ending_at(hole.start), &mut readiness) {
                (Some(before), Some(readiness)) => index.usable_back(before, readiness).start,
                (Some(before), None) => before.start,
                (None, _) => hole.start,
            };
            let lacking = (start + size).saturating_sub(hole.start).max(1);
            (lacking.next_multiple_of(page), start, hole)
        });
        // Among equals the tightest hole, which keeps the large ones for large blocks.
        let (lacking, start, hole) = (places
            .filter(|(lacking, _, hole)| lacking + margin <= len(hole)))
        .min_by_key(|(lacking, _, hole)| (*lacking, len(hole)))?;
        let gap = Gap {
            range: hole.start..hole.start + lacking,
            limit: hole.end,
            donors: Vec::new(),
        };
        Some(Site {
            window: start..start + size,
            gaps: vec![gap],
        })
    }

    /// A site at one end of a stretch of free memory and holes that only just fits `size`. Blocks then lie as
    /// close as they would if nothing had ever moved, so few pieces are only partly used.
    pub(super) fn tightest_site(&self, (zone, size): (Zone, u64), page: u64) -> Option<Site> {
        let holes = &self.supply.holes[zone];
        let site_at = |start: u64| {
            let window = start..start + size;
            let gaps = holes.overlapping(&window).map(|hole| Gap {
                range: hole.start.max(start / page * page)
                    ..hole.end.min(window.end.next_multiple_of(page)),
                limit: hole.end,
                donors: Vec::new(),
            });
            Site {
                gaps: gaps.collect(),
                window,
            }
        };
        let stretches = self.unused[zone].at_least(size).take(STRETCHES_COMPARED);
        let sites = stretches.flat_map(|stretch| [stretch.start, stretch.end - size]);
        sites.map(site_at).min_by_key(Site::lacking)
    }

    /// Gives each gap the idle pieces that fit it and `may_move`, as far as there are any.
    pub(super) fn assign_donors(
        &self,
        site: &mut Site,
        page: u64,
        may_move: impl Fn(&Range<u64>) -> bool,
    ) {
        let is_apart =
            |range: &Range<u64>| range.end <= site.window.start || site.window.end <= range.start;
        let mut idle = (self.idle_pieces(page))
            .filter(|(range, piece)| matches!(piece, Piece::Mapped(Some(_))) && is_apart(range))
            .map(|(range, _)| range)
            .filter(may_move);
        // Those that were too large for an earlier gap, by size.
        let mut passed_over = BTreeMap::<(u64, u64), Range<u64>>::new();
        for gap in &mut site.gaps {
            let mut end = gap.range.start;
            while end < gap.range.end {
                let room = gap.limit - end;
                let earlier = passed_over
                    .first_entry()
                    .filter(|smallest| smallest.key().0 <= room);
                let Some(donor) = earlier.map(|it| it.remove()).or_else(|| idle.next()) else {
                    break;
                };
                if len(&donor) > room {
                    passed_over.insert((len(&donor), donor.start), donor);
                    continue;
                }
                end += len(&donor);
                gap.donors.push(donor);
            }
        }
    }
}

//! Which branch of a capture last used each byte.

use crate::stream::order::Point;
use crate::track::Region;
use rangemap::RangeMap;
use smallvec::SmallVec;
use std::ops::Range;

/// A record's identity and an offset; or 0 and an address, for memory that the capture reuses.
pub(super) type Place = (usize, u64);

/// The last write, and each branch's last read since; each with whether it writes.
type Uses = SmallVec<[(Point, bool); 1]>;

#[derive(Default)]
pub(super) struct UseLog(RangeMap<Place, Uses>);

/// Where a block is, whichever buffer has it.
pub(super) fn at_addresses(addresses: Range<u64>) -> Range<Place> {
    (0, addresses.start)..(0, addresses.end)
}

pub(super) fn places_of(region: Region<'_>) -> Range<Place> {
    let (record, start) = match region.memory.birth() {
        Some(_) => (0, region.address()),
        None => (region.memory.identity(), region.offset as u64),
    };
    (record, start)..(record, start + region.bytes as u64)
}

impl UseLog {
    /// The work that a use of `places` must follow.
    pub(super) fn conflicts(&self, places: &Range<Place>, writes: bool) -> Vec<Point> {
        let uses = self.0.overlapping(places).flat_map(|(_, uses)| uses);
        let conflicting = uses.filter(|(_, wrote)| writes || *wrote);
        conflicting.map(|&(point, _)| point).collect()
    }

    /// The work at `point` follows its conflicts, and `places` is not empty.
    pub(super) fn add(&mut self, places: Range<Place>, point: Point, writes: bool) {
        let with_read = |(old, uses): (&Range<Place>, &Uses)| {
            let others = uses
                .iter()
                .filter(|(it, wrote)| *wrote || it.branch != point.branch);
            let shared = old.start.max(places.start)..old.end.min(places.end);
            (shared, others.copied().chain([(point, false)]).collect())
        };
        let earlier = match writes {
            true => Vec::new(),
            false => self.0.overlapping(&places).map(with_read).collect(),
        };
        self.0.insert(places, Uses::from_buf([(point, writes)]));
        self.0.extend(earlier);
    }
}

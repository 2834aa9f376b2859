//! What a sequence of work does to its memory, taken as one piece of work.

use super::{Access, RecordRef, Region};
use rangemap::RangeMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// The net use of each byte, however often the work touches it. It keeps the memory alive.
#[derive(Clone, Default)]
pub(crate) struct GraphAccesses {
    /// By the address of the memory's record.
    pub(super) memories: BTreeMap<usize, (RecordRef, NetAccess)>,
    pub(super) copies_host_memory: bool,
    pub(crate) waits_for_flags: bool,
}

/// The net use of the bytes of one piece of memory.
#[derive(Clone, Default)]
pub(super) struct NetAccess(RangeMap<usize, Access>);

impl GraphAccesses {
    /// Adds work that follows all that was added before. The regions must be fit to keep, and not empty.
    pub(crate) fn push(&mut self, work: &[(Region<'_>, Access)]) {
        // One piece of work may read a byte before it writes it.
        let reads = work.iter().filter(|(_, access)| access.needs_contents());
        let others = work.iter().filter(|(_, access)| !access.needs_contents());
        for &(region, access) in reads.chain(others) {
            self.copies_host_memory |= access.is_copy() && region.memory.is_on_host();
            let entry = self.memories.entry(region.memory.identity());
            let (_, net) = entry.or_insert_with(|| (region.memory.clone(), NetAccess::default()));
            net.add(region.range(), access);
        }
    }
}

impl NetAccess {
    fn add(&mut self, range: Range<usize>, access: Access) {
        let access = match (access.needs_contents(), access.writes()) {
            (true, true) => Access::Update,
            (true, false) => Access::Read,
            (false, true) => Access::Write,
            (false, false) => Access::Keep,
        };
        let earlier = self.0.overlapping(&range).map(|(old, &earlier)| {
            let shared = old.start.max(range.start)..old.end.min(range.end);
            (shared, then(earlier, access))
        });
        let earlier: Vec<_> = earlier.collect();
        if !range.is_empty() {
            self.0.insert(range, access);
            self.0.extend(earlier);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Range<usize>, Access)> {
        (self.0.iter()).map(|(range, &access)| (range.clone(), access))
    }

    /// Whether this must be ordered with a use of `range`.
    pub(super) fn conflicts(&self, range: &Range<usize>, writes: bool) -> bool {
        (self.0.overlapping(range)).any(|(_, access)| writes || access.writes())
    }
}

/// The net effect of two uses of a byte. Only the first decides whether its old value matters.
fn then(first: Access, second: Access) -> Access {
    match first {
        Access::Keep => second,
        Access::Read if second.writes() => Access::Update,
        _ => first,
    }
}

//! What a sequence of work does to its memory, taken as one piece of work.

use super::{Access, RecordRef, Region};
use crate::{Enqueue, Result};
use std::collections::BTreeMap;
use std::ops::Range;

/// The net use of each byte, however often the work touches it. It keeps the memory alive.
#[derive(Clone, Default)]
pub(crate) struct GraphAccesses {
    /// By the address of the memory's record.
    memories: BTreeMap<usize, (RecordRef, Parts)>,
    copies_host_memory: bool,
    pub(crate) waits_for_flags: bool,
}

/// Disjoint ranges, as start to end and use. Neighbours differ in their use.
#[derive(Clone, Default)]
struct Parts(BTreeMap<usize, (usize, Access)>);

impl GraphAccesses {
    /// Adds work that follows all that was added before. The regions must be fit to keep.
    pub(crate) fn push(&mut self, work: &[(Region<'_>, Access)]) {
        // One piece of work may read a byte before it writes it.
        let reads = work.iter().filter(|(_, access)| access.needs_contents());
        let others = work.iter().filter(|(_, access)| !access.needs_contents());
        for &(region, access) in reads.chain(others) {
            self.copies_host_memory |= access.is_copy() && region.memory.is_on_host();
            self.parts_of(region.memory).add(region.range(), access);
        }
    }

    fn parts_of(&mut self, memory: &RecordRef) -> &mut Parts {
        let entry = self.memories.entry(memory.identity());
        &mut entry
            .or_insert_with(|| (memory.clone(), Parts::default()))
            .1
    }

    fn iter(&self) -> impl Iterator<Item = (Region<'_>, Access)> {
        self.memories.values().flat_map(|(memory, parts)| {
            let region = |start, end| Region::new(memory, start, end - start);
            (parts.0.iter()).map(move |(&start, &(end, access))| (region(start, end), access))
        })
    }

    /// Orders the work that `queue` is about to get with all other use of this memory.
    ///
    /// # Safety
    ///
    /// Where the device lacks concurrent managed access, no slice of the managed memory may be alive.
    pub(crate) unsafe fn enter<'a>(&'a self, queue: &mut Enqueue<'a>) -> Result<()> {
        for (memory, _) in self.memories.values() {
            memory.end_borrows(true);
        }
        if self.waits_for_flags {
            // Whoever will write a flag may first wait for earlier work.
            queue.stream().record()?;
        }
        if self.copies_host_memory {
            queue.mark_at_once();
        }
        self.iter()
            .try_for_each(|(region, access)| queue.access(region, access).map(drop))
    }
}

impl Parts {
    fn add(&mut self, range: Range<usize>, access: Access) {
        let access = match (access.needs_contents(), access.writes()) {
            (true, true) => Access::Update,
            (true, false) => Access::Read,
            (false, true) => Access::Write,
            (false, false) => Access::Keep,
        };
        self.split(range.start);
        self.split(range.end);
        let mut start = range.start;
        while start < range.end {
            let part = match self.0.range(start..range.end).next() {
                Some((&next, &(end, earlier))) if next == start => (end, then(earlier, access)),
                Some((&next, _)) => (next, access),
                None => (range.end, access),
            };
            self.0.insert(start, part);
            self.join(start);
            start = part.0;
        }
        self.join(range.end);
    }

    fn split(&mut self, at: usize) {
        if let Some((_, part)) = self.0.range_mut(..at).next_back()
            && part.0 > at
        {
            let rest = std::mem::replace(part, (at, part.1));
            self.0.insert(at, rest);
        }
    }

    fn join(&mut self, at: usize) {
        if let Some(&(end, access)) = self.0.get(&at)
            && let Some((_, before)) = self.0.range_mut(..at).next_back()
            && *before == (at, access)
        {
            before.0 = end;
            self.0.remove(&at);
        }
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

//! What a sequence of work does to its memory, taken as one piece of work.

use super::{Access, Gate, GraphHold, Region};
use rangemap::RangeMap;
use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// The net use of each byte, however often the work touches it. It keeps the memory alive.
#[derive(Clone, Default)]
pub(crate) struct GraphAccesses {
    /// By the address of the memory's record.
    pub(super) memories: BTreeMap<usize, (GraphHold, NetAccess)>,
    pub(crate) facts: GraphFacts,
}

/// What else a launch must know of its graph.
#[derive(Clone, Default)]
pub(crate) struct GraphFacts {
    pub(crate) copies_host_memory: bool,
    /// Whether it can wait for the host or another stream: for a flag, an event or a host function.
    pub(crate) waits_for_flags: bool,
    /// Whether it has work whose safety was promised by its caller, such as a kernel.
    pub(crate) is_opaque: bool,
    /// Whether a capture gave it allocation nodes.
    pub(crate) allocates: bool,
    /// Those of its temporaries.
    pub(crate) gates: Vec<&'static Gate>,
    /// Its pools, and whatever else must outlive it.
    pub(crate) kept: Vec<Arc<dyn Any + Send + Sync>>,
}

/// The net use of the bytes of one piece of memory.
#[derive(Clone, Default)]
pub(super) struct NetAccess {
    ranges: RangeMap<usize, Access>,
    /// False if only peer copies use it.
    pub(super) needs_reach: bool,
}

impl GraphAccesses {
    /// For a graph that other code made.
    pub(crate) fn unknown() -> Self {
        let mut accesses = Self::default();
        accesses.facts.is_opaque = true;
        accesses
    }

    /// Adds work that follows all that was added before. The regions must be fit to keep, and not empty.
    pub(crate) fn push(&mut self, work: &[(Region<'_>, Access)]) {
        self.push_with_peer_copies(work, &[]);
    }

    /// As [`push`](Self::push), where the records with the identities `peers` need not be in reach.
    pub(crate) fn push_with_peer_copies(&mut self, work: &[(Region<'_>, Access)], peers: &[usize]) {
        // One piece of work may read a byte before it writes it.
        let reads = work.iter().filter(|(_, access)| access.needs_contents());
        let others = work.iter().filter(|(_, access)| !access.needs_contents());
        for &(region, access) in reads.chain(others) {
            self.facts.copies_host_memory |= access.is_copy() && region.memory.is_on_host();
            let identity = region.memory.identity();
            let new = || (GraphHold::new(region.memory), NetAccess::default());
            let (_, net) = self.memories.entry(identity).or_insert_with(new);
            net.add(region.range(), access);
            net.needs_reach |= !peers.contains(&identity);
        }
    }

    /// Adds a whole graph that follows all that was added before.
    pub(crate) fn append(&mut self, later: &Self) {
        self.facts.merge(&later.facts);
        for (&identity, (memory, more)) in &later.memories {
            let new = || (memory.clone(), NetAccess::default());
            let (_, net) = self.memories.entry(identity).or_insert_with(new);
            more.iter()
                .for_each(|(range, access)| net.add(range, access));
            net.needs_reach |= more.needs_reach;
        }
    }

    /// For work of which some may not run, and so gives no byte a value for certain.
    pub(crate) fn in_part(mut self) -> Self {
        for (_, net) in self.memories.values_mut() {
            net.ranges = net
                .iter()
                .map(|(range, access)| (range, access.in_part()))
                .collect();
        }
        self
    }

    pub(crate) fn regions(&self) -> impl Iterator<Item = (Region<'_>, Access)> {
        self.memories.values().flat_map(|(memory, net)| {
            (net.iter())
                .map(|(range, access)| (Region::new(memory, range.start, range.len()), access))
        })
    }

    /// Lets others read what the capture with this number writes.
    pub(crate) fn end_unwritten(&self, capture: u64) {
        (self.memories.values()).for_each(|(memory, _)| memory.end_unwritten(capture));
    }
}

impl GraphFacts {
    pub(crate) fn add_gate(&mut self, gate: &'static Gate) {
        if !self.gates.iter().any(|&other| std::ptr::eq(gate, other)) {
            self.gates.push(gate);
        }
    }

    /// Adds those of a graph that becomes part of this one.
    pub(crate) fn merge(&mut self, child: &Self) {
        self.copies_host_memory |= child.copies_host_memory;
        self.waits_for_flags |= child.waits_for_flags;
        self.is_opaque |= child.is_opaque;
        child.gates.iter().for_each(|gate| self.add_gate(gate));
        self.kept.extend_from_slice(&child.kept);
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
        let earlier = self.ranges.overlapping(&range).map(|(old, &earlier)| {
            let shared = old.start.max(range.start)..old.end.min(range.end);
            (shared, then(earlier, access))
        });
        let earlier: Vec<_> = earlier.collect();
        if !range.is_empty() {
            self.ranges.insert(range, access);
            self.ranges.extend(earlier);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Range<usize>, Access)> {
        (self.ranges.iter()).map(|(range, &access)| (range.clone(), access))
    }

    /// Whether this must be ordered with a use of `range`.
    pub(super) fn conflicts(&self, range: &Range<usize>, writes: bool) -> bool {
        (self.ranges.overlapping(range)).any(|(_, access)| writes || access.writes())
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

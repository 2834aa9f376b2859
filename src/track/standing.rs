//! A graph's standing uses, which make a launch cost the same for any number of buffers.
//!
//! A launch does not stamp its memory. Each record has a *claim* instead, which points at one *cell*
//! with the fence of the graph's latest launch. A conflicting use from outside waits for that fence,
//! and puts the memory on the cell's list. The next launch orders only the memory on the list.
//!
//! Two graphs whose claims conflict are *rivals*. That is worked out once, when the later one makes
//! its claims, and each launch then waits for the latest of each rival.

use super::access_log::Use;
use super::graph_accesses::NetAccess;
use super::unwritten::Unwritten;
use super::{Access, Gate, GraphAccesses, GraphFacts, GraphHold, RecordRef, Region};
use crate::sync::{Mutex, lock, rank};
use crate::{Context, Enqueue, Fence, Pending, Result};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// What one graph shares with its memory and its rivals.
#[derive(Default)]
struct Cell {
    /// One fence, unless threads launch at once on different streams.
    launches: Mutex<Pending, { rank::GRAPH_LAUNCHES }>,
    next: Mutex<NextLaunch, { rank::STANDING_USES }>,
}

#[derive(Default)]
struct NextLaunch {
    /// The places of the memories to order, each with the number of the use that listed it last.
    listed: BTreeMap<usize, u64>,
    uses_seen: u64,
    rivals: Vec<Arc<Cell>>,
}

/// A graph's use of one piece of memory.
struct Claim {
    cell: Arc<Cell>,
    /// Its place among the graph's memories.
    place: usize,
    access: Arc<NetAccess>,
}

/// The claims on one piece of memory. Nearly all memory has none, and the box keeps that to a word.
#[derive(Default)]
pub(super) struct Claims(Option<Box<AllClaims>>);

#[derive(Default)]
struct AllClaims {
    graphs: Vec<Claim>,
    captures: Unwritten,
}

impl Claims {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn conflicting(&self, range: &Range<usize>, writes: bool) -> impl Iterator<Item = &Claim> {
        let claims = self.0.iter().flat_map(|claims| &claims.graphs);
        claims.filter(move |claim| claim.access.conflicts(range, writes))
    }

    /// Visits the fence of each launch that a use of `range` must follow.
    pub(super) fn visit_launches(
        &self,
        range: &Range<usize>,
        writes: bool,
        mut visit: impl FnMut(Fence),
    ) {
        for claim in self.conflicting(range, writes) {
            (lock(&claim.cell.launches).fences().iter().copied()).for_each(&mut visit);
        }
    }

    /// Lists the memory for each graph whose next launch must follow a use of `range`.
    pub(super) fn note_use(&self, range: &Range<usize>, writes: bool) {
        for claim in self.conflicting(range, writes) {
            let mut next = lock(&claim.cell.next);
            next.uses_seen += 1;
            let number = next.uses_seen;
            next.listed.insert(claim.place, number);
        }
    }

    /// See [`Unwritten::admit`].
    #[inline]
    pub(super) fn admit(
        &mut self,
        range: &Range<usize>,
        reads: bool,
        overwrites: bool,
    ) -> Result<()> {
        (self.0.as_mut()).map_or(Ok(()), |all| all.captures.admit(range, reads, overwrites))
    }

    pub(super) fn change_unwritten(&mut self, change: impl FnOnce(&mut Unwritten)) {
        self.change(|all| change(&mut all.captures));
    }

    fn change(&mut self, change: impl FnOnce(&mut AllClaims)) {
        change(self.0.get_or_insert_default());
        (self.0).take_if(|all| all.graphs.is_empty() && all.captures.is_empty());
    }
}

struct Claimed {
    memory: GraphHold,
    access: Arc<NetAccess>,
    /// Whether each launch must look at it: its attachment, or a context's right to it, can change
    /// without a use.
    stays_listed: bool,
}

/// The claims of one executable graph. Dropping this turns them into ordinary uses.
pub(crate) struct StandingUses {
    cell: Arc<Cell>,
    memories: Vec<Claimed>,
    /// Those of the memories, each once, and whether the graph is foreign to it.
    gates: Vec<(&'static Gate, bool)>,
    pub(crate) facts: GraphFacts,
}

impl StandingUses {
    /// Claims the memory for launches in `context`. The caller has checked that the process is usable.
    pub(crate) fn new(accesses: GraphAccesses, context: &Context) -> Self {
        let claimed = |(memory, access): (GraphHold, NetAccess)| Claimed {
            stays_listed: !memory.is_at_home_in(context) || memory.moves_between_host_and_gpu(),
            access: Arc::new(access),
            memory,
        };
        let memories = accesses.memories.values();
        let mut gates = Vec::from_iter(memories.filter_map(|(memory, _)| memory.gate_for(context)));
        gates.extend(accesses.facts.gates.iter().map(|&gate| (gate, false)));
        gates.sort_by_key(|&(gate, _)| std::ptr::from_ref(gate));
        gates.dedup_by_key(|&mut (gate, _)| std::ptr::from_ref(gate));
        let standing = Self {
            gates,
            cell: Arc::default(),
            memories: accesses.memories.into_values().map(claimed).collect(),
            facts: accesses.facts,
        };
        lock(&standing.cell.next).listed = (0..standing.memories.len()).map(|at| (at, 0)).collect();
        let mut rivals = BTreeMap::new();
        for (place, Claimed { memory, access, .. }) in standing.memories.iter().enumerate() {
            memory.change_log(|log| {
                for (range, kind) in access.iter() {
                    for Claim { cell, .. } in log.claims.conflicting(&range, kind.writes()) {
                        (rivals.entry(Arc::as_ptr(cell))).or_insert_with(|| cell.clone());
                    }
                }
                let (cell, access) = (standing.cell.clone(), access.clone());
                log.claims.change(|all| {
                    all.graphs.push(Claim {
                        cell,
                        place,
                        access,
                    })
                });
            });
        }
        for rival in rivals.into_values() {
            lock(&rival.next).rivals.push(standing.cell.clone());
            lock(&standing.cell.next).rivals.push(rival);
        }
        standing
    }

    /// Orders what `launch` queues with all other use of the memory.
    ///
    /// # Safety
    ///
    /// Where the device lacks concurrent managed access, no slice of the managed memory may be alive.
    pub(crate) unsafe fn launch<'a>(
        &'a self,
        queue: &mut Enqueue<'a>,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let stream = queue.stream();
        for &(gate, is_foreign) in &self.gates {
            queue.pass(gate, is_foreign)?;
        }
        if self.facts.waits_for_flags {
            // The launch may stall until someone writes a flag, and that writer may first wait for this
            // stream's earlier work. An event recorded now lets that wait end without the launch.
            stream.record()?;
        }
        // The list stays as it is until the launch is known to follow what is on it.
        let (listed, earlier) = self.cell.before_launch();
        let mut handed_over = false;
        for &fence in earlier.fences() {
            handed_over |= stream.lazy_fence().order_after(fence)?;
        }
        if handed_over || self.facts.copies_host_memory {
            queue.mark_at_once();
        }
        for &(place, _) in &listed {
            self.memories[place].memory.end_borrows(true);
            self.memories[place].access_in(queue)?;
        }
        let launched = launch();
        // A launch that failed may have been queued in part.
        self.cell.note_launch(queue.seal());
        if launched.is_ok() {
            let mut next = lock(&self.cell.next);
            for (place, number) in listed {
                if !self.memories[place].stays_listed && next.listed.get(&place) == Some(&number) {
                    next.listed.remove(&place);
                }
            }
        }
        launched
    }

    /// Makes all the uses those of `queue`, whose capture the graph becomes part of.
    pub(crate) fn access_all_in<'a>(&'a self, queue: &mut Enqueue<'a>) -> Result<()> {
        (self.memories.iter()).try_for_each(|claimed| claimed.access_in(queue))
    }

    pub(crate) fn accesses(&self) -> impl Iterator<Item = (&RecordRef, Range<usize>, Access)> {
        self.memories
            .iter()
            .flat_map(|Claimed { memory, access, .. }| {
                (access.iter()).map(|(range, access)| (&**memory, range, access))
            })
    }
}

impl Claimed {
    fn access_in<'a>(&'a self, queue: &mut Enqueue<'a>) -> Result<()> {
        for (range, access) in self.access.iter() {
            let region = Region::new(&self.memory, range.start, range.len());
            match self.access.needs_reach {
                true => queue.access(region, access)?,
                false => queue.access_as_peer(region, access)?,
            };
        }
        Ok(())
    }
}

impl Cell {
    /// The list, and the latest launches of this graph and its rivals.
    fn before_launch(&self) -> (Vec<(usize, u64)>, Pending) {
        let next = lock(&self.next);
        let mut earlier = lock(&self.launches).clone();
        (next.rivals.iter()).for_each(|rival| earlier.merge(&lock(&rival.launches)));
        let listed = next.listed.iter().map(|(&place, &number)| (place, number));
        (listed.collect(), earlier)
    }

    fn note_launch(&self, fence: Fence) {
        let mut launches = lock(&self.launches);
        let others = launches
            .fences()
            .iter()
            .filter(|&&old| !fence.replaces(old));
        *launches = others.copied().chain([fence]).collect();
    }
}

impl Drop for StandingUses {
    fn drop(&mut self) {
        if (self.memories.first()).is_some_and(|first| first.memory.process.is_gone()) {
            return;
        }
        let launches = lock(&self.cell.launches).clone();
        let unfinished = || launches.fences().iter().filter(|fence| !fence.has_passed());
        for Claimed { memory, access, .. } in &self.memories {
            memory.change_log(|log| {
                (log.claims)
                    .change(|all| all.graphs.retain(|it| !Arc::ptr_eq(&it.cell, &self.cell)));
                for (range, access) in access.iter() {
                    for &fence in unfinished() {
                        let (range, writes) = (range.clone(), access.writes());
                        log.claims.note_use(&range, writes);
                        log.stamp(Use {
                            range,
                            fence,
                            writes,
                        });
                    }
                }
            });
        }
        let rivals = std::mem::take(&mut lock(&self.cell.next).rivals);
        for rival in rivals {
            (lock(&rival.next).rivals).retain(|cell| !Arc::ptr_eq(cell, &self.cell));
        }
    }
}

//! Finds uses of the same bytes that nothing orders.

use crate::sim::prelude::*;
use smallvec::SmallVec;

/// Records of finished work are dropped once a table has this many.
const PRUNE_AT: usize = 1024;

/// Declared accesses are checked against each other when they are queued. A kernel's are known only
/// when it runs, so all are recorded again in the order of running, to be checked against those.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Queued,
    Ran,
    /// An access that a running kernel makes.
    Undeclared,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Use {
    stamp: Stamp,
    name: &'static str,
    undeclared: bool,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Uses {
    write: Option<Use>,
    /// The reads since that write, at most one for each stream.
    reads: SmallVec<[Use; 1]>,
}

impl Uses {
    fn all(&self) -> impl Iterator<Item = &Use> {
        self.write.iter().chain(&self.reads)
    }
}

/// The latest uses of the bytes of one backing.
#[derive(Default)]
pub(crate) struct History {
    queued: Records,
    ran: Records,
}

#[derive(Default)]
struct Records {
    uses: RangeMap<Uses>,
    length_after_pruning: usize,
}

impl History {
    fn records(&mut self, phase: Phase) -> &mut Records {
        if phase == Phase::Queued {
            &mut self.queued
        } else {
            &mut self.ran
        }
    }
}

impl State {
    fn conflicts(&self, earlier: &Use, point: &Point, phase: Phase) -> bool {
        let already_checked = phase == Phase::Ran && !earlier.undeclared;
        // The work of a lost context has stopped, though no wait will ever say so.
        let is_lost = |stream: &Stream| self.context(stream.context).is_err();
        !already_checked
            && !self.streams.ordered(earlier.stamp, point)
            && !self.streams.get(earlier.stamp.stream).is_ok_and(is_lost)
    }

    /// Records the accesses of one operation, and reports the first that is out of order.
    pub fn track(&mut self, accesses: &[Access], name: &'static str, point: &Point, phase: Phase) {
        let this = Use {
            stamp: point.stamp,
            name,
            undeclared: phase == Phase::Undeclared,
        };
        let mut first = None;
        for access in accesses {
            let unborn = (phase != Phase::Ran)
                .then(|| self.before_allocation(&access.span.allocation, name, point));
            let race = self.record(access, this, point, phase);
            first = first.or(unborn.flatten()).or(race);
        }
        if let Some((kind, detail)) = first {
            self.report(kind, detail);
        }
    }

    fn before_allocation(
        &self,
        allocation: &Allocation,
        name: &str,
        point: &Point,
    ) -> Option<(FaultKind, String)> {
        let born = allocation
            .status()
            .born
            // A graph's memory is born again at each launch, perhaps before an earlier one has run.
            .filter(|born| allocation.pool.is_some() || born.tick < point.stamp.tick)
            .filter(|&born| !self.streams.ordered(born, point))?;
        let detail = format!(
            "{name} on stream {:#x} is not ordered after the allocation of {:#x} on stream {:#x}",
            point.stamp.stream, allocation.address, born.stream
        );
        Some((FaultKind::UseAfterFree, detail))
    }

    fn record(
        &self,
        access: &Access,
        this: Use,
        point: &Point,
        phase: Phase,
    ) -> Option<(FaultKind, String)> {
        let allocation = &access.span.allocation;
        if allocation.kind == Kind::Staging {
            return None;
        }
        let mut history = lock(&allocation.backing.history);
        let records = history.records(phase);
        let mut race = None;
        records.uses.update(access.span.extent(), |part, uses| {
            let rivals = uses
                .write
                .iter()
                .chain(uses.reads.iter().filter(|_| access.writes));
            if let Some(rival) = rivals
                .copied()
                .find(|rival| self.conflicts(rival, point, phase))
            {
                race.get_or_insert((rival, part.clone()));
            }
            if access.writes {
                *uses = Uses {
                    write: Some(this),
                    reads: SmallVec::new(),
                };
            } else {
                uses.reads
                    .retain(|read| !self.streams.ordered(read.stamp, point));
                uses.reads.push(this);
            }
        });
        if records.uses.len() > PRUNE_AT + 2 * records.length_after_pruning {
            records
                .uses
                .retain(|uses| uses.all().any(|old| !self.streams.seen(old.stamp)));
            records.length_after_pruning = records.uses.len();
        }
        let (rival, part) = race?;
        let detail = format!(
            "{} on stream {:#x} {} {} bytes at {:#x}, but is not ordered with {} on stream {:#x}",
            this.name,
            this.stamp.stream,
            if access.writes { "writes" } else { "reads" },
            part.len(),
            allocation.address + (part.start - allocation.offset) as u64,
            rival.name,
            rival.stamp.stream
        );
        Some((FaultKind::Race, detail))
    }

    /// Reports a use that a free does not come after, and forgets the allocation's uses.
    pub fn track_free(&mut self, allocation: &Allocation, point: &Point, phase: Phase) {
        let mut history = lock(&allocation.backing.history);
        let records = history.records(phase);
        let parts = records.uses.parts(allocation.extent());
        records.uses.remove(allocation.extent());
        let mut uses = parts
            .iter()
            .filter_map(|(_, uses)| uses.as_ref())
            .flat_map(Uses::all);
        if let Some(rival) = uses.find(|rival| self.conflicts(rival, point, phase)) {
            let detail = format!(
                "the free of {:#x} is not ordered after {} on stream {:#x}",
                allocation.address, rival.name, rival.stamp.stream
            );
            self.report(FaultKind::UseAfterFree, detail);
        } else if phase == Phase::Queued
            && let Some((kind, detail)) = self.before_allocation(allocation, "a free", point)
        {
            self.report(kind, detail);
        }
    }
}

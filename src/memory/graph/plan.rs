//! What a graph's nodes use, and which follows which.

use super::owned_memory::InGraph;
use crate::sys::{CUgraphNode, Handle};
use crate::track::{Access, GraphAccesses, GraphHold, Held, Region};
use crate::{Context, Error, Result};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Names a node of one [`Graph`](super::Graph), and of the executables made from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub(super) graph: u64,
    pub(super) position: usize,
    pub(super) raw: Handle<CUgraphNode>,
}

impl Node {
    /// The driver's handle, valid while the graph lives.
    pub fn as_raw(&self) -> CUgraphNode {
        self.raw.get()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NodeKind {
    Empty,
    Kernel,
    Copy,
    Fill,
    ValueBatch,
    Allocation,
    Free,
}

pub(super) type Holds = Vec<(Held<GraphHold>, Access)>;

#[derive(Clone)]
pub(super) struct Step {
    pub(super) raw: Handle<CUgraphNode>,
    pub(super) kind: NodeKind,
    /// Positions of earlier steps.
    pub(super) after: Vec<usize>,
    pub(super) holds: Holds,
}

/// Steps that conflict always have a path between them, so their order here is one that can run.
#[derive(Clone)]
pub(super) struct Plan {
    pub(super) id: u64,
    /// The nodes that the graph began with, which all steps follow.
    pub(super) captured: Option<GraphAccesses>,
    pub(super) steps: Vec<Step>,
    pub(super) has_untracked_views: bool,
}

impl Step {
    fn conflicts(&self, others: &Holds) -> bool {
        let clash = |(a, a_access): &(Held<_>, Access), (b, b_access): &(Held<_>, Access)| {
            (a_access.writes() || b_access.writes()) && overlap(a.region(), b.region())
        };
        (self.holds.iter()).any(|own| others.iter().any(|other| clash(own, other)))
    }
}

fn overlap(a: Region<'_>, b: Region<'_>) -> bool {
    let same = a.memory.identity() == b.memory.identity();
    same && a.offset < b.range().end && b.offset < a.range().end
}

impl Plan {
    pub(super) fn new(captured: Option<GraphAccesses>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT.fetch_add(1, Relaxed),
            captured,
            steps: Vec::new(),
            has_untracked_views: false,
        }
    }

    pub(super) fn step(&self, node: Node) -> Result<&Step> {
        let step = self.steps.get(node.position);
        step.filter(|_| node.graph == self.id).ok_or_else(|| {
            Error::invalid(
                "the node belongs to another graph, or was added after instantiation; use one of this graph",
            )
        })
    }

    /// Checks that the step at `position` may use memory in these ways, and holds that memory.
    pub(super) fn hold(
        &self,
        context: &Context,
        position: usize,
        uses: &[(Region<'_>, Access)],
    ) -> Result<Holds> {
        let (stream, mut holds) = (context.legacy_stream()?, Holds::new());
        for &(region, access) in uses.iter().filter(|(region, _)| region.bytes > 0) {
            if let Some(owned) = region.memory.backing::<InGraph>() {
                self.check_allocated(owned, position)?;
                holds.push((Held::by(region, GraphHold::new)?, access));
                continue;
            }
            let access = region.memory.admit(&stream, region.address(), access)?;
            if region.tracked {
                holds.push((Held::by(region, GraphHold::new)?, access));
                if let Some(birth) = region.memory.birth() {
                    holds.push((Held::by(birth.token()?, GraphHold::new)?, Access::Keep));
                }
            }
        }
        Ok(holds)
    }

    pub(super) fn check_allocated(&self, owned: &InGraph, position: usize) -> Result<()> {
        let problem = if owned.node.graph != self.id {
            "the memory belongs to another graph; allocate it in this one"
        } else if position <= owned.node.position {
            "the node comes before the memory's allocation; add the allocation first"
        } else if owned.freed_at().is_some_and(|free| position >= free) {
            "the graph has freed the memory by then; add the free after its last use"
        } else {
            return Ok(());
        };
        Err(Error::invalid(problem))
    }

    /// `after`, and as few more of the steps before `position` as order `holds` after its conflicts.
    pub(super) fn dependencies(
        &self,
        position: usize,
        mut after: Vec<usize>,
        holds: &Holds,
    ) -> Vec<usize> {
        let mut reached = vec![false; position];
        after.iter().for_each(|&earlier| reached[earlier] = true);
        for (earlier, step) in self.steps[..position].iter().enumerate().rev() {
            if !reached[earlier] {
                if !step.conflicts(holds) {
                    continue;
                }
                after.push(earlier);
            }
            step.after.iter().for_each(|&before| reached[before] = true);
        }
        after.sort_unstable();
        after.dedup();
        after
    }

    /// Checks that `node` can do work of `kind` with `holds`, and needs no new edge for it.
    pub(super) fn check_change(&self, node: Node, kind: NodeKind, holds: &Holds) -> Result<()> {
        let (step, position) = (self.step(node)?, node.position);
        if step.kind != kind {
            return Err(Error::invalid(format_args!(
                "a node of kind {:?} cannot become one of kind {kind:?} (work on no elements is Empty); build a new graph",
                step.kind
            )));
        }
        let mut racing = self.dependencies(position, step.after.clone(), holds) != step.after;
        let mut follows = vec![false; self.steps.len()];
        follows[position] = true;
        for (later, step) in self.steps.iter().enumerate().skip(position + 1) {
            follows[later] = step.after.iter().any(|&before| follows[before]);
            racing |= !follows[later] && step.conflicts(holds);
        }
        if racing {
            return Err(Error::invalid(
                "the new work would race with another node on the same bytes; build the graph with an edge between them",
            ));
        }
        Ok(())
    }

    pub(super) fn note_untracked(&mut self, uses: &[(Region<'_>, Access)]) {
        self.has_untracked_views |= uses.iter().any(|(region, _)| !region.tracked);
    }

    /// Whether the graph has allocation nodes.
    pub(super) fn allocates(&self) -> bool {
        self.count(NodeKind::Allocation) > 0
            || (self.captured.as_ref()).is_some_and(|captured| captured.facts.allocates)
    }

    /// Whoever takes over the driver's graph has no other way to keep its temporaries.
    pub(super) fn leak_pools(&self) {
        std::mem::forget((self.captured.as_ref()).map(|captured| captured.facts.kept.clone()));
    }

    pub(super) fn count(&self, kind: NodeKind) -> usize {
        self.steps.iter().filter(|step| step.kind == kind).count()
    }

    /// Whether the two have the same nodes and edges, added in the same order.
    pub(super) fn is_like(&self, other: &Plan) -> bool {
        let alike = |(a, b): (&Step, &Step)| a.kind == b.kind && a.after == b.after;
        self.captured.is_some() == other.captured.is_some()
            && self.steps.len() == other.steps.len()
            && self.steps.iter().zip(&other.steps).all(alike)
    }

    /// What a launch does to memory outside the graph.
    pub(super) fn uses(&self) -> GraphAccesses {
        let mut uses = self.captured.clone().unwrap_or_default();
        uses.facts.waits_for_flags |= self.count(NodeKind::ValueBatch) > 0;
        uses.facts.is_opaque |= self.has_untracked_views || self.count(NodeKind::Kernel) > 0;
        for step in &self.steps {
            let regions = (step.holds.iter()).map(|(held, access)| (held.region(), *access));
            let outside =
                regions.filter(|(region, _)| region.memory.backing::<InGraph>().is_none());
            uses.push(&outside.collect::<Vec<_>>());
        }
        uses
    }
}

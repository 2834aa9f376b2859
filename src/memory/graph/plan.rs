//! The crate's own description of a graph: its nodes, their edges, and the memory that each uses.
//!
//! The driver knows only addresses. The plan is what keeps that memory alive, and finds the nodes that
//! conflict: those that share bytes which one of them writes.

use super::node::CAPTURED;
use super::owned_memory::InGraph;
use super::retained::Retained;
use super::{Node, NodeKind};
use crate::launch::Options;
use crate::sys::{CUgraphNode, Handle};
use crate::track::{Access, GraphAccesses, GraphHold, Held, Region};
use crate::{Context, Error, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) type Holds = Vec<(Held<GraphHold>, Access)>;

/// What a step needs for the work that it does now.
#[derive(Clone, Default)]
pub(super) struct Content {
    pub(super) holds: Holds,
    /// If it runs other graphs, what those do. The holds are then the same memory.
    pub(super) inner: Option<Arc<GraphAccesses>>,
    /// The launch options, if the step is a kernel.
    pub(super) options: Options,
}

/// A node that was added by hand. A removed one stays, empty, so that the others keep their positions.
#[derive(Clone)]
pub(super) struct Step {
    pub(super) raw: Handle<CUgraphNode>,
    pub(super) kind: NodeKind,
    /// The positions of the steps that it has an edge from, ascending.
    pub(super) after: Vec<usize>,
    /// Whether it has an edge from each captured node. Otherwise it follows a step that has.
    pub(super) follows_captured: bool,
    pub(super) is_removed: bool,
    pub(super) content: Content,
}

/// All the steps of one graph. Of two that conflict, a path of edges always leads from the earlier to the
/// later, so running them in this order gives the result that the graph gives.
#[derive(Clone)]
pub(super) struct Plan {
    pub(super) id: u64,
    /// The nodes that the graph began with, which all steps follow.
    pub(super) captured: Option<GraphAccesses>,
    pub(super) steps: Vec<Step>,
    pub(super) has_untracked_views: bool,
    /// Whether a node has ever been disabled.
    pub(super) may_skip_nodes: bool,
    /// For each of its conditions, whether a node tests it yet.
    pub(super) conditions: Vec<bool>,
    /// Whether a node was left half made.
    pub(super) is_damaged: bool,
}

impl Step {
    pub(super) fn conflicts(&self, others: &Holds) -> bool {
        let clash = |(a, a_access): &(Held<_>, Access), (b, b_access): &(Held<_>, Access)| {
            (a_access.writes() || b_access.writes()) && overlap(a.region(), b.region())
        };
        (self.content.holds.iter()).any(|own| others.iter().any(|other| clash(own, other)))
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
            may_skip_nodes: false,
            conditions: Vec::new(),
            is_damaged: false,
        }
    }

    /// The step of a node of this graph; none for a captured one.
    pub(super) fn find(&self, node: Node) -> Result<Option<&Step>> {
        let problem = match self.steps.get(node.position) {
            _ if node.graph != self.id => {
                "the node belongs to another graph; use one of this graph"
            }
            _ if node.position == CAPTURED => return Ok(None),
            None => "the node was added after instantiation; instantiate the graph again",
            Some(step) if step.is_removed => "the node has been removed from its graph",
            step => return Ok(step),
        };
        Err(Error::invalid(problem))
    }

    pub(super) fn step(&self, node: Node) -> Result<&Step> {
        self.find(node)?.ok_or_else(|| {
            Error::invalid(
                "a captured node can only be listed and disabled, as its own memory is not known; capture \
                 again and `update`, or add the node by hand",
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

    pub(super) fn note_untracked(&mut self, uses: &[(Region<'_>, Access)]) {
        self.has_untracked_views |= uses.iter().any(|(region, _)| !region.tracked);
    }

    /// Whether the graph has allocation nodes.
    pub(super) fn allocates(&self) -> bool {
        self.has(NodeKind::Allocation)
            || (self.captured.as_ref()).is_some_and(|captured| captured.facts.allocates)
    }

    /// Why the driver cannot copy the graph, and allows it one executable at a time, if that is so.
    pub(super) fn uniqueness(&self) -> Option<&'static str> {
        let conditions = (!self.conditions.is_empty()).then_some("conditions");
        self.allocates()
            .then_some("allocation nodes")
            .or(conditions)
    }

    pub(super) fn check_intact(&self) -> Result<()> {
        match self.is_damaged {
            false => Ok(()),
            true => Err(Error::invalid(
                "an earlier error left a node of the graph half made; build the graph again",
            )),
        }
    }

    /// Leaks the graph's pools, closures and events, for `into_raw`. The new owner of the handle cannot reach
    /// them to keep them alive.
    pub(super) fn leak_what_only_we_can_keep(&self) {
        let mut uses = self.uses();
        std::mem::forget(std::mem::take(&mut uses.facts.kept));
        let retained = uses
            .regions()
            .filter(|(it, _)| it.memory.backing::<Retained>().is_some());
        retained.for_each(|(region, _)| std::mem::forget(region.memory.clone()));
    }

    fn has(&self, kind: NodeKind) -> bool {
        self.steps.iter().any(|step| step.kind == kind)
    }

    /// Whether the two have the same nodes and edges, added in the same order.
    pub(super) fn is_like(&self, other: &Plan) -> bool {
        let alike = |(a, b): (&Step, &Step)| {
            (a.kind, &a.after, a.is_removed) == (b.kind, &b.after, b.is_removed)
        };
        self.captured.is_some() == other.captured.is_some()
            && self.steps.len() == other.steps.len()
            && self.steps.iter().zip(&other.steps).all(alike)
    }

    /// What a launch does to memory outside the graph.
    pub(super) fn uses(&self) -> GraphAccesses {
        use NodeKind::*;
        let mut uses = self.captured.clone().unwrap_or_default();
        uses.facts.waits_for_flags |= [ValueBatch, Host, RecordEvent, WaitEvent]
            .into_iter()
            .any(|it| self.has(it));
        uses.facts.is_opaque |= self.has_untracked_views || self.has(Kernel);
        for Step { content, .. } in &self.steps {
            if let Some(inner) = &content.inner {
                uses.append(inner);
                continue;
            }
            let regions = (content.holds.iter()).map(|(held, access)| (held.region(), *access));
            let outside =
                regions.filter(|(region, _)| region.memory.backing::<InGraph>().is_none());
            uses.push(&outside.collect::<Vec<_>>());
        }
        if self.may_skip_nodes {
            uses.in_part()
        } else {
            uses
        }
    }
}

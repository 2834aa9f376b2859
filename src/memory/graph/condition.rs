//! Nodes that decide on the device what runs, and how often.

use super::apply::{Target, first_of};
use super::nested::Nested;
use super::plan::Plan;
use super::retained::Retained;
use super::work::Raw;
use super::{Graph, Work};
use crate::driver::output;
use crate::launch::Arg;
use crate::sys::{self, CUgraph, CUgraphConditionalNodeType, CUgraphNode, Handle};
use crate::track::{Access, GraphAccesses, RecordRef, Region};
use crate::{Capabilities, Context, Error, Result};
use std::{fmt, sync::Arc};

/// A number that a graph's kernels set, with `cudaGraphSetConditional`, and that one of its nodes tests.
///
/// The node's bodies are graphs of their own, which it copies. They may have kernels, copies, fills and
/// child graphs, but no conditions. Any other body gives
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), as does a condition that is another graph's or is
/// tested twice.
///
/// ```
/// use cudamem::memory::{device, graph::{Graph, Loan, Work}};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let mut value = device::zeros::<u32>(&stream, 1)?;
/// let (mut graph, mut body) = (Graph::new(&stream)?, Graph::new(&stream)?);
/// body.add(&[], Work::fill(&mut value, 7)?)?;
/// let never = graph.condition(0)?;
/// graph.add(&[], Work::if_then(&never, &body)?)?;
/// graph.instantiate()?.replay(&stream, [Loan::write(&mut value)])?;
/// assert_eq!(stream.get(&value, 0)?, 0);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CUgraphConditionalHandle")]
pub struct Condition {
    graph: u64,
    /// Its place in the `conditions` of its graph's plan.
    index: usize,
    raw: sys::CUgraphConditionalHandle,
    /// A stand-in for memory. Kernels that may set the condition count as writing it and the node as reading
    /// it, so the graph orders them as it does for a buffer.
    token: RecordRef,
}

impl Graph {
    /// Makes a condition, which each launch starts at `initial`. Exactly one node of the graph must
    /// test it. The graph then has one executable at a time, and cannot be cloned or part of another.
    ///
    /// It needs [`Capabilities::GRAPH_CONDITIONS`].
    #[doc(alias = "cuGraphConditionalHandleCreate")]
    pub fn condition(&mut self, initial: u32) -> Result<Condition> {
        let (context, flags) = (self.context().clone(), sys::CU_GRAPH_COND_ASSIGN_DEFAULT);
        context.require(Capabilities::GRAPH_CONDITIONS)?;
        let raw = self.template.edit(|driver, graph| {
            // SAFETY: both handles are alive, and the call writes a third.
            output(|raw| unsafe {
                driver.graph_conditional_handle_create(raw, graph, context.as_raw(), initial, flags)
            })
        })?;
        self.plan.conditions.push(false);
        Ok(Condition {
            graph: self.plan.id,
            index: self.plan.conditions.len() - 1,
            raw,
            token: Retained::record(&context, Arc::new(())),
        })
    }
}

impl Condition {
    /// A `cudaGraphConditionalHandle`, for a kernel that may set the condition. The node that tests it
    /// follows such kernels that were added before. They may run only as part of the condition's graph.
    pub fn as_arg(&self) -> Arg<'_> {
        Arg::value(self.raw).using(Region::new(&self.token, 0, 1), Access::Update)
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Condition").field(&self.raw).finish()
    }
}

impl<'a> Work<'a> {
    /// Runs `body` if `condition` is not 0.
    #[doc(alias = "cuGraphAddNode", alias = "CU_GRAPH_COND_TYPE_IF")]
    pub fn if_then(condition: &'a Condition, body: &Graph) -> Result<Self> {
        Self::branching(condition, sys::CU_GRAPH_COND_TYPE_IF, &[body])
    }

    /// Runs `then` if `condition` is not 0, and else `otherwise`. It needs [`Capabilities::GRAPH_BRANCHES`].
    pub fn if_else(condition: &'a Condition, then: &Graph, otherwise: &Graph) -> Result<Self> {
        Self::branching(condition, sys::CU_GRAPH_COND_TYPE_IF, &[then, otherwise])
    }

    /// Runs `body` for as long as `condition` is not 0. Unless a kernel of it sets that, it never ends.
    #[doc(alias = "CU_GRAPH_COND_TYPE_WHILE")]
    pub fn while_loop(condition: &'a Condition, body: &Graph) -> Result<Self> {
        Self::branching(condition, sys::CU_GRAPH_COND_TYPE_WHILE, &[body])
    }

    /// Runs the case whose index is `condition`, if there is one. It needs [`Capabilities::GRAPH_BRANCHES`]. A
    /// list without cases gives [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    #[doc(alias = "CU_GRAPH_COND_TYPE_SWITCH")]
    pub fn switch(condition: &'a Condition, cases: &[&Graph]) -> Result<Self> {
        Self::branching(condition, sys::CU_GRAPH_COND_TYPE_SWITCH, cases)
    }

    fn branching(
        condition: &'a Condition,
        kind: CUgraphConditionalNodeType,
        bodies: &[&Graph],
    ) -> Result<Self> {
        if bodies.is_empty() {
            return Err(Error::invalid("a switch needs at least one case"));
        }
        if bodies.len() > 1 || kind == sys::CU_GRAPH_COND_TYPE_SWITCH {
            condition
                .token
                .context()
                .require(Capabilities::GRAPH_BRANCHES)?;
        }
        let bodies = bodies
            .iter()
            .map(|body| Nested::of(body))
            .collect::<Result<_>>()?;
        Ok(Self::without_memory(Raw::Conditional(Branching {
            condition,
            kind,
            bodies,
            places: Vec::new(),
        })))
    }

    /// Which of its graph's conditions the work tests.
    pub(super) fn condition_index(&self) -> Option<usize> {
        match &self.raw {
            Raw::Conditional(branching) => Some(branching.condition.index),
            _ => None,
        }
    }
}

pub(super) struct Branching<'a> {
    condition: &'a Condition,
    kind: CUgraphConditionalNodeType,
    bodies: Vec<Nested>,
    /// The node's own graph for each body, once there is a node.
    places: Vec<Handle<CUgraph>>,
}

impl Branching<'_> {
    pub(super) fn accesses_in(&self, plan: &Plan, context: &Context) -> Result<GraphAccesses> {
        if self.condition.graph != plan.id {
            return Err(Error::invalid(
                "the condition belongs to another graph; make one in this graph",
            ));
        }
        if plan.conditions.get(self.condition.index) != Some(&false) {
            return Err(Error::invalid(
                "a condition serves one node, for good; make another",
            ));
        }
        let mut all = GraphAccesses::default();
        all.push(&[(Region::new(&self.condition.token, 0, 1), Access::Keep)]);
        for body in &self.bodies {
            all.append(&body.accesses_in(context)?.clone().in_part());
        }
        if all.facts.waits_for_flags {
            return Err(Error::invalid(
                "the body of a conditional node cannot have host functions, events or flags; put them around it",
            ));
        }
        Ok(all)
    }

    /// Adds the node, with empty bodies.
    ///
    /// # Safety
    ///
    /// As for [`Work::apply`].
    pub(super) unsafe fn apply(
        &mut self,
        context: &Context,
        target: Target<'_>,
    ) -> Result<CUgraphNode> {
        let Target::New(graph, after) = target else {
            return Err(Error::invalid(
                "a conditional node cannot be changed; build a new graph",
            ));
        };
        let mut parameters = sys::CUgraphNodeParams {
            type_: sys::CU_GRAPH_NODE_TYPE_CONDITIONAL,
            ..Default::default()
        };
        // Field by field, as the driver wants all other bytes zeroed.
        parameters.__bindgen_anon_1.conditional.handle = self.condition.raw;
        parameters.__bindgen_anon_1.conditional.type_ = self.kind;
        parameters.__bindgen_anon_1.conditional.size = self.bodies.len() as u32;
        parameters.__bindgen_anon_1.conditional.ctx = context.as_raw();
        // SAFETY: the caller's promise. The call writes a node, and points at a graph for each body.
        unsafe {
            let node = output(|node| {
                (context.driver()).graph_add_node(
                    node,
                    graph,
                    first_of(after),
                    after.len(),
                    &mut parameters,
                )
            })?;
            let places = parameters.__bindgen_anon_1.conditional.phGraph_out;
            self.places = (0..self.bodies.len())
                .map(|index| Handle(places.add(index).read()))
                .collect();
            Ok(node)
        }
    }

    /// # Safety
    ///
    /// The node from [`apply`](Self::apply) must be alive, in a graph that no other thread uses.
    pub(super) unsafe fn fill_bodies(&self, context: &Context) -> Result<()> {
        (self.bodies.iter().zip(&self.places)).try_for_each(|(body, place)| {
            // SAFETY: the caller's promise, and the node owns these graphs.
            unsafe { body.apply(context, Target::New(place.get(), &[])) }.map(drop)
        })
    }
}

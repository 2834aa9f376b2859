//! Graphs within graphs.

use super::apply::{Target, check_context, first_of};
use super::work::Raw;
use super::{Graph, Work};
use crate::context::Owned;
use crate::driver::output;
use crate::sys::{self, CUgraph, CUgraphNode};
use crate::track::GraphAccesses;
use crate::{Capabilities, Context, Driver, Error, Result};

/// A private copy of a graph, to be put inside another. No other thread can reach it, so a driver call that
/// takes both graphs needs to lock only the outer one.
pub(super) struct Nested {
    handle: Owned<CUgraph>,
    accesses: GraphAccesses,
}

impl Graph {
    /// The driver's copy of the graph. `read` gets it before any other thread can use the original.
    pub(super) fn copy<R>(
        &self,
        read: impl FnOnce(&Driver, CUgraph) -> Result<R>,
    ) -> Result<(Owned<CUgraph>, R)> {
        self.plan.check_intact()?;
        if let Some(parts) = self.plan.uniqueness() {
            return Err(Error::invalid(format_args!(
                "a graph with {parts} can be neither cloned nor part of another; add its work to the outermost graph"
            )));
        }
        let (raw, read) = self.template.call(|driver, graph| {
            // SAFETY: the graph is alive, and the call writes one handle.
            output(|copy| unsafe { driver.graph_clone(copy, graph) })
                .map(|copy| (copy, read(driver, copy)))
        })?;
        // SAFETY: the copy is new.
        let handle = unsafe { Owned::new(self.context(), raw, Some(Driver::graph_destroy)) };
        read.map(|read| (handle, read))
    }
}

impl Work<'_> {
    /// All the work that `graph` has now, as one node. The node keeps its memory alive, and is ordered as
    /// a launch of it would be. A graph with allocation nodes or conditions gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    #[doc(alias = "cuGraphAddChildGraphNode")]
    pub fn child(graph: &Graph) -> Result<Self> {
        Nested::of(graph).map(|child| Self::without_memory(Raw::Child(child)))
    }
}

impl Nested {
    pub(super) fn of(graph: &Graph) -> Result<Self> {
        let (handle, ()) = graph.copy(|_, _| Ok(()))?;
        Ok(Self {
            handle,
            accesses: graph.plan.uses(),
        })
    }

    pub(super) fn accesses_in(&self, context: &Context) -> Result<&GraphAccesses> {
        check_context("inner graph", self.handle.context(), context).map(|()| &self.accesses)
    }

    /// # Safety
    ///
    /// As for [`Work::apply`].
    pub(super) unsafe fn apply(
        &self,
        context: &Context,
        target: Target<'_>,
    ) -> Result<CUgraphNode> {
        let (driver, child) = (context.driver(), self.handle.get());
        match target {
            // SAFETY: the caller's promise; the driver copies the child.
            Target::New(graph, after) => output(|node| unsafe {
                driver.graph_add_child_graph_node(node, graph, first_of(after), after.len(), child)
            }),
            Target::Node(node) => {
                context.require(Capabilities::GRAPH_CHILD_REPLACEMENT)?;
                let mut parameters = sys::CUgraphNodeParams {
                    type_: sys::CU_GRAPH_NODE_TYPE_GRAPH,
                    ..Default::default()
                };
                parameters.__bindgen_anon_1.graph.graph = child;
                // SAFETY: as above. The zeroed field of ownership asks for a copy.
                unsafe { driver.graph_node_set_params(node, &mut parameters) }.map(|()| node)
            }
            Target::Executable(executable, node) => {
                context.require(Capabilities::GRAPH_CHILD_UPDATE)?;
                // SAFETY: the caller's promise; the driver copies the parameters.
                let updated = unsafe {
                    driver.graph_exec_child_graph_node_set_params(executable, node, child)
                };
                updated.map(|()| node).map_err(super::update::explain)
            }
        }
    }
}

//! Listing and drawing a graph, as the driver has it.

use super::node::CAPTURED;
use super::{Graph, Node, NodeKind};
use crate::driver::output;
use crate::sys::{self, CUgraph, CUgraphEdgeData, CUgraphNode, Function, Handle};
use crate::{Capabilities, Driver, Error, Result};
use std::{collections::HashMap, path::Path, ptr::null_mut};

/// Where a call puts its answers: two lists of nodes, what kind each edge is, and their length.
type Lists = (
    *mut CUgraphNode,
    *mut CUgraphNode,
    *mut CUgraphEdgeData,
    *mut usize,
);

impl Graph {
    /// All the nodes, captured ones too. A child graph counts as one.
    #[doc(alias = "cuGraphGetNodes")]
    pub fn nodes(&self) -> Result<Vec<Node>> {
        // SAFETY: the graph is alive, and the list has room for `count` nodes.
        let (nodes, _) = self.list(|driver, graph, (nodes, _, _, count)| unsafe {
            driver.graph_get_nodes(graph, nodes, count)
        })?;
        Ok(self.named(nodes))
    }

    /// The nodes that follow no other.
    #[doc(alias = "cuGraphGetRootNodes")]
    pub fn roots(&self) -> Result<Vec<Node>> {
        // SAFETY: the graph is alive, and the list has room for `count` nodes.
        let (roots, _) = self.list(|driver, graph, (nodes, _, _, count)| unsafe {
            driver.graph_get_root_nodes(graph, nodes, count)
        })?;
        Ok(self.named(roots))
    }

    /// Each edge, as the node that runs first and the one that waits for it.
    #[doc(alias = "cuGraphGetEdges")]
    pub fn edges(&self) -> Result<Vec<(Node, Node)>> {
        // SAFETY: the graph is alive, and each list has room for `count` entries.
        let (from, to) = self.list(|driver, graph, (from, to, kinds, count)| unsafe {
            match driver.has(Function::graph_get_edges_v2) {
                true => driver.graph_get_edges_v2(graph, from, to, kinds, count),
                false => driver.graph_get_edges(graph, from, to, count),
            }
        })?;
        Ok(self.named(from).into_iter().zip(self.named(to)).collect())
    }

    /// The nodes that have an edge to `node`.
    #[doc(alias = "cuGraphNodeGetDependencies")]
    pub fn dependencies(&self, node: Node) -> Result<Vec<Node>> {
        let raw = self.plan.find(node).map(|_| node.as_raw())?;
        // SAFETY: the node is this graph's, and each list has room for `count` entries.
        let (nodes, _) = self.list(|driver, _, (nodes, _, kinds, count)| unsafe {
            match driver.has(Function::graph_node_get_dependencies_v2) {
                true => driver.graph_node_get_dependencies_v2(raw, nodes, kinds, count),
                false => driver.graph_node_get_dependencies(raw, nodes, count),
            }
        })?;
        Ok(self.named(nodes))
    }

    /// The nodes that have an edge from `node`.
    #[doc(alias = "cuGraphNodeGetDependentNodes")]
    pub fn dependents(&self, node: Node) -> Result<Vec<Node>> {
        let raw = self.plan.find(node).map(|_| node.as_raw())?;
        // SAFETY: the node is this graph's, and each list has room for `count` entries.
        let (nodes, _) = self.list(|driver, _, (nodes, _, kinds, count)| unsafe {
            match driver.has(Function::graph_node_get_dependent_nodes_v2) {
                true => driver.graph_node_get_dependent_nodes_v2(raw, nodes, kinds, count),
                false => driver.graph_node_get_dependent_nodes(raw, nodes, count),
            }
        })?;
        Ok(self.named(nodes))
    }

    /// What sort of work `node` does.
    #[doc(alias = "cuGraphNodeGetType")]
    pub fn kind(&self, node: Node) -> Result<NodeKind> {
        self.plan.find(node)?;
        (self.template)
            .call(|driver, _| {
                // SAFETY: the node is this graph's, and the call writes one integer.
                output(|kind| unsafe { driver.graph_node_get_type(node.as_raw(), kind) })
            })
            .map(NodeKind::from_raw)
    }

    /// The number by which pictures and profilers name the graph. It needs [`Capabilities::GRAPH_IDS`].
    #[doc(alias = "cuGraphGetId")]
    pub fn id(&self) -> Result<u32> {
        self.context().require(Capabilities::GRAPH_IDS)?;
        // SAFETY: the graph is alive, and the call writes one integer.
        (self.template).call(|driver, graph| output(|id| unsafe { driver.graph_get_id(graph, id) }))
    }

    /// The two numbers by which pictures and profilers name `node`: that of its graph, and its own within that.
    /// It needs [`Capabilities::GRAPH_IDS`].
    #[doc(
        alias = "cuGraphNodeGetContainingGraph",
        alias = "cuGraphNodeGetLocalId"
    )]
    pub fn node_id(&self, node: Node) -> Result<(u32, u32)> {
        self.context().require(Capabilities::GRAPH_IDS)?;
        let raw = self.plan.find(node).map(|_| node.as_raw())?;
        // SAFETY: the node is this graph's, and each call writes one value.
        self.template.call(|driver, _| unsafe {
            let graph = output(|graph| driver.graph_node_get_containing_graph(raw, graph))?;
            Ok((
                output(|id| driver.graph_get_id(graph, id))?,
                output(|id| driver.graph_node_get_local_id(raw, id))?,
            ))
        })
    }

    /// Writes a picture of the nodes and edges to `path`, in Graphviz's DOT language.
    /// It needs [`Capabilities::GRAPH_PICTURES`], and gives [`Io`](crate::ErrorKind::Io) if the file cannot be
    /// written.
    #[doc(alias = "cuGraphDebugDotPrint")]
    pub fn write_dot(&self, path: impl AsRef<Path>) -> Result<()> {
        self.draw(path.as_ref(), 0)
    }

    /// As [`write_dot`](Self::write_dot), with each node's parameters and handles.
    pub fn write_detailed_dot(&self, path: impl AsRef<Path>) -> Result<()> {
        self.draw(path.as_ref(), sys::CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE)
    }

    fn draw(&self, path: &Path, flags: u32) -> Result<()> {
        self.context().require(Capabilities::GRAPH_PICTURES)?;
        let name = crate::launch::c_path(path)?;
        // Open the file first, because the driver's error would not say why it cannot be written.
        std::fs::File::options()
            .create(true)
            .append(true)
            .open(path)
            .map_err(|error| Error::of_file("write", path, error))?;
        // SAFETY: the graph is alive, and the name ends with a zero.
        (self.template).call(|driver, graph| unsafe {
            driver.graph_debug_dot_print(graph, name.as_ptr(), flags)
        })
    }

    /// The nodes that the graph began with.
    pub(super) fn captured_nodes(&self) -> Result<Vec<CUgraphNode>> {
        let all = if self.plan.captured.is_some() {
            self.nodes()?
        } else {
            Vec::new()
        };
        Ok(all
            .iter()
            .filter(|node| node.position == CAPTURED)
            .map(Node::as_raw)
            .collect())
    }

    /// Calls `get` without lists for their length, and then with them.
    fn list(
        &self,
        get: impl Fn(&Driver, CUgraph, Lists) -> Result<()>,
    ) -> Result<(Vec<CUgraphNode>, Vec<CUgraphNode>)> {
        self.template.call(|driver, graph| {
            let mut count =
                output(|count| get(driver, graph, (null_mut(), null_mut(), null_mut(), count)))?;
            let (mut first, mut second) = (vec![null_mut(); count], vec![null_mut(); count]);
            // The kinds are not used. But without a list for them, the driver fails on a graph that has the
            // special edge of a dependent launch.
            let mut kinds = vec![CUgraphEdgeData::default(); count];
            if count > 0 {
                get(
                    driver,
                    graph,
                    (
                        first.as_mut_ptr(),
                        second.as_mut_ptr(),
                        kinds.as_mut_ptr(),
                        &mut count,
                    ),
                )?;
            }
            Ok((first, second))
        })
    }

    fn named(&self, nodes: Vec<CUgraphNode>) -> Vec<Node> {
        let steps = self
            .plan
            .steps
            .iter()
            .zip(0..)
            .filter(|(step, _)| !step.is_removed);
        let positions: HashMap<_, usize> =
            steps.map(|(step, position)| (step.raw, position)).collect();
        let name = |raw| Node {
            graph: self.plan.id,
            position: positions.get(&raw).copied().unwrap_or(CAPTURED),
            raw,
        };
        nodes.into_iter().map(Handle).map(name).collect()
    }
}

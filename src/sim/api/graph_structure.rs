//! Listing, cloning and drawing graphs, and changing their edges.

use super::graph::{Node, Parameters};
use super::graph_nodes::find;
use crate::sim::prelude::*;

impl Node {
    pub(super) fn kind(&self) -> (CUgraphNodeType, &'static str) {
        let captured = self
            .operations
            .first()
            .map_or("", |operation| operation.name());
        match (&self.parameters, captured) {
            (Parameters::Kernel(_), _) | (Parameters::Captured, "a kernel") => {
                (CU_GRAPH_NODE_TYPE_KERNEL, "KERNEL")
            }
            (Parameters::Fill(_), _) | (Parameters::Captured, "a fill") => {
                (CU_GRAPH_NODE_TYPE_MEMSET, "MEMSET")
            }
            (Parameters::Host(_), _) | (Parameters::Captured, "a host function") => {
                (CU_GRAPH_NODE_TYPE_HOST, "HOST")
            }
            (Parameters::Copy(_), _) | (Parameters::Captured, "a copy") => {
                (CU_GRAPH_NODE_TYPE_MEMCPY, "MEMCPY")
            }
            (Parameters::Captured, "a fabric copy") => {
                (CU_GRAPH_NODE_TYPE_FABRIC_CPY_BATCH, "FABRIC_COPY")
            }
            (Parameters::Batch(_) | Parameters::Captured, _) => {
                (CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, "BATCH_MEM_OP")
            }
            (Parameters::Empty, _) => (CU_GRAPH_NODE_TYPE_EMPTY, "EMPTY"),
            (Parameters::Allocate(_), _) => (CU_GRAPH_NODE_TYPE_MEM_ALLOC, "MEM_ALLOC"),
            (Parameters::Free(_), _) => (CU_GRAPH_NODE_TYPE_MEM_FREE, "MEM_FREE"),
            (Parameters::RecordEvent(_), _) => (CU_GRAPH_NODE_TYPE_EVENT_RECORD, "EVENT_RECORD"),
            (Parameters::WaitEvent(_), _) => (CU_GRAPH_NODE_TYPE_WAIT_EVENT, "EVENT_WAIT"),
            (Parameters::Child(_), _) => (CU_GRAPH_NODE_TYPE_GRAPH, "GRAPH"),
            (Parameters::Conditional(_), _) => (CU_GRAPH_NODE_TYPE_CONDITIONAL, "CONDITIONAL"),
        }
    }

    fn is_of_memory(&self) -> bool {
        matches!(
            self.parameters,
            Parameters::Allocate(_) | Parameters::Free(_)
        )
    }
}

/// Writes the length of `ids` if there is no list, and otherwise as many as it has room for.
fn list(ids: &[Id], out: Pointer<CUgraphNode>, count: Pointer<usize>) -> Outcome {
    if out.is_null() {
        return count.write(ids.len());
    }
    let room = count.read()?;
    (0..room).try_for_each(|index| {
        out.at(index)
            .write(handle(ids.get(index).copied().unwrap_or(0)))
    })?;
    count.write(room.min(ids.len()))
}

fn edges_of(nodes: &[Node]) -> impl Iterator<Item = (Id, Id)> {
    nodes
        .iter()
        .flat_map(|to| to.dependencies.iter().map(|&from| (nodes[from].id, to.id)))
}

fn position_of(nodes: &[Node], id: Id) -> Outcome<usize> {
    nodes
        .binary_search_by_key(&id, |node| node.id)
        .map_err(|_| CUDA_ERROR_INVALID_VALUE)
}

impl State {
    /// The graph that has the node, and its position there.
    pub(super) fn place_of(&self, node: Id) -> Outcome<(Id, usize)> {
        let mut graphs = self.graphs.all.iter();
        (graphs.find_map(|(&graph, nodes)| Some((graph, position_of(nodes, node).ok()?))))
            .ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    fn edges_around(&self, node: Id) -> Outcome<impl Iterator<Item = (Id, Id)>> {
        Ok(edges_of(&self.graphs.all[&self.place_of(node)?.0]))
    }

    /// A copy of the graph and of all its children.
    pub(super) fn copy_graph(&mut self, graph: Id) -> Outcome<Id> {
        let mut nodes = self.graphs.get(graph)?.clone();
        if (nodes.iter())
            .any(|it| it.is_of_memory() || matches!(it.parameters, Parameters::Conditional(_)))
        {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        for node in &mut nodes {
            (node.original, node.id) = (node.id, self.new_id());
            if let Parameters::Child(child) = &mut node.parameters {
                *child = self.copy_graph(*child)?;
                self.graphs.inner.insert(*child);
            }
        }
        let (objects, copy) = (
            self.graphs.objects.get(&graph).cloned(),
            self.new_graph(nodes),
        );
        self.graphs
            .objects
            .extend(objects.map(|objects| (copy, objects)));
        Ok(copy)
    }

    /// The graph's nodes, and the positions at which each edge starts and ends.
    fn named_edges(
        &mut self,
        graph: Id,
        [from, to]: [Pointer<CUgraphNode>; 2],
        count: usize,
    ) -> Outcome<(&mut [Node], Vec<[usize; 2]>)> {
        let nodes = self.graphs.get(graph)?;
        let position = |list: Pointer<CUgraphNode>, index| {
            position_of(nodes, list.at(index).read()?.addr() as Id)
        };
        let edges = (0..count).map(|index| Ok([position(from, index)?, position(to, index)?]));
        let edges = edges.collect::<Outcome<_>>()?;
        Ok((nodes, edges))
    }

    fn node_to_enable(&mut self, executable: Id, node: Id) -> Outcome<&mut Node> {
        self.node(node)?;
        let kinds = [
            CU_GRAPH_NODE_TYPE_KERNEL,
            CU_GRAPH_NODE_TYPE_MEMCPY,
            CU_GRAPH_NODE_TYPE_MEMSET,
        ];
        let node = find(&mut self.graphs.executable(executable)?.nodes, node);
        node.filter(|node| kinds.contains(&node.kind().0))
            .ok_or(CUDA_ERROR_INVALID_VALUE)
    }
}

/// Every edge is an ordinary one, so the calls that take a list of their kinds leave it as it is.
impl Call<'_> {
    pub fn graph_get_nodes(
        &mut self,
        graph: Id,
        out: Pointer<CUgraphNode>,
        count: Pointer<usize>,
    ) -> Outcome {
        list(
            &Vec::from_iter(self.graphs.get(graph)?.iter().map(|node| node.id)),
            out,
            count,
        )
    }

    pub fn graph_get_root_nodes(
        &mut self,
        graph: Id,
        out: Pointer<CUgraphNode>,
        count: Pointer<usize>,
    ) -> Outcome {
        let roots = self
            .graphs
            .get(graph)?
            .iter()
            .filter(|node| node.dependencies.is_empty());
        list(&Vec::from_iter(roots.map(|node| node.id)), out, count)
    }

    pub fn graph_get_edges(
        &mut self,
        graph: Id,
        from: Pointer<CUgraphNode>,
        to: Pointer<CUgraphNode>,
        count: Pointer<usize>,
    ) -> Outcome {
        require(from.is_null() == to.is_null())?;
        let (starts, ends): (Vec<_>, Vec<_>) = edges_of(self.graphs.get(graph)?).unzip();
        list(&starts, from, count).and_then(|()| list(&ends, to, count))
    }

    pub fn graph_get_edges_v2(
        &mut self,
        graph: Id,
        from: Pointer<CUgraphNode>,
        to: Pointer<CUgraphNode>,
        _kinds: u64,
        count: Pointer<usize>,
    ) -> Outcome {
        self.graph_get_edges(graph, from, to, count)
    }

    pub fn graph_node_get_dependencies(
        &mut self,
        node: Id,
        out: Pointer<CUgraphNode>,
        count: Pointer<usize>,
    ) -> Outcome {
        let edges = self.edges_around(node)?.filter(|&(_, to)| to == node);
        list(&Vec::from_iter(edges.map(|(from, _)| from)), out, count)
    }

    pub fn graph_node_get_dependencies_v2(
        &mut self,
        node: Id,
        out: Pointer<CUgraphNode>,
        _kinds: u64,
        count: Pointer<usize>,
    ) -> Outcome {
        self.graph_node_get_dependencies(node, out, count)
    }

    pub fn graph_node_get_dependent_nodes(
        &mut self,
        node: Id,
        out: Pointer<CUgraphNode>,
        count: Pointer<usize>,
    ) -> Outcome {
        let edges = self.edges_around(node)?.filter(|&(from, _)| from == node);
        list(&Vec::from_iter(edges.map(|(_, to)| to)), out, count)
    }

    pub fn graph_node_get_dependent_nodes_v2(
        &mut self,
        node: Id,
        out: Pointer<CUgraphNode>,
        _kinds: u64,
        count: Pointer<usize>,
    ) -> Outcome {
        self.graph_node_get_dependent_nodes(node, out, count)
    }

    pub fn graph_node_get_type(&mut self, node: Id, out: Pointer<CUgraphNodeType>) -> Outcome {
        out.write(self.node(node)?.kind().0)
    }

    pub fn graph_get_id(&mut self, graph: Id, out: Pointer<c_uint>) -> Outcome {
        self.graphs.get(graph)?;
        out.write(graph as c_uint)
    }

    pub fn graph_node_get_local_id(&mut self, node: Id, out: Pointer<c_uint>) -> Outcome {
        out.write(self.place_of(node)?.1 as c_uint)
    }

    pub fn graph_node_get_containing_graph(&mut self, node: Id, out: Pointer<CUgraph>) -> Outcome {
        out.write(handle(self.place_of(node)?.0))
    }

    /// A cycle shows only when the graph is instantiated.
    pub fn graph_add_dependencies(
        &mut self,
        graph: Id,
        from: Pointer<CUgraphNode>,
        to: Pointer<CUgraphNode>,
        count: usize,
    ) -> Outcome {
        let (nodes, edges) = self.named_edges(graph, [from, to], count)?;
        require(
            (edges.iter()).all(|&[from, to]| from != to && !nodes[to].dependencies.contains(&from)),
        )?;
        (edges.into_iter()).for_each(|[from, to]| nodes[to].dependencies.push(from));
        Ok(())
    }

    pub fn graph_remove_dependencies(
        &mut self,
        graph: Id,
        from: Pointer<CUgraphNode>,
        to: Pointer<CUgraphNode>,
        count: usize,
    ) -> Outcome {
        let (nodes, edges) = self.named_edges(graph, [from, to], count)?;
        require(!nodes.iter().any(Node::is_of_memory))?;
        require((edges.iter()).all(|&[from, to]| nodes[to].dependencies.contains(&from)))?;
        (edges.into_iter()).for_each(|[from, to]| nodes[to].dependencies.retain(|&it| it != from));
        Ok(())
    }

    pub fn graph_destroy_node(&mut self, node: Id) -> Outcome {
        let (graph, position) = self.place_of(node)?;
        let nodes = self.graphs.get(graph)?;
        require(!nodes.iter().any(Node::is_of_memory))?;
        let removed = nodes.remove(position);
        for Node { dependencies, .. } in nodes {
            dependencies.retain(|&it| it != position);
            dependencies
                .iter_mut()
                .for_each(|it| *it -= usize::from(*it > position));
        }
        (removed.parameters.inner_graphs().iter()).for_each(|&inner| self.remove_graph(inner));
        Ok(())
    }

    pub fn graph_clone(&mut self, out: Pointer<CUgraph>, graph: Id) -> Outcome {
        out.check()?;
        out.write(handle(self.copy_graph(graph)?))
    }

    pub fn graph_node_find_in_clone(
        &mut self,
        out: Pointer<CUgraphNode>,
        original: Id,
        clone: Id,
    ) -> Outcome {
        self.node(original)?;
        let found = self
            .graphs
            .get(clone)?
            .iter()
            .find(|node| node.original == original);
        out.write(handle(found.ok_or(CUDA_ERROR_INVALID_VALUE)?.id))
    }

    pub fn graph_node_set_enabled(
        &mut self,
        executable: Id,
        node: Id,
        is_enabled: c_uint,
    ) -> Outcome {
        self.node_to_enable(executable, node)?.is_enabled = is_enabled != 0;
        Ok(())
    }

    pub fn graph_node_get_enabled(
        &mut self,
        executable: Id,
        node: Id,
        out: Pointer<c_uint>,
    ) -> Outcome {
        out.write(self.node_to_enable(executable, node)?.is_enabled.into())
    }

    pub fn graph_debug_dot_print(
        &mut self,
        graph: Id,
        path: Pointer<c_char>,
        _flags: c_uint,
    ) -> Outcome {
        let nodes = self.graphs.get(graph)?;
        let boxes = nodes.iter().map(|node| {
            let name = node.launch().map_or(node.kind().1, |launch| &launch.name);
            format!("node_{} [label={name:?}];\n", node.id)
        });
        let arrows = edges_of(nodes).map(|(from, to)| format!("node_{from} -> node_{to};\n"));
        let text = format!(
            "digraph dot {{\n{}}}\n",
            String::from_iter(boxes.chain(arrows))
        );
        std::fs::write(path.read_text()?, text).map_err(|_| CUDA_ERROR_OPERATING_SYSTEM)
    }
}

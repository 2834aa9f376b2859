//! Graphs and their executables.

use super::capture::Capture;
use super::event::Wait;
use super::graph_memory::{GraphAllocation, GraphMemory};
use super::graph_nodes::Kept;
use crate::sim::{Leak, prelude::*};

/// What a node was made from.
#[derive(Clone)]
pub(crate) enum Parameters {
    Captured,
    Empty,
    Kernel(Kept<CUDA_KERNEL_NODE_PARAMS_v1>),
    Copy(Arc<Kept<CUDA_MEMCPY3D>>),
    Fill(CUDA_MEMSET_NODE_PARAMS),
    Batch(Arc<Kept<(CUDA_BATCH_MEM_OP_NODE_PARAMS, Vec<CUstreamBatchMemOpParams>)>>),
    Allocate(Arc<GraphAllocation>),
    Free(Arc<GraphAllocation>),
}

#[derive(Clone)]
pub(crate) struct Node {
    /// Ascending within a graph.
    pub id: Id,
    /// Positions of earlier nodes.
    pub dependencies: Vec<usize>,
    pub parameters: Parameters,
    pub operations: Vec<Arc<dyn Operation>>,
}

pub(crate) struct Executable {
    pub graph: Id,
    context: Id,
    pub nodes: Vec<Node>,
    last_launch: Clock,
}

#[derive(Default)]
pub(crate) struct Graphs {
    /// By stream.
    pub captures: BTreeMap<Id, Capture>,
    pub all: BTreeMap<Id, Vec<Node>>,
    pub executables: BTreeMap<Id, Executable>,
    pub memory: GraphMemory,
}

impl Graphs {
    pub fn get(&mut self, graph: Id) -> Outcome<&mut Vec<Node>> {
        self.all.get_mut(&graph).ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    pub fn executable(&mut self, id: Id) -> Outcome<&mut Executable> {
        self.executables
            .get_mut(&id)
            .ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    pub fn leaks(&self) -> impl Iterator<Item = Leak> {
        let graphs = self.all.keys().map(|&id| Leak::new("graph", id, 0));
        let executables = self.executables.keys();
        graphs.chain(executables.map(|&id| Leak::new("executable graph", id, 0)))
    }
}

impl State {
    pub fn new_graph(&mut self, nodes: Vec<Node>) -> Id {
        let id = self.new_id();
        self.graphs.all.insert(id, nodes);
        id
    }
}

impl Call<'_> {
    pub fn graph_create(&mut self, out: Pointer<CUgraph>, flags: c_uint) -> Outcome {
        out.check()?;
        require(flags == 0)?;
        out.write(handle(self.new_graph(Vec::new())))
    }

    pub fn graph_destroy(&mut self, graph: Id) -> Outcome {
        self.graphs.get(graph)?;
        self.graphs.all.remove(&graph);
        self.forget_unused_graph_memory();
        Ok(())
    }

    pub fn graph_instantiate(
        &mut self,
        out: Pointer<CUgraphExec>,
        graph: Id,
        _error_node: u64,
        _log: u64,
        _log_size: usize,
    ) -> Outcome {
        self.graph_instantiate_with_flags(out, graph, 0)
    }

    pub fn graph_instantiate_with_flags(
        &mut self,
        out: Pointer<CUgraphExec>,
        graph: Id,
        flags: u64,
    ) -> Outcome {
        let (context, id) = (self.current_context()?, self.new_id());
        let nodes = self.graphs.get(graph)?.clone();
        let allocates = |node: &Node| matches!(node.parameters, Parameters::Allocate(_));
        let mut others = self.graphs.executables.values();
        if flags != 0 || nodes.iter().any(allocates) && others.any(|other| other.graph == graph) {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        out.write(handle(id))?;
        let executable = Executable {
            graph,
            context,
            nodes,
            last_launch: Clock::default(),
        };
        self.graphs.executables.insert(id, executable);
        Ok(())
    }

    pub fn graph_exec_destroy(&mut self, executable: Id) -> Outcome {
        self.graphs.executable(executable)?;
        self.graphs.executables.remove(&executable);
        self.forget_unused_graph_memory();
        Ok(())
    }

    pub fn graph_launch(&mut self, id: Id, stream: Id) -> Outcome {
        let stream = self.stream_for_launch(stream)?;
        self.forbid_capture_of(stream)?;
        let executable = self.graphs.executable(id)?;
        let (nodes, context) = (executable.nodes.clone(), executable.context);
        let previous = Wait(executable.last_launch.clone());
        self.context(context)?;
        self.reserve_graph_memory(&nodes)?;
        let start = self.submit(stream, Arc::new(previous))?.clock;
        let mut branches = vec![(stream, None)];
        let queued = self.queue_nodes(&nodes, &start, &mut branches);
        let mut end = Clock::default();
        for &(branch, _) in &branches {
            end.join(&self.next_clock(branch)?);
            if branch != stream {
                self.streams.destroy(branch);
            }
        }
        self.graphs.executable(id)?.last_launch = self.submit(stream, Arc::new(Wait(end)))?.clock;
        queued
    }

    /// Gives each branch a stream of its own, so that a missing edge shows as a race. `branches`
    /// holds each stream with its last node.
    fn queue_nodes(
        &mut self,
        nodes: &[Node],
        start: &Clock,
        branches: &mut Vec<(Id, Option<usize>)>,
    ) -> Outcome {
        let context = self.context_of(branches[0].0)?;
        let mut ends: Vec<Clock> = Vec::new();
        for (position, node) in nodes.iter().enumerate() {
            let continues = |&(_, last): &(Id, Option<usize>)| {
                last.is_none_or(|last| node.dependencies.contains(&last))
            };
            let branch = branches.iter().position(continues).unwrap_or_else(|| {
                let stream = self.new_id();
                self.streams.create(stream, context);
                branches.push((stream, None));
                branches.len() - 1
            });
            branches[branch].1 = Some(position);
            let (stream, mut earlier) = (branches[branch].0, start.clone());
            for &dependency in &node.dependencies {
                earlier.join(&ends[dependency]);
            }
            let mut point = self.submit(stream, Arc::new(Wait(earlier)))?;
            for operation in &node.operations {
                let operation = operation
                    .remapped(self)
                    .unwrap_or_else(|| operation.clone());
                point = self.submit(stream, operation)?;
            }
            ends.push(point.clock);
        }
        Ok(())
    }
}

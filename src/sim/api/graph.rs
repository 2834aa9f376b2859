//! Graphs and their executables.

use super::capture::Capture;
use super::event::Wait;
use super::graph_memory::{GraphAllocation, GraphMemory};
use super::graph_nodes::Kept;
use super::user_object::{LetGo, UserObjects};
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
    objects: UserObjects,
}

#[derive(Default)]
pub(crate) struct Graphs {
    /// By graph.
    pub captures: BTreeMap<Id, Capture>,
    pub all: BTreeMap<Id, Vec<Node>>,
    pub executables: BTreeMap<Id, Executable>,
    pub memory: GraphMemory,
    /// Those of each graph.
    pub objects: BTreeMap<Id, UserObjects>,
    /// The program's own references to each user object.
    pub references: BTreeMap<Id, UserObjects>,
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
        self.graphs.objects.remove(&graph);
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
            objects: self.graphs.objects.get(&graph).cloned().unwrap_or_default(),
        };
        self.graphs.executables.insert(id, executable);
        Ok(())
    }

    pub fn graph_exec_destroy(&mut self, executable: Id) -> Outcome {
        let ended = self.graphs.executable(executable)?;
        // The destructor of a user object tells that the launches have finished.
        let launches = (!ended.objects.is_empty()).then(|| ended.last_launch.clone());
        if let Some(launches) = launches.filter(|it| self.streams.all_run(it)) {
            self.observe(&launches);
        }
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
        let mut last = self.submit(stream, Arc::new(Wait(end)))?;
        let objects = self.graphs.executable(id)?.objects.clone();
        if !objects.is_empty() {
            last = self.submit(stream, Arc::new(LetGo(objects)))?;
        }
        self.graphs.executable(id)?.last_launch = last.clock;
        queued
    }

    pub fn graph_upload(&mut self, id: Id, stream: Id) -> Outcome {
        let stream = self.stream_for_launch(stream)?;
        self.forbid_capture_of(stream)?;
        self.graphs.executable(id).map(drop)
    }

    /// The child's nodes are copied in, and an empty one after them stands for all.
    pub fn graph_add_child_graph_node(
        &mut self,
        out: Pointer<CUgraphNode>,
        graph: Id,
        after: Pointer<CUgraphNode>,
        count: usize,
        child: Id,
    ) -> Outcome {
        let inner = self.graphs.get(child)?.clone();
        if inner
            .iter()
            .any(|it| matches!(it.parameters, Parameters::Allocate(_) | Parameters::Free(_)))
        {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        self.add_node(out, (graph, after, count), (Parameters::Empty, Vec::new()))?;
        let start = self.graphs.get(graph)?.len() - 1;
        let end = Node {
            id: 0,
            dependencies: (0..inner.len()).collect(),
            parameters: Parameters::Empty,
            operations: Vec::new(),
        };
        for mut node in inner.into_iter().chain([end]) {
            node.id = self.new_id();
            node.dependencies
                .iter_mut()
                .for_each(|position| *position += start + 1);
            node.dependencies.push(start);
            out.write(handle(node.id))?;
            self.graphs.get(graph)?.push(node);
        }
        let objects = self.graphs.objects.get(&child).cloned().unwrap_or_default();
        self.graphs
            .objects
            .entry(graph)
            .or_default()
            .extend(objects);
        Ok(())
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

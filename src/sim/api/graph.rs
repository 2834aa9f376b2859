//! Graphs and their executables.

use super::capture::Capture;
use super::event::Wait;
use super::graph_control::{Condition, Conditional};
use super::graph_memory::{GraphAllocation, GraphMemory};
use super::graph_nodes::{Content, Kept};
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
    Host(Kept<CUDA_HOST_NODE_PARAMS>),
    RecordEvent(Id),
    WaitEvent(Id),
    /// With the graph that the node owns.
    Child(Id),
    Conditional(Arc<Conditional>),
}

impl Parameters {
    /// The graphs that the node owns.
    pub fn inner_graphs(&self) -> &[Id] {
        match self {
            Self::Child(graph) => std::slice::from_ref(graph),
            Self::Conditional(conditional) => &conditional.bodies,
            _ => &[],
        }
    }
}

#[derive(Clone)]
pub(crate) struct Node {
    /// The node's handle. A graph's nodes are in ascending order of these.
    pub id: Id,
    /// The node that it was cloned from, or 0.
    pub original: Id,
    /// The positions of the nodes that it follows.
    pub dependencies: Vec<usize>,
    pub parameters: Parameters,
    pub operations: Vec<Arc<dyn Operation>>,
    /// In an executable, the nodes of each of its inner graphs.
    pub inner: Vec<Vec<Node>>,
    pub is_enabled: bool,
}

impl Node {
    pub fn new(id: Id, dependencies: Vec<usize>, (parameters, operations): Content) -> Self {
        Self {
            id,
            original: 0,
            dependencies,
            parameters,
            operations,
            inner: Vec::new(),
            is_enabled: true,
        }
    }

    /// What it queues now.
    pub fn current_operations(&self, state: &State) -> Vec<Arc<dyn Operation>> {
        let operations = self.operations.iter().filter(|_| self.is_enabled);
        operations
            .map(|it| it.remapped(state).unwrap_or_else(|| it.clone()))
            .collect()
    }
}

/// The positions in an order in which they can run. It fails if there is a cycle.
pub(super) fn running_order(nodes: &[Node]) -> Outcome<Vec<usize>> {
    let (mut order, mut is_done) = (Vec::new(), vec![false; nodes.len()]);
    while order.len() < nodes.len() {
        let before = order.len();
        for (position, node) in nodes.iter().enumerate() {
            if !is_done[position] && node.dependencies.iter().all(|&it| is_done[it]) {
                is_done[position] = true;
                order.push(position);
            }
        }
        require(order.len() > before)?;
    }
    Ok(order)
}

pub(crate) struct Executable {
    pub graph: Id,
    context: Id,
    flags: u64,
    pub nodes: Vec<Node>,
    last_launch: Clock,
    objects: UserObjects,
}

#[derive(Default)]
pub(crate) struct Graphs {
    /// The captures in progress, by the graph that each builds.
    pub captures: BTreeMap<Id, Capture>,
    pub all: BTreeMap<Id, Vec<Node>>,
    /// The graphs in `all` that a child or conditional node owns.
    pub inner: BTreeSet<Id>,
    pub conditions: BTreeMap<Id, Condition>,
    pub executables: BTreeMap<Id, Executable>,
    pub memory: GraphMemory,
    /// The user objects that each graph holds.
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
        let graphs = self
            .all
            .keys()
            .filter(|id| !self.inner.contains(id))
            .map(|&id| Leak::new("graph", id, 0));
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

    pub(super) fn remove_graph(&mut self, graph: Id) {
        self.graphs.objects.remove(&graph);
        self.graphs.inner.remove(&graph);
        for node in self.graphs.all.remove(&graph).unwrap_or_default() {
            (node.parameters.inner_graphs().iter()).for_each(|&inner| self.remove_graph(inner));
        }
    }

    /// The nodes, each with those of its inner graphs, as they are now.
    pub(super) fn snapshot(&mut self, graph: Id) -> Outcome<Vec<Node>> {
        let mut nodes = self.graphs.get(graph)?.clone();
        for node in &mut nodes {
            let inner = node.parameters.inner_graphs().iter();
            node.inner = inner
                .map(|&inner| self.snapshot(inner))
                .collect::<Outcome<_>>()?;
        }
        running_order(&nodes).map(|_| nodes)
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
        require(!self.graphs.inner.contains(&graph))?;
        self.remove_graph(graph);
        self.forget_unused_conditions();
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
        let nodes = self.snapshot(graph)?;
        let is_unique = |node: &Node| {
            matches!(
                node.parameters,
                Parameters::Allocate(_) | Parameters::Conditional(_)
            )
        };
        let known = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH
            | CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH
            | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
        require(flags & !u64::from(known) == 0)?;
        self.check_conditions(graph, &nodes)?;
        let mut others = self.graphs.executables.values();
        if nodes.iter().any(is_unique) && others.any(|other| other.graph == graph) {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        out.write(handle(id))?;
        let executable = Executable {
            graph,
            context,
            flags,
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
        self.forget_unused_conditions();
        self.forget_unused_graph_memory();
        Ok(())
    }

    pub fn graph_launch(&mut self, id: Id, stream: Id) -> Outcome {
        let stream = self.stream_for_launch(stream)?;
        self.forbid_capture_of(stream)?;
        let executable = self.graphs.executable(id)?;
        let (nodes, context) = (executable.nodes.clone(), executable.context);
        let (previous, flags) = (Wait(executable.last_launch.clone()), executable.flags);
        self.context(context)?;
        if flags & u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0 {
            self.free_outstanding(&nodes, stream)?;
        }
        self.reserve_graph_memory(&nodes)?;
        self.submit(stream, Arc::new(previous))?;
        self.reset_conditions(&nodes, stream)?;
        let (start, mut branches) = (self.next_clock(stream)?, vec![(stream, None)]);
        let queued = self.queue_nodes(&nodes, &start, &mut branches).map(drop);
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

    /// Like driver 580, it leaves out the flag for priorities.
    pub fn graph_exec_get_flags(&mut self, id: Id, out: Pointer<u64>) -> Outcome {
        let unreported = u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
        out.write(self.graphs.executable(id)?.flags & !unreported)
    }

    pub fn graph_exec_get_id(&mut self, id: Id, out: Pointer<c_uint>) -> Outcome {
        self.graphs.executable(id)?;
        out.write(id as c_uint)
    }

    /// Gives each branch a stream of its own, so that a missing edge shows as a race. `branches`
    /// holds each stream with its last node. The result covers all the nodes.
    fn queue_nodes(
        &mut self,
        nodes: &[Node],
        start: &Clock,
        branches: &mut Vec<(Id, Option<Id>)>,
    ) -> Outcome<Clock> {
        let context = self.context_of(branches[0].0)?;
        let (mut ends, mut all) = (vec![Clock::default(); nodes.len()], start.clone());
        for position in running_order(nodes)? {
            let node = &nodes[position];
            let continues = |&(_, last): &(Id, Option<Id>)| {
                last.is_none_or(|last| node.dependencies.iter().any(|&it| nodes[it].id == last))
            };
            let branch = branches.iter().position(continues).unwrap_or_else(|| {
                let stream = self.new_id();
                self.streams.create(stream, context);
                branches.push((stream, None));
                branches.len() - 1
            });
            branches[branch].1 = Some(node.id);
            let (stream, mut earlier) = (branches[branch].0, start.clone());
            for &dependency in &node.dependencies {
                earlier.join(&ends[dependency]);
            }
            let mut end = self.submit(stream, Arc::new(Wait(earlier)))?.clock;
            for operation in self.operations_at_launch(node)? {
                end = self.submit(stream, operation)?.clock;
            }
            if let Parameters::Child(_) = node.parameters {
                end = self.queue_nodes(&node.inner[0], &end, branches)?;
            }
            all.join(&end);
            ends[position] = end;
        }
        Ok(all)
    }
}

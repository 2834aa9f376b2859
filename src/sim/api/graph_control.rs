//! The nodes that touch no memory themselves: events, child graphs and conditions.

use super::event::{Record, Wait};
use super::graph::{Node, Parameters, running_order};
use super::graph_nodes::{can_update, find};
use crate::sim::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

pub(crate) struct Condition {
    graph: Id,
    initial: Option<u32>,
    /// The condition's current value, which all queued launches of the graph share.
    value: Arc<AtomicU32>,
}

pub(crate) struct Conditional {
    condition: Id,
    kind: CUgraphConditionalNodeType,
    pub bodies: Vec<Id>,
}

struct Reset(Arc<AtomicU32>, u32);

impl Operation for Reset {
    fn name(&self) -> &'static str {
        "the start of a condition"
    }

    fn run(&self, _call: &mut Call<'_>, _point: &Point) -> Progress {
        self.0.store(self.1, Relaxed);
        Progress::Done
    }
}

/// A conditional node as one operation, which runs the nodes of a body one after another.
struct Branch {
    value: Arc<AtomicU32>,
    kind: CUgraphConditionalNodeType,
    bodies: Vec<Vec<Arc<dyn Operation>>>,
}

impl Branch {
    fn chosen(&self) -> Option<&Vec<Arc<dyn Operation>>> {
        let value = self.value.load(Relaxed) as usize;
        self.bodies.get(match self.kind {
            CU_GRAPH_COND_TYPE_SWITCH => value,
            _ => usize::from(value == 0),
        })
    }
}

impl Operation for Branch {
    fn name(&self) -> &'static str {
        "a conditional node"
    }

    fn accesses(&self) -> Vec<Access> {
        self.bodies
            .iter()
            .flatten()
            .flat_map(|operation| operation.accesses())
            .collect()
    }

    fn run(&self, call: &mut Call<'_>, point: &Point) -> Progress {
        let start = Instant::now();
        let goes_on = |call: &mut Call<'_>| {
            if start.elapsed() > call.profile.patience {
                call.report(
                    FaultKind::Deadlock,
                    "a conditional node does not end".to_owned(),
                );
                call.lose_context(point.context, CUDA_ERROR_LAUNCH_TIMEOUT);
            }
            call.context(point.context).is_ok()
        };
        while let Some(body) = self.chosen().filter(|_| goes_on(call)) {
            for operation in body {
                let queued = Queued {
                    point: point.clone(),
                    operation: operation.clone(),
                };
                while call.execute(&queued) == Progress::Blocked && goes_on(call) {
                    call.pause();
                }
            }
            if self.kind != CU_GRAPH_COND_TYPE_WHILE {
                break;
            }
        }
        Progress::Done
    }
}

fn conditionals(nodes: &[Node]) -> impl Iterator<Item = &Conditional> {
    nodes.iter().filter_map(|node| match &node.parameters {
        Parameters::Conditional(conditional) => Some(&**conditional),
        _ => None,
    })
}

impl State {
    /// False if there is no such condition.
    pub fn set_condition(&self, id: Id, value: u32) -> bool {
        (self.graphs.conditions.get(&id))
            .map(|condition| condition.value.store(value, Relaxed))
            .is_some()
    }

    pub(super) fn forget_unused_conditions(&mut self) {
        let super::Graphs {
            conditions,
            all,
            executables,
            ..
        } = &mut self.graphs;
        conditions.retain(|_, it| {
            let is_queued = Arc::strong_count(&it.value) > 1;
            is_queued
                || all.contains_key(&it.graph)
                || executables.values().any(|other| other.graph == it.graph)
        });
    }

    /// Each of the graph's conditions must have its node, whose bodies have only what the driver allows.
    pub(super) fn check_conditions(&self, graph: Id, nodes: &[Node]) -> Outcome {
        let own = self
            .graphs
            .conditions
            .values()
            .filter(|it| it.graph == graph);
        require(own.count() == conditionals(nodes).count())?;
        let tested = nodes
            .iter()
            .filter(|it| matches!(it.parameters, Parameters::Conditional(_)));
        (tested.flat_map(|node| &node.inner))
            .try_for_each(|body| self.flatten(body, &mut Vec::new()))
    }

    fn flatten(&self, body: &[Node], operations: &mut Vec<Arc<dyn Operation>>) -> Outcome {
        for node in running_order(body)?
            .into_iter()
            .map(|position| &body[position])
        {
            match node.kind().0 {
                CU_GRAPH_NODE_TYPE_GRAPH => self.flatten(&node.inner[0], operations)?,
                CU_GRAPH_NODE_TYPE_KERNEL..=CU_GRAPH_NODE_TYPE_MEMSET
                | CU_GRAPH_NODE_TYPE_EMPTY => {
                    operations.extend(node.current_operations(self));
                }
                _ => return Err(CUDA_ERROR_NOT_SUPPORTED),
            }
        }
        Ok(())
    }

    /// What a launch queues for `node`, apart from the nodes of a child graph.
    pub(super) fn operations_at_launch(&mut self, node: &Node) -> Outcome<Vec<Arc<dyn Operation>>> {
        Ok(match &node.parameters {
            Parameters::RecordEvent(event) => {
                vec![Arc::new(self.event(*event).map(|_| Record(*event))?)]
            }
            Parameters::WaitEvent(event) => vec![Arc::new(Wait(self.event(*event)?.clock.clone()))],
            Parameters::Conditional(conditional) => {
                let mut bodies = vec![Vec::new(); node.inner.len()];
                (node.inner.iter().zip(&mut bodies))
                    .try_for_each(|(nodes, body)| self.flatten(nodes, body))?;
                let value = self.graphs.conditions[&conditional.condition].value.clone();
                vec![Arc::new(Branch {
                    value,
                    kind: conditional.kind,
                    bodies,
                })]
            }
            _ => node.current_operations(self),
        })
    }

    /// A copy of `child`, for a node of `parent` to own.
    fn adopt(&mut self, child: Id, parent: Id) -> Outcome<Id> {
        let copy = self.copy_graph(child)?;
        self.graphs.inner.insert(copy);
        let objects = self.graphs.objects.remove(&copy).unwrap_or_default();
        self.graphs
            .objects
            .entry(parent)
            .or_default()
            .extend(objects);
        Ok(copy)
    }
}

/// Declares the four calls of one kind of event node.
macro_rules! event_calls {
    ($kind:ident: $add:ident $get:ident $set:ident $update:ident) => {
        pub fn $add(
            &mut self,
            out: Pointer<CUgraphNode>,
            graph: Id,
            after: Pointer<CUgraphNode>,
            count: usize,
            event: Id,
        ) -> Outcome {
            self.event(event)?;
            self.add_node(
                out,
                (graph, after, count),
                (Parameters::$kind(event), Vec::new()),
            )
        }

        pub fn $get(&mut self, node: Id, out: Pointer<CUevent>) -> Outcome {
            match self.node(node)?.parameters {
                Parameters::$kind(event) => out.write(handle(event)),
                _ => Err(CUDA_ERROR_INVALID_VALUE),
            }
        }

        pub fn $set(&mut self, node: Id, event: Id) -> Outcome {
            self.event(event)?;
            self.set_node(node, (Parameters::$kind(event), Vec::new()))
        }

        pub fn $update(&mut self, executable: Id, node: Id, event: Id) -> Outcome {
            self.event(event)?;
            self.update_node(executable, node, (Parameters::$kind(event), Vec::new()))
        }
    };
}

impl Call<'_> {
    event_calls!(RecordEvent:
        graph_add_event_record_node graph_event_record_node_get_event
        graph_event_record_node_set_event graph_exec_event_record_node_set_event);
    event_calls!(WaitEvent:
        graph_add_event_wait_node graph_event_wait_node_get_event
        graph_event_wait_node_set_event graph_exec_event_wait_node_set_event);

    pub(super) fn reset_conditions(&mut self, nodes: &[Node], stream: Id) -> Outcome {
        for conditional in conditionals(nodes) {
            let Condition { initial, value, .. } = &self.graphs.conditions[&conditional.condition];
            if let Some(reset) = initial.map(|initial| Reset(value.clone(), initial)) {
                self.submit(stream, Arc::new(reset))?;
            }
        }
        Ok(())
    }

    pub fn graph_add_child_graph_node(
        &mut self,
        out: Pointer<CUgraphNode>,
        graph: Id,
        after: Pointer<CUgraphNode>,
        count: usize,
        child: Id,
    ) -> Outcome {
        self.graphs.get(graph)?;
        let copy = self.adopt(child, graph)?;
        self.add_node(
            out,
            (graph, after, count),
            (Parameters::Child(copy), Vec::new()),
        )
        .inspect_err(|_| self.remove_graph(copy))
    }

    pub fn graph_child_graph_node_get_graph(&mut self, node: Id, out: Pointer<CUgraph>) -> Outcome {
        match self.node(node)?.parameters {
            Parameters::Child(child) => out.write(handle(child)),
            _ => Err(CUDA_ERROR_INVALID_VALUE),
        }
    }

    /// Only child graphs are simulated here.
    pub fn graph_node_set_params(
        &mut self,
        node: Id,
        parameters: Pointer<CUgraphNodeParams>,
    ) -> Outcome {
        let parameters = parameters.read()?;
        let (CU_GRAPH_NODE_TYPE_GRAPH, &Parameters::Child(old)) =
            (parameters.type_, &self.node(node)?.parameters)
        else {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        };
        let parent = self.place_of(node)?.0;
        // SAFETY: the type names this member.
        let new = self.adopt(
            unsafe { parameters.__bindgen_anon_1.graph.graph }.addr() as Id,
            parent,
        )?;
        self.remove_graph(old);
        self.set_node(node, (Parameters::Child(new), Vec::new()))
    }

    pub fn graph_exec_child_graph_node_set_params(
        &mut self,
        executable: Id,
        node: Id,
        child: Id,
    ) -> Outcome {
        self.node(node)?;
        let new = self.snapshot(child)?;
        let node = find(&mut self.graphs.executable(executable)?.nodes, node);
        let node = node
            .filter(|it| matches!(it.parameters, Parameters::Child(_)))
            .ok_or(CUDA_ERROR_INVALID_VALUE)?;
        require(can_update(&node.inner[0], &new))?;
        node.inner = vec![new];
        Ok(())
    }

    pub fn graph_conditional_handle_create(
        &mut self,
        out: Pointer<CUgraphConditionalHandle>,
        graph: Id,
        context: Id,
        initial: c_uint,
        flags: c_uint,
    ) -> Outcome {
        self.graphs.get(graph)?;
        self.context(context)?;
        require(flags <= CU_GRAPH_COND_ASSIGN_DEFAULT)?;
        let (id, initial) = (self.new_id(), (flags != 0).then_some(initial));
        out.write(id)?;
        self.graphs.conditions.insert(
            id,
            Condition {
                graph,
                initial,
                value: Arc::default(),
            },
        );
        Ok(())
    }

    /// Only conditional nodes are simulated here.
    pub fn graph_add_node(
        &mut self,
        out: Pointer<CUgraphNode>,
        graph: Id,
        after: Pointer<CUgraphNode>,
        count: usize,
        parameters: Pointer<CUgraphNodeParams>,
    ) -> Outcome {
        let mut request = parameters.read()?;
        if request.type_ != CU_GRAPH_NODE_TYPE_CONDITIONAL {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        // SAFETY: the type names this member.
        let CUDA_CONDITIONAL_NODE_PARAMS {
            handle: condition,
            type_: kind,
            size,
            ctx,
            ..
        } = unsafe { request.__bindgen_anon_1.conditional };
        self.context(ctx.addr() as Id)?;
        require(
            self.graphs
                .conditions
                .get(&condition)
                .is_some_and(|it| it.graph == graph),
        )?;
        require(conditionals(self.graphs.get(graph)?).all(|other| other.condition != condition))?;
        match (kind, size) {
            (CU_GRAPH_COND_TYPE_IF | CU_GRAPH_COND_TYPE_WHILE, 1) => {}
            (CU_GRAPH_COND_TYPE_IF, 2) | (CU_GRAPH_COND_TYPE_SWITCH, 1..) => {
                self.require_version(12_080)?
            }
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        }
        let bodies = Vec::from_iter((0..size).map(|_| self.new_graph(Vec::new())));
        self.graphs.inner.extend(&bodies);
        let conditional = Arc::new(Conditional {
            condition,
            kind,
            bodies,
        });
        // A graph's handle is its id.
        request.__bindgen_anon_1.conditional.phGraph_out =
            conditional.bodies.as_ptr().cast_mut().cast();
        let added = self.add_node(
            out,
            (graph, after, count),
            (Parameters::Conditional(conditional.clone()), Vec::new()),
        );
        added.inspect_err(|_| {
            conditional
                .bodies
                .iter()
                .for_each(|&body| self.remove_graph(body))
        })?;
        parameters.write(request)
    }
}

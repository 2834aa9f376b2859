//! Giving work to the driver: what a step must hold for each kind, and the calls.

use super::Work;
use super::plan::{Content, Plan};
use super::retained::Retained;
use super::work::Raw;
use crate::driver::output;
use crate::launch::Options;
use crate::sys::{self, CUgraph, CUgraphExec, CUgraphNode};
use crate::track::{GraphAccesses, GraphHold, Held};
use crate::{Capabilities, Context, Error, Result};
use std::ptr::null_mut;

/// Where work goes.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    /// A new node, after these.
    New(CUgraph, &'a [CUgraphNode]),
    Node(CUgraphNode),
    Executable(CUgraphExec, CUgraphNode),
}

pub(super) fn check_context(what: &str, own: &Context, of_graph: &Context) -> Result<()> {
    if own == of_graph {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "the {what} belongs to another context than the graph; make it there too"
    )))
}

impl Work<'_> {
    /// Checks that the step at `position` of a graph in `context` may do this, and holds all that it needs.
    pub(super) fn content(
        &self,
        plan: &Plan,
        context: &Context,
        position: usize,
    ) -> Result<Content> {
        let mut content = Content::default();
        let mut inner: Option<GraphAccesses> = None;
        match &self.raw {
            Raw::Kernel { kernel, shape, .. } => {
                check_context("kernel", kernel.module().context(), context)?;
                content.options = shape.options;
            }
            Raw::Host(call) => content.holds.push(Retained::hold(context, call.clone())?),
            Raw::RecordEvent(event) | Raw::WaitEvent(event) => {
                context.require(Capabilities::GRAPH_EVENTS)?;
                if matches!(self.raw, Raw::RecordEvent(_))
                    || event.context().driver() != context.driver()
                {
                    check_context("event", event.context(), context)?;
                }
                content.holds.push(Retained::hold(context, event.clone())?);
            }
            Raw::Child(child) => inner = Some(child.accesses_in(context)?.clone()),
            Raw::Conditional(branching) => inner = Some(branching.accesses_in(plan, context)?),
            Raw::Empty | Raw::Copy(_) | Raw::Fill(_) | Raw::ValueBatch(..) => {}
        }
        content
            .holds
            .extend(plan.hold(context, position, &self.uses)?);
        for (region, access) in inner.iter().flat_map(GraphAccesses::regions) {
            content
                .holds
                .push((Held::by(region, GraphHold::new)?, access));
        }
        content.inner = inner.map(Into::into);
        Ok(content)
    }

    /// Gives the work to the driver, and returns the node that now does it.
    ///
    /// # Safety
    ///
    /// The handles must be live ones of `context` that no other thread uses, a node must be of this
    /// work's kind, and the target must go on to hold the memory.
    pub(super) unsafe fn apply(
        &mut self,
        context: &Context,
        target: Target<'_>,
    ) -> Result<CUgraphNode> {
        let driver = context.driver();
        let declaration = driver.begin_declaration();
        if let Some(declaration) = &declaration {
            (self.uses.iter()).for_each(|&(region, access)| region.declare(declaration, access));
        }
        macro_rules! apply {
            ($add:ident $set:ident $update:ident, $parameters:expr $(, $context:expr)?) => {{
                let parameters = $parameters;
                // SAFETY: the caller's promise; the driver copies the parameters at once.
                unsafe {
                    match target {
                        Target::New(graph, after) => output(|node| {
                            driver.$add(node, graph, first_of(after), after.len(), parameters $(, $context)?)
                        }),
                        Target::Node(node) => driver.$set(node, parameters).map(|()| node),
                        Target::Executable(executable, node) => {
                            driver.$update(executable, node, parameters $(, $context)?).map(|()| node)
                        }
                    }
                }
            }};
        }
        match &mut self.raw {
            Raw::Empty => match target {
                // SAFETY: the caller's promise.
                Target::New(graph, after) => output(|node| unsafe {
                    driver.graph_add_empty_node(node, graph, first_of(after), after.len())
                }),
                Target::Node(node) | Target::Executable(_, node) => Ok(node),
            },
            Raw::Kernel {
                kernel,
                shape,
                arguments,
            } => {
                let (grid, block, shared_memory) = shape.to_raw()?;
                let launch = sys::CUDA_KERNEL_NODE_PARAMS_v1 {
                    func: kernel.as_raw(),
                    gridDimX: grid[0],
                    gridDimY: grid[1],
                    gridDimZ: grid[2],
                    blockDimX: block[0],
                    blockDimY: block[1],
                    blockDimZ: block[2],
                    sharedMemBytes: shared_memory,
                    kernelParams: arguments.as_mut_ptr(),
                    extra: null_mut(),
                };
                apply!(graph_add_kernel_node graph_kernel_node_set_params graph_exec_kernel_node_set_params, &launch)
            }
            Raw::Copy(copy) => {
                // If any device lacks concurrent access, a node must be told where managed memory is.
                if !context.all_devices_concurrent() {
                    for side in [&mut copy.srcMemoryType, &mut copy.dstMemoryType] {
                        if *side == sys::CU_MEMORYTYPE_UNIFIED {
                            *side = sys::CU_MEMORYTYPE_DEVICE;
                        }
                    }
                }
                apply!(graph_add_memcpy_node graph_memcpy_node_set_params graph_exec_memcpy_node_set_params, &**copy, context.as_raw())
            }
            Raw::Fill(fill) => {
                apply!(graph_add_memset_node graph_memset_node_set_params graph_exec_memset_node_set_params, &*fill, context.as_raw())
            }
            Raw::ValueBatch(operations, needs) => {
                context.require(Capabilities::GRAPH_STREAM_OPS | *needs)?;
                // The driver does not promise to take a new address, and the old flag would be let go.
                if needs.contains(Capabilities::STREAM_REDUCTIONS)
                    && matches!(target, Target::Executable(..))
                {
                    return Err(Error::invalid(
                        "an executable's reductions cannot be changed; change the graph and instantiate it",
                    ));
                }
                let batch = sys::CUDA_BATCH_MEM_OP_NODE_PARAMS {
                    ctx: context.as_raw(),
                    count: operations.len() as u32,
                    paramArray: operations.as_mut_ptr(),
                    flags: 0,
                };
                apply!(graph_add_batch_mem_op_node graph_batch_mem_op_node_set_params graph_exec_batch_mem_op_node_set_params, &batch)
            }
            Raw::Host(call) => {
                apply!(graph_add_host_node graph_host_node_set_params graph_exec_host_node_set_params, &call.to_raw())
            }
            Raw::RecordEvent(event) => {
                apply!(graph_add_event_record_node graph_event_record_node_set_event graph_exec_event_record_node_set_event, event.as_raw())
            }
            Raw::WaitEvent(event) => {
                apply!(graph_add_event_wait_node graph_event_wait_node_set_event graph_exec_event_wait_node_set_event, event.as_raw())
            }
            // SAFETY: the caller's promise.
            Raw::Child(child) => unsafe { child.apply(context, target) },
            // SAFETY: the caller's promise.
            Raw::Conditional(branching) => unsafe { branching.apply(context, target) },
        }
    }

    /// Whether a new node of this work needs [`complete`](Self::complete).
    pub(super) fn needs_completing(&self) -> bool {
        match &self.raw {
            Raw::Kernel { shape, .. } => shape.options != Options::default(),
            other => matches!(other, Raw::Conditional(_)),
        }
    }

    /// Gives a new node what the driver takes only once the node exists.
    ///
    /// # Safety
    ///
    /// `node` must come from [`apply`](Self::apply), in a graph that no other thread uses.
    pub(super) unsafe fn complete(&self, context: &Context, node: CUgraphNode) -> Result<()> {
        match &self.raw {
            // SAFETY: the caller's promise; the driver copies each value at once.
            Raw::Kernel { shape, .. } => shape.options.to_raw().iter().try_for_each(|it| unsafe {
                (context.driver()).graph_kernel_node_set_attribute(node, it.id, &it.value)
            }),
            // SAFETY: the caller's promise.
            Raw::Conditional(branching) => unsafe { branching.fill_bodies(context) },
            _ => Ok(()),
        }
    }
}

/// The driver wants null for a list without entries.
pub(super) fn first_of(nodes: &[CUgraphNode]) -> *const CUgraphNode {
    match nodes {
        [] => std::ptr::null(),
        _ => nodes.as_ptr(),
    }
}

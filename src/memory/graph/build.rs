//! Adding nodes to a graph, and changing them.

use super::plan::{Holds, NodeKind, Step};
use super::work::Target;
use super::{Graph, Node, Work};
use crate::driver::output;
use crate::sys::{CUgraph, CUgraphNode, Handle};
use crate::{Driver, Result};
use std::ptr::null_mut;

impl Graph {
    /// Adds a node that does `work` once the nodes in `after` are complete.
    ///
    /// It also follows all captured work, and every earlier node with which it shares bytes that
    /// either writes: the graph adds those edges itself, so it computes what a stream would.
    pub fn add(&mut self, after: &[Node], work: Work<'_>) -> Result<Node> {
        let context = self.context().clone();
        let holds = (self.plan).hold(&context, self.plan.steps.len(), &work.uses)?;
        self.plan.note_untracked(&work.uses);
        // SAFETY: the handles are this graph's, and its plan gets the memory.
        self.push(after, work.kind(), holds, |_, graph, after| unsafe {
            work.apply(&context, Target::New(graph, after))
        })
    }

    /// Replaces what `node` does with `work` of the same kind. Existing executables do not change.
    ///
    /// The edges stay as they are, so work that would race with another node is refused.
    #[doc(
        alias = "cuGraphKernelNodeSetParams",
        alias = "cuGraphMemcpyNodeSetParams",
        alias = "cuGraphMemsetNodeSetParams",
        alias = "cuGraphBatchMemOpNodeSetParams"
    )]
    pub fn set(&mut self, node: Node, work: Work<'_>) -> Result<()> {
        let holds = self.plan.hold(self.context(), node.position, &work.uses)?;
        self.plan.check_change(node, work.kind(), &holds)?;
        self.plan.note_untracked(&work.uses);
        let target = Target::Node(node.as_raw());
        // SAFETY: the node is this graph's and of the work's kind, and its step gets the memory.
        (self.template).edit(|_, _| unsafe { work.apply(self.context(), target) })?;
        self.plan.steps[node.position].holds = holds;
        Ok(())
    }

    /// Adds the node that `make` creates, given its dependencies.
    pub(super) fn push(
        &mut self,
        after: &[Node],
        kind: NodeKind,
        holds: Holds,
        make: impl FnOnce(&Driver, CUgraph, &[CUgraphNode]) -> Result<CUgraphNode>,
    ) -> Result<Node> {
        let (position, plan) = (self.plan.steps.len(), &mut self.plan);
        let named = (after.iter()).map(|&node| plan.step(node).map(|_| node.position));
        let after = plan.dependencies(position, named.collect::<Result<_>>()?, &holds);
        let raw = Handle(self.template.edit(|driver, graph| {
            let mut earlier: Vec<_> = after.iter().map(|&at| plan.steps[at].raw.get()).collect();
            if earlier.is_empty() && plan.captured.is_some() {
                // SAFETY: the graph is alive, and this thread has its turn.
                earlier = unsafe { nodes_of(driver, graph) }?;
                earlier.retain(|&node| plan.steps.iter().all(|step| step.raw.get() != node));
            }
            make(driver, graph, &earlier)
        })?);
        plan.steps.push(Step {
            raw,
            kind,
            after,
            holds,
        });
        Ok(Node {
            graph: plan.id,
            position,
            raw,
        })
    }
}

/// # Safety
///
/// `graph` must be alive, and no other thread may use it.
unsafe fn nodes_of(driver: &Driver, graph: CUgraph) -> Result<Vec<CUgraphNode>> {
    // SAFETY: without a list, the call writes one count.
    let mut count = output(|count| unsafe { driver.graph_get_nodes(graph, null_mut(), count) })?;
    let mut nodes = vec![null_mut(); count];
    if count > 0 {
        // SAFETY: the list has room for `count` nodes.
        unsafe { driver.graph_get_nodes(graph, nodes.as_mut_ptr(), &mut count) }?;
    }
    Ok(nodes)
}

//! Adding nodes to a graph, and changing their work.

use super::apply::Target;
use super::plan::{Content, Step};
use super::{Graph, Node, NodeKind, Work};
use crate::launch::AccessWindow;
use crate::sys::{self, CUgraph, CUgraphNode, Handle};
use crate::{Driver, Result};

impl Graph {
    /// Adds a node that does `work` once the nodes in `after` are complete.
    ///
    /// It also follows all captured work, and every earlier node with which it shares bytes that
    /// either writes: the graph adds those edges itself, so it computes what a stream would.
    ///
    /// # Errors
    ///
    /// Besides the module's [errors](super#errors):
    ///
    /// - [`Unreachable`](crate::ErrorKind::Unreachable) if the graph's device may not use the memory in that
    ///   way;
    /// - [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for memory that is only borrowed, and for a
    ///   [`GraphBuffer`](super::GraphBuffer) that is another graph's or is freed by then;
    /// - [`Capture`](crate::ErrorKind::Capture) for memory that was allocated in a capture which is still under
    ///   way.
    pub fn add(&mut self, after: &[Node], mut work: Work<'_>) -> Result<Node> {
        let context = self.context().clone();
        let content = work.content(&self.plan, &context, self.plan.steps.len())?;
        self.plan.note_untracked(&work.uses);
        // SAFETY: the handles are this graph's, and its plan gets the memory.
        let node = self.push(after, work.kind(), content, |_, graph, after| unsafe {
            work.apply(&context, Target::New(graph, after))
        })?;
        if let Some(index) = work.condition_index() {
            self.plan.conditions[index] = true;
        }
        if work.needs_completing() {
            // SAFETY: the node is new, and this thread has the graph's turn.
            let completed =
                (self.template).edit(|_, _| unsafe { work.complete(&context, node.as_raw()) });
            completed.inspect_err(|_| self.plan.is_damaged |= self.destroy_step(node).is_err())?;
        }
        Ok(node)
    }

    /// Replaces what `node` does with `work` of the same kind. Existing executables do not change.
    ///
    /// The edges stay as they are, so work that would race with another node is refused. A kernel keeps
    /// its clusters, and whether it is cooperative. Replacing a child graph needs
    /// [`GRAPH_CHILD_REPLACEMENT`](crate::Capabilities::GRAPH_CHILD_REPLACEMENT).
    ///
    /// It fails as [`add`](Self::add) does, and with [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for
    /// a change that it refuses.
    #[doc(
        alias = "cuGraphKernelNodeSetParams",
        alias = "cuGraphMemcpyNodeSetParams",
        alias = "cuGraphMemsetNodeSetParams",
        alias = "cuGraphBatchMemOpNodeSetParams",
        alias = "cuGraphHostNodeSetParams",
        alias = "cuGraphEventRecordNodeSetEvent",
        alias = "cuGraphEventWaitNodeSetEvent",
        alias = "cuGraphNodeSetParams",
        alias = "cuGraphKernelNodeSetAttribute"
    )]
    pub fn set(&mut self, node: Node, mut work: Work<'_>) -> Result<()> {
        let old_window = self.plan.step(node)?.content.options.window;
        let content = work.content(&self.plan, self.context(), node.position)?;
        self.plan.check_change(node, work.kind(), &content)?;
        self.plan.note_untracked(&work.uses);
        let (window, raw) = (content.options.window, node.as_raw());
        if window != old_window {
            let (which, value) = (
                sys::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
                AccessWindow::to_raw(window),
            );
            // SAFETY: the node is a kernel of this graph, and a window makes nothing touch memory.
            (self.template).edit(|driver, _| unsafe {
                driver.graph_kernel_node_set_attribute(raw, which, &value)
            })?;
            self.plan.steps[node.position].content.options.window = window;
        }
        // SAFETY: the node is this graph's and of the work's kind, and its step gets the memory.
        (self.template).edit(|_, _| unsafe { work.apply(self.context(), Target::Node(raw)) })?;
        self.plan.steps[node.position].content = content;
        Ok(())
    }

    /// Adds the node that `make` creates, given its dependencies.
    pub(super) fn push(
        &mut self,
        after: &[Node],
        kind: NodeKind,
        content: Content,
        make: impl FnOnce(&Driver, CUgraph, &[CUgraphNode]) -> Result<CUgraphNode>,
    ) -> Result<Node> {
        let (position, mut named) = (self.plan.steps.len(), Vec::new());
        for &node in after {
            named.extend(self.plan.find(node)?.map(|_| node.position));
        }
        let after = self.plan.dependencies(position, named, &content.holds);
        let earlier = match after.is_empty() {
            true => self.captured_nodes()?,
            false => after
                .iter()
                .map(|&at| self.plan.steps[at].raw.get())
                .collect(),
        };
        let raw = Handle(
            self.template
                .edit(|driver, graph| make(driver, graph, &earlier))?,
        );
        let follows_captured = after.is_empty();
        self.plan.steps.push(Step {
            raw,
            kind,
            after,
            follows_captured,
            is_removed: false,
            content,
        });
        Ok(Node {
            graph: self.plan.id,
            position,
            raw,
        })
    }
}

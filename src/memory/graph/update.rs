//! Changing an executable, which is cheaper than instantiating another.

use super::apply::Target;
use super::{Executable, Graph, Node, Template, Work};
use crate::{Capabilities, Error, ErrorKind, Result, sys};
use std::{ptr::null_mut, sync::OnceLock};

const TOO_DIFFERENT: &str =
    "the graph differs in more than parameters that can be updated; instantiate it instead";

pub(super) fn explain(error: Error) -> Error {
    match error.has_status(sys::CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) {
        true => error
            .with_kind(ErrorKind::InvalidArgument)
            .context(TOO_DIFFERENT),
        false => error,
    }
}

impl Executable {
    /// As [`Graph::set`], for later launches of this executable alone. `node` is one of the graph
    /// that it was instantiated from.
    ///
    /// The driver allows less here: a copy must be and stay one-dimensional, memory must stay of
    /// the same kind and context, a fill may have to keep its size, stream operations their kinds, and a
    /// kernel its access window. A child graph is as for [`update`](Self::update), and needs
    /// [`Capabilities::GRAPH_CHILD_UPDATE`].
    ///
    /// A change that it does not allow gives [`InvalidArgument`](ErrorKind::InvalidArgument).
    #[doc(
        alias = "cuGraphExecKernelNodeSetParams",
        alias = "cuGraphExecMemcpyNodeSetParams",
        alias = "cuGraphExecMemsetNodeSetParams",
        alias = "cuGraphExecBatchMemOpNodeSetParams",
        alias = "cuGraphExecHostNodeSetParams",
        alias = "cuGraphExecChildGraphNodeSetParams",
        alias = "cuGraphExecEventRecordNodeSetEvent",
        alias = "cuGraphExecEventWaitNodeSetEvent"
    )]
    pub fn set(&mut self, node: Node, mut work: Work<'_>) -> Result<()> {
        let window = self.plan.step(node)?.content.options.window;
        let content = work.content(&self.plan, self.context(), node.position)?;
        self.plan.check_change(node, work.kind(), &content)?;
        if content.options.window != window {
            return Err(Error::invalid(
                "an executable's kernel keeps its access window; change the graph, and `update`",
            ));
        }
        self.plan.note_untracked(&work.uses);
        let target = Target::Executable(self.as_raw(), node.as_raw());
        // SAFETY: the node is the template's and of the work's kind, and its step gets the memory.
        (self.template()?).call(|_, _| unsafe { work.apply(self.context(), target) })?;
        self.forget_claims();
        self.plan.steps[node.position].content = content;
        Ok(())
    }

    /// Makes later launches do the work of `graph`, which is cheaper than instantiating that.
    ///
    /// `graph` must have been captured or built in the same way, with other parameters within the
    /// limits of [`set`](Self::set). If either has allocation nodes or conditions, it must be the executable's
    /// own graph. Otherwise this gives [`InvalidArgument`](ErrorKind::InvalidArgument) and changes nothing.
    #[doc(alias = "cuGraphExecUpdate", alias = "cudaGraphExecUpdate")]
    pub fn update(&mut self, graph: &Graph) -> Result<()> {
        graph.plan.check_intact()?;
        let is_unique = self.plan.uniqueness().or(graph.plan.uniqueness()).is_some();
        if graph.context() != self.context()
            || is_unique && self.plan.id != graph.plan.id
            || !self.plan.is_like(&graph.plan)
        {
            return Err(Error::invalid(TOO_DIFFERENT));
        }
        // SAFETY: both handles are alive, and the call writes a node and a reason.
        let updated = graph.template.call(|driver, graph| unsafe {
            driver.graph_exec_update(self.as_raw(), graph, &mut null_mut(), &mut 0)
        });
        updated.map_err(explain)?;
        self.forget_claims();
        // A destructor may panic, so the old work is dropped only once all the new is held.
        let mut new = self.plan.clone();
        new.captured.clone_from(&graph.plan.captured);
        for (step, other) in new.steps.iter_mut().zip(&graph.plan.steps) {
            step.content.clone_from(&other.content);
        }
        new.has_untracked_views |= graph.plan.has_untracked_views;
        drop(std::mem::replace(&mut self.plan, new));
        Ok(())
    }

    /// Makes later launches skip a kernel, copy or fill, or run it again. `node` is one of the graph
    /// that this was instantiated from, and may be a captured one. Its memory stays held and ordered.
    ///
    /// It needs [`Capabilities::GRAPH_NODE_ENABLING`]. Any other kind of node gives
    /// [`InvalidArgument`](ErrorKind::InvalidArgument).
    #[doc(alias = "cuGraphNodeSetEnabled")]
    pub fn set_enabled(&mut self, node: Node, is_enabled: bool) -> Result<()> {
        self.check_can_enable(node)?;
        // SAFETY: the executable is alive, and the node is its template's.
        let set = (self.template()?).call(|driver, _| unsafe {
            driver.graph_node_set_enabled(self.as_raw(), node.as_raw(), is_enabled.into())
        });
        set.map_err(|error| match error.kind() {
            ErrorKind::InvalidArgument => {
                error.context("only kernels, copies and fills can be disabled")
            }
            _ => error,
        })?;
        if !is_enabled && !self.plan.may_skip_nodes {
            self.forget_claims();
            self.plan.may_skip_nodes = true;
        }
        Ok(())
    }

    /// Whether launches run `node`; see [`set_enabled`](Self::set_enabled).
    #[doc(alias = "cuGraphNodeGetEnabled")]
    pub fn is_enabled(&self, node: Node) -> Result<bool> {
        self.check_can_enable(node)?;
        let template = self.template()?;
        let answer = self.ask(|_, answer| {
            // SAFETY: the executable is alive, the node is its template's, and the call writes one integer.
            template.call(|driver, _| unsafe {
                driver.graph_node_get_enabled(self.as_raw(), node.as_raw(), answer)
            })
        })?;
        Ok(answer != 0)
    }

    fn check_can_enable(&self, node: Node) -> Result<()> {
        self.context().require(Capabilities::GRAPH_NODE_ENABLING)?;
        self.plan.find(node).map(drop)
    }

    /// Call it after a change, so that the next launch registers its uses of memory afresh. The plan still
    /// holds all that memory, so this frees nothing.
    fn forget_claims(&mut self) {
        (self.edits, self.uses) = (None, OnceLock::new());
    }

    fn template(&self) -> Result<&Template> {
        self.template.as_deref().ok_or_else(|| {
            Error::invalid("the executable was made by other code; use `update` to change it")
        })
    }
}

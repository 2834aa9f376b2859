//! A graph made ready to run.

use super::plan::{NodeKind, Plan};
use super::work::Target;
use super::{Graph, Node, Template, Work};
use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::sync::{Mutex, rank};
use crate::sys::{self, CUgraphExec, Function};
use crate::track::{GraphAccesses, StandingUses};
use crate::{Context, Driver, Error, ErrorKind, Rejected, Result};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::{fmt, ptr::null_mut};

/// A [`Graph`] that is ready to launch. It keeps the memory and the modules that it uses alive.
///
/// Changing or dropping it does not affect launches that are already queued.
pub struct Executable {
    handle: Owned<CUgraphExec>,
    /// The driver does not guard an executable against two threads.
    pub(super) turn: Mutex<(), { rank::EXECUTABLE }>,
    /// None if it was made by other code.
    pub(super) template: Option<Arc<Template>>,
    /// The template's count of edits when this was made from it; none once this has been changed.
    pub(super) edits: Option<u64>,
    pub(super) plan: Box<Plan>,
    /// The plan's, claimed by the first launch after a change.
    pub(super) uses: OnceLock<Box<StandingUses>>,
}

impl Graph {
    /// Prepares the graph, as it is now, for launching.
    ///
    /// A graph that allocates must free all that memory, and has one executable at a time.
    #[doc(alias = "cuGraphInstantiate", alias = "cuGraphInstantiateWithFlags")]
    pub fn instantiate(&self) -> Result<Executable> {
        if self.plan.count(NodeKind::Allocation) != self.plan.count(NodeKind::Free) {
            return Err(Error::invalid(
                "the graph allocates memory that it never frees; add a `free` for each `alloc`",
            ));
        }
        if self.plan.allocates() && Arc::strong_count(&self.template) > 1 {
            return Err(Error::new(
                ErrorKind::InUse,
                "a graph that allocates has one executable at a time; drop the other first",
            ));
        }
        let raw = self.template.call(|driver, graph| {
            // SAFETY: the graph is alive, and either call writes one handle.
            output(|raw| unsafe {
                if driver.has(Function::graph_instantiate_with_flags) {
                    driver.graph_instantiate_with_flags(raw, graph, 0)
                } else {
                    driver.graph_instantiate(raw, graph, null_mut(), null_mut(), 0)
                }
            })
        })?;
        // SAFETY: the executable is new.
        let mut executable = unsafe { Executable::from_raw(self.context(), raw) };
        executable.template = Some(self.template.clone());
        executable.edits = Some(self.template.edits.load(Relaxed));
        executable.plan = self.plan.clone();
        Ok(executable)
    }
}

impl Executable {
    /// As [`Graph::set`], for later launches of this executable alone. `node` is one of the graph
    /// that it was instantiated from.
    ///
    /// The driver allows less here: a copy must be and stay one-dimensional, memory must stay of
    /// the same kind and context, a fill may have to keep its size, and stream operations their kinds.
    #[doc(
        alias = "cuGraphExecKernelNodeSetParams",
        alias = "cuGraphExecMemcpyNodeSetParams",
        alias = "cuGraphExecMemsetNodeSetParams",
        alias = "cuGraphExecBatchMemOpNodeSetParams"
    )]
    pub fn set(&mut self, node: Node, work: Work<'_>) -> Result<()> {
        let holds = self.plan.hold(self.context(), node.position, &work.uses)?;
        self.plan.check_change(node, work.kind(), &holds)?;
        self.plan.note_untracked(&work.uses);
        let target = Target::Executable(self.as_raw(), node.as_raw());
        // SAFETY: the node is the template's and of the work's kind, and its step gets the memory.
        (self.template()?).call(|_, _| unsafe { work.apply(self.context(), target) })?;
        self.plan.steps[node.position].holds = holds;
        (self.edits, self.uses) = (None, OnceLock::new());
        Ok(())
    }

    /// Makes later launches do the work of `graph`, which is cheaper than instantiating that.
    ///
    /// `graph` must have been captured or built in the same way, with other parameters within the
    /// limits of [`set`](Self::set). If either allocates, it must be the executable's own graph.
    /// Otherwise this gives [`InvalidArgument`](ErrorKind::InvalidArgument) and changes nothing.
    #[doc(alias = "cuGraphExecUpdate", alias = "cudaGraphExecUpdate")]
    pub fn update(&mut self, graph: &Graph) -> Result<()> {
        const ADVICE: &str =
            "the graph differs in more than parameters that can be updated; instantiate it instead";
        let foreign_memory =
            self.plan.id != graph.plan.id && (self.plan.allocates() || graph.plan.allocates());
        if graph.context() != self.context() || foreign_memory || !self.plan.is_like(&graph.plan) {
            return Err(Error::invalid(ADVICE));
        }
        // SAFETY: both handles are alive, and the call writes a node and a reason.
        let updated = graph.template.call(|driver, graph| unsafe {
            driver.graph_exec_update(self.as_raw(), graph, &mut null_mut(), &mut 0)
        });
        updated.map_err(|error| {
            match error.has_status(sys::CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) {
                true => error.with_kind(ErrorKind::InvalidArgument).context(ADVICE),
                false => error,
            }
        })?;
        self.plan.captured.clone_from(&graph.plan.captured);
        for (step, new) in self.plan.steps.iter_mut().zip(&graph.plan.steps) {
            step.holds.clone_from(&new.holds);
        }
        self.plan.has_untracked_views |= graph.plan.has_untracked_views;
        (self.edits, self.uses) = (None, OnceLock::new());
        Ok(())
    }

    fn template(&self) -> Result<&Template> {
        self.template.as_deref().ok_or_else(|| {
            Error::invalid("the executable was made by other code; use `update` to change it")
        })
    }

    /// Takes over an executable, to destroy it on drop. It counts as that of a captured graph, but
    /// the memory that it uses is neither kept alive nor ordered.
    ///
    /// # Safety
    ///
    /// `raw` must be a live executable of `context`, which nothing else uses or destroys.
    pub unsafe fn from_raw(context: &Context, raw: CUgraphExec) -> Self {
        Self {
            // SAFETY: the caller hands the executable over.
            handle: unsafe { Owned::new(context, raw, Some(Driver::graph_exec_destroy)) },
            turn: Mutex::new(()),
            template: None,
            edits: None,
            plan: Plan::new(Some(GraphAccesses::unknown())).into(),
            uses: OnceLock::new(),
        }
    }

    /// The context that the executable belongs to.
    pub fn context(&self) -> &Context {
        self.handle.context()
    }

    /// The driver's handle, valid while the executable lives.
    pub fn as_raw(&self) -> CUgraphExec {
        self.handle.get()
    }

    /// Gives up ownership: the caller destroys the handle, and keeps its context and the memory
    /// that it uses alive. Its pool never ends.
    pub fn into_raw(mut self) -> CUgraphExec {
        self.plan.leak_pools();
        self.handle.disown()
    }

    /// Destroys the executable as dropping it would, but reports errors.
    #[doc(alias = "cuGraphExecDestroy")]
    pub fn destroy(self) -> Result<(), Rejected<Self>> {
        attempt(self, |executable| executable.handle.destroy())
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Executable").field(&self.as_raw()).finish()
    }
}

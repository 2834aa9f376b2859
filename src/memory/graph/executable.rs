//! A graph made ready to run.

use super::plan::{NodeKind, Plan};
use super::work::Target;
use super::{Graph, Node, Template, Work};
use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::sync::{Mutex, lock, rank};
use crate::sys::{self, CUgraphExec, Function};
use crate::track::{GraphAccesses, StandingUses, User};
use crate::{Context, Driver, Error, ErrorKind, Rejected, Result, Stream};
use std::sync::{Arc, OnceLock};
use std::{fmt, ptr::null_mut};

/// A [`Graph`] that is ready to launch. It keeps the memory and the modules that it uses alive.
///
/// Changing or dropping it does not affect launches that are already queued.
pub struct Executable {
    handle: Owned<CUgraphExec>,
    /// The driver does not guard an executable against two threads.
    turn: Mutex<(), { rank::EXECUTABLE }>,
    /// None if it was made by other code.
    template: Option<Arc<Template>>,
    plan: Box<Plan>,
    /// The plan's, claimed by the first launch after a change.
    uses: OnceLock<StandingUses>,
}

impl Graph {
    /// Prepares the graph, as it is now, for launching.
    ///
    /// A graph that allocates must free all that memory, and has one executable at a time.
    #[doc(alias = "cuGraphInstantiate", alias = "cuGraphInstantiateWithFlags")]
    pub fn instantiate(&self) -> Result<Executable> {
        let allocations = self.plan.count(NodeKind::Allocation);
        if allocations != self.plan.count(NodeKind::Free) {
            return Err(Error::invalid(
                "the graph allocates memory that it never frees; add a `free` for each `alloc`",
            ));
        }
        if allocations > 0 && Arc::strong_count(&self.template) > 1 {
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
        *executable.plan = self.plan.clone();
        Ok(executable)
    }
}

impl Executable {
    /// Queues the work on `stream`, ordered with all other use of its memory, and returns at once.
    ///
    /// Launches of one executable run one after another, whatever their streams. After the first, a
    /// launch costs the same for any number of buffers, plus a little for each that other work has
    /// used in conflict with the graph since the last.
    ///
    /// # Safety
    ///
    /// A graph holds its memory without borrowing it, so the compiler cannot see this use:
    ///
    /// - No host slice may be alive of memory that the graph writes, and no mutable one of memory
    ///   that it reads. Without concurrent managed access, none at all of its managed memory.
    /// - No other thread may use the memory during this call, unless both only read it.
    /// - What was promised for each kernel and each untracked view must hold for this launch too.
    #[doc(alias = "cuGraphLaunch", alias = "cudaGraphLaunch")]
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        if stream.context() != self.context() {
            return Err(Error::invalid(
                "the graph belongs to another context than the stream; make it there too",
            ));
        }
        if stream.is_capturing() {
            stream.check_usable()?;
        }
        let launch = || {
            let _relaxed = self.context().driver().relaxed_if_shared()?;
            let _turn = lock(&self.turn);
            // SAFETY: the memory is ordered and kept alive by its claims; the caller vouches for the rest.
            stream.call_in_turn(|driver, stream| unsafe {
                driver.graph_launch(self.as_raw(), stream)
            })
        };
        stream.submit_as(User::Graph, |q| {
            let claim = || StandingUses::new(self.plan.uses(), self.context());
            // SAFETY: the caller has no slice on loan.
            unsafe { self.uses.get_or_init(claim).launch(q, launch) }
        })
    }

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
        let target = Target::Executable(self.as_raw(), node.as_raw());
        // SAFETY: the node is the template's and of the work's kind, and its step gets the memory.
        (self.template()?).call(|_, _| unsafe { work.apply(self.context(), target) })?;
        self.plan.steps[node.position].holds = holds;
        self.uses.take();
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
            self.plan.id != graph.plan.id && self.plan.count(NodeKind::Allocation) > 0;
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
        self.uses.take();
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
            plan: Plan::new(Some(GraphAccesses::default())).into(),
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
    /// that it uses alive.
    pub fn into_raw(mut self) -> CUgraphExec {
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

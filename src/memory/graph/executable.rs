//! A graph made ready to run.

use super::outputs::Output;
use super::plan::Plan;
use super::{Graph, Template};
use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::sync::{Mutex, rank};
use crate::sys::{self, CUgraphExec, Function};
use crate::track::{GraphAccesses, StandingUses};
use crate::{Capabilities, Context, Driver, Error, ErrorKind, Rejected, Result};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::{fmt, ptr::null_mut};

/// A [`Graph`] that is ready to launch. It keeps the memory and the modules that it uses alive.
///
/// Changing or dropping it does not affect launches that are already queued. No method waits for the GPU, but
/// letting go of memory [may](super#waiting). The module lists the common [errors](super#errors).
///
/// ```
/// use cudamem::memory::{device, graph::Loan};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let mut values = device::alloc::<u32>(&stream, 4)?;
/// let mut executable = stream.capture(|stream| stream.fill(&mut values, 1))?.instantiate()?;
/// executable.replay(&stream, [Loan::write(&mut values)])?;
/// assert_eq!(stream.to_vec(&values)?, [1; 4]);
///
/// executable.update(&stream.capture(|stream| stream.fill(&mut values, 2))?)?;
/// executable.replay(&stream, [Loan::write(&mut values)])?;
/// assert_eq!(stream.to_vec(&values)?, [2; 4]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Executable {
    handle: Owned<CUgraphExec>,
    /// The driver does not guard an executable against two threads.
    pub(super) turn: Mutex<(), { rank::EXECUTABLE }>,
    /// None if it was made by other code.
    pub(super) template: Option<Arc<Template>>,
    /// The template's count of edits when this was made from it; none once this has been changed.
    pub(super) edits: Option<u64>,
    pub(super) plan: Box<Plan>,
    /// The plan's uses of memory, registered with each buffer so that a launch need not visit them all. The
    /// first launch after a change makes them.
    pub(super) uses: OnceLock<Box<StandingUses>>,
    /// Its allocations that have no free.
    pub(super) outputs: Box<[Output]>,
    pub(super) flags: InstantiateFlags,
}

bitflags::bitflags! {
    /// How an [`Executable`] behaves.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[doc(alias = "CUgraphInstantiate_flags")]
    pub struct InstantiateFlags: u32 {
        /// A launch first frees what the last one allocated and nobody has [taken](Executable::take).
        /// It needs [`Capabilities::GRAPH_MEMORY`].
        const AUTO_FREE_ON_LAUNCH = sys::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        /// A kernel can launch it by its [handle](Executable::as_raw), once it is [uploaded](Executable::upload).
        /// Such a launch is not ordered with other use of its memory. It needs [`Capabilities::GRAPH_FLAGS`].
        const DEVICE_LAUNCH = sys::CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
        /// Its kernels have the priority of the stream that they were captured on, and not that of the
        /// launch. It needs [`Capabilities::GRAPH_NODE_PRIORITIES`].
        const NODE_PRIORITIES = sys::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
    }
}

impl InstantiateFlags {
    fn needs(self) -> Capabilities {
        let mut needs = Capabilities::empty();
        needs.set(
            Capabilities::GRAPH_MEMORY,
            self.contains(Self::AUTO_FREE_ON_LAUNCH),
        );
        needs.set(
            Capabilities::GRAPH_FLAGS,
            self.contains(Self::DEVICE_LAUNCH),
        );
        needs.set(
            Capabilities::GRAPH_NODE_PRIORITIES,
            self.contains(Self::NODE_PRIORITIES),
        );
        needs
    }
}

impl Graph {
    /// Prepares the graph, as it is now, for launching.
    ///
    /// A graph with allocation nodes or conditions has one executable at a time; a second gives
    /// [`InUse`](ErrorKind::InUse). A condition that no node tests gives
    /// [`InvalidArgument`](ErrorKind::InvalidArgument).
    #[doc(alias = "cuGraphInstantiate")]
    pub fn instantiate(&self) -> Result<Executable> {
        self.instantiate_with(InstantiateFlags::empty())
    }

    /// As [`instantiate`](Self::instantiate), with other behaviour.
    #[doc(alias = "cuGraphInstantiateWithFlags")]
    pub fn instantiate_with(&self, flags: InstantiateFlags) -> Result<Executable> {
        self.context().require(flags.needs())?;
        self.plan.check_intact()?;
        if self.plan.conditions.contains(&false) {
            return Err(Error::invalid(
                "the graph has a condition that no node tests; add that node",
            ));
        }
        if let Some(parts) = self
            .plan
            .uniqueness()
            .filter(|_| Arc::strong_count(&self.template) > 1)
        {
            return Err(Error::new(
                ErrorKind::InUse,
                format_args!(
                    "a graph with {parts} has one executable at a time; drop the other first"
                ),
            ));
        }
        let raw = self.template.call(|driver, graph| {
            // SAFETY: the graph is alive, and either call writes one handle.
            output(|raw| unsafe {
                if driver.has(Function::graph_instantiate_with_flags) {
                    driver.graph_instantiate_with_flags(raw, graph, flags.bits().into())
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
        (executable.outputs, executable.flags) = (Output::all_of(&self.plan), flags);
        Ok(executable)
    }
}

impl Executable {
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
            outputs: Box::default(),
            flags: InstantiateFlags::empty(),
        }
    }

    /// The flags that it was instantiated with. It needs [`Capabilities::GRAPH_FLAGS`].
    ///
    /// Driver 580 does not report [`NODE_PRIORITIES`](InstantiateFlags::NODE_PRIORITIES), so an
    /// executable from [`from_raw`](Self::from_raw) may lack that one.
    #[doc(alias = "cuGraphExecGetFlags")]
    pub fn flags(&self) -> Result<InstantiateFlags> {
        self.context().require(Capabilities::GRAPH_FLAGS)?;
        let unreported = self.flags & InstantiateFlags::NODE_PRIORITIES;
        // SAFETY: the executable is alive, and the call writes one set of flags.
        self.ask(|driver, flags| unsafe { driver.graph_exec_get_flags(self.as_raw(), flags) })
            .map(|flags| InstantiateFlags::from_bits_truncate(flags as u32) | unreported)
    }

    /// The number by which profilers name it. It needs [`Capabilities::GRAPH_IDS`].
    #[doc(alias = "cuGraphExecGetId")]
    pub fn id(&self) -> Result<u32> {
        self.context().require(Capabilities::GRAPH_IDS)?;
        // SAFETY: the executable is alive, and the call writes one integer.
        self.ask(|driver, id| unsafe { driver.graph_exec_get_id(self.as_raw(), id) })
    }

    pub(super) fn ask<T: Default>(
        &self,
        get: impl FnOnce(&Driver, *mut T) -> Result<()>,
    ) -> Result<T> {
        self.context().call(|driver| {
            let _turn = crate::sync::lock(&self.turn);
            output(|answer| get(driver, answer))
        })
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
    /// that it uses alive. Its pool, closures and events are never dropped.
    pub fn into_raw(mut self) -> CUgraphExec {
        self.plan.leak_what_only_we_can_keep();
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

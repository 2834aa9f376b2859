//! Graphs: work that is described once and launched often.
//!
//! Choose a graph when the same short pieces of work run again and again on the same memory, so that queueing
//! them costs more than running them. For work that runs once, use a [`Stream`](crate::Stream).
//!
//! | To | Use |
//! |---|---|
//! | record a [`Graph`] from ordinary calls, allocations among them | [`Stream::capture`](crate::Stream::capture), or a [`Capture`] |
//! | let several captures share their temporaries | [`GraphPool`] |
//! | build one from pieces of [`Work`], which can later be replaced | [`Graph::add`] |
//! | give it memory of its own | [`Graph::alloc`] |
//! | branch or loop on the GPU | [`Condition`] |
//! | run it | [`Graph::instantiate`], then [`Executable::replay`] or, with kernels, [`Executable::launch`] |
//!
//! ```
//! use cudamem::memory::{device, graph::{Graph, Loan, Work}};
//! # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let mut first = device::alloc::<u32>(&stream, 4)?;
//! let mut second = device::alloc::<u32>(&stream, 4)?;
//! let mut graph = Graph::new(&stream)?;
//! let fill = graph.add(&[], Work::fill(&mut first, 7)?)?;
//! graph.add(&[fill], Work::copy(&mut second, &first)?)?;
//! let executable = graph.instantiate()?;
//! executable.replay(&stream, [Loan::write(&mut first), Loan::write(&mut second)])?;
//! assert_eq!(stream.to_vec(&second)?, [7; 4]);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Capturing, building, changing and launching do not wait for the GPU. Dropping a graph or an executable, or
//! replacing or removing a node, lets go of what that held. If it was the last holder, it
//! [waits](crate::memory::Buffer#waiting) as dropping those buffers would, and for the launches that use a
//! closure or an event.
//!
//! # Errors
//!
//! | Kind | When |
//! |---|---|
//! | [`InvalidArgument`](ErrorKind::InvalidArgument) | A node is removed, or another graph's; a captured node is to be changed; a stream, kernel or inner graph is of another context; an edit is refused |
//! | [`Unsupported`](ErrorKind::Unsupported) | The driver lacks a capability that the call or the work names |
//! | [`Capture`](ErrorKind::Capture) | A [capture](Capture) cannot record the call, or the stream is in one already |
//! | [`InUse`](ErrorKind::InUse) | An executable still needs the graph, or the buffer of an earlier launch is still alive |
//! | [`OutOfMemory`](ErrorKind::OutOfMemory) | The driver has no room for the graph or its allocations |
//!
//! Launching also has the errors of all work that is queued on a [`Stream`](crate::Stream).

mod apply;
mod build;
mod capture;
mod condition;
mod edges;
mod edit;
mod executable;
mod host;
mod inspect;
mod launch;
mod nested;
mod node;
mod outputs;
mod owned_memory;
mod parameters;
mod plan;
mod retained;
mod update;
mod work;

pub use crate::stream::{Capturing, GraphPool, PoolEvent, Serving};
pub use capture::Capture;
pub use condition::Condition;
pub use executable::{Executable, InstantiateFlags};
pub use launch::Loan;
pub use node::{Node, NodeKind};
pub use owned_memory::{GraphBuffer, reset_peaks, statistics, trim};
pub use parameters::Parameters;
pub use work::Work;

use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::sync::{Mutex, lock};
use crate::sys::CUgraph;
use crate::track::GraphAccesses;
use crate::{AsContext, Context, Driver, Error, ErrorKind, Rejected, Result};
use plan::Plan;
use std::sync::atomic::AtomicU64;
use std::{collections::HashMap, fmt, sync::Arc};

/// A description of GPU work. It keeps the memory and the modules that the work uses alive, so
/// freeing them by hand gives [`InUse`](ErrorKind::InUse), and dropping them frees them later.
///
/// No method waits for the GPU, but letting go of memory [may](self#waiting). The module lists the common
/// [errors](self#errors); what a method "refuses" gives [`InvalidArgument`](ErrorKind::InvalidArgument).
///
/// ```
/// use cudamem::memory::{device, graph::{Graph, Work}};
///
/// let device = cudamem::Driver::from_env()?.device(0)?;
/// let (mut first, mut second) = (device::alloc::<u8>(&device, 4)?, device::alloc::<u8>(&device, 4)?);
/// let mut graph = Graph::new(&device)?;
/// let fill = graph.add(&[], Work::fill(&mut first, 7)?)?;
/// let copy = graph.add(&[], Work::copy(&mut second, &first)?)?;
/// assert_eq!(graph.edges()?, [(fill, copy)]); // because the copy reads what the fill writes
/// # Ok::<(), cudamem::Error>(())
/// ```
#[must_use = "a graph does nothing until it is instantiated and launched"]
pub struct Graph {
    template: Arc<Template>,
    plan: Box<Plan>,
    /// If this is a clone, its node for each of the original's.
    #[expect(
        clippy::box_collection,
        reason = "a graph is returned in errors, so it stays small"
    )]
    counterparts: Box<HashMap<Node, Node>>,
}

/// The driver's graph. Executables share it, as they are changed by way of its nodes.
struct Template {
    handle: Owned<CUgraph>,
    /// Locked for each driver call on the graph, which the driver does not guard against two threads. To hold
    /// it is to have the graph's *turn*.
    turn: Mutex<()>,
    /// How often a node has been added or changed. It changes only while `turn` is locked.
    edits: AtomicU64,
}

impl Template {
    fn edit<R>(&self, edit: impl FnOnce(&Driver, CUgraph) -> Result<R>) -> Result<R> {
        self.call(|driver, graph| {
            self.edits
                .fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            edit(driver, graph)
        })
    }

    fn call<R>(&self, call: impl FnOnce(&Driver, CUgraph) -> Result<R>) -> Result<R> {
        self.handle.context().call(|driver| {
            let _turn = lock(&self.turn);
            call(driver, self.handle.get())
        })
    }
}

impl Graph {
    /// Creates a graph without nodes.
    #[doc(alias = "cuGraphCreate")]
    pub fn new(context: &impl AsContext) -> Result<Self> {
        let context = context.as_context()?;
        // SAFETY: the call writes one handle.
        let raw = context.call(|driver| output(|raw| unsafe { driver.graph_create(raw, 0) }))?;
        // SAFETY: the graph is new.
        let handle = unsafe { Owned::new(context, raw, Some(Driver::graph_destroy)) };
        Ok(Self::with(handle, None))
    }

    fn with(handle: Owned<CUgraph>, captured: Option<GraphAccesses>) -> Self {
        let (turn, edits) = (Mutex::new(()), 0.into());
        Self {
            template: Arc::new(Template {
                handle,
                turn,
                edits,
            }),
            plan: Plan::new(captured).into(),
            counterparts: Box::default(),
        }
    }

    /// Takes over a graph, to destroy it on drop. Its nodes count as captured ones, but the memory
    /// that they use is neither kept alive nor ordered.
    ///
    /// # Safety
    ///
    /// `raw` must be a live graph for `context`, which nothing else uses or destroys.
    pub unsafe fn from_raw(context: &Context, raw: CUgraph) -> Self {
        // SAFETY: the caller hands the graph over.
        let handle = unsafe { Owned::new(context, raw, Some(Driver::graph_destroy)) };
        Self::with(handle, Some(GraphAccesses::unknown()))
    }

    /// The context that the graph belongs to.
    pub fn context(&self) -> &Context {
        self.template.handle.context()
    }

    /// The driver's handle, valid while the graph lives. Do not remove or change its nodes.
    pub fn as_raw(&self) -> CUgraph {
        self.template.handle.get()
    }

    /// Gives up ownership: the caller destroys the handle, and keeps its context and the memory that it uses
    /// alive. Its pool, closures and events are never dropped. It gives [`InUse`](ErrorKind::InUse) while an
    /// executable of the graph lives.
    pub fn into_raw(self) -> Result<CUgraph, Rejected<Self>> {
        attempt(self, |graph| {
            let raw = graph.sole_handle()?.disown();
            graph.plan.leak_what_only_we_can_keep();
            Ok(raw)
        })
    }

    /// Destroys the graph as dropping it would, but reports errors.
    /// It gives [`InUse`](ErrorKind::InUse) while an executable of the graph lives.
    #[doc(alias = "cuGraphDestroy")]
    pub fn destroy(self) -> Result<(), Rejected<Self>> {
        attempt(self, |graph| graph.sole_handle()?.destroy())
    }

    fn sole_handle(&mut self) -> Result<&mut Owned<CUgraph>> {
        let template = Arc::get_mut(&mut self.template).ok_or_else(|| {
            Error::new(
                ErrorKind::InUse,
                "an executable still needs the graph's nodes; drop that first",
            )
        })?;
        Ok(&mut template.handle)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Graph").field(&self.as_raw()).finish()
    }
}

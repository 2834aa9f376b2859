//! Graphs: work that is described once and launched often.
//!
//! [`Stream::capture`] records a [`Graph`] from ordinary calls. [`Graph::add`] builds one from
//! pieces of [`Work`], which can later be replaced, and [`Graph::alloc`] gives it memory of its own.
//! Either way, [`Graph::instantiate`] makes the [`Executable`] that is launched.
//!
//! ```
//! use cudamem::memory::{device, graph::{Graph, Work}};
//! # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let mut first = device::alloc::<u32>(&stream, 4)?;
//! let mut second = device::alloc::<u32>(&stream, 4)?;
//! let mut graph = Graph::new(&stream)?;
//! let fill = graph.add(&[], Work::fill(&mut first, 7)?)?;
//! graph.add(&[fill], Work::copy(&mut second, &first)?)?;
//! let executable = graph.instantiate()?;
//! // SAFETY: the host holds no slice of either buffer.
//! unsafe { executable.launch(&stream) }?;
//! assert_eq!(stream.to_vec(&second)?, [7; 4]);
//! # Ok::<(), cudamem::Error>(())
//! ```

mod build;
mod executable;
#[cfg(all(test, feature = "sim"))]
mod foreign_capture;
mod owned_memory;
mod parameters;
mod plan;
mod work;

pub use executable::Executable;
pub use owned_memory::{GraphBuffer, reset_peaks, statistics, trim};
pub use parameters::Parameters;
pub use plan::Node;
pub use work::Work;

use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::stream::Capture;
use crate::sync::{Mutex, lock};
use crate::sys::CUgraph;
use crate::track::GraphAccesses;
use crate::{AsContext, Context, Driver, Error, ErrorKind, Rejected, Result, Stream};
use plan::Plan;
use std::{fmt, sync::Arc};

/// A description of GPU work. It keeps the memory and the modules that the work uses alive, so
/// freeing them by hand gives [`InUse`](ErrorKind::InUse), and dropping them frees them later.
#[must_use = "a graph does nothing until it is instantiated and launched"]
pub struct Graph {
    template: Arc<Template>,
    plan: Plan,
}

/// The driver's graph. Executables share it, as they are changed by way of its nodes.
struct Template {
    handle: Owned<CUgraph>,
    /// The driver does not guard a graph against two threads.
    turn: Mutex<()>,
}

impl Template {
    fn call<R>(&self, call: impl FnOnce(&Driver, CUgraph) -> Result<R>) -> Result<R> {
        self.handle.context().call(|driver| {
            let _turn = lock(&self.turn);
            call(driver, self.handle.get())
        })
    }
}

impl Stream {
    /// Records the work that `work` queues on the stream that it is given, and runs none of it.
    ///
    /// That stream is a private one with this stream's context and priority. This stream, other
    /// streams and other threads go on as usual, and may allocate, free and drop anything.
    ///
    /// Kernels, copies between views and fills are recorded. Allocating, copying plain slices,
    /// prefetching, synchronizing, host functions, events and waits fail on the private stream with
    /// [`Capture`](ErrorKind::Capture), as does [`Context::synchronize`], and the capture goes on.
    /// A fence of the private stream stands for no work, and passes when the capture ends.
    /// After an error or a panic in `work`, what it recorded is discarded.
    #[doc(alias = "cuStreamBeginCapture", alias = "cuStreamEndCapture")]
    pub fn capture(&self, work: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        let capture = Capture::begin(self)?;
        work(capture.stream())?;
        let (handle, uses) = capture.finish()?;
        Ok(Graph::with(handle, Some(uses)))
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
        let turn = Mutex::new(());
        Self {
            template: Arc::new(Template { handle, turn }),
            plan: Plan::new(captured),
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
        Self::with(handle, Some(GraphAccesses::default()))
    }

    /// The context that the graph belongs to.
    pub fn context(&self) -> &Context {
        self.template.handle.context()
    }

    /// The driver's handle, valid while the graph lives. Do not remove or change its nodes.
    pub fn as_raw(&self) -> CUgraph {
        self.template.handle.get()
    }

    /// Gives up ownership: the caller destroys the handle, and keeps its context and the memory
    /// that it uses alive. It fails while an executable of the graph lives.
    pub fn into_raw(self) -> Result<CUgraph, Rejected<Self>> {
        attempt(self, |graph| Ok(graph.sole_handle()?.disown()))
    }

    /// Destroys the graph as dropping it would, but reports errors.
    /// It fails while an executable of the graph lives.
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

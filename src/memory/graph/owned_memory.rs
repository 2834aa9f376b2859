//! Memory that a graph allocates each time that it runs.

use super::apply::first_of;
use super::outputs::Vacancy;
use super::plan::Content;
use super::{Graph, Node, NodeKind, Work};
use crate::driver::output;
use crate::memory::block::layout_of;
use crate::memory::copy::{Destination, Source};
use crate::memory::pool::Statistics;
use crate::memory::{OnDevice, Span, lends_views};
use crate::track::{Access, Backing, Extent, GraphHold, Held, MemoryFlags, RecordRef};
use crate::{AsContext, Capabilities, Context, Error, ErrorKind, Pending, Result, sys};
use bytemuck::Pod;
use std::sync::{Arc, OnceLock};

/// What the driver aligns a graph's allocations to.
const ALIGNMENT: usize = 256;

/// Device memory that each launch of a graph allocates.
///
/// Its views serve only in the [`Work`] of that graph; streams and other graphs refuse them. Its
/// contents are unspecified at the start of each launch. Unless the graph frees it, it outlives the launch,
/// and [`Executable::take`](super::Executable::take) makes it a buffer. Dropping this value does not change the graph.
///
/// ```
/// use cudamem::memory::{device, graph::{Graph, Loan, Work}};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let (mut output, mut graph) = (device::alloc::<u32>(&stream, 4)?, Graph::new(&stream)?);
/// let mut scratch = graph.alloc::<u32>(&[], 4)?;
/// graph.add(&[], Work::fill(&mut scratch, 7)?)?;
/// graph.add(&[], Work::copy(&mut output, &scratch)?)?;
/// graph.free(&[], &scratch)?;
/// graph.instantiate()?.replay(&stream, [Loan::write(&mut output)])?;
/// assert_eq!(stream.to_vec(&output)?, [7; 4]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct GraphBuffer<T: Pod> {
    span: Span<T, OnDevice>,
    node: Node,
}

lends_views!([T: Pod] GraphBuffer<T>, T, OnDevice, span);

impl<T: Pod> GraphBuffer<T> {
    /// The node that allocates it.
    pub fn node(&self) -> Node {
        self.node
    }
}

impl<'a, T: Pod> From<&'a GraphBuffer<T>> for Source<'a, T> {
    fn from(buffer: &'a GraphBuffer<T>) -> Self {
        buffer.view().into()
    }
}

impl<'a, T: Pod> From<&'a mut GraphBuffer<T>> for Destination<'a, T> {
    fn from(buffer: &'a mut GraphBuffer<T>) -> Self {
        buffer.view_mut().into()
    }
}

/// Stands for memory that the driver's graph owns.
pub(super) struct InGraph {
    context: Context,
    pub(super) node: Node,
    free: OnceLock<usize>,
    /// Present once an executable has been made that does not free it.
    pub(super) outliving: OnceLock<Arc<Vacancy>>,
}

impl InGraph {
    /// The position of its free node.
    pub(super) fn freed_at(&self) -> Option<usize> {
        self.free.get().copied()
    }
}

impl Backing for InGraph {
    fn context(&self) -> &Context {
        &self.context
    }

    unsafe fn release(&mut self, _: Pending) -> Result<()> {
        Ok(())
    }
}

impl Graph {
    /// Adds a node that allocates `len` elements once the nodes in `after` are complete.
    /// Every node that uses them follows it. The graph [frees](Self::free) them, or they outlive the launch.
    ///
    /// An allocation that follows a free may reuse its memory. It needs
    /// [`Capabilities::GRAPH_MEMORY`].
    ///
    /// It gives [`Overflow`](ErrorKind::Overflow) if the size in bytes does not fit in an `isize`, and
    /// [`Misaligned`](ErrorKind::Misaligned) if `T` needs an alignment above 256 bytes.
    #[doc(alias = "cuGraphAddMemAllocNode")]
    pub fn alloc<T: Pod>(&mut self, after: &[Node], len: usize) -> Result<GraphBuffer<T>> {
        let (context, size) = (self.context().clone(), layout_of::<T>(len)?.size());
        context.require(Capabilities::GRAPH_MEMORY)?;
        if align_of::<T>() > ALIGNMENT {
            let message =
                format!("a graph aligns its memory to {ALIGNMENT} bytes; use an ordinary buffer");
            return Err(Error::new(ErrorKind::Misaligned, message));
        }
        let mut request = sys::CUDA_MEM_ALLOC_NODE_PARAMS {
            bytesize: size,
            ..Default::default()
        };
        request.poolProps.allocType = sys::CU_MEM_ALLOCATION_TYPE_PINNED;
        request.poolProps.location =
            sys::CUmemLocation::new(sys::CU_MEM_LOCATION_TYPE_DEVICE, context.raw_device());
        let node = match size {
            0 => self.add(after, Work::empty())?,
            _ => self.push(
                after,
                NodeKind::Allocation,
                Content::default(),
                |driver, graph, after| {
                    // SAFETY: the handles are this graph's, and the call writes a handle and an address.
                    output(|node| unsafe {
                        driver.graph_add_mem_alloc_node(
                            node,
                            graph,
                            first_of(after),
                            after.len(),
                            &mut request,
                        )
                    })
                },
            )?,
        };
        let extent = Extent {
            address: request.dptr,
            host: 0,
            size,
            flags: MemoryFlags::IN_GRAPH,
            gate: None,
        };
        let backing = InGraph {
            context,
            node,
            free: OnceLock::new(),
            outliving: OnceLock::new(),
        };
        // SAFETY: the extent is `len` aligned elements, which only nodes between allocation and free get.
        let span = unsafe { Span::new(RecordRef::new(extent, &Pending::new(), backing), 0, len) };
        let written = (Held::by(span.region(), GraphHold::new)?, Access::Write);
        self.plan.steps[node.position].content.holds.push(written);
        Ok(GraphBuffer { span, node })
    }

    /// Adds a node that frees `buffer` once the nodes in `after`, and all that use it, are complete.
    ///
    /// No later node can use it, but it still serves to change the earlier ones. It gives
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the buffer is another graph's or freed already, or if
    /// the graph has been instantiated without this free.
    #[doc(alias = "cuGraphAddMemFreeNode")]
    pub fn free<T: Pod>(&mut self, after: &[Node], buffer: &GraphBuffer<T>) -> Result<Node> {
        let region = buffer.span.region();
        if region.bytes == 0 {
            self.plan.step(buffer.node)?;
            return self.add(after, Work::empty());
        }
        let written = [(region, Access::Write)];
        let holds = (self.plan).hold(self.context(), self.plan.steps.len(), &written)?;
        if region
            .memory
            .backing::<InGraph>()
            .is_some_and(|it| it.outliving.get().is_some())
        {
            return Err(Error::invalid(
                "the graph has been instantiated without this free, so the memory outlives its launches for good",
            ));
        }
        let content = Content {
            holds,
            ..Content::default()
        };
        let node = self.push(after, NodeKind::Free, content, |driver, graph, after| {
            // SAFETY: the handles and the memory are this graph's, and nothing else frees the memory.
            output(|node| unsafe {
                driver.graph_add_mem_free_node(
                    node,
                    graph,
                    first_of(after),
                    after.len(),
                    region.address(),
                )
            })
        })?;
        if let Some(owned) = region.memory.backing::<InGraph>() {
            owned.free.get_or_init(|| node.position);
        }
        Ok(node)
    }
}

/// Returns to the system the memory that a device keeps for graphs that are not running.
///
/// Their next launch gets it back, at a cost. It does not wait, and gives
/// [`Unsupported`](ErrorKind::Unsupported) without [`Capabilities::GRAPH_MEMORY`].
#[doc(alias = "cuDeviceGraphMemTrim", alias = "cudaDeviceGraphMemTrim")]
pub fn trim(context: &impl AsContext) -> Result<()> {
    let context = supporting(context)?;
    // SAFETY: the call takes only a device.
    context.call(|driver| unsafe { driver.device_graph_mem_trim(context.raw_device()) })
}

/// The memory that a device has for all its graphs. It needs [`Capabilities::GRAPH_MEMORY`].
///
/// Memory counts as used from a graph's first launch until it is trimmed or goes to another graph. It does not
/// wait, and gives [`Unsupported`](ErrorKind::Unsupported) without that capability.
#[doc(alias = "cuDeviceGetGraphMemAttribute")]
pub fn statistics(context: &impl AsContext) -> Result<Statistics> {
    let context = supporting(context)?;
    context.call(|driver| {
        let get = |attribute| {
            // SAFETY: each attribute is one 64-bit number.
            let bytes = output(|bytes: *mut u64| unsafe {
                driver.device_get_graph_mem_attribute(context.raw_device(), attribute, bytes.cast())
            });
            bytes.map(|bytes| bytes as usize)
        };
        Ok(Statistics {
            used: get(sys::CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT)?,
            peak_used: get(sys::CU_GRAPH_MEM_ATTR_USED_MEM_HIGH)?,
            reserved: get(sys::CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT)?,
            peak_reserved: get(sys::CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH)?,
        })
    })
}

/// Starts both peaks of the [`statistics`] afresh, and fails as that does.
#[doc(alias = "cuDeviceSetGraphMemAttribute")]
pub fn reset_peaks(context: &impl AsContext) -> Result<()> {
    let context = supporting(context)?;
    let peaks = [
        sys::CU_GRAPH_MEM_ATTR_USED_MEM_HIGH,
        sys::CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH,
    ];
    peaks.into_iter().try_for_each(|peak| {
        let mut zero = 0_u64;
        // SAFETY: the attribute is one 64-bit number.
        context.call(|driver| unsafe {
            driver.device_set_graph_mem_attribute(
                context.raw_device(),
                peak,
                (&raw mut zero).cast(),
            )
        })
    })
}

fn supporting(context: &impl AsContext) -> Result<&Context> {
    let context = context.as_context()?;
    context.require(Capabilities::GRAPH_MEMORY)?;
    Ok(context)
}

//! What one node does, and the driver's calls for each kind.

use super::plan::NodeKind;
use crate::driver::output;
use crate::launch::{Arg, Kernel, Shape};
use crate::memory::copy::{Description, Destination, Source};
use crate::memory::fill::Word;
use crate::memory::stream_ops::Batch;
use crate::memory::{Kind, PitchedViewMut, ViewMut};
use crate::sys::{self, CUgraph, CUgraphExec, CUgraphNode, c_void};
use crate::track::{Access, Region};
use crate::{Capabilities, Context, Error, Result};
use bytemuck::Pod;
use std::{fmt, ptr::null_mut};

/// What one node of a [`Graph`](super::Graph) does. Work on no elements is [`empty`](Self::empty).
#[must_use = "work does nothing until it is added to a graph"]
pub struct Work<'a> {
    pub(super) uses: Vec<(Region<'a>, Access)>,
    raw: Raw<'a>,
}

enum Raw<'a> {
    Empty,
    Kernel {
        kernel: &'a Kernel,
        shape: ([u32; 3], [u32; 3], u32),
        /// Each points into a borrowed [`Arg`].
        arguments: Vec<*mut c_void>,
    },
    Copy(Box<sys::CUDA_MEMCPY3D>),
    Fill(sys::CUDA_MEMSET_NODE_PARAMS),
    ValueBatch(Vec<sys::CUstreamBatchMemOpParams>, Capabilities),
}

/// Where work goes.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    /// A new node, after these.
    New(CUgraph, &'a [CUgraphNode]),
    Node(CUgraphNode),
    Executable(CUgraphExec, CUgraphNode),
}

impl<'a> Work<'a> {
    /// Nothing: a node that only joins its dependencies.
    #[doc(alias = "cuGraphAddEmptyNode")]
    pub fn empty() -> Self {
        Self {
            uses: Vec::new(),
            raw: Raw::Empty,
        }
    }

    /// A kernel. The graph copies the arguments.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`](crate::Stream::launch).
    #[doc(alias = "cuGraphAddKernelNode")]
    pub unsafe fn kernel(kernel: &'a Kernel, shape: Shape, args: &'a [Arg<'a>]) -> Result<Self> {
        let shape = shape.to_raw()?;
        if shape.0.contains(&0) {
            return Ok(Self::empty());
        }
        let mut uses = vec![(kernel.module().region(), Access::Keep)];
        uses.extend(args.iter().flat_map(Arg::uses));
        let arguments = args.iter().map(|arg| arg.words.as_ptr().cast_mut().cast());
        let raw = Raw::Kernel {
            kernel,
            shape,
            arguments: arguments.collect(),
        };
        Ok(Self { uses, raw })
    }

    /// A copy of one, two or three dimensions, as [`Stream::copy_3d`](crate::Stream::copy_3d).
    /// A graph cannot keep a plain slice, so use pinned memory on the host.
    #[doc(alias = "cuGraphAddMemcpyNode")]
    pub fn copy<T: Pod>(
        to: impl Into<Destination<'a, T>>,
        from: impl Into<Source<'a, T>>,
    ) -> Result<Self> {
        let copy = Description::new(to.into(), from.into())?;
        if copy.has_slice() {
            return Err(Error::invalid(
                "a graph cannot keep a plain slice; copy to or from a pinned buffer",
            ));
        }
        if copy.is_empty() {
            return Ok(Self::empty());
        }
        Ok(Self {
            uses: copy.uses().collect(),
            raw: Raw::Copy(Box::new(copy.raw_3d())),
        })
    }

    /// Sets every element to `value`, which must repeat one word of at most 4 bytes. For any
    /// other, capture [`Stream::fill`](crate::Stream::fill).
    #[doc(alias = "cuGraphAddMemsetNode")]
    pub fn fill<T: Pod, K: Kind>(to: impl Into<ViewMut<'a, T, K>>, value: T) -> Result<Self> {
        let region = to.into().region;
        Self::fill_rows(region, (region.bytes, 1, 0), bytemuck::bytes_of(&value))
    }

    /// As [`fill`](Self::fill), for a rectangle. The gaps between its rows keep their contents.
    pub fn fill_2d<T: Pod, K: Kind>(
        to: impl Into<PitchedViewMut<'a, T, K>>,
        value: T,
    ) -> Result<Self> {
        let to = to.into();
        if to.region.bytes == 0 {
            return Ok(Self::empty());
        }
        let rows = (to.width() * size_of::<T>(), to.height(), to.pitch());
        Self::fill_rows(to.region, rows, bytemuck::bytes_of(&value))
    }

    fn fill_rows(
        region: Region<'a>,
        (bytes, height, pitch): (usize, usize, usize),
        value: &[u8],
    ) -> Result<Self> {
        if region.bytes == 0 {
            return Ok(Self::empty());
        }
        let word = Word::repeated_in(value, region.address() | pitch as u64).ok_or_else(|| {
            Error::invalid(
                "a fill node repeats one aligned word of at most 4 bytes; capture `Stream::fill` for this value",
            )
        })?;
        let fill = sys::CUDA_MEMSET_NODE_PARAMS {
            dst: region.address(),
            pitch,
            value: match word {
                Word::U8(word) => word.into(),
                Word::U16(word) => word.into(),
                Word::U32(word) => word,
            },
            elementSize: word.size() as u32,
            width: bytes / word.size(),
            height,
        };
        let access = match bytes * height == region.bytes {
            true => Access::Write,
            false => Access::Update,
        };
        Ok(Self {
            uses: vec![(region, access)],
            raw: Raw::Fill(fill),
        })
    }

    /// Up to 255 writes of flags and waits for them, in order. They add no edges: give a wait an
    /// edge from the node that writes its flag, as the driver may run any two nodes in sequence.
    /// It needs [`Capabilities::GRAPH_STREAM_OPS`].
    #[doc(alias = "cuGraphAddBatchMemOpNode")]
    pub fn value_batch(batch: &Batch<'a>) -> Result<Self> {
        if batch.is_empty() {
            return Ok(Self::empty());
        }
        if batch.len() > Batch::MOST_AT_ONCE {
            return Err(Error::invalid(
                "a node takes at most 255 writes and waits; spread them over a chain of nodes",
            ));
        }
        Ok(Self {
            uses: batch.uses().collect(),
            raw: Raw::ValueBatch(batch.operations.clone(), batch.needs),
        })
    }

    pub(super) fn kind(&self) -> NodeKind {
        match self.raw {
            Raw::Empty => NodeKind::Empty,
            Raw::Kernel { .. } => NodeKind::Kernel,
            Raw::Copy(_) => NodeKind::Copy,
            Raw::Fill(_) => NodeKind::Fill,
            Raw::ValueBatch(..) => NodeKind::ValueBatch,
        }
    }

    /// Gives the work to the driver, and returns the node that now does it.
    ///
    /// # Safety
    ///
    /// The handles must be live ones of `context` that no other thread uses, a node must be of this
    /// work's kind, and the target must go on to hold the memory.
    pub(super) unsafe fn apply(self, context: &Context, target: Target<'_>) -> Result<CUgraphNode> {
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
        match self.raw {
            Raw::Empty => match target {
                // SAFETY: the caller's promise.
                Target::New(graph, after) => output(|node| unsafe {
                    driver.graph_add_empty_node(node, graph, first_of(after), after.len())
                }),
                Target::Node(node) | Target::Executable(_, node) => Ok(node),
            },
            Raw::Kernel {
                kernel,
                shape: (grid, block, shared_memory),
                mut arguments,
            } => {
                if kernel.module().context() != context {
                    return Err(Error::invalid(
                        "the kernel is loaded in another context than the graph's; load it there too",
                    ));
                }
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
            Raw::Copy(mut copy) => {
                // If any device lacks concurrent access, a node must be told where managed memory is.
                if !context.all_devices_concurrent() {
                    for side in [&mut copy.srcMemoryType, &mut copy.dstMemoryType] {
                        if *side == sys::CU_MEMORYTYPE_UNIFIED {
                            *side = sys::CU_MEMORYTYPE_DEVICE;
                        }
                    }
                }
                apply!(graph_add_memcpy_node graph_memcpy_node_set_params graph_exec_memcpy_node_set_params, &*copy, context.as_raw())
            }
            Raw::Fill(fill) => {
                apply!(graph_add_memset_node graph_memset_node_set_params graph_exec_memset_node_set_params, &fill, context.as_raw())
            }
            Raw::ValueBatch(mut operations, needs) => {
                context.require(Capabilities::GRAPH_STREAM_OPS | needs)?;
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

impl fmt::Debug for Work<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Work").field(&self.kind()).finish()
    }
}

//! What one node does.

use super::NodeKind;
use super::condition::Branching;
use super::host::HostCall;
use super::nested::Nested;
use crate::launch::{Arg, Kernel, Shape};
use crate::memory::copy::{Description, Destination, Source};
use crate::memory::fill::Word;
use crate::memory::stream_ops::Batch;
use crate::memory::{Kind, PitchedViewMut, ViewMut};
use crate::sys::{self, c_void};
use crate::track::{Access, Region};
use crate::{Capabilities, Error, Event, Result};
use bytemuck::Pod;
use std::{fmt, sync::Arc};

/// What one node of a [`Graph`](super::Graph) does. Work on no elements is [`empty`](Self::empty).
///
/// Making one queues nothing and does not wait. [`Graph::add`](super::Graph::add) checks the memory, and most
/// capabilities, later; see the module's [errors](super#errors).
///
/// ```
/// use cudamem::memory::{device, graph::{Graph, Loan, Work}};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let (mut values, mut graph) = (device::zeros::<u32>(&stream, 4)?, Graph::new(&stream)?);
/// graph.add(&[], Work::fill(values.slice_mut(..2), 7)?)?;
/// graph.instantiate()?.replay(&stream, [Loan::write(&mut values)])?;
/// assert_eq!(stream.to_vec(&values)?, [7, 7, 0, 0]);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[must_use = "work does nothing until it is added to a graph"]
pub struct Work<'a> {
    pub(super) uses: Vec<(Region<'a>, Access)>,
    pub(super) raw: Raw<'a>,
}

// Only the call that consumes a `Work` changes it, so a panic cannot leave a half-changed one behind.
impl std::panic::UnwindSafe for Work<'_> {}
impl std::panic::RefUnwindSafe for Work<'_> {}

pub(super) enum Raw<'a> {
    Empty,
    Kernel {
        kernel: &'a Kernel,
        shape: Shape,
        /// Each points into a borrowed [`Arg`].
        arguments: Vec<*mut c_void>,
    },
    Copy(Box<sys::CUDA_MEMCPY3D>),
    Fill(sys::CUDA_MEMSET_NODE_PARAMS),
    ValueBatch(Vec<sys::CUstreamBatchMemOpParams>, Capabilities),
    Host(Arc<HostCall>),
    RecordEvent(Arc<Event>),
    WaitEvent(Arc<Event>),
    Child(Nested),
    Conditional(Branching<'a>),
}

impl<'a> Work<'a> {
    /// Nothing: a node that only joins its dependencies.
    #[doc(alias = "cuGraphAddEmptyNode")]
    pub fn empty() -> Self {
        Self::without_memory(Raw::Empty)
    }

    /// A kernel. The graph copies the arguments. A shape that cannot run gives the error of [`Kernel::check`].
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`](crate::Stream::launch).
    #[doc(alias = "cuGraphAddKernelNode")]
    pub unsafe fn kernel(
        kernel: &'a Kernel,
        mut shape: Shape,
        args: &'a [Arg<'a>],
    ) -> Result<Self> {
        if shape.to_raw()?.0.contains(&0) {
            return Ok(Self::empty());
        }
        shape.options.is_dependent = false;
        kernel.check(shape)?;
        #[cfg(feature = "sim")]
        kernel.check_simulated_arguments(args)?;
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
    /// Sides of different sizes give [`LengthMismatch`](crate::ErrorKind::LengthMismatch). A graph cannot keep
    /// a plain slice, which gives [`InvalidArgument`](crate::ErrorKind::InvalidArgument); use pinned memory on
    /// the host.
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

    /// Sets every element to `value`, which must repeat one word of at most 4 bytes. Any other gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument); capture [`Stream::fill`](crate::Stream::fill)
    /// for that.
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
    /// It needs [`Capabilities::GRAPH_STREAM_OPS`]. A longer batch gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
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

    /// Makes `event` stand for the nodes before this one, at each launch. The graph keeps the event.
    /// It needs [`Capabilities::GRAPH_EVENTS`].
    #[doc(alias = "cuGraphAddEventRecordNode")]
    pub fn record_event(event: &Arc<Event>) -> Self {
        Self::without_memory(Raw::RecordEvent(event.clone()))
    }

    /// Waits for what `event` stands for at the time of each launch. The graph keeps the event.
    /// It needs [`Capabilities::GRAPH_EVENTS`].
    #[doc(alias = "cuGraphAddEventWaitNode")]
    pub fn wait_event(event: &Arc<Event>) -> Self {
        Self::without_memory(Raw::WaitEvent(event.clone()))
    }

    pub(super) fn without_memory(raw: Raw<'a>) -> Self {
        Self {
            uses: Vec::new(),
            raw,
        }
    }

    pub(super) fn kind(&self) -> NodeKind {
        match self.raw {
            Raw::Empty => NodeKind::Empty,
            Raw::Kernel { .. } => NodeKind::Kernel,
            Raw::Copy(_) => NodeKind::Copy,
            Raw::Fill(_) => NodeKind::Fill,
            Raw::ValueBatch(..) => NodeKind::ValueBatch,
            Raw::Host(_) => NodeKind::Host,
            Raw::RecordEvent(_) => NodeKind::RecordEvent,
            Raw::WaitEvent(_) => NodeKind::WaitEvent,
            Raw::Child(_) => NodeKind::Child,
            Raw::Conditional(_) => NodeKind::Conditional,
        }
    }
}

impl fmt::Debug for Work<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Work").field(&self.kind()).finish()
    }
}

//! Checks a producer's tensor, and holds it while its memory is in use.

use super::layout::Layout;
use super::sys::{self, DLDevice, DLTensor};
use super::tensor::check_shareable;
use super::{Capsule, DataType, Element, Tensor};
use crate::memory::pointer::{MemoryType, Pointer};
use crate::memory::{Block, Class, Kind, Span, block::layout_of};
use crate::track::{Backing, Extent, MemoryFlags, RecordRef};
use crate::{Context, Error, ErrorKind, Pending, Rejected, Result, Stream};
use bytemuck::Pod;

impl<T: Element, K: Kind> Tensor<T, K> {
    /// Takes over a producer's tensor, with no copy and no wait on the host. Any stream may use it.
    ///
    /// The tensor must have elements of type `T`, without gaps, in one allocation of kind `K` that
    /// the stream's context can reach; device memory must be of the stream's device. The driver is
    /// asked to confirm all that it can. A refused capsule is given back, with its deleter uncalled.
    ///
    /// # Safety
    ///
    /// - The producer's work on the memory must be complete or ordered before `stream`, as it is
    ///   when `__dlpack__` was given [`stream_argument`](super::stream_argument).
    /// - The memory must stay valid until the deleter is called, and be initialised if the host
    ///   can borrow it.
    /// - The caller must order any later use by the producer against conflicting use through the
    ///   tensor, slices on loan to the host included.
    pub unsafe fn import(capsule: Capsule, stream: &Stream) -> Result<Self, Rejected<Capsule>> {
        // SAFETY: the caller's promise.
        unsafe { Self::import_as(capsule, stream, T::DATA_TYPE) }
    }
}

impl<T: Pod, K: Kind> Tensor<T, K> {
    /// As [`import`](Self::import), for any type of the size of `data_type`.
    ///
    /// # Safety
    ///
    /// As for [`import`](Self::import).
    pub unsafe fn import_as(
        capsule: Capsule,
        stream: &Stream,
        data_type: DataType,
    ) -> Result<Self, Rejected<Capsule>> {
        let (layout, extent) = match examine::<T, K>(&capsule, stream, data_type) {
            Ok(found) => found,
            Err(error) => return Err(Rejected::new(capsule, error)),
        };
        let producer = Producer {
            _capsule: capsule,
            context: stream.context().clone(),
        };
        // SAFETY: the caller's promise, and `examine` found `layout.len` aligned elements of kind `K`.
        let span = unsafe {
            Span::new(
                RecordRef::new(extent, &stream.fence().into(), producer),
                0,
                layout.len,
            )
        };
        Ok(Self {
            span,
            layout,
            data_type,
        })
    }
}

fn examine<T, K: Kind>(
    capsule: &Capsule,
    stream: &Stream,
    data_type: DataType,
) -> Result<(Layout, Extent)> {
    stream.check_usable()?;
    check_shareable::<K>(stream.context())?;
    data_type.check_fits::<T>()?;
    let (tensor, read_only) = capsule.contents()?;
    if tensor.dtype != data_type {
        return Err(Error::invalid(format_args!(
            "the tensor holds {:?}, not {data_type:?}; convert it, or import it as that type",
            tensor.dtype
        )));
    }
    check_device(tensor.device, K::CLASS, stream)?;
    // SAFETY: the capsule keeps the tensor's numbers alive.
    let layout = unsafe { read_layout(&tensor) }?;
    let bytes = layout_of::<T>(layout.len)?;
    let block = match bytes.size() {
        0 => Block::new(0, 0),
        size => locate(&tensor, size, K::CLASS, stream.context())?,
    };
    block.check_holds(bytes)?;
    let mut extent = block.extent_as::<K>();
    // A read-only tensor lends no host slices at all, since one could be mutable.
    (extent.flags).set(MemoryFlags::READ_ONLY | MemoryFlags::NO_SLICES, read_only);
    Ok((layout, extent))
}

fn check_device(device: DLDevice, class: Class, stream: &Stream) -> Result<()> {
    let DLDevice {
        device_type,
        device_id,
    } = device;
    // Producers that do not look at their memory call pinned memory CPU, and managed memory CUDA.
    let fitting = match class {
        Class::Device => [sys::CUDA; 2],
        Class::Pinned => [sys::CUDA_HOST, sys::CPU],
        Class::Managed => [sys::CUDA_MANAGED, sys::CUDA],
    };
    let ordinal = stream.device().ordinal();
    if !fitting.contains(&device_type) {
        return Err(unreachable(format_args!(
            "the tensor has DLPack device type {device_type}, and this kind of memory needs {}; \
             move it there, or import it as another kind",
            fitting[0]
        )));
    }
    if class == Class::Device && usize::try_from(device_id) != Ok(ordinal) {
        return Err(unreachable(format_args!(
            "the tensor is on device {device_id} and the stream on device {ordinal}; use a stream of its device"
        )));
    }
    Ok(())
}

/// # Safety
///
/// The shape and the strides must each be null or hold `ndim` numbers.
unsafe fn read_layout(tensor: &DLTensor) -> Result<Layout> {
    let damaged = |what: &str| {
        Error::invalid(format_args!(
            "the tensor has {what}; check its producer, and which structure it made"
        ))
    };
    let rank = usize::try_from(tensor.ndim).map_err(|_| damaged("a negative rank"))?;
    let numbers = |start: *mut i64| match rank {
        0 => Some(&[][..]),
        _ if start.is_null() => None,
        // SAFETY: the caller's promise.
        _ => Some(unsafe { std::slice::from_raw_parts(start, rank) }),
    };
    let extents = numbers(tensor.shape).ok_or_else(|| damaged("no shape"))?;
    let shape: Result<Vec<usize>, _> = extents.iter().map(|&extent| extent.try_into()).collect();
    let mut layout = Layout::row_major(&shape.map_err(|_| damaged("a negative extent"))?)?;
    if let Some(strides) = numbers(tensor.strides) {
        layout.set_strides(strides)?;
    }
    Ok(layout)
}

/// Asks the driver whether the tensor's `size` bytes are what the producer says.
fn locate(tensor: &DLTensor, size: usize, class: Class, context: &Context) -> Result<Block> {
    let start = (tensor.data.expose_provenance() as u64)
        .checked_add(tensor.byte_offset)
        .ok_or_else(|| Error::overflow("the tensor's offset"))?;
    let pointer = Pointer::new(context, start)?;
    let Some(info) = pointer.info()? else {
        return Err(unreachable(format_args!(
            "the driver has no memory at the tensor's address, {start:#x}; pin it, or copy it to the GPU"
        )));
    };
    let (found, owner) = (info.memory_type(), info.device_ordinal());
    let fits = match class {
        Class::Device => found == MemoryType::Device && owner == context.device().ordinal(),
        Class::Pinned => found == MemoryType::Pinned,
        Class::Managed => found == MemoryType::Managed,
    };
    let (true, Some(address)) = (fits, pointer.device_address()?) else {
        return Err(unreachable(format_args!(
            "the tensor is in {found:?} memory of device {owner}; import it as that kind, on a stream that can reach it"
        )));
    };
    let allocation = info.range();
    let first = if allocation.contains(&start) {
        start
    } else {
        address
    };
    let room = allocation.end.saturating_sub(first);
    if room < size as u64 {
        let message = format!(
            "the tensor needs {size} bytes, but its allocation ends after {room}; check its producer"
        );
        return Err(Error::new(ErrorKind::OutOfBounds, message));
    }
    let block = Block::new(address, size);
    Ok(match class {
        Class::Pinned => block.with_host_ptr(info.host_ptr().unwrap_or_default()),
        Class::Device | Class::Managed => block,
    })
}

fn unreachable(message: std::fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::Unreachable, message)
}

/// Dropping it calls the deleter, after which the producer may reuse the memory on any stream.
struct Producer {
    _capsule: Capsule,
    context: Context,
}

impl Backing for Producer {
    fn context(&self) -> &Context {
        &self.context
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        pending.wait()
    }

    fn reuses_memory(&self) -> bool {
        true
    }
}

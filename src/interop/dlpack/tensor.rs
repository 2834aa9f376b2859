//! Memory with a shape.

use super::layout::Layout;
use super::sys::{self, DLDevice};
use super::{DataType, Element};
use crate::error::attempt;
use crate::memory::{Buffer, Class, HostKind, Kind, OnDevice, Span};
use crate::memory::{lends_host_slices, lends_views};
use crate::track::MemoryFlags;
use crate::{Capabilities, Context, Error, ErrorKind, Rejected, Result};
use bytemuck::Pod;

/// A buffer or an imported tensor, with its shape. Its views are of the elements in memory order.
///
/// The elements have no gaps between them, but the dimensions may be in any order. Dropping an imported
/// tensor **blocks** until the work queued through it is complete, and then calls the producer's deleter.
/// Dropping one that was made from a buffer is like dropping that. Of the calls that make and hand over
/// tensors, only an [export](Self::export) of pinned or managed memory waits.
///
/// ```
/// use cudamem::{Driver, interop::dlpack::Tensor, memory::device};
///
/// let gpu = Driver::from_env()?.device(0)?;
/// let matrix = Tensor::new(device::zeros::<f32>(&gpu, 6)?, &[2, 3])?;
/// assert_eq!(matrix.strides(), [3, 1]);
/// assert!(!matrix.with_strides(&[1, 2])?.is_row_major());
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Errors
///
/// | Kind | When |
/// |---|---|
/// | [`LengthMismatch`](ErrorKind::LengthMismatch) | The shape does not fit the buffer or the strides, or the data type does not have the size of `T` |
/// | [`Overflow`](ErrorKind::Overflow) | The shape has too many elements |
/// | [`Unsupported`](ErrorKind::Unsupported) | The strides leave gaps, the DLPack version is not 1.x, a read-only tensor goes to the legacy structure, or managed memory lacks concurrent access |
/// | [`InvalidArgument`](ErrorKind::InvalidArgument) | An import has another element type, or its description is damaged |
/// | [`Unreachable`](ErrorKind::Unreachable) | An import is not in memory of kind `K` that the stream can reach |
/// | [`OutOfBounds`](ErrorKind::OutOfBounds), [`Misaligned`](ErrorKind::Misaligned) | An import runs past the end of its allocation, or its address does not suit `T` |
///
/// Exports and imports also give the errors of [queued work](crate::Stream#errors), and cannot be part of a
/// capture.
pub struct Tensor<T: Pod, K: Kind = OnDevice> {
    pub(super) span: Span<T, K>,
    pub(super) layout: Layout,
    pub(super) data_type: DataType,
}

lends_views!([T: Pod, K: Kind] Tensor<T, K>, T, K, span);
lends_host_slices!([T: Pod, K: HostKind] Tensor<T, K>, T);

impl<T: Element, K: Kind> Tensor<T, K> {
    /// Gives a buffer a row-major shape, whose extents must multiply to its length.
    pub fn new(buffer: Buffer<T, K>, shape: &[usize]) -> Result<Self, Rejected<Buffer<T, K>>> {
        Self::new_as(buffer, shape, T::DATA_TYPE)
    }
}

impl<T: Pod, K: Kind> Tensor<T, K> {
    /// As [`new`](Self::new), for any type of the size of `data_type`.
    pub fn new_as(
        buffer: Buffer<T, K>,
        shape: &[usize],
        data_type: DataType,
    ) -> Result<Self, Rejected<Buffer<T, K>>> {
        let checked = Layout::row_major(shape).and_then(|layout| {
            data_type.check_fits::<T>()?;
            check_shareable::<K>(buffer.context())?;
            let (needed, len) = (layout.len, buffer.len());
            if needed != len {
                let message = format!(
                    "shape {shape:?} has {needed} elements and the buffer {len}; make them equal"
                );
                return Err(Error::new(ErrorKind::LengthMismatch, message));
            }
            Ok(layout)
        });
        match checked {
            Ok(layout) => Ok(Self {
                span: buffer.span,
                layout,
                data_type,
            }),
            Err(error) => Err(Rejected::new(buffer, error)),
        }
    }

    /// Sets the order of the dimensions in memory, as `[1, rows]` does for a column-major matrix.
    /// The strides must leave no gaps.
    pub fn with_strides(mut self, strides: &[usize]) -> Result<Self, Rejected<Self>> {
        match self.layout.set_strides(strides) {
            Ok(()) => Ok(self),
            Err(error) => Err(Rejected::new(self, error)),
        }
    }

    /// The extent of each dimension; none for a scalar.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The step along each dimension, in elements.
    pub fn strides(&self) -> &[usize] {
        &self.layout.strides
    }

    /// Whether the last dimension varies fastest in memory, and so on up to the first.
    pub fn is_row_major(&self) -> bool {
        self.layout.is_row_major()
    }

    /// What the bits of an element mean.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// Whether its producer forbids writing. Writes are then refused, and it lends no host slices.
    pub fn is_read_only(&self) -> bool {
        (self.span.memory.extent().flags).contains(MemoryFlags::READ_ONLY)
    }

    /// Where the elements are, for `__dlpack_device__`.
    pub fn device(&self) -> DLDevice {
        let (device_type, device_id) = match K::CLASS {
            Class::Device => (sys::CUDA, self.context().device().ordinal() as i32),
            Class::Pinned => (sys::CUDA_HOST, 0),
            Class::Managed => (sys::CUDA_MANAGED, 0),
        };
        DLDevice {
            device_type,
            device_id,
        }
    }

    /// Gives the memory up as dropping would, but reports errors. It gives [`InUse`](ErrorKind::InUse) while
    /// an export or a graph holds the memory.
    pub fn release(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the tensor is dropped on success.
        attempt(self, |tensor| unsafe { tensor.span.memory.release(None) })
    }
}

/// Another library would not attach managed memory to the host and back as this crate does.
pub(super) fn check_shareable<K: Kind>(context: &Context) -> Result<()> {
    match K::CLASS {
        Class::Managed => context.require(Capabilities::CONCURRENT_MANAGED_ACCESS),
        Class::Device | Class::Pinned => Ok(()),
    }
}

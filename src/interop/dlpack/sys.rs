//! The C structures of DLPack 1.0, under the names of `dlpack.h`.
//!
//! They come with the feature `dlpack`. You need them only to read or build a structure by hand; a
//! [`Capsule`](super::Capsule) and a [`Tensor`](super::Tensor) do that for you.
//!
//! ```
//! use cudamem::interop::dlpack::{Consumer, Tensor, sys};
//!
//! let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let buffer = cudamem::memory::device::zeros::<f32>(&stream, 6)?;
//! let capsule = Tensor::new(buffer, &[2, 3])?.export(Consumer::on(&stream))?;
//! // SAFETY: an export has the versioned structure by default, and the capsule keeps it alive.
//! let raw = unsafe { &*capsule.as_raw().cast::<sys::DLManagedTensorVersioned>() };
//! assert_eq!((raw.dl_tensor.ndim, raw.dl_tensor.device.device_type), (2, sys::CUDA));
//! # Ok::<(), cudamem::Error>(())
//! ```

use super::DataType;
use std::ffi::c_void;

/// The version that exports have. Imports may have any version with the same major number.
pub const VERSION: DLPackVersion = DLPackVersion { major: 1, minor: 0 };

/// The bit of [`DLManagedTensorVersioned::flags`] that forbids writing.
pub const FLAG_READ_ONLY: u64 = 1;

/// The device type of host memory.
pub const CPU: i32 = 1;
/// The device type of a GPU's own memory.
pub const CUDA: i32 = 2;
/// The device type of pinned host memory.
pub const CUDA_HOST: i32 = 3;
/// The device type of managed memory.
pub const CUDA_MANAGED: i32 = 13;

/// A version of the format.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLPackVersion {
    /// It changes with the layout of the structures.
    pub major: u32,
    /// It changes when codes are added.
    pub minor: u32,
}

/// Where memory is: the two numbers that Python's `__dlpack_device__` returns.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDevice {
    /// [`CUDA`] or another of the constants here.
    pub device_type: i32,
    /// The GPU's ordinal; 0 for host and managed memory.
    pub device_id: i32,
}

/// A description of a tensor. It owns nothing.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct DLTensor {
    /// The address that `byte_offset` counts from; null if there are no elements.
    pub data: *mut c_void,
    /// Where the elements are.
    pub device: DLDevice,
    /// The length of `shape` and `strides`.
    pub ndim: i32,
    /// The type of the elements.
    pub dtype: DataType,
    /// The extent of each dimension.
    pub shape: *mut i64,
    /// The step along each dimension, in elements; null means row-major order.
    pub strides: *mut i64,
    /// The bytes between `data` and the first element.
    pub byte_offset: u64,
}

/// A tensor with its owner, as before DLPack 1.0.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensor {
    /// The tensor.
    pub dl_tensor: DLTensor,
    /// For the producer's own use.
    pub manager_ctx: *mut c_void,
    /// The consumer calls it once, to give up the memory and this structure.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// A tensor with its owner, a version and flags.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensorVersioned {
    /// With another major version, only `deleter` may be used.
    pub version: DLPackVersion,
    /// For the producer's own use.
    pub manager_ctx: *mut c_void,
    /// The consumer calls it once, to give up the memory and this structure.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    /// [`FLAG_READ_ONLY`], and others that do not matter here.
    pub flags: u64,
    /// The tensor.
    pub dl_tensor: DLTensor,
}

#[cfg(target_pointer_width = "64")]
const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<DLTensor>() == 48 && offset_of!(DLTensor, shape) == 24);
    assert!(size_of::<DLManagedTensor>() == 64);
    assert!(offset_of!(DLManagedTensorVersioned, dl_tensor) == 32);
};

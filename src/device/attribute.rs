//! The numbers that describe a device.

use crate::sys;

/// A property that [`Device::attribute`](crate::Device::attribute) reads.
///
/// Optional features are in [`Capabilities`](crate::Capabilities) instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUdevice_attribute")]
pub struct Attribute(pub(super) sys::CUdevice_attribute);

impl Attribute {
    /// The most threads in a block.
    pub const MAX_THREADS_PER_BLOCK: Self = Self(sys::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    /// The most threads of a block along x.
    pub const MAX_BLOCK_DIM_X: Self = Self(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
    /// The most threads of a block along y.
    pub const MAX_BLOCK_DIM_Y: Self = Self(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y);
    /// The most threads of a block along z.
    pub const MAX_BLOCK_DIM_Z: Self = Self(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z);
    /// The most blocks of a grid along x.
    pub const MAX_GRID_DIM_X: Self = Self(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
    /// The most blocks of a grid along y.
    pub const MAX_GRID_DIM_Y: Self = Self(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y);
    /// The most blocks of a grid along z.
    pub const MAX_GRID_DIM_Z: Self = Self(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z);
    /// The most 32-bit registers of all the threads of a block.
    pub const MAX_REGISTERS_PER_BLOCK: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
    /// Bytes of shared memory in one multiprocessor.
    pub const MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    /// The multiprocessors' usual clock, in kHz.
    pub const CLOCK_RATE: Self = Self(sys::CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
    /// The most bytes in an [access window](crate::launch::AccessWindow).
    pub const MAX_ACCESS_POLICY_WINDOW_SIZE: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE);
    /// Bytes of shared memory that a block gets without asking for more.
    pub const MAX_SHARED_MEMORY_PER_BLOCK: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
    /// Bytes of shared memory that a block can ask for.
    pub const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    /// Bytes of constant memory.
    pub const TOTAL_CONSTANT_MEMORY: Self = Self(sys::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY);
    /// Threads in a warp.
    pub const WARP_SIZE: Self = Self(sys::CU_DEVICE_ATTRIBUTE_WARP_SIZE);
    /// The number of multiprocessors.
    pub const MULTIPROCESSOR_COUNT: Self = Self(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    /// The most threads resident on one multiprocessor.
    pub const MAX_THREADS_PER_MULTIPROCESSOR: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    /// The compute capability's number before the dot.
    pub const COMPUTE_CAPABILITY_MAJOR: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    /// The compute capability's number after the dot.
    pub const COMPUTE_CAPABILITY_MINOR: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    /// The `CUcomputemode`: 0 if any process may use the device.
    pub const COMPUTE_MODE: Self = Self(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
    /// 1 if the device shares the host's memory.
    pub const INTEGRATED: Self = Self(sys::CU_DEVICE_ATTRIBUTE_INTEGRATED);
    /// 1 if the memory corrects errors.
    pub const ECC_ENABLED: Self = Self(sys::CU_DEVICE_ATTRIBUTE_ECC_ENABLED);
    /// The memory's peak clock, in kHz.
    pub const MEMORY_CLOCK_RATE: Self = Self(sys::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    /// The memory bus's width, in bits.
    pub const GLOBAL_MEMORY_BUS_WIDTH: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
    /// Bytes of L2 cache.
    pub const L2_CACHE_SIZE: Self = Self(sys::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    /// Bytes of L2 cache that can be set aside for persisting accesses.
    pub const MAX_PERSISTING_L2_CACHE_SIZE: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE);
    /// How many copies can run beside kernels.
    pub const ASYNC_ENGINE_COUNT: Self = Self(sys::CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT);
    /// The largest pitch of a 2D copy, in bytes.
    pub const MAX_PITCH: Self = Self(sys::CU_DEVICE_ATTRIBUTE_MAX_PITCH);
    /// The alignment of a texture's first byte.
    pub const TEXTURE_ALIGNMENT: Self = Self(sys::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
    /// The alignment of a texture's pitch.
    pub const TEXTURE_PITCH_ALIGNMENT: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT);
    /// The widest 1D array, in elements.
    pub const MAXIMUM_TEXTURE1D_WIDTH: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH);
    /// The widest 2D array, in elements.
    pub const MAXIMUM_TEXTURE2D_WIDTH: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH);
    /// The tallest 2D array, in rows.
    pub const MAXIMUM_TEXTURE2D_HEIGHT: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT);
    /// The widest 3D array, in elements.
    pub const MAXIMUM_TEXTURE3D_WIDTH: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH);
    /// The tallest 3D array, in rows.
    pub const MAXIMUM_TEXTURE3D_HEIGHT: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT);
    /// The deepest 3D array, in slices.
    pub const MAXIMUM_TEXTURE3D_DEPTH: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH);
    /// The PCI domain.
    pub const PCI_DOMAIN_ID: Self = Self(sys::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID);
    /// The PCI bus.
    pub const PCI_BUS_ID: Self = Self(sys::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID);
    /// The slot on the PCI bus.
    pub const PCI_DEVICE_ID: Self = Self(sys::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID);
    /// The nearest NUMA node of the host, or -1. Needs CUDA 12.2.
    pub const HOST_NUMA_ID: Self = Self(sys::CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID);
    /// How many parts the device has that memory can be confined to. Needs CUDA 13.4.
    pub const LOCALITY_DOMAIN_COUNT: Self = Self(sys::CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_COUNT);
    /// The most bytes in one hardware decompression. Needs CUDA 12.8.
    pub const MEM_DECOMPRESS_MAXIMUM_LENGTH: Self =
        Self(sys::CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_MAXIMUM_LENGTH);

    /// Any attribute, by its number in `cuda.h`.
    pub const fn from_raw(number: u32) -> Self {
        Self(number)
    }
}

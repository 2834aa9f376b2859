//! The numbers that describe a kernel, and those that tune it.

use super::Kernel;
use crate::driver::output;
use crate::{CachePreference, Result, sys};

/// A property of a kernel, for [`Kernel::attribute`]. Only some can be [set](Kernel::set_attribute).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUfunction_attribute")]
pub struct KernelAttribute(pub(super) sys::CUfunction_attribute);

impl KernelAttribute {
    /// The most threads in a block, given the kernel's registers and launch bounds.
    pub const MAX_THREADS_PER_BLOCK: Self = Self(sys::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    /// Bytes of shared memory that the kernel declares.
    pub const STATIC_SHARED_MEMORY: Self = Self(sys::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    /// Bytes of constant memory that it declares.
    pub const CONSTANT_MEMORY: Self = Self(sys::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES);
    /// Bytes of local memory for each thread.
    pub const LOCAL_MEMORY: Self = Self(sys::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
    /// Registers for each thread.
    pub const REGISTERS: Self = Self(sys::CU_FUNC_ATTRIBUTE_NUM_REGS);
    /// The compute capability that its PTX targets, as 90 for 9.0.
    pub const PTX_VERSION: Self = Self(sys::CU_FUNC_ATTRIBUTE_PTX_VERSION);
    /// The compute capability that it was compiled for, likewise.
    pub const BINARY_VERSION: Self = Self(sys::CU_FUNC_ATTRIBUTE_BINARY_VERSION);
    /// 1 if it was compiled to cache global loads in L1.
    pub const CACHES_LOADS_IN_L1: Self = Self(sys::CU_FUNC_ATTRIBUTE_CACHE_MODE_CA);
    /// The most bytes of dynamic shared memory in a launch. It can be set.
    pub const MAX_DYNAMIC_SHARED_MEMORY: Self =
        Self(sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    /// The percentage of a multiprocessor's fast memory that should be shared memory, or -1. It can be set.
    pub const SHARED_MEMORY_CARVEOUT: Self =
        Self(sys::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
    /// 1 if it must be launched in clusters. This and the following need CUDA 11.8.
    pub const NEEDS_CLUSTERS: Self = Self(sys::CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET);
    /// The blocks along x that each cluster must have, or 0. It can be set unless the code fixes it.
    pub const REQUIRED_CLUSTER_X: Self = Self(sys::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH);
    /// Likewise along y.
    pub const REQUIRED_CLUSTER_Y: Self = Self(sys::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT);
    /// Likewise along z.
    pub const REQUIRED_CLUSTER_Z: Self = Self(sys::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH);
    /// 1 if a cluster may have more than 8 blocks, which not every device runs. It can be set.
    pub const ALLOWS_LARGE_CLUSTERS: Self =
        Self(sys::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);

    /// Any attribute, by its number in `cuda.h`.
    pub const fn from_raw(number: u32) -> Self {
        Self(number)
    }

    pub(super) fn explain(self, value: i32, error: crate::Error) -> crate::Error {
        error.context(format_args!(
            "setting attribute {} of a kernel to {value}, which needs one that can be set and a value in its range",
            self.0
        ))
    }
}

impl Kernel {
    /// Reads one property.
    #[doc(alias = "cuFuncGetAttribute", alias = "cudaFuncGetAttributes")]
    pub fn attribute(&self, attribute: KernelAttribute) -> Result<i32> {
        self.call(|driver, raw| {
            // SAFETY: the kernel is loaded, and the call writes one integer.
            output(|value| unsafe { driver.func_get_attribute(value, attribute.0, raw) })
        })
    }

    /// Changes one property, for later launches of all handles to the kernel.
    #[doc(alias = "cuFuncSetAttribute", alias = "cudaFuncSetAttribute")]
    pub fn set_attribute(&self, attribute: KernelAttribute, value: i32) -> Result<()> {
        // SAFETY: the kernel is loaded.
        self.call(|driver, raw| unsafe { driver.func_set_attribute(raw, attribute.0, value) })
            .map_err(|error| attribute.explain(value, error))
    }

    /// Allows launches with up to `bytes` of dynamic shared memory, beyond the default of 48 KiB.
    pub fn allow_shared_memory(&self, bytes: u32) -> Result<()> {
        let bytes = i32::try_from(bytes).unwrap_or(i32::MAX);
        self.set_attribute(KernelAttribute::MAX_DYNAMIC_SHARED_MEMORY, bytes)
    }

    /// Overrides the [context's preference](crate::Context::set_cache_preference) for this kernel.
    #[doc(alias = "cuFuncSetCacheConfig", alias = "cudaFuncSetCacheConfig")]
    pub fn set_cache_preference(&self, preference: CachePreference) -> Result<()> {
        // SAFETY: the kernel is loaded.
        self.call(|driver, raw| unsafe { driver.func_set_cache_config(raw, preference as u32) })
    }
}

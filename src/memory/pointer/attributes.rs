//! Single attributes of an address.

use super::Pointer;
use crate::memory::{Kind, View};
use crate::sys::{self, CUcontext, CUdeviceptr, CUmemoryPool};
use crate::{Device, Result, Version};
use bytemuck::Pod;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

impl Pointer {
    /// The GPU that the memory was allocated or registered through.
    #[doc(alias = "cuPointerGetAttribute")]
    pub fn device(&self) -> Result<Device> {
        let ordinal = self.get(sys::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)? as i32;
        self.context.driver().device(ordinal.max(0) as usize)
    }

    /// The context that owns the memory. Pools and virtual memory belong to none.
    pub fn raw_context(&self) -> Result<Option<CUcontext>> {
        let raw = self.get_optional(sys::CU_POINTER_ATTRIBUTE_CONTEXT)?;
        Ok(raw.map(|raw| with_exposed_provenance_mut(raw as usize)))
    }

    /// The pool that the memory came from, if any. It needs CUDA 11.3.
    pub fn raw_pool(&self) -> Result<Option<CUmemoryPool>> {
        let attribute = sys::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE;
        let raw = self.get_since(Version::new(11, 3), "finding an address's pool", attribute)?;
        Ok((raw != 0).then(|| with_exposed_provenance_mut(raw as usize)))
    }

    /// The address at which the context's kernels find this byte, if they can reach it.
    pub fn device_address(&self) -> Result<Option<CUdeviceptr>> {
        self.get_optional(sys::CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
    }

    /// The address at which the host finds this byte, if it can reach it.
    pub fn host_ptr(&self) -> Result<Option<*mut u8>> {
        let address = self.get_optional(sys::CU_POINTER_ATTRIBUTE_HOST_POINTER)?;
        Ok(address.map(|address| with_exposed_provenance_mut(address as usize)))
    }

    /// A number for the allocation that, unlike its address, the process never sees again.
    pub fn buffer_id(&self) -> Result<u64> {
        self.get(sys::CU_POINTER_ATTRIBUTE_BUFFER_ID)
    }

    /// Whether there is memory behind the address. An unknown or merely reserved one gives false.
    pub fn is_mapped(&self) -> Result<bool> {
        match self.info()? {
            Some(_) => Ok(self.get(sys::CU_POINTER_ATTRIBUTE_MAPPED)? != 0),
            None => Ok(false),
        }
    }

    /// Whether the context's device may read the memory. It needs CUDA 11.1.
    pub fn is_readable(&self) -> Result<bool> {
        Ok(self.access()? != sys::CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE)
    }

    /// Whether the context's device may write the memory. It needs CUDA 11.1.
    pub fn is_writable(&self) -> Result<bool> {
        Ok(self.access()? == sys::CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE)
    }

    fn access(&self) -> Result<u32> {
        let attribute = sys::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS;
        let flags = self.get_since(Version::new(11, 1), "reading access rights", attribute)?;
        // The driver reports full rights to a host pool that the device cannot reach.
        Ok(self.device_address()?.map_or(0, |_| flags as u32))
    }

    /// Whether [`ipc::export`](crate::memory::ipc::export) takes the memory.
    pub fn supports_ipc(&self) -> Result<bool> {
        Ok(self.get(sys::CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE)? != 0)
    }

    /// Whether the pool or physical allocation behind it can be exported as a file descriptor.
    pub fn supports_fd_export(&self) -> Result<bool> {
        self.allows(sys::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
    }

    /// Whether the pool or physical allocation behind it can be exported as a fabric handle.
    pub fn supports_fabric_export(&self) -> Result<bool> {
        self.allows(sys::CU_MEM_HANDLE_TYPE_FABRIC)
    }

    fn allows(&self, handle_type: sys::CUmemAllocationHandleType) -> Result<bool> {
        let allowed = self.get(sys::CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES)?;
        Ok(allowed & u64::from(handle_type) != 0)
    }

    /// Whether network cards can reach the memory through GPUDirect RDMA.
    pub fn supports_rdma(&self) -> Result<bool> {
        Ok(self.get(sys::CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE)? != 0)
    }

    /// Whether the memory can take part in hardware decompression; false on a device without it.
    pub fn supports_decompression(&self) -> Result<bool> {
        // On a device without the engine the driver still says yes for plain memory, so it is asked
        // only whether the address is known.
        if !(self.context.capabilities()).contains(crate::Capabilities::DECOMPRESSION) {
            return self.memory_type().map(|_| false);
        }
        Ok(self.get(sys::CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE)? != 0)
    }

    /// The driver's mapping around the address, which small allocations share. It needs CUDA 11.7.
    pub fn mapping(&self) -> Result<Range<CUdeviceptr>> {
        let get = |attribute| self.get_since(Version::new(11, 7), "finding a mapping", attribute);
        let start = get(sys::CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR)?;
        Ok(start..start + get(sys::CU_POINTER_ATTRIBUTE_MAPPING_SIZE)?)
    }

    /// A number for the physical memory behind the [`mapping`](Self::mapping). It needs CUDA 11.7.
    pub fn block_id(&self) -> Result<u64> {
        let attribute = sys::CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID;
        self.get_since(Version::new(11, 7), "identifying a memory block", attribute)
    }

    /// The part of the device that the memory is confined to, if any. It needs CUDA 13.4.
    pub fn locality_domain(&self) -> Result<Option<usize>> {
        let attribute = sys::CU_POINTER_ATTRIBUTE_LOCALITY_DOMAIN_ORDINAL;
        let ordinal = self.get_since(Version::new(13, 4), "a locality domain", attribute)?;
        Ok(usize::try_from(ordinal as i32).ok())
    }

    /// See [`set_synchronous_operations`].
    pub fn has_synchronous_operations(&self) -> Result<bool> {
        Ok(self.get(sys::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)? != 0)
    }
}

/// Sets whether copies and fills that take no stream are complete when they return, for the whole
/// [allocation](Pointer::allocation) of `view`. A device outside CUDA that reads the memory needs that.
///
/// Switching it on waits for such operations that are under way. Virtual memory has no such setting, and
/// gives [`Unsupported`](crate::ErrorKind::Unsupported).
#[doc(alias = "cuPointerSetAttribute")]
pub fn set_synchronous_operations<'a, T: Pod, K: Kind>(
    view: impl Into<View<'a, T, K>>,
    enabled: bool,
) -> Result<()> {
    let (view, value) = (view.into(), u32::from(enabled));
    if view.size_bytes() == 0 {
        return Ok(());
    }
    // SAFETY: the view keeps the allocation alive, and the call reads one integer.
    view.context().call(|driver| unsafe {
        driver.pointer_set_attribute(
            (&raw const value).cast(),
            sys::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
            view.as_raw(),
        )
    })
}

//! Writes that a network card makes straight into device memory.

use crate::{AsContext, Capabilities, Result, sys};

/// Who must see the writes that [`flush_rdma_writes`] waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUflushGPUDirectRDMAWritesScope")]
#[non_exhaustive]
#[repr(u32)]
pub enum RdmaScope {
    /// The context that owns the memory.
    Owner = sys::CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER,
    /// Every device.
    AllDevices = sys::CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES,
}

/// Blocks until the GPUDirect RDMA writes that have reached the context's memory are visible in
/// `scope`. Call it between the network's completion and the work that reads the data.
///
/// Without [`Capabilities::RDMA_FLUSH`] it gives [`Unsupported`](crate::ErrorKind::Unsupported).
#[doc(
    alias = "cuFlushGPUDirectRDMAWrites",
    alias = "cudaDeviceFlushGPUDirectRDMAWrites"
)]
pub fn flush_rdma_writes(context: &impl AsContext, scope: RdmaScope) -> Result<()> {
    let (context, target) = (
        context.as_context()?,
        sys::CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
    );
    context.require(Capabilities::RDMA_FLUSH)?;
    // SAFETY: the call takes only numbers.
    context.call(|driver| unsafe { driver.flush_gpu_direct_rdma_writes(target, scope as u32) })
}

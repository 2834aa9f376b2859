//! Plain device memory.

use crate::sim::prelude::*;

impl Call<'_> {
    pub fn mem_get_info(&mut self, free: Pointer<usize>, total: Pointer<usize>) -> Outcome {
        let device = self.context(self.current_context()?)?.device;
        // The caller may leave out either output, but not both.
        free.write(self.available(Home::Device(device)))
            .or(total.write(self.profile.memory))
    }

    /// Allocates in the current context, and leaves null in `out` on failure.
    pub fn allocate_into(
        &mut self,
        out: Pointer<CUdeviceptr>,
        kind: Kind,
        bytes: usize,
    ) -> Outcome {
        let context = self.current_context()?;
        out.write(0)?;
        require(bytes > 0)?;
        out.write(self.allocate(kind, bytes, context)?.address)
    }

    pub fn mem_alloc(&mut self, out: Pointer<CUdeviceptr>, bytes: usize) -> Outcome {
        self.allocate_into(out, Kind::Device, bytes)
    }

    pub fn mem_alloc_pitch(
        &mut self,
        out: Pointer<CUdeviceptr>,
        pitch: Pointer<usize>,
        width: usize,
        height: usize,
        element_size: c_uint,
    ) -> Outcome {
        self.current_context()?;
        require(matches!(element_size, 4 | 8 | 16))?;
        pitch.write(padded(width))?;
        self.mem_alloc(out, padded(width).saturating_mul(height))
    }

    pub fn mem_free(&mut self, address: CUdeviceptr) -> Outcome {
        if address == 0 {
            return Ok(());
        }
        let allocation = self.find_to_free(address)?;
        require(!self.is_opened(&allocation))?;
        if allocation.pool.is_some() {
            return self.free_to_pool_now(allocation);
        }
        require(matches!(allocation.kind, Kind::Device | Kind::Managed(_)))?;
        self.wait_and_release(&allocation)
    }

    /// Frees memory as the synchronous calls do, once its context has nothing left to run.
    pub fn wait_and_release(&mut self, allocation: &Arc<Allocation>) -> Outcome {
        let context = allocation.context.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        self.context(context)?;
        self.wait_for_context(context)?;
        if allocation.status().freed {
            let detail = format!("two threads free the memory at {:#x}", allocation.address);
            self.report(FaultKind::DoubleFree, detail);
            return Err(CUDA_ERROR_INVALID_VALUE);
        }
        self.release(allocation);
        Ok(())
    }
}

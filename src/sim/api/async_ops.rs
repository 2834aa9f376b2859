//! Stream-ordered allocation.

use crate::sim::prelude::*;

pub(crate) struct Allocate(pub Arc<Allocation>);

impl Operation for Allocate {
    fn name(&self) -> &'static str {
        "an allocation"
    }

    fn role(&self) -> Role {
        Role::Bookkeeping
    }

    fn queued(&self, state: &mut State, point: &Point) {
        self.0.status().born = Some(point.stamp);
        state.memory.announce(&self.0);
    }

    fn run(&self, call: &mut Call<'_>, _point: &Point) -> Progress {
        // Reused device memory keeps its bytes, as on a GPU.
        if self.0.home() == Home::Host {
            self.0.backing.poison(self.0.extent());
        }
        call.memory.appear(&self.0);
        Progress::Done
    }
}

pub(crate) struct Free(pub Arc<Allocation>);

impl Operation for Free {
    fn name(&self) -> &'static str {
        "a free"
    }

    fn role(&self) -> Role {
        Role::Bookkeeping
    }

    fn queued(&self, state: &mut State, point: &Point) {
        state.begin_free(&self.0, point);
        state.give_to_pool(&self.0, Some(point.stamp));
    }

    fn run(&self, call: &mut Call<'_>, point: &Point) -> Progress {
        call.finish_free(&self.0, point);
        if self.0.pool.is_none() {
            call.recycle(&self.0);
        }
        Progress::Done
    }
}

impl State {
    fn give_to_pool(&mut self, allocation: &Allocation, queued: Option<Stamp>) {
        if allocation.pool.is_some() && self.imports.remove(&allocation.id).is_some() {
            return;
        }
        if let Some(pool) = allocation
            .pool
            .and_then(|pool| self.pools.all.get_mut(&pool))
        {
            pool.give(allocation, queued);
        }
    }
}

impl Call<'_> {
    fn allocate_on(
        &mut self,
        out: Pointer<CUdeviceptr>,
        bytes: usize,
        pool: Id,
        stream: Id,
    ) -> Outcome {
        out.write(0)?;
        require(!self.pools.get(pool)?.imported)?;
        if bytes == 0 {
            return Ok(());
        }
        if self.is_capturing(stream) {
            return out.write(self.capture_allocation(stream, bytes)?);
        }
        self.check_unsafe_call()?;
        let allocation = Arc::new(self.take_from_pool(pool, bytes, stream)?);
        let address = allocation.address;
        self.submit(stream, Arc::new(Allocate(allocation)))?;
        out.write(address)
    }

    pub fn mem_alloc_async(
        &mut self,
        out: Pointer<CUdeviceptr>,
        bytes: usize,
        stream: Id,
    ) -> Outcome {
        let stream = self.stream(stream)?;
        let key = self.device_pool_key(self.device_of(stream)? as CUdevice)?;
        let pool = self.current_pool(key);
        self.allocate_on(out, bytes, pool, stream)
    }

    pub fn mem_alloc_from_pool_async(
        &mut self,
        out: Pointer<CUdeviceptr>,
        bytes: usize,
        pool: Id,
        stream: Id,
    ) -> Outcome {
        let stream = self.stream(stream)?;
        self.allocate_on(out, bytes, pool, stream)
    }

    pub fn mem_free_async(&mut self, address: CUdeviceptr, stream: Id) -> Outcome {
        let stream = self.stream(stream)?;
        self.require_feature(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?;
        if address == 0 {
            return Ok(());
        }
        if self.is_capturing(stream) {
            return self.capture_free(stream, address);
        }
        self.check_unsafe_call()?;
        if let Some(outcome) = self.free_graph_allocation(address, stream) {
            return outcome;
        }
        let allocation = self.find_to_free(address)?;
        require(
            allocation.pool.is_some()
                || allocation.kind == Kind::Device && allocation.context.is_some(),
        )?;
        self.submit(stream, Arc::new(Free(allocation))).map(drop)
    }

    /// `cuMemFree` of pool memory, which waits for nothing.
    pub fn free_to_pool_now(&mut self, allocation: Arc<Allocation>) -> Outcome {
        let born = allocation.status().born.take();
        match born.filter(|&born| !self.streams.has_run(born)) {
            // The allocation has not run yet, so earlier work on its stream may still use the block for
            // the allocation that had it before.
            Some(born) => {
                let host = self.host_point();
                self.track_free(&allocation, &host, Phase::Queued);
                self.submit(born.stream, Arc::new(Free(allocation)))?;
            }
            None => {
                self.unmap(&allocation);
                self.give_to_pool(&allocation, None);
            }
        }
        Ok(())
    }
}

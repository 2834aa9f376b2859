//! The flags, limits and hints of contexts. They are kept, and change nothing.

use crate::sim::prelude::*;

const MIB: usize = 1 << 20;

impl State {
    pub fn check_context_flags(&self, flags: c_uint) -> Outcome {
        require(flags & !CU_CTX_FLAGS_MASK == 0 && (flags & CU_CTX_SCHED_MASK).count_ones() <= 1)
    }

    /// The default and the largest value of a limit.
    fn limit_range(&self, limit: CUlimit) -> Outcome<(usize, usize)> {
        let persisting =
            self.profile
                .hardware(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE) as usize;
        Ok(match limit {
            CU_LIMIT_STACK_SIZE => (1024, 511 << 10),
            CU_LIMIT_PRINTF_FIFO_SIZE => (8 * MIB, self.profile.memory),
            CU_LIMIT_MALLOC_HEAP_SIZE => (8 * MIB, self.profile.memory),
            CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => (2048, MIB),
            CU_LIMIT_MAX_L2_FETCH_GRANULARITY => (64, 128),
            CU_LIMIT_PERSISTING_L2_CACHE_SIZE => (0, persisting),
            _ => return Err(CUDA_ERROR_UNSUPPORTED_LIMIT),
        })
    }
}

impl Call<'_> {
    pub fn ctx_get_flags(&mut self, out: Pointer<c_uint>) -> Outcome {
        let id = self.current_context()?;
        let context = self.context(id)?;
        let flags = match self.is_primary(id) {
            true => self
                .primary_flags
                .get(&context.device)
                .copied()
                .unwrap_or(0),
            false => context.flags,
        };
        out.write(flags | CU_CTX_MAP_HOST)
    }

    pub fn ctx_get_api_version(&mut self, context: Id, out: Pointer<c_uint>) -> Outcome {
        self.context(context)?;
        out.write(3020)
    }

    pub fn ctx_get_limit(&mut self, out: Pointer<usize>, limit: CUlimit) -> Outcome {
        let set = self
            .context(self.current_context()?)?
            .limits
            .get(&limit)
            .copied();
        out.write(set.unwrap_or(self.limit_range(limit)?.0))
    }

    pub fn ctx_set_limit(&mut self, limit: CUlimit, value: usize) -> Outcome {
        let context = self.current_context()?;
        require(value <= self.limit_range(limit)?.1)?;
        if limit == CU_LIMIT_STACK_SIZE {
            self.forbid_captures_in(context)?;
            self.wait_for_context(context)?;
        }
        self.context_mut(context)?.limits.insert(limit, value);
        Ok(())
    }

    pub fn ctx_get_cache_config(&mut self, out: Pointer<CUfunc_cache>) -> Outcome {
        out.write(self.context(self.current_context()?)?.cache_preference)
    }

    pub fn ctx_set_cache_config(&mut self, preference: CUfunc_cache) -> Outcome {
        let context = self.current_context()?;
        require(preference <= CU_FUNC_CACHE_PREFER_EQUAL)?;
        self.context_mut(context)?.cache_preference = preference;
        Ok(())
    }

    pub fn device_primary_ctx_get_state(
        &mut self,
        device: CUdevice,
        flags: Pointer<c_uint>,
        active: Pointer<c_int>,
    ) -> Outcome {
        let device = self.device(device)?;
        flags.write(self.primary_flags.get(&device).copied().unwrap_or(0))?;
        let context = self.primary_contexts.get(&device);
        active.write(
            context
                .is_some_and(|id| self.contexts.contains_key(id))
                .into(),
        )
    }

    pub fn device_primary_ctx_set_flags(&mut self, device: CUdevice, flags: c_uint) -> Outcome {
        let device = self.check_context_flags(flags).and(self.device(device))?;
        self.primary_flags.insert(device, flags);
        Ok(())
    }

    pub fn profiler_start(&mut self) -> Outcome {
        self.current_context().map(drop)
    }

    pub fn profiler_stop(&mut self) -> Outcome {
        self.current_context().map(drop)
    }
}

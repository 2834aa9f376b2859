//! Contexts.

use crate::sim::prelude::*;
use std::sync::Weak;

#[derive(Default)]
pub(crate) struct Context {
    pub device: usize,
    /// Zero unless it is a primary context.
    retains: usize,
    /// The sticky error, once it is lost.
    error: Option<CUresult>,
    pub legacy_stream: Id,
    /// Each thread's per-thread stream, with a reference that dies when the thread ends.
    pub per_thread_streams: BTreeMap<u64, (Id, Weak<()>)>,
    /// The streams that wait for the legacy stream, and that it waits for.
    pub blocking_streams: BTreeSet<Id>,
    /// What destroyed blocking streams left for the legacy stream to wait for.
    pub destroyed_blocking_work: Clock,
    /// The contexts whose memory its kernels may use.
    pub peers: BTreeSet<Id>,
    /// The flags that it was created with. Those of a primary context are in `State::primary_flags`.
    pub flags: c_uint,
    pub limits: BTreeMap<CUlimit, usize>,
    pub cache_preference: CUfunc_cache,
}

impl State {
    /// A context that is neither destroyed nor lost.
    pub fn context(&self, id: Id) -> Outcome<&Context> {
        let context = self
            .contexts
            .get(&id)
            .ok_or(CUDA_ERROR_CONTEXT_IS_DESTROYED)?;
        context.error.map_or(Ok(context), Err)
    }

    pub fn context_mut(&mut self, id: Id) -> Outcome<&mut Context> {
        let context = self
            .contexts
            .get_mut(&id)
            .ok_or(CUDA_ERROR_CONTEXT_IS_DESTROYED)?;
        context.error.map_or(Ok(context), Err)
    }

    /// The calling thread's context, if it is usable.
    pub fn current_context(&self) -> Outcome<Id> {
        let id = self.threads.context().ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        self.context(id).map(|_| id)
    }

    pub fn lose_context(&mut self, id: Id, status: CUresult) {
        if let Ok(context) = self.context_mut(id) {
            context.error = Some(status);
        }
    }

    pub fn lose_device(&mut self, device: usize) {
        for context in self.contexts.values_mut().filter(|it| it.device == device) {
            context.error.get_or_insert(CUDA_ERROR_ECC_UNCORRECTABLE);
        }
    }

    /// Fails if the calling thread's context has been destroyed. Copies do so whatever their stream.
    pub fn refuse_destroyed_current(&self) -> Outcome {
        match self.threads.context() {
            Some(id) if !self.contexts.contains_key(&id) => Err(CUDA_ERROR_CONTEXT_IS_DESTROYED),
            _ => Ok(()),
        }
    }

    pub fn lose_every_context(&mut self, status: CUresult) {
        for context in self.contexts.values_mut() {
            context.error.get_or_insert(status);
        }
    }

    fn open_context(&mut self, id: Id, device: usize) -> &mut Context {
        if !self.contexts.contains_key(&id) {
            let legacy_stream = self.new_id();
            self.streams.create(legacy_stream, id);
            self.contexts.insert(
                id,
                Context {
                    device,
                    legacy_stream,
                    ..Context::default()
                },
            );
        }
        self.contexts.entry(id).or_default()
    }

    fn close_context(&mut self, id: Id) {
        let abandoned = self.owned_by(Some(id));
        self.abandoned.extend(abandoned);
        self.streams.remove_context(id);
        let owned = self
            .memory
            .live()
            .filter(|allocation| allocation.context == Some(id));
        for allocation in owned.cloned().collect::<Vec<_>>() {
            self.release(&allocation);
        }
        self.externals.retain(|_, external| external.context != id);
        self.events.retain(|_, event| event.context != id);
        self.arrays.remove_context(id);
        self.modules.retain(|_, module| module.context != id);
        self.functions
            .retain(|_, kernel| self.modules.contains_key(&kernel.module));
        self.contexts.remove(&id);
        for context in self.contexts.values_mut() {
            context.peers.remove(&id);
        }
    }

    pub fn is_primary(&self, id: Id) -> bool {
        self.primary_contexts.values().any(|&primary| primary == id)
    }
}

impl Call<'_> {
    pub fn device_primary_ctx_retain(
        &mut self,
        out: Pointer<CUcontext>,
        device: CUdevice,
    ) -> Outcome {
        let (device, fresh) = (self.device(device)?, self.new_id());
        let id = *self.primary_contexts.entry(device).or_insert(fresh);
        out.write(handle(id))?;
        self.open_context(id, device).retains += 1;
        Ok(())
    }

    pub fn device_primary_ctx_release(&mut self, device: CUdevice) -> Outcome {
        let id = *self
            .primary_contexts
            .get(&self.device(device)?)
            .ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        if self
            .contexts
            .get(&id)
            .is_some_and(|context| context.retains == 1)
        {
            // A lost context is released all the same.
            let _ = self.wait_for_context(id);
        }
        let context = self
            .contexts
            .get_mut(&id)
            .ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        context.retains -= 1;
        if context.retains == 0 {
            self.close_context(id);
        }
        Ok(())
    }

    /// Those who have retained the context still have to release it.
    pub fn device_primary_ctx_reset(&mut self, device: CUdevice) -> Outcome {
        let device = self.device(device)?;
        let active = self.primary_contexts.get(&device).copied();
        if let Some(id) = active.filter(|id| self.contexts.contains_key(id)) {
            // A lost context is reset all the same.
            let _ = self.wait_for_context(id);
            let retains = self.contexts.get(&id).map_or(0, |context| context.retains);
            self.close_context(id);
            if retains > 0 {
                self.open_context(id, device).retains = retains;
            }
        }
        Ok(())
    }

    pub fn ctx_create(
        &mut self,
        out: Pointer<CUcontext>,
        flags: c_uint,
        device: CUdevice,
    ) -> Outcome {
        self.check_context_flags(flags)?;
        let (device, id) = (self.device(device)?, self.new_id());
        out.write(handle(id))?;
        self.open_context(id, device).flags = flags;
        self.ctx_push_current(id)
    }

    pub fn ctx_destroy(&mut self, id: Id) -> Outcome {
        require(id != 0)?;
        if !self.contexts.contains_key(&id) || self.is_primary(id) {
            return Err(CUDA_ERROR_INVALID_CONTEXT);
        }
        // A lost context is destroyed all the same.
        let _ = self.wait_for_context(id);
        self.close_context(id);
        self.threads
            .update(|thread| thread.contexts.pop_if(|top| *top == id));
        Ok(())
    }

    pub fn ctx_push_current(&mut self, id: Id) -> Outcome {
        require(id != 0)?;
        if !self.contexts.contains_key(&id) && !self.is_primary(id) {
            return Err(CUDA_ERROR_INVALID_CONTEXT);
        }
        self.threads.update(|thread| thread.contexts.push(id));
        Ok(())
    }

    pub fn ctx_pop_current(&mut self, out: Pointer<CUcontext>) -> Outcome {
        let id = self
            .threads
            .update(|thread| thread.contexts.pop())
            .ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        if out.is_null() {
            Ok(())
        } else {
            out.write(handle(id))
        }
    }

    pub fn ctx_get_current(&mut self, out: Pointer<CUcontext>) -> Outcome {
        out.write(handle(self.threads.context().unwrap_or(0)))
    }

    pub fn ctx_get_device(&mut self, out: Pointer<CUdevice>) -> Outcome {
        let id = self.threads.context().ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        out.write(
            self.contexts
                .get(&id)
                .ok_or(CUDA_ERROR_CONTEXT_IS_DESTROYED)?
                .device as CUdevice,
        )
    }

    pub fn ctx_synchronize(&mut self) -> Outcome {
        let context = self.current_context()?;
        self.forbid_captures_in(context)?;
        self.wait_for_context(context)?;
        self.trim_pools_to_thresholds();
        Ok(())
    }
}

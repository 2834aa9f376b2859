//! Streams and host functions.

use super::Threads;
use crate::sim::prelude::*;

const LEAST_PRIORITY: c_int = 0;
const GREATEST_PRIORITY: c_int = -5;

/// The handle of the legacy stream, which the synchronous calls use.
pub(super) const LEGACY: Id = 1;
const PER_THREAD: Id = 2;

pub(super) fn is_legacy(stream: Id) -> bool {
    stream <= LEGACY
}

impl State {
    /// The stream that a handle means on this thread, if its context is usable.
    pub fn stream(&mut self, stream: Id) -> Outcome<Id> {
        if is_legacy(stream) {
            return Ok(self.context(self.current_context()?)?.legacy_stream);
        }
        if stream == PER_THREAD {
            return self.per_thread_stream();
        }
        let own = self.streams.get(stream).ok().filter(|own| own.has_handle);
        self.context(own.ok_or(CUDA_ERROR_INVALID_HANDLE)?.context)
            .map(|_| stream)
    }

    fn per_thread_stream(&mut self) -> Outcome<Id> {
        let (context, thread) = (self.current_context()?, Threads::current_id());
        if let Some(&(id, _)) = self.context(context)?.per_thread_streams.get(&thread) {
            return Ok(id);
        }
        self.end_streams_of_ended_threads(context)?;
        let id = self.new_id();
        let own = self.context_mut(context)?;
        own.per_thread_streams
            .insert(thread, (id, Threads::sign_of_life()));
        own.blocking_streams.insert(id);
        self.streams.create(id, context);
        Ok(id)
    }

    /// A thread's last destructors may still use its stream. So only an idle one is ended, for which
    /// a new one can stand in.
    fn end_streams_of_ended_threads(&mut self, context: Id) -> Outcome {
        let is_idle = |id| {
            let all_seen = |stream: &Stream| self.streams.all_seen(&stream.clock);
            !self.is_capturing(id) && self.streams.get(id).is_ok_and(all_seen)
        };
        let ended: Vec<_> = (self.context(context)?.per_thread_streams.iter())
            .filter(|(_, (id, life))| life.strong_count() == 0 && is_idle(*id))
            .map(|(&thread, &(id, _))| (thread, id))
            .collect();
        for (thread, id) in ended {
            let own = self.context_mut(context)?;
            own.per_thread_streams.remove(&thread);
            own.blocking_streams.remove(&id);
            self.streams.destroy(id);
        }
        Ok(())
    }

    /// As `stream`, for the calls that older drivers refuse on a thread without a context.
    pub fn stream_for_launch(&mut self, stream: Id) -> Outcome<Id> {
        if self.profile.version < 13_000 && self.threads.context().is_none() {
            return Err(CUDA_ERROR_INVALID_CONTEXT);
        }
        self.stream(stream)
    }

    pub fn context_of(&self, stream: Id) -> Outcome<Id> {
        Ok(self.streams.get(stream)?.context)
    }

    pub fn device_of(&self, stream: Id) -> Outcome<usize> {
        Ok(self.context(self.context_of(stream)?)?.device)
    }
}

pub(super) struct HostFunction {
    pub function: unsafe extern "C" fn(*mut c_void),
    pub data: u64,
}

impl Operation for HostFunction {
    fn name(&self) -> &'static str {
        "a host function"
    }

    fn run(&self, call: &mut Call<'_>, point: &Point) -> Progress {
        // The function may tell any thread that the work before it has finished.
        let mut earlier = point.clock.clone();
        earlier.retain(|stamp| stamp != point.stamp);
        earlier.add(Stamp {
            tick: point.stamp.tick - 1,
            ..point.stamp
        });
        call.observe(&earlier);
        // SAFETY: whoever queued the function vouched for calling it with this data. A C function
        // cannot unwind, so there is no panic to look at.
        let _ = call.call_back(|| unsafe { (self.function)(handle(self.data)) });
        Progress::Done
    }
}

impl Call<'_> {
    pub fn ctx_get_stream_priority_range(
        &mut self,
        least: Pointer<c_int>,
        greatest: Pointer<c_int>,
    ) -> Outcome {
        self.current_context()?;
        let wanted = [(least, LEAST_PRIORITY), (greatest, GREATEST_PRIORITY)];
        wanted
            .into_iter()
            .filter(|(out, _)| !out.is_null())
            .try_for_each(|(out, value)| out.write(value))
    }

    pub fn stream_create_with_priority(
        &mut self,
        out: Pointer<CUstream>,
        flags: c_uint,
        priority: c_int,
    ) -> Outcome {
        let (context, id) = (self.current_context()?, self.new_id());
        require(flags <= CU_STREAM_NON_BLOCKING)?;
        out.write(handle(id))?;
        let stream = self.streams.create(id, context);
        stream.has_handle = true;
        stream.priority = priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY);
        if flags == CU_STREAM_DEFAULT {
            self.context_mut(context)?.blocking_streams.insert(id);
        }
        Ok(())
    }

    pub fn stream_destroy(&mut self, stream: Id) -> Outcome {
        if stream <= PER_THREAD {
            return Err(CUDA_ERROR_INVALID_HANDLE);
        }
        self.stream(stream)?;
        let context = self.context_of(stream)?;
        if self.context_mut(context)?.blocking_streams.remove(&stream) {
            let mut work = self.next_clock(stream)?;
            work.join(&self.context(context)?.destroyed_blocking_work);
            work.retain(|stamp| !self.streams.seen(stamp));
            self.context_mut(context)?.destroyed_blocking_work = work;
        }
        self.leave_capture(stream);
        self.streams.destroy(stream);
        Ok(())
    }

    pub fn stream_get_priority(&mut self, stream: Id, out: Pointer<c_int>) -> Outcome {
        let stream = self.stream(stream)?;
        out.write(self.streams.get(stream)?.priority)
    }

    pub fn stream_get_id(&mut self, stream: Id, out: Pointer<u64>) -> Outcome {
        let stream = self.stream(stream)?;
        self.forbid_capture_of(stream)?;
        out.write(stream)
    }

    pub fn stream_get_ctx(&mut self, stream: Id, out: Pointer<CUcontext>) -> Outcome {
        let stream = self.stream(stream)?;
        out.write(handle(self.context_of(stream)?))
    }

    /// There are no green contexts.
    pub fn stream_get_ctx_v2(
        &mut self,
        stream: Id,
        out: Pointer<CUcontext>,
        green: Pointer<CUgreenCtx>,
    ) -> Outcome {
        self.stream_get_ctx(stream, out)
            .and_then(|()| green.write(handle(0)))
    }

    pub fn stream_get_flags(&mut self, stream: Id, out: Pointer<c_uint>) -> Outcome {
        let stream = self.stream(stream)?;
        let context = self.context(self.context_of(stream)?)?;
        let is_blocking =
            stream == context.legacy_stream || context.blocking_streams.contains(&stream);
        out.write(if is_blocking {
            CU_STREAM_DEFAULT
        } else {
            CU_STREAM_NON_BLOCKING
        })
    }

    pub fn stream_get_attribute(
        &mut self,
        stream: Id,
        which: CUstreamAttrID,
        out: Pointer<CUstreamAttrValue>,
    ) -> Outcome {
        let stream = self.stream(stream)?;
        match (self.streams.get(stream)?.attributes.get(&which), which) {
            (Some(&bytes), _) => out.cast().write(bytes),
            (None, CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY) => {
                out.cast().write(CU_SYNC_POLICY_AUTO)
            }
            (None, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW) => {
                out.write(CUstreamAttrValue::default())
            }
            _ => Err(CUDA_ERROR_INVALID_VALUE),
        }
    }

    pub fn stream_set_attribute(
        &mut self,
        stream: Id,
        which: CUstreamAttrID,
        value: Pointer<CUstreamAttrValue>,
    ) -> Outcome {
        let (stream, mut bytes) = (self.stream(stream)?, [0; 64]);
        // The rest of the caller's union may be uninitialised.
        let length = match which {
            CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => {
                require(
                    (CU_SYNC_POLICY_AUTO..=CU_SYNC_POLICY_BLOCKING_SYNC)
                        .contains(&value.cast().read()?),
                )?;
                size_of::<CUsynchronizationPolicy>()
            }
            CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW => {
                self.check_window(value.cast().read()?)?;
                std::mem::offset_of!(CUaccessPolicyWindow, missProp) + size_of::<CUaccessProperty>()
            }
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        };
        bytes[..length].copy_from_slice(&value.cast().read_many(length)?);
        self.streams
            .get_mut(stream)?
            .attributes
            .insert(which, bytes);
        Ok(())
    }

    pub fn stream_copy_attributes(&mut self, to: Id, from: Id) -> Outcome {
        let (to, from) = (self.stream(to)?, self.stream(from)?);
        require(self.context_of(to)? == self.context_of(from)?)?;
        self.streams.get_mut(to)?.attributes = self.streams.get(from)?.attributes.clone();
        Ok(())
    }

    pub fn stream_query(&mut self, stream: Id) -> Outcome {
        let stream = self.stream(stream)?;
        self.forbid_capture_of(stream)?;
        let target = self.next_clock(stream)?;
        let own = self.streams.get_mut(stream)?;
        let (context, polls) = (own.context, own.polls);
        own.polls = polls.saturating_add(1);
        self.poll(&target, context, polls)
    }

    pub fn stream_synchronize(&mut self, stream: Id) -> Outcome {
        let stream = self.stream(stream)?;
        self.forbid_capture_of(stream)?;
        self.wait_for_stream(stream)?;
        self.trim_pools_to_thresholds();
        Ok(())
    }

    pub fn launch_host_func(&mut self, stream: Id, function: CUhostFn, data: u64) -> Outcome {
        let stream = self.stream(stream)?;
        let function = function.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        self.submit(stream, Arc::new(HostFunction { function, data }))
            .map(drop)
    }
}

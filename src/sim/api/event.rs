//! Events.

use super::capture::CapturedEvent;
use crate::sim::prelude::*;
use std::time::Instant;

pub(crate) struct Event {
    pub context: Id,
    pub flags: c_uint,
    /// The work that its last recording covers.
    pub clock: Clock,
    /// Its recordings in every process, if it can be shared.
    pub shared: Option<Arc<Counter>>,
    /// Present if it was last recorded in a capture.
    captured: Option<CapturedEvent>,
    recorded_at: Option<Instant>,
    /// How often it has been queried since its last recording.
    polls: u32,
}

impl Event {
    fn cover(&mut self, work: Clock) {
        (self.clock, self.captured) = (work, None);
        self.recorded_at = Some(Instant::now());
        self.polls = 0;
    }
}

pub(super) struct Record(pub Id);

impl Operation for Record {
    fn name(&self) -> &'static str {
        "an event"
    }

    fn role(&self) -> Role {
        Role::Ordering
    }

    fn queued(&self, state: &mut State, point: &Point) {
        if let Some(event) = state.events.get_mut(&self.0) {
            event.cover(point.clock.clone());
        }
    }
}

pub(super) struct Wait(pub Clock);

impl Operation for Wait {
    fn name(&self) -> &'static str {
        "a wait for an event"
    }

    fn role(&self) -> Role {
        Role::Ordering
    }

    fn waits_for(&self) -> Option<&Clock> {
        Some(&self.0)
    }
}

impl State {
    /// An event whose context is usable.
    pub fn event(&mut self, id: Id) -> Outcome<&mut Event> {
        self.context(
            self.events
                .get(&id)
                .ok_or(CUDA_ERROR_INVALID_HANDLE)?
                .context,
        )?;
        self.events.get_mut(&id).ok_or(CUDA_ERROR_INVALID_HANDLE)
    }
}

impl Call<'_> {
    pub fn event_create(&mut self, out: Pointer<CUevent>, flags: c_uint) -> Outcome {
        let (context, id) = (self.current_context()?, self.new_id());
        require(
            flags & !(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS)
                == 0,
        )?;
        require(flags & CU_EVENT_INTERPROCESS == 0 || flags & CU_EVENT_DISABLE_TIMING != 0)?;
        let shared = self.event_counter(flags)?;
        out.write(handle(id))?;
        self.events.insert(
            id,
            Event {
                context,
                flags,
                clock: Clock::default(),
                shared,
                captured: None,
                recorded_at: None,
                polls: 0,
            },
        );
        Ok(())
    }

    pub fn event_destroy(&mut self, event: Id) -> Outcome {
        self.event(event)?;
        self.events.remove(&event);
        Ok(())
    }

    pub fn event_record(&mut self, event: Id, stream: Id) -> Outcome {
        let stream = self.stream(stream)?;
        if self.context_of(stream)? != self.event(event)?.context {
            return Err(CUDA_ERROR_INVALID_HANDLE);
        }
        if let Some(captured) = self.capture_event(stream)? {
            self.event(event)?.captured = Some(captured);
            return Ok(());
        }
        if let Some(counter) = self.event(event)?.shared.clone() {
            let recording = counter.issue();
            self.submit(stream, Arc::new(Raise(counter, recording)))?;
        }
        self.submit(stream, Arc::new(Record(event))).map(drop)
    }

    pub fn ctx_record_event(&mut self, context: Id, event: Id) -> Outcome {
        self.context(context)?;
        if self.event(event)?.context != context {
            return Err(CUDA_ERROR_INVALID_HANDLE);
        }
        self.forbid_captures_in(context)?;
        let work = self.work_of_context(context);
        self.event(event)?.cover(work);
        Ok(())
    }

    pub fn stream_wait_event(&mut self, stream: Id, event: Id, flags: c_uint) -> Outcome {
        let stream = self.stream(stream)?;
        require(flags == CU_EVENT_WAIT_DEFAULT)?;
        if let Some(captured) = self.event(event)?.captured.clone() {
            return self.follow_captured(stream, &captured);
        }
        let clock = self.event(event)?.clock.clone();
        self.submit(stream, Arc::new(Wait(clock)))?;
        if let Some((counter, value)) = self.unfinished_recording(event)? {
            self.submit(
                stream,
                Arc::new(Await {
                    counter,
                    value,
                    resets: false,
                }),
            )?;
        }
        Ok(())
    }

    fn refuse_captured(&mut self, event: Id) -> Outcome {
        let captured = self.event(event)?.captured.clone();
        captured.map_or(Ok(()), |captured| self.forbid_captured(&captured))
    }

    pub fn event_query(&mut self, id: Id) -> Outcome {
        self.refuse_captured(id)?;
        let event = self.event(id)?;
        let (target, context, polls) = (event.clock.clone(), event.context, event.polls);
        event.polls = polls.saturating_add(1);
        self.poll(&target, context, polls)?;
        if let Some((counter, _)) = self.unfinished_recording(id)? {
            counter.request();
            return Err(CUDA_ERROR_NOT_READY);
        }
        Ok(())
    }

    pub fn event_synchronize(&mut self, event: Id) -> Outcome {
        self.refuse_captured(event)?;
        let elsewhere = self.unfinished_recording(event)?;
        let event = self.event(event)?;
        let (target, context) = (event.clock.clone(), event.context);
        self.wait(&target)?;
        if let Some((counter, value)) = elsewhere {
            self.wait_for_counter(&counter, value)?;
        }
        self.context(context)?;
        self.trim_pools_to_thresholds();
        Ok(())
    }

    /// The time is that between the two calls of `cuEventRecord`, as no work takes simulated time.
    pub fn event_elapsed_time(&mut self, out: Pointer<f32>, start: Id, end: Id) -> Outcome {
        let mut time = |id| {
            let event = self.event(id)?;
            let timed = event
                .recorded_at
                .filter(|_| event.flags & CU_EVENT_DISABLE_TIMING == 0);
            timed.ok_or(CUDA_ERROR_INVALID_HANDLE)
        };
        let (from, to) = (time(start)?, time(end)?);
        self.event_query(start).and(self.event_query(end))?;
        let milliseconds = ((from.max(to) - from.min(to)).as_secs_f32() * 1000.0).max(0.001);
        out.write(match () {
            () if start == end => 0.0,
            () if to < from => -milliseconds,
            () => milliseconds,
        })
    }
}

//! What can be queued on a stream, and the one way to queue it.

use crate::sim::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Only orders other work, and never runs.
    Ordering,
    /// Runs none of the user's code, so it runs at once if nothing is ahead of it, and even in a
    /// lost context.
    Bookkeeping,
    /// Runs only when something waits for it.
    Work,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Done,
    /// Its condition does not hold yet; it is to be run again.
    Blocked,
}

/// Something that a stream does. One value may be submitted and run any number of times.
pub(crate) trait Operation: std::any::Any + Send + Sync {
    /// For reports, with its article: "a copy".
    fn name(&self) -> &'static str;

    fn role(&self) -> Role {
        Role::Work
    }

    /// The memory that it reads and writes, as far as that is known before it runs.
    fn accesses(&self) -> Vec<Access> {
        Vec::new()
    }

    /// The same operation on the memory that is mapped at its addresses now, for the launch of a graph.
    fn remapped(&self, _state: &State) -> Option<Arc<dyn Operation>> {
        None
    }

    /// Work on other streams that must finish first.
    fn waits_for(&self) -> Option<&Clock> {
        None
    }

    /// Whatever takes effect as soon as it is queued.
    fn queued(&self, _state: &mut State, _point: &Point) {}

    fn run(&self, _call: &mut Call<'_>, _point: &Point) -> Progress {
        Progress::Done
    }
}

impl State {
    /// What the next operation on `stream` comes after.
    pub fn next_clock(&self, stream: Id) -> Outcome<Clock> {
        let own = self.streams.get(stream)?;
        let context = self.context(own.context)?;
        let mut clock = own.clock.clone();
        if stream == context.legacy_stream {
            for other in context
                .blocking_streams
                .iter()
                .flat_map(|&id| self.streams.get(id))
            {
                clock.join(&other.clock);
            }
            clock.join(&context.destroyed_blocking_work);
        } else if context.blocking_streams.contains(&stream) {
            clock.join(&self.streams.get(context.legacy_stream)?.clock);
        }
        clock.retain(|stamp| !self.streams.seen(stamp));
        Ok(clock)
    }
}

impl Call<'_> {
    /// Queues an operation on a stream found by `State::stream`. It keeps the lock and runs no
    /// earlier work.
    pub fn submit(&mut self, stream: Id, operation: Arc<dyn Operation>) -> Outcome<Point> {
        let accesses = operation.accesses();
        self.check_declared(&accesses, operation.name());
        if self.divert(stream, &operation)? {
            return Ok(self.host_point());
        }
        if let Some(access) = accesses
            .iter()
            .find(|access| access.span.allocation.status().freed)
        {
            return Err(self.missing_memory(access.span.address(), operation.name()));
        }
        let role = operation.role();
        let mut clock = self.next_clock(stream)?;
        if let Some(other) = operation.waits_for() {
            clock.join(other);
        }
        let stamp = Stamp {
            stream,
            tick: self.new_id(),
        };
        if role != Role::Ordering {
            clock.add(stamp);
        }
        let own = self.streams.get_mut(stream)?;
        own.clock = clock.clone();
        if role != Role::Ordering {
            own.polls = 0;
        }
        if role == Role::Work {
            own.last_work = stamp.tick;
        }
        let point = Point {
            stamp,
            clock,
            context: own.context,
        };
        self.track(&accesses, operation.name(), &point, Phase::Queued);
        operation.queued(self, &point);
        if role == Role::Bookkeeping && self.streams.all_run(&point.clock) {
            operation.run(self, &point);
        } else if role != Role::Ordering {
            let queued = Queued {
                point: point.clone(),
                operation,
            };
            self.streams.get_mut(stream)?.queue.push_back(queued);
        }
        Ok(point)
    }
}

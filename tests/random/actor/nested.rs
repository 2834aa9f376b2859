//! The steps that contain others.

use super::{Actor, Done, Memory, Slot};
use crate::model::{Outcome, Stop};
use crate::owner::Lender;
use crate::program::{LEGACY, SLOTS, Step};
use cudamem::Stream;
use cudamem::memory::virtual_memory::Contents;

impl Actor<'_> {
    /// Steps that need the suspended memory are refused, and all others go on.
    pub(super) fn sleep(&mut self, step: &Step, stream: &Stream, steps: &[Step]) -> Done {
        let (world, source) = (self.run.world, self.run.program.sources[step.source].0);
        // It synchronizes the context, which would end a capture that another thread begins.
        if self.is_forked || world.is_shared {
            return Ok(false);
        }
        if let Some(Slot {
            memory: Memory::Owned(owner),
            ..
        }) = &mut self.slots[step.slot]
            && let Some(slept) = owner.sleep()
        {
            return Ok(slept.map(|()| true)?);
        }
        let Some(allocator) = world.site_of(stream.context()).sleeper(source) else {
            return Ok(false);
        };
        let suspended = allocator.suspend(Contents::Saved);
        let outcome = self.perform(steps);
        let resumed = allocator.resume();
        outcome?;
        Ok(suspended.and(resumed).map(|()| true)?)
    }

    /// Each thread gets half of slot 0 to write, all of slot 1 to read, and two slots of its own.
    /// They share the created streams, the fences and the allocators.
    pub(super) fn fork(&mut self, step: &Step, steps: &[Step]) -> Done {
        let stream = self.stream(step.stream)?;
        (0..2).try_for_each(|slot| self.provide(slot, step, &stream))?;
        (0..LEGACY).try_for_each(|index| self.stream(index).map(drop))?;
        let (run, created, fences) = (self.run, &self.streams.created, self.fences);
        let [split, shared, own @ ..] = &mut self.slots;
        let halves = split.as_mut().map_or([None, None], halves);
        let shared = shared.as_ref();
        let work = |steps: Vec<Step>, half, own: &mut [Option<Slot<'_>>]| -> Outcome {
            let _logger = run.set_logger();
            let mut actor = Actor::new(run);
            (actor.is_forked, actor.fences) = (true, fences);
            actor.streams.created = created.clone();
            actor.slots[0] = half;
            actor.slots[1] = shared.map(|slot| borrowed(slot.reading(), slot.model.clone()));
            (actor.slots[2..].iter_mut().zip(&mut *own)).for_each(|(to, from)| *to = moved(from));
            let outcome = actor.perform(&steps);
            (own.iter_mut().zip(&mut actor.slots[2..])).for_each(|(to, from)| *to = moved(from));
            outcome
        };
        let outcomes = std::thread::scope(|scope| {
            let shares = halves.into_iter().zip(own.chunks_mut(SLOTS / 2 - 1));
            let threads = shares.enumerate().map(|(index, (half, own))| {
                let steps = steps.iter().skip(index).step_by(2).copied().collect();
                let work = &work;
                scope.spawn(move || work(steps, half, own))
            });
            let threads: Vec<_> = threads.collect();
            Vec::from_iter(threads.into_iter().map(|thread| thread.join()))
        });
        for outcome in outcomes {
            outcome.map_err(|_| Stop::Wrong("a thread panicked".into()))??;
        }
        Ok(true)
    }
}

fn halves<'a>(slot: &'a mut Slot<'_>) -> [Option<Slot<'a>>; 2] {
    let (model, len) = (slot.model.clone(), slot.model.len());
    let [first, second] = slot.lender().writing().unwrap().split_at(len / 2);
    [(first, 0..len / 2), (second, len / 2..len)]
        .map(|(view, range)| Some(borrowed(view, model.part(range))))
}

fn borrowed<'a>(view: impl Lender + 'a, model: crate::model::Place) -> Slot<'a> {
    let memory = Memory::Borrowed(Box::new(view));
    Slot { memory, model }
}

/// Takes an owner to another thread's slots.
fn moved<'a>(from: &mut Option<Slot<'_>>) -> Option<Slot<'a>> {
    let Slot { memory, model } = from.take()?;
    let Memory::Owned(owner) = memory else {
        unreachable!("only the first two slots are lent");
    };
    let memory = Memory::Owned(owner);
    Some(Slot { memory, model })
}

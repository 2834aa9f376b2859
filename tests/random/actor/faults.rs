//! The steps in which something goes wrong: a call fails, or a GPU is lost.

use super::{Actor, Done};
use crate::model::{Change, Effect, Place};
use crate::owner::{Writing, typed};
use crate::program::{LEGACY, Source, Step};
use crate::support::OUT_OF_MEMORY;
use cudamem::Stream;
use cudamem::memory::pinned::{self, RegisterFlags};
use std::sync::atomic::Ordering::Relaxed;

impl Actor<'_> {
    /// False unless there is a second GPU to lose, and no other thread whose checks it would upset.
    pub(super) fn lose_device(&self) -> bool {
        let world = self.run.world;
        let ([first, second], false) = (&world.sites[..], self.is_forked) else {
            return false;
        };
        let simulator = first.context.driver().simulator();
        let Some(simulator) =
            simulator.filter(|_| first.context.device() != second.context.device())
        else {
            return false;
        };
        simulator.lose_device(1);
        !world.is_lost.swap(true, Relaxed)
    }

    /// The closure queues nothing, so after a write that was granted the elements hold anything.
    pub(super) fn ignore_error(
        &mut self,
        step: &Step,
        stream: &Stream,
        effects: &mut Vec<Effect>,
    ) -> Done {
        let world = self.run.world;
        let Some(slot) = &mut self.slots[step.slot] else {
            return Ok(false);
        };
        let part = step.part(0, slot.model.len());
        let model = slot.model.part(part.clone());
        let Some(to) = slot.lender().writing().map(|whole| whole.slice(part)) else {
            return Ok(false);
        };
        if let Some(simulator) = stream.context().driver().simulator()
            && world.may_break_a_call.swap(false, Relaxed)
        {
            world.excuses.fetch_add(1, Relaxed);
            let calls = ["cuEventCreate", "cuEventRecord", "cuStreamWaitEvent"];
            simulator.fail_call(calls[step.choice(3)], OUT_OF_MEMORY);
        }
        if typed!(Writing(to) = to => stream.enqueue(|q| Ok(q.write(to).is_ok())))? {
            effects.push(Effect(model, Change::Fill(None)));
        }
        Ok(true)
    }

    pub(super) fn share_flags(&mut self, step: &Step, stream: &Stream) -> Done {
        let second = self.stream(step.other % LEGACY)?;
        let site = self.run.world.site_of(second.context());
        let allocate = || site.allocate((Source::PinnedSub, false), &second, 2);
        let flags = allocate()?.into_flags([stream, &second])?;
        if step.choice(2) == 0 {
            self.lose_device();
        }
        drop(flags);
        let mut next = allocate()?;
        let Some(Writing::Pinned(mut next)) = next.writing() else {
            return Ok(false);
        };
        next.reborrow().write()?.fill(5);
        second.synchronize()?;
        let expected = Place::new(vec![Some(5); 2]);
        self.run.world.check(&expected, next.as_view().read()?)?;
        Ok(true)
    }

    pub(super) fn share_scoped(&mut self, step: &Step, stream: &Stream) -> Done {
        let second = self.stream(step.other % LEGACY)?;
        let mut values = vec![0_u32; 64];
        let owner = [stream, &second][step.choice(2)];
        let shared =
            pinned::register_scoped(owner, &mut values, RegisterFlags::PORTABLE, |mut view| {
                stream.fill(&mut view, 1)?;
                second.fill(view.slice(step.part(0, 64)), 2)?;
                Ok(step.choice(3) == 0 && self.lose_device())
            });
        self.run.world.check_stable(&values)?;
        shared?;
        let mut expected = vec![Some(1); 64];
        expected[step.part(0, 64)].fill(Some(2));
        self.run.world.check(&Place::new(expected), &values)?;
        Ok(true)
    }
}

//! The steps that capture and launch, and those that allocate meanwhile.

use super::{Actor, Done};
use crate::model::{Change, Effect, Outcome, Place};
use crate::owner::{Owned, Reading, Writing, typed};
use crate::program::{Action, Source, Step};
use cudamem::Stream;
use cudamem::memory::graph::GraphPool;

impl Actor<'_> {
    /// Makes the graph, and launches it once.
    pub(super) fn capture(&mut self, step: &Step, stream: &Stream, steps: &[Step]) -> Done {
        let in_pool = step.action == Action::CaptureInPool;
        let capture = match self.pool.take_if(|_| in_pool) {
            _ if !in_pool => stream.begin_capture()?,
            Some(pool) if pool.context() == stream.context() && step.choice(8) != 0 => {
                self.pool.insert(pool).begin_capture(stream)?
            }
            _ => (self.pool.insert(GraphPool::new(stream)?)).begin_capture(stream)?,
        };
        let copies = steps.iter().map(|inner| Step {
            action: Action::CopyThroughTemporaries,
            ..*inner
        });
        let steps = Vec::from_iter(
            copies
                .take(if in_pool { 2 } else { 0 })
                .chain(steps.iter().copied()),
        );
        self.recording = Some(Vec::new());
        let outcome = self.perform_in(&steps, Some(&capture));
        let mut effects = self.recording.take().unwrap();
        outcome?;
        let output = in_pool
            .then(|| self.output(step, &capture))
            .transpose()?
            .flatten();
        let graph = capture.finish()?.instantiate()?;
        if let Some((owner, len)) = output {
            let model = Place::new(vec![None; len]);
            // Earlier graphs may have used its bytes.
            for (_, earlier) in self.graphs.iter_mut().flatten() {
                earlier.push(Effect(model.clone(), Change::Fill(None)));
            }
            effects.push(Effect(model.clone(), Change::Fill(Some(step.value))));
            self.put(step.slot, owner, model);
        }
        self.graphs[step.other % 2] = Some((graph, effects));
        self.launch(step, stream, None)
    }

    /// A buffer that outlives its capture, with the number of elements that the graph fills.
    fn output(&mut self, step: &Step, capture: &Stream) -> Outcome<Option<(Owned, usize)>> {
        let (source, len) = (self.run.program.sources[step.source], 1 + step.choice(300));
        if !has_graph_pools(source.0) || self.is_forked && step.slot < 2 {
            return Ok(None);
        }
        let mut owner =
            (self.run.world.site_of(capture.context())).allocate(source, capture, len)?;
        typed!(Writing(to) = owner.writing().unwrap().slice(0..len) => capture.fill(to, step.value))?;
        Ok(Some((owner, len)))
    }

    pub(super) fn through_temporaries(
        &mut self,
        step: &Step,
        stream: &Stream,
        effects: &mut Vec<Effect>,
    ) -> Done {
        let (site, sources) = (
            self.run.world.site_of(stream.context()),
            self.run.program.sources,
        );
        let Some((to, target, from, source)) = self.two_sides(step) else {
            return Ok(false);
        };
        let len = target.len();
        let allocate = |which: usize, on: &Stream| {
            let (source, adapted) = sources[(step.source + which) % 3];
            let works = has_graph_pools(source) || source == Source::Async;
            site.allocate((if works { source } else { Source::Sub }, adapted), on, len)
        };
        let copy = |on: &Stream, to: Writing<'_>, from: Reading<'_>| typed!(Writing(to) = to.slice(0..len) => typed!(Reading(from) = from.slice(0..len) => on.copy(to, from)));
        effects.push(Effect(target, Change::Copy(source)));
        let mut first = allocate(0, stream)?;
        copy(stream, first.writing().unwrap(), from)?;
        let fork = stream.fork()?;
        let [middle, last] =
            [step.choice(2), step.choice(3)].map(|it| if it == 0 { &fork } else { stream });
        let copied = allocate(1, middle).and_then(|mut second| {
            copy(middle, second.writing().unwrap(), first.reading())?;
            drop(first);
            copy(last, to, second.reading())
        });
        // After a call that was made to fail, the capture must still be able to end.
        let joined = stream.wait(fork.fence()).or_else(|_| stream.join(fork));
        Ok(copied.and(joined).map(|()| true)?)
    }

    pub(super) fn launch(
        &mut self,
        step: &Step,
        stream: &Stream,
        capture: Option<&Stream>,
    ) -> Done {
        let stream = capture.unwrap_or(stream);
        let graph = self.graphs[step.other % 2].as_ref();
        let Some((graph, effects)) = graph.filter(|(graph, _)| graph.context() == stream.context())
        else {
            return Ok(false);
        };
        // SAFETY: no slice outlives its step, and only this thread has the graph's memory now.
        let launched = unsafe { graph.launch(stream) };
        let effects = effects.iter().cloned().map(|effect| match launched {
            Ok(()) => effect,
            Err(_) => effect.spoiled(),
        });
        match capture.and(self.recording.as_mut()) {
            Some(recording) => recording.extend(effects),
            None => effects.for_each(|effect| effect.apply()),
        }
        Ok(launched.map(|()| true)?)
    }
}

fn has_graph_pools(source: Source) -> bool {
    use Source::*;
    matches!(
        source,
        Sub | SubOfSlabs
            | TightSub
            | MovingSub
            | Everyday
            | Service
            | PinnedSub
            | PinnedTightSub
            | PinnedService
            | ManagedSub
            | ManagedTightSub
    )
}

//! Runs steps on one thread, against the crate and the model alike.

mod data;
mod faults;
mod graphs;
mod nested;
mod owners;
mod shapes;
mod streams;

use crate::model::{Effect, Outcome, Place};
use crate::owner::{Lender, Owned, Reading};
use crate::program::{Action, SLOTS, Step};
use crate::world::Run;
use cudamem::memory::array::Array;
use cudamem::memory::graph::{Executable, GraphPool};
use cudamem::memory::peer::PeerAccess;
use cudamem::{Fence, Stream};
use std::sync::atomic::Ordering::Relaxed;
use streams::Streams;

enum Memory<'a> {
    Owned(Owned),
    /// From the thread that started this one.
    Borrowed(Box<dyn Lender + 'a>),
}

struct Slot<'a> {
    memory: Memory<'a>,
    /// It may be shorter than the memory, of which only this much is then used.
    model: Place,
}

impl<'a> Slot<'a> {
    fn reading(&self) -> Reading<'_> {
        let whole = match &self.memory {
            Memory::Owned(owner) => owner.reading(),
            Memory::Borrowed(lender) => lender.reading(),
        };
        whole.slice(0..self.model.len())
    }

    fn lender(&mut self) -> &mut (dyn Lender + 'a) {
        match &mut self.memory {
            Memory::Owned(owner) => &mut **owner,
            Memory::Borrowed(lender) => &mut **lender,
        }
    }
}

pub struct Actor<'a> {
    run: &'a Run<'a>,
    slots: [Option<Slot<'a>>; SLOTS],
    streams: Streams,
    fences: [Option<Fence>; 2],
    graphs: [Option<(Executable, Vec<Effect>)>; 2],
    pool: Option<GraphPool>,
    flags: Option<Box<dyn Send>>,
    array: Option<(Array<u32>, Place)>,
    peer_access: [Option<PeerAccess>; 2],
    /// What the capture in progress will do.
    recording: Option<Vec<Effect>>,
    is_forked: bool,
}

/// Whether a step did its work; false where it does not apply, as host access to device memory.
type Done = Outcome<bool>;

impl<'a> Actor<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Self {
            run,
            slots: Default::default(),
            streams: Streams::default(),
            fences: [None; 2],
            graphs: [None, None],
            pool: None,
            flags: None,
            array: None,
            peer_access: Default::default(),
            recording: None,
            is_forked: false,
        }
    }

    pub fn perform(&mut self, steps: &[Step]) -> Outcome {
        self.perform_in(steps, None)
    }

    fn perform_in(&mut self, mut steps: &[Step], capture: Option<&Stream>) -> Outcome {
        while let [step, rest @ ..] = steps {
            let inner = match step.action {
                Action::Capture | Action::CaptureInPool if capture.is_none() => 1 + step.choice(6),
                Action::Threads if capture.is_none() && !self.is_forked => 2 + step.choice(20),
                Action::Sleep if capture.is_none() => step.choice(4),
                _ => 0,
            };
            let (inner, rest) = rest.split_at(inner.min(rest.len()));
            self.attempt(step.action, |actor| actor.step(step, inner, capture))?;
            steps = rest;
        }
        Ok(())
    }

    fn attempt(&mut self, action: Action, work: impl FnOnce(&mut Self) -> Done) -> Outcome {
        let tally = &self.run.world.tally.actions[action as usize];
        let done = work(self);
        tally.fetch_add(matches!(done, Ok(true)).into(), Relaxed);
        self.run.excuse(action, done.map(drop))
    }

    fn step(&mut self, step: &Step, inner: &[Step], capture: Option<&Stream>) -> Done {
        use Action::*;
        let stream = &self.stream(step.stream)?;
        if step.delayed {
            let site = self.run.world.site_of(stream.context());
            site.delay(stream, 20 + step.choice(150) as u64)?;
        }
        match step.action {
            Capture | CaptureInPool | Threads if inner.is_empty() => Ok(false),
            Capture | CaptureInPool => self.capture(step, stream, inner),
            Sleep => self.sleep(step, stream, inner),
            Threads => self.fork(step, inner),
            Launch => self.launch(step, stream, capture),
            DropGraph => Ok(self.graphs[step.other % 2].take().is_some()),
            DropFlags => Ok(self.flags.take().is_some()),
            LoseDevice => Ok(self.lose_device()),
            ShareScoped => self.share_scoped(step, stream),
            ShareFlags => self.share_flags(step, stream),
            Allocate | Drop | DropInHostFunction | Free | FreeOnStream | Forget | Trim | Attach
            | Resize | Split | Duplicate | MakeFlags => self.change_owner(step, stream),
            DropStream | ForgetStream | TakeFence | RecordFence | StreamWaitsForFence
            | HostWaitsForFence | QueryFence | QueryStream | SynchronizeStream
            | SynchronizeContext | TogglePeerAccess => self.order(step, stream),
            Copy | Kernel | Copy2d | CopyBatch | CopyPeer | BlockingCopy => {
                self.provide(step.other, step, stream)?;
                self.provide(step.slot, step, stream)?;
                let capture = capture.filter(|_| !matches!(step.action, CopyPeer | BlockingCopy));
                self.queue(step, stream, capture, Self::between)
            }
            CopyWindows | CopyBlocks | KernelOnBlocks => {
                self.provide(step.other, step, stream)?;
                self.provide(step.slot, step, stream)?;
                self.queue(step, stream, capture, Self::between_shapes)
            }
            CopyThroughTemporaries => {
                self.provide(step.other, step, stream)?;
                self.provide(step.slot, step, stream)?;
                self.queue(step, stream, capture, Self::through_temporaries)
            }
            CopyWithin => {
                self.provide(step.slot, step, stream)?;
                self.queue(step, stream, capture, Self::within)
            }
            IgnoreError => {
                self.provide(step.slot, step, stream)?;
                // What a failed write leaves behind shows in elements that were discarded just before.
                let beside = |action| Step {
                    action,
                    stream: step.other % 2,
                    ..*step
                };
                let [before, after] = [Discard, HostRead].map(|action| [beside(action)]);
                self.perform(&before[..step.choice(2)])?;
                let done = self.queue(step, stream, None, Self::ignore_error)?;
                self.perform(&after[..step.choice(2)]).map(|()| done)
            }
            Download | BlockingDownload | HostRead | TryRead | ScopedRead | TransferDownload
            | DownloadToWriter | Gather | CopyToScoped | ToArray | Prefetch => {
                self.provide(step.slot, step, stream)?;
                self.read(step, stream)
            }
            _ => {
                self.provide(step.slot, step, stream)?;
                let capture = capture.filter(|_| matches!(step.action, Fill | Fill2d | Upload));
                self.queue(step, stream, capture, Self::write)
            }
        }
    }

    /// Runs a step that writes, on the capture's stream if there is one, and updates the model.
    /// `work` lists each effect before it makes the call.
    fn queue(
        &mut self,
        step: &Step,
        stream: &Stream,
        capture: Option<&Stream>,
        work: fn(&mut Self, &Step, &Stream, &mut Vec<Effect>) -> Done,
    ) -> Done {
        // A launch must not meet the other thread's slices of the same memory.
        let borrowed = |index: usize| matches!(&self.slots[index], Some(slot) if matches!(slot.memory, Memory::Borrowed(_)));
        let capture = capture.filter(|_| !borrowed(step.slot) && !borrowed(step.other));
        let mut effects = Vec::new();
        let done = work(self, step, capture.unwrap_or(stream), &mut effects);
        let effects = effects.into_iter().filter_map(|effect| match done {
            Ok(done) => done.then_some(effect),
            Err(_) => Some(effect.spoiled()),
        });
        match capture.and(self.recording.as_mut()) {
            Some(recording) => recording.extend(effects),
            None => effects.for_each(|effect| effect.apply()),
        }
        done
    }

    /// Compares every buffer with the model: from the host where it can, as that waits for least.
    pub fn read_back(&mut self) -> Outcome {
        if !self.run.program.reads_back {
            return Ok(());
        }
        for slot in 0..SLOTS {
            let action = match self.slots[slot].as_ref().map(Slot::reading) {
                None => continue,
                Some(Reading::Device(_)) => Action::BlockingDownload,
                Some(_) => Action::HostRead,
            };
            self.perform(&[Step {
                slot,
                ..Step::new(action)
            }])?;
        }
        Ok(())
    }
}

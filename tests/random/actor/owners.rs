//! The steps that make, change and end owners.

use super::{Actor, Done, Memory, Slot};
use crate::model::{Outcome, Place};
use crate::owner::{Owned, Reading, typed};
use crate::program::{Action, LEGACY, LENS, Step};
use cudamem::Stream;
use cudamem::memory::managed::Attachment;
use std::sync::atomic::Ordering::Relaxed;

impl Actor<'_> {
    /// Allocates the slot if it is empty.
    pub(super) fn provide(&mut self, slot: usize, step: &Step, stream: &Stream) -> Outcome {
        if self.slots[slot].is_some() {
            return Ok(());
        }
        let step = Step {
            slot,
            source: (step.source + slot) % 3,
            ..*step
        };
        self.attempt(Action::Allocate, |actor| actor.allocate(&step, stream))
    }

    fn allocate(&mut self, step: &Step, stream: &Stream) -> Done {
        let world = self.run.world;
        let (source, len) = (self.run.program.sources[step.source], LENS[step.len]);
        let owner = (world.site_of(stream.context())).allocate(source, stream, len)?;
        world.tally.sources[source.0 as usize].fetch_add(1, Relaxed);
        let on_host = !matches!(owner.reading(), Reading::Device(_));
        self.put(step.slot, owner, Place::new(vec![None; len]));
        // The first write is the one that would meet the work of the block's last owner.
        let (action, stream) = match step.choice(5) {
            0 => return Ok(true),
            1 | 2 if on_host => (Action::HostWrite, step.stream),
            1 => (Action::Upload, step.stream),
            3 => (Action::Fill, step.other % 2),
            _ => (Action::Fill, step.stream),
        };
        let first = Step {
            stream,
            slot: step.slot,
            value: step.value + step.slot as u32,
            ..Step::new(action)
        };
        self.perform(&[first]).map(|()| true)
    }

    pub(super) fn put(&mut self, slot: usize, owner: Owned, model: Place) {
        let memory = Memory::Owned(owner);
        self.slots[slot] = Some(Slot { memory, model });
    }

    pub(super) fn change_owner(&mut self, step: &Step, stream: &Stream) -> Done {
        match step.action {
            Action::Allocate => {
                self.slots[step.slot] = None;
                return self.allocate(step, stream);
            }
            Action::Trim => {
                let source = self.run.program.sources[step.source].0;
                self.run.world.site_of(stream.context()).trim(source)?;
                return Ok(true);
            }
            _ => {}
        }
        let owned = self.slots[step.slot].take_if(|slot| matches!(slot.memory, Memory::Owned(_)));
        let Some(Slot {
            memory: Memory::Owned(mut owner),
            mut model,
        }) = owned
        else {
            return Ok(false);
        };
        match step.action {
            Action::Drop => drop(owner),
            Action::DropInHostFunction => stream.host_function(move || drop(owner))?,
            Action::Forget => self.run.forgotten.lock().unwrap().push(owner),
            Action::Free | Action::FreeOnStream => {
                let on = (step.action == Action::FreeOnStream).then_some(stream);
                if let Err(rejected) = owner.free(on) {
                    let (owner, error) = rejected.into_parts();
                    self.put(step.slot, owner, model);
                    return Err(error.into());
                }
            }
            Action::MakeFlags => {
                let second = self.stream(step.other % LEGACY)?;
                self.flags = owner.into_flags([stream, &second])?;
                return Ok(self.flags.is_some());
            }
            Action::Split | Action::Duplicate => {
                let is_free = step.other != step.slot && !(self.is_forked && step.other < 2);
                let (len, index) = (model.len(), step.part(0, model.len()).end);
                let made = match step.action {
                    _ if !is_free => None,
                    Action::Split => owner.split_off(index),
                    _ => owner.duplicate(stream),
                };
                let new = match (step.action, &made) {
                    (Action::Split, Some(made)) => {
                        model.forget_discards();
                        let tail = model.part(index..len);
                        model = model.part(0..if made.is_ok() { index } else { len });
                        tail
                    }
                    _ => Place::new(model.get()),
                };
                self.put(step.slot, owner, model);
                let made = made.transpose()?;
                return Ok(made.map(|made| self.put(step.other, made, new)).is_some());
            }
            Action::Attach => {
                let to = [Attachment::Global, Attachment::Host, Attachment::Stream][step.choice(3)];
                let created = self.streams.created.get(step.stream).cloned().flatten();
                // The sanitizer holds every device to the rules of one without concurrent access.
                let created = created.filter(|stream| {
                    to == Attachment::Global
                        || !crate::support::is_sanitized(stream.context().driver())
                });
                let attached = created.and_then(|stream| owner.attach(to, &stream));
                self.put(step.slot, owner, model);
                return Ok(attached.transpose()?.is_some());
            }
            _ => {
                let before = extent(&owner).0;
                let resized = owner.resize(LENS[step.len], step.value);
                let (address, len) = extent(&owner);
                if address != before {
                    // A graph that holds the old memory keeps the old model.
                    model = Place::new(model.get());
                }
                if let Some(resized) = &resized {
                    model.resize(len, resized.clone().unwrap_or(None));
                }
                self.put(step.slot, owner, model);
                return Ok(resized.transpose()?.is_some());
            }
        }
        Ok(true)
    }
}

fn extent(owner: &Owned) -> (u64, usize) {
    typed!(Reading(view) = owner.reading() => (view.as_raw(), view.len()))
}

//! A ring of pinned slots, and the two pipelines that run through it.
//!
//! The calling thread makes every driver call, on the caller's own stream. The GPU sees only the
//! slots, whose use is tracked like that of any buffer; only the crew sees the caller's memory.

use super::bulk::{self, Stores};
use super::crew::Lead;
use super::tuner::Tuner;
use crate::memory::{Buffer, Pinned, ViewMut};
use crate::{Result, Stream};
use std::ops::Range;

pub(super) const SLOTS: usize = 8;
/// How many slots the copying threads (the *crew*) work on at once. The GPU copies the others meanwhile, so
/// neither side waits for the other.
const WITH_CREW: usize = 4;
/// What the link could have moved in its pause after each chunk. Large chunks mean few pauses, but the link
/// is idle while the first is staged. The sum of the two losses is least when a chunk is the geometric mean
/// of the copy's size and this.
const PAUSE_BYTES: usize = 64 << 10;
/// Below this, the driver's calls take longer than the link does.
const LEAST_CHUNK_BYTES: usize = 512 << 10;
/// An upload that is staged in the processor's cache must first bring its slots there, so it uses only 8 MiB
/// of them: this many, of the size below.
const CACHED_SLOTS: usize = 4;
const MOST_CACHED_CHUNK_BYTES: usize = 2 << 20;
const PARTS_PER_CHUNK: usize = 32;
const LEAST_PART_BYTES: usize = 32 << 10;

/// How a copy is cut: into chunks, which pass through a slot each, and those into numbered parts,
/// which one thread copies each.
pub(super) trait Plan: Sync {
    fn chunks(&self) -> usize;

    /// The number of parts in this chunk and all before it.
    fn parts_through(&self, chunk: usize) -> usize;

    fn chunk_of(&self, part: usize) -> usize;

    /// How many of the ring's slots an upload passes through.
    fn slots(&self) -> usize {
        SLOTS
    }
}

pub(super) struct Ring {
    slots: Slots,
    lead: Lead,
    pub(super) tuner: Tuner,
}

struct Slots {
    memory: Buffer<u8, Pinned>,
    slot_bytes: usize,
    /// The slot of the current copy's first chunk. It moves on, so that a short upload need not
    /// wait for the one before.
    first: usize,
    /// The slot after the current copy's last chunk.
    next: usize,
    /// How many slots the current copy uses.
    used: usize,
}

impl Slots {
    fn begin(&mut self, chunks: usize, used: usize) {
        (self.first, self.used) = (self.next % used, used);
        self.next = (self.first + chunks) % used;
    }

    fn view(&mut self, chunk: usize) -> ViewMut<'_, u8, Pinned> {
        let start = (self.first + chunk) % self.used * self.slot_bytes;
        self.memory.slice_mut(start..start + self.slot_bytes)
    }

    /// Gives the host address of each chunk's slot, on any thread.
    fn addresses(&self) -> impl Fn(usize) -> *mut u8 + Sync + use<> {
        let base = self.memory.view().as_host_ptr().expose_provenance();
        let (first, used, slot_bytes) = (self.first, self.used, self.slot_bytes);
        move |chunk| {
            std::ptr::with_exposed_provenance_mut(base + (first + chunk) % used * slot_bytes)
        }
    }
}

impl Ring {
    pub(super) fn new(memory: Buffer<u8, Pinned>, lead: Lead) -> Self {
        let slots = Slots {
            slot_bytes: memory.len() / SLOTS,
            memory,
            first: 0,
            next: 0,
            used: SLOTS,
        };
        Self {
            slots,
            lead,
            tuner: Tuner::new(bulk::can_cache()),
        }
    }

    pub(super) fn slot_bytes(&self) -> usize {
        self.slots.slot_bytes
    }

    /// Whether using the ring would wait for no work but that of `stream`.
    pub(super) fn is_ready_for(&self, stream: &Stream) -> bool {
        (self.slots.memory.pending())
            .is_ok_and(|pending| pending.ready_on(stream) || pending.is_done().unwrap_or(false))
    }

    /// Starts a copy that the caller takes through the [`slot`](Self::slot)s by itself.
    pub(super) fn begin(&mut self, chunks: usize) {
        self.slots.begin(chunks, SLOTS);
    }

    pub(super) fn slot(&mut self, chunk: usize) -> ViewMut<'_, u8, Pinned> {
        self.slots.view(chunk)
    }

    /// Has the crew `fill` each part, given the start of its slot, and then `send`s each chunk in
    /// order. While a part is filled, only other parts of its chunk use the slot.
    pub(super) fn upload(
        &mut self,
        plan: &impl Plan,
        fill: impl Fn(usize, *mut u8) -> Result<()> + Sync,
        mut send: impl FnMut(usize, ViewMut<'_, u8, Pinned>) -> Result<()>,
    ) -> Result<()> {
        let (slots, chunks) = (&mut self.slots, plan.chunks());
        slots.begin(chunks, plan.slots());
        let with_crew = WITH_CREW.min(plan.slots() - 1);
        let address = slots.addresses();
        let work = |part| fill(part, address(plan.chunk_of(part)));
        self.lead.run(&work, |job| {
            let mut released = 0;
            for chunk in 0..chunks {
                while released < chunks.min(chunk + with_crew) {
                    // Waiting for a later chunk's slot would keep this chunk from the link.
                    if released == chunk {
                        slots.view(released).write()?;
                    } else if slots.view(released).try_write()?.is_none() {
                        break;
                    }
                    job.release(plan.parts_through(released))?;
                    released += 1;
                }
                job.finish(plan.parts_through(chunk))?;
                send(chunk, slots.view(chunk))?;
            }
            Ok(())
        })
    }

    /// `fetch`es each chunk in order, has the crew `drain` each part of it, given the start of its
    /// slot, and reports it `delivered`. While a part is drained, nothing writes its slot.
    pub(super) fn download(
        &mut self,
        plan: &impl Plan,
        mut fetch: impl FnMut(usize, ViewMut<'_, u8, Pinned>) -> Result<()>,
        drain: impl Fn(usize, *const u8) + Sync,
        mut delivered: impl FnMut(usize),
    ) -> Result<()> {
        let (slots, chunks) = (&mut self.slots, plan.chunks());
        slots.begin(chunks, SLOTS);
        let address = slots.addresses();
        let work = |part| {
            drain(part, address(plan.chunk_of(part)));
            Ok(())
        };
        self.lead.run(&work, |job| {
            let (mut fetched, mut released) = (0, 0);
            for chunk in 0..chunks {
                while fetched < chunks.min(chunk + SLOTS) {
                    fetch(fetched, slots.view(fetched))?;
                    fetched += 1;
                }
                while released < chunks.min(chunk + WITH_CREW) {
                    slots.view(released).as_view().read()?;
                    job.release(plan.parts_through(released))?;
                    released += 1;
                }
                job.finish(plan.parts_through(chunk))?;
                delivered(chunk);
            }
            Ok(())
        })
    }
}

/// The plan for consecutive bytes.
pub(super) struct Linear {
    bytes: Range<usize>,
    chunk_bytes: usize,
    part_bytes: usize,
    parts_per_chunk: usize,
    slots: usize,
}

impl Linear {
    pub(super) fn new(bytes: Range<usize>, slot_bytes: usize) -> Self {
        let chunk_bytes = (bytes.len().saturating_mul(PAUSE_BYTES).isqrt())
            .next_power_of_two()
            .max(LEAST_CHUNK_BYTES)
            .min(slot_bytes);
        let part_bytes = (chunk_bytes / PARTS_PER_CHUNK)
            .max(LEAST_PART_BYTES)
            .min(chunk_bytes);
        Self {
            bytes,
            chunk_bytes,
            part_bytes,
            parts_per_chunk: chunk_bytes.div_ceil(part_bytes),
            slots: SLOTS,
        }
    }

    /// For an upload that is staged with `stores`.
    pub(super) fn staged(bytes: Range<usize>, slot_bytes: usize, stores: Stores) -> Self {
        match stores {
            Stores::Bypassing => Self::new(bytes, slot_bytes),
            Stores::Cached => Self {
                slots: CACHED_SLOTS,
                ..Self::new(bytes, slot_bytes.min(MOST_CACHED_CHUNK_BYTES))
            },
        }
    }

    pub(super) fn chunk(&self, chunk: usize) -> Range<usize> {
        let start = self.bytes.start + chunk * self.chunk_bytes;
        start..self.bytes.end.min(start + self.chunk_bytes)
    }

    /// The bytes of a part, and their offset in the slot.
    pub(super) fn part(&self, part: usize) -> (Range<usize>, usize) {
        let chunk = self.chunk(self.chunk_of(part));
        let offset = part % self.parts_per_chunk * self.part_bytes;
        let start = chunk.start + offset;
        (start..chunk.end.min(start + self.part_bytes), offset)
    }
}

impl Plan for Linear {
    fn chunks(&self) -> usize {
        self.bytes.len().div_ceil(self.chunk_bytes)
    }

    fn parts_through(&self, chunk: usize) -> usize {
        chunk * self.parts_per_chunk + self.chunk(chunk).len().div_ceil(self.part_bytes)
    }

    fn chunk_of(&self, part: usize) -> usize {
        part / self.parts_per_chunk
    }

    fn slots(&self) -> usize {
        self.slots
    }
}

//! The extra state of managed memory: its attachment, and its discarded ranges.
//!
//! Without concurrent managed access, the host faults if it touches globally attached memory while
//! *any* kernel runs. There the memory is attached to the host before a slice is lent, and attached
//! back before the GPU uses it, which is refused while a slice may still be alive.

use super::ranges::{contains, hull, overlap, touch, without};
use super::{Access, MemoryFlags, Record};
use crate::stream::InternalStream;
use crate::sync::lock;
use crate::{Capabilities, Context, Error, ErrorKind, Result, Stream, StreamId, sys};
use std::ops::Range;

/// Which GPU work may touch a managed allocation.
///
/// With [`CONCURRENT_MANAGED_ACCESS`](Capabilities::CONCURRENT_MANAGED_ACCESS) it is only a hint.
/// Without, it is where the memory starts: the crate moves it between host and GPU as it is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Attachment {
    /// Any stream of any device.
    #[default]
    Global,
    /// None: the host may touch the memory while kernels run.
    Host,
    /// Only the stream on which the attachment is queued.
    Stream,
}

impl Attachment {
    pub(crate) fn flag(self) -> sys::CUmemAttach_flags {
        match self {
            Self::Global => sys::CU_MEM_ATTACH_GLOBAL,
            Self::Host => sys::CU_MEM_ATTACH_HOST,
            Self::Stream => sys::CU_MEM_ATTACH_SINGLE,
        }
    }
}

#[derive(Debug)]
pub(super) struct ManagedState {
    /// Whether the device lacks concurrent access.
    exclusive: bool,
    pub(super) chosen: Attachment,
    /// Unknown for a block that an allocator may have recycled.
    actual: Option<Attachment>,
    /// The stream on which the last attachment was queued.
    attached_on: Option<StreamId>,
    /// Uses between `enter` and `leave`.
    being_queued: usize,
    shared_borrow: bool,
    mutable_borrow: bool,
    discarded: Vec<Range<usize>>,
}

impl ManagedState {
    pub(super) fn new(context: &Context) -> Self {
        Self {
            exclusive: !context
                .capabilities()
                .contains(Capabilities::CONCURRENT_MANAGED_ACCESS),
            chosen: Attachment::Global,
            actual: None,
            attached_on: None,
            being_queued: 0,
            shared_borrow: false,
            mutable_borrow: false,
            discarded: Vec::new(),
        }
    }

    pub(super) fn set_first(&mut self, actual: Attachment, chosen: Attachment) {
        (self.actual, self.chosen) = (Some(actual), chosen);
    }

    pub(super) fn enter(
        &mut self,
        memory: &Record,
        stream: &Stream,
        range: &Range<usize>,
        access: Access,
    ) -> Result<()> {
        if access.needs_contents() {
            self.check_contents(range)?;
        }
        let visible = match self.actual {
            Some(Attachment::Global) => true,
            Some(Attachment::Stream) => self.attached_on == Some(stream.id()),
            Some(Attachment::Host) | None => false,
        };
        if self.exclusive && !visible {
            if access.writes() && contains(range, &(0..memory.extent().size)) {
                self.end_borrows(true);
            }
            if !self.shared_borrow && !self.mutable_borrow {
                self.attach(memory, stream, Attachment::Global)?;
            } else if !access.is_copy() {
                return Err(Error::new(
                    ErrorKind::InUse,
                    "this device cannot use managed memory while the host may still hold a slice of it; \
                     borrow the buffer mutably first, as `buffer.view_mut()` does",
                ));
            }
        }
        self.being_queued += 1;
        Ok(())
    }

    pub(super) fn leave(&mut self, range: &Range<usize>, rewritten: bool) {
        self.being_queued -= 1;
        if rewritten {
            self.undiscard(range);
        }
    }

    /// Attaching counts as a write of the whole allocation.
    pub(super) fn attach(
        &mut self,
        memory: &Record,
        stream: &Stream,
        to: Attachment,
    ) -> Result<()> {
        let extent = memory.extent();
        let Some(offset) = memory
            .tag()
            .filter(|_| extent.flags.contains(MemoryFlags::ATTACHABLE))
        else {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "only a whole managed allocation can be attached, and this memory is part of a pool or slab; \
                 allocate it with `managed::alloc`",
            ));
        };
        memory.order(stream, 0..extent.size, Access::Write)?;
        stream.call_in_turn(|driver, stream| {
            // SAFETY: the allocation begins `offset` bytes earlier, and the stream follows all its uses.
            unsafe { driver.stream_attach_mem_async(stream, extent.address - offset, 0, to.flag()) }
        })?;
        // The host waits for this one, and must not wait for later kernels with it.
        let fence = if to == Attachment::Host {
            stream.eager_fence()
        } else {
            stream.fence()
        };
        memory.change_log(|log| log.stamp(0..extent.size, true, fence));
        (self.actual, self.attached_on) = (Some(to), Some(stream.id()));
        Ok(())
    }

    pub(super) fn begin_borrow(
        &mut self,
        memory: &Record,
        range: &Range<usize>,
        writes: bool,
    ) -> Result<()> {
        if !writes {
            self.check_contents(range)?;
        }
        if self.exclusive && self.actual != Some(Attachment::Host) {
            if self.being_queued > 0 {
                return Err(Error::new(
                    ErrorKind::InUse,
                    "this device cannot lend managed memory to the host while work on it is being queued; \
                     try again afterwards",
                ));
            }
            self.attach(
                memory,
                &Stream::internal(memory.context(), InternalStream::Attach)?,
                Attachment::Host,
            )?;
        }
        self.mutable_borrow |= writes;
        self.shared_borrow |= !writes;
        Ok(())
    }

    pub(super) fn end_borrows(&mut self, shared_too: bool) {
        self.mutable_borrow = false;
        self.shared_borrow &= !shared_too;
    }

    pub(super) fn discard(&mut self, mut range: Range<usize>) {
        self.discarded.retain(|old| {
            let joins = touch(old, &range);
            if joins {
                range = hull(old, &range);
            }
            !joins
        });
        self.discarded.push(range);
    }

    pub(super) fn has_discarded(&self) -> bool {
        !self.discarded.is_empty()
    }

    pub(super) fn discarded_within(
        &self,
        range: &Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> {
        let overlapping = self.discarded.iter().filter(move |old| overlap(old, range));
        overlapping.map(move |old| old.start.max(range.start)..old.end.min(range.end))
    }

    /// A mutable slice can be read too, so discarded bytes get a value before one is lent.
    ///
    /// # Safety
    ///
    /// Nothing else may be using `range` of `memory`.
    pub(super) unsafe fn zero_discarded(&mut self, memory: &Record, range: &Range<usize>) {
        for part in self.discarded_within(range) {
            let start =
                std::ptr::with_exposed_provenance_mut::<u8>(memory.extent().host + part.start);
            // SAFETY: the part lies in `range`, and only devices with concurrent access can discard.
            unsafe { start.write_bytes(0, part.len()) };
        }
        self.undiscard(range);
    }

    fn undiscard(&mut self, range: &Range<usize>) {
        if self.has_discarded() {
            self.discarded = self
                .discarded
                .iter()
                .flat_map(|old| without(old, range))
                .collect();
        }
    }

    fn check_contents(&self, range: &Range<usize>) -> Result<()> {
        match self.discarded.iter().find(|old| overlap(old, range)) {
            None => Ok(()),
            Some(old) => Err(Error::new(
                ErrorKind::Discarded,
                format_args!(
                    "bytes {old:?} of this buffer were discarded; write them before reading them"
                ),
            )),
        }
    }
}

impl Record {
    /// Runs `change` on the state of managed memory; does nothing for other memory.
    fn with_managed<R: Default>(&self, change: impl FnOnce(&mut ManagedState) -> R) -> R {
        match &self.managed {
            Some(managed) if !self.process.is_gone() => change(&mut lock(managed)),
            _ => R::default(),
        }
    }

    /// Notes that the owner has been borrowed again, which ends earlier mutable loans to the host,
    /// and, if the new borrow is `exclusive`, shared ones too.
    #[inline]
    pub(crate) fn end_borrows(&self, exclusive: bool) {
        if self.managed.is_some() {
            self.with_managed(|managed| managed.end_borrows(exclusive));
        }
    }

    pub(crate) fn attachment(&self) -> Attachment {
        self.with_managed(|managed| managed.chosen)
    }

    /// Notes how new managed memory was allocated, and what its user asked for.
    pub(crate) fn set_first_attachment(&self, actual: Attachment, chosen: Attachment) {
        self.with_managed(|managed| managed.set_first(actual, chosen));
    }

    /// Changes the attachment. The caller holds the whole memory exclusively.
    pub(crate) fn attach(&self, stream: &Stream, attachment: Attachment) -> Result<()> {
        stream.check_usable()?;
        self.admit(stream, self.extent.address, Access::Keep)?;
        let mut result = Ok(());
        self.with_managed(|managed| {
            result = managed
                .attach(self, stream, attachment)
                .map(|()| managed.chosen = attachment);
        });
        result
    }

    /// Notes that `range` has no contents until it is written.
    pub(crate) fn mark_discarded(&self, range: Range<usize>) {
        self.with_managed(|managed| managed.discard(range));
    }

    /// The parts of `range` that have no contents.
    pub(crate) fn discarded_within(&self, range: Range<usize>) -> Vec<Range<usize>> {
        self.with_managed(|managed| managed.discarded_within(&range).collect())
    }

    /// An allocator may lend the same bytes to the host again, so they must have stable contents.
    #[inline]
    pub(super) fn restore_discarded(&self) -> Result<()> {
        match self.managed {
            Some(_) if !self.released => self.zero_discarded(),
            _ => Ok(()),
        }
    }

    fn zero_discarded(&self) -> Result<()> {
        if self.backing.reuses_memory() && self.with_managed(|managed| managed.has_discarded()) {
            self.pending()?.wait()?;
            // SAFETY: the last holder calls this, and the GPU is done with the memory.
            self.with_managed(|managed| unsafe {
                managed.zero_discarded(self, &(0..self.extent.size))
            });
        }
        Ok(())
    }
}

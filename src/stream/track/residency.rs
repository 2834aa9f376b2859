//! The extra state of managed memory: its attachment, and its discarded ranges.
//!
//! Without concurrent managed access, the host faults if it touches globally attached memory while
//! *any* kernel runs. There the memory is attached to the host before a slice is lent, and attached
//! back before the GPU uses it, which is refused while a slice may still be alive.

use super::ranges::{contains, hull, overlap, touch, without};
use super::{Access, Memory, Traits};
use crate::stream::Service;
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
pub(super) struct Residency {
    /// Whether the device lacks concurrent access.
    exclusive: bool,
    pub(super) chosen: Attachment,
    /// Unknown for a block that an allocator may have recycled.
    actual: Option<Attachment>,
    /// The stream on which the last attachment was queued.
    attached_on: Option<StreamId>,
    /// Uses between `enter` and `leave`.
    being_queued: usize,
    shared_loan: bool,
    mutable_loan: bool,
    discarded: Vec<Range<usize>>,
}

impl Residency {
    pub(super) fn new(context: &Context) -> Self {
        Self {
            exclusive: !context
                .capabilities()
                .contains(Capabilities::CONCURRENT_MANAGED_ACCESS),
            chosen: Attachment::Global,
            actual: None,
            attached_on: None,
            being_queued: 0,
            shared_loan: false,
            mutable_loan: false,
            discarded: Vec::new(),
        }
    }

    pub(super) fn set_first(&mut self, actual: Attachment, chosen: Attachment) {
        (self.actual, self.chosen) = (Some(actual), chosen);
    }

    pub(super) fn enter(
        &mut self,
        memory: &Memory,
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
                self.end_loans(true);
            }
            if !self.shared_loan && !self.mutable_loan {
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
        memory: &Memory,
        stream: &Stream,
        to: Attachment,
    ) -> Result<()> {
        let extent = memory.extent();
        let Some(offset) = memory
            .tag()
            .filter(|_| extent.traits.contains(Traits::ATTACHABLE))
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
        memory.change_usage(|usage| usage.stamp(0..extent.size, true, fence));
        (self.actual, self.attached_on) = (Some(to), Some(stream.id()));
        Ok(())
    }

    pub(super) fn begin_lending(
        &mut self,
        memory: &Memory,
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
                &Stream::service(memory.context(), Service::Attach)?,
                Attachment::Host,
            )?;
        }
        self.mutable_loan |= writes;
        self.shared_loan |= !writes;
        Ok(())
    }

    pub(super) fn end_loans(&mut self, shared_too: bool) {
        self.mutable_loan = false;
        self.shared_loan &= !shared_too;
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
    pub(super) unsafe fn zero_discarded(&mut self, memory: &Memory, range: &Range<usize>) {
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

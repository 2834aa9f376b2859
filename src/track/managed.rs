//! The extra state of managed memory: its attachment, and its discarded ranges.
//!
//! Without concurrent managed access, the host faults if it touches globally attached memory while
//! *any* kernel runs. There the memory is attached to the host before a slice is lent, and attached
//! back before the GPU uses it, which is refused while a slice may still be alive.

use super::ranges::contains;
use super::{Access, HostBorrow, MemoryFlags, Record, User};
use crate::stream::InternalStream;
use crate::sync::{MutexGuard, lock};
use crate::{Capabilities, Context, Error, ErrorKind, Fence, Result, Stream, StreamId, sys};
use rangemap::RangeSet;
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
    /// The scopes in which the host may hold a slice.
    scoped_borrows: usize,
    discarded: RangeSet<usize>,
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
            scoped_borrows: 0,
            discarded: RangeSet::new(),
        }
    }

    pub(super) fn set_first(&mut self, actual: Attachment, chosen: Attachment) {
        (self.actual, self.chosen) = (Some(actual), chosen);
    }

    fn is_hidden_from(&self, stream: &Stream) -> bool {
        let visible = match self.actual {
            Some(Attachment::Global) => true,
            Some(Attachment::Stream) => self.attached_on == Some(stream.id()),
            Some(Attachment::Host) | None => false,
        };
        self.exclusive && !visible
    }

    fn is_hidden_from_host(&self) -> bool {
        self.exclusive && self.actual != Some(Attachment::Host)
    }

    fn enter(
        &mut self,
        memory: &Record,
        stream: &Stream,
        range: &Range<usize>,
        access: Access,
    ) -> Result<()> {
        if access.needs_contents() {
            self.check_contents(range)?;
        }
        if self.is_hidden_from(stream) {
            if access.writes() && contains(range, &(0..memory.extent().size)) {
                self.end_borrows(true);
            }
            if !self.shared_borrow && !self.mutable_borrow && self.scoped_borrows == 0 {
                self.attach(memory, stream, Attachment::Global)?;
            } else if !access.is_copy() {
                return Err(Error::new(
                    ErrorKind::InUse,
                    "this device cannot use managed memory while the host may still hold a slice of it; \
                     borrow the buffer mutably first, as `buffer.view_mut()` does, or read it through `with_read`",
                ));
            }
        }
        self.being_queued += 1;
        Ok(())
    }

    fn leave(&mut self, range: &Range<usize>, rewritten: bool) {
        self.being_queued -= 1;
        if rewritten {
            self.discarded.remove(range.clone());
        }
    }

    /// Attaching counts as a write of the whole allocation.
    fn attach(&mut self, memory: &Record, stream: &Stream, to: Attachment) -> Result<()> {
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
        memory.order(stream, 0..extent.size, Access::Write, User::Outside)?;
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
        memory.stamp(0..extent.size, true, fence, User::Outside);
        (self.actual, self.attached_on) = (Some(to), Some(stream.id()));
        Ok(())
    }

    fn begin_borrow(
        &mut self,
        memory: &Record,
        range: &Range<usize>,
        request: HostBorrow,
    ) -> Result<()> {
        if !request.writes {
            self.check_contents(range)?;
        }
        if self.is_hidden_from_host() {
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
        self.mutable_borrow |= request.writes;
        self.shared_borrow |= !request.writes && !request.is_scoped;
        Ok(())
    }

    pub(super) fn end_borrows(&mut self, shared_too: bool) {
        self.mutable_borrow = false;
        self.shared_borrow &= !shared_too;
    }

    pub(super) fn has_discarded(&self) -> bool {
        !self.discarded.is_empty()
    }

    pub(super) fn discarded_within(
        &self,
        range: &Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> {
        let overlapping = self.discarded.overlapping(range);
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
        self.discarded.remove(range.clone());
    }

    fn check_contents(&self, range: &Range<usize>) -> Result<()> {
        match self.discarded.overlapping(range).next() {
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

/// Keeps managed memory attached to the host while a closure may hold a slice of it.
pub(crate) struct ScopedBorrow<'a>(&'a Record);

impl<'a> ScopedBorrow<'a> {
    pub(crate) fn new(memory: &'a Record) -> Self {
        memory.with_managed(|managed| managed.scoped_borrows += 1);
        Self(memory)
    }
}

impl Drop for ScopedBorrow<'_> {
    fn drop(&mut self) {
        self.0.with_managed(|managed| managed.scoped_borrows -= 1);
    }
}

impl Record {
    #[inline]
    pub(crate) fn is_managed(&self) -> bool {
        self.managed.is_some()
    }

    /// Whether it is managed memory that the host and the GPU cannot use at once.
    pub(crate) fn moves_between_host_and_gpu(&self) -> bool {
        self.with_managed(|managed| managed.exclusive)
    }

    /// Begins a use of managed memory by the GPU. After success, [`leave`](Self::leave) must follow.
    pub(crate) fn enter(&self, stream: &Stream, range: Range<usize>, access: Access) -> Result<()> {
        let managed = self.lock_to_attach(|managed| managed.is_hidden_from(stream))?;
        managed.map_or(Ok(()), |mut it| it.enter(self, stream, &range, access))
    }

    /// Ends that use, which is stamped. It has `rewritten` the range if it gave every byte a value.
    pub(crate) fn leave(&self, range: Range<usize>, rewritten: bool) {
        self.with_managed(|managed| managed.leave(&range, rewritten));
    }

    pub(super) fn attach_for_host(&self, range: &Range<usize>, request: HostBorrow) -> Result<()> {
        let managed = self.lock_to_attach(ManagedState::is_hidden_from_host)?;
        managed.map_or(Ok(()), |mut it| it.begin_borrow(self, range, request))
    }

    /// Locks the state of managed memory. If the caller `will_attach`, the waits for that which would
    /// block the host are made first.
    fn lock_to_attach(
        &self,
        will_attach: impl FnOnce(&ManagedState) -> bool,
    ) -> Result<Option<MutexGuard<'_, ManagedState>>> {
        let Some(state) = &self.managed else {
            return Ok(None);
        };
        let managed = lock(state);
        if !will_attach(&managed) {
            return Ok(Some(managed));
        }
        drop(managed);
        (self.pending()?.fences().iter()).try_for_each(Fence::prepare_wait)?;
        Ok(Some(lock(state)))
    }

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
        if let Some(mut managed) = self.lock_to_attach(|_| true)? {
            managed.attach(self, stream, attachment)?;
            managed.chosen = attachment;
        }
        Ok(())
    }

    /// Notes that `range`, which is not empty, has no contents until it is written.
    pub(crate) fn mark_discarded(&self, range: Range<usize>) {
        self.with_managed(|managed| managed.discarded.insert(range));
    }

    /// The parts of `range` that have no contents.
    pub(crate) fn discarded_within(&self, range: Range<usize>) -> Vec<Range<usize>> {
        self.with_managed(|managed| managed.discarded_within(&range).collect())
    }

    /// An allocator may lend the same bytes to the host again, so they must have stable contents.
    #[inline]
    pub(super) fn restore_discarded(&self) -> Result<()> {
        match self.managed {
            Some(_) if !self.released && self.backing.reuses_memory() => self.zero_all_discarded(),
            _ => Ok(()),
        }
    }

    /// Gives each discarded byte a value, after all the work on the memory. Its only holder calls this.
    pub(super) fn zero_all_discarded(&self) -> Result<()> {
        if self.with_managed(|managed| managed.has_discarded()) {
            self.pending()?.wait()?;
            // SAFETY: nothing else holds the memory, and the GPU is done with it.
            self.with_managed(|managed| unsafe {
                managed.zero_discarded(self, &(0..self.extent.size))
            });
        }
        Ok(())
    }
}

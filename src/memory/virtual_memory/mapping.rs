//! Physical memory at an address.

use super::mapped::{Mapped, Source};
use super::{AccessRights, Claim, PhysicalMemory, Reservation, access};
use crate::error::attempt;
use crate::memory::view::check_alignment;
use crate::memory::{Block, HostKind, Kind, OnDevice, Span, lends_host_slices, lends_views};
use crate::track::{Backing, MemoryFlags, RecordRef};
use crate::{Context, Device, Pending, Rejected, Result};
use bytemuck::Pod;

/// Owns the mapping of one [`PhysicalMemory`] in a [`Reservation`], and keeps both alive. It has as
/// many elements as fit in the memory.
///
/// Dropping it **blocks** until the work queued through its views is complete. Work that uses its
/// addresses in another way, as an allocator's blocks do, is the caller's to wait for, or to
/// [add](Self::add_pending).
///
/// [`Reservation::map`] makes one. The module lists the common [errors](super#errors) of its methods.
///
/// ```
/// use cudamem::ErrorKind;
/// use cudamem::memory::virtual_memory::{AccessRights, Mapping, PhysicalMemory, PhysicalOptions, Reservation};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let memory = PhysicalMemory::new(&stream, 1, &PhysicalOptions::new())?;
/// let mut weights: Mapping<f32> = Reservation::new(&stream, memory.size_bytes())?.map(0, &memory)?;
/// stream.fill(&mut weights, 0.5)?;
/// weights.set_access(&stream.device(), AccessRights::Read)?; // waits for the fill
/// assert_eq!(stream.fill(&mut weights, 0.0).unwrap_err().kind(), ErrorKind::Unreachable);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[must_use = "the memory is mapped only while this lives"]
pub struct Mapping<T: Pod = u8, K: Kind = OnDevice> {
    span: Span<T, K>,
}

lends_views!([T: Pod, K: Kind] Mapping<T, K>, T, K, span);
lends_host_slices!([T: Pod, K: HostKind] Mapping<T, K>, T);

impl Reservation {
    /// Maps all of `memory` at byte `offset`, a multiple of its granularity, for the device of its
    /// context to read and write.
    ///
    /// # Errors
    ///
    /// - [`OutOfBounds`](crate::ErrorKind::OutOfBounds) if the memory does not fit in the reservation there.
    /// - [`Misaligned`](crate::ErrorKind::Misaligned) if the offset is no such multiple, or the address does
    ///   not suit `T`.
    /// - [`InUse`](crate::ErrorKind::InUse) if the memory is mapped elsewhere.
    /// - [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if something is mapped there already, or the
    ///   memory is a tile pool.
    #[doc(alias = "cuMemMap")]
    pub fn map<T: Pod, K: Kind>(
        &self,
        offset: usize,
        memory: &PhysicalMemory<K>,
    ) -> Result<Mapping<T, K>> {
        self.map_claimed(offset, memory, memory.claim()?)
    }

    /// As [`map`](Self::map), though the memory may be mapped elsewhere too.
    ///
    /// # Safety
    ///
    /// Each mapping orders only its own work. The caller must order uses of the same bytes through
    /// different mappings, slices on loan to the host included, and make no two mappings at once.
    pub unsafe fn map_alias<T: Pod, K: Kind>(
        &self,
        offset: usize,
        memory: &PhysicalMemory<K>,
    ) -> Result<Mapping<T, K>> {
        self.map_claimed(offset, memory, memory.claim_alias())
    }

    /// Maps device memory that is not a [`PhysicalMemory`].
    ///
    /// # Safety
    ///
    /// Work on the result must be valid for such memory, and ordered against its other uses.
    pub(crate) unsafe fn map_source<T: Pod>(
        &self,
        offset: usize,
        source: Source<'_>,
    ) -> Result<Mapping<T>> {
        check_alignment(self.locate(offset, 0)?, 0, align_of::<T>())?;
        let rights = [own_rights(source.context)];
        let mapped = Mapped::new(self, offset, source, &rights)?;
        // SAFETY: the address is aligned, and device memory lends no slices.
        Ok(unsafe { Mapping::own(mapped, MemoryFlags::empty(), &Pending::new()) })
    }

    fn map_claimed<T: Pod, K: Kind>(
        &self,
        offset: usize,
        memory: &PhysicalMemory<K>,
        claim: Claim,
    ) -> Result<Mapping<T, K>> {
        check_alignment(self.locate(offset, 0)?, 0, align_of::<T>())?;
        let rights = [own_rights(memory.context())];
        let mapped = Mapped::of_memory(self, offset, (memory, claim), &rights)?;
        // SAFETY: the address is aligned, and private host memory has been initialised.
        Ok(unsafe { Mapping::own(mapped, traits_of(memory), &Pending::new()) })
    }
}

pub(super) fn own_rights(context: &Context) -> (crate::memory::Location, AccessRights) {
    ((&context.device()).into(), AccessRights::ReadWrite)
}

fn traits_of<K: Kind>(memory: &PhysicalMemory<K>) -> MemoryFlags {
    match memory.0.private {
        true => MemoryFlags::empty(),
        false => MemoryFlags::NO_SLICES,
    }
}

impl<T: Pod, K: Kind> Mapping<T, K> {
    /// # Safety
    ///
    /// `mapped` must be memory of kind `K`, aligned for `T` and initialised if it lends slices.
    unsafe fn own(mapped: Mapped, flags: MemoryFlags, pending: &Pending) -> Self {
        let len = mapped.size.checked_div(size_of::<T>()).unwrap_or(0);
        let mut extent = block_at(mapped.address, mapped.size).extent_as::<K>();
        extent.flags = flags;
        // SAFETY: the caller's promise.
        let span = unsafe { Span::new(RecordRef::new(extent, pending, mapped), 0, len) };
        Self { span }
    }

    /// Takes over a mapping made by `cuMemMap`. Its access rights stay as they are, and it lends
    /// the host no slices. On an error it is still the caller's.
    ///
    /// It gives [`OutOfBounds`](crate::ErrorKind::OutOfBounds) and [`Misaligned`](crate::ErrorKind::Misaligned)
    /// as [`Reservation::map`] does.
    ///
    /// # Safety
    ///
    /// All of `memory` must be mapped at `offset`, and nothing else may unmap it or change its
    /// rights. `pending` must cover all earlier use. If the memory has other mappings, the contract
    /// of [`Reservation::map_alias`] applies.
    pub unsafe fn from_raw(
        reservation: &Reservation,
        offset: usize,
        memory: &PhysicalMemory<K>,
        pending: &Pending,
    ) -> Result<Self> {
        let source = Source::of(memory, memory.claim_alias());
        let mapped = Mapped::describe(reservation, offset, source)?;
        check_alignment(mapped.address, 0, align_of::<T>())?;
        // SAFETY: the caller's promise, and the check above.
        Ok(unsafe {
            Self::own(
                mapped,
                MemoryFlags::CHECK_ACCESS | MemoryFlags::NO_SLICES,
                pending,
            )
        })
    }

    /// Waits for the work on the mapping, as the memory can be mapped again afterwards, and gives
    /// up ownership without unmapping. The caller keeps the reservation alive, and unmaps the block.
    pub fn into_raw(self) -> Result<Block, Rejected<Self>> {
        attempt(self, |mapping| {
            let memory = &mut mapping.span.memory;
            memory.settle()?;
            Ok(Block {
                // SAFETY: the mapping is dropped on success.
                pending: unsafe { memory.disown() }?,
                extent: *memory.extent(),
                tag: 0,
            })
        })
    }

    /// Counts `pending` as work that writes the mapping, so that later use and the unmapping follow it.
    pub fn add_pending(&mut self, pending: &Pending) {
        self.span.memory.add_pending(pending);
    }

    /// Waits for the work on the mapping and unmaps it, as dropping would, but reports errors.
    #[doc(alias = "cuMemUnmap")]
    pub fn unmap(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the mapping is dropped on success.
        attempt(self, |mapping| unsafe { mapping.span.memory.release(None) })
    }

    /// Asks the driver what `device` may do with the mapping. An empty one allows everything.
    #[doc(alias = "cuMemGetAccess")]
    pub fn access(&self, device: &Device) -> Result<AccessRights> {
        access::check_same_driver(self.context().driver(), device.driver(), "device")?;
        match self.span.memory.extent().size {
            0 => Ok(AccessRights::ReadWrite),
            _ => access::get(self.context(), self.as_raw(), device),
        }
    }

    /// Sets what `device` may do with the mapping. The memory's own device must be one that it
    /// [can access](crate::memory::peer::can_access).
    ///
    /// Lowering rights **blocks** until the work on the mapping is complete, and gives
    /// [`InUse`](crate::ErrorKind::InUse) while a graph or texture holds it.
    #[doc(alias = "cuMemSetAccess")]
    pub fn set_access(&mut self, device: &Device, rights: AccessRights) -> Result<()> {
        let (old, bytes) = (self.access(device)?, self.span.memory.extent().size);
        // SAFETY: the extent is one whole mapping, which is borrowed exclusively.
        unsafe { access::change(&mut self.span.memory, bytes, device, (old, rights)) }
    }
}

/// Mapped host memory has one address for the host and all devices.
pub(super) fn block_at(address: u64, size: usize) -> Block {
    Block::new(address, size).with_host_ptr(std::ptr::with_exposed_provenance_mut(address as usize))
}

impl Backing for Mapped {
    fn context(&self) -> &Context {
        &self.context
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        pending.wait()?;
        // SAFETY: all use is over, and the caller does not call again after success.
        unsafe { self.unmap() }
    }
}

//! A buffer that grows and shrinks in place.

mod pieces;
mod sleep;

pub use sleep::Contents;

use super::mapped::{Mapped, Source};
use super::mapping::{block_at, own_rights};
use super::physical::check_kind;
use super::{AccessRights, PhysicalMemory, PhysicalOptions, PhysicalProperties, Reservation};
use super::{ReservationOptions, access, options::round_up};
use crate::error::attempt;
use crate::memory::block::layout_of;
use crate::memory::{Block, HostKind, Kind, Location, OnDevice, Pinned, Residency, Span};
use crate::memory::{lends_host_slices, lends_views};
use crate::sync::{Mutex, lock};
use crate::track::RecordRef;
use crate::{AsContext, Context, Device, Error, ErrorKind, Pending, Rejected, Result};
use bytemuck::Pod;
use pieces::Pieces;

/// A buffer whose address never changes. Growing it maps more memory at its end, and neither copies
/// nor waits for the work that uses it. Views may span its mappings.
///
/// Dropping it **blocks** until the work on it is complete. The module lists the common [errors](super#errors)
/// of its methods; those that change it give [`Suspended`](ErrorKind::Suspended) while it is
/// [suspended](Self::suspend).
///
/// ```
/// use cudamem::memory::virtual_memory::{GrowableBuffer, PhysicalOptions};
///
/// let device = cudamem::Driver::from_env()?.device(0)?;
/// let mut tokens = GrowableBuffer::<u32>::new(&device, 1 << 28, &PhysicalOptions::new())?;
/// let address = tokens.as_raw();
/// tokens.grow_to(1_000_000)?;
/// assert_eq!((tokens.len(), tokens.as_raw()), (1_000_000, address));
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct GrowableBuffer<T: Pod, K: Kind = OnDevice> {
    span: Span<T, K>,
    max_len: usize,
    mapped_bytes: usize,
    properties: Box<PhysicalProperties>,
    /// The context's own device comes first.
    rights: Vec<(Location, AccessRights)>,
    asleep: Option<Box<sleep::Asleep>>,
}

lends_views!([T: Pod, K: Kind] GrowableBuffer<T, K>, T, K, span);
lends_host_slices!([T: Pod, K: HostKind] GrowableBuffer<T, K>, T);

impl<T: Pod> GrowableBuffer<T, OnDevice> {
    /// Makes an empty buffer on the context's device, with addresses for `max_len` elements.
    /// Addresses cost no memory, so be generous.
    ///
    /// Options for sharing or for a tile pool give [`InvalidArgument`](ErrorKind::InvalidArgument).
    pub fn new(
        context: &impl AsContext,
        max_len: usize,
        options: &PhysicalOptions,
    ) -> Result<Self> {
        let context = context.as_context()?;
        Self::create(context, (&context.device()).into(), max_len, options)
    }
}

impl<T: Pod> GrowableBuffer<T, Pinned> {
    /// As [`new`](GrowableBuffer::new), at [`Location::Host`] or [`Location::HostNuma`].
    pub fn host(
        context: &impl AsContext,
        location: Location,
        max_len: usize,
        options: &PhysicalOptions,
    ) -> Result<Self> {
        Self::create(context.as_context()?, location, max_len, options)
    }
}

impl<T: Pod, K: Kind> GrowableBuffer<T, K> {
    fn create(
        context: &Context,
        location: Location,
        max_len: usize,
        options: &PhysicalOptions,
    ) -> Result<Self> {
        let properties = describe::<K>(context, location, options)?;
        let layout = layout_of::<T>(max_len)?;
        let granularity = match layout.size() {
            0 => 1,
            _ => properties.minimum_granularity(context)?,
        };
        let reservation = Reservation::with_options(
            context,
            round_up(layout.size(), granularity)?,
            &ReservationOptions::new().alignment(layout.align().max(granularity)),
        )?;
        let pieces = Pieces {
            mapped: Mutex::default(),
            reservation,
            residency: Residency::new(),
        };
        // SAFETY: the address is aligned, and nothing is mapped or used yet.
        Ok(unsafe { Self::own(pieces, &Pending::new(), max_len, properties) })
    }

    /// A buffer without elements.
    ///
    /// # Safety
    ///
    /// `pieces` must be aligned for `T`, hold `max_len` of them, and be as [`from_raw`](Self::from_raw) asks.
    unsafe fn own(
        pieces: Pieces,
        pending: &Pending,
        max_len: usize,
        properties: PhysicalProperties,
    ) -> Self {
        let reservation = &pieces.reservation;
        let block = block_at(reservation.as_raw(), reservation.size_bytes());
        let extent = block.with_residency(&pieces.residency).extent_as::<K>();
        Self {
            max_len,
            mapped_bytes: pieces.mapped_bytes(),
            properties: Box::new(properties),
            asleep: None,
            rights: vec![own_rights(reservation.context())],
            // SAFETY: the caller's promise, and the span only ever covers what is mapped.
            span: unsafe { Span::new(RecordRef::new(extent, pending, pieces), 0, 0) },
        }
    }

    /// Takes over `len` elements in `mappings`, to unmap them on drop. The buffer can grow to the end
    /// of `reservation`, with memory of `options` at `location`. On an error the mappings are still
    /// the caller's.
    ///
    /// It gives [`InvalidArgument`](ErrorKind::InvalidArgument) unless the blocks follow each other from the
    /// start of the reservation, [`Misaligned`](ErrorKind::Misaligned) if one starts off the granularity, and
    /// [`OutOfBounds`](ErrorKind::OutOfBounds) if they exceed the reservation or hold fewer than `len`
    /// elements.
    ///
    /// # Safety
    ///
    /// - Each block must be one whole mapping of memory of kind `K`, which nothing else uses, unmaps
    ///   or maps a second time. Its pending work must cover all earlier use.
    /// - The reservation's device must be able to read and write them. So must the host, if they are
    ///   on the host; their bytes must then be initialised, and growth shows those beyond `len`.
    pub unsafe fn from_raw(
        reservation: &Reservation,
        mappings: &[Block],
        len: usize,
        location: Location,
        options: &PhysicalOptions,
    ) -> Result<Self> {
        let (context, start) = (reservation.context(), reservation.as_raw());
        let properties = describe::<K>(context, location, options)?;
        let granularity = properties.minimum_granularity(context)?;
        let (mut mapped, mut pending, mut end) = (Vec::new(), Pending::new(), 0);
        for block in mappings {
            if block.address() != start + end as u64 || block.size() == 0 {
                return Err(Error::invalid(
                    "the mappings must follow each other without gaps, from the start of the reservation",
                ));
            }
            let source = Source {
                context,
                handle: 0,
                size: block.size(),
                granularity,
                owner: Box::new(()),
            };
            mapped.push(Mapped::describe(reservation, end, source)?);
            pending.merge(block.pending());
            end += block.size();
        }
        Block::new(start, end).check_holds(layout_of::<T>(len)?)?;
        let max_len = (reservation.size_bytes().checked_div(size_of::<T>())).unwrap_or(usize::MAX);
        let pieces = Pieces {
            mapped: Mutex::new(mapped),
            reservation: reservation.share(),
            residency: Residency::new(),
        };
        // SAFETY: the caller's promise, and the checks above.
        unsafe {
            let mut buffer = Self::own(pieces, &pending, max_len, properties);
            buffer.set_len(len);
            Ok(buffer)
        }
    }

    /// Gives up ownership without unmapping, and returns the addresses and each mapping in order.
    ///
    /// Every block carries the work that may still be using the buffer. The caller unmaps each,
    /// which frees its memory, and keeps the reservation until then.
    pub fn into_raw(self) -> Result<(Reservation, Vec<Block>), Rejected<Self>> {
        attempt(self, |buffer| {
            buffer.check_awake()?;
            // SAFETY: the buffer is dropped on success.
            let pending = unsafe { buffer.span.memory.disown() }?;
            let pieces = buffer.pieces();
            let describe = |piece: &Mapped| Block {
                extent: block_at(piece.address, piece.size).extent_as::<K>(),
                tag: 0,
                pending: pending.clone(),
            };
            let mappings = lock(&pieces.mapped).iter().map(describe).collect();
            Ok((pieces.reservation.share(), mappings))
        })
    }

    /// The most elements that it can ever have.
    pub fn max_len(&self) -> usize {
        self.max_len
    }

    /// How much memory it holds: at least its size, in units of the granularity.
    pub fn mapped_bytes(&self) -> usize {
        self.mapped_bytes
    }

    /// Makes it at least `len` elements long. New elements are zero on the host, and unspecified on
    /// a device. After an error it is as it was.
    ///
    /// It does not wait. It gives [`OutOfBounds`](ErrorKind::OutOfBounds) beyond [`max_len`](Self::max_len),
    /// and [`OutOfMemory`](ErrorKind::OutOfMemory) if there is no room.
    pub fn grow_to(&mut self, len: usize) -> Result<()> {
        self.check_awake()?;
        if len > self.max_len {
            let max_len = self.max_len;
            return Err(Error::new(
                ErrorKind::OutOfBounds,
                format_args!(
                    "this buffer has addresses for {max_len} elements, not {len}; create it with a larger `max_len`"
                ),
            ));
        }
        let missing = (len * size_of::<T>()).saturating_sub(self.mapped_bytes);
        if missing > 0 {
            self.map_more(missing)?;
        }
        // SAFETY: that many elements are mapped.
        unsafe { self.set_len(len.max(self.len())) };
        Ok(())
    }

    fn map_more(&mut self, bytes: usize) -> Result<()> {
        let memory = PhysicalMemory::<K>::create(self.context(), &self.properties, bytes)?;
        let (pieces, claimed) = (self.pieces(), (&memory, memory.claim()?));
        let piece = Mapped::of_memory(
            &pieces.reservation,
            self.mapped_bytes,
            claimed,
            &self.rights,
        )?;
        lock(&pieces.mapped).push(piece);
        self.mapped_bytes += memory.size_bytes();
        Ok(())
    }

    /// Makes it at most `len` elements long, and frees the memory of each growth that then holds no
    /// element. If that fails, it is shorter all the same.
    ///
    /// It **blocks** until the work on the buffer is complete, and gives
    /// [`InUse`](ErrorKind::InUse) while a graph or texture holds it.
    pub fn truncate(&mut self, len: usize) -> Result<()> {
        self.check_awake()?;
        self.shorten(len)
    }

    fn shorten(&mut self, len: usize) -> Result<()> {
        self.span.memory.settle()?;
        let (old_bytes, start) = (self.size_bytes(), self.as_raw());
        // SAFETY: it is no longer than before.
        unsafe { self.set_len(len.min(self.len())) };
        let (bytes, pieces) = (self.size_bytes(), self.pieces());
        // SAFETY: all work is complete, and the span ends before what is unmapped.
        let unmapped = unsafe { pieces.unmap_from(start + bytes as u64) };
        let mapped_bytes = pieces.mapped_bytes();
        self.mapped_bytes = mapped_bytes;
        if self.span.memory.is_on_host() {
            let end = self.span.region().host().wrapping_add(bytes);
            // SAFETY: these bytes are still mapped, and nothing uses or borrows them.
            unsafe { end.write_bytes(0, old_bytes.min(mapped_bytes) - bytes) };
        }
        unmapped
    }

    /// What `device` may do with the buffer.
    pub fn access(&self, device: &Device) -> Result<AccessRights> {
        access::check_same_driver(self.context().driver(), device.driver(), "device")?;
        let entry = self.rights.iter().find(|entry| entry.0 == device.into());
        Ok(entry.map_or(AccessRights::None, |entry| entry.1))
    }

    /// As [`Mapping::set_access`](super::Mapping::set_access), for all present and future elements.
    pub fn set_access(&mut self, device: &Device, rights: AccessRights) -> Result<()> {
        self.check_awake()?;
        let change = (self.access(device)?, rights);
        // SAFETY: the mapped bytes are whole mappings, and the buffer is borrowed exclusively.
        unsafe { access::change(&mut self.span.memory, self.mapped_bytes, device, change) }?;
        let location = Location::from(device);
        if self.rights[0].0 == location {
            self.rights[0].1 = rights;
        } else {
            self.rights.retain(|entry| entry.0 != location);
            (self.rights).extend((rights != AccessRights::None).then_some((location, rights)));
        }
        Ok(())
    }

    /// Waits and frees the memory as dropping would, but reports errors. After one the buffer may be empty.
    pub fn free(self) -> Result<(), Rejected<Self>> {
        attempt(self, |buffer| buffer.shorten(0))
    }

    fn pieces(&self) -> &Pieces {
        (self.span.memory.backing()).expect("`own` chose the backing")
    }

    /// # Safety
    ///
    /// That many elements must be mapped whenever the buffer is not suspended.
    unsafe fn set_len(&mut self, len: usize) {
        // SAFETY: the caller's promise, and the new span replaces the only other.
        self.span = unsafe { Span::new(self.span.memory.clone(), 0, len) };
    }
}

fn describe<K: Kind>(
    context: &Context,
    location: Location,
    options: &PhysicalOptions,
) -> Result<PhysicalProperties> {
    check_kind::<K>(location)?;
    let properties = options.describe(context, location)?;
    if properties.is_shareable() || properties.is_tile_pool() {
        return Err(Error::invalid(
            "a growable buffer cannot be shared or back an array; use `PhysicalMemory` for that",
        ));
    }
    Ok(properties)
}

//! One call of `cuMemMap`, and what it must keep alive.

use super::options::check_multiple;
use super::{AccessRights, Claim, PhysicalMemory, Reservation, access};
use crate::driver::{Release, Released, dispose};
use crate::memory::{Kind, Location};
use crate::sys::{CUdeviceptr, CUmemGenericAllocationHandle};
use crate::{Context, Driver, ErrorKind, Result};
use std::any::Any;
use std::sync::atomic::Ordering;

/// Something that can be mapped.
pub(crate) struct Source<'a> {
    pub(crate) context: &'a Context,
    pub(crate) handle: CUmemGenericAllocationHandle,
    pub(crate) size: usize,
    pub(crate) granularity: usize,
    /// Keeps the handle alive.
    pub(crate) owner: Box<dyn Any + Send + Sync>,
}

impl<'a> Source<'a> {
    pub(super) fn of<K: Kind>(memory: &'a PhysicalMemory<K>, claim: Claim) -> Self {
        Self {
            context: memory.context(),
            handle: memory.as_raw(),
            size: memory.size_bytes(),
            granularity: memory.0.granularity,
            owner: Box::new(claim),
        }
    }
}

/// Mapped addresses. It has no `Drop`: its owner unmaps it or leaks it.
pub(super) struct Mapped {
    pub(super) context: Context,
    pub(super) address: CUdeviceptr,
    pub(super) size: usize,
    _source: Box<dyn Any + Send + Sync>,
    _reservation: Reservation,
}

impl Mapped {
    /// Describes `source` at `offset`, without mapping it.
    pub(super) fn describe(
        reservation: &Reservation,
        offset: usize,
        source: Source<'_>,
    ) -> Result<Self> {
        access::check_same_driver(
            reservation.context().driver(),
            source.context.driver(),
            "memory",
        )?;
        let address = reservation.locate(offset, source.size)?;
        check_multiple("offset", offset, source.granularity)?;
        Ok(Self {
            context: source.context.clone(),
            address,
            size: source.size,
            _source: source.owner,
            _reservation: reservation.share(),
        })
    }

    /// Maps `source` with `rights`. After an error nothing is mapped.
    pub(super) fn new(
        reservation: &Reservation,
        offset: usize,
        source: Source<'_>,
        rights: &[(Location, AccessRights)],
    ) -> Result<Self> {
        let handle = source.handle;
        let mapped = Self::describe(reservation, offset, source)?;
        let (context, address, size) = (&mapped.context, mapped.address, mapped.size);
        if size == 0 {
            return Ok(mapped);
        }
        context
            // SAFETY: the range is reserved, and the driver refuses it if any of it is mapped.
            .call(|driver| unsafe { driver.mem_map(address, size, 0, handle, 0) })
            .map_err(|error| match error.kind() {
                ErrorKind::InvalidArgument => error.context(format_args!(
                    "mapping {size} bytes at offset {offset}, where nothing may be mapped yet"
                )),
                _ => error,
            })?;
        // SAFETY: this is one whole mapping, which nothing uses yet.
        match unsafe { access::set(context, (address, size), rights) } {
            Ok(()) => Ok(mapped),
            Err(error) => {
                dispose(Unused(mapped));
                Err(error)
            }
        }
    }

    /// As [`new`](Self::new). The host gets access to its own memory too, zeroed if that is fresh.
    pub(super) fn of_memory<K: Kind>(
        reservation: &Reservation,
        offset: usize,
        (memory, claim): (&PhysicalMemory<K>, Claim),
        rights: &[(Location, AccessRights)],
    ) -> Result<Self> {
        let (physical, source) = (&memory.0, Source::of(memory, claim));
        if physical.properties.is_tile_pool() {
            return Err(crate::Error::invalid(
                "a tile pool has no address; map it into an array, or create it without `tile_pool`",
            ));
        }
        let host = match physical.properties.location() {
            Location::Device(_) => return Self::new(reservation, offset, source, rights),
            host => [(host, AccessRights::ReadWrite)],
        };
        let mapped = Self::new(reservation, offset, source, &[rights, &host].concat())?;
        if physical.private && !physical.initialised.swap(true, Ordering::Relaxed) {
            let start = std::ptr::with_exposed_provenance_mut::<u8>(mapped.address as usize);
            // SAFETY: the host may write the range, and this is the memory's first mapping.
            unsafe { start.write_bytes(0, mapped.size) };
        }
        Ok(mapped)
    }

    /// # Safety
    ///
    /// No work may be using the range, and after success `self` must only be dropped.
    pub(super) unsafe fn unmap(&self) -> Result<()> {
        match self.size {
            0 => Ok(()),
            // SAFETY: the range is one whole mapping, and the rest is the caller's promise.
            size => (self.context).call(|driver| unsafe { driver.mem_unmap(self.address, size) }),
        }
    }
}

/// A mapping that nothing has used.
struct Unused(Mapped);

impl Release for Unused {
    fn driver(&self) -> &Driver {
        self.0.context.driver()
    }

    fn release(&mut self) -> Result<Released> {
        // SAFETY: nothing has used it, and `dispose` stops at the first success.
        unsafe { self.0.unmap() }.map(|()| Released::Yes)
    }
}

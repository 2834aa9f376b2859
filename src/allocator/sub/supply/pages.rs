//! Ranges of addresses, and physical memory that can move between places in them.

use crate::allocator::sub::SubAllocatorOptions;
use crate::allocator::sub::position::{LARGEST, MIB, Zone};
use crate::memory::device;
use crate::memory::virtual_memory::{
    AccessRights, Mapping, PhysicalMemory, PhysicalOptions, Reservation,
};
use crate::{Capabilities, Context, Device, ErrorKind, Pending, Result};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A piece takes about as long to make or move whatever its size, but a block that outlives its
/// neighbours pins all of one. So a piece is at most this share of the memory that is allowed.
const PIECES_IN_ALL: u64 = 2048;
const LARGEST_PIECE: u64 = 32 * MIB;

/// The first range of each zone, where addresses cost nothing. Free memory of two ranges cannot be
/// joined, so the large zone's is generous.
const FIRST_RANGE: [u64; 2] = [64 * MIB, 16 << 30];

pub(crate) struct Pages {
    context: Context,
    options: PhysicalOptions,
    /// Every piece's size and position are multiples of this.
    pub(crate) page: u64,
    device_bytes: u64,
    /// The device's memory, or the size limit if that is less.
    capacity: AtomicU64,
}

/// A piece of physical memory at its present address.
pub(crate) struct Mapped {
    pub(crate) mapping: Mapping,
    pub(crate) memory: PhysicalMemory,
}

impl Pages {
    /// None if the device has no virtual memory, or if the size limit is less than a page.
    pub(crate) fn new(context: &Context, settings: &SubAllocatorOptions) -> Result<Option<Self>> {
        if !(context.capabilities()).contains(Capabilities::VIRTUAL_MEMORY) {
            return Ok(None);
        }
        let options = PhysicalOptions::new().rdma(settings.rdma);
        let page = options.granularity(context)?.minimum() as u64;
        let limit = settings.size_limit.unwrap_or(usize::MAX) as u64;
        if limit < page {
            return Ok(None);
        }
        let device_bytes = device::info(context)?.total() as u64;
        Ok(Some(Self {
            device_bytes,
            capacity: limit.min(device_bytes).into(),
            context: context.clone(),
            options,
            page,
        }))
    }

    pub(crate) fn capacity(&self) -> u64 {
        self.capacity.load(Relaxed)
    }

    pub(crate) fn set_limit(&self, limit: u64) {
        self.capacity.store(limit.min(self.device_bytes), Relaxed);
    }

    /// The most bytes in one piece, if `allowed` may be held in all.
    pub(crate) fn largest_piece(&self, allowed: u64) -> u64 {
        let share = (allowed.min(self.capacity()) / PIECES_IN_ALL).min(LARGEST_PIECE);
        (share / self.page).max(1) * self.page
    }

    /// Reserves at least `size` for a zone that has `reserved` already. Ranges grow geometrically, so
    /// that there are few.
    pub(crate) fn reserve(&self, zone: Zone, size: u64, reserved: u64) -> Result<Reservation> {
        let wanted = match addresses_are_limited() {
            true => FIRST_RANGE[0].max(reserved / 2),
            false => FIRST_RANGE[zone as usize].max(4 * reserved.max(size)),
        };
        let wanted = wanted.min(4 * self.capacity()).min(LARGEST);
        let reserve = |size: u64| {
            let size = usize::try_from(size.next_multiple_of(self.page));
            Reservation::new(&self.context, size.unwrap_or(usize::MAX / 4))
        };
        match reserve(wanted.max(size)) {
            // Ask for just what is needed. Halving the request until it fits would take nearly all the
            // addresses that the program has left.
            Err(error) if error.kind() == ErrorKind::OutOfAddressSpace && wanted > size => {
                reserve(size)
            }
            reserved => reserved,
        }
    }

    pub(crate) fn create(&self, size: u64) -> Result<PhysicalMemory> {
        PhysicalMemory::new(&self.context, size as usize, &self.options)
    }
}

impl Mapped {
    /// Maps `memory` for its own device and for `peers`.
    ///
    /// # Safety
    ///
    /// Uses of the new mapping must be ordered after those of any other.
    pub(crate) unsafe fn new(
        reservation: &Reservation,
        offset: usize,
        memory: PhysicalMemory,
        peers: &[Device],
    ) -> Result<Self> {
        // SAFETY: the caller's promise; only one thread at a time adds to a supply.
        let mut mapping = unsafe { reservation.map_alias(offset, &memory) }?;
        for peer in peers {
            mapping.set_access(peer, AccessRights::ReadWrite)?;
        }
        Ok(Self { mapping, memory })
    }

    /// Unmaps the piece, which frees it unless it is mapped elsewhere. No work may be using it.
    pub(crate) fn unmap(self) -> Result<(), (Self, crate::Error)> {
        let Self { mapping, memory } = self;
        mapping.unmap().map_err(|rejected| {
            let (mapping, error) = rejected.into_parts();
            (Self { mapping, memory }, error)
        })
    }

    /// Unmaps the piece after `pending`, as dropping a buffer would: now, later, or after a fork never.
    pub(crate) fn abandon(mut self, pending: &Pending) {
        self.mapping.add_pending(pending);
    }
}

/// Whether `ulimit -v` applies, so that each address which is reserved is one less for the program.
fn addresses_are_limited() -> bool {
    #[cfg(unix)]
    {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: the call writes one limit.
        let status = unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
        status != 0 || limit.rlim_cur != libc::RLIM_INFINITY
    }
    #[cfg(not(unix))]
    false
}

//! One allocation, registration or mapping.

use crate::sim::{Leak, api::Advice, prelude::*};
use std::sync::MutexGuard;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    /// A module's variable, which lies in device memory and cannot be freed.
    Variable,
    Pinned {
        flags: c_uint,
    },
    Registered {
        flags: c_uint,
    },
    /// Managed memory, with the attachment that was chosen at allocation.
    Managed(Attachment),
    /// The driver's own copy of pageable memory.
    Staging,
}

/// Who may touch managed memory on a device without concurrent managed access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attachment {
    Global,
    Host,
    Stream(Id),
}

/// A range of addresses that shows part of a [`Backing`].
pub(crate) struct Allocation {
    /// Its id, which is also the tick at which it was made.
    pub id: Id,
    pub kind: Kind,
    pub address: u64,
    pub bytes: usize,
    /// Where kernels find it, which differs from `address` only for some registered memory.
    pub device_address: u64,
    pub device: usize,
    pub context: Option<Id>,
    pub pool: Option<Id>,
    /// A range may run on into the next allocation if both lie in the same reservation.
    pub reservation: Option<u64>,
    pub backing: Arc<Backing>,
    pub offset: usize,
    status: Mutex<Status>,
}

/// What changes in the life of an allocation.
#[derive(Default)]
pub(crate) struct Status {
    /// Its place on a stream, if it was allocated on one.
    pub born: Option<Stamp>,
    /// Set as soon as the free is queued.
    pub freed: bool,
    /// Access flags by device, where they are granted one by one and do not follow from the kind.
    pub rights: Option<BTreeMap<usize, c_uint>>,
    /// The access flags of the host, for a mapping.
    pub host_rights: c_uint,
    /// Set by the last attach that ran.
    pub attachment: Option<Attachment>,
    /// Set by the last attach that was queued.
    pub next_attachment: Option<Attachment>,
    pub advice: RangeMap<Advice>,
    pub synchronous_operations: bool,
}

impl Allocation {
    /// An allocation at the address that its bytes really have, in no context and no pool.
    pub fn new(id: Id, kind: Kind, (backing, offset): (Arc<Backing>, usize), bytes: usize) -> Self {
        let address = backing.address() + offset as u64;
        Self {
            id,
            kind,
            address,
            bytes,
            device_address: address,
            device: 0,
            context: None,
            pool: None,
            reservation: None,
            backing,
            offset,
            status: Mutex::default(),
        }
    }

    pub fn status(&self) -> MutexGuard<'_, Status> {
        lock(&self.status)
    }

    pub fn end(&self) -> u64 {
        self.address + self.bytes as u64
    }

    pub fn contains(&self, address: u64) -> bool {
        self.address <= address && address < self.end()
    }

    /// Its part of the backing.
    pub fn extent(&self) -> Range<usize> {
        self.offset..self.offset + self.bytes
    }

    /// Whether it lies in host memory, which managed memory is not said to.
    pub fn is_host(&self) -> bool {
        matches!(
            self.kind,
            Kind::Pinned { .. } | Kind::Registered { .. } | Kind::Staging
        )
    }

    pub fn is_managed(&self) -> bool {
        matches!(self.kind, Kind::Managed(_))
    }

    pub fn host_address(&self) -> Option<u64> {
        if self.reservation.is_some() {
            return self.is_host().then_some(self.address);
        }
        (self.is_host() || self.is_managed()).then(|| self.backing.address() + self.offset as u64)
    }

    pub fn home(&self) -> Home {
        Home::of(self.kind, self.device)
    }

    /// `None` for what the user does not release.
    pub fn leak(&self) -> Option<Leak> {
        let what = match self.kind {
            _ if self.reservation.is_some() => "mapping",
            Kind::Device => "device memory",
            Kind::Pinned { .. } => "pinned memory",
            Kind::Managed(_) => "managed memory",
            Kind::Registered { .. } if self.host_address() == Some(self.address) => {
                "registered memory"
            }
            Kind::Registered { .. } | Kind::Variable | Kind::Staging => return None,
        };
        Some(Leak::new(what, self.address, self.bytes))
    }
}

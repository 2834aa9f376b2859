//! Addresses and physical memory, managed apart.
//!
//! A [`Reservation`] is a range of addresses, [`PhysicalMemory`] is storage without an address, and
//! a [`Mapping`] joins the two and lends views. They can be dropped in any order. [`GrowableBuffer`] is built from them. All
//! need [`Capabilities::VIRTUAL_MEMORY`](crate::Capabilities::VIRTUAL_MEMORY).
//!
//! ```
//! use cudamem::memory::virtual_memory::{Mapping, PhysicalMemory, PhysicalOptions, Reservation};
//!
//! let device = cudamem::Driver::from_env()?.device(0)?;
//! let addresses = Reservation::new(&device, 1 << 30)?;
//! let memory = PhysicalMemory::new(&device, 2 << 20, &PhysicalOptions::new())?;
//! let mut mapping: Mapping<f32> = addresses.map(0, &memory)?;
//! device.stream()?.fill(&mut mapping, 1.0)?;
//! # Ok::<(), cudamem::Error>(())
//! ```

mod access;
mod growable;
mod mapped;
mod mapping;
mod options;
mod physical;
mod properties;
mod reservation;
mod share;

pub use access::AccessRights;
pub use growable::{Contents, GrowableBuffer};
pub use mapping::Mapping;
pub use options::{Granularity, PhysicalOptions};
pub(crate) use physical::Claim;
pub use physical::PhysicalMemory;
pub use properties::PhysicalProperties;
pub use reservation::{Reservation, ReservationOptions};
pub use share::FabricHandle;

#[cfg(unix)]
pub(crate) use share::{export_fd, import_fd};
pub(crate) use {
    access::check_same_driver,
    mapped::Source,
    options::{check_multiple, check_size, handle_types, round_up},
    physical::release,
};

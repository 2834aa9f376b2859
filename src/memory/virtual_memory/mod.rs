//! Addresses and physical memory, managed apart.
//!
//! Choose it for a buffer that grows without moving, to lay memory out yourself, or to share single allocations
//! with another process. Sizes come in large [units](Granularity), usually 2 MiB, so use
//! [`async_ops`](super::async_ops) for ordinary buffers.
//!
//! A [`Reservation`] is a range of addresses, [`PhysicalMemory`] is storage without an address, and a
//! [`Mapping`] joins the two and lends views. They can be dropped in any order. [`GrowableBuffer`] is built
//! from them, and is the simplest way in.
//!
//! ```
//! use cudamem::memory::virtual_memory::{Mapping, PhysicalMemory, PhysicalOptions, Reservation};
//!
//! let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let addresses = Reservation::new(&stream, 1 << 30)?;
//! let memory = PhysicalMemory::new(&stream, 2 << 20, &PhysicalOptions::new())?;
//! let mut mapping: Mapping<f32> = addresses.map(0, &memory)?;
//! stream.fill(&mut mapping, 1.0)?;
//! assert_eq!(stream.get(&mapping, 1000)?, 1.0);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Reserving, creating, mapping and growing do not wait for queued work, nor does dropping a reservation or
//! physical memory. What takes memory or rights away **blocks** until the work on that memory is complete:
//! dropping a mapping or a growable buffer, unmapping, truncating and lowering access.
//!
//! # Errors
//!
//! | Kind | When |
//! |---|---|
//! | [`Unsupported`](crate::ErrorKind::Unsupported) | The device lacks [`Capabilities::VIRTUAL_MEMORY`](crate::Capabilities::VIRTUAL_MEMORY), or what an option or a host location needs |
//! | [`OutOfMemory`](crate::ErrorKind::OutOfMemory) | There is no room for the physical memory |
//! | [`OutOfAddressSpace`](crate::ErrorKind::OutOfAddressSpace) | There is no free range of that many addresses |
//! | [`Overflow`](crate::ErrorKind::Overflow) | A size in bytes, rounded up, does not fit in an `isize` |
//! | [`InvalidArgument`](crate::ErrorKind::InvalidArgument) | The options, the location and the kind `K` do not go together; or two objects are of different drivers |
//! | [`InUse`](crate::ErrorKind::InUse) | Something is freed, shrunk or given up while a mapping, a clone, a graph or a texture holds it |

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

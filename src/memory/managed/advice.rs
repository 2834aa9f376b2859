//! Hints about how managed memory will be used.

use super::Place;
use crate::memory::{Location, Managed, View};
use crate::{Capabilities, Error, Result, sys};
use bytemuck::Pod;

/// A hint for [`advise`]. It changes speed, never contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Advice {
    /// Each processor that reads the pages gets a copy, and writing becomes slow.
    SetReadMostly,
    /// Undoes [`SetReadMostly`](Self::SetReadMostly).
    UnsetReadMostly,
    /// The pages stay here if others can reach them from afar. It does not move them.
    SetPreferredLocation(Location),
    /// Undoes [`SetPreferredLocation`](Self::SetPreferredLocation).
    UnsetPreferredLocation,
    /// This device, or the host, keeps the pages mapped wherever they are, and so does not fault.
    SetAccessedBy(Location),
    /// Undoes [`SetAccessedBy`](Self::SetAccessedBy).
    UnsetAccessedBy(Location),
}

/// Tells the driver how the pages that `view` touches will be used. It takes effect at once.
///
/// Advice that names a location needs [`Capabilities::CONCURRENT_MANAGED_ACCESS`], and a NUMA node
/// needs [`Capabilities::MANAGED_NUMA`]. Naming a NUMA node as an accessor gives
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument). It does not wait; see also the module's
/// [errors](super#errors).
///
/// ```
/// use cudamem::memory::managed::{self, Advice, Attachment};
///
/// let device = cudamem::Driver::from_env()?.device(0)?;
/// let table = managed::alloc::<f32>(&device, 1 << 16, Attachment::Global)?;
/// if device.capabilities().contains(cudamem::Capabilities::CONCURRENT_MANAGED_ACCESS) {
///     managed::advise(&table, Advice::SetReadMostly)?;
///     assert!(managed::is_read_mostly(&table)?);
/// }
/// # Ok::<(), cudamem::Error>(())
/// ```
#[doc(alias = "cuMemAdvise", alias = "cudaMemAdvise")]
pub fn advise<'a, T: Pod>(view: impl Into<View<'a, T, Managed>>, advice: Advice) -> Result<()> {
    let view = view.into();
    let context = view.context();
    let (raw, location) = match advice {
        Advice::SetReadMostly => (sys::CU_MEM_ADVISE_SET_READ_MOSTLY, None),
        Advice::UnsetReadMostly => (sys::CU_MEM_ADVISE_UNSET_READ_MOSTLY, None),
        Advice::SetPreferredLocation(location) => {
            (sys::CU_MEM_ADVISE_SET_PREFERRED_LOCATION, Some(location))
        }
        Advice::UnsetPreferredLocation => (sys::CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, None),
        Advice::SetAccessedBy(Location::HostNuma(_) | Location::CurrentHostNuma)
        | Advice::UnsetAccessedBy(Location::HostNuma(_) | Location::CurrentHostNuma) => {
            return Err(Error::invalid(
                "a NUMA node does not access memory; name a device or `Location::Host`",
            ));
        }
        Advice::SetAccessedBy(location) => (sys::CU_MEM_ADVISE_SET_ACCESSED_BY, Some(location)),
        Advice::UnsetAccessedBy(location) => (sys::CU_MEM_ADVISE_UNSET_ACCESSED_BY, Some(location)),
    };
    let place = match location {
        Some(location) => Place::new(context, location)?,
        None if context.capabilities().contains(Capabilities::MANAGED_NUMA) => {
            Place::Location(Location::Host.to_raw()?)
        }
        None => Place::Processor(sys::CU_DEVICE_CPU),
    };
    let (address, bytes) = (view.as_raw(), view.size_bytes());
    if bytes == 0 {
        return Ok(());
    }
    context.call(|driver| match place {
        // SAFETY: the view keeps the range alive, and advice does not touch its contents.
        Place::Location(location) => unsafe { driver.mem_advise_v2(address, bytes, raw, location) },
        // SAFETY: as above.
        Place::Processor(processor) => unsafe { driver.mem_advise(address, bytes, raw, processor) },
    })
}

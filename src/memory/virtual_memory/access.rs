//! What each device may do with mapped addresses.

use crate::driver::output;
use crate::memory::Location;
use crate::sys::{self, CUdeviceptr};
use crate::track::RecordRef;
use crate::{Context, Device, Error, Result};

/// What a device may do with a mapping. Each includes those before it.
///
/// Work that needs more is refused with [`Unreachable`](crate::ErrorKind::Unreachable) when it is
/// queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[doc(alias = "CUmemAccess_flags")]
pub enum AccessRights {
    /// Nothing.
    None,
    /// Read it.
    Read,
    /// Read and write it.
    ReadWrite,
}

/// # Safety
///
/// The range must be whole mappings, and no work that needs more than `rights` may use it.
pub(super) unsafe fn set(
    context: &Context,
    (address, bytes): (CUdeviceptr, usize),
    rights: &[(Location, AccessRights)],
) -> Result<()> {
    if bytes == 0 {
        return Ok(());
    }
    let describe = |&(location, rights): &(Location, AccessRights)| {
        Ok(sys::CUmemAccessDesc {
            location: location.to_raw()?,
            flags: match rights {
                AccessRights::None => sys::CU_MEM_ACCESS_FLAGS_PROT_NONE,
                AccessRights::Read => sys::CU_MEM_ACCESS_FLAGS_PROT_READ,
                AccessRights::ReadWrite => sys::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
            },
        })
    };
    let list = rights.iter().map(describe).collect::<Result<Vec<_>>>()?;
    // SAFETY: the call reads the list, and the rest is the caller's promise.
    context
        .call(|driver| unsafe { driver.mem_set_access(address, bytes, list.as_ptr(), list.len()) })
}

pub(super) fn get(
    context: &Context,
    address: CUdeviceptr,
    device: &Device,
) -> Result<AccessRights> {
    let location = Location::from(device).to_raw()?;
    let flags = context.call(|driver| {
        // SAFETY: the driver only looks the address up, and writes one set of flags.
        output(|flags| unsafe { driver.mem_get_access(flags, &location, address) })
    })?;
    Ok(match flags as sys::CUmemAccess_flags {
        sys::CU_MEM_ACCESS_FLAGS_PROT_READWRITE => AccessRights::ReadWrite,
        sys::CU_MEM_ACCESS_FLAGS_PROT_READ => AccessRights::Read,
        _ => AccessRights::None,
    })
}

pub(crate) fn check_same_driver(
    driver: &crate::Driver,
    other: &crate::Driver,
    what: &str,
) -> Result<()> {
    if driver == other {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "the {what} belongs to another driver; make everything through one"
    )))
}

/// Changes the rights of `device` from `old` to `new` on the first `bytes` of `memory`.
///
/// # Safety
///
/// Those bytes must be whole mappings, `old` must be true, and the caller must hold the memory's
/// owner exclusively.
pub(super) unsafe fn change(
    memory: &mut RecordRef,
    bytes: usize,
    device: &Device,
    (old, new): (AccessRights, AccessRights),
) -> Result<()> {
    let is_own = device.ordinal() == memory.context().device().ordinal();
    if new < old {
        memory.settle()?;
        if is_own {
            memory.set_access_checked(true)?;
        }
    }
    let range = (memory.extent().address, bytes);
    // SAFETY: if rights are lowered, earlier work is complete and later work is checked.
    unsafe { set(memory.context(), range, &[(device.into(), new)]) }?;
    if is_own && new == AccessRights::ReadWrite {
        // While something else holds the memory the check stays, which only costs time.
        let _ = memory.set_access_checked(false);
    }
    Ok(())
}

//! Passing physical memory to another process.

use super::PhysicalMemory;
use crate::driver::output;
use crate::memory::Kind;
use crate::memory::ipc::format::{Record, Subject, converts_to_bytes};
use crate::sys::{self, CUmemGenericAllocationHandle};
use crate::{AsContext, Capabilities, Context, Driver, Error, Result};
#[cfg(unix)]
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

/// Names physical memory or a multicast object to any process on the same NVLink fabric, while
/// that lives. It carries the size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUmemFabricHandle")]
pub struct FabricHandle(Record);

converts_to_bytes!(FabricHandle: PhysicalMemory);

impl FabricHandle {
    /// The size in bytes of what it names.
    pub fn size_bytes(&self) -> usize {
        self.0.size
    }

    /// # Safety
    ///
    /// `handle` must be alive.
    pub(crate) unsafe fn export(
        context: &Context,
        handle: CUmemGenericAllocationHandle,
        size: usize,
    ) -> Result<Self> {
        // SAFETY: the caller's promise, and this type of handle is that structure.
        let raw: sys::CUmemFabricHandle =
            unsafe { export(context, handle, sys::CU_MEM_HANDLE_TYPE_FABRIC) }?;
        let record = Record::new(Subject::PhysicalMemory, raw.data);
        Ok(Self(Record { size, ..record }))
    }

    /// # Safety
    ///
    /// `out` must be a place for one handle.
    pub(crate) unsafe fn import(
        &self,
        driver: &Driver,
        out: *mut CUmemGenericAllocationHandle,
    ) -> Result<()> {
        let mut raw = sys::CUmemFabricHandle {
            data: self.0.opaque,
        };
        let kind = sys::CU_MEM_HANDLE_TYPE_FABRIC;
        // SAFETY: the call reads one fabric handle, and the caller vouches for `out`.
        unsafe { driver.mem_import_from_shareable_handle(out, (&raw mut raw).cast(), kind) }
    }
}

/// # Safety
///
/// `handle` must be alive, and `T` what the driver writes for `kind`.
unsafe fn export<T: Default>(
    context: &Context,
    handle: CUmemGenericAllocationHandle,
    kind: sys::CUmemAllocationHandleType,
) -> Result<T> {
    context.call(|driver| {
        // SAFETY: the caller's promise.
        output(|out: *mut T| unsafe {
            driver.mem_export_to_shareable_handle(out.cast(), handle, kind, 0)
        })
    })
}

/// # Safety
///
/// `handle` must be alive.
#[cfg(unix)]
pub(crate) unsafe fn export_fd(
    context: &Context,
    handle: CUmemGenericAllocationHandle,
) -> Result<OwnedFd> {
    let kind = sys::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    // SAFETY: the caller's promise, and this type of handle is a new descriptor.
    let fd = unsafe { OwnedFd::from_raw_fd(export(context, handle, kind)?) };
    // SAFETY: the descriptor is open. A child that inherited it would keep the memory alive.
    unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC) };
    Ok(fd)
}

/// # Safety
///
/// `out` must be a place for one handle.
#[cfg(unix)]
pub(crate) unsafe fn import_fd(
    driver: &Driver,
    out: *mut CUmemGenericAllocationHandle,
    fd: impl AsFd,
) -> Result<()> {
    let number = std::ptr::without_provenance_mut(fd.as_fd().as_raw_fd() as usize);
    let kind = sys::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    // SAFETY: the descriptor is open, and the caller vouches for `out`.
    unsafe { driver.mem_import_from_shareable_handle(out, number, kind) }
}

impl<K: Kind> PhysicalMemory<K> {
    /// Makes a descriptor for another process to import. It keeps the memory alive until it is
    /// closed, and is closed on `exec`. Send [`size_bytes`](Self::size_bytes) with it.
    ///
    /// Only on Unix. It needs [`Capabilities::FD_HANDLES`], and gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for memory that is empty or was not created with
    /// [`share_by_fd`](super::PhysicalOptions::share_by_fd).
    #[cfg(unix)]
    #[doc(alias = "cuMemExportToShareableHandle")]
    pub fn export_fd(&self) -> Result<OwnedFd> {
        self.context().require(Capabilities::FD_HANDLES)?;
        self.check_exportable(self.0.properties.is_shareable_by_fd(), "share_by_fd")?;
        // SAFETY: `self` keeps the handle alive.
        unsafe { export_fd(self.context(), self.as_raw()) }
    }

    /// Makes a handle for another process, on this machine or another, to import.
    ///
    /// It needs [`Capabilities::FABRIC_HANDLES`], and gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for memory that is empty or was not created with
    /// [`share_by_fabric`](super::PhysicalOptions::share_by_fabric).
    #[doc(alias = "cuMemExportToShareableHandle")]
    pub fn export_fabric(&self) -> Result<FabricHandle> {
        self.context().require(Capabilities::FABRIC_HANDLES)?;
        let shareable = self.0.properties.is_shareable_by_fabric();
        self.check_exportable(shareable, "share_by_fabric")?;
        // SAFETY: `self` keeps the handle alive.
        unsafe { FabricHandle::export(self.context(), self.as_raw(), self.size_bytes()) }
    }

    fn check_exportable(&self, shareable: bool, option: &str) -> Result<()> {
        if shareable && self.size_bytes() > 0 {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "this memory cannot be exported; create it with `PhysicalOptions::{option}` and a size above 0"
        )))
    }

    /// Opens memory of `bytes` bytes that was exported as `fd`, which may then be closed. It lives
    /// on if its exporter ends. Its mappings lend the host no slices.
    ///
    /// Only on Unix. It needs [`Capabilities::FD_HANDLES`], and fails as [`from_raw`](Self::from_raw) does, or
    /// with the driver's error for a descriptor that it did not export.
    ///
    /// # Safety
    ///
    /// `bytes` must be the size of the exported memory. The caller must order work on its mappings
    /// against all other use of it, in this process and others.
    #[cfg(unix)]
    #[doc(alias = "cuMemImportFromShareableHandle")]
    pub unsafe fn import_fd(context: &impl AsContext, fd: impl AsFd, bytes: usize) -> Result<Self> {
        let context = context.as_context()?;
        context.require(Capabilities::VIRTUAL_MEMORY | Capabilities::FD_HANDLES)?;
        // SAFETY: `adopt` passes a place for the handle, and the rest is the caller's promise.
        unsafe { Self::adopt(context, bytes, |driver, out| import_fd(driver, out, fd)) }
    }

    /// Opens the memory that `handle` names. Its mappings lend the host no slices.
    ///
    /// It needs [`Capabilities::FABRIC_HANDLES`], and gives [`NotPermitted`](crate::ErrorKind::NotPermitted)
    /// without access to the exporter's IMEX channel. Memory that is not of kind `K` gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    ///
    /// # Safety
    ///
    /// `handle` must be as it was exported. The caller must order work on the memory's mappings
    /// against all other use of it, in this process and others.
    #[doc(alias = "cuMemImportFromShareableHandle")]
    pub unsafe fn import_fabric(context: &impl AsContext, handle: &FabricHandle) -> Result<Self> {
        let context = context.as_context()?;
        context.require(Capabilities::VIRTUAL_MEMORY | Capabilities::FABRIC_HANDLES)?;
        // SAFETY: `adopt` passes a place for the handle, and the rest is the caller's promise.
        unsafe {
            Self::adopt(context, handle.size_bytes(), |driver, out| {
                handle.import(driver, out)
            })
        }
    }
}

//! The operating system's handles to another API's objects.
//!
//! All are borrowed. The driver takes a descriptor over only if the import succeeds, so it gets a
//! duplicate, and the caller's own is the caller's either way.

use super::SemaphoreKind;
use crate::sys::{self, c_int, c_void};
use crate::{Error, ErrorKind, Result};
#[cfg(unix)]
use std::os::fd::{AsRawFd, BorrowedFd};
#[cfg(windows)]
use std::os::windows::{ffi::OsStrExt, io::AsRawHandle, io::BorrowedHandle};

/// A shared NT handle, or the name that it was created with. Only on Windows.
#[cfg(windows)]
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Win32Handle<'a> {
    /// The handle.
    Handle(BorrowedHandle<'a>),
    /// Its name.
    Name(&'a std::ffi::OsStr),
}

/// Another API's memory. The handle stays yours, and may be closed once it is imported.
///
/// The variants that hold a descriptor exist only on Unix, and those for Win32 and Direct3D only on Windows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[doc(alias = "CUexternalMemoryHandleType")]
pub enum MemoryHandle<'a> {
    /// A descriptor from Vulkan, or of a physical allocation.
    #[cfg(unix)]
    OpaqueFd(BorrowedFd<'a>),
    /// A dma-buf. It needs CUDA 13.0 and a Tegra device from Thor on, is never dedicated, and cannot
    /// be mapped as an array.
    #[cfg(unix)]
    DmaBuf(BorrowedFd<'a>),
    /// An NT handle from Vulkan.
    #[cfg(windows)]
    OpaqueWin32(Win32Handle<'a>),
    /// A global handle from Vulkan, which does not keep the memory alive.
    #[cfg(windows)]
    OpaqueWin32Kmt(*mut c_void),
    /// A Direct3D 12 heap.
    #[cfg(windows)]
    D3D12Heap(Win32Handle<'a>),
    /// A committed Direct3D 12 resource, which is always dedicated.
    #[cfg(windows)]
    D3D12Resource(Win32Handle<'a>),
    /// A Direct3D 11 resource, which is always dedicated.
    #[cfg(windows)]
    D3D11Resource(Win32Handle<'a>),
    /// A Direct3D 11 resource by its global handle; always dedicated.
    #[cfg(windows)]
    D3D11ResourceKmt(*mut c_void),
    /// An `NvSciBufObj`.
    NvSciBuf(*const c_void),
}

/// Another API's semaphore. The handle stays yours, and may be closed once it is imported.
///
/// The variants that hold a descriptor exist only on Unix, and the others only on Windows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[doc(alias = "CUexternalSemaphoreHandleType")]
pub enum SemaphoreHandle<'a> {
    /// A binary semaphore from Vulkan.
    #[cfg(unix)]
    OpaqueFd(BorrowedFd<'a>),
    /// A timeline semaphore from Vulkan.
    #[cfg(unix)]
    TimelineFd(BorrowedFd<'a>),
    /// A binary semaphore from Vulkan.
    #[cfg(windows)]
    OpaqueWin32(Win32Handle<'a>),
    /// A binary semaphore from Vulkan by its global handle, which does not keep it alive.
    #[cfg(windows)]
    OpaqueWin32Kmt(*mut c_void),
    /// A timeline semaphore from Vulkan.
    #[cfg(windows)]
    TimelineWin32(Win32Handle<'a>),
    /// A Direct3D 12 fence, which is a timeline.
    #[cfg(windows)]
    D3D12Fence(Win32Handle<'a>),
    /// A Direct3D 11 fence, which is a timeline.
    #[cfg(windows)]
    D3D11Fence(Win32Handle<'a>),
    /// A Direct3D 11 keyed mutex.
    #[cfg(windows)]
    D3D11KeyedMutex(Win32Handle<'a>),
    /// A Direct3D 11 keyed mutex by its global handle.
    #[cfg(windows)]
    D3D11KeyedMutexKmt(*mut c_void),
}

/// What either sort of handle holds.
#[derive(Clone, Copy)]
pub(super) enum Object<'a> {
    #[cfg(unix)]
    Fd(BorrowedFd<'a>),
    #[cfg(windows)]
    Win32(Win32Handle<'a>),
    Pointer(*const c_void),
}

/// An [`Object`] as the driver's descriptions hold it.
#[cfg_attr(not(unix), allow(dead_code))]
pub(super) enum Raw {
    Fd(c_int),
    /// A handle and a name, of which one is null.
    Pointers(*mut c_void, *const c_void),
}

impl Object<'_> {
    /// Runs the driver's import.
    pub(super) fn import<R>(self, import: impl FnOnce(Raw) -> Result<R>) -> Result<R> {
        let imported = match self {
            #[cfg(unix)]
            Self::Fd(fd) => {
                let copy = fd.try_clone_to_owned().map_err(|error| {
                    let message =
                        "the descriptor cannot be duplicated; check the limit on open files";
                    Error::new(ErrorKind::Io, message).with_source(error)
                })?;
                import(Raw::Fd(copy.as_raw_fd())).inspect(|_| std::mem::forget(copy))
            }
            #[cfg(windows)]
            Self::Win32(Win32Handle::Handle(handle)) => {
                import(Raw::Pointers(handle.as_raw_handle(), std::ptr::null()))
            }
            #[cfg(windows)]
            Self::Win32(Win32Handle::Name(name)) => {
                let wide: Vec<u16> = name.encode_wide().chain([0]).collect();
                if wide[..wide.len() - 1].contains(&0) {
                    return Err(Error::invalid("the name holds a zero; remove it"));
                }
                import(Raw::Pointers(std::ptr::null_mut(), wide.as_ptr().cast()))
            }
            Self::Pointer(pointer) => import(Raw::Pointers(pointer.cast_mut(), std::ptr::null())),
        };
        imported.map_err(|error: Error| match error.kind() {
            ErrorKind::InvalidArgument | ErrorKind::Other | ErrorKind::Io => {
                error.context("the handle must be of the stated type, and exported on this device")
            }
            _ => error,
        })
    }
}

impl<'a> MemoryHandle<'a> {
    pub(super) fn split(self) -> (sys::CUexternalMemoryHandleType, Object<'a>) {
        use sys::*;
        match self {
            #[cfg(unix)]
            Self::OpaqueFd(fd) => (CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, Object::Fd(fd)),
            #[cfg(unix)]
            Self::DmaBuf(fd) => (CU_EXTERNAL_MEMORY_HANDLE_TYPE_DMABUF_FD, Object::Fd(fd)),
            #[cfg(windows)]
            Self::OpaqueWin32(nt) => (
                CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32,
                Object::Win32(nt),
            ),
            #[cfg(windows)]
            Self::OpaqueWin32Kmt(kmt) => (
                CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT,
                Object::Pointer(kmt),
            ),
            #[cfg(windows)]
            Self::D3D12Heap(nt) => (CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP, Object::Win32(nt)),
            #[cfg(windows)]
            Self::D3D12Resource(nt) => (
                CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE,
                Object::Win32(nt),
            ),
            #[cfg(windows)]
            Self::D3D11Resource(nt) => (
                CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE,
                Object::Win32(nt),
            ),
            #[cfg(windows)]
            Self::D3D11ResourceKmt(kmt) => (
                CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE_KMT,
                Object::Pointer(kmt),
            ),
            Self::NvSciBuf(object) => (
                CU_EXTERNAL_MEMORY_HANDLE_TYPE_NVSCIBUF,
                Object::Pointer(object),
            ),
        }
    }
}

impl<'a> SemaphoreHandle<'a> {
    pub(super) fn split(
        self,
    ) -> (
        sys::CUexternalSemaphoreHandleType,
        SemaphoreKind,
        Object<'a>,
    ) {
        use {SemaphoreKind::*, sys::*};
        match self {
            #[cfg(unix)]
            Self::OpaqueFd(fd) => (
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
                Binary,
                Object::Fd(fd),
            ),
            #[cfg(unix)]
            Self::TimelineFd(fd) => (
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
                Timeline,
                Object::Fd(fd),
            ),
            #[cfg(windows)]
            Self::OpaqueWin32(nt) => (
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32,
                Binary,
                Object::Win32(nt),
            ),
            #[cfg(windows)]
            Self::OpaqueWin32Kmt(kmt) => (
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_KMT,
                Binary,
                Object::Pointer(kmt),
            ),
            #[cfg(windows)]
            Self::TimelineWin32(nt) => (
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32,
                Timeline,
                Object::Win32(nt),
            ),
            #[cfg(windows)]
            Self::D3D12Fence(nt) => (
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE,
                Timeline,
                Object::Win32(nt),
            ),
            #[cfg(windows)]
            Self::D3D11Fence(nt) => (
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_FENCE,
                Timeline,
                Object::Win32(nt),
            ),
            #[cfg(windows)]
            Self::D3D11KeyedMutex(nt) => (
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_KEYED_MUTEX,
                KeyedMutex,
                Object::Win32(nt),
            ),
            #[cfg(windows)]
            Self::D3D11KeyedMutexKmt(kmt) => (
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_KEYED_MUTEX_KMT,
                KeyedMutex,
                Object::Pointer(kmt),
            ),
        }
    }
}

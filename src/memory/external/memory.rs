//! An imported memory object, and which of its bytes are mapped.

use super::MemoryHandle;
use super::handle::Raw;
use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::sync::{Mutex, lock};
use crate::sys::{self, CUexternalMemory};
use crate::{AsContext, Context, Driver, Error, ErrorKind, Rejected, Result};
use std::{fmt, ops::Range, sync::Arc};

/// Another API's memory, from which buffers and arrays are mapped. They keep it alive.
///
/// See the module for [waiting](super#waiting) and [errors](super#errors).
///
/// ```
/// # #[cfg(target_os = "linux")] {
/// # use cudamem::memory::virtual_memory::{PhysicalMemory, PhysicalOptions};
/// # use {cudamem::memory::external::*, std::os::fd::AsFd};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// # if gpu.require(cudamem::Capabilities::FD_HANDLES).is_err() { return Ok(()) }
/// # let theirs = PhysicalMemory::new(&gpu, 2 << 20, &PhysicalOptions::new().share_by_fd(true))?;
/// # let fd = theirs.export_fd()?;
/// // SAFETY: `fd` is 2 MiB of this device, which nothing else uses.
/// let memory = unsafe { ExternalMemory::import(&gpu, MemoryHandle::OpaqueFd(fd.as_fd()), 2 << 20) }?;
/// let first = memory.map::<u8>(0, 8192)?;
/// assert_eq!(memory.map::<u8>(4096, 4096).unwrap_err().kind(), cudamem::ErrorKind::InUse);
/// first.unmap()?;
/// memory.destroy()?;
/// # }
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct ExternalMemory(Arc<Object>);

struct Object {
    handle: Owned<CUexternalMemory>,
    size: usize,
    buffers: Mutex<Vec<Range<usize>>>,
}

impl ExternalMemory {
    /// Imports a memory object of `size` bytes.
    ///
    /// # Safety
    ///
    /// - `handle` must be of the stated type, and its memory have that size and lie on the context's
    ///   device. Where the handle does not keep the memory alive, you do.
    /// - You order work on the mappings against all other use of the memory.
    #[doc(alias = "cuImportExternalMemory", alias = "cudaImportExternalMemory")]
    pub unsafe fn import(
        context: &impl AsContext,
        handle: MemoryHandle<'_>,
        size: usize,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::open(context.as_context()?, handle, size, false) }
    }

    /// As [`import`](Self::import), for memory that was allocated for a single image or buffer.
    ///
    /// # Safety
    ///
    /// As for `import`.
    pub unsafe fn import_dedicated(
        context: &impl AsContext,
        handle: MemoryHandle<'_>,
        size: usize,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::open(context.as_context()?, handle, size, true) }
    }

    /// # Safety
    ///
    /// As for [`import`](Self::import).
    unsafe fn open(
        context: &Context,
        handle: MemoryHandle<'_>,
        size: usize,
        dedicated: bool,
    ) -> Result<Self> {
        const ALWAYS_DEDICATED: [sys::CUexternalMemoryHandleType; 3] = [
            sys::CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE,
            sys::CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE,
            sys::CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE_KMT,
        ];
        if !(1..=isize::MAX as usize).contains(&size) {
            return Err(Error::invalid(format_args!(
                "a memory object cannot have {size} bytes; pass the size that it was allocated with"
            )));
        }
        let (kind, object) = handle.split();
        if kind == sys::CU_EXTERNAL_MEMORY_HANDLE_TYPE_DMABUF_FD {
            let (driver, since) = (context.driver(), crate::Version::new(13, 0));
            if driver.version() < since {
                return Err(driver.too_old("importing a dma-buf", since));
            }
            if dedicated {
                return Err(Error::invalid(
                    "a dma-buf cannot be dedicated; use `import`",
                ));
            }
        }
        let mut description = sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
            type_: kind,
            size: size as u64,
            ..Default::default()
        };
        if dedicated || ALWAYS_DEDICATED.contains(&kind) {
            description.flags = sys::CUDA_EXTERNAL_MEMORY_DEDICATED;
        }
        let raw = object.import(|object| {
            match object {
                Raw::Fd(fd) => description.handle.fd = fd,
                // In the union, `nvSciBufObject` overlays `win32.handle`, so this sets either.
                Raw::Pointers(handle, name) => {
                    (
                        description.handle.win32.handle,
                        description.handle.win32.name,
                    ) = (handle, name);
                }
            }
            context.call(|driver| {
                // SAFETY: the caller's promise, and the call writes one handle.
                output(|raw| unsafe { driver.import_external_memory(raw, &description) })
            })
        })?;
        // SAFETY: the object is new.
        Ok(unsafe { Self::from_raw(context, raw, size) })
    }

    /// The size in bytes.
    pub fn size_bytes(&self) -> usize {
        self.0.size
    }

    /// The context that the memory was imported into.
    pub fn context(&self) -> &Context {
        self.0.handle.context()
    }

    /// The driver's handle, valid while the memory lives.
    pub fn as_raw(&self) -> CUexternalMemory {
        self.0.handle.get()
    }

    /// Gives up ownership: the caller destroys the handle. It fails while anything is mapped.
    pub fn into_raw(self) -> Result<CUexternalMemory, Rejected<Self>> {
        attempt(self, |memory| Ok(memory.sole()?.disown()))
    }

    /// Takes over an imported object of `size` bytes, to destroy it on drop.
    ///
    /// # Safety
    ///
    /// `raw` must be a live object of `context` with that size, which nothing else destroys. The
    /// rules of [`import`](Self::import) apply.
    pub unsafe fn from_raw(context: &Context, raw: CUexternalMemory, size: usize) -> Self {
        // SAFETY: the caller hands the object over.
        let handle = unsafe { Owned::new(context, raw, Some(Driver::destroy_external_memory)) };
        Self(Arc::new(Object {
            handle,
            size,
            buffers: Mutex::default(),
        }))
    }

    /// Ends the import as dropping it would, but reports errors. It fails while anything is mapped.
    #[doc(alias = "cuDestroyExternalMemory", alias = "cudaDestroyExternalMemory")]
    pub fn destroy(self) -> Result<(), Rejected<Self>> {
        attempt(self, |memory| memory.sole()?.destroy())
    }

    fn sole(&mut self) -> Result<&mut Owned<CUexternalMemory>> {
        let object = Arc::get_mut(&mut self.0).ok_or_else(|| {
            Error::new(
                ErrorKind::InUse,
                "the memory is still mapped; drop its buffers and arrays first",
            )
        })?;
        Ok(&mut object.handle)
    }

    /// Keeps the object alive, and `size` bytes at `offset` from being leased again.
    pub(super) fn lease(&self, offset: usize, size: usize) -> Result<Lease> {
        self.context().driver().check_usable()?;
        let (range, whole) = (offset..offset.saturating_add(size), self.0.size);
        if range.end > whole {
            let message = format!(
                "{size} bytes at offset {offset} do not fit in the memory's {whole}; map less"
            );
            return Err(Error::new(ErrorKind::OutOfBounds, message));
        }
        if !range.is_empty() {
            let mut buffers = lock(&self.0.buffers);
            if let Some(old) = buffers
                .iter()
                .find(|old| old.start < range.end && range.start < old.end)
            {
                let message = format!(
                    "bytes {old:?} are mapped already; map one buffer for both, and slice it"
                );
                return Err(Error::new(ErrorKind::InUse, message));
            }
            buffers.push(range.clone());
        }
        Ok(Lease {
            object: self.0.clone(),
            range,
        })
    }
}

/// A mapping's claim on a range of the memory, which keeps the memory alive and other buffers out.
pub(super) struct Lease {
    object: Arc<Object>,
    range: Range<usize>,
}

impl Lease {
    pub(super) fn context(&self) -> &Context {
        self.object.handle.context()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.context().driver().process().is_gone() {
            lock(&self.object.buffers).retain(|range| *range != self.range);
        }
    }
}

impl fmt::Debug for ExternalMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExternalMemory")
            .field("raw", &self.as_raw())
            .field("size", &self.size_bytes())
            .finish()
    }
}

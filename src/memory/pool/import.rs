//! Another process's pool, and the allocations that it exports.

use super::export::subject;
use super::{FabricHandle, PointerHandle, Pool, PoolHandle};
use crate::driver::output;
use crate::memory::ipc::{Imported, Source, explain_import};
use crate::memory::{Block, Kind, OnDevice};
use crate::sync::{Mutex, MutexGuard, lock, static_mutex};
use crate::sys::{self, CUdeviceptr, CUmemoryPool, c_void};
use crate::track::MemoryFlags;
use crate::{AsContext, Capabilities, Context, Device, Error, ErrorKind, Rejected, Result};
use bytemuck::Pod;
use std::collections::BTreeMap;
use std::fmt;

/// Another process's pool of memory of kind `K`. It cannot allocate, only import what the other
/// process has allocated. Clones and those imports keep it alive.
///
/// None of its methods waits, nor does dropping it; dropping an [`Imported`] does. Here one simulated process
/// plays both parts. Real ones pass the descriptor over a Unix socket, and the handle as
/// [bytes](PointerHandle::to_bytes).
///
/// ```
/// # #[cfg(unix)] {
/// use cudamem::memory::pool::{ImportedPool, Pool, PoolOptions};
/// use cudamem::sim::{Profile, Simulator};
///
/// let stream = cudamem::Driver::simulated(&Simulator::new(Profile::full()))?.device(0)?.stream()?;
/// let pool = Pool::new(&stream, &PoolOptions::new().share_by_fd(true))?;
/// let mut values = pool.alloc::<u32>(&stream, 4)?;
/// stream.fill(&mut values, 7)?;
/// stream.synchronize()?;
/// let (fd, handle) = (pool.export_fd()?, pool.export_pointer(&mut values)?);
///
/// // SAFETY: the descriptor is that of a device pool.
/// let imported: ImportedPool = unsafe { ImportedPool::import_fd(&stream, fd) }?;
/// // SAFETY: the exporter's work is complete, and `values` outlives the import.
/// let shared = unsafe { imported.import_pointer::<u32>(&handle) }?;
/// assert_eq!(stream.to_vec(&shared)?, [7; 4]);
/// # }
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Errors
///
/// Besides the module's [errors](super#errors), importing gives [`InvalidArgument`](ErrorKind::InvalidArgument)
/// for a descriptor or handle that the driver does not accept, that names what is gone, or that is for another
/// kind of memory.
pub struct ImportedPool<K: Kind = OnDevice>(Pool<K>);

impl<K: Kind> ImportedPool<K> {
    /// Opens the pool behind a descriptor from [`Pool::export_fd`], which stays the caller's.
    /// It needs [`Capabilities::POOL_SHARING_FD`]. Only on Unix.
    ///
    /// # Safety
    ///
    /// `fd` must have been exported from a pool of memory of kind `K`.
    #[cfg(unix)]
    #[doc(
        alias = "cuMemPoolImportFromShareableHandle",
        alias = "cudaMemPoolImportFromShareableHandle"
    )]
    pub unsafe fn import_fd(context: &impl AsContext, fd: impl std::os::fd::AsFd) -> Result<Self> {
        let context = context.as_context()?;
        context.require(Capabilities::POOL_SHARING_FD)?;
        let number = std::os::fd::AsRawFd::as_raw_fd(&fd.as_fd());
        let handle = std::ptr::without_provenance_mut(number as usize);
        // SAFETY: the caller's promise; the driver takes the number in place of a pointer.
        unsafe {
            Self::open(
                context,
                handle,
                sys::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            )
        }
    }

    /// Opens the pool behind a handle from [`Pool::export_fabric`]. It needs
    /// [`Capabilities::POOL_SHARING_FABRIC`], and access to the exporter's IMEX channel.
    ///
    /// # Safety
    ///
    /// `handle` must have been exported from a pool of memory of kind `K`.
    #[doc(alias = "cuMemPoolImportFromShareableHandle")]
    pub unsafe fn import_fabric(context: &impl AsContext, handle: &FabricHandle) -> Result<Self> {
        let context = context.as_context()?;
        context.require(Capabilities::POOL_SHARING_FABRIC)?;
        let mut opaque = handle.0.opaque;
        // SAFETY: the caller's promise.
        unsafe {
            Self::open(
                context,
                opaque.as_mut_ptr().cast(),
                sys::CU_MEM_HANDLE_TYPE_FABRIC,
            )
        }
    }

    /// # Safety
    ///
    /// `handle` must be an exported pool of memory of kind `K`, in the form that `kind` names.
    unsafe fn open(
        context: &Context,
        handle: *mut c_void,
        kind: sys::CUmemAllocationHandleType,
    ) -> Result<Self> {
        subject::<K>()?;
        let raw = context.call(|driver| {
            // SAFETY: the caller's promise, and the call writes one handle.
            output(|raw| unsafe {
                driver.mem_pool_import_from_shareable_handle(raw, handle, kind, 0)
            })
        });
        // SAFETY: the driver counts imports, and this one is ours.
        unsafe { Self::from_raw(context, raw.map_err(explain_import)?) }
    }

    /// Maps the view that the other process exported, as elements of `T`. An allocation can be
    /// imported many times, and stays mapped until the last of them ends.
    ///
    /// It gives [`LengthMismatch`](ErrorKind::LengthMismatch) or [`Misaligned`](ErrorKind::Misaligned) if the
    /// view's size or address does not suit `T`, and [`OutOfBounds`](ErrorKind::OutOfBounds) if the handle
    /// reaches beyond its allocation.
    ///
    /// # Safety
    ///
    /// - `handle` must come from [`Pool::export_pointer`] of this pool, and the exporter must keep the
    ///   memory allocated until the result has been dropped or closed.
    /// - No work on it may run before the exporter's allocation has. You order its use against the
    ///   other process's, and against any other import of the same bytes.
    /// - If you give the result up with [`into_raw`](Imported::into_raw), keep the pool until it is freed.
    #[doc(alias = "cuMemPoolImportPointer", alias = "cudaMemPoolImportPointer")]
    pub unsafe fn import_pointer<T: Pod>(&self, handle: &PointerHandle) -> Result<Imported<T, K>> {
        if handle.0.subject != subject::<K>()? {
            return Err(Error::invalid(
                "the handle is for another kind of memory; import it through the pool that exported it",
            ));
        }
        let mut raw = sys::CUmemPoolPtrExportData {
            reserved: handle.0.opaque,
        };
        let open = |pool: &Self| {
            pool.0.call(|driver, raw_pool| {
                let mut imports = imports();
                // SAFETY: the caller's promise, and the call writes one address.
                let base = output(|base| unsafe {
                    driver.mem_pool_import_pointer(base, raw_pool, &mut raw)
                })?;
                *imports.entry(pool.key(base)).or_default() += 1;
                Ok(base)
            })
        };
        // SAFETY: the import is counted, so it lasts until it is closed.
        unsafe { Imported::open(self.clone(), &handle.0, open) }
    }

    /// Takes over the first `len` elements of `block`, to free it on drop. On an error the block is
    /// still the caller's: [`OutOfBounds`](ErrorKind::OutOfBounds) if it is too small, and
    /// [`Misaligned`](ErrorKind::Misaligned) if its address does not suit `T`.
    ///
    /// # Safety
    ///
    /// `block` must start its [tag](Block::tag) in bytes after an address that was imported from this
    /// pool, which nothing else frees. The rules of [`import_pointer`](Self::import_pointer) apply.
    pub unsafe fn pointer_from_raw<T: Pod>(
        &self,
        block: Block,
        len: usize,
    ) -> Result<Imported<T, K>> {
        // SAFETY: the caller's promise.
        unsafe { Imported::adopt(self.clone(), &block, len) }
    }

    /// Lets `device` read and write what is imported from the pool. What the exporter granted does
    /// not carry over: a device pool starts with the device that it is on, and a host pool with none.
    pub fn grant_access(&self, device: &Device) -> Result<()> {
        self.0.grant_access(device)
    }

    /// Takes a granted access away.
    ///
    /// # Safety
    ///
    /// No work of `device` on the pool's memory may be running, and no graph of it may use that
    /// memory again.
    pub unsafe fn revoke_access(&self, device: &Device) -> Result<()> {
        // SAFETY: the caller's promise; the access to an import is checked at each use.
        unsafe { self.0.revoke_access(device) }
    }

    /// As [`Pool::properties`].
    pub fn properties(&self) -> Result<super::PoolProperties> {
        self.0.properties()
    }

    /// Whether `device` can read and write what is imported from the pool.
    pub fn is_accessible_from(&self, device: &Device) -> Result<bool> {
        self.0.is_accessible_from(device)
    }

    /// The context that the pool was imported through.
    pub fn context(&self) -> &Context {
        self.0.context()
    }

    /// The driver's handle, valid while the pool lives.
    pub fn as_raw(&self) -> CUmemoryPool {
        self.0.as_raw()
    }

    /// Gives up ownership: the caller destroys the handle. It gives [`InUse`](ErrorKind::InUse) while a clone
    /// or an import shares the pool.
    pub fn into_raw(self) -> Result<CUmemoryPool, Rejected<Self>> {
        self.0.into_raw().map_err(rewrap)
    }

    /// Takes over an imported pool, to destroy it on drop.
    ///
    /// # Safety
    ///
    /// `raw` must be a live imported pool of device or pinned memory, as `K` says, of the context's
    /// driver, which nothing else destroys.
    pub unsafe fn from_raw(context: &Context, raw: CUmemoryPool) -> Result<Self> {
        // SAFETY: the caller hands the pool over.
        let handle = unsafe { PoolHandle::own_import(context, raw) }?;
        Ok(Self(Pool::wrap(handle, context, None)))
    }

    /// Lets go of the pool as dropping the last handle would, but reports errors. It gives
    /// [`InUse`](ErrorKind::InUse) while a clone or an import shares the pool.
    pub fn destroy(self) -> Result<(), Rejected<Self>> {
        self.0.destroy().map_err(rewrap)
    }

    fn key(&self, base: CUdeviceptr) -> (usize, CUdeviceptr) {
        (self.context().driver().identity(), base)
    }
}

fn rewrap<K: Kind>(rejected: Rejected<Pool<K>>) -> Rejected<ImportedPool<K>> {
    let (pool, error) = rejected.into_parts();
    Rejected::new(ImportedPool(pool), error)
}

/// How often each allocation is imported, by driver and address.
///
/// The driver gives every import of one allocation the same address, and unmaps it at the first
/// free. The lock is held over both calls, so that no import gets an address that is being freed.
fn imports() -> MutexGuard<'static, BTreeMap<(usize, CUdeviceptr), usize>> {
    static_mutex!(IMPORTS: Mutex<BTreeMap<(usize, CUdeviceptr), usize>> = BTreeMap::new());
    lock(&IMPORTS)
}

impl<K: Kind> Source for ImportedPool<K> {
    fn context(&self) -> &Context {
        self.0.context()
    }

    unsafe fn close(&self, base: CUdeviceptr) -> Result<()> {
        let closed = self.0.call(|driver, _| {
            let mut imports = imports();
            match imports.get_mut(&self.key(base)) {
                Some(count @ 2..) => *count -= 1,
                _ => {
                    // SAFETY: this is the last import. A free of pool memory does not wait.
                    unsafe { driver.mem_free(base) }?;
                    imports.remove(&self.key(base));
                }
            }
            Ok(())
        });
        if closed
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::ContextLost)
        {
            imports().remove(&self.key(base));
        }
        closed
    }

    fn adopt(&self, base: CUdeviceptr) {
        *imports().entry(self.key(base)).or_default() += 1;
    }

    fn disown(&self, base: CUdeviceptr) -> Result<()> {
        let mut imports = imports();
        if imports.get(&self.key(base)).is_some_and(|&count| count > 1) {
            return Err(Error::new(
                ErrorKind::InUse,
                "this allocation is imported more than once; drop the other imports first",
            ));
        }
        imports.remove(&self.key(base));
        Ok(())
    }

    fn flags(&self) -> MemoryFlags {
        MemoryFlags::NO_SLICES | MemoryFlags::CHECK_ACCESS
    }
}

impl<K: Kind> Clone for ImportedPool<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Kind> fmt::Debug for ImportedPool<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ImportedPool").field(&self.as_raw()).finish()
    }
}

//! Offering a pool and its allocations to other processes.

use super::Pool;
use crate::driver::output;
use crate::memory::ipc::format::{Record, Subject, converts_to_bytes};
use crate::memory::kind::Class;
use crate::memory::pointer::Pointer;
use crate::memory::virtual_memory::{PhysicalMemory, PhysicalOptions};
use crate::memory::{Kind, ViewMut, ipc};
use crate::{Capabilities, Context, Driver, Error, ErrorKind, Result, sys};
use bytemuck::Pod;

/// Names a pool to any process that shares an IMEX channel with this one, on any machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FabricHandle(pub(super) Record);

converts_to_bytes!(FabricHandle: Pool);

/// Names a view of pool memory to a process that has imported the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUmemPoolPtrExportData")]
pub struct PointerHandle(pub(super) Record);

converts_to_bytes!(PointerHandle: DevicePoolMemory | PinnedPoolMemory);

impl PointerHandle {
    /// How many bytes into the pool's allocation the view starts.
    pub fn offset(&self) -> usize {
        self.0.offset
    }

    /// The size of the view in bytes.
    pub fn size_bytes(&self) -> usize {
        self.0.size
    }
}

/// What the handles of pool memory of kind `K` are marked with.
pub(super) fn subject<K: Kind>() -> Result<Subject> {
    match K::CLASS {
        Class::Device => Ok(Subject::DevicePoolMemory),
        Class::Pinned => Ok(Subject::PinnedPoolMemory),
        Class::Managed => Err(Error::invalid(
            "managed pools cannot be shared; use a device pool, or a pinned one on a NUMA node",
        )),
    }
}

/// Fails without an IMEX channel. It finds out by creating physical memory, which the driver refuses cleanly,
/// whereas a failed export leaves a pool that crashes the driver when it is destroyed.
pub(super) fn check_fabric(context: &Context) -> Result<()> {
    context.require(Capabilities::POOL_SHARING_FABRIC)?;
    let options = PhysicalOptions::new().share_by_fabric(true);
    match PhysicalMemory::new(context, 1, &options) {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(()),
        made => (made.map(drop)).map_err(|error| {
            error.context("checking for an IMEX channel, which a pool needs to be shared by fabric")
        }),
    }
}

fn explain(error: Error, option: &str) -> Error {
    match error.kind() {
        ErrorKind::InvalidArgument => error.context(format_args!(
            "the pool must be created with `PoolOptions::{option}`"
        )),
        _ => error,
    }
}

impl<K: Kind> Pool<K> {
    fn export<R>(&self, call: impl FnOnce(&Driver, sys::CUmemoryPool) -> Result<R>) -> Result<R> {
        self.call(|driver, pool| super::handle::export(driver, pool, || call(driver, pool)))
    }

    /// A new descriptor for [`ImportedPool::import_fd`](super::ImportedPool::import_fd); send it over a
    /// Unix socket. Only on Unix. A pool that was not created with
    /// [`share_by_fd`](super::PoolOptions::share_by_fd) gives [`InvalidArgument`](ErrorKind::InvalidArgument).
    ///
    /// The driver may map any of the pool's memory into the importer.
    ///
    /// If the driver fails, say for lack of descriptors, the pool still allocates but can never be
    /// exported: later tries give [`NotPermitted`](ErrorKind::NotPermitted). Dropping it then gives back its
    /// memory and leaks its handle, as the driver would crash in destroying it.
    #[cfg(unix)]
    #[doc(
        alias = "cuMemPoolExportToShareableHandle",
        alias = "cudaMemPoolExportToShareableHandle"
    )]
    pub fn export_fd(&self) -> Result<std::os::fd::OwnedFd> {
        self.context.require(Capabilities::POOL_SHARING_FD)?;
        let kind = sys::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        // SAFETY: `self` keeps the pool alive, and the call writes one new descriptor.
        self.export(|driver, pool| unsafe {
            crate::driver::descriptor(|fd| {
                driver.mem_pool_export_to_shareable_handle(fd, pool, kind, 0)
            })
        })
        .map_err(|error| explain(error, "share_by_fd"))
    }

    /// A handle for [`ImportedPool::import_fabric`](super::ImportedPool::import_fabric).
    ///
    /// A pool that was not created with [`share_by_fabric`](super::PoolOptions::share_by_fabric) gives
    /// [`InvalidArgument`](ErrorKind::InvalidArgument), and a process without an IMEX channel gets
    /// [`NotPermitted`](ErrorKind::NotPermitted).
    #[doc(alias = "cuMemPoolExportToShareableHandle")]
    pub fn export_fabric(&self) -> Result<FabricHandle> {
        check_fabric(&self.context)?;
        let (mut opaque, kind) = ([0; 64], sys::CU_MEM_HANDLE_TYPE_FABRIC);
        // SAFETY: `self` keeps the pool alive, and the call writes one fabric handle.
        self.export(|driver, pool| unsafe {
            driver.mem_pool_export_to_shareable_handle(opaque.as_mut_ptr().cast(), pool, kind, 0)
        })
        .map_err(|error| explain(error, "share_by_fabric"))?;
        Ok(FabricHandle(Record::new(Subject::Pool, opaque)))
    }

    /// Makes a handle through which an importer of this pool gets exactly `view`. A pinned buffer lends no
    /// slices afterwards.
    ///
    /// It gives [`InvalidArgument`](ErrorKind::InvalidArgument) unless the view is this pool's memory and the
    /// pool has been exported.
    ///
    /// It does not wait: the importer must not touch the memory until its allocation has run here.
    #[doc(alias = "cuMemPoolExportPointer", alias = "cudaMemPoolExportPointer")]
    pub fn export_pointer<'a, T: Pod>(
        &self,
        view: impl Into<ViewMut<'a, T, K>>,
    ) -> Result<PointerHandle> {
        if !self
            .context
            .capabilities()
            .contains(Capabilities::POOL_SHARING_FABRIC)
        {
            self.context.require(Capabilities::POOL_SHARING_FD)?;
        }
        let region = view.into().region;
        let record = ipc::locate(region, subject::<K>()?, |base| {
            if region.memory.context().driver() != self.context.driver()
                || Pointer::new(&self.context, base)?.raw_pool()? != Some(self.as_raw())
            {
                return Err(Error::invalid(
                    "this memory is not from this pool; export it through the pool that allocated it",
                ));
            }
            let raw = self.export(|driver, _| {
                // SAFETY: the view keeps the allocation alive, and the call writes one handle.
                output(|raw| unsafe { driver.mem_pool_export_pointer(raw, base) })
            });
            let exported = |error: Error| {
                match error.kind() {
                ErrorKind::InvalidArgument => error.context(
                    "the pool must be created with `PoolOptions::share_by_fd`, and exported before its memory",
                ),
                _ => error,
            }
            };
            Ok(raw.map_err(exported)?.reserved)
        });
        record.map(PointerHandle)
    }
}

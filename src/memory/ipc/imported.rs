//! The way from a view to a handle, and from a handle to an owner, for plain and pool memory alike.

use super::format::{Record, Subject};
use crate::error::attempt;
use crate::memory::block::layout_of;
use crate::memory::pointer::Pointer;
use crate::memory::{Block, Kind, OnDevice, Span, lends_views};
use crate::sys::CUdeviceptr;
use crate::track::{Backing, MemoryFlags, RecordRef, Region};
use crate::{Context, Error, ErrorKind, Pending, Rejected, Result};
use bytemuck::Pod;

/// Describes `region` by its place in the driver's allocation, whose start `export` gets.
///
/// The driver is asked where that starts, since an allocator may have padded or divided it.
pub(crate) fn locate(
    region: Region<'_>,
    subject: Subject,
    export: impl FnOnce(CUdeviceptr) -> Result<[u8; 64]>,
) -> Result<Record> {
    if region.bytes == 0 {
        return Ok(Record::new(subject, [0; 64]));
    }
    let address = region.address();
    let whole = allocation_at(region.memory.context(), address)?;
    if whole.start > address || whole.end < address + region.bytes as u64 {
        return Err(Error::invalid(
            "the view spans several allocations of the driver; export each part by itself",
        ));
    }
    let opaque = export(whole.start)?;
    region.memory.mark_exported();
    Ok(Record {
        subject,
        offset: (address - whole.start) as usize,
        size: region.bytes,
        opaque,
    })
}

/// Unlike `Pointer::allocation`, this also finds memory that the context cannot reach yet.
fn allocation_at(context: &Context, address: CUdeviceptr) -> Result<std::ops::Range<CUdeviceptr>> {
    let pointer = Pointer::new(context, address)?;
    match pointer.info()? {
        Some(info) => Ok(info.range()),
        None => pointer.allocation(),
    }
}

/// Where imported memory came from, which decides how it is closed.
pub(crate) trait Source: Send + Sync + 'static {
    fn context(&self) -> &Context;

    /// Ends one import of the allocation at `base`.
    ///
    /// # Safety
    ///
    /// The import must be open and ours, with no work left on it.
    unsafe fn close(&self, base: CUdeviceptr) -> Result<()>;

    /// Notes an import that was made outside the crate.
    fn adopt(&self, _base: CUdeviceptr) {}

    /// Leaves one import for someone else to close.
    fn disown(&self, _base: CUdeviceptr) -> Result<()> {
        Ok(())
    }

    /// What is unusual about the memory.
    fn flags(&self) -> MemoryFlags {
        MemoryFlags::NO_SLICES
    }
}

/// Another process's memory, mapped into this one. It lends ordinary views, and never slices.
///
/// Dropping it **blocks** until the work on it is complete and it is unmapped. Only then may the exporter
/// free the memory. See the module's [errors](super#errors).
///
/// ```standalone_crate
/// # #[cfg(target_os = "linux")] {
/// use cudamem::memory::{device, ipc};
/// use std::{env, process::Command};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// # if gpu.require(cudamem::Capabilities::IPC).is_err() { return Ok(()) }
/// # let stream = gpu.stream()?;
/// // This program starts itself again as the importer, with the handle in its environment.
/// if let Ok(text) = env::var("SHARED_BUFFER") {
///     let bytes: Vec<u8> = text.split_whitespace().map(|byte| byte.parse().unwrap()).collect();
///     // SAFETY: the exporter keeps the buffer, and leaves it alone, until this process ends.
///     let mut shared = unsafe { ipc::import::<u32>(&gpu, &ipc::MemoryHandle::from_bytes(&bytes)?) }?;
///     stream.fill(&mut shared, 7)?;
///     return Ok(shared.close()?);
/// }
/// let mut buffer = device::zeros::<u32>(&gpu, 4)?;
/// buffer.pending()?.wait()?;
/// let bytes = ipc::export(buffer.slice_mut(2..))?.to_bytes();
/// let text: String = bytes.iter().map(|byte| format!("{byte} ")).collect();
/// Command::new(env::current_exe().unwrap()).env("SHARED_BUFFER", text).status().unwrap();
/// assert_eq!(stream.to_vec(&buffer)?, [0, 0, 7, 7]);
/// # }
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Imported<T: Pod, K: Kind = OnDevice> {
    span: Span<T, K>,
}

lends_views!([T: Pod, K: Kind] Imported<T, K>, T, K, span);

impl<T: Pod, K: Kind> Imported<T, K> {
    /// # Safety
    ///
    /// `open` must give the start of an allocation of kind `K` that lasts until `source` closes it.
    pub(crate) unsafe fn open<S: Source>(
        source: S,
        record: &Record,
        open: impl FnOnce(&S) -> Result<CUdeviceptr>,
    ) -> Result<Self> {
        let Record { offset, size, .. } = *record;
        if size == 0 {
            // SAFETY: there is no memory.
            return Ok(unsafe { Self::wrap(source, &Block::new(0, 0), 0) });
        }
        if !size.is_multiple_of(size_of::<T>()) {
            let message = format!(
                "{size} bytes are no whole number of {}-byte elements; import the type that was exported",
                size_of::<T>()
            );
            return Err(Error::new(ErrorKind::LengthMismatch, message));
        }
        let base = open(&source).map_err(super::explain_import)?;
        let block = Block::new(base.wrapping_add(offset as u64), size).with_tag(offset as u64);
        // SAFETY: the caller's promise. Unless the checks below pass, it is only dropped.
        let imported = unsafe { Self::wrap(source, &block, size / size_of::<T>()) };
        let room = allocation_at(imported.context(), base)?
            .end
            .saturating_sub(base);
        if (offset + size) as u64 > room {
            let message = format!(
                "the handle names {size} bytes at offset {offset} of an allocation of {room}; export it again"
            );
            return Err(Error::new(ErrorKind::OutOfBounds, message));
        }
        block.check_holds(layout_of::<T>(imported.len())?)?;
        Ok(imported)
    }

    /// # Safety
    ///
    /// `block` must be open memory of kind `K` for `source` to close, tagged with its offset.
    pub(crate) unsafe fn adopt(source: impl Source, block: &Block, len: usize) -> Result<Self> {
        source.context().driver().check_usable()?;
        block.check_holds(layout_of::<T>(len)?)?;
        if block.size() != 0 {
            source.adopt(block.base());
        }
        // SAFETY: the caller's promise, and the check above.
        Ok(unsafe { Self::wrap(source, block, len) })
    }

    /// # Safety
    ///
    /// As for [`adopt`](Self::adopt), and `block` must hold `len` elements.
    unsafe fn wrap(source: impl Source, block: &Block, len: usize) -> Self {
        let mut extent = block
            .clone()
            .with_host_ptr(block.address() as *mut u8)
            .extent_as::<K>();
        extent.flags |= source.flags();
        let import = Import {
            source: Box::new(source),
            base: (block.size() != 0).then(|| block.base()),
            offset: block.tag(),
        };
        // SAFETY: the caller's promise; the host never borrows the bytes.
        let span = unsafe { Span::new(RecordRef::new(extent, block.pending(), import), 0, len) };
        Self { span }
    }

    /// Gives up ownership. The block carries the work that may still be using it, and its
    /// [tag](Block::tag) says how many bytes earlier the address to close or free lies.
    ///
    /// For pool memory, and for any on CUDA 11.0, it gives [`InUse`](ErrorKind::InUse) while the allocation
    /// has another import. The caller keeps a pool alive.
    pub fn into_raw(self) -> Result<Block, Rejected<Self>> {
        attempt(self, |imported| {
            let memory = &mut imported.span.memory;
            let import = memory.backing_mut::<Import>()?;
            import
                .base
                .map_or(Ok(()), |base| import.source.disown(base))?;
            let tag = import.offset;
            // SAFETY: the owner is dropped on success.
            let pending = unsafe { memory.disown() }?;
            Ok(Block {
                extent: *memory.extent(),
                tag,
                pending,
            })
        })
    }

    /// Unmaps the memory as dropping would, but reports errors.
    #[doc(alias = "cuIpcCloseMemHandle", alias = "cudaIpcCloseMemHandle")]
    pub fn close(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the owner is dropped on success.
        attempt(self, |imported| unsafe {
            imported.span.memory.release(None)
        })
    }
}

struct Import {
    source: Box<dyn Source>,
    /// None for an empty view, which was never opened.
    base: Option<CUdeviceptr>,
    offset: u64,
}

impl Backing for Import {
    fn context(&self) -> &Context {
        self.source.context()
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        let Some(base) = self.base else {
            return Ok(());
        };
        pending.wait()?;
        // SAFETY: the import is ours, and its work is complete.
        unsafe { self.source.close(base) }
    }
}

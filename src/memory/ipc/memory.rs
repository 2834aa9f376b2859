//! Plain device memory that two processes share.

use super::format::{Record, Subject, converts_to_bytes};
use super::{Imported, Source, locate, opens};
use crate::driver::output;
use crate::memory::{Block, ViewMut};
use crate::sys::{CUdeviceptr, CUipcMemHandle};
use crate::{AsContext, Capabilities, Context, ErrorKind, Result};
use bytemuck::Pod;

/// Names a view of plain device memory to another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUipcMemHandle")]
pub struct MemoryHandle(Record);

converts_to_bytes!(MemoryHandle: Memory);

impl MemoryHandle {
    /// How many bytes into the driver's allocation the view starts.
    pub fn offset(&self) -> usize {
        self.0.offset
    }

    /// The size of the view in bytes.
    pub fn size_bytes(&self) -> usize {
        self.0.size
    }
}

/// Makes a handle through which another process gets exactly `view`. It does not wait for the work
/// on the view, and needs [`Capabilities::IPC`].
///
/// The memory must come from [`device::alloc`](crate::memory::device::alloc), or from an allocator on top of
/// that. The driver maps the whole allocation and its neighbours into the importer, so a view is no barrier
/// against a process that you do not trust. See the module's [errors](super#errors).
#[doc(alias = "cuIpcGetMemHandle", alias = "cudaIpcGetMemHandle")]
pub fn export<'a, T: Pod>(view: impl Into<ViewMut<'a, T>>) -> Result<MemoryHandle> {
    let region = view.into().region;
    let context = region.memory.context();
    context.require(Capabilities::IPC)?;
    let record = locate(region, Subject::Memory, |base| {
        // SAFETY: the view keeps the allocation alive, and the call writes one handle.
        let raw =
            context.call(|driver| output(|raw| unsafe { driver.ipc_get_mem_handle(raw, base) }))?;
        Ok(bytemuck::cast(raw.reserved))
    });
    record.map(MemoryHandle).map_err(|error| match error.kind() {
        ErrorKind::InvalidArgument => error.context(
            "only memory from `device::alloc` has such a handle; share a pool or a physical allocation for the rest",
        ),
        _ => error,
    })
}

/// Maps the view that another process exported, as elements of `T`. It needs [`Capabilities::IPC`].
///
/// If the memory is on another device, peer access to that is switched on. A process can open an allocation
/// in only one context of each device, and cannot open its own. See the module's [errors](super#errors).
///
/// # Safety
///
/// - `handle` must come from [`export`], and the exporter must keep the memory allocated until the
///   result has been dropped or closed.
/// - You order its use against the other process's, and against any other import of the same bytes.
#[doc(alias = "cuIpcOpenMemHandle", alias = "cudaIpcOpenMemHandle")]
pub unsafe fn import<T: Pod>(
    context: &impl AsContext,
    handle: &MemoryHandle,
) -> Result<Imported<T>> {
    let context = context.as_context()?;
    context.require(Capabilities::IPC)?;
    let raw = CUipcMemHandle {
        reserved: bytemuck::cast(handle.0.opaque),
    };
    // SAFETY: the caller's promise.
    let open = |opened: &Opened| unsafe { opens::open(&opened.0, raw) };
    // SAFETY: the opens of an allocation are counted, and each is closed once.
    unsafe { Imported::open(Opened(context.clone()), &handle.0, open) }
}

impl<T: Pod> Imported<T> {
    /// Takes over the first `len` elements of `block`, to close it on drop. On an error the block
    /// is still the caller's. On CUDA 11.0, the driver may refuse to import the allocation again meanwhile.
    ///
    /// # Safety
    ///
    /// `block` must start its [tag](Block::tag) in bytes after an address that `cuIpcOpenMemHandle`
    /// gave in `context`, whose open nothing else closes. The rules of [`import`] apply.
    pub unsafe fn from_raw(context: &Context, block: Block, len: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::adopt(Opened(context.clone()), &block, len) }
    }
}

struct Opened(Context);

impl Source for Opened {
    fn context(&self) -> &Context {
        &self.0
    }

    unsafe fn close(&self, base: CUdeviceptr) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { opens::close(&self.0, base) }
    }

    fn adopt(&self, base: CUdeviceptr) {
        opens::adopt(&self.0, base);
    }

    fn disown(&self, base: CUdeviceptr) -> Result<()> {
        self.0.driver().check_usable()?;
        opens::disown(&self.0, base)
    }
}

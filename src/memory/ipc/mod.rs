//! Sharing plain device memory and events with another process on the same machine.
//!
//! One process exports a handle and sends [its bytes](MemoryHandle::to_bytes) by any means; the other imports
//! it. Each process orders only its own work, so hand the memory over with an [event](export_event), or with
//! a message once its [pending](super::Buffer::pending) work, on any stream, is complete. Pool memory is
//! shared through [`Pool::export_pointer`](super::pool::Pool::export_pointer) instead, and mappings through
//! their [`PhysicalMemory`](super::virtual_memory::PhysicalMemory).
//!
//! This is the exporter's half; [`Imported`] shows both processes.
//!
//! ```
//! # #[cfg(target_os = "linux")] {
//! use cudamem::memory::{device, ipc};
//! # let gpu = cudamem::Driver::from_env()?.device(0)?;
//! # if gpu.require(cudamem::Capabilities::IPC).is_err() { return Ok(()) }
//! let mut buffer = device::alloc::<u32>(&gpu, 4)?;
//! let bytes = ipc::export(buffer.slice_mut(2..))?.to_bytes();
//! assert_eq!(ipc::MemoryHandle::from_bytes(&bytes)?.size_bytes(), 8);
//! # }
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Only dropping or closing an [`Imported`] waits for work on the GPU.
//!
//! # Errors
//!
//! - [`Unsupported`](ErrorKind::Unsupported): the device lacks [`IPC`](crate::Capabilities::IPC), or has no
//!   direct link to the exporter's.
//! - [`InvalidArgument`](ErrorKind::InvalidArgument): the memory or event is not of a sort that can be
//!   exported; or the handle is damaged, is this process's own, or names something that is gone.
//! - [`LengthMismatch`](ErrorKind::LengthMismatch) or [`Misaligned`](ErrorKind::Misaligned): the exported
//!   bytes are not whole, aligned elements of the imported type.
//! - [`OutOfBounds`](ErrorKind::OutOfBounds): the handle or block names more bytes than there are.
//! - [`InUse`](ErrorKind::InUse): a texture, tensor map or graph holds an import that is to be closed or
//!   given up.

mod event;
pub(crate) mod format;
mod imported;
mod memory;
mod opens;

pub use event::{EventHandle, export_event, import_event};
pub use imported::Imported;
pub(crate) use imported::{Source, locate};
pub use memory::{MemoryHandle, export, import};

use crate::{Error, ErrorKind};

/// The driver reports a handle that it cannot open with several vague statuses. This gives them one kind,
/// and says what to check.
pub(crate) fn explain_import(error: Error) -> Error {
    match error.kind() {
        ErrorKind::InvalidArgument | ErrorKind::Other => error
            .context("the handle must come from another process, which still has what it names")
            .with_kind(ErrorKind::InvalidArgument),
        _ => error,
    }
}

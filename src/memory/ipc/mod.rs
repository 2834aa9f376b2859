//! Sharing plain device memory and events with another process on the same machine.
//!
//! One process exports a handle and sends [its bytes](MemoryHandle::to_bytes) by any means; the
//! other imports it. Each process orders only its own work, so hand the memory over with an
//! [event](export_event), or with a message after synchronizing. Pool memory is shared through
//! [`Pool::export_pointer`](super::pool::Pool::export_pointer) instead.
//!
//! ```no_run
//! use cudamem::memory::{device, ipc};
//! # let gpu = cudamem::Driver::from_env()?.device(0)?;
//! let mut buffer = device::from_slice(&gpu, &[1_u32, 2, 3, 4])?;
//! buffer.pending()?.wait()?;
//! let bytes = ipc::export(buffer.slice_mut(2..))?.to_bytes();
//!
//! // In the other process:
//! // SAFETY: the exporter keeps the buffer, and leaves it alone, until it hears from us.
//! let shared = unsafe { ipc::import::<u32>(&gpu, &ipc::MemoryHandle::from_bytes(&bytes)?) }?;
//! assert_eq!(gpu.stream()?.to_vec(&shared)?, [3, 4]);
//! # Ok::<(), cudamem::Error>(())
//! ```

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

/// The driver's statuses for a handle that it cannot open say little.
pub(crate) fn explain_import(error: Error) -> Error {
    match error.kind() {
        ErrorKind::InvalidArgument | ErrorKind::Other => error
            .context("the handle must come from another process, which still has what it names")
            .with_kind(ErrorKind::InvalidArgument),
        _ => error,
    }
}

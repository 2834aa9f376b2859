//! Memory and semaphores that belong to Vulkan, Direct3D or another API.
//!
//! Import the memory, [map](ExternalMemory::map) the parts that you need, and use them like any buffer. The
//! other API's work is ordered only by [`Semaphore`]s. To share with another CUDA process, use
//! [`ipc`](super::ipc) instead.
//!
//! ```
//! # #[cfg(target_os = "linux")] {
//! # use cudamem::memory::virtual_memory::{PhysicalMemory, PhysicalOptions};
//! use cudamem::memory::external::{ExternalMemory, MemoryHandle};
//! use std::os::fd::AsFd;
//! # let gpu = cudamem::Driver::from_env()?.device(0)?;
//! # if gpu.require(cudamem::Capabilities::FD_HANDLES).is_err() { return Ok(()) }
//! # let theirs = PhysicalMemory::new(&gpu, 2 << 20, &PhysicalOptions::new().share_by_fd(true))?;
//! # let (fd, stream) = (theirs.export_fd()?, gpu.stream()?);
//! // SAFETY: the other API exported 2 MiB of this device as `fd`, and is not using them.
//! let memory = unsafe { ExternalMemory::import(&gpu, MemoryHandle::OpaqueFd(fd.as_fd()), 2 << 20) }?;
//! let mut pixels = memory.map::<u32>(4096, 4)?;
//! stream.fill(&mut pixels, 7)?;
//! assert_eq!(stream.to_vec(&pixels)?, [7; 4]);
//! # }
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Importing, mapping, and queuing a signal or wait do not block. Ending a [`MappedBuffer`], a mapped array
//! or a [`Semaphore`] does, whether by a drop or by a call.
//!
//! # Errors
//!
//! - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): a size, shape or value is not valid, or a
//!   semaphore is of another context than the stream. A handle that the driver refuses gives this,
//!   [`Io`](crate::ErrorKind::Io) or [`Other`](crate::ErrorKind::Other).
//! - [`Unsupported`](crate::ErrorKind::Unsupported): the driver or device lacks that type of handle.
//! - [`OutOfBounds`](crate::ErrorKind::OutOfBounds), [`Overflow`](crate::ErrorKind::Overflow) or
//!   [`Misaligned`](crate::ErrorKind::Misaligned): the elements do not fit in the memory at that offset.
//! - [`InUse`](crate::ErrorKind::InUse): the bytes are mapped already, or a mapping, texture or graph holds
//!   what is to be ended.
//!
//! Signals and waits also have those of all [queued work](crate::Stream).

mod handle;
mod mapped;
mod memory;
mod semaphore;

#[cfg(windows)]
pub use handle::Win32Handle;
pub use handle::{MemoryHandle, SemaphoreHandle};
pub use mapped::MappedBuffer;
pub use memory::ExternalMemory;
pub use semaphore::{Semaphore, SemaphoreKind, signal_all, wait_all};

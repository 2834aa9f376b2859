//! Fast copies of ordinary host memory and files. The comments become the header's.

use crate::status::{guard, invalid};
use crate::{Status, process};
use cudamem::memory::pointer::Pointer;
use cudamem::memory::{Block, Foreign};
use cudamem::sys::CUstream;
use cudamem::transfer::Transfer;
use cudamem::{BorrowedStream, Context, Result, Stream};
use std::ffi::{c_int, c_void};
use std::os::fd::FromRawFd;
use std::{fs::File, mem::ManuallyDrop, slice};

/// Copies `size` bytes of host memory to `device`, in the order of `stream`. `from` is free again on
/// return; a large copy waits for the stream's earlier work. `to` may be from any allocator.
///
/// The first transfer on a device starts threads and pins staging memory, which the process keeps.
///
/// # Safety
///
/// `from` must be null or have `size` bytes that nothing writes during the call. `to` must have as many,
/// and stay allocated until the copy is complete. `stream` may be destroyed once the call has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_upload(
    device: c_int,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    stream: CUstream,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        transfer(device, to, size, stream, |transfer, stream, to| {
            check_host(stream.context(), from)?;
            Ok(transfer.upload(stream, to, slice::from_raw_parts(from.cast(), size))?)
        })
    }
}

/// Copies `size` bytes from `device` to host memory, after the work on `stream`, and waits for that.
///
/// # Safety
///
/// `to` must be null or have `size` bytes that nothing else uses during the call, and `from` must have
/// as many for as long. `stream` may be destroyed once the call has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_download(
    device: c_int,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    stream: CUstream,
) -> Status {
    // SAFETY: the caller's promise. A download never reads the host's bytes.
    unsafe {
        transfer(device, from, size, stream, |transfer, stream, from| {
            check_host(stream.context(), to)?;
            Ok(transfer.download(stream, slice::from_raw_parts_mut(to.cast(), size), &*from)?)
        })
    }
}

/// As `cudamem_upload`, from `offset` on in the file that the descriptor `file` has open. Its position
/// does not move. A file that is too short is refused before anything is copied.
///
/// # Safety
///
/// As for `cudamem_upload`. `file` must not be closed during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_upload_file(
    device: c_int,
    to: *mut c_void,
    file: c_int,
    offset: u64,
    size: usize,
    stream: CUstream,
) -> Status {
    // SAFETY: the caller's promise. The descriptor is not closed here.
    unsafe {
        transfer(device, to, size, stream, |transfer, stream, to| {
            if file < 0 {
                return Err(invalid(format_args!("{file} is no file descriptor")));
            }
            let file = ManuallyDrop::new(File::from_raw_fd(file));
            Ok(transfer.upload_file(stream, to, &file, offset, drop)?)
        })
    }
}

/// Runs `copy` on the `size` bytes at `memory`, unless there are none, and leaves its work queued.
///
/// # Safety
///
/// `stream` must be alive during the call, and the memory until that work is complete.
unsafe fn transfer(
    device: c_int,
    memory: *const c_void,
    size: usize,
    stream: CUstream,
    copy: impl FnOnce(&Transfer, &Stream, &mut Foreign<u8>) -> Result<()>,
) -> Status {
    guard(|| {
        if size == 0 {
            return Ok(());
        }
        let (transfer, start) = (process::transfer(device)?, memory.addr() as u64);
        let context = transfer.context();
        // The driver would take an unknown address for the host's, and crash on it.
        for address in [start, start.saturating_add(size as u64 - 1)] {
            if Pointer::new(context, address)?.info()?.is_none() {
                return Err(invalid(format_args!(
                    "the {size} bytes at {start:#x} are not all device memory: the pointer or the size is \
                     wrong, or the memory is freed or suspended"
                )));
            }
        }
        // SAFETY: the caller's promise.
        let (stream, mut memory) = unsafe {
            (
                BorrowedStream::from_raw(context, stream)?,
                Foreign::from_raw(context, Block::new(start, size), size)?,
            )
        };
        stream.check_usable()?;
        copy(transfer, &stream, &mut memory)?;
        Ok(memory.into_pending().map(drop)?)
    })
}

/// Catches a null pointer, and the two pointers the wrong way round.
fn check_host(context: &Context, host: *const c_void) -> Result<()> {
    let info = Pointer::new(context, host.addr() as u64)?.info()?;
    if host.is_null() || info.is_some_and(|info| info.host_ptr().is_none()) {
        return Err(invalid(format_args!("{host:p} is not host memory")));
    }
    Ok(())
}

//! The functions of `cudamem.h`. Their comments become the header's.

use crate::status::{guard, invalid};
use crate::{Allocator, FullOptions, GraphPool, Options, Statistics, Status, process};
use cudamem::Result;
use cudamem::memory::virtual_memory::Contents;
use cudamem::sys::CUstream;
use std::ffi::{c_int, c_void};
use std::ptr;

/// Creates an allocator in the primary context of `device`, which is the one that the CUDA runtime
/// uses. Null `options` are the defaults.
///
/// # Safety
///
/// Each pointer must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_create(
    device: c_int,
    options: *const Options,
    allocator: *mut *mut Allocator,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        give(allocator, || {
            let options = FullOptions::read(options)?.unwrap_or_default();
            let created = Allocator::create(&process::device(device)?, &options)?;
            Ok(Box::into_raw(Box::new(created)))
        })
    }
}

/// Gets the allocator that the whole process shares on `device`, as the CuPy and PyTorch hooks do.
/// Its first use creates it, and it is never destroyed. Null `options` accept it as it is.
///
/// # Safety
///
/// Each pointer must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_shared(
    device: c_int,
    options: *const Options,
    allocator: *mut *mut Allocator,
) -> Status {
    // SAFETY: the caller's promise. Nothing writes through the pointer.
    unsafe {
        give(allocator, || {
            Ok(ptr::from_ref(process::shared(device, FullOptions::read(options)?)?).cast_mut())
        })
    }
}

/// Waits for the work that used the allocator's memory, and releases it. While a block is in use,
/// it fails and leaves the allocator as it was.
///
/// # Safety
///
/// `allocator` must be null, shared, or from `cudamem_create` and in use by no other thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_destroy(allocator: *mut Allocator) -> Status {
    guard(|| {
        if process::all_shared().any(|shared| ptr::eq(shared, allocator)) {
            return Err(invalid(
                "a shared allocator cannot be destroyed; trim it instead",
            ));
        }
        // SAFETY: the caller's promise.
        unsafe { borrow(allocator) }?.check_unused()?;
        // SAFETY: it is the box of `cudamem_create`, which the caller gives up.
        drop(unsafe { Box::from_raw(allocator) });
        Ok(())
    })
}

/// Allocates `size` bytes with unspecified contents, aligned to 256, for work that is queued on
/// `stream` from now on. Zero bytes, like a failure, give a null pointer.
///
/// If `stream` is being captured, the graph keeps the memory until it and its executables are
/// destroyed. Once the block is freed, only that capture and later ones of its pool reuse it.
///
/// # Safety
///
/// Each pointer must be null or valid. `stream` may be destroyed once the call has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_allocate(
    allocator: *mut Allocator,
    size: usize,
    stream: CUstream,
    pointer: *mut *mut c_void,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        give(pointer, || {
            borrow(allocator)?.allocate(size, stream).map(to_pointer)
        })
    }
}

/// As `cudamem_allocate`, for work on any stream: it waits until no earlier work uses the memory. The
/// block's free follows the legacy stream.
///
/// # Safety
///
/// Each pointer must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_allocate_sync(
    allocator: *mut Allocator,
    size: usize,
    pointer: *mut *mut c_void,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        give(pointer, || {
            borrow(allocator)?.allocate_sync(size).map(to_pointer)
        })
    }
}

/// Frees a block. It is reused only after the work queued so far on the stream that allocated it,
/// and on those given to `cudamem_record_use`. It does not block, and makes no CUDA call.
///
/// # Safety
///
/// `allocator` must be null or valid. No other work may still use the block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_free(allocator: *mut Allocator, pointer: *mut c_void) -> Status {
    // SAFETY: the caller's promise.
    guard(|| unsafe { borrow(allocator)?.free(pointer.addr() as u64) })
}

/// Notes that `stream` uses a block too, so that its free follows that stream's work as well.
/// The caller still makes `stream` wait for the allocating stream before it uses the block.
/// If `stream` is being captured, the graph keeps the block, also after its free. It may be a stream of
/// another GPU, if that one's shared allocator exists.
///
/// # Safety
///
/// `allocator` must be null or valid. `stream` may be destroyed once the call has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_record_use(
    allocator: *mut Allocator,
    pointer: *mut c_void,
    stream: CUstream,
) -> Status {
    // SAFETY: the caller's promise.
    guard(|| unsafe { borrow(allocator)?.record_any_use(pointer.addr() as u64, stream) })
}

/// Creates a pool, through which graphs share the memory of their temporaries. Their launches must
/// not overlap.
///
/// # Safety
///
/// Each pointer must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_graph_pool_create(
    allocator: *mut Allocator,
    pool: *mut *mut GraphPool,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        give(pool, || {
            Ok(Box::into_raw(Box::new(GraphPool::new(
                borrow(allocator)?.pool(),
            )?)))
        })
    }
}

/// Has the capture on `stream` allocate from `pool`, on all its streams. Call it after
/// `cudaStreamBeginCapture`. A pool is in one capture at a time.
///
/// # Safety
///
/// Each pointer must be null or valid. `stream` may be destroyed once the call has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_graph_pool_begin(
    allocator: *mut Allocator,
    pool: *mut GraphPool,
    stream: CUstream,
) -> Status {
    // SAFETY: the caller's promise.
    guard(|| unsafe { borrow(allocator)?.begin_pool(pool.as_ref().ok_or_else(no_pool)?, stream) })
}

/// Takes `pool` out of its capture. Call it next to `cudaStreamEndCapture`, also if that fails.
///
/// # Safety
///
/// `pool` must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_graph_pool_end(pool: *mut GraphPool) -> Status {
    // SAFETY: the caller's promise.
    guard(|| unsafe { pool.as_ref() }.ok_or_else(no_pool)?.end())
}

/// Gives up `pool`. Its memory goes back to the allocator once its graphs are destroyed too.
///
/// # Safety
///
/// `pool` must be null, or from `cudamem_graph_pool_create` and in use by no other thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_graph_pool_destroy(pool: *mut GraphPool) -> Status {
    guard(|| {
        let pool = ptr::NonNull::new(pool).ok_or_else(no_pool)?;
        // SAFETY: it is the box of `cudamem_graph_pool_create`, which the caller gives up.
        drop(unsafe { Box::from_raw(pool.as_ptr()) });
        Ok(())
    })
}

fn no_pool() -> cudamem::Error {
    invalid("the graph pool is null")
}

/// Gives unused memory back to the driver, after waiting for the work that used it.
///
/// # Safety
///
/// `allocator` must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_trim(allocator: *mut Allocator) -> Status {
    // SAFETY: the caller's promise.
    guard(|| unsafe { borrow(allocator) }?.trim())
}

/// Lets the GPU `device` read and write all present and later blocks, which peer access alone does not.
///
/// # Safety
///
/// `allocator` must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_grant_access(allocator: *mut Allocator, device: c_int) -> Status {
    // SAFETY: the caller's promise.
    guard(|| (unsafe { borrow(allocator) }?.pool()).grant_access(&process::device(device)?))
}

/// Waits for the device, gives all the memory back, and keeps the addresses. Unless `save_contents` is
/// zero, the bytes of the blocks are kept in pinned memory. Blocks can still be freed.
///
/// # Safety
///
/// `allocator` must be null or valid. No work may use a block until `cudamem_resume` has succeeded, and
/// that of other GPUs must be complete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_suspend(
    allocator: *mut Allocator,
    save_contents: c_int,
) -> Status {
    let contents = if save_contents == 0 {
        Contents::Dropped
    } else {
        Contents::Saved
    };
    // SAFETY: the caller's promise.
    guard(|| unsafe { borrow(allocator) }?.pool().suspend(contents))
}

/// Puts memory behind each block again, with its contents if they were saved. After a failure the
/// allocator is still suspended and has lost nothing, so it can be tried again.
///
/// # Safety
///
/// `allocator` must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_resume(allocator: *mut Allocator) -> Status {
    // SAFETY: the caller's promise.
    guard(|| unsafe { borrow(allocator) }?.pool().resume())
}

/// Fills in `statistics`, whose `struct_size` the caller has set.
///
/// # Safety
///
/// Each pointer must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_get_statistics(
    allocator: *const Allocator,
    statistics: *mut Statistics,
) -> Status {
    // SAFETY: the caller's promise.
    guard(|| unsafe { Statistics::write(statistics, borrow(allocator)?.collect().statistics()) })
}

/// # Safety
///
/// `allocator` must be null, or valid for `'a`.
#[inline]
pub(crate) unsafe fn borrow<'a>(allocator: *const Allocator) -> Result<&'a Allocator> {
    // SAFETY: the caller's promise.
    unsafe { allocator.as_ref() }.ok_or_else(|| invalid("the allocator is null"))
}

/// Stores what `make` returns, or null if it fails.
///
/// # Safety
///
/// `place` must be null or writable.
#[inline]
pub(crate) unsafe fn give<T>(place: *mut *mut T, make: impl FnOnce() -> Result<*mut T>) -> Status {
    guard(|| {
        if place.is_null() {
            return Err(invalid("the place for the result is null"));
        }
        // SAFETY: the caller's promise.
        let store = |value| unsafe { place.write(value) };
        store(ptr::null_mut());
        make().map(store)
    })
}

#[inline]
pub(crate) fn to_pointer(address: u64) -> *mut c_void {
    ptr::without_provenance_mut(address as usize)
}

//! For `torch.cuda.memory.CUDAPluggableAllocator`.

use super::{allocate, failure, free, loaded_symbol, print_failure};
use crate::status::guard;
use crate::{Status, process};
use cudamem::sys::CUstream;
use std::ffi::{c_char, c_int, c_void};

/// PyTorch's allocation function. A failure throws `std::runtime_error`, or in a process without
/// libstdc++ is printed and gives null.
///
/// # Safety
///
/// As for `cudamem_allocate`.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn cudamem_torch_allocate(
    size: usize,
    device: c_int,
    stream: CUstream,
) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { allocate(size, device, stream) }.unwrap_or_else(|_| {
        throw();
        std::ptr::null_mut()
    })
}

/// PyTorch's free function. A failure is printed.
///
/// # Safety
///
/// As for `cudamem_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_torch_free(
    pointer: *mut c_void,
    size: usize,
    device: c_int,
    stream: CUstream,
) {
    let _ = (size, stream);
    // SAFETY: the caller's promise.
    unsafe { free(pointer, device) }
}

/// For `set_record_stream_fn`. It ignores other allocators' memory, and throws on failure.
///
/// # Safety
///
/// As for `cudamem_record_use`.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn cudamem_torch_record_stream(
    pointer: *mut c_void,
    stream: CUstream,
) {
    let address = pointer.addr() as u64;
    let status = guard(|| {
        for allocator in process::all_shared() {
            // SAFETY: the caller's promise. Shared allocators, and so their lanes, are never destroyed.
            unsafe {
                match allocator.has_block(address)? {
                    false => {}
                    // Nothing says which GPU's default stream this is.
                    true if stream.is_null() => process::all_shared()
                        .try_for_each(|user| allocator.record_use(address, user.enter(stream)?))?,
                    true => allocator.record_any_use(address, stream)?,
                }
            }
        }
        Ok(())
    });
    if status != Status::Ok {
        throw();
    }
}

/// For `set_reset_fn`: trims each shared allocator. A failure is printed.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_torch_empty_cache() {
    let trim = || process::all_shared().try_for_each(crate::Allocator::trim);
    if !matches!(guard(trim), Status::Ok | Status::ProcessGone) {
        print_failure();
    }
}

/// Throws the last error through the host's own C++ library, so that this one needs none.
/// It must run outside of `guard`, which cannot catch a foreign exception.
#[cold]
fn throw() {
    type Throw = unsafe extern "C-unwind" fn(*const c_char);
    // `std::__throw_runtime_error(const char*)`, part of libstdc++'s stable ABI.
    let Some(symbol) = loaded_symbol(Some(c"libstdc++.so.6"), c"_ZSt21__throw_runtime_errorPKc")
    else {
        return print_failure();
    };
    // SAFETY: that is its signature, and it copies the text.
    unsafe { std::mem::transmute::<*mut c_void, Throw>(symbol.as_ptr())(failure().as_ptr()) }
}

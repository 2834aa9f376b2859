//! The exported functions, called as C calls them.

#[path = "../../../tests/support/mod.rs"]
mod support;

mod arguments;
mod graphs;
mod streams;
mod work;

use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
use cudamem::sys::CUstream;
use cudamem::{Device, Result};
use cudamem_capi::*;
use std::ffi::{CStr, c_void};
use std::ptr;

/// Calls the library with an allocator that is alive. Each test keeps its streams alive in a call.
struct Pool(Allocator);

impl Pool {
    fn new(device: &Device) -> Result<Self> {
        let pool = SubAllocator::new(device, &SubAllocatorOptions::new())?;
        Ok(Self(Allocator::new(pool)))
    }

    /// At its limit an allocator cannot grow, so it hands one stream's busy block to another.
    fn limited(device: &Device, bytes: usize) -> Result<Self> {
        let pool = SubAllocator::new(device, &SubAllocatorOptions::new().size_limit(bytes))?;
        Ok(Self(Allocator::new(pool)))
    }

    fn raw(&self) -> *mut Allocator {
        ptr::from_ref(&self.0).cast_mut()
    }

    fn try_allocate(&self, size: usize, stream: CUstream) -> Result<*mut c_void, Status> {
        let mut pointer = ptr::dangling_mut();
        // SAFETY: see the type.
        match unsafe { cudamem_allocate(self.raw(), size, stream, &mut pointer) } {
            Status::Ok => Ok(pointer),
            status => {
                assert!(pointer.is_null());
                Err(status)
            }
        }
    }

    #[track_caller]
    fn allocate(&self, size: usize, stream: CUstream) -> *mut c_void {
        let result = self.try_allocate(size, stream);
        result.unwrap_or_else(|status| panic!("{status:?}: {}", last_error()))
    }

    fn free(&self, pointer: *mut c_void) -> Status {
        // SAFETY: see the type.
        unsafe { cudamem_free(self.raw(), pointer) }
    }

    fn record_use(&self, pointer: *mut c_void, stream: CUstream) -> Status {
        // SAFETY: see the type.
        unsafe { cudamem_record_use(self.raw(), pointer, stream) }
    }
}

fn last_error() -> String {
    // SAFETY: the text is valid until the next failure.
    unsafe { CStr::from_ptr(cudamem_last_error()) }
        .to_string_lossy()
        .into()
}

#[track_caller]
fn ok(status: Status) {
    assert_eq!(status, Status::Ok, "{}", last_error());
}

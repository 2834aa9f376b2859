//! Recording a trace from C. The comments become the header's.

use crate::api::borrow;
use crate::status::{guard, invalid};
use crate::{Allocator, Status};
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

/// Writes each later allocation, and its free, to a trace at `path`, replacing what is there.
///
/// # Safety
///
/// Each pointer must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_start_trace(
    allocator: *mut Allocator,
    path: *const c_char,
) -> Status {
    guard(|| {
        if path.is_null() {
            return Err(invalid("the path is null"));
        }
        // SAFETY: the caller's promise.
        let (allocator, path) = unsafe { (borrow(allocator)?, CStr::from_ptr(path)) };
        (allocator.source).start_trace(OsStr::from_bytes(path.to_bytes()).as_ref())
    })
}

/// Ends the trace and closes its file. It reports the first write that failed, if any did.
///
/// # Safety
///
/// `allocator` must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_stop_trace(allocator: *mut Allocator) -> Status {
    // SAFETY: the caller's promise.
    guard(|| unsafe { borrow(allocator) }?.source.stop_trace())
}

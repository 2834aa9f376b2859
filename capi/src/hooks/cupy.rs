//! For `cupy.cuda.memory.CFunctionAllocator`.

use super::{allocate, failure, free, loaded_symbol, print_failure};
use crate::Status;
use std::ffi::{c_char, c_int, c_void};
use std::ptr;

/// Gives the handle of the calling thread's current stream, or -1 with a Python exception set.
pub type CurrentStream = Option<unsafe extern "C" fn() -> isize>;

/// The result after which CuPy looks for an exception.
const RAISED: *mut c_void = ptr::without_provenance_mut(usize::MAX);

/// CuPy's allocation function. CuPy passes no stream, so its `param` is a function that gives the
/// current one; null means the legacy stream.
///
/// A failure sets a Python exception and gives `(void *)-1`. On a thread that does not hold
/// Python's lock, it is printed and gives null.
///
/// # Safety
///
/// As for `cudamem_allocate`, with the stream that `current_stream` gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_cupy_allocate(
    current_stream: CurrentStream,
    size: usize,
    device: c_int,
) -> *mut c_void {
    // SAFETY: the caller's promise.
    let stream = match current_stream.map_or(0, |get| unsafe { get() }) {
        -1 => return RAISED,
        handle => ptr::with_exposed_provenance_mut(handle as usize),
    };
    // SAFETY: the caller's promise.
    unsafe { allocate(size, device, stream) }.unwrap_or_else(|status| {
        raise(status).unwrap_or_else(|| {
            print_failure();
            ptr::null_mut()
        })
    })
}

/// As `cudamem_cupy_allocate`, but a failure gives null and raises nothing, which no version of CuPy
/// mistakes. The Python package looks for that. It is no stable interface.
///
/// # Safety
///
/// As for `cudamem_cupy_allocate`.
///
/// cbindgen:ignore
#[doc(hidden)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_internal_cupy_allocate(
    current_stream: unsafe extern "C" fn() -> isize,
    size: usize,
    device: c_int,
) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe {
        match current_stream() {
            -1 => RAISED,
            handle => allocate(
                size,
                device,
                ptr::with_exposed_provenance_mut(handle as usize),
            )
            .unwrap_or(ptr::null_mut()),
        }
    }
}

/// CuPy's free function. A failure is printed.
///
/// # Safety
///
/// As for `cudamem_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_cupy_free(
    param: *mut c_void,
    pointer: *mut c_void,
    device: c_int,
) {
    let _ = param;
    if pointer != RAISED {
        // SAFETY: the caller's promise.
        unsafe { free(pointer, device) }
    }
}

/// Sets the last error as the thread's Python exception, if it is running Python.
#[cold]
fn raise(status: Status) -> Option<*mut c_void> {
    type Ask = unsafe extern "C" fn() -> c_int;
    type SetString = unsafe extern "C" fn(*mut c_void, *const c_char);
    let find = |name| Some(loaded_symbol(None, name)?.as_ptr());
    let class = match status {
        Status::OutOfMemory => c"PyExc_MemoryError",
        _ => c"PyExc_RuntimeError",
    };
    // SAFETY: these are the symbols' types in Python's C API. The questions can be asked at any
    // time, and the exception is set under Python's lock.
    unsafe {
        let ask = |name| Some(std::mem::transmute::<*mut c_void, Ask>(find(name)?)() != 0);
        if !ask(c"Py_IsInitialized")? || !ask(c"PyGILState_Check")? {
            return None;
        }
        let set = std::mem::transmute::<*mut c_void, SetString>(find(c"PyErr_SetString")?);
        set(
            find(class)?.cast::<*mut c_void>().read(),
            failure().as_ptr(),
        );
    }
    Some(RAISED)
}

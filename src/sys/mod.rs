//! The driver's handle types, for passing objects to and from other CUDA libraries.
//!
//! You need them only where a handle leaves or enters this crate. On an owner, `as_raw` lends the handle,
//! `into_raw` gives it up, and the `unsafe` `from_raw` takes one over. The driver's functions are not
//! exported. To pass memory along with a stream, see [`interop`](crate::interop).
//!
//! ```
//! use cudamem::{Driver, Event, sys};
//!
//! let gpu = Driver::from_env()?.device(0)?;
//! let raw: sys::CUevent = Event::new(&gpu)?.into_raw();
//! // SAFETY: the event is of this context, and has no other owner.
//! let event = unsafe { Event::from_raw(gpu.primary_context()?, raw) };
//! assert_eq!(event.as_raw(), raw);
//! # Ok::<(), cudamem::Error>(())
//! ```

#[allow(
    dead_code,
    unused_imports,
    missing_debug_implementations,
    missing_docs,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    unsafe_op_in_unsafe_fn,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]
#[rustfmt::skip]
mod bindings;
mod functions;
mod layout;
mod library;
mod table;

pub(crate) use bindings::*;
pub use bindings::{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, CUmemGenericAllocationHandle};
pub use bindings::{CUarray, CUmipmappedArray, CUsurfObject, CUtexObject};
pub use bindings::{CUasyncCallbackHandle, CUexternalMemory, CUexternalSemaphore};
pub use bindings::{
    CUcontext, CUdevice, CUdeviceptr, CUevent, CUfunction, CUmemoryPool, CUmodule, CUstream,
};
pub use bindings::{CUgraph, CUgraphExec, CUgraphNode, CUkernel, CUlibrary};
pub(crate) use functions::for_each_function;
pub(crate) use library::Library;
pub(crate) use std::ffi::{c_char, c_int, c_uint, c_void};
pub(crate) use table::{Function, MISSING, Table};

// The header defines these by casts, which bindgen does not translate.
pub(crate) const CU_STREAM_LEGACY: CUstream = std::ptr::without_provenance_mut(1);
pub(crate) const CU_STREAM_PER_THREAD: CUstream = std::ptr::without_provenance_mut(2);
pub(crate) const CU_DEVICE_CPU: CUdevice = -1;
pub(crate) const CU_DEVICE_INVALID: CUdevice = -2;

/// A driver handle that may move between threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Handle<P>(pub(crate) P);

// SAFETY: the pointer is only a name that is passed to the driver, which is thread-safe.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<*mut T> {}

impl<P: Copy> Handle<P> {
    /// Unlike `.0`, makes a closure capture the whole handle.
    pub(crate) fn get(self) -> P {
        self.0
    }
}

impl CUmemLocation {
    pub(crate) fn new(kind: CUmemLocationType, id: c_int) -> Self {
        let mut location = Self {
            type_: kind,
            ..Self::default()
        };
        location.__bindgen_anon_1.id = id;
        location
    }

    /// The device and the domain, if this is a locality domain.
    pub(crate) fn localized(&self) -> Option<[u8; 2]> {
        let [device, domain, ..] = self.id().to_ne_bytes();
        (self.type_ == CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN).then_some([device, domain])
    }

    pub(crate) fn in_domain([device, domain]: [u8; 2]) -> Self {
        Self::new(
            CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN,
            c_int::from_ne_bytes([device, domain, 0, 0]),
        )
    }

    pub(crate) fn id(&self) -> c_int {
        // SAFETY: every location starts zeroed, and any four bytes are a valid integer.
        unsafe { self.__bindgen_anon_1.id }
    }
}

//! Every driver function as a method of [`Driver`] that returns a [`Result`].

use super::{Driver, Version};
use crate::sys::*;
use crate::{Error, ErrorKind, Result};

macro_rules! declare {
    ($($since:literal $name:literal $symbol:literal fn $function:ident($($argument:ident: $type:ty),*);)*) => {
        /// Each method has the safety contract of its C function.
        #[allow(dead_code, clippy::too_many_arguments)]
        impl Driver {
            $(#[inline(always)]
            pub(crate) unsafe fn $function(&self, $($argument: $type),*) -> Result<()> {
                self.check_usable()?;
                // SAFETY: the caller keeps the C function's contract.
                match unsafe { self.0.table.$function($($argument),*) } {
                    CUDA_SUCCESS => Ok(()),
                    status => Err(self.failure(Function::$function, status)),
                }
            })*
        }
    };
}

for_each_function!(declare);

impl Driver {
    pub(crate) fn has(&self, function: Function) -> bool {
        self.0.table.has(function)
    }

    /// Asks whether an event has completed. "Not yet" is common, so it builds no error.
    ///
    /// # Safety
    ///
    /// `event` must be alive.
    pub(crate) unsafe fn event_is_done(&self, event: CUevent) -> Result<bool> {
        let _relaxed = self.relaxed()?;
        // SAFETY: the caller keeps the event alive.
        self.readiness(Function::event_query, unsafe {
            self.0.table.event_query(event)
        })
    }

    /// As [`event_is_done`](Self::event_is_done), for all the work of a stream.
    ///
    /// # Safety
    ///
    /// `stream` must be alive.
    pub(crate) unsafe fn stream_is_done(&self, stream: CUstream) -> Result<bool> {
        let _relaxed = self.relaxed()?;
        // SAFETY: the caller keeps the stream alive.
        self.readiness(Function::stream_query, unsafe {
            self.0.table.stream_query(stream)
        })
    }

    fn readiness(&self, function: Function, status: CUresult) -> Result<bool> {
        match status {
            CUDA_SUCCESS => Ok(true),
            CUDA_ERROR_NOT_READY => Ok(false),
            status => Err(self.failure(function, status)),
        }
    }

    #[cold]
    fn failure(&self, function: Function, status: CUresult) -> Error {
        #[cfg(feature = "sim")]
        if let Some(reason) = self.simulator().and_then(|it| it.take_reason()) {
            return describe(&*self.0.table, function, status).with_message(reason);
        }
        if self.has(function) {
            describe(&*self.0.table, function, status)
        } else {
            self.missing(function.name(), function)
        }
    }

    /// The error for a `feature` that needs a function which this driver lacks.
    pub(crate) fn missing(&self, feature: &str, function: Function) -> Error {
        let needed = Version::from_raw(function.since());
        let error = if self.version() < needed {
            self.too_old(feature, needed)
        } else {
            let (name, found) = (function.name(), self.version());
            Error::new(
                ErrorKind::Unsupported,
                format_args!(
                    "{feature} needs a driver that exports {name}; this one ({found}) does not, so update it"
                ),
            )
        };
        error.with_call(function.name())
    }

    pub(crate) fn too_old(&self, feature: &str, needed: Version) -> Error {
        let found = self.version();
        Error::new(
            ErrorKind::Unsupported,
            format_args!("{feature} needs CUDA {needed}; this driver is {found}, so update it"),
        )
    }
}

pub(super) fn describe(table: &dyn Table, function: Function, status: CUresult) -> Error {
    let mut text = std::ptr::null();
    // SAFETY: `text` is a place for one pointer.
    let known = unsafe { table.get_error_name(status, &mut text) } == CUDA_SUCCESS;
    // SAFETY: on success the driver points at a static C string.
    let name = (known && !text.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(text) });
    Error::from_status(
        function.name(),
        status,
        name.and_then(|name| name.to_str().ok()),
    )
}

/// Runs a call that has one out parameter, and returns what it wrote.
#[inline]
pub(crate) fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}

//! How failures and panics reach C.

use cudamem::{Error, ErrorKind, Result};
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The outcome of a call. Later versions may add errors.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The call succeeded.
    Ok = 0,
    /// An argument is null or wrong.
    InvalidArgument = 1,
    /// The pointer is null, freed already, or not the start of one of this allocator's blocks.
    UnknownPointer = 2,
    /// The device is full, or the size limit is reached.
    OutOfMemory = 3,
    /// There is no working driver, or no such GPU.
    NoDevice = 4,
    /// The call cannot be made while a stream is being captured into a graph.
    Capturing = 5,
    /// The allocator has blocks in use, or exists already with other options.
    InUse = 6,
    /// A kernel faulted or the hardware failed.
    ContextLost = 7,
    /// The process is a forked child, or is exiting.
    ProcessGone = 8,
    /// Any other failure.
    Failed = 9,
    /// The allocator is suspended.
    Suspended = 10,
    /// A file could not be opened, read or written.
    Io = 11,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
    static LAST_STATUS: Cell<Status> = const { Cell::new(Status::Ok) };
}

/// Says why this thread's last failed call failed; empty if none has. It is never null, and is
/// valid until the thread's next call fails.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_last_error() -> *const c_char {
    // Destructors of statics run after those of thread-locals.
    let text = LAST_ERROR.try_with(|text| text.borrow().as_ptr());
    text.unwrap_or(c"the thread is exiting, so the reason was not kept".as_ptr())
}

/// The status of this thread's last failed call.
pub(crate) fn last_status() -> Status {
    LAST_STATUS.get()
}

/// Runs the body of an exported function.
#[inline]
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> Status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => Status::Ok,
        Ok(Err(error)) => report(&error),
        Err(payload) => report(&describe_panic(&*payload)),
    }
}

#[cold]
fn report(error: &Error) -> Status {
    let text = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
    let _ = LAST_ERROR.try_with(|last| last.replace(text));
    let status = match error.kind() {
        ErrorKind::InvalidArgument | ErrorKind::OutOfBounds => Status::InvalidArgument,
        ErrorKind::NotFound => Status::UnknownPointer,
        ErrorKind::OutOfMemory | ErrorKind::OutOfAddressSpace => Status::OutOfMemory,
        ErrorKind::NoDriver | ErrorKind::BrokenDriver | ErrorKind::NoDevice => Status::NoDevice,
        ErrorKind::Capture => Status::Capturing,
        ErrorKind::InUse => Status::InUse,
        ErrorKind::ContextLost => Status::ContextLost,
        ErrorKind::Forked | ErrorKind::Exiting => Status::ProcessGone,
        ErrorKind::Suspended => Status::Suspended,
        ErrorKind::Io => Status::Io,
        _ => Status::Failed,
    };
    LAST_STATUS.set(status);
    status
}

#[cold]
fn describe_panic(payload: &(dyn Any + Send)) -> Error {
    let text = (payload.downcast_ref::<String>().map(String::as_str))
        .or(payload.downcast_ref::<&str>().copied());
    let text = text.unwrap_or("no message");
    Error::new(
        ErrorKind::Other,
        format_args!("cudamem panicked ({text}); please report this"),
    )
}

pub(crate) fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

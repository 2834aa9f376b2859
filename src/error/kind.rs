//! The classes of failure.

/// The class of an [`Error`](crate::Error).
///
/// Each call names the kinds that are particular to it, or its type or module does under *Errors*. Those of
/// all work on a stream are listed on [`Stream`](crate::Stream#errors).
///
/// # Errors of any call
///
/// Any call that uses the driver can give these, so the calls do not repeat them.
///
/// | Kind | What to do |
/// |---|---|
/// | [`ContextLost`](Self::ContextLost) | Restart the process. The cause is often earlier work, and not the call that reports it |
/// | [`Forked`](Self::Forked) | Start the child with `exec`, or fork before loading the driver |
/// | [`Exiting`](Self::Exiting) | Stop using the GPU. What is dropped from then on is left to the system |
/// | [`InHostFunction`](Self::InHostFunction) | Send the work to another thread |
/// | [`Other`](Self::Other) | Read the message, and look up the [status](crate::Error::status) if there is one |
///
/// A refusal by the driver keeps its own class. So a call that needs a [capability](crate::Capabilities) can
/// give [`Unsupported`](Self::Unsupported), and one that creates anything can give
/// [`OutOfMemory`](Self::OutOfMemory).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No CUDA driver is installed.
    NoDriver,
    /// A driver is installed, but it is a stub, damaged or mismatched with its kernel module.
    BrokenDriver,
    /// There is no such GPU.
    NoDevice,
    /// The driver or the device lacks a feature; see [`Capabilities`](crate::Capabilities).
    Unsupported,
    /// Memory ran out, or a size limit was reached.
    OutOfMemory,
    /// No range of addresses of that size could be reserved.
    OutOfAddressSpace,
    /// A size in bytes does not fit in an `isize`.
    Overflow,
    /// The two sides of a copy or cast differ in size.
    LengthMismatch,
    /// A range or index lies outside its buffer.
    OutOfBounds,
    /// An address or size lacks the alignment that the call needs.
    Misaligned,
    /// An argument is wrong in some other way.
    InvalidArgument,
    /// The device or the host has no access to the memory.
    Unreachable,
    /// Part of a host range is registered already.
    AlreadyRegistered,
    /// Something else still holds or borrows the object.
    InUse,
    /// The range was discarded, and has not been written since.
    Discarded,
    /// A module could not be loaded.
    InvalidModule,
    /// A module has no kernel or global of that name.
    NotFound,
    /// The system does not allow this process to use the feature.
    NotPermitted,
    /// A kernel faulted or the hardware failed. Every later call in the context fails too.
    ContextLost,
    /// The call is not possible while a stream is being captured.
    Capture,
    /// The object was inherited through `fork`.
    Forked,
    /// The process is exiting.
    Exiting,
    /// The call was made inside a host function.
    InHostFunction,
    /// A per-thread stream was used on another thread.
    WrongThread,
    /// Reading, writing or another request to the operating system failed.
    Io,
    /// Any other failure; see [`Error::status`](crate::Error::status).
    Other,
    /// The memory has been given back for a while, and must be resumed first.
    Suspended,
}

//! The `stream` argument of Python's `__dlpack__`, by which a consumer names its stream.

use crate::{AsContext, BorrowedStream, Error, Result, Stream};
use std::ptr::with_exposed_provenance_mut;

const UNORDERED: i64 = -1;
const LEGACY: i64 = 1;

/// What to pass as `stream` to a producer's `__dlpack__`, before an
/// [`import`](super::Tensor::import) on `stream`.
pub fn stream_argument(stream: &Stream) -> i64 {
    // The numbers of the two default streams are the driver's handles for them.
    stream.as_raw().expose_provenance() as i64
}

/// The stream that a consumer passed to `__dlpack__`, for [`Consumer`](super::Consumer).
///
/// Python's `None` and 1 are the legacy stream, and 2 is this thread's default stream. The result is `None`
/// for -1, which asks for no ordering. The protocol forbids 0 and other negative numbers, which give
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), as does a stream of another context.
///
/// # Safety
///
/// An argument above 2 must be a stream of `context` that stays alive until the result is dropped.
pub unsafe fn stream_from_argument(
    context: &impl AsContext,
    argument: Option<i64>,
) -> Result<Option<BorrowedStream>> {
    let argument = argument.unwrap_or(LEGACY);
    match usize::try_from(argument) {
        Ok(handle @ 1..) => {
            let raw = with_exposed_provenance_mut(handle);
            // SAFETY: the caller's promise.
            unsafe { BorrowedStream::from_raw(context.as_context()?, raw) }.map(Some)
        }
        _ if argument == UNORDERED => Ok(None),
        _ => Err(Error::invalid(format_args!(
            "{argument} names no stream in DLPack; pass 1 for the legacy stream, 2 for the \
             per-thread one, a handle, or -1 for no ordering"
        ))),
    }
}

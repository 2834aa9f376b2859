//! Streams that this crate does not own: the default ones, and other libraries'.

use super::order::{InternalStream, Mode, RawStream};
use super::{End, Stream};
use crate::sys::{self, CUstream};
use crate::{AsContext, Context, Result};
use std::{marker::PhantomData, ops::Deref};

/// A [`Stream`] that dropping does not destroy: the legacy stream, or another library's.
///
/// If its owner may destroy it while you still have this value, use a [`LentStream`](crate::LentStream).
/// Dropping it does not wait. See also the [kinds of stream](Stream#kinds-of-stream).
///
/// ```
/// use cudamem::{BorrowedStream, Driver, memory::device};
///
/// let gpu = Driver::from_env()?.device(0)?;
/// let theirs = gpu.stream()?; // stands for another library's stream
/// // SAFETY: `theirs` outlives the borrow.
/// let stream = unsafe { BorrowedStream::from_raw(gpu.primary_context()?, theirs.as_raw()) }?;
/// let mut values = device::alloc::<u8>(&gpu, 3)?;
/// stream.fill(&mut values, 1)?;
/// assert_eq!(stream.to_vec(&values)?, [1; 3]);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Debug)]
pub struct BorrowedStream(Stream);

/// This thread's default stream in one context. It cannot move to another thread, and a reference
/// that reaches one gives [`WrongThread`](crate::ErrorKind::WrongThread).
///
/// No other thread can record an event on it later, so every operation records one at once. Dropping it does
/// not wait.
///
/// ```
/// let gpu = cudamem::Driver::from_env()?.device(0)?;
/// let own = gpu.primary_context()?.per_thread_stream()?;
/// let stream: &cudamem::Stream = &own;
/// stream.synchronize()?;
/// let elsewhere = std::thread::scope(|scope| scope.spawn(|| stream.synchronize()).join().unwrap());
/// assert_eq!(elsewhere.unwrap_err().kind(), cudamem::ErrorKind::WrongThread);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Debug)]
pub struct PerThreadStream(Stream, PhantomData<*const ()>);

impl Context {
    /// The legacy default stream, on which the calls that take no stream run.
    #[doc(alias = "CU_STREAM_LEGACY")]
    pub fn legacy_stream(&self) -> Result<BorrowedStream> {
        Stream::internal(self, InternalStream::Legacy).map(BorrowedStream)
    }

    /// The calling thread's default stream.
    #[doc(alias = "CU_STREAM_PER_THREAD")]
    pub fn per_thread_stream(&self) -> Result<PerThreadStream> {
        self.driver().check_usable()?;
        let stream = Stream::start(self, RawStream::new(sys::CU_STREAM_PER_THREAD), End::Borrow);
        Ok(PerThreadStream(stream, PhantomData))
    }
}

impl BorrowedStream {
    /// Uses another library's stream. Null means the legacy stream; the per-thread handle means
    /// the calling thread's stream, and then works on this thread only.
    ///
    /// Dropping the result records one event, after which the handle is never touched: memory that
    /// the stream used stays correctly ordered, even if its owner destroys it at once.
    ///
    /// From CUDA 12.5, a stream of a green context counts as one of its device's primary context. A stream of
    /// any other context gives [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    ///
    /// # Safety
    ///
    /// `raw` must be a stream that stays alive until the result has been dropped.
    pub unsafe fn from_raw(context: &Context, raw: CUstream) -> Result<Self> {
        context.driver().check_usable()?;
        context.driver().expect_foreign_captures();
        let queue = RawStream::new(raw);
        if queue.mode == Mode::Legacy {
            return context.legacy_stream();
        }
        queue.check_context(context.native())?;
        Ok(Self(Stream::start(context, queue, End::Borrow)))
    }
}

macro_rules! acts_as_stream {
    ($($borrowed:ty),*) => {$(
        impl Deref for $borrowed {
            type Target = Stream;

            fn deref(&self) -> &Stream {
                &self.0
            }
        }

        impl AsContext for $borrowed {
            fn as_context(&self) -> Result<&Context> {
                self.0.as_context()
            }
        }
    )*};
}

acts_as_stream!(BorrowedStream, PerThreadStream);

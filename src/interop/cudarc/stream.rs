//! One driver stream that both libraries queue work on.

use crate::driver::log_now;
use crate::{AsContext, BorrowedStream, Context, Error, Rejected, Result, Stream};
use ::cudarc::driver::{CudaContext, CudaStream};
use std::{ops::Deref, sync::Arc};

/// A [`Stream`] that is also a `CudaStream`. Work that either library queues on it runs in order.
///
/// ```no_run
/// use cudamem::interop::cudarc::{self, SharedStream};
///
/// let gpu = cudamem::Driver::load()?.device(0)?;
/// let stream = SharedStream::new(&gpu, cudarc::context(&gpu)?.new_stream()?)?;
/// let mut theirs = stream.cudarc().alloc_zeros::<u32>(4)?;
/// stream.with_view_mut(theirs.as_view_mut(), |view| stream.fill(view, 7))?;
/// assert_eq!(stream.cudarc().clone_dtoh(&theirs)?, [7; 4]);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Errors
///
/// The simulator gives [`Unsupported`](crate::ErrorKind::Unsupported), and a stream, slice or buffer of
/// another context gives [`InvalidArgument`](crate::ErrorKind::InvalidArgument). A failure within cudarc gets
/// the kind that its status has in this crate. Lending and converting memory also give the errors of [queued
/// work](Stream#errors).
///
/// # Waiting
///
/// Memory crosses without a wait on the host, except where [`lend`](Self::lend) says so, and after a panic or
/// a failure to order the streams. [`from_stream`](Self::from_stream) and `upload_file` may wait. Dropping
/// the stream does not.
#[derive(Debug)]
pub struct SharedStream {
    /// It ends first, while cudarc's stream is alive.
    ours: Ours,
    theirs: Arc<CudaStream>,
}

#[derive(Debug)]
enum Ours {
    Borrowed(BorrowedStream),
    Owned {
        stream: Arc<Stream>,
        /// cudarc orders its slices between streams only while it has created one itself.
        counted: Arc<CudaStream>,
    },
}

impl SharedStream {
    /// Shares one of cudarc's streams, which must belong to `context`.
    ///
    /// Its default stream works. Its per-thread stream, which candle uses, means that of the calling
    /// thread: on any other, this crate's calls give [`WrongThread`](crate::ErrorKind::WrongThread). cudarc
    /// does not order the streams of two threads, so keep its slices on that one too.
    pub fn new(context: &impl AsContext, stream: Arc<CudaStream>) -> Result<Self> {
        // SAFETY: `Self` keeps the stream until the borrow has been dropped.
        let ours = unsafe { borrow(context.as_context()?, &stream) }?;
        Ok(Self {
            ours: Ours::Borrowed(ours),
            theirs: stream,
        })
    }

    /// Shares one of this crate's streams, which must belong to `context`.
    ///
    /// If a slice, a library handle or a clone still holds the `CudaStream` when this is dropped,
    /// the stream is leaked. [`new`](Self::new) has no such limit. Like cudarc's `new_stream`, the
    /// call waits for the whole context if that has no other stream of cudarc's.
    pub fn from_stream(
        stream: Stream,
        context: &Arc<CudaContext>,
    ) -> Result<Self, Rejected<Stream>> {
        let count = |ours: &Context| {
            check_same(ours, context)?;
            Ok(ours.with_current(|| context.new_stream())??)
        };
        let counted = match count(stream.context()) {
            Ok(counted) => counted,
            Err(error) => return Err(Rejected::new(stream, error)),
        };
        stream.context().driver().expect_foreign_captures();
        // SAFETY: the stream is of this context, and `drop` keeps it while the wrapper is held.
        let theirs = unsafe { context.wrap_borrowed_stream(stream.as_raw().cast()) };
        let stream = Arc::new(stream);
        Ok(Self {
            ours: Ours::Owned { stream, counted },
            theirs,
        })
    }

    /// The stream as cudarc's, for `launch_builder`, `CudaBlas::new` or `Comm::from_rank`.
    pub fn cudarc(&self) -> &Arc<CudaStream> {
        &self.theirs
    }

    /// Runs `work` with this crate's handle to `stream`, which must be of the same context.
    pub(super) fn visit<R>(
        &self,
        stream: &CudaStream,
        work: impl FnOnce(&Stream) -> Result<R>,
    ) -> Result<R> {
        self.check_usable()?;
        let _current = self.context().enter()?;
        if *stream == *self.theirs {
            return work(self);
        }
        // SAFETY: the stream is borrowed for longer than the result lives.
        let other = unsafe { borrow(self.context(), stream) }?;
        other.check_usable()?;
        work(&other)
    }
}

/// # Safety
///
/// `stream` must outlive the result.
unsafe fn borrow(context: &Context, stream: &CudaStream) -> Result<BorrowedStream> {
    check_same(context, stream.context())?;
    // SAFETY: the stream is of this context, and the caller keeps it alive.
    unsafe { BorrowedStream::from_raw(context, stream.cu_stream().cast()) }
}

fn check_same(ours: &Context, theirs: &CudaContext) -> Result<()> {
    super::check_real(ours)?;
    if ours.as_raw() == theirs.cu_ctx().cast() {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "cudarc's context, on device {}, is not this one, on device {}; \
         use the primary context of one device in both libraries",
        theirs.ordinal(),
        ours.device().ordinal()
    )))
}

impl Drop for SharedStream {
    fn drop(&mut self) {
        if let Ours::Owned { stream, counted } = &self.ours
            && Arc::get_mut(&mut self.theirs).is_none()
        {
            std::mem::forget((stream.clone(), counted.clone()));
            log_now!(Warn, "leaking a stream that cudarc still holds");
        }
    }
}

impl Deref for SharedStream {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        match &self.ours {
            Ours::Borrowed(stream) => stream,
            Ours::Owned { stream, .. } => stream,
        }
    }
}

impl AsContext for SharedStream {
    fn as_context(&self) -> Result<&Context> {
        Ok(self.context())
    }
}

static_assertions::assert_impl_all!(SharedStream: Send, Sync);

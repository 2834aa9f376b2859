//! Recording a graph from ordinary calls.

use super::{Graph, GraphPool};
use crate::stream::OwnCapture;
use crate::{AsContext, Context, Error, Result, Stream};
use std::{fmt, ops::Deref};

/// A stream that records its work and runs none of it. Dropping it discards what it has recorded, and
/// frees what that allocated.
///
/// It is a private stream with the context and priority of the one that began it. That stream, other
/// streams and other threads go on as usual, and may allocate, free and drop anything.
///
/// | In a capture | Calls |
/// |---|---|
/// | Recorded | Kernels, copies between views, fills, flags, uploads of up to 1 MiB, [forks](Stream::fork), waits for fences, and launches of other graphs |
/// | From its [pool](GraphPool) | Buffers of allocators that [have graph pools](crate::memory::Allocator::allocate_in_capture) |
/// | Refused with [`Capture`](crate::ErrorKind::Capture), and the capture goes on | Downloads, prefetches, synchronizing, host functions and events. Outside it: [`Context::synchronize`], and reading what only the capture has written |
///
/// A fence of this stream stands for no work outside the capture, and passes when that ends.
///
/// ```
/// use cudamem::allocator::PoolAllocator;
/// use cudamem::memory::graph::Loan;
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let allocator = PoolAllocator::new(&stream)?;
/// let capture = stream.begin_capture()?;
/// let mut output = allocator.alloc::<u32>(&capture, 3)?;
/// capture.upload(&mut output, &[1, 2, 3])?;
/// let graph = capture.finish()?.instantiate()?;
///
/// graph.replay(&stream, [Loan::write(&mut output)])?;
/// assert_eq!(stream.to_vec(&output)?, [1, 2, 3]);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[must_use = "a capture gives its graph only when it is finished"]
pub struct Capture(OwnCapture);

impl Stream {
    /// Records the work that `work` queues on the stream that it is given, which is a [`Capture`]'s.
    /// After an error or a panic in `work`, what it recorded is discarded.
    ///
    /// It runs none of the work, and does not wait. It gives the error of `work`, or fails as
    /// [`begin_capture`](Self::begin_capture) and [`Capture::finish`] do.
    #[doc(alias = "cuStreamBeginCapture", alias = "cuStreamEndCapture")]
    pub fn capture(&self, work: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        self.capture_with(work).map(|(graph, ())| graph)
    }

    /// As [`capture`](Self::capture), for work that returns a value or has an error type of its own.
    pub fn capture_with<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&Stream) -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        self.begin_capture()?.record(work)
    }

    /// Begins a [`Capture`] with a pool of its own. It does not wait.
    ///
    /// **Queue the work on the result.** Unlike in CUDA C, `self` is not captured: work on it runs at once.
    ///
    /// A stream that is in a capture already gives [`Capture`](crate::ErrorKind::Capture); see the
    /// [errors of graphs](super#errors).
    pub fn begin_capture(&self) -> Result<Capture> {
        OwnCapture::begin(self, None).map(Capture)
    }
}

impl GraphPool {
    /// As [`Stream::capture_with`], allocating from this pool. A closure that ends in `Ok(())` must name
    /// its error: `Ok::<_, Error>(())`.
    pub fn capture<T, E: From<Error>>(
        &self,
        stream: &Stream,
        work: impl FnOnce(&Stream) -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        self.begin_capture(stream)?.record(work)
    }

    /// As [`Stream::begin_capture`], allocating from this pool. A pool is in one capture at a time; a
    /// second gives [`InUse`](crate::ErrorKind::InUse). A stream of another context gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    pub fn begin_capture(&self, stream: &Stream) -> Result<Capture> {
        OwnCapture::begin(stream, Some(self)).map(Capture)
    }
}

impl Capture {
    /// Ends the capture. It fails with [`Capture`](crate::ErrorKind::Capture), and discards the work, if a
    /// fork was never joined or a buffer of [`async_ops`](crate::memory::async_ops) is still alive.
    pub fn finish(self) -> Result<Graph> {
        let (handle, uses) = self.0.finish()?;
        Ok(Graph::with(handle, Some(uses)))
    }

    fn record<T, E: From<Error>>(
        self,
        work: impl FnOnce(&Stream) -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        let value = work(&self)?;
        Ok((self.finish()?, value))
    }
}

impl Deref for Capture {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        self.0.stream()
    }
}

impl AsContext for Capture {
    fn as_context(&self) -> Result<&Context> {
        self.0.stream().as_context()
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Capture").field(self.0.stream()).finish()
    }
}

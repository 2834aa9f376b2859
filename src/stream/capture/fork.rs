//! Side streams that work alike in a capture and outside one.

use crate::{AsContext, Context, Result, Stream};
use std::{marker::PhantomData, ops::Deref};

/// A stream whose work runs beside that of the one that it was [forked](Stream::fork) from.
///
/// Forking and joining give the errors of [queued work](Stream#errors). Neither blocks the host, nor does
/// dropping a fork.
///
/// ```
/// use cudamem::{Driver, Result, Stream, memory::{Buffer, device}};
///
/// fn step(stream: &Stream, left: &mut Buffer<u8>, right: &mut Buffer<u8>) -> Result<()> {
///     let side = stream.fork()?;
///     side.fill(left, 1)?;
///     stream.fill(right, 2)?;
///     stream.join(side)
/// }
///
/// let stream = Driver::from_env()?.device(0)?.stream()?;
/// let (mut left, mut right) = (device::alloc(&stream, 64)?, device::alloc(&stream, 64)?);
/// step(&stream, &mut left, &mut right)?;
/// assert_eq!(stream.to_vec(&left)?, [1; 64]);
/// let graph = stream.capture(|stream| step(stream, &mut left, &mut right))?;
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "a fork must be joined"]
pub struct Fork<'a>(Stream, PhantomData<&'a Stream>);

impl Stream {
    /// Creates a stream that starts after the work queued here so far. In a capture, it is part of that.
    ///
    /// Work on the same bytes is ordered between the two, as between any streams. A capture gives
    /// [`Capture`](crate::ErrorKind::Capture) at its end if it does not follow all the work of its forks, so
    /// [`join`](Self::join) each.
    pub fn fork(&self) -> Result<Fork<'_>> {
        let recording = self.recording()?;
        let Some(recording) = recording else {
            let fork = self.context.stream_with_priority(self.priority()?)?;
            return fork.wait(self.fence()).map(|()| Fork(fork, PhantomData));
        };
        // Asking another library's stream for its priority could break its capture.
        let owner = match recording.foreign {
            None => self.twin_for_capture()?,
            Some(_) => self.context.stream()?,
        };
        let mut state = recording.lock();
        let parent = state.branches.of(self.state);
        let forked = state.branches.fork(owner.state, parent);
        if forked.is_err() || recording.foreign.is_some() {
            drop(state);
            return forked.map(|()| Fork(owner, PhantomData));
        }
        // The capture must join the stream at its end, even if the fork has been dropped by then.
        let mut fork = owner.alias();
        state.forks.push(owner);
        drop(state);
        fork.recording = Some(recording);
        Ok(Fork(fork, PhantomData))
    }

    /// Makes later work on this stream wait for all that of `fork`. The host does not wait.
    pub fn join(&self, fork: Fork<'_>) -> Result<()> {
        self.wait(fork.fence())
    }
}

impl Deref for Fork<'_> {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.0
    }
}

impl AsContext for Fork<'_> {
    fn as_context(&self) -> Result<&Context> {
        self.0.as_context()
    }
}

//! Awaiting a fence, or all the work on some memory.

use super::losses::Verdict;
use super::poller::{self, Ticket};
use super::{Fence, Pending};
use crate::Result;
use std::fmt;
use std::pin::Pin;
use std::task::{self, Poll, ready};

/// What `fence.await` runs. It wakes within about a millisecond of the work's end or failure.
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct FenceFuture {
    fence: Fence,
    ticket: Option<Ticket>,
}

impl IntoFuture for Fence {
    type Output = Result<()>;
    type IntoFuture = FenceFuture;

    fn into_future(self) -> FenceFuture {
        FenceFuture {
            fence: self,
            ticket: None,
        }
    }
}

impl Future for FenceFuture {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<()>> {
        if self.fence.is_done()? {
            return Poll::Ready(Ok(()));
        }
        poller::watch(self.fence, &mut self.ticket, context.waker().clone())?;
        Poll::Pending
    }
}

impl Drop for FenceFuture {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            poller::forget(self.fence, ticket);
        }
    }
}

/// What `pending.await` runs, under any executor. It gives what [`Pending::wait`] would.
///
/// ```
/// use cudamem::{Driver, Result, Stream, memory::async_ops};
///
/// async fn cleared(stream: &Stream) -> Result<()> {
///     let buffer = async_ops::zeros::<f32>(stream, 1024)?;
///     buffer.pending()?.await
/// }
/// # let stream = Driver::from_env()?.device(0)?.stream()?;
/// # let mut task = std::pin::pin!(cleared(&stream));
/// # let mut context = std::task::Context::from_waker(std::task::Waker::noop());
/// # while task.as_mut().poll(&mut context)?.is_pending() {}
/// # Ok::<(), cudamem::Error>(())
/// ```
#[must_use = "a future does nothing unless it is awaited"]
pub struct PendingFuture {
    /// Those that are not over yet; the last is being awaited.
    fences: Vec<FenceFuture>,
    /// Whether each has been given an event.
    has_begun: bool,
    verdict: Verdict,
}

impl IntoFuture for Pending {
    type Output = Result<()>;
    type IntoFuture = PendingFuture;

    fn into_future(self) -> PendingFuture {
        PendingFuture {
            fences: Vec::from_iter(self.fences().iter().map(|fence| fence.into_future())),
            has_begun: false,
            verdict: Verdict::default(),
        }
    }
}

impl Future for PendingFuture {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<()>> {
        if !std::mem::replace(&mut self.has_begun, true) && self.fences.len() > 1 {
            // Asking records an event for each fence now. If that were left until the fence is awaited, the
            // event would also cover work queued in the meantime.
            (self.fences).retain(|future| !future.fence.is_done().unwrap_or(false));
        }
        while let Some(last) = self.fences.last_mut() {
            let outcome = ready!(Pin::new(last).poll(context));
            self.verdict.add(outcome.map(|()| true));
            self.fences.pop();
        }
        Poll::Ready(std::mem::take(&mut self.verdict).finish().map(drop))
    }
}

impl fmt::Debug for PendingFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PendingFuture").field(&self.fences).finish()
    }
}

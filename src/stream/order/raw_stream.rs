//! A driver stream handle, and the conditions under which it may be used.

use crate::context::Native;
use crate::driver::output;
use crate::sys::{self, CUevent, CUstream, Function, Handle};
use crate::{Driver, Error, ErrorKind, Result};
use std::thread::ThreadId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// The handle names one stream, on any thread.
    Explicit,
    /// The handle means the legacy stream of the current context.
    Legacy,
    /// The handle means a different stream on each thread and in each context.
    PerThread(ThreadId),
    /// This crate is capturing the stream: its work does not run.
    Capturing,
    /// The handle may be used only through a `&Stream`; between those it may name nothing.
    Lent,
    /// A lent handle whose stream was in a capture when it was lent. No timeline has this mode.
    LentInCapture,
}

/// What the driver says of a stream in capture.
pub(crate) struct CaptureInfo {
    pub(crate) id: u64,
    pub(crate) graph: sys::CUgraph,
    /// The nodes that the stream's next one will follow, valid until the next call on the stream.
    pub(crate) last_nodes: (*const sys::CUgraphNode, usize),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RawStream {
    pub(crate) handle: Handle<CUstream>,
    pub(crate) mode: Mode,
}

/// The driver mostly finds the context from the stream. Where it wants a current one, it may blame
/// an argument: a copy across two mappings is an invalid value without one. And it may report
/// that the current context is destroyed, which another library can have left there.
#[cold]
fn may_want_context(error: &Error) -> bool {
    [
        sys::CUDA_ERROR_INVALID_CONTEXT,
        sys::CUDA_ERROR_INVALID_HANDLE,
        sys::CUDA_ERROR_INVALID_VALUE,
        sys::CUDA_ERROR_CONTEXT_IS_DESTROYED,
    ]
    .into_iter()
    .any(|status| error.has_status(status))
}

impl RawStream {
    pub(crate) fn new(raw: CUstream) -> Self {
        let (raw, mode) = match raw {
            _ if raw.is_null() || raw == sys::CU_STREAM_LEGACY => {
                (sys::CU_STREAM_LEGACY, Mode::Legacy)
            }
            _ if raw == sys::CU_STREAM_PER_THREAD => {
                (raw, Mode::PerThread(std::thread::current().id()))
            }
            _ => (raw, Mode::Explicit),
        };
        Self {
            handle: Handle(raw),
            mode,
        }
    }

    /// Whether the handle's meaning depends on the current context.
    #[inline]
    fn is_default(&self) -> bool {
        [sys::CU_STREAM_LEGACY, sys::CU_STREAM_PER_THREAD].contains(&self.handle.0)
    }

    /// Makes a driver call on the stream. `call` may run twice, the first time without effect.
    #[inline]
    pub(crate) fn call<R>(
        &self,
        native: &Native,
        mut call: impl FnMut(&Driver, CUstream) -> Result<R>,
    ) -> Result<R> {
        if matches!(self.mode, Mode::Explicit | Mode::Capturing)
            || (matches!(self.mode, Mode::Lent | Mode::LentInCapture) && !self.is_default())
        {
            return self.call_directly(native, call);
        }
        self.call_in_context(native, &mut call)
    }

    /// As [`call`](Self::call), for a handle that does not depend on the current context.
    #[inline(always)]
    pub(crate) fn call_directly<R>(
        &self,
        native: &Native,
        mut call: impl FnMut(&Driver, CUstream) -> Result<R>,
    ) -> Result<R> {
        match call(&native.driver, self.handle.0) {
            Ok(result) => Ok(result),
            Err(error) => self.call_again(native, call, error),
        }
    }

    #[cold]
    #[inline(never)]
    fn call_again<R>(
        &self,
        native: &Native,
        mut call: impl FnMut(&Driver, CUstream) -> Result<R>,
        error: Error,
    ) -> Result<R> {
        match may_want_context(&error) {
            true => self.call_in_context(native, &mut call),
            false => Err(error),
        }
    }

    /// Whether this is a created stream that cannot be in a capture: this crate is not capturing it, and no
    /// other code is expected to.
    #[inline(always)]
    pub(crate) fn is_plain(&self, driver: &Driver) -> bool {
        self.mode == Mode::Explicit && !driver.has_foreign_captures()
    }

    /// Makes a driver call on the stream, once, with its context current.
    pub(crate) fn call_in_context<R>(
        &self,
        native: &Native,
        call: &mut dyn FnMut(&Driver, CUstream) -> Result<R>,
    ) -> Result<R> {
        self.check_thread()?;
        let _current = native.enter()?;
        call(&native.driver, self.handle.0)
    }

    /// Fails unless work queued now would simply run.
    #[inline]
    pub(crate) fn check(&self, native: &Native) -> Result<()> {
        native.driver.check_usable()?;
        match self.mode {
            _ if self.is_plain(&native.driver) => Ok(()),
            // `LentStream::lend` has already asked whether the stream is in a capture.
            Mode::Lent => Ok(()),
            _ => self.check_unusual(native),
        }
    }

    fn check_unusual(&self, native: &Native) -> Result<()> {
        self.check_thread()?;
        if self.mode == Mode::Capturing {
            return Err(Error::new(
                ErrorKind::Capture,
                "this cannot be part of a capture, which records work and runs none; wait, read back and \
                 record events before the capture, or after a launch of its graph",
            ));
        }
        if native.driver.has_foreign_captures() && self.is_captured(native)? {
            return Err(Error::new(
                ErrorKind::Capture,
                "other code is capturing the stream, and this cannot be part of a capture; try again \
                 after it, or use another stream",
            ));
        }
        Ok(())
    }

    /// For the legacy stream it fails while a stream that takes turns with that is being captured.
    #[inline]
    pub(crate) fn is_captured(&self, native: &Native) -> Result<bool> {
        let status = self.call(native, |driver, stream| {
            // SAFETY: the stream is alive, and the call writes one status.
            output(|status| unsafe { driver.stream_is_capturing(stream, status) })
        })?;
        Ok(status != sys::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// None unless the stream is in a capture that has not failed.
    pub(crate) fn capture(&self, native: &Native) -> Result<Option<CaptureInfo>> {
        let (mut status, mut id, mut graph) = (0, 0, std::ptr::null_mut());
        let (mut nodes, mut count) = (std::ptr::null(), 0);
        // SAFETY: the stream is alive, and the call writes these five.
        self.call(native, |driver, stream| unsafe {
            driver.stream_get_capture_info(
                stream,
                &mut status,
                &mut id,
                &mut graph,
                &mut nodes,
                &mut count,
            )
        })?;
        let last_nodes = (nodes, count);
        Ok(
            (status == sys::CU_STREAM_CAPTURE_STATUS_ACTIVE).then_some(CaptureInfo {
                id,
                graph,
                last_nodes,
            }),
        )
    }

    /// False for a lent stream before CUDA 12.5, whose work only a wait for the context can follow.
    pub(super) fn takes_events(&self, native: &Native) -> bool {
        self.mode != Mode::Lent || native.driver.has(Function::ctx_record_event)
    }

    /// Makes `event` follow the work queued so far, if the stream [takes](Self::takes_events) one.
    ///
    /// # Safety
    ///
    /// The event must be alive and the caller's alone. Unless it is lent, the stream must be alive.
    pub(super) unsafe fn record(&self, native: &Native, event: CUevent) -> Result<()> {
        if self.mode != Mode::Lent {
            // SAFETY: the caller's promise.
            return self.call(native, |driver, stream| unsafe {
                driver.event_record(event, stream)
            });
        }
        // SAFETY: the caller's promise, and `native` keeps the context alive.
        native.call(|driver| unsafe { driver.ctx_record_event(native.as_raw(), event) })
    }

    /// Fails for a stream of another context, whose work no wait for this one would cover. Those waits
    /// do cover the green contexts of a primary one.
    pub(crate) fn check_context(&self, native: &Native) -> Result<()> {
        let found = self.call(native, |driver, stream| {
            // SAFETY: the stream is alive, and the call writes one handle.
            output(|found| unsafe { driver.stream_get_ctx(stream, found) })
        })?;
        if found == native.as_raw() {
            return Ok(());
        }
        if !native.driver.has(Function::stream_get_ctx_v2) {
            return Err(Error::invalid(
                "the stream belongs to another device or context; pass one of this context (a green \
                 context's stream needs CUDA 12.5)",
            ));
        }
        let parent = self.call(native, |driver, stream| {
            // SAFETY: the stream is alive, and the call writes two handles.
            output(|parent| unsafe {
                driver.stream_get_ctx_v2(stream, parent, &mut std::ptr::null_mut())
            })
        })?;
        if parent != native.as_raw() {
            return Err(Error::invalid(
                "the stream belongs to another device or context; pass one of this context",
            ));
        }
        Ok(())
    }

    pub(crate) fn check_thread(&self) -> Result<()> {
        match self.mode {
            Mode::PerThread(thread) if thread != std::thread::current().id() => Err(Error::new(
                ErrorKind::WrongThread,
                "a per-thread stream works only on its own thread; create a stream to share one",
            )),
            _ => Ok(()),
        }
    }
}

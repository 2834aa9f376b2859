//! Events, for timing and for ordering with other libraries.

use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::sys::{self, CUevent};
use crate::{AsContext, Context, Driver, Error, ErrorKind, Rejected, Result, Stream};
use std::{fmt, time::Duration};

bitflags::bitflags! {
    /// How an [`Event`] behaves.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct EventFlags: u32 {
        /// [`Event::synchronize`] sleeps rather than spins.
        const BLOCKING_SYNC = sys::CU_EVENT_BLOCKING_SYNC;
        /// The event keeps no time, which makes it cheaper.
        const DISABLE_TIMING = sys::CU_EVENT_DISABLE_TIMING;
        /// The event can be shared with another process. It keeps no time.
        const INTERPROCESS = sys::CU_EVENT_INTERPROCESS | sys::CU_EVENT_DISABLE_TIMING;
    }
}

/// A driver event: for timing, and for ordering with other libraries and processes.
///
/// To order work within this crate, a [`Fence`](crate::Fence) is cheaper.
///
/// ```
/// use cudamem::{Driver, Event, memory::device};
///
/// let stream = Driver::from_env()?.device(0)?.stream()?;
/// let mut buffer = device::alloc::<u8>(&stream, 1 << 20)?;
/// let (start, end) = (Event::new(&stream)?, Event::new(&stream)?);
/// start.record(&stream)?;
/// stream.fill(&mut buffer, 0)?;
/// end.record(&stream)?;
/// println!("the fill took {:?}", end.elapsed_since(&start)?);
/// assert!(end.is_done()?);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Waiting
///
/// Only [`synchronize`](Self::synchronize) and [`elapsed_since`](Self::elapsed_since) wait. Dropping an event
/// does not.
pub struct Event(Owned<CUevent>);

impl Event {
    /// Creates an event that keeps time.
    #[doc(alias = "cuEventCreate")]
    pub fn new(context: &impl AsContext) -> Result<Self> {
        Self::with_flags(context, EventFlags::empty())
    }

    /// Creates an event with other behaviour.
    pub fn with_flags(context: &impl AsContext, flags: EventFlags) -> Result<Self> {
        let context = context.as_context()?;
        // SAFETY: the call writes one handle.
        let raw = context
            .call(|driver| output(|raw| unsafe { driver.event_create(raw, flags.bits()) }))?;
        // SAFETY: the event is new.
        Ok(unsafe { Self::from_raw(context, raw) })
    }

    /// Makes the event stand for everything queued on `stream` so far.
    ///
    /// A stream of another context gives [`InvalidArgument`](ErrorKind::InvalidArgument). It also fails where
    /// [`Stream::check_usable`] does, so a capture cannot record an event.
    #[doc(alias = "cuEventRecord")]
    pub fn record(&self, stream: &Stream) -> Result<()> {
        if stream.context() != self.context() {
            return Err(Error::invalid(
                "the event and the stream belong to different contexts; create the event from the stream",
            ));
        }
        stream.check_usable()?;
        // SAFETY: both handles are alive.
        stream.call(|driver, stream| unsafe { driver.event_record(self.as_raw(), stream) })
    }

    /// Whether the recorded work is complete; true if none was recorded. It does not block.
    #[doc(alias = "cuEventQuery")]
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: `self` keeps the event alive.
        (self.context().native())
            .call_anywhere(|driver| unsafe { driver.event_is_done(self.as_raw()) })
    }

    /// Blocks until the recorded work is complete.
    #[doc(alias = "cuEventSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.context()
            // SAFETY: `self` keeps the event alive.
            .call(|driver| unsafe { driver.event_synchronize(self.as_raw()) })?;
        self.0.driver().release_deferred();
        Ok(())
    }

    /// The GPU time from `start` to this event, or zero if `start` came later. It waits for both.
    ///
    /// It gives [`InvalidArgument`](ErrorKind::InvalidArgument) unless both are of one context, keep time and
    /// have been recorded.
    #[doc(alias = "cuEventElapsedTime")]
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        if start.context() != self.context() {
            return Err(Error::invalid(
                "the events belong to different contexts; create both from one",
            ));
        }
        start.synchronize()?;
        self.synchronize()?;
        let milliseconds = self.context().call(|driver| {
            // SAFETY: both events are alive, and the call writes one float.
            output(|time| unsafe { driver.event_elapsed_time(time, start.as_raw(), self.as_raw()) })
        });
        let milliseconds = milliseconds.map_err(|error| match error.kind() {
            ErrorKind::InvalidArgument => {
                error.context("both events must keep time and have been recorded")
            }
            _ => error,
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    /// The context that the event belongs to.
    pub fn context(&self) -> &Context {
        self.0.context()
    }

    /// The driver's handle, valid while the event lives.
    pub fn as_raw(&self) -> CUevent {
        self.0.get()
    }

    /// Gives up ownership. The caller destroys the handle, and keeps its context alive until then.
    pub fn into_raw(mut self) -> CUevent {
        self.0.disown()
    }

    /// Takes over an event, to destroy it on drop.
    ///
    /// # Safety
    ///
    /// `raw` must be a live event of `context`, which nothing else destroys.
    pub unsafe fn from_raw(context: &Context, raw: CUevent) -> Self {
        // SAFETY: the caller hands the event over.
        Self(unsafe { Owned::new(context, raw, Some(Driver::event_destroy)) })
    }

    /// Destroys the event as dropping it would, but reports errors. It does not wait.
    #[doc(alias = "cuEventDestroy")]
    pub fn destroy(self) -> Result<(), Rejected<Self>> {
        attempt(self, |event| event.0.destroy())
    }
}

impl Stream {
    /// Makes later work on this stream wait for what `event` has recorded. The host does not wait.
    ///
    /// An event of another driver gives [`Unreachable`](ErrorKind::Unreachable), and a stream in a capture
    /// gives [`Capture`](ErrorKind::Capture).
    #[doc(alias = "cuStreamWaitEvent")]
    pub fn wait_event(&self, event: &Event) -> Result<()> {
        self.check_same_driver(event.context(), "event")?;
        self.check_usable()?;
        // SAFETY: both handles are alive, and of one driver.
        self.call_in_turn(|driver, stream| unsafe {
            driver.stream_wait_event(stream, event.as_raw(), 0)
        })
    }

    /// One driver's handles mean nothing to another.
    #[inline]
    pub(crate) fn check_same_driver(&self, other: &Context, what: &str) -> Result<()> {
        #[cold]
        fn different(what: &str) -> Error {
            let message = format!(
                "the {what} and the stream belong to different drivers; make both from one `Driver`"
            );
            Error::new(ErrorKind::Unreachable, message)
        }
        if other.driver() == self.context().driver() {
            return Ok(());
        }
        Err(different(what))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Event").field(&self.as_raw()).finish()
    }
}

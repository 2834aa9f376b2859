//! What an allocator sees of a capture.

use super::{GraphPool, Recording, UnderWay};
use crate::driver::Relaxed;
use crate::track::{Birth, Extent, MemoryFlags};
use crate::{Result, Stream};
use std::cell::OnceCell;
use std::{fmt, marker::PhantomData, sync::Arc};

/// A stream in capture, as [`Allocator::allocate_in_capture`](crate::memory::Allocator::allocate_in_capture)
/// gets it. While it lives, this thread can allocate on other streams without breaking the capture.
///
/// ```
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// assert!(stream.capturing()?.is_none());
/// let capture = stream.begin_capture()?;
/// assert!(capture.capturing()?.is_some_and(|capturing| !capturing.is_foreign()));
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Capturing<'a> {
    pub(super) stream: &'a Stream,
    pub(super) recording: Arc<Recording>,
    pool: OnceCell<GraphPool>,
    /// The relaxed capture mode belongs to this thread, so the marker keeps the value from leaving it.
    _guards: (UnderWay, Relaxed<'a>, PhantomData<*const ()>),
}

impl Stream {
    /// The capture that this stream is in, whoever began it. Outside one, it fails as
    /// [`check_usable`](Self::check_usable) does.
    ///
    /// Another library's is seen only after [`Driver::expect_foreign_captures`](crate::Driver::expect_foreign_captures),
    /// and needs [`CAPTURE_ACCESS`](crate::Capabilities::CAPTURE_ACCESS).
    pub fn capturing(&self) -> Result<Option<Capturing<'_>>> {
        let Some(recording) = self.recording()? else {
            return Ok(None);
        };
        let driver = self.context.driver();
        let guards = (UnderWay::of(&self.context), driver.relaxed()?, PhantomData);
        // The pools of graphs that are gone have memory for this one.
        driver.release_deferred();
        Ok(Some(Capturing {
            stream: self,
            recording,
            pool: OnceCell::new(),
            _guards: guards,
        }))
    }
}

impl<'a> Capturing<'a> {
    /// The stream.
    pub fn stream(&self) -> &'a Stream {
        self.stream
    }

    /// The pool to allocate from, which the graph keeps alive from now on.
    pub fn pool(&self) -> &GraphPool {
        let pool = self.pool.get_or_init(|| self.recording.use_pool());
        if self.is_foreign() {
            pool.share();
        }
        pool
    }

    /// Whether another library began the capture. Its launches cannot be made to
    /// [wait](Stream::wait) for work outside it.
    pub fn is_foreign(&self) -> bool {
        self.recording.foreign.is_some()
    }

    /// Keeps `value` until the graph and its executables are gone. In a foreign capture, that is after
    /// their launches too; in one of this crate, they may still be running.
    pub fn keep(&self, value: impl Send + Sync + 'static) {
        self.recording
            .note(|facts| facts.kept.push(Arc::new(value)));
    }

    /// Notes that a buffer gets `size` bytes of `extent`, which was allocated in this capture, and sets its flags.
    pub(crate) fn bear(&self, extent: &mut Extent, size: usize) -> Birth {
        let is_of_node = extent.flags.contains(MemoryFlags::IN_GRAPH);
        extent.flags = (extent.flags - MemoryFlags::IN_GRAPH) | MemoryFlags::BORN_IN_CAPTURE;
        if let Some(gate) = extent.gate {
            self.recording.note(|facts| facts.add_gate(gate));
        }
        if !is_of_node && self.pool().is_shared() {
            extent.flags |= MemoryFlags::NO_SLICES;
        }
        let token = (!is_of_node).then(|| self.pool().token());
        Birth::new(
            &self.recording,
            token,
            extent.address..extent.address + size as u64,
        )
    }
}

impl fmt::Debug for Capturing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Capturing").field(self.stream).finish()
    }
}

//! Captures that another library began. Their graph owns our recording, through a user object.

use super::pool::PoolTurn;
use super::{GraphPool, Recording, UnderWay};
use crate::driver::{Release, Released, dispose_later, output, retry};
use crate::sys::{self, CUgraph, c_void};
use crate::{Capabilities, Driver, Error, ErrorKind, Result, Stream};
use std::fmt;
use std::sync::{Arc, Weak};

/// The recording for a stream that gave `refusal`, if that is because of a capture.
#[cold]
pub(super) fn recording_of(stream: &Stream, refusal: Error) -> Result<Arc<Recording>> {
    let context = stream.context();
    if refusal.kind() != ErrorKind::Capture || refusal.status().is_some() {
        return Err(refusal);
    }
    if let Err(lack) = context.require(Capabilities::CAPTURE_ACCESS) {
        return Err(lack
            .with_kind(ErrorKind::Capture)
            .context("other code is capturing the stream"));
    }
    let capture = stream.state.raw.capture(context.native())?;
    let capture = capture.ok_or_else(super::failed)?;
    if let Some(known) = Recording::with_foreign_id(context, capture.id) {
        return Ok(known);
    }
    let new = Recording::new(context, Some(capture.id));
    give_to(capture.graph, new.clone())?;
    Ok(new.listed())
}

/// A recording that its graph has let go of.
struct Orphan(Arc<Recording>);

impl Release for Orphan {
    fn driver(&self) -> &Driver {
        self.0.context.driver()
    }

    fn release(&mut self) -> Result<Released> {
        Ok(Released::Yes)
    }
}

fn give_to(graph: CUgraph, recording: Arc<Recording>) -> Result<()> {
    /// It runs after the graph and its executables are destroyed and their launches are over, on a
    /// thread that may not call the driver.
    unsafe extern "C" fn let_go(recording: *mut c_void) {
        // SAFETY: the driver calls this once, with the count that was given up below.
        dispose_later(Orphan(unsafe { Arc::from_raw(recording.cast()) }));
    }
    let context = recording.context.clone();
    context.call(|driver| {
        let data = Arc::as_ptr(&recording).cast_mut().cast();
        // SAFETY: `let_go` expects this pointer, and the call writes one handle.
        let object = output(|object| unsafe {
            driver.user_object_create(
                object,
                data,
                Some(let_go),
                1,
                sys::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC,
            )
        })?;
        std::mem::forget(recording);
        // SAFETY: the capture keeps its graph alive. Our one reference goes to that, or is released.
        unsafe {
            (driver.graph_retain_user_object(graph, object, 1, sys::CU_GRAPH_USER_OBJECT_MOVE))
                .inspect_err(|_| _ = retry(|| driver.user_object_release(object, 1)))
        }
    })
}

/// Has another library's capture allocate from a pool, until it is dropped; see [`GraphPool::serve`].
#[must_use = "the pool serves the capture only while this lives"]
pub struct Serving {
    recording: Weak<Recording>,
    _turn: PoolTurn,
    _under_way: UnderWay,
}

impl GraphPool {
    /// Has the capture that other code has begun on `stream` allocate from this pool, on all its streams.
    /// Drop the result when that capture ends. Without this, it gets a pool of its own.
    ///
    /// The crate does not see the launches of such a graph, so the caller keeps those of one pool from
    /// overlapping. A stream that no other code is capturing gives [`InvalidArgument`](ErrorKind::InvalidArgument),
    /// and a pool that is in another capture gives [`InUse`](ErrorKind::InUse).
    pub fn serve(&self, stream: &Stream) -> Result<Serving> {
        let recording = stream.recording()?.filter(|it| it.foreign.is_some());
        let recording = recording.ok_or_else(|| {
            Error::invalid("no other code is capturing the stream; begin the capture first")
        })?;
        let turn = self.take_turn(stream.context())?;
        let earlier = recording.lock().pool.replace(self.clone());
        drop(earlier);
        Ok(Serving {
            recording: Arc::downgrade(&recording),
            _turn: turn,
            _under_way: UnderWay::of(stream.context()),
        })
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let recording = self.recording.upgrade();
        if let Some(recording) = recording.filter(|it| !it.context.driver().process().is_gone()) {
            let pool = recording.lock().pool.take();
            drop(pool);
        }
    }
}

impl fmt::Debug for Serving {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serving").finish_non_exhaustive()
    }
}

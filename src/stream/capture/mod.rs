//! Recording a stream's work instead of running it.
//!
//! | Noun | Is | In |
//! |---|---|---|
//! | [`Recording`] | All that is known of one capture, whoever began it | `recording.rs` |
//! | Branch | One of its streams | `../order/branches.rs` |
//! | [`CapturedWork`] | One piece of work on its way into the graph | `work.rs` |
//! | [`OwnCapture`] | A capture that this crate began, on a private stream | `own.rs` |
//! | Foreign capture | One that another library began. Its graph owns the recording | `foreign.rs` |
//! | [`GraphPool`] | What graphs that share temporaries have in common | `pool.rs` |
//! | [`Capturing`] | What an allocator sees of a capture | `capturing.rs` |
//! | Node memory | What the driver's allocation nodes give | `node_memory.rs` |

mod capturing;
mod foreign;
mod fork;
mod node_memory;
mod own;
mod pool;
mod recording;
mod use_log;
mod work;

pub use capturing::Capturing;
pub use foreign::Serving;
pub use fork::Fork;
pub(crate) use own::OwnCapture;
pub use pool::{GraphPool, PoolEvent};
pub(crate) use recording::{Recording, Recordings};
pub(super) use work::CapturedWork;

use super::Stream;
use super::order::RawStream;
use crate::context::Native;
use crate::{Context, Error, ErrorKind, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

impl Stream {
    /// The capture that the stream is in. Outside one, it fails as [`check_usable`](Self::check_usable) does.
    #[inline(always)]
    pub(crate) fn recording(&self) -> Result<Option<Arc<Recording>>> {
        if self.recording.is_some() {
            self.context.driver().check_usable()?;
            return Ok(self.recording.clone());
        }
        match self.check_usable() {
            Ok(()) => Ok(None),
            Err(refusal) => foreign::recording_of(self, refusal).map(Some),
        }
    }
}

fn failed() -> Error {
    Error::new(
        ErrorKind::Capture,
        "the stream's capture has failed or ended; end it, and capture again",
    )
}

/// Counts a capture as under way in a context, so that nothing is done there which would break it.
struct UnderWay(Arc<Native>);

impl UnderWay {
    fn of(context: &Context) -> Self {
        let native = context.native().clone();
        native.captures.fetch_add(1, SeqCst);
        Self(native)
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.0.captures.fetch_sub(1, SeqCst);
    }
}

pub(super) fn is_under_way_in(context: &Native) -> bool {
    context.captures.load(SeqCst) != 0
}

/// Fails if a capture is known to be under way, since recording an event of the whole context would break it.
/// Asking about the legacy stream reveals other code's captures, but only those of blocking streams.
pub(super) fn check_none_in(context: &Native) -> Result<()> {
    if is_under_way_in(context) {
        return Err(Error::new(
            ErrorKind::Capture,
            "asking about a lent stream's work would break a capture; try again after that",
        ));
    }
    let legacy = RawStream::new(std::ptr::null_mut());
    legacy.is_captured(context).map(drop)
}

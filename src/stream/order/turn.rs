//! The right to use a stream's handle, which one thread has at a time.

use super::RawStream;
use super::event_pool::EventPool;
use crate::sys::CUstream;
use crate::{Context, Driver, Error, Result};
use std::sync::Arc;

const MOST_SPARE_CONTEXTS: usize = 32;

/// The state behind a stream's lock. While a thread holds it, the stream cannot end. The lock also keeps
/// apart the calls that the driver mishandles when they overlap; see `stream/turns.rs`.
#[derive(Default)]
pub(crate) struct Turn {
    pub(super) events: Option<Arc<EventPool>>,
    /// None once the stream may no longer be used.
    pub(super) raw: Option<RawStream>,
    /// Earlier epochs belong to earlier streams.
    pub(super) first_epoch: u64,
    /// Why the last epochs will never be seen to pass.
    pub(super) failure: Option<Error>,
    /// The identity of the context that the stream's owner holds; 0 if the context owns the stream.
    pub(super) owners_context: usize,
    /// Handles to that context, which pass from freed buffers to new ones. Counting each up and down
    /// would add 2% to a stream-ordered allocation.
    pub(super) spare_contexts: [Option<Context>; MOST_SPARE_CONTEXTS],
    /// How many of them there are, from the first on.
    pub(super) spares: usize,
}

impl Turn {
    #[inline]
    pub(super) fn usable(&self) -> Result<(&Arc<EventPool>, RawStream)> {
        let (Some(events), Some(raw)) = (&self.events, self.raw) else {
            return Err(self.failure.clone().unwrap_or_else(ended));
        };
        raw.check(&events.native)?;
        Ok((events, raw))
    }

    /// Makes a driver call, which must not block, on the stream that had `epoch`. It fails if that stream has
    /// ended or cannot be used now.
    #[inline]
    pub(super) fn call(
        &self,
        epoch: u64,
        driver: &Driver,
        call: impl FnMut(&Driver, CUstream) -> Result<()>,
    ) -> Result<()> {
        if epoch < self.first_epoch {
            return Err(ended());
        }
        let (events, raw) = self.usable()?;
        if events.native.driver != *driver {
            return Err(different_drivers());
        }
        raw.call(&events.native, call)
    }

    /// Another handle to `context`, which is the stream's.
    #[inline(always)]
    pub(crate) fn share_context(&mut self, context: &Context) -> Context {
        let last = self.spare_contexts.get_mut(self.spares.wrapping_sub(1));
        let Some(spare) = last.and_then(Option::take) else {
            return context.clone();
        };
        self.spares -= 1;
        spare
    }

    /// The fast form of [`call`](Self::call), for a live, created stream of `context` that cannot be in a
    /// capture. True if the call was made and succeeded.
    ///
    /// The stream may then take `context`, for [`share_context`](Self::share_context).
    #[inline(always)]
    pub(super) fn call_and_keep_context(
        &mut self,
        epoch: u64,
        context: &mut Option<Context>,
        call: impl FnOnce(&Driver, CUstream) -> Result<()>,
    ) -> bool {
        let (Some(held), Some(raw)) = (&*context, self.raw) else {
            return false;
        };
        let is_usual = held.identity() == self.owners_context
            && epoch >= self.first_epoch
            && raw.is_plain(held.driver());
        if !is_usual || call(held.driver(), raw.handle.get()).is_err() {
            return false;
        }
        if let Some(vacant) = self.spare_contexts.get_mut(self.spares) {
            std::mem::swap(vacant, context);
            self.spares += 1;
        }
        true
    }
}

#[cold]
fn ended() -> Error {
    Error::invalid("the stream has ended; use a live one")
}

#[cold]
fn different_drivers() -> Error {
    Error::invalid("the two streams belong to different drivers; use one driver")
}

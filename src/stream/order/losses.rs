//! Keeps the loss of one context from being taken as proof about another.
//!
//! A fence stands for all that its stream has waited for, and allocators rely on that. If its context
//! is lost, its own work has stopped, but work that it waited for in another context has not. So a
//! fence reports the loss only once that work is over too.

use super::{Fence, Pending};
use crate::sync::{Mutex, lock};
use crate::{Error, ErrorKind, Result};
use std::sync::Arc;

/// The work of other contexts that the streams of one context have waited for.
#[derive(Default)]
pub(super) struct ForeignWork(Mutex<Pending>);

impl ForeignWork {
    pub(super) fn add(&self, fence: Fence) {
        lock(&self.0).push(fence);
    }
}

/// Turns the `error` that `fence` met into what the caller may act on. For a loss, that is `false`
/// while `is_done` says so of any foreign work behind the fence, and the loss afterwards.
#[cold]
pub(super) fn explain(
    fence: Fence,
    error: Error,
    is_done: impl Fn(Fence) -> Result<bool>,
) -> Result<bool> {
    if error.kind() != ErrorKind::ContextLost {
        return Err(error);
    }
    let (mut lost, mut visited) = (vec![fence], Vec::new());
    while let Some(fence) = lost.pop() {
        let Some(foreign) = fence.timeline.foreign_work() else {
            continue;
        };
        if visited.iter().any(|other| Arc::ptr_eq(other, &foreign)) {
            continue;
        }
        let pending = lock(&foreign.0).clone();
        visited.push(foreign);
        for &fence in pending.fences() {
            match is_done(fence) {
                Ok(true) => {}
                Err(also) if also.kind() == ErrorKind::ContextLost => lost.push(fence),
                unfinished => return unfinished,
            }
        }
    }
    Err(error)
}

/// What several fences say together. It goes on past an error, as the others may be of live contexts.
#[derive(Default)]
pub(crate) struct Verdict {
    is_running: bool,
    error: Option<Error>,
}

impl Verdict {
    /// Asks about each of `all`, and gives what [`finish`](Self::finish) does.
    pub(crate) fn of<T>(all: &[T], is_done: impl Fn(&T) -> Result<bool>) -> Result<bool> {
        let mut verdict = Self::default();
        all.iter().for_each(|one| verdict.add(is_done(one)));
        verdict.finish()
    }

    pub(super) fn add(&mut self, is_done: Result<bool>) {
        let is_loss = |error: &Error| error.kind() == ErrorKind::ContextLost;
        match is_done {
            Ok(is_done) => self.is_running |= !is_done,
            Err(error) if self.error.as_ref().is_none_or(is_loss) => self.error = Some(error),
            Err(_) => {}
        }
    }

    /// Whether all are done. A loss is reported only if nothing can still be running.
    pub(super) fn finish(self) -> Result<bool> {
        match self.error {
            Some(error) if error.kind() != ErrorKind::ContextLost || !self.is_running => Err(error),
            _ => Ok(!self.is_running),
        }
    }
}

//! What every `Drop` does: release now, release later, or leak.

use super::logging::Line;
use super::{Driver, log_now, process};
use crate::sync::{Mutex, lock, rank};
use crate::{Error, ErrorKind, Result};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The most lines of the log that wait for a synchronization. Later ones are lost.
const MOST_LINES: usize = 4096;

/// What came of an attempt to release something, other than an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Released {
    Yes,
    /// It is still in use, and waiting could last for ever. Each synchronization tries again.
    NotYet,
}

/// Something that holds driver resources.
pub(crate) trait Release: Send + 'static {
    fn driver(&self) -> &Driver;

    /// Gives the resources back. After an error they are still held, and it may be called again.
    ///
    /// It returns [`ErrorKind::ContextLost`] only if no GPU can still be using them.
    fn release(&mut self) -> Result<Released>;

    #[inline]
    fn process(&self) -> process::Process {
        self.driver().process()
    }
}

impl Release for Box<dyn Release> {
    fn driver(&self) -> &Driver {
        (**self).driver()
    }

    fn release(&mut self) -> Result<Released> {
        (**self).release()
    }
}

/// What was dropped or logged at a time when that could not be done.
#[derive(Default)]
pub(super) struct Deferred {
    any: AtomicBool,
    backlog: Mutex<Backlog, { rank::DEFERRED }>,
}

#[derive(Default)]
struct Backlog {
    items: Vec<Box<dyn Release>>,
    lines: Vec<Line>,
}

impl Deferred {
    pub(super) fn add_line(&self, line: Line) {
        let mut backlog = lock(&self.backlog);
        if backlog.lines.len() < MOST_LINES {
            backlog.lines.push(line);
        }
        self.any.store(true, Relaxed);
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        self.backlog.get_mut().lines.iter().for_each(Line::write);
    }
}

/// Releases and drops `value`. If that cannot be done safely, it leaks with all that it keeps alive.
#[inline]
pub(crate) fn dispose<T: Release>(value: T) {
    if let Some(value) = try_dispose(value) {
        defer(Box::new(value));
    }
}

/// As [`dispose`], on a thread that may not call the driver: the next synchronization does it.
pub(crate) fn dispose_later<T: Release>(value: T) {
    match value.process().is_gone() {
        true => std::mem::forget(value),
        false => defer(Box::new(value)),
    }
}

/// Returns the value if it has to wait.
#[inline]
fn try_dispose<T: Release>(mut value: T) -> Option<T> {
    if value.process().is_gone() {
        std::mem::forget(value);
        return None;
    }
    if process::in_host_function() {
        return Some(value);
    }
    match value.release() {
        Ok(Released::Yes) => None,
        Ok(Released::NotYet) => Some(value),
        Err(error) => after_failure(value, error),
    }
}

#[cold]
fn after_failure<T: Release>(mut value: T, error: Error) -> Option<T> {
    match again(error, || value.release()) {
        Ok(Released::Yes) => {}
        Ok(Released::NotYet) => return Some(value),
        // The call would have broken another library's capture, which will end.
        Err(error) if error.kind() == ErrorKind::Capture => return Some(value),
        Err(error) if error.kind() == ErrorKind::ContextLost => {
            log_now!(Warn, "while dropping: {error}");
        }
        Err(error) => {
            std::mem::forget(value);
            log_now!(Error, "leaking what could not be released: {error}");
        }
    }
    None
}

#[cold]
fn defer(value: Box<dyn Release>) {
    let driver = value.driver().clone();
    lock(&driver.0.deferred.backlog).items.push(value);
    driver.0.deferred.any.store(true, Relaxed);
}

/// Makes a call a second time after an error that may pass, where there is no caller to tell.
#[inline]
pub(crate) fn retry<R>(mut call: impl FnMut() -> Result<R>) -> Result<R> {
    call().or_else(|error| again(error, call))
}

fn again<R>(error: Error, call: impl FnOnce() -> Result<R>) -> Result<R> {
    match error.kind() {
        ErrorKind::ContextLost | ErrorKind::Capture => Err(error),
        _ => call(),
    }
}

impl Driver {
    /// Undoes a change to the thread's state, in a guard's `Drop`.
    pub(crate) fn restore(&self, what: &str, call: impl FnMut() -> Result<()>) {
        if let Err(error) = retry(call) {
            let line = format!("could not restore {what}: {error}");
            self.log_later(log::Level::Warn, module_path!(), line);
        }
    }

    /// Releases what could not be released when it was dropped, such as memory that another library's
    /// graph has let go of. Each synchronization does so too.
    ///
    /// It waits wherever those drops would have. It may call any allocator, so the caller must hold none of
    /// their locks.
    #[inline]
    pub fn release_deferred(&self) {
        rank::expect_no_lock();
        if self.0.deferred.any.load(Relaxed) && self.check_usable().is_ok() {
            self.0.deferred.any.store(false, Relaxed);
            let Backlog { items, lines } = std::mem::take(&mut *lock(&self.0.deferred.backlog));
            lines.iter().for_each(Line::write);
            for item in items {
                process::contain_panic("a drop that was put off", || {
                    try_dispose(item).into_iter().for_each(defer);
                });
            }
        }
    }
}

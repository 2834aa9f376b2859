//! Writing to the log. A logger is user code: it may panic, block, or call this crate.

use super::Driver;
use super::process::contain_panic;
use log::Level;
use std::fmt;

/// A line that waits for a moment at which the logger may run.
pub(super) struct Line {
    level: Level,
    target: &'static str,
    text: String,
}

impl Line {
    pub(super) fn write(&self) {
        let (level, target) = (self.level, self.target);
        contain_panic(
            "the logger",
            || log::log!(target: target, level, "{}", self.text),
        );
    }
}

/// Writes a line, and does not unwind. The caller holds no lock.
macro_rules! log_now {
    ($level:ident, $($text:tt)*) => {
        $crate::driver::process::contain_panic("the logger", || {
            log::log!(log::Level::$level, $($text)*)
        })
    };
}

pub(crate) use log_now;

impl Driver {
    /// Has the next synchronization write a line. It is for code that must not run the logger: code that may
    /// hold a lock, or that has queued work and not yet recorded which memory the work uses.
    #[cold]
    pub(crate) fn log_later(&self, level: Level, target: &'static str, text: impl fmt::Display) {
        if level <= log::max_level() && !self.process().is_gone() {
            self.0.deferred.add_line(Line {
                level,
                target,
                text: text.to_string(),
            });
        }
    }
}

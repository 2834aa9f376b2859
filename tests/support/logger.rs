//! The logger of a test program, which a thread can make panic.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many events the crate has said that it created.
pub static EVENTS: AtomicUsize = AtomicUsize::new(0);

thread_local!(static IS_BROKEN: Cell<bool> = const { Cell::new(false) });

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        if record.target().ends_with("event_pool") {
            EVENTS.fetch_add(1, Relaxed);
        }
        if IS_BROKEN.get() {
            // Unlike `panic!`, this prints nothing.
            std::panic::resume_unwind(Box::new("broken pipe"));
        }
    }

    fn flush(&self) {}
}

pub fn install() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(log::LevelFilter::Trace);
    }
}

/// Whether each line that this thread logs panics, as printing to a closed pipe does.
pub fn set_broken(is_broken: bool) {
    install();
    IS_BROKEN.set(is_broken);
}

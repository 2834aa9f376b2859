//! How the crew's threads wait. Under `loom`, `models.rs` replaces this module.

pub(super) use std::{sync, thread};

use std::time::{Duration, Instant};

/// How long a thread looks for work before it sleeps: longer than the link takes for a chunk.
const SPIN: Duration = Duration::from_micros(200);

/// Polls for at most [`SPIN`], giving way to other threads, and says whether `is_ready` held.
pub(super) fn spin_until(is_ready: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if is_ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN {
            return false;
        }
        thread::yield_now();
    }
}

pub(super) fn nap() {
    thread::sleep(SPIN / 4);
}

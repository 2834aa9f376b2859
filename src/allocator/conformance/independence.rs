//! Streams that share no buffer: one is held up, and the other must go on.

use super::subject::Subject;
use super::{Outcome, violation};
use crate::memory::Kind;
use crate::memory::stream_ops::{Condition, Flag};
use crate::{Capabilities, Result};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

/// One below the size at which allocators tend to keep blocks apart, and one above.
const SIZES: [usize; 2] = [32 << 10, 768 << 10];
const ROUNDS: usize = 4;
/// How long the first stream is held up at most.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) fn independent_streams<K: Kind>(subject: &Subject<K>) -> Result<Outcome> {
    let context = subject.context();
    if !(context.capabilities()).contains(Capabilities::STREAM_MEMORY_OPS) {
        return Ok(Outcome::Skipped(
            "the device cannot make a stream wait for a value",
        ));
    }
    let ([held, free], flag) = (
        [context.stream()?, context.stream()?],
        Flag::pinned(context, 0_u32)?,
    );
    held.wait_value(&flag, Condition::Equal(1))?;
    let (start, (finished, is_finished)) = (Instant::now(), channel::<()>());
    let went_on = std::thread::scope(|scope| {
        // The allocator may block this thread, so another lets the stream go.
        let flag = &flag;
        scope.spawn(move || {
            let _ = is_finished.recv_timeout(PATIENCE);
            flag.set(1)
        });
        let _finished = finished;
        for size in SIZES.repeat(ROUNDS) {
            for stream in [&held, &free] {
                subject.free(subject.marked(stream, size, 1)?.buffer, None)?;
            }
        }
        while !free.is_done()? && start.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
        Ok(flag.get()? == 0 && start.elapsed() < PATIENCE)
    });
    held.synchronize()?;
    free.synchronize()?;
    went_on.and_then(|went_on: bool| match went_on {
        true => Ok(Outcome::Passed),
        false => Err(violation(
            "a stream or the host waited for another stream, with which it shared no buffer",
        )),
    })
}

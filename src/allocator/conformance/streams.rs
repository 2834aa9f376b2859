//! Reuse across streams: a block is freed with a late write queued, and its successors must not see it.

use super::super::same_kind;
use super::subject::{Marked, Subject};
use crate::memory::{Buffer, Kind, Managed};
use crate::{Capabilities, Result, Stream};
use std::time::Duration;

const SIZE: usize = 32 << 10;
/// Enough for an allocator that hands blocks out in turn to come back to the freed one.
const SUCCESSORS: usize = 8;
/// How long the late write is held up on a GPU. The simulator holds it until something waits.
const DELAY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
enum NextUse {
    /// On the allocating stream, which must need no further wait.
    AllocatingStream,
    /// On a third, which like the host has only the block's pending work to go by.
    ThirdStream,
}

pub(super) fn two_streams<K: Kind>(subject: &Subject<K>) -> Result<()> {
    let context = subject.context();
    let streams = [context.stream()?, context.stream()?, context.stream()?];
    for free_on_stream in [false, true] {
        for (next_use, advice) in [
            (
                NextUse::AllocatingStream,
                "the allocating stream must wait for a reused block's pending work",
            ),
            (
                NextUse::ThirdStream,
                "a reused block must carry its pending work",
            ),
        ] {
            let successors = reuse(subject, &streams, free_on_stream, next_use)?;
            for block in &successors {
                block
                    .verify(&streams[1])
                    .map_err(|error| error.context(advice))?;
            }
            subject.retire(successors, &streams[1])?;
        }
    }
    let split = "each part of a block that is split must keep its pending work";
    let joined = "blocks that are joined must merge their pending work";
    for (freed, late, size, advice) in [
        (&[SIZE][..], 0, SIZE / 4, split),
        (&[SIZE / 2; 2], 0, SIZE, joined),
        (&[SIZE / 2; 2], 1, SIZE, joined),
    ] {
        let successors = reuse_in_another_size(subject, &streams, (freed, late), size)?;
        (subject.retire(successors, &streams[1])).map_err(|error| error.context(advice))?;
    }
    Ok(())
}

/// Queues a write to `buffer` that happens as late as possible.
fn write_late<K: Kind>(buffer: &mut Buffer<u8, K>, stream: &Stream) -> Result<()> {
    if !stream.context().driver().is_simulated() {
        stream.host_function(|| std::thread::sleep(DELAY))?;
    }
    stream.fill(buffer, 1)
}

/// Frees blocks of the sizes `freed`, of which one has a late write, and gives successors of `size`.
fn reuse_in_another_size<K: Kind>(
    subject: &Subject<K>,
    [first, second, third]: &[Stream; 3],
    (freed, late): (&[usize], usize),
    size: usize,
) -> Result<Vec<Marked<K>>> {
    let buffers = freed.iter().enumerate().map(|(number, &size)| {
        subject.buffer(if number == late { first } else { second }, size, 1)
    });
    let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
    write_late(&mut buffers[late], first)?;
    (buffers.into_iter()).try_for_each(|buffer| subject.free(buffer, None))?;

    // One stream that rightly waits would hide the fault from its later blocks, so they go to another.
    let mut successors = vec![subject.marked(second, size, 2)?];
    for _ in 1..SUCCESSORS {
        successors.push(subject.marked(third, size, 2)?);
    }
    ([third, second, first].into_iter()).try_for_each(Stream::synchronize)?;
    Ok(successors)
}

fn reuse<K: Kind>(
    subject: &Subject<K>,
    [first, second, third]: &[Stream; 3],
    free_on_stream: bool,
    next_use: NextUse,
) -> Result<Vec<Marked<K>>> {
    let context = subject.context();
    let mut buffer = subject.buffer(first, SIZE, 1)?;
    write_late(&mut buffer, first)?;
    subject.free(buffer, free_on_stream.then_some(first))?;

    // Such memory must be attached before use, which an untracked view would skip.
    let needs_tracking = same_kind::<K, Managed>()
        && !context
            .capabilities()
            .contains(Capabilities::CONCURRENT_MANAGED_ACCESS);
    let writer = if next_use == NextUse::ThirdStream {
        third
    } else {
        second
    };
    let mut successors = Vec::new();
    for _ in 0..SUCCESSORS {
        let mut buffer = subject.buffer(second, SIZE, 1)?;
        if next_use == NextUse::ThirdStream || needs_tracking {
            writer.fill(&mut buffer, 2)?;
        } else {
            // SAFETY: the allocator promises that this stream follows all earlier use, and the
            // stream is waited for before anything else touches or frees the buffer.
            writer.fill(unsafe { buffer.view_mut().untracked() }, 2)?;
            if let Err(error) = writer.synchronize() {
                // The error may pass. Without a wait that succeeds, the buffer cannot be freed.
                if writer.synchronize().is_err() {
                    std::mem::forget(buffer);
                }
                return Err(error);
            }
        }
        successors.push(Marked { buffer, mark: 2 });
    }
    writer.synchronize()?;
    first.synchronize()?;
    Ok(successors)
}

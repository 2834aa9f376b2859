//! The usage record: no use is lost when threads share one piece of memory.

use super::{bytes, check, streams, together};
use crate::memory::{View, pinned};
use crate::track::Held;

#[test]
fn a_write_follows_readers_on_two_threads() {
    check(|context, _| {
        let [left, right] = streams(context);
        let (mut source, mut first, mut second) = (bytes(&left)?, bytes(&left)?, bytes(&right)?);
        together(
            || left.copy(&mut first, &source),
            || right.copy(&mut second, &source),
        )?;
        context.stream()?.fill(&mut source, 1)
    });
}

#[test]
fn the_host_follows_writers_of_two_halves() {
    check(|context, gpu| {
        let ([left, right], mut host) = (streams(context), pinned::alloc::<u8>(context, 2)?);
        let (front, back) = host.view_mut().split_at(1);
        together(|| left.fill(front, 1), || right.fill(back, 2))?;
        gpu.host_touches(host.read()?, false);
        Ok(())
    });
}

#[test]
fn a_late_stamp_does_not_replace_a_later_one_of_its_stream() {
    check(|context, gpu| {
        let (stream, mut host) = (context.stream()?, pinned::alloc::<u8>(context, 2)?);
        let (mut first, mut second) = (bytes(&stream)?, bytes(&stream)?);
        together(
            || stream.copy(&mut first, &host),
            || stream.copy(&mut second, &host),
        )?;
        gpu.host_touches(host.write()?, true);
        Ok(())
    });
}

#[test]
fn the_host_reads_beside_a_stream_and_writes_after_it() {
    check(|context, gpu| {
        let ([writer, reader], mut host) = (streams(context), pinned::alloc::<u8>(context, 2)?);
        let mut data = bytes(&reader)?;
        writer.fill(&mut host, 1)?;
        together(
            || reader.copy(&mut data, &host),
            || host.read().map(|slice| gpu.host_touches(slice, false)),
        )?;
        gpu.host_touches(host.write()?, true);
        Ok(())
    });
}

#[test]
fn the_last_of_two_holders_frees_once_and_after_both() {
    check(|context, _| {
        let [left, right] = streams(context);
        let (source, mut first, mut second) = (bytes(&left)?, bytes(&left)?, bytes(&right)?);
        let held = Held::new(source.view().region)?;
        let (first, second, left, right) = (&mut first, &mut second, &left, &right);
        together(
            move || left.copy(first, &source),
            // SAFETY: the region is the buffer's two bytes, which both threads only read.
            move || right.copy(second, unsafe { View::<u8>::new(held.region(), 2) }),
        )
    });
}

//! Running out of memory, and getting it all back.

use super::super::same_kind;
use super::subject::{Marked, Subject};
use super::{Gauge, Outcome, layout, violation};
use crate::memory::{Kind, Managed};
use crate::{ErrorKind, Result, Stream};

/// A GPU never refuses managed memory, and pages the host to a halt instead.
const MOST_MANAGED: usize = 16 << 20;
/// How many blocks fill the limit.
const PARTS: usize = 32;

/// The limit, if it may be reached.
fn reachable<K: Kind>(subject: &Subject<K>, limit: Option<usize>) -> Result<usize, &'static str> {
    let is_risky = same_kind::<K, Managed>() && !subject.context().driver().is_simulated();
    match limit {
        None => Err("no size limit was declared"),
        Some(limit) if is_risky && limit > MOST_MANAGED => {
            Err("the limit is above 16 MiB of managed memory")
        }
        Some(limit) => Ok(limit),
    }
}

/// Allocates equal blocks until one is refused.
fn fill<K: Kind>(subject: &Subject<K>, stream: &Stream, limit: usize) -> Result<Vec<Marked<K>>> {
    let size = (limit / PARTS).max(1);
    let mut live = Vec::new();
    loop {
        match subject.marked(stream, size, live.len() as u8) {
            Ok(block) => live.push(block),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(live),
            Err(error) => return Err(error.context("the error at the limit must be `OutOfMemory`")),
        }
        if live.len().saturating_mul(size) > limit {
            return Err(violation(format_args!(
                "{} blocks of {size} bytes were allocated, which is above the limit of {limit}",
                live.len()
            )));
        }
    }
}

/// As [`fill`], after a request for the whole limit has made the allocator give back what it can.
/// The unusable ends of its old slabs would otherwise look like a leak.
fn refill<K: Kind>(subject: &Subject<K>, stream: &Stream, limit: usize) -> Result<Vec<Marked<K>>> {
    match subject.buffer(stream, limit, 1) {
        Ok(whole) => subject.free(whole, None)?,
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
        Err(error) => return Err(error),
    }
    fill(subject, stream, limit)
}

pub(super) fn out_of_memory<K: Kind>(
    subject: &Subject<K>,
    limit: Option<usize>,
) -> Result<Outcome> {
    let limit = match reachable(subject, limit) {
        Ok(limit) => limit,
        Err(reason) => return Ok(Outcome::Skipped(reason)),
    };
    let (first, second) = (subject.context().stream()?, subject.context().stream()?);
    let live = fill(subject, &first, limit)?;
    let size = live.first().map(|block| block.buffer.len());
    let size = size.ok_or_else(|| {
        violation(format_args!(
            "not even 1/{PARTS} of the limit could be allocated"
        ))
    })?;
    subject.retire(live, &first)?;
    first.synchronize()?;
    // Another size, so that the freed blocks must be joined or given back.
    let again = subject.marked(&second, 2 * size, 1);
    let what = "a block of twice the size, after everything was freed on another stream, which needs freed \
                blocks to be joined or given back";
    let again = again.map_err(|error| error.context(what))?;
    subject.retire([again], &second)?;
    Ok(Outcome::Passed)
}

pub(super) fn no_leak<K: Kind>(
    subject: &Subject<K>,
    limit: Option<usize>,
    gauge: Option<&Gauge>,
) -> Result<Outcome> {
    let limit = reachable(subject, limit).ok();
    if limit.is_none() && gauge.is_none() {
        return Ok(Outcome::Skipped(
            "there is neither a gauge nor a size limit that may be reached",
        ));
    }
    let context = subject.context();
    let stream = context.stream()?;
    // Each measurement follows the same work, so that caches are equally warm.
    let work_and_measure = || -> Result<(usize, usize)> {
        layout::no_overlap(subject)?;
        context.synchronize()?;
        let live = limit.map_or(Ok(Vec::new()), |limit| refill(subject, &stream, limit))?;
        let room = live.iter().map(|block| block.buffer.len()).sum();
        subject.retire(live, &stream)?;
        context.synchronize()?;
        Ok((room, gauge.map_or(Ok(0), |gauge| gauge())?))
    };
    let (room, _) = work_and_measure()?;
    let (second_room, _) = work_and_measure()?;
    let (third_room, bytes) = work_and_measure()?;
    let (room_after, bytes_after) = work_and_measure()?;
    // Slabs of other sizes can cost a block or two once; a leak costs more each time.
    let keeps_shrinking = room > second_room && second_room > third_room && third_room > room_after;
    if limit.is_some() && (keeps_shrinking || room_after <= room / 2) {
        return Err(violation(format_args!(
            "{room} bytes could be allocated at first, and {room_after} after everything was freed"
        )));
    }
    if bytes_after > bytes {
        return Err(violation(format_args!(
            "the gauge rose from {bytes} to {bytes_after} bytes over work that freed all it allocated"
        )));
    }
    Ok(Outcome::Passed)
}

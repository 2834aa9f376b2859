//! The access log against a list that forgets nothing, and the check of declared uses.

use super::ranges::overlap;
use super::{Access, User};
use crate::memory::{Buffer, device};
use crate::sim::{FaultKind, Profile, Simulator};
use crate::sync::lock;
use crate::{Driver, Fence, Pending, Result, Stream};
use proptest::prelude::*;
use std::ops::Range;

const LEN: usize = 200;

/// Some bytes, whether they are written, and when that is over.
type Use = (Range<usize>, bool, Fence);

fn rig(len: usize) -> Result<(Simulator, [Stream; 4], Buffer<u8>)> {
    let simulator = Simulator::new(Profile::default());
    let gpu = Driver::simulated(&simulator)?.device(0)?;
    let streams = std::array::from_fn(|_| gpu.stream().unwrap());
    Ok((simulator, streams, device::alloc(&gpu, len)?))
}

fn range() -> impl Strategy<Value = Range<usize>> {
    let len = prop_oneof![4 => 1..6_usize, 1 => 1..LEN];
    (0..LEN, len).prop_map(|(start, len)| start..LEN.min(start + len))
}

fn conflicts(buffer: &Buffer<u8>, range: &Range<usize>, writes: bool) -> Pending {
    let memory = buffer.view().region.memory;
    memory.change_log(|log| log.conflicts(range, writes, User::Outside, None))
}

fn log_len(buffer: &Buffer<u8>) -> usize {
    lock(&buffer.view().region.memory.log).len()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_use_waits_for_all_of_its_conflicts_and_for_nothing_else(
        steps in prop::collection::vec((0..4_usize, range(), any::<bool>(), 0..40_u8), 1..150),
    ) {
        let (simulator, streams, mut buffer) = rig(LEN)?;
        let mut uses: Vec<Use> = Vec::new();
        // For each use, the fences that it followed. A stream remembers only its latest waits.
        let mut followed: Vec<Pending> = Vec::new();
        for (stream, range, writes, extra) in steps {
            let found = conflicts(&buffer, &range, writes);
            let is_conflict = |(old, wrote, _): &&Use| (writes || *wrote) && overlap(old, &range);
            let all = Vec::from_iter(uses.iter().filter(is_conflict));
            for fence in found.fences() {
                prop_assert!(all.iter().any(|(.., other)| other == fence));
            }
            // A use is over too if one that followed it is, though its own fence may not know.
            let mut over = found.clone();
            let is_over = |over: &Pending, fence: Fence| {
                fence.has_passed() || over.fences().iter().any(|later| later.covers(fence))
            };
            for ((.., fence), earlier) in uses.iter().zip(&followed).rev() {
                if is_over(&over, *fence) {
                    over.merge(earlier);
                }
            }
            // What came before the last write of a byte is behind that write.
            for byte in range.clone() {
                for (_, wrote, fence) in all.iter().rev().filter(|(old, ..)| old.contains(&byte)) {
                    prop_assert!(is_over(&over, *fence));
                    if *wrote {
                        break;
                    }
                }
            }
            let stream = &streams[stream];
            let fence = stream.enqueue(|q| {
                match writes {
                    true => q.write(buffer.slice_mut(range.clone())).map(drop),
                    false => q.read(buffer.slice(range.clone())).map(drop),
                }?;
                Ok(q.seal())
            })?;
            let earlier = uses.iter().map(|&(.., earlier)| earlier);
            followed.push(earlier.filter(|&earlier| fence.covers(earlier)).collect());
            uses.push((range, writes, fence));
            match extra {
                0 => stream.synchronize()?,
                1..10 => drop(stream.record()?),
                _ => {}
            }
        }
        prop_assert!(simulator.faults().is_empty());
    }
}

#[test]
fn the_log_stays_bounded_though_nobody_waits() -> Result<()> {
    for writes in [false, true] {
        let (_simulator, streams, mut buffer) = rig(200_000)?;
        let mut longest = 0;
        for (at, stream) in (0..buffer.len()).step_by(2).zip(streams.iter().cycle()) {
            stream.enqueue(|q| match writes {
                true => q.write(buffer.slice_mut(at..=at)).map(drop),
                false => q.read(buffer.slice(at..=at)).map(drop),
            })?;
            longest = longest.max(log_len(&buffer));
        }
        assert!((1000..10_000).contains(&longest), "{longest} uses");
    }
    Ok(())
}

#[test]
fn a_call_that_leaves_what_it_declared_is_reported_without_a_race() -> Result<()> {
    for (access, bytes) in [(Access::Write, 9), (Access::Read, 8)] {
        let (simulator, [stream, ..], buffer) = rig(16)?;
        stream.submit(|q| {
            let address = q.access(buffer.slice(..8).region, access)?;
            // SAFETY: the bytes are within the buffer, which nothing else uses.
            q.call(|driver, raw| unsafe { driver.memset_d8_async(address, 0, bytes, raw) })
        })?;
        let kinds = Vec::from_iter(simulator.faults().iter().map(|fault| fault.kind()));
        assert_eq!(kinds, [FaultKind::Undeclared]);
    }
    Ok(())
}

//! The host memory that the allocator's own records take.

use crate::support::simulated;
use crate::{Random, defaults, give, take, with_each_source};
use cudamem::sim::Profile;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    /// What this thread has allocated on the host, less what it has freed.
    static HOST_BYTES: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static COUNTING: Counting = Counting;

// SAFETY: each call goes to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HOST_BYTES.set(HOST_BYTES.get() + layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HOST_BYTES.set(HOST_BYTES.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn neither_records_nor_held_memory_grow_over_a_hundred_replays() {
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults(), |allocator| {
            let replay = || {
                let (mut random, mut live) = (Random(1), Vec::new());
                for _ in 0..1000 {
                    if live.is_empty() || random.below(100) < 55 {
                        live.push(take(&allocator, &stream, random.size(22))?);
                    } else {
                        give(
                            &allocator,
                            &stream,
                            live.swap_remove(random.below(live.len())),
                        )?;
                    }
                }
                (live.into_iter()).try_for_each(|block| give(&allocator, &stream, block))?;
                simulator.clear_calls();
                Ok::<_, cudamem::Error>((HOST_BYTES.get(), allocator.statistics().held()))
            };
            // The first replays settle which slab a block falls in.
            (0..3).try_for_each(|_| replay().map(drop))?;
            let settled = replay()?;
            for _ in 0..100 {
                assert_eq!(replay()?, settled);
            }
            Ok(())
        })
    });
}

#[test]
fn records_do_not_grow_with_streams_that_have_ended() {
    simulated(Profile::default(), |gpu, simulator| {
        with_each_source(gpu, &defaults(), |allocator| {
            let (mut random, mut live) = (Random(1), Vec::new());
            let mut requests = |count| {
                for _ in 0..count {
                    let stream = gpu.stream();
                    drop(allocator.alloc::<u8>(&stream, random.size(21))?);
                    stream.synchronize()?;
                    live.push(stream);
                    if live.len() > 8 {
                        live.swap_remove(random.below(8));
                    }
                    simulator.clear_calls();
                }
                Ok::<_, cudamem::Error>(HOST_BYTES.get())
            };
            let (start, early, late) = (requests(0)?, requests(1000)?, requests(4000)?);
            assert!(
                early - start < 400 << 10 && late - early < 100 << 10,
                "{start} {early} {late}"
            );
            Ok(())
        })
    });
}

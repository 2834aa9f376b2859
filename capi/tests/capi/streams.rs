//! Reuse across streams, some of which are gone.

use crate::support::{Gate, Gpu, calls_of, on_gpu, simulated};
use crate::work::{SIZE, borrow, fill};
use crate::{Pool, ok};
use cudamem::sim::Profile;
use cudamem::{Result, Stream};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::mpsc;

/// `first` gets a block and a held-up stream. What it queues there must not overwrite the next owner's bytes.
fn next_owner_waits(
    gpu: &Gpu,
    first: impl FnOnce(&Pool, Stream, &Stream) -> Result<*mut c_void>,
) -> Result<()> {
    let (pool, [slow, next]) = (Pool::limited(&gpu.device, SIZE)?, gpu.streams());
    let gate = Gate::on(gpu, &slow)?;
    gate.opening_during(|| {
        let freed = first(&pool, slow, &next)?;
        let block = pool.allocate(SIZE, next.as_raw());
        assert_eq!(block, freed);
        fill(&next, block, 2)?;
        gpu.device.synchronize()?;
        assert_eq!(next.to_vec(&borrow(&next, block)?)?, [2; 64]);
        ok(pool.free(block));
        Ok(())
    })
}

fn freed_after_its_stream_is_destroyed(gpu: &Gpu) -> Result<()> {
    next_owner_waits(gpu, |pool, slow, _| {
        let block = pool.allocate(SIZE, slow.as_raw());
        fill(&slow, block, 1)?;
        drop(slow);
        ok(pool.free(block));
        Ok(block)
    })
}

#[test]
fn a_block_freed_after_its_stream_is_destroyed_is_reused_after_that_work() {
    on_gpu(freed_after_its_stream_is_destroyed);
    let older =
        [(11, 0), (12, 0)].map(|(major, minor)| Profile::default().driver_version(major, minor));
    for profile in older
        .into_iter()
        .chain([Profile::vgpu(), Profile::jetson()])
    {
        simulated(profile, |gpu, _| freed_after_its_stream_is_destroyed(gpu));
    }
}

#[test]
fn a_free_follows_work_queued_after_a_recorded_use() {
    on_gpu(|gpu| {
        next_owner_waits(gpu, |pool, slow, next| {
            let block = pool.allocate(SIZE, next.as_raw());
            for _ in 0..2 {
                ok(pool.record_use(block, slow.as_raw()));
            }
            fill(&slow, block, 1)?;
            drop(slow);
            ok(pool.free(block));
            Ok(block)
        })
    });
}

#[test]
fn a_free_follows_each_of_three_streams() {
    simulated(Profile::default(), |gpu, _| {
        let (pool, [first, second]) = (Pool::limited(&gpu.device, SIZE)?, gpu.streams());
        let legacy = first.context().legacy_stream()?;
        let users = [&first, &second, &*legacy];
        for (slow, next) in users.iter().flat_map(|slow| users.map(|next| (slow, next))) {
            let block = pool.allocate(SIZE, first.as_raw());
            for user in &users[1..] {
                ok(pool.record_use(block, user.as_raw()));
            }
            fill(slow, block, 1)?;
            ok(pool.free(block));
            assert_eq!(pool.allocate(SIZE, next.as_raw()), block);
            fill(next, block, 2)?;
            gpu.device.synchronize()?;
            assert_eq!(next.to_vec(&borrow(next, block)?)?, [2; 64]);
            ok(pool.free(block));
        }
        Ok(())
    });
}

#[test]
fn threads_that_use_the_per_thread_handle_at_once_are_ordered_on_reuse() {
    simulated(Profile::default(), |gpu, _| {
        let pool = &Pool::limited(&gpu.device, 2 * SIZE)?;
        let context = gpu.device.primary_context()?;
        let stream = context.per_thread_stream()?;
        std::thread::scope(|scope| {
            let (allocated, has_allocated) = mpsc::channel();
            let (go_on, may_go_on) = mpsc::channel();
            let other = scope.spawn(move || -> Result<()> {
                let stream = context.per_thread_stream()?;
                let block = pool.allocate(SIZE, stream.as_raw());
                allocated.send(block.addr()).unwrap();
                may_go_on.recv().unwrap();
                fill(&stream, block, 1)?;
                ok(pool.free(block));
                Ok(())
            });
            let freed = has_allocated.recv().unwrap();
            let kept = pool.allocate(SIZE, stream.as_raw());
            go_on.send(()).unwrap();
            other.join().unwrap()?;
            let block = pool.allocate(SIZE, stream.as_raw());
            assert_eq!(block.addr(), freed);
            fill(&stream, block, 2)?;
            context.synchronize()?;
            assert_eq!(stream.to_vec(&borrow(&stream, block)?)?, [2; 64]);
            ok(pool.free(block));
            ok(pool.free(kept));
            Ok(())
        })
    });
}

#[test]
fn the_per_thread_handle_is_another_stream_on_each_thread() {
    on_gpu(|gpu| {
        let pool = Pool::limited(&gpu.device, SIZE)?;
        let context = gpu.device.primary_context()?;
        let use_once = |value: u8, check: bool| -> Result<()> {
            let stream = context.per_thread_stream()?;
            let block = pool.allocate(SIZE, stream.as_raw());
            fill(&stream, block, value)?;
            if check {
                context.synchronize()?;
                assert_eq!(stream.to_vec(&borrow(&stream, block)?)?, [value; 64]);
            }
            ok(pool.free(block));
            Ok(())
        };
        use_once(1, false)?;
        for value in 2..6 {
            std::thread::scope(|scope| scope.spawn(|| use_once(value, false)).join().unwrap())?;
        }
        use_once(6, true)
    });
}

#[test]
fn rust_reuses_what_c_freed() {
    on_gpu(|gpu| {
        let (pool, [stream]) = (Pool::limited(&gpu.device, SIZE)?, gpu.streams());
        let legacy = stream.context().legacy_stream()?;
        let block = pool.allocate(SIZE, null_mut());
        fill(&legacy, block, 1)?;
        ok(pool.free(block));
        let mut buffer = pool.0.pool().alloc::<u8>(&stream, SIZE)?;
        assert_eq!(buffer.as_raw(), block.addr() as u64);
        stream.fill(&mut buffer, 2)?;
        gpu.device.synchronize()?;
        assert_eq!(stream.to_vec(buffer.slice(..64))?, [2; 64]);
        Ok(())
    });
}

#[test]
fn threads_free_each_others_blocks() {
    on_gpu(|gpu| {
        let (pool, passed) = (Pool::new(&gpu.device)?, std::sync::Mutex::new(Vec::new()));
        let work = |value: u8| -> Result<()> {
            for size in 1..40 {
                let stream = gpu.stream();
                let block = pool.allocate(size * 1000, stream.as_raw());
                fill(&stream, block, value)?;
                let older = std::mem::replace(&mut *passed.lock().unwrap(), vec![block.addr()]);
                for address in older {
                    ok(pool.free(std::ptr::without_provenance_mut(address)));
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads = [1, 2, 3, 4].map(|value| scope.spawn(move || work(value)));
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())
        })?;
        ok(pool.free(std::ptr::without_provenance_mut(passed.lock().unwrap()[0])));
        assert_eq!(pool.0.pool().statistics().used(), 0);
        Ok(())
    });
}

#[test]
fn a_warm_allocation_queues_nothing_and_a_free_makes_no_call() {
    simulated(Profile::default(), |gpu, simulator| {
        let (pool, [stream]) = (Pool::new(&gpu.device)?, gpu.streams());
        let pair = || {
            ok(pool.free(pool.allocate(4096, stream.as_raw())));
            Ok(())
        };
        pair()?;
        assert_eq!(
            calls_of(simulator, pair),
            ["cuStreamIsCapturing", "cuStreamGetId"]
        );
        Ok(())
    });
}

//! Running out of memory or addresses, failing calls, and times at which nothing may be allocated.

use crate::support::{Gate, Gpu, MIB, calls_of, fails, on_gpu, simulated};
use crate::{defaults, with_each_source};
use cudamem::allocator::SubAllocator;
use cudamem::allocator::adaptor::{Limited, OnOutOfMemory};
use cudamem::memory::{Kind, device};
use cudamem::sim::Profile;
use cudamem::{ErrorKind, Result};
use std::sync::{Arc, Barrier, Mutex};

#[test]
fn scattered_free_memory_is_given_back_to_make_room() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let options = defaults().size_limit(16 * MIB).growth(2 * MIB);
        with_each_source(gpu, &options, |allocator| {
            let buffers = (0..8).map(|_| allocator.alloc::<u8>(&stream, 2 * MIB));
            let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
            buffers
                .iter_mut()
                .try_for_each(|buffer| stream.fill(buffer, 1))?;
            let kept: Vec<_> = buffers.into_iter().step_by(2).collect();
            stream.fill(&mut allocator.alloc::<u8>(&stream, 8 * MIB)?, 2)?;
            assert_eq!(allocator.statistics().peak_held(), 16 * MIB);
            let mut first = [0];
            stream.download(&mut first, kept[3].slice(..1))?;
            assert_eq!(first, [1]);
            Ok(())
        })
    });
}

#[test]
fn the_error_shows_the_requested_used_and_held_bytes() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults().size_limit(4 * MIB), |allocator| {
            let _small = allocator.alloc::<u8>(&stream, 1024)?;
            for bytes in [4 * MIB, 1 << 42, isize::MAX as usize] {
                let error = fails(
                    ErrorKind::OutOfMemory,
                    allocator.alloc::<u8>(&stream, bytes),
                );
                let figures = format!(
                    "{bytes} bytes requested, with 1024 bytes used and 2097152 bytes held, and its largest free block has 2096128"
                );
                assert!(error.to_string().contains(&figures), "{error}");
            }
            allocator.alloc::<u8>(&stream, 2 * MIB).map(drop)
        })
    });
}

#[test]
fn a_limit_below_a_page_can_be_used_in_full() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let allocator = SubAllocator::new(&gpu.device, &defaults().size_limit(4096))?;
        let _all = allocator.alloc::<u8>(&stream, 4096)?;
        fails(ErrorKind::OutOfMemory, allocator.alloc::<u8>(&stream, 1));
        let too_much = defaults().size_limit(4096).preallocate(8192);
        fails(
            ErrorKind::OutOfMemory,
            SubAllocator::new(&gpu.device, &too_much),
        );
        Ok(())
    });
}

#[test]
fn a_full_device_gets_a_smaller_growth_and_then_an_error() {
    simulated(Profile::default().memory(64 * MIB), |gpu, _| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults().growth(128 * MIB), |allocator| {
            let _most = allocator.alloc::<u8>(&stream, 40 * MIB)?;
            fails(
                ErrorKind::OutOfMemory,
                allocator.alloc::<u8>(&stream, 40 * MIB),
            );
            assert_eq!(allocator.statistics().held(), 40 * MIB);
            Ok(())
        })
    });
}

#[test]
fn a_growth_that_fails_at_any_step_leaves_the_old_memory_as_it_was() {
    for step in ["cuMemCreate", "cuMemMap", "cuMemSetAccess"] {
        simulated(Profile::default(), |gpu, simulator| {
            let (stream, allocator) = (gpu.stream(), SubAllocator::new(&gpu.device, &defaults())?);
            let mut old = allocator.alloc::<u8>(&stream, MIB)?;
            let before = (allocator.statistics(), simulator.allocated_bytes());
            simulator.fail_call(step, 999);
            fails(ErrorKind::Other, allocator.alloc::<u8>(&stream, 40 * MIB));
            assert_eq!(
                (allocator.statistics(), simulator.allocated_bytes()),
                before
            );
            stream.fill(&mut old, 1)?;
            stream.fill(
                allocator
                    .alloc::<u8>(&stream, 40 * MIB)?
                    .slice_mut(..2 * MIB),
                1,
            )
        });
    }
}

#[test]
fn memory_that_a_trim_fails_to_give_back_stays_usable() {
    simulated(Profile::default(), |gpu, simulator| {
        let (stream, allocator) = (gpu.stream(), SubAllocator::new(&gpu.device, &defaults())?);
        stream.fill(&mut allocator.alloc::<u8>(&stream, MIB)?, 1)?;
        simulator.fail_call("cuMemUnmap", 999);
        fails(ErrorKind::Other, allocator.trim());
        stream.fill(&mut allocator.alloc::<u8>(&stream, MIB)?, 2)?;
        assert_eq!(allocator.statistics().peak_held(), 2 * MIB);
        Ok(())
    });
}

#[test]
fn in_a_capture_a_full_allocator_refuses_and_the_capture_goes_on() {
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults().size_limit(4 * MIB), |allocator| {
            let mut kept = allocator.alloc::<u32>(&stream, 16)?;
            stream.fill(&mut allocator.alloc::<u8>(&stream, 2 * MIB)?, 1)?;
            let graph = stream.capture(|captured| {
                fails(
                    ErrorKind::OutOfMemory,
                    allocator.alloc::<u8>(captured, 4 * MIB),
                );
                let calls = calls_of(simulator, || {
                    fails(ErrorKind::Capture, crate::take(&allocator, captured, 1));
                    Ok(())
                });
                assert_eq!(calls, [""; 0]);
                captured.fill(&mut kept, 7)
            })?;
            drop(kept);
            assert_eq!(
                allocator.statistics().used(),
                256,
                "the graph keeps its memory"
            );
            drop(graph);
            assert_eq!(allocator.statistics().used(), 0);
            Ok(())
        })
    });
}

#[test]
fn a_capture_survives_growth_and_trims_for_other_streams() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut target = device::alloc::<u32>(&gpu.device, 16)?;
        let allocator = SubAllocator::new(&gpu.device, &defaults())?;
        _ = stream.capture(|captured| {
            stream.fill(&mut allocator.alloc::<u8>(&stream, MIB)?, 1)?;
            allocator.trim()?;
            captured.fill(&mut target, 7)
        })?;
        assert_eq!(allocator.statistics().held(), 0);
        Ok(())
    });
}

#[test]
fn a_host_function_cannot_trim_but_may_drop_the_last_handle() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults(), |allocator| {
            stream.fill(&mut allocator.alloc::<u8>(&stream, MIB)?, 1)?;
            let (sender, trimmed) = std::sync::mpsc::channel();
            stream.host_function(move || sender.send(allocator.trim()).unwrap())?;
            stream.synchronize()?;
            fails(ErrorKind::InHostFunction, trimmed.recv().unwrap());
            Ok(())
        })
    });
}

/// Four threads ask for far less than the limit at once, while the allocator grows or is trimmed.
fn none_is_refused<K: Kind>(gpu: &Gpu, make: impl Fn() -> Result<SubAllocator<K>>) -> Result<()> {
    let streams = gpu.streams::<4>();
    for round in 0..if gpu.driver.is_simulated() { 30 } else { 6 } {
        let (allocator, start) = (make()?, Barrier::new(5));
        std::thread::scope(|scope| {
            for stream in &streams {
                scope.spawn(|| {
                    start.wait();
                    drop(allocator.alloc::<u8>(stream, MIB).unwrap());
                });
            }
            start.wait();
            (0..round % 3).try_for_each(|_| allocator.trim())
        })?;
    }
    Ok(())
}

#[test]
fn memory_that_another_thread_is_getting_or_giving_back_is_waited_for() {
    let limit = || defaults().size_limit(8 * MIB);
    let settings = [
        limit(),
        limit().growth(8 * MIB),
        limit().preallocate(8 * MIB),
    ];
    on_gpu(|gpu| {
        settings.iter().try_for_each(|options| {
            none_is_refused(gpu, || SubAllocator::new(&gpu.device, options))?;
            none_is_refused(gpu, || SubAllocator::pinned(&gpu.device, options))
        })
    });
    simulated(Profile::jetson(), |gpu, _| {
        none_is_refused(gpu, || {
            SubAllocator::managed(&gpu.device, &defaults().size_limit(4 * MIB))
        })
    });
}

#[test]
fn a_request_succeeds_while_a_trim_waits_for_busy_memory() {
    on_gpu(|gpu| {
        let [held, free] = gpu.streams();
        with_each_source(gpu, &defaults().size_limit(64 * MIB), |allocator| {
            let mut large = allocator.alloc::<u8>(&held, 62 * MIB)?;
            let gate = Gate::on(gpu, &held)?;
            held.fill(large.slice_mut(..8), 1)?;
            drop(large);
            std::thread::scope(|scope| {
                let trim = scope.spawn(|| allocator.trim());
                std::thread::sleep(std::time::Duration::from_millis(10));
                let taken = allocator.alloc::<u8>(&free, 8 * MIB);
                gate.open();
                trim.join().unwrap().and(taken.map(drop))
            })
        })
    });
}

#[test]
fn an_upstream_may_trim_the_allocator_that_called_it() {
    simulated(Profile::default(), |gpu, _| {
        let (stream, outer) = (gpu.stream(), Arc::new(Mutex::new(None::<SubAllocator>)));
        let limited = Limited::new(device::DeviceAllocator::new(&gpu.device)?, 8 * MIB);
        let caller = outer.clone();
        let upstream = OnOutOfMemory::new(limited, move |shortage| {
            let allocator = caller.lock().unwrap().clone().unwrap();
            allocator.trim().is_ok() && shortage.retries() == 0
        });
        let allocator = SubAllocator::with_upstream(upstream, &defaults())?;
        *outer.lock().unwrap() = Some(allocator.clone());
        drop(allocator.alloc::<u8>(&stream, 6 * MIB)?);
        drop(allocator.alloc::<u8>(&stream, 8 * MIB)?);
        *outer.lock().unwrap() = None;
        Ok(())
    });
}

#[test]
fn a_slack_that_is_no_fraction_is_refused() {
    simulated(Profile::default(), |gpu, _| {
        for slack in [-0.1, f64::NAN, f64::INFINITY] {
            let options = defaults().slack(slack);
            fails(
                ErrorKind::InvalidArgument,
                SubAllocator::new(&gpu.device, &options),
            );
            fails(
                ErrorKind::InvalidArgument,
                SubAllocator::pinned(&gpu.device, &options),
            );
        }
        Ok(())
    });
}

#[test]
fn the_limit_can_be_raised_lowered_and_lifted() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults().size_limit(4 * MIB), |allocator| {
            let get = |bytes| allocator.alloc::<u8>(&stream, bytes);
            fails(ErrorKind::OutOfMemory, get(16 * MIB));
            allocator.set_size_limit(Some(16 * MIB));
            stream.fill(&mut get(16 * MIB)?, 1)?;

            allocator.set_size_limit(Some(2 * MIB));
            assert_eq!(allocator.size_limit(), Some(2 * MIB));
            drop(get(16 * MIB)?);
            allocator.trim()?;
            fails(ErrorKind::OutOfMemory, get(4 * MIB));

            allocator.set_size_limit(None);
            assert_eq!(allocator.size_limit(), None);
            stream.fill(&mut get(64 * MIB)?, 1)
        })
    });
}

#[test]
fn the_address_ranges_are_what_is_held_and_cover_each_block() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults(), |allocator| {
            let sizes = [100, 8 * MIB, 6 * MIB, 4 * MIB];
            let blocks = sizes.map(|size| crate::take(&allocator, &stream, size).unwrap());
            let [small, first, freed, last] = blocks;
            crate::give(&allocator, &stream, freed)?;
            allocator.trim()?;
            let ranges = allocator.address_ranges()?;
            let bytes: u64 = ranges.iter().map(|range| range.end - range.start).sum();
            assert_eq!(bytes as usize, allocator.statistics().held());
            assert!(ranges.is_sorted_by(|a, b| a.end < b.start));
            for block in [small, first, last] {
                let (start, end) = (block.address(), block.address() + block.size() as u64);
                assert!(ranges.iter().any(|it| it.start <= start && end <= it.end));
                crate::give(&allocator, &stream, block)?;
            }
            Ok(())
        })
    });
}

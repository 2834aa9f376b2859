//! Suspending and resuming.

use crate::defaults;
use crate::support::*;
use cudamem::allocator::SubAllocator;
use cudamem::allocator::adaptor::Counting;
use cudamem::memory::virtual_memory::Contents;
use cudamem::memory::{Buffer, device};
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind, Result};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

fn with_allocator(test: impl FnOnce(&Gpu, SubAllocator) -> Result<()>) {
    on_gpu_with(Capabilities::VIRTUAL_MEMORY, |gpu| {
        test(gpu, SubAllocator::new(&gpu.device, &defaults())?)
    });
}

#[test]
fn saved_contents_come_back_with_the_work_that_was_still_queued() {
    with_allocator(|gpu, allocator| {
        let (stream, values) = (gpu.stream(), ramp(10 * MIB));
        let (mut small, mut large) = (
            allocator.alloc::<u8>(&stream, 3)?,
            allocator.alloc::<f32>(&stream, values.len())?,
        );
        drop(allocator.alloc::<u8>(&stream, 128 * MIB)?);
        stream.upload(&mut large, &values)?;
        for mark in 1..=2 {
            // The second time, the pinned memory is there already.
            let gate = Gate::on(gpu, &stream)?;
            stream.fill(&mut small, mark)?;
            gate.opening_during(|| allocator.suspend(Contents::Saved))?;
            assert!(allocator.is_suspended() && allocator.statistics().held() == 0);
            allocator.suspend(Contents::Dropped)?;
            (0..2).try_for_each(|_| allocator.resume())?;
            assert!(stream.to_vec(&small)? == [mark; 3] && stream.to_vec(&large)? == values);
        }
        assert!(allocator.statistics().held() < 80 * MIB);
        Ok(())
    });
}

#[test]
fn every_use_meanwhile_is_an_error_and_no_fault() {
    with_allocator(|gpu, allocator| {
        let (stream, mut plain) = (gpu.stream(), device::zeros::<f32>(&gpu.device, 8)?);
        let mut buffer = Buffer::<f32>::zeros_in(Counting::new(allocator.clone()), &stream, 16)?;
        let (mut part, doomed) = (buffer.split_off(8)?, allocator.alloc::<u8>(&stream, 8)?);
        let graph = stream
            .capture(|s| s.copy(&mut plain, &part))?
            .instantiate()?;
        // SAFETY: the graph's memory is on the device, and no other thread has it.
        let launch = || unsafe { graph.launch(&stream) };
        launch()?;
        allocator.suspend(Contents::Dropped)?;
        drop(doomed);
        for outcome in [
            stream.fill(&mut buffer, 1.0),
            stream.upload(&mut part, &[1.0; 8]),
            stream.to_vec(&buffer).map(drop),
            gpu.kernels.scale(&stream, &mut plain, &part, 2.0),
            // SAFETY: nothing else uses the buffer.
            stream.fill(unsafe { buffer.view_mut().untracked() }, 1.0),
            stream.enqueue(|q| q.read(&buffer).map(drop)),
            stream.capture(|s| s.fill(&mut buffer, 1.0)).map(drop),
            launch(),
            allocator.alloc::<u8>(&stream, 8).map(drop),
            allocator.alloc::<u8>(&stream, 8 * MIB).map(drop),
        ] {
            fails(ErrorKind::Suspended, outcome);
        }
        allocator.trim()?;
        allocator.resume()?;
        stream.fill(&mut buffer, 1.0)?;
        assert_eq!(stream.to_vec(&buffer)?, [1.0; 8]);
        Ok(())
    });
}

#[test]
fn a_graph_of_fills_copies_and_kernels_replays_over_the_new_memory() {
    with_allocator(|gpu, allocator| {
        let stream = gpu.stream();
        let [mut first, mut second, mut third] =
            [(); 3].map(|()| allocator.alloc::<f32>(&stream, MIB).unwrap());
        let graph = stream.capture(|s| {
            s.fill(&mut first, 2.0)?;
            s.copy(&mut second, &first)?;
            s.copy_2d(first.view_mut().pitched(2, 2, 32)?, second.slice(..4))?;
            gpu.kernels.scale(s, third.slice_mut(..4), &second, 3.0)
        })?;
        let graph = graph.instantiate()?;
        for contents in [Contents::Dropped, Contents::Saved] {
            allocator.suspend(contents)?;
            allocator.resume()?;
            // SAFETY: the graph's memory is on the device, and no other thread has it.
            unsafe { graph.launch(&stream) }?;
            assert_eq!(
                (stream.get(&second, MIB - 1)?, stream.get(&third, 3)?),
                (2.0, 6.0)
            );
        }
        Ok(())
    });
}

#[test]
fn a_resume_without_room_loses_nothing_and_can_be_tried_again() {
    simulated(Profile::default().memory(128 * MIB), |gpu, simulator| {
        let (stream, allocator) = (gpu.stream(), SubAllocator::new(&gpu.device, &defaults())?);
        let mut weights = allocator.alloc::<u8>(&stream, 100 * MIB)?;
        stream.fill(&mut weights, 7)?;
        allocator.suspend(Contents::Saved)?;
        let neighbour = device::alloc::<u8>(&gpu.device, 64 * MIB)?;
        let before = simulator.allocated_bytes();
        fails(ErrorKind::OutOfMemory, allocator.resume());
        assert!(allocator.is_suspended() && simulator.allocated_bytes() == before);
        allocator.trim()?;
        drop(neighbour);
        allocator.resume()?;
        assert!(stream.to_vec(&weights)? == vec![7; 100 * MIB]);
        drop(weights);
        allocator.trim()?;
        assert_eq!(simulator.allocated_bytes(), 0);
        Ok(())
    });
}

#[test]
fn a_suspension_that_cannot_save_changes_nothing() {
    let profile = Profile::default().host_memory(MIB);
    simulated(profile.without_function("cuMemHostRegister"), |gpu, _| {
        let (stream, allocator) = (gpu.stream(), SubAllocator::new(&gpu.device, &defaults())?);
        let weights = allocator.zeros::<u8>(&stream, 4 * MIB)?;
        fails(ErrorKind::OutOfMemory, allocator.suspend(Contents::Saved));
        assert!(!allocator.is_suspended() && stream.get(&weights, 0)? == 0);
        Ok(())
    });
}

#[test]
fn slabs_and_closures_are_refused() {
    simulated(Profile::default().without_virtual_memory(), |gpu, _| {
        let allocator = SubAllocator::new(&gpu.device, &defaults())?;
        fails(ErrorKind::Unsupported, allocator.suspend(Contents::Dropped));
        allocator.resume()
    });
    with_allocator(|gpu, allocator| {
        let stream = gpu.stream();
        let buffer = allocator.alloc::<u8>(&stream, 8)?;
        let inside = stream.enqueue(|q| {
            q.read(&buffer)
                .and_then(|_| allocator.suspend(Contents::Dropped))
        });
        fails(ErrorKind::InUse, inside);
        Ok(())
    });
}

#[test]
fn threads_that_go_on_working_see_their_values_or_the_error() {
    with_allocator(|gpu, allocator| {
        let is_over = AtomicBool::new(false);
        let once = |stream: &cudamem::Stream| -> Result<()> {
            let input = allocator
                .alloc::<f32>(stream, 64)
                .and_then(|mut it| stream.fill(&mut it, 1.0).map(|()| it))?;
            let mut output = allocator.alloc::<f32>(stream, MIB / 2)?;
            gpu.kernels.scale(stream, &mut output, &input, 3.0)?;
            assert_eq!(stream.get(&output, 63)?, 3.0);
            Ok(())
        };
        let streams = gpu.streams::<3>();
        std::thread::scope(|scope| {
            for stream in &streams {
                scope.spawn(|| {
                    while !is_over.load(Relaxed) {
                        assert!(
                            once(stream)
                                .err()
                                .is_none_or(|error| error.kind() == ErrorKind::Suspended)
                        );
                        std::thread::yield_now();
                    }
                });
            }
            let slept = (0..20).try_for_each(|_| {
                std::thread::sleep(std::time::Duration::from_millis(2));
                allocator
                    .suspend(Contents::Saved)
                    .and_then(|()| allocator.resume())
            });
            is_over.store(true, Relaxed);
            slept
        })
    });
}

//! Streams whose owner may destroy them between calls.

use crate::support::{Gate, Gpu, calls_of, fails, on_gpu, on_gpu_with, simulated};
use cudamem::memory::{async_ops, device};
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind, LentStream, Result, Stream, Version};

fn follow(owner: &Stream) -> Result<LentStream> {
    // SAFETY: the stream is alive.
    unsafe { LentStream::new(owner.context(), owner.as_raw()) }
}

/// A fill on a stream that is then destroyed must come before a read on another.
fn reads_after_a_destroyed_stream(gpu: &Gpu) -> Result<()> {
    let [owner, reader] = gpu.streams();
    let mut data = device::from_slice(&reader, &[1_u32; 64])?;
    reader.synchronize()?;
    let lent = follow(&owner)?;
    let gate = Gate::new(gpu)?;
    let values = gate.opening_during(|| {
        gate.hold(&owner)?;
        // SAFETY: `owner` is alive.
        unsafe { lent.lend() }?.fill(&mut data, 2)?;
        drop(owner);
        reader.to_vec(&data)
    })?;
    assert_eq!(values, [2; 64]);
    Ok(())
}

#[test]
fn work_stays_ordered_after_the_owner_destroys_the_stream() {
    on_gpu(reads_after_a_destroyed_stream);
    for (major, minor) in [(11, 0), (12, 0), (12, 5)] {
        let profile = Profile::default().driver_version(major, minor);
        simulated(profile, |gpu, _| reads_after_a_destroyed_stream(gpu));
    }
}

#[test]
fn a_fence_taken_after_the_stream_is_gone_covers_its_work_without_blocking() {
    on_gpu(|gpu| {
        if gpu.driver.version() < Version::new(12, 5) {
            crate::support::skip("an older driver blocks instead");
            return Ok(());
        }
        let owner = gpu.stream();
        let lent = follow(&owner)?;
        let gate = Gate::on(gpu, &owner)?;
        drop(owner);
        let fence = lent.fence();
        drop(lent);
        assert!(!fence.is_done()?);
        gate.open();
        fence.wait()?;
        assert!(fence.has_passed());
        Ok(())
    });
}

#[test]
fn a_free_does_not_go_to_the_handle_after_its_loan() {
    on_gpu_with(Capabilities::MEMORY_POOLS, |gpu| {
        let owner = gpu.stream();
        let lent = follow(&owner)?;
        // SAFETY: `owner` is alive.
        let data = async_ops::alloc::<u8>(unsafe { lent.lend() }?, 64)?;
        drop(owner);
        let Some(simulator) = gpu.driver.simulator() else {
            return Ok(data.free()?);
        };
        let calls = calls_of(simulator, || Ok(data.free()?));
        let frees = calls.iter().filter(|&&call| call == "cuMemFreeAsync");
        assert_eq!(frees.count(), 1);
        Ok(())
    });
}

#[test]
fn the_next_stream_with_the_handle_follows_the_last_one() {
    on_gpu(|gpu| {
        let context = gpu.device.primary_context()?;
        let mut data = device::alloc::<u32>(context, 64)?;
        let handle = context.per_thread_stream()?.as_raw();
        // SAFETY: the per-thread handle is always alive.
        let lent = unsafe { LentStream::new(context, handle) }?;
        for value in 1..4 {
            // SAFETY: the threads take turns.
            let fill = || unsafe { lent.lend() }?.fill(&mut data, value);
            std::thread::scope(|scope| scope.spawn(fill).join().unwrap())?;
        }
        // SAFETY: the other threads have ended.
        assert_eq!(unsafe { lent.lend() }?.to_vec(&data)?, [3; 64]);
        Ok(())
    });
}

#[test]
fn lending_the_same_stream_again_asks_two_questions() {
    simulated(Profile::default(), |gpu, simulator| {
        let owner = gpu.stream();
        let lent = follow(&owner)?;
        // SAFETY: `owner` is alive.
        let calls = calls_of(simulator, || unsafe { lent.lend() }?.check_usable());
        assert_eq!(calls, ["cuStreamIsCapturing", "cuStreamGetId"]);
        Ok(())
    });
}

#[test]
fn a_stream_of_another_device_is_refused_and_one_in_capture_says_so() {
    simulated(Profile::default().devices(2), |gpu, _| {
        let other = gpu.driver.device(1)?.stream()?;
        // SAFETY: the stream is alive.
        let lent = unsafe { LentStream::new(gpu.device.primary_context()?, other.as_raw()) };
        fails(ErrorKind::InvalidArgument, lent);
        let graph = other.capture(|captured| {
            let lent = follow(captured)?;
            // SAFETY: the stream is alive.
            fails(ErrorKind::Capture, unsafe { lent.lend() }?.check_usable());
            Ok(())
        });
        graph.map(drop)
    });
}

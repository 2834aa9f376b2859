//! Pinned and managed memory.

use crate::defaults;
use crate::support::{Gate, Gpu, MIB, calls_of, fails, on_gpu, on_gpu_with, simulated};
use cudamem::allocator::SubAllocator;
use cudamem::memory::managed::{self, Attachment};
use cudamem::memory::{HostKind, device};
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind, Result};

/// Drops the source of an upload that is held up, then writes a new buffer. True if that had the
/// same memory.
fn reuses_a_dropped_source<K: HostKind>(gpu: &Gpu, allocator: &SubAllocator<K>) -> Result<bool> {
    const LEN: usize = MIB / 2;
    let stream = gpu.stream();
    let mut target = device::alloc::<u32>(&gpu.device, LEN)?;
    let mut source = allocator.alloc::<u32>(&stream, LEN)?;
    source.write()?.fill(1);
    let address = source.as_raw();
    let gate = Gate::on(gpu, &stream)?;
    stream.copy(&mut target, &source)?;
    drop(source);
    assert!(!stream.is_done()?, "dropping must not wait");
    let next = gate.opening_during(|| {
        let mut next = allocator.alloc::<u32>(&stream, LEN)?;
        next.write()?.fill(2);
        Ok::<_, cudamem::Error>(next)
    })?;
    let mut arrived = vec![0; LEN];
    stream.download(&mut arrived, &target)?;
    assert!(arrived.iter().all(|&value| value == 1));
    Ok(next.as_raw() == address)
}

#[test]
fn the_host_gets_new_memory_rather_than_a_block_with_a_copy_in_flight() {
    simulated(Profile::default(), |gpu, _| {
        assert!(!reuses_a_dropped_source(
            gpu,
            &SubAllocator::pinned(&gpu.device, &defaults())?
        )?);
        assert!(!reuses_a_dropped_source(
            gpu,
            &SubAllocator::managed(&gpu.device, &defaults())?
        )?);
        Ok(())
    });
}

#[test]
fn at_the_limit_the_host_waits_for_the_copy_from_a_pinned_block() {
    on_gpu(|gpu| {
        let allocator = SubAllocator::pinned(&gpu.device, &defaults().size_limit(2 * MIB))?;
        assert!(reuses_a_dropped_source(gpu, &allocator)?);
        Ok(())
    });
}

#[test]
fn at_the_limit_the_host_waits_for_the_copy_from_a_managed_block() {
    let test = |gpu: &Gpu| {
        let allocator = SubAllocator::managed(&gpu.device, &defaults().size_limit(2 * MIB))?;
        assert!(reuses_a_dropped_source(gpu, &allocator)?);
        Ok(())
    };
    on_gpu_with(Capabilities::MANAGED_MEMORY, test);
    simulated(Profile::jetson(), |gpu, _| test(gpu));
}

#[test]
fn pinned_memory_stays_bounded_with_the_host_far_ahead() {
    simulated(Profile::default(), |gpu, _| {
        let (stream, allocator) = (
            gpu.stream(),
            SubAllocator::pinned(&gpu.device, &defaults())?,
        );
        let mut target = device::alloc::<u8>(&gpu.device, 1)?;
        let _gate = Gate::on(gpu, &stream)?;
        for _ in 0..500 {
            stream.copy(&mut target, allocator.alloc::<u8>(&stream, MIB)?.slice(..1))?;
        }
        assert!((32 * MIB..=64 * MIB).contains(&allocator.statistics().peak_held()));
        Ok(())
    });
}

#[test]
fn a_pinned_block_whose_copy_is_over_is_reused_without_a_driver_call() {
    simulated(Profile::default(), |gpu, simulator| {
        let (stream, allocator) = (
            gpu.stream(),
            SubAllocator::pinned(&gpu.device, &defaults())?,
        );
        let mut target = device::alloc::<u8>(&gpu.device, 4 * MIB)?;
        stream.copy(&mut target, &allocator.alloc::<u8>(&stream, 4 * MIB)?)?;
        stream.synchronize()?;
        let reuse = || allocator.alloc::<u8>(&stream, 4 * MIB)?.write().map(drop);
        assert_eq!(calls_of(simulator, reuse), [""; 0]);
        Ok(())
    });
}

#[test]
fn without_concurrent_access_each_managed_block_is_a_whole_allocation() {
    simulated(Profile::jetson(), |gpu, simulator| {
        let (stream, allocator) = (
            gpu.stream(),
            SubAllocator::managed(&gpu.device, &defaults())?,
        );
        simulator.clear_calls();
        for _ in 0..3 {
            let mut on_device = allocator.alloc::<u32>(&stream, 100)?;
            let mut on_host = allocator.alloc::<u32>(&stream, 100)?;
            managed::attach(&mut on_device, Attachment::Stream, &stream)?;
            stream.fill(&mut on_device, 5)?;
            assert!(simulator.host_can_access(on_host.write()?.as_ptr().cast()));
            assert_eq!(on_device.read()?, [5; 100]);
        }
        assert_eq!(simulator.call_count("cuMemAllocManaged"), 2);
        allocator.trim()?;
        assert_eq!(allocator.statistics().held(), 0);
        Ok(())
    });
}

#[test]
fn whole_managed_blocks_are_given_back_before_memory_runs_out() {
    simulated(Profile::jetson(), |gpu, _| {
        let stream = gpu.stream();
        let allocator = SubAllocator::managed(&gpu.device, &defaults().size_limit(MIB))?;
        drop(allocator.alloc::<u8>(&stream, 1000)?);
        let _all = allocator.alloc::<u8>(&stream, MIB)?;
        fails(ErrorKind::OutOfMemory, allocator.alloc::<u8>(&stream, 1));
        Ok(())
    });
}

/// One staging buffer at a time, each a little longer than the last.
#[test]
fn outgrown_slabs_go_back_whether_or_not_their_copies_are_over() {
    fn check<K: HostKind>(gpu: &Gpu, allocator: SubAllocator<K>, waits: bool) -> Result<()> {
        let (streams, mut target) = (gpu.streams::<2>(), device::alloc::<u8>(&gpu.device, 8)?);
        for (size, stream) in (20..=48).step_by(4).zip(streams.iter().cycle()) {
            stream.copy(
                &mut target,
                allocator.alloc::<u8>(stream, size * MIB)?.slice(..8),
            )?;
            if waits {
                stream.synchronize()?;
            }
        }
        let held = allocator.statistics().peak_held();
        assert!(held <= if waits { 2 } else { 4 } * 48 * MIB, "{held}");
        Ok(())
    }
    for waits in [true, false] {
        simulated(Profile::default(), |gpu, _| {
            check(gpu, SubAllocator::pinned(&gpu.device, &defaults())?, waits)
        });
        simulated(Profile::jetson(), |gpu, _| {
            check(gpu, SubAllocator::managed(&gpu.device, &defaults())?, waits)
        });
    }
}

//! A logger is user code: it may panic at any line.

use crate::support::*;
use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
use cudamem::memory::{device, pinned};
use cudamem::sim::Profile;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `work` with a logger that panics at each line.
fn with_a_broken_logger(work: impl FnOnce()) {
    logger::set_broken(true);
    let _ = catch_unwind(AssertUnwindSafe(work));
    logger::set_broken(false);
}

#[test]
fn a_queued_copy_is_stamped_whatever_the_logger_does() {
    simulated(Profile::default(), |gpu, _| {
        let stream = gpu.stream();
        let mut source = device::alloc::<u32>(&stream, 16)?;
        let mut host = pinned::alloc::<u32>(&stream, 16)?;
        stream.fill(&mut source, 7)?;
        with_a_broken_logger(|| drop(stream.copy(&mut host, &source)));
        assert_stable(host.read()?, || stream.synchronize().unwrap());
        assert_eq!(host.read()?, [7; 16]);
        Ok(())
    });
}

#[test]
fn a_scope_still_waits_when_its_clean_up_logs() {
    simulated_unchecked(Profile::default(), |gpu, simulator| {
        let (streams, mut values) = (gpu.streams::<2>(), [0_u8; 64]);
        with_a_broken_logger(|| {
            let _ = pinned::register_scoped(&gpu.device, &mut values, Default::default(), |view| {
                let (front, back) = view.split_at(32);
                streams[0].fill(front, 1)?;
                streams[1].fill(back, 2)?;
                simulator.fail_call("cuEventRecord", OUT_OF_MEMORY);
                Ok(())
            });
        });
        assert_eq!(values, [[1; 32], [2; 32]].as_flattened());
        Ok(())
    });
}

#[test]
fn an_allocator_loses_no_block_to_the_logger() {
    simulated(Profile::default(), |gpu, _| {
        let streams = gpu.streams::<2>();
        let allocator = SubAllocator::new(&gpu.device, &SubAllocatorOptions::new())?;
        for (round, stream) in streams.iter().cycle().take(8).enumerate() {
            with_a_broken_logger(|| {
                let mut buffer = allocator.alloc::<u8>(stream, MIB << (round / 2)).unwrap();
                stream.fill(&mut buffer, 1).unwrap();
            });
        }
        assert_eq!(allocator.statistics().used(), 0);
        Ok(())
    });
}

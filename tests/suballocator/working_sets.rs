//! Streams keep what they keep using, and share what they do not.

use crate::support::*;
use crate::{defaults, with_each_source};
use cudamem::allocator::SubAllocator;
use cudamem::sim::Profile;
use cudamem::{Result, Stream};

fn use_once(allocator: &SubAllocator, stream: &Stream, bytes: usize) -> Result<()> {
    stream.fill(allocator.alloc::<u8>(stream, bytes)?.slice_mut(..256), 1)
}

#[test]
fn busy_streams_never_wait_for_each_other_whatever_their_number_and_size() {
    for (count, bytes) in [(8, 16 * MIB), (40, 4096), (40, MIB), (4, 300 * MIB)] {
        simulated(Profile::default(), |gpu, simulator| {
            let streams = Vec::from_iter((0..count).map(|_| gpu.stream()));
            with_each_source(gpu, &defaults(), |allocator| {
                let gate = Gate::new(gpu)?;
                streams.iter().try_for_each(|stream| gate.hold(stream))?;
                simulator.clear_calls();
                let mut turns = streams.iter().cycle().take(10 * count);
                turns.try_for_each(|stream| use_once(&allocator, stream, bytes))?;
                assert_eq!(simulator.call_count("cuStreamWaitEvent"), 0);
                assert!(allocator.statistics().held() <= count * bytes * 5 / 4 + 2 * MIB);
                Ok(())
            })
        });
    }
}

#[test]
fn idle_streams_in_turn_settle_into_making_no_driver_call() {
    for (count, bytes) in [(255, 64 << 10), (16, 16 * MIB)] {
        simulated(Profile::default(), |gpu, simulator| {
            let streams = Vec::from_iter((0..count).map(|_| gpu.stream()));
            let allocator = SubAllocator::new(&gpu.device, &defaults())?;
            let round = || {
                (streams.iter())
                    .try_for_each(|stream| allocator.alloc::<u8>(stream, bytes).map(drop))
            };
            (0..3).try_for_each(|_| round())?;
            assert_eq!(calls_of(simulator, round), [""; 0]);
            Ok(())
        });
    }
}

#[test]
fn a_large_working_set_passes_between_streams_that_take_turns() {
    on_gpu(|gpu| {
        let streams = gpu.streams::<3>();
        with_each_source(gpu, &defaults(), |allocator| {
            for stream in streams.iter().cycle().take(9) {
                use_once(&allocator, stream, 256 * MIB)?;
                stream.synchronize()?;
            }
            assert_eq!(allocator.statistics().peak_held(), 256 * MIB);
            Ok(())
        })
    });
}

#[test]
fn a_stream_for_each_request_runs_in_bounded_memory_with_the_host_far_ahead() {
    simulated(Profile::default(), |gpu, _| {
        with_each_source(gpu, &defaults(), |allocator| {
            let gate = Gate::new(gpu)?;
            for _ in 0..200 {
                let stream = gpu.stream();
                gate.hold(&stream)?;
                use_once(&allocator, &stream, 4 * MIB)?;
            }
            assert!(allocator.statistics().peak_held() <= 64 * MIB);
            Ok(())
        })
    });
}

#[test]
fn a_miss_asks_about_only_a_few_of_many_streams() {
    simulated(Profile::default(), |gpu, simulator| {
        let (streams, allocator) = (
            gpu.streams::<200>(),
            SubAllocator::new(&gpu.device, &defaults())?,
        );
        let gate = Gate::new(gpu)?;
        for stream in &streams {
            gate.hold(stream)?;
            use_once(&allocator, stream, 2 * MIB)?;
        }
        simulator.clear_calls();
        use_once(&allocator, &gpu.stream(), 2 * MIB)?;
        assert!(simulator.call_count("cuEventQuery") <= 10);
        Ok(())
    });
}

#[test]
fn more_live_streams_than_arenas_still_get_their_own_bytes() {
    simulated(Profile::default(), |gpu, _| {
        let streams = Vec::from_iter((0..1100).map(|_| gpu.stream()));
        let allocator = SubAllocator::new(&gpu.device, &defaults())?;
        let mut turns = streams.iter().chain(&streams);
        turns.try_for_each(|stream| use_once(&allocator, stream, 1000))?;
        assert!(allocator.statistics().peak_held() <= 4 * MIB);
        Ok(())
    });
}

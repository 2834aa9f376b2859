//! Idle pieces move to where they are needed, under a limit or a slack.

use crate::support::*;
use crate::{Random, defaults, with_each_source};
use cudamem::allocator::{SubAllocator, SubAllocatorOptions, Trace};
use cudamem::memory::Buffer;
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind, Result, Stream};

const GIB: usize = 1 << 30;

#[test]
fn survivors_of_any_size_do_not_pin_the_memory_between_them() {
    for survivor in [1024, MIB / 2, MIB] {
        simulated(Profile::default(), |gpu, _| {
            let stream = gpu.stream();
            let allocator = SubAllocator::new(&stream, &defaults().size_limit(8 * GIB))?;
            let layer = |_| {
                Ok((
                    allocator.alloc::<u8>(&stream, 24 * MIB)?,
                    allocator.alloc::<u8>(&stream, survivor)?,
                ))
            };
            let (activations, _survivors): (Vec<_>, Vec<_>) =
                (0..300).map(layer).collect::<Result<_>>()?;
            drop(activations);
            allocator.alloc::<u8>(&stream, 6 * GIB).map(drop)
        });
    }
}

#[test]
fn a_trim_gives_back_all_but_one_page_for_a_small_survivor() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults(), |allocator| {
            drop(allocator.alloc::<u8>(&stream, 512 * MIB)?);
            let _survivor = allocator.alloc::<u8>(&stream, 1024)?;
            allocator.trim()?;
            assert_eq!(allocator.statistics().held(), 2 * MIB);
            Ok(())
        })
    });
}

/// Every other buffer is dropped while a stream is still to read it.
#[test]
fn a_piece_moves_with_its_work_and_the_host_does_not_wait() {
    const LEN: usize = MIB;
    on_gpu_with(Capabilities::VIRTUAL_MEMORY, |gpu| {
        let [slow, other] = gpu.streams();
        let allocator = SubAllocator::new(&gpu.device, &defaults().size_limit(32 * MIB))?;
        let mut results = cudamem::memory::device::alloc::<u32>(&gpu.device, 4 * LEN)?;
        let filled = |value| {
            let mut buffer = allocator.alloc::<u32>(&slow, LEN)?;
            slow.fill(&mut buffer, value).map(|()| buffer)
        };
        let pairs = (0..4).map(|value| Ok((filled(value)?, filled(9)?)));
        let (dropped, kept): (Vec<_>, Vec<_>) = pairs.collect::<Result<_>>()?;
        let gate = Gate::on(gpu, &slow)?;
        for (to, from) in results.view_mut().chunks(LEN)?.zip(dropped) {
            slow.copy(to, &from)?;
        }
        let mut joined = allocator.alloc::<u32>(&other, 4 * LEN)?;
        other.fill(&mut joined, 7)?;
        assert!(!slow.is_done()? && !other.is_done()?);
        gate.open();
        assert!(other.to_vec(&joined)? == vec![7; 4 * LEN]);
        assert!(other.to_vec(&results)? == [0, 1, 2, 3].map(|value| vec![value; LEN]).concat());
        assert!(other.to_vec(&kept[2])? == vec![9; LEN]);
        assert_eq!(allocator.statistics().peak_held(), 32 * MIB);
        Ok(())
    });
}

#[test]
fn a_full_device_moves_pieces_too() {
    simulated(Profile::default().memory(256 * MIB), |gpu, _| {
        let (stream, allocator) = (gpu.stream(), SubAllocator::new(&gpu.device, &defaults())?);
        let all =
            Vec::from_iter((0..).map_while(|_| allocator.alloc::<u8>(&stream, 16 * MIB).ok()));
        let _kept = Vec::from_iter(all.into_iter().step_by(2));
        allocator.alloc::<u8>(&stream, 100 * MIB).map(drop)
    });
}

#[test]
fn a_move_that_fails_at_any_step_loses_nothing() {
    for step in ["cuMemMap", "cuMemSetAccess", "cuMemCreate"] {
        simulated(Profile::default(), |gpu, simulator| {
            let stream = gpu.stream();
            let allocator = SubAllocator::new(&gpu.device, &defaults().size_limit(12 * MIB))?;
            let (hole, _wall) = (
                allocator.alloc::<u8>(&stream, 8 * MIB)?,
                allocator.alloc::<u8>(&stream, 2 * MIB)?,
            );
            drop(hole);
            simulator.fail_call(step, 999);
            fails(ErrorKind::Other, allocator.alloc::<u8>(&stream, 10 * MIB));
            stream.fill(&mut allocator.alloc::<u8>(&stream, 10 * MIB)?, 1)
        });
    }
}

fn replay(trace: &Trace, stream: &Stream, allocator: &SubAllocator) -> Result<()> {
    let mut live: Vec<Option<Buffer<u8>>> = (0..trace.allocations()).map(|_| None).collect();
    for event in trace.events() {
        let allocated = (!event.is_free()).then(|| allocator.alloc(stream, event.bytes()));
        live[event.index()] = allocated.transpose()?;
    }
    Ok(())
}

#[test]
fn real_traces_stay_within_a_slack_and_replay_under_a_tight_limit() {
    let texts = [
        include_str!("../../traces/lora_checkpointed.trace"),
        include_str!("../../traces/serving.trace"),
    ];
    for trace in texts.map(|text| text.parse::<Trace>().unwrap()) {
        simulated(Profile::default(), |gpu, _| {
            let (stream, most) = (gpu.stream(), trace.peak_bytes() / 100 * 105 + MIB);
            let held = |options: SubAllocatorOptions| {
                let allocator = SubAllocator::new(&stream, &options)?;
                (0..2).try_for_each(|_| replay(&trace, &stream, &allocator))?;
                Ok::<_, cudamem::Error>(allocator.statistics().peak_held())
            };
            assert!(held(defaults())? > most);
            assert!(held(defaults().slack(0.05))? <= most);
            held(defaults().size_limit(most)).map(drop)
        });
    }
}

#[test]
fn with_default_options_a_second_replay_makes_no_driver_call() {
    simulated(Profile::default(), |gpu, simulator| {
        let trace = include_str!("../../traces/serving.trace").parse()?;
        let (stream, allocator) = (gpu.stream(), SubAllocator::new(&gpu.device, &defaults())?);
        replay(&trace, &stream, &allocator)?;
        assert_eq!(
            calls_of(simulator, || replay(&trace, &stream, &allocator)),
            [""; 0]
        );
        Ok(())
    });
}

#[test]
fn threads_keep_their_values_while_pieces_move_under_them() {
    on_gpu_with(Capabilities::VIRTUAL_MEMORY, |gpu| {
        let allocator = SubAllocator::new(&gpu.device, &defaults().slack(0.0))?;
        let work = |seed| -> Result<()> {
            let (stream, mut random, mut live) = (gpu.stream(), Random(seed), Vec::new());
            for mark in 0..150_u32 {
                let mut buffer = allocator.alloc::<u32>(&stream, 1 + random.below(3 * MIB))?;
                let last = buffer.len() - 1;
                [0, last / 2, last]
                    .into_iter()
                    .try_for_each(|at| stream.fill(buffer.slice_mut(at..=at), mark))?;
                live.push((buffer, mark));
                if live.len() > 4 {
                    let (buffer, mark) = live.swap_remove(random.below(4));
                    let at = (buffer.len() - 1) * random.below(3) / 2;
                    assert_eq!(stream.get(&buffer, at)?, mark);
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads = [1, 2, 3].map(|seed| scope.spawn(move || work(seed)));
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())
        })?;
        allocator.trim()?;
        assert_eq!(allocator.statistics().held(), 0);
        Ok(())
    });
}

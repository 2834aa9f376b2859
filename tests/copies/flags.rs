//! Flags that streams write and wait for.

use crate::support::*;
use cudamem::memory::graph::{Graph, Parameters, Work};
use cudamem::memory::stream_ops::{
    BarrierScope, Batch,
    Condition::{self, *},
    Flag, Reduction, Value,
};
use cudamem::memory::{device, managed, pinned};
use cudamem::{Capabilities, ErrorKind, Result, Stream, sim::Profile};

const ALL: Capabilities =
    Capabilities::STREAM_MEMORY_OPS_64.union(Capabilities::STREAM_WAIT_FOR_CLEAR_BITS);

fn is_stuck(stream: &Stream) -> Result<bool> {
    for _ in 0..5 {
        std::thread::sleep(std::time::Duration::from_millis(1));
        if stream.is_done()? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn check<V: Value>(stream: &Stream, condition: Condition<V>, unmet: V, met: V) -> Result<()> {
    let flag = Flag::pinned(stream, unmet)?;
    for batched in [false, true] {
        stream.write_value(&flag, unmet)?;
        stream.synchronize()?;
        match batched {
            true => stream.value_batch(Batch::new().wait(&flag, condition))?,
            false => stream.wait_value(&flag, condition)?,
        }
        let waited = is_stuck(stream)?;
        flag.set(met)?;
        stream.synchronize()?;
        assert!(waited);
    }
    Ok(())
}

fn check_conditions(gpu: &Gpu) -> Result<()> {
    let stream = gpu.stream();
    check(&stream, Equal(5_u32), 6, 5)?;
    check(&stream, Reached(5_u32), 4, 6)?;
    check(&stream, Reached(u32::MAX), u32::MAX - 1, 1)?;
    check(&stream, AnySet(0b110_u32), 0b001, 0b100)?;
    check(&stream, AnyClear(0b110_u32), 0b110, 0b011)?;
    check(&stream, Equal(1_u64 << 40), 0, 1 << 40)?;
    check(&stream, Reached(1_u64 << 40), u32::MAX.into(), 1 << 41)?;
    check(&stream, AnySet(1_u64 << 63), 1, u64::MAX)?;
    check(&stream, AnyClear(1_u64 << 63), 1 << 63, 1)
}

#[test]
fn each_condition_holds_a_stream_until_it_is_met() {
    on_gpu_with(ALL, check_conditions);
}

#[test]
fn old_drivers_work_only_where_the_system_allows_it() {
    simulated(Profile::full().driver_version(11, 2), |gpu, _| {
        check_conditions(gpu)
    });
    simulated(Profile::default().driver_version(11, 2), |gpu, _| {
        let (stream, flag) = (gpu.stream(), Flag::on_device(&gpu.device, 0_u32)?);
        fails(ErrorKind::Unsupported, stream.write_value(&flag, 1));
        fails(ErrorKind::Unsupported, stream.wait_value(&flag, Equal(0)));
        fails(
            ErrorKind::Unsupported,
            stream.value_batch(Batch::new().write(&flag, 1)),
        );
        Ok(())
    });
}

#[test]
fn a_write_on_one_stream_releases_an_earlier_wait_on_another() {
    on_gpu_with(ALL, |gpu| {
        let [waiter, writer] = gpu.streams();
        let (flag, mut data) = (
            Flag::on_device(&waiter, 0_u64)?,
            device::alloc::<u32>(&waiter, 4)?,
        );
        waiter.fill(&mut data, 3)?;
        waiter.wait_value(&flag, Equal(1 << 33))?;
        // This needs the fill, and must not wait for what was queued after it.
        assert_eq!(writer.to_vec(&data)?, [3; 4]);
        writer.write_value(&flag, 1 << 33)?;
        assert_eq!(waiter.to_vec(flag.view())?, [1 << 33]);
        Ok(())
    });
}

#[test]
fn a_long_batch_runs_in_order() {
    on_gpu_with(ALL, |gpu| {
        let stream = gpu.stream();
        let flags = Flag::from_buffer(pinned::from_slice(&stream, &[0_u32, 9, 0])?)?;
        let mut batch = Batch::new();
        stream.value_batch(&batch)?;
        for step in 1..=300 {
            batch.write(&flags[0], step).wait(&flags[0], Equal(step));
        }
        stream.value_batch(batch.write(&flags[2], 1))?;
        stream.synchronize()?;
        assert_eq!(
            [flags[0].get()?, flags[1].get()?, flags[2].get()?],
            [300, 9, 1]
        );
        Ok(())
    });
}

#[test]
fn a_flush_works_exactly_where_the_capability_says() {
    let flush = |gpu: &Gpu| {
        let flushed = gpu.stream().value_batch(Batch::new().flush_remote_writes());
        let needed = Capabilities::STREAM_MEMORY_OPS | Capabilities::FLUSH_REMOTE_WRITES;
        let expected =
            (!gpu.device.capabilities().contains(needed)).then_some(ErrorKind::Unsupported);
        assert_eq!(flushed.err().map(|error| error.kind()), expected);
        Ok(())
    };
    on_gpu(flush);
    simulated(Profile::full(), |gpu, _| flush(gpu));
}

#[test]
fn a_batch_runs_on_past_its_barriers() {
    let run = |gpu: &Gpu| {
        let (stream, flag) = (gpu.stream(), Flag::pinned(&gpu.device, 0_u32)?);
        let mut batch = Batch::new();
        batch.write(&flag, 1).barrier(BarrierScope::Device);
        batch.wait(&flag, Equal(1)).barrier(BarrierScope::System);
        stream.value_batch(batch.write(&flag, 2))?;
        stream.synchronize()?;
        flag.get()
    };
    on_gpu_with(Capabilities::STREAM_BARRIERS, |gpu| {
        assert_eq!(run(gpu)?, 2);
        Ok(())
    });
    simulated(Profile::full().driver_version(11, 6), |gpu, _| {
        fails(ErrorKind::Unsupported, run(gpu));
        Ok(())
    });
}

#[test]
fn reductions_change_exactly_their_flag() {
    use Reduction::*;
    let reduce = |gpu: &Gpu| {
        let stream = gpu.stream();
        let narrow = Flag::from_buffer(device::from_slice(&stream, &[u32::MAX, 9])?)?;
        let wide = Flag::on_device(&stream, u64::from(u32::MAX))?;
        let mut batch = Batch::new();
        for step in [Add(0b111), And(0b011), Or(0b1010)] {
            batch.reduce(&narrow[0], step);
        }
        for step in [Add(2), Or(1 << 40 | 1), And(!1)] {
            batch.reduce(&wide, step);
        }
        stream.value_batch(&batch)?;
        assert_eq!(stream.to_vec(narrow[0].view())?, [0b1010]);
        assert_eq!(stream.to_vec(narrow[1].view())?, [9]);
        assert_eq!(stream.to_vec(wide.view())?, [1 << 40 | 1 << 32]);
        Ok(())
    };
    on_gpu_with(ALL | Capabilities::STREAM_REDUCTIONS, reduce);
    simulated(Profile::full(), |gpu, _| reduce(gpu));
    simulated(Profile::full().driver_version(13, 0), |gpu, _| {
        fails(ErrorKind::Unsupported, reduce(gpu));
        Ok(())
    });
}

#[test]
fn a_graph_repeats_a_reduction_that_its_executable_cannot_change() {
    simulated(Profile::full(), |gpu, _| {
        let (stream, counter) = (gpu.stream(), Flag::pinned(&gpu.device, 0_u32)?);
        let (mut batch, mut graph) = (Batch::new(), Graph::new(&stream)?);
        batch.reduce(&counter, Reduction::Add(3));
        let node = graph.add(&[], Work::value_batch(&batch)?)?;
        let Parameters::ValueBatch { values, .. } = graph.parameters(node)? else {
            panic!("the node is of another kind");
        };
        assert_eq!(values, [(counter.as_raw(), 3)]);
        let mut executable = graph.instantiate()?;
        fails(
            ErrorKind::InvalidArgument,
            executable.set(node, Work::value_batch(&batch)?),
        );
        for _ in 0..2 {
            // SAFETY: a flag lends no slices.
            unsafe { executable.launch(&stream) }?;
        }
        stream.synchronize()?;
        assert_eq!(counter.get()?, 6);
        Ok(())
    });
}

#[test]
fn dropping_a_flag_in_use_neither_blocks_nor_frees_it() {
    on_gpu_with(ALL, |gpu| {
        let [waiter, writer] = gpu.streams();
        let (start, relay) = (Flag::pinned(&waiter, 0_u32)?, Flag::pinned(&waiter, 0_u32)?);
        writer.value_batch(Batch::new().wait(&start, Equal(1)).write(&relay, 1))?;
        waiter.value_batch(Batch::new().wait(&relay, Equal(1)).write(&start, 2))?;
        drop(relay);
        start.set(1)?;
        writer.synchronize()?;
        waiter.synchronize()?;
        assert_eq!(start.get()?, 2);
        Ok(())
    });
}

#[test]
fn the_buffer_comes_back_once_nothing_uses_it() {
    on_gpu_with(ALL, |gpu| {
        let stream = gpu.stream();
        let mut flags = Flag::from_buffer(pinned::alloc::<u32>(&stream, 2)?)?;
        let flag = flags.remove(1).into_buffer().unwrap_err().into_inner();
        drop(flags);
        fails(ErrorKind::Unreachable, flag.view().read());
        stream.wait_value(&flag, Equal(1))?;
        let (flag, error) = flag.into_buffer().unwrap_err().into_parts();
        flag.set(1)?;
        assert_eq!(error.kind(), ErrorKind::InUse);
        stream.synchronize()?;
        assert_eq!(flag.into_buffer()?.read()?, [0, 1]);
        fails(
            ErrorKind::InvalidArgument,
            Flag::from_buffer(managed::alloc::<u32>(
                &stream,
                1,
                managed::Attachment::Global,
            )?),
        );
        Ok(())
    });
}

#[test]
fn the_driver_refuses_flags_in_the_memory_of_a_pool() {
    on_gpu_with(
        Capabilities::STREAM_MEMORY_OPS | Capabilities::MEMORY_POOLS,
        |gpu| {
            let stream = gpu.stream();
            let flag =
                Flag::from_buffer(cudamem::memory::async_ops::zeros::<u32>(&stream, 1)?)?.remove(0);
            fails(ErrorKind::InvalidArgument, stream.write_value(&flag, 1));
            fails(
                ErrorKind::InvalidArgument,
                stream.wait_value(&flag, Condition::Equal(0)),
            );
            drop(flag);
            stream.synchronize()
        },
    );
}

//! Allocating in a capture.

use crate::support::{Gate, Gpu, MIB, fails, on_gpu, on_gpu_with, simulated};
use crate::{launch, sub_allocator};
use cudamem::allocator::adaptor::{Counting, LeakTracker, Limited};
use cudamem::allocator::{
    MemoryService, PoolAllocator, ServiceOptions, SubAllocator, SubAllocatorOptions,
};
use cudamem::memory::async_ops::{self, AsyncAllocator};
use cudamem::memory::device::{self, DeviceAllocator};
use cudamem::memory::graph::{Graph, GraphPool, Work};
use cudamem::memory::stream_ops::Flag;
use cudamem::memory::virtual_memory::Contents;
use cudamem::memory::{Allocator, Buffer};
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind, Result, Stream};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Doubles `values` eight times, through temporaries of `len` elements of which two are alive at once.
fn layers(
    gpu: &Gpu,
    allocator: &(impl Allocator + Clone),
    stream: &Stream,
    values: &mut Buffer<f32>,
    len: usize,
) -> Result<()> {
    let mut last = Buffer::<f32>::new_in(allocator.clone(), stream, len)?;
    stream.copy(last.slice_mut(len - 4..), &*values)?;
    for _ in 0..8 {
        let mut next = Buffer::<f32>::new_in(allocator.clone(), stream, len)?;
        (gpu.kernels).scale(
            stream,
            next.slice_mut(len - 4..),
            last.slice(len - 4..),
            2.0,
        )?;
        last = next;
    }
    stream.copy(values, last.slice(len - 4..))
}

fn replays_as_eager(gpu: &Gpu, allocator: impl Allocator + Clone) -> Result<()> {
    let (stream, mut values) = (gpu.stream(), device::from_slice(&gpu.device, &[1.0; 4])?);
    layers(gpu, &allocator, &stream, &mut values, 1000)?;
    let graph = stream
        .capture(|it| layers(gpu, &allocator, it, &mut values, 1000))?
        .instantiate()?;
    assert_eq!(stream.to_vec(&values)?, [256.0; 4]);
    drop(allocator);
    (0..2).try_for_each(|_| launch(&graph, &gpu.stream()))?;
    drop(graph);
    assert_eq!(stream.to_vec(&values)?, [256.0 * 65536.0; 4]);
    Ok(())
}

#[test]
fn one_function_runs_eagerly_and_in_a_capture() {
    let all = |gpu: &Gpu| {
        replays_as_eager(gpu, sub_allocator(gpu)?)?;
        replays_as_eager(gpu, PoolAllocator::new(&gpu.device)?)?;
        let slabs = DeviceAllocator::new(&gpu.device)?;
        replays_as_eager(
            gpu,
            SubAllocator::with_upstream(slabs, &SubAllocatorOptions::new())?,
        )?;
        let counting = Counting::new(Limited::new(sub_allocator(gpu)?, 8192));
        replays_as_eager(gpu, counting.clone())?;
        assert_eq!(counting.statistics().used(), 0);
        Ok(())
    };
    on_gpu(all);
    for profile in [
        Profile::vgpu(),
        Profile::jetson(),
        Profile::default().driver_version(11, 0),
    ] {
        simulated(profile, |gpu, _| all(gpu));
    }
}

#[test]
fn async_ops_gives_allocation_nodes() {
    on_gpu_with(Capabilities::GRAPH_MEMORY, |gpu| {
        replays_as_eager(gpu, Counting::new(AsyncAllocator::new(&gpu.device)?))?;
        let (stream, mut seen) = (gpu.stream(), device::zeros::<u8>(&gpu.device, 2)?);
        let graph = stream.capture(|captured| {
            let values = async_ops::from_slice(captured, &[4, 5])?;
            captured.copy(&mut seen, &values)?;
            fails(ErrorKind::Unreachable, stream.to_vec(&values));
            Ok(async_ops::free(values, captured)?)
        })?;
        let executable = graph.instantiate()?;
        fails(ErrorKind::InUse, graph.instantiate());
        launch(&executable, &stream)?;
        assert_eq!(stream.to_vec(&seen)?, [4, 5]);
        Ok(())
    });
}

#[test]
fn memory_of_an_allocation_node_cannot_outlive_its_capture() {
    on_gpu_with(Capabilities::GRAPH_MEMORY, |gpu| {
        let stream = gpu.stream();
        let capture = stream.begin_capture()?;
        let mut left = async_ops::zeros::<u8>(&capture, 4)?;
        let error = fails(ErrorKind::Capture, capture.finish());
        assert!(error.to_string().contains("still alive"), "{error}");
        fails(ErrorKind::Unreachable, stream.fill(&mut left, 1));
        fails(
            ErrorKind::Unreachable,
            stream.capture(|it| it.fill(&mut left, 1)),
        );
        Ok(())
    });
}

#[test]
fn an_allocator_that_has_not_opted_in_is_refused_by_name() {
    on_gpu(|gpu| {
        let (stream, plain) = (gpu.stream(), DeviceAllocator::new(&gpu.device)?);
        let graph = stream.capture(|captured| {
            let error = fails(
                ErrorKind::Capture,
                Buffer::<u8>::new_in(Counting::new(plain), captured, 1),
            );
            assert!(error.to_string().contains("DeviceAllocator"), "{error}");
            Ok(())
        });
        graph.map(drop)
    });
}

#[test]
fn graphs_of_a_pool_need_what_the_largest_needs_in_any_order() {
    on_gpu_with(Capabilities::VIRTUAL_MEMORY, |gpu| {
        for sizes in [[1, 2, 4, 8], [8, 4, 2, 1], [2, 8, 1, 4]] {
            let (allocator, streams) = (sub_allocator(gpu)?, gpu.streams::<2>());
            let (pool, mut graphs) = (GraphPool::new(&gpu.device)?, Vec::new());
            for size in sizes {
                let mut values = device::from_slice(&gpu.device, &[size as f32; 4])?;
                let work = |it: &Stream| layers(gpu, &allocator, it, &mut values, size * MIB / 2);
                graphs.push((
                    pool.capture(&streams[0], work)?.0.instantiate()?,
                    values,
                    size,
                ));
            }
            assert_eq!(allocator.statistics().peak_held(), 32 * MIB);
            for ((graph, ..), stream) in graphs.iter().zip(streams.iter().cycle()) {
                launch(graph, stream)?;
            }
            for (_, values, size) in &graphs {
                assert_eq!(streams[0].to_vec(values)?, [256.0 * *size as f32; 4]);
            }
        }
        Ok(())
    });
}

#[test]
fn a_pool_keeps_its_memory_until_its_last_launch_is_over() {
    on_gpu_with(Capabilities::VIRTUAL_MEMORY, |gpu| {
        let limited = SubAllocatorOptions::new().size_limit(2 * MIB);
        let (allocator, [slow, next]) = (SubAllocator::new(&gpu.device, &limited)?, gpu.streams());
        let graph = slow
            .capture(|it| allocator.zeros::<u8>(it, 2 * MIB).map(drop))?
            .instantiate()?;
        allocator.trim()?;
        fails(ErrorKind::OutOfMemory, allocator.alloc::<u8>(&next, 1));
        let gate = Gate::on(gpu, &slow)?;
        launch(&graph, &slow)?;
        drop(graph);
        let mut reused = allocator.alloc::<u8>(&next, 2 * MIB)?;
        next.fill(&mut reused, 7)?;
        gate.opening_during(|| gpu.device.synchronize())?;
        assert_eq!(next.to_vec(reused.slice(..4))?, [7; 4]);
        Ok(())
    });
}

#[test]
fn a_capture_takes_over_what_eager_work_and_earlier_graphs_have_freed() {
    on_gpu_with(Capabilities::VIRTUAL_MEMORY, |gpu| {
        let (allocator, stream) = (sub_allocator(gpu)?, gpu.stream());
        let mut values = device::from_slice(&gpu.device, &[0.0; 4])?;
        layers(gpu, &allocator, &stream, &mut values, MIB)?;
        for _ in 0..20 {
            let graph = stream.capture(|it| layers(gpu, &allocator, it, &mut values, MIB))?;
            launch(&graph.instantiate()?, &stream)?;
        }
        assert_eq!(allocator.statistics().peak_held(), 8 * MIB);
        allocator.trim()?;
        assert_eq!(allocator.statistics().held(), 0);
        Ok(())
    });
}

#[test]
fn an_output_is_apart_from_later_graphs_and_ordered_with_earlier_ones() {
    on_gpu(|gpu| {
        let (allocator, [slow, other]) = (sub_allocator(gpu)?, gpu.streams());
        let pool = GraphPool::new(&gpu.device)?;
        let scribble = |it: &Stream| allocator.zeros::<u32>(it, 64).map(drop);
        let earlier = pool.capture(&slow, scribble)?.0.instantiate()?;
        let (graph, mut output) = pool.capture(&slow, |it| {
            let mut output = allocator.alloc::<u32>(it, 64)?;
            it.fill(&mut output, 5).map(|()| output)
        })?;
        let (graph, later) = (
            graph.instantiate()?,
            pool.capture(&slow, scribble)?.0.instantiate()?,
        );
        launch(&graph, &slow)?;
        launch(&later, &other)?;
        assert_eq!(other.to_vec(&output)?, [5; 64]);

        let mut copy = device::alloc::<u32>(&gpu.device, 64)?;
        let gate = Gate::on(gpu, &slow)?;
        slow.copy(&mut copy, &output)?;
        launch(&earlier, &other)?;
        slow.fill(output.split_off(32)?.view_mut(), 9)?;
        assert_eq!(gate.opening_during(|| other.to_vec(&copy))?, [5; 64]);
        Ok(())
    });
}

#[test]
fn an_output_serves_other_graphs_and_keeps_only_itself() {
    on_gpu(|gpu| {
        let (allocator, stream) = (sub_allocator(gpu)?, gpu.stream());
        let (graph, output) = stream.capture_with(|it| {
            let _temporary = allocator.zeros::<u8>(it, 4 * MIB)?;
            let mut output = allocator.alloc::<u8>(it, 256)?;
            it.fill(&mut output, 3).map(|()| output)
        })?;
        let (mut seen, mut built) = (device::zeros::<u8>(&stream, 256)?, Graph::new(&stream)?);
        built.add(&[], Work::copy(&mut seen, &output)?)?;
        launch(&graph.instantiate()?, &gpu.stream())?;
        launch(&built.instantiate()?, &stream)?;
        drop((graph, built));
        assert_eq!(stream.to_vec(&seen)?, [3; 256]);
        assert_eq!(allocator.statistics().used(), 256);

        let (output, error) = output.into_raw().unwrap_err().into_parts();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        fails(
            ErrorKind::Unsupported,
            Flag::from_buffer(output.cast::<u32>()?),
        );
        assert_eq!(allocator.statistics().used(), 0);
        Ok(())
    });
}

#[test]
fn the_services_contexts_allocate_both_kinds_and_the_host_waits_for_launches() {
    on_gpu(|gpu| {
        let (service, stream) = (
            MemoryService::new(&gpu.device, &ServiceOptions::new())?,
            gpu.stream(),
        );
        let (graph, host) = stream.capture_with(|captured| {
            let context = service.bind(captured);
            let (mut scratch, mut host) =
                (context.device_buffer::<u8>(4)?, context.host_buffer(4)?);
            captured.fill(&mut scratch, 6)?;
            captured.copy(&mut host, &scratch)?;
            fails(ErrorKind::Capture, host.read());
            fails(ErrorKind::Capture, stream.fill(&mut scratch, 1));
            Ok::<_, cudamem::Error>(host)
        })?;
        let (graph, gate) = (graph.instantiate()?, Gate::on(gpu, &stream)?);
        launch(&graph, &stream)?;
        assert_eq!(gate.opening_during(|| host.read())?, [6; 4]);
        Ok(())
    });
}

#[test]
fn a_pool_sleeps_and_wakes_with_its_allocator() {
    on_gpu_with(Capabilities::VIRTUAL_MEMORY, |gpu| {
        let (allocator, stream) = (sub_allocator(gpu)?, gpu.stream());
        let mut values = device::from_slice(&stream, &[1.0; 4])?;
        let graph = stream
            .capture(|it| layers(gpu, &allocator, it, &mut values, MIB))?
            .instantiate()?;
        for contents in [Contents::Saved, Contents::Dropped] {
            allocator.suspend(contents)?;
            assert_eq!(allocator.statistics().held(), 0);
            fails(ErrorKind::Suspended, launch(&graph, &stream));
            fails(
                ErrorKind::Suspended,
                stream.capture(|it| allocator.alloc::<u8>(it, 1).map(drop)),
            );
            allocator.resume()?;
            launch(&graph, &stream)?;
        }
        assert_eq!(stream.to_vec(&values)?, [65536.0; 4]);
        Ok(())
    });
}

#[test]
fn a_capture_that_fails_panics_or_is_dropped_frees_what_it_allocated() {
    on_gpu(|gpu| {
        let limited =
            SubAllocator::new(&gpu.device, &SubAllocatorOptions::new().size_limit(8 * MIB))?;
        let (tracker, stream) = (LeakTracker::new(limited.clone()), gpu.stream());
        let (pool, mut values) = (
            GraphPool::new(&stream)?,
            device::from_slice(&stream, &[1.0; 4])?,
        );
        let error = fails(
            ErrorKind::OutOfMemory,
            pool.capture(&stream, |it| {
                let held = Buffer::<u8>::new_in(tracker.clone(), it, 6 * MIB)?;
                assert_eq!(tracker.live_blocks()[0].call_site().file(), file!());
                held.try_clone(it)
            }),
        );
        assert!(error.to_string().contains("size limit"), "{error}");
        catch_unwind(AssertUnwindSafe(|| {
            pool.capture(&stream, |it| -> Result<()> {
                layers(gpu, &tracker, it, &mut values, 4)?;
                panic!("in a capture")
            })
        }))
        .unwrap_err();
        let unfinished = pool.begin_capture(&stream)?;
        fails(ErrorKind::InUse, pool.begin_capture(&stream));
        layers(gpu, &tracker, &unfinished, &mut values, 4)?;
        drop(unfinished);
        tracker.check()?;

        let (graph, ()) = pool.capture(&stream, |it| layers(gpu, &tracker, it, &mut values, 4))?;
        launch(&graph.instantiate()?, &stream)?;
        assert_eq!(stream.to_vec(&values)?, [256.0; 4]);
        drop((graph, pool));
        assert_eq!(limited.statistics().used(), 0);
        Ok(())
    });
}

#[test]
fn a_pool_and_its_allocator_stay_in_their_context() {
    simulated(Profile::full(), |gpu, _| {
        let (pool, elsewhere) = (
            GraphPool::new(&gpu.device)?,
            gpu.driver.device(1)?.stream()?,
        );
        fails(ErrorKind::InvalidArgument, pool.begin_capture(&elsewhere));
        let capture = elsewhere.begin_capture()?;
        fails(
            ErrorKind::Capture,
            sub_allocator(gpu)?.alloc::<u8>(&capture, 1),
        );
        capture.finish().map(drop)
    });
}

#[test]
fn a_later_output_at_the_same_address_waits_for_the_work_on_the_earlier() {
    on_gpu(|gpu| {
        let (cache, slow) = (
            SubAllocator::pinned(&gpu.device, &SubAllocatorOptions::new())?,
            gpu.stream(),
        );
        let (pool, output) = (GraphPool::new(&slow)?, |it: &Stream| {
            cache.alloc::<u8>(it, 4)
        });
        let (_, mut earlier) = pool.capture(&slow, output)?;
        let (address, gate) = (earlier.as_raw(), Gate::on(gpu, &slow)?);
        slow.fill(&mut earlier, 1)?;
        drop(earlier);
        let (_, mut later) = pool.capture(&slow, output)?;
        assert_eq!(later.as_raw(), address);
        gate.opening_during(|| later.write())?.fill(2);
        slow.synchronize()?;
        assert_eq!(later.read()?, [2; 4]);
        Ok(())
    });
}

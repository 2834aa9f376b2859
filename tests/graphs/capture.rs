//! Recording a stream's work, and launching it.

use crate::{launch, support::*};
use cudamem::memory::graph::{Executable, Graph, Work};
use cudamem::memory::stream_ops::{Condition, Flag};
use cudamem::memory::{Block, Foreign, async_ops, device, managed, pinned};
use cudamem::sim::Profile;
use cudamem::{Capabilities, Error, ErrorKind, Event, Result};
use std::panic::{AssertUnwindSafe, catch_unwind};

#[test]
fn captured_work_runs_at_each_launch_and_not_before() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut host = pinned::from_slice(&gpu.device, &ramp(64))?;
        let mut input = device::alloc::<f32>(&gpu.device, 64)?;
        let mut output = device::alloc::<f32>(&gpu.device, 64)?;
        let graph = stream.capture(|s| {
            s.copy(&mut input, &host)?;
            gpu.kernels.scale(s, &mut output, &input, 2.0)?;
            s.copy(&mut host, &output)
        })?;
        let executable = graph.instantiate()?;
        drop((graph, input, output));
        assert_eq!(host.read()?, ramp(64));
        launch(&executable, &stream)?;
        launch(&executable, &gpu.stream())?;
        assert_eq!(host.read()?[63], 256.0);
        Ok(())
    });
}

#[test]
fn a_launch_waits_for_other_streams_and_they_wait_for_it() {
    on_gpu(|gpu| {
        let [writer, runner, reader] = gpu.streams();
        let mut input = device::alloc::<f32>(&gpu.device, 64)?;
        let mut output = device::alloc::<f32>(&gpu.device, 64)?;
        let graph = runner.capture(|s| gpu.kernels.scale(s, &mut output, &input, 3.0))?;
        let executable = graph.instantiate()?;
        let gate = Gate::on(gpu, &writer)?;
        writer.fill(&mut input, 2.0)?;
        launch(&executable, &runner)?;
        assert_eq!(gate.opening_during(|| reader.to_vec(&output))?, [6.0; 64]);
        Ok(())
    });
}

#[test]
fn what_cannot_be_captured_is_refused_and_the_capture_goes_on() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut buffer = device::alloc::<u32>(&gpu.device, 4)?;
        let event = Event::new(&stream)?;
        let graph = stream.capture(|s| {
            let refused = |result: Result<()>| drop(fails(ErrorKind::Capture, result));
            refused(async_ops::free(device::alloc::<u8>(s, 8)?, s).map_err(Error::from));
            refused(s.to_vec(&buffer).map(drop));
            refused(s.copy_2d(&mut buffer, &[1; 4]));
            refused(s.synchronize());
            refused(s.is_done().map(drop));
            refused(s.record().map(drop));
            refused(s.fence().wait());
            refused(stream.wait(s.fence()));
            refused(event.record(s));
            refused(s.wait_event(&event));
            refused(s.host_function(|| {}));
            refused(s.capture(|_| Ok(())).map(drop));
            refused(gpu.device.synchronize());
            assert_eq!(s.priority()?, stream.priority()?);
            stream.synchronize()?;
            s.fill(&mut buffer, 7)
        })?;
        launch(&graph.instantiate()?, &stream)?;
        assert_eq!(stream.to_vec(&buffer)?, [7; 4]);
        gpu.device.synchronize()
    });
}

#[test]
fn an_error_or_a_panic_ends_the_capture_and_lets_go_of_its_memory() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut buffer = device::alloc::<u32>(&gpu.device, 4)?;
        let failed = stream.capture(|s| {
            s.fill(&mut buffer, 1)?;
            Err(Error::new(ErrorKind::Other, "the closure gives up"))
        });
        fails(ErrorKind::Other, failed);
        let panicked = catch_unwind(AssertUnwindSafe(|| {
            stream.capture(|s| {
                s.fill(&mut buffer, 1)?;
                panic!("the closure panics")
            })
        }));
        assert!(panicked.is_err());
        buffer.free()?;
        gpu.device.synchronize()
    });
}

#[test]
fn a_fence_of_the_captured_stream_passes_when_the_capture_ends() {
    on_gpu(|gpu| {
        let (stream, mut fence) = (gpu.stream(), None);
        _ = stream.capture(|s| {
            fence = Some(s.fence());
            gpu.kernels.count(s, 1)
        })?;
        let fence = fence.unwrap();
        assert!(fence.has_passed());
        stream.wait(fence)?;
        fence.wait()
    });
}

#[test]
fn without_concurrent_access_a_launch_takes_managed_memory_from_the_host() {
    simulated(Profile::jetson(), |gpu, _| {
        let stream = gpu.stream();
        let input = managed::from_slice(&gpu.device, &ramp(8), Default::default())?;
        let mut output = managed::alloc::<f32>(&gpu.device, 8, Default::default())?;
        let graph = stream.capture(|s| gpu.kernels.scale(s, &mut output, &input, 2.0))?;
        let executable = graph.instantiate()?;
        for _ in 0..2 {
            launch(&executable, &stream)?;
            assert_eq!((input.read()?[7], output.read()?[7]), (8.0, 16.0));
        }
        Ok(())
    });
}

#[test]
fn an_old_driver_instantiates_by_the_older_call() {
    simulated(
        Profile::default().driver_version(11, 0),
        |gpu, simulator| {
            let stream = gpu.stream();
            let graph = stream.capture(|s| gpu.kernels.count(s, 1))?;
            launch(&graph.instantiate()?, &stream)?;
            assert_eq!(simulator.call_count("cuGraphInstantiate"), 1);
            Ok(())
        },
    );
}

#[test]
fn pinned_and_shaped_copies_and_wide_fills_are_captured() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut image = device::alloc_pitched::<f64>(&stream, 3, 2)?;
        let (mut first, mut second) = (pinned::alloc(&stream, 6)?, pinned::alloc(&stream, 6)?);
        let graph = stream.capture(|s| {
            s.fill_2d(&mut image, 0.1)?;
            s.fill(image.row_mut(1), 0.2)?;
            s.copy_2d(&mut first, &image)?;
            s.copy(&mut second, &first)
        })?;
        launch(&graph.instantiate()?, &stream)?;
        assert_eq!(second.read()?, [0.1, 0.1, 0.1, 0.2, 0.2, 0.2]);
        Ok(())
    });
}

#[test]
fn a_peer_copy_is_captured() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let from = device::from_slice(&stream, &[5_u8; 8])?;
        let mut to = device::alloc(&stream, 8)?;
        let mut last = device::alloc(&stream, 8)?;
        let graph = stream.capture(|s| {
            s.copy_peer(&mut to, &from)?;
            s.copy_3d_peer(&mut last, &to)
        })?;
        launch(&graph.instantiate()?, &stream)?;
        assert_eq!(stream.to_vec(&last)?, [5; 8]);
        Ok(())
    });
}

#[test]
fn work_before_a_graph_that_waits_for_a_flag_can_be_awaited() {
    on_gpu_with(Capabilities::GRAPH_STREAM_OPS, |gpu| {
        let (stream, flag) = (gpu.stream(), Flag::pinned(&gpu.device, 0_u32)?);
        let graph = stream.capture(|s| {
            s.wait_value(&flag, Condition::Equal(1))?;
            s.write_value(&flag, 2)
        })?;
        let executable = graph.instantiate()?;
        gpu.kernels.count(&stream, 0)?;
        let before = stream.fence();
        launch(&executable, &stream)?;
        before.wait()?;
        flag.set(1)?;
        stream.synchronize()?;
        assert_eq!(flag.get()?, 2);
        Ok(())
    });
}

#[test]
fn a_graph_keeps_its_memory_and_its_module() {
    on_gpu(|gpu| {
        let (stream, kernels) = (gpu.stream(), kernels::Kernels::load(&gpu.device)?);
        let (input, mut output) = (
            device::from_slice(&stream, &ramp(4))?,
            pinned::alloc(&stream, 4)?,
        );
        let graph = stream.capture(|s| kernels.scale(s, &mut output, &input, 2.0))?;
        fails(ErrorKind::InUse, input.free());
        drop(kernels);
        launch(&graph.instantiate()?, &stream)?;
        drop(graph);
        assert_eq!(output.read()?, [2.0, 4.0, 6.0, 8.0]);
        Ok(output.free()?)
    });
}

#[test]
fn borrowed_memory_cannot_go_into_a_graph() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let lender = device::alloc::<u8>(&stream, 8)?;
        let block = Block::new(lender.as_raw(), 8);
        // SAFETY: the lender is unused, and outlives the loan.
        let mut loan: Foreign<u8> = unsafe { Foreign::from_raw(stream.context(), block, 8) }?;
        fails(
            ErrorKind::InvalidArgument,
            stream.capture(|s| s.fill(&mut loan, 1)),
        );
        fails(
            ErrorKind::InvalidArgument,
            Graph::new(&stream)?.add(&[], Work::fill(&mut loan, 1)?),
        );
        Ok(())
    });
}

#[test]
fn discarded_memory_can_be_written_and_then_read_but_not_read_first() {
    on_gpu_with(Capabilities::MANAGED_BATCHES, |gpu| {
        let stream = gpu.stream();
        let mut scratch = managed::alloc::<f32>(&stream, MIB, Default::default())?;
        let mut result = device::alloc::<f32>(&stream, 8)?;
        let mut read_and_write = |written, reads_first| {
            let graph = stream.capture(|s| {
                fails(
                    ErrorKind::Capture,
                    managed::discard_and_prefetch(&mut scratch, &gpu.device, s),
                );
                fails(
                    ErrorKind::Capture,
                    managed::prefetch(&scratch, &gpu.device, s),
                );
                if reads_first {
                    s.copy(&mut result, scratch.slice(..8))?;
                }
                s.fill(scratch.slice_mut(..written), 2.0)?;
                gpu.kernels.scale(s, &mut result, &scratch, 1.0)
            })?;
            managed::discard_and_prefetch(&mut scratch, &gpu.device, &stream)?;
            launch(&graph.instantiate()?, &stream)
        };
        fails(ErrorKind::Discarded, read_and_write(MIB, true));
        fails(ErrorKind::Discarded, read_and_write(MIB - 1, false));
        read_and_write(MIB, false)?;
        assert_eq!(
            (stream.get(&result, 7)?, scratch.read()?[MIB - 1]),
            (2.0, 2.0)
        );
        Ok(())
    });
}

#[test]
fn a_launch_costs_the_same_however_often_it_uses_a_buffer() {
    simulated(Profile::full(), |gpu, simulator| {
        // Each use of another context's memory asks the driver, so the calls count the uses.
        let (stream, elsewhere) = (gpu.stream(), gpu.device.create_context()?);
        let mut buffer = device::alloc::<u32>(&elsewhere, 128)?;
        let mut calls_for = |uses| {
            let graph = stream
                .capture(|s| (0..uses).try_for_each(|at| s.fill(buffer.slice_mut(at..at + 2), 1)));
            let executable = graph.unwrap().instantiate().unwrap();
            calls_of(simulator, || launch(&executable, &stream))
        };
        assert_eq!(calls_for(1), calls_for(100));
        Ok(())
    });
}

#[test]
fn a_launch_on_the_stream_of_its_memory_is_one_driver_call() {
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        let mut buffer = async_ops::alloc::<u32>(&stream, 4)?;
        let executable = stream.capture(|s| s.fill(&mut buffer, 1))?.instantiate()?;
        gpu.device.primary_context()?.with_current(|| {
            assert_eq!(
                calls_of(simulator, || launch(&executable, &stream)),
                ["cuGraphLaunch"]
            );
        })?;
        let elsewhere = gpu.device.create_context()?.stream()?;
        fails(ErrorKind::InvalidArgument, launch(&executable, &elsewhere));
        Ok(())
    });
}

#[test]
fn a_failure_at_any_call_leaks_nothing_and_ends_the_capture() {
    for failing in 0..60 {
        simulated(Profile::default(), |gpu, simulator| {
            let stream = gpu.stream();
            let mut buffer = device::alloc::<u32>(&stream, 4)?;
            simulator.fail_nth_call(failing, 999);
            let mut run = || {
                launch(
                    &stream.capture(|s| s.fill(&mut buffer, 1))?.instantiate()?,
                    &stream,
                )
            };
            run().or_else(|_| run())?;
            gpu.device
                .synchronize()
                .or_else(|_| gpu.device.synchronize())
        });
    }
}

#[test]
fn graphs_and_executables_pass_through_their_raw_handles() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut buffer = device::alloc::<u32>(&stream, 4)?;
        let graph = stream.capture(|s| s.fill(&mut buffer, 9))?;
        let executable = graph.instantiate()?;
        let graph = graph.destroy().unwrap_err().into_inner();
        let raw = (executable.into_raw(), graph.into_raw()?);
        // SAFETY: both were given up above, and the buffer outlives their work.
        let (executable, graph) = unsafe {
            (
                Executable::from_raw(stream.context(), raw.0),
                Graph::from_raw(stream.context(), raw.1),
            )
        };
        launch(&executable, &stream)?;
        assert_eq!(stream.to_vec(&buffer)?, [9; 4]);
        executable.destroy()?;
        Ok(graph.destroy()?)
    });
}

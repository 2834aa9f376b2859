//! Captures as programs write them.

use crate::support::{Gate, MIB, fails, on_gpu, on_gpu_with, simulated};
use crate::{launch, sub_allocator};
use cudamem::memory::graph::{Graph, GraphPool, Loan, Work};
use cudamem::memory::{device, pinned};
use cudamem::sim::Profile;
use cudamem::{Capabilities, Error, ErrorKind, Stream};

#[test]
fn a_capture_is_finished_on_another_thread() {
    on_gpu(|gpu| {
        let (capture, mut values) = (
            gpu.stream().begin_capture()?,
            device::zeros::<u8>(&gpu.device, 4)?,
        );
        capture.fill(&mut values, 1)?;
        let graph = std::thread::spawn(move || capture.finish())
            .join()
            .unwrap()?;
        launch(&graph.instantiate()?, &gpu.stream())?;
        assert_eq!(gpu.stream().to_vec(&values)?, [1; 4]);
        Ok(())
    });
}

#[test]
fn a_closure_has_its_own_value_and_error() {
    #[derive(Debug, PartialEq)]
    enum Own {
        Gpu(ErrorKind),
        Other,
    }
    impl From<Error> for Own {
        fn from(error: Error) -> Self {
            Self::Gpu(error.kind())
        }
    }
    on_gpu(|gpu| {
        let outcome = |work: fn(&Stream) -> Result<u8, Own>| {
            gpu.stream().capture_with(work).map(|(_, value)| value)
        };
        assert_eq!(outcome(|_| Ok(7)), Ok(7));
        assert_eq!(outcome(|_| Err(Own::Other)), Err(Own::Other));
        assert_eq!(
            outcome(|it| Ok(it.synchronize().map(|()| 0)?)),
            Err(Own::Gpu(ErrorKind::Capture))
        );
        Ok(())
    });
}

#[test]
fn the_graph_keeps_a_small_slice_as_it_was() {
    on_gpu(|gpu| {
        let (stream, mut values) = (gpu.stream(), device::zeros::<u8>(&gpu.device, MIB + 1)?);
        let graph = stream.capture(|it| {
            let mut slice = vec![1; MIB + 1];
            let error = fails(ErrorKind::Capture, it.upload(&mut values, &slice));
            assert!(error.to_string().contains("at most 1048576"), "{error}");
            it.upload(values.slice_mut(..MIB), &slice[1..])?;
            slice.fill(2);
            it.set(&mut values, 1, 3)
        })?;
        graph
            .instantiate()?
            .replay(&stream, [Loan::write(&mut values)])?;
        assert_eq!(stream.to_vec(values.slice(..3))?, [1, 3, 1]);
        Ok(())
    });
}

#[test]
fn each_launch_waits_for_a_fence_from_outside() {
    on_gpu(|gpu| {
        let ([stream, slow], mut host) = (gpu.streams(), pinned::alloc::<u8>(&gpu.device, 4)?);
        let gate = Gate::on(gpu, &slow)?;
        slow.fill(&mut host, 1)?;
        launch(
            &stream.capture(|it| it.wait(slow.fence()))?.instantiate()?,
            &stream,
        )?;
        gate.opening_during(|| stream.synchronize())?;
        assert_eq!(host.try_read()?, Some(&[1; 4][..]));
        Ok(())
    });
}

#[test]
fn a_graph_that_is_launched_in_a_capture_becomes_part_of_it() {
    on_gpu_with(Capabilities::CAPTURE_ACCESS, |gpu| {
        let (allocator, stream) = (sub_allocator(gpu)?, gpu.stream());
        let (mut values, mut seen) = (
            device::zeros::<f32>(&stream, 4)?,
            device::zeros::<f32>(&stream, 4)?,
        );
        let child = stream
            .capture(|it| {
                let mut tripled = allocator.alloc::<f32>(it, 4)?;
                gpu.kernels.scale(it, &mut tripled, &values, 3.0)?;
                it.copy(&mut values, &tripled)
            })?
            .instantiate()?;
        let parent = stream
            .capture(|it| {
                it.fill(&mut values, 1.0)?;
                let fork = it.fork()?;
                launch(&child, it)?;
                launch(&child, &fork)?;
                it.copy(&mut seen, &values)
            })?
            .instantiate()?;
        drop((child, values));
        allocator.trim()?;
        fails(
            ErrorKind::Unsupported,
            parent.replay(&stream, [Loan::write(&mut seen)]),
        );
        launch(&parent, &stream)?;
        assert_eq!(stream.to_vec(&seen)?, [9.0; 4]);
        Ok(())
    });
}

#[test]
fn a_graph_that_has_changed_or_shares_the_pool_stays_out_of_a_capture() {
    on_gpu_with(Capabilities::CAPTURE_ACCESS, |gpu| {
        let (allocator, stream) = (sub_allocator(gpu)?, gpu.stream());
        let (mut graph, mut values) = (Graph::new(&stream)?, device::zeros::<u32>(&stream, 4)?);
        let node = graph.add(&[], Work::fill(&mut values, 1)?)?;
        let stale = graph.instantiate()?;
        graph.set(node, Work::fill(&mut values, 2)?)?;
        let mut changed = graph.instantiate()?;
        changed.set(node, Work::fill(&mut values, 3)?)?;
        let pool = GraphPool::new(&stream)?;
        let sibling = pool
            .capture(&stream, |it| allocator.zeros::<u8>(it, 1).map(drop))?
            .0
            .instantiate()?;

        let capture = pool.begin_capture(&stream)?;
        fails(ErrorKind::Capture, launch(&stale, &capture));
        fails(ErrorKind::Capture, launch(&changed, &capture));
        fails(ErrorKind::InvalidArgument, launch(&sibling, &capture));
        launch(&graph.instantiate()?, &capture)?;
        launch(&capture.finish()?.instantiate()?, &stream)?;
        assert_eq!(stream.to_vec(&values)?, [2; 4]);
        Ok(())
    });
}

#[test]
fn copies_between_gpus_need_no_peer_access_in_a_graph_either() {
    simulated(Profile::full(), |gpu, _| {
        let (allocator, stream, far) = (
            sub_allocator(gpu)?,
            gpu.stream(),
            gpu.driver.device(1)?.stream()?,
        );
        let (mut from, mut to) = (device::zeros::<u8>(&far, 4)?, device::zeros::<u8>(&far, 4)?);
        let graph = stream
            .capture(|it| {
                let mut near = allocator.alloc::<u8>(it, 4)?;
                it.copy_peer(&mut near, &from)?;
                it.copy_3d_peer(&mut to, &near)
            })?
            .instantiate()?;
        for value in [1, 2] {
            far.fill(&mut from, value)?;
            graph.replay(&stream, [Loan::read(&from), Loan::write(&mut to)])?;
            assert_eq!(far.to_vec(&to)?, [value; 4]);
        }
        Ok(())
    });
}

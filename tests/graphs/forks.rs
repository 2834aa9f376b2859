//! Captures over several streams, and what other streams may do meanwhile.

use crate::support::{MIB, fails, on_gpu, on_gpu_with};
use crate::{launch, sub_allocator};
use cudamem::memory::{async_ops, device, pinned};
use cudamem::{Capabilities, ErrorKind, Result, Stream};

#[test]
fn forks_are_ordered_by_their_data_as_streams_are() {
    on_gpu(|gpu| {
        let (allocator, stream) = (sub_allocator(gpu)?, gpu.stream());
        let mut values = device::from_slice(&stream, &[1.0; 4])?;
        let mut step = |stream: &Stream| -> Result<()> {
            let (left, right) = (stream.fork()?, stream.fork()?);
            let deeper = right.fork()?;
            for on in [&*left, &*deeper, stream, &*right, &*left] {
                let mut doubled = allocator.alloc::<f32>(on, 4)?;
                gpu.kernels.scale(on, &mut doubled, &values, 2.0)?;
                right.copy(&mut values, &doubled)?;
            }
            right.join(deeper)?;
            stream.join(left).and(stream.join(right))
        };
        step(&stream)?;
        launch(&stream.capture(step)?.instantiate()?, &stream)?;
        assert_eq!(stream.to_vec(&values)?, [1024.0; 4]);
        Ok(())
    });
}

#[test]
fn a_fork_reuses_a_block_only_once_it_follows_its_work() {
    on_gpu(|gpu| {
        let (allocator, capture) = (sub_allocator(gpu)?, gpu.stream().begin_capture()?);
        let address = |on: &Stream| allocator.zeros::<u8>(on, 2 * MIB).map(|it| it.as_raw());
        let fork = capture.fork()?;
        let first = address(&capture)?;
        let second = address(&fork)?;
        assert_ne!(second, first);
        capture.join(fork)?;
        assert_eq!(
            allocator.zeros::<u8>(&capture, MIB)?.as_raw(),
            first.min(second)
        );
        launch(&capture.finish()?.instantiate()?, &gpu.stream())
    });
}

#[test]
fn an_allocation_node_is_freed_after_its_uses_on_all_forks() {
    on_gpu_with(Capabilities::GRAPH_MEMORY, |gpu| {
        let (stream, mut seen) = (gpu.stream(), device::zeros::<u8>(&gpu.device, 8)?);
        let graph = stream.capture(|stream| {
            let (fork, (left, right)) = (stream.fork()?, seen.view_mut().split_at(4));
            let shared = async_ops::from_slice(&fork, &[3; 4])?;
            fork.copy(left, &shared)?;
            stream.copy(right, &shared)?;
            stream.join(fork)
        })?;
        launch(&graph.instantiate()?, &stream)?;
        assert_eq!(stream.to_vec(&seen)?, [3; 8]);
        Ok(())
    });
}

#[test]
fn threads_capture_on_a_fork_each() {
    on_gpu(|gpu| {
        let (allocator, stream) = (&sub_allocator(gpu)?, gpu.stream());
        let mut results = device::zeros::<u32>(&stream, 4)?;
        let graph = stream.capture(|stream| {
            std::thread::scope(|scope| {
                for (value, mut result) in (1..).zip(results.view_mut().chunks(1)?) {
                    let mut work = move || {
                        let fork = stream.fork()?;
                        for size in 1..100 {
                            let mut scratch = allocator.alloc::<u32>(&fork, 100 * size)?;
                            fork.fill(&mut scratch, value)?;
                            fork.copy(&mut result, scratch.slice(..1))?;
                        }
                        stream.join(fork)
                    };
                    scope.spawn(move || work().unwrap());
                }
                Ok(())
            })
        })?;
        launch(&graph.instantiate()?, &stream)?;
        assert_eq!(stream.to_vec(&results)?, [1, 2, 3, 4]);
        Ok(())
    });
}

#[test]
fn a_fork_that_is_never_joined_is_an_error_that_says_so() {
    on_gpu(|gpu| {
        let (stream, mut values) = (gpu.stream(), device::zeros::<u8>(&gpu.device, 4)?);
        let dropped = stream.capture(|it| it.fork()?.fill(&mut values, 1));
        let forgotten = stream.capture(|it| {
            let fork = it.fork()?;
            it.wait(fork.fence())?;
            fork.fill(&mut values, 1)
        });
        for unjoined in [dropped, forgotten] {
            let error = fails(ErrorKind::Capture, unjoined);
            assert!(error.to_string().contains("never joined"), "{error}");
        }
        assert_eq!(stream.to_vec(&values)?, [0; 4]);
        stream.capture(|it| it.fork().map(drop)).map(drop)
    });
}

#[test]
fn nothing_outside_reads_what_only_the_capture_has_written() {
    on_gpu(|gpu| {
        let [stream, side] = gpu.streams();
        let (mut scratch, mut result) = (
            device::zeros::<f32>(&side, 8)?,
            device::zeros::<f32>(&side, 8)?,
        );
        let mut host = pinned::alloc::<f32>(&side, 8)?;
        let reader = stream
            .capture(|it| it.copy(&mut result, &scratch))?
            .instantiate()?;
        launch(&reader, &side)?;

        let capture = stream.begin_capture()?;
        capture.fill(scratch.slice_mut(..4), 5.0)?;
        capture.copy(&mut host, &scratch)?;
        let error = fails(ErrorKind::Capture, side.copy(&mut result, &scratch));
        assert!(error.to_string().contains("only captured work"), "{error}");
        fails(ErrorKind::Capture, side.to_vec(scratch.slice(3..5)));
        fails(
            ErrorKind::Capture,
            gpu.kernels.scale(&side, &mut scratch, &result, 1.0),
        );
        fails(ErrorKind::Capture, launch(&reader, &side));
        fails(ErrorKind::Capture, host.read());
        fails(
            ErrorKind::Capture,
            crate::support::block_on(host.read_async()),
        );
        assert_eq!(side.to_vec(scratch.slice(4..))?, [0.0; 4]);

        side.fill(scratch.slice_mut(..2), 1.0)?;
        assert_eq!(side.to_vec(scratch.slice(..2))?, [1.0; 2]);
        let graph = capture.finish()?.instantiate()?;
        assert_eq!(host.read()?, [0.0; 8]);
        launch(&graph, &stream)?;
        launch(&reader, &side)?;
        assert_eq!(side.to_vec(result.slice(..4))?, [5.0; 4]);
        Ok(())
    });
}

//! Launching without `unsafe`.

use crate::support::{fails, on_gpu, on_gpu_with, simulated};
use crate::{scale, sub_allocator};
use cudamem::memory::array::{Array, Descriptor};
use cudamem::memory::graph::{Graph, GraphPool, Loan, Work};
use cudamem::memory::managed::{self, Attachment};
use cudamem::memory::{device, pinned};
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind, Stream};

#[test]
fn each_byte_must_be_lent_as_the_graph_uses_it() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let (from, mut to) = (
            device::from_slice(&stream, &[7_u8; 4])?,
            pinned::alloc::<u8>(&stream, 8)?,
        );
        let graph = stream
            .capture(|it| it.copy(to.slice_mut(2..6), &from))?
            .instantiate()?;
        let error = fails(
            ErrorKind::InvalidArgument,
            graph.replay(&stream, [Loan::write(&mut to)]),
        );
        assert!(
            error
                .to_string()
                .contains(&format!("reads 4 bytes at {:#x}", from.as_raw())),
            "{error}"
        );
        fails(
            ErrorKind::InvalidArgument,
            graph.replay(&stream, [Loan::read(&from), Loan::read(&to)]),
        );
        fails(
            ErrorKind::InvalidArgument,
            graph.replay(&stream, [Loan::read(&from), Loan::write(to.slice_mut(..5))]),
        );
        assert_eq!(to.read()?, [0; 8]);

        let (head, tail) = to.view_mut().split_at(4);
        graph.replay(
            &stream,
            [Loan::write(head), Loan::read(&from), Loan::write(tail)],
        )?;
        assert_eq!(to.read()?, [0, 0, 7, 7, 7, 7, 0, 0]);
        Ok(())
    });
}

#[test]
fn what_has_been_dropped_needs_no_loan_on_any_thread() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let (mut shared, mut array) = (
            device::alloc::<u32>(&stream, 4)?,
            Array::<u32>::new(&stream, Descriptor::new_1d(4))?,
        );
        let mut built = Graph::new(&stream)?;
        built.add(&[], Work::fill(&mut shared, 1)?)?;
        let captured = stream.capture(|it| {
            it.fill(&mut shared, 2)
                .and_then(|()| it.copy_2d(&mut array, &shared))
        })?;
        let (built, captured) = (built.instantiate()?, captured.instantiate()?);
        fails(ErrorKind::InvalidArgument, built.replay(&stream, []));
        drop(shared);
        fails(ErrorKind::InvalidArgument, captured.replay(&stream, []));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (0..50)
                    .try_for_each(|_| built.replay(&gpu.stream(), []))
                    .unwrap()
            });
            (0..50).try_for_each(|_| captured.replay(&stream, [Loan::write(&mut array)]))
        })?;
        let mut seen = [0; 4];
        stream.copy_2d(&mut seen, &array)?;
        assert_eq!(seen, [2; 4]);
        Ok(())
    });
}

#[test]
fn each_live_buffer_of_the_pool_must_be_lent() {
    on_gpu(|gpu| {
        let (allocator, stream) = (sub_allocator(gpu)?, gpu.stream());
        let (pool, output) = (GraphPool::new(&stream)?, |it: &Stream| {
            allocator.zeros::<u8>(it, 4)
        });
        let (graph, mut first) = pool.capture(&stream, output)?;
        let (graph, (_, mut second)) = (graph.instantiate()?, pool.capture(&stream, output)?);
        let error = fails(
            ErrorKind::InvalidArgument,
            graph.replay(&stream, [Loan::write(&mut first)]),
        );
        assert!(error.to_string().contains("may overwrite"), "{error}");
        graph.replay(&stream, [Loan::write(&mut first), Loan::write(&mut second)])?;
        drop(second);
        graph.replay(&stream, [Loan::write(&mut first)])
    });
}

#[test]
fn work_that_was_unsafe_to_queue_is_refused() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let (mut to, from) = (
            device::zeros::<f32>(&stream, 4)?,
            device::zeros::<f32>(&stream, 4)?,
        );
        let (mut kernel, mut untracked) = (Graph::new(&stream)?, Graph::new(&stream)?);
        scale(gpu, (&mut to, &from), 1.0, |work| kernel.add(&[], work))?;
        // SAFETY: no graph that has this view is ever launched.
        let by_hand = unsafe { from.view().untracked() };
        untracked.add(&[], Work::copy(&mut to, by_hand)?)?;
        let graphs = [
            kernel,
            untracked,
            stream.capture(|it| gpu.kernels.scale(it, &mut to, &from, 1.0))?,
            stream.capture(|it| it.enqueue(|_| Ok(())))?,
            stream.capture(|it| it.copy(&mut to, by_hand))?,
        ];
        for graph in graphs {
            let loans = [Loan::write(&mut to), Loan::read(&from)];
            fails(
                ErrorKind::Unsupported,
                graph.instantiate()?.replay(&stream, loans),
            );
        }
        Ok(())
    });
}

#[test]
fn without_concurrent_access_a_managed_buffer_is_lent_whole_and_mutably() {
    simulated(Profile::jetson(), |gpu, _| {
        let stream = gpu.stream();
        let (mut from, mut to) = (
            managed::alloc::<u8>(&stream, 8, Attachment::Global)?,
            device::alloc(&stream, 4)?,
        );
        let graph = stream
            .capture(|it| it.copy(&mut to, from.slice(..4)))?
            .instantiate()?;
        from.write()?.fill(3);
        fails(
            ErrorKind::InvalidArgument,
            graph.replay(&stream, [Loan::read(&from), Loan::write(&mut to)]),
        );
        graph.replay(&stream, [Loan::write(&mut from), Loan::write(&mut to)])?;
        assert_eq!(stream.to_vec(&to)?, [3; 4]);
        Ok(())
    });
}

#[test]
fn an_upload_runs_nothing() {
    on_gpu_with(Capabilities::GRAPH_UPLOAD, |gpu| {
        let (stream, mut values) = (gpu.stream(), device::zeros::<u8>(&gpu.device, 4)?);
        let graph = stream
            .capture(|it| it.fill(&mut values, 1))?
            .instantiate()?;
        graph.upload(&stream)?;
        fails(ErrorKind::Capture, stream.capture(|it| graph.upload(it)));
        assert_eq!(stream.to_vec(&values)?, [0; 4]);
        graph.replay(&stream, [Loan::write(&mut values)])?;
        assert_eq!(stream.to_vec(&values)?, [1; 4]);
        Ok(())
    });
}

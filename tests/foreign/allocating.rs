//! Allocation and use in another library's capture.

use crate::{capture_as_others, on_shared_streams};
use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
use cudamem::memory::graph::{Executable, Graph, GraphPool};
use cudamem::memory::{Allocator, async_ops, device, pinned};
use cudamem::{ErrorKind, LentStream, Result, Stream};
use std::alloc::Layout;
use std::time::{Duration, Instant};

const MIB: usize = 1 << 20;

/// An executable whose graph is destroyed, as PyTorch has it.
fn instantiate(graph: Graph) -> Result<Executable> {
    // SAFETY: the handle is live, and nothing else has it.
    Ok(unsafe { Executable::from_raw(graph.context(), graph.instantiate()?.into_raw()) })
}

fn run(graph: &Executable, stream: &Stream) -> Result<()> {
    // SAFETY: no slice is on loan, and the tests wait for each launch before they use its memory.
    unsafe { graph.launch(stream) }.and_then(|()| stream.synchronize())
}

/// The driver lets go of a user object on a thread of its own.
fn wait_until_unused(allocator: &SubAllocator) -> Result<()> {
    let start = Instant::now();
    while allocator.statistics().held() != 0 {
        assert!(start.elapsed() < Duration::from_secs(10), "{allocator:?}");
        allocator.trim()?;
    }
    Ok(())
}

#[test]
fn their_graph_keeps_our_memory_until_its_last_launch_is_over() -> Result<()> {
    on_shared_streams(|stream| {
        let (allocator, other) = (
            SubAllocator::new(stream, &SubAllocatorOptions::new())?,
            stream.context().stream()?,
        );
        let (mut input, mut seen) = (
            allocator.alloc::<u8>(&other, 4 * MIB)?,
            device::zeros::<u8>(stream, 6)?,
        );
        other.fill(&mut input, 1)?;
        let graph = instantiate(capture_as_others(stream, || {
            let (fork, copy) = (stream.fork()?, input.try_clone(stream)?);
            drop(input);
            fork.copy(seen.slice_mut(..2), copy.slice(..2))?;
            stream.join(fork)?;
            let mut small = allocator.alloc::<u8>(stream, 2)?;
            stream.upload(&mut small, &[2, 3])?;
            stream.copy(seen.slice_mut(2..4), &small)?;
            stream.copy(
                seen.slice_mut(4..),
                &async_ops::from_slice(stream, &[4, 5])?,
            )
        })?)?;
        allocator.trim()?;
        assert_eq!(allocator.statistics().used(), 10 * MIB);
        run(&graph, &other)?;
        assert_eq!(other.to_vec(&seen)?, [1, 1, 2, 3, 4, 5]);

        // SAFETY: nothing else uses the graph's memory from here on.
        unsafe { graph.launch(&other) }?;
        drop(graph);
        other.synchronize()?;
        wait_until_unused(&allocator)
    })
}

#[test]
fn captures_that_a_pool_serves_share_its_memory_on_lent_streams_too() -> Result<()> {
    on_shared_streams(|first| {
        let (allocator, second) = (
            SubAllocator::new(first, &SubAllocatorOptions::new())?,
            first.context().stream()?,
        );
        let (pool, mut graphs) = (GraphPool::new(first)?, Vec::new());
        assert_eq!(
            pool.serve(first).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
        for stream in [first, &second] {
            graphs.push(instantiate(capture_as_others(stream, || {
                // SAFETY: the stream outlives the capture.
                let lent = unsafe { LentStream::new(stream.context(), stream.as_raw()) }?;
                // SAFETY: as above.
                let stream = unsafe { lent.lend() }?;
                assert_eq!(stream.record().unwrap_err().kind(), ErrorKind::Capture);
                let _serving = pool.serve(stream)?;
                assert_eq!(pool.serve(stream).unwrap_err().kind(), ErrorKind::InUse);
                (0..3).try_for_each(|_| allocator.zeros::<u8>(stream, 4 * MIB).map(drop))
            })?)?);
        }
        drop(pool);
        allocator.trim()?;
        assert_eq!(allocator.statistics().held(), 4 * MIB);
        graphs
            .into_iter()
            .try_for_each(|graph| run(&graph, first))?;
        wait_until_unused(&allocator)
    })
}

#[test]
fn host_memory_that_their_graph_writes_lends_no_slices() -> Result<()> {
    on_shared_streams(|stream| {
        let (cache, mut host) = (
            SubAllocator::pinned(stream, &SubAllocatorOptions::new())?,
            pinned::alloc::<u8>(stream, 4)?,
        );
        let (source, mut born) = (pinned::from_slice(stream, &[7_u8; 4])?, None);
        let graph = instantiate(capture_as_others(stream, || {
            born = Some(cache.alloc::<u8>(stream, 4)?);
            stream.copy(&mut host, &source)
        })?)?;
        run(&graph, stream)?;
        for refused in [&host, &born.unwrap()] {
            assert_eq!(refused.read().unwrap_err().kind(), ErrorKind::Unreachable);
        }
        assert_eq!(stream.to_vec(&host)?, source.read()?);
        Ok(())
    })
}

#[test]
fn the_legacy_stream_allocates_during_the_capture_of_a_blocking_stream() -> Result<()> {
    on_shared_streams(|lender| {
        let context = lender.context();
        let (legacy, blocking) = (context.legacy_stream()?, context.per_thread_stream()?);
        let allocator = SubAllocator::new(context, &SubAllocatorOptions::new())?;
        // SAFETY: the stream outlives this.
        let lent = unsafe { LentStream::new(context, lender.as_raw()) }?;
        // A question about this block would take an event of the whole context.
        // SAFETY: as above.
        drop(allocator.zeros::<u8>(unsafe { lent.lend() }?, 32 * MIB)?);
        let mut buffers = Vec::new();
        drop(capture_as_others(&blocking, || {
            buffers.push(allocator.alloc::<u8>(&legacy, 32 * MIB)?);
            buffers.push(async_ops::alloc::<u8>(&legacy, 4)?);
            assert_eq!(
                legacy.fill(&mut buffers[0], 1).unwrap_err().kind(),
                ErrorKind::Capture
            );
            let block = allocator.allocate(Layout::new::<u64>(), &legacy)?;
            // SAFETY: the block is new and unused.
            unsafe { allocator.deallocate(block, legacy.fence().into()) }
        })?);
        for buffer in &mut buffers {
            legacy.fill(&mut *buffer, 2)?;
            assert_eq!(legacy.to_vec(buffer.slice(..4))?, [2; 4]);
        }
        Ok(())
    })
}

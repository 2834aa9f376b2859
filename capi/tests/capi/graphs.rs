//! Blocks in the caller's captures. To the library, the crate's own capture is another's.

use crate::support::on_gpu;
use crate::work::SIZE;
use crate::{Pool, ok};
use cudamem_capi::*;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

impl Pool {
    fn used(&self) -> usize {
        // SAFETY: all its fields are integers, and both pointers are live.
        unsafe {
            let mut statistics: Statistics = std::mem::zeroed();
            statistics.struct_size = size_of::<Statistics>();
            ok(cudamem_get_statistics(self.raw(), &mut statistics));
            statistics.used
        }
    }

    /// The driver lets go of a graph's memory on a thread of its own.
    fn wait_until_unused(&self) {
        let start = Instant::now();
        while self.used() != 0 {
            assert!(start.elapsed() < Duration::from_secs(10));
        }
    }
}

#[test]
fn a_graph_keeps_what_its_capture_allocated_or_recorded() {
    on_gpu(|gpu| {
        let (pool, [stream]) = (Pool::new(&gpu.device)?, gpu.streams());
        let input = pool.allocate(SIZE, stream.as_raw());
        let capture = stream.begin_capture()?;
        ok(pool.record_use(input, capture.as_raw()));
        ok(pool.free(input));
        assert_eq!(pool.free(input), Status::UnknownPointer);
        let temporary = pool.allocate(SIZE, capture.as_raw());
        ok(pool.record_use(temporary, capture.as_raw()));
        ok(pool.free(temporary));
        assert_eq!(pool.allocate(SIZE, capture.as_raw()), temporary);
        ok(pool.free(temporary));
        let graph = capture.finish()?;

        let later = pool.allocate(SIZE, stream.as_raw());
        assert!(later != input && later != temporary);
        ok(pool.free(later));
        assert_eq!(pool.used(), 2 * SIZE);
        drop(graph);
        pool.wait_until_unused();
        Ok(())
    });
}

#[test]
fn captures_share_a_pool_one_at_a_time() {
    on_gpu(|gpu| {
        let (pool, [stream]) = (Pool::new(&gpu.device)?, gpu.streams());
        let (mut shared, mut graphs) = (null_mut(), Vec::new());
        // SAFETY: each pointer is null or live.
        unsafe {
            ok(cudamem_graph_pool_create(pool.raw(), &mut shared));
            let begin = |stream| cudamem_graph_pool_begin(pool.raw(), shared, stream);
            assert_eq!(begin(stream.as_raw()), Status::InvalidArgument);
            assert_eq!(cudamem_graph_pool_end(shared), Status::InvalidArgument);
            assert_eq!(cudamem_graph_pool_end(null_mut()), Status::InvalidArgument);
            assert_eq!(
                cudamem_graph_pool_destroy(null_mut()),
                Status::InvalidArgument
            );
            for capture in [stream.begin_capture()?, stream.begin_capture()?] {
                ok(begin(capture.as_raw()));
                assert_eq!(begin(capture.as_raw()), Status::InUse);
                ok(pool.free(pool.allocate(SIZE, capture.as_raw())));
                ok(cudamem_graph_pool_end(shared));
                graphs.push(capture.finish()?);
            }
            ok(cudamem_graph_pool_destroy(shared));
        }
        assert_eq!(pool.used(), SIZE);
        drop(graphs);
        pool.wait_until_unused();
        Ok(())
    });
}

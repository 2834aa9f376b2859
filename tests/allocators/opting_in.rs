//! A user's own allocator in a capture.

use crate::support::{on_gpu, simulated_unchecked};
use cudamem::allocator::conformance::{Property, Suite};
use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
use cudamem::memory::graph::{Capturing, PoolEvent};
use cudamem::memory::{Allocator, Block};
use cudamem::sim::Profile;
use cudamem::{Context, Pending, Result, Stream};
use std::alloc::Layout;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// Gives a capture ordinary blocks, and reuses none of them.
struct Simple {
    inner: SubAllocator,
    /// What each block in a graph shares with its pool, by address.
    in_graphs: Mutex<HashMap<u64, Arc<InGraph>>>,
    waits_for_the_pool: bool,
}

/// Frees the block when both its user and its pool are done with it.
struct InGraph(SubAllocator, Block, Mutex<Pending>);

impl Drop for InGraph {
    fn drop(&mut self) {
        // SAFETY: this has the work of the block's user and of its pool.
        unsafe {
            self.0
                .deallocate(self.1.clone(), self.2.get_mut().unwrap().clone())
        }
        .unwrap();
    }
}

// SAFETY: the blocks are the inner allocator's. With `waits_for_the_pool`, they outlive their graphs.
unsafe impl Allocator for Simple {
    fn context(&self) -> &Context {
        self.inner.context()
    }

    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        self.inner.allocate(layout, stream)
    }

    fn allocate_in_capture(&self, layout: Layout, capture: &Capturing<'_>) -> Result<Block> {
        let block = self.allocate(layout, &self.context().stream()?)?;
        let kept = Arc::new(InGraph(
            self.inner.clone(),
            block.clone(),
            Mutex::new(block.pending().clone()),
        ));
        self.in_graphs
            .lock()
            .unwrap()
            .insert(block.address(), kept.clone());
        if self.waits_for_the_pool {
            capture.pool().listen(move |event| {
                if let PoolEvent::Ends(launches) = event {
                    kept.2.lock().unwrap().merge(launches);
                }
            })?;
        }
        Ok(block)
    }

    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        let kept = self.in_graphs.lock().unwrap().remove(&block.address());
        match kept {
            Some(kept) => kept.2.lock().unwrap().merge(&pending),
            // SAFETY: the caller's promise.
            None => unsafe { self.inner.deallocate(block, pending) }?,
        }
        Ok(())
    }
}

fn check(context: &Context, waits_for_the_pool: bool) -> Result<()> {
    let simple = Simple {
        inner: SubAllocator::new(context, &SubAllocatorOptions::new())?,
        in_graphs: Mutex::default(),
        waits_for_the_pool,
    };
    Suite::new(simple).check(Property::GraphPools).map(drop)
}

#[test]
fn the_public_api_is_enough_to_opt_in() {
    on_gpu(|gpu| check(gpu.device.primary_context()?, true));
}

#[test]
fn the_suite_finds_one_that_frees_under_a_graph() {
    simulated_unchecked(Profile::default(), |gpu, _| {
        let error = check(gpu.device.primary_context()?, false).unwrap_err();
        assert!(error.to_string().contains("overwritten"), "{error}");
        Ok(())
    });
}

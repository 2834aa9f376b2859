//! Memory that a launch allocates and does not free.
//!
//! Each launch allocates at the same address, so the last one's buffer must be gone by then, and the
//! launch must follow its free.

use super::owned_memory::InGraph;
use super::plan::Plan;
use super::{Executable, GraphBuffer, InstantiateFlags, NodeKind};
use crate::memory::async_ops::{self, AsyncAllocator};
use crate::memory::{Allocator, Block, Buffer};
use crate::sync::{Mutex, lock};
use crate::{Context, Error, ErrorKind, Pending, Result, Stream};
use bytemuck::Pod;
use std::{alloc::Layout, sync::Arc};

/// The work after which an allocation's address is free. None while a buffer or a launch has it.
/// A graph's executables share it.
pub(super) type Vacancy = Mutex<Option<Pending>>;

pub(super) struct Output {
    /// The position of its allocation node in the plan.
    position: usize,
    block: Block,
    vacancy: Arc<Vacancy>,
    /// What the last launch allocated, until it is taken.
    buffer: Mutex<Option<Buffer<u8>>>,
}

impl Output {
    pub(super) fn all_of(plan: &Plan) -> Box<[Self]> {
        let allocations = plan
            .steps
            .iter()
            .filter(|step| step.kind == NodeKind::Allocation);
        let unfreed = allocations.filter_map(|step| {
            let region = step.content.holds.first()?.0.region();
            let owned = region
                .memory
                .backing::<InGraph>()
                .filter(|it| it.freed_at().is_none())?;
            Some(Self {
                position: owned.node.position,
                block: Block::new(region.address(), region.bytes),
                vacancy: (owned.outliving)
                    .get_or_init(|| Arc::new(Mutex::new(Some(Pending::new()))))
                    .clone(),
                buffer: Mutex::default(),
            })
        });
        unfreed.collect()
    }

    fn take(&self) -> Option<Buffer<u8>> {
        lock(&self.buffer).take()
    }

    /// Stores `buffer`, and returns the one that it replaces, so that the caller drops that without the lock.
    fn put(&self, buffer: Buffer<u8>) -> Option<Buffer<u8>> {
        lock(&self.buffer).replace(buffer)
    }
}

fn occupied() -> Error {
    Error::new(
        ErrorKind::InUse,
        "each launch allocates at the same address, and the last one's buffer is still alive; `take` and \
         drop it first, or leave it untaken with `InstantiateFlags::AUTO_FREE_ON_LAUNCH`",
    )
}

impl Executable {
    /// What the last launch allocated for `allocation`, which the graph does not free, as an ordinary
    /// buffer. It does not wait: the buffer's use follows the launch.
    ///
    /// The buffer may outlive the graph. Until it is dropped, the next launch gives [`InUse`](ErrorKind::InUse).
    ///
    /// It gives [`InvalidArgument`](ErrorKind::InvalidArgument) if the graph frees the memory itself, or no
    /// launch has allocated it since it was last taken.
    ///
    /// ```
    /// use cudamem::memory::graph::{Graph, Work};
    ///
    /// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
    /// let mut graph = Graph::new(&stream)?;
    /// let mut result = graph.alloc::<u32>(&[], 4)?;
    /// graph.add(&[], Work::fill(&mut result, 7)?)?;
    /// let executable = graph.instantiate()?;
    /// executable.replay(&stream, [])?;
    /// assert_eq!(stream.to_vec(&executable.take(&result)?)?, [7; 4]);
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    pub fn take<T: Pod>(&self, allocation: &GraphBuffer<T>) -> Result<Buffer<T>> {
        self.context().driver().check_usable()?;
        self.plan.step(allocation.node())?;
        if allocation.size_bytes() == 0 {
            // SAFETY: there is no memory.
            return unsafe {
                Buffer::from_raw(
                    AsyncAllocator::new(self.context())?,
                    Block::new(0, 0),
                    allocation.len(),
                )
            };
        }
        let output = (self.outputs.iter()).find(|it| it.position == allocation.node().position);
        let output = output.ok_or_else(|| {
            Error::invalid("the graph frees this memory itself, so nothing outlives a launch")
        })?;
        let buffer = output.take().ok_or_else(|| {
            Error::invalid("no launch has allocated this memory since it was last taken")
        })?;
        Ok(buffer.cast()?)
    }

    #[cold]
    pub(super) fn launch_with_outputs(
        &self,
        stream: &Stream,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        stream.check_usable()?;
        self.free_untaken(stream)?;
        let frees = Vec::from_iter(self.outputs.iter().map_while(|it| lock(&it.vacancy).take()));
        let launched = match frees.len() == self.outputs.len() {
            true => (frees.iter().try_for_each(|free| free.order_before(stream)))
                .and_then(|()| launch()),
            false => Err(occupied()),
        };
        for (output, free) in self.outputs.iter().zip(frees) {
            if launched.is_err() {
                *lock(&output.vacancy) = Some(free);
                continue;
            }
            let (context, vacancy) = (self.context().clone(), output.vacancy.clone());
            let block = output.block.clone().with_pending(stream.fence().into());
            // SAFETY: the launch allocates the block, and nothing else frees it.
            output.put(unsafe {
                Buffer::from_raw(Outliving { context, vacancy }, block, output.block.size())
            }?);
        }
        launched
    }

    /// With `AUTO_FREE_ON_LAUNCH`, frees the last launch's buffers that nobody has taken. The driver would free
    /// them itself, but the crate would then hold buffers of memory that is gone.
    fn free_untaken(&self, stream: &Stream) -> Result<()> {
        if !self.flags.contains(InstantiateFlags::AUTO_FREE_ON_LAUNCH) {
            return Ok(());
        }
        let is_taken = |it: &Output| {
            let is_kept = lock(&it.buffer).is_some();
            !is_kept && lock(&it.vacancy).is_none()
        };
        if self.outputs.iter().any(is_taken) {
            return Err(occupied());
        }
        self.outputs.iter().try_for_each(|output| {
            let freed = output
                .take()
                .map_or(Ok(()), |buffer| async_ops::free(buffer, stream));
            freed.map_err(|rejected| {
                let (buffer, error) = rejected.into_parts();
                output.put(buffer);
                error
            })
        })
    }
}

/// The allocator of an output's buffer. It frees one launch's allocation, and leaves the fence of that free for
/// the next launch to wait for.
struct Outliving {
    context: Context,
    vacancy: Arc<Vacancy>,
}

// SAFETY: it gives no block, and its free follows the pending work.
unsafe impl Allocator for Outliving {
    fn context(&self) -> &Context {
        &self.context
    }

    fn allocate(&self, _: Layout, _: &Stream) -> Result<Block> {
        Err(Error::new(
            ErrorKind::Unsupported,
            "only a launch allocates a graph's memory",
        ))
    }

    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        // SAFETY: the driver frees a graph's allocation as it does a pool's; the rest is the caller's promise.
        unsafe {
            async_ops::free_after(&self.context, &block, &pending, |free| {
                *lock(&self.vacancy) = Some(free.into())
            })
        }
    }

    /// Copies of the buffer come from the device's pool.
    fn try_share(&self) -> Option<Arc<dyn Allocator>> {
        Some(Arc::new(AsyncAllocator::new(&self.context).ok()?))
    }
}

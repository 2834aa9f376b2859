//! The allocator under test, with each block checked before anything touches it.

use super::super::{lock, same_kind};
use super::violation;
use crate::memory::graph::Capturing;
use crate::memory::{Allocator, Block, Buffer, Kind, Pinned};
use crate::{Context, Pending, Result, Stream};
use std::sync::{Arc, Mutex};
use std::{alloc::Layout, collections::BTreeMap};

/// Sizes around the steps at which allocators tend to change their ways.
pub(super) const SIZES: [usize; 11] = [
    1, 255, 256, 257, 24, 4096, 1000, 70_000, 513, 12_289, 150_000,
];

/// The most bytes at each end of a block that are written and read back.
const MARKED: usize = 128 << 10;

pub(super) struct Subject<K: Kind>(Arc<Checked<K>>);

struct Checked<K: Kind> {
    allocator: Arc<dyn Allocator<K>>,
    /// The end of the live block at each address.
    live: Mutex<BTreeMap<u64, u64>>,
}

/// A buffer whose bytes were set to `mark`.
pub(super) struct Marked<K: Kind> {
    pub buffer: Buffer<u8, K>,
    pub mark: u8,
}

impl<K: Kind> Subject<K> {
    pub fn new(allocator: Arc<dyn Allocator<K>>) -> Self {
        let live = Mutex::default();
        Self(Arc::new(Checked { allocator, live }))
    }

    pub fn allocator(&self) -> &dyn Allocator<K> {
        &*self.0
    }

    pub fn context(&self) -> &Context {
        self.0.context()
    }

    pub fn buffer(&self, stream: &Stream, size: usize, alignment: usize) -> Result<Buffer<u8, K>> {
        Buffer::aligned_in(self.0.clone(), stream, size, alignment)
    }

    pub fn marked(&self, stream: &Stream, size: usize, mark: u8) -> Result<Marked<K>> {
        Marked::new(self.buffer(stream, size, 1)?, stream, mark)
    }

    /// Frees through `deallocate_on` if there is a stream, and otherwise through `deallocate`.
    pub fn free(&self, buffer: Buffer<u8, K>, stream: Option<&Stream>) -> Result<()> {
        let Some(stream) = stream else {
            return Ok(buffer.free()?);
        };
        buffer.pending()?.order_before(stream)?;
        let mut block = buffer.into_raw()?;
        block.take_pending();
        // SAFETY: the block is this allocator's, and the stream follows all its uses.
        unsafe { self.0.deallocate_on(block, stream) }
    }

    /// Checks the blocks' contents, and frees them in both ways by turns.
    pub fn retire(
        &self,
        blocks: impl IntoIterator<Item = Marked<K>>,
        stream: &Stream,
    ) -> Result<()> {
        blocks
            .into_iter()
            .enumerate()
            .try_for_each(|(index, block)| {
                block.verify(stream)?;
                self.free(block.buffer, (index % 2 == 1).then_some(stream))
            })
    }
}

impl<K: Kind> Marked<K> {
    pub fn new(mut buffer: Buffer<u8, K>, stream: &Stream, mark: u8) -> Result<Self> {
        for end in ends(buffer.len()) {
            stream.fill(buffer.slice_mut(end), mark)?;
        }
        Ok(Self { buffer, mark })
    }

    pub fn verify(&self, stream: &Stream) -> Result<()> {
        for end in ends(self.buffer.len()) {
            let bytes = stream.to_vec(self.buffer.slice(end))?;
            if bytes != vec![self.mark; bytes.len()] {
                return Err(violation(format_args!(
                    "the live block of {} bytes at {:#x} was overwritten",
                    self.buffer.len(),
                    self.buffer.as_raw()
                )));
            }
        }
        Ok(())
    }
}

fn ends(len: usize) -> [std::ops::Range<usize>; 2] {
    let head = len.min(MARKED);
    [0..head, len.saturating_sub(MARKED).max(head)..len]
}

impl<K: Kind> Checked<K> {
    fn admit(&self, block: &Block, layout: Layout) -> Result<()> {
        let (start, size, host) = (block.address(), block.size(), block.host_ptr().addr());
        let end = start.saturating_add(size as u64);
        let mut live = lock(&self.live);
        let problem = if size < layout.size() || (layout.size() == 0 && size != 0) {
            "has the wrong size"
        } else if size == 0 {
            return Ok(());
        } else if !(start as usize | host).is_multiple_of(layout.align()) {
            "is misaligned"
        } else if same_kind::<K, Pinned>() && host == 0 {
            "has no host address"
        } else if live
            .range(..end)
            .next_back()
            .is_some_and(|(_, &other_end)| other_end > start)
        {
            "overlaps a live block"
        } else {
            live.insert(start, end);
            return Ok(());
        };
        Err(violation(format_args!(
            "asked for {} bytes aligned to {}, got {size} at {start:#x}, which {problem}",
            layout.size(),
            layout.align()
        )))
    }

    fn forget(&self, block: &Block) {
        if block.size() != 0 {
            lock(&self.live).remove(&block.address());
        }
    }
}

// SAFETY: the blocks are the allocator's, unchanged. One that is visibly wrong is leaked.
unsafe impl<K: Kind> Allocator<K> for Checked<K> {
    fn context(&self) -> &Context {
        self.allocator.context()
    }

    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        let block = self.allocator.allocate(layout, stream)?;
        self.admit(&block, layout).map(|()| block)
    }

    fn allocate_in_capture(&self, layout: Layout, capture: &Capturing<'_>) -> Result<Block> {
        let block = self.allocator.allocate_in_capture(layout, capture)?;
        self.admit(&block, layout).map(|()| block)
    }

    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        self.forget(&block);
        // SAFETY: the caller's promise.
        contain(|| unsafe { self.allocator.deallocate(block, pending) })
    }

    unsafe fn deallocate_on(&self, block: Block, stream: &Stream) -> Result<()> {
        self.forget(&block);
        // SAFETY: the caller's promise.
        contain(|| unsafe { self.allocator.deallocate_on(block, stream) })
    }
}

/// Buffers are also freed while a panic unwinds, when a second one would abort the process.
fn contain(free: impl FnOnce() -> Result<()>) -> Result<()> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(free))
        .unwrap_or_else(|panic| Err(super::panicked(&*panic)))
}

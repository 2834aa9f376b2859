//! Hands out addresses as the driver does: small allocations side by side in larger chunks.
//!
//! The free blocks are not a `rangemap::RangeSet`, which has no index by size for the best fit.

use crate::sim::prelude::*;

const ALIGNMENT: usize = 512;
const CHUNK: usize = 2 << 20;

/// The room that an allocation takes. It saturates, to a size that nothing can provide.
pub(crate) fn padded(bytes: usize) -> usize {
    bytes
        .checked_next_multiple_of(ALIGNMENT)
        .unwrap_or(usize::MAX)
}

/// Free blocks, merged with their neighbours and taken by best fit.
#[derive(Default)]
pub(crate) struct FreeList {
    by_address: BTreeMap<u64, usize>,
    by_size: BTreeSet<(usize, u64)>,
}

impl FreeList {
    fn insert(&mut self, address: u64, bytes: usize) {
        self.by_address.insert(address, bytes);
        self.by_size.insert((bytes, address));
    }

    fn remove(&mut self, address: u64) -> usize {
        let bytes = self.by_address.remove(&address).unwrap_or(0);
        self.by_size.remove(&(bytes, address));
        bytes
    }

    pub fn take(&mut self, bytes: usize) -> Option<u64> {
        let &(size, address) = self.by_size.range((bytes, 0)..).next()?;
        self.remove(address);
        if size > bytes {
            self.insert(address + bytes as u64, size - bytes);
        }
        Some(address)
    }

    /// Returns the block that this one became part of.
    pub fn give(&mut self, mut address: u64, mut bytes: usize) -> (u64, usize) {
        bytes += self.remove(address + bytes as u64);
        let before = self.by_address.range(..address).next_back();
        if let Some((&start, _)) = before.filter(|&(&start, &size)| start + size as u64 == address)
        {
            bytes += self.remove(start);
            address = start;
        }
        self.insert(address, bytes);
        (address, bytes)
    }

    pub fn into_blocks(self) -> impl Iterator<Item = (u64, usize)> {
        self.by_address.into_iter()
    }
}

/// The chunks of one source of memory, and their free blocks. Callers round each size up with `padded`.
#[derive(Default)]
pub(crate) struct Heap {
    chunks: BTreeMap<u64, Arc<Backing>>,
    free: FreeList,
    empty_chunks: BTreeSet<u64>,
}

impl Heap {
    pub fn take(&mut self, bytes: usize, host_visible: bool) -> Outcome<u64> {
        if let Some(address) = self.free.take(bytes) {
            self.empty_chunks.remove(&address);
            return Ok(address);
        }
        self.shrink();
        let size = bytes
            .checked_next_multiple_of(CHUNK)
            .ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
        let chunk = Backing::new(size, host_visible)?;
        let address = chunk.address();
        self.chunks.insert(address, chunk);
        if size > bytes {
            self.free.give(address + bytes as u64, size - bytes);
        }
        Ok(address)
    }

    pub fn give(&mut self, address: u64, bytes: usize) {
        let (start, size) = self.free.give(address, bytes);
        if self
            .chunks
            .get(&start)
            .is_some_and(|chunk| chunk.bytes() == size)
        {
            self.empty_chunks.insert(start);
        }
    }

    /// The chunk of an address from `take`, and its offset there.
    pub fn locate(&self, address: u64) -> Outcome<(Arc<Backing>, usize)> {
        let (start, chunk) = self
            .chunks
            .range(..=address)
            .next_back()
            .ok_or(CUDA_ERROR_UNKNOWN)?;
        Ok((chunk.clone(), (address - start) as usize))
    }

    /// Lets go of the chunks that hold nothing.
    pub fn shrink(&mut self) {
        while let Some(address) = self.empty_chunks.pop_first() {
            self.free.remove(address);
            if let Some(chunk) = self.chunks.remove(&address) {
                chunk.discard();
            }
        }
    }
}

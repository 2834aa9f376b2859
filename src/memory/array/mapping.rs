//! Giving physical memory to an array, which sparse and deferred arrays share.

use super::sparse::TileMap;
use super::storage::{Owner, Storage};
use crate::memory::virtual_memory::PhysicalMemory;
use crate::sync::lock;
use crate::sys::{self, CUarrayMapInfo};
use crate::track::{Access, RecordRef, Region};
use crate::{Error, ErrorKind, Result, Stream};

/// What has been mapped into an array.
#[derive(Default)]
pub(super) struct Mapped {
    /// Kept until the array is destroyed, as queued work may use tiles that were since unmapped.
    pub(super) pools: Vec<PhysicalMemory>,
    /// `None` unless the array is sparse.
    pub(super) tiles: Option<TileMap>,
}

/// `bytes` bytes of a tile pool from `offset` on, which is a multiple of `alignment`.
pub(super) struct Pool<'a> {
    pub(super) memory: &'a PhysicalMemory,
    pub(super) offset: usize,
    pub(super) bytes: usize,
    pub(super) alignment: usize,
}

impl Pool<'_> {
    fn check(&self, stream: &Stream) -> Result<()> {
        let &Self {
            memory,
            offset,
            bytes,
            alignment,
        } = self;
        stream.check_same_driver(memory.context(), "memory")?;
        let (properties, size) = (memory.properties()?, memory.size_bytes());
        if !properties.is_tile_pool() || properties.location() != (&stream.device()).into() {
            return Err(Error::invalid(
                "an array needs a tile pool on its own device; see `PhysicalOptions::tile_pool`",
            ));
        }
        if !offset.is_multiple_of(alignment) {
            let message = format!("the offset {offset} must be a multiple of {alignment}");
            return Err(Error::new(ErrorKind::Misaligned, message));
        }
        if offset > size || bytes > size - offset {
            let message = format!(
                "{bytes} bytes at {offset} do not fit in a pool of {size}; use a larger one"
            );
            return Err(Error::new(ErrorKind::OutOfBounds, message));
        }
        Ok(())
    }
}

/// Maps `parts` of an array from `pool`, or unmaps them, as a write of the whole array.
///
/// # Safety
///
/// Each part must name only a subresource, within the array, and an offset within the pool's bytes.
pub(super) unsafe fn queue(
    memory: &RecordRef,
    stream: &Stream,
    parts: &mut [CUarrayMapInfo],
    pool: Option<Pool<'_>>,
) -> Result<()> {
    stream.check_usable()?;
    if stream.context() != memory.context() {
        return Err(Error::invalid(
            "the stream is in another context than the array; use one of its own",
        ));
    }
    let storage = Storage::of(memory)?;
    if let Some(pool) = &pool {
        pool.check(stream)?;
        let pools = &mut lock(&storage.mapped).pools;
        if pools
            .iter()
            .all(|kept| kept.as_raw() != pool.memory.as_raw())
        {
            pools.push(pool.memory.clone());
        }
    }
    for part in parts.iter_mut() {
        match &storage.owner {
            Owner::Plain(array) => {
                (part.resourceType, part.resource.array) =
                    (sys::CU_RESOURCE_TYPE_ARRAY, array.get())
            }
            Owner::Mipmapped(array) => {
                (part.resourceType, part.resource.mipmap) =
                    (sys::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, array.get())
            }
        }
        part.deviceBitMask = 1_u32.unbounded_shl(stream.device().ordinal() as u32);
        part.memOperationType = sys::CU_MEM_OPERATION_TYPE_UNMAP;
        if let Some(pool) = &pool {
            part.memOperationType = sys::CU_MEM_OPERATION_TYPE_MAP;
            part.memHandle.memHandle = pool.memory.as_raw();
            part.offset += pool.offset as u64;
        }
    }
    stream.enqueue(|q| {
        q.access(Region::new(memory, 0, memory.extent().size), Access::Update)?;
        // SAFETY: the caller's promise, and the array now keeps the pool alive.
        q.call_once_in_turn(|driver, stream| unsafe {
            driver.mem_map_array_async(parts.as_mut_ptr(), parts.len() as u32, stream)
        })
    })
}

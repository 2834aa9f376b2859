//! Sparse and deferred arrays. Each keeps bytes of its own, so two arrays that are mapped to the same
//! physical memory do not see each other's writes.

use super::array::Array;
use super::array_shape::{self as shape, STACKED};
use super::{ArrayStorage, Place};
use crate::sim::prelude::*;

const TILE_BYTES: usize = 1 << 16;

/// Replaces the contents of the rows that were mapped or unmapped.
struct Remap {
    rows: Vec<Region>,
    mapped: bool,
}

impl Operation for Remap {
    fn name(&self) -> &'static str {
        "a mapping of an array"
    }

    fn accesses(&self) -> Vec<Access> {
        self.rows
            .iter()
            .flat_map(|row| row.accesses(true))
            .collect()
    }

    fn run(&self, _call: &mut Call<'_>, _point: &Point) -> Progress {
        for span in self.rows.iter().flat_map(|row| &row.spans) {
            match self.mapped {
                true => span.allocation.backing.poison_all(span.extent()),
                false => span.allocation.backing.fill(span.extent(), [0; 4]),
            }
        }
        Progress::Done
    }
}

impl Array {
    pub fn is_usable(&self) -> bool {
        self.is_mapped || self.descriptor.Flags & CUDA_ARRAY3D_DEFERRED_MAPPING == 0
    }
}

fn is_volume(level: &ArrayStorage) -> bool {
    level.descriptor.Depth != 0 && level.descriptor.Flags & STACKED == 0
}

fn tile_extent(level: &ArrayStorage) -> [usize; 3] {
    let flat = [
        [256, 256, 1],
        [256, 128, 1],
        [128, 128, 1],
        [128, 64, 1],
        [64, 64, 1],
    ];
    let deep = [
        [64, 32, 32],
        [32, 32, 32],
        [32, 32, 16],
        [32, 16, 16],
        [16, 16, 16],
    ];
    (if is_volume(level) { deep } else { flat })[level.element_size.ilog2() as usize]
}

fn size_of_levels(levels: &[ArrayStorage]) -> usize {
    let bytes: usize = levels.iter().map(|level| level.region.bytes()).sum();
    bytes.next_multiple_of(TILE_BYTES)
}

/// The first level of the tail, which all layers share.
fn tail_start(levels: &[ArrayStorage]) -> usize {
    let has_tiles = |level: &&ArrayStorage| {
        std::iter::zip(level.extent, tile_extent(level)).all(|(length, tile)| length >= tile)
    };
    levels.iter().take_while(has_tiles).count()
}

impl State {
    fn levels_with(&self, id: Id, mipmapped: bool, flags: c_uint) -> Outcome<Vec<ArrayStorage>> {
        let array = self.array(id, mipmapped)?;
        require(array.descriptor.Flags & flags != 0)?;
        array
            .parts
            .iter()
            .map(|&part| self.array_storage(part))
            .collect()
    }

    fn sparse_properties(&self, id: Id, mipmapped: bool) -> Outcome<CUDA_ARRAY_SPARSE_PROPERTIES> {
        let levels = self.levels_with(id, mipmapped, CUDA_ARRAY3D_SPARSE)?;
        let (first, mut properties) =
            (tail_start(&levels), CUDA_ARRAY_SPARSE_PROPERTIES::default());
        let tile = &mut properties.tileExtent;
        [tile.width, tile.height, tile.depth] =
            tile_extent(&levels[0]).map(|length| length as c_uint);
        if first < levels.len() {
            properties.miptailFirstLevel = first as c_uint;
            properties.miptailSize = size_of_levels(&levels[first..]) as u64;
            properties.flags = CU_ARRAY_SPARSE_PROPERTIES_SINGLE_MIPTAIL;
        }
        Ok(properties)
    }

    fn requirements(
        &self,
        id: Id,
        mipmapped: bool,
        device: CUdevice,
    ) -> Outcome<CUDA_ARRAY_MEMORY_REQUIREMENTS> {
        self.device(device)?;
        let size =
            size_of_levels(&self.levels_with(id, mipmapped, CUDA_ARRAY3D_DEFERRED_MAPPING)?);
        Ok(CUDA_ARRAY_MEMORY_REQUIREMENTS {
            size,
            alignment: TILE_BYTES,
            reserved: [0; 4],
        })
    }

    fn remap(&self, info: &CUarrayMapInfo, device: usize) -> Outcome<(Id, Remap)> {
        // SAFETY: the C contract zeroes the description, and any bytes are valid for these members.
        let (id, part, tail, pool) = unsafe {
            (
                info.resource.array.addr() as Id,
                info.subresource.sparseLevel,
                info.subresource.miptail,
                info.memHandle.memHandle,
            )
        };
        let levels = self.levels_with(
            id,
            info.resourceType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY,
            shape::UNBACKED,
        )?;
        let whole = |levels: &[ArrayStorage]| {
            (
                levels.iter().map(|level| level.region.clone()).collect(),
                size_of_levels(levels),
            )
        };
        let (tiled, in_tail) = levels.split_at(tail_start(&levels));
        let (rows, bytes) = if levels[0].descriptor.Flags & CUDA_ARRAY3D_SPARSE == 0 {
            whole(&levels)
        } else if info.subresourceType == CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL {
            require(
                tail.layer == 0
                    && tail.offset.saturating_add(tail.size) <= size_of_levels(in_tail) as u64,
            )?;
            (whole(in_tail).0, tail.size as usize)
        } else {
            let level = tiled
                .get(part.level as usize)
                .ok_or(CUDA_ERROR_INVALID_VALUE)?;
            let origin = [part.offsetX, part.offsetY, part.offsetZ.max(part.layer)]
                .map(|value| value as usize);
            let size =
                [part.extentWidth, part.extentHeight, part.extentDepth].map(|value| value as usize);
            let mut tiles = 1;
            for (axis, tile) in tile_extent(level).into_iter().enumerate() {
                let (end, edge) = (origin[axis] + size[axis], level.extent[axis]);
                require(origin[axis].is_multiple_of(tile) && size[axis] > 0)?;
                require(end == edge || end < edge && end.is_multiple_of(tile))?;
                tiles *= size[axis].div_ceil(tile);
            }
            let [x, y, z] = [0, 1, 2].map(|axis| origin[axis]..origin[axis] + size[axis]);
            let rows = z.flat_map(|z| {
                y.clone()
                    .map(move |y| (z * level.extent[1] + y) * level.extent[0])
            });
            let rows = rows.map(|row| {
                level
                    .region
                    .slice((row + x.start) * level.element_size..(row + x.end) * level.element_size)
            });
            (rows.collect(), tiles * TILE_BYTES)
        };
        let mapped = info.memOperationType == CU_MEM_OPERATION_TYPE_MAP;
        require(info.flags == 0 && info.deviceBitMask == 1 << device)?;
        if mapped {
            let (pool, offset) = (self.physical(pool)?, info.offset as usize);
            require(matches!(pool.place, Place::Device(home) if home == device))?;
            require(u32::from(pool.flags.usage) & CU_MEM_CREATE_USAGE_TILE_POOL != 0)?;
            require(
                offset.is_multiple_of(TILE_BYTES) && offset.saturating_add(bytes) <= pool.bytes(),
            )?;
        } else {
            require(info.memOperationType == CU_MEM_OPERATION_TYPE_UNMAP && pool == 0)?;
        }
        Ok((id, Remap { rows, mapped }))
    }
}

impl Call<'_> {
    pub fn array_get_sparse_properties(
        &mut self,
        out: Pointer<CUDA_ARRAY_SPARSE_PROPERTIES>,
        id: Id,
    ) -> Outcome {
        out.write(self.sparse_properties(id, false)?)
    }

    pub fn mipmapped_array_get_sparse_properties(
        &mut self,
        out: Pointer<CUDA_ARRAY_SPARSE_PROPERTIES>,
        id: Id,
    ) -> Outcome {
        out.write(self.sparse_properties(id, true)?)
    }

    pub fn array_get_memory_requirements(
        &mut self,
        out: Pointer<CUDA_ARRAY_MEMORY_REQUIREMENTS>,
        id: Id,
        device: CUdevice,
    ) -> Outcome {
        out.write(self.requirements(id, false, device)?)
    }

    pub fn mipmapped_array_get_memory_requirements(
        &mut self,
        out: Pointer<CUDA_ARRAY_MEMORY_REQUIREMENTS>,
        id: Id,
        device: CUdevice,
    ) -> Outcome {
        out.write(self.requirements(id, true, device)?)
    }

    pub fn mem_map_array_async(
        &mut self,
        list: Pointer<CUarrayMapInfo>,
        count: c_uint,
        stream: Id,
    ) -> Outcome {
        let stream = self.stream(stream)?;
        for info in list.read_many(count as usize)? {
            let (id, remap) = self.remap(&info, self.device_of(stream)?)?;
            self.arrays
                .owners
                .entry(id)
                .and_modify(|array| array.is_mapped = remap.mapped);
            self.submit(stream, Arc::new(remap))?;
        }
        Ok(())
    }
}

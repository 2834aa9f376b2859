//! Arrays that get their memory tile by tile.

use super::mapping::{self, Pool};
use super::storage::{Owner, Storage};
use super::{Array, Descriptor, Element, MipmappedArray, RawArray};
use crate::driver::output;
use crate::memory::virtual_memory::PhysicalMemory;
use crate::sync::lock;
use crate::sys::{self, CUDA_ARRAY3D_SPARSE, CUarrayMapInfo};
use crate::track::RecordRef;
use crate::{AsContext, Capabilities, Error, ErrorKind, Result, Stream};
use std::collections::HashSet;

/// How a sparse array is cut into tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SparseProperties {
    tile_extent: [usize; 3],
    tile_bytes: usize,
    first_tail_level: Option<u32>,
    tail_bytes: usize,
    tails: usize,
}

/// A part of a [sparse](Array::sparse) array that can be mapped.
///
/// ```
/// use cudamem::memory::array::{Array, Descriptor, Tiles};
/// use cudamem::memory::copy::Destination;
/// use cudamem::memory::virtual_memory::{PhysicalMemory, PhysicalOptions};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// # if gpu.require(cudamem::Capabilities::SPARSE_ARRAYS).is_err() { return Ok(()) }
/// # let stream = gpu.stream()?;
/// let mut image = Array::<u32>::sparse(&gpu, Descriptor::new_2d(4096, 4096))?;
/// let bytes = image.sparse_properties()?.tile_bytes();
/// let pool = PhysicalMemory::new(&gpu, bytes, &PhysicalOptions::new().tile_pool(true))?;
/// image.map_tiles(&stream, Tiles::new(0, [0; 3], [1; 3]), &pool, 0)?;
/// // Only the first tile has memory.
/// stream.copy_2d(Destination::from(&mut image).window(..1, ..1, ..)?, &[42])?;
/// assert!(stream.copy_2d(Destination::from(&mut image).window(4095.., ..1, ..)?, &[42]).is_err());
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiles(Option<(u32, [usize; 3], [usize; 3])>);

impl Tiles {
    /// All the levels that are too small for tiles.
    pub const TAIL: Self = Self(None);

    /// A box of `count` tiles from tile number `first` on. Layers count as depth, one to a tile. Mapping them
    /// gives [`InvalidArgument`](ErrorKind::InvalidArgument) if the level lies in the tail.
    pub const fn new(level: u32, first: [usize; 3], count: [usize; 3]) -> Self {
        Self(Some((level, first, count)))
    }
}

pub(super) struct TileMap {
    properties: SparseProperties,
    /// Level and position.
    tiles: HashSet<(u32, [usize; 3])>,
    has_tail: bool,
}

impl SparseProperties {
    /// Width, height and depth of a tile, in elements.
    pub fn tile_extent(&self) -> [usize; 3] {
        self.tile_extent
    }

    /// The memory that a tile takes.
    pub fn tile_bytes(&self) -> usize {
        self.tile_bytes
    }

    /// The first level that is too small for tiles, and lies in the tail; `None` without a tail.
    pub fn first_tail_level(&self) -> Option<u32> {
        self.first_tail_level
    }

    /// The memory that the tails of all layers take.
    pub fn tail_bytes(&self) -> usize {
        self.tail_bytes
    }

    fn in_tail(&self, level: u32) -> bool {
        self.first_tail_level.is_some_and(|first| level >= first)
    }
}

fn positions(
    [x, y, z]: [usize; 3],
    [width, height, depth]: [usize; 3],
) -> impl Iterator<Item = [usize; 3]> {
    (0..width * height * depth).map(move |index| {
        [
            x + index % width,
            y + index / width % height,
            z + index / width / height,
        ]
    })
}

fn query(
    memory: &RecordRef,
    descriptor: Descriptor,
    element_size: usize,
) -> Result<SparseProperties> {
    let owner = &Storage::of(memory)?.owner;
    let raw: sys::CUDA_ARRAY_SPARSE_PROPERTIES = memory.context().call(|driver| {
        // SAFETY: `memory` keeps the array alive, and either call writes one description.
        output(|raw| unsafe {
            match owner {
                Owner::Plain(array) => driver.array_get_sparse_properties(raw, array.get()),
                Owner::Mipmapped(array) => {
                    driver.mipmapped_array_get_sparse_properties(raw, array.get())
                }
            }
        })
    })?;
    let tile = raw.tileExtent;
    let tile_extent = [tile.width, tile.height, tile.depth].map(|length| length.max(1) as usize);
    let single = raw.flags & sys::CU_ARRAY_SPARSE_PROPERTIES_SINGLE_MIPTAIL != 0;
    let tails = if single || descriptor.dimensions() == 3 {
        1
    } else {
        descriptor.extent()[2]
    };
    Ok(SparseProperties {
        tile_extent,
        tile_bytes: tile_extent.iter().product::<usize>() * element_size,
        first_tail_level: (raw.miptailSize != 0).then_some(raw.miptailFirstLevel),
        tail_bytes: raw.miptailSize as usize * tails,
        tails,
    })
}

fn not_sparse() -> Error {
    Error::invalid("this array is not sparse; create it with `sparse`")
}

/// What the driver is to map for `tiles`, and how many bytes that takes.
fn parts(
    properties: &SparseProperties,
    tiles: Tiles,
    level: Descriptor,
) -> Result<(Vec<CUarrayMapInfo>, usize)> {
    let part = |kind, offset: usize| CUarrayMapInfo {
        subresourceType: kind,
        offset: offset as u64,
        ..Default::default()
    };
    let Some((number, first, count)) = tiles.0 else {
        let size = properties.tail_bytes / properties.tails;
        let tails = (0..properties.tails).map(|layer| {
            let mut part = part(sys::CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL, layer * size);
            (
                part.subresource.miptail.layer,
                part.subresource.miptail.size,
            ) = (layer as u32, size as u64);
            part
        });
        return Ok((tails.collect(), properties.tail_bytes));
    };
    if properties.in_tail(number) {
        return Err(Error::invalid(
            "this level has no tiles of its own; use `Tiles::TAIL`",
        ));
    }
    let (tile, extent) = (properties.tile_extent, level.extent());
    let grid = [0, 1, 2].map(|axis| extent[axis].div_ceil(tile[axis]));
    if (0..3).any(|axis| first[axis] > grid[axis] || count[axis] > grid[axis] - first[axis]) {
        let message =
            format!("{count:?} tiles at {first:?} do not fit in {grid:?}; both count tiles");
        return Err(Error::new(ErrorKind::OutOfBounds, message));
    }
    let slice_bytes = count[0] * count[1] * properties.tile_bytes;
    // Tiles at the far edges end with the array.
    let length = |axis: usize, first: usize, count: usize| {
        (count * tile[axis]).min(extent[axis].saturating_sub(first * tile[axis])) as u32
    };
    let slices = (0..count[2]).map(|slice| {
        let mut part = part(
            sys::CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_SPARSE_LEVEL,
            slice * slice_bytes,
        );
        let z = (first[2] + slice) as u32;
        let (layer, z) = if level.dimensions() == 3 {
            (0, z)
        } else {
            (z, 0)
        };
        part.subresource.sparseLevel = sys::CUarrayMapInfo_st__bindgen_ty_2__bindgen_ty_1 {
            level: number,
            layer,
            offsetX: (first[0] * tile[0]) as u32,
            offsetY: (first[1] * tile[1]) as u32,
            offsetZ: z * tile[2] as u32,
            extentWidth: length(0, first[0], count[0]),
            extentHeight: length(1, first[1], count[1]),
            extentDepth: length(2, first[2] + slice, 1),
        };
        part
    });
    Ok((slices.collect(), slice_bytes * count[2]))
}

/// Maps or unmaps tiles of `level`. The caller has the array's owner exclusively.
fn change(
    level: RawArray<'_>,
    stream: &Stream,
    tiles: Tiles,
    pool: Option<(&PhysicalMemory, usize)>,
) -> Result<()> {
    let memory = level.region.memory;
    let mapped = &Storage::of(memory)?.mapped;
    let properties = lock(mapped)
        .tiles
        .as_ref()
        .ok_or_else(not_sparse)?
        .properties;
    let (mut parts, bytes) = parts(&properties, tiles, level.descriptor)?;
    if bytes == 0 {
        return Ok(());
    }
    let note = |present| {
        let mut mapped = lock(mapped);
        let Some(map) = &mut mapped.tiles else { return };
        let Some((level, first, count)) = tiles.0 else {
            return map.has_tail = present;
        };
        for tile in positions(first, count).map(|position| (level, position)) {
            if present {
                map.tiles.insert(tile)
            } else {
                map.tiles.remove(&tile)
            };
        }
    };
    if pool.is_none() {
        // Mark the tiles as unmapped beforehand: a call that fails may still have unmapped some.
        note(false);
    }
    let source = pool.map(|(memory, offset)| Pool {
        memory,
        offset,
        bytes,
        alignment: properties.tile_bytes,
    });
    // SAFETY: `parts` checked the tiles, and counted their bytes.
    unsafe { mapping::queue(memory, stream, &mut parts, source) }?;
    note(pool.is_some());
    Ok(())
}

impl RawArray<'_> {
    /// Checks that a box within the array has memory.
    pub(super) fn check_mapped(&self, origin: [usize; 3], size: [usize; 3]) -> Result<()> {
        self.region.memory.context().driver().process().check()?;
        let mapped = lock(&Storage::of(self.region.memory)?.mapped);
        let Some(map) = mapped.tiles.as_ref().filter(|_| !size.contains(&0)) else {
            return Ok(());
        };
        let (level, tile) = (self.region.offset as u32, map.properties.tile_extent);
        let first = [0, 1, 2].map(|axis| origin[axis] / tile[axis]);
        let count =
            [0, 1, 2].map(|axis| (origin[axis] + size[axis]).div_ceil(tile[axis]) - first[axis]);
        let present = match map.properties.in_tail(level) {
            true => map.has_tail,
            false => positions(first, count).all(|position| map.tiles.contains(&(level, position))),
        };
        if present {
            return Ok(());
        }
        let message = format!(
            "{size:?} elements at {origin:?} touch a tile that is not mapped; map it first"
        );
        Err(Error::new(ErrorKind::Unreachable, message))
    }
}

macro_rules! sparse_arrays {
    ($($owner:ident($($levels:ident)?), $query:literal;)*) => {$(
        impl<T: Element> $owner<T> {
            /// Makes a 2D, layered 2D or 3D array whose tiles have no memory yet. A copy that touches such a
            /// tile gives [`Unreachable`](ErrorKind::Unreachable); see [`Tiles`] for an example. Needs
            /// [`Capabilities::SPARSE_ARRAYS`].
            pub fn sparse(context: &impl AsContext, descriptor: Descriptor $(, $levels: u32)?) -> Result<Self> {
                let context = context.as_context()?;
                context.require(Capabilities::SPARSE_ARRAYS)?;
                if descriptor.dimensions() == 1 || descriptor.is_cubemap() {
                    return Err(Error::invalid("a sparse array must be 2D, layered 2D or 3D"));
                }
                let array = Self::create(context, descriptor, $($levels,)? CUDA_ARRAY3D_SPARSE)?;
                let properties = query(&array.memory, descriptor, size_of::<T>())?;
                let tiles = TileMap { properties, tiles: HashSet::new(), has_tail: false };
                lock(&Storage::of(&array.memory)?.mapped).tiles = Some(tiles);
                Ok(array)
            }

            /// Asks the driver how a sparse array is cut into tiles. Any other array gives
            /// [`InvalidArgument`](ErrorKind::InvalidArgument), as it does when tiles are mapped or unmapped.
            #[doc(alias = $query)]
            pub fn sparse_properties(&self) -> Result<SparseProperties> {
                self.context().require(Capabilities::SPARSE_ARRAYS)?;
                query(&self.memory, self.descriptor(), size_of::<T>())
                    .map_err(|error| error.context("reading the tiles of an array, which must be sparse"))
            }

            /// Queues the mapping of `tiles` to a tile pool, from byte `offset` on, in place of any
            /// earlier one. The array keeps the pool alive from now on. The contents are
            /// unspecified, and stay so while another tile that shares their bytes is written.
            #[doc(alias = "cuMemMapArrayAsync")]
            pub fn map_tiles(&mut self, stream: &Stream, tiles: Tiles, pool: &PhysicalMemory, offset: usize) -> Result<()> {
                change(self.raw_level(tiles.0.map_or(0, |tiles| tiles.0))?, stream, tiles, Some((pool, offset)))
            }

            /// Queues the unmapping of `tiles`. It gives [`InUse`](ErrorKind::InUse) while a texture, surface
            /// or graph holds the array; map the tiles to spare memory instead.
            pub fn unmap_tiles(&mut self, stream: &Stream, tiles: Tiles) -> Result<()> {
                self.memory.backing_mut::<Storage>()?;
                change(self.raw_level(tiles.0.map_or(0, |tiles| tiles.0))?, stream, tiles, None)
            }
        }
    )*};
}

sparse_arrays! {
    Array(), "cuArrayGetSparseProperties";
    MipmappedArray(levels), "cuMipmappedArrayGetSparseProperties";
}

impl<T: Element> Array<T> {
    fn raw_level(&self, level: u32) -> Result<RawArray<'_>> {
        match level {
            0 => Ok(self.view().raw),
            _ => Err(Error::new(
                ErrorKind::OutOfBounds,
                "this array has no mipmaps; use level 0",
            )),
        }
    }
}

//! A checked copy of a box, and the driver's structures for it.

use super::operand::{Side, Storage};
use super::{Destination, Source};
use crate::memory::kind::Class;
use crate::sys::{self, CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUDA_MEMCPY3D_PEER};
use crate::track::{Access, Region};
use crate::{Context, Enqueue, Error, ErrorKind, Result};
use bytemuck::Pod;
use std::ptr::{null_mut, with_exposed_provenance_mut};

/// Two sides of one size, each within memory that is borrowed for `'a`.
pub(crate) struct Description<'a> {
    pub(super) to: Side<'a>,
    pub(super) from: Side<'a>,
    pub(super) element_size: usize,
}

/// One side, in the driver's terms.
pub(super) struct RawSide {
    memory_type: sys::CUmemorytype,
    host: *mut sys::c_void,
    device: sys::CUdeviceptr,
    array: sys::CUarray,
    origin: [usize; 3],
    pub(super) pitch: usize,
    pub(super) layer_rows: usize,
}

impl RawSide {
    /// For the calls that tell host from device by the address.
    pub(super) fn address(&self) -> sys::CUdeviceptr {
        match self.memory_type {
            sys::CU_MEMORYTYPE_HOST => self.host.expose_provenance() as u64,
            _ => self.device,
        }
    }
}

/// The fields that the driver's three structures share, and then `$more`.
macro_rules! raw_copy {
    ($description:expr, $type:ident, |$to:ident, $from:ident| { $($more:tt)* }) => {{
        let ($to, $from) = $description.raw_sides();
        $type {
            srcXInBytes: $from.origin[0] * $description.element_size,
            srcY: $from.origin[1],
            srcMemoryType: $from.memory_type,
            srcHost: $from.host,
            srcDevice: $from.device,
            srcArray: $from.array,
            srcPitch: $from.pitch,
            dstXInBytes: $to.origin[0] * $description.element_size,
            dstY: $to.origin[1],
            dstMemoryType: $to.memory_type,
            dstHost: $to.host,
            dstDevice: $to.device,
            dstArray: $to.array,
            dstPitch: $to.pitch,
            WidthInBytes: $description.row_bytes(),
            Height: $description.size()[1],
            $($more)*
        }
    }};
    ($description:expr, $type:ident in 3D { $($more:tt)* }) => {
        raw_copy!($description, $type, |to, from| {
            srcZ: from.origin[2],
            srcHeight: from.layer_rows,
            dstZ: to.origin[2],
            dstHeight: to.layer_rows,
            Depth: $description.size()[2],
            $($more)*
            ..$type::default()
        })
    };
}

impl<'a> Description<'a> {
    pub(crate) fn new<T: Pod>(to: Destination<'a, T>, from: Source<'a, T>) -> Result<Self> {
        let (mut to, mut from) = (to.side, from.side);
        let sizes = [to.volume.size(), from.volume.size()];
        let agree = match (to.flat, from.flat) {
            (true, false) => to.reshape::<T>(sizes[1]).is_ok(),
            (false, true) => from.reshape::<T>(sizes[0]).is_ok(),
            _ => sizes[0] == sizes[1],
        };
        if !agree {
            let [to, from] = sizes.map(|[x, y, z]| format!("{x} by {y} by {z}"));
            let message = format!(
                "the destination has {to} elements and the source has {from}; take a window of the larger one"
            );
            return Err(Error::new(ErrorKind::LengthMismatch, message));
        }
        to.fit_storage::<T>()?;
        from.fit_storage::<T>()?;
        Ok(Self {
            to,
            from,
            element_size: size_of::<T>(),
        })
    }

    /// Width, height and depth, in elements.
    pub(super) fn size(&self) -> [usize; 3] {
        self.to.volume.size()
    }

    pub(super) fn row_bytes(&self) -> usize {
        self.size()[0] * self.element_size
    }

    /// An empty copy must not be given to the driver.
    pub(crate) fn is_empty(&self) -> bool {
        self.element_size == 0 || self.size().contains(&0)
    }

    /// Whether a side is a plain slice, which nothing may keep beyond the call.
    pub(crate) fn has_slice(&self) -> bool {
        self.to.is_slice() || self.from.is_slice()
    }

    /// The memory that a copy that is not empty reads and writes, plain slices aside.
    pub(crate) fn uses(&self) -> impl Iterator<Item = (Region<'a>, Access)> + use<'a> {
        self.sides()
            .filter_map(|(side, access)| Some((side.region()?, access)))
    }

    /// Orders both sides of a copy that is not empty. For a `peer` copy, the stream need not reach
    /// the sides that are on a device.
    pub(super) fn access(&self, q: &mut Enqueue<'a>, peer: bool) -> Result<()> {
        for (side, access) in self.sides() {
            if let Storage::Slice(address, bytes) = side.storage {
                q.access_slice(address, bytes, access.writes());
            }
            match side.region() {
                Some(region) if peer && side.is_on_device() => q.access_as_peer(region, access)?,
                Some(region) => q.access(region, access)?,
                None => continue,
            };
        }
        Ok(())
    }

    fn sides(&self) -> impl Iterator<Item = (Side<'a>, Access)> + use<'a> {
        let write = match self.to.is_packed(self.row_bytes()) {
            true => Access::CopyTo,
            false => Access::CopyUpdate,
        };
        [(self.from, Access::CopyFrom), (self.to, write)].into_iter()
    }

    /// The context in which a synchronous copy runs: that of a side on a device, if there is one.
    pub(super) fn context(&self) -> Result<&'a Context> {
        let sides = [self.to, self.from];
        let on_device = sides.iter().filter(|side| side.is_on_device());
        let region = on_device.chain(&sides).find_map(Side::region);
        region.map(|region| region.memory.context()).ok_or_else(|| {
            Error::invalid("a copy between two plain slices names no device; make it on a stream")
        })
    }

    /// The destination and the source.
    pub(super) fn raw_sides(&self) -> (RawSide, RawSide) {
        (
            self.to.raw(self.row_bytes()),
            self.from.raw(self.row_bytes()),
        )
    }

    /// The first layer.
    pub(super) fn raw_2d(&self) -> CUDA_MEMCPY2D {
        raw_copy!(self, CUDA_MEMCPY2D, |to, from| {})
    }

    pub(crate) fn raw_3d(&self) -> CUDA_MEMCPY3D {
        raw_copy!(self, CUDA_MEMCPY3D in 3D {})
    }

    /// A plain slice counts as memory of `context`.
    pub(super) fn raw_peer(&self, context: &Context) -> CUDA_MEMCPY3D_PEER {
        let owner = |side: &Side<'_>| {
            side.region()
                .map_or(context, |region| region.memory.context())
                .as_raw()
        };
        raw_copy!(self, CUDA_MEMCPY3D_PEER in 3D {
            srcContext: owner(&self.from),
            dstContext: owner(&self.to),
        })
    }
}

impl<'a> Side<'a> {
    pub(super) fn region(&self) -> Option<Region<'a>> {
        match self.storage {
            Storage::Linear(region, _) => Some(region),
            Storage::Array(array, _) => Some(array.region),
            Storage::Slice(..) => None,
        }
    }

    fn is_slice(&self) -> bool {
        matches!(self.storage, Storage::Slice(..))
    }

    pub(super) fn is_array(&self) -> bool {
        matches!(self.storage, Storage::Array(..))
    }

    pub(super) fn is_on_device(&self) -> bool {
        self.is_array() || matches!(self.storage, Storage::Linear(_, Class::Device))
    }

    /// Whether it is consecutive bytes.
    pub(super) fn is_packed(&self, row_bytes: usize) -> bool {
        !self.is_array() && self.volume.is_packed(row_bytes)
    }

    fn raw(&self, row_bytes: usize) -> RawSide {
        let [_, height, depth] = self.volume.size();
        // The driver refuses too large a pitch even for a single row, so that gets its own width as pitch.
        let unplaced = RawSide {
            memory_type: sys::CU_MEMORYTYPE_HOST,
            host: null_mut(),
            device: 0,
            array: null_mut(),
            origin: [0; 3],
            pitch: if (height, depth) == (1, 1) {
                row_bytes
            } else {
                self.volume.rows.pitch
            },
            layer_rows: if depth == 1 {
                height
            } else {
                self.volume.layer_rows
            },
        };
        match self.storage {
            Storage::Slice(address, _) => RawSide {
                host: with_exposed_provenance_mut(address),
                ..unplaced
            },
            Storage::Linear(region, Class::Pinned) if region.memory.is_on_host() => RawSide {
                host: region.host().cast(),
                ..unplaced
            },
            Storage::Linear(region, class) => RawSide {
                memory_type: match class {
                    Class::Device => sys::CU_MEMORYTYPE_DEVICE,
                    _ => sys::CU_MEMORYTYPE_UNIFIED,
                },
                device: region.address(),
                ..unplaced
            },
            Storage::Array(array, origin) => RawSide {
                memory_type: sys::CU_MEMORYTYPE_ARRAY,
                array: array.handle.get(),
                origin,
                pitch: 0,
                layer_rows: 0,
                ..unplaced
            },
        }
    }
}

//! Copies of two and three dimensions, and between contexts.

use super::copy::Side;
use super::stream::LEGACY;
use crate::sim::prelude::*;

/// Only this many layers at each end of a copy are checked for races, so that a deep copy stays cheap.
const TRACKED_LAYERS: usize = 8;

/// One side of a copy, from its first byte to its last.
#[derive(Clone)]
pub(super) struct Strided {
    pub region: Region,
    pitch: usize,
    layer_pitch: usize,
}

/// One side, as the caller gave it.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub kind: CUmemorytype,
    /// An address, or an array's handle.
    pub at: u64,
    /// Bytes, rows and layers.
    pub origin: [usize; 3],
    pub pitch: usize,
    pub layer_rows: usize,
}

/// A copy of a box. It uses pageable memory in place, when it runs.
pub(crate) struct StridedCopy {
    pub(super) destination: Strided,
    pub(super) source: Strided,
    /// Bytes, rows and layers.
    size: [usize; 3],
}

impl Strided {
    pub fn is_pageable(&self) -> bool {
        self.region.allocation().kind == Kind::Staging
    }

    fn accesses(&self, [width, count, depth]: [usize; 3], writes: bool) -> Vec<Access> {
        let bytes = self.region.bytes();
        if bytes == width * count * depth {
            return self.region.accesses(writes);
        }
        let rows = Rows {
            width,
            pitch: self.pitch,
            count,
        };
        (0..depth)
            .filter(|&z| z < TRACKED_LAYERS || depth - z <= TRACKED_LAYERS)
            .flat_map(|z| {
                self.region
                    .slice(z * self.layer_pitch..bytes)
                    .row_accesses(rows, writes)
            })
            .collect()
    }

    fn row(&self, width: usize, y: usize, z: usize) -> Region {
        let start = z * self.layer_pitch + y * self.pitch;
        self.region.slice(start..start + width)
    }
}

impl StridedCopy {
    fn move_bytes(&self) {
        let [width, height, depth] = self.size;
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            self.destination
                .row(width, y, z)
                .copy_from(&self.source.row(width, y, z));
        }
    }

    /// Reads the source now, into a buffer of the driver's own.
    pub(super) fn stage_source(&mut self) -> Outcome {
        let [width, height, depth] = self.size;
        let staged = Strided {
            region: Region::staging(width * height * depth)?,
            pitch: width,
            layer_pitch: width * height,
        };
        let source = std::mem::replace(&mut self.source, staged.clone());
        Self {
            destination: staged,
            source,
            size: self.size,
        }
        .move_bytes();
        Ok(())
    }
}

impl Operation for StridedCopy {
    fn name(&self) -> &'static str {
        "a copy"
    }

    fn accesses(&self) -> Vec<Access> {
        [
            self.source.accesses(self.size, false),
            self.destination.accesses(self.size, true),
        ]
        .concat()
    }

    fn remapped(&self, state: &State) -> Option<Arc<dyn Operation>> {
        let side = |side: &Strided| Strided {
            region: side.region.remapped(state),
            ..*side
        };
        Some(Arc::new(Self {
            destination: side(&self.destination),
            source: side(&self.source),
            size: self.size,
        }))
    }

    fn run(&self, _call: &mut Call<'_>, _point: &Point) -> Progress {
        self.move_bytes();
        Progress::Done
    }
}

impl Operand {
    fn new(kind: CUmemorytype, host: *const c_void, device: u64, array: CUarray) -> Self {
        let at = match kind {
            CU_MEMORYTYPE_HOST => host.expose_provenance() as u64,
            CU_MEMORYTYPE_ARRAY => array.addr() as u64,
            _ => device,
        };
        Self {
            kind,
            at,
            origin: [0; 3],
            pitch: 0,
            layer_rows: 0,
        }
    }

    /// The offset of the box and the bytes that it spans.
    fn place(&self, [width, height, depth]: [usize; 3]) -> Option<(usize, usize)> {
        let [x, y, z] = self.origin;
        let at = |x: usize, y: usize, z: usize| {
            z.checked_mul(self.layer_rows)?
                .checked_add(y)?
                .checked_mul(self.pitch)?
                .checked_add(x)
        };
        let one_row = (height, depth, y, z) == (1, 1, 0, 0);
        let fits = (one_row || x.checked_add(width)? <= self.pitch)
            && ((depth, z) == (1, 0) || y.checked_add(height)? <= self.layer_rows);
        fits.then_some((at(x, y, z)?, at(width, height - 1, depth - 1)?))
    }
}

/// The destination, source and size in one of the driver's structures.
macro_rules! operands {
    ($copy:expr) => {
        operands!($copy, (0, 0), (0, 0), 1)
    };
    ($copy:expr, 3D) => {
        operands!(
            $copy,
            ($copy.dstZ, $copy.dstHeight),
            ($copy.srcZ, $copy.srcHeight),
            $copy.Depth
        )
    };
    ($copy:expr, $to:expr, $from:expr, $depth:expr) => {
        (
            Operand {
                origin: [$copy.dstXInBytes, $copy.dstY, $to.0],
                pitch: $copy.dstPitch,
                layer_rows: $to.1,
                ..Operand::new(
                    $copy.dstMemoryType,
                    $copy.dstHost,
                    $copy.dstDevice,
                    $copy.dstArray,
                )
            },
            Operand {
                origin: [$copy.srcXInBytes, $copy.srcY, $from.0],
                pitch: $copy.srcPitch,
                layer_rows: $from.1,
                ..Operand::new(
                    $copy.srcMemoryType,
                    $copy.srcHost,
                    $copy.srcDevice,
                    $copy.srcArray,
                )
            },
            [$copy.WidthInBytes, $copy.Height, $depth],
        )
    };
}

impl State {
    fn strided_array(&self, mut side: Operand, size: [usize; 3]) -> Outcome<Strided> {
        let array = self.array_storage(side.at)?;
        (side.pitch, side.layer_rows) = (array.rows().pitch, array.extent[1]);
        let limits = [side.pitch, side.layer_rows, array.extent[2]];
        require((0..3).all(|axis| side.origin[axis].saturating_add(size[axis]) <= limits[axis]))?;
        require(
            side.origin[0].is_multiple_of(array.element_size)
                && size[0].is_multiple_of(array.element_size),
        )?;
        let (offset, bytes) = side.place(size).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        Ok(Strided {
            region: array.region.slice(offset..offset + bytes),
            pitch: side.pitch,
            layer_pitch: side.pitch * side.layer_rows,
        })
    }

    fn strided(&mut self, side: Operand, size: [usize; 3], writes: bool) -> Outcome<Strided> {
        if side.kind == CU_MEMORYTYPE_ARRAY {
            return self.strided_array(side, size);
        }
        let (offset, bytes) = side.place(size).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let address = side
            .at
            .checked_add(offset as u64)
            .ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let unknown = self.memory.find(address).is_none() && !self.memory.was_freed(address);
        let region = match side.kind {
            CU_MEMORYTYPE_HOST | CU_MEMORYTYPE_UNIFIED if unknown && side.at != 0 => {
                // SAFETY: the caller of the copy vouches for its pageable memory until the copy is done.
                let backing = unsafe { Backing::foreign(address, bytes, ()) };
                Region::whole(Arc::new(Allocation::new(
                    0,
                    Kind::Staging,
                    (backing, 0),
                    bytes,
                )))
            }
            CU_MEMORYTYPE_HOST | CU_MEMORYTYPE_UNIFIED | CU_MEMORYTYPE_DEVICE => {
                self.copy_side(Side::Device(address), bytes, writes)?.0
            }
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        };
        Ok(Strided {
            region,
            pitch: side.pitch,
            layer_pitch: side.pitch.saturating_mul(side.layer_rows),
        })
    }

    pub(super) fn prepare_box(
        &mut self,
        (to, from, size): (Operand, Operand, [usize; 3]),
    ) -> Outcome<Option<StridedCopy>> {
        if size.contains(&0) {
            return Ok(None);
        }
        Ok(Some(StridedCopy {
            destination: self.strided(to, size, true)?,
            source: self.strided(from, size, false)?,
            size,
        }))
    }

    /// Checks a copy, and resolves its memory. It is `None` if it is empty.
    pub fn prepare_copy(&mut self, copy: &CUDA_MEMCPY3D) -> Outcome<Option<StridedCopy>> {
        require(copy.srcLOD == 0 && copy.dstLOD == 0)?;
        require(copy.reserved0.is_null() && copy.reserved1.is_null())?;
        self.prepare_box(operands!(copy, 3D))
    }
}

impl Call<'_> {
    /// Without a stream, this is the synchronous form.
    fn submit_strided(&mut self, copy: Option<StridedCopy>, stream: Option<Id>) -> Outcome {
        let synchronous = stream.is_none();
        let stream = self.stream(stream.unwrap_or(LEGACY))?;
        let Some(mut copy) = copy else {
            return Ok(());
        };
        let sides = [&copy.destination, &copy.source].map(|side| side.region.allocation());
        let blocks = copy.destination.is_pageable()
            || sides.iter().all(|side| side.is_host())
            || synchronous && sides.iter().any(|side| side.home() == Home::Host);
        if copy.source.is_pageable() {
            copy.stage_source()?;
        }
        self.submit(stream, Arc::new(copy))?;
        if blocks {
            self.wait_for_stream(stream)
        } else {
            Ok(())
        }
    }

    fn copy_2d(&mut self, copy: Pointer<CUDA_MEMCPY2D>, stream: Option<Id>) -> Outcome {
        let copy = copy.read()?;
        let copy = self.prepare_box(operands!(copy))?;
        self.submit_strided(copy, stream)
    }

    fn copy_3d(&mut self, copy: Pointer<CUDA_MEMCPY3D>, stream: Option<Id>) -> Outcome {
        let copy = self.prepare_copy(&copy.read()?)?;
        self.submit_strided(copy, stream)
    }

    fn copy_3d_peer(&mut self, copy: Pointer<CUDA_MEMCPY3D_PEER>, stream: Option<Id>) -> Outcome {
        let copy = copy.read()?;
        self.check_contexts(
            [copy.dstContext, copy.srcContext].map(|context| context.addr() as Id),
        )?;
        let copy = self.prepare_box(operands!(copy, 3D))?;
        self.submit_strided(copy, stream)
    }

    fn check_contexts(&self, contexts: [Id; 2]) -> Outcome {
        contexts
            .into_iter()
            .try_for_each(|id| self.context(id).map(drop))
    }

    pub fn memcpy_2d(&mut self, copy: Pointer<CUDA_MEMCPY2D>) -> Outcome {
        self.copy_2d(copy, None)
    }

    pub fn memcpy_2d_unaligned(&mut self, copy: Pointer<CUDA_MEMCPY2D>) -> Outcome {
        self.copy_2d(copy, None)
    }

    pub fn memcpy_2d_async(&mut self, copy: Pointer<CUDA_MEMCPY2D>, stream: Id) -> Outcome {
        self.copy_2d(copy, Some(stream))
    }

    pub fn memcpy_3d(&mut self, copy: Pointer<CUDA_MEMCPY3D>) -> Outcome {
        self.copy_3d(copy, None)
    }

    pub fn memcpy_3d_async(&mut self, copy: Pointer<CUDA_MEMCPY3D>, stream: Id) -> Outcome {
        self.copy_3d(copy, Some(stream))
    }

    pub fn memcpy_3d_peer(&mut self, copy: Pointer<CUDA_MEMCPY3D_PEER>) -> Outcome {
        self.copy_3d_peer(copy, None)
    }

    pub fn memcpy_3d_peer_async(
        &mut self,
        copy: Pointer<CUDA_MEMCPY3D_PEER>,
        stream: Id,
    ) -> Outcome {
        self.forbid_capture_of(stream)?;
        self.copy_3d_peer(copy, Some(stream))
    }

    pub fn memcpy_peer(
        &mut self,
        to: u64,
        to_context: Id,
        from: u64,
        from_context: Id,
        bytes: usize,
    ) -> Outcome {
        self.memcpy_peer_async(to, to_context, from, from_context, bytes, LEGACY)
    }

    pub fn memcpy_peer_async(
        &mut self,
        to: u64,
        to_context: Id,
        from: u64,
        from_context: Id,
        bytes: usize,
        stream: Id,
    ) -> Outcome {
        self.forbid_capture_of(stream)?;
        self.check_contexts([to_context, from_context])?;
        self.copy(Side::Device(to), Side::Device(from), bytes, Some(stream))
    }
}

//! Tensor maps, in an encoding of the simulator's own.
#![allow(clippy::too_many_arguments)]

use crate::sim::prelude::*;
use bytemuck::{Pod, Zeroable};

const TILED: u8 = 1;
const IM2COL: u8 = 2;

/// The 128 bytes of a map.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct TensorMap {
    pub address: u64,
    /// The stride of each dimension after the first, in bytes.
    pub strides: [u64; 4],
    pub extent: [u32; 5],
    pub tile: [u32; 5],
    pub steps: [u32; 5],
    pub rank: u32,
    pub data_type: u32,
    pub interleave: u32,
    pub swizzle: u32,
    pub fill: u32,
    alignment: u32,
    kind: u8,
    unused: [u8; 3],
}

static_assertions::assert_eq_size!(TensorMap, CUtensorMap);
// SAFETY: it is integers without padding.
unsafe impl Zeroable for TensorMap {}
// SAFETY: it is integers without padding.
unsafe impl Pod for TensorMap {}

impl TensorMap {
    pub fn is_tiled(&self) -> bool {
        self.kind == TILED
    }

    pub fn element_bits(&self) -> Outcome<u32> {
        let bits = [8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 4, 6];
        bits.get(self.data_type as usize)
            .copied()
            .ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    fn is_padded(&self) -> bool {
        self.data_type >= CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B
    }

    fn check_row(&self, elements: u32) -> Outcome {
        require((1..=256).contains(&elements) && (!self.is_padded() || elements == 128))?;
        let bits = elements * self.element_bits()?;
        let fits =
            self.swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || bits / 8 <= 16 << self.swizzle.min(3);
        require(
            self.interleave != CU_TENSOR_MAP_INTERLEAVE_NONE || bits.is_multiple_of(128) && fits,
        )
    }

    fn for_columns(
        mut self,
        corners: &[(c_int, c_int)],
        channels: u32,
        pixels: u32,
    ) -> Outcome<Self> {
        require(self.rank >= 3 && (1..=1024).contains(&pixels))?;
        self.check_row(channels)?;
        let limit = 1 << (16 / corners.len() - 1);
        let spatial = &self.extent[usize::from(self.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE)..];
        for (&(lower, upper), &length) in corners.iter().zip(spatial) {
            require(lower.min(upper) >= -limit && lower.max(upper) < limit)?;
            require(i64::from(length) > i64::from(lower - upper))?;
        }
        (self.kind, self.tile) = (IM2COL, [channels, pixels, 0, 0, 0]);
        Ok(self)
    }
}

impl State {
    fn has_wide_tensor_maps(&self) -> bool {
        self.profile.version >= 12_080
            && self
                .profile
                .hardware(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
                >= 10
    }

    /// Checks what all kinds of map share. The driver does not look at the memory.
    fn tensor_map(
        &self,
        (data_type, rank, address): (u32, u32, u64),
        (extent, strides, steps): (Pointer<u64>, Pointer<u64>, Pointer<u32>),
        [interleave, swizzle, promotion, fill]: [u32; 4],
    ) -> Outcome<TensorMap> {
        self.current_context()?;
        self.require_feature(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED)?;
        let mut map = TensorMap {
            address,
            rank,
            data_type,
            interleave,
            swizzle,
            fill,
            ..Zeroable::zeroed()
        };
        let is_float = (CU_TENSOR_MAP_DATA_TYPE_FLOAT16..=CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ)
            .contains(&data_type);
        let wide_groups = interleave == CU_TENSOR_MAP_INTERLEAVE_32B;
        map.alignment = if wide_groups || map.is_padded() {
            32
        } else {
            16
        };
        require(
            (1..=5).contains(&rank) && (interleave == CU_TENSOR_MAP_INTERLEAVE_NONE || rank >= 3),
        )?;
        require(
            interleave <= CU_TENSOR_MAP_INTERLEAVE_32B
                && swizzle <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B,
        )?;
        require(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B && fill <= u32::from(is_float))?;
        require(!wide_groups || swizzle == CU_TENSOR_MAP_SWIZZLE_32B)?;
        require(
            map.element_bits()? >= 8 && swizzle <= CU_TENSOR_MAP_SWIZZLE_128B
                || self.has_wide_tensor_maps(),
        )?;
        require(address.is_multiple_of(map.alignment.into()))?;
        for axis in 0..rank as usize {
            let (length, step) = (extent.at(axis).read()?, steps.at(axis).read()?);
            require((1..=1 << 31).contains(&length) && (1..=8).contains(&step))?;
            (map.extent[axis], map.steps[axis]) = (length as u32, step);
        }
        for (axis, stride) in strides
            .read_many(rank as usize - 1)?
            .into_iter()
            .enumerate()
        {
            require(stride < 1 << 40 && stride.is_multiple_of(map.alignment.into()))?;
            map.strides[axis] = stride;
        }
        Ok(map)
    }
}

impl Call<'_> {
    pub fn tensor_map_encode_tiled(
        &mut self,
        out: Pointer<CUtensorMap>,
        data_type: u32,
        rank: u32,
        address: u64,
        extent: Pointer<u64>,
        strides: Pointer<u64>,
        tile: Pointer<u32>,
        steps: Pointer<u32>,
        interleave: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) -> Outcome {
        let options = [interleave, swizzle, promotion, fill];
        let mut map = self.tensor_map(
            (data_type, rank, address),
            (extent, strides, steps),
            options,
        )?;
        let tile = tile.read_many(rank as usize)?;
        require(tile.iter().all(|length| (1..=256).contains(length)))?;
        map.check_row(tile[0])?;
        map.tile[..tile.len()].copy_from_slice(&tile);
        out.cast().write(TensorMap { kind: TILED, ..map })
    }

    pub fn tensor_map_encode_im2col(
        &mut self,
        out: Pointer<CUtensorMap>,
        data_type: u32,
        rank: u32,
        address: u64,
        extent: Pointer<u64>,
        strides: Pointer<u64>,
        lower: Pointer<c_int>,
        upper: Pointer<c_int>,
        channels: u32,
        pixels: u32,
        steps: Pointer<u32>,
        interleave: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) -> Outcome {
        let options = [interleave, swizzle, promotion, fill];
        let map = self.tensor_map(
            (data_type, rank, address),
            (extent, strides, steps),
            options,
        )?;
        let count = (rank as usize).saturating_sub(2);
        let corners: Vec<_> =
            std::iter::zip(lower.read_many(count)?, upper.read_many(count)?).collect();
        out.cast()
            .write(map.for_columns(&corners, channels, pixels)?)
    }

    pub fn tensor_map_encode_im2col_wide(
        &mut self,
        out: Pointer<CUtensorMap>,
        data_type: u32,
        rank: u32,
        address: u64,
        extent: Pointer<u64>,
        strides: Pointer<u64>,
        lower: c_int,
        upper: c_int,
        channels: u32,
        pixels: u32,
        steps: Pointer<u32>,
        interleave: u32,
        mode: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) -> Outcome {
        if !self.has_wide_tensor_maps() {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        let options = [interleave, swizzle, promotion, fill];
        let map = self.tensor_map(
            (data_type, rank, address),
            (extent, strides, steps),
            options,
        )?;
        require(
            (CU_TENSOR_MAP_SWIZZLE_64B..=CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B).contains(&swizzle),
        )?;
        require(mode <= CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128)?;
        let pixels = if mode == CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128 {
            128
        } else {
            pixels
        };
        out.cast()
            .write(map.for_columns(&[(lower, upper)], channels, pixels)?)
    }

    pub fn tensor_map_replace_address(
        &mut self,
        map: Pointer<CUtensorMap>,
        address: u64,
    ) -> Outcome {
        self.current_context()?;
        let old: TensorMap = map.cast().read()?;
        require(old.kind != 0 && address.is_multiple_of(old.alignment.into()))?;
        map.cast().write(TensorMap { address, ..old })
    }

    /// The class changes nothing that a simulated kernel could see.
    pub fn tensor_map_set_allocation_class(
        &mut self,
        map: Pointer<CUtensorMap>,
        class: u32,
        out: Pointer<CUtensorMapAllocClass>,
    ) -> Outcome {
        self.current_context()?;
        let map: TensorMap = map.cast().read()?;
        require(map.kind != 0 && class <= CU_TENSOR_MAP_ALLOC_CLASS_LARGE)?;
        let least =
            self.profile
                .hardware(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_LARGE_TENSOR_MIN_SIZE) as u64;
        let row = u64::from(map.extent[0]) * u64::from(map.element_bits()?) / 8;
        let large = least != 0
            && (class == CU_TENSOR_MAP_ALLOC_CLASS_LARGE
                || class == CU_TENSOR_MAP_ALLOC_CLASS_AUTO && row >= least);
        match (out.is_null(), large) {
            (true, _) => Ok(()),
            (false, true) => out.write(CU_TENSOR_MAP_ALLOC_CLASS_LARGE),
            (false, false) => out.write(CU_TENSOR_MAP_ALLOC_CLASS_SMALL),
        }
    }
}

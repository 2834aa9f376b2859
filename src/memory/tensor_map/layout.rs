//! The shape of a tensor, and the limits that all kinds of map share.

use super::{DataType, Interleave, L2Promotion, Swizzle};
use crate::{Capabilities, Error, Result, sys};
use smallvec::SmallVec;

const MAX_RANK: usize = 5;

/// How a tensor lies in device memory, and how its tiles lie in shared memory.
///
/// Its limits are checked when a map is made of it.
///
/// ```
/// use cudamem::memory::{device, tensor_map::{DataType, Layout, Tensor, TensorMap}};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// # if gpu.require(cudamem::Capabilities::TENSOR_MAPS).is_err() { return Ok(()) }
/// let matrix = device::alloc::<f32>(&gpu, 32 * 8)?;
/// let map = |layout: &Layout| TensorMap::tiled(Tensor::read(&matrix), layout, &[4, 4]);
/// // Rows of 120 bytes must be padded to a multiple of 16.
/// let layout = Layout::new(DataType::F32, &[30, 8]);
/// assert!(map(&layout).is_err());
/// assert!(map(&layout.with_strides(&[128])).is_ok());
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub(super) data_type: DataType,
    pub(super) extent: SmallVec<[u64; MAX_RANK]>,
    strides: Option<SmallVec<[u64; MAX_RANK]>>,
    steps: Option<SmallVec<[u32; MAX_RANK]>>,
    pub(super) interleave: Interleave,
    pub(super) swizzle: Swizzle,
    pub(super) l2_promotion: L2Promotion,
    nan_fill: bool,
}

/// A layout that has passed its checks, with the defaults filled in as the driver takes them.
pub(super) struct Checked {
    pub(super) strides: [u64; MAX_RANK],
    pub(super) steps: [u32; MAX_RANK],
    pub(super) fill: sys::CUtensorMapFloatOOBfill,
    /// From the first element to the end of the last.
    pub(super) bytes: usize,
    pub(super) alignment: usize,
}

/// Refuses a map that breaks `rule`.
pub(super) fn ensure(holds: bool, rule: &str) -> Result<()> {
    match holds {
        true => Ok(()),
        false => Err(Error::invalid(format_args!("in a tensor map, {rule}"))),
    }
}

impl Layout {
    /// A tensor without gaps, of one to five dimensions of 1 to 2³¹ elements, the innermost first.
    pub fn new(data_type: DataType, extent: &[usize]) -> Self {
        Self {
            data_type,
            extent: extent.iter().map(|&length| length as u64).collect(),
            strides: None,
            steps: None,
            interleave: Interleave::None,
            swizzle: Swizzle::None,
            l2_promotion: L2Promotion::None,
            nan_fill: false,
        }
    }

    /// Sets the **bytes** between neighbours, for each dimension but the innermost. Each must be a
    /// multiple of 16 (32 for padded types and [`Interleave::Bytes32`]), also when it is not set.
    #[must_use]
    pub fn with_strides(mut self, strides: &[usize]) -> Self {
        self.strides = Some(strides.iter().map(|&stride| stride as u64).collect());
        self
    }

    /// Makes a tile take only every n-th element, with an n from 1 to 8 for each dimension. Unless
    /// the tensor is interleaved, the hardware ignores the first.
    #[must_use]
    pub fn with_steps(mut self, steps: &[u32]) -> Self {
        self.steps = Some(steps.into());
        self
    }

    /// Sets the interleave, which needs three dimensions or more. The innermost then counts whole groups.
    #[must_use]
    pub fn with_interleave(mut self, interleave: Interleave) -> Self {
        self.interleave = interleave;
        self
    }

    /// Sets the swizzle. A row of a tile must fit in its span.
    #[must_use]
    pub fn with_swizzle(mut self, swizzle: Swizzle) -> Self {
        self.swizzle = swizzle;
        self
    }

    /// Sets how much the L2 cache fetches on a miss.
    #[must_use]
    pub fn with_l2_promotion(mut self, l2_promotion: L2Promotion) -> Self {
        self.l2_promotion = l2_promotion;
        self
    }

    /// Whether floats beyond the edges load as zero, or as a NaN that tensor cores take for zero.
    #[must_use]
    pub fn with_nan_fill(mut self, nan_fill: bool) -> Self {
        self.nan_fill = nan_fill;
        self
    }

    pub(super) fn needs(&self) -> Capabilities {
        if self.data_type.bits() < 8 || self.swizzle as u32 > Swizzle::Bytes128 as u32 {
            return Capabilities::TENSOR_MAPS | Capabilities::WIDE_TENSOR_MAPS;
        }
        Capabilities::TENSOR_MAPS
    }

    /// Checks the innermost length of a tile, which is at most 256.
    pub(super) fn check_row(&self, elements: u32) -> Result<()> {
        ensure(
            !self.data_type.is_padded() || elements == 128,
            "a tile of a padded type must be 128 elements wide",
        )?;
        if self.interleave != Interleave::None {
            return Ok(());
        }
        let bits = u64::from(elements * self.data_type.bits());
        ensure(
            bits.is_multiple_of(128),
            "a row of a tile must be a multiple of 16 bytes",
        )?;
        ensure(
            bits / 8 <= self.swizzle.span(),
            "a row of a tile must fit in the swizzle's span",
        )
    }

    /// `wide` is true for a wide im2col map, which allows a different set of swizzles.
    fn check_options(&self, wide: bool) -> Result<()> {
        use Swizzle::*;
        let swizzle_fits = match (self.swizzle, self.data_type) {
            (Bytes128 | Bytes128Atom32, _) => true,
            (None, _) => !wide,
            (Bytes64, DataType::Packed6Padded) => wide,
            (Bytes128Atom64, DataType::Packed6Padded) => !wide,
            (_, DataType::Packed4Padded | DataType::Packed6Padded) => false,
            (swizzle, _) => !wide || swizzle == Bytes64,
        };
        ensure(
            swizzle_fits,
            "the swizzle must suit the data type and the kind of map; `Swizzle::Bytes128` suits all",
        )?;
        ensure(
            !self.nan_fill || self.data_type.is_float(),
            "only floats can be filled with NaN",
        )?;
        if self.interleave != Interleave::None {
            ensure(
                self.extent.len() >= 3,
                "an interleaved tensor must have three dimensions or more",
            )?;
            ensure(
                self.data_type != DataType::Packed6Padded,
                "six-bit elements cannot be interleaved",
            )?;
        }
        ensure(
            self.interleave != Interleave::Bytes32 || self.swizzle == Bytes32,
            "an interleave of 32 bytes needs the swizzle of 32 bytes",
        )
    }

    pub(super) fn check(&self, wide: bool) -> Result<Checked> {
        let (extent, rank) = (&self.extent, self.extent.len());
        ensure(
            (1..=MAX_RANK).contains(&rank),
            "the tensor must have one to five dimensions",
        )?;
        ensure(
            extent.iter().all(|length| (1..=1 << 31).contains(length)),
            "each dimension must have 1 to 2^31 elements",
        )?;
        ensure(
            !self.data_type.is_padded() || extent[0].is_multiple_of(128),
            "a row of a padded type must be a multiple of 128 elements",
        )?;
        ensure(
            self.data_type.bits() != 4 || extent[0].is_multiple_of(2),
            "a row of four-bit elements must be whole bytes",
        )?;
        self.check_options(wide)?;

        let mut steps = [1; MAX_RANK];
        if let Some(given) = &self.steps {
            ensure(
                given.len() == rank && given.iter().all(|step| (1..=8).contains(step)),
                "each dimension must have a step from 1 to 8",
            )?;
            steps[..rank].copy_from_slice(given);
        }

        let alignment = if self.data_type.is_padded() || self.interleave == Interleave::Bytes32 {
            32
        } else {
            16
        };
        let row = match self.interleave {
            Interleave::None => extent[0] * u64::from(self.data_type.bits()) / 8,
            Interleave::Bytes16 => extent[0] * 16,
            Interleave::Bytes32 => extent[0] * 32,
        };
        let given = self.strides.as_ref();
        ensure(
            given.is_none_or(|given| given.len() == rank - 1),
            "each dimension but the innermost must have a stride",
        )?;
        let (mut strides, mut bytes) = ([0; MAX_RANK], u128::from(row));
        for (index, &length) in extent[1..].iter().enumerate() {
            let stride = given.map_or(bytes, |given| given[index].into());
            ensure(stride < 1 << 40, "each stride must be less than 2^40 bytes")?;
            ensure(
                stride.is_multiple_of(alignment as u128),
                "each stride must be a multiple of 16 bytes, or of 32 for padded types and the wider interleave; pad the rows",
            )?;
            strides[index] = stride as u64;
            bytes += stride * u128::from(length - 1);
        }
        let bytes = isize::try_from(bytes)
            .map_err(|_| Error::overflow(format_args!("a tensor of {extent:?}")))?;
        let fill = match self.nan_fill {
            true => sys::CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
            false => sys::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        };
        Ok(Checked {
            strides,
            steps,
            fill,
            bytes: bytes as usize,
            alignment,
        })
    }
}

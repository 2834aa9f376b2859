//! How a texture turns coordinates into values.

use super::resource::unknown;
use super::{Resource, Source};
use crate::memory::array::Format;
use crate::sys::{self, CUDA_TEXTURE_DESC};
use crate::{Capabilities, Error, Result};

/// The highest level that there can be, as the widest mipmapped array has 2^15 elements.
const LAST_LEVEL: f32 = 15.0;

/// What a texture reads beyond its edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUaddress_mode")]
#[non_exhaustive]
#[repr(u32)]
pub enum AddressMode {
    /// The image again. Needs [`SamplingFlags::NORMALIZED_COORDINATES`].
    Wrap = sys::CU_TR_ADDRESS_MODE_WRAP,
    /// The nearest element.
    Clamp = sys::CU_TR_ADDRESS_MODE_CLAMP,
    /// The image, mirrored. Needs [`SamplingFlags::NORMALIZED_COORDINATES`].
    Mirror = sys::CU_TR_ADDRESS_MODE_MIRROR,
    /// The border colour.
    Border = sys::CU_TR_ADDRESS_MODE_BORDER,
}

/// What a texture reads between elements or levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUfilter_mode")]
#[non_exhaustive]
#[repr(u32)]
pub enum Filter {
    /// The nearest.
    Point = sys::CU_TR_FILTER_MODE_POINT,
    /// A weighted mean, in steps of 1/256. The texture must give floats.
    Linear = sys::CU_TR_FILTER_MODE_LINEAR,
}

bitflags::bitflags! {
    /// The switches of a [`Sampling`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct SamplingFlags: u32 {
        /// Integers of 8 and 16 bits are read as they are, not as floats of at most 1.
        const READ_AS_INTEGER = sys::CU_TRSF_READ_AS_INTEGER;
        /// Coordinates run from 0 to 1, not to the extent. Mipmapped arrays need this.
        const NORMALIZED_COORDINATES = sys::CU_TRSF_NORMALIZED_COORDINATES;
        /// Colours are converted from sRGB to linear.
        const SRGB = sys::CU_TRSF_SRGB;
        /// Filtering between levels takes no shortcuts.
        const DISABLE_TRILINEAR_OPTIMIZATION = sys::CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
        /// Filtering crosses the edges of a cubemap's faces. Needs [`Capabilities::SEAMLESS_CUBEMAPS`].
        const SEAMLESS_CUBEMAP = sys::CU_TRSF_SEAMLESS_CUBEMAP;
    }
}

/// How a texture is sampled. One over linear memory ignores the address modes and filters.
///
/// ```
/// use cudamem::memory::texture::{AddressMode, Filter, Sampling, SamplingFlags};
/// let repeating = Sampling::new()
///     .with_flags(SamplingFlags::NORMALIZED_COORDINATES)
///     .with_address_modes([AddressMode::Wrap; 3]);
/// assert_eq!(repeating.filter(), Filter::Point);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias = "CUDA_TEXTURE_DESC", alias = "cudaTextureDesc")]
pub struct Sampling {
    address_modes: [AddressMode; 3],
    filter: Filter,
    flags: SamplingFlags,
    max_anisotropy: u32,
    level_filter: Filter,
    level_bias: f32,
    level_limits: [f32; 2],
    border_color: [f32; 4],
}

impl Default for Sampling {
    fn default() -> Self {
        Self::new()
    }
}

impl Sampling {
    /// The nearest element, clamped at the edges, from any level, with no flags.
    pub const fn new() -> Self {
        Self {
            address_modes: [AddressMode::Clamp; 3],
            filter: Filter::Point,
            flags: SamplingFlags::empty(),
            max_anisotropy: 1,
            level_filter: Filter::Point,
            level_bias: 0.0,
            level_limits: [0.0, LAST_LEVEL],
            border_color: [0.0; 4],
        }
    }

    /// Sets what lies beyond the edges, for x, y and z.
    #[must_use]
    pub const fn with_address_modes(mut self, address_modes: [AddressMode; 3]) -> Self {
        self.address_modes = address_modes;
        self
    }

    /// See [`with_address_modes`](Self::with_address_modes).
    pub const fn address_modes(&self) -> [AddressMode; 3] {
        self.address_modes
    }

    /// Sets how neighbouring elements are combined.
    #[must_use]
    pub const fn with_filter(mut self, filter: Filter) -> Self {
        self.filter = filter;
        self
    }

    /// See [`with_filter`](Self::with_filter).
    pub const fn filter(&self) -> Filter {
        self.filter
    }

    /// Sets the flags.
    #[must_use]
    pub const fn with_flags(mut self, flags: SamplingFlags) -> Self {
        self.flags = flags;
        self
    }

    /// See [`with_flags`](Self::with_flags).
    pub const fn flags(&self) -> SamplingFlags {
        self.flags
    }

    /// Sets the largest ratio of anisotropic filtering, which the driver clamps to between 1 and 16.
    #[must_use]
    pub const fn with_max_anisotropy(mut self, max_anisotropy: u32) -> Self {
        self.max_anisotropy = max_anisotropy;
        self
    }

    /// See [`with_max_anisotropy`](Self::with_max_anisotropy).
    pub const fn max_anisotropy(&self) -> u32 {
        self.max_anisotropy
    }

    /// Sets how neighbouring mipmap levels are combined.
    #[must_use]
    pub const fn with_level_filter(mut self, level_filter: Filter) -> Self {
        self.level_filter = level_filter;
        self
    }

    /// See [`with_level_filter`](Self::with_level_filter).
    pub const fn level_filter(&self) -> Filter {
        self.level_filter
    }

    /// Sets what is added to the computed mipmap level.
    #[must_use]
    pub const fn with_level_bias(mut self, level_bias: f32) -> Self {
        self.level_bias = level_bias;
        self
    }

    /// See [`with_level_bias`](Self::with_level_bias).
    pub const fn level_bias(&self) -> f32 {
        self.level_bias
    }

    /// Sets the lowest and highest mipmap level that is read.
    #[must_use]
    pub const fn with_level_limits(mut self, level_limits: [f32; 2]) -> Self {
        self.level_limits = level_limits;
        self
    }

    /// See [`with_level_limits`](Self::with_level_limits).
    pub const fn level_limits(&self) -> [f32; 2] {
        self.level_limits
    }

    /// Sets what [`AddressMode::Border`] reads.
    #[must_use]
    pub const fn with_border_color(mut self, border_color: [f32; 4]) -> Self {
        self.border_color = border_color;
        self
    }

    /// See [`with_border_color`](Self::with_border_color).
    pub const fn border_color(&self) -> [f32; 4] {
        self.border_color
    }

    /// Refuses what the driver would silently change, or leave undefined.
    pub(super) fn check(&self, source: &Source<'_>, format: Option<Format>) -> Result<()> {
        use SamplingFlags as Flags;
        let normalized = self.flags.contains(Flags::NORMALIZED_COORDINATES);
        let repeats = |mode| matches!(mode, AddressMode::Wrap | AddressMode::Mirror);
        let gives_integers = match format {
            None | Some(Format::F16 | Format::F32) => false,
            Some(Format::U32 | Format::I32) => true,
            Some(_) => self.flags.contains(Flags::READ_AS_INTEGER),
        };
        let seamless = self.flags.contains(Flags::SEAMLESS_CUBEMAP);
        if seamless {
            source
                .region
                .memory
                .context()
                .require(Capabilities::SEAMLESS_CUBEMAPS)?;
        }
        let problem = if !Flags::all().contains(self.flags) {
            "the flags hold a bit that is no sampling flag"
        } else if !normalized && self.address_modes.into_iter().any(repeats) {
            "wrapping and mirroring need `SamplingFlags::NORMALIZED_COORDINATES`"
        } else if !normalized && matches!(source.resource, Resource::MipmappedArray(_)) {
            "a mipmapped texture needs `SamplingFlags::NORMALIZED_COORDINATES`"
        } else if gives_integers && [self.filter, self.level_filter].contains(&Filter::Linear) {
            "integers cannot be filtered; use `Filter::Point`, or read them as floats"
        } else if seamless && !source.array.is_some_and(|(array, _)| array.is_cubemap()) {
            "only a cubemap can be seamless; leave that flag out"
        } else {
            return Ok(());
        };
        Err(Error::invalid(problem))
    }

    pub(super) fn to_raw(self) -> CUDA_TEXTURE_DESC {
        CUDA_TEXTURE_DESC {
            addressMode: self.address_modes.map(|mode| mode as u32),
            filterMode: self.filter as u32,
            flags: self.flags.bits(),
            maxAnisotropy: self.max_anisotropy,
            mipmapFilterMode: self.level_filter as u32,
            mipmapLevelBias: self.level_bias,
            minMipmapLevelClamp: self.level_limits[0],
            maxMipmapLevelClamp: self.level_limits[1],
            borderColor: self.border_color,
            reserved: [0; 12],
        }
    }

    pub(super) fn from_raw(raw: CUDA_TEXTURE_DESC) -> Result<Self> {
        use AddressMode::*;
        let [x, y, z] = raw.addressMode.map(|raw| {
            let mode = [Wrap, Clamp, Mirror, Border]
                .into_iter()
                .find(|&mode| mode as u32 == raw);
            mode.ok_or_else(|| unknown("address mode", raw))
        });
        let filter = |raw| match raw {
            sys::CU_TR_FILTER_MODE_POINT => Ok(Filter::Point),
            sys::CU_TR_FILTER_MODE_LINEAR => Ok(Filter::Linear),
            other => Err(unknown("filter", other)),
        };
        Ok(Self {
            address_modes: [x?, y?, z?],
            filter: filter(raw.filterMode)?,
            flags: SamplingFlags::from_bits_truncate(raw.flags),
            max_anisotropy: raw.maxAnisotropy,
            level_filter: filter(raw.mipmapFilterMode)?,
            level_bias: raw.mipmapLevelBias,
            level_limits: [raw.minMipmapLevelClamp, raw.maxMipmapLevelClamp],
            border_color: raw.borderColor,
        })
    }
}

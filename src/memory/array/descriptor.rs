//! The shape of an array, and what it may be used for.

use super::element::{Element, raw_format};
use crate::{Driver, Error, Result, Version, sys};

const LAYERED: u32 = sys::CUDA_ARRAY3D_LAYERED;
const CUBEMAP: u32 = sys::CUDA_ARRAY3D_CUBEMAP;
const FACES: usize = 6;
pub(super) const VIDEO_SINCE: Version = Version::new(12, 5);

bitflags::bitflags! {
    /// What an array may be used for, beyond copies and plain texture reads.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ArrayFlags: u32 {
        /// Surfaces can read and write it.
        const SURFACE = sys::CUDA_ARRAY3D_SURFACE_LDST;
        /// Textures can gather from it. It must have two dimensions and no layers.
        const TEXTURE_GATHER = sys::CUDA_ARRAY3D_TEXTURE_GATHER;
        /// It is imported, and a depth texture of a graphics API.
        const DEPTH_TEXTURE = sys::CUDA_ARRAY3D_DEPTH_TEXTURE;
        /// It is imported, and a colour target of a graphics API.
        const COLOR_ATTACHMENT = sys::CUDA_ARRAY3D_COLOR_ATTACHMENT;
        /// The video encoder or decoder uses it. It needs CUDA 12.5.
        const VIDEO = sys::CUDA_ARRAY3D_VIDEO_ENCODE_DECODE;
    }
}

/// The shape of an array, in elements, and its flags. The format comes from the element type.
///
/// ```
/// use cudamem::memory::array::{ArrayFlags, Descriptor};
/// let sky = Descriptor::cubemap(256).with_flags(ArrayFlags::SURFACE);
/// assert_eq!((sky.extent(), sky.max_levels()), ([256, 256, 6], 9));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUDA_ARRAY_DESCRIPTOR", alias = "CUDA_ARRAY3D_DESCRIPTOR")]
pub struct Descriptor {
    extent: [usize; 3],
    dimensions: u32,
    /// The driver's flags for layers and cubemaps.
    layout: u32,
    flags: ArrayFlags,
}

impl Descriptor {
    const fn new(extent: [usize; 3], dimensions: u32, layout: u32) -> Self {
        Self {
            extent,
            dimensions,
            layout,
            flags: ArrayFlags::empty(),
        }
    }

    /// One row.
    pub const fn new_1d(width: usize) -> Self {
        Self::new([width, 1, 1], 1, 0)
    }

    /// An image.
    pub const fn new_2d(width: usize, height: usize) -> Self {
        Self::new([width, height, 1], 2, 0)
    }

    /// A volume.
    pub const fn new_3d(width: usize, height: usize, depth: usize) -> Self {
        Self::new([width, height, depth], 3, 0)
    }

    /// Rows that a texture does not filter between.
    pub const fn layered_1d(width: usize, layers: usize) -> Self {
        Self::new([width, 1, layers], 1, LAYERED)
    }

    /// Images that a texture does not filter between.
    pub const fn layered_2d(width: usize, height: usize, layers: usize) -> Self {
        Self::new([width, height, layers], 2, LAYERED)
    }

    /// The six faces of a cube, in the order +x, -x, +y, -y, +z, -z.
    pub const fn cubemap(side: usize) -> Self {
        Self::new([side, side, FACES], 2, CUBEMAP)
    }

    /// Several cubes, one after the other.
    pub const fn layered_cubemap(side: usize, cubes: usize) -> Self {
        Self::new(
            [side, side, cubes.saturating_mul(FACES)],
            2,
            CUBEMAP | LAYERED,
        )
    }

    /// Sets what the array may be used for.
    #[must_use]
    pub const fn with_flags(mut self, flags: ArrayFlags) -> Self {
        self.flags = flags;
        self
    }

    /// Width, height and depth as copies count them: an unused dimension is 1, and layers and
    /// faces count as depth.
    pub const fn extent(&self) -> [usize; 3] {
        self.extent
    }

    /// The dimensions of one layer or face: 1, 2 or 3.
    pub const fn dimensions(&self) -> u32 {
        self.dimensions
    }

    /// Whether it has layers.
    pub const fn is_layered(&self) -> bool {
        self.layout & LAYERED != 0
    }

    /// Whether it is one or more cubes.
    pub const fn is_cubemap(&self) -> bool {
        self.layout & CUBEMAP != 0
    }

    /// What [`with_flags`](Self::with_flags) set.
    pub const fn flags(&self) -> ArrayFlags {
        self.flags
    }

    /// The number of mipmap levels that it takes to get down to one element.
    pub fn max_levels(&self) -> u32 {
        let longest = self.extent[..self.dimensions as usize].iter().max();
        longest.map_or(0, |longest| usize::BITS - longest.leading_zeros())
    }

    /// Whether the driver's calls for at most two dimensions can describe it.
    pub(crate) fn is_flat(&self) -> bool {
        self.dimensions < 3 && self.layout == 0
    }

    /// The driver's descriptor for elements of `T`, checked.
    pub(crate) fn to_raw<T: Element>(
        self,
        driver: &Driver,
    ) -> Result<sys::CUDA_ARRAY3D_DESCRIPTOR> {
        let (format, channels) = raw_format::<T>()?;
        let extent @ [width, height, depth] = self.extent;
        if extent.contains(&0) {
            return Err(Error::invalid(format_args!(
                "an array of {extent:?} is empty; give each dimension at least one element"
            )));
        }
        (extent
            .into_iter()
            .try_fold(size_of::<T>(), usize::checked_mul))
        .filter(|&bytes| bytes <= isize::MAX as usize)
        .ok_or_else(|| Error::overflow(format_args!("an array of {extent:?}")))?;
        if !ArrayFlags::all().contains(self.flags) {
            return Err(Error::invalid("the flags hold a bit that is no array flag"));
        }
        if self.flags.contains(ArrayFlags::VIDEO) && driver.version() < VIDEO_SINCE {
            return Err(driver.too_old("an array for video", VIDEO_SINCE));
        }
        Ok(sys::CUDA_ARRAY3D_DESCRIPTOR {
            Width: width,
            Height: if self.dimensions == 1 { 0 } else { height },
            Depth: if self.is_flat() { 0 } else { depth },
            Format: format,
            NumChannels: channels,
            Flags: self.layout | self.flags.bits(),
        })
    }

    pub(crate) fn from_raw(raw: &sys::CUDA_ARRAY3D_DESCRIPTOR) -> Self {
        let layout = raw.Flags & (LAYERED | CUBEMAP);
        let dimensions = 1 + u32::from(raw.Height != 0) + u32::from(raw.Depth != 0 && layout == 0);
        let extent = [raw.Width, raw.Height.max(1), raw.Depth.max(1)];
        Self::new(extent, dimensions, layout).with_flags(ArrayFlags::from_bits_truncate(raw.Flags))
    }

    /// Adds the shape, and the likely cause, to the driver's error from creating such an array.
    pub(super) fn explain(&self, error: Error) -> Error {
        error.context(format_args!(
            "creating an array of {:?} (its shape and flags must be within the device's texture limits)",
            self.extent
        ))
    }
}

//! The memory behind a texture or surface.

use crate::memory::array::{
    Array, ArrayView, Descriptor, Element, Format, MipmappedArray, check_channels,
};
use crate::memory::device::PitchedBuffer;
use crate::memory::view::check_alignment;
use crate::memory::{Buffer, PitchedView, View};
use crate::sys::{self, CUDA_RESOURCE_DESC, CUarray, CUdeviceptr, CUmipmappedArray};
use crate::track::Region;
use crate::{Attribute, Error, ErrorKind, Result};
use std::fmt;

/// What the driver says lies behind a texture or surface. Its handles own nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "CUDA_RESOURCE_DESC")]
#[non_exhaustive]
pub enum Resource {
    /// An array, a level or a plane.
    Array(CUarray),
    /// A mipmapped array.
    MipmappedArray(CUmipmappedArray),
    /// Consecutive elements.
    #[non_exhaustive]
    Linear {
        /// The first element.
        address: CUdeviceptr,
        /// The type of each channel.
        format: Format,
        /// Channels in an element.
        channels: u32,
        /// The size of all the elements.
        size_bytes: usize,
    },
    /// Rows with gaps between them.
    #[non_exhaustive]
    Pitched {
        /// The first element.
        address: CUdeviceptr,
        /// The type of each channel.
        format: Format,
        /// Channels in an element.
        channels: u32,
        /// Elements in a row.
        width: usize,
        /// The number of rows.
        height: usize,
        /// Bytes from the start of one row to the start of the next.
        pitch: usize,
    },
}

impl Resource {
    pub(super) fn to_raw(self) -> CUDA_RESOURCE_DESC {
        let mut raw = CUDA_RESOURCE_DESC::default();
        let union = &mut raw.res;
        raw.resType = match self {
            Self::Array(array) => {
                union.array.hArray = array;
                sys::CU_RESOURCE_TYPE_ARRAY
            }
            Self::MipmappedArray(array) => {
                union.mipmap.hMipmappedArray = array;
                sys::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY
            }
            Self::Linear {
                address,
                format,
                channels,
                size_bytes,
            } => {
                union.linear.devPtr = address;
                union.linear.format = format as u32;
                union.linear.numChannels = channels;
                union.linear.sizeInBytes = size_bytes;
                sys::CU_RESOURCE_TYPE_LINEAR
            }
            Self::Pitched {
                address,
                format,
                channels,
                width,
                height,
                pitch,
            } => {
                union.pitch2D.devPtr = address;
                union.pitch2D.format = format as u32;
                union.pitch2D.numChannels = channels;
                union.pitch2D.width = width;
                union.pitch2D.height = height;
                union.pitch2D.pitchInBytes = pitch;
                sys::CU_RESOURCE_TYPE_PITCH2D
            }
        };
        raw
    }

    pub(super) fn from_raw(raw: CUDA_RESOURCE_DESC) -> Result<Self> {
        // SAFETY: each descriptor starts zeroed, and any bytes are valid for these members.
        let (array, mipmap, linear, rows) = unsafe {
            (
                raw.res.array,
                raw.res.mipmap,
                raw.res.linear,
                raw.res.pitch2D,
            )
        };
        let format = |raw| Format::from_raw(raw).ok_or_else(|| unknown("format", raw));
        Ok(match raw.resType {
            sys::CU_RESOURCE_TYPE_ARRAY => Self::Array(array.hArray),
            sys::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => Self::MipmappedArray(mipmap.hMipmappedArray),
            sys::CU_RESOURCE_TYPE_LINEAR => Self::Linear {
                address: linear.devPtr,
                format: format(linear.format)?,
                channels: linear.numChannels,
                size_bytes: linear.sizeInBytes,
            },
            sys::CU_RESOURCE_TYPE_PITCH2D => Self::Pitched {
                address: rows.devPtr,
                format: format(rows.format)?,
                channels: rows.numChannels,
                width: rows.width,
                height: rows.height,
                pitch: rows.pitchInBytes,
            },
            other => return Err(unknown("resource type", other)),
        })
    }
}

pub(super) fn unknown(what: &str, value: u32) -> Error {
    let message = format!(
        "the driver reports the {what} {value:#x}, which has no name here; query the raw handle"
    );
    Error::new(ErrorKind::Unsupported, message)
}

/// What a [`Texture`](super::Texture) can be made of: an array, level, plane or mipmapped array,
/// or linear or pitched device memory.
///
/// Linear and pitched memory must start at a multiple of [`Attribute::TEXTURE_ALIGNMENT`], as whole buffers
/// from the driver do, and a pitch must be a multiple of [`Attribute::TEXTURE_PITCH_ALIGNMENT`].
pub struct Source<'a> {
    pub(super) region: Region<'a>,
    pub(super) resource: Resource,
    /// The first level and the number of levels, if it is an array.
    pub(super) array: Option<(Descriptor, u32)>,
    pub(super) format: Format,
    channels: u32,
    pub(super) element_size: usize,
}

impl<'a> Source<'a> {
    fn new<T: Element>(
        region: Region<'a>,
        resource: Resource,
        array: Option<(Descriptor, u32)>,
    ) -> Self {
        Self {
            region,
            resource,
            array,
            format: T::FORMAT,
            channels: T::CHANNELS,
            element_size: size_of::<T>(),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.array.is_some() {
            return Ok(());
        }
        check_channels(self.format, self.channels, self.element_size)?;
        if self.region.bytes == 0 {
            return Err(Error::invalid(
                "a texture cannot be empty; give it at least one element",
            ));
        }
        let device = self.region.memory.context().device();
        let alignment = device.attribute(Attribute::TEXTURE_ALIGNMENT)?;
        check_alignment(self.region.address(), 0, alignment as usize)?;
        if let Resource::Pitched { pitch, .. } = self.resource {
            let alignment = device.attribute(Attribute::TEXTURE_PITCH_ALIGNMENT)?;
            if !pitch.is_multiple_of(alignment as usize) {
                let message = format!(
                    "a texture's pitch of {pitch} bytes must be a multiple of {alignment}; use `alloc_pitched`"
                );
                return Err(Error::new(ErrorKind::Misaligned, message));
            }
        }
        Ok(())
    }
}

impl<'a, T: Element> From<ArrayView<'a, T>> for Source<'a> {
    fn from(array: ArrayView<'a, T>) -> Self {
        Self::new::<T>(
            array.raw.region,
            Resource::Array(array.as_raw()),
            Some((array.descriptor(), 1)),
        )
    }
}

impl<'a, T: Element> From<&'a MipmappedArray<T>> for Source<'a> {
    fn from(array: &'a MipmappedArray<T>) -> Self {
        let levels = array.level_count();
        let region = Region::new(&array.memory, 0, levels as usize);
        Self::new::<T>(
            region,
            Resource::MipmappedArray(array.as_raw()),
            Some((array.descriptor(), levels)),
        )
    }
}

impl<'a, T: Element> From<View<'a, T>> for Source<'a> {
    fn from(view: View<'a, T>) -> Self {
        let resource = Resource::Linear {
            address: view.region.address(),
            format: T::FORMAT,
            channels: T::CHANNELS,
            size_bytes: view.size_bytes(),
        };
        Self::new::<T>(view.region, resource, None)
    }
}

impl<'a, T: Element> From<PitchedView<'a, T>> for Source<'a> {
    fn from(view: PitchedView<'a, T>) -> Self {
        let resource = Resource::Pitched {
            address: view.region.address(),
            format: T::FORMAT,
            channels: T::CHANNELS,
            width: view.width(),
            height: view.height(),
            pitch: view.pitch(),
        };
        Self::new::<T>(view.region, resource, None)
    }
}

macro_rules! from_owners {
    ($($owner:ident),*) => {$(
        impl<'a, T: Element> From<&'a $owner<T>> for Source<'a> {
            fn from(owner: &'a $owner<T>) -> Self {
                owner.view().into()
            }
        }
    )*};
}

from_owners!(Array, Buffer, PitchedBuffer);

impl fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.resource).finish()
    }
}

//! Reading part of an array, or reading it in another format.

use super::Source;
use super::resource::unknown;
use crate::memory::array::{Element, Format};
use crate::sys::{self, CUDA_RESOURCE_VIEW_DESC};
use crate::{Error, ErrorKind, Result};
use std::ops::Range;

/// How a [`ResourceView`] reads the bytes of an array.
///
/// The block-compressed formats read each element as four by four texels. BC1 and BC4 need an array
/// of `[u32; 2]`, and the others one of `[u32; 4]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUresourceViewFormat")]
#[non_exhaustive]
pub enum ViewFormat {
    /// 1, 2 or 4 channels that are together as large as the array's element.
    Channels(Format, u32),
    /// BC1: colour with one bit of alpha.
    Bc1,
    /// BC2: colour with explicit alpha.
    Bc2,
    /// BC3: colour with interpolated alpha.
    Bc3,
    /// BC4: one unsigned channel.
    Bc4,
    /// BC4: one signed channel.
    Bc4Signed,
    /// BC5: two unsigned channels.
    Bc5,
    /// BC5: two signed channels.
    Bc5Signed,
    /// BC6H: unsigned colour of high range.
    Bc6h,
    /// BC6H: signed colour of high range.
    Bc6hSigned,
    /// BC7: colour and alpha of high quality.
    Bc7,
}

impl ViewFormat {
    /// The format of `T`.
    pub const fn of<T: Element>() -> Self {
        Self::Channels(T::FORMAT, T::CHANNELS)
    }

    /// Every format with its number, which the driver gives out in this order.
    fn numbered() -> impl Iterator<Item = (u32, Self)> {
        use {Format::*, ViewFormat::*};
        let plain = [U8, I8, U16, I16, U32, I32, F16, F32].into_iter();
        let plain = plain.flat_map(|format| [1, 2, 4].map(|channels| Channels(format, channels)));
        let blocks = [
            Bc1, Bc2, Bc3, Bc4, Bc4Signed, Bc5, Bc5Signed, Bc6h, Bc6hSigned, Bc7,
        ];
        (sys::CU_RES_VIEW_FORMAT_UINT_1X8..).zip(plain.chain(blocks))
    }

    fn fits(self, source: &Source<'_>) -> bool {
        let found = (source.format, source.element_size);
        match self {
            Self::Channels(format, channels) => {
                format.size() * channels as usize == source.element_size
            }
            Self::Bc1 | Self::Bc4 | Self::Bc4Signed => found == (Format::U32, 8),
            _ => found == (Format::U32, 16),
        }
    }
}

/// A format in which a texture reads an array, and the levels and layers that it sees.
///
/// ```
/// use cudamem::memory::array::{Array, Descriptor};
/// use cudamem::memory::texture::{ResourceView, Sampling, Texture, ViewFormat};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// let image = Array::<f32>::new(&gpu, Descriptor::new_2d(8, 8))?;
/// let as_bytes = ResourceView::new(ViewFormat::of::<[u8; 4]>());
/// let texture = Texture::with_view(&image, Sampling::new(), &as_bytes)?;
/// assert_eq!(texture.resource_view()?.map(|view| view.format()), Some(as_bytes.format()));
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUDA_RESOURCE_VIEW_DESC")]
pub struct ResourceView {
    format: ViewFormat,
    levels: Option<Range<u32>>,
    layers: Option<Range<u32>>,
}

impl ResourceView {
    /// The whole array, read as `format`.
    pub const fn new(format: ViewFormat) -> Self {
        Self {
            format,
            levels: None,
            layers: None,
        }
    }

    /// Shows only these mipmap levels, of which the first becomes level 0.
    #[must_use]
    pub fn with_levels(mut self, levels: Range<u32>) -> Self {
        self.levels = Some(levels);
        self
    }

    /// Shows only these layers, of which the first becomes layer 0.
    #[must_use]
    pub fn with_layers(mut self, layers: Range<u32>) -> Self {
        self.layers = Some(layers);
        self
    }

    /// How the bytes are read.
    pub fn format(&self) -> ViewFormat {
        self.format
    }

    /// The levels, if they were set or come from the driver.
    pub fn levels(&self) -> Option<Range<u32>> {
        self.levels.clone()
    }

    /// The layers, if they were set or come from the driver.
    pub fn layers(&self) -> Option<Range<u32>> {
        self.layers.clone()
    }

    pub(super) fn to_raw(&self, source: &Source<'_>) -> Result<CUDA_RESOURCE_VIEW_DESC> {
        let (descriptor, levels) = (source.array).ok_or_else(|| {
            Error::invalid("only arrays have resource views; cast linear memory instead")
        })?;
        let number = ViewFormat::numbered()
            .find(|&(_, format)| format == self.format && format.fits(source));
        let (format, _) = number.ok_or_else(|| {
            Error::invalid(format_args!(
                "elements of {} bytes of {:?} cannot be read as {:?}; see `ViewFormat` for what fits",
                source.element_size, source.format, self.format
            ))
        })?;
        let [width, height, depth] = descriptor.extent();
        let layers = match (descriptor.is_layered(), descriptor.is_cubemap()) {
            (false, _) => 1,
            (true, false) => depth,
            (true, true) => depth / 6,
        };
        let (first_level, last_level) = first_and_last(&self.levels, levels, "levels")?;
        let (first_layer, last_layer) = first_and_last(&self.layers, layers as u32, "layers")?;
        let scale = if matches!(self.format, ViewFormat::Channels(..)) {
            1
        } else {
            4
        };
        Ok(CUDA_RESOURCE_VIEW_DESC {
            format,
            width: width * scale,
            height: if descriptor.dimensions() == 1 {
                0
            } else {
                height * scale
            },
            depth: if descriptor.is_flat() { 0 } else { depth },
            firstMipmapLevel: first_level,
            lastMipmapLevel: last_level,
            firstLayer: first_layer,
            lastLayer: last_layer,
            reserved: [0; 16],
        })
    }

    pub(super) fn from_raw(raw: CUDA_RESOURCE_VIEW_DESC) -> Result<Self> {
        let format = ViewFormat::numbered().find(|&(number, _)| number == raw.format);
        let (_, format) = format.ok_or_else(|| unknown("view format", raw.format))?;
        Ok(Self::new(format)
            .with_levels(raw.firstMipmapLevel..raw.lastMipmapLevel.saturating_add(1))
            .with_layers(raw.firstLayer..raw.lastLayer.saturating_add(1)))
    }
}

fn first_and_last(range: &Option<Range<u32>>, count: u32, what: &str) -> Result<(u32, u32)> {
    let range = range.clone().unwrap_or(0..count);
    if range.is_empty() || range.end > count {
        let message = format!("a view cannot show the {what} {range:?}; choose some of 0..{count}");
        return Err(Error::new(ErrorKind::OutOfBounds, message));
    }
    Ok((range.start, range.end - 1))
}

//! Texture and surface objects.

use super::ArrayStorage;
use super::array_shape::{Descriptor, element_size};
use crate::sim::prelude::*;

/// One level of what a texture or surface shows.
#[derive(Clone)]
pub(crate) struct Image {
    pub descriptor: Descriptor,
    pub element_size: usize,
    pub extent: [usize; 3],
    /// The bytes from one row to the next.
    pub pitch: usize,
    pub region: Region,
}

impl From<ArrayStorage> for Image {
    fn from(array: ArrayStorage) -> Self {
        Self {
            descriptor: array.descriptor,
            element_size: array.element_size,
            extent: array.extent,
            pitch: array.rows().pitch,
            region: array.region,
        }
    }
}

/// A texture, or a surface if it has no sampling.
pub(crate) struct Texture {
    pub context: Id,
    /// The array that must outlive its use, if any.
    pub owner: Option<Id>,
    pub levels: Vec<Image>,
    pub sampling: Option<CUDA_TEXTURE_DESC>,
    pub view: Option<CUDA_RESOURCE_VIEW_DESC>,
    resource_type: CUresourcetype,
    resource: [c_int; 32],
}

impl Texture {
    fn describe(&self) -> CUDA_RESOURCE_DESC {
        let mut resource = CUDA_RESOURCE_DESC {
            resType: self.resource_type,
            ..Default::default()
        };
        resource.res.reserved.reserved = self.resource;
        resource
    }
}

/// The format and channels that a view reads, unless it is block-compressed.
pub(crate) fn view_format(format: CUresourceViewFormat) -> Option<(CUarray_format, c_uint)> {
    let index = format.checked_sub(CU_RES_VIEW_FORMAT_UINT_1X8)?;
    let formats = [
        CU_AD_FORMAT_UNSIGNED_INT8,
        CU_AD_FORMAT_SIGNED_INT8,
        CU_AD_FORMAT_UNSIGNED_INT16,
        CU_AD_FORMAT_SIGNED_INT16,
        CU_AD_FORMAT_UNSIGNED_INT32,
        CU_AD_FORMAT_SIGNED_INT32,
        CU_AD_FORMAT_HALF,
        CU_AD_FORMAT_FLOAT,
    ];
    Some((*formats.get(index as usize / 3)?, 1 << (index % 3)))
}

fn check_view(view: &CUDA_RESOURCE_VIEW_DESC, levels: &[Image]) -> Outcome {
    let Image {
        descriptor: array,
        element_size: size,
        ..
    } = levels[0];
    let holds_blocks =
        |bytes| require(array.Format == CU_AD_FORMAT_UNSIGNED_INT32 && size == bytes).map(|()| 4);
    let scale = match (view.format, view_format(view.format)) {
        (CU_RES_VIEW_FORMAT_NONE, _) => 1,
        (_, Some((format, channels))) => {
            require(element_size(format, channels)? == size).map(|()| 1)?
        }
        (
            CU_RES_VIEW_FORMAT_UNSIGNED_BC1
            | CU_RES_VIEW_FORMAT_UNSIGNED_BC4
            | CU_RES_VIEW_FORMAT_SIGNED_BC4,
            _,
        ) => holds_blocks(8)?,
        (..=CU_RES_VIEW_FORMAT_UNSIGNED_BC7, _) => holds_blocks(16)?,
        _ => return Err(CUDA_ERROR_INVALID_VALUE),
    };
    let layers = if array.Flags & CUDA_ARRAY3D_LAYERED == 0 {
        1
    } else {
        array.Depth
    };
    require(
        [view.width, view.height, view.depth]
            == [array.Width * scale, array.Height * scale, array.Depth],
    )?;
    require(
        view.firstMipmapLevel <= view.lastMipmapLevel
            && (view.lastMipmapLevel as usize) < levels.len(),
    )?;
    require(view.firstLayer <= view.lastLayer && (view.lastLayer as usize) < layers)
}

impl State {
    fn texture(&self, id: Id, is_surface: bool) -> Outcome<&Texture> {
        self.current_context()?;
        let texture = self.arrays.textures.get(&id);
        texture
            .map(Arc::as_ref)
            .filter(|texture| texture.sampling.is_none() == is_surface)
            .ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    fn linear_image(
        &mut self,
        address: u64,
        descriptor: Descriptor,
        pitch: usize,
    ) -> Outcome<Image> {
        let limit = |attribute| self.profile.hardware(attribute) as usize;
        let element_size = element_size(descriptor.Format, descriptor.NumChannels)?;
        let Descriptor {
            Width: width,
            Height: height,
            ..
        } = descriptor;
        require(
            width > 0
                && (address as usize).is_multiple_of(limit(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)),
        )?;
        require(match height {
            0 => width <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH),
            _ => {
                width <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH)
                    && height <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT)
                    && (width * element_size
                        ..=limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH))
                        .contains(&pitch)
                    && pitch.is_multiple_of(limit(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT))
            }
        })?;
        let rows = Rows {
            width: width * element_size,
            pitch,
            count: height,
        };
        let region = self.region(address, rows.bytes()?, "a texture")?;
        Ok(Image {
            descriptor,
            element_size,
            extent: [width, height.max(1), 1],
            pitch,
            region,
        })
    }

    /// Makes a surface. Giving it a sampling afterwards makes it a texture.
    fn bind_resource(&mut self, resource: CUDA_RESOURCE_DESC) -> Outcome<Texture> {
        let context = self.current_context()?;
        require(resource.flags == 0)?;
        let union = resource.res;
        // SAFETY: the C contract zeroes the descriptor, and any bytes are valid for these members.
        let (array, linear, rows, words) = unsafe {
            (
                union.array.hArray.addr() as Id,
                union.linear,
                union.pitch2D,
                union.reserved.reserved,
            )
        };
        let flat = |width, height| Descriptor {
            Width: width,
            Height: height,
            Format: linear.format,
            NumChannels: linear.numChannels,
            ..Descriptor::default()
        };
        let (owner, levels) = match resource.resType {
            CU_RESOURCE_TYPE_ARRAY => {
                let storage = self.array_storage(array)?;
                (Some(storage.owner), vec![storage.into()])
            }
            CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
                let parts = self.array(array, true)?.parts.iter();
                let levels = parts.map(|&part| self.array_storage(part).map(Image::from));
                (Some(array), levels.collect::<Outcome<_>>()?)
            }
            CU_RESOURCE_TYPE_LINEAR => {
                let width = linear.sizeInBytes / element_size(linear.format, linear.numChannels)?;
                (
                    None,
                    vec![self.linear_image(linear.devPtr, flat(width, 0), 0)?],
                )
            }
            CU_RESOURCE_TYPE_PITCH2D if rows.height > 0 => (
                None,
                vec![self.linear_image(
                    rows.devPtr,
                    flat(rows.width, rows.height),
                    rows.pitchInBytes,
                )?],
            ),
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        };
        Ok(Texture {
            context,
            owner,
            levels,
            sampling: None,
            view: None,
            resource_type: resource.resType,
            resource: words,
        })
    }

    fn add_texture(&mut self, out: Pointer<u64>, texture: Texture) -> Outcome {
        let id = self.new_id();
        out.write(id)?;
        self.arrays.textures.insert(id, Arc::new(texture));
        Ok(())
    }

    /// It does not wait, so a kernel that is still queued finds the object gone.
    fn remove_texture(&mut self, id: Id, is_surface: bool) -> Outcome {
        self.texture(id, is_surface)?;
        self.arrays.textures.remove(&id);
        Ok(())
    }
}

impl Call<'_> {
    pub fn tex_object_create(
        &mut self,
        out: Pointer<CUtexObject>,
        resource: Pointer<CUDA_RESOURCE_DESC>,
        sampling: Pointer<CUDA_TEXTURE_DESC>,
        view: Pointer<CUDA_RESOURCE_VIEW_DESC>,
    ) -> Outcome {
        let (mut texture, sampling) = (self.bind_resource(resource.read()?)?, sampling.read()?);
        require(
            sampling
                .addressMode
                .iter()
                .all(|&mode| mode <= CU_TR_ADDRESS_MODE_BORDER),
        )?;
        require(sampling.filterMode.max(sampling.mipmapFilterMode) <= CU_TR_FILTER_MODE_LINEAR)?;
        if sampling.flags & CU_TRSF_SEAMLESS_CUBEMAP != 0 {
            self.require_version(11_060)?;
            require(texture.levels[0].descriptor.Flags & CUDA_ARRAY3D_CUBEMAP != 0)?;
        }
        (texture.sampling, texture.view) = (Some(sampling), view.read().ok());
        if let Some(view) = &texture.view {
            require(texture.owner.is_some())?;
            check_view(view, &texture.levels)?;
        }
        self.add_texture(out, texture)
    }

    pub fn surf_object_create(
        &mut self,
        out: Pointer<CUsurfObject>,
        resource: Pointer<CUDA_RESOURCE_DESC>,
    ) -> Outcome {
        let surface = self.bind_resource(resource.read()?)?;
        require(surface.resource_type == CU_RESOURCE_TYPE_ARRAY)?;
        require(surface.levels[0].descriptor.Flags & CUDA_ARRAY3D_SURFACE_LDST != 0)?;
        self.add_texture(out, surface)
    }

    pub fn tex_object_destroy(&mut self, id: Id) -> Outcome {
        self.remove_texture(id, false)
    }

    pub fn surf_object_destroy(&mut self, id: Id) -> Outcome {
        self.remove_texture(id, true)
    }

    pub fn tex_object_get_resource_desc(
        &mut self,
        out: Pointer<CUDA_RESOURCE_DESC>,
        id: Id,
    ) -> Outcome {
        out.write(self.texture(id, false)?.describe())
    }

    pub fn surf_object_get_resource_desc(
        &mut self,
        out: Pointer<CUDA_RESOURCE_DESC>,
        id: Id,
    ) -> Outcome {
        out.write(self.texture(id, true)?.describe())
    }

    pub fn tex_object_get_texture_desc(
        &mut self,
        out: Pointer<CUDA_TEXTURE_DESC>,
        id: Id,
    ) -> Outcome {
        out.write(
            self.texture(id, false)?
                .sampling
                .ok_or(CUDA_ERROR_INVALID_VALUE)?,
        )
    }

    pub fn tex_object_get_resource_view_desc(
        &mut self,
        out: Pointer<CUDA_RESOURCE_VIEW_DESC>,
        id: Id,
    ) -> Outcome {
        out.write(
            self.texture(id, false)?
                .view
                .ok_or(CUDA_ERROR_INVALID_VALUE)?,
        )
    }
}

//! Arrays, mipmapped arrays and their parts.

use super::array_shape::{self as shape, Descriptor, UNBACKED};
use crate::sim::prelude::*;

/// What a create call made: an array, which is its own only part unless it has planes, or a
/// mipmapped array.
pub(crate) struct Array {
    pub context: Id,
    pub descriptor: Descriptor,
    pub mipmapped: bool,
    pub parts: Vec<Id>,
    /// Whether an array with deferred mapping has been given its memory.
    pub is_mapped: bool,
    /// `None` if the bytes are not the array's to free.
    allocation: Option<Arc<Allocation>>,
}

/// The elements of an array, level or plane: rows without gaps, slice after slice.
#[derive(Clone)]
pub(crate) struct ArrayStorage {
    pub owner: Id,
    pub descriptor: Descriptor,
    pub element_size: usize,
    /// In elements; an unused dimension is 1.
    pub extent: [usize; 3],
    pub region: Region,
}

impl ArrayStorage {
    /// Row `y` of slice `z` has the index `z * extent[1] + y`.
    pub fn rows(&self) -> Rows {
        let width = self.extent[0] * self.element_size;
        Rows {
            width,
            pitch: width,
            count: self.extent[1] * self.extent[2],
        }
    }
}

#[derive(Default)]
pub(crate) struct Arrays {
    pub owners: BTreeMap<Id, Array>,
    pub parts: BTreeMap<Id, ArrayStorage>,
    /// Texture and surface objects.
    pub textures: BTreeMap<Id, Arc<super::Texture>>,
}

impl Arrays {
    pub fn remove_context(&mut self, context: Id) {
        self.textures
            .retain(|_, texture| texture.context != context);
        self.owners.retain(|_, array| array.context != context);
        self.parts
            .retain(|_, part| self.owners.contains_key(&part.owner));
    }
}

impl State {
    pub fn array(&self, id: Id, mipmapped: bool) -> Outcome<&Array> {
        let array = self
            .arrays
            .owners
            .get(&id)
            .filter(|array| array.mipmapped == mipmapped);
        let array = array.ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        self.context(array.context).map(|_| array)
    }

    /// The elements behind a `CUarray`.
    pub fn array_storage(&self, id: Id) -> Outcome<ArrayStorage> {
        self.arrays
            .parts
            .get(&id)
            .cloned()
            .ok_or(CUDA_ERROR_INVALID_HANDLE)
    }

    /// Makes an array in the current context, mipmapped if it has `levels`. It lies at the start of
    /// `memory`, or else in memory of its own.
    pub fn create_array(
        &mut self,
        descriptor: Descriptor,
        levels: Option<c_uint>,
        memory: Option<Region>,
    ) -> Outcome<Id> {
        let context = self.current_context()?;
        self.check_array(&descriptor, levels.is_some())?;
        let planar = descriptor.Format == CU_AD_FORMAT_NV12 && levels.is_none();
        let shapes = if planar {
            self.require_version(11_020)?;
            require(descriptor.NumChannels == 3 && descriptor.Height > 0 && descriptor.Depth == 0)?;
            require((descriptor.Width | descriptor.Height).is_multiple_of(2))?;
            let for_video = descriptor.Flags & CUDA_ARRAY3D_VIDEO_ENCODE_DECODE != 0;
            require(for_video || self.profile.version < 12_050)?;
            shape::nv12_planes(descriptor)
        } else {
            shape::levels(descriptor, levels.unwrap_or(1))
        };
        let bytes = shapes.iter().map(shape::bytes).sum::<Outcome<usize>>()?;
        let (id, mut allocation) = (self.new_id(), None);
        let memory = match memory {
            Some(memory) => require(bytes <= memory.bytes()).map(|()| memory)?,
            None if descriptor.Flags & UNBACKED != 0 => {
                let backing = (Backing::new(bytes, false)?, 0);
                Region::whole(Arc::new(Allocation::new(id, Kind::Device, backing, bytes)))
            }
            None => Region::whole(
                allocation
                    .insert(self.allocate(Kind::Device, bytes, context)?)
                    .clone(),
            ),
        };
        let (mut parts, mut start) = (Vec::new(), 0);
        for part in shapes {
            let end = start + shape::bytes(&part)?;
            let storage = ArrayStorage {
                owner: id,
                descriptor: part,
                element_size: shape::element_size(part.Format, part.NumChannels)?,
                extent: shape::extent(&part),
                region: memory.slice(start..end),
            };
            let part = if planar || levels.is_some() {
                self.new_id()
            } else {
                id
            };
            self.arrays.parts.insert(part, storage);
            parts.push(part);
            start = end;
        }
        let array = Array {
            context,
            descriptor,
            mipmapped: levels.is_some(),
            parts,
            is_mapped: false,
            allocation,
        };
        self.arrays.owners.insert(id, array);
        Ok(id)
    }

    fn array_descriptor(&self, id: Id) -> Outcome<Descriptor> {
        self.current_context()?;
        (self.array_storage(id).map(|part| part.descriptor))
            .or_else(|_| self.array(id, false).map(|array| array.descriptor))
    }
}

impl Call<'_> {
    pub fn array_create(
        &mut self,
        out: Pointer<CUarray>,
        descriptor: Pointer<CUDA_ARRAY_DESCRIPTOR>,
    ) -> Outcome {
        let flat = descriptor.read()?;
        let descriptor = Descriptor {
            Width: flat.Width,
            Height: flat.Height,
            Format: flat.Format,
            NumChannels: flat.NumChannels,
            ..Descriptor::default()
        };
        out.check()?;
        out.write(handle(self.create_array(descriptor, None, None)?))
    }

    pub fn array_3d_create(
        &mut self,
        out: Pointer<CUarray>,
        descriptor: Pointer<Descriptor>,
    ) -> Outcome {
        out.check()?;
        out.write(handle(self.create_array(descriptor.read()?, None, None)?))
    }

    pub fn mipmapped_array_create(
        &mut self,
        out: Pointer<CUmipmappedArray>,
        descriptor: Pointer<Descriptor>,
        levels: c_uint,
    ) -> Outcome {
        out.check()?;
        out.write(handle(self.create_array(
            descriptor.read()?,
            Some(levels),
            None,
        )?))
    }

    pub fn array_get_descriptor(&mut self, out: Pointer<CUDA_ARRAY_DESCRIPTOR>, id: Id) -> Outcome {
        let full = self.array_descriptor(id)?;
        require(full.Depth == 0)?;
        out.write(CUDA_ARRAY_DESCRIPTOR {
            Width: full.Width,
            Height: full.Height,
            Format: full.Format,
            NumChannels: full.NumChannels,
        })
    }

    pub fn array_3d_get_descriptor(&mut self, out: Pointer<Descriptor>, id: Id) -> Outcome {
        out.write(self.array_descriptor(id)?)
    }

    pub fn mipmapped_array_get_level(
        &mut self,
        out: Pointer<CUarray>,
        id: Id,
        level: c_uint,
    ) -> Outcome {
        let part = self.array(id, true)?.parts.get(level as usize);
        out.write(handle(*part.ok_or(CUDA_ERROR_INVALID_VALUE)?))
    }

    pub fn array_get_plane(&mut self, out: Pointer<CUarray>, id: Id, plane: c_uint) -> Outcome {
        let part = self.array(id, false)?.parts.get(plane as usize);
        out.write(handle(
            *part
                .filter(|&&part| part != id)
                .ok_or(CUDA_ERROR_INVALID_VALUE)?,
        ))
    }

    pub fn array_destroy(&mut self, id: Id) -> Outcome {
        self.destroy_array(id, false)
    }

    pub fn mipmapped_array_destroy(&mut self, id: Id) -> Outcome {
        self.destroy_array(id, true)
    }

    fn destroy_array(&mut self, id: Id, mipmapped: bool) -> Outcome {
        let context = self.array(id, mipmapped)?.context;
        self.wait_for_context(context)?;
        let array = self
            .arrays
            .owners
            .remove(&id)
            .ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        self.arrays.parts.retain(|_, part| part.owner != id);
        if let Some(allocation) = &array.allocation {
            self.release(allocation);
        }
        Ok(())
    }
}

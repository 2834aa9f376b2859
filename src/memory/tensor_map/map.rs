//! An encoded map and the memory that it holds.

use super::AllocationClass;
use super::layout::Checked;
use crate::driver::output;
use crate::memory::view::check_alignment;
use crate::memory::{View, ViewMut};
use crate::sys::{self, CUtensorMap, c_void};
use crate::track::{Access, Held, Region};
use crate::{Attribute, Capabilities, Context, Driver, Enqueue, Error, ErrorKind, Result};
use bytemuck::Pod;
use std::fmt;

/// The device memory of a [`TensorMap`], and what kernels do with it. It must start at a multiple
/// of 16 bytes (32 where strides must be).
pub struct Tensor<'a> {
    region: Region<'a>,
    access: Access,
}

impl<'a> Tensor<'a> {
    /// Memory that kernels only load from.
    pub fn read<T: Pod>(view: impl Into<View<'a, T>>) -> Self {
        Self {
            region: view.into().region,
            access: Access::Read,
        }
    }

    /// Memory that kernels may load from and store to.
    pub fn write<T: Pod>(view: impl Into<ViewMut<'a, T>>) -> Self {
        Self {
            region: view.into().region,
            access: Access::Update,
        }
    }

    pub(super) fn context(&self) -> &'a Context {
        self.region.memory.context()
    }

    fn hold(&self, bytes: usize, alignment: usize) -> Result<Held> {
        check_size(self.region, bytes)?;
        check_alignment(self.region.address(), 0, alignment)?;
        Held::on_device(self.region)
    }

    fn pointer(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.region.address() as usize)
    }
}

fn check_size(region: Region<'_>, bytes: usize) -> Result<()> {
    if bytes <= region.bytes {
        return Ok(());
    }
    let message = format!(
        "the tensor map reaches {bytes} bytes, but the view has {}; give it a longer view",
        region.bytes
    );
    Err(Error::new(ErrorKind::OutOfBounds, message))
}

/// Tells a kernel how to move tiles of a tensor, and keeps the tensor's memory alive.
///
/// It is a value: each launch takes a copy, so it may be changed or dropped straight afterwards.
///
/// See the module for [waiting](super#waiting) and [errors](super#errors).
///
/// ```
/// use cudamem::memory::{device, tensor_map::{DataType, Layout, Tensor, TensorMap}};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// # if gpu.require(cudamem::Capabilities::TENSOR_MAPS).is_err() { return Ok(()) }
/// let (old, mut new) = (device::alloc::<u8>(&gpu, 4096)?, device::alloc::<u8>(&gpu, 4096)?);
/// let layout = Layout::new(DataType::U8, &[64, 64]);
/// let mut map = TensorMap::tiled(Tensor::read(&old), &layout, &[16, 16])?;
/// map.replace_address(Tensor::write(&mut new))?;
/// assert!(new.is_held() && !old.is_held());
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CUtensorMap")]
pub struct TensorMap {
    raw: Box<CUtensorMap>,
    memory: Held,
    access: Access,
    bytes: usize,
    alignment: usize,
    /// How long the allocation class needs the view to be.
    class_bytes: usize,
}

impl TensorMap {
    /// `encode` fills in the map for the address, which has room for the layout.
    pub(super) fn encode(
        tensor: Tensor<'_>,
        layout: &Checked,
        encode: impl FnOnce(&Driver, *mut CUtensorMap, *mut c_void) -> Result<()>,
    ) -> Result<Self> {
        let memory = tensor.hold(layout.bytes, layout.alignment)?;
        let raw = tensor
            .context()
            .call(|driver| output(|map| encode(driver, map, tensor.pointer())))?;
        Ok(Self {
            raw: Box::new(raw),
            memory,
            access: tensor.access,
            bytes: layout.bytes,
            alignment: layout.alignment,
            class_bytes: 0,
        })
    }

    /// Points the map at other memory of its context, and lets go of the old.
    #[doc(alias = "cuTensorMapReplaceAddress")]
    pub fn replace_address(&mut self, tensor: Tensor<'_>) -> Result<()> {
        if tensor.context() != self.context() {
            return Err(Error::invalid(
                "this memory is in another context than the map's; make a new map",
            ));
        }
        let memory = tensor.hold(self.bytes.max(self.class_bytes), self.alignment)?;
        let mut raw = *self.raw;
        // SAFETY: the map is aligned and encoded.
        self.context().call(|driver| unsafe {
            driver.tensor_map_replace_address(&mut raw, tensor.pointer())
        })?;
        (*self.raw, self.memory, self.access) = (raw, memory, tensor.access);
        Ok(())
    }

    /// Asks for an allocation class, and returns the one in effect: `Small` or `Large`.
    ///
    /// Needs [`Capabilities::TENSOR_MAP_CLASSES`].
    #[doc(alias = "cuTensorMapSetAllocationClass")]
    pub fn set_allocation_class(&mut self, class: AllocationClass) -> Result<AllocationClass> {
        let (context, mut raw) = (self.context(), *self.raw);
        context.require(Capabilities::TENSOR_MAP_CLASSES)?;
        let effective = context.call(|driver| {
            // SAFETY: the map is aligned and encoded, and the call writes one class.
            output(|effective| unsafe {
                driver.tensor_map_set_allocation_class(&mut raw, class as u32, effective)
            })
        })?;
        let (class, bytes) = match effective {
            sys::CU_TENSOR_MAP_ALLOC_CLASS_LARGE => {
                let least =
                    Attribute::from_raw(sys::CU_DEVICE_ATTRIBUTE_TENSOR_MAP_LARGE_TENSOR_MIN_SIZE);
                (
                    AllocationClass::Large,
                    context.device().attribute(least)? as usize,
                )
            }
            _ => (AllocationClass::Small, 0),
        };
        check_size(self.memory.region(), bytes)?;
        (*self.raw, self.class_bytes) = (raw, bytes);
        Ok(class)
    }

    /// The context of the map's memory.
    pub fn context(&self) -> &Context {
        self.memory.region().memory.context()
    }

    /// The driver's `CUtensorMap`, aligned as it must be, without any ordering.
    pub fn as_raw(&self) -> &[u8; 128] {
        bytemuck::cast_ref(&self.raw.opaque)
    }

    /// The memory, and what a kernel that is given the map does with it.
    pub(crate) fn usage(&self) -> (Region<'_>, Access) {
        (self.memory.region(), self.access)
    }
}

impl<'a> Enqueue<'a> {
    /// As [`read`](Self::read) or [`write`](Self::write), for the memory of a tensor map. Returns
    /// [`TensorMap::as_raw`].
    pub fn tensor_map(&mut self, map: &'a TensorMap) -> Result<&'a [u8; 128]> {
        self.access(map.memory.region(), map.access)
            .map(|_| map.as_raw())
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor")
            .field("address", &self.pointer())
            .field("access", &self.access)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for TensorMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (region, access) = (self.memory.region(), self.access);
        f.debug_tuple("TensorMap")
            .field(&Tensor { region, access })
            .finish()
    }
}

//! What the owners of arrays have in common.

use super::element::{Element, raw_format};
use super::mapping::Mapped;
use super::{Descriptor, RawArray};
use crate::context::Owned;
use crate::driver::output;
use crate::sync::{Mutex, lock};
use crate::sys::{self, CUarray, CUmipmappedArray, Handle};
use crate::track::{Backing, Extent, RecordRef, Region};
use crate::{Context, Driver, Error, ErrorKind, Pending, Result};

pub(super) enum Owner {
    Plain(Owned<CUarray>),
    Mipmapped(Owned<CUmipmappedArray>),
}

impl Owner {
    /// # Safety
    ///
    /// `raw` must be a live array of `context`, which nothing else destroys.
    pub(super) unsafe fn plain(context: &Context, raw: CUarray) -> Self {
        // SAFETY: the caller's promise.
        Self::Plain(unsafe { Owned::new(context, raw, Some(Driver::array_destroy)) })
    }
}

/// Owns an array's handle. An array has no addresses, so its use is tracked as if it were memory with one
/// byte for each level or plane.
pub(super) struct Storage {
    pub(super) owner: Owner,
    pub(super) mapped: Mutex<Mapped>,
    /// What the array's memory belongs to, if not to the array. It is dropped after the handle.
    pub(super) lender: Option<Box<dyn Send + Sync>>,
}

impl Storage {
    pub(super) fn of(memory: &RecordRef) -> Result<&Self> {
        memory
            .backing()
            .ok_or_else(|| Error::invalid("the memory is no array"))
    }

    pub(super) fn share(
        owner: Owner,
        parts: usize,
        lender: Option<Box<dyn Send + Sync>>,
    ) -> RecordRef {
        let extent = Extent {
            size: parts,
            ..Extent::default()
        };
        // SAFETY: the extent has no address that could be used, and whoever made the owner vouched
        // that no work is using the array.
        unsafe {
            RecordRef::new(
                extent,
                &Pending::new(),
                Self {
                    owner,
                    lender,
                    mapped: Mutex::default(),
                },
            )
        }
    }

    /// Waits for all use, and gives up the handle.
    pub(super) fn disown(memory: &mut RecordRef) -> Result<()> {
        let storage = memory.backing_mut::<Self>()?;
        if storage.lender.is_some() || !lock(&storage.mapped).pools.is_empty() {
            return Err(Error::new(
                ErrorKind::InUse,
                "this array keeps other memory alive, which a raw handle cannot; use `as_raw`",
            ));
        }
        memory.pending()?.wait()?;
        match &mut memory.backing_mut::<Self>()?.owner {
            Owner::Plain(owned) => _ = owned.disown(),
            Owner::Mipmapped(owned) => _ = owned.disown(),
        }
        Ok(())
    }
}

impl Backing for Storage {
    fn context(&self) -> &Context {
        match &self.owner {
            Owner::Plain(owned) => owned.context(),
            Owner::Mipmapped(owned) => owned.context(),
        }
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        pending.wait()?;
        match &mut self.owner {
            Owner::Plain(owned) => owned.destroy(),
            Owner::Mipmapped(owned) => owned.destroy(),
        }
    }
}

/// A whole array, a level or a plane.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub(super) handle: Handle<CUarray>,
    pub(super) descriptor: Descriptor,
}

impl Part {
    /// Asks the driver for the shape, and checks that the elements are `T`.
    ///
    /// # Safety
    ///
    /// `raw` must be a live array of `context`.
    pub(super) unsafe fn query<T: Element>(context: &Context, raw: CUarray) -> Result<Self> {
        // SAFETY: the caller's promise, and the call writes one descriptor.
        let found: sys::CUDA_ARRAY3D_DESCRIPTOR = context
            .call(|driver| output(|found| unsafe { driver.array_3d_get_descriptor(found, raw) }))?;
        if (found.Format, found.NumChannels) != raw_format::<T>()? {
            return Err(Error::invalid(format_args!(
                "the array has {} channels of format {:#x}, not {} of {:?}; use its element type",
                found.NumChannels,
                found.Format,
                T::CHANNELS,
                T::FORMAT
            )));
        }
        Ok(Self {
            handle: Handle(raw),
            descriptor: Descriptor::from_raw(&found),
        })
    }

    /// This as part number `index` of `memory`.
    pub(super) fn within<'a, T>(&self, memory: &'a RecordRef, index: usize) -> RawArray<'a> {
        RawArray {
            handle: self.handle,
            descriptor: self.descriptor,
            element_size: size_of::<T>(),
            region: Region::new(memory, index, 1),
        }
    }
}

/// The methods of every owner, which has a field `memory` and a method `as_raw`.
macro_rules! owns_array {
    ($raw:ty, $($destroy:literal),*) => {
        /// The context that the array is in.
        pub fn context(&self) -> &$crate::Context {
            self.memory.context()
        }

        /// Waits for all use and gives up ownership: the caller destroys the array, and keeps its context
        /// alive until then. It gives [`InUse`](crate::ErrorKind::InUse) while a texture, surface or graph
        /// holds the array, and for one whose memory is mapped or imported.
        pub fn into_raw(self) -> $crate::Result<$raw, $crate::Rejected<Self>> {
            $crate::error::attempt(self, |array| {
                super::storage::Storage::disown(&mut array.memory).map(|()| array.as_raw())
            })
        }

        /// Destroys the array as dropping it would, but reports errors. It **waits for the whole device**,
        /// and gives [`InUse`](crate::ErrorKind::InUse) while a texture, surface or graph holds the array.
        #[doc($(alias = $destroy),*)]
        pub fn destroy(self) -> $crate::Result<(), $crate::Rejected<Self>> {
            // SAFETY: the array is dropped on success.
            $crate::error::attempt(self, |array| unsafe { array.memory.release(None) })
        }
    };
}
pub(super) use owns_array;

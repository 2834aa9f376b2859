//! Arrays that get their memory after creation.

use super::mapping::{self, Pool};
use super::storage::{Owner, Storage};
use super::{Array, Descriptor, Element, MipmappedArray};
use crate::driver::output;
use crate::memory::virtual_memory::PhysicalMemory;
use crate::sys::{self, CUDA_ARRAY3D_DEFERRED_MAPPING};
use crate::track::RecordRef;
use crate::{AsContext, Capabilities, Rejected, Result, Stream};
use std::{alloc::Layout, fmt};

/// An [`Array`] or [`MipmappedArray`] without memory, which cannot be used until it is mapped. See the module
/// for [waiting](super#waiting) and [errors](super#errors).
///
/// ```
/// use cudamem::memory::array::{Array, Descriptor};
/// use cudamem::memory::virtual_memory::{PhysicalMemory, PhysicalOptions};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// # if gpu.require(cudamem::Capabilities::DEFERRED_ARRAYS).is_err() { return Ok(()) }
/// let deferred = Array::<f32>::deferred(&gpu, Descriptor::new_2d(512, 512))?;
/// let bytes = deferred.memory_requirements()?.size();
/// let pool = PhysicalMemory::new(&gpu, bytes, &PhysicalOptions::new().tile_pool(true))?;
/// let image = deferred.map(&gpu.stream()?, &pool, 0)?;
/// assert_eq!(image.extent(), [512, 512, 1]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Deferred<A> {
    array: A,
    memory: fn(&A) -> &RecordRef,
}

impl<T: Element> Array<T> {
    /// Makes an array without memory. Needs [`Capabilities::DEFERRED_ARRAYS`].
    pub fn deferred(context: &impl AsContext, descriptor: Descriptor) -> Result<Deferred<Self>> {
        let context = context.as_context()?;
        context.require(Capabilities::DEFERRED_ARRAYS)?;
        let array = Self::create(context, descriptor, CUDA_ARRAY3D_DEFERRED_MAPPING)?;
        Ok(Deferred {
            array,
            memory: |array| &array.memory,
        })
    }
}

impl<T: Element> MipmappedArray<T> {
    /// Makes a mipmapped array without memory. Needs [`Capabilities::DEFERRED_ARRAYS`].
    pub fn deferred(
        context: &impl AsContext,
        descriptor: Descriptor,
        levels: u32,
    ) -> Result<Deferred<Self>> {
        let context = context.as_context()?;
        context.require(Capabilities::DEFERRED_ARRAYS)?;
        let array = Self::create(context, descriptor, levels, CUDA_ARRAY3D_DEFERRED_MAPPING)?;
        Ok(Deferred {
            array,
            memory: |array| &array.memory,
        })
    }
}

impl<A> Deferred<A> {
    /// The size of the memory that the array needs, and the alignment of its offset.
    #[doc(
        alias = "cuArrayGetMemoryRequirements",
        alias = "cuMipmappedArrayGetMemoryRequirements"
    )]
    pub fn memory_requirements(&self) -> Result<Layout> {
        let memory = (self.memory)(&self.array);
        let (owner, device) = (&Storage::of(memory)?.owner, memory.context().raw_device());
        let needed: sys::CUDA_ARRAY_MEMORY_REQUIREMENTS = memory.context().call(|driver| {
            // SAFETY: `self` keeps the array alive, and either call writes one description.
            output(|needed| unsafe {
                match owner {
                    Owner::Plain(array) => {
                        driver.array_get_memory_requirements(needed, array.get(), device)
                    }
                    Owner::Mipmapped(array) => {
                        driver.mipmapped_array_get_memory_requirements(needed, array.get(), device)
                    }
                }
            })
        })?;
        Layout::from_size_align(needed.size, needed.alignment)
            .map_err(|_| crate::Error::overflow("the array"))
    }

    /// Queues the mapping of a tile pool from byte `offset` on, and returns the array, which keeps
    /// the pool alive. Its contents are unspecified, and stay so while another array that shares
    /// those bytes is written.
    #[doc(alias = "cuMemMapArrayAsync")]
    pub fn map(
        self,
        stream: &Stream,
        pool: &PhysicalMemory,
        offset: usize,
    ) -> Result<A, Rejected<Self>> {
        let mapped = self.memory_requirements().and_then(|needed| {
            let pool = Pool {
                memory: pool,
                offset,
                bytes: needed.size(),
                alignment: needed.align(),
            };
            // SAFETY: a deferred array is mapped whole, whatever the part says.
            unsafe {
                mapping::queue(
                    (self.memory)(&self.array),
                    stream,
                    &mut [Default::default()],
                    Some(pool),
                )
            }
        });
        match mapped {
            Ok(()) => Ok(self.array),
            Err(error) => Err(Rejected::new(self, error)),
        }
    }
}

impl<A: fmt::Debug> fmt::Debug for Deferred<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Deferred").field(&self.array).finish()
    }
}

//! A description of a device in one value.

use super::{Attribute, Uuid};
use crate::{Device, Result};

macro_rules! properties {
    ($device:ident, $number:ident; $($(#[$doc:meta])* $name:ident: $type:ty = $read:expr;)*) => {
        /// What is most often asked about a GPU. [`Device::attribute`] has the rest.
        ///
        /// ```
        /// let gpu = cudamem::Driver::from_env()?.device(0)?.properties()?;
        /// println!("{}: {} multiprocessors", gpu.name(), gpu.multiprocessors());
        /// assert_eq!(gpu.warp_size(), 32);
        /// # Ok::<(), cudamem::Error>(())
        /// ```
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[doc(alias = "cudaDeviceProp")]
        pub struct DeviceProperties {
            name: String,
            pci_bus_id: String,
            $($name: $type,)*
        }

        impl DeviceProperties {
            /// As [`Device::name`].
            pub fn name(&self) -> &str {
                &self.name
            }

            /// As [`Device::pci_bus_id`].
            pub fn pci_bus_id(&self) -> &str {
                &self.pci_bus_id
            }

            $($(#[$doc])* pub fn $name(&self) -> $type {
                self.$name
            })*
        }

        impl Device {
            /// Describes the device, without starting a context.
            #[doc(alias = "cudaGetDeviceProperties")]
            pub fn properties(&self) -> Result<DeviceProperties> {
                let ($device, $number) = (self, |it| self.attribute(it).map(|value| value as u32));
                Ok(DeviceProperties {
                    name: self.name()?,
                    pci_bus_id: self.pci_bus_id()?,
                    $($name: $read,)*
                })
            }
        }
    };
}

properties! { device, number;
    /// As [`Device::uuid`].
    uuid: Uuid = device.uuid()?;
    /// As [`Device::compute_capability`].
    compute_capability: (u32, u32) = device.compute_capability()?;
    /// As [`Device::total_memory`].
    total_memory: usize = device.total_memory()?;
    /// The number of multiprocessors.
    multiprocessors: u32 = number(Attribute::MULTIPROCESSOR_COUNT)?;
    /// Threads in a warp.
    warp_size: u32 = number(Attribute::WARP_SIZE)?;
    /// The most threads in a block.
    max_threads_per_block: u32 = number(Attribute::MAX_THREADS_PER_BLOCK)?;
    /// The most threads resident on one multiprocessor.
    max_threads_per_multiprocessor: u32 = number(Attribute::MAX_THREADS_PER_MULTIPROCESSOR)?;
    /// The most threads of a block along x, y and z.
    max_block: [u32; 3] = device.max_block()?;
    /// The most blocks of a grid along x, y and z.
    max_grid: [u32; 3] = device.max_grid()?;
    /// The most registers of all the threads of a block.
    registers_per_block: u32 = number(Attribute::MAX_REGISTERS_PER_BLOCK)?;
    /// Bytes of shared memory that a block gets without asking for more.
    shared_memory_per_block: u32 = number(Attribute::MAX_SHARED_MEMORY_PER_BLOCK)?;
    /// Bytes of shared memory that a block can [ask for](crate::launch::Kernel::allow_shared_memory).
    max_shared_memory_per_block: u32 = number(Attribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    /// Bytes of shared memory in one multiprocessor.
    shared_memory_per_multiprocessor: u32 = number(Attribute::MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?;
    /// Bytes of constant memory.
    constant_memory: usize = number(Attribute::TOTAL_CONSTANT_MEMORY)? as usize;
    /// Bytes of L2 cache.
    l2_cache_size: usize = number(Attribute::L2_CACHE_SIZE)? as usize;
    /// Bytes of L2 cache that can be set aside for persisting accesses.
    max_persisting_l2_cache_size: usize = number(Attribute::MAX_PERSISTING_L2_CACHE_SIZE)? as usize;
    /// The multiprocessors' usual clock, in kHz.
    clock_khz: u32 = number(Attribute::CLOCK_RATE)?;
    /// The memory's peak clock, in kHz.
    memory_clock_khz: u32 = number(Attribute::MEMORY_CLOCK_RATE)?;
    /// The memory bus's width, in bits.
    memory_bus_width: u32 = number(Attribute::GLOBAL_MEMORY_BUS_WIDTH)?;
    /// How many copies can run beside kernels.
    copy_engines: u32 = number(Attribute::ASYNC_ENGINE_COUNT)?;
    /// Whether the device shares the host's memory.
    is_integrated: bool = number(Attribute::INTEGRATED)? != 0;
    /// Whether the memory corrects errors.
    has_ecc: bool = number(Attribute::ECC_ENABLED)? != 0;
}

impl Device {
    pub(crate) fn max_block(&self) -> Result<[u32; 3]> {
        use Attribute as A;
        self.along_axes([A::MAX_BLOCK_DIM_X, A::MAX_BLOCK_DIM_Y, A::MAX_BLOCK_DIM_Z])
    }

    pub(crate) fn max_grid(&self) -> Result<[u32; 3]> {
        use Attribute as A;
        self.along_axes([A::MAX_GRID_DIM_X, A::MAX_GRID_DIM_Y, A::MAX_GRID_DIM_Z])
    }

    fn along_axes(&self, attributes: [Attribute; 3]) -> Result<[u32; 3]> {
        let [x, y, z] = attributes.map(|it| self.attribute(it).map(|value| value as u32));
        Ok([x?, y?, z?])
    }
}

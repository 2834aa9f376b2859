//! What the simulated machine has.

use crate::sys::*;
use std::{collections::BTreeMap, time::Duration};

/// The driver and devices of a [`Simulator`](super::Simulator).
///
/// The default is driver 13.0 with one device like an H100, with 80 GiB.
///
/// ```
/// use cudamem::sim::{Profile, Simulator};
/// use cudamem::{Driver, ErrorKind, memory::device};
///
/// let small = Profile::default().driver_version(11, 2).devices(2).memory(64 << 20);
/// let gpu = Driver::simulated(&Simulator::new(small))?.device(1)?;
/// let error = device::alloc::<u8>(&gpu, 128 << 20).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::OutOfMemory);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Profile {
    pub(super) version: i32,
    pub(super) devices: usize,
    pub(super) memory: usize,
    pub(super) host_memory: usize,
    pub(super) address_space: usize,
    /// How long a wait may see no change before it is called a deadlock.
    pub(super) patience: Duration,
    /// Where the device differs from an H100.
    pub(super) overrides: BTreeMap<CUdevice_attribute, i32>,
    /// An attribute that is 0 on the last device alone.
    pub(super) last_lacks: Option<CUdevice_attribute>,
    missing: Vec<String>,
}

fn bytes(count: u64) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            version: 13_000,
            devices: 1,
            memory: bytes(80 << 30),
            host_memory: bytes(128 << 30),
            address_space: bytes(1 << 45),
            patience: Duration::from_secs(20),
            overrides: BTreeMap::new(),
            last_lacks: None,
            missing: Vec::new(),
        }
    }
}

impl Profile {
    /// A virtual GPU: a current driver, but no memory pools.
    pub fn vgpu() -> Self {
        Self::default().without_pools()
    }

    /// An integrated GPU without concurrent managed access, on which registered host memory has a
    /// device address of its own.
    pub fn jetson() -> Self {
        Self::default()
            .with(CU_DEVICE_ATTRIBUTE_INTEGRATED, 1)
            .with(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0)
            .with(
                CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
                0,
            )
    }

    /// Driver 13.5 and two devices, with the optional features that an H100 lacks.
    pub fn full() -> Self {
        Self::default()
            .driver_version(13, 5)
            .devices(2)
            .with(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 10)
            .with(
                CU_DEVICE_ATTRIBUTE_TENSOR_MAP_LARGE_TENSOR_MIN_SIZE,
                128 << 10,
            )
            .with(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, 1)
            .with(CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES, 1)
            .with(CU_DEVICE_ATTRIBUTE_ATOMIC_REDUCTION_SUPPORTED, 1)
            .with(CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_COUNT, 2)
            .with(CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_MEM_OPS_V1, 1)
            .with(CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS_V1, 1)
            .with(CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR_V1, 1)
            .with(CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK, 7)
            .with(CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_MAXIMUM_LENGTH, 4 << 20)
            .with(CU_DEVICE_ATTRIBUTE_HOST_NUMA_MULTINODE_IPC_SUPPORTED, 1)
            .with(CU_DEVICE_ATTRIBUTE_HOST_ALLOC_DMA_BUF_SUPPORTED, 1)
            .with(CU_DEVICE_ATTRIBUTE_DMA_BUF_MMAP_SUPPORTED, 1)
            .with(CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_SUPPORTED, 1)
            .with(CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_MULTICAST_SUPPORTED, 1)
            .with(
                CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_COUNTED_OPS_SUPPORTED,
                1,
            )
            .with(
                CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_SUPPORTED_HANDLE_TYPES,
                1,
            )
    }

    /// Sets the CUDA version of the driver. Newer functions and attributes are absent.
    pub fn driver_version(mut self, major: u32, minor: u32) -> Self {
        let version = u64::from(major) * 1000 + u64::from(minor) * 10;
        self.version = i32::try_from(version).unwrap_or(i32::MAX);
        self
    }

    /// Sets the number of devices. With none, [`Driver::simulated`](crate::Driver::simulated) gives
    /// [`NoDevice`](crate::ErrorKind::NoDevice).
    pub fn devices(mut self, count: usize) -> Self {
        self.devices = count;
        self
    }

    /// Sets the memory of each device.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.memory = bytes;
        self
    }

    /// Sets the limit on pinned and managed memory together.
    pub fn host_memory(mut self, bytes: usize) -> Self {
        self.host_memory = bytes;
        self
    }

    /// Sets how many bytes of virtual addresses can be reserved in all.
    pub fn address_space(mut self, bytes: usize) -> Self {
        self.address_space = bytes;
        self
    }

    /// Takes away memory pools, and with them stream-ordered allocation.
    pub fn without_pools(self) -> Self {
        self.with(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 0)
            .with(CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES, 0)
            .with(CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED, 0)
            .with(CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED, 0)
    }

    /// Takes away virtual memory management.
    pub fn without_virtual_memory(self) -> Self {
        self.with(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0)
            .with(
                CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                0,
            )
            .with(
                CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                0,
            )
    }

    /// Takes the function with this name in the CUDA manual out of the driver.
    pub fn without_function(mut self, name: &str) -> Self {
        self.missing.push(name.to_owned());
        self
    }

    #[cfg(test)]
    pub(crate) fn with_last_device_lacking(mut self, attribute: CUdevice_attribute) -> Self {
        self.last_lacks = Some(attribute);
        self
    }

    fn with(mut self, attribute: CUdevice_attribute, value: i32) -> Self {
        self.overrides.insert(attribute, value);
        self
    }

    pub(super) fn has_function(&self, name: &str, since: i32) -> bool {
        since <= self.version && !self.missing.iter().any(|missing| missing == name)
    }
}

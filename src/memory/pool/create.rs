//! Creating pools.

use super::{Pool, PoolHandle, ReusePolicy};
use crate::driver::output;
use crate::memory::kind::Class;
use crate::memory::{Kind, Location, Managed, OnDevice, Pinned};
use crate::sys::{self, CUmemAllocationType, CUmemLocation};
use crate::{AsContext, Capabilities, Context, Error, Result, Version};

/// How to create a [`Pool`]. Creating it gives [`Unsupported`](crate::ErrorKind::Unsupported) for an option
/// whose capability is missing, and [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for one that its
/// kind of pool cannot have.
///
/// ```
/// use cudamem::memory::pool::{Pool, PoolOptions};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let pool = Pool::new(&stream, &PoolOptions::new().size_limit(32 << 20))?;
/// let error = pool.alloc::<u8>(&stream, 64 << 20).unwrap_err();
/// assert_eq!(error.kind(), cudamem::ErrorKind::OutOfMemory);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct PoolOptions {
    size_limit: Option<usize>,
    release_threshold: Option<usize>,
    decompression: bool,
    rdma: bool,
    locality_domain: Option<usize>,
    share_by_fd: bool,
    share_by_fabric: bool,
}

impl PoolOptions {
    /// The driver's defaults: no limit, and a release threshold of 0, except in a
    /// [managed pool](Pool::managed).
    pub fn new() -> Self {
        Self::default()
    }

    /// The most bytes that the pool may reserve. The driver rounds it up to its step of growth,
    /// 32 MiB today. It needs [`Capabilities::POOL_SIZE_LIMIT`]; managed pools cannot have one.
    ///
    /// A block whose free is still queued may count against it; synchronize before you try again.
    pub fn size_limit(mut self, bytes: usize) -> Self {
        self.size_limit = Some(bytes);
        self
    }

    /// See [`Pool::set_release_threshold`].
    pub fn release_threshold(mut self, bytes: usize) -> Self {
        self.release_threshold = Some(bytes);
        self
    }

    /// Whether the pool can be exported as a file descriptor, which needs
    /// [`Capabilities::POOL_SHARING_FD`]. Only device pools and pinned ones on a NUMA node can.
    pub fn share_by_fd(mut self, enabled: bool) -> Self {
        self.share_by_fd = enabled;
        self
    }

    /// Whether [`Pool::export_fabric`] works, which needs [`Capabilities::POOL_SHARING_FABRIC`].
    /// Without an IMEX channel it gives [`NotPermitted`](crate::ErrorKind::NotPermitted).
    pub fn share_by_fabric(mut self, enabled: bool) -> Self {
        self.share_by_fabric = enabled;
        self
    }

    /// Whether the memory can take part in hardware decompression, which needs
    /// [`Capabilities::DECOMPRESSION`]. Managed memory cannot.
    pub fn decompression(mut self, enabled: bool) -> Self {
        self.decompression = enabled;
        self
    }

    /// Whether network cards are to reach the memory, through a dma-buf. It is for device pools, and
    /// needs [`Capabilities::POOL_RDMA`].
    pub fn rdma(mut self, enabled: bool) -> Self {
        self.rdma = enabled;
        self
    }

    /// Confines a device pool to one of the device's [parts](crate::Attribute::LOCALITY_DOMAIN_COUNT),
    /// counted from 0. It needs [`Capabilities::LOCALITY_DOMAINS`].
    pub fn locality_domain(mut self, domain: usize) -> Self {
        self.locality_domain = Some(domain);
        self
    }
}

impl Pool<OnDevice> {
    /// Creates a pool of memory on the context's device. It needs [`Capabilities::MEMORY_POOLS`].
    #[doc(alias = "cuMemPoolCreate", alias = "cudaMemPoolCreate")]
    pub fn new(context: &impl AsContext, options: &PoolOptions) -> Result<Self> {
        let context = context.as_context()?;
        Self::create(context, Some((&context.device()).into()), options)
    }
}

impl Pool<Pinned> {
    /// Creates a pool of pinned memory at [`Location::Host`] or [`Location::HostNuma`].
    ///
    /// They need [`Capabilities::HOST_POOLS`] and [`Capabilities::HOST_NUMA_POOLS`] respectively. No device can
    /// reach the pool until you [`grant_access`](Self::grant_access).
    pub fn host(
        context: &impl AsContext,
        location: Location,
        options: &PoolOptions,
    ) -> Result<Self> {
        Self::create(context.as_context()?, Some(location), options)
    }
}

impl Pool<Managed> {
    /// Creates a pool of managed memory, which prefers to stay at `preferred` if that is given. It needs
    /// [`Capabilities::MANAGED_POOLS`].
    ///
    /// **It keeps its memory until it is destroyed,** because the driver loses writes to memory that
    /// such a pool has given back and taken again. Its release threshold is `usize::MAX`; a lower one,
    /// or a trim, gives [`Unsupported`](crate::ErrorKind::Unsupported). Other code can still make it give
    /// memory back, and the driver may if memory runs short. Allocations then give
    /// [`NotPermitted`](crate::ErrorKind::NotPermitted): its blocks stay good, but new ones need a new pool.
    pub fn managed(
        context: &impl AsContext,
        preferred: Option<Location>,
        options: &PoolOptions,
    ) -> Result<Self> {
        Self::create(context.as_context()?, preferred, options)
    }
}

impl<K: Kind> Pool<K> {
    fn create(
        context: &Context,
        location: Option<Location>,
        options: &PoolOptions,
    ) -> Result<Self> {
        let mut properties = sys::CUmemPoolProps::default();
        (properties.location, properties.allocType) = describe::<K>(context, location)?;
        if K::CLASS != Class::Device && (options.rdma || options.locality_domain.is_some()) {
            return Err(Error::invalid(
                "RDMA and locality domains are for device pools; leave them off",
            ));
        }
        if let Some((location, domain)) = location.zip(options.locality_domain) {
            context.require(Capabilities::LOCALITY_DOMAINS)?;
            properties.location = location.to_raw_within(Some(domain))?;
        }
        if options.rdma {
            context.require(Capabilities::POOL_RDMA)?;
            properties.gpuDirectRDMACapable = 1;
        }
        if let Some(limit) = options.size_limit {
            context.require(Capabilities::POOL_SIZE_LIMIT)?;
            if limit == 0 || K::CLASS == Class::Managed {
                return Err(Error::invalid(
                    "a size limit must be above 0, and a managed pool cannot have one",
                ));
            }
            // The driver rounds the limit up, which could overflow for a huge one. 0 means no limit.
            properties.maxSize = if limit > isize::MAX as usize {
                0
            } else {
                limit
            };
        }
        if options.share_by_fd {
            context.require(Capabilities::POOL_SHARING_FD)?;
            properties.handleTypes |= sys::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        }
        if options.share_by_fabric {
            super::export::check_fabric(context)?;
            properties.handleTypes |= sys::CU_MEM_HANDLE_TYPE_FABRIC;
        }
        let shareable = K::CLASS != Class::Managed && location != Some(Location::Host);
        if properties.handleTypes != sys::CU_MEM_HANDLE_TYPE_NONE && !shareable {
            return Err(Error::invalid(
                "this pool cannot be shared; use a device pool, or a pinned one at `Location::HostNuma`",
            ));
        }
        if options.decompression {
            context.require(Capabilities::DECOMPRESSION)?;
            if K::CLASS == Class::Managed {
                return Err(Error::invalid(
                    "managed memory cannot take part in decompression; use a device or pinned pool",
                ));
            }
            properties.usage = sys::CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS as u16;
        }
        // SAFETY: the properties are valid, and the call writes one handle.
        let raw = context
            .call(|driver| output(|raw| unsafe { driver.mem_pool_create(raw, &properties) }))?;
        // SAFETY: the pool is new.
        let pool = Self::wrap(unsafe { PoolHandle::own(context, raw) }?, context, location);
        // Older drivers are known to corrupt memory that they reuse in this way.
        if context.driver().version() < Version::new(11, 5) {
            pool.set_reuse_policy(ReusePolicy::all() - ReusePolicy::OPPORTUNISTIC)?;
        }
        let keep_all = Self::KEEPS_MEMORY.then_some(usize::MAX);
        if let Some(threshold) = options.release_threshold.or(keep_all) {
            pool.set_release_threshold(threshold)?;
        }
        Ok(pool)
    }
}

/// The driver's terms for memory of kind `K` at `location`, if there can be such a pool.
pub(super) fn describe<K: Kind>(
    context: &Context,
    location: Option<Location>,
) -> Result<(CUmemLocation, CUmemAllocationType)> {
    let needed = match (K::CLASS, location) {
        (Class::Device, Some(Location::Device(ordinal)))
            if ordinal == context.device().ordinal() =>
        {
            Capabilities::MEMORY_POOLS
        }
        (Class::Pinned, Some(Location::Host)) => Capabilities::HOST_POOLS,
        (Class::Pinned, Some(Location::HostNuma(_))) => Capabilities::HOST_NUMA_POOLS,
        (Class::Managed, _) if location != Some(Location::CurrentHostNuma) => {
            Capabilities::MANAGED_POOLS
        }
        (class, _) => {
            return Err(Error::invalid(format_args!(
                "there is no pool of {class:?} memory at {location:?}; device pools are on the context's own \
                 device, and pinned ones at `Host` or a numbered NUMA node"
            )));
        }
    };
    context.require(needed)?;
    let raw = location.map_or(Ok(CUmemLocation::default()), Location::to_raw)?;
    Ok(match K::CLASS {
        Class::Managed => (raw, sys::CU_MEM_ALLOCATION_TYPE_MANAGED),
        Class::Device | Class::Pinned => (raw, sys::CU_MEM_ALLOCATION_TYPE_PINNED),
    })
}

//! How to create physical memory, and the unit of size that follows from that.

use super::PhysicalProperties;
use crate::memory::Location;
use crate::sys;
use crate::{AsContext, Capabilities, Context, Error, ErrorKind, Result};

/// How to create [`PhysicalMemory`](super::PhysicalMemory). Using the options gives
/// [`Unsupported`](ErrorKind::Unsupported) for one whose capability is missing, and
/// [`InvalidArgument`](ErrorKind::InvalidArgument) for one that the location cannot have.
///
/// ```
/// use cudamem::memory::virtual_memory::{PhysicalMemory, PhysicalOptions};
///
/// let device = cudamem::Driver::from_env()?.device(0)?;
/// let options = PhysicalOptions::new();
/// let unit = options.granularity(&device)?.minimum();
/// assert_eq!(PhysicalMemory::new(&device, unit + 1, &options)?.size_bytes(), 2 * unit);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct PhysicalOptions {
    pub(super) share_by_fd: bool,
    pub(super) share_by_fabric: bool,
    pub(super) compression: bool,
    pub(super) rdma: bool,
    pub(super) rdma_over_pcie: bool,
    pub(super) locality_domain: Option<usize>,
    pub(super) tile_pool: bool,
    pub(super) decompression: bool,
}

impl PhysicalOptions {
    /// Plain memory that cannot be shared.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether it can be exported as a file descriptor, which needs [`Capabilities::FD_HANDLES`].
    pub fn share_by_fd(mut self, enabled: bool) -> Self {
        self.share_by_fd = enabled;
        self
    }

    /// Whether it can be exported as a fabric handle, which needs [`Capabilities::FABRIC_HANDLES`].
    /// Without an IMEX channel, creating it gives [`NotPermitted`](ErrorKind::NotPermitted).
    pub fn share_by_fabric(mut self, enabled: bool) -> Self {
        self.share_by_fabric = enabled;
        self
    }

    /// Asks the hardware to compress it, which needs [`Capabilities::COMPRESSIBLE_MEMORY`]. The
    /// driver may decline: see [`PhysicalProperties::is_compressed`].
    pub fn compression(mut self, enabled: bool) -> Self {
        self.compression = enabled;
        self
    }

    /// Whether network cards can reach it, which needs [`Capabilities::GPU_DIRECT_RDMA`].
    pub fn rdma(mut self, enabled: bool) -> Self {
        self.rdma = enabled;
        self
    }

    /// Whether network cards may reach it over PCIe, where their usual path cannot reach a
    /// [locality domain](Self::locality_domain). It takes effect only with [`rdma`](Self::rdma), and
    /// needs [`Capabilities::LOCALITY_DOMAINS`].
    pub fn rdma_over_pcie(mut self, enabled: bool) -> Self {
        self.rdma_over_pcie = enabled;
        self
    }

    /// Confines it to one of the device's [parts](crate::Attribute::LOCALITY_DOMAIN_COUNT), counted
    /// from 0. It needs [`Capabilities::LOCALITY_DOMAINS`].
    pub fn locality_domain(mut self, domain: usize) -> Self {
        self.locality_domain = Some(domain);
        self
    }

    /// Whether it backs sparse or deferred arrays, and so cannot be mapped at an address. It needs
    /// [`Capabilities::SPARSE_ARRAYS`] or [`Capabilities::DEFERRED_ARRAYS`].
    pub fn tile_pool(mut self, enabled: bool) -> Self {
        self.tile_pool = enabled;
        self
    }

    /// Whether it can take part in hardware decompression, which needs
    /// [`Capabilities::DECOMPRESSION`].
    pub fn decompression(mut self, enabled: bool) -> Self {
        self.decompression = enabled;
        self
    }

    /// The unit of size of such memory on the context's device.
    #[doc(alias = "cuMemGetAllocationGranularity")]
    pub fn granularity(&self, context: &impl AsContext) -> Result<Granularity> {
        let context = context.as_context()?;
        self.granularity_at(context, (&context.device()).into())
    }

    /// The unit of size of such memory at `location`.
    pub fn granularity_at(
        &self,
        context: &impl AsContext,
        location: Location,
    ) -> Result<Granularity> {
        let context = context.as_context()?;
        let properties = self.describe(context, location)?;
        Ok(Granularity {
            minimum: properties.minimum_granularity(context)?,
            recommended: properties
                .granularity(context, sys::CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)?,
        })
    }

    /// Checks that there can be such memory at `location`.
    pub(super) fn describe(
        &self,
        context: &Context,
        location: Location,
    ) -> Result<PhysicalProperties> {
        let mut needed = match location {
            Location::Device(_) => Capabilities::VIRTUAL_MEMORY,
            _ if self.compression || self.rdma || self.tile_pool => {
                return Err(Error::invalid(
                    "compression, RDMA and tile pools are for device memory; leave them off on the host",
                ));
            }
            Location::Host if self.share_by_fd || self.share_by_fabric => {
                return Err(Error::invalid(
                    "memory at `Location::Host` cannot be shared; name a node with `Location::HostNuma`",
                ));
            }
            Location::Host => Capabilities::HOST_VIRTUAL_MEMORY,
            Location::HostNuma(_) => Capabilities::HOST_NUMA_VIRTUAL_MEMORY,
            Location::CurrentHostNuma => {
                return Err(Error::invalid(
                    "physical memory cannot follow a thread; name a NUMA node by its number",
                ));
            }
        };
        needed.set(Capabilities::FD_HANDLES, self.share_by_fd);
        needed.set(Capabilities::FABRIC_HANDLES, self.share_by_fabric);
        needed.set(Capabilities::COMPRESSIBLE_MEMORY, self.compression);
        needed.set(Capabilities::GPU_DIRECT_RDMA, self.rdma);
        let deferred = context
            .capabilities()
            .contains(Capabilities::DEFERRED_ARRAYS);
        needed.set(Capabilities::SPARSE_ARRAYS, self.tile_pool && !deferred);
        needed.set(Capabilities::DECOMPRESSION, self.decompression);
        needed.set(
            Capabilities::LOCALITY_DOMAINS,
            self.locality_domain.is_some() || self.rdma_over_pcie,
        );
        context.require(needed)?;
        location.to_raw_within(self.locality_domain)?;
        Ok(PhysicalProperties::new(location, self.clone()))
    }
}

pub(crate) fn handle_types(fd: bool, fabric: bool) -> sys::CUmemAllocationHandleType {
    (u32::from(fd) * sys::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        | (u32::from(fabric) * sys::CU_MEM_HANDLE_TYPE_FABRIC)
}

/// The unit, in bytes, of the sizes and offsets of some kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Granularity {
    pub(crate) minimum: usize,
    pub(crate) recommended: usize,
}

impl Granularity {
    /// Every size and offset is a multiple of this.
    pub fn minimum(self) -> usize {
        self.minimum
    }

    /// Multiples of this are the fastest to use.
    pub fn recommended(self) -> usize {
        self.recommended
    }
}

pub(crate) fn round_up(bytes: usize, granularity: usize) -> Result<usize> {
    bytes
        .checked_next_multiple_of(granularity)
        .filter(|&rounded| isize::try_from(rounded).is_ok())
        .ok_or_else(|| Error::overflow(format_args!("{bytes} bytes in units of {granularity}")))
}

/// Refuses, without a driver call, a size that no granularity could round.
pub(crate) fn check_size(bytes: usize) -> Result<()> {
    round_up(bytes, 1).map(drop)
}

pub(crate) fn check_multiple(what: &str, bytes: usize, granularity: usize) -> Result<()> {
    if bytes.is_multiple_of(granularity) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Misaligned,
        format_args!("the {what} is {bytes} bytes; make it a multiple of {granularity}"),
    ))
}

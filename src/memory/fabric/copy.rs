//! Copies to and from endpoints.

use super::Endpoint;
use super::endpoint::Role;
use crate::memory::view::resolve;
use crate::memory::{Kind, View, ViewMut};
use crate::track::{Access, Region};
use crate::{Capabilities, Enqueue, Error, ErrorKind, Result, Stream, sys};
use bytemuck::Pod;
use std::fmt;

/// One copy for [`Stream::copy_fabric`]. Its views must be on the stream's device or on the host, except for
/// one side of [`between`](Self::between). See the module's [errors](super#errors).
///
/// ```
/// use cudamem::memory::{device, fabric::*, virtual_memory::{PhysicalMemory, PhysicalOptions}};
/// # use cudamem::{Driver, sim::{Profile, Simulator}};
/// # let driver = Driver::simulated(&Simulator::new(Profile::full()))?;
/// let (stream, owner) = (driver.device(0)?.stream()?, driver.device(1)?);
/// let ids = EndpointIds::reserve(&stream, 1)?;
/// let endpoint = Endpoint::new(&ids, 0, 2 << 20, &EndpointOptions::unicast(&owner))?;
/// endpoint.wait_until_ready(std::time::Duration::from_secs(5))?;
/// let memory = PhysicalMemory::new(&owner, 2 << 20, &PhysicalOptions::new())?;
/// let _binding = endpoint.bind(&owner, 0, &memory, ..)?;
/// let mut values = device::from_slice(&stream, &[1_u32, 2])?;
/// // SAFETY: the bytes are bound, nothing else uses them, and the stream orders the two copies.
/// unsafe {
///     stream.copy_fabric([FabricCopy::put(&endpoint, 0, &values)?])?;
///     stream.copy_fabric([FabricCopy::get(values.slice_mut(..1), &endpoint, 4)?])?;
/// }
/// assert_eq!(stream.to_vec(&values)?, [2, 2]);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[must_use = "a copy does nothing until it is queued"]
pub struct FabricCopy<'a> {
    to: Side<'a>,
    from: Side<'a>,
    bytes: usize,
}

#[derive(Clone, Copy)]
enum Side<'a> {
    View(Region<'a>),
    /// With an offset in bytes.
    Endpoint(&'a Endpoint, usize),
}

impl<'a> FabricCopy<'a> {
    /// Copies `from` to byte `offset` of `endpoint`, and so to every device of a team.
    pub fn put<T: Pod, K: Kind>(
        endpoint: &'a Endpoint,
        offset: usize,
        from: impl Into<View<'a, T, K>>,
    ) -> Result<Self> {
        let from = from.into().region;
        Ok(Self {
            to: Side::within(endpoint, offset, from.bytes)?,
            from: Side::View(from),
            bytes: from.bytes,
        })
    }

    /// Fills `to` from byte `offset` of `endpoint`, which must be a unicast one.
    pub fn get<T: Pod, K: Kind>(
        to: impl Into<ViewMut<'a, T, K>>,
        endpoint: &'a Endpoint,
        offset: usize,
    ) -> Result<Self> {
        if endpoint.role == Role::Multicast {
            return Err(Error::invalid(
                "a multicast endpoint cannot be read; copy from one device's memory",
            ));
        }
        let to = to.into().region;
        Ok(Self {
            to: Side::View(to),
            from: Side::within(endpoint, offset, to.bytes)?,
            bytes: to.bytes,
        })
    }

    /// Copies between two views of one length, or gives [`LengthMismatch`](ErrorKind::LengthMismatch).
    pub fn between<T: Pod, D: Kind, S: Kind>(
        to: impl Into<ViewMut<'a, T, D>>,
        from: impl Into<View<'a, T, S>>,
    ) -> Result<Self> {
        let (to, from) = (to.into(), from.into());
        if to.len() != from.len() {
            return Err(Error::new(
                ErrorKind::LengthMismatch,
                format_args!(
                    "the destination has {} elements and the source {}; slice one",
                    to.len(),
                    from.len()
                ),
            ));
        }
        Ok(Self {
            to: Side::View(to.region),
            from: Side::View(from.region),
            bytes: to.region.bytes,
        })
    }
}

impl<'a> Side<'a> {
    fn within(endpoint: &'a Endpoint, offset: usize, bytes: usize) -> Result<Self> {
        resolve(offset..offset.saturating_add(bytes), endpoint.size_bytes())
            .map(|_| Self::Endpoint(endpoint, offset))
    }

    fn check(self, stream: &Stream) -> Result<()> {
        let Self::Endpoint(endpoint, _) = self else {
            return Ok(());
        };
        if endpoint.role == Role::Unicast(Some(stream.context().raw_device())) {
            stream
                .context()
                .require(Capabilities::ENDPOINT_OWNER_ACCESS)?;
        }
        endpoint.check_ready()
    }

    fn operand(self, queue: &mut Enqueue<'a>, access: Access) -> Result<sys::CUfabricCpyOperand> {
        let mut raw = sys::CUfabricCpyOperand::default();
        match self {
            Self::View(region) => {
                raw.type_ = sys::CU_FABRIC_COPY_OPERAND_TYPE_POINTER;
                raw.op.ptr.ptr = queue.access(region, access)?;
            }
            Self::Endpoint(endpoint, offset) => {
                queue.access_as_peer(endpoint.region(), Access::Keep)?;
                raw.type_ = sys::CU_FABRIC_COPY_OPERAND_TYPE_LOGICAL_ENDPOINT;
                raw.op.le.id = endpoint.id();
                raw.op.le.offset = offset as u64;
            }
        }
        Ok(raw)
    }
}

impl Stream {
    /// Queues `copies`, which run in no particular order among themselves. Their views are ordered with all
    /// other use. The legacy stream is refused. It needs [`Capabilities::FABRIC_COPIES`]. See
    /// [`fabric`](super#waiting) for waiting and errors.
    ///
    /// # Safety
    ///
    /// - Each endpoint must have memory bound at the bytes that are copied, until the copies are complete.
    ///   A binding of this process sees to that when it is dropped, but not for later launches of a graph.
    /// - The stream's device must reach each endpoint. It must be in the endpoint's clique, and have
    ///   [`Capabilities::ENDPOINT_OWNER_ACCESS`] if it owns one that was imported. In a multicast team, every
    ///   device must have memory bound.
    /// - The caller orders the copies against all other use of that bound memory, by any process, slices on loan
    ///   to the host included. No two of the copies may touch the same bytes of it, unless both read.
    #[doc(alias = "cuFabricCpyBatchAsync")]
    pub unsafe fn copy_fabric<'a>(
        &self,
        copies: impl IntoIterator<Item = FabricCopy<'a>>,
    ) -> Result<()> {
        self.context().require(Capabilities::FABRIC_COPIES)?;
        if [sys::CU_STREAM_LEGACY, std::ptr::null_mut()].contains(&self.as_raw()) {
            return Err(Error::invalid(
                "the legacy stream takes no fabric copy; create a stream",
            ));
        }
        let copies = Vec::from_iter(copies.into_iter().filter(|copy| copy.bytes > 0));
        (copies.iter().flat_map(|copy| [copy.to, copy.from]))
            .try_for_each(|side| side.check(self))?;
        if copies.is_empty() {
            return Ok(());
        }
        self.submit(|queue| {
            let mut operations = Vec::with_capacity(copies.len());
            for &FabricCopy { to, from, bytes } in &copies {
                let src = from.operand(queue, Access::CopyFrom)?;
                let dst = to.operand(queue, Access::CopyTo)?;
                operations.push(sys::CUDA_FABRIC_COPY_BATCH_OP {
                    src,
                    dst,
                    size: bytes,
                    flags: 0,
                });
            }
            // SAFETY: the views are ordered and apart, and the caller vouches for the endpoints.
            queue.call_once(|driver, stream| unsafe {
                driver.fabric_cpy_batch_async(operations.len(), operations.as_mut_ptr(), 0, stream)
            })
        })
    }
}

impl fmt::Debug for FabricCopy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FabricCopy")
            .field("bytes", &self.bytes)
            .finish_non_exhaustive()
    }
}

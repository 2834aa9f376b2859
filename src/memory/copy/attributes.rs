//! Hints on how to make a copy.

use crate::Result;
use crate::memory::Location;
use crate::sys::{self, CUmemLocation, CUmemcpyAttributes};

/// Hints for a copy. They can change its speed, and never its result.
///
/// ```
/// use cudamem::memory::{copy::Attributes, device};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let (from, mut to) = (device::from_slice(&stream, &[1, 2])?, device::alloc(&stream, 2)?);
/// stream.copy_with(&mut to, &from, Attributes::new().overlap_with_compute(true))?;
/// assert_eq!(stream.to_vec(&to)?, [1, 2]);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
#[doc(alias = "CUmemcpyAttributes")]
pub struct Attributes {
    source: Option<Location>,
    destination: Option<Location>,
    overlap: bool,
}

impl Attributes {
    /// No hints.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says where the source probably is, if it is memory that moves.
    pub fn source_location(mut self, location: impl Into<Location>) -> Self {
        self.source = Some(location.into());
        self
    }

    /// Says where the destination probably is, if it is memory that moves.
    pub fn destination_location(mut self, location: impl Into<Location>) -> Self {
        self.destination = Some(location.into());
        self
    }

    /// Asks for a way of copying that leaves the multiprocessors to kernels.
    pub fn overlap_with_compute(mut self, preferred: bool) -> Self {
        self.overlap = preferred;
        self
    }

    pub(super) fn to_raw(self) -> Result<CUmemcpyAttributes> {
        let hint = |location: Option<Location>| {
            location.map_or(Ok(CUmemLocation::default()), Location::to_raw)
        };
        Ok(CUmemcpyAttributes {
            // `DURING_API_CALL` would save waiting for a plain slice, but driver 580 does not honour it:
            // it still reads a large pageable source after the call has returned.
            srcAccessOrder: sys::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
            srcLocHint: hint(self.source)?,
            dstLocHint: hint(self.destination)?,
            flags: match self.overlap {
                true => sys::CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE,
                false => sys::CU_MEMCPY_FLAG_DEFAULT,
            },
        })
    }
}

//! What the driver knows about an address, whoever allocated it.
//!
//! Use a [`Pointer`] to check an address from another library, or to find the driver's allocation behind a
//! view. Your own buffers already know their kind, size and context. Nothing here waits, except
//! [`set_synchronous_operations`].
//!
//! ```
//! use cudamem::memory::pointer::{MemoryType, Pointer};
//! # let device = cudamem::Driver::from_env()?.device(0)?;
//! let buffer = cudamem::memory::device::alloc::<u8>(&device, 4096)?;
//! let pointer = Pointer::of(buffer.slice(100..));
//! assert_eq!(pointer.memory_type()?, MemoryType::Device);
//! assert_eq!(pointer.allocation()?.start, buffer.as_raw());
//! # Ok::<(), cudamem::Error>(())
//! ```

mod attributes;
#[cfg(unix)]
mod dma_buf;
mod info;
mod residence;

pub use attributes::set_synchronous_operations;
#[cfg(unix)]
pub use dma_buf::{DmaBufMapping, export_dma_buf};
pub use info::{Info, MemoryType};
pub use residence::locations;

use super::{Kind, View};
use crate::driver::output;
use crate::sys::{CUdeviceptr, CUpointer_attribute};
use crate::{AsContext, Context, Error, ErrorKind, Result, Version};
use bytemuck::Pod;
use std::{fmt, ops::Range};

/// A host or device address to ask about, as one context sees it.
///
/// It owns nothing and is never followed, so any address will do. No question waits.
///
/// ```
/// use cudamem::memory::pointer::{MemoryType, Pointer};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// let (pinned, plain) = (cudamem::memory::pinned::alloc::<u8>(&gpu, 16)?, [0_u8; 16]);
/// assert_eq!(Pointer::of(&pinned).memory_type()?, MemoryType::Pinned);
/// assert_eq!(Pointer::new(&gpu, plain.as_ptr() as u64)?.info()?, None);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Errors
///
/// Where the driver knows of no memory, [`info`](Self::info) gives `None`, [`is_mapped`](Self::is_mapped)
/// false, and the other questions [`NotFound`](ErrorKind::NotFound). A question that needs a newer driver
/// gives [`Unsupported`](ErrorKind::Unsupported), and one that does not apply to the memory
/// [`InvalidArgument`](ErrorKind::InvalidArgument).
#[derive(Clone)]
pub struct Pointer {
    context: Context,
    address: CUdeviceptr,
}

impl Pointer {
    /// Any address, such as one from another library.
    pub fn new(context: &impl AsContext, address: CUdeviceptr) -> Result<Self> {
        let context = context.as_context()?.clone();
        Ok(Self { context, address })
    }

    /// The device address of the first element of `view`, in its own context.
    pub fn of<'a, T: Pod, K: Kind>(view: impl Into<View<'a, T, K>>) -> Self {
        let view = view.into();
        Self {
            context: view.context().clone(),
            address: view.as_raw(),
        }
    }

    /// The address.
    pub fn as_raw(&self) -> CUdeviceptr {
        self.address
    }

    /// The device addresses of the driver's allocation that this one lies in. That is more than the
    /// buffer if an allocator has divided or padded it. The context must be able to reach it.
    #[doc(alias = "cuMemGetAddressRange")]
    pub fn allocation(&self) -> Result<Range<CUdeviceptr>> {
        let (mut start, mut size) = (0, 0);
        self.context
            // SAFETY: the call writes one address and one size.
            .call(|driver| unsafe {
                driver.mem_get_address_range(&mut start, &mut size, self.address)
            })
            .map_err(|error| self.explain(error))?;
        self.place(start, size as u64)
    }

    /// An attribute is 8 to 64 bits wide; CUDA's hosts are little-endian, so a `u64` serves all.
    fn get(&self, attribute: CUpointer_attribute) -> Result<u64> {
        let value = self.context.call(|driver| {
            // SAFETY: no attribute that this module asks for is wider.
            output(|value: *mut u64| unsafe {
                driver.pointer_get_attribute(value.cast(), attribute, self.address)
            })
        });
        value.map_err(|error| self.explain(error))
    }

    /// As [`get`](Self::get), for an attribute that older drivers lack.
    fn get_since(&self, since: Version, what: &str, attribute: CUpointer_attribute) -> Result<u64> {
        let driver = self.context.driver();
        if driver.version() < since {
            return Err(driver.too_old(what, since));
        }
        self.get(attribute)
    }

    /// As [`get`](Self::get), for an attribute that only some memory has.
    fn get_optional(&self, attribute: CUpointer_attribute) -> Result<Option<u64>> {
        match self.get(attribute) {
            Err(error) if error.kind() == ErrorKind::InvalidArgument => Ok(None),
            value => value.map(|value| (value != 0).then_some(value)),
        }
    }

    /// The driver has one status for an unknown address and for an attribute that does not apply.
    fn explain(&self, error: Error) -> Error {
        let refused = matches!(
            error.kind(),
            ErrorKind::InvalidArgument | ErrorKind::NotFound
        );
        if refused && matches!(self.info(), Ok(None)) {
            return self.unknown();
        }
        error
    }

    fn unknown(&self) -> Error {
        let message = format!(
            "the driver has no memory at {:#x}: it is ordinary host memory, freed or empty; \
             `Pointer::info` tells without failing",
            self.address
        );
        Error::new(ErrorKind::NotFound, message)
    }
}

impl fmt::Debug for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pointer({:#x})", self.address)
    }
}

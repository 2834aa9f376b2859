//! Handing memory to other Linux drivers.

use crate::driver::descriptor;
use crate::memory::kind::Class;
use crate::memory::{Kind, ViewMut};
use crate::{Capabilities, Error, ErrorKind, Result, Version, sys};
use bytemuck::Pod;
use std::os::fd::OwnedFd;

/// The path by which the importer of a dma-buf reaches device memory. Only on Unix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DmaBufMapping {
    /// The driver's choice.
    #[default]
    Default,
    /// The GPU's PCIe window, on a system that also has a coherent link. It needs CUDA 12.8.
    Pcie,
}

/// Exports `view` as a dma-buf, for a network card or another driver. Only on Unix.
///
/// Device memory needs [`Capabilities::DMA_BUF`]. Pinned memory needs [`Capabilities::HOST_DMA_BUF`], and
/// lends no slices afterwards. Without those it gives [`Unsupported`](ErrorKind::Unsupported). Managed memory
/// gives [`InvalidArgument`](ErrorKind::InvalidArgument), and a view that is not one or more whole host pages
/// [`Misaligned`](ErrorKind::Misaligned).
///
/// It does not wait, and nothing orders the importer's accesses with the GPU's work. Close the descriptor,
/// and end what was imported from it, before the memory is freed.
#[doc(alias = "cuMemGetHandleForAddressRange")]
pub fn export_dma_buf<'a, T: Pod, K: Kind>(
    view: impl Into<ViewMut<'a, T, K>>,
    mapping: DmaBufMapping,
) -> Result<OwnedFd> {
    let region = view.into().region;
    let (context, address, size) = (region.memory.context(), region.address(), region.bytes);
    context.require(match K::CLASS {
        Class::Device => Capabilities::DMA_BUF,
        Class::Pinned => Capabilities::HOST_DMA_BUF,
        Class::Managed => {
            return Err(Error::invalid(
                "managed memory cannot be a dma-buf; export device or pinned memory",
            ));
        }
    })?;
    let (driver, pcie_since) = (context.driver(), Version::new(12, 8));
    let flags = match mapping {
        DmaBufMapping::Default => 0,
        DmaBufMapping::Pcie if driver.version() < pcie_since => {
            return Err(driver.too_old("a dma-buf mapped through PCIe", pcie_since));
        }
        DmaBufMapping::Pcie => sys::CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE.into(),
    };
    // SAFETY: the call only reads a setting.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    if size == 0 || !(address as usize | size).is_multiple_of(page) {
        let message = format!(
            "a dma-buf is one or more whole pages of {page} bytes, not {size} bytes at {address:#x}; \
             allocate with `Buffer::aligned_in`"
        );
        return Err(Error::new(ErrorKind::Misaligned, message));
    }
    let kind = sys::CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD;
    // SAFETY: the view keeps the memory alive, and the call writes one new descriptor.
    let fd = context.call(|driver| unsafe {
        descriptor(|fd| driver.mem_get_handle_for_address_range(fd, address, size, kind, flags))
    })?;
    region.memory.mark_exported();
    Ok(fd)
}

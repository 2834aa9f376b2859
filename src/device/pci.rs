//! A GPU's address on the PCI bus, which is the same in every process.

use super::text;
use crate::driver::output;
use crate::{Device, Driver, Error, ErrorKind, Result};
use std::ffi::CString;

impl Device {
    /// The PCI address, as `domain:bus:device.function` in hexadecimal: `0000:3B:00.0`.
    ///
    /// Unlike the ordinal, it does not depend on `CUDA_VISIBLE_DEVICES`.
    #[doc(alias = "cuDeviceGetPCIBusId", alias = "cudaDeviceGetPCIBusId")]
    pub fn pci_bus_id(&self) -> Result<String> {
        // SAFETY: the driver writes at most `room` bytes.
        text(|id, room| unsafe { self.driver().device_get_pci_bus_id(id, room, self.as_raw()) })
    }
}

impl Driver {
    /// The visible GPU with this [PCI address](Device::pci_bus_id). Either the domain or the
    /// function may be left out.
    ///
    /// Text of another form gives [`InvalidArgument`](ErrorKind::InvalidArgument), and an address without a
    /// visible GPU gives [`NoDevice`](ErrorKind::NoDevice).
    #[doc(alias = "cuDeviceGetByPCIBusId", alias = "cudaDeviceGetByPCIBusId")]
    pub fn device_by_pci_bus_id(&self, id: &str) -> Result<Device> {
        let well_formed = |id: &CString| {
            let mut parts = id.as_bytes().split(|byte| b":.".contains(byte));
            (3..=4).contains(&parts.clone().count())
                && parts.all(|part| {
                    (1..=8).contains(&part.len()) && part.iter().all(u8::is_ascii_hexdigit)
                })
        };
        let Some(text) = CString::new(id).ok().filter(well_formed) else {
            return Err(Error::invalid(format_args!(
                "{id:?} is no PCI address; write it like 0000:3B:00.0"
            )));
        };
        // SAFETY: the text ends with a zero, and the call writes one handle.
        let raw = output(|raw| unsafe { self.device_get_by_pci_bus_id(raw, text.as_ptr()) })
            .map_err(|error| match error.kind() {
                ErrorKind::InvalidArgument | ErrorKind::NoDevice => error
                    .context(format_args!("no visible GPU is at {id}"))
                    .with_kind(ErrorKind::NoDevice),
                _ => error,
            })?;
        self.device_from_raw(raw)
    }
}

//! Names of a GPU that other APIs and machines know too.

use crate::driver::output;
use crate::sys::{CUuuid, Function};
use crate::{Device, ErrorKind, Result};
use std::fmt;

/// The 16 bytes that name a GPU or a cluster. It prints as `nvidia-smi` does, without the `GPU-`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "CUuuid")]
pub struct Uuid([u8; 16]);

impl Uuid {
    pub(crate) fn from_raw(raw: CUuuid) -> Self {
        Self(bytemuck::cast(raw.bytes))
    }

    /// The bytes, in the order in which Vulkan has them.
    pub fn to_bytes(self) -> [u8; 16] {
        self.0
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, byte)| {
            let dash = if [4, 6, 8, 10].contains(&index) {
                "-"
            } else {
                ""
            };
            write!(f, "{dash}{byte:02x}")
        })
    }
}

impl fmt::Debug for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Uuid({self})")
    }
}

/// The name by which Direct3D knows a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Luid {
    bytes: [u8; 8],
    node_mask: u32,
}

impl Luid {
    /// The adapter's identifier.
    pub fn to_bytes(self) -> [u8; 8] {
        self.bytes
    }

    /// The bit of this GPU among those of the adapter.
    pub fn node_mask(self) -> u32 {
        self.node_mask
    }
}

impl Device {
    /// The name that the GPU has in every process. From CUDA 11.4, a MIG instance has its own.
    #[doc(alias = "cuDeviceGetUuid")]
    pub fn uuid(&self) -> Result<Uuid> {
        let driver = self.driver();
        // SAFETY: either call writes one identifier.
        output(|uuid| unsafe {
            match driver.has(Function::device_get_uuid_v2) {
                true => driver.device_get_uuid_v2(uuid, self.as_raw()),
                false => driver.device_get_uuid(uuid, self.as_raw()),
            }
        })
        .map(Uuid::from_raw)
    }

    /// The name that the GPU has for graphics on Windows. None on Linux, and in TCC mode.
    #[doc(alias = "cuDeviceGetLuid")]
    pub fn luid(&self) -> Result<Option<Luid>> {
        let mut bytes = [0_u8; 8];
        // SAFETY: the call writes eight bytes and one mask.
        let mask = output(|mask| unsafe {
            (self.driver()).device_get_luid(bytes.as_mut_ptr().cast(), mask, self.as_raw())
        });
        match mask {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
            mask => mask.map(|node_mask| (bytes != [0; 8]).then_some(Luid { bytes, node_mask })),
        }
    }
}

//! The attributes of the simulated device.

use super::Profile;
use crate::sys::*;

/// What an H100 answers under driver 13.0, from attribute 1 on, ten to a row.
#[rustfmt::skip]
const H100: [i32; 147] = [
    1024, 1024, 1024, 64, 2147483647, 65535, 65535, 49152, 65536, 32,
    2147483647, 65536, 1980000, 512, 1, 132, 0, 0, 1, 0,
    131072, 131072, 65536, 16384, 16384, 16384, 32768, 32768, 2048, 512,
    1, 1, 0, 6, 0, 2619000, 5120, 52428800, 2048, 3,
    1, 32768, 2048, 1, 32768, 32768, 8192, 8192, 32768, 0,
    32, 32768, 32768, 2046, 32768, 131072, 65536, 16384, 16384, 16384,
    32768, 2048, 32768, 32768, 2048, 32768, 32768, 2046, 268435456, 131072,
    65000, 2097120, 32768, 32768, 9, 0, 32768, 1, 1, 1,
    233472, 65536, 1, 0, 0, 0, 2, 0, 1, 1,
    1, 0, 0, 0, 1, 1, 232448, 0, 1, 0,
    0, 1, 1, 0, 0, 32, 1, 32768000, 134217728, 1,
    1024, 1, 1, 1, 1, 1, 1, 100, 9, 1,
    1, 1, 1, 1, 1, 4, 1, 1, 1, 0,
    -1, 0, 0, 0, 0, 0, 0, 0, 590352606, 381685982,
    1, 1, 0, 1, 1, 0, 0,
];

/// The first driver version that knows an attribute. Most of those newer than 13.0 share one version
/// here.
fn since(attribute: CUdevice_attribute) -> Option<i32> {
    Some(match attribute {
        1..=111 => 0,
        112..=113 => 11_010,
        114..=115 => 11_020,
        116..=119 => 11_030,
        121 => 11_060,
        122..=124 => 11_070,
        120 => 11_080,
        125..=127 | 129 => 12_000,
        132 => 12_010,
        130 | 131 | 134 => 12_020,
        128 | 133 => 12_030,
        135 => 12_050,
        136 | 137 | 139 | 140 | 143 => 12_080,
        138 | 141 | 142 => 12_090,
        144..=147 => 13_000,
        153..=156 => 13_030,
        157 | 158 | CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_COUNT => 13_040,
        148..CU_DEVICE_ATTRIBUTE_MAX => 13_010,
        _ => return None,
    })
}

impl Profile {
    /// What the hardware has, whether or not the driver is new enough to say so.
    pub(super) fn hardware(&self, attribute: CUdevice_attribute) -> i32 {
        let standard = H100.get((attribute as usize).wrapping_sub(1));
        self.overrides
            .get(&attribute)
            .or(standard)
            .copied()
            .unwrap_or(0)
    }

    /// What the driver answers, if it knows the attribute.
    pub(super) fn attribute(&self, attribute: CUdevice_attribute, device: usize) -> Option<i32> {
        let value = self.hardware(attribute);
        (since(attribute)? <= self.version).then_some(match attribute {
            _ if self.last_lacks == Some(attribute) && device + 1 == self.devices => 0,
            CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID => 0,
            CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => device as i32 + 1,
            CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_COUNT => value.max(1),
            CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES if self.version < 12_030 => {
                value & !(CU_MEM_HANDLE_TYPE_FABRIC as i32)
            }
            _ => value,
        })
    }

    /// Whether the driver knows the attribute and it is zero on no device.
    pub(super) fn supports(&self, attribute: CUdevice_attribute) -> bool {
        self.last_lacks != Some(attribute)
            && self.attribute(attribute, 0).is_some_and(|value| value != 0)
    }

    pub(super) fn concurrent_managed_access(&self) -> bool {
        self.supports(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)
    }
}

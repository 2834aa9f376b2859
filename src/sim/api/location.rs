//! The places where memory can lie.

use crate::sim::prelude::*;

/// A checked `CUmemLocation`. The machine has one NUMA node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    #[default]
    Nowhere,
    Device(usize),
    Host,
    HostNuma,
}

impl Place {
    pub fn location_type(self) -> CUmemLocationType {
        match self {
            Self::Nowhere => CU_MEM_LOCATION_TYPE_NONE,
            Self::Device(_) => CU_MEM_LOCATION_TYPE_DEVICE,
            Self::Host => CU_MEM_LOCATION_TYPE_HOST,
            Self::HostNuma => CU_MEM_LOCATION_TYPE_HOST_NUMA,
        }
    }

    /// The place as a device ordinal, for the older calls that take no `CUmemLocation`.
    pub fn ordinal(self) -> CUdevice {
        match self {
            Self::Nowhere => CU_DEVICE_INVALID,
            Self::Device(device) => device as CUdevice,
            Self::Host | Self::HostNuma => CU_DEVICE_CPU,
        }
    }

    pub fn location_id(self) -> c_int {
        if self == Self::HostNuma {
            0
        } else {
            self.ordinal()
        }
    }
}

impl State {
    pub fn place(&self, location: CUmemLocation) -> Outcome<Place> {
        let host = match location.type_ {
            CU_MEM_LOCATION_TYPE_NONE => return Ok(Place::Nowhere),
            CU_MEM_LOCATION_TYPE_DEVICE => return self.device(location.id()).map(Place::Device),
            CU_MEM_LOCATION_TYPE_HOST => Place::Host,
            CU_MEM_LOCATION_TYPE_HOST_NUMA if location.id() == 0 => Place::HostNuma,
            CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Place::HostNuma,
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        };
        self.require_version(12_020).map(|()| host)
    }

    /// For the calls that take a locality domain: its whole device, and the domain if the device
    /// has several. Any other location is returned as it is.
    pub fn split_domain(&self, location: CUmemLocation) -> Outcome<(CUmemLocation, Option<u8>)> {
        let Some([device, domain]) = location.localized() else {
            return Ok((location, None));
        };
        let count =
            (self.profile).attribute(CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_COUNT, device.into());
        require(Some(domain.into()) < count)?;
        let whole = CUmemLocation::new(CU_MEM_LOCATION_TYPE_DEVICE, device.into());
        Ok((whole, (count > Some(1)).then_some(domain)))
    }

    pub fn place_of_ordinal(&self, device: CUdevice) -> Outcome<Place> {
        if device == CU_DEVICE_CPU {
            Ok(Place::Host)
        } else {
            self.device(device).map(Place::Device)
        }
    }
}

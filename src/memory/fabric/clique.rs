//! Which GPUs can reach each other over the fabric.

use crate::driver::output;
use crate::{Capabilities, Device, Result, Uuid, sys};

/// A set of GPUs within a [cluster](cluster_uuid) that can reach each other in one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUcliqueInfo")]
pub struct Clique {
    kind: sys::CUcliqueType,
    id: u32,
}

/// How the GPUs of a [`Clique`] reach each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUcliqueType")]
#[non_exhaustive]
pub enum CliqueKind {
    /// Through mappings of each other's memory.
    UnicastPointer,
    /// Through [multicast objects](crate::memory::multicast).
    MulticastPointer,
    /// Through unicast endpoints.
    UnicastEndpoint,
    /// Through multicast endpoints.
    MulticastEndpoint,
    /// In a way that came after this release.
    Other,
}

impl Clique {
    /// How its GPUs reach each other.
    pub fn kind(&self) -> CliqueKind {
        match self.kind {
            sys::CU_CLIQUE_TYPE_UNICAST_POINTER => CliqueKind::UnicastPointer,
            sys::CU_CLIQUE_TYPE_MULTICAST_POINTER => CliqueKind::MulticastPointer,
            sys::CU_CLIQUE_TYPE_UNICAST_LOGICAL_ENDPOINT => CliqueKind::UnicastEndpoint,
            sys::CU_CLIQUE_TYPE_MULTICAST_LOGICAL_ENDPOINT => CliqueKind::MulticastEndpoint,
            _ => CliqueKind::Other,
        }
    }

    /// The number that all its GPUs report.
    pub fn id(&self) -> u32 {
        self.id
    }
}

/// The name of the fabric that `device` is in. Without [`Capabilities::FABRIC_CLIQUES`] it gives
/// [`Unsupported`](crate::ErrorKind::Unsupported).
#[doc(alias = "cuDeviceGetFabricClusterUuid")]
pub fn cluster_uuid(device: &Device) -> Result<Uuid> {
    device.require(Capabilities::FABRIC_CLIQUES)?;
    // SAFETY: the call writes one identifier.
    output(|uuid| unsafe {
        (device.driver()).device_get_fabric_cluster_uuid(uuid, device.as_raw())
    })
    .map(Uuid::from_raw)
}

/// How many cliques `device` is in. It needs what [`cluster_uuid`] needs.
#[doc(alias = "cuDeviceGetCliqueCount")]
pub fn clique_count(device: &Device) -> Result<usize> {
    device.require(Capabilities::FABRIC_CLIQUES)?;
    // SAFETY: the call writes one size.
    output(|count| unsafe {
        device
            .driver()
            .device_get_clique_count(count, device.as_raw())
    })
}

/// The cliques that `device` is in. It needs what [`cluster_uuid`] needs.
#[doc(alias = "cuDeviceGetCliqueInfo")]
pub fn cliques(device: &Device) -> Result<Vec<Clique>> {
    let mut count = clique_count(device)?;
    let mut list = vec![sys::CUcliqueInfo::default(); count];
    if count > 0 {
        // SAFETY: the list has room for `count` entries.
        unsafe {
            (device.driver()).device_get_clique_info(list.as_mut_ptr(), &mut count, device.as_raw())
        }?;
    }
    let filled = list.into_iter().take(count);
    Ok(filled
        .map(|raw| Clique {
            kind: raw.type_,
            id: raw.id,
        })
        .collect())
}

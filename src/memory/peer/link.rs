//! What the link between two GPUs, or a GPU and the host, can do.

use crate::driver::output;
use crate::memory::virtual_memory::check_same_driver;
use crate::{Capabilities, Device, Error, Result, sys};

/// Whether `device` can be given direct access to the memory of `peer`. No device is its own peer. See the
/// module's [errors](super#errors).
#[doc(alias = "cuDeviceCanAccessPeer", alias = "cudaDeviceCanAccessPeer")]
pub fn can_access(device: &Device, peer: &Device) -> Result<bool> {
    check_same_driver(device.driver(), peer.driver(), "peer")?;
    // SAFETY: the call writes one integer.
    let answer = output(|answer| unsafe {
        (device.driver()).device_can_access_peer(answer, device.as_raw(), peer.as_raw())
    })?;
    Ok(answer != 0)
}

pub(super) fn check_pair(device: &Device, peer: &Device) -> Result<()> {
    check_same_driver(device.driver(), peer.driver(), "peer")?;
    if device.ordinal() != peer.ordinal() {
        return Ok(());
    }
    Err(Error::invalid(
        "a device is not its own peer, and reaches its memory anyway; name two different devices",
    ))
}

/// The link from one GPU to another; see [`link_properties`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkProperties {
    performance_rank: i32,
    access: bool,
    array_access: bool,
    native_atomics: bool,
}

impl LinkProperties {
    /// How the link compares with the machine's others; lower is faster.
    pub fn performance_rank(&self) -> i32 {
        self.performance_rank
    }

    /// Whether peer access can be enabled.
    pub fn supports_access(&self) -> bool {
        self.access
    }

    /// Whether that includes arrays.
    pub fn supports_array_access(&self) -> bool {
        self.array_access
    }

    /// Whether every atomic operation works across it. If not, some may: see [`atomic_capabilities`].
    pub fn supports_native_atomics(&self) -> bool {
        self.native_atomics
    }
}

/// Describes the link from `device` to `peer`, which must differ. See the module's [errors](super#errors).
#[doc(alias = "cuDeviceGetP2PAttribute", alias = "cudaDeviceGetP2PAttribute")]
pub fn link_properties(device: &Device, peer: &Device) -> Result<LinkProperties> {
    check_pair(device, peer)?;
    let (driver, from, to) = (device.driver(), device.as_raw(), peer.as_raw());
    // SAFETY: the call writes one integer.
    let get =
        |which| output(|out| unsafe { driver.device_get_p2p_attribute(out, which, from, to) });
    Ok(LinkProperties {
        performance_rank: get(sys::CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK)?,
        access: get(sys::CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED)? != 0,
        array_access: get(sys::CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED)? != 0,
        native_atomics: get(sys::CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED)? != 0,
    })
}

/// The operands with which `operation` is atomic when `device` applies it to the memory of `peer`. It needs
/// [`Capabilities::PEER_ATOMIC_QUERIES`]. See the module's [errors](super#errors).
#[doc(alias = "cuDeviceGetP2PAtomicCapabilities")]
pub fn atomic_capabilities(
    device: &Device,
    peer: &Device,
    operation: AtomicOperation,
) -> Result<AtomicCapabilities> {
    device.require(Capabilities::PEER_ATOMIC_QUERIES)?;
    check_pair(device, peer)?;
    let (operation, from, to) = (operation as u32, device.as_raw(), peer.as_raw());
    // SAFETY: the call reads one operation and writes one set of flags.
    let flags = output(|flags| unsafe {
        (device.driver()).device_get_p2p_atomic_capabilities(flags, &operation, 1, from, to)
    })?;
    Ok(AtomicCapabilities::from_bits_retain(flags))
}

/// The operands with which `operation` is atomic, for the host too, when `device` applies it to host memory.
/// It needs [`Capabilities::HOST_ATOMIC_QUERIES`]. See the module's [errors](super#errors).
#[doc(alias = "cuDeviceGetHostAtomicCapabilities")]
pub fn host_atomic_capabilities(
    device: &Device,
    operation: AtomicOperation,
) -> Result<AtomicCapabilities> {
    device.require(Capabilities::HOST_ATOMIC_QUERIES)?;
    // SAFETY: the call reads one operation and writes one set of flags.
    let flags = output(|flags| unsafe {
        (device.driver()).device_get_host_atomic_capabilities(
            flags,
            &(operation as u32),
            1,
            device.as_raw(),
        )
    })?;
    Ok(AtomicCapabilities::from_bits_retain(flags))
}

/// An atomic operation of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
#[doc(alias = "CUatomicOperation")]
pub enum AtomicOperation {
    /// The sum of integers.
    IntegerAdd = sys::CU_ATOMIC_OPERATION_INTEGER_ADD,
    /// The lesser integer.
    IntegerMin = sys::CU_ATOMIC_OPERATION_INTEGER_MIN,
    /// The greater integer.
    IntegerMax = sys::CU_ATOMIC_OPERATION_INTEGER_MAX,
    /// Counting up, with a limit at which it wraps.
    IntegerIncrement = sys::CU_ATOMIC_OPERATION_INTEGER_INCREMENT,
    /// Counting down, with a limit to which it wraps.
    IntegerDecrement = sys::CU_ATOMIC_OPERATION_INTEGER_DECREMENT,
    /// Bitwise and.
    And = sys::CU_ATOMIC_OPERATION_AND,
    /// Bitwise or.
    Or = sys::CU_ATOMIC_OPERATION_OR,
    /// Bitwise exclusive or.
    Xor = sys::CU_ATOMIC_OPERATION_XOR,
    /// Swapping in a new value.
    Exchange = sys::CU_ATOMIC_OPERATION_EXCHANGE,
    /// Swapping in a new value if the old one is as expected.
    CompareAndSwap = sys::CU_ATOMIC_OPERATION_CAS,
    /// The sum of floats.
    FloatAdd = sys::CU_ATOMIC_OPERATION_FLOAT_ADD,
    /// The lesser float.
    FloatMin = sys::CU_ATOMIC_OPERATION_FLOAT_MIN,
    /// The greater float.
    FloatMax = sys::CU_ATOMIC_OPERATION_FLOAT_MAX,
}

bitflags::bitflags! {
    /// The forms in which an [`AtomicOperation`] works across a link.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    #[doc(alias = "CUatomicOperationCapability")]
    pub struct AtomicCapabilities: u32 {
        /// On signed values.
        const SIGNED = sys::CU_ATOMIC_CAPABILITY_SIGNED;
        /// On unsigned values.
        const UNSIGNED = sys::CU_ATOMIC_CAPABILITY_UNSIGNED;
        /// Without returning the old value.
        const REDUCTION = sys::CU_ATOMIC_CAPABILITY_REDUCTION;
        /// On 32 bits.
        const SCALAR_32 = sys::CU_ATOMIC_CAPABILITY_SCALAR_32;
        /// On 64 bits.
        const SCALAR_64 = sys::CU_ATOMIC_CAPABILITY_SCALAR_64;
        /// On 128 bits.
        const SCALAR_128 = sys::CU_ATOMIC_CAPABILITY_SCALAR_128;
        /// On four values of 32 bits.
        const VECTOR_32X4 = sys::CU_ATOMIC_CAPABILITY_VECTOR_32x4;
    }
}

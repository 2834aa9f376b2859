//! Turns a driver status into a class and a piece of advice.

use super::{Error, ErrorKind};
use crate::sys::*;

impl Error {
    /// `name` is the driver's own name for `status`, if it knows one.
    pub(crate) fn from_status(call: &'static str, status: CUresult, name: Option<&str>) -> Self {
        let (kind, advice) = explain(status);
        let number = status as i32;
        let name = name.unwrap_or("an unknown error");
        let message = format!("{call} failed with {name} (status {number}): {advice}");
        Self::new(kind, message)
            .with_call(call)
            .edit(|details| details.status = Some(number))
    }
}

fn explain(status: CUresult) -> (ErrorKind, &'static str) {
    use ErrorKind::*;
    match status {
        CUDA_ERROR_INVALID_VALUE | CUDA_ERROR_INVALID_HANDLE => (
            InvalidArgument,
            "the driver refused an argument; check the limits that the call documents",
        ),
        CUDA_ERROR_OUT_OF_MEMORY => (
            OutOfMemory,
            "out of memory; free or trim some, raise the pool's size limit, or ask for less",
        ),
        CUDA_ERROR_DEINITIALIZED => (
            Exiting,
            "the driver has shut down; make the call before exit",
        ),
        CUDA_ERROR_STUB_LIBRARY => (
            BrokenDriver,
            "this is the toolkit's stub library, not a driver; take the `stubs` folder off the library path",
        ),
        CUDA_ERROR_SYSTEM_NOT_READY | CUDA_ERROR_FABRIC_NOT_READY => (
            BrokenDriver,
            "a service that the GPUs need is not ready; check the fabric manager and IMEX, and try again",
        ),
        CUDA_ERROR_TOO_MANY_PEERS => (
            Other,
            "the device has no room for another peer; end its access to one, or share through a pool or a mapping",
        ),
        CUDA_ERROR_MULTICAST_RESOURCE_FULL => (
            OutOfMemory,
            "the hardware has no room for another multicast binding; unbind one first",
        ),
        CUDA_ERROR_SYSTEM_DRIVER_MISMATCH | CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => (
            BrokenDriver,
            "the driver library does not match the running system; reboot, or reinstall the NVIDIA driver",
        ),
        CUDA_ERROR_NO_DEVICE | CUDA_ERROR_INVALID_DEVICE | CUDA_ERROR_DEVICE_UNAVAILABLE => (
            NoDevice,
            "no such GPU is available; check `nvidia-smi` and CUDA_VISIBLE_DEVICES",
        ),
        CUDA_ERROR_NOT_SUPPORTED
        | CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER
        | CUDA_ERROR_PEER_ACCESS_UNSUPPORTED => (
            Unsupported,
            "this driver or device does not support the request; see `Device::capabilities`",
        ),
        CUDA_ERROR_NOT_PERMITTED => (
            NotPermitted,
            "the system does not allow this; check the process's access to the GPU's device files",
        ),
        CUDA_ERROR_INVALID_IMAGE
        | CUDA_ERROR_NO_BINARY_FOR_GPU
        | CUDA_ERROR_INVALID_PTX
        | CUDA_ERROR_UNSUPPORTED_PTX_VERSION
        | CUDA_ERROR_INVALID_SOURCE => (
            InvalidModule,
            "the code cannot be loaded; build it for this GPU, with a toolkit no newer than the driver",
        ),
        CUDA_ERROR_JIT_COMPILER_NOT_FOUND | CUDA_ERROR_JIT_COMPILATION_DISABLED => (
            InvalidModule,
            "the driver's PTX compiler is missing or switched off; install it, unset CUDA_DISABLE_PTX_JIT, or load a cubin",
        ),
        CUDA_ERROR_FILE_NOT_FOUND => (Io, "the driver could not open the file; check its path"),
        CUDA_ERROR_UNSUPPORTED_LIMIT => (Unsupported, "this device has no such limit"),
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
        | CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
        | CUDA_ERROR_INVALID_CLUSTER_SIZE => (
            InvalidArgument,
            "the launch does not fit the device; use fewer threads, registers or blocks",
        ),
        CUDA_ERROR_NOT_FOUND => (
            NotFound,
            "nothing has that name or address; check its spelling",
        ),
        CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED => (
            AlreadyRegistered,
            "the range overlaps a registered one; use that registration, or end it first",
        ),
        CUDA_ERROR_OPERATING_SYSTEM => (
            Io,
            "the operating system refused; check the limits on locked memory and open files",
        ),
        CUDA_ERROR_ECC_UNCORRECTABLE
        | CUDA_ERROR_NVLINK_UNCORRECTABLE
        | CUDA_ERROR_CONTAINED
        | CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_LAUNCH_TIMEOUT
        | CUDA_ERROR_CONTEXT_IS_DESTROYED
        | CUDA_ERROR_ASSERT
        | CUDA_ERROR_HARDWARE_STACK_ERROR..=CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_TENSOR_MEMORY_LEAK
        | CUDA_ERROR_MPS_CLIENT_TERMINATED
        | CUDA_ERROR_EXTERNAL_DEVICE => (
            ContextLost,
            "the context is lost, and earlier work may be the cause rather than this call; \
             find it with compute-sanitizer, and restart the process",
        ),
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED..=CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD => (
            Capture,
            "a stream capture forbids this; make the call before or after the capture",
        ),
        _ => (Other, "look the status up in the CUDA driver's manual"),
    }
}

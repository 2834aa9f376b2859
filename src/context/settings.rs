//! What a context can be told: its flags, its limits and its use of the cache.

use crate::driver::output;
use crate::{Context, Error, ErrorKind, Result, Version, sys};
use std::sync::atomic::Ordering::Acquire;

bitflags::bitflags! {
    /// How a [`Context`] behaves. Without one of the first three, the driver chooses how the host waits.
    ///
    /// More than one of those three gives [`InvalidArgument`](ErrorKind::InvalidArgument), and a flag that
    /// the driver is too old for gives [`Unsupported`](ErrorKind::Unsupported).
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[doc(alias = "CUctx_flags")]
    pub struct ContextFlags: u32 {
        /// A thread that waits for the GPU spins, which ends the wait soonest.
        const SPIN = sys::CU_CTX_SCHED_SPIN;
        /// It lets other threads run.
        const YIELD = sys::CU_CTX_SCHED_YIELD;
        /// It sleeps.
        const BLOCKING_SYNC = sys::CU_CTX_SCHED_BLOCKING_SYNC;
        /// A kernel's fault writes a core dump. Needs CUDA 12.1.
        const CORE_DUMP = sys::CU_CTX_COREDUMP_ENABLE;
        /// As `CORE_DUMP`, and the user can also ask for one through the driver's pipe, in any context of
        /// the process. The pipe must be named before the context is made, with `cuCoredumpSetAttributeGlobal`,
        /// which the crate does not wrap. Needs CUDA 12.1.
        const USER_CORE_DUMP = sys::CU_CTX_USER_COREDUMP_ENABLE;
        /// Copies and fills that take no stream are complete on return. Needs CUDA 12.1.
        const SYNCHRONOUS_MEMORY_OPS = sys::CU_CTX_SYNC_MEMOPS;
    }
}

impl ContextFlags {
    pub(super) fn checked(self, driver: &crate::Driver) -> Result<u32> {
        const NEWER: ContextFlags = ContextFlags::CORE_DUMP
            .union(ContextFlags::USER_CORE_DUMP)
            .union(ContextFlags::SYNCHRONOUS_MEMORY_OPS);
        if (self.bits() & sys::CU_CTX_SCHED_MASK).count_ones() > 1 {
            return Err(Error::invalid(
                "the host waits in one way; choose one of SPIN, YIELD and BLOCKING_SYNC",
            ));
        }
        if self.intersects(NEWER) && driver.version() < Version::new(12, 1) {
            return Err(driver.too_old(&format!("{:?}", self & NEWER), Version::new(12, 1)));
        }
        Ok(self.bits())
    }
}

/// A resource of a context, for [`Context::limit`] and [`Context::set_limit`].
///
/// ```
/// use cudamem::{Driver, Limit};
///
/// let context = Driver::from_env()?.device(0)?.create_context()?;
/// context.set_limit(Limit::HEAP_SIZE, 64 << 20)?;
/// assert!(context.limit(Limit::HEAP_SIZE)? >= 64 << 20);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUlimit")]
pub struct Limit(sys::CUlimit);

impl Limit {
    /// Bytes of stack for each thread. The device holds that much for every thread that it can run.
    pub const STACK_SIZE: Self = Self(sys::CU_LIMIT_STACK_SIZE);
    /// Bytes for what kernels print. Set it before the first kernel that prints.
    pub const PRINTF_BUFFER_SIZE: Self = Self(sys::CU_LIMIT_PRINTF_FIFO_SIZE);
    /// Bytes for the `malloc` of kernels. Set it before the first kernel that calls that.
    pub const HEAP_SIZE: Self = Self(sys::CU_LIMIT_MALLOC_HEAP_SIZE);
    /// How deeply nested a kernel may wait for those that it launched. Only before compute capability 9.
    pub const SYNCHRONIZATION_DEPTH: Self = Self(sys::CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH);
    /// How many launches by kernels may be unfinished.
    pub const PENDING_LAUNCHES: Self = Self(sys::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT);
    /// The most bytes that one miss of the L2 cache fetches, up to 128. It is a hint.
    pub const L2_FETCH_GRANULARITY: Self = Self(sys::CU_LIMIT_MAX_L2_FETCH_GRANULARITY);
    /// Bytes of the L2 cache that are set aside for [persisting](crate::launch::AccessWindow) accesses.
    pub const PERSISTING_L2_CACHE_SIZE: Self = Self(sys::CU_LIMIT_PERSISTING_L2_CACHE_SIZE);

    /// Any limit, by its number in `cuda.h`.
    pub const fn from_raw(number: u32) -> Self {
        Self(number)
    }
}

/// How a multiprocessor should divide its fast memory between the L1 cache and shared memory.
/// It is a hint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[doc(alias = "CUfunc_cache")]
#[non_exhaustive]
#[repr(u32)]
pub enum CachePreference {
    /// As the driver likes. For a kernel: as its context prefers.
    #[default]
    None = sys::CU_FUNC_CACHE_PREFER_NONE,
    /// Mostly shared memory.
    SharedMemory = sys::CU_FUNC_CACHE_PREFER_SHARED,
    /// Mostly cache.
    L1 = sys::CU_FUNC_CACHE_PREFER_L1,
    /// Half each.
    Equal = sys::CU_FUNC_CACHE_PREFER_EQUAL,
}

impl Context {
    /// The flags that the context has. Those that are always on are left out.
    #[doc(alias = "cuCtxGetFlags", alias = "cudaGetDeviceFlags")]
    pub fn flags(&self) -> Result<ContextFlags> {
        // SAFETY: the call writes one set of flags.
        self.call(|driver| output(|flags| unsafe { driver.ctx_get_flags(flags) }))
            .map(ContextFlags::from_bits_truncate)
    }

    /// The version of the interface that created the context, such as 3.2. It is not the
    /// [driver's version](crate::Driver::version).
    #[doc(alias = "cuCtxGetApiVersion")]
    pub fn api_version(&self) -> Result<Version> {
        // SAFETY: `self` keeps the context alive, and the call writes one integer.
        output(|version| unsafe { self.driver().ctx_get_api_version(self.as_raw(), version) })
            .map(|version| Version::from_raw(version as i32))
    }

    /// The present value of `limit`. One that the device lacks gives [`Unsupported`](ErrorKind::Unsupported).
    #[doc(alias = "cuCtxGetLimit", alias = "cudaDeviceGetLimit")]
    pub fn limit(&self, limit: Limit) -> Result<usize> {
        // SAFETY: the call writes one size.
        self.call(|driver| output(|value| unsafe { driver.ctx_get_limit(value, limit.0) }))
    }

    /// Asks for another value of `limit`, which the driver may round or clamp.
    ///
    /// It **may wait for the whole device**, and so gives [`Capture`](ErrorKind::Capture) during a capture in
    /// the context. A value that the driver refuses gives [`InvalidArgument`](ErrorKind::InvalidArgument) or
    /// [`OutOfMemory`](ErrorKind::OutOfMemory), and a limit that the device lacks gives
    /// [`Unsupported`](ErrorKind::Unsupported).
    #[doc(alias = "cuCtxSetLimit", alias = "cudaDeviceSetLimit")]
    pub fn set_limit(&self, limit: Limit, value: usize) -> Result<()> {
        if self.native().captures.load(Acquire) > 0 {
            return Err(Error::new(
                ErrorKind::Capture,
                "changing a limit could break a capture in the context; do it before or after",
            ));
        }
        // SAFETY: the call takes only numbers.
        self.call(|driver| unsafe { driver.ctx_set_limit(limit.0, value) })
            .map_err(|error| match (error.kind(), limit) {
                (ErrorKind::InvalidArgument, Limit::HEAP_SIZE | Limit::PRINTF_BUFFER_SIZE) => error
                    .context(format_args!(
                        "{value} bytes are too many, or a kernel has already used this buffer"
                    )),
                _ => error.context(format_args!("setting a limit to {value}")),
            })
    }

    /// What kernels without a preference of their own get.
    #[doc(alias = "cuCtxGetCacheConfig", alias = "cudaDeviceGetCacheConfig")]
    pub fn cache_preference(&self) -> Result<CachePreference> {
        use CachePreference::*;
        // SAFETY: the call writes one integer.
        let raw = self.call(|driver| output(|raw| unsafe { driver.ctx_get_cache_config(raw) }))?;
        let known = [SharedMemory, L1, Equal]
            .into_iter()
            .find(|&it| it as u32 == raw);
        Ok(known.unwrap_or_default())
    }

    /// Sets the [`cache_preference`](Self::cache_preference).
    #[doc(alias = "cuCtxSetCacheConfig", alias = "cudaDeviceSetCacheConfig")]
    pub fn set_cache_preference(&self, preference: CachePreference) -> Result<()> {
        // SAFETY: the call takes only a number.
        self.call(|driver| unsafe { driver.ctx_set_cache_config(preference as u32) })
    }
}

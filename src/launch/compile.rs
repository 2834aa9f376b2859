//! The options and the logs of the driver's compiler.

use crate::device::until_nul;
use crate::sys::{self, CUjit_option, c_void};
use crate::{Error, ErrorKind, Result};
use std::collections::BTreeMap;

const LOG_BYTES: usize = 16 << 10;

/// How the driver compiles PTX.
///
/// The call that takes them gives [`InvalidArgument`](ErrorKind::InvalidArgument) for a level above 4, and
/// for a `target` together with `threads_per_block`.
///
/// ```
/// use cudamem::launch::{CompileOptions, Module};
///
/// let gpu = cudamem::Driver::from_env()?.device(0)?;
/// let options = CompileOptions::new().max_registers(32).line_info(true);
/// let error = Module::from_ptx_with(&gpu, ".version 7.0", &options).unwrap_err();
/// assert!(error.to_string().contains("error") || error.to_string().contains("fatal"));
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(alias = "CUjit_option")]
#[must_use]
pub struct CompileOptions(BTreeMap<CUjit_option, u32>);

/// Where loads from global memory are cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUjit_cacheMode")]
#[non_exhaustive]
#[repr(u32)]
pub enum LoadCaching {
    /// In L2 alone.
    L2 = sys::CU_JIT_CACHE_OPTION_CG,
    /// In L1 too.
    All = sys::CU_JIT_CACHE_OPTION_CA,
}

impl CompileOptions {
    /// Full optimisation, for the context's device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets each thread have at most this many registers.
    pub fn max_registers(self, count: u32) -> Self {
        self.with(sys::CU_JIT_MAX_REGISTERS, count)
    }

    /// Keeps the registers few enough for a block of this many threads. It excludes a [`target`](Self::target).
    pub fn threads_per_block(self, count: u32) -> Self {
        self.with(sys::CU_JIT_THREADS_PER_BLOCK, count)
    }

    /// From 0 for none to 4, the default.
    pub fn optimization_level(self, level: u32) -> Self {
        self.with(sys::CU_JIT_OPTIMIZATION_LEVEL, level)
    }

    /// Compiles for this compute capability, such as `(9, 0)`, and not for the context's device.
    pub fn target(self, (major, minor): (u32, u32)) -> Self {
        self.with(
            sys::CU_JIT_TARGET,
            major.saturating_mul(10).saturating_add(minor),
        )
    }

    /// Whether to keep what a debugger needs.
    pub fn debug_info(self, is_kept: bool) -> Self {
        self.with(sys::CU_JIT_GENERATE_DEBUG_INFO, is_kept.into())
    }

    /// Whether to keep the source's line numbers, for a profiler.
    pub fn line_info(self, is_kept: bool) -> Self {
        self.with(sys::CU_JIT_GENERATE_LINE_INFO, is_kept.into())
    }

    /// Whether the [log](super::Cubin::log) tells each kernel's registers and memory.
    pub fn verbose(self, is_verbose: bool) -> Self {
        self.with(sys::CU_JIT_LOG_VERBOSE, is_verbose.into())
    }

    /// Overrides the compiler's choice of where loads are cached.
    pub fn load_caching(self, caching: LoadCaching) -> Self {
        self.with(sys::CU_JIT_CACHE_MODE, caching as u32)
    }

    fn with(mut self, option: CUjit_option, value: u32) -> Self {
        self.0.insert(option, value);
        self
    }

    pub(super) fn to_raw(&self) -> Result<RawOptions> {
        if let Some(level @ 5..) = self.0.get(&sys::CU_JIT_OPTIMIZATION_LEVEL) {
            return Err(Error::invalid(format_args!(
                "there is no optimization level {level}; choose from 0 to 4"
            )));
        }
        if [sys::CU_JIT_TARGET, sys::CU_JIT_THREADS_PER_BLOCK]
            .iter()
            .all(|it| self.0.contains_key(it))
        {
            return Err(Error::invalid(
                "the driver takes `target` or `threads_per_block`, and not both",
            ));
        }
        Ok(RawOptions {
            names: self.0.keys().copied().collect(),
            values: self.0.values().map(|&value| value as usize).collect(),
            logs: [Vec::new(), Vec::new()],
        })
    }
}

/// Options as the driver takes them. It may write to the values and the logs for as long as it has them.
pub(super) struct RawOptions {
    names: Vec<CUjit_option>,
    /// Numbers, and addresses with exposed provenance.
    values: Vec<usize>,
    /// Of errors, and of all else.
    logs: [Vec<u8>; 2],
}

impl RawOptions {
    pub(super) fn with_logs(mut self) -> Self {
        let names = [
            [
                sys::CU_JIT_ERROR_LOG_BUFFER,
                sys::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            ],
            [
                sys::CU_JIT_INFO_LOG_BUFFER,
                sys::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
            ],
        ];
        for (log, names) in self.logs.iter_mut().zip(names) {
            *log = vec![0; LOG_BYTES];
            self.names.extend(names);
            self.values
                .extend([log.as_mut_ptr().expose_provenance(), LOG_BYTES]);
        }
        self
    }

    /// The count, the names and the values.
    pub(super) fn lists(&mut self) -> (u32, *mut CUjit_option, *mut *mut c_void) {
        match self.names.len() {
            0 => (0, std::ptr::null_mut(), std::ptr::null_mut()),
            count => (
                count as u32,
                self.names.as_mut_ptr(),
                self.values.as_mut_ptr().cast(),
            ),
        }
    }

    pub(super) fn information(&self) -> String {
        until_nul(&self.logs[1]).trim().to_owned()
    }

    /// Puts the compiler's log in front of `error`. The linker has no status of its own.
    pub(super) fn explain(&self, error: Error) -> Error {
        match (until_nul(&self.logs[0]).trim(), error.kind()) {
            ("", _) => error,
            (log, ErrorKind::Other | ErrorKind::NotFound) => {
                let message = format!("{log}: {} failed", error.call().unwrap_or("compiling"));
                error
                    .with_kind(ErrorKind::InvalidModule)
                    .with_message(message)
            }
            (log, _) => error.context(log),
        }
    }
}

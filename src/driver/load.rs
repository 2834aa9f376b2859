//! Finds, opens and starts a driver.

use super::{Driver, Inner, Version, calls::describe, process::Process};
use crate::sync::{Mutex, lock, rank, static_mutex};
use crate::sys::{CUDA_SUCCESS, CUresult, Function, Library, Table};
use crate::{Error, ErrorKind, Result};
use std::sync::Arc;

const LIBRARY: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};
const OLDEST: Version = Version::new(11, 0);
const VARIABLE: &str = "CUDAMEM_DRIVER";

impl Driver {
    /// Loads the installed NVIDIA driver, once per process. It never falls back to the simulator.
    ///
    /// # Errors
    ///
    /// - [`NoDriver`](ErrorKind::NoDriver) if none is installed, and [`NoDevice`](ErrorKind::NoDevice) if it
    ///   finds no GPU.
    /// - [`BrokenDriver`](ErrorKind::BrokenDriver) if it is installed but does not start.
    /// - [`Unsupported`](ErrorKind::Unsupported) if it is older than CUDA 11.0.
    #[doc(alias = "cuInit")]
    pub fn load() -> Result<Self> {
        static LOADED: std::sync::OnceLock<Driver> = std::sync::OnceLock::new();
        static_mutex!(LOADING: Mutex<(), { rank::LOADING }> = ());
        if let Some(driver) = LOADED.get() {
            driver.check_usable()?;
            return Ok(driver.clone());
        }
        let _loading = lock(&LOADING);
        // SAFETY: the system's loader finds the driver under this name.
        let mut library = unsafe { Library::open(LIBRARY.as_ref()) }.map_err(not_opened)?;
        let version = start(&library)?;
        library.limit_to(version);
        let inner = Inner::new(Arc::new(library), version);
        Ok(LOADED.get_or_init(|| Self(Arc::new(inner))).clone())
    }

    /// Starts a driver on a simulator. It needs the feature `sim`, and fails as [`load`](Self::load) would on
    /// that machine.
    #[cfg(feature = "sim")]
    pub fn simulated(simulator: &crate::sim::Simulator) -> Result<Self> {
        let table = simulator.table();
        let version = start(&*table)?;
        Ok(Self(Arc::new(Inner {
            simulator: Some(simulator.clone()),
            ..Inner::new(table, version)
        })))
    }

    /// Starts a driver on the table of a `loom` model.
    #[cfg(all(test, loom))]
    pub(crate) fn modelled(table: Arc<dyn Table>) -> Result<Self> {
        let version = start(&*table)?;
        Ok(Self(Arc::new(Inner::new(table, version))))
    }

    /// Chooses a driver by `CUDAMEM_DRIVER`, which is `cuda` or `sim`: for tests and examples.
    ///
    /// When that is unset, this takes the GPU if there is one, and otherwise the simulator, saying
    /// so on standard error. A driver that is installed but broken is an error. Each call that
    /// simulates makes a new, isolated simulator, of the machine that `CUDAMEM_SIM_PROFILE` names:
    /// `full`, `jetson`, `vgpu`, a driver version such as `11.8`, or both, as in `full,12.2`.
    /// `CUDAMEM_SIM_FAIL` makes one of its calls fail, and `CUDAMEM_SIM_REPORT` names a file for its
    /// faults and leaks.
    ///
    /// # Errors
    ///
    /// Those of [`load`](Self::load), and [`InvalidArgument`](ErrorKind::InvalidArgument) for a variable with
    /// a bad value. Without the feature `sim` there is no fallback, and asking for `sim` gives
    /// [`Unsupported`](ErrorKind::Unsupported).
    pub fn from_env() -> Result<Self> {
        let choice = std::env::var_os(VARIABLE).unwrap_or_default();
        match choice.to_string_lossy().trim().to_lowercase().as_str() {
            "cuda" => Self::load(),
            "sim" => Self::new_simulator(),
            "" => Self::load().or_else(|error| match error.kind() {
                ErrorKind::NoDriver | ErrorKind::NoDevice if cfg!(feature = "sim") => {
                    announce_simulator();
                    Self::new_simulator()
                }
                _ => Err(error),
            }),
            _ => Err(Error::invalid(format_args!(
                "{VARIABLE} is {choice:?}; set it to `cuda` or `sim`, or unset it"
            ))),
        }
    }

    #[cfg(feature = "sim")]
    fn new_simulator() -> Result<Self> {
        Self::simulated(&crate::sim::Simulator::from_env().map_err(Error::invalid)?)
    }

    #[cfg(not(feature = "sim"))]
    fn new_simulator() -> Result<Self> {
        Err(Error::new(
            ErrorKind::Unsupported,
            "the simulator is not built in; enable cudamem's `sim` feature",
        ))
    }
}

impl Inner {
    fn new(table: Arc<dyn Table>, version: i32) -> Self {
        Self {
            table,
            version: Version::from_raw(version),
            process: Process::watch(),
            foreign_captures: false.into(),
            deferred: Default::default(),
            devices: Default::default(),
            #[cfg(feature = "sim")]
            simulator: None,
        }
    }
}

fn announce_simulator() {
    use std::io::Write;
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        // A closed standard error is no reason to fail.
        let _ = writeln!(
            std::io::stderr(),
            "cudamem: no GPU found; running on the simulator"
        );
    });
}

/// Initialises the driver and returns its version.
fn start(table: &dyn Table) -> Result<i32> {
    let check = |function: Function, status: CUresult| {
        if status == CUDA_SUCCESS {
            Ok(())
        } else if table.has(function) {
            let error = describe(table, function, status);
            Err(match error.kind() {
                ErrorKind::NoDevice | ErrorKind::BrokenDriver | ErrorKind::OutOfMemory => error,
                _ => error
                    .context("the driver does not start; check `nvidia-smi`")
                    .with_kind(ErrorKind::BrokenDriver),
            })
        } else {
            let name = function.name();
            let message = format!("{LIBRARY} has no {name}; reinstall the NVIDIA driver");
            Err(Error::new(ErrorKind::BrokenDriver, message).with_call(name))
        }
    };
    // SAFETY: the call takes no pointer.
    check(Function::init, unsafe { table.init(0) })?;
    let mut version = 0;
    // SAFETY: `version` is a place for one integer.
    check(Function::driver_get_version, unsafe {
        table.driver_get_version(&mut version)
    })?;
    let found = Version::from_raw(version);
    if found < OLDEST {
        let message = format!("cudamem needs CUDA {OLDEST}; this driver is {found}, so update it");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    Ok(version)
}

fn not_opened(error: libloading::Error) -> Error {
    let reason =
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
    // The loader names the file that it could not find, which may be one that the driver needs.
    let absent = if cfg!(windows) {
        reason.contains("os error 126")
    } else {
        reason.starts_with(&format!(
            "{LIBRARY}: cannot open shared object file: No such file"
        )) || reason.contains(&format!("library {LIBRARY}: No such file"))
    };
    if absent {
        Error::new(
            ErrorKind::NoDriver,
            format_args!(
                "no CUDA driver: {LIBRARY} was not found; install the NVIDIA driver or put it on the library path"
            ),
        )
    } else {
        Error::new(
            ErrorKind::BrokenDriver,
            format_args!("{LIBRARY} cannot be loaded ({reason}); reinstall the NVIDIA driver"),
        )
    }
}

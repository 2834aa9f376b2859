//! What the process has one of: the driver, and for each GPU a transfer and the allocator that the
//! hooks use.

use crate::{Allocator, FullOptions, lock};
#[cfg(unix)]
use cudamem::transfer::Transfer;
use cudamem::{Device, Driver, Error, ErrorKind, Result};
use std::ffi::c_int;
use std::sync::{Mutex, OnceLock};

/// With the options that it was made with.
type Shared = (Box<Allocator>, FullOptions);

struct Process {
    driver: Driver,
    /// By device.
    shared: Box<[OnceLock<Shared>]>,
    #[cfg(unix)]
    transfers: Box<[OnceLock<Transfer>]>,
    creating: Mutex<()>,
}

static PROCESS: OnceLock<Process> = OnceLock::new();

#[inline]
fn process() -> Result<&'static Process> {
    PROCESS.get().map_or_else(start, Ok)
}

#[cold]
fn start() -> Result<&'static Process> {
    // Only a program that asks for the simulator gets it.
    let driver = match std::env::var("CUDAMEM_DRIVER") {
        Ok(choice) if !choice.trim().is_empty() => Driver::from_env()?,
        _ => Driver::load()?,
    };
    let count = driver.device_count()?;
    Ok(PROCESS.get_or_init(|| Process {
        driver,
        shared: (0..count).map(|_| OnceLock::new()).collect(),
        #[cfg(unix)]
        transfers: (0..count).map(|_| OnceLock::new()).collect(),
        creating: Mutex::new(()),
    }))
}

pub(crate) fn device(number: c_int) -> Result<Device> {
    let number = usize::try_from(number).map_err(|_| {
        Error::new(
            ErrorKind::NoDevice,
            format_args!("there is no GPU {number}; they count from 0"),
        )
    })?;
    process()?.driver.device(number)
}

/// The allocator that the process shares on a device, made on first use.
#[inline]
pub(crate) fn shared(number: c_int, options: Option<FullOptions>) -> Result<&'static Allocator> {
    let slot = process()?.shared.get(number as usize);
    let (allocator, made_with) = match slot.and_then(OnceLock::get) {
        Some(shared) => shared,
        None => create_shared(number, options.unwrap_or_default())?,
    };
    if options.is_some_and(|options| options != *made_with) {
        return Err(Error::new(
            ErrorKind::InUse,
            "the shared allocator exists with other options; set them before its first use",
        ));
    }
    Ok(allocator)
}

#[cold]
fn create_shared(number: c_int, options: FullOptions) -> Result<&'static Shared> {
    get_or_create(&process()?.shared, number, |device| {
        Ok((Box::new(Allocator::create(device, &options)?), options))
    })
}

/// A device's transfer, made on first use.
#[cfg(unix)]
pub(crate) fn transfer(number: c_int) -> Result<&'static Transfer> {
    get_or_create(&process()?.transfers, number, Transfer::new)
}

fn get_or_create<T>(
    slots: &'static [OnceLock<T>],
    number: c_int,
    create: impl FnOnce(&Device) -> Result<T>,
) -> Result<&'static T> {
    let get = || slots.get(number as usize).and_then(OnceLock::get);
    if let Some(value) = get() {
        return Ok(value);
    }
    let (process, device) = (process()?, device(number)?);
    process.driver.check_usable()?;
    let _creating = lock(&process.creating);
    get().map(Ok).unwrap_or_else(|| {
        let value = create(&device)?;
        Ok(slots[number as usize].get_or_init(|| value))
    })
}

/// A device's shared allocator, if it exists. Making one would take a context on that device.
#[inline]
pub(crate) fn existing(number: c_int) -> Option<&'static Allocator> {
    Some(&PROCESS.get()?.shared.get(number as usize)?.get()?.0)
}

/// The shared allocators that exist.
pub(crate) fn all_shared() -> impl Iterator<Item = &'static Allocator> {
    let slots = PROCESS
        .get()
        .into_iter()
        .flat_map(|process| &process.shared);
    slots.filter_map(|slot| Some(&*slot.get()?.0))
}

/// For tests that put PyTorch on the simulator: gives the driver function that has `symbol`, and sets its
/// extra first argument. Null if there is none, or if the process has a real driver.
///
/// # Safety
///
/// `symbol` must be a C string.
///
/// cbindgen:ignore
#[cfg(feature = "sim")]
#[unsafe(no_mangle)]
unsafe extern "C" fn cudamem_internal_simulated_function(
    symbol: *const std::ffi::c_char,
    simulator: &mut Option<&cudamem::sim::Simulator>,
) -> *const std::ffi::c_void {
    *simulator = process().ok().and_then(|it| it.driver.simulator());
    // SAFETY: the caller's promise.
    let symbol = unsafe { std::ffi::CStr::from_ptr(symbol) }.to_string_lossy();
    let function = simulator.and_then(|_| cudamem::sim::Simulator::c_function(&symbol));
    function.unwrap_or(std::ptr::null())
}

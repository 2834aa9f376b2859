//! Runs a test on the driver that the environment chooses, or on a simulator of its own.
#![allow(dead_code, unused_imports)]

#[cfg(unix)]
#[path = "../../examples/support/child.rs"]
pub mod child;
#[path = "../../examples/support/executor.rs"]
mod executor;
mod gate;
#[path = "../../examples/support/kernels.rs"]
pub mod kernels;
pub mod logger;
#[path = "../../examples/support/pieces.rs"]
pub mod pieces;
mod rerun;
#[path = "../../examples/support/scratch.rs"]
pub mod scratch;
#[path = "../../examples/support/tuning.rs"]
pub mod tuning;

pub use executor::block_on;
pub use gate::Gate;
pub use rerun::*;

use cudamem::sim::{Profile, Simulator};
use cudamem::{Capabilities, Device, Driver, Error, ErrorKind, Result, Stream};
use kernels::Kernels;
use std::io::Write;
use std::panic;
use std::sync::{Mutex, PoisonError};

pub const MIB: usize = 1 << 20;
/// Statuses of the driver, for the simulator to fail a call with.
pub const INVALID_VALUE: i32 = 1;
pub const OUT_OF_MEMORY: i32 = 2;

/// Device 0, with the test kernels loaded.
pub struct Gpu {
    pub driver: Driver,
    pub device: Device,
    pub kernels: Kernels,
}

impl Gpu {
    pub fn new(driver: &Driver) -> Result<Self> {
        let device = driver.device(0)?;
        Ok(Self {
            driver: driver.clone(),
            kernels: Kernels::load(&device)?,
            device,
        })
    }

    pub fn stream(&self) -> Stream {
        self.device.stream().unwrap()
    }

    pub fn streams<const N: usize>(&self) -> [Stream; N] {
        std::array::from_fn(|_| self.stream())
    }
}

/// Runs a test on the GPU or the simulator. The simulator must then report no fault and no leak.
pub fn on_gpu(test: impl FnOnce(&Gpu) -> Result<()>) {
    on_gpu_with(Capabilities::empty(), test);
}

/// As `on_gpu`, for a test that needs optional features; without them it is skipped by name.
pub fn on_gpu_with(needed: Capabilities, test: impl FnOnce(&Gpu) -> Result<()>) {
    // Many calls wait for the whole device, so one test's gate would hold up another's.
    static REAL_GPU: Mutex<()> = Mutex::new(());
    let driver = Driver::from_env().unwrap();
    let _alone =
        (!driver.is_simulated()).then(|| REAL_GPU.lock().unwrap_or_else(PoisonError::into_inner));
    let gpu = Gpu::new(&driver).unwrap();
    match gpu.device.require(needed) {
        Ok(()) => match panic::catch_unwind(panic::AssertUnwindSafe(|| test(&gpu))) {
            Ok(result) => result.unwrap(),
            Err(why) if why.is::<gate::NoGates>() => {
                skip("it needs a gate, which the sanitizer would never pass")
            }
            Err(why) => panic::resume_unwind(why),
        },
        Err(reason) => skip(reason),
    }
    drop(gpu);
    match driver.simulator() {
        Some(simulator) => simulator.assert_clean(),
        None => keep_context(&driver),
    }
}

/// As `on_gpu_with`, for a test with two sides: `in_child` runs in a second process, which has a
/// driver and a lock on the GPU of its own. The test must do nothing but call this.
#[cfg(unix)]
pub fn in_two_processes(
    needed: Capabilities,
    in_parent: impl FnOnce(&Gpu, &child::Channel) -> Result<()>,
    in_child: impl FnOnce(&Gpu, &child::Channel) -> Result<()>,
) {
    match child::parent() {
        Some(parent) => on_gpu(|gpu| in_child(gpu, &parent)),
        None => on_gpu_with(needed, |gpu| {
            let child = child::Child::spawn_test();
            in_parent(gpu, &child)?;
            child.finish();
            Ok(())
        }),
    }
}

/// Starting a real context takes longer than most tests, so the first one stays.
fn keep_context(driver: &Driver) {
    static KEPT: std::sync::OnceLock<cudamem::Context> = std::sync::OnceLock::new();
    KEPT.get_or_init(|| driver.device(0).unwrap().primary_context().unwrap().clone())
        .synchronize()
        .unwrap();
}

/// Runs a test on a simulator with `profile`, which must then report no fault and no leak.
pub fn simulated(profile: Profile, test: impl FnOnce(&Gpu, &Simulator) -> Result<()>) {
    simulated_unchecked(profile, test).assert_clean();
}

/// As `simulated`, for a test that causes faults or leaks. Returns the simulator, to be inspected.
pub fn simulated_unchecked(
    profile: Profile,
    test: impl FnOnce(&Gpu, &Simulator) -> Result<()>,
) -> Simulator {
    let simulator = Simulator::new(profile);
    let gpu = Gpu::new(&Driver::simulated(&simulator).unwrap()).unwrap();
    test(&gpu, &simulator).unwrap();
    simulator
}

/// Says why the running test does nothing, past the harness's capture of output.
pub fn skip(reason: impl std::fmt::Display) {
    let thread = std::thread::current();
    let line = format!("skipped {}: {reason}\n", thread.name().unwrap_or("a test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Asserts that `result` is an error of `kind`, and returns it.
#[track_caller]
pub fn fails<T>(kind: ErrorKind, result: Result<T, impl Into<Error>>) -> Error {
    let Err(error) = result else {
        panic!("expected {kind:?}, but the call succeeded");
    };
    let error = error.into();
    assert_eq!(error.kind(), kind, "{error}");
    error
}

/// Asserts that `result` is an error of `kind` whose message has `words`.
#[track_caller]
pub fn fails_saying<T>(kind: ErrorKind, words: &str, result: Result<T, impl Into<Error>>) {
    let error = fails(kind, result);
    assert!(error.to_string().contains(words), "{error}");
}

/// The driver calls that `work` makes.
#[track_caller]
pub fn calls_of(simulator: &Simulator, work: impl FnOnce() -> Result<()>) -> Vec<&'static str> {
    simulator.clear_calls();
    work().unwrap();
    simulator.calls()
}

/// Asserts that a borrowed slice stays as it is while `finish` lets all queued work run.
#[track_caller]
pub fn assert_stable<T: Clone + PartialEq + std::fmt::Debug>(slice: &[T], finish: impl FnOnce()) {
    let before = std::hint::black_box(slice).to_vec();
    finish();
    assert_eq!(std::hint::black_box(slice), before, "a slice changed");
}

/// 1.0, 2.0, and so on.
pub fn ramp(len: usize) -> Vec<f32> {
    (1..=len).map(|value| value as f32).collect()
}

/// Whether compute-sanitizer watches `driver`, as the bundle's `run sanitize` says.
pub fn is_sanitized(driver: &Driver) -> bool {
    !driver.is_simulated() && std::env::var_os("CUDAMEM_TEST_SANITIZER").is_some()
}

/// Whether a test that repeats itself to provoke the driver should keep to a few rounds.
pub fn is_slow(gpu: &Gpu) -> bool {
    gpu.driver.is_simulated() || is_sanitized(&gpu.driver)
}

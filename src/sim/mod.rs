//! A simulated CUDA driver, for testing code that is built on this crate.
//!
//! Choose it where there is no GPU, to find mistakes that a GPU lets pass, or to try another machine
//! or a failing call. It says nothing about speed, and runs no device code: a kernel is a Rust closure
//! that you [register](Simulator::register_kernel). It needs the feature `sim`, which is on by default.
//!
//! It runs queued work as late as CUDA allows, so a missing wait gives wrong data every time. It
//! reports races, uses after free, double frees and leaks.
//!
//! ```
//! use cudamem::sim::{Profile, Simulator};
//! use cudamem::{Driver, memory::device};
//!
//! let simulator = Simulator::new(Profile::default());
//! {
//!     let stream = Driver::simulated(&simulator)?.device(0)?.stream()?;
//!     let numbers = device::from_slice(&stream, &[1, 2, 3])?;
//!     assert_eq!(stream.to_vec(&numbers)?, [1, 2, 3]);
//! }
//! // Everything has been dropped, so what is still alive is a leak.
//! simulator.assert_clean();
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! | Type | Use |
//! |---|---|
//! | [`Simulator`] | One machine: its kernels, the calls made, failures on demand, and its reports |
//! | [`Profile`] | The machine's driver version, devices and features |
//! | [`Launch`] | What a kernel's closure can see and do |
//! | [`Fault`], [`Leak`] | What the simulator has found |
//!
//! For a test that also runs on a GPU, call [`Driver::from_env`](crate::Driver::from_env).
//! [`Driver::simulator`](crate::Driver::simulator) then gives the simulator, if there is one.

// Where to start reading: `machine` receives each driver call, locks the `state`, and passes the call
// to its implementation in `api`. `work` queues and runs what streams do. `memory` holds the bytes and
// finds races. `behaviour` has tests of what the simulator and a real driver must both do.

mod api;
mod argument;
mod attributes;
#[cfg(test)]
mod behaviour;
mod calls;
mod declared;
mod entry;
mod environment;
mod launch;
mod machine;
mod memory;
mod profile;
mod profile_names;
mod ptx;
mod refusal;
mod report;
#[cfg(test)]
mod rig;
mod state;
#[cfg(test)]
mod tests;
mod work;

pub(crate) use declared::Declaration;
pub use launch::Launch;
pub use profile::Profile;
pub use report::{Fault, FaultKind, Leak};
#[cfg(test)]
pub(crate) use rig::TURN;

use machine::Machine;
use std::{fmt, sync::Arc};

/// What nearly every file of the simulator needs.
mod prelude {
    pub(crate) use super::argument::{Pointer, handle};
    pub(crate) use super::machine::{Call, Id, Outcome, lock, require};
    pub(crate) use super::memory::*;
    pub(crate) use super::report::FaultKind;
    pub(crate) use super::state::State;
    pub(crate) use super::work::*;
    pub(crate) use crate::sys::*;
    pub(crate) use std::collections::{BTreeMap, BTreeSet, VecDeque};
    pub(crate) use std::ops::Range;
    pub(crate) use std::sync::{Arc, Mutex};
}

/// One simulated machine. Clones share it; separate instances share nothing.
///
/// ```
/// use cudamem::{Driver, ErrorKind, memory::device, sim::Simulator};
///
/// let simulator = Simulator::default();
/// let gpu = Driver::simulated(&simulator)?.device(0)?;
///
/// // Status 2 is `CUDA_ERROR_OUT_OF_MEMORY`.
/// simulator.fail_call("cuMemAlloc", 2);
/// let error = device::alloc::<u8>(&gpu, 1024).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::OutOfMemory);
///
/// let _buffer = device::alloc::<u8>(&gpu, 1024)?;
/// assert_eq!(simulator.allocated_bytes(), 1024);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone)]
pub struct Simulator {
    machine: Arc<Machine>,
}

impl Simulator {
    /// Creates a machine with the given driver and devices.
    pub fn new(profile: Profile) -> Self {
        Self {
            machine: Machine::new(profile),
        }
    }

    pub(crate) fn table(&self) -> Arc<dyn crate::sys::Table> {
        self.machine.clone()
    }

    /// Makes `kernel` the body of every kernel called `name`. It runs once for a whole launch.
    /// [`Launch`] has an example.
    ///
    /// A launch of a kernel that has no closure gives [`NotFound`](crate::ErrorKind::NotFound).
    /// [`Stream::launch`](crate::Stream::launch) and [`Work::kernel`](crate::memory::graph::Work::kernel) give
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the arguments differ in number or size
    /// from the parameters in the kernel's PTX.
    pub fn register_kernel(
        &self,
        name: &str,
        kernel: impl Fn(&mut Launch<'_>) + Send + Sync + 'static,
    ) {
        let replaced = self
            .machine
            .enter()
            .kernels
            .insert(name.to_owned(), Arc::new(kernel));
        // Only now is the lock free, and the closure may own things that call the driver.
        drop(replaced);
    }

    /// From now on, reports a kernel that touches bytes outside the views in its arguments, or writes
    /// through one that is for reading, as [`FaultKind::Undeclared`]. Its module's variables are exempt.
    ///
    /// Copies and fills are always checked like that. Kernels are not by default, as they may also use
    /// memory that their caller orders by hand.
    pub fn check_kernel_arguments(&self) {
        self.machine.enter().checks_kernel_arguments = true;
    }

    /// Loses every context of the device with this ordinal, as a hardware fault would. Their queued work
    /// never runs, and other devices go on.
    pub fn lose_device(&self, device: usize) {
        self.machine.enter().lose_device(device);
    }

    /// The driver calls made since [`clear_calls`](Self::clear_calls), in order, by their names in
    /// the CUDA manual. Only the last 100,000 are kept.
    pub fn calls(&self) -> Vec<&'static str> {
        self.machine.enter().calls.recent()
    }

    /// How often the driver function `name` was called since [`clear_calls`](Self::clear_calls).
    pub fn call_count(&self, name: &str) -> u64 {
        self.machine.enter().calls.count(name)
    }

    /// Forgets the calls made so far.
    pub fn clear_calls(&self) {
        self.machine.enter().calls.clear();
    }

    /// Makes the next call of the driver function `name` return `status` and do nothing.
    ///
    /// A status that is sticky on a GPU, such as 700 or 719, also loses every context.
    /// Status 0 is no failure, so the call runs.
    pub fn fail_call(&self, name: &str, status: i32) {
        self.machine.enter().calls.fail_named(name, 1, status as _);
    }

    /// As [`fail_call`](Self::fail_call), for the call of any function that follows `n` others.
    pub fn fail_nth_call(&self, n: u64, status: i32) {
        self.machine.enter().calls.fail_nth(n, status as _);
    }

    /// Tells the [subscribers](crate::Device::subscribe) of the device with this ordinal that the
    /// process is `bytes` over its memory budget. They run on this thread.
    pub fn notify_over_budget(&self, device: usize, bytes: u64) {
        self.machine.enter().notify_over_budget(device, bytes);
    }

    /// Stands in for a graphics API: makes a semaphore, unsignalled or at 0, for
    /// [`Semaphore::import`](crate::memory::external::Semaphore::import) as a binary one or a timeline.
    ///
    /// Import it a second time, in any process, to play the other side.
    ///
    /// # Errors
    ///
    /// The system's error if it gives no shared memory or descriptor, as at the limit on open files.
    #[cfg(target_os = "linux")]
    pub fn create_semaphore(&self) -> std::io::Result<std::os::fd::OwnedFd> {
        let fd = work::Counter::create_file(api::SEMAPHORE).and_then(|made| made.file.duplicate());
        let fd = fd.map_err(|_| std::io::Error::last_os_error())?;
        // SAFETY: the descriptor is new.
        Ok(unsafe { std::os::fd::FromRawFd::from_raw_fd(fd) })
    }

    /// The mistakes seen so far, up to 1,000. A kernel is checked when it runs, so synchronize first.
    pub fn faults(&self) -> Vec<Fault> {
        self.machine.enter().faults.clone()
    }

    /// Everything created and not yet released, or still alive when its context was destroyed.
    ///
    /// A free that is queued counts as done.
    pub fn leaks(&self) -> Vec<Leak> {
        self.machine.enter().leaks()
    }

    /// Checks that there are no [`faults`](Self::faults) and no [`leaks`](Self::leaks).
    ///
    /// # Panics
    ///
    /// If there are any, listing them.
    #[track_caller]
    pub fn assert_clean(&self) {
        let faults = self
            .faults()
            .into_iter()
            .map(|fault| format!("\n  {fault}"));
        let leaks = self
            .leaks()
            .into_iter()
            .map(|leak| format!("\n  leak: {leak}"));
        let problems: String = faults.take(50).chain(leaks.take(50)).collect();
        assert!(
            problems.is_empty(),
            "the simulator found problems:{problems}"
        );
    }

    /// The sum of the sizes asked for by all live device, pinned and managed allocations.
    pub fn allocated_bytes(&self) -> usize {
        self.machine.enter().memory.allocated_bytes()
    }

    /// Whether the host could touch `address` now without a segmentation fault on a real machine.
    ///
    /// An address that the driver knows nothing about is taken for ordinary host memory.
    pub fn host_can_access(&self, address: *const u8) -> bool {
        self.machine.enter().host_can_access(address.addr() as u64)
    }
}

impl Default for Simulator {
    fn default() -> Self {
        Self::new(Profile::default())
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Simulator")
            .field("profile", &self.machine.profile)
            .finish_non_exhaustive()
    }
}

static_assertions::assert_impl_all!(Simulator: Send, Sync);

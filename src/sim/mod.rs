//! A simulated CUDA driver, for testing code on a machine without a GPU.
//!
//! It runs queued work as late as CUDA allows, so a missing wait gives wrong data, and it reports
//! races, uses after free, double frees and leaks. A kernel is a Rust closure.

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

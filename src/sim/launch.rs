//! What a kernel's closure sees of the device.

mod sampling;
mod textures;
mod tiles;

use super::{api::KernelLaunch, machine::Machine, prelude::*};
use bytemuck::Pod;
use std::{cell::Cell, fmt};

/// A failed read returns zeros, but no more than this many bytes: its length may be the mistake.
const FAILED_READ_LIMIT: usize = 1 << 26;

/// One launch of a kernel, given to the closure registered for it.
///
/// A bad access loses the context, as on a GPU. The closure goes on, but from then on its reads give
/// zeros and its writes do nothing. The next wait gives [`ContextLost`](crate::ErrorKind::ContextLost),
/// and a [`Fault`](super::Fault) says what happened. A panic in the closure has the same effect.
///
/// ```
/// use cudamem::launch::{Arg, Module, Shape};
/// use cudamem::{Driver, memory::device, sim::Simulator};
///
/// let simulator = Simulator::default();
/// simulator.register_kernel("double", |launch| {
///     let (address, count) = (launch.arg::<u64>(0), launch.arg::<u32>(1));
///     let mut values = launch.read::<f32>(address, count as usize);
///     values.iter_mut().for_each(|value| *value *= 2.0);
///     launch.write(address, &values);
/// });
///
/// let stream = Driver::simulated(&simulator)?.device(0)?.stream()?;
/// // The simulator reads only the declaration, so the kernel needs no code here.
/// let ptx = ".version 7.0 .target sm_70 .entry double(.param .u64 at, .param .u32 count) {}";
/// let kernel = Module::from_ptx(&stream, ptx)?.kernel("double")?;
/// let mut values = device::from_slice(&stream, &[1.0_f32, 2.0])?;
/// // SAFETY: these are the kernel's parameters, and it stays within the two values.
/// unsafe { stream.launch(&kernel, Shape::linear(2), &[Arg::write(&mut values), Arg::value(2_u32)]) }?;
/// assert_eq!(stream.to_vec(&values)?, [2.0, 4.0]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Launch<'a> {
    machine: &'a Machine,
    kernel: &'a KernelLaunch,
    point: &'a Point,
    blocked: Cell<bool>,
}

impl<'a> Launch<'a> {
    pub(super) fn new(machine: &'a Machine, kernel: &'a KernelLaunch, point: &'a Point) -> Self {
        Self {
            machine,
            kernel,
            point,
            blocked: Cell::new(false),
        }
    }

    pub(super) fn progress(&self) -> Progress {
        if self.blocked.get() {
            Progress::Blocked
        } else {
            Progress::Done
        }
    }

    /// The number of blocks in each dimension.
    pub fn grid(&self) -> [u32; 3] {
        self.kernel.grid
    }

    /// The number of threads of a block in each dimension.
    pub fn block(&self) -> [u32; 3] {
        self.kernel.block
    }

    /// The number of blocks of a cluster in each dimension; all 1 without clusters.
    pub fn cluster(&self) -> [u32; 3] {
        self.kernel.cluster
    }

    /// Stands for `cudaGraphSetConditional`, with the [argument](crate::memory::graph::Condition::as_arg) of a condition.
    pub fn set_condition(&self, condition: u64, value: u32) {
        if !self.machine.enter().set_condition(condition, value) {
            self.trap("sets a condition that does not exist");
        }
    }

    /// The number of threads in the whole grid.
    pub fn threads(&self) -> usize {
        let sizes = self.grid().into_iter().chain(self.block());
        sizes.fold(1, |product, size| product.saturating_mul(size as usize))
    }

    /// The argument at `index`, which must have the size of `T`. A pointer is a `u64`.
    ///
    /// Another size, or an index that the PTX does not declare, loses the context and gives zeros.
    pub fn arg<T: Pod>(&self, index: usize) -> T {
        let bytes = self.kernel.arguments.get(index);
        bytes
            .and_then(|bytes| bytemuck::try_pod_read_unaligned(bytes).ok())
            .unwrap_or_else(|| {
                let declared = Vec::from_iter(self.kernel.arguments.iter().map(Vec::len));
                self.trap(&format!(
                    "asks for argument {index} as {} bytes, which no loaded PTX declares; its \
                     parameters have {declared:?} bytes",
                    size_of::<T>()
                ));
                T::zeroed()
            })
    }

    /// The address of a variable of the kernel's module. An unknown name loses the context and gives 0.
    pub fn global(&self, name: &str) -> u64 {
        let variable = self.machine.enter().variable(self.kernel.module, name);
        variable
            .map(|variable| variable.address)
            .unwrap_or_else(|_| {
                self.trap(&format!(
                    "asks for the variable `{name}`, which its module lacks"
                ));
                0
            })
    }

    /// Reads `count` values.
    pub fn read<T: Pod>(&self, address: u64, count: usize) -> Vec<T> {
        let mut call = self.machine.enter();
        let Some(region) = self.resolve::<T>(&mut call, address, count, false) else {
            return vec![T::zeroed(); count.min(FAILED_READ_LIMIT / size_of::<T>().max(1))];
        };
        call.track(
            &region.accesses(false),
            "a kernel",
            self.point,
            Phase::Undeclared,
        );
        let mut values = Vec::<T>::with_capacity(count);
        // SAFETY: the region is as long as `count` values, which any bytes are valid for.
        unsafe {
            region.read_into(values.as_mut_ptr().cast());
            values.set_len(count);
        }
        values
    }

    /// Writes values.
    pub fn write<T: Pod>(&self, address: u64, values: &[T]) {
        let mut call = self.machine.enter();
        if let Some(region) = self.resolve::<T>(&mut call, address, values.len(), true) {
            for (offset, target) in call.write_targets(region) {
                call.track(
                    &target.accesses(true),
                    "a kernel",
                    self.point,
                    Phase::Undeclared,
                );
                // SAFETY: the target is no longer than `values` from `offset` on.
                unsafe { target.write_from(values.as_ptr().cast::<u8>().add(offset)) };
            }
        }
    }

    /// Reads a flag that the host or another stream may be writing, without calling that a race.
    pub fn peek<T: Pod>(&self, address: u64) -> T {
        let mut value = T::zeroed();
        let mut call = self.machine.enter();
        if let Some(region) = self.resolve::<T>(&mut call, address, 1, false) {
            let mut rest = bytemuck::bytes_of_mut(&mut value);
            for span in &region.spans {
                let (part, after) = rest.split_at_mut(span.bytes);
                span.allocation.backing.load(span.extent().start, part);
                rest = after;
            }
        }
        value
    }

    /// Stands for a spin loop: once the closure returns, its stream stays blocked, and the closure is
    /// run again later from its start.
    pub fn retry_later(&self) {
        self.blocked.set(true);
    }

    /// Traps, which loses the context.
    pub fn fault(&self) {
        self.trap("trapped");
    }

    fn trap(&self, what: &str) {
        self.fail(
            &mut self.machine.enter(),
            FaultKind::KernelFailed,
            CUDA_ERROR_LAUNCH_FAILED,
            what,
        );
    }

    pub(super) fn fail(&self, state: &mut State, kind: FaultKind, status: CUresult, what: &str) {
        if state.context(self.point.context).is_ok() {
            state.report(kind, format!("the kernel `{}` {what}", self.kernel.name));
            state.lose_context(self.point.context, status);
        }
    }

    /// `None` if there is nothing to access, or the access is bad.
    fn resolve<T>(
        &self,
        state: &mut State,
        address: u64,
        count: usize,
        writes: bool,
    ) -> Option<Region> {
        let bytes = count.saturating_mul(size_of::<T>());
        if bytes == 0 || state.context(self.point.context).is_err() {
            return None;
        }
        let memory = &state.memory;
        let illegal = |why| (FaultKind::IllegalAccess, CUDA_ERROR_ILLEGAL_ADDRESS, why);
        let untimely = |why| (FaultKind::UseAfterFree, CUDA_ERROR_ILLEGAL_ADDRESS, why);
        let (kind, status, why) = match Region::resolve(address, bytes, |address| {
            memory.find_present(address)
        }) {
            None if memory.find_present(address).is_some() => {
                illegal("past the end of the allocation")
            }
            None if memory.was_freed(address) => untimely("which have been freed"),
            None if memory.find(address).is_some() => untimely("whose allocation is still queued"),
            None => illegal("outside every allocation"),
            Some(region)
                if region.allocation().id > self.point.stamp.tick && memory.was_freed(address) =>
            {
                untimely("which have been freed and allocated again")
            }
            Some(region) if !state.can_reach(&region, self.point.context, writes) => {
                illegal("which its device has no right to")
            }
            Some(region)
                if !state.is_attached_for(region.allocation(), self.point.stamp.stream) =>
            {
                illegal("which are attached to the host or to another stream")
            }
            Some(_) if !address.is_multiple_of(align_of::<T>().min(16) as u64) => (
                FaultKind::IllegalAccess,
                CUDA_ERROR_MISALIGNED_ADDRESS,
                "which is misaligned",
            ),
            Some(region) => {
                if let Some(declared) = &self.kernel.declared
                    && region.allocation().kind != Kind::Variable
                {
                    let name = format!("the kernel `{}`", self.kernel.name);
                    state.check_against(declared, &region.accesses(writes), &name);
                }
                return Some(region);
            }
        };
        let verb = if writes { "writes" } else { "reads" };
        self.fail(
            state,
            kind,
            status,
            &format!("{verb} {bytes} bytes at {address:#x}, {why}"),
        );
        None
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Launch")
            .field("kernel", &self.kernel.name)
            .field("grid", &self.grid())
            .field("block", &self.block())
            .finish_non_exhaustive()
    }
}

//! What the simulator tells a test about.

use std::fmt;

/// The sort of mistake that a [`Fault`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// Two uses of the same bytes, at least one a write, with nothing to order them.
    Race,
    /// A use that is not ordered after the memory's allocation and before its free, or the end of a
    /// pool before that of its frees.
    UseAfterFree,
    /// Memory was freed twice.
    DoubleFree,
    /// The device touched memory that is out of bounds or out of its reach.
    IllegalAccess,
    /// A wait that could never finish.
    Deadlock,
    /// A kernel was launched that has no registered closure.
    UnknownKernel,
    /// A kernel trapped, panicked, or asked for an argument or variable that it does not have.
    KernelFailed,
    /// A bug in the simulator itself.
    Internal,
    /// A call touched bytes outside the views that it was given, so that use is not ordered.
    Undeclared,
}

/// A mistake that the simulator saw, which a GPU might have let pass. Its `Display` text gives the details.
///
/// ```
/// use cudamem::launch::{Module, Shape};
/// use cudamem::sim::{FaultKind, Simulator};
/// use cudamem::{Driver, ErrorKind};
///
/// let simulator = Simulator::default();
/// simulator.register_kernel("stray", |launch| launch.write(0x1000, &[1_u8]));
/// let stream = Driver::simulated(&simulator)?.device(0)?.stream()?;
/// let module = Module::from_ptx(&stream, ".version 7.0 .target sm_70 .entry stray() {}")?;
/// // SAFETY: the kernel has no parameters, and the simulator stops its write.
/// unsafe { stream.launch(&module.kernel("stray")?, Shape::linear(1), &[]) }?;
/// assert_eq!(stream.synchronize().unwrap_err().kind(), ErrorKind::ContextLost);
///
/// let fault = &simulator.faults()[0];
/// assert_eq!(fault.kind(), FaultKind::IllegalAccess);
/// assert!(fault.to_string().contains("`stray` writes 1 bytes at 0x1000"));
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Fault {
    pub(super) kind: FaultKind,
    pub(super) detail: String,
}

impl Fault {
    /// The sort of mistake.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            FaultKind::Race => "race",
            FaultKind::UseAfterFree => "use after free",
            FaultKind::DoubleFree => "double free",
            FaultKind::IllegalAccess => "illegal access",
            FaultKind::Deadlock => "deadlock",
            FaultKind::UnknownKernel => "unknown kernel",
            FaultKind::KernelFailed => "kernel failed",
            FaultKind::Internal => "simulator bug",
            FaultKind::Undeclared => "undeclared use",
        };
        write!(formatter, "{kind}: {}", self.detail)
    }
}

/// Something that was created and not released.
#[derive(Clone, Debug)]
pub struct Leak {
    what: &'static str,
    name: u64,
    bytes: usize,
}

impl Leak {
    /// `name` is the address or handle.
    pub(super) fn new(what: &'static str, name: u64, bytes: usize) -> Self {
        Self { what, name, bytes }
    }

    /// The size of the memory, or zero for a stream, event or the like.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.bytes {
            0 => write!(formatter, "{} {:#x}", self.what, self.name),
            bytes => write!(
                formatter,
                "{bytes} bytes of {} at {:#x}",
                self.what, self.name
            ),
        }
    }
}

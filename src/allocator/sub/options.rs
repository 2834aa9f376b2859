//! How a sub-allocator gets its memory.

use crate::{Error, ErrorKind, Result};

/// The settings of a [`SubAllocator`](super::SubAllocator).
///
/// By default it has no limit, starts empty, and grows by little more than it must.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct SubAllocatorOptions {
    pub(super) size_limit: Option<usize>,
    pub(super) growth: Option<usize>,
    pub(super) preallocate: usize,
    /// The bits of an `f64`, which has no `Eq`.
    slack: Option<u64>,
    pub(super) rdma: bool,
}

impl SubAllocatorOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Never holds more than `bytes`. Mapped memory comes in whole pages, usually of 2 MiB.
    ///
    /// Below 64 GiB, pieces are smaller so that they can move, and growth takes more driver calls.
    pub fn size_limit(mut self, bytes: usize) -> Self {
        self.size_limit = Some(bytes);
        self
    }

    /// Grows by at least `bytes` at a time, unless the limit or the device leaves less.
    pub fn growth(mut self, bytes: usize) -> Self {
        self.growth = Some(bytes);
        self
    }

    /// Takes `bytes` at once, so that the first requests need not wait for the driver.
    /// [`trim`](super::SubAllocator::trim) gives them back like any others.
    pub fn preallocate(mut self, bytes: usize) -> Self {
        self.preallocate = bytes;
        self
    }

    /// Holds at most `fraction` more than the peak in use, such as 0.05 for 5%.
    ///
    /// Rather than grow beyond that, the allocator takes busy blocks of other streams, and moves idle
    /// memory to where it is needed. That takes driver calls, also in a steady state. It holds more
    /// only where live blocks lie so that no piece is idle, and never refuses a request for the slack's
    /// sake. A fraction that is negative or not finite is refused when the allocator is made.
    pub fn slack(mut self, fraction: f64) -> Self {
        self.slack = Some(fraction.to_bits());
        self
    }

    /// Takes device memory that GPUDirect RDMA can use, which needs [`GPU_DIRECT_RDMA`](crate::Capabilities::GPU_DIRECT_RDMA). It has no
    /// bearing on an upstream's memory.
    pub fn rdma(mut self, enabled: bool) -> Self {
        self.rdma = enabled;
        self
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.slack.map(f64::from_bits) {
            Some(slack) if !(slack.is_finite() && slack >= 0.0) => Err(Error::new(
                ErrorKind::InvalidArgument,
                format_args!(
                    "the slack must be a fraction of 0 or more, such as 0.05, not {slack}"
                ),
            )),
            _ => Ok(()),
        }
    }

    /// Whether memory is taken ahead of its use, so that small blocks should come from it too.
    pub(super) fn asks_for_bulk(&self) -> bool {
        self.preallocate != 0 || self.growth.is_some()
    }

    /// What the slack allows to be held.
    pub(super) fn allowed(&self, peak_used: u64) -> Option<u64> {
        (self.slack).map(|slack| (peak_used as f64 * (1.0 + f64::from_bits(slack))) as u64)
    }

    /// The size limit that calls for the same pieces as the slack does.
    pub(super) fn piece_scale(&self, peak_used: u64) -> u64 {
        const USUAL_SLACK: f64 = 0.05;
        (self.slack).map_or(u64::MAX, |slack| {
            (peak_used as f64 * f64::from_bits(slack) / USUAL_SLACK) as u64
        })
    }
}

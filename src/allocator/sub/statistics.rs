//! Counts of the bytes that a sub-allocator holds and has handed out.

use crate::{Error, ErrorKind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A [`SubAllocator`](super::SubAllocator)'s memory at one moment, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubAllocatorStatistics {
    used: usize,
    held: usize,
    peak_used: usize,
    peak_held: usize,
}

impl SubAllocatorStatistics {
    /// What is allocated, with each block's padding: sizes are rounded up to 256 bytes.
    pub fn used(&self) -> usize {
        self.used
    }

    /// What has been taken from the driver or the upstream allocator, in use or not.
    pub fn held(&self) -> usize {
        self.held
    }

    /// The most that has been used.
    ///
    /// Streams count for themselves, so that threads share no counter. With several streams this
    /// is an upper bound, since their peaks may have come at different times.
    pub fn peak_used(&self) -> usize {
        self.peak_used
    }

    /// The most that has been held.
    pub fn peak_held(&self) -> usize {
        self.peak_held
    }
}

/// Bytes in use. It is changed under some lock, and read without.
#[derive(Default)]
pub(super) struct Usage {
    now: AtomicUsize,
    peak: AtomicUsize,
}

impl Usage {
    pub(super) fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    #[inline]
    pub(super) fn add(&self, bytes: usize) {
        let now = self.now.load(Relaxed) + bytes;
        self.now.store(now, Relaxed);
        self.peak.store(self.peak.load(Relaxed).max(now), Relaxed);
    }

    #[inline]
    pub(super) fn subtract(&self, bytes: usize) {
        self.now.store(self.now.load(Relaxed) - bytes, Relaxed);
    }
}

/// Bytes held, against the limit.
pub(super) struct Ledger {
    limit: AtomicUsize,
    /// What is held, and what is being asked for.
    promised: AtomicUsize,
    held: AtomicUsize,
    peak_held: AtomicUsize,
    /// The most that was handed to streams, in use or not.
    peak_lent: AtomicUsize,
}

impl Ledger {
    pub(super) fn new(limit: Option<usize>) -> Self {
        Self {
            limit: AtomicUsize::new(limit.unwrap_or(usize::MAX)),
            promised: AtomicUsize::new(0),
            held: AtomicUsize::new(0),
            peak_held: AtomicUsize::new(0),
            peak_lent: AtomicUsize::new(0),
        }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub(super) fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Relaxed);
    }

    pub(super) fn note_lent(&self, bytes: usize) {
        self.peak_lent.fetch_max(bytes, Relaxed);
    }

    pub(super) fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    pub(super) fn room(&self) -> usize {
        self.limit().saturating_sub(self.promised.load(Relaxed))
    }

    pub(super) fn check_room(&self, bytes: usize) -> Result<(), Error> {
        (bytes <= self.room())
            .then_some(())
            .ok_or_else(|| self.over_limit())
    }

    /// Runs `get`, which obtains `bytes`, if the limit allows that.
    pub(super) fn acquire<R>(
        &self,
        bytes: usize,
        get: impl FnOnce() -> Result<R, Error>,
    ) -> Result<R, Error> {
        let add = |old: usize| old.checked_add(bytes).filter(|&new| new <= self.limit());
        if self.promised.fetch_update(Relaxed, Relaxed, add).is_err() {
            return Err(self.over_limit());
        }
        let result = get();
        if result.is_ok() {
            self.hold(bytes);
        } else {
            self.promised.fetch_sub(bytes, Relaxed);
        }
        result
    }

    /// Counts what an upstream gave beyond the request.
    pub(super) fn add_excess(&self, bytes: usize) {
        self.promised.fetch_add(bytes, Relaxed);
        self.hold(bytes);
    }

    fn hold(&self, bytes: usize) {
        let held = self.held.fetch_add(bytes, Relaxed) + bytes;
        self.peak_held.fetch_max(held, Relaxed);
    }

    fn over_limit(&self) -> Error {
        let message = format!("the size limit of {} bytes is reached", self.limit());
        Error::new(ErrorKind::OutOfMemory, message)
    }

    pub(super) fn release(&self, bytes: usize) {
        self.held.fetch_sub(bytes, Relaxed);
        self.promised.fetch_sub(bytes, Relaxed);
    }

    pub(super) fn statistics<'a>(
        &self,
        usages: impl Iterator<Item = &'a Usage>,
    ) -> SubAllocatorStatistics {
        let (used, peak) = usages.fold((0, 0), |(used, peak), usage| {
            (
                used + usage.now.load(Relaxed),
                peak + usage.peak.load(Relaxed),
            )
        });
        SubAllocatorStatistics {
            used,
            held: self.held(),
            peak_used: peak.min(self.peak_lent.load(Relaxed)),
            peak_held: self.peak_held.load(Relaxed),
        }
    }
}

/// Whether giving memory back may cure `error`.
pub(super) fn is_shortage(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::OutOfMemory | ErrorKind::OutOfAddressSpace
    )
}

/// Adds the figures that tell a full device from a fragmented one.
pub(super) fn explain(
    error: Error,
    requested: usize,
    now: SubAllocatorStatistics,
    largest_free: usize,
) -> Error {
    if !is_shortage(&error) {
        return error;
    }
    let (used, held) = (now.used, now.held);
    error.context(format_args!(
        "the sub-allocator has no room for {requested} bytes requested, with {used} bytes used and \
         {held} bytes held, and its largest free block has {largest_free}; free some buffers or allow it more"
    ))
}

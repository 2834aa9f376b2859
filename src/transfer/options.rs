//! What can be set, and the defaults.

use super::ring::SLOTS;
use crate::{Attribute, Context, Error, ErrorKind, Result};

/// How many calls can be staged at once.
pub(super) const RINGS: usize = 2;

/// Slots are multiples of this.
const SLOT_UNIT: usize = 4096;
const DEFAULT_STAGING: usize = 64 << 20;
const LEAST_STAGING: usize = RINGS * SLOTS * SLOT_UNIT;
/// Keeps offsets within a slot far below the 32 bits that the kernel has for them.
const MOST_STAGING: usize = 1 << 30;
/// This many threads fill a PCIe 5 link; more would only take cores from the program.
const MOST_DEFAULT_THREADS: usize = 16;
const MOST_THREADS: usize = 1024;
/// Below this, waking the threads costs more than they gain.
const DEFAULT_DIRECT_BELOW: usize = 2 << 20;
/// `CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES`.
const USES_HOST_PAGE_TABLES: Attribute = Attribute::from_raw(100);

/// The settings of a [`Transfer`](super::Transfer).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct TransferOptions {
    threads: Option<usize>,
    staging_bytes: Option<usize>,
    direct_below: Option<usize>,
}

impl TransferOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many threads copy, from 1 to 1,024. The calling thread is one of them, so 1 starts none.
    /// The default is the number of cores that the process may use, up to 16.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// The most pinned memory to hold, from 64 KiB to 1 GiB. The default is 64 MiB, or less
    /// where the system will not pin that much.
    pub fn staging_bytes(mut self, bytes: usize) -> Self {
        self.staging_bytes = Some(bytes);
        self
    }

    /// Leaves slices of fewer bytes than this to the driver, and stages all others.
    /// The default is the size from which staging is faster.
    pub fn direct_below(mut self, bytes: usize) -> Self {
        self.direct_below = Some(bytes);
        self
    }

    pub(super) fn resolve(&self, context: &Context) -> Result<Settings> {
        let threads = self.threads.unwrap_or_else(default_threads);
        if !(1..=MOST_THREADS).contains(&threads) {
            let message = format!("a transfer takes 1 to {MOST_THREADS} threads, not {threads}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let staging = self.staging_bytes.unwrap_or(DEFAULT_STAGING);
        if !(LEAST_STAGING..=MOST_STAGING).contains(&staging) {
            let message = format!(
                "a transfer takes {LEAST_STAGING} to {MOST_STAGING} bytes of staging memory, not {staging}"
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let direct_below = match self.direct_below {
            Some(bytes) => bytes,
            // The driver already has one thread, and such a device reads ordinary memory in place.
            None if threads == 1 || context.device().attribute(USES_HOST_PAGE_TABLES)? != 0 => {
                usize::MAX
            }
            None => DEFAULT_DIRECT_BELOW,
        };
        Ok(Settings {
            threads,
            slot_bytes: staging / LEAST_STAGING * SLOT_UNIT,
            may_shrink: self.staging_bytes.is_none(),
            direct_below,
        })
    }
}

/// Options that have been checked, with the defaults filled in.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub(super) threads: usize,
    pub(super) slot_bytes: usize,
    /// Whether the user has left the size of the slots to us.
    may_shrink: bool,
    pub(super) direct_below: usize,
}

impl Settings {
    pub(super) fn staging_bytes(&self) -> usize {
        RINGS * SLOTS * self.slot_bytes
    }

    /// The settings to try when the system will not pin this much. They ask for far less, so that the
    /// program can still pin some memory of its own.
    pub(super) fn smaller(self) -> Option<Self> {
        (self.may_shrink && self.slot_bytes > SLOT_UNIT).then(|| Self {
            slot_bytes: (self.slot_bytes / 8).next_multiple_of(SLOT_UNIT),
            ..self
        })
    }
}

pub(super) fn default_threads() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_DEFAULT_THREADS))
}

//! Decides which way a copy goes: through a ring, or through the driver.
//!
//! No call waits long for a ring. Its holder may be waiting for this very caller, through a pipe, a
//! callback or a stream, so the driver's path is used until one is free.

use super::crew::Lead;
use super::options::Settings;
use super::pinned::alloc_pinned;
use super::ring::{Ring, SLOTS};
use crate::memory::pointer::{MemoryType, Pointer};
use crate::memory::{Kind, Pinned};
use crate::{Context, Error, ErrorKind, Result, Stream};
use std::any::TypeId;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

/// About as long as a full ring takes to cross a slow link.
const PATIENCE: Duration = Duration::from_millis(3);

pub(super) struct Router {
    context: Context,
    settings: Settings,
    rings: Vec<Mutex<Ring>>,
}

impl Router {
    pub(super) fn new(context: &Context, mut settings: Settings, leads: Vec<Lead>) -> Result<Self> {
        let staging = loop {
            let pin = |_| alloc_pinned(context, SLOTS * settings.slot_bytes);
            match (
                (0..leads.len()).map(pin).collect::<Result<Vec<_>>>(),
                settings.smaller(),
            ) {
                (Ok(staging), _) => break staging,
                (Err(error), Some(smaller)) if error.kind() == ErrorKind::OutOfMemory => {
                    settings = smaller
                }
                (Err(error), _) => {
                    let bytes = settings.staging_bytes();
                    return Err(error.context(format_args!(
                        "pinning {bytes} bytes of staging memory, which `TransferOptions::staging_bytes` can lower"
                    )));
                }
            }
        };
        let ring = |(memory, lead)| Mutex::new(Ring::new(memory, lead));
        Ok(Self {
            context: context.clone(),
            settings,
            rings: staging.into_iter().zip(leads).map(ring).collect(),
        })
    }

    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline]
    pub(super) fn check_context(&self, stream: &Stream) -> Result<()> {
        if stream.context() == &self.context {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::InvalidArgument,
            "the stream and the transfer belong to different contexts; make a transfer for each",
        ))
    }

    /// Whether the driver is faster between `bytes` bytes at `host` and memory of kind `K`.
    #[inline]
    pub(super) fn prefers_driver<K: Kind>(&self, host: *const u8, bytes: usize) -> bool {
        bytes < self.settings.direct_below.max(1)
            || TypeId::of::<K>() == TypeId::of::<Pinned>()
            || self.is_pinned(host.addr(), bytes)
    }

    /// Whether the bytes lie in one pinned allocation. Staging is right whenever that is in doubt.
    fn is_pinned(&self, start: usize, bytes: usize) -> bool {
        let allocation = |address: usize| {
            let info = Pointer::new(&self.context, address as u64)
                .ok()?
                .info()
                .ok()??;
            (info.memory_type() == MemoryType::Pinned).then(|| info.range())
        };
        allocation(start).is_some_and(|first| allocation(start + bytes - 1) == Some(first))
    }

    /// A ring for work on `stream`, if one is free soon.
    pub(super) fn ring(&self, stream: &Stream) -> Result<Option<MutexGuard<'_, Ring>>> {
        stream.check_usable()?;
        let mut start = None;
        loop {
            let ring = self.free_ring(stream);
            if ring.is_some() || start.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return Ok(ring);
            }
            std::thread::yield_now();
        }
    }

    /// A ring for the bytes from `moved` to `total`, or none if none are left. Until one is free,
    /// `direct` moves a range at a time, and advances the count that it is given.
    pub(super) fn ring_or_else(
        &self,
        stream: &Stream,
        moved: &mut usize,
        total: usize,
        mut direct: impl FnMut(Range<usize>, &mut usize) -> Result<()>,
    ) -> Result<Option<MutexGuard<'_, Ring>>> {
        if total == 0 {
            return Ok(None);
        }
        let mut ring = self.ring(stream)?;
        while ring.is_none() {
            direct(*moved..total.min(*moved + self.settings.slot_bytes), moved)?;
            if *moved == total {
                break;
            }
            ring = self.free_ring(stream);
        }
        Ok(ring)
    }

    fn free_ring(&self, stream: &Stream) -> Option<MutexGuard<'_, Ring>> {
        let mut unused = self.rings.iter().filter_map(|ring| match ring.try_lock() {
            Ok(ring) => Some(ring),
            // A ring is consistent between any two steps of a copy.
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        });
        unused.find(|ring| ring.is_ready_for(stream))
    }
}

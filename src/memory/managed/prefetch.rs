//! Moving managed pages ahead of their use, and dropping their contents.

use super::Place;
use crate::memory::{Location, Managed, View, ViewMut};
use crate::sys::{CUdeviceptr, CUmemLocation};
use crate::track::{Access, Region};
use crate::{Capabilities, Enqueue, Error, ErrorKind, Result, Stream};
use bytemuck::Pod;

/// Queues the move of the pages that `view` touches to `to`, after earlier writes to it.
///
/// It needs [`Capabilities::CONCURRENT_MANAGED_ACCESS`], and for a NUMA node
/// [`Capabilities::MANAGED_NUMA`]. It does not wait; see the module's [errors](super#errors).
#[doc(alias = "cuMemPrefetchAsync", alias = "cudaMemPrefetchAsync")]
pub fn prefetch<'a, T: Pod>(
    view: impl Into<View<'a, T, Managed>>,
    to: impl Into<Location>,
    stream: &Stream,
) -> Result<()> {
    let (region, place) = (view.into().region, Place::new(stream.context(), to.into())?);
    if region.bytes == 0 {
        return Ok(());
    }
    stream.check_usable()?;
    stream.submit(|q| {
        let address = q.access(region, Access::Keep)?;
        stream.call_in_turn(|driver, stream| match place {
            // SAFETY: the range is managed memory that outlives the prefetch.
            Place::Location(to) => unsafe {
                driver.mem_prefetch_async_v2(address, region.bytes, to, 0, stream)
            },
            // SAFETY: as above.
            Place::Processor(to) => unsafe {
                driver.mem_prefetch_async(address, region.bytes, to, stream)
            },
        })
    })
}

/// Queues many prefetches in one driver call; they run in no particular order.
///
/// Like every batch, it needs [`Capabilities::MANAGED_BATCHES`] and a stream other than the legacy
/// one. To mix element types, pass [`View::into_bytes`]. It does not wait; see the module's
/// [errors](super#errors).
#[doc(alias = "cuMemPrefetchBatchAsync")]
pub fn prefetch_batch<'a, T: Pod>(
    moves: impl IntoIterator<Item = (View<'a, T, Managed>, Location)>,
    stream: &Stream,
) -> Result<()> {
    let moves = moves.into_iter().map(|(view, to)| (view.region, Some(to)));
    Batch::run(moves, Access::Keep, stream, |q, batch| {
        let (addresses, sizes, count, places, firsts) = batch.arguments();
        // SAFETY: the four arrays have `count` entries, and the ranges outlive the batch.
        q.call_once_in_turn(|driver, stream| unsafe {
            driver
                .mem_prefetch_batch_async(addresses, sizes, count, places, firsts, count, 0, stream)
        })
    })
}

/// Drops the contents of `view`, and gives it pages at `to` without moving them there.
///
/// Reading the elements, on the host or the GPU, then gives [`Discarded`](crate::ErrorKind::Discarded)
/// until they are written; a mutable slice finds them zeroed. It has the needs and the errors of
/// [`prefetch_batch`], and does not wait. Memory that was allocated in a capture gives
/// [`Unsupported`](ErrorKind::Unsupported).
pub fn discard_and_prefetch<'a, T: Pod>(
    view: impl Into<ViewMut<'a, T, Managed>>,
    to: impl Into<Location>,
    stream: &Stream,
) -> Result<()> {
    discard_and_prefetch_batch([(view.into(), to.into())], stream)
}

/// [`discard_and_prefetch`] for many views, in one driver call.
///
/// The driver may fail part-way, so after an error from it all the views count as discarded.
#[doc(alias = "cuMemDiscardAndPrefetchBatchAsync")]
pub fn discard_and_prefetch_batch<'a, T: Pod>(
    moves: impl IntoIterator<Item = (ViewMut<'a, T, Managed>, Location)>,
    stream: &Stream,
) -> Result<()> {
    let moves = moves.into_iter().map(|(view, to)| (view.region, Some(to)));
    Batch::run(moves, Access::Write, stream, |q, batch| {
        let (addresses, sizes, count, places, firsts) = batch.arguments();
        // SAFETY: the four arrays have `count` entries, and the ranges are borrowed exclusively.
        q.call_once_in_turn(|driver, stream| unsafe {
            driver.mem_discard_and_prefetch_batch_async(
                addresses, sizes, count, places, firsts, count, 0, stream,
            )
        })
    })
}

/// As [`discard_and_prefetch`], without new pages: the driver may reclaim the old ones at no cost.
///
/// # Safety
///
/// Nothing may use the discarded pages again, in this allocation or a later one, unless the driver
/// is known to keep what is written to them. **Driver 580 (CUDA 13.0) does not always**, even after a
/// prefetch, so a slice could change while it is borrowed.
pub unsafe fn discard<'a, T: Pod>(
    view: impl Into<ViewMut<'a, T, Managed>>,
    stream: &Stream,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { discard_batch([view.into()], stream) }
}

/// [`discard`] for many views, in one driver call.
///
/// # Safety
///
/// As for [`discard`].
#[doc(alias = "cuMemDiscardBatchAsync")]
pub unsafe fn discard_batch<'a, T: Pod>(
    views: impl IntoIterator<Item = ViewMut<'a, T, Managed>>,
    stream: &Stream,
) -> Result<()> {
    let views = views.into_iter().map(|view| (view.region, None));
    Batch::run(views, Access::Write, stream, |q, batch| {
        let (addresses, sizes, count, ..) = batch.arguments();
        // SAFETY: both arrays have `count` entries, and the ranges are borrowed exclusively.
        q.call_once_in_turn(|driver, stream| unsafe {
            driver.mem_discard_batch_async(addresses, sizes, count, 0, stream)
        })
    })
}

/// The parallel arrays that the driver takes. Each range has a location of its own.
#[derive(Default)]
struct Batch {
    addresses: Vec<CUdeviceptr>,
    sizes: Vec<usize>,
    places: Vec<CUmemLocation>,
    firsts: Vec<usize>,
}

impl Batch {
    /// Checks and orders the entries, and queues them through `call`. An `access` that writes means that the
    /// call discards them.
    fn run<'a>(
        entries: impl Iterator<Item = (Region<'a>, Option<Location>)>,
        access: Access,
        stream: &Stream,
        call: impl FnOnce(&Enqueue<'_>, &mut Self) -> Result<()>,
    ) -> Result<()> {
        stream.context().require(Capabilities::MANAGED_BATCHES)?;
        if stream.is_legacy() {
            return Err(Error::invalid(
                "a batch cannot run on the legacy stream; create a stream",
            ));
        }
        let entries: Vec<_> = entries.filter(|(region, _)| region.bytes != 0).collect();
        if entries.is_empty() {
            return Ok(());
        }
        // This refuses a capture: the crate notes discarded bytes now, and would not at each launch.
        stream.check_usable()?;
        let devices = stream.context().driver().device_count()?;
        let (mut batch, mut has_run) = (Self::default(), false);
        let queued = stream.submit(|q| {
            for &(region, place) in &entries {
                let place = match place {
                    Some(Location::Device(ordinal)) if ordinal >= devices => {
                        let message = format!("there is no device {ordinal}; check the number");
                        return Err(Error::invalid(message));
                    }
                    _ => place.map_or(Ok(CUmemLocation::default()), Location::to_raw)?,
                };
                let (mut start, mut end) =
                    (region.address(), region.address() + region.bytes as u64);
                if access.writes() {
                    // Launches of its pool's graphs write such memory without updating the list of discarded
                    // bytes.
                    region.memory.check_not_born_in_capture("discarded")?;
                }
                q.access(region, access)?;
                if access.writes() {
                    // The driver drops whole pages, which the view may share with live data.
                    (start, end) = (start.next_multiple_of(page_size()), end - end % page_size());
                }
                if start < end {
                    batch.firsts.push(batch.addresses.len());
                    batch.addresses.push(start);
                    batch.sizes.push((end - start) as usize);
                    batch.places.push(place);
                }
            }
            let called = match batch.addresses.is_empty() {
                true => Ok(()),
                false => call(q, &mut batch),
            };
            // The driver goes through the list, and does not say how far it came before an error.
            let is_refused = |error: &Error| error.kind() == ErrorKind::InvalidArgument;
            has_run = batch.addresses.len() > 1 || !called.as_ref().is_err_and(is_refused);
            called
        });
        if has_run && access.writes() {
            let tracked = entries.iter().filter(|(region, _)| region.tracked);
            tracked.for_each(|(region, _)| region.memory.mark_discarded(region.range()));
        }
        queued
    }

    fn arguments(
        &mut self,
    ) -> (
        *mut CUdeviceptr,
        *mut usize,
        usize,
        *mut CUmemLocation,
        *mut usize,
    ) {
        let count = self.addresses.len();
        (
            self.addresses.as_mut_ptr(),
            self.sizes.as_mut_ptr(),
            count,
            self.places.as_mut_ptr(),
            self.firsts.as_mut_ptr(),
        )
    }
}

fn page_size() -> u64 {
    // SAFETY: the call only reads a constant of the system.
    #[cfg(unix)]
    return unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.max(4096) as u64;
    #[cfg(not(unix))]
    4096
}

//! Uploads from a slice, and downloads into a slice or a new vector.

use super::bulk::{self, Stores};
use super::crew::Address;
use super::error::counting;
use super::ring::{Linear, Ring};
use super::{Transfer, TransferError, pinned};
use crate::bytemuck::{self, Pod};
use crate::memory::{Kind, View, ViewMut};
use crate::{Error, ErrorKind, Result, Stream};
use std::time::Instant;

impl Transfer {
    /// Queues a copy of `from` to a view of equal length. `from` is free again on return.
    ///
    /// It returns once the last chunk is queued, so a copy larger than the staging memory waits for
    /// earlier work on the stream.
    pub fn upload<'a, T: Pod, K: Kind>(
        &self,
        stream: &Stream,
        to: impl Into<ViewMut<'a, T, K>>,
        from: &[T],
    ) -> Result<(), TransferError> {
        let to = to.into();
        counting(|moved| {
            check_lengths(to.len(), from.len())?;
            self.upload_bytes(stream, to.into_bytes(), bytes_of(from), moved)
        })
    }

    /// Copies a view to a slice of equal length, and **waits** for the stream.
    pub fn download<'a, T: Pod, K: Kind>(
        &self,
        stream: &Stream,
        to: &mut [T],
        from: impl Into<View<'a, T, K>>,
    ) -> Result<(), TransferError> {
        let from = from.into();
        counting(|moved| {
            check_lengths(to.len(), from.len())?;
            self.download_bytes(stream, bytes_of_mut(to), from.into_bytes(), moved)
        })
    }

    /// [`download`](Self::download)s a view into a new vector.
    ///
    /// The system must first supply its pages, so downloading into a vector that is kept is faster.
    pub fn to_vec<'a, T: Pod, K: Kind>(
        &self,
        stream: &Stream,
        from: impl Into<View<'a, T, K>>,
    ) -> Result<Vec<T>, TransferError> {
        let from = from.into();
        counting(|moved| {
            self.router.check_context(stream)?;
            if from.size_bytes() < self.router.settings().direct_below.max(1) {
                return stream.to_vec(from);
            }
            let mut values = zeroed_vec(from.len())?;
            let bytes = bytes_of_mut(&mut values);
            pinned::ask_for_huge_pages(bytes);
            self.download_bytes(stream, bytes, from.into_bytes(), moved)?;
            Ok(values)
        })
    }

    pub(super) fn upload_bytes<K: Kind>(
        &self,
        stream: &Stream,
        mut to: ViewMut<'_, u8, K>,
        from: &[u8],
        moved: &mut usize,
    ) -> Result<()> {
        self.router.check_context(stream)?;
        if self.router.prefers_driver::<K>(from.as_ptr(), from.len()) {
            // The driver's path would put a small copy into a capture, where a large one is refused.
            if !from.is_empty() {
                stream.check_usable()?;
            }
            return stream.upload(to, from);
        }
        let ring = (self.router).ring_or_else(stream, moved, from.len(), |range, moved| {
            let part = to.reborrow().slice(range.clone());
            stream
                .upload(part, &from[range.clone()])
                .map(|()| *moved = range.end)
        })?;
        let Some(mut ring) = ring else {
            return Ok(());
        };
        let (bytes, began) = (from.len() - *moved, Instant::now());
        let stores = ring.tuner.choose(bytes);
        let fill = |start: usize, staged: &mut [u8]| {
            let part = &from[start..][..staged.len()];
            // SAFETY: the slices are equally long, and one of them is borrowed exclusively.
            unsafe { bulk::copy(stores, staged.as_mut_ptr(), part.as_ptr(), part.len()) };
            Ok(())
        };
        let plan = Linear::staged(*moved..to.len(), ring.slot_bytes(), stores);
        upload_through(&mut ring, &plan, stream, to, moved, fill, |_| Ok(()))?;
        ring.tuner.learn(bytes, stores, began.elapsed());
        Ok(())
    }

    pub(super) fn download_bytes<K: Kind>(
        &self,
        stream: &Stream,
        to: &mut [u8],
        from: View<'_, u8, K>,
        moved: &mut usize,
    ) -> Result<()> {
        self.router.check_context(stream)?;
        if self.router.prefers_driver::<K>(to.as_ptr(), to.len()) {
            return stream.download(to, from);
        }
        let ring = (self.router).ring_or_else(stream, moved, to.len(), |range, moved| {
            let part = from.slice(range.clone());
            stream
                .download(&mut to[range.clone()], part)
                .map(|()| *moved = range.end)
        })?;
        let Some(mut ring) = ring else {
            return Ok(());
        };
        let plan = Linear::new(*moved..to.len(), ring.slot_bytes());
        let to = Address::new(to.as_mut_ptr());
        ring.download(
            &plan,
            |chunk, slot| {
                let range = plan.chunk(chunk);
                stream.copy(slot.slice(..range.len()), from.slice(range))
            },
            |part, slot| {
                let (range, offset) = plan.part(part);
                // SAFETY: the part lies within its slot, which nothing writes now, and within the
                // slice, which is borrowed exclusively and of which no other part has these bytes.
                unsafe {
                    bulk::copy(
                        Stores::Bypassing,
                        to.at(range.start),
                        slot.add(offset),
                        range.len(),
                    )
                };
            },
            |chunk| *moved = plan.chunk(chunk).end,
        )
    }
}

/// Uploads the bytes of `to` that `plan` has, and counts them in `moved`. The crew calls `fill` with an
/// offset in `to` and the room for the bytes from there; the calling thread reports each chunk as `sent`.
pub(super) fn upload_through<K: Kind>(
    ring: &mut Ring,
    plan: &Linear,
    stream: &Stream,
    mut to: ViewMut<'_, u8, K>,
    moved: &mut usize,
    fill: impl Fn(usize, &mut [u8]) -> Result<()> + Sync,
    mut sent: impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    ring.upload(
        plan,
        |part, slot| {
            let (range, offset) = plan.part(part);
            // SAFETY: the part lies within its slot, and nothing else uses these bytes of it now.
            let staged = unsafe { std::slice::from_raw_parts_mut(slot.add(offset), range.len()) };
            fill(range.start, staged)
        },
        |chunk, slot| {
            let range = plan.chunk(chunk);
            stream.copy(
                to.reborrow().slice(range.clone()),
                slot.slice(..range.len()),
            )?;
            *moved = range.end;
            sent(range.end)
        },
    )
}

pub(super) fn check_lengths(to: usize, from: usize) -> Result<()> {
    if to == from {
        return Ok(());
    }
    let message =
        format!("the destination has {to} elements and the source {from}; slice the longer one");
    Err(Error::new(ErrorKind::LengthMismatch, message))
}

/// A large one comes from the system untouched, so the crew's threads share its page faults.
pub(super) fn zeroed_vec<T: Pod>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| {
        let message = format!("the host has no room for {len} elements; download in parts");
        Error::new(ErrorKind::OutOfMemory, message)
    })
}

/// Elements without size cannot be cast, and have no bytes.
pub(super) fn bytes_of<T: Pod>(values: &[T]) -> &[u8] {
    bytemuck::try_cast_slice(values).unwrap_or_default()
}

pub(super) fn bytes_of_mut<T: Pod>(values: &mut [T]) -> &mut [u8] {
    bytemuck::try_cast_slice_mut(values).unwrap_or_default()
}

#[cfg(all(test, feature = "sim"))]
mod tests {
    use super::super::{TransferOptions, tuner::Tuner};
    use super::*;
    use crate::{Driver, memory::device, sim::Simulator};

    /// Not every processor would choose them, and their uploads use only some of the ring.
    #[test]
    fn uploads_with_either_stores_follow_each_other_through_the_ring() -> Result<()> {
        const LONG: usize = (32 << 20) + 77;
        let simulator = Simulator::default();
        let stream = Driver::simulated(&simulator)?.device(0)?.stream()?;
        let transfer = Transfer::with_options(&stream, &TransferOptions::new().threads(2))?;
        transfer.router.ring(&stream)?.unwrap().tuner = Tuner::new(true);
        let source = Vec::from_iter(1..=251_u8).repeat(LONG / 250);
        let mut uploads = Vec::new();
        for (start, len) in [LONG, 3 << 20, LONG, 3 << 20].into_iter().enumerate() {
            let (source, mut buffer) = (&source[start..][..len], device::alloc(&stream, len)?);
            transfer.upload(&stream, &mut buffer, source)?;
            uploads.push((source, buffer));
        }
        for (source, buffer) in uploads {
            assert!(stream.to_vec(&buffer)? == source);
        }
        assert!(simulator.faults().is_empty());
        Ok(())
    }
}

//! Giving all the physical memory back for a while, and keeping the addresses.

use super::Central;
use crate::allocator::sub::position::{MIB, len};
use crate::allocator::sub::supply::{Mapped, Pages};
use crate::memory::virtual_memory::Contents;
use crate::memory::{Buffer, Kind, Pinned, Residency, ViewMut};
use crate::{Context, Error, ErrorKind, Result};
use std::collections::BTreeMap;
use std::ops::Range;

/// Pinned memory is taken in buffers of about this size, since one huge one may not be had.
const HOST_BUFFER: u64 = 256 * MIB;

type Pieces = [(Range<u64>, Option<Mapped>)];

/// The contents of a suspended allocator, and afterwards the pinned memory for the next time: pinning
/// and unpinning take many times as long as the copies.
#[derive(Default)]
pub(super) struct Saved {
    buffers: Vec<Buffer<u8, Pinned>>,
    /// The buffer and offset of each piece that was saved, by its start.
    places: BTreeMap<u64, (usize, usize)>,
}

impl Saved {
    /// Finds or makes room for each piece.
    fn arrange(&mut self, pieces: &Pieces, context: &Context) -> Result<()> {
        let mut left: u64 = pieces.iter().map(|(range, _)| len(range)).sum();
        let (mut buffer, mut offset) = (0, 0);
        for (range, _) in pieces {
            let size = len(range) as usize;
            while self
                .buffers
                .get(buffer)
                .is_some_and(|it| offset + size > it.len())
            {
                (buffer, offset) = (buffer + 1, 0);
            }
            if buffer == self.buffers.len() {
                let new = pinned_bytes(context, size.max(left.min(HOST_BUFFER) as usize));
                (self.buffers)
                    .push(new.map_err(|error| error.context("saving the contents to the host"))?);
            }
            self.places.insert(range.start, (buffer, offset));
            (offset, left) = (offset + size, left - size as u64);
        }
        Ok(())
    }

    fn of(&mut self, piece: &Range<u64>) -> Option<ViewMut<'_, u8, Pinned>> {
        let &(buffer, offset) = self.places.get(&piece.start)?;
        Some(self.buffers[buffer].slice_mut(offset..offset + len(piece) as usize))
    }
}

fn pinned_bytes(context: &Context, size: usize) -> Result<Buffer<u8, Pinned>> {
    #[cfg(feature = "transfer")]
    return crate::transfer::alloc_pinned(context, size);
    #[cfg(not(feature = "transfer"))]
    crate::memory::pinned::alloc(context, size)
}

impl<K: Kind> Central<K> {
    #[inline]
    pub(crate) fn is_suspended(&self) -> bool {
        self.residency.as_ref().is_some_and(Residency::is_suspended)
    }

    pub(crate) fn check_awake(&self) -> Result<()> {
        let message = "the sub-allocator is suspended; call `resume` first";
        match self.is_suspended() {
            true => Err(Error::new(ErrorKind::Suspended, message)),
            false => Ok(()),
        }
    }

    fn sleeper(&self) -> Result<(&Pages, &Residency, &Context)> {
        let (Some(pages), Some(residency)) = (&self.source.pages, &self.residency) else {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "only mapped memory can keep its addresses; use `SubAllocator::new` on a device with \
                 virtual memory, and a size limit of at least a page",
            ));
        };
        Ok((pages, residency, self.source.slabs.upstream.context()))
    }

    /// `gather` brings all free memory to the index.
    pub(crate) fn suspend(&self, contents: Contents, gather: impl Fn()) -> Result<()> {
        let (_, residency, context) = self.sleeper()?;
        let _switch = self.begin_switch();
        let was_awake = !residency.is_suspended();
        residency.suspend(context)?;
        let _turn = self.take_exclusive_turn();
        if was_awake {
            gather();
            let saved = self.trim().and_then(|()| self.save(contents, context));
            saved.inspect_err(|_| residency.resume())?;
        }
        self.with_pieces(|pieces| self.unmap_all(pieces))
    }

    fn save(&self, contents: Contents, context: &Context) -> Result<()> {
        let mut saved = std::mem::take(&mut self.lock().saved);
        saved.places.clear();
        if contents != Contents::Saved {
            return Ok(());
        }
        self.with_pieces(|pieces| {
            let stream = context.stream()?;
            saved.arrange(pieces, context)?;
            for (range, mapped) in pieces {
                if let (Some(to), Some(from)) = (saved.of(range), mapped) {
                    stream.copy(to, &from.mapping)?;
                }
            }
            stream.synchronize()
        })?;
        self.lock().saved = saved;
        Ok(())
    }

    /// Goes on past an error, so that as much as possible is given back.
    fn unmap_all(&self, pieces: &mut Pieces) -> Result<()> {
        let mut result = Ok(());
        for (range, piece) in pieces {
            match piece.take().map(Mapped::unmap) {
                Some(Ok(())) => self.ledger.release(len(range) as usize),
                Some(Err((mapped, error))) => (*piece, result) = (Some(mapped), Err(error)),
                None => {}
            }
        }
        result
    }

    pub(crate) fn resume(&self, gather: impl Fn()) -> Result<()> {
        let _switch = self.begin_switch();
        if !self.is_suspended() {
            return Ok(());
        }
        let _turn = self.take_exclusive_turn();
        let (pages, residency, context) = self.sleeper()?;
        gather();
        self.trim()?;
        let mut saved = std::mem::take(&mut self.lock().saved);
        let restored = self.with_pieces(|pieces| {
            let restored = self.restore(pages, pieces, &mut saved, context);
            restored.inspect_err(|_| drop(self.unmap_all(pieces)))
        });
        self.lock().saved = saved;
        restored
            .map_err(|error| error.context("resuming the sub-allocator, which stays suspended"))?;
        residency.resume();
        Ok(())
    }

    /// Each upload runs while the next piece is made.
    fn restore(
        &self,
        pages: &Pages,
        pieces: &mut Pieces,
        saved: &mut Saved,
        context: &Context,
    ) -> Result<()> {
        let stream = context.stream()?;
        for (range, piece) in pieces {
            if piece.is_none() {
                let map = || self.map_all(range.start, std::iter::once(pages.create(len(range))));
                *piece = self.ledger.acquire(len(range) as usize, map)?.pop();
            }
            if let (Some(to), Some(from)) = (piece, saved.of(range)) {
                stream.copy(&mut to.mapping, from)?;
            }
        }
        stream.synchronize()
    }

    /// Frees the pinned memory that the last suspension left, unless that still lasts.
    pub(crate) fn release_saved(&self) {
        let _departure = self.begin_departure();
        let saved = (!self.is_suspended()).then(|| std::mem::take(&mut self.lock().saved));
        drop(saved);
    }

    /// Lends all pieces that are no slabs, outside the lock. The caller has the exclusive turn.
    pub(super) fn with_pieces<R>(&self, use_them: impl FnOnce(&mut Pieces) -> R) -> R {
        let take = |(range, piece): (_, &mut Option<Mapped>)| (range, piece.take());
        let mut pieces = Vec::from_iter(self.lock().supply.mapped().map(take));
        let result = use_them(&mut pieces);
        for ((_, place), (_, piece)) in self.lock().supply.mapped().zip(pieces) {
            *place = piece;
        }
        result
    }
}

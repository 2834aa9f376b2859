//! Giving memory back: on request, when slabs are outgrown, and at the end.

use super::{Central, State};
use crate::allocator::log_quietly;
use crate::allocator::sub::OUTGROWN_KEPT;
use crate::allocator::sub::position::len;
use crate::allocator::sub::supply::Piece;
use crate::memory::Kind;
use crate::{Error, ErrorKind, Pending, Result};
use std::ops::Range;
use std::sync::PoisonError;

impl<K: Kind> Central<K> {
    /// Gives back each piece that is wholly free, after waiting for its work.
    pub(crate) fn trim(&self) -> Result<()> {
        let state = self.lock();
        let mut work = state.work_on_idle_pieces();
        let moved = state.left_behind.iter().flat_map(|(.., it)| it.fences());
        work.merge(&moved.copied().collect());
        drop(state);
        // The wait comes before the pieces are taken out, so other threads can still allocate from them. If a
        // context is lost, the pieces that it did not use can still be given back.
        match work.wait() {
            Err(error) if error.kind() != ErrorKind::ContextLost => return Err(error),
            _ => {}
        }
        let released = self.release(|state| state.idle_pieces(0).map(|(range, _)| range).collect());
        let mut state = self.lock();
        let empty = state.supply.take_unused_addresses();
        for (range, segment) in &empty {
            state.unused[segment.zone].remove(range);
        }
        drop((state, empty));
        released
    }

    /// Whether a trim can do what moving pieces cannot, after growth was refused with `refusal`.
    pub(crate) fn trim_may_help(&self, refusal: Option<&Error>) -> bool {
        !self.has_pages()
            || refusal.is_some_and(|error| error.kind() == ErrorKind::OutOfAddressSpace)
            || self.lock().supply.has_slabs()
    }

    /// Gives back the idle slabs that are too small for a request of `size`, if they come to much.
    pub(super) fn release_outgrown(&self, size: u64) -> Result<()> {
        self.release(|state| {
            let outgrown = (state.idle_pieces(0))
                .filter(|(range, piece)| matches!(piece, Piece::Slab(_)) && len(range) < size)
                .map(|(range, _)| range);
            let (mut ready, busy): (Vec<_>, Vec<_>) =
                outgrown.partition(|range| state.work_in(range).has_passed());
            let bytes = |slabs: &[Range<u64>]| slabs.iter().map(len).sum::<u64>();
            if bytes(&busy) > size + OUTGROWN_KEPT {
                ready.extend(busy);
            }
            if bytes(&ready) > OUTGROWN_KEPT {
                ready
            } else {
                Vec::new()
            }
        })
    }

    /// Gives back the idle pieces that `choose` names. One that cannot be given back stays usable.
    fn release(&self, choose: impl FnOnce(&State) -> Vec<Range<u64>>) -> Result<()> {
        let _departure = self.begin_departure();
        let mut state = self.lock();
        let chosen = choose(&state);
        let leaving = Vec::from_iter(chosen.into_iter().map(|range| {
            let pending = state.extract(&range);
            (state.supply.take_piece(&range), range, pending)
        }));
        drop(state);
        // An old mapping would keep the memory of its piece.
        let mut result = self.end_left_behind(|pending| pending.wait().map(|()| true));
        let changes = u64::from(!leaving.is_empty());
        for (piece, range, pending) in leaving {
            let released = self.release_piece(piece, &pending);
            let mut state = self.lock();
            match released {
                Ok(bytes) => {
                    self.ledger.release(bytes);
                    state.vacate(range);
                }
                Err((piece, error)) => {
                    state.supply.add_piece(range.clone(), piece);
                    state.insert(range, &pending);
                    result = Err(error);
                }
            }
        }
        self.lock().transit.changes += changes;
        result
    }

    /// Returns the bytes that were held for it.
    fn release_piece(&self, piece: Piece, pending: &Pending) -> Result<usize, (Piece, Error)> {
        match piece {
            Piece::Mapped(None) => Ok(0),
            Piece::Mapped(Some(mapped)) => {
                let bytes = mapped.memory.size_bytes();
                let unmapped = match pending.wait() {
                    Ok(()) => mapped.unmap(),
                    Err(error) => Err((mapped, error)),
                };
                (unmapped.map(|()| bytes))
                    .map_err(|(mapped, error)| (Piece::Mapped(Some(mapped)), error))
            }
            // SAFETY: no part of the slab is in use, and `pending` is the work of all its parts.
            Piece::Slab(slab) => match unsafe { self.source.slabs.release(&slab, pending.clone()) }
            {
                Ok(()) => Ok(slab.size()),
                Err(error) => Err((Piece::Slab(slab), error)),
            },
        }
    }

    /// Ends the old mappings whose work is over, without waiting.
    pub(super) fn unmap_left_behind(&self) {
        // After an error the mapping stays listed, and a trim reports it.
        let _ = self.end_left_behind(Pending::is_done);
    }

    /// Ends old mappings, oldest first, for as long as `is_over` says so of their work.
    pub(super) fn end_left_behind(&self, is_over: impl Fn(&Pending) -> Result<bool>) -> Result<()> {
        loop {
            let Some((range, mapped, pending)) = self.lock().left_behind.pop_front() else {
                return Ok(());
            };
            let (mapped, outcome) = match is_over(&pending) {
                Ok(true) => match mapped.unmap() {
                    Ok(()) => {
                        self.lock().vacate(range);
                        continue;
                    }
                    Err((mapped, error)) => (mapped, Err(error)),
                },
                other => (mapped, other.map(drop)),
            };
            self.lock().left_behind.push_front((range, mapped, pending));
            return outcome;
        }
    }
}

impl<K: Kind> Drop for Central<K> {
    fn drop(&mut self) {
        // In a forked child the lock cannot be stuck: a thread that held it at the fork also held a handle to
        // the allocator, which would have prevented this drop.
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        for (_, mapped, pending) in state.left_behind.drain(..) {
            mapped.abandon(&pending);
        }
        for range in Vec::from_iter(state.idle_pieces(0).map(|(range, _)| range)) {
            let pending = state.work_in(&range);
            match state.supply.take_piece(&range) {
                // SAFETY: no part of the slab is in use, and `pending` is the work of all its parts.
                Piece::Slab(slab) => unsafe { self.source.slabs.abandon(slab, pending) },
                Piece::Mapped(Some(mapped)) => mapped.abandon(&pending),
                Piece::Mapped(None) => {}
            }
        }
        // Nothing says what work uses a block that never came back.
        if !state.supply.is_empty() {
            std::mem::forget((
                std::mem::take(&mut state.supply),
                self.source.slabs.upstream.clone(),
            ));
            log_quietly!(
                log::Level::Error,
                "leaking a sub-allocator's memory, as some blocks were never deallocated"
            );
        }
    }
}

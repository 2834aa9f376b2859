//! The backing of a growable buffer: one mapping for each growth.

use crate::memory::Residency;
use crate::memory::virtual_memory::Reservation;
use crate::memory::virtual_memory::mapped::Mapped;
use crate::sync::{Mutex, lock};
use crate::track::Backing;
use crate::{Context, Pending, Result};

pub(super) struct Pieces {
    /// Adjacent, from the start of the reservation on.
    pub(super) mapped: Mutex<Vec<Mapped>>,
    pub(super) reservation: Reservation,
    pub(super) residency: Residency,
}

impl Pieces {
    pub(super) fn mapped_bytes(&self) -> usize {
        lock(&self.mapped).iter().map(|piece| piece.size).sum()
    }

    /// Unmaps the pieces that start at or after `address`.
    ///
    /// # Safety
    ///
    /// Nothing may use them, now or later.
    pub(super) unsafe fn unmap_from(&self, address: u64) -> Result<()> {
        let take_last = || lock(&self.mapped).pop_if(|piece| piece.address >= address);
        while let Some(piece) = take_last() {
            // SAFETY: the caller's promise, and the piece is dropped on success.
            if let Err(error) = unsafe { piece.unmap() } {
                lock(&self.mapped).push(piece);
                return Err(error);
            }
        }
        Ok(())
    }
}

impl Backing for Pieces {
    fn context(&self) -> &Context {
        self.reservation.context()
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        pending.wait()?;
        // SAFETY: all use is over.
        unsafe { self.unmap_from(0) }
    }

    fn seams(&self) -> Vec<u64> {
        lock(&self.mapped)
            .iter()
            .map(|piece| piece.address)
            .collect()
    }
}

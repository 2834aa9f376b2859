//! Giving a growable buffer's memory back for a while.

use super::{AccessRights, GrowableBuffer};
use crate::memory::{Block, Buffer, Foreign, Kind, Pinned, pinned};
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};
use bytemuck::Pod;

/// What becomes of the bytes of memory that is suspended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Contents {
    /// They are copied to pinned host memory, and back on resuming.
    Saved,
    /// They are unspecified after resuming.
    Dropped,
}

/// What a suspended buffer needs in order to resume.
pub(super) struct Asleep {
    /// Where each mapping ended, from the start of the buffer.
    ends: Vec<usize>,
    saved: Option<Buffer<u8, Pinned>>,
}

impl<T: Pod> GrowableBuffer<T> {
    /// Gives the memory back, and keeps the addresses. Graphs that use the buffer stay valid, but using
    /// or resizing it gives [`Suspended`](ErrorKind::Suspended) until [`resume`](Self::resume).
    ///
    /// It **blocks** until all work of the context is complete. If the contents cannot be saved, nothing
    /// changes. It does nothing to a buffer that is suspended already.
    ///
    /// It fails as [`Residency::suspend`](crate::memory::Residency::suspend) does. Saving gives
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) if the host has no room, and
    /// [`Unreachable`](ErrorKind::Unreachable) if the device may not write the buffer.
    ///
    /// ```
    /// use cudamem::memory::virtual_memory::{Contents, GrowableBuffer, PhysicalOptions};
    ///
    /// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
    /// let mut cache = GrowableBuffer::<f32>::new(&stream, 1 << 28, &PhysicalOptions::new())?;
    /// cache.grow_to(1 << 20)?;
    /// cache.suspend(Contents::Dropped)?;
    /// assert_eq!(cache.mapped_bytes(), 0);
    /// cache.resume()?;
    /// stream.fill(&mut cache, 0.0)?;
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    #[doc(alias = "sleep")]
    pub fn suspend(&mut self, contents: Contents) -> Result<()> {
        let (context, start) = (self.context().clone(), self.as_raw());
        self.pieces().residency.suspend(&context)?;
        if self.asleep.is_none() {
            let saved = (contents == Contents::Saved)
                .then(|| self.save())
                .transpose();
            let saved = saved.inspect_err(|_| self.pieces().residency.resume())?;
            let end = |piece: &super::Mapped| (piece.address - start) as usize + piece.size;
            let ends = lock(&self.pieces().mapped).iter().map(end).collect();
            self.asleep = Some(Box::new(Asleep { ends, saved }));
        }
        self.unmap_all()
    }

    /// Maps memory behind the buffer again, and waits until saved contents are back.
    ///
    /// After an error, such as [`OutOfMemory`](ErrorKind::OutOfMemory), it is still suspended and has
    /// lost nothing, so it can be tried again. It does nothing to a buffer that is not suspended.
    #[doc(alias = "wake")]
    pub fn resume(&mut self) -> Result<()> {
        self.context().driver().check_usable()?;
        let Some(asleep) = self.asleep.take() else {
            return Ok(());
        };
        if let Err(error) = self.restore(&asleep) {
            self.asleep = Some(asleep);
            // If this fails too, the next `resume` reuses the pieces that are still mapped.
            let _ = self.unmap_all();
            return Err(error.context("resuming the buffer, which stays suspended"));
        }
        self.pieces().residency.resume();
        Ok(())
    }

    /// Whether it is between [`suspend`](Self::suspend) and [`resume`](Self::resume).
    pub fn is_suspended(&self) -> bool {
        self.asleep.is_some()
    }

    fn save(&self) -> Result<Buffer<u8, Pinned>> {
        if self.rights[0].1 != AccessRights::ReadWrite {
            let message = "the contents could not be put back, as the device may not write them; allow that first";
            return Err(Error::new(ErrorKind::Unreachable, message));
        }
        let mut saved = pinned::alloc(self.context(), self.size_bytes())?;
        let (stream, elements) = (self.context().stream()?, self.past_the_gate()?);
        stream.copy(&mut saved, &elements)?;
        stream.synchronize().map(|()| saved)
    }

    fn restore(&mut self, asleep: &Asleep) -> Result<()> {
        for &end in &asleep.ends {
            if end > self.mapped_bytes {
                self.map_more(end - self.mapped_bytes)?;
            }
        }
        let Some(saved) = &asleep.saved else {
            return Ok(());
        };
        let (stream, mut elements) = (self.context().stream()?, self.past_the_gate()?);
        stream.copy(&mut elements, saved)?;
        stream.synchronize()
    }

    /// The elements as a borrow that the suspension does not refuse, for saving and restoring them. Dropping
    /// the result waits for the work on it.
    fn past_the_gate(&self) -> Result<Foreign<u8>> {
        let block = Block::new(self.as_raw(), self.size_bytes());
        // SAFETY: the callers have the bytes mapped, and all other work on them is complete or refused.
        unsafe { Foreign::from_raw(self.context(), block, self.size_bytes()) }
    }

    fn unmap_all(&mut self) -> Result<()> {
        // SAFETY: the buffer is suspended, so its work is complete and no more is queued.
        let unmapped = unsafe { self.pieces().unmap_from(0) };
        self.mapped_bytes = self.pieces().mapped_bytes();
        unmapped
    }
}

impl<T: Pod, K: Kind> GrowableBuffer<T, K> {
    pub(super) fn check_awake(&self) -> Result<()> {
        self.context().driver().check_usable()?;
        match self.asleep {
            Some(_) => Err(Error::new(
                ErrorKind::Suspended,
                "the buffer is suspended; call `resume` first",
            )),
            None => Ok(()),
        }
    }
}

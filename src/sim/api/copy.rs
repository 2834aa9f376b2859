//! Linear copies.

use super::stream::LEGACY;
use crate::sim::prelude::*;

/// An upload of this much pageable memory does not fit the driver's staging buffer, so it waits for
/// the stream.
const STAGING_LIMIT: usize = 4 << 20;

pub(crate) struct LinearCopy {
    pub destination: Region,
    pub source: Region,
}

impl Operation for LinearCopy {
    fn name(&self) -> &'static str {
        "a copy"
    }

    fn accesses(&self) -> Vec<Access> {
        [self.source.accesses(false), self.destination.accesses(true)].concat()
    }

    fn remapped(&self, state: &State) -> Option<Arc<dyn Operation>> {
        Some(Arc::new(Self {
            destination: self.destination.remapped(state),
            source: self.source.remapped(state),
        }))
    }

    fn run(&self, _call: &mut Call<'_>, _point: &Point) -> Progress {
        self.destination.copy_from(&self.source);
        Progress::Done
    }
}

/// One side of a copy, as the caller gave it.
#[derive(Clone, Copy)]
pub(crate) enum Side {
    /// Must be memory that the driver knows.
    Device(u64),
    /// Is pageable memory unless the driver knows its first byte.
    Any(u64),
}

impl State {
    /// Resolves one side of a copy. Pageable memory is replaced by an empty staging buffer, and its
    /// address is returned too.
    pub fn copy_side(
        &mut self,
        side: Side,
        bytes: usize,
        writes: bool,
    ) -> Outcome<(Region, Option<u64>)> {
        let (Side::Device(address) | Side::Any(address)) = side;
        let unknown = self.memory.find(address).is_none() && !self.memory.was_freed(address);
        if matches!(side, Side::Any(_)) && unknown && address != 0 {
            return Ok((Region::staging(bytes)?, Some(address)));
        }
        let region = self.region(address, bytes, "a copy")?;
        require(region.can_copy(writes))?;
        // The driver finds a second mapping only through the current context.
        require(region.spans.len() == 1 || self.threads.context().is_some())?;
        Ok((region, None))
    }
}

impl Call<'_> {
    /// Without a stream, this is the synchronous form.
    pub fn copy(
        &mut self,
        destination: Side,
        source: Side,
        bytes: usize,
        stream: Option<Id>,
    ) -> Outcome {
        let synchronous = stream.is_none();
        let stream = self.stream(stream.unwrap_or(LEGACY))?;
        if bytes == 0 {
            return Ok(());
        }
        let (destination, pageable_destination) = self.copy_side(destination, bytes, true)?;
        let (source, pageable_source) = self.copy_side(source, bytes, false)?;
        let sides = [destination.allocation(), source.allocation()];
        let blocks = pageable_destination.is_some()
            || sides.iter().all(|side| side.is_host())
            || synchronous && sides.iter().any(|side| side.home() == Home::Host);
        if let Some(address) = pageable_source {
            if blocks || bytes >= STAGING_LIMIT {
                self.wait_for_stream(stream)?;
            }
            // SAFETY: the caller of the copy vouches for its pageable source.
            unsafe { source.write_from(handle::<u8>(address)) };
        }
        self.submit(
            stream,
            Arc::new(LinearCopy {
                destination: destination.clone(),
                source,
            }),
        )?;
        if blocks {
            self.wait_for_stream(stream)?;
        }
        if let Some(address) = pageable_destination {
            // SAFETY: the caller of the copy vouches for its pageable destination.
            unsafe { destination.read_into(handle(address)) };
        }
        Ok(())
    }

    pub fn memcpy(&mut self, to: u64, from: u64, bytes: usize) -> Outcome {
        self.copy(Side::Any(to), Side::Any(from), bytes, None)
    }

    pub fn memcpy_async(&mut self, to: u64, from: u64, bytes: usize, stream: Id) -> Outcome {
        self.copy(Side::Any(to), Side::Any(from), bytes, Some(stream))
    }

    pub fn memcpy_htod(&mut self, to: u64, from: u64, bytes: usize) -> Outcome {
        self.copy(Side::Device(to), Side::Any(from), bytes, None)
    }

    pub fn memcpy_htod_async(&mut self, to: u64, from: u64, bytes: usize, stream: Id) -> Outcome {
        self.copy(Side::Device(to), Side::Any(from), bytes, Some(stream))
    }

    pub fn memcpy_dtoh(&mut self, to: u64, from: u64, bytes: usize) -> Outcome {
        self.copy(Side::Any(to), Side::Device(from), bytes, None)
    }

    pub fn memcpy_dtoh_async(&mut self, to: u64, from: u64, bytes: usize, stream: Id) -> Outcome {
        self.copy(Side::Any(to), Side::Device(from), bytes, Some(stream))
    }

    pub fn memcpy_dtod(&mut self, to: u64, from: u64, bytes: usize) -> Outcome {
        self.copy(Side::Device(to), Side::Device(from), bytes, None)
    }

    pub fn memcpy_dtod_async(&mut self, to: u64, from: u64, bytes: usize, stream: Id) -> Outcome {
        self.copy(Side::Device(to), Side::Device(from), bytes, Some(stream))
    }
}

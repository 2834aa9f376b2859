//! The bytes of simulated memory.

use crate::sim::prelude::*;
use std::any::Any;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Acquire};

/// What new memory holds. It is large as an integer, and unlike any sensible float or pointer.
const POISON: [u8; 4] = [0xDB; 4];
/// How many bytes at the start of host-visible memory are poisoned. The host reads such memory
/// directly, so poison cannot wait for the first read, and writing all of it would be slow.
const EAGER_POISON: usize = 1 << 20;
/// A fill of device memory of at least this size is only noted, and written out when it is read.
const DEFERRED_FILL: usize = 1 << 16;

/// Physical memory. Two addresses of the same bytes share one, so races between them are seen.
pub(crate) struct Backing {
    address: u64,
    bytes: usize,
    owner: Box<dyn Any + Send + Sync>,
    /// Fills that have not been written out yet; `None` if others can see the bytes directly.
    deferred: Mutex<Option<RangeMap<[u8; 4]>>>,
    /// What its pages show, once they have been shared.
    file: Mutex<Option<PublicFile>>,
    pub history: Mutex<History>,
}

impl Backing {
    /// Memory that reads as poison until written. The caller poisons memory that the host can see.
    pub fn new(bytes: usize, host_visible: bool) -> Outcome<Arc<Self>> {
        let pages = Pages::new(bytes)?;
        // SAFETY: the pages are that long, and are mapped until dropped.
        let backing = unsafe { Self::foreign(pages.address(), bytes, pages) };
        if !host_visible {
            *lock(&backing.deferred) = Some(RangeMap::default());
            backing.poison(0..bytes);
        }
        Ok(backing)
    }

    /// Memory that lies elsewhere.
    ///
    /// # Safety
    ///
    /// The range must be valid for each read and write made through the result, which keeps `owner`.
    pub unsafe fn foreign(address: u64, bytes: usize, owner: impl Any + Send + Sync) -> Arc<Self> {
        Arc::new(Self {
            address,
            bytes,
            owner: Box::new(owner),
            deferred: Mutex::default(),
            file: Mutex::default(),
            history: Mutex::default(),
        })
    }

    /// Where the bytes are in this process.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gives the memory back to the system, though something may still hold on to its addresses.
    pub fn discard(&self) {
        *lock(&self.file) = None;
        if let Some(pages) = self.owner.downcast_ref::<Pages>() {
            pages.discard();
        }
    }

    /// Moves the bytes of a heap's chunk into a file that other processes can map, at the same
    /// addresses. The first time, the host must not be using them.
    pub fn share(&self) -> Outcome<Ticket> {
        let mut shared = lock(&self.file);
        if let Some(file) = &*shared {
            return Ok(file.ticket());
        }
        require(self.owner.is::<Pages>())?;
        let file = PublicFile::create("chunk", self.bytes)?;
        let (from, to) = (self.readable(0..self.bytes), file.map()?);
        // SAFETY: both are that long, and `to` is new.
        unsafe { handle::<u8>(to.address()).copy_from_nonoverlapping(from, self.bytes) };
        // SAFETY: the pages are our own, and the file now has their contents.
        unsafe { file.file.show_at(self.address, self.bytes) }?;
        *lock(&self.deferred) = None;
        Ok(shared.insert(file).ticket())
    }

    fn pointer(&self, range: &Range<usize>) -> *mut u8 {
        assert!(range.start <= range.end && range.end <= self.bytes);
        handle(self.address + range.start as u64)
    }

    /// A pointer through which `range` can be read, or partly written.
    pub fn readable(&self, range: Range<usize>) -> *mut u8 {
        if let Some(deferred) = &mut *lock(&self.deferred) {
            for (part, pattern) in deferred.parts(range.clone()) {
                if let Some(pattern) = pattern {
                    self.write_pattern(part, pattern);
                }
            }
            deferred.remove(range.clone());
        }
        self.pointer(&range)
    }

    /// A pointer through which all of `range` is about to be written.
    pub fn writable(&self, range: Range<usize>) -> *mut u8 {
        if let Some(deferred) = &mut *lock(&self.deferred) {
            deferred.remove(range.clone());
        }
        self.pointer(&range)
    }

    /// Sets each byte to the one of `pattern` at its offset modulo four.
    pub fn fill(&self, range: Range<usize>, pattern: [u8; 4]) {
        match &mut *lock(&self.deferred) {
            Some(deferred) if range.len() >= DEFERRED_FILL => {
                return deferred.insert(range, pattern);
            }
            Some(deferred) => deferred.remove(range.clone()),
            None => {}
        }
        self.write_pattern(range, pattern);
    }

    pub fn poison(&self, range: Range<usize>) {
        match &mut *lock(&self.deferred) {
            Some(deferred) => deferred.insert(range, POISON),
            None => self.write_pattern(
                range.start..range.end.min(range.start + EAGER_POISON),
                POISON,
            ),
        }
    }

    /// Poisons all of `range`, whatever that costs.
    pub fn poison_all(&self, range: Range<usize>) {
        self.fill(range, POISON);
    }

    fn write_pattern(&self, range: Range<usize>, mut pattern: [u8; 4]) {
        let (start, length) = (self.pointer(&range), range.len());
        pattern.rotate_left(range.start % 4);
        let mut written = length.min(4);
        // SAFETY: `pointer` checked the range.
        unsafe { start.copy_from_nonoverlapping(pattern.as_ptr(), written) };
        while written < length {
            let count = written.min(length - written);
            // SAFETY: both parts lie in the range, and the first ends before the second.
            unsafe { start.add(written).copy_from_nonoverlapping(start, count) };
            written += count;
        }
    }

    /// Reads a flag that a host thread may be storing to atomically.
    pub fn load(&self, offset: usize, into: &mut [u8]) {
        let start = self.readable(offset..offset + into.len());
        if into.len() == 8 && start.addr().is_multiple_of(8) {
            // SAFETY: in bounds and aligned.
            let value = unsafe { AtomicU64::from_ptr(start.cast()) }.load(Acquire);
            into.copy_from_slice(&value.to_ne_bytes());
        } else if into.len() == 4 && start.addr().is_multiple_of(4) {
            // SAFETY: in bounds and aligned.
            let value = unsafe { AtomicU32::from_ptr(start.cast()) }.load(Acquire);
            into.copy_from_slice(&value.to_ne_bytes());
        } else {
            for (index, byte) in into.iter_mut().enumerate() {
                // SAFETY: in bounds.
                *byte = unsafe { AtomicU8::from_ptr(start.add(index)) }.load(Acquire);
            }
        }
    }
}

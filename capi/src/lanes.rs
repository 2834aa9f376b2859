//! What the allocator knows of each stream handle, found without a lock.

use cudamem::sys::CUstream;
use cudamem::{BorrowedStream, Context, Fence, LentStream, Result, Stream};
use std::sync::{Mutex, OnceLock};

const LEGACY: usize = 1;
const PER_THREAD: usize = 2;
const BUCKETS: usize = 256;

/// The streams that have had one handle, one after another.
pub(crate) enum Lane {
    Lasting(BorrowedStream),
    Lent(LentStream),
}

impl Lane {
    /// Everything queued so far. It does not touch the handle.
    #[inline]
    pub(crate) fn fence(&self) -> Fence {
        match self {
            Self::Lasting(stream) => stream.fence(),
            Self::Lent(stream) => stream.fence(),
        }
    }
}

type Link = OnceLock<Box<Entry>>;

struct Entry {
    key: usize,
    lane: Lane,
    next: Link,
}

/// Lanes are never removed. The driver reuses handles, so they stay few.
pub(crate) struct Lanes {
    buckets: [Link; BUCKETS],
    adding: Mutex<()>,
    lasting: bool,
}

impl Lanes {
    pub(crate) fn new(lasting: bool) -> Self {
        Self {
            buckets: [const { OnceLock::new() }; BUCKETS],
            adding: Mutex::new(()),
            lasting,
        }
    }

    /// The lane of `raw`, and its stream.
    ///
    /// # Safety
    ///
    /// `raw` must be alive, with no capture beginning, while this thread uses that stream. If the
    /// streams are lasting, it must outlive `self`. `context` must always be the same one.
    #[inline]
    pub(crate) unsafe fn enter(
        &self,
        context: &Context,
        raw: CUstream,
    ) -> Result<(&Lane, &Stream)> {
        let lane = match self.find(key_of(raw)) {
            Ok(lane) => lane,
            // SAFETY: the caller's promise.
            Err(_) => unsafe { self.add(context, raw, self.lasting) }?,
        };
        let stream = match lane {
            Lane::Lasting(stream) => stream,
            // SAFETY: the caller's promise. No other live thread has this per-thread key.
            Lane::Lent(stream) => unsafe { stream.lend() }?,
        };
        Ok((lane, stream))
    }

    /// Treats this one stream as lasting, unless its handle is known already.
    ///
    /// # Safety
    ///
    /// `raw` must outlive `self`. `context` must always be the same one.
    #[inline]
    pub(crate) unsafe fn note_lasting(&self, context: &Context, raw: CUstream) -> Result<()> {
        match self.find(key_of(raw)) {
            Ok(_) => Ok(()),
            // SAFETY: the caller's promise.
            Err(_) => unsafe { self.add(context, raw, true) }.map(drop),
        }
    }

    /// The lane of `key`, or else the end of its chain.
    #[inline]
    fn find(&self, key: usize) -> Result<&Lane, &Link> {
        let mut link = &self.buckets[crate::blocks::scramble(key as u64) as usize % BUCKETS];
        while let Some(entry) = link.get() {
            if entry.key == key {
                return Ok(&entry.lane);
            }
            link = &entry.next;
        }
        Err(link)
    }

    /// # Safety
    ///
    /// As for [`enter`](Self::enter).
    #[cold]
    unsafe fn add(&self, context: &Context, raw: CUstream, lasting: bool) -> Result<&Lane> {
        context.driver().check_usable()?;
        let (key, _adding) = (key_of(raw), crate::lock(&self.adding));
        let link = match self.find(key) {
            Ok(lane) => return Ok(lane),
            Err(link) => link,
        };
        // SAFETY: the caller's promise; the legacy stream lives as long as the context.
        let lane = unsafe {
            match key == LEGACY || (lasting && raw.addr() != PER_THREAD) {
                true => Lane::Lasting(BorrowedStream::from_raw(context, raw)?),
                false => Lane::Lent(LentStream::new(context, raw)?),
            }
        };
        let next = Link::new();
        Ok(&link
            .get_or_init(|| Box::new(Entry { key, lane, next }))
            .lane)
    }
}

#[inline]
pub(crate) fn key_of(raw: CUstream) -> usize {
    thread_local!(static PLACE: u16 = const { 0 });
    match raw.addr() {
        0 => LEGACY,
        // Like a handle, this address is unique among the living and is then reused. Being odd, it is no handle.
        PER_THREAD => PLACE.with(|place| std::ptr::from_ref(place).addr() | 1),
        handle => handle,
    }
}

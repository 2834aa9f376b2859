//! Memory that is allocated in a capture, and the token that orders it with the graphs of its pool.
//!
//! Such memory may share its bytes with temporaries of those graphs, so no graph claims it. Each launch
//! writes the pool's *token* instead, a record without memory, and each use from outside reads that.

use super::{Backing, Extent, MemoryFlags, Record, RecordRef, Region};
use crate::stream::Recording;
use crate::sync::{Mutex, lock};
use crate::{Context, Error, ErrorKind, Pending, Result};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

/// The backing of a token.
pub(super) struct Token {
    context: Context,
    /// The end of each live buffer of the pool, by its address.
    buffers: Mutex<BTreeMap<u64, u64>>,
}

impl Token {
    pub(super) fn buffers(&self) -> Vec<Range<u64>> {
        Vec::from_iter(lock(&self.buffers).iter().map(|(&start, &end)| start..end))
    }
}

impl Backing for Token {
    fn context(&self) -> &Context {
        &self.context
    }

    unsafe fn release(&mut self, _: Pending) -> Result<()> {
        Ok(())
    }
}

impl RecordRef {
    pub(crate) fn new_token(context: &Context) -> Self {
        let extent = Extent {
            size: 1,
            ..Extent::default()
        };
        let token = Token {
            context: context.clone(),
            buffers: Mutex::default(),
        };
        // SAFETY: no view is ever made of it.
        unsafe { Self::new(extent, &Pending::new(), token) }
    }
}

/// Where and how some memory was allocated in a capture.
pub(crate) struct Birth {
    capture: Weak<Recording>,
    /// None for memory of the driver's allocation nodes, which exists only within their graph.
    token: Option<RecordRef>,
    addresses: Range<u64>,
}

impl Birth {
    pub(crate) fn new(
        capture: &Arc<Recording>,
        token: Option<&RecordRef>,
        addresses: Range<u64>,
    ) -> Self {
        if let Some(token) = token.and_then(|token| token.backing::<Token>()) {
            let _no_replay = super::loans::turn();
            lock(&token.buffers).insert(addresses.start, addresses.end);
        }
        Self {
            capture: Arc::downgrade(capture),
            token: token.cloned(),
            addresses,
        }
    }

    pub(crate) fn is_in(&self, capture: &Recording) -> bool {
        std::ptr::eq(self.capture.as_ptr(), capture)
    }

    /// What a use outside the memory's own capture must read too. It fails if there can be none.
    pub(crate) fn token(&self) -> Result<Region<'_>> {
        let Some(token) = &self.token else {
            return Err(Error::new(
                ErrorKind::Unreachable,
                "`async_ops` allocated this memory in a capture, so it exists only inside that graph; \
                 copy it to another buffer there",
            ));
        };
        if (self.capture.upgrade()).is_some_and(|capture| capture.is_ours_and_open()) {
            return Err(Error::new(
                ErrorKind::Capture,
                "this memory was allocated in a capture that is still under way, so only that can use \
                 it; finish the capture and launch its graph first",
            ));
        }
        Ok(Region::new(token, 0, 1))
    }

    /// Frees the memory through `free`, which gets `work` from outside and that of the capture.
    pub(crate) fn end(
        &self,
        mut work: Pending,
        free: impl FnOnce(Pending) -> Result<()>,
    ) -> Result<()> {
        // A later capture may give the bytes to another buffer, whose uses only read the token.
        if let Some(token) = self.token.as_ref().filter(|_| !work.has_passed()) {
            token.add_pending(&work);
        }
        if let Some(capture) = self.capture.upgrade() {
            work.merge(&capture.work_on(self.addresses.clone()));
        }
        // Once it is free, another buffer may get the address.
        let token = (self.token.as_ref()).and_then(|token| token.backing::<Token>());
        let Range { start, end } = self.addresses;
        token.inspect(|token| _ = lock(&token.buffers).remove(&start));
        free(work).inspect_err(|_| _ = token.map(|it| lock(&it.buffers).insert(start, end)))
    }
}

impl Record {
    #[inline]
    pub(crate) fn birth(&self) -> Option<&Birth> {
        (self.extent.flags.contains(MemoryFlags::BORN_IN_CAPTURE))
            .then(|| self.backing.birth())
            .flatten()
    }

    /// The launches that may overwrite the memory, if it is of a graph pool.
    pub(super) fn launches_of_pool(&self) -> Result<Pending> {
        let Some(birth) = self.birth() else {
            return Ok(Pending::new());
        };
        birth.token()?.memory.conflicts_with_host(&(0..1), false)
    }

    /// Fails for memory that was allocated in a capture, which cannot `become_what`.
    pub(crate) fn check_not_born_in_capture(&self, become_what: &str) -> Result<()> {
        match self.birth() {
            None => Ok(()),
            Some(_) => Err(Error::new(
                ErrorKind::Unsupported,
                format_args!(
                    "memory that was allocated in a capture is ordered with its graphs, so it cannot \
                     become {become_what}; copy it, or allocate it before the capture"
                ),
            )),
        }
    }
}

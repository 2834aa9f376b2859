//! Parts: records of their own for ranges of one allocation, which is freed after the last of them.

use super::access_log::Use;
use super::{Backing, Birth, Extent, MemoryFlags, RecordRef, User};
use crate::{Context, Error, ErrorKind, Pending, Result, Stream};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// The backing of a part.
pub(super) struct Part {
    /// The allocation's record, which is never that of another part. Only its free still needs its log.
    pub(super) whole: RecordRef,
}

/// Makes parts of a record that nothing else holds.
pub(crate) struct Cutter(RecordRef);

impl Cutter {
    /// Holds `memory`, whose owner must give it up without using it again.
    pub(crate) fn new(memory: &mut RecordRef) -> Result<Self> {
        // A graph's later launches would be ordered with the old record, and not with the parts.
        memory.check_sole()?;
        if memory.moves_between_host_and_gpu() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "without concurrent managed access, an allocation moves between the host and the GPU as \
                 a whole, so it cannot be cut; allocate each part",
            ));
        }
        memory.zero_all_discarded()?;
        Ok(Self(memory.clone()))
    }

    pub(crate) fn memory(&self) -> &RecordRef {
        &self.0
    }

    /// A record for `range`, with the uses that those bytes have.
    ///
    /// # Safety
    ///
    /// `range` must lie within the memory, and overlap no other part of it.
    pub(crate) unsafe fn cut(&self, range: Range<usize>) -> RecordRef {
        let (memory, old) = (&self.0, self.0.extent());
        let mut extent = Extent {
            address: old.address + range.start as u64,
            host: if old.host == 0 {
                0
            } else {
                old.host + range.start
            },
            size: range.len(),
            flags: old.flags - MemoryFlags::ATTACHABLE,
            gate: old.gate,
        };
        if memory.exported.load(Relaxed) {
            extent.flags |= MemoryFlags::NO_SLICES;
        }
        let whole = memory.whole().clone();
        // SAFETY: the whole keeps the range valid, and the part gets its earlier uses below.
        let part = unsafe { RecordRef::new(extent, &Pending::new(), Part { whole }) };
        let mut uses = Vec::new();
        if !range.is_empty() {
            memory.change_log(|log| log.visit_conflicts(&range, true, |entry| uses.push(entry)));
        }
        part.change_log(|log| {
            for entry in uses {
                let [start, end] = [entry.range.start, entry.range.end]
                    .map(|at| at.clamp(range.start, range.end) - range.start);
                log.stamp(Use {
                    range: start..end,
                    ..entry
                });
            }
        });
        part
    }
}

impl Part {
    /// Leaves the part's work to the whole, and frees that now if no other part remains.
    ///
    /// # Safety
    ///
    /// As for [`Backing::release`].
    unsafe fn leave(&mut self, pending: &Pending, stream: Option<&Stream>) -> Result<()> {
        for &fence in pending.fences() {
            self.whole.stamp(0..1, false, fence, User::Outside);
        }
        match self.whole.is_sole() {
            // SAFETY: this was the last part, and is only dropped after success.
            true => unsafe { self.whole.release(stream) },
            false => Ok(()),
        }
    }
}

impl Backing for Part {
    fn context(&self) -> &Context {
        self.whole.context()
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.leave(&pending, None) }
    }

    unsafe fn release_on(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.leave(&stream.fence().into(), Some(stream)) }
    }

    fn birth(&self) -> Option<&Birth> {
        self.whole.birth()
    }

    fn reuses_memory(&self) -> bool {
        self.whole.backing.reuses_memory()
    }
}

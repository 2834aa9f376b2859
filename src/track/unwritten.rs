//! Bytes that captured work writes, while that capture is under way.
//!
//! The program has queued the write, and would take what it reads for the result. So a read from
//! outside the capture is refused, until the capture ends or something else overwrites the bytes.

use super::{MemoryFlags, Record};
use crate::{Error, ErrorKind, Result};
use rangemap::RangeSet;
use std::ops::Range;

/// By the number of the capture.
#[derive(Default)]
pub(super) struct Unwritten(Vec<(u64, RangeSet<usize>)>);

impl Unwritten {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Checks a use from outside, which `reads` the range or else `overwrites` it.
    pub(super) fn admit(
        &mut self,
        range: &Range<usize>,
        reads: bool,
        overwrites: bool,
    ) -> Result<()> {
        for (_, ranges) in self.0.iter_mut().filter(|(_, it)| it.overlaps(range)) {
            if reads {
                return Err(Error::new(
                    ErrorKind::Capture,
                    "only captured work has written this memory, and that has not run; read it on \
                     the capture's stream or a fork of it, or after a launch",
                ));
            }
            if overwrites {
                ranges.remove(range.clone());
            }
        }
        Ok(())
    }
}

impl Record {
    /// The capture holds the memory until it calls [`end_unwritten`](Self::end_unwritten).
    pub(crate) fn mark_unwritten(&self, capture: u64, range: Range<usize>) {
        // Neither can be judged by its bytes: a read of a module's globals counts as a write, and a pool's
        // token stands for many buffers.
        if self.extent.flags.contains(MemoryFlags::READS_CONFLICT)
            || self.backing::<super::birth::Token>().is_some()
        {
            return;
        }
        self.change_log(|log| {
            log.claims.note_use(&range, true);
            log.claims.change_unwritten(|Unwritten(captures)| {
                match captures.iter_mut().find(|(other, _)| *other == capture) {
                    Some((_, ranges)) => ranges.insert(range),
                    None => captures.push((capture, RangeSet::from_iter([range]))),
                }
            });
        });
    }

    pub(super) fn end_unwritten(&self, capture: u64) {
        self.change_log(|log| {
            (log.claims).change_unwritten(|it| it.0.retain(|(other, _)| *other != capture));
        });
    }
}

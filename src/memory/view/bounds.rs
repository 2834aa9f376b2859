//! The checks that views share.

use crate::{Error, ErrorKind, Result};
use std::ops::{Bound, Range, RangeBounds};

/// Resolves `range` within `0..len`.
#[inline]
pub(crate) fn resolve(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    // Wide enough that an inclusive bound of `usize::MAX` does not wrap.
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start <= end && end <= len as u128 {
        return Ok(start as usize..end as usize);
    }
    let order = if start > end { "ascending and " } else { "" };
    Err(Error::new(
        ErrorKind::OutOfBounds,
        format_args!("the range {start}..{end} is out of bounds; keep it {order}within 0..{len}"),
    ))
}

#[inline]
pub(crate) fn check_lengths(to: usize, from: usize) -> Result<()> {
    if to == from {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::LengthMismatch,
        format_args!(
            "the destination has {to} elements and the source has {from}; slice the longer one"
        ),
    ))
}

pub(crate) fn check_alignment(device: u64, host: usize, alignment: usize) -> Result<()> {
    if (device as usize | host).is_multiple_of(alignment) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Misaligned,
        format_args!(
            "the address {device:#x} must be a multiple of {alignment}; start at an aligned element"
        ),
    ))
}

/// For the methods that panic as slice indexing does.
#[inline]
#[track_caller]
pub(crate) fn or_panic<T>(checked: Result<T>) -> T {
    match checked {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

//! Lists of ranges of one view, such as the pages of a cache.

use super::{ViewMut, resolve};
use crate::memory::Kind;
use crate::{Error, Result};
use bytemuck::Pod;
use std::ops::Range;

/// Checks that each of `blocks` lies within `len` elements. `what` names one of them in an error.
pub(crate) fn resolve_blocks(
    what: &str,
    blocks: impl IntoIterator<Item = Range<usize>>,
    len: usize,
) -> Result<Vec<Range<usize>>> {
    let resolved = blocks.into_iter().enumerate().map(|(index, block)| {
        resolve(block, len).map_err(|error| error.context(format_args!("{what} {index}")))
    });
    resolved.collect()
}

/// Checks that no `written` block overlaps another, or one that is `read`. Each list has its name.
pub(crate) fn check_apart(
    written: (&str, &[Range<usize>]),
    read: (&str, &[Range<usize>]),
) -> Result<()> {
    let lists = [written, read];
    let mut all = Vec::with_capacity(written.1.len() + read.1.len());
    for (list, (_, blocks)) in lists.iter().enumerate() {
        let numbered = (blocks.iter().enumerate()).filter(|(_, block)| !block.is_empty());
        all.extend(numbered.map(|(index, block)| (block.start, list, index)));
    }
    all.sort_unstable();
    // The blocks are visited by their start. For each list, this is the visited block that ends last.
    let mut furthest: [Option<(usize, usize)>; 2] = [None; 2];
    let end = |(list, index): (usize, usize)| lists[list].1[index].end;
    for (start, list, index) in all {
        // Two blocks that are only read may overlap.
        let mut rivals = furthest[..2 - list].iter().flatten();
        if let Some(&rival) = rivals.find(|&&rival| end(rival) > start) {
            let [first, second] = [rival, (list, index)].map(|(list, index)| {
                format!("{} {index} ({:?})", lists[list].0, lists[list].1[index])
            });
            return Err(Error::invalid(format_args!(
                "{first} and {second} overlap; a block that is written must be apart from all others"
            )));
        }
        if furthest[list].is_none_or(|other| end(other) < end((list, index))) {
            furthest[list] = Some((list, index));
        }
    }
    Ok(())
}

impl<T: Pod, K: Kind> ViewMut<'_, T, K> {
    /// A view of each of the ranges, in their order, all of which can be used at once.
    ///
    /// Ranges that overlap give [`InvalidArgument`](crate::ErrorKind::InvalidArgument), and one that is
    /// out of bounds [`OutOfBounds`](crate::ErrorKind::OutOfBounds). The message names them.
    ///
    /// ```
    /// # use cudamem::{Driver, memory::device};
    /// # let stream = Driver::from_env()?.device(0)?.stream()?;
    /// let mut cache = device::zeros::<u8>(&stream, 6)?;
    /// for (page, value) in cache.view_mut().blocks([4..6, 0..2])?.into_iter().zip(1..) {
    ///     stream.fill(page, value)?;
    /// }
    /// assert_eq!(stream.to_vec(&cache)?, [2, 2, 0, 0, 1, 1]);
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    #[doc(alias = "get_disjoint_mut")]
    pub fn blocks(self, ranges: impl IntoIterator<Item = Range<usize>>) -> Result<Vec<Self>> {
        let ranges = resolve_blocks("block", ranges, self.len())?;
        check_apart(("block", &ranges), ("", &[]))?;
        Ok(ranges.into_iter().map(|range| self.part(range)).collect())
    }
}

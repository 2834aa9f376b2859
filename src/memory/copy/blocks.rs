//! Copies of many blocks, between two views or within one.

use super::Batch;
use crate::memory::view::{check_apart, check_lengths, resolve_blocks};
use crate::memory::{Kind, View, ViewMut};
use crate::{Result, Stream};
use bytemuck::Pod;
use std::ops::Range;

const TO: &str = "the destination of block";
const FROM: &str = "the source of block";

impl Stream {
    /// Queues a copy of each of `blocks`: a range of `to`, and a range of `from` that is as long.
    ///
    /// Only those elements are ordered with other work, and the copies are one [batch](Self::copy_batch). A
    /// range that is out of bounds gives [`OutOfBounds`](crate::ErrorKind::OutOfBounds), two of unequal
    /// length [`LengthMismatch`](crate::ErrorKind::LengthMismatch), and destinations that overlap
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument). The message names them, and nothing is queued.
    ///
    /// ```
    /// # use cudamem::{Driver, memory::{device, pinned}};
    /// # let stream = Driver::from_env()?.device(0)?.stream()?;
    /// let page = |number: usize| 2 * number..2 * (number + 1);
    /// let cache = device::from_slice(&stream, &[0, 0, 1, 1, 2, 2, 3, 3])?;
    /// let mut swap = pinned::alloc::<i32>(&stream, 4)?;
    /// stream.copy_blocks(&mut swap, &cache, [(page(0), page(3)), (page(1), page(1))])?;
    /// assert_eq!(swap.read()?, [3, 3, 1, 1]);
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    #[doc(alias = "swap_blocks")]
    pub fn copy_blocks<'d, 's, T: Pod, D: Kind, S: Kind>(
        &self,
        to: impl Into<ViewMut<'d, T, D>>,
        from: impl Into<View<'s, T, S>>,
        blocks: impl IntoIterator<Item = (Range<usize>, Range<usize>)>,
    ) -> Result<()> {
        let (to, from) = (to.into(), from.into());
        let (written, read) = resolve_pairs(blocks, to.len(), from.len())?;
        check_apart((TO, &written), ("", &[]))?;
        let pairs = written.into_iter().zip(read);
        self.copy_pairs(pairs.map(|(written, read)| (to.part(written), from.part(read))))
    }

    /// As [`copy_blocks`](Self::copy_blocks), within one view. The copies run in any order, so no
    /// destination may overlap a source either. One source may be copied to many places.
    pub fn copy_within<'a, T: Pod, K: Kind>(
        &self,
        view: impl Into<ViewMut<'a, T, K>>,
        blocks: impl IntoIterator<Item = (Range<usize>, Range<usize>)>,
    ) -> Result<()> {
        let view = view.into();
        let (written, read) = resolve_pairs(blocks, view.len(), view.len())?;
        check_apart((TO, &written), (FROM, &read))?;
        let pairs = written.into_iter().zip(read);
        self.copy_pairs(pairs.map(|(written, read)| (view.part(written), view.part(read).into())))
    }

    fn copy_pairs<'a, T: Pod, D: Kind, S: Kind>(
        &self,
        pairs: impl Iterator<Item = (ViewMut<'a, T, D>, View<'a, T, S>)>,
    ) -> Result<()> {
        let mut batch = Batch::new();
        for (to, from) in pairs {
            batch.push(to, from)?;
        }
        self.copy_batch(&mut batch)
    }
}

type Ranges = Vec<Range<usize>>;

fn resolve_pairs(
    blocks: impl IntoIterator<Item = (Range<usize>, Range<usize>)>,
    to_len: usize,
    from_len: usize,
) -> Result<(Ranges, Ranges)> {
    let (written, read): (Ranges, Ranges) = blocks.into_iter().unzip();
    let written = resolve_blocks(TO, written, to_len)?;
    let read = resolve_blocks(FROM, read, from_len)?;
    for (index, (to, from)) in written.iter().zip(&read).enumerate() {
        check_lengths(to.len(), from.len())
            .map_err(|error| error.context(format_args!("block {index} ({to:?} from {from:?})")))?;
    }
    Ok((written, read))
}

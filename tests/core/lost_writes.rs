//! Managed pages must keep what is written to them, after the driver has dropped their old contents.

use crate::support::*;
use cudamem::memory::managed::{self, Attachment};
use cudamem::memory::pool::{Pool, PoolOptions};
use cudamem::memory::{Buffer, Location, Managed};
use cudamem::{Capabilities, Result, Stream};

const HERE: Location = Location::Device(0);
const PARTS: usize = 24;
/// A little over a page.
const PART: usize = 1100;

/// Writes, reads and prefetches at random, and counts the parts that are read wrong.
struct Walk {
    stream: Stream,
    discards: bool,
    state: u64,
    wrong: usize,
}

impl Walk {
    fn new(gpu: &Gpu, discards: bool) -> Self {
        Self {
            stream: gpu.stream(),
            discards,
            state: 1,
            wrong: 0,
        }
    }

    fn below(&mut self, end: usize) -> usize {
        self.state = (self.state.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(1);
        (self.state >> 33) as usize % end
    }

    /// `values` has [`PARTS`] parts, all zero.
    fn over(&mut self, values: &mut Buffer<u32, Managed>, steps: u32) -> Result<()> {
        let mut expected = [Some(0); PARTS];
        for _ in 0..steps {
            let (count, value) = (1 + self.below(8), self.below(1 << 30) as u32);
            let first = self.below(PARTS - count + 1);
            let view = values.slice_mut(first * PART..(first + count) * PART);
            let expected = &mut expected[first..][..count];
            let place = [HERE, Location::Host][self.below(2)];
            match self.below(8) {
                0..=2 => {
                    self.stream.fill(view, value)?;
                    expected.fill(Some(value));
                }
                3 => {
                    view.write()?.fill(value);
                    expected.fill(Some(value));
                }
                4 if self.discards => {
                    managed::discard_and_prefetch(view, place, &self.stream)?;
                    expected.fill(None);
                }
                5 => managed::prefetch(view.as_view(), place, &self.stream)?,
                _ => {
                    for (index, &value) in expected.iter().enumerate() {
                        let Some(value) = value else { continue };
                        let part = view.as_view().slice(index * PART..(index + 1) * PART);
                        self.wrong += usize::from(part.read()? != [value; PART]);
                    }
                }
            }
        }
        Ok(())
    }
}

/// With the plain discard, driver 580 loses writes in such a walk.
#[test]
fn discarded_pages_keep_what_is_written_to_them_afterwards() {
    on_gpu_with(Capabilities::MANAGED_BATCHES, |gpu| {
        let mut walk = Walk::new(gpu, true);
        let mut values = managed::alloc(&gpu.device, PARTS * PART, Attachment::Global)?;
        walk.over(&mut values, if is_slow(gpu) { 200 } else { 20_000 })?;
        assert_eq!(walk.wrong, 0);
        Ok(())
    });
}

/// How an empty pool treats its memory.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Release {
    Never,
    ByTrim,
    ByThreshold,
    /// A possible cure: each new block's pages are discarded and prefetched in one call.
    ByTrimThenPrefetched,
}

#[test]
#[ignore = "it looks for the cause of the open fault in docs/safety.md, and may fail on a GPU"]
fn an_emptied_managed_pool_keeps_what_is_written_to_it_afterwards() {
    use Release::*;
    on_gpu_with(
        Capabilities::MANAGED_POOLS | Capabilities::MANAGED_BATCHES,
        |gpu| {
            let wrong = |release| -> Result<usize> {
                let threshold = if release == ByThreshold {
                    0
                } else {
                    usize::MAX
                };
                let options = PoolOptions::new().release_threshold(threshold);
                let (pool, mut walk) = (
                    Pool::managed(&gpu.device, None, &options)?,
                    Walk::new(gpu, false),
                );
                for _ in 0..if is_slow(gpu) { 3 } else { 1000 } {
                    let mut values = pool.alloc(&walk.stream, PARTS * PART)?;
                    if release == ByTrimThenPrefetched {
                        managed::discard_and_prefetch(&mut values, HERE, &walk.stream)?;
                        walk.stream.fill(&mut values, 0)?;
                    }
                    walk.over(&mut values, 24)?;
                    drop(values);
                    gpu.device.synchronize()?;
                    if matches!(release, ByTrim | ByTrimThenPrefetched) {
                        pool.trim_to(0)?;
                    }
                }
                Ok(walk.wrong)
            };
            let outcomes = [Never, ByTrim, ByThreshold, ByTrimThenPrefetched]
                .map(|release| (release, wrong(release)));
            assert!(
                outcomes.iter().all(|(_, wrong)| matches!(wrong, Ok(0))),
                "{outcomes:?}"
            );
            Ok(())
        },
    );
}

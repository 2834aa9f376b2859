//! The suite catches an allocator that loses pending work as it splits or joins blocks.

use crate::support::{MIB, simulated_unchecked};
use cudamem::allocator::conformance::{Property, Suite};
use cudamem::memory::{Allocator, Block, Buffer, device};
use cudamem::sim::Profile;
use cudamem::{Context, Pending, Result, Stream};
use std::{alloc::Layout, ops::Range, sync::Mutex};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Loses {
    Nothing,
    TheRemainders,
    TheLefts,
    TheRights,
}

/// The first fit in one slab, which has room for all that the test asks.
struct FreeList {
    loses: Loses,
    slab: Buffer<u8>,
    free: Mutex<Vec<(Range<u64>, Pending)>>,
}

// SAFETY: it is not, on purpose; it runs only on the simulator, whose device memory the host never borrows.
unsafe impl Allocator for FreeList {
    fn context(&self) -> &Context {
        self.slab.context()
    }

    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        let (size, mut free) = (layout.size() as u64, self.free.lock().unwrap());
        let fits = |(run, _): &&mut (Range<u64>, _)| run.end - run.start >= size;
        let (run, pending) = free.iter_mut().find(fits).unwrap();
        pending.order_before(stream)?;
        let block = Block::new(run.start, layout.size()).with_pending(pending.clone());
        run.start += size;
        if self.loses == Loses::TheRemainders {
            *pending = Pending::new();
        }
        free.retain(|(run, _)| !run.is_empty());
        Ok(block)
    }

    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        let (start, mut free) = (block.address(), self.free.lock().unwrap());
        free.push((start..start + block.size() as u64, pending));
        free.sort_by_key(|(run, _)| run.start);
        free.dedup_by(|right, left| {
            let touch = left.0.end == right.0.start;
            // Only blocks of one size are joined wrongly, which no other case of the property does.
            let are_halves = right.0.start - left.0.start == 16 << 10;
            match self.loses {
                _ if !touch => return false,
                Loses::TheLefts if are_halves => left.1 = right.1.clone(),
                Loses::TheRights if are_halves => {}
                _ => left.1.merge(&right.1),
            }
            left.0.end = right.0.end;
            true
        });
        Ok(())
    }
}

#[test]
fn work_that_a_split_or_a_join_loses_is_found() {
    for (loses, advice) in [
        (Loses::Nothing, None),
        (Loses::TheRemainders, Some("split")),
        (Loses::TheLefts, Some("joined")),
        (Loses::TheRights, Some("joined")),
    ] {
        simulated_unchecked(Profile::default(), |gpu, _| {
            let slab = device::alloc::<u8>(&gpu.device, MIB)?;
            let all = slab.as_raw()..slab.as_raw() + MIB as u64;
            let free = Mutex::new(vec![(all, slab.pending()?)]);
            let outcome = Suite::new(FreeList { loses, slab, free }).check(Property::TwoStreams);
            match (outcome, advice) {
                (Ok(_), None) => {}
                (Err(error), Some(advice)) if error.to_string().contains(advice) => {}
                (outcome, _) => panic!("{loses:?}: {outcome:?}"),
            }
            Ok(())
        });
    }
}

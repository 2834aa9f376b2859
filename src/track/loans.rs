//! What makes a launch safe: the caller has borrowed all that the graph uses and others can reach.

use super::birth::Token;
use super::{Access, Region, StandingUses};
use crate::{Error, Result};
use rangemap::RangeSet;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// No borrow keeps two threads from launching graphs over memory whose owner is gone, or one from
/// allocating in a pool while another launches a graph of it. So those take turns.
///
/// It has no rank, as a launch holds it, and a launch may wait on drivers before 12.5.
pub(super) fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct Borrowed {
    readable: RangeSet<usize>,
    writable: RangeSet<usize>,
}

impl StandingUses {
    /// Checks that `loans`, each with whether it is mutable, cover the graph's memory. The launch
    /// must be made before the result is dropped.
    pub(crate) fn check_loans(&self, loans: &[(Region<'_>, bool)]) -> Result<impl Sized + use<>> {
        let (mut borrowed, mut in_pools) = (BTreeMap::<_, Borrowed>::new(), RangeSet::new());
        for (region, is_mutable) in loans.iter().filter(|(region, _)| region.bytes != 0) {
            let ranges = borrowed.entry(region.memory.identity()).or_default();
            ranges.readable.insert(region.range());
            if *is_mutable {
                ranges.writable.insert(region.range());
                if region.memory.birth().is_some() {
                    in_pools.insert(region.address()..region.address() + region.bytes as u64);
                }
            }
        }
        let (nothing, mut guard) = (Borrowed::default(), None);
        for (memory, range, access) in self.accesses().filter(|(.., it)| *it != Access::Keep) {
            if let Some(token) = memory.backing::<Token>() {
                guard.get_or_insert_with(turn);
                let lacking = |it: &Range<u64>| in_pools.gaps(it).next();
                if let Some(gap) = token.buffers().iter().find_map(lacking) {
                    return Err(not_lent("may overwrite", gap, "write"));
                }
                continue;
            }
            // Without concurrent managed access the whole allocation moves to the GPU, so the host must have
            // no slice of any part of it.
            let (range, writes) = match memory.moves_between_host_and_gpu() {
                true => (0..memory.extent().size, true),
                false => (range, access.writes()),
            };
            let lent = borrowed.get(&memory.identity()).unwrap_or(&nothing);
            let (lent, verb, loan) = match writes {
                true => (&lent.writable, "writes", "write"),
                false => (&lent.readable, "reads", "read"),
            };
            if let Some(gap) = lent.gaps(&range).next() {
                if !memory.is_held_by_graphs_alone() {
                    let [start, end] =
                        [gap.start, gap.end].map(|at| memory.extent().address + at as u64);
                    return Err(not_lent(verb, start..end, loan));
                }
                guard.get_or_insert_with(turn);
            }
        }
        Ok(guard)
    }
}

fn not_lent(verb: &str, addresses: Range<u64>, loan: &str) -> Error {
    let (start, bytes) = (addresses.start, addresses.end - addresses.start);
    Error::invalid(format_args!(
        "the graph {verb} {bytes} bytes at {start:#x}, which are not among the loans; add a \
         `Loan::{loan}` of their buffer"
    ))
}

//! Allocating in captures that share a pool.

use super::subject::{Marked, SIZES, Subject};
use super::violation;
use crate::memory::graph::{Executable, GraphPool, Loan};
use crate::memory::{Buffer, Kind, device};
use crate::{Result, Stream};

const GRAPHS: u8 = 3;

pub(super) fn graph_pools<K: Kind>(subject: &Subject<K>) -> Result<()> {
    let (stream, other) = (subject.context().stream()?, subject.context().stream()?);
    let mut results = device::zeros::<u8>(&stream, SIZES.len())?;
    let (pool, mut graphs) = (GraphPool::new(&stream)?, Vec::new());
    for mark in 1..=GRAPHS {
        let work = |captured: &Stream| pass_through(subject, captured, &mut results, mark);
        graphs.push((mark, pool.capture(&stream, work)?.0.instantiate()?));
    }
    drop(pool);
    let bystanders = || -> Result<Vec<Marked<K>>> {
        let blocks = SIZES.map(|size| subject.marked(&other, size, 0xb5));
        other.synchronize().and(blocks.into_iter().collect())
    };
    let early = bystanders()?;
    let replay = |graph: &Executable, results: &mut Buffer<u8>| {
        graph.replay(&stream, [Loan::write(results)])
    };
    for (mark, graph) in graphs.iter().rev().chain(&graphs) {
        replay(graph, &mut results)?;
        if stream.to_vec(&results)? != [*mark; SIZES.len()] {
            return Err(violation("a graph's live temporaries shared their bytes"));
        }
    }
    subject.retire(early, &other)?;

    // The pool ends with a launch still queued.
    replay(&graphs[0].1, &mut results)?;
    drop(graphs);
    let late = bystanders()?;
    stream.synchronize()?;
    subject.retire(late, &other)
}

/// Hands `mark` from each temporary to the next and to `results`, while a fork allocates and drops too.
fn pass_through<K: Kind>(
    subject: &Subject<K>,
    stream: &Stream,
    results: &mut Buffer<u8>,
    mark: u8,
) -> Result<()> {
    let (fork, mut last) = (stream.fork()?, subject.marked(stream, 1, mark)?);
    for (index, size) in SIZES.into_iter().enumerate() {
        drop(subject.marked(&fork, size, !mark)?);
        let mut next = subject.marked(stream, size, 0)?;
        stream.copy(next.buffer.slice_mut(..1), last.buffer.slice(..1))?;
        stream.copy(results.slice_mut(index..=index), next.buffer.slice(..1))?;
        last = next;
    }
    stream.join(fork)
}

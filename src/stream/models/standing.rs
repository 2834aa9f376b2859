//! A graph's standing uses, beside other threads that use its memory or end its rivals.

use super::{bytes, check, streams, together};
use crate::memory::Buffer;
use crate::track::{Access, GraphAccesses, StandingUses, User};
use crate::{Result, Stream};

/// A graph with one node, which copies the first byte of a buffer to that of another.
struct Graph {
    uses: StandingUses,
    addresses: [u64; 2],
}

impl Graph {
    fn new(to: &Buffer<u8>, from: &Buffer<u8>) -> Self {
        let [to, from] = [to, from].map(|buffer| buffer.slice(..1).region);
        let mut accesses = GraphAccesses::default();
        accesses.push(&[(to, Access::Write), (from, Access::Read)]);
        Self {
            uses: StandingUses::new(accesses, to.memory.context()),
            addresses: [to.address(), from.address()],
        }
    }

    fn launch(&self, stream: &Stream) -> Result<()> {
        let [to, from] = self.addresses;
        // SAFETY: the claims keep both bytes alive.
        let copy =
            || stream.call(|driver, raw| unsafe { driver.memcpy_dtod_async(to, from, 1, raw) });
        // SAFETY: the memory is not managed.
        stream.submit_as(User::Graph, |q| unsafe { self.uses.launch(q, copy) })
    }
}

#[test]
fn a_write_follows_a_launch_and_a_reader_on_another_thread() {
    check(|context, _| {
        let [left, right] = streams(context);
        let (mut source, first, mut second) = (bytes(&left)?, bytes(&left)?, bytes(&right)?);
        let graph = Graph::new(&first, &source);
        together(|| graph.launch(&left), || right.copy(&mut second, &source))?;
        context.stream()?.fill(&mut source, 1)?;
        graph.launch(&right)
    });
}

#[test]
fn a_use_follows_a_launch_whose_graph_another_thread_drops() {
    check(|context, _| {
        let [left, right] = streams(context);
        let (mut source, target) = (bytes(&right)?, bytes(&left)?);
        let graph = Graph::new(&target, &source);
        graph.launch(&left)?;
        let end = move || {
            drop(graph);
            Ok(())
        };
        together(end, || right.fill(&mut source, 1))
    });
}

#[test]
fn a_launch_follows_a_rival_that_another_thread_drops() {
    check(|context, _| {
        let [left, right] = streams(context);
        let (source, middle, target) = (bytes(&left)?, bytes(&left)?, bytes(&left)?);
        let (producer, consumer) = (Graph::new(&middle, &source), Graph::new(&target, &middle));
        consumer.launch(&right)?;
        producer.launch(&left)?;
        let end = move || {
            drop(producer);
            Ok(())
        };
        together(end, || consumer.launch(&right))
    });
}

#[test]
fn a_new_graph_follows_a_rival_that_another_thread_drops() {
    check(|context, _| {
        let [left, right] = streams(context);
        let (source, middle, target) = (bytes(&left)?, bytes(&left)?, bytes(&left)?);
        let producer = Graph::new(&middle, &source);
        producer.launch(&left)?;
        let end = move || {
            drop(producer);
            Ok(())
        };
        together(end, || Graph::new(&target, &middle).launch(&right))
    });
}

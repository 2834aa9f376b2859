//! Launches are ordered with other work, though they do not visit their memory.

use crate::{launch, support::*};
use cudamem::memory::graph::Executable;
use cudamem::memory::{Buffer, device, pinned};
use cudamem::sim::Profile;
use cudamem::{Result, Stream};

fn copying(stream: &Stream, to: &mut Buffer<u32>, from: &Buffer<u32>) -> Result<Executable> {
    stream.capture(|s| s.copy(to, from))?.instantiate()
}

#[test]
fn each_launch_follows_the_outside_writes_before_it_and_precedes_those_after() {
    on_gpu(|gpu| {
        let [launcher, writer, reader] = gpu.streams();
        let (mut input, mut output) = (device::zeros(&writer, 1)?, device::zeros(&writer, 1)?);
        let mut seen = pinned::alloc::<u32>(&reader, 6)?;
        let graph = copying(&launcher, &mut output, &input)?;
        let gates = [Gate::new(gpu)?, Gate::new(gpu)?, Gate::new(gpu)?];
        for (round, slot) in seen.view_mut().chunks(1)?.enumerate() {
            if round % 2 == 1 {
                gates[round / 2].hold([&writer, &launcher, &reader][round / 2])?;
            }
            writer.fill(&mut input, round as u32)?;
            launch(&graph, &launcher)?;
            launch(&graph, &launcher)?;
            reader.copy(slot, &output)?;
        }
        gates.iter().rev().for_each(Gate::open);
        assert_eq!(seen.read()?, [0, 1, 2, 3, 4, 5]);
        Ok(())
    });
}

#[test]
fn graphs_that_share_memory_follow_each_other_and_others_do_not() {
    on_gpu(|gpu| {
        let [held, next, free] = gpu.streams();
        let source = device::from_slice(&held, &[7])?;
        let [mut middle, mut end, mut apart] = [(); 3].map(|()| device::zeros(&held, 1).unwrap());
        let producer = copying(&held, &mut middle, &source)?;
        let consumer = copying(&held, &mut end, &middle)?;
        let bystander = copying(&held, &mut apart, &source)?;
        // The first launches leave nothing listed, so only the graphs' own conflicts order the second.
        [&consumer, &bystander]
            .into_iter()
            .try_for_each(|graph| launch(graph, &held))?;
        held.synchronize()?;
        let gate = Gate::on(gpu, &held)?;
        launch(&producer, &held)?;
        launch(&consumer, &next)?;
        launch(&bystander, &free)?;
        assert_eq!(free.to_vec(&apart)?, [7]);
        assert!(!held.is_done()?);
        assert_eq!(gate.opening_during(|| next.to_vec(&end))?, [7]);
        Ok(())
    });
}

#[test]
fn a_launch_still_counts_after_its_graph_is_dropped() {
    simulated(Profile::default(), |gpu, _| {
        let [first, second, third] = gpu.streams();
        let source = device::from_slice(&first, &[7])?;
        let (mut middle, mut end) = (device::zeros(&first, 1)?, device::zeros(&first, 1)?);
        let consumer = copying(&first, &mut end, &middle)?;
        launch(&consumer, &second)?;
        launch(&copying(&first, &mut middle, &source)?, &first)?;
        launch(&consumer, &second)?;
        assert_eq!(
            (third.to_vec(&end)?, third.to_vec(&middle)?),
            (vec![7], vec![7])
        );
        Ok(())
    });
}

#[test]
fn a_launch_waits_only_for_uses_that_conflict_with_it() {
    simulated(Profile::default(), |gpu, simulator| {
        let [launcher, other] = gpu.streams();
        let mut data = device::zeros::<u32>(&launcher, 3)?;
        let mut copy = device::zeros::<u32>(&other, 1)?;
        let graph = launcher.capture(|s| s.copy_within(&mut data, [(0..1, 1..2)]))?;
        let graph = graph.instantiate()?;
        launcher.context().synchronize()?;
        let calls = calls_of(simulator, || {
            (0..3).try_for_each(|_| {
                other.fill(data.slice_mut(2..), 1)?;
                other.copy(&mut copy, data.slice(1..2))?;
                launch(&graph, &launcher)
            })
        });
        assert!(!calls.contains(&"cuStreamWaitEvent"), "{calls:?}");
        Ok(())
    });
}

#[test]
fn one_graph_on_two_streams_runs_in_the_order_of_its_launches() {
    on_gpu(|gpu| {
        let [held, next] = gpu.streams();
        let (mut first, mut second) =
            (device::from_slice(&held, &[1.0])?, device::zeros(&held, 1)?);
        let doubling = held.capture(|s| {
            gpu.kernels.scale(s, &mut second, &first, 2.0)?;
            s.copy(&mut first, &second)
        })?;
        let doubling = doubling.instantiate()?;
        let gate = Gate::on(gpu, &held)?;
        [&held, &next, &held, &next]
            .into_iter()
            .try_for_each(|stream| launch(&doubling, stream))?;
        assert_eq!(gate.opening_during(|| next.to_vec(&first))?, [16.0]);
        Ok(())
    });
}

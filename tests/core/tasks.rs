//! Awaiting work, alone and in a crowd.

use crate::support::*;
use cudamem::memory::{device, pinned};
use cudamem::sim::Profile;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

#[test]
fn awaiting_a_buffer_waits_for_each_of_its_streams() {
    on_gpu(|gpu| {
        let [fast, slow] = gpu.streams();
        let mut data = device::alloc::<u8>(&gpu.device, 8)?;
        let gate = Gate::on(gpu, &slow)?;
        slow.fill(data.slice_mut(..4), 1)?;
        fast.fill(data.slice_mut(4..), 2)?;
        let pending = data.pending()?;
        gate.opening_during(|| block_on(pending.clone()))?;
        assert!(pending.fences().len() == 2 && pending.has_passed());
        Ok(())
    });
}

#[test]
fn an_async_read_yields_until_the_write_is_over_and_an_async_write_until_the_read_is() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut copy = device::alloc::<u8>(&stream, 8)?;
        let mut host = pinned::alloc::<u8>(&stream, 8)?;
        let mut context = Context::from_waker(Waker::noop());
        let gates = [Gate::on(gpu, &stream)?, Gate::new(gpu)?];
        stream.fill(&mut host, 3)?;
        let mut reading = Box::pin(host.read_async());
        assert!(reading.as_mut().poll(&mut context).is_pending());
        assert_eq!(gates[0].opening_during(|| block_on(reading))?, [3; 8]);
        gates[1].hold(&stream)?;
        stream.copy(&mut copy, &host)?;
        assert_eq!(block_on(host.read_async())?, [3; 8]);
        let mut writing = Box::pin(host.write_async());
        assert!(writing.as_mut().poll(&mut context).is_pending());
        gates[1].opening_during(|| block_on(writing))?.fill(4);
        assert_eq!(stream.to_vec(&copy)?, [3; 8]);
        Ok(())
    });
}

#[test]
fn a_crowd_of_tasks_costs_one_query_a_round_and_each_is_woken_once() {
    const CROWD: usize = 2000;
    simulated(Profile::default(), |gpu, simulator| {
        let (stream, wakes) = (gpu.stream(), Arc::new(Wakes::default()));
        let (gate, waker) = (Gate::on(gpu, &stream)?, Waker::from(wakes.clone()));
        let fence = stream.record()?;
        let mut tasks = Vec::from_iter((0..CROWD).map(|_| Box::pin(fence.into_future())));
        for task in &mut tasks {
            assert!((task.as_mut().poll(&mut Context::from_waker(&waker))).is_pending());
        }
        simulator.clear_calls();
        gate.open();
        while wakes.0.load(SeqCst) < CROWD {
            std::thread::yield_now();
        }
        assert!(simulator.call_count("cuEventQuery") < 100);
        tasks.into_iter().try_for_each(block_on)?;
        assert_eq!(wakes.0.load(SeqCst), CROWD);
        Ok(())
    });
}

#[test]
fn an_earlier_fence_is_woken_while_a_later_one_of_its_stream_is_awaited() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let gates = [Gate::on(gpu, &stream)?, Gate::new(gpu)?];
        let earlier = stream.record()?;
        gates[1].hold(&stream)?;
        let mut later = Box::pin(stream.record()?.into_future());
        let mut context = Context::from_waker(Waker::noop());
        assert!(later.as_mut().poll(&mut context).is_pending());
        gates[0].opening_during(|| block_on(earlier))?;
        assert!(later.as_mut().poll(&mut context).is_pending());
        gates[1].opening_during(|| block_on(later))
    });
}

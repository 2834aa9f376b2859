//! Streams of every origin, fences, events and host functions.

use crate::support::*;
use cudamem::memory::{async_ops, copy, device, pinned};
use cudamem::sim::Profile;
use cudamem::{BorrowedStream, ErrorKind, Event, EventFlags, Pending, Stream};
use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};

#[test]
fn a_stream_has_the_priority_it_was_given() {
    on_gpu(|gpu| {
        let priorities = gpu.device.primary_context()?.stream_priorities()?;
        assert!(priorities.start() < priorities.end());
        assert_eq!(
            gpu.device
                .stream_with_priority(*priorities.start())?
                .priority()?,
            *priorities.start()
        );
        assert_eq!(gpu.stream().priority()?, 0);
        Ok(())
    });
}

#[test]
fn a_fence_passes_with_its_work_and_outlives_its_stream() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let gate = Gate::on(gpu, &stream)?;
        let fence = stream.fence();
        drop(stream);
        let others: [_; 4] = gpu.streams();
        others.iter().try_for_each(Stream::synchronize)?;
        assert!(!fence.is_done()? && !fence.has_passed());
        gate.opening_during(|| block_on(fence))?;
        assert!(fence.has_passed());
        let _successors: [_; 4] = gpu.streams();
        assert!(fence.is_done()?);
        Ok(())
    });
}

/// The query holds the context, which would otherwise end later than its last owner.
#[test]
fn a_dropped_future_leaves_no_query_running() {
    simulated(Profile::default(), |gpu, _| {
        let (stream, (report, reports)) = (gpu.stream(), mpsc::channel());
        // The simulator runs this in a later query, so on the thread that watches fences.
        stream.host_function(move || {
            report.send("began").unwrap();
            std::thread::sleep(std::time::Duration::from_millis(50));
            report.send("ended").unwrap();
        })?;
        let mut future = Box::pin(stream.fence().into_future());
        let polled = (future.as_mut()).poll(&mut Context::from_waker(Waker::noop()));
        assert!(polled.is_pending());
        assert_eq!(reports.recv(), Ok("began"));
        drop(future);
        assert_eq!(reports.try_recv(), Ok("ended"));
        Ok(())
    });
}

#[test]
fn pending_work_is_ready_on_a_stream_once_that_has_waited() {
    on_gpu(|gpu| {
        let [first, second, third] = gpu.streams();
        let _gate = Gate::on(gpu, &first)?;
        let mut pending = Pending::from(first.fence());
        assert!(pending.ready_on(&first) && !pending.ready_on(&third));
        pending.merge(&Pending::from_iter([second.fence(), first.fence()]));
        assert_eq!(pending.fences().len(), 2);
        let before = third.record()?;
        pending.order_before(&third)?;
        assert!(pending.ready_on(&third) && !pending.is_done()? && !third.is_done()?);
        assert!(!before.covers(pending.fences()[1]) && third.fence().covers(pending.fences()[1]));
        Ok(())
    });
}

#[test]
fn events_order_and_time_work() {
    on_gpu(|gpu| {
        let [first, second] = gpu.streams();
        let (start, end) = (
            Event::new(&first)?,
            Event::with_flags(&first, EventFlags::BLOCKING_SYNC)?,
        );
        fails(ErrorKind::InvalidArgument, end.elapsed_since(&start));
        start.record(&first)?;
        let gate = Gate::on(gpu, &first)?;
        end.record(&first)?;
        second.wait_event(&end)?;
        assert!(!end.is_done()? && !second.is_done()?);
        gate.open();
        assert!(!end.elapsed_since(&start)?.is_zero());
        // SAFETY: the handle was just given up.
        Ok(unsafe { Event::from_raw(first.context(), end.into_raw()) }.destroy()?)
    });
}

#[test]
fn a_host_function_runs_in_order_and_cannot_use_the_gpu() {
    on_gpu(|gpu| {
        let stream = Arc::new(gpu.stream());
        let (sender, receiver) = mpsc::channel();
        let (inner, mut owned) = (stream.clone(), pinned::alloc::<u8>(&gpu.device, 8)?);
        let event = Event::new(&gpu.device)?;
        let gate = Gate::on(gpu, &stream)?;
        stream.host_function(|| panic!("the host function panics on purpose"))?;
        stream.host_function(move || {
            let errors = [
                inner.fill(&mut owned, 1).err(),
                inner.synchronize().err(),
                owned.read().err(),
                event.is_done().err(),
            ];
            sender
                .send(errors.map(|error| error.map(|error| error.kind())))
                .unwrap();
        })?;
        assert!(receiver.try_recv().is_err());
        gate.open();
        stream.synchronize()?;
        assert_eq!(receiver.recv(), Ok([Some(ErrorKind::InHostFunction); 4]));
        Ok(())
    });
}

#[test]
fn the_legacy_stream_is_ordered_with_created_ones() {
    on_gpu(|gpu| {
        let (legacy, other) = (gpu.device.primary_context()?.legacy_stream()?, gpu.stream());
        let mut data = device::alloc::<u8>(&gpu.device, 8)?;
        let gate = Gate::on(gpu, &legacy)?;
        cudamem::memory::fill::fill(&mut data, 3)?;
        assert_eq!(gate.opening_during(|| other.to_vec(&data))?, [3; 8]);
        // SAFETY: null names the legacy stream.
        let null = unsafe { BorrowedStream::from_raw(other.context(), std::ptr::null_mut()) }?;
        assert_eq!(null.id(), legacy.id());
        Ok(())
    });
}

#[test]
fn the_per_thread_streams_of_two_threads_are_two_streams() {
    on_gpu(|gpu| {
        let context = gpu.device.primary_context()?;
        let mine = context.per_thread_stream()?;
        let mut data = device::from_slice(context, &[0_u8; 8])?;
        let gate = Gate::on(gpu, &mine)?;
        mine.fill(&mut data, 1)?;
        let shared: &Stream = &mine;
        let other_thread = || {
            fails(ErrorKind::WrongThread, shared.synchronize());
            fails(ErrorKind::WrongThread, shared.fill(&mut data, 2));
            let theirs = context.per_thread_stream()?;
            assert_ne!(theirs.id(), shared.id());
            gate.opening_during(|| theirs.to_vec(&data))
        };
        assert_eq!(
            std::thread::scope(|scope| scope.spawn(other_thread).join().unwrap())?,
            [1; 8]
        );
        Ok(())
    });
}

#[test]
fn the_per_thread_streams_of_two_devices_are_two_streams() {
    simulated(Profile::default().devices(2), |gpu, _| {
        let other = gpu.driver.device(1)?;
        let first = gpu.device.primary_context()?.per_thread_stream()?;
        let second = other.primary_context()?.per_thread_stream()?;
        let mut host = pinned::alloc::<u8>(&gpu.device, 8)?;
        first.fill(&mut host, 1)?;
        let mut there = async_ops::alloc(&second, 8)?;
        second.copy(&mut there, &host)?;
        assert_eq!(second.to_vec(&there)?, [1; 8]);
        std::thread::spawn(move || drop(there)).join().unwrap();
        Ok(())
    });
}

#[test]
fn a_borrowed_stream_may_be_destroyed_as_soon_as_the_borrow_ends() {
    on_gpu_with(cudamem::Capabilities::MEMORY_POOLS, |gpu| {
        let context = gpu.device.primary_context()?;
        let raw = gpu.stream().into_raw();
        // SAFETY: the stream is destroyed only after the borrow.
        let borrowed = unsafe { BorrowedStream::from_raw(context, raw) }?;
        let (mut data, unused) = (
            async_ops::alloc::<u8>(&borrowed, 8)?,
            async_ops::alloc::<u8>(&borrowed, 8)?,
        );
        let gate = Gate::on(gpu, &borrowed)?;
        borrowed.fill(&mut data, 2)?;
        drop(borrowed);
        // SAFETY: nothing else has the handle now.
        unsafe { Stream::from_raw(context, raw) }?.destroy()?;
        drop(unused);
        assert_eq!(gate.opening_during(|| copy::to_vec(&data))?, [2; 8]);
        Ok(())
    });
}

#[test]
fn short_lived_streams_do_not_gather_events() {
    simulated(Profile::default(), |gpu, simulator| {
        let mut data = device::alloc::<u8>(&gpu.device, 8)?;
        (0..500).try_for_each(|_| gpu.stream().fill(&mut data, 1))?;
        let created = simulator.call_count("cuEventCreate");
        assert!(created < 40, "{created} events");
        Ok(())
    });
}

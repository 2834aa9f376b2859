//! Contexts, and memory that a device cannot reach.

use crate::kinds::*;
use crate::support::*;
use cudamem::memory::pool::{Pool, PoolOptions};
use cudamem::memory::{Buffer, async_ops, copy, device};
use cudamem::sim::{Profile, Simulator};
use cudamem::{Context, Driver, ErrorKind, Event, Result};
use std::hash::{BuildHasher, RandomState};

/// Allocates, uses and drops memory of every source, and checks that the current context stays.
fn use_everything(gpu: &Gpu) -> Result<()> {
    let before = Context::current_raw(&gpu.driver)?;
    let stream = gpu.stream();
    for_each_source!(gpu, |source| {
        let mut input = Buffer::<f32, _>::new_in(source.clone(), &stream, 4)?;
        let mut output = Buffer::<f32, _>::new_in(source, &stream, 4)?;
        stream.fill(&mut input, 2.0)?;
        gpu.kernels.scale(&stream, &mut output, &input, 2.0)?;
        assert_eq!(copy::to_vec(&output)?, [4.0; 4]);
    });
    drop(stream);
    assert_eq!(Context::current_raw(&gpu.driver)?, before);
    Ok(())
}

#[test]
fn everything_works_on_a_fresh_thread_and_under_another_context() {
    on_gpu(|gpu| {
        std::thread::scope(|scope| scope.spawn(|| use_everything(gpu)).join().unwrap())?;
        let other = gpu.device.create_context()?;
        assert_eq!(Context::current_raw(&gpu.driver)?, None);
        other.with_current(|| use_everything(gpu))??;
        Ok(other.release()?)
    });
}

#[test]
fn equal_drivers_devices_and_contexts_hash_alike() {
    on_gpu(|gpu| {
        let hasher = RandomState::new();
        let hash =
            |context: &Context| hasher.hash_one((context.driver(), context.device(), context));
        let primary = gpu.device.primary_context()?;
        // SAFETY: the device keeps its primary context alive.
        let borrowed = unsafe { Context::borrow_raw(&gpu.driver, primary.as_raw()) }?;
        assert_eq!((&borrowed, hash(&borrowed)), (primary, hash(primary)));
        assert_ne!(hash(&gpu.device.create_context()?), hash(primary));
        Ok(())
    });
}

#[test]
fn everything_works_while_another_device_is_current_on_old_drivers_too() {
    for (major, minor) in [(11, 0), (12, 2), (13, 0)] {
        simulated(
            Profile::default().devices(2).driver_version(major, minor),
            |gpu, _| {
                use_everything(gpu)?;
                gpu.driver
                    .device(1)?
                    .primary_context()?
                    .with_current(|| use_everything(gpu))?
            },
        );
    }
}

#[test]
fn memory_is_ordered_between_two_contexts_of_a_device() {
    on_gpu(|gpu| {
        let other = gpu.device.create_context()?;
        let (mine, theirs) = (gpu.stream(), other.stream()?);
        let mut data = device::alloc::<u8>(&gpu.device, 8)?;
        mine.fill(&mut data, 1)?;
        theirs.fill(data.slice_mut(4..), 2)?;
        assert_eq!(mine.to_vec(&data)?, [1, 1, 1, 1, 2, 2, 2, 2]);
        fails(
            ErrorKind::InvalidArgument,
            Event::new(&mine)?.record(&theirs),
        );
        fails(ErrorKind::InvalidArgument, gpu.kernels.count(&theirs, 1));
        fails(ErrorKind::InUse, other.release());
        Ok(())
    });
}

#[test]
fn a_borrowed_context_is_used_but_not_destroyed() {
    on_gpu(|gpu| {
        let raw = gpu.device.create_context()?.into_raw()?;
        // SAFETY: the context is destroyed only at the end.
        let borrowed = unsafe { Context::borrow_raw(&gpu.driver, raw) }?;
        assert_eq!(borrowed.device(), gpu.device);
        assert_eq!(
            copy::to_vec(&device::from_slice(&borrowed, &[1, 2])?)?,
            [1, 2]
        );
        drop(borrowed);
        // SAFETY: nothing else has the handle now.
        let owned = unsafe { Context::from_raw(&gpu.device, raw) };
        assert!(device::info(&owned)?.free() > 0);
        Ok(owned.release()?)
    });
}

#[test]
fn asking_about_a_device_starts_no_context() {
    let simulator = Simulator::default();
    let driver = Driver::simulated(&simulator).unwrap();
    let gpu = driver.device(0).unwrap();
    assert_eq!(gpu.compute_capability().unwrap(), (9, 0));
    assert!(gpu.total_memory().unwrap() > 0 && !gpu.name().unwrap().is_empty());
    assert_eq!(simulator.call_count("cuDevicePrimaryCtxRetain"), 0);
    assert_eq!(
        gpu.primary_context().unwrap(),
        driver.device(0).unwrap().primary_context().unwrap()
    );
    assert_eq!(simulator.call_count("cuDevicePrimaryCtxRetain"), 1);
}

#[test]
fn memory_that_a_stream_cannot_reach_is_refused_until_access_is_granted() {
    simulated(Profile::default().devices(2), |gpu, _| {
        let other = gpu.driver.device(1)?;
        let (here, there) = (gpu.stream(), other.stream()?);
        let pool = Pool::new(&gpu.device, &PoolOptions::new())?;
        let (mut plain, mut pooled) = (
            device::alloc::<u8>(&gpu.device, 8)?,
            pool.alloc::<u8>(&here, 8)?,
        );
        let error = fails(ErrorKind::Unreachable, there.fill(&mut plain, 1));
        assert!(
            error.to_string().contains("device 1 cannot reach"),
            "{error}"
        );
        fails(ErrorKind::Unreachable, there.to_vec(&pooled));
        fails(
            ErrorKind::Unreachable,
            there.copy(&mut async_ops::alloc(&there, 8)?, &plain),
        );
        pool.grant_access(&other)?;
        there.fill(&mut pooled, 2)?;
        here.copy(&mut plain, &pooled)?;
        assert_eq!(here.to_vec(&plain)?, [2; 8]);
        Ok(())
    });
}

#[test]
fn objects_of_two_drivers_do_not_mix() {
    simulated(Profile::default(), |gpu, _| {
        let stranger = Driver::simulated(&Simulator::default())?
            .device(0)?
            .stream()?;
        let stream = gpu.stream();
        let mut data = async_ops::alloc::<u8>(&stream, 8)?;
        fails(ErrorKind::Unreachable, stranger.fill(&mut data, 1));
        fails(
            ErrorKind::Unreachable,
            stranger.wait_event(&Event::new(&stream)?),
        );
        fails(
            ErrorKind::Unreachable,
            Pool::new(&stream, &PoolOptions::new())?.alloc::<u8>(&stranger, 8),
        );
        fails(ErrorKind::InvalidArgument, stranger.wait(stream.fence()));
        fails(ErrorKind::Unreachable, async_ops::free(data, &stranger));
        Ok(())
    });
}

#[test]
fn a_shared_stream_stands_for_its_context_and_an_io_error_converts() {
    on_gpu(|gpu| {
        let stream = std::sync::Arc::new(gpu.stream());
        let buffer = cudamem::memory::device::alloc::<u8>(&stream, 4)?;
        assert_eq!(buffer.context(), stream.context());
        let error = cudamem::Error::from(std::io::Error::other("full"));
        assert_eq!(error.kind(), cudamem::ErrorKind::Io);
        Ok(())
    });
}

//! What contexts, devices and streams can be asked and told.

use crate::support::{Gate, MIB, fails, fails_saying, on_gpu, on_gpu_with, simulated};
use cudamem::ErrorKind::{Capture, InUse, InvalidArgument, Unsupported};
use cudamem::launch::{AccessWindow, Module};
use cudamem::memory::graph::Graph;
use cudamem::memory::{device, texture};
use cudamem::sim::{Profile, Simulator};
use cudamem::{
    BorrowedStream, Capabilities, Context, ContextFlags, Device, Driver, Event, Limit, Result,
    WaitPolicy,
};
use std::any::Any;

#[test]
fn a_context_waits_in_one_way_and_a_refused_limit_stays() {
    on_gpu(|gpu| {
        let both = ContextFlags::SPIN | ContextFlags::YIELD;
        fails_saying(
            InvalidArgument,
            "one way",
            gpu.device.create_context_with(both),
        );
        fails_saying(
            InvalidArgument,
            "one way",
            gpu.device.set_primary_context_flags(both),
        );
        let context = gpu.device.primary_context()?;
        let before = context.limit(Limit::STACK_SIZE)?;
        fails(
            InvalidArgument,
            context.set_limit(Limit::STACK_SIZE, 1 << 30),
        );
        assert_eq!(context.limit(Limit::STACK_SIZE)?, before);
        fails(Unsupported, context.limit(Limit::SYNCHRONIZATION_DEPTH));
        Ok(())
    });
}

#[test]
fn newer_flags_and_queries_degrade_on_the_oldest_driver() {
    simulated(Profile::default().driver_version(11, 0), |gpu, _| {
        fails_saying(
            Unsupported,
            "12.1",
            gpu.device.create_context_with(ContextFlags::CORE_DUMP),
        );
        assert_eq!(texture::max_linear_width::<f32>(&gpu.device)?, 1 << 28);
        assert_eq!(
            gpu.device.uuid()?.to_string(),
            "53696d75-6c61-7465-6420-475055000000"
        );
        Ok(())
    });
}

#[test]
fn changing_a_limit_leaves_a_capture_intact() {
    on_gpu(|gpu| {
        let (stream, mut values) = (gpu.stream(), device::alloc::<u8>(&gpu.device, 4)?);
        let graph = stream.capture(|capture| {
            fails(
                Capture,
                capture.context().set_limit(Limit::STACK_SIZE, 2048),
            );
            capture.fill(&mut values, 1)
        })?;
        assert_eq!(graph.nodes()?.len(), 1);
        Ok(())
    });
}

#[test]
fn properties_agree_with_the_single_queries_and_start_no_context() -> Result<()> {
    on_gpu(|gpu| {
        let it = gpu.device.properties()?;
        assert_eq!(
            (it.name(), it.uuid()),
            (&*gpu.device.name()?, gpu.device.uuid()?)
        );
        assert_eq!(it.total_memory(), gpu.device.total_memory()?);
        assert_eq!(
            (it.max_block(), it.max_grid()),
            ([1024, 1024, 64], [i32::MAX as u32, 65535, 65535])
        );
        Ok(())
    });
    let devices = Driver::simulated(&Simulator::new(Profile::full()))?.devices()?;
    assert_ne!(
        devices[0].properties()?.uuid(),
        devices[1].properties()?.uuid()
    );
    assert!(!devices[0].is_primary_context_active()?);
    Ok(())
}

fn reset(device: &mut Device) -> Result<()> {
    // SAFETY: no other library uses a simulator.
    unsafe { device.reset() }
}

#[test]
fn a_reset_is_refused_while_anything_lives_in_the_context() -> Result<()> {
    let simulator = Simulator::default();
    let mut gpu = Driver::simulated(&simulator)?.device(0)?;
    type Make = fn(&Device) -> Result<Box<dyn Any>>;
    let makers: [Make; 8] = [
        |gpu| Ok(Box::new(device::alloc::<u8>(gpu, 1)?)),
        |gpu| Ok(Box::new(gpu.stream()?)),
        |gpu| Ok(Box::new(Event::new(gpu)?)),
        |gpu| Ok(Box::new(Graph::new(gpu)?)),
        |gpu| {
            Ok(Box::new(Module::from_ptx(
                gpu,
                crate::support::kernels::PTX,
            )?))
        },
        |gpu| Ok(Box::new(gpu.primary_context()?.legacy_stream()?)),
        |gpu| Ok(Box::new(gpu.primary_context().map(|_| gpu.clone())?)),
        |gpu| {
            // SAFETY: the result is never used, and the simulator keeps a primary context's handle.
            Ok(Box::new(unsafe {
                Context::borrow_raw(gpu.driver(), gpu.primary_context()?.as_raw())
            }?))
        },
    ];
    for make in makers {
        let made = make(&gpu)?;
        fails(InUse, reset(&mut gpu));
        drop(made);
        reset(&mut gpu)?;
    }
    assert_eq!(simulator.call_count("cuDevicePrimaryCtxReset"), 8);
    simulator.assert_clean();
    Ok(())
}

#[test]
fn a_reset_spares_created_contexts_and_ends_the_loss_of_the_primary_one() -> Result<()> {
    let simulator = Simulator::default();
    let mut gpu = Driver::simulated(&simulator)?.device(0)?;
    // Another library's retain would keep the lost context.
    let _ = Driver::simulated(&simulator)?
        .device(0)?
        .primary_context()
        .map(|it| std::mem::forget(it.clone()));
    let stream = gpu.stream()?;
    simulator.lose_device(0);
    fails(cudamem::ErrorKind::ContextLost, stream.synchronize());
    drop(stream);
    let apart = gpu.create_context()?;
    let kept = device::from_slice(&apart, &[7_u8])?;
    reset(&mut gpu)?;
    gpu.stream()?.synchronize()?;
    assert_eq!(apart.stream()?.to_vec(&kept)?, [7]);
    Ok(())
}

#[test]
fn the_legacy_stream_waits_for_a_blocking_one_alone() {
    on_gpu(|gpu| {
        let legacy = gpu.device.primary_context()?.legacy_stream()?;
        for (stream, is_blocking) in [(gpu.stream(), false), (gpu.device.blocking_stream()?, true)]
        {
            let (event, gate) = (Event::new(&gpu.device)?, Gate::on(gpu, &stream)?);
            event.record(&legacy)?;
            match is_blocking {
                true => assert!((0..5).all(|_| !event.is_done().unwrap())),
                false => event.synchronize()?,
            }
            assert!(!stream.is_done()?);
            gate.open();
            stream.synchronize()?;
        }
        Ok(())
    });
}

#[test]
fn a_window_is_kept_copied_and_removed_and_does_not_hold_its_memory() {
    on_gpu_with(Capabilities::PERSISTING_L2_CACHE, |gpu| {
        let ([first, second], table) = (gpu.streams(), device::alloc::<u8>(&gpu.device, 2 * MIB)?);
        assert_eq!(
            (first.access_window()?, first.wait_policy()?),
            (None, WaitPolicy::Auto)
        );
        let window = AccessWindow::persisting(&table).with_hit_ratio(0.5)?;
        first.set_access_window(Some(window))?;
        second.copy_attributes_from(&first)?;
        first.set_access_window(None)?;
        assert_eq!(
            (first.access_window()?, second.access_window()?),
            (None, Some(window))
        );
        table.free()?;
        gpu.kernels.count(&second, 1)?;
        second.synchronize()
    });
}

#[test]
fn a_bad_window_is_refused_by_name() {
    on_gpu_with(Capabilities::PERSISTING_L2_CACHE, |gpu| {
        let large = device::alloc::<u8>(&gpu.device, 256 * MIB)?;
        let window = AccessWindow::streaming(&large);
        fails_saying(
            InvalidArgument,
            "exceeds the device's",
            gpu.stream().set_access_window(Some(window)),
        );
        for ratio in [-0.1, 1.1, f32::NAN] {
            fails_saying(InvalidArgument, "from 0 to 1", window.with_hit_ratio(ratio));
        }
        Ok(())
    });
}

#[test]
fn a_stream_of_another_context_is_neither_borrowed_nor_copied_from() {
    for version in [(12, 4), (13, 0)] {
        simulated(
            Profile::default().driver_version(version.0, version.1),
            |gpu, _| {
                let other = gpu.device.create_context()?.stream()?;
                // SAFETY: the stream outlives the call.
                let borrowed = unsafe {
                    BorrowedStream::from_raw(gpu.device.primary_context()?, other.as_raw())
                };
                fails_saying(InvalidArgument, "another device or context", borrowed);
                fails(InvalidArgument, gpu.stream().copy_attributes_from(&other));
                Ok(())
            },
        );
    }
}

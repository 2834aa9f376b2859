//! What the driver's failures turn into, and what survives them.

use crate::kinds::*;
use crate::support::*;
use cudamem::memory::{Buffer, async_ops, device, pinned};
use cudamem::sim::{Profile, Simulator};
use cudamem::{Driver, ErrorKind};

#[test]
fn the_statuses_of_machines_with_many_gpus_give_advice() {
    simulated(Profile::default(), |gpu, simulator| {
        for (status, advice) in [
            (47, "unbind"),
            (711, "peer"),
            (802, "fabric"),
            (919, "fabric"),
        ] {
            simulator.fail_call("cuMemAlloc", status);
            let error = device::alloc::<u8>(&gpu.device, 1).unwrap_err();
            assert!(error.to_string().contains(advice), "{error}");
        }
        Ok(())
    });
}

#[test]
fn an_odd_status_is_an_ordinary_error_with_its_number() {
    simulated(Profile::default(), |gpu, simulator| {
        for status in [-1, 54321] {
            simulator.fail_call("cuMemAlloc", status);
            let error = fails(ErrorKind::Other, device::alloc::<u8>(&gpu.device, 8));
            assert_eq!(
                (error.call(), error.status()),
                (Some("cuMemAlloc"), Some(status))
            );
            assert!(
                error.to_string().contains(&format!("(status {status})")),
                "{error}"
            );
        }
        Ok(())
    });
}

#[test]
fn a_driver_that_does_not_start_says_why() {
    let start = |simulator: &Simulator| Driver::simulated(simulator).unwrap_err();
    assert_eq!(
        start(&Simulator::new(Profile::default().devices(0))).kind(),
        ErrorKind::NoDevice
    );
    let old = start(&Simulator::new(Profile::default().driver_version(10, 2)));
    assert!(
        old.to_string()
            .contains("needs CUDA 11.0; this driver is 10.2"),
        "{old}"
    );
    for (status, advice) in [(34, "stub"), (803, "reboot"), (999, "nvidia-smi")] {
        let simulator = Simulator::default();
        simulator.fail_call("cuInit", status);
        let error = start(&simulator);
        assert!(
            error.kind() == ErrorKind::BrokenDriver && error.to_string().contains(advice),
            "{error}"
        );
    }
}

#[test]
fn a_device_that_is_not_there_is_an_error() {
    on_gpu(|gpu| {
        fails(
            ErrorKind::NoDevice,
            gpu.driver.device(gpu.driver.device_count()?),
        );
        fails(ErrorKind::NoDevice, gpu.driver.device(1 << 32));
        fails(
            ErrorKind::Unsupported,
            gpu.device.attribute(cudamem::Attribute::from_raw(9999)),
        );
        Ok(())
    });
}

#[test]
fn a_faulting_kernel_loses_the_context_without_a_panic_or_a_hang() {
    let simulator = simulated_unchecked(Profile::default(), |gpu, simulator| {
        simulator.register_kernel("scale", |launch| launch.fault());
        let stream = gpu.stream();
        let input = async_ops::from_slice(&stream, &ramp(8))?;
        let mut output = pinned::alloc::<f32>(&gpu.device, 8)?;
        gpu.kernels.scale(&stream, &mut output, &input, 1.0)?;
        fails(ErrorKind::ContextLost, block_on(stream.fence()));
        let message = fails(ErrorKind::ContextLost, output.read()).to_string();
        assert!(
            message.contains("context is lost") && message.contains("earlier work"),
            "{message}"
        );
        fails(ErrorKind::ContextLost, stream.to_vec(&input));
        fails(ErrorKind::ContextLost, input.free());
        Ok(())
    });
    assert_eq!(simulator.call_count("cuDevicePrimaryCtxRelease"), 1);
}

#[test]
fn a_failed_free_gives_the_buffer_back() {
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        let plain = device::from_slice(&gpu.device, &ramp(4))?;
        simulator.fail_call("cuMemFree", 999);
        let plain = plain.free().unwrap_err().into_inner();
        simulator.fail_call("cuMemFreeAsync", 999);
        let plain = async_ops::free(plain, &stream).unwrap_err().into_inner();
        assert_eq!(stream.to_vec(&plain)?, ramp(4));
        simulator.fail_call("cuStreamDestroy", 999);
        let stream = stream.destroy().unwrap_err().into_inner();
        assert_eq!(stream.to_vec(&plain)?, ramp(4));
        Ok(())
    });
}

#[test]
fn a_failure_of_any_one_call_leaks_nothing_and_causes_no_race() {
    let program = |simulator: &Simulator| {
        let gpu = Gpu::new(&Driver::simulated(simulator)?)?;
        let (first, second) = (gpu.device.stream()?, gpu.device.stream()?);
        let mut result = pinned::alloc::<f32>(&gpu.device, 4)?;
        for_each_source!(&gpu, |source| {
            let mut data = Buffer::<f32, _>::new_in(source, &first, 4)?;
            first.upload(&mut data, &ramp(4))?;
            gpu.kernels.scale(&second, &mut result, &data, 1.0)?;
            assert_eq!(result.read()?, ramp(4));
        });
        Ok::<_, cudamem::Error>(())
    };
    let clean = Simulator::default();
    program(&clean).unwrap();
    for call in 0..clean.calls().len() {
        let simulator = Simulator::default();
        simulator.fail_nth_call(call as u64, 999);
        let outcome = program(&simulator);
        let (faults, leaks) = (simulator.faults(), simulator.leaks());
        assert!(
            faults.is_empty() && leaks.is_empty(),
            "call {call}, {}: {outcome:?} {faults:?} {leaks:?}",
            clean.calls()[call]
        );
    }
}

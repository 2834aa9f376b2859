//! Streams of green contexts, which only other libraries make.

use crate::support::{Gate, on_gpu, skip};
use cudamem::memory::graph::Loan;
use cudamem::memory::{async_ops, device};
use cudamem::sys::CUstream;
use cudamem::{BorrowedStream, LentStream, Version};
use std::{ffi::c_void, ptr::null_mut};

type Handle = *mut c_void;

/// Runs `test` with a stream of a green context that has all the multiprocessors of device 0.
fn with_green_stream<R>(test: impl FnOnce(CUstream) -> R) -> R {
    // SAFETY: these are the driver's signatures, each handle is alive, and a resource fits in its array.
    unsafe {
        let driver = libloading::Library::new("libcuda.so.1").unwrap();
        macro_rules! call {
            ($name:literal: $($value:expr => $type:ty),*) => {
                let function = driver.get::<unsafe extern "C" fn($($type),*) -> i32>($name).unwrap();
                assert_eq!(function($($value),*), 0, $name);
            };
        }
        let (mut resource, mut description, mut green, mut stream) =
            ([0_u64; 64], null_mut(), null_mut(), null_mut());
        call!("cuDeviceGetDevResource": 0 => i32, resource.as_mut_ptr() => *mut u64, 1 => u32);
        call!("cuDevResourceGenerateDesc": &mut description => *mut Handle, resource.as_mut_ptr() => *mut u64, 1 => u32);
        call!("cuGreenCtxCreate": &mut green => *mut Handle, description => Handle, 0 => i32, 1 => u32);
        call!("cuGreenCtxStreamCreate": &mut stream => *mut CUstream, green => Handle, 1 => u32, 0 => i32);
        let result = test(stream);
        call!("cuStreamDestroy_v2": stream => CUstream);
        call!("cuGreenCtxDestroy": green => Handle);
        result
    }
}

#[test]
fn a_green_stream_works_and_is_ordered_as_one_of_the_primary_context() {
    on_gpu(|gpu| {
        if gpu.driver.is_simulated() || gpu.driver.version() < Version::new(12, 5) {
            skip("it needs the green contexts of a real driver, from CUDA 12.5");
            return Ok(());
        }
        let (context, plain) = (gpu.device.primary_context()?, gpu.stream());
        let (ones, mut scaled) = (
            device::from_slice(context, &[1.0_f32; 4])?,
            device::alloc::<f32>(context, 4)?,
        );
        with_green_stream(|raw| {
            // SAFETY: the stream outlives both values, and no capture begins on it.
            let (borrowed, lent) = unsafe {
                (
                    BorrowedStream::from_raw(context, raw)?,
                    LentStream::new(context, raw)?,
                )
            };
            // SAFETY: as above.
            for (green, factor) in [(&*borrowed, 2.0), (unsafe { lent.lend() }?, 3.0)] {
                let gate = Gate::on(gpu, green)?;
                gpu.kernels.scale(green, &mut scaled, &ones, factor)?;
                assert_eq!(gate.opening_during(|| plain.to_vec(&scaled))?, [factor; 4]);
                let copy = async_ops::from_slice(green, &[factor])?;
                assert_eq!(plain.to_vec(&copy)?, [factor]);
            }
            let graph = borrowed.capture(|capture| capture.fill(&mut scaled, 9.0))?;
            graph
                .instantiate()?
                .replay(&borrowed, [Loan::write(&mut scaled)])?;
            assert_eq!(plain.to_vec(&scaled)?, [9.0; 4]);
            context.synchronize()
        })
    });
}

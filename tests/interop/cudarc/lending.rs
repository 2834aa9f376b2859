use super::{LEN, Mode, bridge, in_every_mode, on_real_gpu, share};
use crate::support::{Gate, fails, kernels::PTX};
use cudamem::memory::{async_ops, device};
use cudamem::{Error, ErrorKind};
use cudarc::driver::{CudaContext, CudaSlice, DriverError, LaunchConfig, PushKernelArg};
use cudarc::driver::{result::stream::launch_host_function, sys::CUresult};

#[test]
fn cudarc_reads_after_our_write_and_we_read_after_its_write() {
    in_every_mode(|gpu, stream| {
        let [before, after] = gpu.streams();
        let mut from = device::from_slice(&gpu.device, &[0_u32; LEN])?;
        let mut to = device::from_slice(&gpu.device, &[0_u32; LEN])?;
        let gate = Gate::on(gpu, &before)?;
        before.fill(&mut from, 7)?;
        stream.lend(|loan| {
            let (from, mut to) = (loan.read(&from)?, loan.write(&mut to)?);
            Ok(stream.cudarc().memcpy_dtod(&from, &mut to)?)
        })?;
        assert!(!before.is_done()?, "the host waited");
        assert_eq!(gate.opening_during(|| after.to_vec(&to))?, [7; LEN]);
        Ok(())
    });
}

#[test]
fn cudarc_writes_after_our_read() {
    in_every_mode(|gpu, stream| {
        let other = gpu.stream();
        let mut ours = device::from_slice(&gpu.device, &[7_u32; LEN])?;
        let mut seen = device::alloc::<u32>(&gpu.device, LEN)?;
        let gate = Gate::on(gpu, &other)?;
        other.copy(&mut seen, &ours)?;
        stream.lend(|loan| Ok(stream.cudarc().memset_zeros(&mut loan.write(&mut ours)?)?))?;
        assert_eq!(gate.opening_during(|| other.to_vec(&seen))?, [7; LEN]);
        assert_eq!(other.to_vec(&ours)?, [0; LEN]);
        Ok(())
    });
}

#[test]
fn our_write_and_free_follow_cudarcs_read_even_if_the_closure_fails() {
    in_every_mode(|gpu, stream| {
        let other = gpu.stream();
        let mut ours = async_ops::from_slice(&other, &[7_u32; LEN])?;
        let mut theirs = stream.cudarc().alloc_zeros::<u32>(LEN)?;
        let gate = Gate::on(gpu, stream)?;
        let failed = stream.lend(|loan| {
            stream
                .cudarc()
                .memcpy_dtod(&loan.read(&ours)?, &mut theirs)?;
            Err::<(), _>(Error::new(ErrorKind::Other, "after the copy"))
        });
        fails(ErrorKind::Other, failed);
        other.fill(&mut ours, 9)?;
        drop(ours);
        gate.opening_during(|| other.synchronize())?;
        assert_eq!(stream.cudarc().clone_dtoh(&theirs)?, [7; LEN]);
        Ok(())
    });
}

#[test]
fn views_are_kernel_arguments() {
    in_every_mode(|gpu, stream| {
        let module = stream.cudarc().context().load_module(PTX.into())?;
        let (scale, other) = (module.load_function("scale")?, gpu.stream());
        let mut values = device::from_slice(&gpu.device, &[0.0_f32; 2 * LEN])?;
        let gate = Gate::on(gpu, &other)?;
        other.fill(&mut values, 2.0)?;
        let (first, second) = values.view_mut().split_at(LEN);
        stream.lend(|loan| {
            let (from, mut to, len) = (loan.read(first)?, loan.write(second)?, LEN as u64);
            let mut launch = stream.cudarc().launch_builder(&scale);
            launch.arg(&mut to).arg(&from).arg(&3.0_f32).arg(&len);
            // SAFETY: these are the kernel's parameters, and it stays below `len` in both.
            Ok(unsafe { launch.launch(LaunchConfig::for_num_elems(LEN as u32)) }?)
        })?;
        let values = gate.opening_during(|| other.to_vec(&values))?;
        assert_eq!(values, [[2.0; LEN], [6.0; LEN]].concat());
        Ok(())
    });
}

#[test]
fn a_call_on_a_stream_that_is_not_shared_is_ordered_on_both_sides() {
    in_every_mode(|gpu, stream| {
        let stray = bridge::context(&gpu.device)?.new_stream()?;
        let stray = bridge::SharedStream::new(&gpu.device, stray)?;
        let other = gpu.stream();
        let mut buffer = device::from_slice(&gpu.device, &[1_u32; LEN])?;
        for held in [&other, &*stray] {
            let gate = Gate::on(gpu, held)?;
            other.fill(&mut buffer, 7)?;
            let values = gate.opening_during(|| {
                stream.lend(|loan| {
                    let mut half = loan.write(buffer.slice_mut(..LEN / 2))?;
                    Ok(stray.cudarc().memset_zeros(&mut half)?)
                })?;
                other.to_vec(&buffer)
            })?;
            assert_eq!(values, [[0; LEN / 2], [7; LEN / 2]].concat());
        }
        Ok(())
    });
}

#[test]
fn an_error_that_would_cancel_the_wait_for_another_stream_is_returned() {
    use cudarc::driver::DevicePtr;
    on_real_gpu(|gpu| {
        let (stream, stray) = (share(gpu, Mode::Tracking)?, share(gpu, Mode::Tracking)?);
        let buffer = device::alloc::<u32>(&gpu.device, LEN)?;
        let gate = Gate::on(gpu, &stray)?;
        let put_off = Err::<(), _>(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY));
        stray.cudarc().context().record_err(put_off);
        let (lent, waited) = gate.opening_during(|| {
            let lent = stream.lend(|loan| {
                drop(loan.read(&buffer)?.device_ptr(stray.cudarc()));
                Ok(())
            });
            (lent, stray.is_done())
        });
        fails(ErrorKind::OutOfMemory, lent);
        assert!(waited?);
        Ok(())
    });
}

#[test]
fn code_that_takes_a_slice_gets_one_that_frees_nothing() {
    fn copy(to: &mut CudaSlice<u32>, from: &CudaSlice<u32>) -> Result<(), DriverError> {
        from.stream().memcpy_dtod(from, to)
    }

    in_every_mode(|gpu, stream| {
        let mut values = async_ops::from_slice(&gpu.stream(), &[1_u32, 2, 3, 4])?;
        let (first, second) = values.view_mut().split_at(2);
        stream.lend(|loan| {
            // SAFETY: the slices are used on the shared stream, stay in place, and are dropped.
            let (from, mut to) = unsafe {
                (
                    loan.read(first)?.into_slice()?,
                    loan.write(second)?.into_slice()?,
                )
            };
            Ok(copy(&mut to, &from)?)
        })?;
        assert_eq!(gpu.stream().to_vec(&values)?, [1, 2, 1, 2]);
        values.free()?;
        Ok(stream.cudarc().synchronize()?)
    });
}

/// cudarc asks for the source's pointer on the source's own stream, and then copies on another.
#[test]
fn a_copy_into_another_context_ends_before_the_loan_does() {
    on_real_gpu(|gpu| {
        let stream = share(gpu, Mode::Tracking)?;
        let mut buffer = device::from_slice(&gpu.device, &[1_u32; LEN])?;
        let far = CudaContext::new_non_primary(gpu.device.ordinal(), 0)?.new_stream()?;
        let mut copy = far.alloc_zeros::<u32>(LEN)?;
        // SAFETY: the stream is alive, and the function only sleeps.
        unsafe { launch_host_function(far.cu_stream(), sleep, std::ptr::null_mut()) }?;
        stream.lend(|loan| Ok(far.memcpy_dtod(&loan.read(&buffer)?, &mut copy)?))?;
        stream.fill(&mut buffer, 2)?;
        stream.synchronize()?;
        assert_eq!(far.clone_dtoh(&copy)?, [1; LEN]);
        Ok(())
    });
}

extern "C" fn sleep(_: *mut std::ffi::c_void) {
    std::thread::sleep(std::time::Duration::from_millis(200));
}

#[test]
fn the_other_context_of_a_copy_may_end_within_the_loan() {
    on_real_gpu(|gpu| {
        let stream = share(gpu, Mode::Tracking)?;
        let buffer = device::from_slice(&gpu.device, &[1_u32; LEN])?;
        let copied = stream.lend(|loan| {
            let far = CudaContext::new_non_primary(gpu.device.ordinal(), 0)?.new_stream()?;
            Ok(far.clone_dtoh(&far.clone_dtod(&loan.read(&buffer)?)?)?)
        })?;
        assert_eq!(copied, [1; LEN]);
        assert_eq!(stream.to_vec(&buffer)?, [1; LEN]);
        Ok(())
    });
}

use super::{LEN, Mode, bridge, in_every_mode, on_real_gpu, share};
use crate::support::{Gate, fails, simulated};
use cudamem::interop::cudarc::SharedStream;
use cudamem::memory::{device, pinned};
use cudamem::{Context, Error, ErrorKind, sim::Profile};
use cudarc::driver::{DriverError, sys::CUresult};

#[test]
fn the_simulator_is_refused_before_cudarc_looks_for_a_driver() {
    simulated(Profile::default(), |gpu, _| {
        let error = fails(ErrorKind::Unsupported, bridge::context(&gpu.device));
        assert!(error.to_string().contains("simulator"));
        Ok(())
    });
}

#[test]
fn an_error_of_cudarc_keeps_its_status_and_gets_a_kind() {
    let error = Error::from(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY));
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    assert_eq!(error.status(), Some(2));
    assert!(error.to_string().contains("CUDA_ERROR_OUT_OF_MEMORY"));
}

#[test]
fn both_libraries_have_one_context_which_outlives_cudarcs_handle() {
    on_real_gpu(|gpu| {
        let before = Context::current_raw(&gpu.driver)?;
        let theirs = bridge::context(&gpu.device)?;
        assert_eq!(Context::current_raw(&gpu.driver)?, before);
        assert_eq!(
            theirs.cu_ctx().cast(),
            gpu.device.primary_context()?.as_raw()
        );
        assert_eq!(bridge::device(&theirs)?, gpu.device);
        let buffer = device::from_slice(&gpu.device, &[7_u32])?;
        drop(theirs);
        assert_eq!(gpu.stream().to_vec(&buffer)?, [7]);
        Ok(())
    });
}

#[test]
fn another_context_is_refused() {
    on_real_gpu(|gpu| {
        let theirs = bridge::context(&gpu.device)?;
        let created = gpu.device.create_context()?;
        fails(ErrorKind::Unsupported, bridge::context(&created));
        let refused = SharedStream::new(&created, theirs.default_stream());
        fails(ErrorKind::InvalidArgument, refused);
        let rejected = SharedStream::from_stream(created.stream()?, &theirs).unwrap_err();
        rejected.into_inner().synchronize()
    });
}

#[test]
fn a_fence_covers_the_work_that_cudarc_queued() {
    in_every_mode(|gpu, stream| {
        let mut host = pinned::from_slice(&gpu.device, &[1_u32; LEN])?;
        let gate = Gate::on(gpu, stream)?;
        stream.lend(|loan| Ok(stream.cudarc().memset_zeros(&mut loan.write(&mut host)?)?))?;
        assert!(host.try_read()?.is_none());
        assert_eq!(gate.opening_during(|| host.read())?, [0; LEN]);
        Ok(())
    });
}

#[test]
fn our_stream_stays_alive_while_cudarc_holds_it() {
    on_real_gpu(|gpu| {
        let shared = share(gpu, Mode::OurStream)?;
        let stream = shared.cudarc().clone();
        assert!(stream.context().is_managing_stream_synchronization());
        drop(shared);
        assert!(stream.context().is_managing_stream_synchronization());
        assert_eq!(stream.clone_dtoh(&stream.clone_htod(&[5_u8; 4])?)?, [5; 4]);
        Ok(())
    });
}

#[test]
fn the_per_thread_stream_works_on_its_thread_alone() {
    on_real_gpu(|gpu| {
        let stream = share(gpu, Mode::PerThread)?;
        let mut buffer = device::alloc::<u32>(&gpu.device, LEN)?;
        std::thread::scope(|scope| {
            scope.spawn(|| fails(ErrorKind::WrongThread, stream.fill(&mut buffer, 1)));
        });
        stream.fill(&mut buffer, 2)?;
        let seen = stream.lend(|loan| Ok(stream.cudarc().clone_dtoh(&loan.read(&buffer)?)?))?;
        assert_eq!(seen, [2; LEN]);
        Ok(())
    });
}

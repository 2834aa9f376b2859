use super::{LEN, Mode, bridge, in_every_mode, on_real_gpu, share};
use crate::support::{Gate, fails};
use cudamem::memory::{View, device};
use cudamem::{ErrorKind, interop::cudarc::SharedStream};
use cudarc::driver::{DriverError, sys::CUresult};
use std::panic::{AssertUnwindSafe, catch_unwind};

#[test]
fn we_read_after_cudarcs_write_and_it_writes_after_our_read() {
    in_every_mode(|gpu, stream| {
        let (theirs, other) = (stream.cudarc(), gpu.stream());
        let sevens = theirs.clone_htod(&[7_u32; LEN])?;
        let mut slice = theirs.alloc_zeros::<u32>(LEN)?;
        let mut seen = device::alloc::<u32>(&gpu.device, LEN)?;
        for held in [stream, &other] {
            stream.synchronize()?;
            let gate = Gate::on(gpu, held)?;
            theirs.memcpy_dtod(&sevens, &mut slice)?;
            stream.with_view(slice.as_view(), |view| other.copy(&mut seen, view))?;
            theirs.memset_zeros(&mut slice)?;
            assert!(!held.is_done()?, "the host waited");
            assert_eq!(gate.opening_during(|| other.to_vec(&seen))?, [7; LEN]);
        }
        Ok(())
    });
}

#[test]
fn a_slice_of_another_stream_is_read_there_after_our_write() {
    in_every_mode(|gpu, home| {
        let (stream, other) = (share(gpu, Mode::Tracking)?, gpu.stream());
        let mut slice = home.cudarc().alloc_zeros::<u32>(LEN)?;
        for (held, value) in [(&other, 7), (home, 8)] {
            let gate = Gate::on(gpu, held)?;
            home.cudarc().memset_zeros(&mut slice)?;
            stream.with_view_mut(slice.slice_mut(LEN / 2..), |view| other.fill(view, value))?;
            let values = gate.opening_during(|| home.cudarc().clone_dtoh(&slice))?;
            assert_eq!(values, [[0; LEN / 2], [value; LEN / 2]].concat());
        }
        Ok(())
    });
}

#[test]
fn the_uses_that_cudarc_tracks_on_a_third_stream_are_ordered_too() {
    on_real_gpu(|gpu| {
        let (stream, other) = (share(gpu, Mode::Tracking)?, gpu.stream());
        let third = SharedStream::new(&gpu.device, stream.cudarc().context().new_stream()?)?;
        let mut slice = stream.cudarc().alloc_zeros::<u32>(LEN)?;
        for (held, value) in [(&other, 7), (&third, 8)] {
            let gate = Gate::on(gpu, held)?;
            third.cudarc().memset_zeros(&mut slice)?;
            stream.with_view_mut(slice.as_view_mut(), |view| other.fill(view, value))?;
            let values = gate.opening_during(|| third.cudarc().clone_dtoh(&slice))?;
            assert_eq!(values, [value; LEN]);
            gpu.device.synchronize()?;
        }
        Ok(())
    });
}

#[test]
fn untracked_uses_of_another_streams_slice_on_the_shared_one_are_ordered() {
    on_real_gpu(|gpu| {
        let home = share(gpu, Mode::TrackingOff)?;
        let (stream, other) = (share(gpu, Mode::TrackingOff)?, gpu.stream());
        let mut slice = home.cudarc().alloc_zeros::<u32>(LEN)?;
        for (held, value) in [(&other, 7), (&stream, 8)] {
            gpu.device.synchronize()?;
            let gate = Gate::on(gpu, held)?;
            stream.cudarc().memset_zeros(&mut slice)?;
            stream.with_view_mut(slice.as_view_mut(), |view| other.fill(view, value))?;
            let values = gate.opening_during(|| stream.cudarc().clone_dtoh(&slice))?;
            assert_eq!(values, [value; LEN]);
        }
        Ok(())
    });
}

#[test]
fn an_error_of_cudarc_ends_the_borrow_only_after_our_work() {
    on_real_gpu(|gpu| {
        let (stream, other) = (share(gpu, Mode::Tracking)?, gpu.stream());
        let mut slice = stream.cudarc().alloc_zeros::<u32>(LEN)?;
        let gate = Gate::on(gpu, &other)?;
        let put_off = Err::<(), _>(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY));
        let (borrowed, waited) = gate.opening_during(|| {
            let borrowed = stream.with_view_mut(slice.as_view_mut(), |view| {
                stream.cudarc().context().record_err(put_off);
                other.fill(view, 7)
            });
            (borrowed, other.is_done())
        });
        fails(ErrorKind::OutOfMemory, borrowed);
        assert!(waited?);
        Ok(())
    });
}

#[test]
fn a_panic_ends_the_borrow_only_after_our_work() {
    on_real_gpu(|gpu| {
        let (stream, other) = (share(gpu, Mode::DefaultStream)?, gpu.stream());
        let mut slice = stream.cudarc().alloc_zeros::<u32>(LEN)?;
        let gate = Gate::on(gpu, &other)?;
        let values = gate.opening_during(|| {
            let unwound = catch_unwind(AssertUnwindSafe(|| {
                stream.with_view_mut::<_, ()>(slice.as_view_mut(), |view| {
                    other.fill(view, 7)?;
                    std::panic::resume_unwind(Box::new(()))
                })
            }));
            assert!(unwound.is_err());
            stream.cudarc().clone_dtoh(&slice)
        })?;
        assert_eq!(values, [7; LEN]);
        Ok(())
    });
}

#[test]
fn an_empty_slice_is_viewed_and_so_is_one_of_the_per_thread_stream() {
    on_real_gpu(|gpu| {
        let stream = share(gpu, Mode::Tracking)?;
        let read = |view: View<'_, u32>| stream.to_vec(view);
        let slice = stream.cudarc().alloc_zeros::<u32>(LEN)?;
        assert!(stream.with_view(slice.slice(4..4), read)?.is_empty());
        let per_thread = bridge::context(&gpu.device)?.per_thread_stream();
        let slice = per_thread.clone_htod(&[3_u32; LEN])?;
        assert_eq!(stream.with_view(slice.as_view(), read)?, [3; LEN]);
        Ok(())
    });
}

#[test]
#[cfg(feature = "transfer")]
fn a_transfer_fills_a_slice_from_a_file() {
    on_real_gpu(|gpu| {
        let (path, transfer) = (
            std::env::current_exe().unwrap(),
            cudamem::transfer::Transfer::new(&gpu.device)?,
        );
        let (file, bytes) = (
            std::fs::File::open(&path).unwrap(),
            std::fs::read(&path).unwrap(),
        );
        for mode in [Mode::Tracking, Mode::DefaultStream, Mode::PerThread] {
            let stream = share(gpu, mode)?;
            let mut slice = stream.cudarc().alloc_zeros::<u8>(bytes.len() - 3)?;
            stream.upload_file(&transfer, slice.as_view_mut(), &file, 3)?;
            assert!(stream.cudarc().clone_dtoh(&slice)? == bytes[3..]);
            let past_the_end = stream.upload_file(&transfer, slice.as_view_mut(), &file, 4);
            fails(ErrorKind::OutOfBounds, past_the_end);
        }
        Ok(())
    });
}

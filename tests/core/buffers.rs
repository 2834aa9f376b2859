//! Sizes, alignment and ownership of buffers from every source.

use crate::kinds::*;
use crate::support::*;
use cudamem::memory::device::{DeviceAllocator, PitchedBuffer};
use cudamem::memory::managed::Attachment;
use cudamem::memory::pinned::RegisterFlags;
use cudamem::memory::pool::{Pool, PoolOptions};
use cudamem::memory::{Block, Buffer, Foreign, async_ops, copy, device, fill, managed, pinned};
use cudamem::sim::{Profile, Simulator};
use cudamem::{Driver, ErrorKind};
use std::any::Any;

#[test]
fn empty_work_makes_no_driver_call() {
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        for_each_source!(gpu, |source| {
            let calls = calls_of(simulator, || {
                let mut none = Buffer::<f32, _>::new_in(source.clone(), &stream, 0)?;
                let other = Buffer::<f32, _>::new_in(source.clone(), &stream, 0)?;
                stream.fill(&mut none, 1.0)?;
                stream.copy(&mut none, &other)?;
                stream.upload(&mut none, &[])?;
                fill::fill(&mut none, 1.0)?;
                copy::copy(&mut none, &other)?;
                assert_eq!(copy::to_vec(&none)?, []);
                let mut nothings = Buffer::<(), _>::new_in(source.clone(), &stream, usize::MAX)?;
                stream.fill(nothings.slice_mut(5..), ())?;
                assert_eq!(stream.to_vec(&nothings)?.len(), usize::MAX);
                Ok(async_ops::free(none, &stream)?)
            });
            assert_eq!(calls, [""; 0]);
        });
        let calls = calls_of(simulator, || {
            assert_eq!(
                pinned::register(&gpu.device, Vec::<u8>::new(), RegisterFlags::empty())?
                    .into_vec()?,
                []
            );
            assert_eq!(pinned::from_slice::<u64>(&gpu.device, &[])?.read()?, []);
            assert_eq!(
                device::alloc_pitched::<f32>(&gpu.device, 0, 9)?
                    .row(8)
                    .len(),
                0
            );
            assert_eq!(device::alloc_pitched::<f32>(&gpu.device, 9, 0)?.height(), 0);
            let mut none = managed::alloc::<u8>(&gpu.device, 0, Attachment::Global)?;
            managed::prefetch(&none, &gpu.device, &stream)?;
            managed::advise(&none, managed::Advice::SetReadMostly)?;
            managed::discard_and_prefetch(&mut none, &gpu.device, &stream)?;
            managed::attach(&mut none, Attachment::Host, &stream)?;
            managed::attributes(&none).map(drop)
        });
        assert_eq!(calls, [""; 0]);
        Ok(())
    });
}

#[test]
fn lengths_count_elements() {
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        for_each_source!(gpu, |source| {
            let before = simulator.allocated_bytes();
            let buffer = Buffer::<f64, _>::new_in(source, &stream, 1000)?;
            assert_eq!(
                (buffer.len(), simulator.allocated_bytes() - before),
                (1000, 8000)
            );
        });
        Ok(())
    });
}

#[test]
fn a_size_that_overflows_never_reaches_the_driver() {
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        for_each_source!(gpu, |source| {
            simulator.clear_calls();
            for len in [usize::MAX, (1 << 61) + 1, 1 << 60] {
                fails(
                    ErrorKind::Overflow,
                    Buffer::<f64, _>::new_in(source.clone(), &stream, len),
                );
                fails(ErrorKind::Overflow, device::alloc::<f64>(&gpu.device, len));
                fails(ErrorKind::Overflow, async_ops::alloc::<f64>(&stream, len));
                fails(ErrorKind::Overflow, pinned::alloc::<f64>(&gpu.device, len));
                fails(
                    ErrorKind::Overflow,
                    managed::alloc::<f64>(&gpu.device, len, Attachment::Host),
                );
                fails(
                    ErrorKind::Overflow,
                    device::alloc_pitched::<f64>(&gpu.device, len, 1),
                );
                fails(
                    ErrorKind::Overflow,
                    device::alloc_pitched::<u8>(&gpu.device, 1, len),
                );
            }
            assert_eq!(simulator.calls(), [""; 0]);
        });
        Ok(())
    });
}

#[test]
fn running_out_of_memory_says_how_much_was_asked_and_harms_nothing() {
    simulated(
        Profile::default().memory(256 * MIB).host_memory(256 * MIB),
        |gpu, _| {
            let stream = gpu.stream();
            for_each_source!(gpu, |source| {
                let error = fails(
                    ErrorKind::OutOfMemory,
                    Buffer::<u8, _>::new_in(source.clone(), &stream, 1 << 40),
                );
                assert!(error.to_string().contains("1099511627776 bytes"), "{error}");
                let mut small = Buffer::<u8, _>::new_in(source, &stream, 4)?;
                stream.fill(&mut small, 3)?;
                assert_eq!(stream.to_vec(&small)?, [3; 4]);
            });
            Ok(())
        },
    );
}

#[test]
fn large_alignments_are_honoured() {
    #[derive(Clone, Copy)]
    #[repr(C, align(1024))]
    struct Page([u8; 1024]);
    // SAFETY: it is only bytes, with no padding.
    unsafe impl cudamem::bytemuck::Zeroable for Page {}
    // SAFETY: as above.
    unsafe impl cudamem::bytemuck::Pod for Page {}

    on_gpu(|gpu| {
        let stream = gpu.stream();
        for_each_source!(gpu, |source| {
            let _in_the_way = Buffer::<u8, _>::new_in(source.clone(), &stream, 1)?;
            let mut bytes = Buffer::<u8, _>::aligned_in(source.clone(), &stream, 100, 4096)?;
            let pages = Buffer::<Page, _>::new_in(source.clone(), &stream, 3)?;
            assert_eq!((bytes.as_raw() % 4096, pages.as_raw() % 1024), (0, 0));
            stream.fill(&mut bytes, 9)?;
            assert_eq!(stream.to_vec(&bytes)?, [9; 100]);
            bytes.free()?;
            fails(
                ErrorKind::Misaligned,
                Buffer::<u8, _>::aligned_in(source, &stream, 100, 48),
            );
        });
        fails(
            ErrorKind::Misaligned,
            device::alloc_pitched::<Page>(&gpu.device, 1, 1),
        );
        Ok(())
    });
}

#[test]
fn memory_that_the_host_can_borrow_starts_zeroed() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        for_each_host_source!(gpu, |source| {
            let _keeps_the_page = Buffer::<u8, _>::new_in(source.clone(), &stream, 1)?;
            for _ in 0..2 {
                let mut values = Buffer::<u32, _>::new_in(source.clone(), &stream, 100)?;
                assert_eq!(values.read()?, [0; 100]);
                values.write()?.fill(u32::MAX);
            }
        });
        Ok(())
    });
}

#[test]
fn a_cast_buffer_is_freed_once_and_a_refused_one_comes_back() {
    simulated(Profile::default(), |gpu, simulator| {
        let bytes = device::from_slice(&gpu.device, &[1.0_f32; 3])?.cast::<u8>()?;
        let refused = bytes.cast::<u64>().unwrap_err();
        assert_eq!(refused.error().kind(), ErrorKind::LengthMismatch);
        assert_eq!(
            copy::to_vec(&refused.into_inner())?,
            [0, 0, 0x80, 0x3f].repeat(3)
        );
        assert_eq!(simulator.call_count("cuMemFree"), 1);
        Ok(())
    });
}

#[test]
fn owners_can_be_dropped_in_every_order() {
    for mut order in 0..120 {
        let simulator = Simulator::default();
        let driver = Driver::simulated(&simulator).unwrap();
        let gpu = driver.device(0).unwrap();
        let (stream, pool) = (
            gpu.stream().unwrap(),
            Pool::new(&gpu, &PoolOptions::new()).unwrap(),
        );
        let mut buffer = pool.alloc::<u8>(&stream, 64).unwrap();
        stream.fill(&mut buffer, 1).unwrap();
        let mut owners: Vec<Box<dyn Any>> = vec![
            Box::new(driver),
            Box::new(gpu),
            Box::new(pool),
            Box::new(stream),
            Box::new(buffer),
        ];
        for left in (1..=5).rev() {
            owners.remove(order % left);
            order /= left;
        }
        simulator.assert_clean();
    }
}

#[test]
fn a_buffer_outlives_everything_that_made_it() {
    on_gpu(|gpu| {
        for_each_source!(gpu, |source| {
            let stream = gpu.stream();
            let mut buffer = Buffer::<u8, _>::new_in(source, &stream, 64)?;
            stream.fill(&mut buffer, 5)?;
            drop(stream);
            assert_eq!(copy::to_vec(&buffer)?, [5; 64]);
        });
        Ok(())
    });
}

#[test]
fn a_raw_block_keeps_its_pending_work() {
    on_gpu(|gpu| {
        let [slow, fast] = gpu.streams();
        for_each_source!(gpu, |source| {
            let mut buffer = Buffer::<u32, _>::new_in(source.clone(), &slow, 8)?;
            let gate = Gate::on(gpu, &slow)?;
            slow.fill(&mut buffer, 6)?;
            let block = buffer.into_raw()?;
            assert!(!block.pending().is_done()?);
            // SAFETY: the block came from this source.
            unsafe {
                fails(
                    ErrorKind::OutOfBounds,
                    Buffer::<u32, _>::from_raw(source.clone(), block.clone(), 9),
                );
            }
            // SAFETY: as above.
            let buffer = unsafe { Buffer::<u32, _>::from_raw(source, block, 8) }?;
            assert_eq!(gate.opening_during(|| fast.to_vec(&buffer))?, [6; 8]);
        });
        Ok(())
    });
}

#[test]
fn a_foreign_pointer_is_ordered_but_not_freed() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let address = device::alloc::<u32>(&gpu.device, 8)?.into_raw()?.address();
        // SAFETY: the allocation is ours, and outlives the borrow.
        let mut borrowed =
            unsafe { Foreign::<u32>::from_raw(stream.context(), Block::new(address, 32), 8) }?;
        let gate = Gate::on(gpu, &stream)?;
        stream.fill(&mut borrowed, 4)?;
        gate.opening_during(|| drop(borrowed));
        // SAFETY: the pointer came from `cuMemAlloc`, and dropping the borrow waited for its work.
        let owned = unsafe {
            Buffer::<u32>::from_raw(
                DeviceAllocator::new(&gpu.device)?,
                Block::new(address, 32),
                8,
            )
        }?;
        assert_eq!(gpu.stream().to_vec(&owned)?, [4; 8]);
        Ok(())
    });
}

#[test]
fn pitched_rows_are_apart_and_keep_their_values() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut image = device::alloc_pitched::<[u8; 3]>(&gpu.device, 7, 3)?;
        assert!(image.pitch() >= 21 && image.pitch() % 256 == 0);
        for y in 0..3 {
            stream.fill(image.row_mut(y), [y as u8, 1, 2])?;
        }
        assert_eq!(
            stream.to_vec(image.view().window(2..4, 1..)?.row(1))?,
            [[2, 1, 2]; 2]
        );
        fails(ErrorKind::OutOfBounds, image.view().try_row(3));
        fails(
            ErrorKind::OutOfBounds,
            PitchedBuffer::<u8>::from_bytes(image.into_bytes(), 1, 99, 512),
        );
        Ok(())
    });
}

#[test]
fn free_memory_falls_by_what_is_allocated() {
    on_gpu(|gpu| {
        let fall = |_| {
            let before = device::info(&gpu.device).unwrap().free();
            let _buffer = device::alloc::<u8>(&gpu.device, 256 * MIB).unwrap();
            before.saturating_sub(device::info(&gpu.device).unwrap().free())
        };
        // Other processes move the free memory too, so one undisturbed try is enough.
        assert!(
            (0..100)
                .map(fall)
                .any(|bytes| bytes.abs_diff(256 * MIB) < 8 * MIB)
        );
        assert!(device::info(&gpu.device)?.total() <= gpu.device.total_memory()?);
        Ok(())
    });
}

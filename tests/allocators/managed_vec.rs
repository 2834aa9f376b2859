use crate::support::{Gate, Gpu, calls_of, fails, on_gpu_with, ramp, simulated};
use cudamem::allocator::adaptor::Limited;
use cudamem::allocator::{AttachTo, ManagedVec, SubAllocator, SubAllocatorOptions};
use cudamem::memory::managed::{Attachment, ManagedAllocator};
use cudamem::memory::{device, pinned};
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind, Result};
use std::sync::Arc;

/// Runs a test on the GPU, and on a device without concurrent managed access.
fn also_on_jetson(test: impl Fn(&Gpu) -> Result<()>) {
    on_gpu_with(Capabilities::MANAGED_MEMORY, &test);
    simulated(Profile::jetson(), |gpu, _| test(gpu));
}

#[test]
fn it_does_what_a_vec_does() {
    also_on_jetson(|gpu| {
        let (mut ours, mut model) = (ManagedVec::new(&gpu.device, AttachTo::Global)?, Vec::new());
        let mut state = 1_u32;
        for _ in 0..1500 {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let (value, len) = (state >> 29, model.len());
            let index = (state >> 8) as usize % (len + 1);
            macro_rules! both {
                ($($call:tt)*) => { assert_eq!(ours.$($call)*?, model.$($call)*) };
            }
            match (state >> 20) % 16 {
                0 => both!(pop()),
                1 => both!(insert(index, value)),
                2 if index < len => both!(remove(index)),
                3 if index < len => both!(swap_remove(index)),
                4 => both!(resize(len / 2 + index + 9, value)),
                5 => both!(extend_from_slice(&[value, 9, value])),
                6 => both!(extend((0..40).filter(|item| item % 3 == 0))),
                7 => both!(retain(|&item| item != value)),
                8 => both!(dedup()),
                9 => assert!(
                    ours.drain(index / 2..index)?
                        .into_iter()
                        .eq(model.drain(index / 2..index))
                ),
                10 if value == 0 => both!(shrink_to_fit()),
                11 if value == 0 => {
                    let (mut tail, mut expected) = (ours.split_off(index)?, model.split_off(index));
                    assert_eq!(tail.try_clone()?.to_vec()?, expected);
                    ours.append(&mut tail)?;
                    model.append(&mut expected);
                    assert!(tail.is_empty());
                }
                12 if index < len => {
                    assert_eq!(ours.get(index)?, model[index]);
                    ours.set(index, value)?;
                    model[index] = value;
                }
                _ => both!(push(value)),
            }
            assert_eq!(ours.read()?, model);
        }
        ours.truncate(2);
        assert_eq!(ours.write()?, &model[..2]);
        Ok(())
    });
}

#[test]
fn bad_arguments_are_errors_that_change_nothing() {
    also_on_jetson(|gpu| {
        let mut vector = ManagedVec::from_slice(&gpu.device, &[1_u64, 2], AttachTo::Global)?;
        fails(ErrorKind::OutOfBounds, vector.get(2));
        fails(ErrorKind::OutOfBounds, vector.set(2, 0));
        fails(ErrorKind::OutOfBounds, vector.insert(3, 0));
        fails(ErrorKind::OutOfBounds, vector.remove(2));
        fails(ErrorKind::OutOfBounds, vector.swap_remove(usize::MAX));
        fails(ErrorKind::OutOfBounds, vector.drain(1..=usize::MAX));
        fails(ErrorKind::OutOfBounds, vector.split_off(3));
        fails(ErrorKind::OutOfBounds, vector.set_len(3));
        fails(ErrorKind::Overflow, vector.reserve(usize::MAX));
        fails(ErrorKind::Overflow, vector.reserve_exact(usize::MAX / 4));
        assert_eq!(vector.read()?, [1, 2]);
        Ok(())
    });
}

#[test]
fn a_kernel_fills_the_spare_capacity_and_pushing_goes_on() {
    also_on_jetson(|gpu| {
        let stream = Arc::new(gpu.stream());
        for attachment in [
            AttachTo::Global,
            AttachTo::Host,
            AttachTo::Stream(stream.clone()),
        ] {
            let mut vector = ManagedVec::from_slice(&gpu.device, &ramp(2), attachment)?;
            vector.reserve_exact(2)?;
            let (elements, spare) = vector.split_at_spare_mut();
            gpu.kernels.scale(&stream, spare, elements, 10.0)?;
            vector.set_len(4)?;
            vector.push(5.0)?;
            assert_eq!(vector.read()?, [1.0, 2.0, 10.0, 20.0, 5.0]);
        }
        Ok(())
    });
}

#[test]
fn a_change_waits_for_a_kernel_that_reads_through_a_shared_borrow() {
    also_on_jetson(|gpu| {
        let (stream, mut result) = (gpu.stream(), pinned::alloc::<f32>(&gpu.device, 1)?);
        let mut vector = ManagedVec::new(&gpu.device, AttachTo::Global)?;
        vector.push(1.0)?;
        let gate = Gate::on(gpu, &stream)?;
        gpu.kernels.scale(&stream, &mut result, &vector, 2.0)?;
        gate.opening_during(|| vector.set(0, 100.0))?;
        assert_eq!(result.read()?, [2.0]);
        Ok(())
    });
}

#[test]
fn the_attachment_can_change_and_survives_growth() {
    also_on_jetson(|gpu| {
        let stream = Arc::new(gpu.stream());
        let mut vector = ManagedVec::from_slice(&gpu.device, &[7_u8], AttachTo::Host)?;
        for (to, expected) in [
            (AttachTo::Stream(stream), Attachment::Stream),
            (AttachTo::Global, Attachment::Global),
            (AttachTo::Host, Attachment::Host),
        ] {
            vector.attach(to)?;
            let mut grown = vector.try_clone()?;
            grown.reserve(10_000)?;
            assert_eq!((grown.attachment(), grown.read()?), (expected, &[7][..]));
            assert_eq!(
                cudamem::memory::managed::attachment(&grown.into_parts().0),
                expected
            );
        }
        Ok(())
    });
}

#[test]
fn on_jetson_the_host_can_push_while_a_kernel_runs() {
    simulated(Profile::jetson(), |gpu, simulator| {
        let (stream, mut result) = (gpu.stream(), device::alloc::<f32>(&gpu.device, 1)?);
        let mut vector = ManagedVec::new(&gpu.device, AttachTo::Global)?;
        for value in ramp(3) {
            vector.push(value)?;
            let _gate = Gate::on(gpu, &stream)?;
            assert!(simulator.host_can_access(vector.write()?.as_ptr().cast()));
            gpu.kernels.scale(&stream, &mut result, &vector, 2.0)?;
        }
        assert_eq!(stream.to_vec(&result)?, [2.0]);
        Ok(())
    });
}

#[test]
fn pushing_calls_the_driver_only_to_grow() {
    for profile in [Profile::default(), Profile::jetson()] {
        simulated(profile, |gpu, simulator| {
            let mut vector = ManagedVec::new(&gpu.device, AttachTo::Global)?;
            simulator.clear_calls();
            (0..10_000_u32).try_for_each(|value| vector.push(value))?;
            assert_eq!(simulator.call_count("cuMemAllocManaged"), 5);
            let calls = calls_of(simulator, || vector.extend(0..6000));
            assert_eq!(calls, [""; 0]);

            let mut empties = ManagedVec::new(&gpu.device, AttachTo::Global)?;
            assert_eq!(calls_of(simulator, || empties.resize(100_000, ())), [""; 0]);
            assert_eq!(empties.pop()?, Some(()));
            Ok(())
        });
    }
}

#[test]
fn near_a_limit_it_grows_by_less_and_then_keeps_what_it_has() {
    also_on_jetson(|gpu| {
        let allocator = Limited::new(
            ManagedAllocator::new(&gpu.device, Attachment::Global)?,
            2500,
        );
        let mut vector = ManagedVec::with_capacity_in(allocator, 1000)?;
        vector.resize(1001, 3_u8)?;
        assert_eq!(vector.capacity(), 1001);
        vector.reserve_exact(400)?;
        fails(
            ErrorKind::OutOfMemory,
            vector.extend(std::iter::from_fn(|| Some(4))),
        );
        assert_eq!(vector.read()?, [3; 1001]);
        Ok(())
    });
}

#[test]
fn a_change_waits_for_a_graph_that_is_launched_without_a_new_borrow() {
    on_gpu_with(Capabilities::CONCURRENT_MANAGED_ACCESS, |gpu| {
        let stream = gpu.stream();
        let mut vector = ManagedVec::from_slice(&gpu.device, &[1_u32], AttachTo::Global)?;
        let graph = stream
            .capture(|stream| stream.fill(&mut vector, 5))?
            .instantiate()?;
        vector.set(0, 2)?;
        let gate = Gate::on(gpu, &stream)?;
        // SAFETY: no slice of the vector is on loan.
        unsafe { graph.launch(&stream) }?;
        assert_eq!(gate.opening_during(|| vector.pop())?, Some(5));
        Ok(())
    });
}

#[test]
fn many_small_vectors_share_a_slab_and_cannot_be_attached() {
    on_gpu_with(Capabilities::CONCURRENT_MANAGED_ACCESS, |gpu| {
        let options = SubAllocatorOptions::new().size_limit(2 << 20);
        let allocator = SubAllocator::managed(&gpu.device, &options)?;
        let mut vectors = Vec::new();
        for value in 0..1000_u32 {
            let mut vector = ManagedVec::new_in(allocator.clone())?;
            vector.push(value)?;
            vectors.push(vector);
        }
        assert_eq!(allocator.statistics().used(), 1000 * 256);
        for (value, vector) in (0..).zip(&vectors) {
            assert_eq!(vector.read()?, [value]);
        }
        let mut empty = ManagedVec::<u8>::new_in(allocator)?;
        fails(ErrorKind::Unsupported, empty.attach(AttachTo::Host));
        empty.resize(1000, 1)
    });
}

#[test]
fn vectors_of_the_sub_allocator_reuse_what_kernels_have_used() {
    also_on_jetson(|gpu| {
        let options = SubAllocatorOptions::new().size_limit(2 << 20);
        let (allocator, stream) = (SubAllocator::managed(&gpu.device, &options)?, gpu.stream());
        let mut result = pinned::alloc::<f32>(&gpu.device, 3)?;
        for (index, value) in ramp(3).into_iter().enumerate() {
            let mut vector = ManagedVec::new_in(allocator.clone())?;
            vector.push(value)?;
            gpu.kernels
                .scale(&stream, result.slice_mut(index..), &vector, 2.0)?;
        }
        assert_eq!(result.read()?, [2.0, 4.0, 6.0]);
        Ok(())
    });
}

#[test]
fn copying_values_out_does_not_block_the_next_kernel() {
    also_on_jetson(|gpu| {
        let stream = gpu.stream();
        let values = ManagedVec::from_iter(&gpu.device, ramp(3), AttachTo::Global)?;
        let mut doubled = device::alloc::<f32>(&stream, 3)?;
        assert_eq!(values.get(1)?, 2.0);
        assert_eq!(values.try_clone()?.to_vec()?, values.to_vec()?);
        assert_eq!(values.with_read(|slice| slice.len())?, 3);
        gpu.kernels.scale(&stream, &mut doubled, &values, 2.0)?;
        assert_eq!(stream.to_vec(&doubled)?, [2.0, 4.0, 6.0]);
        Ok(())
    });
}

#[test]
fn it_is_collected_and_iterated_after_the_work_of_the_gpu() {
    also_on_jetson(|gpu| {
        let evens = (0..2000_u32).filter(|value| value % 2 == 0);
        let mut values = ManagedVec::from_iter(&gpu.device, evens, AttachTo::Global)?;
        gpu.stream().fill(values.view_mut().slice(2..), 1)?;
        values.iter_mut()?.for_each(|value| *value += 1);
        assert_eq!(values.iter()?.sum::<u32>(), 1 + 3 + 998 * 2);
        Ok(())
    });
}

//! Buffers that are cut into buffers, cleared and cloned.

use crate::kinds::*;
use crate::support::*;
use cudamem::memory::managed::{self, Attachment};
use cudamem::memory::{Buffer, async_ops, device, pinned};
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind};

#[test]
fn chunks_of_every_source_keep_their_values_and_go_to_other_threads() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        for_each_source!(gpu, |source| {
            let mut whole = Buffer::<f32, _>::new_in(source, &stream, 10)?;
            stream.upload(&mut whole, &ramp(10))?;
            let chunks = whole.into_chunks(4)?;
            std::thread::scope(|scope| {
                for (mut chunk, expected) in chunks.into_iter().zip(ramp(10).chunks(4)) {
                    let expected = expected.to_vec();
                    scope.spawn(move || {
                        let own = gpu.stream();
                        assert_eq!(own.to_vec(&chunk).unwrap(), expected);
                        own.fill(&mut chunk, 0.0).unwrap();
                    });
                }
            });
        });
        Ok(())
    });
}

#[test]
fn a_part_waits_for_the_earlier_work_on_its_own_bytes_only() {
    on_gpu(|gpu| {
        let [held, free] = gpu.streams();
        let mut head = device::from_slice(&free, &[1_u8; 8])?;
        free.synchronize()?;
        let gate = Gate::on(gpu, &held)?;
        held.fill(head.slice_mut(5..), 2)?;
        let mut middle = head.split_off(2)?;
        let tail = middle.split_off(3)?;
        assert_eq!(
            (free.to_vec(&head)?, free.to_vec(&middle)?),
            (vec![1; 2], vec![1; 3])
        );
        assert!(!held.is_done()?);
        assert_eq!(gate.opening_during(|| free.to_vec(&tail))?, [2; 3]);
        Ok(())
    });
}

#[test]
fn the_allocation_is_reused_only_after_the_work_of_every_part() {
    on_gpu_with(Capabilities::MEMORY_POOLS, |gpu| {
        let [held, free] = gpu.streams();
        let mut result = device::alloc::<u8>(&free, MIB)?;
        let mut first = async_ops::alloc::<u8>(&free, 2 * MIB)?;
        free.fill(&mut first, 1)?;
        let second = first.split_off(MIB)?;
        let gate = Gate::on(gpu, &held)?;
        held.copy(&mut result, &first)?;
        drop(first);
        async_ops::free(second, &free)?;
        free.fill(&mut async_ops::alloc::<u8>(&free, 2 * MIB)?, 2)?;
        gate.opening_during(|| free.synchronize())?;
        assert!(held.to_vec(&result)? == vec![1; MIB]);
        Ok(())
    });
}

#[test]
fn the_allocation_lives_as_long_as_any_part() {
    simulated(Profile::default(), |gpu, simulator| {
        let before = simulator.allocated_bytes();
        let mut chunks = device::alloc::<u8>(&gpu.device, MIB)?.into_chunks(1000)?;
        let last = chunks.pop();
        drop(chunks);
        assert_eq!(simulator.allocated_bytes(), before + MIB);
        drop(last);
        assert_eq!(simulator.allocated_bytes(), before);
        Ok(())
    });
}

#[test]
fn typed_parts_must_fit_be_aligned_and_be_apart() {
    on_gpu(|gpu| {
        let bytes: [u8; 32] = std::array::from_fn(|at| at as u8);
        let mut parts = pinned::from_slice(&gpu.device, &bytes)?.into_parts()?;
        let mut words = parts.take::<u32>(8, 2)?;
        fails(ErrorKind::Misaligned, parts.take::<u32>(18, 1));
        fails(ErrorKind::OutOfBounds, parts.take::<u64>(24, 2));
        fails(ErrorKind::OutOfBounds, parts.take::<u8>(usize::MAX, 2));
        let error = fails(ErrorKind::InvalidArgument, parts.take::<u8>(15, 2)).to_string();
        assert!(
            error.contains("15..17") && error.contains("8..16"),
            "{error}"
        );
        let (pairs, none) = (parts.take::<[u8; 2]>(16, 2)?, parts.take::<u64>(32, 0)?);
        assert_eq!(words.read()?[0].to_ne_bytes(), [8, 9, 10, 11]);
        gpu.stream().fill(&mut words, 0)?;
        drop((parts, words));
        assert_eq!((pairs.read()?, none.len()), (&[[16, 17], [18, 19]][..], 0));
        Ok(())
    });
}

#[test]
fn a_cut_that_is_refused_loses_nothing() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut data = device::from_slice(&stream, &[1_u8, 2, 3])?;
        fails(ErrorKind::OutOfBounds, data.split_off(4));
        let mut data = data.into_chunks(0).unwrap_err().into_inner();
        let graph = stream.capture(|s| s.fill(&mut data, 0))?;
        fails(ErrorKind::InUse, data.split_off(1));
        let mut data = data.into_parts().unwrap_err().into_inner();
        drop(graph);
        assert!(data.split_off(3)?.is_empty());
        assert_eq!(stream.to_vec(&data)?, [1, 2, 3]);
        Ok(())
    });
    simulated(Profile::jetson(), |gpu, _| {
        let mut pages = managed::alloc::<u8>(&gpu.device, 8, Attachment::Global)?;
        fails(ErrorKind::Unsupported, pages.split_off(4));
        Ok(())
    });
}

#[test]
fn zeros_clears_memory_that_was_used_before() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        for_each_source!(gpu, |source| {
            stream.fill(
                &mut Buffer::<u8, _>::new_in(source.clone(), &stream, 99)?,
                7,
            )?;
            let zeros = Buffer::<[u8; 3], _>::zeros_in(source, &stream, 33)?;
            assert_eq!(gpu.stream().to_vec(&zeros)?, [[0; 3]; 33]);
        });
        Ok(())
    });
}

#[test]
fn a_clone_of_any_buffer_or_part_has_its_values_and_its_own_memory() {
    on_gpu(|gpu| {
        let [first, second] = gpu.streams();
        for_each_source!(gpu, |source| {
            let mut whole = Buffer::<u32, _>::new_in(source, &first, 6)?;
            first.fill(&mut whole, 4)?;
            let copy = whole.try_clone(&second)?;
            let copy_of_part = whole.split_off(4)?.try_clone(&second)?;
            first.fill(&mut whole, 5)?;
            assert_eq!(first.to_vec(&copy)?, [4; 6]);
            assert_eq!(first.to_vec(&copy_of_part)?, [4; 2]);
        });
        Ok(())
    });
}

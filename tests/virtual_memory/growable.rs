//! The buffer that grows in place.

use crate::support::{Gate, MIB, fails, on_gpu_with, ramp, simulated};
use crate::{CHUNK, on_gpu};
use cudamem::memory::pointer::Pointer;
use cudamem::memory::virtual_memory::{AccessRights, Contents, GrowableBuffer, PhysicalOptions};
use cudamem::memory::{Location, device};
use cudamem::{Capabilities, Device, ErrorKind, Result, sim::Profile};

/// The floats in a chunk.
const LEN: usize = CHUNK / 4;

fn growable(device: &Device, len: usize) -> Result<GrowableBuffer<f32>> {
    let mut buffer = GrowableBuffer::new(device, 100 * LEN, &PhysicalOptions::new())?;
    buffer.grow_to(len)?;
    Ok(buffer)
}

#[test]
fn growth_keeps_the_address_and_the_contents() {
    on_gpu(|gpu| {
        let (stream, mut buffer) = (gpu.stream(), growable(&gpu.device, 1000)?);
        let address = buffer.as_raw();
        stream.upload(&mut buffer, &ramp(1000))?;
        buffer.grow_to(2 * LEN + 1)?;
        buffer.grow_to(5)?;
        assert_eq!((buffer.len(), buffer.as_raw()), (2 * LEN + 1, address));
        assert_eq!(buffer.mapped_bytes(), 3 * CHUNK);
        let (head, tail) = buffer.view_mut().split_at(LEN - 500);
        gpu.kernels.scale(&stream, tail, head.slice(..1000), 1.0)?;
        assert_eq!(
            stream.to_vec(buffer.slice(LEN - 500..LEN + 500))?,
            ramp(1000)
        );
        fails(ErrorKind::OutOfBounds, buffer.try_slice(..2 * LEN + 2));
        fails(ErrorKind::OutOfBounds, buffer.grow_to(100 * LEN + 1));
        fails(ErrorKind::OutOfBounds, buffer.grow_to(usize::MAX));
        Ok(buffer.free()?)
    });
}

#[test]
fn growing_does_not_wait_but_shrinking_does() {
    on_gpu(|gpu| {
        let (stream, mut buffer) = (gpu.stream(), growable(&gpu.device, LEN)?);
        let source = device::from_slice(&gpu.device, &ramp(2))?;
        buffer.grow_to(2 * LEN)?;
        let gate = Gate::on(gpu, &stream)?;
        gpu.kernels
            .scale(&stream, buffer.slice_mut(LEN - 1..), &source, 3.0)?;
        let kernel = stream.record()?;
        buffer.grow_to(3 * LEN)?;
        assert!(!kernel.is_done()?);
        gate.opening_during(|| {
            buffer.truncate(LEN)?;
            kernel.is_done().map(|done| assert!(done))
        })?;
        assert_eq!((buffer.len(), buffer.mapped_bytes()), (LEN, CHUNK));
        assert_eq!(stream.get(&buffer, LEN - 1)?, 3.0);
        Ok(())
    });
}

#[test]
fn sizes_off_the_granularity_leak_nothing() {
    simulated(Profile::default(), |gpu, _| {
        let free = || device::info(&gpu.device).map(|info| info.free());
        let (before, mut buffer) = (free()?, growable(&gpu.device, 1)?);
        for len in [LEN + 3, 7 * LEN - 1, 9 * LEN + 1] {
            buffer.grow_to(len)?;
            assert_eq!(before - free()?, (4 * len).next_multiple_of(CHUNK));
        }
        buffer.truncate(2 * LEN + 1)?;
        assert_eq!(before - free()?, 7 * CHUNK);
        drop(buffer);
        assert_eq!(free()?, before);
        Ok(())
    });
}

#[test]
fn a_failed_growth_leaves_the_buffer_and_its_rights() {
    for call in ["cuMemCreate", "cuMemMap", "cuMemSetAccess"] {
        simulated(Profile::full(), |gpu, simulator| {
            let (other, mut buffer) = (gpu.driver.device(1)?, growable(&gpu.device, LEN)?);
            let stream = other.stream()?;
            buffer.set_access(&other, AccessRights::ReadWrite)?;
            let free = device::info(&gpu.device)?.free();
            simulator.fail_call(call, 2);
            fails(ErrorKind::OutOfMemory, buffer.grow_to(2 * LEN));
            assert_eq!(
                (buffer.len(), device::info(&gpu.device)?.free()),
                (LEN, free)
            );
            stream.fill(&mut buffer, 1.0)?;
            buffer.grow_to(2 * LEN)?;
            stream.fill(buffer.slice_mut(LEN..), 2.0)?;
            assert_eq!(stream.to_vec(buffer.slice(LEN - 1..=LEN))?, [1.0, 2.0]);
            Ok(())
        });
    }
}

#[test]
fn a_failed_shrink_can_be_repeated() {
    simulated(Profile::default().memory(64 * MIB), |gpu, simulator| {
        let mut buffer = growable(&gpu.device, LEN)?;
        fails(ErrorKind::OutOfMemory, buffer.grow_to(100 * LEN));
        simulator.fail_call("cuMemUnmap", 1);
        fails(ErrorKind::InvalidArgument, buffer.truncate(0));
        assert_eq!((buffer.len(), buffer.mapped_bytes()), (0, CHUNK));
        buffer.truncate(0)?;
        assert_eq!(buffer.mapped_bytes(), 0);
        Ok(())
    });
}

#[test]
fn lowered_rights_hold_for_later_growth() {
    on_gpu(|gpu| {
        let (stream, mut buffer) = (gpu.stream(), growable(&gpu.device, 1)?);
        for (chunks, rights) in [(1, AccessRights::Read), (2, AccessRights::None)] {
            buffer.set_access(&gpu.device, rights)?;
            buffer.grow_to(chunks * LEN + 1)?;
            assert_eq!(buffer.access(&gpu.device)?, rights);
            fails(
                ErrorKind::Unreachable,
                stream.fill(buffer.slice_mut(chunks * LEN..), 1.0),
            );
        }
        buffer.set_access(&gpu.device, AccessRights::ReadWrite)?;
        stream.fill(&mut buffer, 1.0)?;
        assert_eq!(stream.get(&buffer, 2 * LEN)?, 1.0);
        Ok(())
    });
}

#[test]
fn a_graph_allows_growth_but_not_shrinking() {
    on_gpu(|gpu| {
        let (stream, mut buffer) = (gpu.stream(), growable(&gpu.device, 10)?);
        let graph = stream.capture(|stream| stream.fill(&mut buffer, 1.0))?;
        buffer.grow_to(2 * LEN)?;
        fails(ErrorKind::InUse, buffer.truncate(0));
        // SAFETY: no slice is on loan, and no other thread has the memory.
        unsafe { graph.instantiate()?.launch(&stream) }?;
        assert_eq!(stream.get(&buffer, 9)?, 1.0);
        Ok(())
    });
}

#[test]
fn new_host_elements_are_zero_even_after_shrinking() {
    on_gpu_with(Capabilities::HOST_NUMA_VIRTUAL_MEMORY, |gpu| {
        let (node, options) = (Location::HostNuma(0), PhysicalOptions::new());
        let mut buffer = GrowableBuffer::host(&gpu.device, node, 4 * LEN, &options)?;
        buffer.grow_to(LEN)?;
        buffer.grow_to(LEN + 10)?;
        gpu.stream().fill(&mut buffer, 1.0_f32)?;
        assert_eq!(buffer.read()?[LEN - 1..=LEN], [1.0; 2]);
        buffer.truncate(2)?;
        buffer.grow_to(LEN + 10)?;
        assert_eq!(buffer.read()?[..2], [1.0; 2]);
        assert!(buffer.read()?[2..].iter().all(|&value| value == 0.0));
        Ok(())
    });
}

#[test]
fn raw_parts_keep_the_elements_and_the_work_on_them() {
    on_gpu(|gpu| {
        let (stream, mut buffer) = (gpu.stream(), growable(&gpu.device, LEN)?);
        buffer.grow_to(LEN + 1)?;
        stream.fill(&mut buffer, 5.0)?;
        let (addresses, blocks) = buffer.into_raw()?;
        assert_eq!(
            blocks.iter().map(|block| block.size()).collect::<Vec<_>>(),
            [CHUNK; 2]
        );
        let (location, options) = ((&gpu.device).into(), PhysicalOptions::new());
        // SAFETY: the blocks are as the buffer gave them, and only the last call takes them.
        let adopt = |blocks, len| unsafe {
            GrowableBuffer::<f32>::from_raw(&addresses, blocks, len, location, &options)
        };
        fails(ErrorKind::InvalidArgument, adopt(&blocks[1..], 1));
        fails(ErrorKind::OutOfBounds, adopt(&blocks, 2 * LEN + 1));
        let mut buffer = adopt(&blocks, LEN + 1)?;
        buffer.grow_to(3 * LEN)?;
        assert_eq!(
            (buffer.max_len(), buffer.mapped_bytes()),
            (100 * LEN, 3 * CHUNK)
        );
        assert_eq!(gpu.stream().to_vec(buffer.slice(LEN - 1..=LEN))?, [5.0; 2]);
        Ok(())
    });
}

#[test]
fn fills_of_any_shape_cross_from_one_growth_on_the_host_to_the_next() {
    on_gpu_with(Capabilities::HOST_NUMA_VIRTUAL_MEMORY, |gpu| {
        let (node, options) = (Location::HostNuma(0), PhysicalOptions::new());
        let mut buffer = GrowableBuffer::<[u8; 3], _>::host(&gpu.device, node, 4 * LEN, &options)?;
        buffer.grow_to(1)?;
        let seam = buffer.mapped_bytes() / 3;
        buffer.grow_to(seam + 100)?;
        let (stream, start) = (gpu.stream(), seam - 100);
        for value in [[7; 3], [1, 2, 3]] {
            stream.fill(buffer.slice_mut(start..), value)?;
            assert_eq!(buffer.read()?[start..], [value; 200]);
            // The seam lies within a row, and then between two.
            for width in [20, 5] {
                stream.fill(buffer.slice_mut(start..), [0; 3])?;
                stream.fill_2d(buffer.slice_mut(start..).pitched(width, 6, 90)?, value)?;
                for (index, &found) in buffer.read()?[start..].iter().enumerate() {
                    let inside = index < 180 && index % 30 < width;
                    assert_eq!(found, if inside { value } else { [0; 3] });
                }
            }
        }
        let address = buffer.as_raw() + buffer.mapped_bytes() as u64;
        let second = Pointer::new(&gpu.device, address - 8)?.allocation()?;
        assert_eq!(second, address - buffer.mapped_bytes() as u64 / 2..address);
        Ok(())
    });
}

#[test]
fn it_sleeps_with_or_without_its_contents_and_its_graphs_replay() {
    on_gpu(|gpu| {
        let (stream, values) = (gpu.stream(), ramp(2 * LEN + 3));
        let mut buffer = growable(&gpu.device, LEN)?;
        buffer.grow_to(values.len())?;
        stream.upload(&mut buffer, &values)?;
        let graph = stream
            .capture(|s| s.fill(buffer.slice_mut(LEN - 1..=LEN), -1.0))?
            .instantiate()?;
        // SAFETY: the graph's memory is on the device, and no other thread has it.
        let launch = || unsafe { graph.launch(&stream) };
        for contents in [Contents::Saved, Contents::Dropped] {
            buffer.suspend(contents)?;
            assert!(buffer.is_suspended() && buffer.mapped_bytes() == 0);
            for outcome in [
                stream.fill(&mut buffer, 0.0),
                launch(),
                buffer.grow_to(9 * LEN),
                buffer.truncate(0),
            ] {
                fails(ErrorKind::Suspended, outcome);
            }
            buffer.resume()?;
            assert!(contents == Contents::Dropped || stream.to_vec(&buffer)? == values);
            launch()?;
            assert_eq!(stream.to_vec(buffer.slice(LEN - 1..=LEN))?, [-1.0; 2]);
        }
        drop(graph);
        buffer.suspend(Contents::Saved)?;
        Ok(buffer.free()?)
    });
}

#[test]
fn a_resume_without_room_loses_nothing_and_can_be_tried_again() {
    simulated(Profile::default().memory(16 * MIB), |gpu, _| {
        let (stream, mut buffer) = (gpu.stream(), growable(&gpu.device, LEN)?);
        buffer.grow_to(6 * LEN)?;
        stream.fill(&mut buffer, 7.0)?;
        buffer.suspend(Contents::Saved)?;
        let neighbour = device::alloc::<u8>(&gpu.device, 8 * MIB)?;
        fails(ErrorKind::OutOfMemory, buffer.resume());
        assert!(buffer.is_suspended() && buffer.mapped_bytes() == 0);
        drop(neighbour);
        buffer.resume()?;
        assert!(stream.to_vec(&buffer)? == vec![7.0; 6 * LEN]);
        Ok(())
    });
}

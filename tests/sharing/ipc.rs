//! Plain memory and events, shared with a real second process.

use crate::support::child::Channel;
use crate::support::{
    Gate, Gpu, MIB, calls_of, fails, in_two_processes, on_gpu_with, ramp, simulated,
};
use cudamem::bytemuck::Pod;
use cudamem::memory::device::{self, DeviceAllocator};
use cudamem::memory::ipc::{self, EventHandle, Imported, MemoryHandle};
use cudamem::memory::{Block, Buffer, Foreign, ViewMut, async_ops};
use cudamem::{Capabilities, ErrorKind, Event, EventFlags, Result, sim::Profile};

const IPC: Capabilities = Capabilities::IPC;

fn send<T: Pod>(child: &Channel, view: ViewMut<'_, T>) -> Result<()> {
    view.pending()?.wait()?;
    child.send(&ipc::export(view)?.to_bytes());
    Ok(())
}

fn open<T: Pod>(gpu: &Gpu, bytes: &[u8]) -> Result<Imported<T>> {
    // SAFETY: each parent keeps its memory, and takes turns, until the child signals.
    unsafe { ipc::import(&gpu.device, &MemoryHandle::from_bytes(bytes)?) }
}

fn open_event(gpu: &Gpu, parent: &Channel) -> Result<Event> {
    // SAFETY: each parent keeps its event until the child signals.
    unsafe { ipc::import_event(&gpu.device, &EventHandle::from_bytes(&parent.receive())?) }
}

#[test]
fn the_importer_sees_a_view_into_the_middle_and_nothing_else() {
    in_two_processes(
        IPC,
        |gpu, child| {
            let _neighbour = device::alloc::<u8>(&gpu.device, 700)?;
            let mut buffer = device::from_slice(&gpu.device, &ramp(1000))?;
            send(child, buffer.slice_mut(301..304))?;
            child.wait();
            let after = gpu.stream().to_vec(buffer.slice(300..305))?;
            assert_eq!(after, [301.0, -1.0, -1.0, -1.0, 305.0]);
            Ok(())
        },
        |gpu, parent| {
            let (stream, mut shared) = (gpu.stream(), open::<f32>(gpu, &parent.receive())?);
            assert_eq!(stream.to_vec(&shared)?, [302.0, 303.0, 304.0]);
            stream.fill(&mut shared, -1.0)?;
            shared.close()?;
            parent.signal();
            Ok(())
        },
    );
}

#[test]
fn over_aligned_and_sub_allocated_memory_arrives_at_the_right_offset() {
    in_two_processes(
        IPC,
        |gpu, child| {
            let (stream, allocator) = (gpu.stream(), DeviceAllocator::new(&gpu.device)?);
            let _neighbour = device::alloc::<u8>(&gpu.device, 1)?;
            let mut aligned = Buffer::<f32>::aligned_in(allocator, &stream, 10, 1 << 16)?;
            stream.upload(&mut aligned, &ramp(10))?;
            send(child, aligned.slice_mut(5..))?;

            let slab = device::from_slice(&gpu.device, &ramp(MIB))?;
            let part = Block::new(slab.as_raw() + 3 * MIB as u64, 8).with_pending(slab.pending()?);
            // SAFETY: the slab outlives the part, and is not used meanwhile.
            let mut part = unsafe { Foreign::<f32>::from_raw(slab.context(), part, 2) }?;
            assert_eq!(ipc::export(&mut part)?.offset(), 3 * MIB);
            send(child, part.view_mut())?;
            child.wait();
            Ok(())
        },
        |gpu, parent| {
            for expected in [&ramp(10)[5..], &[786_433.0, 786_434.0]] {
                assert_eq!(
                    gpu.stream().to_vec(&open::<f32>(gpu, &parent.receive())?)?,
                    expected
                );
            }
            parent.signal();
            Ok(())
        },
    );
}

#[test]
fn an_import_outlives_other_imports_of_its_allocation() {
    in_two_processes(
        IPC,
        |gpu, child| {
            let mut buffer = device::from_slice(&gpu.device, &ramp(4))?;
            send(child, buffer.slice_mut(1..))?;
            child.wait();
            Ok(())
        },
        |gpu, parent| {
            let bytes = parent.receive();
            let (first, second) = (open::<f32>(gpu, &bytes)?, open::<f32>(gpu, &bytes)?);
            first.close()?;
            fails(ErrorKind::LengthMismatch, open::<u64>(gpu, &bytes));
            let stream = gpu.stream();
            stream.enqueue(|q| q.read(&second).map(drop))?;
            let block = second.into_raw()?;
            assert_eq!((block.tag(), block.size()), (4, 12));
            // SAFETY: the block was just given up.
            let second =
                unsafe { Imported::<f32>::from_raw(gpu.device.primary_context()?, block, 3) }?;
            assert_eq!(second.pending()?.fences(), [stream.fence()]);
            assert_eq!(gpu.stream().to_vec(&second)?, [2.0, 3.0, 4.0]);
            second.close()?;
            parent.signal();
            Ok(())
        },
    );
}

#[test]
fn a_misaligned_import_is_refused_and_closed() {
    in_two_processes(
        IPC,
        |gpu, child| {
            let mut buffer = device::alloc::<u8>(&gpu.device, 64)?;
            send(child, buffer.slice_mut(1..9))?;
            child.wait();
            Ok(())
        },
        |gpu, parent| {
            fails(ErrorKind::Misaligned, open::<u32>(gpu, &parent.receive()));
            parent.signal();
            Ok(())
        },
    );
}

#[test]
fn closing_an_import_waits_for_its_work() {
    in_two_processes(
        IPC,
        |gpu, child| {
            let mut buffer = device::from_slice(&gpu.device, &[0_u32; 8])?;
            send(child, buffer.view_mut())?;
            child.wait();
            assert_eq!(gpu.stream().to_vec(&buffer)?, [7; 8]);
            Ok(())
        },
        |gpu, parent| {
            let (stream, mut shared) = (gpu.stream(), open::<u32>(gpu, &parent.receive())?);
            let gate = Gate::on(gpu, &stream)?;
            stream.fill(&mut shared, 7)?;
            let filled = stream.record()?;
            gate.opening_during(|| {
                drop(shared);
                assert!(filled.is_done().unwrap());
            });
            parent.signal();
            Ok(())
        },
    );
}

#[test]
fn events_order_work_in_both_directions() {
    in_two_processes(
        IPC,
        |gpu, child| {
            let (stream, event) = (
                gpu.stream(),
                Event::with_flags(&gpu.device, EventFlags::INTERPROCESS)?,
            );
            let mut buffer = device::from_slice(&gpu.device, &[0.0_f32; 8])?;
            send(child, buffer.view_mut())?;
            child.send(&ipc::export_event(&event)?.to_bytes());
            child.wait();

            let gate = Gate::on(gpu, &stream)?;
            stream.fill(buffer.slice_mut(..4), 3.0)?;
            event.record(&stream)?;
            child.signal();
            child.wait();
            gate.open();

            child.wait();
            event.synchronize()?;
            assert!(event.is_done()?);
            assert_eq!(stream.to_vec(buffer.slice(4..))?, [6.0; 4]);
            child.signal();
            child.wait();
            Ok(())
        },
        |gpu, parent| {
            let (stream, mut shared) = (gpu.stream(), open::<f32>(gpu, &parent.receive())?);
            let event = open_event(gpu, parent)?;
            assert!(event.is_done()?);
            parent.signal();

            parent.wait();
            assert!(!event.is_done()?);
            stream.wait_event(&event)?;
            parent.signal();
            let (from, to) = shared.view_mut().split_at(4);
            gpu.kernels.scale(&stream, to, from, 2.0)?;
            event.record(&stream)?;
            parent.signal();

            parent.wait();
            drop((shared, event));
            parent.signal();
            Ok(())
        },
    );
}

#[test]
fn a_process_cannot_import_its_own_handles() {
    on_gpu_with(IPC, |gpu| {
        let mut buffer = device::alloc::<u8>(&gpu.device, 64)?;
        let error = fails(
            ErrorKind::InvalidArgument,
            open::<u8>(gpu, &ipc::export(&mut buffer)?.to_bytes()),
        );
        assert!(error.to_string().contains("another process"), "{error}");
        let event = Event::with_flags(&gpu.device, EventFlags::INTERPROCESS)?;
        // SAFETY: the event is alive.
        fails(ErrorKind::InvalidArgument, unsafe {
            ipc::import_event(&gpu.device, &ipc::export_event(&event)?)
        });
        Ok(())
    });
}

#[test]
fn pool_memory_and_ordinary_events_are_refused_with_advice() {
    on_gpu_with(IPC | Capabilities::MEMORY_POOLS, |gpu| {
        let mut pooled = async_ops::alloc::<u8>(&gpu.stream(), 64)?;
        let error = fails(ErrorKind::InvalidArgument, ipc::export(&mut pooled));
        assert!(error.to_string().contains("device::alloc"), "{error}");
        let error = fails(
            ErrorKind::InvalidArgument,
            ipc::export_event(&Event::new(&gpu.device)?),
        );
        assert!(error.to_string().contains("INTERPROCESS"), "{error}");
        Ok(())
    });
}

#[test]
fn an_empty_view_is_shared_without_the_driver() {
    simulated(Profile::default(), |gpu, simulator| {
        let mut buffer = device::alloc::<f32>(&gpu.device, 8)?;
        let calls = calls_of(simulator, || {
            let bytes = ipc::export(buffer.slice_mut(8..))?.to_bytes();
            assert!(open::<f32>(gpu, &bytes)?.is_empty());
            Ok(())
        });
        assert_eq!(calls, [""; 0]);
        Ok(())
    });
}

#[test]
fn the_oldest_driver_imports_one_allocation_twice() {
    in_two_processes(
        IPC,
        |gpu, child| {
            if !gpu.driver.is_simulated() {
                crate::support::skip("only the simulator has CUDA 11.0");
            }
            let mut buffer = device::from_slice(&gpu.device, &ramp(4))?;
            send(child, buffer.slice_mut(..2))?;
            send(child, buffer.slice_mut(2..))?;
            child.wait();
            Ok(())
        },
        |gpu, parent| {
            let handles = [parent.receive(), parent.receive()];
            if gpu.driver.is_simulated() {
                simulated(Profile::default().driver_version(11, 0), |old, _| {
                    let (first, second) = (
                        open::<f32>(old, &handles[0])?,
                        open::<f32>(old, &handles[1])?,
                    );
                    assert_eq!(old.stream().to_vec(&first)?, [1.0, 2.0]);
                    fails(ErrorKind::InUse, first.into_raw());
                    assert_eq!(old.stream().to_vec(&second)?, [3.0, 4.0]);
                    let block = second.into_raw()?;
                    // SAFETY: the block is that of an import which nothing else closes.
                    let adopted = unsafe {
                        ipc::Imported::<f32>::from_raw(old.stream().context(), block, 2)
                    }?;
                    assert_eq!(old.stream().to_vec(&adopted)?, [3.0, 4.0]);
                    Ok(adopted.close()?)
                });
            }
            parent.signal();
            Ok(())
        },
    );
}

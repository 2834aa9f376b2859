//! Dropping and allocating during a capture.

use crate::owners::{drop_on, owners};
use crate::{launch, support::*};
use cudamem::memory::device;
use cudamem::memory::multicast::{Multicast, MulticastOptions};
use cudamem::memory::peer::PeerAccess;
use cudamem::memory::pool::{Pool, PoolOptions};
use cudamem::memory::virtual_memory::{PhysicalMemory, PhysicalOptions};
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind};

#[test]
fn dropping_any_owner_on_any_thread_leaves_a_capture_intact() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut result = device::alloc::<u32>(&stream, 2)?;
        let allocated = || {
            gpu.driver
                .simulator()
                .map(|simulator| simulator.allocated_bytes())
        };
        for ((name, make), mark) in owners(&stream).into_iter().zip(1..) {
            for another_thread in [false, true] {
                let (before, owner) = (allocated(), make(&stream)?);
                let graph = stream.capture(|s| {
                    s.fill(result.slice_mut(..1), mark)?;
                    drop_on(another_thread, owner);
                    s.fill(result.slice_mut(1..), another_thread.into())
                });
                launch(
                    &graph.map_err(|error| error.context(name))?.instantiate()?,
                    &stream,
                )?;
                assert_eq!(stream.to_vec(&result)?, [mark, another_thread.into()]);
                stream.synchronize()?;
                assert_eq!(allocated(), before, "{name}");
            }
        }
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn dropping_any_import_leaves_a_capture_intact() {
    use crate::imports::{NEEDED, borrow, lend};
    in_two_processes(
        NEEDED,
        |gpu, child| (0..2).try_for_each(|_| lend(&gpu.stream(), child)),
        |gpu, parent| {
            let stream = gpu.stream();
            let (mut result, mut mark) = (device::alloc::<u32>(&stream, 1)?, 0);
            for another_thread in [false, true] {
                borrow(&stream, parent, |owner| {
                    mark += 1;
                    let graph = stream.capture(|s| {
                        drop_on(another_thread, owner);
                        s.fill(&mut result, mark)
                    })?;
                    launch(&graph.instantiate()?, &stream)?;
                    assert_eq!(stream.get(&result, 0)?, mark);
                    Ok(())
                })?;
            }
            Ok(())
        },
    );
}

#[test]
fn making_any_owner_elsewhere_leaves_a_capture_intact() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        for (name, make) in owners(&stream) {
            let graph = stream.capture(|s| {
                gpu.kernels.count(s, 1)?;
                make(&stream).map(drop)
            });
            _ = graph.map_err(|error| error.context(name))?;
        }
        stream.synchronize()
    });
}

#[test]
fn a_pool_of_the_driver_allocates_beside_a_capture_and_not_in_it() {
    on_gpu_with(Capabilities::MEMORY_POOLS, |gpu| {
        let (stream, pool) = (gpu.stream(), Pool::new(&gpu.device, &PoolOptions::new())?);
        let mut result = device::alloc::<f32>(&stream, 4)?;
        let graph = stream.capture(|s| {
            fails(ErrorKind::Capture, pool.alloc::<f32>(s, 4));
            // Ordinary memory, which the graph keeps once this closure has dropped it.
            let mut scratch = pool.alloc::<f32>(&stream, 4)?;
            s.fill(&mut scratch, 2.0)?;
            gpu.kernels.scale(s, &mut result, &scratch, 4.0)
        })?;
        let executable = graph.instantiate()?;
        drop((graph, pool));
        for _ in 0..2 {
            launch(&executable, &stream)?;
            assert_eq!(stream.to_vec(&result)?, [8.0; 4]);
        }
        Ok(())
    });
}

#[test]
fn dropping_what_spans_devices_leaves_a_capture_intact() {
    simulated(Profile::full(), |gpu, _| {
        let (stream, peer) = (gpu.stream(), gpu.driver.device(1)?);
        for another_thread in [false, true] {
            let options = MulticastOptions::new(2);
            let bytes = options.granularity(&stream, 1)?.minimum();
            let multicast = Multicast::new(&stream, bytes, &options)?;
            multicast.add_device(&gpu.device)?;
            multicast.add_device(&peer)?;
            let memory = PhysicalMemory::new(&stream, bytes, &PhysicalOptions::new())?;
            let binding = multicast.bind(0, &memory, ..)?;
            let owners = (
                binding,
                multicast,
                memory,
                PeerAccess::enable(&stream, &peer)?,
            );
            _ = stream.capture(|s| {
                drop_on(another_thread, Box::new(owners));
                gpu.kernels.count(s, 1)
            })?;
        }
        Ok(())
    });
}

//! Addresses are reserved as they are needed.

use crate::defaults;
use crate::support::*;
use cudamem::allocator::SubAllocator;
use cudamem::memory::virtual_memory::Reservation;
use cudamem::sim::Profile;

const GIB: usize = 1 << 30;

#[test]
fn thousands_of_allocators_fit_in_the_addresses_of_one_process() {
    simulated(Profile::default().address_space(1 << 47), |gpu, _| {
        let stream = gpu.stream();
        let session = |bytes| SubAllocator::new(&stream, &defaults())?.alloc::<u8>(&stream, bytes);
        let sizes = [1024, 4 * MIB].into_iter().cycle().take(2000);
        let _buffers = sizes.map(session).collect::<cudamem::Result<Vec<_>>>()?;
        Reservation::new(&stream, 1024 * GIB).map(drop)
    });
}

#[test]
#[cfg(target_os = "linux")]
fn under_a_limit_on_addresses_it_takes_about_what_it_uses() {
    in_own_process(|| {
        on_gpu_with(cudamem::Capabilities::VIRTUAL_MEMORY, |gpu| {
            let (stream, before) = (gpu.stream(), process_bytes("VmSize:"));
            let most = (before + 8 * GIB) as libc::rlim_t;
            let limit = libc::rlimit {
                rlim_cur: most,
                rlim_max: most,
            };
            // SAFETY: the call only reads the limit.
            assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
            let allocator = SubAllocator::new(&stream, &defaults())?;
            let sizes = [1024].into_iter().chain([50 * MIB; 20]);
            let _buffers =
                Vec::from_iter(sizes.map(|bytes| allocator.alloc::<u8>(&stream, bytes).unwrap()));
            assert!(Vec::<u8>::new().try_reserve_exact(4 * GIB).is_ok());
            Ok(())
        })
    });
}

#[test]
fn slabs_serve_when_there_are_no_addresses() {
    simulated(Profile::default().address_space(GIB), |gpu, simulator| {
        let (stream, allocator) = (gpu.stream(), SubAllocator::new(&gpu.device, &defaults())?);
        let mapped = allocator.alloc::<u8>(&stream, GIB / 2)?;
        assert_eq!(simulator.call_count("cuMemAlloc"), 0);
        let mut slab = allocator.alloc::<u8>(&stream, 2 * GIB)?;
        stream.fill(slab.slice_mut(2 * GIB - 8..), 1)?;
        assert_eq!(simulator.call_count("cuMemAlloc"), 1);
        drop((mapped, slab));
        allocator.trim()?;
        assert_eq!(allocator.statistics().held(), 0);
        // The trim has given the addresses back too.
        Reservation::new(&stream, GIB).map(drop)
    });
}

#[test]
fn memory_in_many_ranges_serves_one_block() {
    simulated(Profile::default(), |gpu, _| {
        let stream = gpu.stream();
        let allocator = SubAllocator::new(&gpu.device, &defaults().size_limit(GIB))?;
        let small =
            Vec::from_iter((0..).map_while(|_| allocator.alloc::<u8>(&stream, MIB / 2).ok()));
        assert_eq!(small.len(), 2048);
        drop(small);
        allocator.alloc::<u8>(&stream, GIB).map(drop)
    });
}

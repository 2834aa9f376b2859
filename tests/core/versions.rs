//! On every driver, a call works or is unsupported, as the capabilities said.

use crate::support::*;
use cudamem::memory::array::{Array, ArrayFlags, Descriptor};
use cudamem::memory::managed::{self, Advice, Attachment};
use cudamem::memory::pinned::{self, RegisterFlags};
use cudamem::memory::pool::{self, Pool, PoolOptions};
use cudamem::memory::virtual_memory::{PhysicalMemory, PhysicalOptions};
use cudamem::memory::{Location, OnDevice, async_ops, device};
use cudamem::sim::{Profile, Simulator};
use cudamem::{Capabilities as C, Driver, ErrorKind};

#[test]
fn capabilities_predict_what_works() {
    let versions = [
        (11, 0),
        (11, 2),
        (11, 8),
        (12, 2),
        (12, 8),
        (13, 0),
        (13, 5),
    ];
    let old = versions.map(|(major, minor)| Profile::default().driver_version(major, minor));
    for profile in old
        .into_iter()
        .chain([Profile::vgpu(), Profile::jetson(), Profile::full()])
    {
        simulated(profile, |gpu, _| {
            let (stream, gpu, options) = (gpu.stream(), &gpu.device, PoolOptions::new());
            let mut values = managed::alloc::<u8>(gpu, MIB, Attachment::Global)?;
            let outcomes = [
                (
                    C::MEMORY_POOLS,
                    async_ops::alloc::<u8>(&stream, 8).map(drop),
                ),
                (
                    C::MEMORY_POOLS,
                    pool::current(gpu)
                        .and_then(|pool| pool.reuse_policy())
                        .map(drop),
                ),
                (
                    C::POOL_STATISTICS,
                    pool::default(gpu)
                        .and_then(|pool| pool.statistics())
                        .map(drop),
                ),
                (
                    C::POOL_SIZE_LIMIT,
                    Pool::new(gpu, &options.clone().size_limit(MIB)).map(drop),
                ),
                (
                    C::DECOMPRESSION,
                    Pool::new(gpu, &options.clone().decompression(true)).map(drop),
                ),
                (
                    C::POOLS_BY_LOCATION,
                    pool::current_at::<OnDevice>(gpu, Some(gpu.into())).map(drop),
                ),
                (
                    C::HOST_POOLS,
                    Pool::host(gpu, Location::Host, &options).map(drop),
                ),
                (
                    C::HOST_NUMA_POOLS,
                    Pool::host(gpu, Location::HostNuma(0), &options).map(drop),
                ),
                (
                    C::MANAGED_POOLS,
                    Pool::managed(gpu, None, &options).map(drop),
                ),
                (
                    C::READ_ONLY_HOST_REGISTER,
                    pinned::register_scoped(gpu, &mut [0], RegisterFlags::READ_ONLY, |_| Ok(())),
                ),
                (
                    C::MANAGED_MEMORY,
                    managed::advise(&values, Advice::SetReadMostly),
                ),
                (C::MANAGED_MEMORY, managed::attributes(&values).map(drop)),
                (
                    C::CONCURRENT_MANAGED_ACCESS,
                    managed::prefetch(&values, gpu, &stream),
                ),
                (
                    C::MANAGED_NUMA,
                    managed::prefetch(&values, Location::HostNuma(0), &stream),
                ),
                (
                    C::MANAGED_BATCHES,
                    managed::prefetch_batch([(values.view(), Location::Host)], &stream),
                ),
                (
                    C::MANAGED_BATCHES,
                    managed::discard_and_prefetch(&mut values, Location::Host, &stream),
                ),
            ];
            for (needed, outcome) in outcomes {
                let expected =
                    (!gpu.capabilities().contains(needed)).then_some(ErrorKind::Unsupported);
                let version = gpu.driver().version();
                assert_eq!(
                    outcome.as_ref().err().map(|error| error.kind()),
                    expected,
                    "{needed:?} on {version}: {outcome:?}"
                );
            }
            Ok(())
        });
    }
}

#[test]
fn memory_on_a_numa_node_is_older_than_its_attributes() {
    for (minor, expected) in [(1, false), (2, true), (8, true), (9, true)] {
        simulated(Profile::default().driver_version(12, minor), |gpu, _| {
            let (gpu, node) = (&gpu.device, Location::HostNuma(0));
            let pool = Pool::host(gpu, node, &PoolOptions::new());
            let memory = PhysicalMemory::host(gpu, node, 1, &PhysicalOptions::new());
            assert_eq!([pool.is_ok(), memory.is_ok()], [expected; 2], "12.{minor}");
            Ok(())
        });
    }
}

#[test]
fn an_array_for_video_needs_its_driver() {
    let frame = Descriptor::new_2d(8, 8).with_flags(ArrayFlags::VIDEO);
    for (minor, expected) in [(4, Some(ErrorKind::Unsupported)), (5, None)] {
        simulated(Profile::default().driver_version(12, minor), |gpu, _| {
            let made = Array::<u8>::new(&gpu.device, frame);
            assert_eq!(made.err().map(|error| error.kind()), expected);
            Ok(())
        });
    }
}

#[test]
fn options_that_no_driver_takes_are_refused_before_any_call() {
    simulated(Profile::full(), |gpu, simulator| {
        let (gpu, shared) = (&gpu.device, PhysicalOptions::new().share_by_fd(true));
        let decompressing = PoolOptions::new().decompression(true);
        let pool = pool::default(gpu)?;
        let stranger = Driver::simulated(&Simulator::new(Profile::full()))?.device(1)?;
        let calls = calls_of(simulator, || {
            let invalid = ErrorKind::InvalidArgument;
            fails(
                invalid,
                PhysicalMemory::host(gpu, Location::Host, 1, &shared),
            );
            fails(invalid, Pool::managed(gpu, None, &decompressing));
            fails(invalid, pool.grant_access(&stranger));
            Ok(())
        });
        assert_eq!(calls, [""; 0]);
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_dma_buf_follows_the_rules_of_its_driver() {
    use cudamem::memory::external::{ExternalMemory, MemoryHandle};
    use cudamem::memory::{Buffer, pointer};
    use std::os::fd::AsFd;
    let machines = [
        (
            Profile::jetson().driver_version(12, 6),
            ErrorKind::Unsupported,
        ),
        (Profile::full(), ErrorKind::InvalidArgument),
    ];
    for (profile, refusal) in machines {
        simulated(profile, |gpu, _| {
            let (allocator, page) = (pinned::PinnedAllocator::new(&gpu.device)?, 1 << 16);
            let mut pages = Buffer::<u8, _>::aligned_in(allocator, &gpu.stream(), page, page)?;
            let fd = pointer::export_dma_buf(&mut pages, Default::default())?;
            let handle = MemoryHandle::DmaBuf(fd.as_fd());
            // SAFETY: the descriptor is a dma-buf of that size.
            let imported = unsafe { ExternalMemory::import_dedicated(&gpu.device, handle, page) };
            assert_eq!(fails(refusal, imported).status(), None);
            Ok(())
        });
    }
}

#[test]
fn a_missing_function_matters_only_to_its_own_call() {
    simulated(
        Profile::default().without_function("cuMemAllocPitch"),
        |gpu, _| {
            assert_eq!(
                gpu.stream()
                    .to_vec(&device::from_slice(&gpu.device, &[1, 2])?)?,
                [1, 2]
            );
            let error = fails(
                ErrorKind::Unsupported,
                device::alloc_pitched::<u8>(&gpu.device, 8, 8),
            );
            assert_eq!(error.call(), Some("cuMemAllocPitch"));
            Ok(())
        },
    );
}

//! The suite, on every allocator and adaptor.

use crate::support::{Gpu, MIB, on_gpu, on_gpu_with, simulated};
use cudamem::allocator::adaptor::*;
use cudamem::allocator::conformance::{Property, Suite};
use cudamem::allocator::{PoolAllocator, SubAllocator, SubAllocatorOptions};
use cudamem::memory::async_ops::AsyncAllocator;
use cudamem::memory::device::DeviceAllocator;
use cudamem::memory::managed::{Attachment, ManagedAllocator};
use cudamem::memory::pinned::PinnedAllocator;
use cudamem::memory::pool::{Pool, PoolOptions};
use cudamem::memory::{Allocator, Kind, Location};
use cudamem::sim::Profile;
use cudamem::{Capabilities, Result};

const LIMIT: usize = 4 * MIB;

#[track_caller]
fn passes<K: Kind>(suite: Suite<K>) -> Result<()> {
    let report = suite.run()?;
    assert_eq!(report.skipped().count(), 0, "{report}");
    Ok(())
}

/// For an allocator with no limit of its own. The simulator finds what it leaks.
fn passes_under_a_limit<K: Kind>(allocator: impl Allocator<K>) -> Result<()> {
    passes(Suite::new(Limited::new(allocator, LIMIT)).size_limit(LIMIT))
}

fn managed(gpu: &Gpu) -> Result<ManagedAllocator> {
    ManagedAllocator::new(&gpu.device, Attachment::Global)
}

#[test]
fn plain_device_memory_conforms() {
    on_gpu(|gpu| passes_under_a_limit(DeviceAllocator::new(&gpu.device)?));
}

#[test]
fn the_current_pool_conforms() {
    on_gpu_with(Capabilities::MEMORY_POOLS, |gpu| {
        passes_under_a_limit(AsyncAllocator::new(&gpu.device)?)
    });
}

#[test]
fn pinned_memory_conforms() {
    on_gpu(|gpu| passes_under_a_limit(PinnedAllocator::new(&gpu.device)?));
}

#[test]
fn managed_memory_conforms() {
    on_gpu_with(Capabilities::MANAGED_MEMORY, |gpu| {
        passes_under_a_limit(managed(gpu)?)
    });
    simulated(Profile::jetson(), |gpu, _| {
        passes_under_a_limit(managed(gpu)?)
    });
}

#[test]
fn a_device_pool_conforms_at_its_own_limit() {
    on_gpu_with(Capabilities::POOL_SIZE_LIMIT, |gpu| {
        let pool = Pool::new(&gpu.device, &PoolOptions::new().size_limit(32 * MIB))?;
        let suite = Suite::new(pool.clone()).size_limit(32 * MIB);
        passes(suite.gauge(move || Ok(pool.statistics()?.used())))
    });
}

#[test]
fn a_host_pool_conforms() {
    on_gpu_with(Capabilities::HOST_NUMA_POOLS, |gpu| {
        let pool = Pool::host(&gpu.device, Location::HostNuma(0), &PoolOptions::new())?;
        pool.grant_access(&gpu.device)?;
        passes_under_a_limit(pool)
    });
}

#[test]
fn a_managed_pool_conforms() {
    on_gpu_with(Capabilities::MANAGED_POOLS, |gpu| {
        passes_under_a_limit(Pool::managed(&gpu.device, None, &PoolOptions::new())?)
    });
}

#[test]
fn the_everyday_allocator_conforms_with_and_without_pools() {
    on_gpu(|gpu| passes_under_a_limit(PoolAllocator::new(&gpu.device)?));
    simulated(Profile::vgpu().memory(8 * MIB), |gpu, _| {
        passes(Suite::new(PoolAllocator::new(&gpu.device)?).size_limit(8 * MIB))
    });
}

#[test]
fn each_adaptor_conforms() {
    on_gpu(|gpu| {
        let pool = PoolAllocator::new(&gpu.device)?;
        passes_under_a_limit(Counting::new(pool.clone()))?;
        passes_under_a_limit(LeakTracker::new(pool.clone()))?;
        passes_under_a_limit(Aligned::new(pool.clone(), 4096)?)?;
        passes_under_a_limit(Prefetching::new(pool.clone(), &gpu.device)?)?;
        passes_under_a_limit(Recorder::new(pool.clone(), std::io::sink()))?;
        let retrying = OnOutOfMemory::new(Limited::new(pool, LIMIT), |shortage| {
            shortage.retries() == 0
        });
        passes(Suite::new(retrying).size_limit(LIMIT))
    });
}

fn all_adaptors_pass<K: Kind>(gpu: &Gpu, inner: impl Allocator<K>) -> Result<()> {
    let tracked = LeakTracker::new(Prefetching::new(inner, &gpu.device)?);
    let counted = Counting::new(Aligned::new(Limited::new(tracked.clone(), LIMIT), 512)?);
    let stack = Recorder::new(
        OnOutOfMemory::new(counted.clone(), |_| false),
        std::io::sink(),
    );
    let suite = Suite::new(stack).size_limit(LIMIT);
    passes(suite.gauge(move || Ok(counted.statistics().used())))?;
    tracked.check()
}

#[test]
fn the_adaptors_conform_over_pinned_memory() {
    on_gpu(|gpu| all_adaptors_pass(gpu, PinnedAllocator::new(&gpu.device)?));
}

#[test]
fn the_adaptors_conform_over_managed_memory() {
    on_gpu_with(Capabilities::CONCURRENT_MANAGED_ACCESS, |gpu| {
        all_adaptors_pass(gpu, managed(gpu)?)
    });
}

#[test]
fn without_a_limit_the_suite_says_what_it_skipped() {
    on_gpu(|gpu| {
        let report = Suite::new(PoolAllocator::new(&gpu.device)?).run()?;
        assert!(
            report
                .skipped()
                .eq([Property::OutOfMemory, Property::NoLeak])
        );
        assert!(
            report
                .to_string()
                .contains("OutOfMemory: skipped, as no size limit")
        );
        Ok(())
    });
}

#[test]
fn the_manual_shows_the_example_allocator_as_it_is() {
    let example = include_str!("../../examples/allocator_custom.rs");
    let (_, code) = example.split_once("\n\n").unwrap();
    assert!(include_str!("../../docs/allocators.md").contains(code));
}

#[test]
fn the_sub_allocator_conforms_in_all_its_forms() {
    fn check<K: Kind>(allocator: SubAllocator<K>) -> Result<()> {
        let suite = Suite::new(allocator.clone()).size_limit(2 * LIMIT);
        passes(suite.gauge(move || Ok(allocator.statistics().used())))
    }
    let all_forms = |gpu: &Gpu| {
        let options = SubAllocatorOptions::new().size_limit(2 * LIMIT);
        check(SubAllocator::new(&gpu.device, &options)?)?;
        check(SubAllocator::pinned(&gpu.device, &options)?)?;
        check(SubAllocator::managed(&gpu.device, &options)?)?;
        check(SubAllocator::with_upstream(
            PoolAllocator::new(&gpu.device)?,
            &options.growth(MIB),
        )?)
    };
    on_gpu_with(Capabilities::MANAGED_MEMORY, all_forms);
    for profile in [Profile::jetson(), Profile::vgpu().without_virtual_memory()] {
        simulated(profile, |gpu, _| all_forms(gpu));
    }
}

#[test]
fn the_suite_leaks_nothing_if_the_wait_for_an_untracked_fill_fails() {
    let run = |failure: Option<usize>| {
        let simulator = cudamem::sim::Simulator::default();
        failure.inspect(|&call| simulator.fail_nth_call(call as u64, 999));
        let outcome = cudamem::Driver::simulated(&simulator)
            .and_then(|driver| Suite::new(DeviceAllocator::new(&driver.device(0)?)?).run());
        assert_eq!(outcome.is_err(), failure.is_some());
        simulator.assert_clean();
        simulator.calls()
    };
    let is_that_wait = |pair: &[&str]| pair == ["cuMemsetD8Async", "cuStreamSynchronize"];
    run(Some(
        run(None).windows(2).position(is_that_wait).unwrap() + 1,
    ));
}

#[test]
fn the_sub_allocator_keeps_streams_independent_unless_it_has_no_room_to() {
    on_gpu_with(Capabilities::STREAM_MEMORY_OPS, |gpu| {
        let suite = |options| {
            Ok::<_, cudamem::Error>(Suite::new(SubAllocator::new(&gpu.device, &options)?))
        };
        let report = suite(SubAllocatorOptions::new())?
            .also(Property::IndependentStreams)
            .run()?;
        assert!(report.to_string().contains("IndependentStreams: passed"));
        let tight = suite(SubAllocatorOptions::new().size_limit(MIB))?;
        let error = tight.check(Property::IndependentStreams).unwrap_err();
        assert!(
            error.to_string().contains("waited for another stream"),
            "{error}"
        );
        Ok(())
    });
}

#[test]
fn the_sub_allocator_conforms_with_no_slack_at_all() {
    on_gpu(|gpu| {
        let options = SubAllocatorOptions::new().slack(0.0).size_limit(4 * LIMIT);
        passes(Suite::new(SubAllocator::new(&gpu.device, &options)?).size_limit(4 * LIMIT))
    });
}

#[test]
fn allocators_with_graph_pools_conform_through_every_adaptor() {
    fn check<K: Kind>(gpu: &Gpu, inner: impl Allocator<K>) -> Result<()> {
        let adapted = Limited::new(
            Aligned::new(Prefetching::new(inner, &gpu.device)?, 512)?,
            LIMIT,
        );
        let adapted = Recorder::new(OnOutOfMemory::new(adapted, |_| false), std::io::sink());
        let tracker = LeakTracker::new(Counting::new(adapted));
        Suite::new(tracker.clone()).check(Property::GraphPools)?;
        tracker.check()
    }
    let all = |gpu: &Gpu| {
        let (device, options) = (&gpu.device, SubAllocatorOptions::new());
        check(gpu, SubAllocator::new(device, &options)?)?;
        check(gpu, SubAllocator::pinned(device, &options)?)?;
        check(gpu, SubAllocator::managed(device, &options)?)?;
        check(gpu, PoolAllocator::new(device)?)?;
        check(gpu, AsyncAllocator::new(device)?)?;
        let refusal = check(gpu, DeviceAllocator::new(device)?).unwrap_err();
        assert!(refusal.to_string().starts_with("GraphPools: "), "{refusal}");
        Ok(())
    };
    on_gpu_with(
        Capabilities::GRAPH_MEMORY | Capabilities::CONCURRENT_MANAGED_ACCESS,
        all,
    );
}

//! Races, uses after free, double frees, deadlocks and leaks.

use super::{FaultKind::*, *};

#[test]
fn unordered_writes_race_as_soon_as_they_are_queued() {
    let rig = rig();
    let address = rig.device(16);
    ok!(rig.memset_d8_async(address, 0, 9, rig.stream));
    ok!(rig.memset_d8_async(address + 8, 0, 8, rig.other));
    assert_eq!(faults(&rig), [Race]);
    rig.synchronize();
    assert_eq!(faults(&rig), [Race]);
    assert!(
        rig.simulator().faults()[0]
            .to_string()
            .contains("writes 1 bytes")
    );
}

#[test]
fn disjoint_rows_and_readers_do_not_race() {
    let rig = rig();
    let (source, target) = (rig.device(8), rig.device(64));
    for (offset, stream) in [(0, rig.stream), (8, rig.other)] {
        ok!(rig.memset_d2d8_async(target + offset, 16, 0, 8, 4, stream));
        ok!(rig.memcpy_dtod_async(target + offset, source, 8, stream));
    }
    assert_eq!(faults(&rig), []);
    ok!(rig.memset_d8_async(source, 0, 8, rig.other));
    assert_eq!(faults(&rig), [Race]);
}

#[test]
fn events_and_the_host_order_work() {
    let rig = rig();
    let (address, third, write) = (rig.device(8), rig.new_stream(), writer(&rig));
    write(rig.stream, address, 8);
    order(&rig, rig.stream, third);
    order(&rig, third, rig.other);
    ok!(rig.memset_d8_async(address, 0, 8, rig.other));
    while status!(rig.stream_query(rig.other)) != CUDA_SUCCESS {}
    write(rig.stream, address, 8);
    rig.synchronize();
    assert_eq!(faults(&rig), []);
}

#[test]
fn kernel_races_whichever_side_the_host_waits_for_first() {
    for kernel_first in [false, true] {
        let rig = rig();
        let (address, write) = (rig.device(8), writer(&rig));
        write(rig.stream, address, 8);
        ok!(rig.memset_d8_async(address, 0, 8, rig.other));
        ok!(rig.stream_synchronize(if kernel_first { rig.stream } else { rig.other }));
        rig.synchronize();
        assert_eq!(faults(&rig), [Race]);
    }
}

#[test]
fn use_must_lie_between_allocation_and_free() {
    let rig = rig();
    let address = get!(rig.mem_alloc_async(8, rig.stream));
    ok!(rig.memset_d8_async(address, 0, 8, rig.other));
    assert_eq!(faults(&rig), [UseAfterFree]);
    ok!(rig.mem_free_async(address, rig.stream));
    assert_eq!(faults(&rig), [UseAfterFree; 2]);
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.memset_d8_async(address, 0, 8, rig.stream)
    );
    assert_eq!(faults(&rig), [UseAfterFree; 3]);
}

#[test]
fn kernel_may_use_memory_whose_free_is_queued_behind_it() {
    let rig = rig();
    let write = writer(&rig);
    let addresses = [(); 3].map(|()| {
        let address = get!(rig.mem_alloc_async(8, rig.stream));
        write(rig.stream, address, 8);
        ok!(rig.mem_free_async(address, rig.stream));
        address
    });
    order(&rig, rig.stream, rig.other);
    let inherited = get!(rig.mem_alloc_async(8, rig.other));
    write(rig.other, inherited, 8);
    rig.synchronize();
    assert_eq!((addresses, faults(&rig)), ([inherited; 3], vec![]));
}

#[test]
fn free_that_overtakes_a_kernel_is_reported() {
    for reallocate in [false, true] {
        let rig = rig();
        let write = writer(&rig);
        let address = get!(rig.mem_alloc_async(8, rig.stream));
        order(&rig, rig.stream, rig.other);
        write(rig.other, address, 8);
        ok!(rig.mem_free_async(address, rig.stream));
        if reallocate {
            ok!(rig.mem_alloc_async(&mut 0, 8, rig.stream));
        }
        fails!(CUDA_ERROR_ILLEGAL_ADDRESS, rig.ctx_synchronize());
        assert_eq!(faults(&rig), [UseAfterFree]);
    }
}

#[test]
fn free_that_only_happens_to_follow_a_kernel_is_reported() {
    let rig = rig();
    let (address, scratch, write) = (rig.device(8), rig.device(8), writer(&rig));
    write(rig.other, address, 8);
    write(rig.stream, scratch, 8);
    ok!(rig.mem_free_async(address, rig.stream));
    ok!(rig.stream_synchronize(rig.other));
    rig.synchronize();
    assert_eq!(faults(&rig), [UseAfterFree]);
}

#[test]
fn second_free_is_reported() {
    let rig = rig();
    let (device, pinned) = (rig.device(8), rig.pinned(8));
    ok!(rig.mem_free_async(device, rig.stream));
    ok!(rig.mem_free_host(pinned as _));
    fails!(CUDA_ERROR_INVALID_VALUE, rig.mem_free(device));
    fails!(CUDA_ERROR_INVALID_VALUE, rig.mem_free_host(pinned as _));
    assert_eq!(faults(&rig), [DoubleFree; 2]);
}

#[test]
fn endless_wait_is_a_deadlock() {
    let mut profile = Profile::default();
    profile.patience = Duration::from_millis(20);
    let rig = Rig::simulated(profile);
    rig.close_gate(rig.stream, FOREVER);
    fails!(
        CUDA_ERROR_LAUNCH_TIMEOUT,
        rig.stream_synchronize(rig.stream)
    );
    assert_eq!(faults(&rig), [Deadlock]);
}

#[test]
fn leaks_outlast_their_context() {
    let rig = rig();
    let simulator = rig.simulator();
    let leaked = || {
        simulator
            .leaks()
            .iter()
            .map(|leak| leak.bytes())
            .sum::<usize>()
    };
    let (count, bytes) = (simulator.leaks().len(), leaked());
    rig.device(1000);
    rig.record(rig.stream);
    let pooled = rig.pooled(rig.pool(CU_MEM_LOCATION_TYPE_DEVICE), 50);
    assert_eq!(simulator.allocated_bytes(), bytes + 1050);
    ok!(rig.mem_free_async(pooled, rig.stream));
    assert_eq!(
        (simulator.leaks().len(), leaked()),
        (count + 3, bytes + 1000)
    );
    ok!(rig.ctx_destroy(rig.context));
    assert_eq!(
        (simulator.leaks().len(), leaked()),
        (count + 2, bytes + 1000)
    );
    assert_eq!(simulator.allocated_bytes(), 0);
}

#[test]
#[should_panic(expected = "leak: 1000 bytes of device memory")]
fn assert_clean_lists_what_is_wrong() {
    Simulator::default().assert_clean();
    let rig = rig();
    rig.device(1000);
    rig.simulator().assert_clean();
}

/// Driver 580 accepts this, and corrupts its own heap.
#[test]
fn destroying_a_pool_with_a_block_or_a_queued_free_is_reported() {
    for is_freed in [false, true] {
        let rig = Rig::simulated(Profile::default());
        let pool = rig.pool(CU_MEM_LOCATION_TYPE_DEVICE);
        let address = rig.pooled(pool, 8);
        if is_freed {
            ok!(rig.mem_free_async(address, rig.stream));
        }
        ok!(rig.mem_pool_destroy(pool));
        assert_eq!(faults(&rig), [FaultKind::UseAfterFree]);
    }
}

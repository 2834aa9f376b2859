//! Memory pools.

use super::{memory::assert_reachable, *};
use std::time::Duration;

fn access(flags: CUmemAccess_flags) -> CUmemAccessDesc {
    CUmemAccessDesc {
        location: first_device(),
        flags,
    }
}

fn rights(rig: &Rig, pool: CUmemoryPool, location: CUmemLocationType) -> CUmemAccess_flags {
    get!(rig.mem_pool_get_access(pool, &mut CUmemLocation::new(location, 0)))
}

fn dispose(rig: &Rig, pool: CUmemoryPool, address: u64) {
    ok!(rig.mem_free_async(address, rig.stream));
    rig.synchronize();
    ok!(rig.mem_pool_destroy(pool));
}

#[test]
fn default_pool_is_permanent_and_keeps_nothing() {
    let rig = Rig::from_env();
    let pool = get!(rig.device_get_default_mem_pool(0));
    assert_eq!(
        rig.pool_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD),
        0
    );
    assert_eq!(rights(&rig, pool, CU_MEM_LOCATION_TYPE_HOST), 0);
    fails!(CUDA_ERROR_INVALID_VALUE, rig.mem_pool_destroy(pool));
    fails!(
        CUDA_ERROR_INVALID_DEVICE,
        rig.mem_pool_set_access(pool, &access(CU_MEM_ACCESS_FLAGS_PROT_NONE), 1)
    );
}

#[test]
fn memory_stays_reserved_until_the_host_sees_its_free() {
    let rig = Rig::from_env();
    let pool = rig.pool(CU_MEM_LOCATION_TYPE_DEVICE);
    let statistics = || {
        [
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
        ]
        .map(|attribute| rig.pool_attribute(pool, attribute))
    };
    let address = rig.pooled(pool, 1);
    assert_eq!(statistics(), [32 * MIB, 1]);
    ok!(rig.mem_free_async(address, rig.stream));
    ok!(rig.mem_pool_trim_to(pool, 0));
    assert_eq!(statistics(), [32 * MIB, 0]);
    ok!(rig.stream_synchronize(rig.stream));
    assert_eq!(statistics(), [0, 0]);
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.mem_pool_set_attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, void(&mut 1_u64))
    );
    ok!(rig.mem_pool_destroy(pool));
}

#[test]
fn reused_memory_holds_its_old_bytes() {
    let rig = Rig::from_env();
    let pool = rig.pool(CU_MEM_LOCATION_TYPE_DEVICE);
    let first = rig.pooled(pool, 4 * KIB);
    ok!(rig.memset_d8_async(first, 0xAB, 4 * KIB, rig.stream));
    ok!(rig.mem_free_async(first, rig.stream));
    let second = rig.pooled(pool, 4 * KIB);
    assert_eq!(rig.download(second, 1), [0xAB]);
    dispose(&rig, pool, second);
}

#[test]
fn another_stream_does_not_get_a_block_whose_free_is_queued() {
    let rig = Rig::from_env();
    let (pool, mut everything) = (rig.pool(CU_MEM_LOCATION_TYPE_DEVICE), u64::MAX);
    ok!(rig.mem_pool_set_attribute(
        pool,
        CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
        void(&mut everything)
    ));
    let first = rig.pooled(pool, 64 * MIB);
    rig.close_gate(rig.stream, Duration::from_secs(5));
    ok!(rig.mem_free_async(first, rig.stream));
    let second = get!(rig.mem_alloc_from_pool_async(64 * MIB, pool, rig.other));
    rig.open_gate();
    rig.synchronize();
    assert_ne!(first, second);
    dispose(&rig, pool, second);
}

#[test]
fn size_limit_is_rounded_up_to_32_mib() {
    let rig = Rig::from_env();
    let properties = CUmemPoolProps {
        maxSize: 40 * MIB,
        ..pool_properties(CU_MEM_LOCATION_TYPE_DEVICE)
    };
    let pool = get!(rig.mem_pool_create(&properties));
    for size in [40, 41, 64] {
        let address = rig.pooled(pool, size * MIB);
        ok!(rig.mem_free_async(address, rig.stream));
        rig.synchronize();
    }
    fails!(
        CUDA_ERROR_OUT_OF_MEMORY,
        rig.mem_alloc_from_pool_async(&mut 0, 65 * MIB, pool, rig.stream)
    );
    ok!(rig.mem_pool_destroy(pool));
}

#[test]
fn pool_can_be_made_shareable() {
    let rig = Rig::from_env();
    let properties = CUmemPoolProps {
        handleTypes: CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        ..pool_properties(CU_MEM_LOCATION_TYPE_DEVICE)
    };
    let pool = get!(rig.mem_pool_create(&properties));
    ok!(rig.mem_pool_destroy(pool));
}

#[test]
fn host_pools_start_out_of_the_devices_reach() {
    let rig = Rig::from_env();
    for location in [CU_MEM_LOCATION_TYPE_HOST, CU_MEM_LOCATION_TYPE_HOST_NUMA] {
        let pool = rig.pool(location);
        let address = rig.pooled(pool, MIB);
        assert_eq!(rights(&rig, pool, CU_MEM_LOCATION_TYPE_DEVICE), 0);
        dispose(&rig, pool, address);
    }
}

#[test]
fn host_pool_access_is_all_or_nothing() {
    let rig = Rig::from_env();
    let (pool, device) = (rig.pool(CU_MEM_LOCATION_TYPE_HOST), rig.device(MIB));
    let address = rig.pooled(pool, MIB);
    rig.synchronize();
    let assert_unreachable = || {
        let attribute = |attribute| rig.pointer_attribute(attribute, address);
        assert_eq!(attribute(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS), Ok(3));
        assert_eq!(
            attribute(CU_POINTER_ATTRIBUTE_DEVICE_POINTER),
            Err(CUDA_ERROR_INVALID_VALUE)
        );
        assert_eq!(
            attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE),
            Ok(CU_MEMORYTYPE_HOST.into())
        );
        fails!(
            CUDA_ERROR_NOT_FOUND,
            rig.mem_get_address_range(&mut 0, &mut 0, address)
        );
    };
    assert_unreachable();
    fails!(
        CUDA_ERROR_NOT_SUPPORTED,
        rig.mem_pool_set_access(pool, &access(CU_MEM_ACCESS_FLAGS_PROT_READ), 1)
    );
    assert_unreachable();
    ok!(rig.mem_pool_set_access(pool, &access(CU_MEM_ACCESS_FLAGS_PROT_READWRITE), 1));
    assert_reachable(&rig, address, MIB, CU_MEMORYTYPE_HOST, 3);
    rig.assert_returns_early(|| ok!(rig.memset_d8_async(address, 0, MIB, rig.stream)));
    rig.assert_returns_early(|| ok!(rig.memcpy_htod_async(device, address as _, MIB, rig.stream)));
    ok!(rig.mem_pool_set_access(pool, &access(CU_MEM_ACCESS_FLAGS_PROT_NONE), 1));
    assert_unreachable();
    assert_eq!(rights(&rig, pool, CU_MEM_LOCATION_TYPE_HOST), 3);
    fails!(CUDA_ERROR_INVALID_VALUE, rig.device_set_mem_pool(0, pool));
    dispose(&rig, pool, address);
}

#[test]
fn managed_pool_is_reachable_without_a_grant_and_cannot_be_attached() {
    let rig = Rig::from_env();
    let properties = CUmemPoolProps {
        allocType: CU_MEM_ALLOCATION_TYPE_MANAGED,
        ..pool_properties(CU_MEM_LOCATION_TYPE_DEVICE)
    };
    let pool = get!(rig.mem_pool_create(&properties));
    let address = rig.pooled(pool, MIB);
    rig.synchronize();
    assert_reachable(&rig, address, MIB, CU_MEMORYTYPE_DEVICE, 3);
    assert_eq!(
        rig.pool_attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT),
        32 * MIB
    );
    assert_eq!(rights(&rig, pool, CU_MEM_LOCATION_TYPE_DEVICE), 0);
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.stream_attach_mem_async(rig.stream, address, 0, CU_MEM_ATTACH_HOST)
    );
    ok!(rig.mem_pool_trim_to(pool, 0));
    dispose(&rig, pool, address);
}

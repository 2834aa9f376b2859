//! Capabilities, sizes, frees, bounds and pointer queries.

use super::*;

#[test]
fn device_has_the_memory_features() {
    let rig = Rig::from_env();
    let attribute = |attribute| -> c_int { get!(rig.device_get_attribute(attribute, 0)) };
    for feature in [
        CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY,
        CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
        CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING,
        CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
        CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS,
        CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED,
    ] {
        assert_eq!(attribute(feature), 1, "attribute {feature}");
    }
    assert_eq!(
        attribute(CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES) & 1,
        1
    );
    assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH), i32::MAX);
    assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT), 512);
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.device_get_attribute(&mut 0, 1000, 0)
    );
    let (mut least, mut greatest) = (9, 9);
    ok!(rig.ctx_get_stream_priority_range(&mut least, &mut greatest));
    assert_eq!((least, greatest), (0, -5));
}

#[test]
fn only_some_allocators_accept_zero_bytes() {
    let rig = Rig::from_env();
    let (mut address, mut pointer) = (7, 7 as *mut c_void);
    ok!(rig.mem_alloc_async(&mut address, 0, rig.stream));
    ok!(rig.mem_host_alloc(&mut pointer, 0, 0));
    assert_eq!((address, pointer), (0, null_mut()));
    fails!(CUDA_ERROR_INVALID_VALUE, rig.mem_alloc(&mut 0, 0));
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.mem_alloc_managed(&mut 0, 0, CU_MEM_ATTACH_GLOBAL)
    );
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.mem_alloc_pitch(&mut 0, &mut 0, 0, 4, 4)
    );
}

#[test]
fn null_can_be_freed_and_nothing_copied() {
    let rig = Rig::from_env();
    ok!(rig.mem_free(0));
    ok!(rig.mem_free_async(0, rig.stream));
    ok!(rig.mem_free_host(null_mut()));
    ok!(rig.memcpy_htod(0, null_mut(), 0));
}

#[test]
fn pitch_is_a_multiple_of_512() {
    let rig = Rig::from_env();
    let mut pitch = 0;
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.mem_alloc_pitch(&mut 0, &mut pitch, 100, 4, 1)
    );
    ok!(rig.mem_alloc_pitch(&mut 0, &mut pitch, 100, 4, 4));
    assert_eq!(pitch, 512);
}

#[test]
fn impossible_sizes_are_out_of_memory() {
    let rig = Rig::from_env();
    let mut addresses = [7; 2];
    fails!(
        CUDA_ERROR_OUT_OF_MEMORY,
        rig.mem_alloc(&mut addresses[0], usize::MAX)
    );
    fails!(
        CUDA_ERROR_OUT_OF_MEMORY,
        rig.mem_alloc_async(&mut addresses[1], usize::MAX, rig.stream)
    );
    assert_eq!(addresses, [0; 2]);
    fails!(
        CUDA_ERROR_OUT_OF_MEMORY,
        rig.mem_alloc_async(&mut 0, 1 << 62, rig.stream)
    );
    fails!(CUDA_ERROR_OUT_OF_MEMORY, rig.mem_alloc(&mut 0, 1024 * GIB));
    fails!(
        CUDA_ERROR_OUT_OF_MEMORY,
        rig.mem_alloc_async(&mut 0, 1024 * GIB, rig.stream)
    );
}

#[test]
fn small_allocations_lie_512_bytes_apart() {
    let rig = Rig::from_env();
    let pool = rig.pool(CU_MEM_LOCATION_TYPE_DEVICE);
    let pooled = [rig.pooled(pool, 1), rig.pooled(pool, 1)];
    for [first, second] in [
        [rig.device(1), rig.device(1)],
        [rig.pinned(1), rig.pinned(1)],
        pooled,
    ] {
        assert_eq!(second - first, 512);
    }
    for address in pooled {
        ok!(rig.mem_free_async(address, rig.stream));
    }
    rig.synchronize();
    ok!(rig.mem_pool_destroy(pool));
}

#[test]
fn ranges_must_lie_in_one_allocation() {
    let rig = Rig::from_env();
    let (address, host) = (rig.device(4 * KIB), vec![0_u8; 64 * KIB]);
    fails!(CUDA_ERROR_INVALID_VALUE, rig.mem_free(address + 512));
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.memcpy_htod(address, host.as_ptr().cast(), 4 * KIB + 1)
    );
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.memset_d8(address, 0, 4 * KIB + 1)
    );
    fails!(CUDA_ERROR_INVALID_VALUE, rig.memset_d32(address + 1, 0, 4));
    ok!(rig.memcpy_dtod(address + 8, address, KIB));
    let pooled = get!(rig.mem_alloc_async(4 * KIB, rig.stream));
    ok!(rig.stream_synchronize(rig.stream));
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.memcpy_htod(pooled, host.as_ptr().cast(), 8 * KIB)
    );
    ok!(rig.mem_free(pooled));
}

#[test]
fn plain_memory_can_be_freed_on_a_stream_but_only_once() {
    let rig = Rig::from_env();
    let address = rig.device(4 * KIB);
    ok!(rig.mem_free_async(address, rig.stream));
    ok!(rig.stream_synchronize(rig.stream));
    fails!(CUDA_ERROR_INVALID_VALUE, rig.mem_free(address));
}

#[test]
fn fills_take_any_pitch_that_suits_the_element() {
    let rig = Rig::from_env();
    let address = rig.device(KIB);
    ok!(rig.memset_d16_async(address, 0x0201, 8, rig.stream));
    ok!(rig.memset_d2d8_async(address + 1, 3, 9, 1, 3, rig.stream));
    ok!(rig.memset_d2d32_async(address + 8, 8, 0x0605_0403, 1, 2, rig.stream));
    assert_eq!(
        rig.download(address, 20),
        [1, 9, 1, 2, 9, 2, 1, 9, 3, 4, 5, 6, 1, 2, 1, 2, 3, 4, 5, 6]
    );
}

#[test]
fn only_the_plural_query_accepts_ordinary_host_memory() {
    let rig = Rig::from_env();
    let (host, mut kind) = ([0_u8; 8], 9_u32);
    let (address, mut attribute) = (host.as_ptr() as u64, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
    assert_eq!(
        rig.pointer_attribute(attribute, address),
        Err(CUDA_ERROR_INVALID_VALUE)
    );
    ok!(rig.pointer_get_attributes(1, &mut attribute, &mut void(&mut kind), address));
    assert_eq!(kind, 0);
}

/// Asserts what the pointer queries say about memory that the current context can reach.
#[track_caller]
pub fn assert_reachable(rig: &Rig, address: u64, bytes: usize, kind: CUmemorytype, rights: u64) {
    let attribute = |attribute| rig.pointer_attribute(attribute, address);
    assert_eq!(attribute(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS), Ok(rights));
    assert_eq!(attribute(CU_POINTER_ATTRIBUTE_DEVICE_POINTER), Ok(address));
    assert_eq!(attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE), Ok(kind.into()));
    let mut range = (0, 0);
    ok!(rig.mem_get_address_range(&mut range.0, &mut range.1, address));
    assert_eq!(range, (address, bytes));
}

#[test]
fn every_context_of_a_device_reaches_its_memory() {
    let rig = Rig::from_env();
    let pooled = get!(rig.mem_alloc_async(1000, rig.stream));
    let memory = [
        (rig.device(4 * MIB), 4 * MIB, CU_MEMORYTYPE_DEVICE),
        (pooled, 1000, CU_MEMORYTYPE_DEVICE),
        (rig.pinned(4 * MIB), 4 * MIB, CU_MEMORYTYPE_HOST),
        (rig.managed(MIB), MIB, CU_MEMORYTYPE_DEVICE),
    ];
    rig.synchronize();
    assert_eq!(
        rig.pointer_attribute(CU_POINTER_ATTRIBUTE_CONTEXT, pooled),
        Ok(0)
    );
    let check =
        || memory.map(|(address, bytes, kind)| assert_reachable(&rig, address, bytes, kind, 3));
    check();
    let second = get!(rig.ctx_create(0, 0));
    check();
    ok!(rig.ctx_destroy(second));
    ok!(rig.mem_free(pooled));
}

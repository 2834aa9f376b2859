//! Reservations, physical memory, mappings and peers.

use super::*;

const CHUNK: usize = 2 * MIB;

fn properties() -> CUmemAllocationProp {
    CUmemAllocationProp {
        type_: CU_MEM_ALLOCATION_TYPE_PINNED,
        location: first_device(),
        ..Default::default()
    }
}

fn read_write() -> CUmemAccessDesc {
    CUmemAccessDesc {
        location: first_device(),
        flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    }
}

#[test]
fn sizes_are_multiples_of_the_granularity() {
    let rig = Rig::from_env();
    let granularity: usize = get!(rig.mem_get_allocation_granularity(&properties(), 0));
    assert_eq!(granularity, CHUNK);
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.mem_create(&mut 0, MIB, &properties(), 0)
    );
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.mem_address_reserve(&mut 0, 4 * KIB, 0, 0, 0)
    );
    let address = get!(rig.mem_address_reserve(1024 * GIB, 0, 0, 0));
    ok!(rig.mem_address_free(address, 1024 * GIB));
}

#[test]
fn memory_is_mapped_and_unmapped_whole() {
    let rig = Rig::from_env();
    let (size, whole) = (2 * CHUNK, 4 * CHUNK);
    let address: u64 = get!(rig.mem_address_reserve(whole, 0, 0, 0));
    let [first, second]: [u64; 2] = [(); 2].map(|()| get!(rig.mem_create(size, &properties(), 0)));
    fails!(
        CUDA_ERROR_NOT_SUPPORTED,
        rig.mem_map(address, CHUNK, CHUNK, first, 0)
    );
    fails!(
        CUDA_ERROR_NOT_SUPPORTED,
        rig.mem_map(address, CHUNK, 0, first, 0)
    );
    ok!(rig.mem_map(address, size, 0, first, 0));
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.mem_map(address, size, 0, second, 0)
    );
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.mem_map(address + CHUNK as u64, size, 0, second, 0)
    );
    ok!(rig.mem_map(address + size as u64, size, 0, second, 0));
    let (seam, mut word) = (address + size as u64 - 4, 0x0102_0304_0506_0708_u64);
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.memcpy_htod(seam, void(&mut word), 8)
    );
    ok!(rig.mem_set_access(address, whole, &read_write(), 1));
    ok!(rig.mem_release(first));
    ok!(rig.mem_release(second));
    ok!(rig.memcpy_htod(seam, void(&mut word), 8));
    // That copy may return once its bytes are staged.
    rig.synchronize();
    assert_eq!(rig.download(seam, 8), word.to_ne_bytes());
    fails!(CUDA_ERROR_INVALID_VALUE, rig.mem_unmap(address, CHUNK));
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.mem_address_free(address, whole)
    );
    ok!(rig.mem_unmap(address, whole));
    ok!(rig.mem_address_free(address, whole));
}

#[test]
fn mapping_calls_do_not_wait() {
    let rig = Rig::from_env();
    let address = get!(rig.mem_address_reserve(CHUNK, 0, 0, 0));
    let memory: u64 = get!(rig.mem_create(CHUNK, &properties(), 0));
    ok!(rig.mem_map(address, CHUNK, 0, memory, 0));
    rig.assert_returns_early(|| ok!(rig.mem_set_access(address, CHUNK, &read_write(), 1)));
    let retained: u64 = get!(rig.mem_retain_allocation_handle((address + 5) as *mut c_void));
    assert_eq!(retained, memory);
    ok!(rig.mem_release(retained));
    rig.assert_returns_early(|| ok!(rig.mem_unmap(address, CHUNK)));
    ok!(rig.mem_release(memory));
    ok!(rig.mem_address_free(address, CHUNK));
}

#[test]
fn plain_memory_has_rights_but_no_handle() {
    let rig = Rig::from_env();
    let address = rig.device(CHUNK);
    let pointer = address as *mut c_void;
    fails!(
        CUDA_ERROR_INVALID_VALUE,
        rig.mem_retain_allocation_handle(&mut 0, pointer)
    );
    ok!(rig.mem_get_access(&mut 0, &first_device(), address));
    ok!(rig.mem_free(address));
}

#[test]
fn a_device_is_not_its_own_peer() {
    let rig = Rig::from_env();
    let answer: c_int = get!(rig.device_can_access_peer(0, 0));
    assert_eq!(answer, 0);
    let rank = CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK;
    fails!(
        CUDA_ERROR_INVALID_DEVICE,
        rig.device_get_p2p_attribute(&mut 0, rank, 0, 0)
    );
}

#[test]
fn a_copy_across_two_mappings_needs_a_context() {
    let rig = Rig::from_env();
    let address: u64 = get!(rig.mem_address_reserve(2 * CHUNK, 0, 0, 0));
    for start in [address, address + CHUNK as u64] {
        let handle: u64 = get!(rig.mem_create(CHUNK, &properties(), 0));
        ok!(rig.mem_map(start, CHUNK, 0, handle, 0));
        ok!(rig.mem_release(handle));
    }
    ok!(rig.mem_set_access(address, 2 * CHUNK, &read_write(), 1));
    let to = rig.device(2 * CHUNK);
    let copy = |rig: &Rig, bytes| status!(rig.memcpy_async(to, address, bytes, rig.stream));
    assert_eq!(copy(&rig, 2 * CHUNK), CUDA_SUCCESS);
    rig.without_context(|rig| {
        assert_eq!(copy(rig, CHUNK), CUDA_SUCCESS);
        assert_eq!(copy(rig, 2 * CHUNK), CUDA_ERROR_INVALID_VALUE);
    });
    rig.synchronize();
    for start in [address, address + CHUNK as u64] {
        ok!(rig.mem_unmap(start, CHUNK));
    }
    ok!(rig.mem_address_free(address, 2 * CHUNK));
}

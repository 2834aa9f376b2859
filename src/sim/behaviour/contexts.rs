//! Calls made with no current context, with another one, and after a fork.

use super::*;
use std::time::Duration;

extern "C" fn do_nothing(_data: *mut c_void) {}

#[test]
fn calls_on_an_explicit_stream_need_no_context() {
    let rig = Rig::from_env();
    let (plain, managed) = (rig.device(MIB), rig.managed(MIB));
    let event = Handle(rig.record(rig.stream));
    let pool = Handle::<CUmemoryPool>(get!(rig.device_get_default_mem_pool(0)));
    rig.without_context(|rig| {
        let (stream, event, mut host) = (rig.stream, event.get(), [0_u8; 8]);
        for address in [
            get!(rig.mem_alloc_async(8, stream)),
            rig.pooled(pool.get(), 8),
        ] {
            ok!(rig.mem_free_async(address, stream));
        }
        ok!(rig.memcpy_htod_async(plain, void(&mut host), 8, stream));
        ok!(rig.memcpy_async(plain, managed, 8, stream));
        ok!(rig.memset_d8_async(plain, 0, 8, stream));
        assert_eq!(rig.launch_gate(stream, Duration::ZERO), CUDA_SUCCESS);
        ok!(rig.launch_host_func(stream, Some(do_nothing), null_mut()));
        ok!(rig.mem_prefetch_async_v2(managed, 4096, first_device(), 0, stream));
        ok!(rig.stream_attach_mem_async(stream, managed, 0, CU_MEM_ATTACH_GLOBAL));
        ok!(rig.event_record(event, stream));
        ok!(rig.stream_wait_event(stream, event, 0));
        ok!(rig.stream_synchronize(stream));
        ok!(rig.event_query(event));
    });
}

#[test]
fn without_a_context_memory_can_be_freed_but_not_allocated() {
    let rig = Rig::from_env();
    let (plain, pinned, managed) = (rig.device(MIB), rig.pinned(64), rig.managed(MIB));
    rig.without_context(|rig| {
        fails!(CUDA_ERROR_INVALID_CONTEXT, rig.mem_alloc(&mut 0, 8));
        fails!(
            CUDA_ERROR_INVALID_CONTEXT,
            rig.mem_alloc_async(&mut 0, 8, null_mut())
        );
        fails!(
            CUDA_ERROR_INVALID_CONTEXT,
            rig.mem_advise_v2(managed, 4096, CU_MEM_ADVISE_SET_READ_MOSTLY, first_device())
        );
        let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        ok!(rig.thread_exchange_stream_capture_mode(&mut mode));
        assert_eq!(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
        let (mut attribute, mut kind) = (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 9_u32);
        ok!(rig.pointer_get_attributes(1, &mut attribute, &mut void(&mut kind), pinned));
        assert_eq!(kind, CU_MEMORYTYPE_HOST);
        ok!(rig.mem_free(plain));
        ok!(rig.mem_free_host(pinned as _));
    });
}

#[test]
fn contexts_of_one_device_share_everything_but_recording() {
    let rig = Rig::from_env();
    let (plain, event) = (rig.device(MIB), rig.record(rig.stream));
    let second = get!(rig.ctx_create(0, 0));
    assert_eq!(rig.launch_gate(rig.stream, Duration::ZERO), CUDA_SUCCESS);
    ok!(rig.memset_d8_async(plain, 0, 8, rig.stream));
    ok!(rig.event_record(event, rig.stream));
    let stream = rig.new_stream();
    fails!(CUDA_ERROR_INVALID_HANDLE, rig.event_record(event, stream));
    ok!(rig.stream_wait_event(stream, event, 0));
    ok!(rig.memset_d8_async(plain, 0, 8, stream));
    let pooled = get!(rig.mem_alloc_async(8, stream));
    ok!(rig.stream_synchronize(stream));
    ok!(rig.mem_free_async(pooled, rig.stream));
    ok!(rig.ctx_destroy(second));
}

#[test]
fn under_a_destroyed_context_copies_fail_and_waits_do_not() {
    let rig = Rig::from_env();
    let (plain, event) = (rig.device(MIB), Handle(rig.record(rig.stream)));
    rig.without_context(|rig| {
        let doomed = Handle::<CUcontext>(get!(rig.ctx_create(0, 0)));
        std::thread::scope(|scope| drop(scope.spawn(|| ok!(rig.ctx_destroy(doomed.get())))));
        fails!(
            CUDA_ERROR_CONTEXT_IS_DESTROYED,
            rig.memcpy_dtod_async(plain, plain + 8, 8, rig.stream)
        );
        ok!(rig.event_record(event.get(), rig.stream));
        ok!(rig.event_synchronize(event.get()));
        ok!(rig.stream_synchronize(rig.stream));
    });
}

#[test]
#[cfg(unix)]
fn forked_child_finds_the_driver_uninitialised() {
    let rig = Rig::from_env();
    // SAFETY: the child makes one call, which takes no lock, and exits.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let status = status!(rig.mem_alloc(&mut 0, 8));
        // SAFETY: it ends the child without running the parent's handlers.
        unsafe { libc::_exit(status as c_int) };
    }
    let mut exit = 0;
    // SAFETY: `exit` is writable.
    assert_eq!(unsafe { libc::waitpid(child, &mut exit, 0) }, child);
    assert_eq!(
        libc::WEXITSTATUS(exit) as CUresult,
        CUDA_ERROR_NOT_INITIALIZED
    );
}

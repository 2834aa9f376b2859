//! The hooks of PyTorch and CuPy pass their streams on. They use the one driver of the process, so
//! this test has a process of its own.
#![cfg(unix)]

#[path = "capi/work.rs"]
mod work;

use cudamem::Result;
use cudamem::memory::Allocator as _;
use cudamem_capi::*;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use work::{SIZE, borrow, fill};

static CURRENT: AtomicIsize = AtomicIsize::new(0);

extern "C" fn current_stream() -> isize {
    CURRENT.load(Relaxed)
}

#[test]
fn reuse_follows_the_stream_that_each_hook_was_given() -> Result<()> {
    // SAFETY: no other thread reads the environment, and the shared allocator is never destroyed.
    let context = unsafe {
        std::env::set_var("CUDAMEM_DRIVER", "sim");
        let mut shared = null_mut();
        let one_block = Options {
            size_limit: SIZE,
            ..Options::default()
        };
        assert_eq!(cudamem_shared(0, &one_block, &mut shared), Status::Ok);
        (*shared).pool().context()
    };
    let (slow, legacy) = (context.stream()?, context.legacy_stream()?);
    CURRENT.store(slow.as_raw().expose_provenance() as isize, Relaxed);
    let check = |block: *mut c_void| -> Result<()> {
        fill(&slow, block, 1)?;
        // SAFETY: each free is of a live block, whose work is on the streams that it was given.
        unsafe {
            cudamem_torch_free(block, SIZE, 0, null_mut());
            assert_eq!(cudamem_torch_allocate(SIZE, 0, null_mut()), block);
            fill(&legacy, block, 2)?;
            context.synchronize()?;
            assert_eq!(legacy.to_vec(&borrow(&legacy, block)?)?, [2; 64]);
            cudamem_torch_free(block, SIZE, 0, null_mut());
        }
        let faults = context.driver().simulator().unwrap().faults();
        assert!(faults.is_empty(), "{faults:?}");
        Ok(())
    };

    // SAFETY: the streams outlive every call.
    unsafe {
        check(cudamem_torch_allocate(SIZE, 0, slow.as_raw()))?;
        check(cudamem_cupy_allocate(Some(current_stream), SIZE, 0))?;
        let block = cudamem_torch_allocate(SIZE, 0, null_mut());
        cudamem_torch_record_stream(block, slow.as_raw());
        check(block)
    }
}

//! The loss of one context must not be taken as proof about another's work.

use crate::support::*;
use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
use cudamem::memory::pinned::{self, RegisterFlags};
use cudamem::memory::stream_ops::Flag;
use cudamem::memory::{copy, device};
use cudamem::sim::{Profile, Simulator};
use cudamem::{Context, ErrorKind, Pending, Result, Stream};

/// Runs `test` with a stream on a GPU that stays, and one on a GPU that it loses.
fn with_two_gpus(test: impl FnOnce(&Stream, &Stream, &Simulator) -> Result<()>) {
    let simulator = simulated_unchecked(Profile::full(), |gpu, simulator| {
        test(&gpu.stream(), &gpu.driver.device(1)?.stream()?, simulator)
    });
    assert!(simulator.faults().is_empty(), "{:?}", simulator.faults());
}

#[test]
fn a_borrow_outlasts_the_live_gpu_whichever_used_it_last() {
    for (live_first, registers_on_live) in [(true, false), (true, true), (false, false)] {
        with_two_gpus(|live, doomed, simulator| {
            let sevens = device::from_slice(live, &[7_u32; 1024])?;
            let nines = device::from_slice(doomed, &[9_u32; 1024])?;
            let mut values = vec![0_u32; 1024];
            let owner = if registers_on_live { live } else { doomed };
            let _ =
                pinned::register_scoped(owner, &mut values, RegisterFlags::PORTABLE, |mut view| {
                    let mut copies = [(live, &sevens), (doomed, &nines)];
                    copies.rotate_left(usize::from(!live_first));
                    for (stream, from) in copies {
                        stream.copy(&mut view, from)?;
                    }
                    simulator.lose_device(1);
                    Ok(())
                });
            assert_stable(&values, || drop(live.synchronize()));
            Ok(())
        });
    }
}

#[test]
fn a_flag_is_not_reused_under_the_live_gpu() {
    with_two_gpus(|live, doomed, simulator| {
        let cache = SubAllocator::pinned(live, &SubAllocatorOptions::new())?;
        let flag = Flag::from_buffer(cache.alloc::<u32>(live, 1)?)?.remove(0);
        doomed.write_value(&flag, 1)?;
        live.write_value(&flag, 0xdead)?;
        simulator.lose_device(1);
        drop(flag);
        let mut next = cache.alloc::<u32>(live, 1)?;
        next.write()?[0] = 5;
        assert_stable(next.read()?, || live.synchronize().unwrap());
        Ok(())
    });
}

#[test]
fn pending_work_reports_a_loss_only_once_the_rest_is_over() {
    let ways: [fn(&Pending) -> Result<()>; 3] = [
        Pending::wait,
        |pending| block_on(pending.clone()),
        |pending| {
            while !pending.is_done()? {}
            Ok(())
        },
    ];
    for (finish, doomed_first) in ways.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        with_two_gpus(|live, doomed, simulator| {
            let (mut here, mut there) = (device::alloc(live, 8)?, device::alloc(doomed, 8)?);
            live.fill(&mut here, 1_u8)?;
            doomed.fill(&mut there, 1_u8)?;
            let mut fences = [live.fence(), doomed.fence()];
            let of_live = fences[0];
            fences.rotate_left(doomed_first.into());
            simulator.lose_device(1);
            fails(ErrorKind::ContextLost, finish(&Pending::from_iter(fences)));
            assert!(of_live.has_passed());
            Ok(())
        });
    }
}

/// An allocator may keep only the later fence, as that covers the earlier one.
#[test]
fn a_lost_fence_still_stands_for_what_it_waited_for_elsewhere() {
    with_two_gpus(|live, doomed, simulator| {
        let mut here = device::alloc(live, 8)?;
        live.fill(&mut here, 1_u8)?;
        let earlier = live.fence();
        Pending::from(earlier).order_before(doomed)?;
        let later = doomed.fence();
        assert!(later.covers(earlier));
        simulator.lose_device(1);
        fails(ErrorKind::ContextLost, later.wait());
        assert!(earlier.has_passed());
        Ok(())
    });
}

/// Another library destroys its context on one thread, and it stays current on this one.
#[test]
fn a_destroyed_context_that_is_still_current_is_no_loss_of_ours() {
    let check = |gpu: &Gpu| {
        let stream = gpu.stream();
        let sevens = device::from_slice(&stream, &[7_u32; 64])?;
        let mut host = pinned::alloc::<u32>(&stream, 64)?;
        let raw = gpu.device.create_context()?.into_raw()?;
        // SAFETY: the context is destroyed below, and then only popped.
        let theirs = unsafe { Context::borrow_raw(&gpu.driver, raw) }?;
        let address = raw.expose_provenance();
        theirs.with_current(|| {
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    let raw = std::ptr::with_exposed_provenance_mut(address);
                    // SAFETY: nothing else owns the context, and it has no resources.
                    drop(unsafe { Context::from_raw(&gpu.device, raw) });
                });
            });
            stream.copy(&mut host, &sevens)?;
            assert_eq!(host.read()?, [7; 64]);
            stream.fill(&mut host, 8)?;
            assert_eq!(copy::to_vec(&host)?, [8; 64]);
            stream.context().synchronize()
        })?
    };
    on_gpu(check);
    simulated(Profile::default().driver_version(12, 0), |gpu, _| {
        check(gpu)
    });
}

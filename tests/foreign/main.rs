//! Captures that other code began, in the global mode. On a GPU such a capture forbids calls on every
//! thread, so these tests have a program of their own.

mod allocating;
#[cfg(target_os = "linux")]
#[allow(dead_code)]
#[path = "../../examples/support/child.rs"]
mod child;
#[cfg(target_os = "linux")]
#[path = "../graphs/imports.rs"]
mod imports;
mod others;
#[path = "../graphs/owners.rs"]
mod owners;

use cudamem::memory::{async_ops, device};
use cudamem::{BorrowedStream, Capabilities, Driver, ErrorKind, Result, Stream};
use others::capture_as_others;
use std::sync::Mutex;

/// Runs `test` with a stream that is lent to other code, and with one that is borrowed from it.
fn on_shared_streams(test: impl Fn(&Stream) -> Result<()>) -> Result<()> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let driver = Driver::from_env()?;
    driver.expect_foreign_captures();
    let lent = driver.device(0)?.stream()?;
    test(&lent)?;
    // SAFETY: `lent` outlives the borrow.
    test(&*unsafe { BorrowedStream::from_raw(lent.context(), lent.as_raw()) }?)?;
    drop(lent);
    driver
        .simulator()
        .inspect(|simulator| simulator.assert_clean());
    Ok(())
}

/// As [`capture_as_others`], where the graph must stay empty.
fn during_capture(stream: &Stream, work: impl FnOnce()) -> Result<()> {
    let graph = capture_as_others(stream, || {
        work();
        Ok(())
    })?;
    assert_eq!(
        graph.nodes()?.len(),
        0,
        "our work went into the foreign graph"
    );
    Ok(())
}

#[test]
fn dropping_any_owner_leaves_a_foreign_capture_intact_and_frees_it_later() -> Result<()> {
    on_shared_streams(|captured| {
        let other = captured.context().stream()?;
        let allocated =
            || (captured.context().driver().simulator()).map(|sim| sim.allocated_bytes());
        for (name, make) in owners::owners(captured) {
            for (user, another_thread) in [(captured, false), (captured, true), (&other, false)] {
                let (before, owner) = (allocated(), make(user)?);
                during_capture(captured, || owners::drop_on(another_thread, owner))
                    .map_err(|error| error.context(name))?;
                other.synchronize()?;
                captured.synchronize()?;
                assert_eq!(allocated(), before, "{name}");
            }
        }
        Ok(())
    })
}

#[test]
#[cfg(target_os = "linux")]
fn dropping_any_import_leaves_a_foreign_capture_intact() -> Result<()> {
    let parent = child::parent();
    let child = parent.is_none().then(child::Child::spawn_test);
    on_shared_streams(|captured| {
        if let Err(reason) = captured.context().require(imports::NEEDED) {
            eprintln!("skipped the imports in a foreign capture: {reason}");
            return Ok(());
        }
        match &parent {
            Some(parent) => imports::borrow(captured, parent, |owner| {
                during_capture(captured, || drop(owner))
            }),
            None => imports::lend(captured, child.as_ref().unwrap()),
        }
    })?;
    child.into_iter().for_each(child::Child::finish);
    Ok(())
}

#[test]
fn a_foreign_capture_refuses_what_no_graph_can_do_and_other_streams_go_on() -> Result<()> {
    on_shared_streams(|captured| {
        let other = captured.context().stream()?;
        let pools = (captured.context().capabilities()).contains(Capabilities::MEMORY_POOLS);
        let (mut used, mut spare) = (device::alloc(captured, 4)?, None);
        captured.fill(&mut used, 1_u32)?;
        during_capture(captured, || {
            let refused = |result: Result<()>| {
                assert_eq!(result.unwrap_err().kind(), ErrorKind::Capture);
            };
            refused(captured.to_vec(&used).map(drop));
            refused(captured.wait(other.fence()));
            refused(captured.synchronize());
            refused(captured.record().map(drop));
            refused(captured.capture(|_| Ok(())).map(drop));
            let fresh = device::from_slice(&other, &[3_u32; 4]).unwrap();
            assert_eq!(other.to_vec(&fresh).unwrap(), [3; 4]);
            let (fresh, error) = async_ops::free(fresh, captured).unwrap_err().into_parts();
            refused(Err(error));
            fresh.free().unwrap();
            if pools {
                async_ops::free(async_ops::alloc::<u32>(&other, 4).unwrap(), &other).unwrap();
                spare = Some(async_ops::alloc::<u32>(&other, 4).unwrap());
            }
        })?;
        assert_eq!(captured.to_vec(&used)?, [1; 4]);
        Ok(())
    })
}

//! Makes the driver calls of each example fail, one in each run.
//!
//! By default that is the last call of each function of the inventory. With `CUDAMEM_SWEEP=full` it is every
//! call of every function, up to about 256 of each, and `CUDAMEM_SWEEP=NAME` does that for one example.

use crate::project::{check_all, ensure, in_project};
use crate::runner::{Outcome, Run};
use crate::support::OUT_OF_MEMORY;
use crate::table::inventory;
use std::sync::Mutex;

const UNKNOWN: i32 = 999;
const STICKY: i32 = 700;

/// Which of a function's `count` calls to fail. A loop repeats itself, so of very many calls these
/// are the first, the last and an even spread.
fn every_call(count: u64) -> Vec<u64> {
    const ENDS: u64 = 64;
    let step = count.div_ceil(2 * ENDS) | 1;
    let is_chosen = |&nth: &u64| nth <= ENDS || nth + ENDS > count || nth.is_multiple_of(step);
    (1..=count).filter(is_chosen).collect()
}

fn survives(outcome: &Outcome, may_leak: bool) -> Result<(), String> {
    let Outcome {
        name, code, errors, ..
    } = outcome;
    ensure!(code.is_some(), "{name}: was killed; {errors}");
    // A process whose partner has failed can only give up. Any other panic is the library's, or an
    // example's on finding a wrong result.
    let mut panics = errors.split("panicked at ").skip(1);
    ensure!(
        panics.all(|place| place.starts_with("examples/support/child.rs")),
        "{name}: {errors}"
    );
    outcome.has_no("fault")?;
    match may_leak {
        true => Ok(()),
        false => outcome.has_no("leak"),
    }
}

fn sweep(status: i32) {
    in_project(|project| {
        let (mode, inventory) = (std::env::var("CUDAMEM_SWEEP").ok(), inventory());
        let calls_to_fail = |function: &str, count| match mode {
            Some(_) => every_call(count),
            None if inventory.iter().any(|(call, _)| *call == function) => vec![count],
            None => Vec::new(),
        };
        let is_wanted = |name: &&String| mode.iter().all(|mode| mode == "full" || mode == *name);
        let points = Mutex::new(Vec::new());
        check_all(
            project.built().examples.keys().filter(is_wanted),
            |example| {
                let clean = Run::short(project, example, "full").finish();
                let sides = ["CUDAMEM_SIM_FAIL", "CUDAMEM_CHILD_SIM_FAIL"];
                for (variable, counts) in sides.into_iter().zip(clean.counts().into_iter().rev()) {
                    for (function, count) in counts {
                        let calls = calls_to_fail(function, count).into_iter();
                        let orders = calls
                            .map(|nth| (example, variable, format!("{function},{nth},{status}")));
                        points.lock().unwrap().extend(orders);
                    }
                }
                clean.is_clean_success()
            },
        );
        let points = points.into_inner().unwrap();
        println!("{} points of failure", points.len());
        check_all(points, |(example, variable, order)| {
            let run = Run::short(project, example, "full").with(variable, &order);
            let mut outcome = run.finish();
            // The work of a lost context never ends, and another process may be waiting for it.
            if status == STICKY && outcome.counts().len() > 1 {
                outcome.excuse("fault deadlock");
            }
            // A lost context refuses every call, frees included. A flag that is dropped in use
            // stays until the next synchronization, which an example that gives up does not make.
            let has_flags = project
                .read(format!("examples/{example}.rs"))
                .contains("Flag::");
            // The driver would crash in destroying a pool that it failed to export.
            let damages_pool = order.starts_with("cuMemPoolExport");
            survives(&outcome, status == STICKY || has_flags || damages_pool)
        });
    });
}

#[test]
fn a_passing_error_causes_no_panic_fault_or_leak() {
    sweep(UNKNOWN);
}

#[test]
fn running_out_of_memory_causes_no_panic_fault_or_leak() {
    sweep(OUT_OF_MEMORY);
}

#[test]
fn a_sticky_error_causes_no_panic_or_fault() {
    sweep(STICKY);
}

#[test]
fn the_ordered_call_fails_and_a_bad_order_is_refused() {
    in_project(|project| {
        let errors_with = |order| {
            let run = Run::plain(project, "copy_peer", "full");
            run.with("CUDAMEM_SIM_FAIL", order).finish().errors
        };
        assert!(errors_with("cuMemAlloc,2,2").starts_with("Error: OutOfMemory"));
        assert_eq!(errors_with("cuMemAlloc,3,2"), "");
        for order in [
            "cuMemAlloc",
            "cuMemAlloc,0,2",
            "cuMemAlloc,1,0",
            "cuNothing,1,2",
        ] {
            assert!(
                errors_with(order).contains("CUDAMEM_SIM_FAIL is"),
                "{order}"
            );
        }
    });
}

#[test]
fn what_a_lost_context_keeps_is_reported_as_a_leak() {
    in_project(|project| {
        let run = Run::plain(project, "device_alloc", "full");
        let outcome = run.with("CUDAMEM_SIM_FAIL", "cuMemFree,1,700").finish();
        let report = outcome.has_no("leak").unwrap_err();
        assert!(report.contains("device memory"), "{report}");
    });
}

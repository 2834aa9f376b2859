//! Any one driver call may fail: no panic, hang, race, wrong data or double free follows, and no
//! leak unless the error is sticky.

use crate::machine::{ILLEGAL_ADDRESS, Machine, UNKNOWN};
use crate::on_simulators;
use crate::program::{Action, Action::*, LENS, Program, Source, Step};
use crate::search::{say, search, watched};
use crate::support::OUT_OF_MEMORY;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use std::sync::atomic::Ordering::Relaxed;

/// Steps as (action, stream, slot), on buffers of `LENS[len]` elements.
fn script(source: (Source, bool), len: usize, steps: &[(Action, usize, usize)]) -> Program {
    let step = |(value, &(action, stream, slot)): (u32, &(Action, usize, usize))| Step {
        stream,
        slot,
        other: 1 - slot,
        value,
        len: if action == Resize { len + 10 } else { len },
        ..Step::new(action)
    };
    Program {
        sources: [source; 3],
        steps: (1..).zip(steps).map(step).collect(),
        reads_back: true,
        has_broken_logger: true,
    }
}

/// Fails the first call of each program, then the second, and so on.
fn fail_each_call(what: &str, programs: impl IntoIterator<Item = (Machine, Program)>) {
    on_simulators(|tally| {
        watched(|runs| {
            for (machine, program) in programs {
                let run = |failure| {
                    runs.fetch_add(1, Relaxed);
                    (machine.run(&program, failure, tally)).unwrap_or_else(|why| {
                        panic!("{why}\n{failure:?} on {machine:?}: {program:?}")
                    })
                };
                let calls = run(None);
                // A source that the machine refuses would leave nothing to sweep.
                let is_work = |name: &&str| name.contains("Memcpy") || name.contains("Kernel");
                assert!(
                    calls.iter().any(is_work),
                    "no work on {machine:?}: {program:?}"
                );
                for (call, name) in (0..).zip(calls) {
                    let allocates =
                        ["Alloc", "Create", "Reserve", "Register"].map(|it| name.contains(it));
                    let shortage = allocates.contains(&true).then_some(OUT_OF_MEMORY);
                    for status in [UNKNOWN, ILLEGAL_ADDRESS].into_iter().chain(shortage) {
                        run(Some((call, status)));
                    }
                }
            }
            say(format_args!("{what}: {} runs", runs.load(Relaxed)));
        })
    });
}

/// A block crosses streams, is reused while busy, and ends in each way.
const LIFE: &[(Action, usize, usize)] = &[
    (Allocate, 0, 0),
    (Kernel, 1, 1),
    (Allocate, 1, 0),
    (Attach, 0, 0),
    (Copy, 0, 0),
    (Resize, 0, 0),
    (FreeOnStream, 0, 1),
    (DropStream, 1, 0),
    (HostRead, 0, 0),
    (Free, 0, 0),
    (Trim, 0, 0),
    (Fill, 0, 1),
];

#[test]
fn each_call_of_each_source_of_memory() {
    let life = |&source| (Machine::Default, script((source, false), 0, LIFE));
    fail_each_call("sources", Source::ALL.iter().map(life));
}

#[test]
fn each_call_through_the_adaptors() {
    let sources = [Source::Pool, Source::PinnedPlain, Source::ManagedSub];
    let life = |source| (Machine::Default, script((source, true), 0, LIFE));
    fail_each_call("adaptors", sources.map(life));
}

#[test]
fn each_call_of_a_suspension() {
    let steps = [
        (Fill, 0, 0),
        (Copy, 1, 1),
        (Sleep, 0, 0),
        (Kernel, 0, 0),
        (Download, 0, 1),
        (Fill, 0, 1),
        (Copy, 0, 0),
    ];
    let sleep = |source| (Machine::Default, script((source, false), 0, &steps));
    fail_each_call("sleep", [Source::Sub, Source::Growable].map(sleep));
}

#[test]
fn each_call_of_the_fallbacks() {
    let cases = [
        (Machine::Jetson, Source::ManagedTightSub),
        (Machine::Jetson, Source::Vector),
        (Machine::Jetson, Source::VectorInSub),
        (Machine::NoPools, Source::Everyday),
    ];
    let life = |(machine, source)| (machine, script((source, false), 0, LIFE));
    fail_each_call("fallbacks", cases.map(life));
}

#[test]
fn each_call_of_a_transfer() {
    let pairs = [
        (TransferUpload, TransferDownload),
        (UploadFromReader, DownloadToWriter),
        (Scatter, Gather),
    ];
    let there_and_back = |(up, down)| {
        let steps = [(up, 0, 0), (down, 1, 0)];
        let program = script((Source::Pool, false), LENS.len() - 2, &steps);
        (Machine::Default, program)
    };
    fail_each_call("transfers", pairs.map(there_and_back));
}

#[test]
fn any_call_of_a_random_program() {
    let status = select(&[UNKNOWN, UNKNOWN, OUT_OF_MEMORY, ILLEGAL_ADDRESS][..]);
    let cases = (select(Machine::ALL), any::<Index>(), status, Program::any());
    on_simulators(|tally| {
        search(200, cases, |(machine, call, status, program)| {
            let calls = machine.run(program, None, tally)?.len();
            let failure = (call.index(calls) as u64, *status);
            machine.run(program, Some(failure), tally).map(drop)
        });
    });
}

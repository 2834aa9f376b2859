//! Eight threads run random programs in one world, and the process must not grow.

use crate::alone;
use crate::program::Program;
use crate::programs::anchors;
use crate::search::{runner, say, setting, watched};
use crate::support::logger::{self, EVENTS};
use crate::support::{MIB, on_gpu, process_bytes};
use crate::world::{Tally, World};
use cudamem::Result;
use cudamem::memory::pool;
use proptest::strategy::{Strategy, ValueTree};
use std::alloc::{GlobalAlloc, Layout, System};
use std::process::Command;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

const THREADS: usize = 8;
const ROUNDS: u32 = 9;

static HEAP: AtomicUsize = AtomicUsize::new(0);

/// Counts the bytes on Rust's heap.
struct Counter;

#[global_allocator]
static COUNTER: Counter = Counter;

// SAFETY: every call goes to the system's allocator.
unsafe impl GlobalAlloc for Counter {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

/// A quantity that must stay flat, and how much it may rise by chance.
struct Gauge {
    name: &'static str,
    slack: usize,
    read: fn(&World<'_>) -> Option<usize>,
}

const GAUGES: &[Gauge] = &[
    Gauge {
        name: "heap",
        slack: MIB,
        read: |_| Some(HEAP.load(Relaxed)),
    },
    Gauge {
        name: "resident",
        slack: 64 * MIB,
        read: |_| Some(process_bytes("VmRSS:")),
    },
    Gauge {
        name: "allocators",
        // A pool grows by 32 MiB at a time, and a trim may have emptied several.
        slack: 128 * MIB,
        read: |world| held_bytes(world).ok(),
    },
    Gauge {
        name: "device",
        slack: 192 * MIB,
        read: |world| match world.sites[0].context.driver().simulator() {
            Some(simulator) => Some(simulator.allocated_bytes()),
            None => device_bytes_of_this_process(),
        },
    },
    Gauge {
        name: "events",
        slack: 256,
        read: |_| Some(EVENTS.load(Relaxed)),
    },
    Gauge {
        name: "descriptors",
        slack: 8,
        read: |_| Some(std::fs::read_dir("/proc/self/fd").ok()?.count()),
    },
];

/// What the allocators and the default pool hold. The driver's free memory would also count what
/// other processes do.
fn held_bytes(world: &World<'_>) -> Result<usize> {
    let site = &world.sites[0];
    let default = pool::default(&site.context).and_then(|pool| pool.statistics());
    let held = site.bytes()?.into_iter().map(|(_, [_, held])| held);
    Ok(held.sum::<usize>() + default.map_or(0, |pool| pool.reserved()))
}

/// None where the driver does not list this process by its own number, as in most containers.
fn device_bytes_of_this_process() -> Option<usize> {
    let query = [
        "--query-compute-apps=pid,used_memory",
        "--format=csv,noheader,nounits",
    ];
    let output = Command::new("nvidia-smi").args(query).output().ok()?;
    let ours = format!("{}, ", std::process::id());
    let text = String::from_utf8(output.stdout).ok()?;
    let mebibytes = text.lines().find_map(|line| line.strip_prefix(&ours))?;
    Some(mebibytes.trim().parse::<usize>().ok()? * MIB)
}

fn run_round(world: &World<'_>, next: &AtomicU64, time: Duration) {
    let (start, programs) = (Instant::now(), Program::any());
    let work = || {
        while start.elapsed() < time {
            let number = next.fetch_add(1, Relaxed);
            let program = programs.new_tree(&mut runner(number)).unwrap().current();
            if let Err(what) = world.run(&program) {
                panic!("program {number} failed: {what}\n{program:?}");
            }
        }
    };
    std::thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(work))));
}

#[test]
fn eight_threads_keep_memory_events_and_descriptors_flat() {
    let _turn = alone();
    let time = Duration::from_secs(setting("CUDAMEM_SOAK_SECONDS").unwrap_or(2));
    logger::install();
    on_gpu(|gpu| {
        let tally = Tally::new();
        let mut world = World::new(vec![gpu.device.primary_context()?.clone()], &tally)?;
        world.is_shared = true;
        // Each thread may have several graph pools.
        world.sites[0].paged = world.sites[0].paged.clone().size_limit(256 * MIB);
        let kept = anchors(&world)?;
        let mut rounds = Vec::new();
        watched(|programs| {
            for _ in 0..ROUNDS {
                run_round(&world, programs, time / ROUNDS);
                world.settle().unwrap();
                if let Some(simulator) = gpu.driver.simulator() {
                    let faults = simulator.faults();
                    assert!(faults.is_empty(), "{faults:?}");
                    simulator.clear_calls();
                }
                let values = Vec::from_iter(GAUGES.iter().map(|gauge| (gauge.read)(&world)));
                let cells = GAUGES
                    .iter()
                    .zip(&values)
                    .map(|(gauge, value)| match value {
                        Some(value) => format!(", {} {value}", gauge.name),
                        None => format!(", {} unknown", gauge.name),
                    });
                let count = programs.load(Relaxed);
                say(format_args!("{count} programs{}", String::from_iter(cells)));
                rounds.push(values);
            }
        });
        drop(kept);
        world.settle()?;
        world.check_idle().unwrap();
        assert_ne!(EVENTS.load(Relaxed), 0, "events are no longer counted");
        // A leak keeps all of the last third above all of the first.
        let third = rounds.len() / 3;
        for (index, gauge) in GAUGES.iter().enumerate() {
            let values = Vec::from_iter(rounds.iter().filter_map(|round| round[index]));
            let early = values.iter().take(third).max();
            let late = values.iter().rev().take(third).min();
            if let Some((early, late)) = early.zip(late) {
                assert!(
                    *late <= early + gauge.slack,
                    "{} grew: {values:?}",
                    gauge.name
                );
            }
        }
        Ok(())
    });
}

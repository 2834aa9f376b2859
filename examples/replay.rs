//! Replays an allocation trace through each allocator, and compares their memory and time.

mod support;

use cudamem::allocator::{PoolAllocator, SubAllocator, SubAllocatorOptions, Trace};
use cudamem::memory::device::{self, DeviceAllocator};
use cudamem::memory::pool::{self, Pool};
use cudamem::memory::{Allocator, Buffer, async_ops::AsyncAllocator};
use cudamem::{Driver, Error, ErrorKind, Result, Stream};
use std::ffi::OsString;
use std::time::Instant;
use support::least_limit::least_limit;
use support::usage_chart::{MIB, chart, largest};

const USAGE: &str = "usage: replay [FILE] [--svg OUTPUT] [--slack FRACTION] [--least-limit]

FILE has one event a line, `id bytes`; zero bytes frees that id. `-` reads standard input.
Without it, the built-in trace of ResNet-50 is replayed.
--svg writes a chart of used and held bytes over the trace.
--slack lets the sub-allocator hold only that much over the peak in use, such as 0.05 for 5%.
--least-limit also finds the least size limit under which it replays the trace twice.";

const BUILT_IN: &str = include_str!("../traces/resnet50_train.trace");

type Run = fn(&Trace, &Stream, &SubAllocatorOptions) -> Result<Replay>;

/// The sub-allocator comes last.
const CANDIDATES: [(&str, Run); 4] = [
    ("cuMemAlloc", |trace, stream, _| {
        let free = device::info(stream)?.free();
        measure(trace, stream, DeviceAllocator::new(stream)?, || {
            Ok(free.saturating_sub(device::info(stream)?.free()))
        })
    }),
    ("default pool", |trace, stream, _| {
        let (allocator, pool) = (AsyncAllocator::new(stream)?, pool::current(stream)?);
        measure(trace, stream, allocator, || reserved(&pool))
    }),
    ("PoolAllocator", |trace, stream, _| {
        let allocator = PoolAllocator::new(stream)?;
        let source = allocator.source();
        let same = || Error::new(ErrorKind::Unsupported, format!("here it is {source}"));
        let pool = allocator.pool().ok_or_else(same)?.clone();
        measure(trace, stream, allocator, || reserved(&pool))
    }),
    ("SubAllocator", |trace, stream, options| {
        let allocator = SubAllocator::new(stream, options)?;
        measure(trace, stream, allocator.clone(), || {
            Ok(allocator.statistics().held())
        })
    }),
];

struct Replay {
    /// The bytes held after each event.
    held: Vec<usize>,
    /// For one allocation and its free; none on the simulator.
    nanoseconds: Option<f64>,
}

#[derive(Default)]
struct Arguments {
    file: Option<OsString>,
    svg: Option<OsString>,
    options: SubAllocatorOptions,
    finds_limit: bool,
}

fn main() -> Result<()> {
    let Some(Arguments {
        file,
        svg,
        options,
        finds_limit,
    }) = arguments()?
    else {
        println!("{USAGE}");
        return Ok(());
    };
    let trace = match file {
        None => BUILT_IN.parse()?,
        Some(file) if file == "-" => Trace::read(std::io::stdin())?,
        Some(file) => Trace::open(file)?,
    };
    if trace.allocations() == 0 {
        return Err(invalid(
            "the trace has no events; write one `id bytes` a line",
        ));
    }
    let device = Driver::from_env()?.device(0)?;
    let (stream, peak) = (device.stream()?, trace.peak_bytes() as f64);
    println!(
        "{} allocations, peak {peak} bytes ({:.1} MiB), on {}",
        trace.allocations(),
        peak / MIB,
        device.name()?
    );
    if device.driver().is_simulated() {
        println!("simulated: memory figures only");
    }

    println!(
        "\n{:<14}{:>12}{:>8}{:>20}",
        "allocator", "held MiB", "ratio", "ns/allocate+free"
    );
    let mut series = vec![("used", used_bytes(&trace))];
    let mut last = Ok(0.0);
    for (name, run) in CANDIDATES {
        last = run(&trace, &stream, &options).map(|replay| {
            let held = largest(&replay.held);
            let time = replay
                .nanoseconds
                .map_or("-".into(), |time| format!("{time:.0}"));
            println!(
                "{name:<14}{:>12.1}{:>8.3}{time:>20}",
                held / MIB,
                held / peak
            );
            series.push((name, replay.held));
            held / peak
        });
        match &last {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                println!("{name:<14}  not run: {error}")
            }
            Err(error) => println!("{name:<14}  failed: {error}"),
            Ok(_) => {}
        }
        stream.synchronize()?;
    }
    if let Some(path) = svg {
        std::fs::write(&path, chart(&series))
            .map_err(|error| Error::new(ErrorKind::Io, error).context(path.display()))?;
    }
    println!("\nheld/peak {:.3}", last?);
    if finds_limit {
        let limit = least_limit(trace.peak_bytes(), |limit| {
            let allocator = SubAllocator::new(&stream, &options.clone().size_limit(limit))?;
            (0..2).try_for_each(|_| replay(&trace, &stream, &allocator, || Ok(())).map(drop))
        })?;
        println!("least limit {limit} bytes");
        println!("least-limit/peak {:.3}", limit as f64 / peak);
    }
    Ok(())
}

/// None if help is wanted.
fn arguments() -> Result<Option<Arguments>> {
    let (mut found, mut arguments) = (Arguments::default(), std::env::args_os().skip(1));
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        match text.as_str() {
            "-h" | "--help" => return Ok(None),
            "--svg" => {
                let path = arguments.next();
                found.svg = Some(path.ok_or_else(|| invalid("--svg needs a file to write"))?);
            }
            "--slack" => {
                let text = arguments.next().unwrap_or_default();
                let slack = text.to_str().and_then(|text| text.parse().ok());
                let slack = slack.filter(|slack| (0.0..f64::INFINITY).contains(slack));
                let message =
                    format!("--slack needs a fraction of 0 or more, such as 0.05, not {text:?}");
                found.options = found.options.slack(slack.ok_or_else(|| invalid(&message))?);
            }
            "--least-limit" => found.finds_limit = true,
            _ if found.file.is_none() && (text == "-" || !text.starts_with('-')) => {
                found.file = Some(argument)
            }
            _ => return Err(invalid(&format!("unexpected argument {text:?}\n{USAGE}"))),
        }
    }
    Ok(Some(found))
}

fn invalid(message: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

fn reserved(pool: &Pool) -> Result<usize> {
    Ok(pool.statistics()?.reserved())
}

/// Replays once for memory, and on a GPU again for time, now that the allocator is warm.
fn measure(
    trace: &Trace,
    stream: &Stream,
    allocator: impl Allocator + Clone,
    read_held: impl Fn() -> Result<usize>,
) -> Result<Replay> {
    let mut held = Vec::with_capacity(trace.events().len());
    replay(trace, stream, &allocator, || {
        read_held().map(|bytes| held.push(bytes))
    })?;
    let nanoseconds = match stream.context().driver().is_simulated() {
        true => None,
        false => Some(replay(trace, stream, &allocator, || Ok(()))?),
    };
    Ok(Replay { held, nanoseconds })
}

/// Returns the nanoseconds for each allocation and its free.
fn replay(
    trace: &Trace,
    stream: &Stream,
    allocator: &(impl Allocator + Clone),
    mut after_event: impl FnMut() -> Result<()>,
) -> Result<f64> {
    let mut live: Vec<Option<Buffer<u8>>> = (0..trace.allocations()).map(|_| None).collect();
    let start = Instant::now();
    for event in trace.events() {
        live[event.index()] = match event.is_free() {
            true => None,
            false => Some(Buffer::new_in(allocator.clone(), stream, event.bytes())?),
        };
        after_event()?;
    }
    live.clear();
    Ok(start.elapsed().as_nanos() as f64 / trace.allocations() as f64)
}

fn used_bytes(trace: &Trace) -> Vec<usize> {
    let used = trace.events().iter().scan(0, |used, event| {
        *used = if event.is_free() {
            *used - event.bytes()
        } else {
            *used + event.bytes()
        };
        Some(*used)
    });
    used.collect()
}

//! Measures each figure of `docs/performance.md` on the GPU, as a ratio to a baseline in the same run.
//!
//! Arguments name groups of figures to run (all, if none does), or files that a group takes.
//! It prints a line `figure<TAB>ratio` for each figure, then the details.

mod allocators;
mod bare;
mod capi;
mod chart;
mod delay;
mod graphs;
mod measure;
mod ordering;
mod python;
mod report;
mod transfers;
mod wrapper;

use cudamem::{Device, Driver, Stream};
use report::Report;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What each group of figures is given.
struct Bench {
    device: Device,
    /// The arguments that name no group.
    files: Vec<PathBuf>,
    /// The traces with the peers' times, once a group has measured those.
    trials: Option<Vec<allocators::Trial>>,
    report: Report,
}

type Group = fn(&mut Bench) -> Result;

const GROUPS: &[(&str, Group)] = &[
    ("wrapper", wrapper::run),
    ("ordering", ordering::run),
    ("allocators", allocators::run),
    ("transfers", transfers::run),
    ("allocator", allocators::at_scale),
    ("graphs", graphs::run),
    ("capi", capi::run),
    ("python", python::run),
];

fn main() -> ExitCode {
    // `cargo bench` adds `--bench`.
    let arguments = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench");
    let (groups, files): (Vec<_>, Vec<_>) =
        arguments.partition(|argument| GROUPS.iter().any(|(name, _)| name == argument));
    match run(&groups, files.into_iter().map(PathBuf::from).collect()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(groups: &[String], files: Vec<PathBuf>) -> Result {
    if let Some(file) = files.iter().find(|file| !file.is_file()) {
        let names: Vec<_> = GROUPS.iter().map(|(name, _)| *name).collect();
        return Err(format!(
            "{} is no file, and none of the groups {names:?}",
            file.display()
        )
        .into());
    }
    // No figure comes from the simulator.
    let driver = Driver::load()?;
    let mut bench = Bench {
        device: driver.device(0)?,
        files,
        trials: None,
        report: Report::default(),
    };
    bench.report.detail(format!(
        "{}, CUDA {}",
        bench.device.name()?,
        driver.version()
    ));
    let chosen = GROUPS
        .iter()
        .filter(|(name, _)| groups.is_empty() || groups.iter().any(|group| group == name));
    let failures: Vec<String> = chosen
        .filter_map(|(name, group)| {
            group(&mut bench)
                .err()
                .map(|error| format!("{name}: {error}"))
        })
        .collect();
    bench.report.print();
    if failures.is_empty() {
        Ok(())
    } else {
        Err(failures.join("\n").into())
    }
}

/// The checkout, or what the bundle has of it.
fn data_folder() -> PathBuf {
    let data = std::env::var_os("CUDAMEM_BENCH_DATA");
    data.map_or(env!("CARGO_MANIFEST_DIR").into(), PathBuf::from)
}

/// What `command` prints, if it succeeds.
fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed with {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn streams(device: &Device, count: usize) -> cudamem::Result<Vec<Stream>> {
    (0..count).map(|_| device.stream()).collect()
}

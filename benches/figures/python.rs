//! The Python module: a step of graphs, loading a model, and a download.

use crate::capi::{installed, numbers, python};
use crate::graphs::Sample;
use crate::{Bench, Result, output};
use std::path::Path;

pub fn run(bench: &mut Bench) -> Result {
    let (sources, prefix) = installed()?;
    let moved = transfers(bench, &sources, &prefix);
    let mut command = python(&sources.join("examples/gpt2.py"), &prefix)?;
    let [ours, default] = numbers(&output(command.arg("graphs"))?)?;
    let microseconds = (ours * 1e3, default * 1e3);
    (bench.report).figure("torch_graph_step_vs_default", 1.01, microseconds, "µs");
    moved
}

fn transfers(bench: &mut Bench, sources: &Path, prefix: &Path) -> Result {
    // 90 tensors and 4 GB, in tmpfs.
    let sample = Sample::of_layers("/dev/shm".as_ref(), 90, 5426)?;
    let printed = output(python(&sources.join("bench/transfers.py"), prefix)?.arg(&sample.0))?;
    let time_of = |line| {
        let (name, time) = str::split_once(line, '\t')?;
        Some((name, time.parse::<f64>().ok()?))
    };
    let times = Vec::from_iter(printed.lines().filter_map(time_of));
    for (figure, at_most, job) in [
        ("python_load_vs_best_peer", 0.80, "load"),
        ("python_download_vs_default", 0.20, "download"),
    ] {
        let rows = times.iter().filter(|(name, _)| name.starts_with(job));
        let (ours, peers): (Vec<&(&str, f64)>, Vec<_>) =
            rows.partition(|(name, _)| name.contains("cudamem"));
        let best = (peers.iter().map(|row| row.1).reduce(f64::min)).ok_or("no peer ran")?;
        for (name, time) in peers {
            bench.report.detail(format!("  {name}: {time:.1} ms"));
        }
        let case = |&(name, time): &(&str, f64)| (name.to_owned(), (time, best));
        let cases = Vec::from_iter(ours.into_iter().map(case));
        bench.report.worst(figure, at_most, &cases, "ms");
    }
    Ok(())
}

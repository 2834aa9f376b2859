//! The sub-allocator against RMM, PyTorch and the driver's pool. Each extra file is one more trace.

mod alone;
mod memory;
mod peers;
mod replay;
mod streams;
mod workload;

use crate::chart::Chart;
use crate::{Bench, Result, data_folder};
use cudamem::memory::{Block, Buffer};
use peers::{Column, Peers};
use replay::{Holder, Outcome};
use std::ops::Range;
use workload::Workload;

/// Where the workloads stand in their list.
const PAIRS: usize = 0;
const THREADS: usize = 1;
const FIRST_RANDOM: usize = 2;
const FIRST_TRACE: usize = 4;

/// A figure and its target.
const BUFFER_PAIRS: (&str, f64) = ("pairs_buffer_vs_best_peer", 0.33);

pub fn run(bench: &mut Bench) -> Result {
    let data = data_folder();
    let traces = Workload::recorded(&data.join("traces"), &bench.files)?;
    alone::frames(bench)?;
    alone::pinned_cache(bench)?;
    alone::many_live_blocks(bench)?;

    let peers = Peers::build(&data)?;
    let mut workloads = vec![
        Workload::pairs("pairs of 4 KiB", 1, 4096),
        Workload::pairs("pairs on 8 threads", 8, 4096),
        peers.random_workload(4)?,
        peers.random_workload(256)?,
    ];
    workloads.extend(traces);
    let peers = peers.time(&workloads)?;
    bench.trials = Some(Trial::list(&workloads, &peers, FIRST_TRACE));
    let comparison = Comparison {
        peers,
        blocks: ours::<Block>(bench, "sub-allocator", &workloads)?,
        buffers: ours::<Buffer<u8>>(bench, "through Buffer", &workloads)?,
        workloads,
    };
    comparison.report(bench)?;
    comparison.chart().bars().save("allocators.svg")
}

/// The sub-allocator with many streams, in little memory, and waking up.
pub fn at_scale(bench: &mut Bench) -> Result {
    streams::run(bench)?;
    let mut workloads = Workload::recorded(&data_folder().join("traces"), &bench.files)?;
    memory::least(bench, &workloads)?;
    let peers = Peers::build(&data_folder())?;
    workloads.extend([peers.random_workload(4)?, peers.random_workload(256)?]);
    memory::slack(bench, &workloads)?;
    memory::resume(bench)?;

    // Two figures are shared with other groups, which may have measured them.
    if !bench.report.has(BUFFER_PAIRS.0) {
        let pairs = [Workload::pairs("pairs of 4 KiB", 1, 4096)];
        let best = best_of(&peers.time(&pairs)?, PAIRS, TIME).ok_or("no peer could run")?;
        let ours = replay::time::<Buffer<u8>>(&bench.device, &pairs[PAIRS])?.nanoseconds;
        (bench.report).figure(BUFFER_PAIRS.0, BUFFER_PAIRS.1, (ours, best), "ns");
    }
    if !bench.report.has("upload_64m_vs_pinned") {
        crate::transfers::run(bench)?;
    }
    Ok(())
}

/// A trace, for another program to replay.
pub struct Trial {
    pub name: String,
    /// As `peers.cpp` reads them.
    pub steps: String,
    /// The fastest peer's nanoseconds.
    pub best: f64,
}

impl Trial {
    fn list(workloads: &[Workload], peers: &[Column], first: usize) -> Vec<Self> {
        let trial = |row: usize| {
            Some(Self {
                name: workloads[row].name.clone(),
                steps: workloads[row].to_text(),
                best: best_of(peers, row, TIME)?,
            })
        };
        (first..workloads.len()).filter_map(trial).collect()
    }
}

/// The traces. The peers run only if this group has not.
pub fn trials(bench: &mut Bench) -> Result<Vec<Trial>> {
    if let Some(trials) = bench.trials.take() {
        return Ok(trials);
    }
    let data = data_folder();
    let traces = Workload::recorded(&data.join("traces"), &bench.files)?;
    Ok(Trial::list(
        &traces,
        &Peers::build(&data)?.time(&traces)?,
        0,
    ))
}

fn best_of(columns: &[Column], row: usize, measure: Measure) -> Option<f64> {
    let values = (columns.iter()).filter_map(|column| measure(column.outcomes[row]?));
    values.min_by(f64::total_cmp)
}

fn ours<H: Holder>(bench: &Bench, name: &str, workloads: &[Workload]) -> Result<Column> {
    let time = |workload| replay::time::<H>(&bench.device, workload).map(Some);
    Ok(Column {
        name: name.into(),
        outcomes: workloads.iter().map(time).collect::<Result<_>>()?,
    })
}

/// What to compare about an outcome.
type Measure = fn(Outcome) -> Option<f64>;
const TIME: Measure = |outcome| Some(outcome.nanoseconds);
const HELD: Measure = |outcome| Some(outcome.held? as f64 / f64::from(1 << 20));

struct Comparison {
    workloads: Vec<Workload>,
    blocks: Column,
    buffers: Column,
    peers: Vec<Column>,
}

impl Comparison {
    fn best_peer(&self, row: usize, measure: Measure) -> Option<f64> {
        best_of(&self.peers, row, measure)
    }

    /// Our value and the best peer's, on the workload among `rows` where their ratio is worst.
    fn worst(&self, ours: &Column, rows: Range<usize>, measure: Measure) -> Result<(f64, f64)> {
        let both =
            |row: usize| Some((measure(ours.outcomes[row]?)?, self.best_peer(row, measure)?));
        let worst = rows
            .filter_map(both)
            .max_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
        Ok(worst.ok_or("no peer could run the workloads")?)
    }

    fn report(&self, Bench { report, .. }: &mut Bench) -> Result {
        let (blocks, buffers, end) = (&self.blocks, &self.buffers, self.workloads.len());
        for (name, at_most, ours, rows) in [
            ("traces_vs_best_peer", 0.20, blocks, FIRST_RANDOM..end),
            (
                "traces_buffer_vs_best_peer",
                0.33,
                buffers,
                FIRST_RANDOM..end,
            ),
            ("pairs_vs_best_peer", 0.33, blocks, PAIRS..PAIRS + 1),
            (BUFFER_PAIRS.0, BUFFER_PAIRS.1, buffers, PAIRS..PAIRS + 1),
            ("threads_vs_best_peer", 0.05, blocks, THREADS..THREADS + 1),
        ] {
            report.figure(name, at_most, self.worst(ours, rows, TIME)?, "ns");
        }
        let held = self.worst(blocks, FIRST_TRACE..end, HELD)?;
        report.figure("held_vs_best_peer", 1.01, held, "MiB");

        report.detail("\nNanoseconds per allocate and free:\n");
        report.detail(self.table(&[blocks, buffers], 0, |_, outcome| {
            Some(format!("{:.0}", outcome.nanoseconds))
        }));
        report.detail("Memory held, over the peak in use:\n");
        report.detail(self.table(&[blocks], FIRST_RANDOM, |workload, outcome| {
            Some(format!(
                "{:.3}",
                outcome.held? as f64 / workload.peak_bytes as f64
            ))
        }));
        Ok(())
    }

    /// A Markdown table from the workload `first` on, without the allocators that have no cell.
    fn table(
        &self,
        ours: &[&Column],
        first: usize,
        cell: impl Fn(&Workload, Outcome) -> Option<String>,
    ) -> String {
        let rows = || first..self.workloads.len();
        let cell = |column: &Column, row: usize| cell(&self.workloads[row], column.outcomes[row]?);
        let mut columns: Vec<_> = ours.iter().copied().chain(&self.peers).collect();
        columns.retain(|column| rows().any(|row| cell(column, row).is_some()));
        let line = |start: &str, text: &dyn Fn(&Column) -> String| {
            let padded = |column: &&Column| format!(" {:>1$} |", text(column), column.name.len());
            format!(
                "| {start:<20} |{}\n",
                columns.iter().map(padded).collect::<String>()
            )
        };
        let mut table = line("workload", &|column| column.name.clone());
        table += &line("---", &|_| "---:".into());
        for row in rows() {
            let text = |column: &Column| cell(column, row).unwrap_or("failed".into());
            table += &line(&self.workloads[row].name, &text);
        }
        table
    }

    /// The threads are left out: the peers' bar would dwarf all others.
    fn chart(&self) -> Chart {
        let rows = || (0..self.workloads.len()).filter(|&row| row != THREADS);
        let labels = rows().map(|row| &self.workloads[row].name);
        let mut chart = Chart::new("Nanoseconds per allocate and free; lower is better", labels);
        for ours in [&self.blocks, &self.buffers] {
            let times = rows().map(|row| ours.outcomes[row].and_then(TIME).unwrap_or(0.0));
            chart = chart.series(&ours.name, times);
        }
        let best = rows().map(|row| self.best_peer(row, TIME).unwrap_or(0.0));
        chart.series("the fastest of RMM, PyTorch and the driver's pool", best)
    }
}

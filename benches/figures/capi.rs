//! The C library: alone on the traces, under `thrust::sort`, and under PyTorch.

use crate::allocators::{self, Trial};
use crate::{Bench, Result, data_folder, output};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The folder of the C library's sources, and the prefix that it is installed in.
pub fn installed() -> Result<(PathBuf, PathBuf)> {
    let data = data_folder();
    let (sources, prefix) = (data.join("capi"), data.join("target/capi"));
    // The bundle has the installed library, and a checkout has the means to install it.
    if sources.join("install").exists() {
        output(Command::new(sources.join("install")).arg(&prefix))?;
    }
    Ok((sources, prefix))
}

/// Runs `script` with the module from `prefix`, and with the loaders that are its peers.
pub fn python(script: &Path, prefix: &Path) -> Result<Command> {
    let inherited = std::env::var_os("PYTHONPATH");
    let ours = [
        prefix.join("share/cudamem/python"),
        data_folder().join("target/loaders"),
    ];
    let paths = (ours.into_iter()).chain(inherited.iter().flat_map(std::env::split_paths));
    let mut command = Command::new("python3");
    command
        .arg(script)
        .env("PYTHONPATH", std::env::join_paths(paths)?);
    Ok(command)
}

pub fn run(bench: &mut Bench) -> Result {
    let (sources, prefix) = installed()?;
    let compile = |source: &str| {
        let program = prefix.join(source).with_extension("");
        let mut command = Command::new(sources.join("compile"));
        command.args([&prefix, &sources.join("bench").join(source), &program]);
        let compiled = output(&mut command).map_err(|error| error.to_string());
        compiled.map(|_| program)
    };
    // The training step is bound by the GPU, so the compiler can run beside it.
    let (trained, sort, replay) = std::thread::scope(|scope| {
        let compiling = scope.spawn(|| (compile("sort.cu"), compile("replay.c")));
        let trained = torch_step(bench, &sources, &prefix);
        let (sort, replay) = compiling.join().expect("compiling does not panic");
        (trained, sort, replay)
    });
    let sorted = (|| thrust_sort(bench, &sort?))();
    traces(bench, &replay?, &prefix).and(sorted).and(trained)
}

fn torch_step(bench: &mut Bench, sources: &Path, prefix: &Path) -> Result {
    let mut command = python(&sources.join("examples/gpt2.py"), prefix)?;
    let [ours, default] = numbers(&output(command.arg("time"))?)?;
    (bench.report).figure("torch_step_vs_default", 1.01, (ours, default), "ms");
    Ok(())
}

fn thrust_sort(bench: &mut Bench, program: &Path) -> Result {
    let [ours, default] = numbers(&output(&mut Command::new(program))?)?;
    (bench.report).figure("thrust_sort_vs_default", 0.70, (ours, default), "µs");
    Ok(())
}

fn traces(bench: &mut Bench, program: &Path, folder: &Path) -> Result {
    let trials = allocators::trials(bench)?;
    let save = |(number, trial): (usize, &Trial)| {
        let file = folder.join(format!("workload-{number}"));
        std::fs::write(&file, &trial.steps).map(|()| file)
    };
    let files = trials.iter().enumerate().map(save);
    let files: Vec<PathBuf> = files.collect::<std::io::Result<_>>()?;
    let printed = output(Command::new(program).args(files))?;

    let mut pairs = Vec::new();
    let mut table = "\nNanoseconds per allocate and free from C:\n\n\
         | trace | created stream | lasting stream | legacy stream | fastest peer |\n\
         | --- | ---: | ---: | ---: | ---: |\n"
        .to_owned();
    for (Trial { name, best, .. }, line) in trials.iter().zip(printed.lines()) {
        let [created, lasting, legacy] = numbers(line)?;
        table += &format!("| {name} | {created:.0} | {lasting:.0} | {legacy:.0} | {best:.0} |\n");
        pairs.push((created, *best));
    }
    let worst = (pairs.into_iter()).max_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    (bench.report).figure(
        "capi_vs_best_peer",
        0.33,
        worst.ok_or("no trace ran")?,
        "ns",
    );
    bench.report.detail(table);
    Ok(())
}

pub fn numbers<const N: usize>(line: &str) -> Result<[f64; N]> {
    let fields = line.split_whitespace().map(|field| field.parse().ok());
    let numbers = fields.collect::<Option<Vec<_>>>();
    let numbers = numbers.and_then(|numbers| numbers.try_into().ok());
    numbers.ok_or_else(|| format!("expected {N} numbers, not {line:?}").into())
}

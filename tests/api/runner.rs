//! Runs one example on the simulator, and collects what it did.

use crate::project::{Project, Scratch, ensure};
use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// Inputs for the examples whose own are too large to run hundreds of times.
const SMALL_INPUTS: [(&str, &str); 2] = [
    ("replay", "tests/allocators/fixtures/version_1.trace"),
    ("transfer_file", "traces/llama_generate.trace"),
];

pub struct Run {
    command: Command,
    name: String,
}

pub struct Outcome {
    /// The example and its settings.
    pub name: String,
    /// None after a signal or a hang.
    pub code: Option<i32>,
    pub output: String,
    pub errors: String,
    log: String,
    report: String,
}

impl Run {
    /// The example as a user runs it, on the machine that `profile` names.
    pub fn plain(project: &Project, example: &str, profile: &str) -> Self {
        let program = project.built().examples.get(example);
        let mut command = Command::new(program.unwrap_or_else(|| panic!("no example {example}")));
        let inherited = std::env::vars_os().map(|(name, _)| name);
        for name in inherited.filter(|name| name.to_string_lossy().starts_with("CUDAMEM_")) {
            command.env_remove(name);
        }
        command
            .env("CUDAMEM_DRIVER", "sim")
            .env("RUST_BACKTRACE", "0");
        let name = example.to_owned();
        Self { command, name }.with("CUDAMEM_SIM_PROFILE", profile)
    }

    /// As `plain`, but with a small input.
    pub fn short(project: &Project, example: &str, profile: &str) -> Self {
        let mut run = Self::plain(project, example, profile);
        if let Some((_, input)) = SMALL_INPUTS.iter().find(|input| input.0 == example) {
            run.command.arg(project.root.join(input));
            run.name = format!("{} (on {input})", run.name);
        }
        run
    }

    pub fn arguments(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self.name += &format!(" {}", arguments.join(" "));
        self
    }

    pub fn with(mut self, variable: &str, value: &str) -> Self {
        self.command.env(variable, value);
        self.name += &format!(" {variable}={value}");
        self
    }

    pub fn finish(mut self) -> Outcome {
        let scratch = Scratch::new();
        let create = |name| std::fs::File::create(scratch.0.join(name)).unwrap();
        let mut process = (self.command.stdin(Stdio::null()))
            .stdout(create("output"))
            .stderr(create("errors"))
            .env("CUDAMEM_SIM_LOG", scratch.0.join("log"))
            .env("CUDAMEM_SIM_REPORT", scratch.0.join("report"))
            .spawn()
            .unwrap();
        let (id, (ended, end)) = (process.id(), mpsc::channel());
        std::thread::spawn(move || ended.send(process.wait().unwrap()));
        let status = end.recv_timeout(PATIENCE).unwrap_or_else(|_| {
            self.name += " (hung)";
            // SAFETY: the call takes no pointer, and the process is our child and still runs.
            unsafe { libc::kill(id as _, libc::SIGKILL) };
            end.recv().unwrap()
        });
        let read = |name| std::fs::read_to_string(scratch.0.join(name)).unwrap_or_default();
        Outcome {
            name: self.name,
            code: status.code(),
            output: read("output"),
            errors: read("errors"),
            log: read("log"),
            report: read("report"),
        }
    }
}

impl Outcome {
    pub fn called(&self, call: &str) -> bool {
        self.log.lines().any(|line| line == call)
    }

    /// What the example said was missing, if it did not run.
    pub fn skipped_for(&self) -> Option<&str> {
        let mut lines = self.output.lines();
        lines.find_map(|line| line.strip_prefix("skipped, no "))
    }

    /// How often each function was called, in each process. The example itself ends last.
    pub fn counts(&self) -> Vec<BTreeMap<&str, u64>> {
        let processes = self.report.split_terminator("\nend\n").map(|report| {
            let calls = report.lines().filter_map(|line| {
                let (name, count) = line.strip_prefix("calls ")?.split_once(' ')?;
                Some((name, count.parse().unwrap()))
            });
            calls.collect()
        });
        processes.collect()
    }

    /// Takes the lines that begin with `start` out of the simulator's report.
    pub fn excuse(&mut self, start: &str) {
        let kept = self.report.split_inclusive('\n');
        self.report = kept.filter(|line| !line.starts_with(start)).collect();
    }

    /// Checks that the simulator reported nothing of this sort: `fault` or `leak`.
    pub fn has_no(&self, sort: &str) -> Result<(), String> {
        let name = &self.name;
        ensure!(
            !self.report.is_empty(),
            "{name}: no report; {}",
            self.errors
        );
        let found = Vec::from_iter(self.report.lines().filter(|line| line.starts_with(sort)));
        ensure!(found.is_empty(), "{name}: {}", found.join("; "));
        Ok(())
    }

    pub fn is_clean_success(&self) -> Result<(), String> {
        let Self {
            name, code, errors, ..
        } = self;
        ensure!(*code == Some(0), "{name}: exit code {code:?}; {errors}");
        self.has_no("fault").and(self.has_no("leak"))
    }
}

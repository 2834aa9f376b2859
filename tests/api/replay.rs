//! The flags of the example `replay`.

use crate::project::{Project, Scratch, in_project};
use crate::runner::{Outcome, Run};

/// Leaves a hole of 64 MiB between two live blocks, and then asks for 96.
const FRAGMENTING: &str = "1 33554432\n2 67108864\n3 33554432\n2 0\n4 100663296\n";

fn replay(project: &Project, trace: &str, flags: &[&str]) -> Outcome {
    let scratch = Scratch::new();
    let file = scratch.0.join("trace");
    std::fs::write(&file, trace).unwrap();
    let run = Run::plain(project, "replay", "default");
    (run.arguments(&[file.to_str().unwrap()]).arguments(flags)).finish()
}

#[track_caller]
fn last_figure(outcome: &Outcome, name: &str) -> f64 {
    outcome.is_clean_success().unwrap();
    let line = outcome.output.lines().last().unwrap();
    line.strip_prefix(name).expect(line).trim().parse().unwrap()
}

#[test]
fn a_slack_or_a_limit_closes_a_hole_that_the_default_keeps() {
    in_project(|project| {
        let figure = |flags, name| last_figure(&replay(project, FRAGMENTING, flags), name);
        assert!(figure(&[], "held/peak") >= 1.4);
        assert!(figure(&["--slack", "0.05"], "held/peak") <= 1.05);
        assert!(figure(&["--least-limit"], "least-limit/peak") <= 1.05);
    });
}

#[test]
fn a_trace_smaller_than_a_page_has_a_least_limit_too() {
    in_project(|project| {
        let outcome = replay(project, "1 1024\n", &["--least-limit", "--slack", "0"]);
        assert_eq!(last_figure(&outcome, "least-limit/peak"), 1.0);
    });
}

#[test]
fn a_bad_slack_is_refused_by_name() {
    in_project(|project| {
        let bad = ["-0.1", "5%", "0,05", "NaN", "inf", ""].map(|text| vec!["--slack", text]);
        for flags in bad.into_iter().chain([vec!["--slack"]]) {
            let outcome = replay(project, FRAGMENTING, &flags);
            assert_eq!(outcome.code, Some(1), "{flags:?}");
            assert!(outcome.errors.contains("--slack needs a fraction"));
        }
    });
}

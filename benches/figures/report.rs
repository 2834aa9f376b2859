//! Collects figures, so that they can be printed before the details.

use std::fmt::Display;

#[derive(Default)]
pub struct Report {
    figures: Vec<String>,
    details: Vec<String>,
}

impl Report {
    /// Adds the figure `ours / baseline`, whose target is `at_most`. Both values are in `unit`.
    pub fn figure(&mut self, name: &str, at_most: f64, (ours, baseline): (f64, f64), unit: &str) {
        let ratio = ours / baseline;
        let digits = if ratio < 0.01 { 6 } else { 3 };
        self.figures.push(format!("{name}\t{ratio:.digits$}"));
        let verdict = if ratio <= at_most { "met" } else { "MISSED" };
        self.detail(format!(
            "{name}: {ours:.1} against {baseline:.1} {unit}; target {at_most}, {verdict}"
        ));
    }

    /// Adds the worst of several cases of one figure, and each of them as a detail.
    pub fn worst(&mut self, name: &str, at_most: f64, cases: &[(String, (f64, f64))], unit: &str) {
        for (case, (ours, baseline)) in cases {
            let ratio = ours / baseline;
            self.detail(format!(
                "  {name}, {case}: {ours:.1} against {baseline:.1} {unit}, {ratio:.3}"
            ));
        }
        let pairs = cases.iter().map(|&(_, pair)| pair);
        if let Some(worst) = pairs.max_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1))) {
            self.figure(name, at_most, worst, unit);
        }
    }

    /// Adds a ratio that has no target.
    pub fn aside(&mut self, what: &str, (ours, baseline): (f64, f64), unit: &str) {
        let ratio = ours / baseline;
        self.detail(format!(
            "  {what}: {ours:.1} against {baseline:.1} {unit}, {ratio:.3}"
        ));
    }

    pub fn has(&self, name: &str) -> bool {
        (self.figures.iter()).any(|line| line.split('\t').next() == Some(name))
    }

    pub fn detail(&mut self, line: impl Display) {
        self.details.push(line.to_string());
    }

    pub fn print(&self) {
        println!("{}\n\n{}", self.figures.join("\n"), self.details.join("\n"));
    }
}

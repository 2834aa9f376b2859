//! Reads the rows of `docs/api.md`, and the inventory of calls that they must cover.

use crate::project::Project;
use cudamem::Version;

pub struct Row {
    pub call: String,
    pub item: String,
    pub example: String,
    pub version: Version,
    pub run_on: String,
}

pub fn rows(project: &Project) -> Vec<Row> {
    let page = project.read("docs/api.md");
    let lines = page.lines().filter(|line| line.starts_with("| `cu"));
    lines
        .map(|line| parse(line).unwrap_or_else(|| panic!("a malformed row: {line}")))
        .collect()
}

fn parse(line: &str) -> Option<Row> {
    let cells = line.split('|').map(|cell| cell.trim_matches([' ', '`']));
    let ["", call, item, link, version, run_on, ""] = Vec::from_iter(cells)[..] else {
        return None;
    };
    let (example, target) = link.strip_prefix('[')?.split_once(']')?;
    let (major, minor) = version.split_once('.')?;
    (target == format!("(../examples/{example}.rs)")).then_some(Row {
        call: call.into(),
        item: item.into(),
        example: example.into(),
        version: Version::new(major.parse().ok()?, minor.parse().ok()?),
        run_on: run_on.into(),
    })
}

/// Each call, with the version of CUDA in which it appeared.
pub fn inventory() -> Vec<(&'static str, Version)> {
    let entry = |line: &'static str| {
        let fields = Vec::from_iter(line.split(['\t', ',']));
        let first: u32 = fields[4].parse().unwrap();
        (fields[0], Version::new(first / 1000, first % 1000 / 10))
    };
    let lines = include_str!("inventory.tsv").lines().skip(1);
    lines.map(entry).collect()
}

/// Whether the call is no memory call, and so shares an example with the others of its job.
pub fn serves_a_job(call: &str) -> bool {
    let mut lines = include_str!("inventory.tsv")
        .lines()
        .map(|line| Vec::from_iter(line.split('\t')));
    lines.any(|fields| fields[0] == call && fields[3] == "job")
}

//! The Rust items that the table names.

use crate::project::{Project, Scratch, check_all, ensure, in_project, tool};
use crate::table::{Row, rows};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Has rustdoc resolve each path from outside the crate.
pub fn assert_public(project: &Project, paths: impl IntoIterator<Item = String>) {
    let (scratch, library) = (Scratch::new(), &project.built().library);
    let links = paths.into_iter().map(|path| format!("//! [`{path}`]\n"));
    let source = String::from_iter(links) + "use cudamem::{memory::*, *};";
    std::fs::write(scratch.0.join("items.rs"), source).unwrap();
    let folder = library.parent().unwrap().display();
    let output = Command::new(tool("rustdoc"))
        .current_dir(&scratch.0)
        .args(["items.rs", "--edition=2024", "--crate-type=lib"])
        .arg("--deny=rustdoc::broken_intra_doc_links")
        .arg(format!("--extern=cudamem={}", library.display()))
        .args([format!("-L{folder}"), format!("-L{folder}/deps")])
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
}

fn sources(project: &Project, folder: &Path) -> Vec<(PathBuf, String)> {
    let entries = std::fs::read_dir(folder).unwrap();
    let files = entries.flat_map(|entry| match entry.unwrap().path() {
        path if path.is_dir() => sources(project, &path),
        path => vec![(path.clone(), project.read(path))],
    });
    files.collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    parts.filter(|word| !word.is_empty())
}

/// Whether the first function in `text` is `name`.
fn leads_to(text: &str, name: &str) -> bool {
    words(text).skip_while(|&word| word != "fn").nth(1) == Some(name)
}

fn has_alias(sources: &[(PathBuf, String)], row: &Row) -> bool {
    let mut segments = row.item.rsplit("::");
    let (name, parent) = (segments.next().unwrap(), segments.next().unwrap());
    let (literal, is_method) = (
        format!("{:?}", row.call),
        parent.starts_with(char::is_uppercase),
    );
    let opens_parent =
        |line: &str| line.starts_with("impl") && words(line).any(|word| word == parent);
    sources.iter().any(|(path, text)| {
        // A macro of this module may write the alias, from an argument or into several types.
        let in_macro = |alias: &str| {
            let siblings = sources
                .iter()
                .filter(|other| other.0.parent() == path.parent());
            let mut macros = siblings.flat_map(|other| other.1.split("macro_rules!").skip(1));
            words(text).any(|word| word == parent)
                && macros.any(|body| body.split(alias).skip(1).any(|rest| leads_to(rest, name)))
        };
        text.match_indices(&literal).any(|(at, _)| {
            let (before, after) = text.split_at(at);
            if !before.ends_with("alias = ") {
                return in_macro("alias = $");
            }
            let block = before
                .lines()
                .rfind(|line| line.starts_with("impl") || *line == "}");
            let in_parent = match block.filter(|&line| line != "}") {
                Some(line) => opens_parent(line),
                None => {
                    !is_method
                        && path
                            .iter()
                            .any(|part| Path::new(part).file_stem().unwrap_or(part) == parent)
                }
            };
            (in_parent && leads_to(after, name)) || in_macro(&format!("alias = {literal}"))
        })
    })
}

#[test]
fn each_item_is_public() {
    in_project(|project| {
        assert_public(
            project,
            rows(project).into_iter().map(|row| row.item + "()"),
        );
    });
}

#[test]
fn each_item_has_its_call_as_an_alias() {
    in_project(|project| {
        let folders = ["memory", "device", "context", "launch", "stream"]
            .map(|folder| project.root.join("src").join(folder));
        let sources = folders.map(|folder| sources(project, &folder)).concat();
        check_all(rows(project), |row| {
            ensure!(
                has_alias(&sources, &row),
                "{} lacks the alias {}",
                row.item,
                row.call
            );
            Ok(())
        });
    });
}

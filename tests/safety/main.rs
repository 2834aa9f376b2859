//! Attempts to break the crate's guarantees from safe code.

#[path = "../support/mod.rs"]
mod support;

mod aliasing;
mod claims;
mod contracts;
mod extents;
mod failures;
mod loggers;
mod losses;
mod misuse;
mod panics;
mod parsers;

/// The crate's folder, if Cargo runs this test. A bundled one has neither, and is skipped.
fn in_source_tree() -> Option<std::path::PathBuf> {
    let root = std::env::var_os("CARGO_MANIFEST_DIR");
    if root.is_none() {
        support::skip("it needs the source tree, and Cargo");
    }
    root.map(Into::into)
}

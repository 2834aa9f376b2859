//! Keeps `docs/api.md` true, and runs every example: on each kind of machine, and with failing calls.
#![cfg(all(target_os = "linux", feature = "sim"))]

#[path = "../support/mod.rs"]
mod support;

mod examples;
mod failures;
mod items;
mod migrating;
mod project;
mod replay;
mod rows;
mod runner;
mod safetensors;
mod table;

//! Choosing and opening the driver, with stand-ins for `libcuda` on the library path.

use crate::support::{rerun, skip};
use cudamem::Driver;
use std::path::Path;
use std::process::Command;

/// What `Driver::from_env` gives in a new process. That process prints it, and gets `None`.
fn outcome(choice: &str, library_path: Option<&Path>) -> Option<String> {
    let output = rerun(|command| {
        command
            .env("CUDAMEM_DRIVER", choice)
            .env_remove("CUDAMEM_SIM_PROFILE");
        command.envs(library_path.map(|path| ("LD_LIBRARY_PATH", path)))
    });
    let Some(output) = output else {
        println!("{:?}", Driver::from_env());
        return None;
    };
    Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

/// As `outcome`, with a library that `make` writes. False from `make` skips the test.
fn outcome_with(choice: &str, make: impl FnOnce(&Path) -> bool) -> Option<String> {
    let name = format!(
        "cudamem-{}-{:?}",
        std::process::id(),
        std::thread::current().id()
    );
    let folder = std::env::temp_dir().join(name);
    std::fs::create_dir_all(&folder).unwrap();
    let outcome = make(&folder.join("libcuda.so.1")).then(|| outcome(choice, Some(&folder)));
    std::fs::remove_dir_all(folder).unwrap();
    outcome.flatten()
}

/// Builds a library from C, with the compiler that Rust links through.
fn compiled(source: &str) -> impl FnOnce(&Path) -> bool {
    move |library| {
        let file = library.with_file_name("driver.c");
        std::fs::write(&file, source).unwrap();
        let built = Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .args([library, &file])
            .status();
        built
            .map(|status| assert!(status.success()))
            .map_err(|_| skip("building a stand-in driver needs `cc`"))
            .is_ok()
    }
}

#[track_caller]
fn mentions(outcome: Option<String>, words: &[&str]) {
    assert!(
        outcome
            .as_ref()
            .is_none_or(|text| words.iter().all(|word| text.contains(word))),
        "{outcome:?}"
    );
}

#[test]
fn a_damaged_library_is_an_error_and_no_reason_to_simulate() {
    let damaged = |library: &Path| std::fs::write(library, b"\x7fELF, but no more").is_ok();
    mentions(
        outcome_with("", damaged),
        &["Err(BrokenDriver", "reinstall"],
    );
}

#[test]
fn a_stub_library_is_named_as_one() {
    mentions(
        outcome_with("", compiled("int cuInit(unsigned flags) { return 34; }")),
        &["Err(BrokenDriver", "stub"],
    );
}

#[test]
fn a_library_without_the_drivers_functions_is_broken() {
    mentions(
        outcome_with("", compiled("int nothing;")),
        &["Err(BrokenDriver", "has no cuInit"],
    );
}

#[test]
fn without_a_gpu_the_simulator_steps_in_and_says_so_unless_cuda_is_forced() {
    const NO_DEVICE: &str = "int cuInit(unsigned flags) { return 100; }";
    mentions(
        outcome_with("", compiled(NO_DEVICE)),
        &["simulated: true", "running on the simulator"],
    );
    mentions(
        outcome_with("cuda", compiled(NO_DEVICE)),
        &["Err(NoDevice", "nvidia-smi"],
    );
}

#[test]
fn without_a_driver_loading_says_what_to_install() {
    // SAFETY: if the library is there, it is the driver.
    if unsafe { libloading::Library::new("libcuda.so.1") }.is_ok() {
        return skip("this machine has a driver");
    }
    mentions(
        outcome("cuda", None),
        &["Err(NoDriver", "install the NVIDIA driver"],
    );
}

#[test]
fn the_environment_chooses_the_driver() {
    mentions(outcome("sim", None), &["simulated: true"]);
    mentions(
        outcome("gpu", None),
        &["Err(InvalidArgument", "`cuda` or `sim`"],
    );
}

//! Tests that need a process of their own.

use std::process::{Command, Output};

const IS_CHILD: &str = "CUDAMEM_TEST_CHILD";

/// Runs the current test again, alone in a new process. In that process it returns `None`.
pub fn rerun(prepare: impl FnOnce(&mut Command) -> &mut Command) -> Option<Output> {
    if std::env::var_os(IS_CHILD).is_some() {
        return None;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([
        "--exact",
        "--nocapture",
        std::thread::current().name().unwrap(),
    ]);
    Some(prepare(command.env(IS_CHILD, "1")).output().unwrap())
}

/// Runs `test` alone in a new process, which it may change. The calling test must do nothing else.
pub fn in_own_process(test: impl FnOnce()) {
    let Some(output) = rerun(|command| command) else {
        return test();
    };
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    if let Some((_, reason)) =
        (errors.lines()).find_map(|line| line.strip_prefix("skipped ")?.split_once(": "))
    {
        super::skip(reason);
    }
}

/// A figure of `/proc/self/status`, in bytes.
#[cfg(target_os = "linux")]
pub fn process_bytes(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    let kibibytes = line.and_then(|line| line.split_whitespace().next()?.parse::<usize>().ok());
    kibibytes.unwrap() << 10
}

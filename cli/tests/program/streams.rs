//! Outputs whose reader has gone, as after `| head`.

use std::process::{Command, Stdio};

fn closed() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

fn status(arguments: &str, stdout: Stdio, stderr: Stdio) -> Option<i32> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    // With no driver, the runtime has a remark of its own for standard error.
    command.env("TILEWRIGHT_DEVICE", "auto").env("VK_DRIVER_FILES", "absent");
    command.args(arguments.split(' ')).current_dir("tests/files").stdout(stdout).stderr(stderr).status().unwrap().code()
}

#[test]
fn a_closed_standard_error_changes_no_status() {
    for (arguments, expected) in
        [("run --json results.json", 0), ("run --json faults.txt", 1), ("run --list cut.txt", 2), ("run absent", 2)]
    {
        assert_eq!(status(arguments, Stdio::null(), closed()), Some(expected), "{arguments}");
    }
}

#[test]
fn a_closed_standard_output_hides_no_failure() {
    for (arguments, expected) in [
        ("ops", 0),
        ("run --list results.json", 0),
        ("run --json faults.txt", 1),
        ("run --list cut.txt", 2),
        ("run results.json cut.txt", 2),
        ("run results.json faults.txt", 141),
    ] {
        assert_eq!(status(arguments, closed(), Stdio::null()), Some(expected), "{arguments}");
    }
}

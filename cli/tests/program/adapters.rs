//! Choosing a GPU, and what the program says of it.

use super::Run;
use serde_json::json;

#[test]
fn a_check_gives_each_case_a_verdict() {
    let run = Run::new("run --check --json net_training.txt");
    assert_eq!((run.status, run.column("check")), (0, json!(["agrees", "agrees", "agrees"])), "{}", run.stderr);
    assert!(run.stderr.contains("3 agree with the interpreter, 0 failed, 0 not checked"), "{}", run.stderr);
    assert_eq!(Run::new("run --check faults.txt").status, 1);
}

#[test]
fn an_adapter_that_is_not_there_is_an_error() {
    let auto = ("TILEWRIGHT_DEVICE", "auto");
    for run in [
        Run::new("run --adapter no-such-gpu"),
        Run::with(&[auto, ("TILEWRIGHT_ADAPTER", "no-such-gpu")], "run"),
        Run::with(&[auto, ("WGPU_ADAPTER_NAME", "no-such-gpu")], "run"),
    ] {
        assert!(run.status == 1 && run.stderr.contains("\"no-such-gpu\" names no adapter"), "{}", run.stderr);
    }
}

/// With narrow vectors it lists matrix fragments, and refuses to open with them.
#[test]
#[ignore = "needs lavapipe"]
fn a_driver_opens_without_the_feature_that_it_refuses() {
    let narrow = [("LP_NATIVE_VECTOR_WIDTH", "128"), ("TILEWRIGHT_PORTABLE", "0")];
    let run = Run::with(&narrow, "run --check --adapter LLVMpipe net_training.txt");
    assert_eq!((run.status, &*run.stderr), (0, ""));
    let listed = Run::with(&narrow, "devices").stdout;
    assert!(listed.contains("matrix fragments: the driver does not offer it"), "{listed}");
}

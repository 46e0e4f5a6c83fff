//! The program, as a user runs it.

#[path = "program/adapters.rs"]
mod adapters;
#[path = "program/speed.rs"]
mod speed;
#[path = "program/streams.rs"]
mod streams;

use serde_json::{Value, json};
use std::process::Command;

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    fn new(arguments: &str) -> Self {
        Self::with(&[], arguments)
    }

    fn with(variables: &[(&str, &str)], arguments: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
        let output = command
            .envs(variables.iter().copied())
            .args(arguments.split(' '))
            .current_dir("tests/files")
            .output()
            .unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), stdout, stderr }
    }

    fn rows(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn column(&self, key: &str) -> Value {
        self.rows().iter().map(|row| row[key].clone()).collect()
    }
}

/// What a row's rate and time say was done.
fn work(row: &Value, rate: &str) -> f64 {
    (row[rate].as_f64().unwrap_or_else(|| panic!("{row}")) * row["us"].as_f64().unwrap() * 1e3).round()
}

#[test]
fn a_list_names_the_rows_of_each_file() {
    let run = Run::new("run --list --json net_training.txt bench.json");
    assert_eq!((run.status, run.column("name")), (0, json!(["net", "net", "net", "plain", "grouped"])));
    assert_eq!(run.column("line"), json!([2, 3, 5, 4, 21]));
    assert_eq!(Run::new("run --list bench.json").stdout, "onnx.Conv  plain\nonnx.Conv  grouped\n");
}

#[test]
fn filters_choose_rows_and_skips_are_counted() {
    assert_eq!(Run::new("run --list --json bench.json --preset other").column("name"), json!(["grouped"]));
    assert_eq!(Run::new("run --list --json net_training.txt --only _to_copy|stride").column("line"), json!([3, 5]));
    let run = Run::new("run --list --json net_training.txt --max-mb 0.001");
    assert_eq!((run.column("line"), &*run.stderr), (json!([3, 5]), "skipped by --max-mb: 1\n"));
}

#[test]
fn a_bad_command_or_file_is_status_2() {
    for (arguments, expected) in [
        ("run absent.txt", "absent.txt: "),
        ("run ../../Cargo.toml", "holds no case"),
        ("run --only (", "--only"),
        ("run --only nothing-is-called-this", "no case matches"),
        ("run bench.json --preset huge", "there are other, small"),
        ("run --max-mb NaN", "--max-mb"),
    ] {
        let run = Run::new(arguments);
        assert!(
            run.status == 2 && run.stdout.is_empty() && run.stderr.contains(expected),
            "{arguments}: {}",
            run.stderr
        );
    }
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    assert!(Run::new("run --list faults.txt").stdout.contains(r#"Zoo/\u{1b}[2J"x""#));
    assert_eq!(Run::new("run --list --json faults.txt").rows()[0]["name"], "Zoo/\u{1b}[2J\"x\"");
}

#[test]
fn the_interpreter_is_always_among_the_devices() {
    let run = Run::new("devices");
    assert!(run.status == 0 && run.stdout.contains("interpreter (built in)\n  f16"), "{}", run.stdout);
}

#[test]
fn every_operator_is_listed() {
    let run = Run::new("ops");
    assert_eq!(run.stdout.lines().count(), tilewright::ops::operators().len());
    assert!(run.stdout.lines().any(|line| line.starts_with("aten.add.Tensor ") && line.contains("alpha=1")));
}

#[test]
fn a_trace_ends_with_its_step_time() {
    let run = Run::new("run --json net_training.txt");
    let rows = run.rows();
    assert_eq!((run.status, work(&rows[0], "gflops"), work(&rows[0], "gbps")), (0, 1024.0, 8320.0));
    let us: f64 = rows.iter().map(|row| row["us"].as_f64().unwrap() * row["count"].as_f64().unwrap()).sum();
    assert!(run.stderr.contains(&format!("net: step time {:.3} ms\n", us / 1e3)), "{}", run.stderr);
}

#[test]
fn a_failing_case_does_not_stop_the_rest() {
    let run = Run::new("run --json faults.txt");
    let rows = run.rows();
    let errors = ["no such operator", "aten.add.Tensor: ", "more than the limit of 2147483647 elements"];
    for (row, expected) in rows.iter().zip(errors) {
        assert!(row["error"].as_str().unwrap().contains(expected), "{row}");
    }
    assert_eq!((run.status, work(&rows[3], "gflops")), (1, 4.0));
}

#[test]
fn a_cut_row_is_status_2_and_the_rest_run() {
    let run = Run::new("run --json cut.txt");
    assert!(run.status == 2 && run.stderr.contains("cut.txt: line 1: the row is cut off"), "{}", run.stderr);
    assert_eq!(work(&run.rows()[1], "gflops"), 4.0);
}

#[test]
fn a_table_runs_but_for_its_bad_row() {
    for (file, line) in [("table.csv", 4), ("pyarrow.parquet", 3)] {
        let run = Run::new(&format!("run --json {file}"));
        let cause = format!("{file}: line {line}: the row has no arguments");
        assert!(run.status == 2 && run.stderr.contains(&cause), "{}", run.stderr);
        assert_eq!([0, 1, 3].map(|row| work(&run.rows()[row], "gflops")), [32.0, 4.0, 3.0]);
    }
}

#[test]
fn the_results_of_backendbench_run() {
    let run = Run::new("run --json results.json");
    assert_eq!((run.status, run.column("op")), (0, json!(["aten.new_ones.default", "aten.mul.Tensor"])));
    assert_eq!([0, 1].map(|row| work(&run.rows()[row], "gflops")), [10.0, 6.0]);
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((256 << 20) + 1).unwrap();
    let run = Run::new(&format!("run {}", file.path().display()));
    assert!(run.status == 2 && run.stderr.contains("larger than the limit of 256 MiB"), "{}", run.stderr);
}

#[test]
fn a_benchmark_is_rated_by_its_own_metrics() {
    let rows = Run::new("run --json bench.json").rows();
    assert_eq!([work(&rows[0], "gflops"), work(&rows[0], "gbps"), work(&rows[1], "gflops")], [5184.0, 864.0, 504.0]);
}

#[test]
fn the_built_in_set_runs() {
    let run = Run::new("run");
    assert!(run.status == 0 && run.stdout.ends_with("\n8 ran, 0 failed\n"), "{}", run.stdout);
}

#[test]
fn a_graph_is_timed_fused_and_unfused() {
    let run = Run::new("run --json graphs.txt");
    assert_eq!((run.status, run.column("name")), (2, json!(["bias-relu", "misspelt"])));
    let row = &run.rows()[0];
    assert_eq!((&row["launches"], &row["unfused_launches"]), (&json!(1), &json!(2)));
    assert_eq!(work(row, "gbps"), 4.0 * (128.0 + 16.0 + 128.0));
    assert!(run.stderr.contains("graphs.txt: line 6: column 19: aten::rellu"), "{}", run.stderr);
}

#[path = "program/emit.rs"]
mod emit;

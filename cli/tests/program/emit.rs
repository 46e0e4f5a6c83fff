//! `tilewright emit`.

use serde_json::{Value, json};
use std::{fs, path::Path, process::Command};
use tilewright::{DType, TensorSpec, export::Export, ops};

/// The exit status, and what was printed.
fn emit(folder: &Path, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    // An export needs no device.
    command.env("TILEWRIGHT_DEVICE", "none").current_dir("tests/files");
    let output = command.arg("emit").args(arguments).arg("-o").arg(folder).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn manifest(arguments: &[&str]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let (status, printed) = emit(folder.path(), arguments);
    assert!(status == 0 && printed.ends_with("manifest.json\n"), "{printed}");
    serde_json::from_slice(&fs::read(folder.path().join("manifest.json")).unwrap()).unwrap()
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn a_call_gives_the_files_that_the_library_does() {
    let (left, right) = (TensorSpec::new(DType::F16, &[4, 8]), TensorSpec::strided(DType::F16, &[8, 2], &[1, 8], 0));
    let expected = Export::record("aten.mm.default", &[("input", left), ("mat2", right)], |_, inputs| {
        Ok(vec![("result".into(), ops::mm(&inputs[0], &inputs[1])?)])
    });
    let folder = tempfile::tempdir().unwrap();
    let call = ["aten.mm", "((T([4, 8], f16),), {'mat2': T([8, 2], f16, stride=(1, 8))})"];
    assert_eq!(emit(folder.path(), &call).0, 0);
    for (name, text) in expected.unwrap().files() {
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), text);
    }
    let (status, printed) = emit(folder.path(), &["aten.relu", "((T([4], f32),), {})"]);
    assert!(status == 1 && printed.contains("manifest.json: is there already"), "{printed}");
}

#[test]
fn lists_of_tensors_are_named_by_position() {
    let joined = manifest(&["aten.cat", "(([T([2], f32), T([3], f32)],), {})"]);
    assert_eq!(column(&joined["inputs"], "name"), json!(["tensors[0]", "tensors[1]"]));
    assert_eq!(column(&joined["inputs"], "sizes"), json!([[2], [3]]));
    let greatest = manifest(&["aten.max.dim", "((T([2, 3], f32), 1), {})"]);
    assert_eq!(column(&greatest["outputs"], "name"), json!(["result[0]", "result[1]"]));
    assert_eq!(column(&greatest["outputs"], "dtype"), json!(["f32", "i64"]));
}

#[test]
fn a_case_is_chosen_from_a_file() {
    assert_eq!(manifest(&["--file", "net_training.txt", "--line", "3"])["inputs"][0]["strides"], json!([1, 4]));
    assert_eq!(manifest(&["--file", "bench.json", "--only", "grouped"])["name"], "onnx.Conv");
}

#[test]
fn a_graph_is_fused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        "graph(%x : Float(8)):\n  %y : Tensor = aten::exp(%x)\n  %z : Tensor = aten::relu(%y)\n  return (%z)\n",
    )
    .unwrap();
    let graph = manifest(&["--file", file.path().to_str().unwrap()]);
    assert_eq!(column(&graph["inputs"], "name"), json!(["%x"]));
    assert_eq!(column(&graph["launches"], "buffers"), json!([[0, 1]]));
}

#[test]
fn a_failure_names_its_cause_and_writes_nothing() {
    let root = tempfile::tempdir().unwrap();
    let failures: [(&[&str], _, _); 11] = [
        (&["aten.relu"], 2, "<ARGUMENTS>"),
        (&["aten.relu", "((T([4], f32"], 2, "cannot read the arguments"),
        (&["--file", "net_training.txt"], 2, "3 cases match, on lines 2, 3, 5"),
        (&["--file", "net_training.txt", "--line", "4"], 2, "no case matches"),
        (&["--file", "cut.txt", "--line", "1"], 2, "line 1: the row is cut off"),
        (&["--file", "graphs.txt", "--only", "bias"], 1, "`%alpha`: is a number with no value"),
        (&["aten.rellu", "((), {})"], 1, "no such operator"),
        (&["aten.mm", "((T([2, 3], f32), T([2, 3], f32)), {})"], 1, "aten.mm.default: "),
        (&["aten.relu", "((T([40000000], f32),), {})"], 1, "past the limit of 134217728 bytes"),
        (&["aten.nonzero", "((T([4], f32),), {})"], 1, "a read cannot be exported"),
        (&["aten.bernoulli_.float", "((T([4], f32),), {})"], 1, "a random draw cannot be exported"),
    ];
    for (arguments, expected, cause) in failures {
        let (status, printed) = emit(&root.path().join("out"), arguments);
        assert!(status == expected && printed.contains(cause), "{arguments:?}: {status}: {printed}");
    }
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
}

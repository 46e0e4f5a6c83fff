//! Exports: what a manifest says, what is refused, and how the files are written.

mod browser;
mod chromium;

use crate::support::{assert_fails, assert_up_to_date, read, tensor};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use serde_json::{Value, json};
use std::{fs, io};
use tilewright::{ErrorKind, Result, export::Export, prelude::*};

/// Written once by `Export::write`, and never again: it stands for the exports that users keep.
const VERSION_1: &str = "tests/suite/export/version-1";

#[kernel]
fn pick(table: &View<f16, 2>, rows: &View<u8>, picked: &mut View<f32, 2>) {
    let (i, j) = (global_id() / picked.size(1), global_id() % picked.size(1));
    if i < picked.size(0) {
        let row = rows[i].cast::<usize>();
        if row < table.size(0) {
            picked[[i, j]] = table[[row, j]].cast();
        } else {
            raise("a row is \"past\" the table */\n");
        }
    }
}

#[kernel]
fn add_up(x: &View<f32, 2>, sums: &mut View<f32>, scale: f32) {
    let (i, j) = (global_id() / x.size(1), global_id() % x.size(1));
    if i < x.size(0) {
        sums.atomic_add(j, scale * x[[i, j]]);
    }
}

/// Has packed dtypes, strides, an offset, scratch, a buffer of zeros, a scalar and a fault.
fn half_sums_of_rows() -> Result<Export> {
    let table = TensorSpec::strided(DType::F16, &[3, 2], &[1, 3], 1);
    Export::record("half sums", &[("table", table), ("rows", TensorSpec::new(DType::U8, &[5]))], |device, inputs| {
        let (picked, sums) = (Tensor::empty(device, &[5, 2], DType::F32)?, Tensor::zeros(device, &[2], DType::F32)?);
        pick::launch(Grid::covering(10), &inputs[0], &inputs[1], &picked)?;
        add_up::launch(Grid::covering(10), &picked, &sums, 0.5)?;
        Ok(vec![("sums".into(), sums)])
    })
}

fn manifest(export: &Export) -> Value {
    serde_json::from_str(export.files().last().unwrap().1).unwrap()
}

fn matrix(name: &str) -> (&str, TensorSpec) {
    (name, TensorSpec::new(DType::F32, &[2, 2]))
}

#[test]
fn a_manifest_says_what_version_1_said() -> Result<()> {
    let stored = serde_json::from_str(&read(&format!("{VERSION_1}/manifest.json"))).unwrap();
    // The words of a uniform are between a launch and its own shader.
    let [today, stored] = [manifest(&half_sums_of_rows()?), stored].map(|mut manifest: Value| {
        manifest["launches"].as_array_mut().unwrap().iter_mut().for_each(|launch| _ = launch["uniform"].take());
        manifest
    });
    assert_eq!(today, stored);
    Ok(())
}

#[test]
fn each_shader_needs_no_feature_and_is_bound_as_it_declares() -> Result<()> {
    let export = half_sums_of_rows()?;
    let manifest = manifest(&export);
    for (index, (_, source)) in export.files().take(2).enumerate() {
        let module = naga::front::wgsl::parse_str(source).unwrap();
        Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).unwrap();
        let mut bindings = Vec::new();
        for (_, global) in module.global_variables.iter() {
            match global.space {
                naga::AddressSpace::Storage { access } if access.contains(naga::StorageAccess::STORE) => {
                    bindings.push("storage");
                }
                naga::AddressSpace::Storage { .. } => bindings.push("read-only-storage"),
                _ => {
                    let bytes = module.types[global.ty].inner.size(module.to_ctx()) as usize;
                    let words = manifest["launches"][index]["uniform"].as_array().unwrap().len();
                    assert_eq!(4 * words, bytes.next_multiple_of(16));
                }
            }
        }
        assert_eq!(manifest["kernels"][index]["bindings"], json!(bindings));
    }
    Ok(())
}

#[test]
fn launches_share_a_kernel_and_an_output_may_view_an_input() -> Result<()> {
    let export = Export::record("", &[matrix("x"), matrix("y")], |_, inputs| {
        let row = inputs[1].select(0, 1)?;
        add_up::launch(Grid::covering(4), &inputs[0], &row, 1.0)?;
        add_up::launch(Grid::covering(4), &inputs[0], &row, 2.0)?;
        Ok(vec![("row".into(), row)])
    })?;
    let manifest = manifest(&export);
    let row = json!([{"name": "row", "buffer": 1, "dtype": "f32", "sizes": [2], "strides": [1], "offset": 2}]);
    assert_eq!((&manifest["outputs"], &manifest["fault"], export.files().count()), (&row, &Value::Null, 2));
    assert_ne!(manifest["launches"][0]["uniform"], manifest["launches"][1]["uniform"]);
    Ok(())
}

/// Otherwise a browser may keep the last round's value where a load is out of range.
#[test]
fn a_variable_in_a_loop_has_its_zero_spelled_out() -> Result<()> {
    #[kernel]
    fn total(x: &View<f32>, sum: &mut View<f32>, count: usize) {
        for i in 0..count {
            sum[0] += x[i];
        }
    }
    let spec = TensorSpec::new(DType::F32, &[1]);
    let source = total::wgsl(&Target::portable(), &spec, &spec)?;
    assert!(source.contains("var from_x = f32();"), "{source}");
    Ok(())
}

#[test]
fn names_stay_text() -> Result<()> {
    #[kernel]
    fn größe(r#fn: &mut View<f32, 2>) {
        r#fn[[0, 0]] = 1.0;
    }
    let name = "../\"*/ }\n\u{2028}\\ </script>";
    let export = Export::record(name, &[matrix(name)], |_, inputs| {
        größe::launch(Grid::covering(1), &inputs[0])?;
        Ok(vec![(name.into(), inputs[0].clone())])
    })?;
    let manifest = manifest(&export);
    assert_eq!([&manifest["name"], &manifest["inputs"][0]["name"], &manifest["outputs"][0]["name"]], [name; 3]);
    let (file, source) = export.files().next().unwrap();
    assert_eq!(file, "0-gr__e.wgsl");
    assert!(source.is_ascii() && naga::front::wgsl::parse_str(source).is_ok(), "{source}");
    Ok(())
}

#[test]
fn work_that_cannot_be_exported_says_why() {
    #[kernel]
    fn count(total: &mut View<f64>) {
        total.atomic_add(0, 1.0);
    }
    use ErrorKind::{InvalidArgument, Unsupported};
    let outside = tensor(&[1.0_f32]);
    let fails = |kind, cause, work: &dyn Fn(&Device, &Tensor) -> Result<Tensor>| {
        let work = |device: &Device, inputs: &[Tensor]| Ok(vec![("y".into(), work(device, &inputs[0])?)]);
        assert_fails(Export::record("", &[matrix("x")], work), kind, cause);
    };
    fails(Unsupported, "a read cannot be exported", &|_, x| x.to_vec::<f32>().map(|_| x.clone()));
    fails(Unsupported, "an upload cannot be exported", &|device, _| Tensor::from_slice(device, &[1], &[1]));
    fails(Unsupported, "an export cannot be exported", &|_, x| half_sums_of_rows().map(|_| x.clone()));
    fails(Unsupported, "limit of 134217728 bytes", &|device, _| Tensor::empty(device, &[(1 << 25) + 1], DType::F32));
    fails(Unsupported, "needs 64-bit atomics", &|device, _| {
        let y = Tensor::empty(device, &[1], DType::F64)?;
        count::launch(Grid::covering(1), &y).map(|()| y)
    });
    fails(InvalidArgument, "from outside the work", &|_, _| Ok(outside.clone()));
    fails(InvalidArgument, "from outside the work", &|_, x| {
        add_up::launch(Grid::covering(1), &outside.view(&[1, 1])?, &outside, 1.0).map(|()| x.clone())
    });

    let nothing = |inputs: &[_]| Export::record("", inputs, |_, _| Ok(vec![]));
    assert_fails(nothing(&[]), InvalidArgument, "gives no tensor");
    assert_fails(nothing(&[matrix("x"), matrix("x")]), InvalidArgument, "two are named \"x\"");
    let far = TensorSpec::strided(DType::F32, &[2], &[1], usize::MAX);
    assert_fails(nothing(&[("far", far)]), InvalidArgument, "argument `far`");
    // Nothing ran, and the thread is as it was.
    assert_eq!(outside.to_vec::<f32>().unwrap(), [1.0]);
}

#[test]
fn a_write_replaces_nothing_and_leaves_no_part() -> io::Result<()> {
    let (export, root) = (half_sums_of_rows().unwrap(), tempfile::tempdir()?);
    let folder = root.path().join("new/folder");
    export.write(&folder)?;
    export.write(&folder)?;
    assert_eq!(fs::read_dir(&folder)?.count(), 3);
    for (name, text) in export.files() {
        assert_eq!(fs::read_to_string(folder.join(name))?, text);
    }

    let mine = root.path().join("manifest.json");
    fs::write(&mine, "mine")?;
    assert_eq!(fs::metadata(folder.join("manifest.json"))?.permissions(), fs::metadata(&mine)?.permissions());
    let error = export.write(root.path()).unwrap_err();
    assert!(error.kind() == io::ErrorKind::AlreadyExists && error.to_string().contains("manifest.json"), "{error}");
    assert_eq!((fs::read_to_string(&mine)?, fs::read_dir(root.path())?.count()), ("mine".into(), 2));
    Ok(())
}

#[test]
fn the_manual_shows_the_runner() {
    const START: &str = "<!-- from examples/run_export.js -->\n```js\n";
    let old = read("docs/export.md");
    let (before, rest) = old.split_once(START).unwrap();
    let page = format!("{before}{START}{}```\n{}", read("examples/run_export.js"), rest.split_once("```\n").unwrap().1);
    assert_up_to_date("docs/export.md", &page, "TILEWRIGHT_UPDATE=1 cargo test --test suite export");
}

//! The tuner and its file. Times are written into the file where a test needs a winner.

use crate::support::assert_fails;
use serde_json::{Value, json};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};
use tilewright::{Backend, ErrorKind, Result, capture::Capture, prelude::*, tune};

#[kernel]
fn scale(x: &View<f32>, y: &mut View<f32>, factor: f32) {
    if global_id() < y.len() {
        y[global_id()] = factor * x[global_id()];
    }
}

#[kernel]
fn complain(x: &mut View<f32>) {
    if x[0] == 1.0 {
        raise("the first is one");
    }
}

fn double(&way: &&str, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
    let (x, y) = (inputs[0], Tensor::empty(inputs[0].device(), inputs[0].sizes(), DType::F32)?);
    match way {
        "idle" => {}
        "refused" => return Err(tilewright::Error::invalid("way", "does not work")),
        _ => scale::launch(Grid::covering(x.len()), x, &y, if way == "wrong" { 2.01 } else { 2.0 })?,
    }
    Ok(vec![y])
}

fn tuned(device: Device, folder: &Path) -> Device {
    let mut settings = tune::Settings::default();
    settings.folder = Some(folder.into());
    tune::set(&device, Some(settings));
    device
}

fn interpreter(folder: &Path) -> Device {
    tuned(Device::open(Backend::Cpu, false).unwrap(), folder)
}

fn ones(device: &Device) -> Tensor {
    Tensor::from_slice(device, &[1.0_f32; 8], &[8]).unwrap()
}

/// The choice, and whether anything was tried for it.
fn choose(device: &Device, name: &str, ways: &[&'static str]) -> (&'static str, bool) {
    let calls = AtomicUsize::new(0);
    let counted = |way: &&str, inputs: &[&Tensor]| {
        calls.fetch_add(1, Relaxed);
        double(way, inputs)
    };
    (*tune::fastest(name, &[&ones(device)], ways, counted).unwrap(), calls.into_inner() > 0)
}

fn file(folder: &Path) -> PathBuf {
    fs::read_dir(folder).unwrap().next().unwrap().unwrap().path()
}

fn lines(folder: &Path) -> Vec<Value> {
    fs::read_to_string(file(folder)).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// As the first release wrote it. Every later one must read it.
const VERSION_1: &str = r#"{"version":1,"problem":"old; f32 [8] [1] +0","microseconds":{"a":9.5,"b":3.25,"c":null}}
{"version":1,"problem":"close; f32 [8] [1] +0","microseconds":{"a":100.0,"b":99.0}}
"#;

fn folder_with(text: impl AsRef<[u8]>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("tuning-CPU-interpreter.jsonl"), text).unwrap();
    folder
}

#[test]
fn stored_times_decide_and_a_new_candidate_is_tried() {
    let folder = folder_with(VERSION_1);
    let device = interpreter(folder.path());
    assert_eq!(choose(&device, "old", &["a", "b", "c"]), ("b", false));
    assert_eq!(choose(&device, "old", &["a", "c"]), ("a", false));
    assert_eq!(choose(&device, "close", &["a", "b"]), ("a", false));
    assert!(choose(&device, "old", &["a", "d"]).1);
    assert_eq!(lines(folder.path())[2]["microseconds"]["b"], 3.25);
    tune::set(&device, None);
    assert_eq!(choose(&device, "old", &["a", "b", "c"]), ("a", false));
}

#[test]
fn a_candidate_that_is_wrong_writes_nothing_or_fails_has_no_time() -> Result<()> {
    let (folder, ways) = (tempfile::tempdir().unwrap(), ["plain", "idle", "wrong", "refused", "also \"right\"\n"]);
    let (choice, _) = choose(&tuned(Device::new()?, folder.path()), "ways", &ways);
    let times = &lines(folder.path())[0]["microseconds"];
    assert_eq!(ways.map(|way| times[way].is_number()), [true, false, false, false, true]);
    assert_eq!(choose(&tuned(Device::new()?, folder.path()), "ways", &ways), (choice, false));
    Ok(())
}

#[test]
fn a_capture_is_tuned_on_made_up_values() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (device, capture) = (tuned(Device::new()?, folder.path()), Capture::begin()?);
    let x = Tensor::empty(&device, &[40], DType::F32)?;
    assert_eq!(*tune::fastest("captured", &[&x], &["plain", "wrong"], double)?, "plain");
    assert!(capture.take().is_empty());
    assert_eq!(lines(folder.path())[0]["microseconds"]["wrong"], json!(null));
    Ok(())
}

#[test]
fn tuning_leaves_an_earlier_fault_for_the_next_wait() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let device = tuned(Device::new()?, folder.path());
    complain::launch(Grid::covering(1), &ones(&device))?;
    assert_eq!(choose(&device, "later", &["a", "b"]), ("a", false));
    assert_fails(device.synchronize(), ErrorKind::Fault, "the first is one");
    assert!(choose(&device, "later", &["a", "b"]).1);
    Ok(())
}

#[test]
fn a_bad_space_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let x = ones(&interpreter(folder.path()));
    let fails = |inputs: &[&Tensor], ways: &[&str], part| {
        assert_fails(tune::fastest("bad", inputs, ways, double), ErrorKind::InvalidArgument, part);
    };
    fails(&[], &["a"], "`inputs`");
    fails(&[&x], &[], "`candidates`");
    fails(&[&x], &["a", "b", "a"], "two are written as `a`");
    fails(&[&x], &["refused", "a"], "does not work");
}

#[test]
fn a_file_that_was_cut_anywhere_keeps_its_whole_lines_and_takes_more() {
    let first_line = VERSION_1.find('\n').unwrap();
    for cut in (first_line..VERSION_1.len()).step_by(9) {
        let folder = folder_with(&VERSION_1[..cut]);
        choose(&interpreter(folder.path()), "new", &["a", "wrong"]);
        let device = interpreter(folder.path());
        assert_eq!(choose(&device, "old", &["a", "b"]), ("b", false));
        assert_eq!(choose(&device, "new", &["a", "wrong"]), ("a", false));
    }
}

/// Runs [`child`] in a process of its own.
fn start_child(folder: &Path, name: &str) -> std::process::Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "tuning::processes_lose_none_of_each_others_times", "--nocapture"]).env(CHILD, name);
    command.env("TILEWRIGHT_CACHE", folder).env("TILEWRIGHT_TUNE", "1").env("TILEWRIGHT_DEVICE", "cpu");
    command.env("TILEWRIGHT_PORTABLE", "0").stdout(std::process::Stdio::null()).stderr(std::process::Stdio::piped());
    command.spawn().unwrap()
}

fn warnings(child: std::process::Child) -> String {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

const CHILD: &str = "TILEWRIGHT_TUNING_CHILD";
const PROBLEMS: usize = 12;

fn child(name: &str) {
    let device = Device::new().unwrap();
    (0..PROBLEMS).for_each(|at| assert!(choose(&device, &format!("{name}{at}"), &["a", "refused"]).1));
}

#[test]
fn processes_lose_none_of_each_others_times() {
    if let Ok(name) = std::env::var(CHILD) {
        return child(&name);
    }
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(["x", "y", "z"].map(|name| start_child(folder.path(), name)).map(warnings), [""; 3]);
    assert_eq!(lines(folder.path()).len(), 3 * PROBLEMS);
}

#[test]
fn a_damaged_or_unwritable_file_is_one_warning() {
    let damaged =
        [b"\xff\0]\n", VERSION_1.replace("1,\"problem\":\"close", "2,\"problem\":\"close").as_bytes()].concat();
    let folder = folder_with(&damaged);
    let warning = warnings(start_child(folder.path(), "x"));
    assert!(warning.ends_with("cannot all be read: line 1 is damaged\n") && warning.lines().count() == 1, "{warning}");
    assert!(fs::read(file(folder.path())).unwrap().starts_with(&damaged));
    assert_eq!(choose(&interpreter(folder.path()), "old", &["a", "b"]), ("b", false));

    let warning = warnings(start_child(&file(folder.path()).join("within a file"), "x"));
    assert_eq!(warning.matches("cannot be written").count(), 1, "{warning}");
}

#[cfg(feature = "ops")]
#[test]
fn a_product_runs_with_whichever_schedule_is_stored_as_fastest() -> Result<()> {
    use tilewright::{ops, profile};
    let folder = tempfile::tempdir().unwrap();
    let convolve = || {
        let device = Device::new()?;
        let mut settings = tune::settings(&tuned(device.clone(), folder.path())).unwrap();
        settings.workgroup_sizes = vec![64, 7];
        tune::set(&device, Some(settings));
        let x = Tensor::from_slice(&device, &[1.0_f32; 16 * 25], &[1, 16, 5, 5])?;
        let w = Tensor::from_slice(&device, &[0.5_f32; 12 * 16 * 9], &[12, 16, 3, 3])?;
        let launches = profile::launches(|| {
            let y = ops::convolution(&x, &w, None, &[1], &[0], &[1], false, &[0], 1)?;
            assert_eq!(y.to_vec::<f32>()?, [72.0; 108]);
            Ok(())
        })?;
        let product = launches.iter().find(|launch| launch.tiling.is_some()).unwrap();
        Result::<_>::Ok(format!("{} in {}", product.tiling.unwrap(), product.workgroups[2]))
    };
    convolve()?;
    let [line] = &lines(folder.path())[..] else { panic!("one problem was tuned") };
    let times = line["microseconds"].as_object().unwrap();
    let timed: Vec<_> = times.keys().filter(|name| times[*name].is_number()).collect();
    assert!(timed.len() > 2 && timed.len() == times.len() - 1, "only 7 threads should fail: {times:?}");
    for name in timed {
        let mut rigged = line.clone();
        rigged["microseconds"][name] = json!(0.0);
        fs::write(file(folder.path()), rigged.to_string()).unwrap();
        assert_eq!(&convolve()?, name);
    }
    Ok(())
}

//! What the tests share.

use std::{fs, path::Path, sync::LazyLock};
use tilewright::{Backend, Element, Error, ErrorKind, Result, prelude::*};

/// One device for all tests but those that expect a fault, which another test's `synchronize` would return too.
pub fn device() -> &'static Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::new().unwrap());
    &DEVICE
}

pub fn checker() -> Device {
    Device::open(Backend::Check, false).unwrap()
}

pub fn tensor<T: Element>(values: &[T]) -> Tensor {
    Tensor::from_slice(device(), values, &[values.len()]).unwrap()
}

pub fn zeros(sizes: &[usize], dtype: DType) -> Tensor {
    Tensor::zeros(device(), sizes, dtype).unwrap()
}

pub fn one_workgroup() -> Grid {
    Grid::workgroups([1])
}

#[track_caller]
pub fn assert_says(error: &Error, part: &str) {
    assert!(error.to_string().contains(part), "`{error}` does not say `{part}`");
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, part: &str) -> Error {
    let error = result.unwrap_err();
    assert_says(&error, part);
    assert_eq!(error.kind(), kind, "{error}");
    error
}

/// Whether a launch ran. It must have if the device has the feature, and must name the feature if not.
#[track_caller]
pub fn ran_with(has_feature: bool, feature: &str, launch: Result<()>) -> bool {
    match has_feature {
        true => launch.unwrap(),
        false => assert_says(&launch.unwrap_err(), feature),
    }
    has_feature
}

/// The text of a file of the repository, with Unix line ends.
pub fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap().replace("\r\n", "\n")
}

/// Compares a generated file with `text`, or writes it if `TILEWRIGHT_UPDATE` is set, as `command` does.
#[track_caller]
pub fn assert_up_to_date(path: &str, text: &str, command: &str) {
    if std::env::var_os("TILEWRIGHT_UPDATE").is_some() {
        fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join(path), text).unwrap();
    }
    assert!(read(path).lines().eq(text.lines()), "{path} is stale: run `{command}`");
}

/// `file:line` of the line of the calling file that ends with the comment `// <- name`.
macro_rules! marked {
    ($source:expr, $name:expr) => {{
        let line = $source.lines().position(|line| line.ends_with(&format!("// <- {}", $name)));
        format!("{}:{}:", file!(), line.expect("the line is marked") + 1)
    }};
}
pub(crate) use marked;

/// The checker, with an H100's limits and matrix fragments.
pub fn h100() -> Device {
    Device::emulate(&tilewright::Target::h100(), true).unwrap()
}

pub fn changed_h100(change: impl FnOnce(&mut Target)) -> Target {
    let mut target = Target::h100();
    change(&mut target);
    target
}

/// The GPUs that nothing here has run on, and WebGPU's defaults.
pub fn other_gpus() -> [(&'static str, Target); 7] {
    [
        ("Apple", Target::apple()),
        ("AMD", Target::amd()),
        ("Intel", Target::intel()),
        ("Direct3D with DXC", Target::direct3d_dxc()),
        ("Direct3D with FXC", Target::direct3d_fxc()),
        ("a phone", Target::phone()),
        ("WebGPU's defaults", Target::portable()),
    ]
}

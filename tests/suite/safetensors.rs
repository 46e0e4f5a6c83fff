//! Loading files of tensors.

use crate::support::{assert_fails, device};
use ::safetensors::{Dtype, serialize, tensor::TensorView};
use std::collections::BTreeMap;
use tilewright::{ErrorKind, Result, prelude::*, safetensors::load};

fn file_of(tensors: &[(&str, Dtype, &[usize], &[u8])]) -> Vec<u8> {
    let view = |&(name, dtype, sizes, bytes): &(&str, _, &[usize], _)| {
        (name.to_string(), TensorView::new(dtype, sizes.to_vec(), bytes).unwrap())
    };
    serialize(tensors.iter().map(view), None).unwrap()
}

fn loaded(bytes: &[u8]) -> Result<BTreeMap<String, Tensor>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    std::fs::write(&path, bytes).unwrap();
    load(device(), path)
}

fn sample() -> Vec<u8> {
    file_of(&[
        ("weight", Dtype::BF16, &[2, 1], &[0x80, 0x3f, 0x00, 0xc0]),
        ("steps", Dtype::I64, &[], &(-7_i64).to_le_bytes()),
        ("mask", Dtype::BOOL, &[3], &[1, 0, 1]),
        ("nothing", Dtype::F32, &[0, 4], &[]),
    ])
}

#[test]
fn each_tensor_keeps_its_name_dtype_and_sizes() -> Result<()> {
    let tensors = loaded(&sample())?;
    assert!(tensors.keys().eq(["mask", "nothing", "steps", "weight"]));
    assert!(tensors.values().map(Tensor::sizes).eq([&[3][..], &[0, 4], &[], &[2, 1]]));
    assert_eq!(tensors["weight"].to_vec::<bf16>()?, [1.0, -2.0].map(bf16::from_f32));
    assert_eq!(tensors["steps"].item::<i64>()?, -7);
    assert_eq!(tensors["mask"].to_vec::<bool>()?, [true, false, true]);
    Ok(())
}

#[test]
fn a_damaged_file_is_refused_by_name() {
    let refused = |bytes: &[u8], cause: &str| {
        let error = assert_fails(loaded(bytes), ErrorKind::InvalidArgument, cause);
        assert!(error.to_string().contains("model.safetensors: is damaged"), "{error}");
    };
    let whole = sample();
    (0..whole.len()).for_each(|len| refused(&whole[..len], ""));
    refused(&whole[..whole.len() - 1], "its header lists 15 bytes of tensors, and 14 follow it");
    refused(&[&whole[..], &[0]].concat(), "and 16 follow it");
    refused(b"version https://git-lfs.github.com/spec/v1", "it claims a header of");
    let with_header = |header: &str| [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0; 4]].concat();
    refused(&with_header("{not json"), "in its header");
    refused(&with_header(r#"{"x":{"dtype":"F32","shape":[2],"data_offsets":[0,4]}}"#), "invalid shape");
}

#[test]
fn a_missing_file_and_a_foreign_dtype_are_named() {
    assert_fails(
        load(device(), "absent.safetensors"),
        ErrorKind::InvalidArgument,
        "absent.safetensors: cannot be read",
    );
    let small_floats = file_of(&[("scale", Dtype::F8_E4M3, &[1], &[0])]);
    assert_fails(loaded(&small_floats), ErrorKind::Unsupported, "`scale`: has the dtype F8_E4M3");
}

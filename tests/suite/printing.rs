//! How tensors and errors are shown.

use crate::support::{assert_fails, device, tensor};
use tilewright::{Error, ErrorKind, Result, prelude::*};

#[test]
fn values_are_aligned_under_their_axes() -> Result<()> {
    let x = tensor(&[1.0_f32, -2.5, 30.0, f32::NAN, f32::INFINITY, 0.126]).view(&[2, 3])?;
    let expected = "tensor([[ 1.0000, -2.5000, 30.0000],\n        [    NaN,     inf,  0.1260]], dtype=f32)";
    assert_eq!(x.to_string(), expected);
    assert_eq!(format!("{:.2}", x.t()?.select(0, 2)?), "tensor([30.00,  0.13], dtype=f32)");
    let cube = tensor(&[1, 2, 3, 4]).view(&[2, 1, 2])?;
    assert_eq!(cube.to_string(), "tensor([[[1, 2]],\n\n        [[3, 4]]], dtype=i32)");
    assert_eq!(x.select(0, 0)?.select(0, 1)?.to_string(), "tensor(-2.5000, dtype=f32)");
    assert_eq!(x.narrow(1, 0, 0)?.to_string(), "tensor([], sizes=[2, 0], dtype=f32)");
    Ok(())
}

#[test]
fn each_kind_of_number_is_shown_in_full() {
    assert_eq!(tensor(&[true, false]).to_string(), "tensor([ true, false], dtype=bool)");
    assert_eq!(tensor(&[u64::MAX]).to_string(), "tensor([18446744073709551615], dtype=u64)");
    assert_eq!(tensor(&[-128_i8, 7]).to_string(), "tensor([-128,    7], dtype=i8)");
    assert_eq!(tensor(&[bf16::from_f32(1.5)]).to_string(), "tensor([1.5000], dtype=bf16)");
    assert_eq!(tensor(&[1e-7, 2.0]).to_string(), "tensor([1.0000e-7,  2.0000e0], dtype=f64)");
    assert_eq!(format!("{:.1}", tensor(&[Complex64::new(1.0, -2.0)])), "tensor([1.0-2.0i], dtype=complex64)");
}

#[test]
fn a_long_row_is_wrapped() {
    let text = tensor(&[1000; 30]).to_string();
    assert_eq!(text.lines().map(|line| line.matches("1000").count()).collect::<Vec<_>>(), [12, 12, 6]);
}

#[test]
fn a_large_tensor_shows_the_ends_of_each_axis() -> Result<()> {
    let long = tensor(&Vec::from_iter(0..600_000));
    let expected = "tensor([     0,      1,      2, ..., 599997, 599998, 599999], sizes=[600000], dtype=i32)";
    assert_eq!(long.to_string(), expected);
    let columns = long.view(&[2, 300_000])?.t()?.to_string();
    let lines: Vec<_> = columns.lines().map(str::trim).collect();
    assert_eq!(lines[2..5], ["[     2, 300002],", "...,", "[299997, 599997],"]);
    let repeated = tensor(&[5]).expand(&[2_000_000_000])?;
    assert_eq!(repeated.to_string(), "tensor([5, 5, 5, ..., 5, 5, 5], sizes=[2000000000], dtype=i32)");
    Ok(())
}

#[kernel]
fn spoil(out: &mut View<f32>) {
    raise("the data is bad");
    out[global_id()] = 1.0;
}

#[test]
fn a_spoiled_tensor_shows_its_fault() -> Result<()> {
    let x = Tensor::zeros(&Device::new()?, &[1024], DType::F32)?;
    spoil::launch(Grid::covering(1024), &x)?;
    assert_eq!(x.to_string(), "tensor(<spoil: the data is bad>, sizes=[1024], dtype=f32)");
    Ok(())
}

#[test]
fn item_reads_one_element_of_any_rank() -> Result<()> {
    let x = Tensor::from_slice(device(), &[1, 2, 3, 4], &[2, 2])?;
    assert_eq!(x.narrow(0, 1, 1)?.narrow(1, 0, 1)?.item::<i32>()?, 3);
    assert_fails(x.item::<i32>(), ErrorKind::InvalidArgument, "has sizes [2, 2], and `item` needs one element");
    assert_fails(x.narrow(0, 0, 0)?.item::<i32>(), ErrorKind::InvalidArgument, "needs one element");
    Ok(())
}

/// `main` prints its error with `Debug`.
#[test]
fn an_error_that_leaves_main_is_its_message() {
    let error = Error::invalid("dim", "is too large").in_operator("aten.sum");
    assert_eq!(format!("{error:?}"), "aten.sum: argument `dim`: is too large");
}

//! Operators as signs and methods. The golden cases test the operators, so these test what each spelling means.

use crate::support::{assert_fails, device, tensor};
use tilewright::{ErrorKind, Result, ops, prelude::*};

#[track_caller]
fn assert_values(actual: Result<Tensor>, sizes: &[usize], expected: &[f32]) {
    let actual = actual.unwrap();
    let values = actual.to(DType::F32).unwrap().to_vec::<f32>().unwrap();
    let is_near = values.len() == expected.len() && values.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_near && actual.sizes() == sizes, "{actual} is not {expected:?} in the sizes {sizes:?}");
}

fn matrix() -> Tensor {
    tensor(&[1.0_f32, 2.0, 3.0, 4.0, 6.0, 5.0]).view(&[2, 3]).unwrap()
}

#[test]
fn signs_take_tensors_references_and_numbers() -> Result<()> {
    let (a, b) = (tensor(&[6.0_f32, 8.0]), tensor(&[2.0_f32]));
    assert_values(&a + &b, &[2], &[8.0, 10.0]);
    assert_values(a.clone() - &b, &[2], &[4.0, 6.0]);
    assert_values(&a * b.clone(), &[2], &[12.0, 16.0]);
    assert_values(a.clone() / b, &[2], &[3.0, 4.0]);
    assert_values(-&a, &[2], &[-6.0, -8.0]);
    assert_values((24.0 / &a)?.relu(), &[2], &[4.0, 3.0]);
    assert_values((1 - &a)? * 0.5_f32, &[2], &[-2.5, -3.5]);
    assert_eq!((tensor(&[i64::MAX - 1]) + 1)?.item::<i64>()?, i64::MAX);
    assert_eq!((tensor(&[7]) / 2)?.item::<f32>()?, 3.5);
    assert_fails(&a + matrix(), ErrorKind::InvalidArgument, "aten.add.Tensor: argument `other`");
    Ok(())
}

#[test]
fn a_layer_reads_as_its_formula() -> Result<()> {
    let (x, bias) = (tensor(&[1.0_f32, -1.0]).view(&[1, 1, 2])?, tensor(&[10.0_f32, 0.0]));
    let w = tensor(&[1.0_f32, 2.0, 3.0, 5.0]).view(&[2, 2])?;
    assert_values(x.linear(&w, Some(&bias))?.apply(ops::relu)? + &x, &[1, 1, 2], &[10.0, -1.0]);
    assert_values(x.matmul(&w)?.apply(|y| y * y), &[1, 1, 2], &[4.0, 9.0]);
    Ok(())
}

#[test]
fn norms_work_along_the_last_axis() {
    let (x, weight) = (tensor(&[1.0_f32, 7.0, -2.0, 2.0]).view(&[2, 2]).unwrap(), tensor(&[1.0_f32, 10.0]));
    assert_values(x.layer_norm(Some(&weight), Some(&tensor(&[0.5_f32; 2])), 0.0), &[2, 2], &[-0.5, 10.5, -0.5, 10.5]);
    assert_values(x.rms_norm(Some(&weight), 0.0), &[2, 2], &[0.2, 14.0, -1.0, 10.0]);
    let variance = tensor(&[3.0_f32, 0.0]);
    assert_values(x.batch_norm(&weight, &variance, None, Some(&variance), 1.0), &[2, 2], &[3.0, -3.0, 1.5, -8.0]);
    assert_fails(x.sum_all().unwrap().rms_norm(None, 0.0), ErrorKind::InvalidArgument, "has no axis");
}

#[test]
fn attention_can_be_causal_and_share_heads() -> Result<()> {
    let (keys, values) = (Tensor::ones(device(), &[1, 1, 2, 1], DType::F32)?, tensor(&[2.0_f32, 4.0]));
    let values = values.reshape(keys.sizes())?;
    assert_values(keys.attention(&keys, &values, None, false), keys.sizes(), &[3.0, 3.0]);
    assert_values(keys.attention(&keys, &values, None, true), keys.sizes(), &[2.0, 3.0]);
    let (queries, both) = (keys.expand(&[1, 4, 2, 1])?, Tensor::cat(&[&values, &(-&values)?], 1)?);
    let grouped = queries.attention(&keys.expand(both.sizes())?, &both, None, true);
    assert_values(grouped, queries.sizes(), &[2.0, 3.0, 2.0, 3.0, -2.0, -3.0, -2.0, -3.0]);
    Ok(())
}

#[test]
fn conversions_copy_only_if_they_must() -> Result<()> {
    let x = matrix();
    assert!(x.to(DType::F32)?.shares_storage(&x) && x.contiguous()?.shares_storage(&x));
    assert_eq!(x.to(DType::I64)?.to_vec::<i64>()?, [1, 2, 3, 4, 6, 5]);
    assert_eq!(x.t()?.contiguous()?.strides(), [2, 1]);
    assert_values(x.t()?.reshape(x.sizes()), &[2, 3], &[1.0, 4.0, 2.0, 6.0, 3.0, 5.0]);
    assert_eq!(x.reshape(&[-1, 2])?.sizes(), [3, 2]);
    assert_fails(x.reshape(&[usize::MAX]), ErrorKind::InvalidArgument, "argument `shape`");
    Ok(())
}

#[test]
fn host_data_is_written_through_a_view() -> Result<()> {
    let x = matrix();
    let doubled = (&x * 2)?;
    x.select(1, 1)?.copy_from_slice(&[-1, -2])?;
    assert_fails(x.copy_from_slice(&[0.0]), ErrorKind::InvalidArgument, "1 do not fill the sizes [2, 3]");
    assert_values(Ok(x), &[2, 3], &[1.0, -1.0, 3.0, 4.0, -2.0, 5.0]);
    assert_values(Ok(doubled), &[2, 3], &[2.0, 4.0, 6.0, 8.0, 12.0, 10.0]);
    Ok(())
}

#[test]
fn new_tensors() -> Result<()> {
    let (counts, halves) = (Tensor::arange(device(), 2_i64, 5)?, Tensor::full(device(), &[3], 0.5, DType::F16)?);
    assert_eq!(counts.to_vec::<i64>()?, [2, 3, 4]);
    assert_eq!(Tensor::arange(device(), 0.5_f32, 2.0)?.to_vec::<f32>()?, [0.5, 1.5]);
    assert_values(Tensor::cat(&[&counts, &halves], 0), &[6], &[2.0, 3.0, 4.0, 0.5, 0.5, 0.5]);
    assert_values(Tensor::stack(&[counts, halves], -1), &[3, 2], &[2.0, 0.5, 3.0, 0.5, 4.0, 0.5]);
    Ok(())
}

/// Each bound is more than six standard errors away.
#[test]
fn draws_have_their_distributions() -> Result<()> {
    let moments = |x: Tensor| Ok([x.mean_all()?.item::<f32>()?, x.pow(2)?.mean_all()?.item::<f32>()?]);
    let [mean, square] = Tensor::randn(device(), &[100, 100], DType::F32).and_then(moments)?;
    assert!(mean.abs() < 0.07 && (square - 1.0).abs() < 0.09, "{mean}, {square}");
    let [mean, square] = Tensor::rand(device(), &[100, 100], DType::F32).and_then(moments)?;
    assert!((mean - 0.5).abs() < 0.02 && (square - 1.0 / 3.0).abs() < 0.02, "{mean}, {square}");
    Ok(())
}

#[test]
fn reductions_and_selections() -> Result<()> {
    let x = matrix();
    assert_values(x.sum(&[0]), &[3], &[5.0, 8.0, 8.0]);
    assert_values(x.mean(&[-1]), &[2], &[2.0, 5.0]);
    assert_values(x.amax(&[1])? - x.amin(&[0, 1])?, &[2], &[2.0, 5.0]);
    assert_values(x.argmax(-1), &[2], &[2.0, 1.0]);
    assert_values(x.topk(2).map(|(_, indices)| indices), &[2, 2], &[2.0, 1.0, 1.0, 2.0]);
    assert_values(x.masked_fill(&x.gt(4)?, 0)?.clamp(1, 3.5), &[2, 3], &[1.0, 2.0, 3.0, 3.5, 1.0, 1.0]);
    assert_values(x.index_select(1, &tensor(&[2_i64])), &[2, 1], &[3.0, 5.0]);
    assert_values(x.embedding(&tensor(&[1_i64])), &[1, 3], &[4.0, 6.0, 5.0]);
    assert_values(x.softmax(0)?.sum(&[0]), &[3], &[1.0; 3]);
    let image = x.reshape(&[1, 1, 2, 3])?;
    assert_values(image.max_pool2d(2, 2, 1), &[1, 1, 2, 2], &[1.0, 3.0, 4.0, 6.0]);
    let window = Tensor::ones(device(), &[1, 1, 3, 3], DType::F32)?;
    assert_values(image.conv2d(&window, None, 2, 1), &[1, 1, 1, 2], &[13.0, 16.0]);
    Ok(())
}

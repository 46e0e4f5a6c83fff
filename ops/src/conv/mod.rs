//! Convolutions and their gradients.
//!
//! There are three passes, named as in CUTLASS: `fprop` is the forward one, `dgrad` gives the gradient of the data, and
//! `wgrad` that of the weight.

mod aten;
mod dense;
mod depthwise;
mod geometry;
mod layers;
mod onnx;
mod parts;

operators_in! { aten, onnx, layers }

use crate::{
    copy::copy_into,
    memo::{once_per_layout, once_per_layout_with_bias},
    shape::{Dims, channels_last, empty_in_order},
};
use geometry::Geometry;
use parts::{Unknown, convolve_in_parts};
use tilewright_runtime::{Result, Tensor};

/// An unset tensor, with its channels innermost if those of one of `like` are.
fn result_like(sizes: &[usize], like: [&Tensor; 2]) -> Result<Tensor> {
    let rank = sizes.len();
    let is_channels_last = |tensor: &&Tensor| {
        let is_outside = |axis| tensor.size(axis) == 1 || tensor.stride(axis) >= tensor.size(1);
        tensor.stride(1) == 1 && tensor.size(1) > 1 && (2..rank).all(is_outside) && !tensor.is_contiguous()
    };
    let order =
        if rank > 3 && like.iter().any(is_channels_last) { channels_last(rank) } else { (0..rank).collect::<Dims>() };
    empty_in_order(like[0].device(), sizes, &order, like[0].dtype())
}

/// A bias as a tensor of these sizes.
fn spread(bias: &Tensor, sizes: &[usize]) -> Result<Tensor> {
    let strides: Dims = (0..sizes.len()).map(|axis| if axis == 1 { bias.stride(0) } else { 0 }).collect();
    bias.as_strided(sizes, &strides, bias.offset())
}

/// What a sum of no terms comes to.
fn fill_with_bias(out: &Tensor, bias: Option<&Tensor>) -> Result<()> {
    match bias {
        Some(bias) => copy_into(out, &spread(bias, out.sizes())?),
        None => crate::copy::fill(out, 0),
    }
}

/// Writes the unknown among the image, the weight and the features.
fn solve(geometry: &Geometry, unknown: Unknown, tensors: [&Tensor; 3], bias: Option<&Tensor>) -> Result<()> {
    if tensors.iter().any(|tensor| tensor.is_empty()) {
        return fill_with_bias(tensors[unknown as usize], bias);
    }
    convolve_in_parts(geometry, unknown, tensors, bias, &|geometry, [image, weight, features], bias| match (
        unknown,
        depthwise::suits(geometry),
    ) {
        (Unknown::Features, true) => depthwise::fprop(geometry, image, weight, bias, features),
        (Unknown::Features, false) => dense::fprop(geometry, image, weight, bias, features),
        (Unknown::Image, true) if geometry.filters == 1 => depthwise::dgrad(geometry, features, weight, bias, image),
        (Unknown::Image, _) => dense::dgrad(geometry, features, weight, bias, image),
        (Unknown::Weight, true) => depthwise::wgrad(geometry, image, features, weight),
        (Unknown::Weight, false) => dense::wgrad(geometry, image, features, weight),
    })
}

/// From the image to the features: a convolution, or the input's gradient of a transposed one.
fn fprop(geometry: &Geometry, image: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
    once_per_layout_with_bias(("fprop", geometry), [image, weight], bias, |[image, weight], bias| {
        let features = result_like(&geometry.feature_sizes(), [image, weight])?;
        solve(geometry, Unknown::Features, [image, weight, &features], bias).map(|()| features)
    })
}

/// From the features to the image: a transposed convolution, or the input's gradient of a plain one.
fn dgrad(geometry: &Geometry, features: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
    once_per_layout_with_bias(("dgrad", geometry), [features, weight], bias, |[features, weight], bias| {
        let image = result_like(&geometry.image_sizes(), [features, weight])?;
        solve(geometry, Unknown::Image, [&image, weight, features], bias).map(|()| image)
    })
}

/// The weight's gradient, of a plain convolution or a transposed one.
fn wgrad(geometry: &Geometry, image: &Tensor, features: &Tensor, weight: &Tensor) -> Result<Tensor> {
    once_per_layout(("wgrad", geometry), [image, features, weight], |[image, features, weight]| {
        let gradient = result_like(weight.sizes(), [weight, weight])?;
        solve(geometry, Unknown::Weight, [image, &gradient, features], None).map(|()| gradient)
    })
}

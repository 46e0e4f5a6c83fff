//! PyTorch's convolution and its gradients.

use super::{
    dgrad, fprop,
    geometry::{Geometry, Settings, require_like, spatial_rank},
    wgrad,
};
use crate::{
    copy::zeros,
    shape::{Dims, count, per_axis},
};
use tilewright_runtime::{Error, Result, Tensor};

/// `lists` are the stride, the padding, the dilation and the output padding.
fn geometry(input: &Tensor, weight: &Tensor, lists: [&[i64]; 4], transposed: bool, groups: i64) -> Result<Geometry> {
    let (rank, [stride, padding, dilation, output_padding]) = (spatial_rank(input, weight)?, lists);
    let pads = per_axis("padding", padding, rank, 0)?;
    let extra = per_axis("output_padding", output_padding, rank, 0)?;
    if weight.size(0) == 0 {
        return Err(Error::invalid("weight", format!("has sizes {:?}, but the first must not be 0", weight.sizes())));
    }
    let settings = Settings {
        strides: per_axis("stride", stride, rank, 1)?,
        dilations: per_axis("dilation", dilation, rank, 1)?,
        pads: [pads.clone(), pads],
        groups: count("groups", groups, 1)?,
        output_padding: transposed.then_some(extra),
    };
    Geometry::new(input, weight, &settings)
}

/// As in PyTorch, an input with no channels gives a result with none, whatever the filters.
fn result_sizes(geometry: &Geometry, input: &Tensor, transposed: bool) -> Dims {
    let mut sizes = if transposed { geometry.image_sizes() } else { geometry.feature_sizes() };
    if input.size(1) == 0 {
        sizes[1] = 0;
    }
    sizes
}

ops! {
    /// A convolution over one, two or three axes, plain or transposed. Complex tensors are not supported.
    "aten.convolution.default" =>
    fn convolution(
        input: &Tensor,
        weight: &Tensor,
        bias: Option<&Tensor>,
        stride: &[i64],
        padding: &[i64],
        dilation: &[i64],
        transposed: bool,
        output_padding: &[i64],
        groups: i64,
    ) -> Tensor {
        let geometry = geometry(input, weight, [stride, padding, dilation, output_padding], transposed, groups)?;
        let channels = geometry.groups * if transposed { geometry.channels } else { geometry.filters };
        bias.map(|bias| require_like("bias", bias, &[channels], input)).transpose()?;
        if input.size(1) == 0 {
            return Tensor::empty(input.device(), &result_sizes(&geometry, input, transposed), input.dtype());
        }
        if transposed { dgrad(&geometry, input, weight, bias) } else { fprop(&geometry, input, weight, bias) }
    }

    /// The gradients of a convolution's input, weight and bias, for those that `output_mask` asks for.
    "aten.convolution_backward.default" =>
    fn convolution_backward(
        grad_output: &Tensor,
        input: &Tensor,
        weight: &Tensor,
        _bias_sizes: Option<&[i64]>,
        stride: &[i64],
        padding: &[i64],
        dilation: &[i64],
        transposed: bool,
        output_padding: &[i64],
        groups: i64,
        output_mask: &[bool],
    ) -> (Option<Tensor>, Option<Tensor>, Option<Tensor>) {
        let geometry = geometry(input, weight, [stride, padding, dilation, output_padding], transposed, groups)?;
        require_like("grad_output", grad_output, &result_sizes(&geometry, input, transposed), input)?;
        let &[wants_input, wants_weight, wants_bias] = output_mask else {
            return Err(Error::invalid("output_mask", "must have 3 values"));
        };
        if input.size(1) == 0 {
            let zeros = |is_wanted: bool, sizes| is_wanted.then(|| zeros(input.device(), sizes, input.dtype())).transpose();
            let bias = &weight.sizes()[..1];
            return Ok((zeros(wants_input, input.sizes())?, zeros(wants_weight, weight.sizes())?, zeros(wants_bias, bias)?));
        }
        if !transposed && output_padding.iter().any(|&extra| extra != 0) {
            return Err(Error::invalid("output_padding", "must be 0 unless the convolution is transposed"));
        }
        let adjoint = if transposed { fprop } else { dgrad };
        let (image, features) = if transposed { (grad_output, input) } else { (input, grad_output) };
        let summed: Vec<i64> = (0..input.rank() as i64).filter(|&axis| axis != 1).collect();
        Ok((
            wants_input.then(|| adjoint(&geometry, grad_output, weight, None)).transpose()?,
            wants_weight.then(|| wgrad(&geometry, image, features, weight)).transpose()?,
            wants_bias.then(|| crate::sum_dim_with(grad_output, Some(&summed), false, Some(input.dtype()))).transpose()?,
        ))
    }
}

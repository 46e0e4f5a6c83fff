//! ONNX's convolution, whose pads may differ by side.

use super::{
    fprop,
    geometry::{Geometry, Settings, require_like, spatial_rank},
};
use crate::shape::{Dims, count, counts, per_axis};
use tilewright_runtime::{Error, Result, Tensor};

/// The pads at the start and at the end of each axis.
fn resolve_pads(auto_pad: &str, pads: Option<&[i64]>, x: &Tensor, w: &Tensor, steps: [&Dims; 2]) -> Result<[Dims; 2]> {
    let (rank, [strides, dilations]) = (x.rank() - 2, steps);
    // What keeps the result at the input's size divided by the stride.
    let totals = (0..rank).map(|at| {
        let (size, reach) = (x.size(at + 2), w.size(at + 2).saturating_sub(1) * dilations[at] + 1);
        (size.next_multiple_of(strides[at]) + reach).saturating_sub(strides[at] + size)
    });
    let halves = || totals.clone().map(|total| (total / 2, total - total / 2)).unzip();
    match (auto_pad, pads) {
        ("NOTSET", Some(pads)) if pads.len() == 2 * rank => {
            Ok([counts("pads", &pads[..rank], 0)?, counts("pads", &pads[rank..], 0)?])
        }
        ("NOTSET", Some(pads)) => {
            Err(Error::invalid("pads", format!("has {} values, but must have {}", pads.len(), 2 * rank)))
        }
        ("NOTSET" | "VALID", None) => Ok([Dims::from_elem(0, rank), Dims::from_elem(0, rank)]),
        ("SAME_UPPER", None) => Ok(<[Dims; 2]>::from(halves())),
        ("SAME_LOWER", None) => {
            let (lesser, greater) = halves();
            Ok([greater, lesser])
        }
        ("VALID" | "SAME_UPPER" | "SAME_LOWER", Some(_)) => {
            Err(Error::invalid("pads", "cannot be given with `auto_pad`"))
        }
        _ => Err(Error::invalid(
            "auto_pad",
            format!("is {auto_pad:?}, but must be NOTSET, VALID, SAME_UPPER or SAME_LOWER"),
        )),
    }
}

ops! {
    /// ONNX's `Conv`, over one, two or three axes. `pads` has all the starts, and then all the ends.
    "onnx.Conv" =>
    fn onnx_conv(
        input: &Tensor,
        weight: &Tensor,
        bias: Option<&Tensor> = None,
        strides: Option<&[i64]> = None,
        pads: Option<&[i64]> = None,
        dilations: Option<&[i64]> = None,
        group: i64 = 1,
        kernel_shape: Option<&[i64]> = None,
        auto_pad: &str = "NOTSET",
    ) -> Tensor {
        let (rank, window) = (spatial_rank(input, weight)?, &weight.sizes()[2..]);
        if let Some(shape) = kernel_shape.filter(|shape| !shape.iter().copied().eq(window.iter().map(|&size| size as i64))) {
            return Err(Error::invalid("kernel_shape", format!("is {shape:?}, but the weight's window is {window:?}")));
        }
        let strides = per_axis("strides", strides.unwrap_or(&[1]), rank, 1)?;
        let dilations = per_axis("dilations", dilations.unwrap_or(&[1]), rank, 1)?;
        let pads = resolve_pads(auto_pad, pads, input, weight, [&strides, &dilations])?;
        let settings = Settings { strides, dilations, pads, groups: count("group", group, 1)?, output_padding: None };
        let geometry = Geometry::new(input, weight, &settings)?;
        bias.map(|bias| require_like("bias", bias, &[weight.size(0)], input)).transpose()?;
        fprop(&geometry, input, weight, bias)
    }
}

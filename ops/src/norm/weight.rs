//! Weight normalisation: a direction `v`, scaled to the lengths `g`.

use crate::{
    checks::{has_dtype, has_sizes},
    copy::widened,
    engines::map::map,
    promotion::floating,
    shape::Dims,
    view::{existing_axis, reshaped},
};
use tilewright_runtime::{Error, Result, Tensor};

/// The slices of a direction along one axis.
struct Slices {
    /// Those of one number for each slice, which broadcast to the direction.
    sizes: Dims,
    other_axes: Vec<i64>,
}

impl Slices {
    fn new((v_name, v): (&str, &Tensor), (g_name, g): (&str, &Tensor), dim: i64) -> Result<Self> {
        has_dtype(g_name, g, floating(v_name, v)?)?;
        let axis = existing_axis("dim", dim, v.rank())?;
        if g.len() != v.size(axis) {
            return Err(Error::invalid(
                g_name,
                format!("has {} elements, but there are {} slices", g.len(), v.size(axis)),
            ));
        }
        Ok(Self {
            sizes: (0..v.rank()).map(|own| if own == axis { g.len() } else { 1 }).collect(),
            other_axes: (0..v.rank() as i64).filter(|&own| own != axis as i64).collect(),
        })
    }

    /// The sum of the products in each slice.
    fn inner(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let products = crate::mul(&widened(a)?, b)?;
        if self.other_axes.is_empty() {
            Ok(products)
        } else {
            crate::sum_dim_with(&products, Some(&self.other_axes), true, None)
        }
    }
}

ops! {
    /// Each slice of `v` along `dim`, scaled to its length in `g`. Also gives the slices' norms, in `f32` or wider.
    "aten._weight_norm_interface.default" =>
    fn weight_norm(v: &Tensor, g: &Tensor, dim: i64 = 0) -> (Tensor, Tensor) {
        let slices = Slices::new(("v", v), ("g", g), dim)?;
        let (lengths, norms) = (reshaped(g, &slices.sizes)?, crate::sqrt(&slices.inner(v, v)?)?);
        let operands = [("v", v.into()), ("g", (&lengths).into()), ("v", (&norms).into())];
        let weight = map(formula!(norms.dtype(), |v, g, norm| v * (g / norm)), &operands, v.dtype())?;
        Ok((weight, reshaped(&norms, g.sizes())?))
    }

    /// The gradients of [`weight_norm`] for `v` and for `g`.
    "aten._weight_norm_interface_backward.default" =>
    fn weight_norm_backward(
        grad_w: &Tensor,
        saved_v: &Tensor,
        saved_g: &Tensor,
        saved_norms: &Tensor,
        dim: i64,
    ) -> (Tensor, Tensor) {
        let (slices, dtype) = (Slices::new(("saved_v", saved_v), ("saved_g", saved_g), dim)?, saved_v.dtype());
        has_sizes("grad_w", grad_w, saved_v.sizes())?;
        has_dtype("grad_w", grad_w, dtype)?;
        has_sizes("saved_norms", saved_norms, saved_g.sizes())?;
        floating("saved_norms", saved_norms)?;
        let (lengths, norms) = (reshaped(saved_g, &slices.sizes)?, reshaped(saved_norms, &slices.sizes)?);
        let along = slices.inner(grad_w, saved_v)?;
        let (along, norms) = (("grad_w", (&along).into()), ("saved_norms", (&norms).into()));
        let across = formula!(dtype.wide(), |grad, v, g, along, norm| g / norm * (grad - v * (along / (norm * norm))));
        let operands =
            [("grad_w", grad_w.into()), ("saved_v", saved_v.into()), ("saved_g", (&lengths).into()), along, norms];
        let grad_g = map(formula!(dtype.wide(), |along, norm| along / norm), &[along, norms], dtype)?;
        Ok((map(across, &operands, dtype)?, reshaped(&grad_g, saved_g.sizes())?))
    }
}

//! Products with vectors, sums of products, and distances between vectors.

use crate::{
    checks::{has_dtype, has_rank, has_sizes},
    copy::{converted, widened},
    shape::{self, Dims},
    view::reshaped,
};
use tilewright_runtime::{DType, Error, Result, Tensor};

fn require_numbers(name: &str, factor: &Tensor) -> Result<()> {
    if factor.dtype() == DType::Bool { Err(Error::unsupported(name, "is bool, which has no product")) } else { Ok(()) }
}

/// Checks a matrix and a vector that it can multiply, and gives that as a column.
fn column((name, matrix): (&str, &Tensor), vec: &Tensor) -> Result<Tensor> {
    has_rank(name, matrix, 2)?;
    require_numbers(name, matrix)?;
    has_sizes("vec", vec, &[matrix.size(1)])?;
    has_dtype("vec", vec, matrix.dtype())?;
    vec.unsqueeze(1)
}

ops! {
    /// The sum of the products of two vectors' elements.
    "aten.dot.default" =>
    fn dot(input: &Tensor, tensor: &Tensor) -> Tensor {
        has_rank("input", input, 1)?;
        require_numbers("input", input)?;
        has_sizes("tensor", tensor, input.sizes())?;
        has_dtype("tensor", tensor, input.dtype())?;
        converted(&crate::sum(&crate::mul(&widened(input)?, tensor)?)?, input.dtype())
    }

    /// The product of a matrix and a vector.
    "aten.mv.default" =>
    fn mv(input: &Tensor, vec: &Tensor) -> Tensor {
        crate::mm(input, &column(("input", input), vec)?)?.view(&[input.size(0)])
    }

    /// `beta * input + alpha * (mat @ vec)`, with `input` broadcast.
    "aten.addmv.default" =>
    fn addmv(input: &Tensor, mat: &Tensor, vec: &Tensor, beta: Literal = 1, alpha: Literal = 1) -> Tensor {
        let vec = column(("mat", mat), vec)?;
        crate::addmm_with(&input.unsqueeze(input.rank())?, mat, &vec, beta, alpha)?.view(&[mat.size(0)])
    }

    /// `beta * input + alpha * (batch1 @ batch2).sum(0)`, with `input` broadcast.
    "aten.addbmm.default" =>
    fn addbmm(input: &Tensor, batch1: &Tensor, batch2: &Tensor, beta: Literal = 1, alpha: Literal = 1) -> Tensor {
        has_rank("batch1", batch1, 3)?;
        has_rank("batch2", batch2, 3)?;
        has_sizes("batch2", batch2, &[batch1.size(0), batch1.size(2), batch2.size(2)])?;
        has_dtype("batch2", batch2, batch1.dtype())?;
        require_numbers("batch1", batch1)?;
        let depth = batch1.size(0) * batch1.size(2);
        let left = reshaped(&batch1.transpose(0, 1)?, &[batch1.size(1), depth])?;
        crate::addmm_with(input, &left, &reshaped(batch2, &[depth, batch2.size(2)])?, beta, alpha)
    }

    /// The `p`-norm of the difference of each row of `x1` from each row of `x2`. The differences are stored.
    "aten._cdist_forward.default" =>
    fn cdist(x1: &Tensor, x2: &Tensor, p: f64, _compute_mode: Option<i64>) -> Tensor {
        if !matches!(x1.dtype(), DType::F32 | DType::F64) || x1.rank() < 2 {
            return Err(Error::invalid(
                "x1",
                format!("is {} {:?}, but must be matrices of f32 or f64", x1.dtype(), x1.sizes()),
            ));
        }
        has_dtype("x2", x2, x1.dtype())?;
        if x2.rank() < 2 || x2.sizes().last() != x1.sizes().last() {
            return Err(Error::invalid(
                "x2",
                format!("has sizes {:?}, but must have rows as long as `x1`'s", x2.sizes()),
            ));
        }
        shape::broadcast("x2", &mut Dims::from(&x1.sizes()[..x1.rank() - 2]), &x2.sizes()[..x2.rank() - 2])?;
        if p.is_nan() || p < 0.0 {
            return Err(Error::invalid("p", format!("is {p}, but must be 0 or more")));
        }
        let differences = crate::sub(&crate::unsqueeze(x1, -2)?, &crate::unsqueeze(x2, -3)?)?;
        // Rows of no elements are at no distance, in every norm.
        let p = if x1.size(x1.rank() - 1) == 0 { 1.0 } else { p };
        crate::linalg_vector_norm_with(&differences, p, Some(&[-1]), false, None)
            .map_err(|error| error.for_argument("p"))
    }
}

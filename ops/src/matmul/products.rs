//! `mm`, `bmm` and their forms with an addend.

use crate::{
    copy::element,
    engines::{
        formula::Formula,
        product::{Epilogue, Matrix, multiply},
        split::{Cut, in_parts, is_large},
    },
    form::Exact,
    memo::once_per_layout,
};
use tilewright_runtime::{DType, Error, Literal, Result, Tensor};

/// A factor with the name of its parameter.
type Factor<'a> = (&'static str, &'a Tensor);

/// A matrix, or a batch of them.
fn matrices(tensor: &Tensor) -> Matrix {
    let rows = tensor.rank() - 2;
    Matrix::new(tensor.clone(), [&[0][..rows], &[rows], &[rows + 1]])
}

/// An unset tensor for the product of two factors of this rank.
fn result_for(rank: usize, left: Factor<'_>, right: Factor<'_>) -> Result<Tensor> {
    if let Some((name, tensor)) = [left, right].into_iter().find(|(_, tensor)| tensor.rank() != rank) {
        return Err(Error::invalid(name, format!("has sizes {:?}, but must have {rank} axes", tensor.sizes())));
    }
    let ((_, a), (name, b), rows) = (left, right, rank - 2);
    if a.sizes()[..rows] != b.sizes()[..rows] || a.size(rows + 1) != b.size(rows) {
        return Err(Error::invalid(
            name,
            format!("has sizes {:?}, which {:?} cannot be multiplied by", b.sizes(), a.sizes()),
        ));
    }
    require_dtype(right, a.dtype())?;
    if a.dtype() == DType::Bool {
        return Err(Error::unsupported(left.0, "is bool, which has no matrix product"));
    }
    Tensor::empty(a.device(), &[a.size(0), a.size(rows), b.size(rows + 1)][1 - rows..], a.dtype())
}

fn require_dtype((name, tensor): Factor<'_>, dtype: DType) -> Result<()> {
    match tensor.dtype() {
        same if same == dtype => Ok(()),
        other => Err(Error::invalid(name, format!("has dtype {other}, but the first factor has {dtype}"))),
    }
}

/// Writes the product of two matrices, or two batches of them, to `out`, which may have any dtype.
pub(crate) fn multiply_into(out: &Tensor, left: &Tensor, right: &Tensor) -> Result<()> {
    multiply_in_parts([left, right, out], None, &Epilogue::none())
}

/// `out = epilogue(left @ right, addend)`, cut along the batch, the rows and the columns as far as bindings need.
fn multiply_in_parts(
    [left, right, out]: [&Tensor; 3],
    addend: Option<&Tensor>,
    epilogue: &Epilogue<'_, Formula>,
) -> Result<()> {
    let rank = out.rank();
    let whole = |[left, right, out]: [&Tensor; 3], addend: Option<&Tensor>| {
        let mut result = matrices(out);
        result.tensors.extend(addend.cloned());
        multiply(matrices(left), matrices(right), result, Epilogue { ..*epilogue })
    };
    if ![left, right, out].into_iter().chain(addend).any(is_large) {
        return whole([left, right, out], addend);
    }
    let without = |tensor, depth| Cut::along(tensor, (0..rank).map(|axis| (axis != depth).then_some(axis)));
    let cuts = [without(left, rank - 1), without(right, rank - 2), Cut::broadcast(out, rank).written()];
    let cuts: Vec<_> = cuts.into_iter().chain(addend.map(|addend| Cut::broadcast(addend, rank))).collect();
    in_parts(out.sizes(), &cuts, &|part| whole(std::array::from_fn(|at| &part.tensors[at]), part.tensors.get(3)))
}

fn product(rank: usize, left: Factor<'_>, right: Factor<'_>) -> Result<Tensor> {
    once_per_layout(("product", rank), [left.1, right.1], |[a, b]| {
        let out = result_for(rank, (left.0, a), (right.0, b))?;
        multiply_into(&out, a, b)?;
        Ok(out)
    })
}

fn product_plus(
    rank: usize,
    input: &Tensor,
    left: Factor<'_>,
    right: Factor<'_>,
    beta: Literal,
    alpha: Literal,
) -> Result<Tensor> {
    let key = ("product_plus", rank, Exact(beta), Exact(alpha));
    once_per_layout(key, [input, left.1, right.1], |[input, a, b]| {
        plan_product_plus(rank, input, (left.0, a), (right.0, b), beta, alpha)
    })
}

fn is_zero(number: Literal) -> bool {
    number.to_f64() == 0.0 && number.imaginary() == 0.0
}

fn plan_product_plus(
    rank: usize,
    input: &Tensor,
    left: Factor<'_>,
    right: Factor<'_>,
    beta: Literal,
    alpha: Literal,
) -> Result<Tensor> {
    let out = result_for(rank, left, right)?;
    require_dtype(("input", input), out.dtype())?;
    let addend = input.expand(out.sizes()).map_err(|error| error.for_argument("input"))?;
    let sums = out.dtype().wide();
    let (alpha, beta) = (element("alpha", alpha, sums)?, element("beta", beta, sums)?);
    // With beta 0 the input is not read, so that NaN in it does not spread.
    let (body, addend) = if is_zero(beta) {
        (formula!(sums, |sum, alpha| alpha * sum), None)
    } else {
        (formula!(sums, |sum, input, alpha, beta| alpha * sum + beta * input), Some(&addend))
    };
    // Nor, with alpha 0, are the factors.
    let depth = if is_zero(alpha) { 0 } else { left.1.size(rank - 1) };
    multiply_in_parts(
        [&left.1.narrow(rank - 1, 0, depth)?, &right.1.narrow(rank - 2, 0, depth)?, &out],
        addend,
        &Epilogue { body, outputs: 1, numbers: &[(alpha, sums), (beta, sums)] },
    )?;
    Ok(out)
}

ops! {
    /// The product of two matrices.
    "aten.mm.default" =>
    fn mm(input: &Tensor, mat2: &Tensor) -> Tensor {
        product(2, ("input", input), ("mat2", mat2))
    }

    /// The products of two batches of matrices.
    "aten.bmm.default" =>
    fn bmm(input: &Tensor, mat2: &Tensor) -> Tensor {
        product(3, ("input", input), ("mat2", mat2))
    }

    /// `beta * input + alpha * (mat1 @ mat2)`, with `input` broadcast.
    "aten.addmm.default" =>
    fn addmm(input: &Tensor, mat1: &Tensor, mat2: &Tensor, beta: Literal = 1, alpha: Literal = 1) -> Tensor {
        product_plus(2, input, ("mat1", mat1), ("mat2", mat2), beta, alpha)
    }

    /// `beta * input + alpha * (batch1 @ batch2)`, with `input` broadcast.
    "aten.baddbmm.default" =>
    fn baddbmm(input: &Tensor, batch1: &Tensor, batch2: &Tensor, beta: Literal = 1, alpha: Literal = 1) -> Tensor {
        product_plus(3, input, ("batch1", batch1), ("batch2", batch2), beta, alpha)
    }
}

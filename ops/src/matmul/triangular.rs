//! Systems of equations whose matrix is triangular. Small ones are solved by substitution, and the rest is products.

use crate::{bmm, copy::copy_into, engines::split::along_leading, shape::Dims, sub_, view::reshaped};
use tilewright_runtime::{Error, Result, prelude::*};

/// The most unknowns that one thread solves for.
const BLOCK: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Triangle {
    is_upper: bool,
    has_unit_diagonal: bool,
}

/// Overwrites each column of `x` with its solution.
#[kernel]
fn substitute(a: &View<Any, 3>, x: &mut View<Any, 3>, #[comptime] triangle: Triangle) {
    let (batch, column, len) = (global_id() / x.size(2), global_id() % x.size(2), x.size(1));
    if batch >= x.size(0) {
        return;
    }
    let in_turn = |step: usize| if triangle.is_upper { len - 1 - step } else { step };
    with_dtype(x.dtype(), || {
        for step in 0..len {
            let row = in_turn(step);
            let mut rest = x[[batch, row, column]] as Dyn;
            for earlier in 0..step {
                rest -= a[[batch, row, in_turn(earlier)]] as Dyn * x[[batch, in_turn(earlier), column]] as Dyn;
            }
            if !triangle.has_unit_diagonal {
                rest /= a[[batch, row, row]] as Dyn;
            }
            x[[batch, row, column]] = rest as Any;
        }
    });
}

fn solve_in_place(a: &Tensor, x: &Tensor, triangle: Triangle) -> Result<()> {
    let len = x.size(1);
    if len <= BLOCK {
        return along_leading(&[x.size(0)], &[a], &[x], |a, x| {
            substitute::launch(Grid::covering(x[0].len() / len), a[0], x[0], triangle)
        });
    }
    let middle = len.next_power_of_two() / 2;
    let (first, second) = if triangle.is_upper { (middle..len, 0..middle) } else { (0..middle, middle..len) };
    let block = |rows: &std::ops::Range<usize>, columns: &std::ops::Range<usize>| {
        a.slice(1, rows.clone(), 1)?.slice(2, columns.clone(), 1)
    };
    let (known, unknown) = (x.slice(1, first.clone(), 1)?, x.slice(1, second.clone(), 1)?);
    solve_in_place(&block(&first, &first)?, &known, triangle)?;
    sub_(&unknown, &bmm(&block(&second, &first)?, &known)?)?;
    solve_in_place(&block(&second, &second)?, &unknown, triangle)
}

/// The leading sizes of two stacks of matrices, broadcast together.
fn batch_sizes(a: &Tensor, b: &Tensor) -> Dims {
    let rank = a.rank().max(b.rank());
    let size =
        |tensor: &Tensor, axis: usize| (axis + tensor.rank()).checked_sub(rank).map_or(1, |own| tensor.size(own));
    (0..rank - 2).map(|axis| if size(a, axis) == 1 { size(b, axis) } else { size(a, axis) }).collect()
}

/// `a x = b`.
fn solve(a: &Tensor, b: &Tensor, triangle: Triangle) -> Result<Tensor> {
    let (batch, [len, columns]) = (batch_sizes(a, b), [2, 1].map(|back| b.size(b.rank() - back)));
    let stacked = |columns| batch.iter().copied().chain([len, columns]).collect::<Dims>();
    let x = Tensor::empty(b.device(), &stacked(columns), b.dtype())?;
    if !x.is_empty() {
        let count = x.len() / (len * columns);
        copy_into(&x, &b.expand(x.sizes())?)?;
        let a = reshaped(&a.expand(&stacked(len))?, &[count, len, len])?;
        solve_in_place(&a, &x.view(&[count, len, columns])?, triangle)?;
    }
    Ok(x)
}

fn transposed(matrices: &Tensor) -> Result<Tensor> {
    matrices.transpose(matrices.rank() - 2, matrices.rank() - 1)
}

/// Each matrix comes with the name of its argument.
fn require_system([(a_name, a), (b_name, b)]: [(&str, &Tensor); 2], is_left: bool) -> Result<()> {
    let (dtype, sizes) = (a.dtype(), a.sizes());
    let is_square = matches!(sizes, [.., rows, columns] if rows == columns);
    if !is_square || !matches!(dtype, DType::F32 | DType::F64 | DType::Complex64) {
        return Err(Error::invalid(
            a_name,
            format!("is {dtype} {sizes:?}, but must be square, and f32, f64 or complex64"),
        ));
    }
    let mut batches = sizes.iter().rev().zip(b.sizes().iter().rev()).skip(2);
    let broadcasts = batches.all(|(&own, &other)| own == other || own == 1 || other == 1);
    if b.rank() < 2
        || b.dtype() != dtype
        || !broadcasts
        || b.size(b.rank() - 1 - usize::from(is_left)) != a.size(a.rank() - 1)
    {
        return Err(Error::invalid(
            b_name,
            format!("is {} {:?}, which does not fit {dtype} {sizes:?}", b.dtype(), b.sizes()),
        ));
    }
    Ok(())
}

ops! {
    /// Solves `input x = b`, or else `x input = b`, reading only one triangle of `input`. It takes f32, f64 and complex64.
    "aten.linalg_solve_triangular.default" =>
    fn linalg_solve_triangular(
        input: &Tensor,
        b: &Tensor,
        upper: bool,
        left: bool = true,
        unitriangular: bool = false
    ) -> Tensor {
        require_system([("input", input), ("b", b)], left)?;
        let triangle = Triangle { is_upper: upper == left, has_unit_diagonal: unitriangular };
        if left { solve(input, b, triangle) } else { transposed(&solve(&transposed(input)?, &transposed(b)?, triangle)?) }
    }

    /// The older form of [`linalg_solve_triangular`], which solves `a x = input` and also gives a copy of `a`.
    "aten.triangular_solve.default" =>
    fn triangular_solve(
        input: &Tensor,
        a: &Tensor,
        upper: bool = true,
        transpose: bool = false,
        unitriangular: bool = false
    ) -> (Tensor, Tensor) {
        require_system([("a", a), ("input", input)], true)?;
        let triangle = Triangle { is_upper: upper != transpose, has_unit_diagonal: unitriangular };
        let x = solve(&if transpose { transposed(a)? } else { a.clone() }, input, triangle)?;
        let sizes: Dims = x.sizes()[..x.rank() - 1].iter().copied().chain([a.size(a.rank() - 1)]).collect();
        Ok((x, crate::to_copy(&a.expand(&sizes)?)?))
    }
}

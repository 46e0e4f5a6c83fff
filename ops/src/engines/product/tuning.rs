//! Has the tuner try a product's schedules.

use super::{
    BATCH, COLUMN, Epilogue, Matrix, ROW,
    costs::Method,
    run,
    schedule::{self, Problem, Schedule},
};
use tilewright_runtime::{Result, Tensor, tile::Precision, tune};

/// The estimate's choice, unless tuning is on. Trials have no epilogue, so that all epilogues share their times.
pub(super) fn best_schedule(factors: [&Matrix; 2], result: &Matrix, problem: Problem) -> Result<Schedule> {
    let (out, device) = (result.tensor(), result.tensor().device());
    let default = schedule::choose(problem, device.target());
    let Some(settings) = tune::settings(device) else { return Ok(default) };

    // A streamed product's depth follows from its threads.
    let sizes = settings.workgroup_sizes.iter().filter(|_| default.method != Method::Streamed);
    let resized = sizes.map(|&threads| Schedule { tiling: default.tiling.with_threads(threads), ..default });
    let mut schedules = vec![default];
    for other in schedule::alternatives(problem, device.target()).into_iter().chain(resized) {
        // A fused product that is one launch stays one.
        let adds_launch = problem.is_fused && default.splits == 1 && other.splits > 1;
        if !adds_launch && !schedules.iter().any(|known| known.to_string() == other.to_string()) {
            schedules.push(other);
        }
    }
    let trial = |&schedule: &Schedule, inputs: &[&Tensor]| {
        let [left, right] = [0, 1].map(|at| over(factors[at], inputs[at].clone()));
        let result = scratch_like(result)?;
        run([&left, &right], &result, Epilogue::none(), problem, schedule)?;
        Ok(result.tensors.into_vec())
    };
    let [left, right] = factors.map(describe);
    let name = format!("product of {left} and {right} into {} {} {:?}", describe(result), out.dtype(), out.strides());
    let name = if problem.precision == Precision::High { format!("{name} at high precision") } else { name };
    tune::fastest(name, &factors.map(Matrix::tensor), &schedules, trial).copied()
}

fn over(matrix: &Matrix, tensor: Tensor) -> Matrix {
    Matrix { tensors: [tensor].into_iter().collect(), ..matrix.clone() }
}

/// A result whose every element the product writes, with the real one's layout if that is such a one.
fn scratch_like(result: &Matrix) -> Result<Matrix> {
    let out = result.tensor();
    if (0..out.rank()).all(|axis| result.is_plain(axis)) {
        return Ok(over(result, Tensor::empty_strided(out.device(), out.sizes(), out.strides(), out.dtype())?));
    }
    let sizes = [BATCH, ROW, COLUMN].map(|part| result.extent(part));
    Ok(Matrix::new(Tensor::empty(out.device(), &sizes, out.dtype())?, [&[0], &[1], &[2]]))
}

/// The axis, extent and step of each digit. Tuning caches hold this text.
fn describe(matrix: &Matrix) -> String {
    let parts = matrix.digits.each_ref().map(|digits| {
        digits
            .iter()
            .map(|digit| format!("{}:{}*{}", digit.axis, digit.extent, digit.step))
            .collect::<Vec<_>>()
            .join(" ")
    });
    format!("({}) from {:?}", parts.join(", "), &matrix.origin[..])
}

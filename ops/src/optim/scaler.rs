//! What a gradient scaler does on the device, so that no step waits for it.

use super::{foreach_norm_with, lists::one_number};
use crate::{
    engines::map::{self, Source, many, refuse_self_overlap},
    linalg_vector_norm_with,
    promotion::floating,
    stack,
};
use smallvec::smallvec;
use tilewright_runtime::{DType, Error, Result, Tensor};

fn one_float(name: &str, tensor: &Tensor) -> Result<Tensor> {
    floating(name, tensor).and_then(|_| one_number(name, tensor))
}

ops! {
    /// Multiplies each tensor by `inv_scale`, in place, and sets `found_inf` to 1 if an element was not finite.
    "aten._amp_foreach_non_finite_check_and_unscale_.default" =>
    fn amp_foreach_non_finite_check_and_unscale_(input: &[Tensor], found_inf: &Tensor, inv_scale: &Tensor) -> Vec<Tensor> {
        let (found, factor) = (one_float("found_inf", found_inf)?, one_float("inv_scale", inv_scale)?);
        input.iter().try_for_each(|tensor| floating("input", tensor).and_then(|_| refuse_self_overlap(tensor)))?;
        let filled = Vec::from_iter(input.iter().filter(|tensor| !tensor.is_empty()).cloned());
        if filled.is_empty() {
            return Ok(Vec::new());
        }
        let peaks = stack(&foreach_norm_with(&filled, f64::INFINITY, None)?)?;
        let peak = linalg_vector_norm_with(&peaks, f64::INFINITY, None, false, None)?;
        let noted = formula!(peak.dtype().wide(), |peak, found| select(peak.is_finite(), found, Dyn::one()));
        map::run(noted, &[&peak, &found].map(Source::Tensor), &[&found])?;
        for compute in [DType::F32, DType::F64] {
            let own = filled.iter().filter(|tensor| tensor.dtype().wide() == compute);
            let sets = own.map(|tensor| many::Set { inputs: smallvec![tensor], outputs: smallvec![tensor] });
            many::run(formula!(compute, |x, factor| x * factor), &Vec::from_iter(sets), &[Source::Tensor(&factor)])?;
        }
        Ok(Vec::new())
    }

    /// Shrinks a scale in place unless `found_inf` is 0, and grows it after `growth_interval` good steps if it stays finite.
    ///
    /// `growth_tracker` counts those steps, in place.
    "aten._amp_update_scale_.default" =>
    fn amp_update_scale_(
        input: &Tensor,
        growth_tracker: &Tensor,
        found_inf: &Tensor,
        scale_growth_factor: f64,
        scale_backoff_factor: f64,
        growth_interval: i64,
    ) -> Tensor {
        let (scale, found) = (one_float("input", input)?, one_float("found_inf", found_inf)?);
        let (streak, compute) = (one_number("growth_tracker", growth_tracker)?, input.dtype().wide());
        if streak.dtype() != DType::I32 {
            return Err(Error::invalid("growth_tracker", format!("has dtype {}, but must be i32", streak.dtype())));
        }
        let updated = formulas!(compute, |scale, streak: i32, has_failed: bool, growth, backoff, interval: i32| {
            let (is_due, grown) = (streak + 1 == interval, scale * growth);
            let unless_failed = select(is_due & grown.is_finite(), grown, scale);
            [select(has_failed, scale * backoff, unless_failed) as Any, select(has_failed | is_due, 0, streak + 1) as Any]
        });
        let factors = [scale_growth_factor, scale_backoff_factor].map(|factor| Source::Number(factor.into(), compute));
        // No streak reaches an interval that is out of its range.
        let interval = Source::Number(i32::try_from(growth_interval).unwrap_or(0).into(), DType::I32);
        let sources = [&[&scale, &streak, &found].map(Source::Tensor)[..], &factors, &[interval]].concat();
        map::run(updated, &sources, &[&scale, &streak]).map(|()| input.clone())
    }
}

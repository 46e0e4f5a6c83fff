//! `tilewright run --check`: compares a case's values on a device with the interpreter's.

use crate::case::{Case, tensors_of};
use crate::{inputs, work::Work};
use tilewright::ops::{self, Value};
use tilewright::{Backend, Complex32, Complex64, DType, Device, Element, Literal, Result, Tensor, bf16, f16};

/// The interpreter takes some seconds over a case of this size.
const MAX_BYTES: u64 = 4 << 20;
const MAX_FLOPS: f64 = 2e8;

#[derive(Clone)]
pub enum Verdict {
    Agrees,
    /// Why the case was not compared.
    Unchecked(&'static str),
}

pub struct Checker {
    device: Device,
    interpreter: Device,
}

impl Checker {
    pub fn new(device: Device) -> Result<Self> {
        Ok(Self { device, interpreter: Device::open(Backend::Cpu, false)? })
    }

    /// A difference is an error, like a failure to run.
    pub fn check(&self, op: &str, case: &Case) -> Result<Verdict, String> {
        const TOO_LARGE: Verdict = Verdict::Unchecked("too large for the interpreter");
        if case.input_bytes() > MAX_BYTES {
            return Ok(TOO_LARGE);
        }
        let got = call(&self.device, op, case).map_err(|error| error.to_string())?;
        if op.contains("empty") {
            return Ok(Verdict::Unchecked("its values are unset"));
        }
        if Work::of(op, case, &got).flops > MAX_FLOPS {
            return Ok(TOO_LARGE);
        }
        let expected = call(&self.interpreter, op, case).map_err(|error| format!("on the interpreter: {error}"))?;
        let (got, expected) = (tensors_of(&got), tensors_of(&expected));
        if expected.is_empty() {
            return Ok(Verdict::Unchecked("it gives no dense tensor"));
        }
        for (position, (got, expected)) in got.into_iter().zip(expected).enumerate() {
            if let Some(difference) = difference(got, expected).map_err(|error| error.to_string())? {
                return Err(format!("result {position} differs from the interpreter's: {difference}"));
            }
        }
        Ok(Verdict::Agrees)
    }
}

fn call(device: &Device, op: &str, case: &Case) -> Result<Value> {
    let inputs = inputs::make(device, op, case)?;
    ops::manual_seed(0);
    let result = match &case.graph {
        Some(graph) => graph.compile(device).run(&inputs.args).map(Value::List),
        None => ops::find(op)?.call(device, &inputs.args, &inputs.kwargs),
    };
    device.synchronize().and(result)
}

/// The relative L2 error that another order of summation and a GPU's own functions may cause.
fn tolerance(dtype: DType) -> f64 {
    match dtype.real() {
        DType::F16 => 2e-3,
        DType::Bf16 => 2e-2,
        DType::F32 => 1e-4,
        _ => 1e-12,
    }
}

fn difference(got: &Tensor, expected: &Tensor) -> Result<Option<String>> {
    if got.sizes() != expected.sizes() {
        return Ok(Some(format!("it has sizes {:?}, not {:?}", got.sizes(), expected.sizes())));
    }
    let (dtype, got, expected) = (got.dtype(), elements(got)?, elements(expected)?);
    if !dtype.real().is_float() {
        let count = got.iter().zip(&expected).filter(|(a, b)| a != b).count();
        return Ok((count > 0).then(|| format!("{count} of {} elements are others", got.len())));
    }
    let parts = |all: Vec<Literal>| all.into_iter().flat_map(|number| [number.to_f64(), number.imaginary()]);
    let (mut error, mut size) = (0.0_f64, 0.0_f64);
    for (a, b) in parts(got).zip(parts(expected)) {
        error = if a == b || a.is_nan() && b.is_nan() { error } else { error.hypot(a - b) };
        size = if b.is_finite() { size.hypot(b) } else { size };
    }
    let (bound, relative) = (tolerance(dtype), error / size);
    Ok(if error <= bound * size { None } else { Some(format!("the error is {relative:.1e}, past {bound:e}")) })
}

fn elements(tensor: &Tensor) -> Result<Vec<Literal>> {
    fn read<T: Element>(tensor: &Tensor) -> Result<Vec<Literal>> {
        Ok(tensor.to_vec::<T>()?.into_iter().map(Into::into).collect())
    }
    match tensor.dtype() {
        DType::Bool => read::<bool>(tensor),
        DType::U8 => read::<u8>(tensor),
        DType::I8 => read::<i8>(tensor),
        DType::I16 => read::<i16>(tensor),
        DType::I32 => read::<i32>(tensor),
        DType::F16 => read::<f16>(tensor),
        DType::Bf16 => read::<bf16>(tensor),
        DType::F32 => read::<f32>(tensor),
        DType::F64 => read::<f64>(tensor),
        DType::Complex32 => read::<Complex32>(tensor),
        DType::Complex64 => read::<Complex64>(tensor),
        // Files name no other dtype.
        _ => read::<i64>(tensor),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differs<T: Element>(got: [T; 2], expected: [T; 2]) -> bool {
        let device = Device::open(Backend::Cpu, false).unwrap();
        let [got, expected] = [got, expected].map(|values| Tensor::from_slice(&device, &values, &[2]).unwrap());
        difference(&got, &expected).unwrap().is_some()
    }

    #[test]
    fn only_rounding_passes() {
        assert!(!differs([1.000_01, f32::NAN], [1.0, f32::NAN]));
        assert!(differs([1.001_f32, 0.0], [1.0, 0.0]));
        assert!(differs([1.0, f32::NAN], [1.0, 0.0]));
        assert!(differs([f16::MAX; 2], [f16::MAX, f16::INFINITY]));
        assert!(differs([1_i64 << 60, 0], [(1 << 60) + 1, 0]));
    }
}

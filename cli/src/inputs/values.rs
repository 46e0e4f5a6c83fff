//! The bytes of one tensor.

use super::domain::{Domain, INTEGERS_BELOW, ValueAt};
use crate::case::InputSpec;
use fastrand::Rng;
use tilewright::{DType, bf16, f16};

/// Random values repeat after this many, so a large tensor costs no more than a copy. It is prime, so rows differ.
const PERIOD: usize = 65_521;

/// Everything under the tensor, gaps included.
pub fn storage(spec: &InputSpec, domain: &Domain, seed: u64) -> Vec<u8> {
    let mut random = Rng::with_seed(seed);
    let whole = spec.dtype().is_integer();
    match domain {
        Domain::Computed(value_at) => computed(spec, value_at),
        // Indices that repeated would stay in the cache, and flatter the time.
        Domain::Below(bound) => repeated(spec, usize::MAX, || random.usize(..(*bound).max(1)) as f64),
        Domain::Any if spec.dtype() == DType::Bool => repeated(spec, PERIOD, || random.bool().into()),
        Domain::Any if whole => repeated(spec, PERIOD, || random.usize(..INTEGERS_BELOW) as f64),
        Domain::Any => repeated(spec, PERIOD, || normal(&mut random) * spec.scale),
        Domain::Positive { below } if whole => repeated(spec, PERIOD, || random.usize(1..*below) as f64),
        Domain::Positive { .. } => repeated(spec, PERIOD, || 0.5 + random.f64()),
    }
}

/// Box and Muller's transform.
fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

fn repeated(spec: &InputSpec, period: usize, mut draw: impl FnMut() -> f64) -> Vec<u8> {
    let (part, total) = (spec.dtype().real(), spec.span() * spec.dtype().size());
    let mut bytes = Vec::with_capacity(total);
    bytes.resize(spec.span().min(period) * spec.dtype().size(), 0);
    bytes.chunks_exact_mut(part.size()).for_each(|slot| encode(part, draw(), slot));
    while bytes.len() < total {
        bytes.extend_from_within(..bytes.len().min(total - bytes.len()));
    }
    bytes
}

fn computed(spec: &InputSpec, value_at: &ValueAt) -> Vec<u8> {
    let part = spec.dtype().real();
    let mut bytes = vec![0; spec.span() * spec.dtype().size()];
    let mut at = vec![0; spec.rank()];
    for _ in 0..spec.len() {
        let offset: usize = at.iter().zip(spec.strides()).map(|(index, stride)| index * stride).sum();
        encode(part, value_at(&at) as f64, &mut bytes[offset * spec.dtype().size()..][..part.size()]);
        for (index, &size) in at.iter_mut().zip(spec.sizes()).rev() {
            *index += 1;
            if *index < size {
                break;
            }
            *index = 0;
        }
    }
    bytes
}

fn encode(dtype: DType, value: f64, slot: &mut [u8]) {
    match dtype {
        DType::Bool => slot[0] = (value != 0.0).into(),
        DType::F16 => slot.copy_from_slice(&f16::from_f64(value).to_le_bytes()),
        DType::Bf16 => slot.copy_from_slice(&bf16::from_f64(value).to_le_bytes()),
        DType::F32 => slot.copy_from_slice(&(value as f32).to_le_bytes()),
        DType::F64 => slot.copy_from_slice(&value.to_le_bytes()),
        _ => slot.copy_from_slice(&(value as i64).to_le_bytes()[..dtype.size()]),
    }
}

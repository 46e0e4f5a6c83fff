//! The same bits as another type.

use super::{Raw, scalar::known_dtype};
use crate::prelude::*;
use tilewright_ir::Unary;

/// An f16 is held as an `f32`, whose exponent is this much greater, and whose fraction has 13 more bits.
const EXPONENT_OFFSET: u32 = 0x3800_0000;
/// The least f16 above zero is the reciprocal of this.
const SUBNORMAL_STEPS: f32 = 16_777_216.0;

#[device]
fn bits_of_half(value: f32) -> u32 {
    let (sign, magnitude) = (value.to_bits() >> 16 & 0x8000, value.to_bits() & 0x7fff_ffff);
    let subnormal = (value.abs() * SUBNORMAL_STEPS).convert(comptime! { Unary::Convert }, DType::U32);
    let finite = select(magnitude < 0x3880_0000, subnormal, (magnitude - EXPONENT_OFFSET) >> 13);
    sign | select(magnitude < 0x7f80_0000, finite, magnitude >> 13 & 0x7fff)
}

#[device]
fn half_of_bits(bits: u32) -> f32 {
    let magnitude = bits & 0x7fff;
    let subnormal = (magnitude as f32 * (1.0 / SUBNORMAL_STEPS)).to_bits();
    let normal = (magnitude << 13) + select(magnitude < 0x7c00, EXPONENT_OFFSET, 2 * EXPONENT_OFFSET);
    f32::from_bits((bits & 0x8000) << 16 | select(magnitude < 0x400, subnormal, normal))
}

/// The bits of a number, as the unsigned integer of its size.
fn to_unsigned(value: Raw) -> Raw {
    match value.dtype() {
        DType::F16 => bits_of_half(value.cast()).cast_to(DType::U16),
        DType::Bf16 => (value.cast::<f32>().to_bits() >> Val::from(16)).cast_to(DType::U16),
        dtype if dtype.size() < 4 => value.cast_to(dtype.unsigned()),
        dtype => value.convert(Unary::Bitcast, dtype.unsigned()),
    }
}

fn from_unsigned(bits: Raw, to: DType) -> Raw {
    match to {
        DType::F16 => Raw::new(to, half_of_bits(bits.cast()).id()),
        DType::Bf16 => (bits.cast::<u32>() << Val::from(16)).convert(Unary::Bitcast, to),
        _ if to.size() < 4 => bits.cast_to(to),
        _ => bits.convert(Unary::Bitcast, to),
    }
}

fn require_real(dtype: Option<DType>) -> DType {
    let real = dtype.filter(|dtype| dtype.is_integer() || dtype.is_float());
    real.unwrap_or_else(|| refuse("`bitcast` goes between integers and real floats: cast first"))
}

impl<T: Scalar> Val<T> {
    /// The same bits as another type of the same size.
    pub fn bitcast<U: Scalar>(self) -> Val<U> {
        let [from, to] = [Some(self.dtype()), known_dtype::<U>()].map(require_real);
        match to.size() {
            size if size != from.size() => {
                refuse(format!("`bitcast` keeps the size, which {from} and {to} do not share"))
            }
            4.. => self.convert(Unary::Bitcast, to),
            _ => from_unsigned(to_unsigned(self.raw()), to).retype(),
        }
    }
}

impl<T: Scalar> Vector<T> {
    /// The same bytes, little endian, as elements of another type. The length changes with their size.
    pub fn bitcast<U: Scalar>(self) -> Vector<U> {
        let elements = self.to_vec();
        let Some(first) = elements.first() else { return Vector::from([]) };
        let [from, to] = [Some(first.dtype()), known_dtype::<U>()].map(require_real);
        if !(elements.len() * from.size()).is_multiple_of(to.size()) {
            refuse(format!("{} elements of {from} are no whole number of {to}", elements.len()));
        }
        let larger = if from.size() < to.size() { to } else { from };
        let (count, shift) = (larger.size() / from.size().min(to.size()), 8 * from.size().min(to.size()));
        let bits: Vec<Val<Dyn>> =
            elements.iter().map(|element| to_unsigned(element.raw()).cast_to(larger.unsigned()).retype()).collect();
        let words: Vec<Val<Dyn>> = if larger == from {
            bits.iter().flat_map(|&word| (0..count).map(move |part| word >> Val::from(part * shift))).collect()
        } else {
            let join = |parts: &[Val<Dyn>]| {
                (1..count).fold(parts[0], |word, part| word | parts[part] << Val::from(part * shift))
            };
            bits.chunks(count).map(join).collect()
        };
        words.into_iter().map(|word| from_unsigned(word.cast_to(to.unsigned()), to).retype()).collect()
    }
}

macro_rules! float_bits {
    ($($float:ty, $bits:ty;)*) => {$(
        impl Val<$float> {
            /// The bits of this float.
            pub fn to_bits(self) -> Val<$bits> {
                self.bitcast()
            }

            /// The float with these bits.
            pub fn from_bits(bits: Val<$bits>) -> Self {
                bits.bitcast()
            }
        }
    )*};
}

float_bits!(f16, u16; bf16, u16; f32, u32; f64, u64;);

//! Unsigned keys that have the order of the elements.

use tilewright_runtime::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Order {
    /// NaN is the greatest, and the two zeros are equal.
    ByValue { dtype: DType, descending: bool },
    /// The key is 1 for zero, and 0 for all else.
    ZerosLast,
}

impl Order {
    /// How many bytes of a key are used.
    pub fn digits(self) -> usize {
        if let Self::ByValue { dtype, .. } = self { dtype.size() } else { 1 }
    }

    pub fn key_dtype(self) -> DType {
        if self.digits() > 4 { DType::U64 } else { DType::U32 }
    }
}

#[device]
pub(super) fn key<K: Int>(value: Any, #[comptime] order: Order) -> K {
    let ones = K::highest() >> comptime! { 8 * (K::dtype().size() - order.digits()) };
    let middle = (ones >> 1_u32) + K::one();
    match order {
        Order::ZerosLast => !(value as bool) as K,
        Order::ByValue { dtype, descending } => {
            let ascending = if dtype.is_float() {
                let (magnitude, is_negative) = magnitude_and_sign::<K>(value);
                select(value.is_nan(), ones, select(is_negative, middle - magnitude, middle + magnitude))
            } else if comptime! { matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64) } {
                (value as K ^ middle) & ones
            } else {
                value as K
            };
            if descending { ascending ^ ones } else { ascending }
        }
    }
}

/// A float's bits in its own format, without the sign, and the sign.
#[device]
fn magnitude_and_sign<K: Int>(value: Any) -> (K, bool) {
    if value.dtype() == DType::F64 {
        let bits = (value as f64).to_bits();
        return ((bits << 1_u32 >> 1_u32) as K, bits >> 63_u32 == 1);
    }
    let bits = (value as f32).to_bits();
    let single = bits & 0x7fff_ffff;
    let magnitude = match value.dtype() {
        DType::Bf16 => single >> 16_u32,
        DType::F16 => {
            let subnormal = (f32::from_bits(single) * 16_777_216.0) as u32;
            select(single < 0x3880_0000, subnormal, ((single - 0x3800_0000) >> 13_u32).min(0x7c00))
        }
        _ => single,
    };
    (magnitude as K, bits >> 31_u32 == 1)
}

/// One row along the last axis, counted in row-major order over the others.
pub(super) fn row_of(view: &View<Any, DYN>, row: Val<usize>) -> View<Any> {
    let outer = view.sizes().slice(0.into(), (view.rank() - 1).into());
    unravel(row, outer).fold(view.clone(), |view, at| view.at(at)).typed()
}

//! Casts between all dtypes, at their edges.

use crate::{
    differential::harness::same,
    support::{one_workgroup, tensor, zeros},
};
use std::fmt::Debug;
use tilewright::{Element, Literal, prelude::*};

/// Rust's `as`, extended as the manual says to the types that it does not have.
trait Reference: Element + Debug {
    fn from_whole(value: i128) -> Self;
    fn from_parts(re: f64, im: f64) -> Self;

    fn from_literal(value: Literal, from: DType) -> Self {
        match value {
            Literal::Int(whole) if from == DType::U64 => Self::from_whole((whole as u64).into()),
            Literal::Int(whole) => Self::from_whole(whole.into()),
            other => Self::from_parts(other.to_f64(), other.imaginary()),
        }
    }
}

macro_rules! references {
    ($($($ty:ty),*: |$re:ident, $im:pat_param| $cast:expr;)*) => {$($(
        #[allow(clippy::unnecessary_cast)]
        impl Reference for $ty {
            fn from_whole($re: i128) -> Self {
                let $im = 0.0;
                $cast
            }

            fn from_parts($re: f64, $im: f64) -> Self {
                $cast
            }
        }
    )*)*};
}

references! {
    u8, i8, u16, i16, u32, i32, u64, i64, f32, f64: |re, _| re as Self;
    f16, bf16: |re, _| Self::from_f32(re as f32);
    bool: |re, im| re as f64 != 0.0 || im != 0.0;
    Complex32: |re, im| Self::new(f16::from_f32(re as f32), f16::from_f32(im as f32));
    Complex64: |re, im| Self::new(re as f32, im as f32);
}

#[rustfmt::skip]
const WHOLE: [i128; 16] = [
    0, 1, -1, 255, 256, 2049, 65_520, 16_777_217, 1 << 31, (1 << 31) - 1, -(1 << 31) - 1, 1 << 32,
    (1 << 53) + 1, (1 << 60) + (1 << 36) + 1, 1 << 63, (1 << 63) - 1,
];
#[rustfmt::skip]
const REAL: [f64; 20] = [
    f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.9, 0.1, 1.003_906_25, 1.011_718_75, 255.9, -256.0, 2049.0, 65_519.0,
    65_520.0, 2_147_483_520.0, 2_147_483_648.0, -2_147_483_904.0, 4_294_967_296.0, -9.3e18, 1.8e19, 3.4e38,
];

fn edges<T: Reference>() -> Vec<T> {
    let real = REAL.map(|re| T::from_parts(re, if re == 0.0 { 2.0 } else { 0.0 }));
    if T::DTYPE.is_integer() { WHOLE.map(T::from_whole).into() } else { real.into() }
}

/// The result goes through a wide dtype, so that it is the cast that rounds and not the store.
#[kernel(workgroup_size = 32)]
fn cast_each(x: &View<Any>, out: &mut View<Any>, #[comptime] to: DType, #[comptime] constants: fn() -> Vec<Val<Any>>) {
    let i = local_id();
    if i < x.len() {
        out[i] = x[i].cast_to(to).widen().cast();
    }
    if i == 0 {
        out.store(x.len(), Vector::from_iter(constants()).map(|value| value.cast_to(to).widen()));
    }
}

fn check<From: Reference + Scalar, To: Reference, Wide: Reference>() {
    let (values, dtypes) = (edges::<From>(), [From::DTYPE, To::DTYPE]);
    let out = zeros(&[2 * values.len()], Wide::DTYPE);
    let constants = || edges::<From>().into_iter().map(|value| Val::from(value).cast()).collect();
    cast_each::launch(one_workgroup(), &tensor(&values), &out, To::DTYPE, constants).unwrap();
    for (position, (&value, got)) in values.iter().cycle().zip(out.to_vec::<Wide>().unwrap()).enumerate() {
        let wanted = To::from_literal(value.into(), From::DTYPE);
        assert!(same(got, wanted), "{dtypes:?}, element {position}: {value:?} gives {got:?}, not {wanted:?}");
    }
}

macro_rules! from {
    ($($name:ident $from:ty),*) => {$(
        #[test]
        fn $name() {
            from!(@to $from: bool bool, u8 u8, i8 i8, u16 u16, i16 i16, u32 u32, i32 i32, u64 u64, i64 i64, f16 f32, bf16 f32, f32 f32, f64 f64,
                Complex32 Complex64, Complex64 Complex64);
        }
    )*};
    (@to $from:ty: $($to:ident $wide:ident),*) => { $(check::<$from, $to, $wide>();)* };
}

from!(
    from_bool bool, from_u8 u8, from_i8 i8, from_u16 u16, from_i16 i16, from_u32 u32, from_i32 i32, from_u64 u64, from_i64 i64, from_f16 f16, from_bf16 bf16,
    from_f32 f32, from_f64 f64, from_complex32 Complex32, from_complex64 Complex64
);

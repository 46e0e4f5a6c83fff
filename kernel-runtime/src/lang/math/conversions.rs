//! `from` and `into`, for the conversions that lose nothing.

use crate::{bf16, f16, lang::Val};

macro_rules! lossless {
    ($($from:ty => $($to:ty),*;)*) => {$($(
        impl From<Val<$from>> for Val<$to> {
            fn from(value: Val<$from>) -> Self {
                value.cast()
            }
        }
    )*)*};
}

lossless! {
    bool => u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, f32, f64;
    i8 => i16, i32, i64, isize, f32, f64;
    u16 => u32, i32, u64, i64, usize, f32, f64;
    i16 => i32, i64, isize, f32, f64;
    u8 => u16, i16, u32, i32, u64, i64, usize, isize, f32, f64;
    u32 => u64, i64, f64;
    i32 => i64, f64;
    f16 => f32, f64;
    bf16 => f32, f64;
    f32 => f64;
}

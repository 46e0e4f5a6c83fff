//! Narrow integers, bit casts and the methods of numbers.

use tilewright::{bf16, f16};

super::snippets! { x, a;
    narrow_integers_wrap { (a[1] as i8).wrapping_mul(x as i8 * 9) as i32 + (a[2] as u16).wrapping_mul(300) as i32 + ((a[2] * 11) as i16 >> 2) as i32 }
    narrow_integers_saturate { (a[2] as f32) as i8 as i32 + (a[1] as f32 * 400.0) as u16 as i32 + (a[2] as i16).saturating_mul(x as i16 * 4) as i32 }
    narrow_ranges { let mut s = 0; for i in (-128_i8..=x as i8).rev().step_by(50) { s = s * 3 + i as i32; } s }
    lossless_conversions { i32::from(a[1] as i8) + i32::from(x as u16) }
    bits_of_f16 { f16::from_f32(a[2] as f32 * 0.37).to_bits() as i32 + f16::from_bits(0x4500 + x.abs() as u16 * 256).to_f32() as i32 }
    bits_of_bf16 { bf16::from_f32(a[2] as f32 * 0.37).to_bits() as i32 + bf16::from_bits(0x4200 + x.abs() as u16).to_f32() as i32 }
    rotations { (a[1] as u32).rotate_left(x as u32) as i32 ^ a[2].rotate_right(3) }
    logarithms { (x.unsigned_abs() + 1).ilog2() as i32 + 10 * (a[2].abs() + 1).ilog10() as i32 + a[2].abs().isqrt() }
    checked_arithmetic { x.checked_mul(1 << 29).and_then(|v| v.checked_add(1 << 30)).unwrap_or(-1) }
    sine_and_cosine { let (s, c) = (x as f32).sin_cos(); ((s * 100.0).round() + c * 10.0) as i32 }
    roots_and_angles { ((x * x * x) as f32).cbrt().round() as i32 + (a[0] as f32).atan().to_degrees().round() as i32 }
}

//! Arithmetic of each dtype. Floats get only operations that every GPU rounds as Rust does.

use super::harness::differential;

macro_rules! integers {
    ($($name:ident: $ty:ty = $values:expr;)*) => {$(differential! {
        $name(a, b: $ty = $values) -> [$ty; 16] {
            let divides = b != 0 && !(a == <$ty>::MIN && b == !0);
            let (quotient, remainder) = if divides { (a / b, a % b) } else { (0, 0) };
            let order = (a < b) as $ty + 2 * (a <= b) as $ty + 4 * (a == b) as $ty + 8 * (a >= b) as $ty;
            let mut x = a;
            x ^= b;
            x <<= 3;
            x -= b;
            [
                a + b, a - b, a * b, quotient, remainder, a & b, a | b, !a, a << b, a >> b, a.min(b), a.max(b), order, x,
                a / 7 + a % 4, (a + 100 + 100 + 100) * 9 * 31,
            ]
        }
    })*};
}

integers! {
    arithmetic_of_u8: u8 = [0, 1, 7, 8, 128, 255];
    arithmetic_of_u16: u16 = [0, 1, 7, 16, 1 << 15, u16::MAX];
    arithmetic_of_i16: i16 = [i16::MIN, -7, -1, 0, 17, i16::MAX];
    arithmetic_of_i8: i8 = [i8::MIN, -7, -1, 0, 9, i8::MAX];
    arithmetic_of_u32: u32 = [0, 1, 7, 32, 65_537, 1 << 31, u32::MAX];
    arithmetic_of_i32: i32 = [i32::MIN, -7, -2, -1, 0, 2, 7, i32::MAX];
    arithmetic_of_u64: u64 = [0, 7, 33, 1 << 32, (1 << 63) + 5, u64::MAX];
    arithmetic_of_i64: i64 = [i64::MIN, -7, -1, 0, 33, (5 << 32) + 9, i64::MAX];
}

macro_rules! floats {
    ($($name:ident: $ty:ty = $from:expr;)*) => {$(differential! {
        $name(a, b: $ty = [f32::NAN, f32::NEG_INFINITY, -2.75, 0.0, 0.1, 3.0, 2049.0, f32::INFINITY].map($from)) -> [$ty; 8] {
            let ordered = if a < b { a } else if a >= b { b } else { -a };
            [a + b, a - b, a * b, a - a, a.min(b), a.max(b), ordered, if a != b { a } else { -b }]
        }
    })*};
}

floats! {
    arithmetic_of_f16: f16 = f16::from_f32;
    arithmetic_of_bf16: bf16 = bf16::from_f32;
    arithmetic_of_f32: f32 = f32::from;
    arithmetic_of_f64: f64 = f64::from;
}

differential! {
    logic_of_bool(a, b: bool = [false, true]) -> [bool; 8] {
        [a & b, a | b, a ^ b, !a, a == b, a < b, a >= b, if a { b } else { true }]
    }

    narrow_floats_round_after_each_operation(a, b: f16 = [0.1, 1.0, 2048.0, 65504.0].map(f16::from_f32)) -> [f16; 2] {
        [a + b - b, a * b - a]
    }

    division_and_remainder_of_floats(a, b: f32 = [f32::NAN, -8.0, 0.0, 0.5, 4.0, f32::INFINITY]) -> [f32; 4] {
        [a / b, a / a, (a + 1.25) % b, 1e9 % (b * 3.0)]
    }

    infinite_and_nan_constants(a, b: f32 = [f32::NAN, f32::NEG_INFINITY, 0.0, 1.0, f32::MAX]) -> [f32; 8] {
        let mut best = f32::NEG_INFINITY;
        for x in [a, b] { if x > best { best = x; } }
        let flags = a.is_nan() as u32 + 2 * (a != a) as u32 + 4 * (a < f32::INFINITY) as u32 + 8 * b.is_finite() as u32;
        [best, a * 0.0, a + f32::INFINITY, b * f32::NAN, a.min(f32::NAN), a.clamp(-1.0, 0.5), flags as f32, f32::MIN]
    }

    complex_numbers(a, b: Complex64 = [(1.0, 0.0), (0.0, -2.0), (4.0, 4.0)].map(|(re, im)| Complex64::new(re, im))) -> [Complex64; 6] {
        let mut sum = a;
        if a != b { sum += b; }
        [sum, a - b, a * b, a / b, -a, if a == b { a * a } else { b }]
    }

    literals_take_the_type_of_their_cast(a, b: u32 = [0, 3]) -> [i64; 5] {
        [(4_000_000_000 as u32 + a) as i64, -1.5 as i64, 1 as i64 * (1 << 40), (-1 as i32 >> b) as i64, b'a' as i64]
    }

    what_is_known_of_an_index_is_true(a, b: u32 = [0, 1, 6, 255, (1 << 29) + 3, u32::MAX]) -> [u32; 12] {
        let (small, even) = (a % 256, b * 8);
        [
            (even + 24) / 8, (even + a) % 8, (small * 8 + b) / 4, (small * 12) / 4, (a * 12) / 4, (small * 12 + a) % 3,
            ((a & 6) - 2 < 7) as u32, ((small ^ (b & 256)) < 511) as u32, (small << 25) / 4 % 128, (a >> 4 << 6).min(1 << 31) % 64,
            (if a < b { small } else { even }) % 4, a.max(even) % 2 + (small | 8) / 256,
        ]
    }
}

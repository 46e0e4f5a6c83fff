//! The maths library against Rust's own, within the bounds that `docs/maths.md` states.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2};
use tilewright::{Element, Result, prelude::*};

type Launch = fn(&Tensor, &Tensor, &Tensor) -> Result<()>;

struct Case {
    name: &'static str,
    launch: Launch,
    reference: fn(f64, f64) -> f64,
    /// The relative error allowed, in units of the dtype's epsilon.
    bound: fn(f64, f64) -> f64,
}

/// Launches an expression in `x` and `y` on every pair of elements.
macro_rules! launcher {
    ($class:ident, |$x:ident, $y:ident| $body:expr) => {{
        #[kernel]
        fn apply<T: $class>(xs: &View<T>, ys: &View<T>, out: &mut View<T>) {
            let i = global_id();
            if i < out.len() {
                let ($x, $y) = (xs[i], ys[i]);
                let _ = $y;
                out[i] = ($body) as T;
            }
        }
        |x, y, out| apply::launch(Grid::covering(out.len()), x, y, out)
    }};
}

/// The expression is its own reference, unless another follows it.
macro_rules! cases {
    (|$x:ident, $y:ident| $($body:expr $(=> $reference:expr)?, $bound:expr;)*) => {[$(
        #[allow(unused_variables)]
        Case {
            name: stringify!($body),
            launch: launcher!(Float, |$x, $y| $body),
            reference: |$x, $y| cases!(@first $($reference,)? $body),
            bound: |$x, $y| $bound,
        }
    ),*]};
    (@first $first:expr $(, $rest:expr)?) => { $first };
}

#[rustfmt::skip]
const EDGES: &[f64] = &[
    0.0, 1.0, 2.0, 3.0, 0.5, 1.5, 2.5, 0.1, 1e-7, 0.49999997, 0.99999994, 1.0000001, FRAC_PI_2, 10.0, 17.0, 18.0, 45.0,
    88.5, 709.5, 8191.0, 8388609.0, 1e-30, 1e30, 3e38, 1e-300, 1.7e308, f64::INFINITY, f64::NAN,
];

/// Every pair of edge values, then random ones: near zero, near one, whole, and of any size.
fn operands(octaves: i32) -> Vec<[f64; 2]> {
    let edges = || EDGES.iter().flat_map(|&edge| [edge, -edge]);
    let mut random = fastrand::Rng::with_seed(7);
    let mut draw = || {
        let unit = 2.0 * random.f64() - 1.0;
        match random.u8(..6) {
            0 => unit,
            1 => unit * 10.0,
            2 => unit * f64::from(octaves),
            3 => (unit * 40.0).round(),
            4 => 1.0 + unit * 2_f64.powi(-random.i32(0..20)),
            _ => unit * 2_f64.powi(random.i32(20 - octaves..octaves)),
        }
    };
    edges().flat_map(|x| edges().map(move |y| [x, y])).chain((0..12_000).map(|_| [draw(), draw()])).collect()
}

fn run<T: Element>(device: &Device, launch: Launch, pairs: &[[T; 2]]) -> Vec<T> {
    let column = |at: usize| pairs.iter().map(|pair| pair[at]).collect::<Vec<_>>();
    let [x, y] = [0, 1].map(|at| Tensor::from_slice(device, &column(at), &[pairs.len()]).unwrap());
    let out = Tensor::empty(device, &[pairs.len()], T::DTYPE).unwrap();
    launch(&x, &y, &out).unwrap();
    out.to_vec().unwrap()
}

/// What a test needs to know of a float dtype.
struct Precision<T> {
    round: fn(f64) -> T,
    epsilon: f64,
    /// Absolute error that is let pass, since GPUs flush subnormal numbers.
    floor: f64,
    octaves: i32,
}

const SINGLE: Precision<f32> =
    Precision { round: |x| x as f32, epsilon: f32::EPSILON as f64, floor: 2e-37, octaves: 127 };
const DOUBLE: Precision<f64> = Precision { round: |x| x, epsilon: f64::EPSILON, floor: 1e-306, octaves: 1023 };

impl<T: Element> Precision<T> {
    /// The first operands for which the case is wrong.
    fn fault(&self, device: &Device, case: &Case) -> Option<String> {
        let value = |element: T| element.into().to_f64();
        let pairs: Vec<_> = operands(self.octaves).into_iter().map(|pair| pair.map(self.round)).collect();
        pairs.iter().zip(run(device, case.launch, &pairs)).find_map(|(pair, got)| {
            let ([x, y], got) = (pair.map(value), value(got));
            let want = value((self.round)((case.reference)(x, y)));
            let allowed = (case.bound)(x, y).min(1e4) * self.epsilon * want.abs() + self.floor;
            let is_right =
                got == want || got.is_nan() && want.is_nan() || want.is_finite() && (got - want).abs() <= allowed;
            (!is_right).then(|| format!("{} in {} at x = {x:e}, y = {y:e}: {got:e}, not {want:e}", case.name, T::DTYPE))
        })
    }
}

fn check(cases: &[Case]) {
    let device = Device::new().unwrap();
    let mut faults: Vec<_> = cases.iter().filter_map(|case| SINGLE.fault(&device, case)).collect();
    // Lavapipe takes most of a minute to compile these in emulated f64, whose operations `doubles.rs` tests.
    if device.target().f64 {
        faults.extend(cases.iter().filter_map(|case| DOUBLE.fault(&device, case)));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn rounding_and_remainders_are_exact() {
    check(&cases! { |x, y|
        x.floor(), 0.0;
        x.ceil(), 0.0;
        x.trunc(), 0.0;
        x.round(), 0.0;
        x.round_ties_even(), 0.0;
        x.fract(), 0.0;
        x.signum(), 0.0;
        x.copysign(y), 0.0;
        x % y, 0.0;
        x.rem_euclid(y), 0.0;
    });
}

#[test]
fn a_whole_quotient_matches_its_remainder() {
    let device = Device::new().unwrap();
    let whole = || (-60..60).map(|n| n as f32);
    let pairs: Vec<_> = whole().flat_map(|x| whole().map(move |y| [x * 7.0, y])).filter(|[_, y]| *y != 0.0).collect();
    let want: Vec<_> = pairs.iter().map(|&[x, y]| x.div_euclid(y)).collect();
    assert_eq!(run(&device, launcher!(Float, |x, y| x.div_euclid(y)), &pairs), want);
}

#[test]
fn powers_and_roots() {
    check(&cases! { |x, y|
        x.recip(), 2.0;
        x.sqrt(), 2.0;
        x.rsqrt() => x.sqrt().recip(), 2.0;
        x.cbrt(), 3.0;
        x.hypot(y), 3.0;
        x.powi(3), 3.0;
        x.powi(-2), 3.0;
        x.powf(y), 4.0 + y.abs();
    });
}

#[test]
fn exponentials_and_logarithms() {
    check(&cases! { |x, y|
        x.exp2(), 4.0;
        x.exp(), 4.0 + x.abs();
        x.exp_m1(), 8.0 + x.abs();
        x.tanh(), 8.0;
        x.sigmoid() => 1.0 / (1.0 + (-x).exp()), 6.0 + x.abs();
        x.ln(), 4.0;
        x.log2(), 4.0;
        x.log10(), 4.0;
        x.ln_1p(), 4.0;
        x.log(y), 8.0;
    });
}

#[test]
fn angles() {
    check(&cases! { |x, y|
        x.sin(), 4.0;
        x.cos(), 4.0;
        x.tan(), 6.0;
        x.atan2(y), 4.0;
        x.sin_cos().1, 4.0;
        x.atan(), 4.0;
        x.asin(), 6.0;
        x.acos(), 6.0;
        x.to_degrees(), 2.0;
        x.to_radians(), 2.0;
    });
}

#[test]
fn hyperbolic_functions() {
    check(&cases! { |x, y|
        x.sinh(), 8.0 + x.abs();
        x.cosh(), 8.0 + x.abs();
        x.asinh() => libm::asinh(x), 8.0;
        x.acosh() => if x < 1.0 { f64::NAN } else { libm::acosh(x) }, 8.0;
        x.atanh() => libm::atanh(x), 8.0;
    });
}

#[test]
fn error_functions() {
    check(&cases! { |x, y|
        x.erf() => libm::erf(x), 8.0;
        x.erfc() => libm::erfc(x), 8.0 + 2.0 * x * x;
        gelu(x) => 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2), 8.0 + 2.0 * x * x;
    });
}

#[test]
fn narrow_floats_are_rounded_once() {
    let device = Device::new().unwrap();
    let cases = cases! { |x, y|
        x.exp(), 1.0;
        x.sin(), 1.0;
        x.hypot(y), 1.0;
        x.gelu() => 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2), 1.0;
    };
    let half = Precision { round: f16::from_f64, epsilon: f16::EPSILON.into(), floor: 6e-8, octaves: 21 };
    let brain = Precision { round: bf16::from_f64, epsilon: bf16::EPSILON.into(), floor: SINGLE.floor, octaves: 127 };
    for case in &cases {
        assert_eq!(half.fault(&device, case).or_else(|| brain.fault(&device, case)), None);
    }
}

fn dot4(x: u32, y: u32, value: fn(u8) -> i32) -> i32 {
    x.to_le_bytes().into_iter().zip(y.to_le_bytes()).map(|(x, y)| value(x) * value(y)).sum()
}

#[test]
fn integer_functions_are_rusts() {
    let device = Device::new().unwrap();
    let mut random = fastrand::Rng::with_seed(8);
    let mut values = vec![0, 1, -1, 2, 255, i32::MAX.into(), i32::MIN.into(), i64::MAX, i64::MIN];
    values.extend((0..30).map(|_| random.i64(..) >> random.u32(..64) << random.u32(..8)));
    macro_rules! compare {
        ($types:tt |$x:ident, $y:ident| $($body:expr $(=> $reference:expr)?;)*) => {$({
            let launch: Launch = launcher!(Int, |$x, $y| $body);
            compare!(@each $types launch |$x, $y| cases!(@first $($reference,)? $body), stringify!($body));
        })*};
        (@each [$($ty:ty),*] $launch:ident |$x:ident, $y:ident| $reference:expr, $name:expr) => {$({
            let pairs: Vec<_> = values.iter().flat_map(|&x| values.iter().map(move |&y| [x as $ty, y as $ty])).collect();
            #[allow(unused_variables, clippy::unnecessary_cast)]
            let want: Vec<_> = pairs.iter().map(|&[$x, $y]| $reference as $ty).collect();
            assert!(run(&device, $launch, &pairs) == want, "{} in {}", $name, stringify!($ty));
        })*};
    }
    compare! { [u8, i8, u16, i16, u32, i32, u64, i64] |x, y|
        x.count_ones();
        x.leading_zeros();
        x.trailing_zeros();
        x.reverse_bits();
        x.wrapping_mul(y).wrapping_add(x).wrapping_sub(y.wrapping_neg());
        x.saturating_sub(y);
        x.abs_diff(y) / y.abs_diff(x | T::one()).max(Scalar::one()) => x.abs_diff(y) / y.abs_diff(x | 1).max(1);
        x.pow(5) => x.wrapping_pow(5);
        x.pow(y as u32) => x.wrapping_pow(y as u32);
    }
    // Several to a kernel, since each kernel takes a driver's time.
    compare! { [i8, u16, u32, i32, i64, u64] |x, y|
        x.rotate_left(y as u32) ^ y.rotate_right(x as u32) ^ x.swap_bytes();
        x.count_zeros() + 3 * x.leading_ones() + 7 * x.trailing_ones() + y.checked_ilog2().unwrap_or(99);
        x.saturating_add(y) ^ x.saturating_mul(y) >> 1;
        x.checked_add(y).unwrap_or(x) ^ x.checked_sub(y).unwrap_or(y) ^ x.checked_neg().unwrap_or(y);
        x.checked_div(y).unwrap_or(x) ^ x.checked_rem(y).unwrap_or(y) ^ x.checked_shl(y as u32).unwrap_or(y);
        x.saturating_pow(y as u32 % 70) ^ x.midpoint(y);
        x.checked_div_euclid(y).unwrap_or(x) ^ x.checked_rem_euclid(y).unwrap_or(y) >> 1;
        x.max(T::one()).isqrt() ^ x.max(T::one()).ilog10() as T => x.max(1).isqrt() as u64 ^ u64::from(x.max(1).ilog10());
    }
    compare! { [u8, u64] |x, y|
        x.next_power_of_two() => x.checked_next_power_of_two().unwrap_or(0);
        x.checked_next_power_of_two().unwrap_or(y) ^ x.checked_next_multiple_of(y).unwrap_or(x);
    }
    compare! { [i8, i32, i64] |x, y|
        x.unsigned_abs() >> 1;
        x.checked_ilog10().unwrap_or(99) + 100 * x.checked_ilog(y).unwrap_or(99);
        x.checked_isqrt().unwrap_or(y) ^ x.saturating_div(y | T::one()) => x.checked_isqrt().unwrap_or(y) ^ x.saturating_div(y | 1);
        x.checked_abs().unwrap_or(y) ^ x.saturating_abs() >> 1 ^ y.saturating_neg();
        (x as u32).saturating_add_signed(y as i32) ^ (y as u32).checked_add_signed(x as i32).unwrap_or(7);
        x.signum();
        x.rem_euclid(y | T::one()) => x.wrapping_rem_euclid(y | 1);
        x.div_euclid(y | T::one()) => x.wrapping_div_euclid(y | 1);
    }
    compare! { [u32] |x, y|
        x.is_multiple_of(y);
        (x as u32).dot4_u8(y as u32) => dot4(x, y, i32::from);
        (x as u32).dot4_i8(y as u32) => dot4(x, y, |byte| (byte as i8).into());
        (x as u32 >> 1).next_multiple_of(y as u32 >> 1 | 1);
        (x as u32).mul_high(y as u32) => (u64::from(x) * u64::from(y)) >> 32;
        (u64::from(x as u32) * u64::from(y as u32)) >> 7;
    }
}

//! The f64 that a GPU without the type computes in integers, against Rust's, bit for bit.

use tilewright::{Backend, Result, prelude::*};

const RESULTS: usize = 13;

macro_rules! results {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        fn $name(a: f64, b: f64) -> [f64; RESULTS] {
            let order = (a < b) as u32 + 2 * (a <= b) as u32 + 4 * (a == b) as u32;
            let whole = a.to_bits() >> (b.to_bits() % 64);
            [
                a + b, a - b, a * b, a / b, a.sqrt(), a.floor(), a.ceil(), a.round_ties_even(), order as f64,
                a as f32 as f64, a as i64 as f64, whole as f64, a as i32 as f64,
            ]
        }
    };
}

results!(in_rust);
results!(
    #[device]
    in_kernel
);

#[kernel]
fn compute(a: &View<f64>, b: &View<f64>, out: &mut View<f64, 2>) {
    let i = global_id();
    if i < a.len() {
        out.store([i, 0], Vector::from(in_kernel(a[i], b[i])));
    }
}

#[rustfmt::skip]
const EDGES: [f64; 16] = [
    0.0, 5e-324, 1.5e-323, f64::MIN_POSITIVE, 1e-45, 1e-39, 0.5, 1.0, 1.5, 2.5, 4_503_599_627_370_495.5, 9.3e18,
    3.402_823_567_797_336_6e38, f64::MAX, f64::INFINITY, f64::NAN,
];

#[test]
#[ignore = "needs a GPU adapter"]
fn emulated_f64_is_correctly_rounded() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(64);
    let edges = || EDGES.into_iter().flat_map(|edge| [edge, -edge]);
    let mut pairs: Vec<_> = edges().flat_map(|a| edges().map(move |b| (a, b))).collect();
    for _ in 0..20_000 {
        // Short significands make ties, and near exponents make sums cancel.
        let any = random.u64(..) & u64::MAX << random.u32(0..52);
        let a = if random.bool() { any } else { any & !(0x7ff << 52) | random.u64(1000..1090) << 52 };
        let b = a ^ (random.u64(..) >> random.u32(0..64)) << random.u32(0..32);
        pairs.push((f64::from_bits(a), f64::from_bits(b)));
    }
    let (a, b): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    // With the adapter's own 64-bit integers, and with none.
    for portable in [false, true] {
        let device = Device::open_with_target(Backend::Gpu, portable, |target| target.f64 = false)?;
        let [a, b] = [&a, &b].map(|values| Tensor::from_slice(&device, values, &[pairs.len()]));
        let out = Tensor::zeros(&device, &[pairs.len(), RESULTS], DType::F64)?;
        compute::launch(Grid::covering(pairs.len()), &a?, &b?, &out)?;
        for (&(a, b), got) in pairs.iter().zip(out.to_vec::<f64>()?.chunks(RESULTS)) {
            for (position, (&got, wanted)) in got.iter().zip(in_rust(a, b)).enumerate() {
                let is_right = got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan();
                assert!(is_right, "result {position} of {a:e} and {b:e} is {got:e}, not {wanted:e}");
            }
        }
    }
    Ok(())
}

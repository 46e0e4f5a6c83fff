//! Tiles as values, in each layout. All numbers are small and whole, so every result is exact.

use crate::support::{device, h100};
use tilewright::{Element, ErrorKind, Result, prelude::*};

#[derive(Clone, Debug, PartialEq)]
struct Matrix {
    sizes: [usize; 2],
    values: Vec<f32>,
}

impl Matrix {
    fn from_fn(sizes: [usize; 2], mut element: impl FnMut(usize, usize) -> f32) -> Self {
        Self { sizes, values: (0..sizes[0] * sizes[1]).map(|at| element(at / sizes[1], at % sizes[1])).collect() }
    }

    fn random(sizes: [usize; 2], seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::from_fn(sizes, |_, _| random.i32(-2..=2) as f32)
    }

    fn at(&self, i: usize, j: usize) -> f32 {
        self.values[i * self.sizes[1] + j]
    }

    fn row(&self, i: usize) -> impl Iterator<Item = f32> {
        (0..self.sizes[1]).map(move |j| self.at(i, j))
    }

    fn column(&self, j: usize) -> impl Iterator<Item = f32> {
        (0..self.sizes[0]).map(move |i| self.at(i, j))
    }

    fn times(&self, other: &Self) -> Self {
        Self::from_fn([self.sizes[0], other.sizes[1]], |i, j| {
            self.row(i).zip(other.column(j)).map(|(a, b)| a * b).sum()
        })
    }

    fn upload<T: Element>(&self, device: &Device, convert: fn(f32) -> T) -> Result<Tensor> {
        Tensor::from_slice(device, &self.values.iter().copied().map(convert).collect::<Vec<_>>(), &self.sizes)
    }
}

/// The device under test, and the checker with fragments of 16, with fragments of 8, and with no subgroups.
fn devices() -> Result<[Device; 4]> {
    Ok([
        device().clone(),
        h100(),
        Device::emulate(&Target::lavapipe(), true)?,
        Device::emulate(&Target::portable(), true)?,
    ])
}

#[device]
fn mixed(x: Tile<f32>) -> Tile<f32> {
    let shifted = x.map(|x, [i, _]| x + i as f32).map(|x, [_, j]| x - j as f32);
    (-shifted * 2.0 + x.row_sum() - x.column_max()).max(x.row_min()).t() + x.t().cast::<i32>().cast::<f32>()
}

fn expected_mix(x: &Matrix) -> Matrix {
    Matrix::from_fn([x.sizes[1], x.sizes[0]], |j, i| {
        let shifted = x.at(i, j) + i as f32 - j as f32;
        let mix = -shifted * 2.0 + x.row(i).sum::<f32>() - x.column(j).fold(f32::MIN, f32::max);
        mix.max(x.row(i).fold(f32::MAX, f32::min)) + x.at(i, j)
    })
}

#[kernel]
fn mix_loaded(x: &View<f32, 2>, out: &mut View<f32, 2>, #[comptime] t: Tiling) {
    out.store([0, 0], mixed(x.tile([0, 0], [t.m, t.n]).load()));
}

/// With several rows to a thread, several threads to a row, copies in threads that have no share, and bands.
#[test]
fn a_loaded_tile_of_any_sizes_is_mapped_reduced_broadcast_and_transposed() -> Result<()> {
    for device in devices()? {
        for [m, n, threads] in [[64, 4, 32], [2, 64, 32], [3, 5, 32], [6, 10, 24], [1, 1, 32], [40, 32, 128]] {
            let (x, out) = (Matrix::random([m, n], 1), Tensor::empty(&device, &[n, m], DType::F32)?);
            let t = Tiling::new(m, n, 1).with_threads(threads);
            mix_loaded::launch(Grid::workgroups([1]), &x.upload(&device, f32::from)?, &out, t)?;
            assert_eq!(out.to_vec::<f32>()?, expected_mix(&x).values, "{t} on {device:?}");
        }
    }
    Ok(())
}

/// Each row's greatest weighted element and its first position, from an operand that gives one element at a time.
#[kernel]
fn argmax(x: &View<f32, 2>, out: &mut View<f32, 2>, #[comptime] t: Tiling) {
    let weights = Tile::from_fn([1, t.n], |[_, j]| (j % 3) as f32);
    let x = TileOperand::new(DType::F32, [t.m, t.n], 1, |index, _| Vector::from([x[index]])).with_run(1).load::<f32>();
    let pairs = zip_all(&[x, weights]).map(|both, [_, j]| Vector::from([both[0] * both[1], j as f32]));
    let best = pairs.reduce_rows(|a, b| select((a[0] > b[0]) | (a[0] == b[0]) & (a[1] < b[1]), a, b));
    best.for_each(1, |[i, _], run| out.store([i, 0], run[0]));
}

#[test]
fn zipped_tiles_are_reduced_together() -> Result<()> {
    for (device, [m, n]) in devices()?.iter().flat_map(|device| [[64, 6], [2, 128]].map(|sizes| (device, sizes))) {
        let (x, out) = (Matrix::random([m, n], 7), Tensor::empty(device, &[m, 2], DType::F32)?);
        argmax::launch(
            Grid::workgroups([1]),
            &x.upload(device, f32::from)?,
            &out,
            Tiling::new(m, n, 1).with_threads(32),
        )?;
        let best = |i| {
            let pairs = x.row(i).enumerate().map(|(j, x)| [x * (j % 3) as f32, j as f32]);
            pairs.reduce(|a, b| if b[0] > a[0] { b } else { a }).unwrap()
        };
        assert_eq!(out.to_vec::<f32>()?, Vec::from_iter((0..m).flat_map(best)), "{m}x{n} on {device:?}");
    }
    Ok(())
}

#[kernel]
fn mix_product<T: Float>(a: &View<T, 2>, b: &View<T, 2>, out: &mut View<f32, 2>, #[comptime] t: Tiling) {
    // Arithmetic on zeros is made of constants alone.
    let mut sum = Tile::<f32>::zeros([t.m, t.n]);
    sum *= 3.0;
    sum += Tile::<f32>::zeros([t.m, t.n]);
    sum += dot(a.tile([0, 0], [t.m, t.k]), b.tile([0, 0], [t.k, t.n]));
    out.store([0, 0], mixed(sum));
}

/// The first tiling gives each subgroup whole rows, and the second cannot.
const TILINGS: [Tiling; 2] = [Tiling::new(64, 16, 16).with_threads(64), Tiling::new(16, 64, 16).with_threads(64)];

#[test]
fn a_product_is_a_tile_like_any_other() -> Result<()> {
    for (device, t) in devices()?.iter().flat_map(|device| TILINGS.map(|t| (device, t))) {
        let (a, b) = (Matrix::random([t.m, t.k], 2), Matrix::random([t.k, t.n], 3));
        let out = Tensor::empty(device, &[t.n, t.m], DType::F32)?;
        mix_product::launch(
            t.grid([1, 1]),
            &a.upload(device, f16::from_f32)?,
            &b.upload(device, f16::from_f32)?,
            &out,
            t,
        )?;
        assert_eq!(out.to_vec::<f32>()?, expected_mix(&a.times(&b)).values, "{t} on {device:?}");
    }
    Ok(())
}

/// The sums start from a loaded tile, and are rescaled, mapped and added to between products.
#[kernel]
fn recur<T: Float>(a: &View<T, 2>, b: &View<T, 2>, out: &mut View<f32, 2>, rounds: usize, #[comptime] t: Tiling) {
    let (left, right) = (a.tile([0, 0], [t.m, t.k]).stage(), b.tile([0, 0], [t.k, t.n]).stage());
    let mut sum = out.tile([0, 0], [t.m, t.n]).load::<f32>();
    for round in 0..rounds {
        sum *= Tile::from_fn([t.m, 1], |[i, _]| if i == 5 * round { 2.0 } else { 1.0 });
        sum.mma(left, right);
        if round == 1 {
            sum = sum.map(|v, [_, j]| v + j as f32).collect();
        }
        sum -= dot(left, right).row_max();
        sum *= 2.0;
        sum += dot(left, right);
    }
    storage_barrier();
    out.store([0, 0], sum);
}

#[test]
fn sums_are_changed_between_products_of_operands_that_are_staged_once() -> Result<()> {
    for (device, t) in devices()?.iter().flat_map(|device| TILINGS.map(|t| (device, t))) {
        let [a, b, mut sum] =
            [([t.m, t.k], 4), ([t.k, t.n], 5), ([t.m, t.n], 6)].map(|(sizes, seed)| Matrix::random(sizes, seed));
        let (out, product) = (sum.upload(device, f32::from)?, a.times(&b));
        recur::launch(
            t.grid([1, 1]),
            &a.upload(device, f16::from_f32)?,
            &b.upload(device, f16::from_f32)?,
            &out,
            3,
            t,
        )?;
        for round in 0..3 {
            sum = Matrix::from_fn(sum.sizes, |i, j| {
                let (factor, added) = (if i == 5 * round { 2.0 } else { 1.0 }, if round == 1 { j as f32 } else { 0.0 });
                let peak = product.row(i).fold(f32::MIN, f32::max);
                (sum.at(i, j) * factor + product.at(i, j) + added - peak) * 2.0 + product.at(i, j)
            });
        }
        assert_eq!(out.to_vec::<f32>()?, sum.values, "{t} on {device:?}");
    }
    Ok(())
}

/// `a · a` serves on both sides of the next product, and `a` on both sides of the first.
#[kernel]
fn fourth_power<T: Float>(a: &View<T, 2>, out: &mut View<f32, 2>, #[comptime] t: Tiling) {
    let a = a.tile([0, 0], [t.m, t.m]).stage();
    let square = dot(a, a).cast::<T>();
    out.store([0, 0], dot(square, square.t().stage()));
}

#[test]
fn a_tile_is_the_operand_of_the_next_product_in_every_float_type() -> Result<()> {
    fn check<T: Element>(device: &Device, convert: fn(f32) -> T, t: Tiling) -> Result<()> {
        let (a, out) = (Matrix::random([t.m, t.m], 7), Tensor::empty(device, &[t.m, t.m], DType::F32)?);
        fourth_power::launch(t.grid([1, 1]), &a.upload(device, convert)?, &out, t)?;
        let square = a.times(&a);
        let expected = square.times(&Matrix::from_fn(a.sizes, |i, j| square.at(j, i)));
        assert_eq!(out.to_vec::<f32>()?, expected.values, "{} in {t} on {device:?}", T::DTYPE);
        Ok(())
    }
    let t = Tiling::new(16, 16, 16).with_threads(32);
    for device in devices()? {
        check(&device, f16::from_f32, t)?;
        check(&device, bf16::from_f32, t)?;
        check(&device, f32::from, t)?;
    }
    // Each thread has an odd number of columns, and fragments of bf16 are made of pairs.
    check(&h100(), bf16::from_f32, Tiling::new(48, 48, 48).with_threads(96))
}

#[kernel]
fn square_then_clear(x: &mut View<f16, 2>, out: &mut View<f32, 2>, #[comptime] t: Tiling) {
    let (left, right) = (x.tile([0, 0], [t.m, t.k]), x.tile([0, 0], [t.k, t.n]));
    storage_barrier();
    x.store([0, 0], Tile::<f32>::zeros([t.m, t.n]));
    storage_barrier();
    out.store([0, 0], dot(left, right));
}

#[test]
fn an_operand_has_the_values_that_its_view_had_when_it_was_made() -> Result<()> {
    for device in devices()? {
        let (x, out) = (Matrix::random([16, 16], 8), Tensor::empty(&device, &[16, 16], DType::F32)?);
        let t = Tiling::new(16, 16, 16).with_threads(32);
        square_then_clear::launch(t.grid([1, 1]), &x.upload(&device, f16::from_f32)?, &out, t)?;
        assert_eq!(out.to_vec::<f32>()?, x.times(&x).values, "on {device:?}");
    }
    Ok(())
}

#[kernel]
fn add_tiles(out: &mut View<f32, 2>, #[comptime] first: [usize; 2], #[comptime] second: [usize; 2]) {
    let mut sum = Tile::<f32>::zeros(first);
    sum += Tile::splat(1.0, second);
    out.store([0, 0], sum);
}

#[test]
fn sizes_that_do_not_broadcast_are_errors_that_give_them() {
    let out = TensorSpec::new(DType::F32, &[8, 8]);
    for (first, second, cause) in
        [([8, 8], [8, 4], "[8, 8] and [8, 4]"), ([8, 1], [8, 8], "[8, 1] cannot"), ([0, 8], [1, 8], "no elements")]
    {
        let error = add_tiles::wgsl(&Target::portable(), &out, first, second).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Kernel);
        assert!(error.to_string().contains(cause) && error.to_string().contains("tile_values.rs:"), "{error}");
    }
}

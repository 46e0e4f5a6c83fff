//! A convolution is linear in each argument, and its gradients are the adjoints of those maps.

use crate::support::checker;
use fastrand::Rng;
use tilewright::{Device, Result, Tensor, ops};

/// Small whole numbers, so that every sum is exact in f32. Half of the tensors have their second axis innermost.
fn random(rng: &mut Rng, device: &Device, sizes: &[usize]) -> Result<Tensor> {
    let values: Vec<_> = (0..sizes.iter().product()).map(|_: usize| f32::from(rng.i8(-4..=4))).collect();
    let rank = sizes.len();
    if rank == 1 || rng.bool() {
        return Tensor::from_slice(device, &values, sizes);
    }
    let order: Vec<_> = [0, rank - 1].into_iter().chain(1..rank - 1).collect();
    Tensor::from_slice(device, &values, &[&sizes[..1], &sizes[2..], &sizes[1..2]].concat())?.permute(&order)
}

fn dot(a: &Tensor, b: &Tensor) -> Result<f64> {
    assert_eq!(a.sizes(), b.sizes());
    Ok(a.to_vec::<f32>()?.iter().zip(b.to_vec::<f32>()?).map(|(&a, b)| f64::from(a * b)).sum())
}

#[derive(Debug, Default)]
struct Convolution {
    input: Vec<usize>,
    weight: Vec<usize>,
    stride: Vec<i64>,
    padding: Vec<i64>,
    dilation: Vec<i64>,
    transposed: bool,
    output_padding: Vec<i64>,
    groups: i64,
}

impl Convolution {
    fn random(rng: &mut Rng) -> Self {
        let (groups, transposed) = (rng.usize(1..=3), rng.u8(..3) == 0);
        let [channels, filters] = [(); 2].map(|()| [1, 1, 2, 3, 5, 8][rng.usize(..6)]);
        let input = vec![rng.usize(1..=2), groups * if transposed { filters } else { channels }];
        let weight = vec![groups * filters, channels];
        let mut this = Self { input, weight, transposed, groups: groups as i64, ..Self::default() };
        let rank = rng.i64(1..=3);
        for _ in 0..rank {
            let (taps, stride, dilation, pad) = (rng.i64(1..=3), rng.i64(1..=3), rng.i64(1..=2), rng.i64(0..=2));
            let overhang = (taps - 1) * dilation - 2 * pad;
            let least = if transposed { 1 + ((-overhang).max(0) + stride - 1) / stride } else { 1 + overhang.max(0) };
            this.input.push((least + rng.i64(0..=6 / rank)) as usize);
            this.weight.push(taps as usize);
            this.stride.push(stride);
            this.padding.push(pad);
            this.dilation.push(dilation);
            this.output_padding.push(if transposed { rng.i64(0..stride.max(dilation)) } else { 0 });
        }
        this
    }

    fn forward(&self, x: &Tensor, w: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let Self { stride, padding, dilation, transposed, output_padding, groups, .. } = self;
        ops::convolution(x, w, bias, stride, padding, dilation, *transposed, output_padding, *groups)
    }

    fn backward(&self, dy: &Tensor, x: &Tensor, w: &Tensor) -> Result<[Tensor; 3]> {
        let Self { stride, padding, dilation, transposed, output_padding: extra, groups, .. } = self;
        let gradients = ops::convolution_backward(
            dy,
            x,
            w,
            None,
            stride,
            padding,
            dilation,
            *transposed,
            extra,
            *groups,
            &[true; 3],
        )?;
        Ok(<[_; 3]>::from(gradients).map(|gradient| gradient.expect("the mask asks for it")))
    }
}

/// Transposed convolution, and the gradient of an ordinary one's input.
#[test]
fn an_infinity_reaches_just_the_results_that_a_one_in_its_place_does() -> Result<()> {
    let device = &checker();
    let filled = |sizes: &[usize], usual: f32, odd: f32| {
        let len = sizes.iter().product();
        Tensor::from_slice(device, &Vec::from_iter((0..len).map(|at| if at == len / 2 { odd } else { usual })), sizes)
    };
    for seed in 0..24 {
        let convolution = Convolution::random(&mut Rng::with_seed(seed));
        let (x, w) = (filled(&convolution.input, 1.0, 1.0)?, filled(&convolution.weight, 1.0, 1.0)?);
        let y = convolution.forward(&x, &w, None)?;
        let spread = |odd: f32| match convolution.transposed {
            true => convolution.forward(&filled(x.sizes(), 0.0, odd)?, &w, None)?.to_vec::<f32>(),
            false => convolution.backward(&filled(y.sizes(), 0.0, odd)?, &x, &w)?[0].to_vec(),
        };
        let expected: Vec<_> = spread(1.0)?.into_iter().map(|x| if x == 0.0 { x } else { f32::INFINITY }).collect();
        assert_eq!(spread(f32::INFINITY)?, expected, "seed {seed}: {convolution:?}");
    }
    Ok(())
}

#[test]
fn a_convolution_and_its_gradients_are_adjoint() -> Result<()> {
    let (device, mut telling) = (&checker(), 0);
    for seed in 0..36 {
        let rng = &mut Rng::with_seed(seed);
        let convolution = Convolution::random(rng);
        let (x, w) = (random(rng, device, &convolution.input)?, random(rng, device, &convolution.weight)?);
        let y = convolution.forward(&x, &w, None)?;
        let (dy, bias) = (random(rng, device, y.sizes())?, random(rng, device, &[y.size(1)])?);
        let [dx, dw, dbias] = convolution.backward(&dy, &x, &w)?;
        let product = dot(&y, &dy)?;
        let from_bias = dot(&convolution.forward(&x, &w, Some(&bias))?, &dy)? - product;
        let adjoints = [dot(&x, &dx)?, dot(&w, &dw)?, dot(&bias, &dbias)?];
        assert_eq!(adjoints, [product, product, from_bias], "seed {seed}: {convolution:?}");
        telling += usize::from(product != 0.0);
    }
    assert!(telling >= 30, "only {telling} products are not zero");
    Ok(())
}

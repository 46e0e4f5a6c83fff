//! Fused attention and its gradients against sums in f64, on the device and with each kind of fragment.

use crate::support::{changed_h100, device, h100, other_gpus};
use tilewright::{Result, ops, prelude::*};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mask {
    None,
    Causal,
    /// The same for all queries, and shorter in each batch.
    Padding,
    /// A band round the diagonal, with one row that sees nothing.
    Window,
    /// Each query sees the first keys, and those near its own place among them.
    Sinks,
    /// Any numbers, and -∞ here and there.
    Bias,
    /// Causal as models write it, with the least float for what is hidden. The first row has nothing else.
    Least,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    /// Batches, heads, and heads of keys.
    counts: [usize; 3],
    /// Of the queries and the keys.
    lengths: [usize; 2],
    /// Of the keys and the values.
    depths: [usize; 2],
    mask: Mask,
    dropout: f64,
}

const SMALL: Case = Case { counts: [2, 2, 1], lengths: [21, 35], depths: [16, 12], mask: Mask::None, dropout: 0.0 };

/// With its heads within its positions, as models keep them.
fn noise(device: &Device, [batches, heads, len, depth]: [usize; 4], seed: f64, dtype: DType) -> Result<Tensor> {
    let values = Vec::from_iter((0..batches * heads * len * depth).map(|i| (seed * (i as f64).powi(2)).sin() as f32));
    converted(&Tensor::from_slice(device, &values, &[batches, len, heads, depth])?, dtype)?.transpose(1, 2)
}

fn converted(tensor: &Tensor, dtype: DType) -> Result<Tensor> {
    ops::to_copy_with(tensor, Some(dtype), None, false, None)
}

fn read(tensor: &Tensor) -> Result<Vec<f64>> {
    Ok(converted(tensor, DType::F32)?.to_vec::<f32>()?.into_iter().map(f64::from).collect())
}

impl Case {
    fn bias(&self, batch: usize, i: usize, j: usize) -> f32 {
        let hidden_unless = |is_seen: bool| if is_seen { 0.0 } else { f32::NEG_INFINITY };
        match self.mask {
            Mask::None => 0.0,
            Mask::Causal => hidden_unless(j <= i),
            Mask::Padding => hidden_unless(j < self.lengths[1] * (3 - batch) / 4),
            Mask::Window => hidden_unless(i != 3 && i.abs_diff(j) <= self.lengths[1] / 3),
            Mask::Sinks => hidden_unless(j < 3 || (i * self.lengths[1] / self.lengths[0]).abs_diff(j) <= 9),
            Mask::Bias => hidden_unless((i + j) % 7 != 1) + ((batch + i * j) % 5) as f32 * 0.5,
            Mask::Least if j < i => 0.0,
            Mask::Least => f32::MIN,
        }
    }

    fn mask(&self, device: &Device) -> Result<Option<Tensor>> {
        let (rows, keys) = (if self.mask == Mask::Padding { 1 } else { self.lengths[0] }, self.lengths[1]);
        let biases =
            (0..self.counts[0] * rows * keys).map(|at| self.bias(at / keys / rows, at / keys % rows, at % keys));
        let biases = Tensor::from_slice(device, &Vec::from_iter(biases), &[self.counts[0], 1, rows, keys])?;
        match self.mask {
            Mask::None | Mask::Causal => Ok(None),
            Mask::Padding | Mask::Window | Mask::Sinks => ops::eq(&biases, 0).map(Some),
            Mask::Bias | Mask::Least => Ok(Some(biases)),
        }
    }

    /// What dropout multiplies each weight by. With equal weights, and a value for each key, the result shows that.
    fn factors(&self, device: &Device, seed: &Tensor) -> Result<Vec<f64>> {
        let ([batches, heads, _], [queries, keys]) = (self.counts, self.lengths);
        if self.dropout == 0.0 {
            return Ok(vec![1.0; batches * heads * queries * keys]);
        }
        let zeros = |len| Tensor::zeros(device, &[batches, heads, len, 1], DType::F32);
        let identity = Vec::from_iter((0..keys * keys).map(|at| f32::from(at / keys == at % keys)));
        let identity = Tensor::from_slice(device, &identity, &[keys, keys])?.expand(&[batches, heads, keys, keys])?;
        let shown =
            ops::attention(&zeros(queries)?, &zeros(keys)?, &identity, None, self.dropout, Some(seed), false, None)?;
        let factors = Vec::from_iter(read(&shown.0)?.iter().map(|weight| weight * keys as f64));
        let dropped = factors.iter().filter(|&&factor| factor == 0.0).count() as f64 / factors.len() as f64;
        assert!((dropped - self.dropout).abs() < 2.5 / (factors.len() as f64).sqrt(), "{dropped} are dropped");
        assert!(factors.iter().all(|&factor| factor == 0.0 || (factor * (1.0 - self.dropout) - 1.0).abs() < 1e-5));
        Ok(factors)
    }

    /// The result, and the gradients of the query, key, value and scores.
    fn expected(&self, [q, k, v, grad]: [Vec<f64>; 4], factors: &[f64]) -> [Vec<f64>; 5] {
        let ([_, heads, groups], [queries, keys], [depth, width]) = (self.counts, self.lengths, self.depths);
        let [mut out, mut dq, mut dk, mut dv, mut ds] =
            [&grad[..], &q, &k, &v, factors].map(|like| vec![0.0; like.len()]);
        let scale = (depth as f64).sqrt().recip();
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let add = |sums: &mut [f64], factor: f64, terms: &[f64]| {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term)
        };
        for (row, (query, grad)) in q.chunks(depth).zip(grad.chunks(width)).enumerate() {
            let first = row / queries / (heads / groups) * keys;
            let (key, value) = (|j| &k[(first + j) * depth..][..depth], |j| &v[(first + j) * width..][..width]);
            let score = |j| dot(query, key(j)) * scale + f64::from(self.bias(row / queries / heads, row % queries, j));
            let max = (0..keys).map(score).fold(f64::MIN, f64::max);
            let sum = (0..keys).map(|j| (score(j) - max).exp()).sum::<f64>().max(1.0);
            let weights = Vec::from_iter((0..keys).map(|j| (score(j) - max).exp() / sum));
            let to_weights = Vec::from_iter((0..keys).map(|j| dot(grad, value(j)) * factors[row * keys + j]));
            let mean = dot(&weights, &to_weights);
            for j in 0..keys {
                let (kept, to_score) = (weights[j] * factors[row * keys + j], weights[j] * (to_weights[j] - mean));
                add(&mut out[row * width..], kept, value(j));
                add(&mut dq[row * depth..], to_score * scale, key(j));
                add(&mut dk[(first + j) * depth..], to_score * scale, query);
                add(&mut dv[(first + j) * width..], kept, grad);
                ds[row * keys + j] = to_score;
            }
        }
        [out, dq, dk, dv, ds]
    }

    fn check(&self, device: &Device, dtype: DType) -> Result<()> {
        let ([batches, heads, groups], [queries, keys], [depth, width]) = (self.counts, self.lengths, self.depths);
        let q = noise(device, [batches, heads, queries, depth], 1.0, dtype)?;
        // Later keys are larger, so that the greatest score has to be raised.
        let growth = Vec::from_iter((0..keys).map(|j| 1.0 + 5.0 * j as f32 / keys as f32));
        let k = ops::mul(
            &noise(device, [batches, groups, keys, depth], 1.3, dtype)?,
            &Tensor::from_slice(device, &growth, &[keys, 1])?,
        )?;
        let (k, v) = (converted(&k, dtype)?, noise(device, [batches, groups, keys, width], 1.7, dtype)?);
        let grad = noise(device, [batches, heads, queries, width], 2.1, dtype)?;
        let (mask, seed) = (self.mask(device)?, Tensor::from_slice(device, &[0x1234_5678_9abc_i64], &[])?);
        let (mask, is_causal) = (mask.as_ref(), self.mask == Mask::Causal);

        let (out, sums) = ops::attention(&q, &k, &v, mask, self.dropout, Some(&seed), is_causal, None)?;
        let wanted = [true, true, true, self.mask == Mask::Bias];
        let gradients = ops::attention_backward(
            &grad,
            &out,
            &sums,
            &q,
            &k,
            &v,
            mask,
            self.dropout,
            Some(&seed),
            is_causal,
            None,
            &wanted,
        )?;
        assert_eq!(gradients.len(), 3 + usize::from(wanted[3]));

        let expected = self.expected([read(&q)?, read(&k)?, read(&v)?, read(&grad)?], &self.factors(device, &seed)?);
        // The weights, the result and the gradients of the scores are each rounded to the dtype.
        let bound = match dtype {
            DType::F16 => 1e-3,
            DType::Bf16 => 8e-3,
            _ => 5e-6,
        };
        for (which, (got, expected)) in [&out].into_iter().chain(&gradients).zip(expected).enumerate() {
            let errors = read(got)?.iter().zip(&expected).map(|(got, expected)| (got - expected).powi(2)).sum::<f64>();
            let error = (errors / expected.iter().map(|expected| expected.powi(2)).sum::<f64>()).sqrt();
            assert!(error <= bound, "result {which} of {self:?} in {dtype} is off by {error} on {}", device.name());
        }
        Ok(())
    }
}

fn each_mask(case: Case) -> impl Iterator<Item = Case> {
    let masks = [Mask::None, Mask::Causal, Mask::Padding, Mask::Window, Mask::Bias, Mask::Least];
    masks.into_iter().map(move |mask| Case { mask, ..case })
}

#[test]
fn it_is_right_on_the_device() -> Result<()> {
    Case { mask: Mask::Causal, dropout: 0.3, ..SMALL }.check(device(), DType::F16)?;
    Case { mask: Mask::Bias, ..SMALL }.check(device(), DType::F32)?;
    Case { mask: Mask::Window, ..SMALL }.check(device(), DType::Bf16)
}

#[test]
fn masked_blocks_are_skipped_rightly() -> Result<()> {
    let (device, long) = (h100(), Case { counts: [2, 1, 1], lengths: [150, 170], depths: [16, 16], ..SMALL });
    each_mask(long)
        .zip([DType::F16, DType::Bf16].into_iter().cycle())
        .try_for_each(|(case, dtype)| case.check(&device, dtype))
}

#[test]
fn runs_of_blocks_with_gaps_between_them_are_each_met_once() -> Result<()> {
    let gapped = Case { counts: [1, 1, 1], lengths: [200, 330], mask: Mask::Sinks, ..SMALL };
    gapped.check(&h100(), DType::F16)?;
    // The keys are split, and a segment has more than the fewest.
    Case { lengths: [5, 2200], ..gapped }.check(&h100(), DType::Bf16)?;
    Case { lengths: [40, 200], ..gapped }.check(device(), DType::F32)
}

#[test]
fn masked_blocks_between_those_that_are_seen_are_not_read() -> Result<()> {
    let (device, len, hidden) = (device(), 192, 64..128);
    let is_seen = |at: usize| !hidden.contains(&(at / len)) && !hidden.contains(&(at % len));
    let mask = Tensor::from_slice(device, &Vec::from_iter((0..len * len).map(is_seen)), &[len, len])?;
    let [q, k, v, grad] = [1.0, 1.3, 1.7, 2.1].map(|seed| noise(device, [1, 1, len, 16], seed, DType::F32).unwrap());
    let results = || -> Result<Vec<Vec<f64>>> {
        let (out, sums) = ops::attention(&q, &k, &v, Some(&mask), 0.0, None, false, None)?;
        let wanted = [true, true, true, false];
        let gradients =
            ops::attention_backward(&grad, &out, &sums, &q, &k, &v, Some(&mask), 0.0, None, false, None, &wanted)?;
        [&out].into_iter().chain(&gradients).map(read).collect()
    };
    let clean = results()?;
    // A weight of 0 would not hide these.
    for tensor in [&v, &grad] {
        ops::fill_(&tensor.narrow(2, hidden.start, hidden.len())?, f32::NAN)?;
    }
    assert!(clean.iter().all(|values| values.iter().any(|&value| value != 0.0)) && results()? == clean);
    Ok(())
}

#[test]
fn few_queries_split_their_keys() -> Result<()> {
    let (device, one) = (h100(), Case { counts: [2, 4, 2], lengths: [1, 530], ..SMALL });
    one.check(&device, DType::Bf16)?;
    Case { mask: Mask::Padding, ..one }.check(&device, DType::F16)?;
    Case { mask: Mask::Padding, lengths: [1, 159], ..one }.check(&device, DType::Bf16)?;
    Case { mask: Mask::Padding, lengths: [1, 40], dropout: 0.5, ..one }.check(&device, DType::F16)?;
    Case { mask: Mask::Window, lengths: [5, 800], counts: [1, 1, 1], ..one }.check(&device, DType::F16)
}

#[test]
fn fragments_need_not_show_their_elements() -> Result<()> {
    let opaque = changed_h100(|target| target.fragments.iter_mut().for_each(|fragments| fragments.spread = None));
    let case = Case { mask: Mask::Least, lengths: [70, 70], dropout: 0.2, ..SMALL };
    case.check(&Device::emulate(&opaque, true)?, DType::F16)
}

#[test]
fn every_depth_fits_every_gpu() -> Result<()> {
    let opaque = changed_h100(|target| target.fragments.iter_mut().for_each(|fragments| fragments.spread = None));
    let others = other_gpus().map(|(_, target)| target);
    let mut limits = std::collections::HashSet::new();
    for target in [Target::h100(), opaque, Target::lavapipe()].into_iter().chain(others) {
        if limits.insert((target.workgroup_bytes, target.fragments, target.max_buffers > 8)) {
            let device = Device::emulate(&target, false)?;
            for depth in [64, 100, 256] {
                let case =
                    Case { counts: [1, 1, 1], lengths: [65, 33], depths: [depth; 2], mask: Mask::Bias, dropout: 0.0 };
                case.check(&device, DType::F16)?;
            }
        }
    }
    Ok(())
}

#[test]
fn heads_past_a_binding_are_taken_in_turn() -> Result<()> {
    let device = Device::emulate(&changed_h100(|target| target.max_binding_bytes = 8 << 10), true)?;
    Case { counts: [2, 4, 2], lengths: [40, 30], depths: [16, 32], mask: Mask::Padding, dropout: 0.25 }
        .check(&device, DType::F16)
}

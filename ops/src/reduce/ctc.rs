//! The loss of connectionist temporal classification.
//!
//! A state is a label of the target, or a blank before, between or after them. Each time step is a launch over all states.

use crate::{engines::scan::log_add_exp, scatter_add_, view::reshaped};
use tilewright_runtime::{Error, Result, prelude::*};

/// One sequence of the batch.
#[derive(Clone, Copy)]
struct Sequence {
    steps: Val<usize>,
    states: Val<usize>,
    first_target: Val<usize>,
}

#[device]
impl Sequence {
    fn of(lengths: &View<u32, 2>, batch: usize) -> Sequence {
        let (steps, labels) = (lengths[[batch, 0]] as usize, lengths[[batch, 1]] as usize);
        Sequence { steps, states: 2 * labels + 1, first_target: lengths[[batch, 2]] as usize }
    }

    fn label(&self, targets: &View<Any>, state: usize, blank: usize) -> usize {
        let label = targets.get([self.first_target + state / 2]) as i64;
        // One that is out of range stays so in 32 bits.
        select(state % 2 == 1, label.min(i32::MAX as i64).max(-1) as usize, blank)
    }
}

/// The log-probability of all paths up to each state at `step`, or else from it on. A label out of range gives NaN.
#[kernel]
fn advance(
    log_probs: &View<Any, 3>,
    targets: &View<Any>,
    lengths: &View<u32, 2>,
    paths: &mut View<Any, 3>,
    step: usize,
    blank: usize,
    #[comptime] is_reversed: bool,
) {
    let (batch, state) = (global_id() / paths.size(2), global_id() % paths.size(2));
    if batch >= paths.size(0) {
        return;
    }
    let sequence = Sequence::of(lengths, batch);
    let back = |from: usize, by: usize| if is_reversed { from + by } else { from - by };
    with_dtype(paths.dtype(), || {
        let (label, mut sum) = (sequence.label(targets, state, blank), f32::NEG_INFINITY as Dyn);
        if (step < sequence.steps) & (state < sequence.states) {
            if back(step, 1) >= sequence.steps {
                sum = select(back(state, 2) >= sequence.states, Dyn::zero(), sum);
            } else {
                sum = paths[[batch, back(step, 1), state]] as Dyn;
                if back(state, 1) < sequence.states {
                    sum = log_add_exp(sum, paths[[batch, back(step, 1), back(state, 1)]] as Dyn);
                }
                if (back(state, 2) < sequence.states) & (sequence.label(targets, back(state, 2), blank) != label) {
                    sum = log_add_exp(sum, paths[[batch, back(step, 1), back(state, 2)]] as Dyn);
                }
            }
            sum += select(label < log_probs.size(2), log_probs.get([step, batch, label]) as Dyn, f32::NAN as Dyn);
        }
        paths[[batch, step, state]] = sum as Any;
    });
}

#[kernel]
fn finish(alpha: &View<Any, 3>, lengths: &View<u32, 2>, losses: &mut View<Any>) {
    if global_id() >= losses.len() {
        return;
    }
    let (sequence, batch) = (Sequence::of(lengths, global_id()), global_id());
    with_dtype(alpha.dtype(), || {
        let end = |back: usize| {
            let at = [batch, sequence.steps - 1, sequence.states - back];
            select(alpha.contains(at), alpha.get(at) as Dyn, f32::NEG_INFINITY as Dyn)
        };
        let is_empty = (sequence.steps == 0) & (sequence.states == 1);
        losses[batch] = select(is_empty, Dyn::zero(), -log_add_exp(end(1), end(2))) as Any;
    });
}

/// Each state's share of all paths at each step, negated, and its label. They replace `beta`.
#[kernel]
fn shares(
    log_probs: &View<Any, 3>,
    targets: &View<Any>,
    lengths: &View<u32, 2>,
    alpha: &View<Any, 3>,
    losses: &View<Any>,
    beta: &mut View<Any, 3>,
    labels: &mut View<i32, 3>,
    blank: usize,
) {
    if global_id() >= beta.len() {
        return;
    }
    let at = beta.unravel(global_id());
    let sequence = Sequence::of(lengths, at[0]);
    let is_inside = (at[1] < sequence.steps) & (at[2] < sequence.states);
    let label = select(is_inside, sequence.label(targets, at[2], blank), blank);
    with_dtype(beta.dtype(), || {
        let both = alpha[at] as Dyn + beta[at] as Dyn;
        let share = (both + losses[at[0]] as Dyn - log_probs.get([at[1], at[0], label]) as Dyn).exp();
        beta[at] = select(is_inside & (both != f32::NEG_INFINITY as Dyn), -share, Dyn::zero()) as Any;
    });
    labels[at] = label as i32;
}

/// Turns the sums of those shares for each class into the gradient.
#[kernel]
fn weigh(
    log_probs: &View<Any, 3>,
    lengths: &View<u32, 2>,
    losses: &View<Any>,
    grad: &View<Any>,
    out: &mut View<Any, 3>,
    #[comptime] zero_infinity: bool,
) {
    if global_id() >= out.len() {
        return;
    }
    let at = out.unravel(global_id());
    with_dtype(out.dtype(), || {
        let slope = ((log_probs[at] as Dyn).exp() + out[at] as Dyn) * grad[at[1]] as Dyn;
        let impossible = if zero_infinity { Dyn::zero() } else { f32::NAN as Dyn };
        let slope = select((losses[at[1]] as Dyn).is_infinite(), impossible, slope);
        out[at] = select(at[0] < lengths[[at[1], 0]] as usize, slope, Dyn::zero()) as Any;
    });
}

struct Batch<'a> {
    log_probs: &'a Tensor,
    targets: Tensor,
    /// For each sequence: its steps, its labels, and where they start in `targets`.
    lengths: Tensor,
    blank: usize,
    states: usize,
}

impl<'a> Batch<'a> {
    fn new(log_probs: &'a Tensor, targets: &Tensor, steps: &[i64], labels: &[i64], blank: i64) -> Result<Self> {
        let (&[most_steps, count, classes], DType::F32 | DType::F64) = (log_probs.sizes(), log_probs.dtype()) else {
            return Err(Error::invalid(
                "log_probs",
                "must be f32 or f64, with axes for time, the batch and the classes",
            ));
        };
        if log_probs.is_empty() {
            return Err(Error::invalid("log_probs", "is empty"));
        }
        if !(0..classes as i64).contains(&blank) {
            return Err(Error::invalid("blank", format!("is {blank}, but there are {classes} classes")));
        }
        let (row, most_labels) = match (targets.sizes(), targets.dtype()) {
            (&[rows, row], DType::I32 | DType::I64) if rows == count => (Some(row), row),
            (&[all], DType::I32 | DType::I64) => (None, all),
            _ => return Err(Error::invalid("targets", format!("must be i32 or i64, in one row or in {count}"))),
        };
        for (name, lengths, most) in [("input_lengths", steps, most_steps), ("target_lengths", labels, most_labels)] {
            if lengths.len() != count || !lengths.iter().all(|length| (0..=most as i64).contains(length)) {
                return Err(Error::invalid(
                    name,
                    format!("is {lengths:?}, but must be {count} numbers from 0 to {most}"),
                ));
            }
        }
        if row.is_none() && labels.iter().sum::<i64>() != most_labels as i64 {
            return Err(Error::invalid("target_lengths", format!("must add up to the {most_labels} of `targets`")));
        }
        let (mut lengths, mut first) = (Vec::new(), 0);
        for (&steps, &labels) in steps.iter().zip(labels) {
            lengths.extend([steps as u32, labels as u32, first]);
            first += row.map_or(labels as u32, |row| row as u32);
        }
        Ok(Self {
            log_probs,
            targets: reshaped(targets, &[targets.len()])?,
            lengths: Tensor::from_slice(log_probs.device(), &lengths, &[count, 3])?,
            blank: blank as usize,
            states: 2 * labels.iter().fold(0, |most, &labels| most.max(labels as usize)) + 1,
        })
    }

    fn table_sizes(&self) -> [usize; 3] {
        [self.log_probs.size(1), self.log_probs.size(0), self.states]
    }

    fn paths(&self, is_reversed: bool) -> Result<Tensor> {
        let (Self { log_probs, targets, lengths, blank, .. }, [count, steps, states]) = (self, self.table_sizes());
        let paths = Tensor::empty(log_probs.device(), &[count, steps, states], log_probs.dtype())?;
        for turn in 0..steps {
            let (grid, step) = (Grid::covering(count * states), if is_reversed { steps - 1 - turn } else { turn });
            advance::launch(grid, log_probs, targets, lengths, &paths, step, *blank, is_reversed)?;
        }
        Ok(paths)
    }
}

fn read_lengths(name: &str, lengths: &Tensor) -> Result<Vec<i64>> {
    crate::checks::integers(name, lengths)?;
    crate::copy::converted(lengths, DType::I64)?.to_vec()
}

ops! {
    /// The negative log-likelihood of each sequence's targets, and the table that the gradient needs. A launch for each
    /// step.
    "aten._ctc_loss.default" =>
    fn ctc_loss(
        log_probs: &Tensor,
        targets: &Tensor,
        input_lengths: &[i64],
        target_lengths: &[i64],
        blank: i64 = 0,
        _zero_infinity: bool = false
    ) -> (Tensor, Tensor) {
        let batch = Batch::new(log_probs, targets, input_lengths, target_lengths, blank)?;
        let (alpha, losses) =
            (batch.paths(false)?, Tensor::empty(log_probs.device(), &[log_probs.size(1)], log_probs.dtype())?);
        finish::launch(Grid::covering(losses.len()), &alpha, &batch.lengths, &losses)?;
        Ok((losses, alpha))
    }

    /// The gradient of [`ctc_loss`]. As PyTorch's, it takes `log_probs` to come from a softmax.
    "aten._ctc_loss_backward.default" =>
    fn ctc_loss_backward(
        grad: &Tensor,
        log_probs: &Tensor,
        targets: &Tensor,
        input_lengths: &[i64],
        target_lengths: &[i64],
        neg_log_likelihood: &Tensor,
        log_alpha: &Tensor,
        blank: i64,
        zero_infinity: bool = false
    ) -> Tensor {
        let batch = Batch::new(log_probs, targets, input_lengths, target_lengths, blank)?;
        let (device, dtype, table, losses) =
            (log_probs.device(), log_probs.dtype(), batch.table_sizes(), neg_log_likelihood);
        let given = [
            ("grad", grad, &table[..1]),
            ("neg_log_likelihood", losses, &table[..1]),
            ("log_alpha", log_alpha, &table),
        ];
        if let Some((name, _, sizes)) =
            given.iter().find(|(_, tensor, sizes)| tensor.sizes() != *sizes || tensor.dtype() != dtype)
        {
            return Err(Error::invalid(name, format!("must be {dtype} {sizes:?}")));
        }
        let (beta, labels) = (batch.paths(true)?, Tensor::empty(device, &table, DType::I32)?);
        let (grid, lengths) = (Grid::covering(beta.len()), &batch.lengths);
        shares::launch(grid, log_probs, &batch.targets, lengths, log_alpha, losses, &beta, &labels, batch.blank)?;
        let out = Tensor::zeros(device, log_probs.sizes(), dtype)?;
        scatter_add_(&out.transpose(0, 1)?, 2, &labels, &beta)?;
        weigh::launch(Grid::covering(out.len()), log_probs, lengths, losses, grad, &out, zero_infinity)?;
        Ok(out)
    }

    /// [`ctc_loss`] with its lengths in tensors. They decide the size of its table, so they are waited for.
    #[effects(ReadsBack)]
    "aten._ctc_loss.Tensor" =>
    fn ctc_loss_tensor(
        log_probs: &Tensor,
        targets: &Tensor,
        input_lengths: &Tensor,
        target_lengths: &Tensor,
        blank: i64 = 0,
        zero_infinity: bool = false
    ) -> (Tensor, Tensor) {
        let (inputs, outputs) =
            (read_lengths("input_lengths", input_lengths)?, read_lengths("target_lengths", target_lengths)?);
        ctc_loss_with(log_probs, targets, &inputs, &outputs, blank, zero_infinity)
    }

    /// The gradient of [`ctc_loss_tensor`].
    #[effects(ReadsBack)]
    "aten._ctc_loss_backward.Tensor" =>
    fn ctc_loss_tensor_backward(
        grad: &Tensor,
        log_probs: &Tensor,
        targets: &Tensor,
        input_lengths: &Tensor,
        target_lengths: &Tensor,
        neg_log_likelihood: &Tensor,
        log_alpha: &Tensor,
        blank: i64,
        zero_infinity: bool = false
    ) -> Tensor {
        let (inputs, outputs) =
            (read_lengths("input_lengths", input_lengths)?, read_lengths("target_lengths", target_lengths)?);
        ctc_loss_backward_with(
            grad,
            log_probs,
            targets,
            &inputs,
            &outputs,
            neg_log_likelihood,
            log_alpha,
            blank,
            zero_infinity,
        )
    }
}

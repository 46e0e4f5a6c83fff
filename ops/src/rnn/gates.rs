//! One step of an LSTM or a GRU, from the products of its input and of its hidden state. A thread takes one unit.
//!
//! Gates lie side by side along the last axis. An LSTM's are input, forget, candidate and output, and a GRU's reset,
//! update and candidate.

use crate::{
    checks::{has_rank, has_sizes},
    promotion::{floating, promote},
};
use tilewright_runtime::{Result, prelude::*};

/// The row and the column of this thread's unit.
#[device]
fn unit_of(state: &View<Any, 2>) -> [usize; 2] {
    [global_id() / state.size(1), global_id() % state.size(1)]
}

/// A unit's element in each of `count` parts of a row, plus those of a bias.
#[device]
fn parts(rows: &View<Any, 2>, bias: Option<&View<Any>>, unit: [usize; 2], count: usize) -> Vector<Dyn> {
    Vector::from_fn(count, |part| {
        let column = part * (rows.size(1) / count) + unit[1];
        rows[[unit[0], column]] as Dyn + if let Some(bias) = bias { bias[column] as Dyn } else { Dyn::zero() }
    })
}

#[device]
fn store_parts(rows: &mut View<Any, 2>, unit: [usize; 2], values: Vector<Dyn>) {
    #[unroll]
    for part in 0..values.len() {
        rows[[unit[0], part * (rows.size(1) / values.len()) + unit[1]]] = values[part] as Any;
    }
}

/// `outputs` are the hidden state, the cell state and the gates.
#[kernel]
fn lstm_step(
    products: &[View<Any, 2>],
    input_bias: Option<&View<Any>>,
    hidden_bias: Option<&View<Any>>,
    cell: &View<Any, 2>,
    outputs: &mut [View<Any, 2>],
) {
    if global_id() < cell.len() {
        with_dtype(outputs[0].dtype().wide(), || {
            let unit = unit_of(cell);
            let sums = parts(&products[0], input_bias, unit, 4) + parts(&products[1], hidden_bias, unit, 4);
            let gates = Vector::from_fn(4, |gate| if gate == 2 { sums[gate].tanh() } else { sums[gate].sigmoid() });
            let next = gates[1] * cell[unit] as Dyn + gates[0] * gates[2];
            outputs[0][unit] = (gates[3] * next.tanh()) as Any;
            outputs[1][unit] = next as Any;
            store_parts(&mut outputs[2], unit, gates);
        });
    }
}

/// `cells` are the state before the step and after it.
#[kernel]
fn lstm_step_back(
    grad_hidden: Option<&View<Any, 2>>,
    grad_next: Option<&View<Any, 2>>,
    cells: &[View<Any, 2>],
    gates: &View<Any, 2>,
    grad_gates: &mut View<Any, 2>,
    grad_cell: &mut View<Any, 2>,
) {
    if global_id() < grad_cell.len() {
        with_dtype(gates.dtype().wide(), || {
            let unit = unit_of(&cells[0]);
            let (gates, squashed) = (parts(gates, None, unit, 4), (cells[1][unit] as Dyn).tanh());
            let hidden = if let Some(grad) = grad_hidden { grad[unit] as Dyn } else { Dyn::zero() };
            let next = if let Some(grad) = grad_next { grad[unit] as Dyn } else { Dyn::zero() };
            let cell = next + hidden * gates[3] * (1.0 - squashed * squashed);
            let by_gate =
                Vector::from([cell * gates[2], cell * cells[0][unit] as Dyn, cell * gates[0], hidden * squashed]);
            let slopes = Vector::from_fn(4, |at| (1.0 - gates[at]) * if at == 2 { 1.0 + gates[at] } else { gates[at] });
            store_parts(grad_gates, unit, by_gate * slopes);
            grad_cell[unit] = (cell * gates[1]) as Any;
        });
    }
}

/// `outputs` are the hidden state and what the gradient needs: the three gates, the state before, and its candidate.
#[kernel]
fn gru_step(
    products: &[View<Any, 2>],
    input_bias: Option<&View<Any>>,
    hidden_bias: Option<&View<Any>>,
    hidden: &View<Any, 2>,
    outputs: &mut [View<Any, 2>],
) {
    if global_id() < hidden.len() {
        with_dtype(outputs[0].dtype().wide(), || {
            let unit = unit_of(hidden);
            let (new, old) = (parts(&products[0], input_bias, unit, 3), parts(&products[1], hidden_bias, unit, 3));
            let (reset, update, before) =
                ((new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid(), hidden[unit] as Dyn);
            let candidate = (new[2] + reset * old[2]).tanh();
            outputs[0][unit] = (candidate + update * (before - candidate)) as Any;
            store_parts(&mut outputs[1], unit, Vector::from([reset, update, candidate, before, old[2]]));
        });
    }
}

/// `outputs` are the gradients of the two products and of the state before.
#[kernel]
fn gru_step_back(grad_hidden: &View<Any, 2>, kept: &View<Any, 2>, outputs: &mut [View<Any, 2>]) {
    if global_id() < grad_hidden.len() {
        with_dtype(kept.dtype().wide(), || {
            let unit = unit_of(grad_hidden);
            let (kept, grad) = (parts(kept, None, unit, 5), grad_hidden[unit] as Dyn);
            let (reset, update, candidate) = (kept[0], kept[1], kept[2]);
            let of_candidate = grad * (1.0 - update) * (1.0 - candidate * candidate);
            let of_reset = of_candidate * kept[4] * reset * (1.0 - reset);
            let of_update = grad * (kept[3] - candidate) * update * (1.0 - update);
            store_parts(&mut outputs[0], unit, Vector::from([of_reset, of_update, of_candidate]));
            store_parts(&mut outputs[1], unit, Vector::from([of_reset, of_update, of_candidate * reset]));
            outputs[2][unit] = (grad * update) as Any;
        });
    }
}

/// A batch of states, and the dtype of what is made from it.
struct Batch<'a> {
    state: &'a Tensor,
    dtype: DType,
}

impl<'a> Batch<'a> {
    fn of(name: &str, state: &'a Tensor) -> Result<Self> {
        has_rank(name, state, 2)?;
        Ok(Self { state, dtype: floating(name, state)? })
    }

    /// Checks a tensor that has so many parts for each unit, and with `rank` 1 is the same for the whole batch.
    fn take(&mut self, name: &str, tensor: Option<&Tensor>, rank: usize, parts: usize) -> Result<()> {
        let Some(tensor) = tensor else { return Ok(()) };
        has_sizes(name, tensor, &[self.state.size(0), parts * self.state.size(1)][2 - rank..])?;
        self.dtype = promote(name, self.dtype, floating(name, tensor)?)?;
        Ok(())
    }

    fn take_gates(&mut self, products: [&Tensor; 2], biases: [Option<&Tensor>; 2], gates: usize) -> Result<()> {
        self.take("input_gates", Some(products[0]), 2, gates)?;
        self.take("hidden_gates", Some(products[1]), 2, gates)?;
        self.take("input_bias", biases[0], 1, gates)?;
        self.take("hidden_bias", biases[1], 1, gates)
    }

    fn empty(&self, parts: usize) -> Result<Tensor> {
        Tensor::empty(self.state.device(), &[self.state.size(0), parts * self.state.size(1)], self.dtype)
    }

    fn grid(&self) -> Grid {
        Grid::covering(self.state.len())
    }
}

fn bias_gradient(grad_gates: &Tensor, has_bias: bool) -> Result<Option<Tensor>> {
    has_bias.then(|| crate::sum_dim(grad_gates, Some(&[0]))).transpose()
}

ops! {
    #![effects(IgnoresModes)]

    /// An LSTM's next hidden state and cell state, and its gates for the gradient.
    "aten._thnn_fused_lstm_cell.default" =>
    fn lstm_cell(
        input_gates: &Tensor,
        hidden_gates: &Tensor,
        cx: &Tensor,
        input_bias: Option<&Tensor> = None,
        hidden_bias: Option<&Tensor> = None,
    ) -> (Tensor, Tensor, Tensor) {
        let (mut batch, products) = (Batch::of("cx", cx)?, [input_gates, hidden_gates]);
        batch.take_gates(products, [input_bias, hidden_bias], 4)?;
        let (hidden, cell, gates) = (batch.empty(1)?, batch.empty(1)?, batch.empty(4)?);
        lstm_step::launch(batch.grid(), &products, input_bias, hidden_bias, cx, &[&hidden, &cell, &gates])?;
        Ok((hidden, cell, gates))
    }

    /// The gradients of [`lstm_cell`] for either product, for the cell state, and for either bias.
    "aten._thnn_fused_lstm_cell_backward_impl.default" =>
    fn lstm_cell_backward(
        grad_hy: Option<&Tensor>,
        grad_cy: Option<&Tensor>,
        cx: &Tensor,
        cy: &Tensor,
        workspace: &Tensor,
        has_bias: bool,
    ) -> (Tensor, Tensor, Option<Tensor>) {
        let mut batch = Batch::of("cx", cx)?;
        for (name, tensor) in [("grad_hy", grad_hy), ("grad_cy", grad_cy), ("cy", Some(cy))] {
            batch.take(name, tensor, 2, 1)?;
        }
        batch.take("workspace", Some(workspace), 2, 4)?;
        let (grad_gates, grad_cell) = (batch.empty(4)?, batch.empty(1)?);
        lstm_step_back::launch(batch.grid(), grad_hy, grad_cy, &[cx, cy], workspace, &grad_gates, &grad_cell)?;
        let grad_bias = bias_gradient(&grad_gates, has_bias)?;
        Ok((grad_gates, grad_cell, grad_bias))
    }

    /// A GRU's next hidden state, and what its gradient needs.
    "aten._thnn_fused_gru_cell.default" =>
    fn gru_cell(
        input_gates: &Tensor,
        hidden_gates: &Tensor,
        hx: &Tensor,
        input_bias: Option<&Tensor> = None,
        hidden_bias: Option<&Tensor> = None,
    ) -> (Tensor, Tensor) {
        let (mut batch, products) = (Batch::of("hx", hx)?, [input_gates, hidden_gates]);
        batch.take_gates(products, [input_bias, hidden_bias], 3)?;
        let (hidden, kept) = (batch.empty(1)?, batch.empty(5)?);
        gru_step::launch(batch.grid(), &products, input_bias, hidden_bias, hx, &[&hidden, &kept])?;
        Ok((hidden, kept))
    }

    /// The gradients of [`gru_cell`] for each of its arguments.
    "aten._thnn_fused_gru_cell_backward.default" =>
    fn gru_cell_backward(
        grad_hy: &Tensor,
        workspace: &Tensor,
        has_bias: bool,
    ) -> (Tensor, Tensor, Tensor, Option<Tensor>, Option<Tensor>) {
        let mut batch = Batch::of("grad_hy", grad_hy)?;
        batch.take("workspace", Some(workspace), 2, 5)?;
        let (of_input, of_hidden, of_state) = (batch.empty(3)?, batch.empty(3)?, batch.empty(1)?);
        gru_step_back::launch(batch.grid(), grad_hy, workspace, &[&of_input, &of_hidden, &of_state])?;
        let biases = (bias_gradient(&of_input, has_bias)?, bias_gradient(&of_hidden, has_bias)?);
        Ok((of_input, of_hidden, of_state, biases.0, biases.1))
    }
}

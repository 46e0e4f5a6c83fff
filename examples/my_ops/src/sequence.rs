//! Operators from kernels.

use tilewright::{ops::ops, prelude::*};

/// A thread takes one row.
#[kernel]
fn discount<T: Float>(input: &View<T, 2>, out: &mut View<T, 2>, decay: f32, #[comptime] reverse: bool) {
    let (row, len) = (global_id(), input.size(1));
    if row < input.size(0) {
        let mut sum = 0.0;
        for step in 0..len {
            let column = if reverse { len - 1 - step } else { step };
            sum = decay * sum + input[[row, column]] as f32;
            out[[row, column]] = sum as T;
        }
    }
}

#[kernel]
fn count(tokens: &View<i64>, counts: &mut View<i32>) {
    if global_id() < tokens.len() {
        let token = tokens[global_id()];
        if token < 0 || token >= counts.len() as i64 {
            raise_out_of_range("a token is not in the vocabulary", token, counts.len());
        } else {
            counts.atomic_add(token as usize, 1);
        }
    }
}

ops! {
    /// Along each row of a matrix, `out[t] = decay * out[t - 1] + input[t]`, or the same from the end.
    "my_ops.discounted_sum.default" =>
    fn discounted_sum(input: &Tensor, decay: f64, reverse: bool = false) -> Tensor {
        let out = Tensor::empty(input.device(), input.sizes(), input.dtype())?;
        let rows = input.sizes().first().copied().unwrap_or(0);
        discount::launch(Grid::covering(rows), input, &out, decay as f32, reverse)?;
        Ok(out)
    }

    /// How often each token of a vocabulary occurs.
    "my_ops.token_counts.default" =>
    fn token_counts(tokens: &Tensor, vocabulary: i64) -> Tensor {
        let len = vocabulary.try_into().map_err(|_| tilewright::Error::invalid("vocabulary", "is negative"))?;
        let counts = Tensor::zeros(tokens.device(), &[len], DType::I32)?;
        count::launch(Grid::covering(tokens.len()), tokens, &counts)?;
        Ok(counts)
    }
}

//! The LSTM, under the names of PyTorch's cuDNN operators.

use super::network::{Network, Settings};
use tilewright_runtime::{DType, Error, Tensor};

ops! {
    /// An LSTM of any number of layers, in one direction or both. Gives the output, the last hidden state, the last
    /// cell state, and two empty tensors in place of cuDNN's buffers.
    ///
    /// `weight` holds, for each layer and direction, the input's weights, the hidden state's weights and, if
    /// `weight_stride0` is 4, their two biases.
    ///
    /// Not supported: a `mode` other than 2 (plain RNNs and the GRU), `proj_size`, `batch_sizes`, and `dropout` between
    /// layers in training.
    "aten._cudnn_rnn.default" =>
    fn cudnn_rnn(
        input: &Tensor,
        weight: &[Tensor],
        weight_stride0: i64,
        _weight_buf: Option<&Tensor>,
        hx: &Tensor,
        cx: Option<&Tensor>,
        mode: i64,
        hidden_size: i64,
        proj_size: i64,
        num_layers: i64,
        batch_first: bool,
        dropout: f64,
        train: bool,
        bidirectional: bool,
        batch_sizes: &[i64],
        _dropout_state: Option<&Tensor>,
    ) -> (Tensor, Tensor, Tensor, Tensor, Tensor) {
        let settings = Settings { weight_stride0, hidden_size, num_layers, batch_first, bidirectional };
        settings.require_supported(mode, proj_size, batch_sizes, if train { dropout } else { 0.0 })?;
        let (output, [hy, cy]) = Network::new(input, weight, hx, cx, settings)?.forward()?;
        let nothing = |dtype| Tensor::empty(input.device(), &[0], dtype);
        Ok((output, hy, cy, nothing(DType::U8)?, nothing(input.dtype())?))
    }

    /// The gradients of [`cudnn_rnn`] for `input`, `hx`, `cx` and `weight`, from its arguments and its `output`.
    ///
    /// `weight_buf` and `reserve` are not read. The same modes are not supported.
    "aten._cudnn_rnn_backward.default" =>
    fn cudnn_rnn_backward(
        input: &Tensor,
        weight: &[Tensor],
        weight_stride0: i64,
        _weight_buf: Option<&Tensor>,
        hx: &Tensor,
        cx: Option<&Tensor>,
        output: &Tensor,
        grad_output: Option<&Tensor>,
        grad_hy: Option<&Tensor>,
        grad_cy: Option<&Tensor>,
        mode: i64,
        hidden_size: i64,
        proj_size: i64,
        num_layers: i64,
        batch_first: bool,
        dropout: f64,
        train: bool,
        bidirectional: bool,
        batch_sizes: &[i64],
        _dropout_state: Option<&Tensor>,
        _reserve: Option<&Tensor>,
        output_mask: &[bool],
    ) -> (Option<Tensor>, Option<Tensor>, Option<Tensor>, Option<Vec<Tensor>>) {
        let settings = Settings { weight_stride0, hidden_size, num_layers, batch_first, bidirectional };
        settings.require_supported(mode, proj_size, batch_sizes, if train { dropout } else { 0.0 })?;
        let &[for_input, for_hx, for_cx, for_weight] = output_mask else {
            return Err(Error::invalid("output_mask", format!("has {} values, but must have 4", output_mask.len())));
        };
        let network = Network::new(input, weight, hx, cx, settings)?;
        let gradients = network.backward(output, grad_output, [grad_hy, grad_cy], for_input, for_weight)?;
        let [grad_hx, grad_cx] = gradients.states;
        let grad_weight = for_weight.then_some(gradients.weights);
        Ok((gradients.input, for_hx.then_some(grad_hx), for_cx.then_some(grad_cx), grad_weight))
    }
}

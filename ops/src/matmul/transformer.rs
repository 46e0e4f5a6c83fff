//! The layers that `torch.nn` calls whole in inference. Each takes sequences of sizes (batch, position, `embed_dim`).

use crate::{
    add,
    checks::{has_dtype, has_sizes},
    copy::converted,
    linear_with, matmul,
    promotion::floating,
    shape::count,
    view::reshaped,
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// A weight or a bias, with the name of its parameter.
type Named<'a> = (&'a str, &'a Tensor);

fn require_like((name, tensor): Named<'_>, like: &Tensor, sizes: &[usize]) -> Result<()> {
    has_sizes(name, tensor, sizes).and_then(|()| has_dtype(name, tensor, like.dtype()))
}

/// A linear layer with so many outputs.
fn project(input: &Tensor, [weight, bias]: [Named<'_>; 2], outputs: usize) -> Result<Tensor> {
    require_like(weight, input, &[outputs, input.size(2)])?;
    require_like(bias, input, &[outputs])?;
    linear_with(input, weight.1, Some(bias.1))
}

struct Attention<'a> {
    width: usize,
    heads: usize,
    /// The weight and the bias of the queries, keys and values, and then those of the result.
    projections: [&'a Tensor; 4],
    /// True where a query may not attend to a key.
    mask: Option<Tensor>,
}

impl<'a> Attention<'a> {
    fn new(
        width: i64,
        heads: (&str, i64),
        projections: [&'a Tensor; 4],
        mask: Option<&Tensor>,
        mask_type: Option<i64>,
    ) -> Result<Self> {
        let (width, name, heads) = (count("embed_dim", width, 1)?, heads.0, count(heads.0, heads.1, 1)?);
        if !width.is_multiple_of(heads) {
            return Err(Error::invalid(name, format!("is {heads}, which does not divide a width of {width}")));
        }
        // A mask of type 1 has a row of keys for each sequence.
        let mask = match mask {
            Some(keys) if mask_type == Some(1) && keys.rank() == 2 => Some(keys.unsqueeze(1)?.unsqueeze(1)?),
            other => other.cloned(),
        };
        Ok(Self { width, heads, projections, mask: mask.map(|mask| converted(&mask, DType::Bool)).transpose()? })
    }

    fn require_sequences(&self, (name, input): Named<'_>) -> Result<()> {
        floating(name, input)?;
        match *input.sizes() {
            [_, _, width] if width == self.width => Ok(()),
            ref sizes => Err(Error::invalid(name, format!("has sizes {sizes:?}, but must be N, L, {}", self.width))),
        }
    }

    /// The result, and the weight of each key for each head and query.
    fn attend(&self, inputs: [&Tensor; 3]) -> Result<(Tensor, Tensor)> {
        let Self { width, heads, projections: [weights, biases, out_weight, out_bias], .. } = *self;
        require_like(("qkv_weight", weights), inputs[0], &[3 * width, width])?;
        require_like(("qkv_bias", biases), inputs[0], &[3 * width])?;
        let by_head = |part: usize| {
            let [weight, bias] = [weights, biases].map(|all| all.narrow(0, part * width, width));
            let projected = linear_with(inputs[part], &weight?, Some(&bias?))?;
            projected.view(&[projected.size(0), projected.size(1), heads, width / heads])?.transpose(1, 2)
        };
        let queries = crate::div(&by_head(0)?, ((width / heads) as f64).sqrt())?;
        let mut scores = matmul(&queries, &by_head(1)?.transpose(2, 3)?)?;
        if let Some(mask) = &self.mask {
            let mask = mask.expand(scores.sizes()).map_err(|error| error.for_argument("mask"))?;
            scores = crate::masked_fill(&scores, &mask, f64::NEG_INFINITY)?;
        }
        let shares = crate::softmax(&scores, -1)?;
        let blend = reshaped(&matmul(&shares, &by_head(2)?)?.transpose(1, 2)?, inputs[0].sizes())?;
        Ok((project(&blend, [("proj_weight", out_weight), ("proj_bias", out_bias)], width)?, shares))
    }
}

ops! {
    /// `nn.MultiheadAttention`: the result, and if they are needed the keys' weights. `mask` is true where a key is
    /// left out. With a `mask_type` of 1 it has a row for each sequence, and else it broadcasts to (batch, head, query,
    /// key).
    "aten._native_multi_head_attention.default" =>
    fn multi_head_attention(
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        embed_dim: i64,
        num_head: i64,
        qkv_weight: &Tensor,
        qkv_bias: &Tensor,
        proj_weight: &Tensor,
        proj_bias: &Tensor,
        mask: Option<&Tensor> = None,
        need_weights: bool = true,
        average_attn_weights: bool = true,
        mask_type: Option<i64> = None,
    ) -> (Tensor, Option<Tensor>) {
        let projections = [qkv_weight, qkv_bias, proj_weight, proj_bias];
        let attention = Attention::new(embed_dim, ("num_head", num_head), projections, mask, mask_type)?;
        attention.require_sequences(("query", query))?;
        attention.require_sequences(("key", key))?;
        require_like(("key", key), query, &[query.size(0), key.size(1), query.size(2)])?;
        require_like(("value", value), query, key.sizes())?;
        let (out, shares) = attention.attend([query, key, value])?;
        let shares = || if average_attn_weights { crate::mean_dim(&shares, Some(&[1])) } else { Ok(shares.clone()) };
        Ok((out, need_weights.then(shares).transpose()?))
    }

    /// `nn.TransformerEncoderLayer`, with `mask` as for `multi_head_attention`.
    "aten._transformer_encoder_layer_fwd.default" =>
    fn transformer_encoder_layer(
        src: &Tensor,
        embed_dim: i64,
        num_heads: i64,
        qkv_weight: &Tensor,
        qkv_bias: &Tensor,
        proj_weight: &Tensor,
        proj_bias: &Tensor,
        use_gelu: bool,
        norm_first: bool,
        eps: f64,
        norm_weight_1: &Tensor,
        norm_bias_1: &Tensor,
        norm_weight_2: &Tensor,
        norm_bias_2: &Tensor,
        ffn_weight_1: &Tensor,
        ffn_bias_1: &Tensor,
        ffn_weight_2: &Tensor,
        ffn_bias_2: &Tensor,
        mask: Option<&Tensor> = None,
        mask_type: Option<i64> = None,
    ) -> Tensor {
        let projections = [qkv_weight, qkv_bias, proj_weight, proj_bias];
        let attention = Attention::new(embed_dim, ("num_heads", num_heads), projections, mask, mask_type)?;
        attention.require_sequences(("src", src))?;
        let residual = |x: &Tensor, [weight, bias]: [Named<'_>; 2], block: &dyn Fn(&Tensor) -> Result<Tensor>| {
            [weight, bias].into_iter().try_for_each(|own| require_like(own, x, &[attention.width]))?;
            let norm = |x: &Tensor| Ok(crate::native_layer_norm(x, &[embed_dim], Some(weight.1), Some(bias.1), eps)?.0);
            if norm_first { add(x, &block(&norm(x)?)?) } else { norm(&add(x, &block(x)?)?) }
        };
        let attend = |x: &Tensor| Ok(attention.attend([x; 3])?.0);
        let attended = residual(src, [("norm_weight_1", norm_weight_1), ("norm_bias_1", norm_bias_1)], &attend)?;
        residual(&attended, [("norm_weight_2", norm_weight_2), ("norm_bias_2", norm_bias_2)], &|x| {
            let hidden = project(x, [("ffn_weight_1", ffn_weight_1), ("ffn_bias_1", ffn_bias_1)], ffn_bias_1.len())?;
            let hidden = if use_gelu { crate::gelu(&hidden)? } else { crate::relu(&hidden)? };
            project(&hidden, [("ffn_weight_2", ffn_weight_2), ("ffn_bias_2", ffn_bias_2)], attention.width)
        })
    }
}

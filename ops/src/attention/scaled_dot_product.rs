//! PyTorch's attention. What the fused kernels do not take is two products and a softmax.

use super::{attention, problem::check_factors};
use crate::random_;
use crate::{
    checks::{broadcasts, renaming},
    copy::{converted, widened},
    create::positions,
    dropout, matmul,
    promotion::floating,
    repeat_interleave_with, shape,
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// Repeats the heads of a key or a value for each group of the query's.
fn for_each_head(input: &Tensor, query: &Tensor) -> Result<Tensor> {
    let heads = |tensor: &Tensor| shape::axis("query", -3, tensor.rank()).map(|axis| tensor.size(axis));
    repeat_interleave_with(input, (heads(query)? / heads(input)?.max(1)) as i64, Some(-3), None)
}

fn with_stored_scores(
    [query, key, value]: [&Tensor; 3],
    attn_mask: Option<&Tensor>,
    dropout_p: f64,
    is_causal: bool,
    scale: Option<f64>,
) -> Result<Tensor> {
    let scale = scale.unwrap_or((query.size(query.rank() - 1) as f64).sqrt().recip());
    floating("query", query)?;
    let products = matmul(&widened(query)?, &crate::transpose(&widened(key)?, -2, -1)?);
    let mut scores = crate::mul(&products.map_err(renaming("other", "key"))?, scale)?;
    if is_causal {
        let [rows, columns] = [2, 1].map(|back| positions(query.device(), scores.size(scores.rank() - back)));
        scores = crate::where_else(&crate::ge(&rows?.unsqueeze(1)?, &columns?)?, &scores, f64::NEG_INFINITY)?;
    }
    let weights = match attn_mask {
        None => crate::softmax(&scores, -1)?,
        Some(mask) => {
            broadcasts("attn_mask", mask, &scores)?;
            let scores = match mask.dtype() {
                DType::Bool => crate::where_else(mask, &scores, f64::NEG_INFINITY)?,
                _ => crate::add(&scores, mask)?,
            };
            let sees_a_key = crate::any_dim_with(&crate::ne(&scores, f64::NEG_INFINITY)?, -1, true)?;
            crate::where_else(&sees_a_key, &crate::softmax(&scores, -1)?, 0.0)?
        }
    };
    let weights = dropout(&weights, dropout_p, true).map_err(renaming("p", "dropout_p"))?;
    converted(&matmul(&weights, &widened(value)?).map_err(renaming("other", "value"))?, query.dtype())
}

ops! {
    #![effects(Composite)]

    /// `softmax(scale * query @ key.mT + attn_mask) @ value`. The last axes are the head, the position and the depth.
    ///
    /// A boolean mask is true where a key is seen, and a query that sees no key gives zeros. `is_causal` shows query `i`
    /// the keys up to `i`. With `enable_gqa`, consecutive heads of `query` share one of `key` and `value`.
    ///
    /// The scores are stored only for what [`attention`] does not take, such as f64.
    "aten.scaled_dot_product_attention.default" =>
    fn scaled_dot_product_attention(
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        attn_mask: Option<&Tensor> = None,
        dropout_p: f64 = 0.0,
        is_causal: bool = false,
        scale: Option<f64> = None,
        enable_gqa: bool = false,
    ) -> Tensor {
        if let Some((name, _)) = [("query", query), ("key", key), ("value", value)].iter().find(|(_, own)| own.rank() < 2) {
            return Err(Error::invalid(name, "must have 2 axes or more"));
        }
        let heads = |tensor: &Tensor| tensor.rank().checked_sub(3).map_or(1, |axis| tensor.size(axis));
        let has_its_heads = enable_gqa || [1, heads(query)].contains(&heads(key));
        if has_its_heads && check_factors([query, key, value]).is_ok() {
            let seed = (dropout_p > 0.0).then(|| random_(&Tensor::empty(query.device(), &[], DType::I64)?)).transpose()?;
            return Ok(attention(query, key, value, attn_mask, dropout_p, seed.as_ref(), is_causal, scale)?.0);
        }
        let [key, value] = [key, value].map(|own| if enable_gqa { for_each_head(own, query) } else { Ok(own.clone()) });
        with_stored_scores([query, &key?, &value?], attn_mask, dropout_p, is_causal, scale)
    }
}

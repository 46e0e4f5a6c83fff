//! Checks attention's arguments, and brings them to four axes: batch, head, position and depth.

use crate::{
    engines::split::{Cut, in_parts, is_large},
    reshape,
    shape::{Dims, empty_in_order},
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// The greatest depth that [`attention`](super::attention) takes, since a query's sums must fit in registers.
pub const MOST_ATTENTION_DEPTH: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Dropout {
    /// The chance of a drop, out of 2³².
    pub threshold: u32,
    /// What the weights that are kept are multiplied by.
    pub boost: f32,
}

#[derive(Clone)]
pub(super) struct Attention {
    pub query: Tensor,
    pub key: Tensor,
    pub value: Tensor,
    /// Expanded to the axes batch, head, query and key.
    pub mask: Option<Tensor>,
    /// Of one element, if anything is dropped.
    pub seed: Option<Tensor>,
    pub dropout: Dropout,
    /// How many queries, over all heads, are in the batches before these.
    pub first_row: usize,
    pub scale: f32,
    pub is_causal: bool,
}

/// The same elements with one axis for the batch, one for the head, and the `last` ones as they are.
pub(super) fn by_heads(tensor: &Tensor, last: usize) -> Result<Tensor> {
    let (leading, last) = tensor.sizes().split_at(tensor.rank() - last);
    let (heads, batches) = leading.split_last().unwrap_or((&1, &[]));
    match leading.len() {
        2 => Ok(tensor.clone()),
        _ => reshape(
            tensor,
            &Vec::from_iter([batches.iter().product(), *heads].iter().chain(last).map(|&size| size as i64)),
        ),
    }
}

/// An unset tensor of this depth. Its heads lie within its positions if those of `like` do, as models keep them.
pub(super) fn empty_with_depth(like: &Tensor, depth: usize) -> Result<Tensor> {
    let mut sizes = Dims::from_slice(like.sizes());
    sizes[like.rank() - 1] = depth;
    match like.strides() {
        [_, head, position, _] if head < position => empty_in_order(like.device(), &sizes, &[0, 2, 1, 3], like.dtype()),
        _ => Tensor::empty(like.device(), &sizes, like.dtype()),
    }
}

/// Whether the kernels take this query, key and value.
pub(super) fn check_factors([query, key, value]: [&Tensor; 3]) -> Result<()> {
    if !matches!(query.dtype(), DType::F16 | DType::Bf16 | DType::F32) {
        return Err(Error::unsupported("query", format!("has dtype {}, but must be f16, bf16 or f32", query.dtype())));
    }
    let rank = query.rank();
    if rank < 2 {
        return Err(Error::invalid("query", format!("has sizes {:?}, but needs a length and a depth", query.sizes())));
    }
    let misfit = |name, tensor: &Tensor, other, like: &Tensor| {
        Err(Error::invalid(
            name,
            format!("has sizes {:?}, which do not suit `{other}`'s {:?}", tensor.sizes(), like.sizes()),
        ))
    };
    let batch = ..rank.saturating_sub(3);
    let shares_heads = || rank == 2 || query.size(rank - 3).is_multiple_of(key.size(rank - 3));
    if key.rank() != rank
        || key.sizes()[batch] != query.sizes()[batch]
        || key.size(rank - 1) != query.size(rank - 1)
        || !shares_heads()
    {
        return misfit("key", key, "query", query);
    }
    if value.rank() != rank || value.sizes()[..rank - 1] != key.sizes()[..rank - 1] {
        return misfit("value", value, "key", key);
    }
    for (name, tensor) in [("key", key), ("value", value)] {
        if tensor.dtype() != query.dtype() {
            return Err(Error::invalid(
                name,
                format!("has dtype {}, but `query` has {}", tensor.dtype(), query.dtype()),
            ));
        }
        if tensor.size(rank - 1) > MOST_ATTENTION_DEPTH {
            let cause = format!("has a depth of {}, past the limit of {MOST_ATTENTION_DEPTH}", tensor.size(rank - 1));
            return Err(Error::unsupported(name, cause));
        }
    }
    Ok(())
}

/// The sizes of the scores, with the axes that `query` has before its depth.
pub(super) fn score_sizes(query: &Tensor, key: &Tensor) -> Dims {
    query.sizes()[..query.rank() - 1].iter().copied().chain([key.size(key.rank() - 2)]).collect()
}

impl Attention {
    pub fn new(
        [query, key, value]: [&Tensor; 3],
        mask: Option<&Tensor>,
        (dropout_p, seed): (f64, Option<&Tensor>),
        is_causal: bool,
        scale: Option<f64>,
    ) -> Result<Self> {
        check_factors([query, key, value])?;
        let expanded = |mask: &Tensor| {
            if ![DType::Bool, DType::F32, query.dtype()].contains(&mask.dtype()) {
                return Err(Error::invalid(
                    "attn_mask",
                    format!("has dtype {}, but must be bool, f32 or that of `query`", mask.dtype()),
                ));
            }
            if is_causal {
                return Err(Error::invalid("attn_mask", "cannot be given with `is_causal`"));
            }
            by_heads(&mask.expand(&score_sizes(query, key)).map_err(|error| error.for_argument("attn_mask"))?, 2)
        };
        if !(0.0..=1.0).contains(&dropout_p) {
            return Err(Error::invalid("dropout_p", format!("is {dropout_p}, but must be from 0 to 1")));
        }
        let seed = match seed {
            _ if dropout_p == 0.0 => None,
            Some(seed) if seed.dtype() == DType::I64 && seed.len() == 1 => Some(seed.view(&[1])?),
            _ => return Err(Error::invalid("seed", "must be one i64, for `dropout_p` to draw from")),
        };
        let boost = if dropout_p < 1.0 { (1.0 - dropout_p).recip() as f32 } else { 0.0 };
        Ok(Self {
            query: by_heads(query, 2)?,
            key: by_heads(key, 2)?,
            value: by_heads(value, 2)?,
            mask: mask.map(expanded).transpose()?,
            seed,
            dropout: Dropout { threshold: (dropout_p * 2_f64.powi(32)) as u32, boost },
            first_row: 0,
            scale: scale.unwrap_or_else(|| (query.size(query.rank() - 1).max(1) as f64).sqrt().recip()) as f32,
            is_causal,
        })
    }

    /// How many batches, heads, queries and keys there are.
    pub fn sizes(&self) -> [usize; 4] {
        [self.query.size(0), self.query.size(1), self.query.size(2), self.key.size(2)]
    }

    pub fn score_count(&self) -> usize {
        self.sizes().into_iter().fold(1, usize::saturating_mul)
    }

    /// Calls `work` with parts of the problem and of the other tensors, of so few batches and heads that a kernel can bind them.
    pub fn in_parts(
        &self,
        inputs: &[&Tensor],
        outputs: &[&Tensor],
        work: &dyn Fn(&Self, &[&Tensor]) -> Result<()>,
    ) -> Result<()> {
        let own: Vec<_> = [&self.query, &self.key, &self.value].into_iter().chain(&self.mask).collect();
        let others = [inputs, outputs].concat();
        if !own.iter().chain(&others).any(|tensor| is_large(tensor)) {
            return work(self, &others);
        }
        let ([batches, heads, queries, _], groups) = (self.sizes(), self.key.size(1));
        let cut = |tensor| Cut::along(tensor, [Some(0), Some(1)]);
        let read = own.iter().chain(inputs).map(|tensor| cut(tensor));
        let cuts: Vec<_> = read.chain(outputs.iter().map(|output| cut(output).written())).collect();
        in_parts(&[batches, groups], &cuts, &|part| {
            // Dropout numbers its rows within a batch, so a part is run a batch at a time.
            (0..part.extents[0]).try_for_each(|batch| {
                let tensors =
                    part.tensors.iter().map(|tensor| tensor.narrow(0, batch, 1)).collect::<Result<Vec<_>>>()?;
                let [query, key, value] = std::array::from_fn(|at| tensors[at].clone());
                let first_row = ((part.starts[0] + batch) * heads + part.starts[1] * (heads / groups)) * queries;
                let mask = self.mask.as_ref().map(|_| tensors[3].clone());
                let problem = Self { query, key, value, mask, first_row, ..self.clone() };
                work(&problem, &Vec::from_iter(&tensors[own.len()..]))
            })
        })
    }
}

//! What attention does to the products of queries and keys, forward and backward alike: scale, mask and dropout.
//!
//! Scores are in units of ln 2, so that a weight is one `exp2`.

use super::spans::{PEAK, SEGMENTS, for_each_run, segment_size};
use std::f32::consts::{LN_2, LOG2_E};
use tilewright_runtime::prelude::*;

/// One workgroup's scores: a tile of queries against all the keys or, `by_keys`, a tile of keys against all the queries.
pub(super) struct Band<'a> {
    /// With the axes batch, head, query and key.
    pub mask: Option<&'a View<Any, 4>>,
    /// See [`spans`](super::spans). Without it the mask is read everywhere.
    pub table: Option<&'a View<u32, 4>>,
    pub batch: Val<usize>,
    pub head: Val<usize>,
    /// The tile's first query, or key.
    pub first: Val<usize>,
    /// How many queries and keys there are.
    pub lengths: [Val<usize>; 2],
    pub scale: Val<f32>,
    pub is_causal: Val<bool>,
    pub by_keys: Val<bool>,
    pub tiling: Tiling,
}

impl Band<'_> {
    /// A [`pipeline`] of the steps from `start` to `end`, less those in segments that the mask hides.
    pub fn for_each_step<'a, const N: usize>(
        &self,
        [start, end]: [Val<usize>; 2],
        operands: impl Fn(Val<usize>) -> [TileOperand<'a>; N],
        mut body: impl FnMut(Val<usize>, [Staged; N]),
    ) {
        let mut run = |start, end| pipeline(start, end, self.tiling.n.into(), &operands, &mut body);
        match self.table {
            Some(table) => for_each_run(self.segments(table), segment_size(self.passing()), [start, end], &mut run),
            None => run(start, end),
        }
    }
}

#[device]
impl Band<'_> {
    /// How many keys, or queries, pass by the tile.
    fn passing(&self) -> usize {
        if self.by_keys { self.lengths[0] } else { self.lengths[1] }
    }

    fn segments(&self, table: &View<u32, 4>) -> u32 {
        table.get([self.batch, self.head, self.first / self.tiling.m, SEGMENTS])
    }

    /// The start and the end of what the tile meets, and then of the part of that in which nothing is masked.
    pub fn span(&self) -> [usize; 4] {
        let ([queries, keys], first, t) = (self.lengths, self.first, self.tiling);
        if let Some(table) = self.table {
            let words = table.load([self.batch, self.head, first / t.m, 0], 4).cast::<usize>();
            [words[0] / t.n * t.n, words[1].min(self.passing()), words[2], words[3]]
        } else if self.is_causal && self.by_keys {
            [first / t.n * t.n, queries, first + t.m - 1, usize::MAX]
        } else if self.is_causal {
            [0, keys.min(first + t.m), 0, keys.min(first + 1)]
        } else {
            [0, self.passing(), 0, if self.mask.is_some() { 0 } else { self.passing() }]
        }
    }

    /// The query and the key of an element of the step that starts `at`.
    pub fn place(&self, at: usize, [i, j]: [usize; 2]) -> [usize; 2] {
        if self.by_keys { [at + j, self.first + i] } else { [self.first + i, at + j] }
    }

    /// The scores of the step that starts `at`.
    pub fn scores(&self, products: Tile<f32>, at: usize, [_, _, clear_start, clear_end]: [usize; 4]) -> Tile<f32> {
        let is_clear = (clear_start <= at) & (at + self.tiling.n <= clear_end);
        (products * (self.scale * LOG2_E)).changed_if(!is_clear, |scores| {
            let masked = if let Some(mask) = self.mask { self.masked(scores, mask, at) } else { scores };
            masked.map(|score, index| select(self.is_in_reach(at, index), score, f32::NEG_INFINITY)).collect()
        })
    }

    /// Whether the key exists, and is not after the query if that matters. A tile of keys stores none that do not exist.
    fn is_in_reach(&self, at: usize, [i, j]: [usize; 2]) -> bool {
        // Each row has one bound, so that an element takes one comparison.
        let own = self.first + i;
        if self.by_keys {
            !self.is_causal | (j >= own.max(at) - at)
        } else {
            j < (if self.is_causal { self.lengths[1].min(own + 1) } else { self.lengths[1] }).max(at) - at
        }
    }

    fn masked(&self, scores: Tile<f32>, mask: &View<Any, 4>, at: usize) -> Tile<f32> {
        let (matrix, t) = (mask.at(self.batch).at(self.head), self.tiling);
        let oriented = if self.by_keys { matrix.t() } else { matrix };
        let elements = oriented.tile([self.first, at], [t.m, t.n]).load::<f32>();
        if mask.dtype() == DType::Bool {
            scores.zip(elements, |score, is_seen| select(is_seen != 0.0, score, f32::NEG_INFINITY))
        } else {
            // A row of huge negative numbers absorbs its scores, as in PyTorch. Less their peak, they leave a sum that
            // the backward pass can still use.
            (scores * LN_2 + elements - self.peaks(at)) * LOG2_E
        }
    }

    fn peaks(&self, at: usize) -> Tile<f32> {
        let (table, t) = (self.table.expect("an additive mask has a table"), self.tiling);
        let tiles = (if self.by_keys { self.lengths[1] } else { self.lengths[0] }).div_ceil(t.m);
        let peak = |query: usize| {
            f32::from_bits(table.get([self.batch, self.head, (tiles + query).min(table.size(2) - 1), PEAK]))
        };
        if self.by_keys {
            let row = |[_, j]: [usize; 2], count: usize| Vector::from_fn(count, |lane| peak(at + j + lane));
            TileOperand::new(DType::F32, [1, t.n], 1, row).load_repeated(t.m)
        } else {
            Tile::from_fn([t.m, 1], |[i, _]| peak(self.first + i))
        }
    }
}

/// Weights, or the gradients of scores, as a factor of a product.
///
/// Ties of bf16 go away from zero, which takes half the instructions of a cast. There are as many of these as scores.
#[device]
pub(super) fn as_factor<T: Float>(tile: Tile<f32>) -> Tile<T> {
    let rounded = tile.map(|x, _| {
        let half_step = f32::from_bits(x.to_bits() & 0xff80_0000) * (1.0 / 256.0);
        if T::dtype() == DType::Bf16 { f32::from_bits((x + half_step).to_bits() & 0xffff_0000) } else { x }
    });
    rounded.cast::<T>()
}

/// A bijection in which each bit of the input turns each of the result half the time (Wellons' "lowbias32" constants).
#[device]
fn mix(word: u32) -> u32 {
    let word = (word ^ (word >> 16)).wrapping_mul(0x7feb_352d);
    let word = (word ^ (word >> 15)).wrapping_mul(0x846c_a68b);
    word ^ (word >> 16)
}

/// What a row's dropout is drawn from. Rows are counted over all batches and heads.
#[device]
pub(super) fn row_stream(seed: i64, row: usize) -> u32 {
    mix(mix(row as u32 ^ seed as u32).wrapping_add((seed >> 32) as u32))
}

/// Each pass draws this again, so that no mask is stored. `threshold` is the chance of a drop, out of 2³².
#[device]
pub(super) fn is_kept(stream: u32, key: usize, threshold: u32) -> bool {
    mix(stream.wrapping_add((key as u32).wrapping_mul(0x9e37_79b9))) >= threshold
}

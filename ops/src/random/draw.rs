//! The kernel that gives a formula random numbers for each element.

use super::generator::{philox, stream_state};
use crate::{
    engines::{
        copy::duplicate,
        formula::Scalarwise,
        map::{Body, Rows, Source, merged, note_overwrite, refuse_self_overlap},
        split::{Cut, in_parts, is_large},
    },
    shape,
};
use smallvec::SmallVec;
use std::cell::Cell;
use tilewright_runtime::{Result, prelude::*};

/// The words that a thread draws: two blocks of the generator.
const WORDS: usize = 8;

/// The random numbers for one element, which are the first arguments of its formula.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Noise {
    /// Integers have every bit random. Floats are from 0 up to 1, and as many bits as their significands have.
    pub dtype: DType,
    pub count: usize,
}

impl Noise {
    pub const WORD: Self = Self { dtype: DType::U32, count: 1 };
    pub const LONG: Self = Self { dtype: DType::U64, count: 1 };

    /// Floats for a result of this dtype.
    pub fn fractions(count: usize, dtype: DType) -> Self {
        Self { dtype: if dtype == DType::F64 { dtype } else { DType::F32 }, count }
    }

    /// Elements for each thread.
    fn lanes(self) -> usize {
        4 * WORDS / (self.count * self.dtype.size())
    }
}

#[device]
fn numbers_from(words: Vector<u32>, #[comptime] dtype: DType) -> Vector<Any> {
    let longs = Vector::from_fn(WORDS / 2, |at| (words[2 * at] as u64) << 32 | words[2 * at + 1] as u64);
    if dtype == DType::U32 {
        words.map(|word| word as Any)
    } else if dtype == DType::U64 {
        longs.map(|long| long as Any)
    } else if dtype == DType::F32 {
        words.map(|word| ((word >> 8) as f32 * (1.0 / 16_777_216.0)) as Any)
    } else {
        longs.map(|long| ((long >> 11) as f64 * (1.0 / 9_007_199_254_740_992.0)) as Any)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Walk {
    noise: Noise,
    /// For each input and then each output.
    rows: SmallVec<[Rows; 4]>,
}

/// `state` is the words of the seed and of the stream. A tensor that is split has another `part` in each launch.
#[kernel]
fn draw_elements<B: Scalarwise>(
    inputs: &[View<Any, DYN>],
    numbers: &[Any],
    outputs: &mut [View<Any, DYN>],
    state: &[u32],
    part: u32,
    #[comptime] walk: Walk,
    #[comptime] body: Body<B>,
) {
    let block = |half: usize| {
        Vector::from(philox([(2 * global_id() + half) as u32, part, state[2], state[3]], [state[0], state[1]]))
    };
    let drawn = numbers_from(block(0).concat(block(1)), walk.noise.dtype);
    let first = global_id() * comptime! { Val::<usize>::from(walk.noise.lanes()) };
    comptime! {
        let (lanes, drawn) = (walk.noise.lanes(), drawn.to_vec());
        let loaded = inputs.iter().zip(&walk.rows).map(|(input, rows)| rows.load(input, first, lanes));
        let arguments: Vec<_> = drawn.chunks(lanes).map(Vector::from).chain(loaded).collect();
        let results = body.apply(&arguments, numbers, lanes);
        for ((output, rows), values) in outputs.iter_mut().zip(&walk.rows[inputs.len()..]).zip(results) {
            rows.store(output, first, values);
        }
    };
}

/// Writes each of the formula's results to one of `outputs`, which have the same sizes. The sources broadcast to those.
pub(super) fn draw(
    noise: Noise,
    formula: impl Scalarwise,
    sources: &[Source<'_>],
    outputs: &[&Tensor],
    generator: Option<i64>,
) -> Result<()> {
    let out = outputs[0];
    refuse_self_overlap(out)?;
    if out.is_empty() {
        return Ok(());
    }
    let state = stream_state(generator)?;
    let apart = |tensor: &Tensor| if tensor.shares_storage(out) { duplicate(tensor) } else { Ok(tensor.clone()) };
    let inputs = sources.iter().filter_map(Source::tensor).map(apart).collect::<Result<SmallVec<[_; 2]>>>()?;
    let number =
        |source: &Source<'_>| if let Source::Number(value, dtype) = *source { Some((value, dtype)) } else { None };
    let numbers: SmallVec<[_; 4]> = sources.iter().filter_map(number).collect();
    let is_number = std::iter::repeat_n(false, noise.count).chain(sources.iter().map(|own| own.tensor().is_none()));
    let (body, parts) = (Body { function: formula, is_number: is_number.collect() }, Cell::new(0));
    note_overwrite(out);

    let launch = |tensors: &[&Tensor]| {
        let out = tensors[inputs.len()];
        let order = shape::memory_order(out.rank(), [out].into_iter());
        let views = tensors.iter().map(|tensor| merged(tensor, out.sizes(), &order)).collect::<Result<Vec<_>>>()?;
        let walk = Walk { noise, rows: views.iter().map(|view| Rows::of(view, noise.lanes())).collect() };
        let (views, grid) = (Vec::from_iter(&views), Grid::covering(out.len().div_ceil(noise.lanes())));
        let ((inputs, outputs), part) = (views.split_at(inputs.len()), parts.replace(parts.get() + 1));
        draw_elements::launch(grid, inputs, &numbers, outputs, &state, part, walk, body.clone())
    };
    let tensors: SmallVec<[_; 4]> = inputs.iter().chain(outputs.iter().copied()).collect();
    if !tensors.iter().copied().any(is_large) {
        return launch(&tensors);
    }
    let written = outputs.iter().map(|output| Cut::broadcast(output, out.rank()).written());
    let cuts: Vec<_> = inputs.iter().map(|input| Cut::broadcast(input, out.rank())).chain(written).collect();
    in_parts(out.sizes(), &cuts, &|part| launch(&Vec::from_iter(&part.tensors)))
}

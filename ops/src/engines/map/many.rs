//! One map over many sets of tensors of any lengths, several sets to a launch, as an optimizer needs it.

use super::{GRID_WORDS, MOST_WORDS, Source, lanes::Body, widest};
use crate::engines::{copy::duplicate, formula::Scalarwise, split::is_large};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tilewright_runtime::{Literal, Result, prelude::*};

const THREADS: usize = 256;
/// A kernel's source grows with its sets.
const MOST_SETS: usize = 16;

/// The tensors of one call. An input has the sizes of the outputs, or rank 0.
pub(crate) struct Set<'a> {
    pub inputs: SmallVec<[&'a Tensor; 6]>,
    pub outputs: SmallVec<[&'a Tensor; 5]>,
}

/// Sets of one kind can share a launch.
#[derive(Clone, PartialEq, Eq, Hash)]
struct SetKind {
    /// Of the inputs and then the outputs.
    dtypes: SmallVec<[DType; 12]>,
    /// For each input, whether its one element goes with all the others.
    is_single: SmallVec<[bool; 6]>,
    /// Consecutive elements that one thread computes.
    lanes: usize,
}

impl Set<'_> {
    /// None unless the tensors have one layout, without gaps.
    fn kind(&self) -> Option<SetKind> {
        let (first, all) = (self.outputs[0], || self.inputs.iter().chain(&self.outputs));
        let is_single = |tensor: &Tensor| tensor.rank() == 0 && first.len() > 1;
        let is_alike = |tensor: &&Tensor| {
            let same_stride = |axis| first.size(axis) == 1 || tensor.stride(axis) == first.stride(axis);
            !is_large(tensor)
                && (tensor.rank() == 0 || tensor.sizes() == first.sizes() && (0..first.rank()).all(same_stride))
        };
        let walked = || all().filter(|tensor| !is_single(tensor));
        // A few kinds make few kernels, so a set has the widest loads or the narrowest.
        let is_aligned = walked().all(|tensor| (tensor.offset() | tensor.len()).is_multiple_of(widest(tensor.dtype())));
        (first.span() == first.len() && !first.overlaps_itself() && all().all(is_alike)).then(|| SetKind {
            dtypes: all().map(|tensor| tensor.dtype()).collect(),
            is_single: self.inputs.iter().map(|input| is_single(input)).collect(),
            lanes: walked().map(|tensor| widest(tensor.dtype())).min().filter(|_| is_aligned).unwrap_or(1),
        })
    }
}

/// Whether a set writes memory that another uses, as when a list names one tensor twice.
fn are_entangled(sets: &[Set<'_>]) -> bool {
    let mut uses = Vec::new();
    for (position, set) in sets.iter().enumerate() {
        uses.extend(set.inputs.iter().map(|&input| (input, position, false)));
        uses.extend(set.outputs.iter().map(|&output| (output, position, true)));
    }
    uses.retain(|(tensor, ..)| !tensor.is_empty());
    uses.sort_by_key(|(tensor, ..)| (tensor.storage_id(), tensor.offset() * tensor.dtype().size()));
    // In that order, once a tensor misses one, it misses all the later ones.
    uses.iter().enumerate().any(|(at, &(tensor, set, writes))| {
        let mut met = uses[at + 1..].iter().take_while(|(other, ..)| other.may_overlap(tensor));
        met.any(|&(_, other_set, other_writes)| other_set != set && (writes || other_writes))
    })
}

/// As [`run`](super::run) for each set in turn. The body takes a set's inputs and then `shared`, of rank 0.
pub(crate) fn run<B: Scalarwise>(body: B, sets: &[Set<'_>], shared: &[Source<'_>]) -> Result<()> {
    let is_written =
        |tensor: &Tensor| sets.iter().flat_map(|set| &set.outputs).any(|output| output.may_overlap(tensor));
    let apart = |tensor: &Tensor| if is_written(tensor) { duplicate(tensor) } else { Ok(tensor.clone()) };
    let singles = shared.iter().filter_map(Source::tensor).map(apart).collect::<Result<Vec<_>>>()?;
    let (shared, may_share_launches) = (&Source::replaced(shared, &mut singles.iter()), !are_entangled(sets));
    let (mut groups, mut known) = (Vec::<(SetKind, Vec<&Set<'_>>)>::new(), FxHashMap::default());
    for set in sets.iter().filter(|set| !set.outputs[0].is_empty()) {
        if let Some(kind) = set.kind().filter(|_| may_share_launches) {
            let group = *known.entry(kind.clone()).or_insert(groups.len());
            groups.resize_with(groups.len().max(group + 1), || (kind.clone(), Vec::new()));
            groups[group].1.push(set);
        } else {
            let sources = set.inputs.iter().copied().map(Source::Tensor).chain(shared.iter().copied());
            super::run(body.clone(), &Vec::from_iter(sources), &set.outputs)?;
        }
    }
    groups.iter().try_for_each(|(kind, sets)| launch(&body, kind, sets, shared))
}

fn launch<B: Scalarwise>(body: &B, kind: &SetKind, sets: &[&Set<'_>], shared: &[Source<'_>]) -> Result<()> {
    let flat = |tensor: &Tensor| tensor.as_strided(&[tensor.len()], &[1], tensor.offset());
    let singles = shared.iter().filter_map(Source::tensor).map(flat).collect::<Result<Vec<_>>>()?;
    let number =
        |source: &Source<'_>| if let Source::Number(number, dtype) = *source { Some((number, dtype)) } else { None };
    let numbers: Vec<(Literal, DType)> = shared.iter().filter_map(number).collect();
    let is_number = kind.is_single.iter().map(|_| false).chain(shared.iter().map(|source| number(source).is_some()));
    let body = Body { function: body.clone(), is_number: is_number.collect() };

    let buffers = |set: &&Set<'_>| {
        let is_apart = |input: &&&Tensor| !set.outputs.iter().any(|output| output.shares_storage(input));
        set.outputs.len() + set.inputs.iter().filter(is_apart).count()
    };
    // One binding is left for faults. Each view takes a word, and each set one more.
    let free_buffers = sets[0].outputs[0].device().target().max_buffers as usize - 1 - singles.len();
    let number_words: usize = numbers.iter().map(|(_, dtype)| dtype.size().div_ceil(4)).sum();
    let free_words = MOST_WORDS - GRID_WORDS - singles.len() - number_words;
    let most = (free_buffers / sets.iter().map(buffers).max().unwrap_or(1)).min(free_words / (kind.dtypes.len() + 1));
    for sets in sets.chunks(most.clamp(1, MOST_SETS)) {
        let inputs = sets.iter().flat_map(|set| set.inputs.iter().copied().map(flat)).collect::<Result<Vec<_>>>()?;
        let outputs = sets.iter().flat_map(|set| set.outputs.iter().copied().map(flat)).collect::<Result<Vec<_>>>()?;
        let threads: Vec<_> = sets.iter().map(|set| set.outputs[0].len() / kind.lanes).collect();
        let [inputs, singles, outputs] = [&inputs, &singles, &outputs].map(Vec::from_iter);
        let grid = Grid::workgroups([threads.iter().map(|threads| threads.div_ceil(THREADS)).sum::<usize>()]);
        map_many::launch(grid, &inputs, &singles, &numbers, &outputs, &threads, kind.clone(), body.clone())?;
    }
    Ok(())
}

/// Each set has whole workgroups, and `threads` says how many of their threads have work.
#[kernel(workgroup_size = THREADS)]
fn map_many<B: Scalarwise>(
    inputs: &[View<Any>],
    singles: &[View<Any>],
    numbers: &[Any],
    outputs: &mut [View<Any>],
    threads: &[usize],
    #[comptime] kind: SetKind,
    #[comptime] body: Body<B>,
) {
    // After its own set, a workgroup's number wraps round to more than any set has.
    let (mut workgroup, mut own_set, mut first) = (workgroup_id(0), usize::MAX, 0_usize);
    let mut loaded = comptime! { kind.zeros() };
    #[unroll]
    for set in 0..threads.len() {
        let (workgroups, thread) = (threads[set].div_ceil(THREADS), workgroup * THREADS + local_id());
        if workgroup < workgroups && thread < threads[set] {
            (own_set, first) = (set, thread);
            let start = thread * kind.lanes;
            loaded = comptime! { kind.load(inputs, set.constant(), start) };
        }
        workgroup = workgroup.wrapping_sub(workgroups);
    }
    let (loaded, start) = (loaded, first * kind.lanes);
    let results = comptime! {
        let own = (0..kind.is_single.len()).map(|input| loaded.slice((input * kind.lanes).into(), kind.lanes.into()));
        let shared = singles.iter().map(|single| single_lanes(single, kind.lanes));
        body.apply(&Vec::from_iter(own.chain(shared)), numbers, kind.lanes)
    };
    #[unroll]
    for set in 0..threads.len() {
        if own_set == set {
            comptime! {
                for (output, values) in outputs[set.constant() * results.len()..].iter().zip(&results) {
                    // SAFETY: a set's outputs have `lanes` elements for each of its threads.
                    unsafe { output.unchecked() }.store(start, *values);
                }
            };
        }
    }
}

fn single_lanes(view: &View<Any>, lanes: usize) -> Vector<Any> {
    // SAFETY: the view is of a tensor of rank 0.
    Vector::splat(unsafe { view.unchecked() }.get(Val::from(0_usize)), lanes.into())
}

impl SetKind {
    /// A thread's elements of each input of a set, one input after another.
    fn load(&self, inputs: &[View<Any>], set: usize, start: Val<usize>) -> Vector<Any> {
        let load = |(view, &is_single): (&View<Any>, _)| match is_single {
            true => single_lanes(view, self.lanes),
            // SAFETY: a set's other inputs have `lanes` elements for each of its threads.
            false => unsafe { view.unchecked() }.load(start, self.lanes.into()),
        };
        inputs[set * self.is_single.len()..].iter().zip(&self.is_single).flat_map(load).collect()
    }

    /// Of the dtypes that [`load`](Self::load) gives.
    fn zeros(&self) -> Vector<Any> {
        let zeros = |&dtype| Vector::splat(Val::from(0_u32).cast_to(dtype), self.lanes.into());
        self.dtypes[..self.is_single.len()].iter().flat_map(zeros).collect()
    }
}

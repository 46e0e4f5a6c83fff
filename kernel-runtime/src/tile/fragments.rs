//! Sums in matrix fragments. Each subgroup has one block of the tile.
//!
//! Unless the target says how a fragment is spread over the threads, a subgroup passes its sums through workgroup
//! memory, a strip at a time. It always does so to store them, since that makes its runs longer.

use super::{
    Run,
    exchange::{Places, Runs, exchange},
    longest_run,
    plan::with_tiles,
    squarest_split,
    staging::{Ready, Stage},
    teams::{Elements, Teams},
};
use crate::{
    expansion::control::when,
    lang::{
        Raw,
        memory::WIDEST_BYTES,
        shared::allocate,
        trace::{build, with_trace},
        value::assign,
    },
    prelude::*,
};
use tilewright_ir::{FragmentAccess, Kind, Op, Role, Spread, Type, ValueId};

/// Each row of a strip is padded with this many sums, which spreads the rows over the banks.
const PADDING: usize = 4;
/// Sums are stored from strips up to this wide, so that each row of one is a whole cache line of f16.
const WIDEST_STRIP: usize = 64;
/// Teams take their rows from strips up to this wide, since those have the height of the tile.
const WIDEST_TALL_STRIP: usize = 32;
/// A thread keeps this many elements of a staged operand in fragments, at most.
const MOST_HELD: usize = 128;

/// A subgroup's fragments lie row by row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fragments {
    sizes: [usize; 2],
    /// Rows, and columns, of one fragment.
    pub size: usize,
    /// Threads in a subgroup.
    lanes: usize,
    /// Subgroups down and across the tile.
    subgroups: [usize; 2],
    /// Fragments down and across a subgroup's block.
    block: [usize; 2],
}

/// The same columns of some of a block's rows, on their way through workgroup memory.
struct Strip {
    array: View<Any, 2>,
    /// The fragments, by their positions in the block, each with its row and column in the array.
    fragments: Vec<(usize, [Val<usize>; 2])>,
    /// This thread's runs, by their positions in its share, each with its row and column in the array.
    runs: Vec<(usize, [Val<usize>; 2])>,
    run: usize,
}

fn handle(fragment: ValueId) -> Raw {
    Raw::new(DType::F32, fragment)
}

fn zero() -> ValueId {
    build(|builder| builder.constant(Type::Fragment(Role::Sum), 0))
}

fn emit_sum(op: Op) -> ValueId {
    build(|builder| builder.emit(Type::Fragment(Role::Sum), op))
}

fn access(lines: &View<Any, 2>, [line, at]: [Val<usize>; 2], row_major: bool) -> FragmentAccess {
    let (stride, lanes) = (lines.stride(0.into()), WIDEST_BYTES / lines.dtype().size());
    let index = ((line * stride + at) / lanes.into()).id();
    FragmentAccess { memory: lines.memory().id, index, lanes: lanes as u8, stride: stride.constant() as u32, row_major }
}

/// What the narrowest strips take, through which a workgroup's sums leave.
pub(super) fn least_strip_bytes(threads: usize, target: &Target) -> usize {
    let (Some(fragments), Some(subgroups)) = (target.fragments, target.subgroups) else { return 0 };
    threads / subgroups.max as usize * fragments.size.pow(2) as usize * size_of::<f32>()
}

/// An array of f32. All strips of one size share theirs, since each subgroup keeps to its own rows of it.
fn strip_array(sizes: [usize; 2]) -> View<Any, 2> {
    let known = with_tiles(|tiles| tiles.strips.iter().find(|(known, _)| *known == sizes).cloned());
    known.map(|(_, array)| array).unwrap_or_else(|| {
        let array: View<Any, 2> = allocate("sums", DType::F32, sizes.map(Val::from).into()).typed();
        with_tiles(|tiles| tiles.strips.push((sizes, array.clone())));
        array
    })
}

impl Fragments {
    /// With `by_rows`, each subgroup gets whole rows if it can.
    pub fn of(sizes: [usize; 2], by_rows: bool) -> Option<Self> {
        let (target, threads) = (target(), workgroup_size().constant());
        let (size, lanes) = (target.fragments?.size as usize, target.subgroups?.max as usize);
        if !threads.is_multiple_of(lanes) || !sizes.iter().all(|len| len.is_multiple_of(size)) {
            return None;
        }
        let (count, fragments) = (threads / lanes, sizes.map(|len| len / size));
        let subgroups =
            if by_rows && fragments[0].is_multiple_of(count) { [count, 1] } else { squarest_split(count, fragments)? };
        Some(Self { sizes, size, lanes, subgroups, block: [0, 1].map(|axis| fragments[axis] / subgroups[axis]) })
    }

    pub fn zeros(self) -> Vector<Any> {
        Vector::splat(handle(zero()), (self.block[0] * self.block[1]).into())
    }

    /// Whether each subgroup's rows are those of its own teams, so that it waits for no other to exchange them.
    pub fn matches_teams(self) -> bool {
        self.has_whole_rows() && Teams::of(self.sizes).fits_subgroups(self.lanes)
    }

    pub fn has_whole_rows(self) -> bool {
        self.subgroups[1] == 1
    }

    /// Whether each thread's elements of the fragments are those that it has in its team.
    pub fn is_open(self) -> bool {
        self.has_whole_rows() && Teams::of(self.sizes).are_as_fragments()
    }

    /// For each fragment of a tile of this height, row by row: the positions of its elements among those of a thread.
    fn positions(self, teams: Teams) -> Vec<[usize; Spread::ELEMENTS]> {
        let spread = target().fragments.and_then(|fragments| fragments.spread).expect("the fragments are open");
        let (team, run, size) = (spread.team as usize, spread.run as usize, self.size);
        let position = |down: usize, across: usize, at: usize| {
            let [row, column] = spread.place(size, 0, at);
            let (row, column) = (down * size + row, across * size + column);
            row / (self.lanes / team) * teams.block[1] + column / (team * run) * run + column % run
        };
        let across = teams.sizes[1] / size;
        (0..self.block[0] * across)
            .map(|number| std::array::from_fn(|at| position(number / across, number % across, at)))
            .collect()
    }

    /// Open fragments of a tile of this height: sums if it is of f32, and else left operands.
    fn gathered(self, elements: Elements) -> Vec<ValueId> {
        let (values, dtype) = (elements.values.to_vec(), elements.dtype());
        let role = if dtype == DType::F32 { Role::Sum } else { Role::Left };
        let source = |at: usize| {
            let rounded = values[at].id();
            with_tiles(|tiles| tiles.unrounded.get(&rounded).copied()).filter(|_| role == Role::Left).unwrap_or(rounded)
        };
        let fragment = |positions: [usize; Spread::ELEMENTS]| {
            let op = Op::FragmentOf(dtype.format(), positions.map(source));
            build(|builder| builder.emit(Type::Fragment(role), op))
        };
        self.positions(elements.teams).into_iter().map(fragment).collect()
    }

    /// A tile as the left operand of open fragments, without leaving its registers.
    pub fn left_operand(self, elements: Elements) -> Ready {
        let (fragments, steps) = (self.gathered(elements), elements.teams.sizes[1] / self.size);
        Ready::Held((0..steps).map(|step| fragments.iter().copied().skip(step).step_by(steps).collect()).collect())
    }

    /// The first row and column of this subgroup's block.
    fn origin(self) -> [Val<usize>; 2] {
        let across = Val::from(self.subgroups[1]);
        let position = [subgroup_id() / across, subgroup_id() % across];
        [0, 1].map(|axis| position[axis] * (self.block[axis] * self.size).into())
    }

    /// This subgroup's fragments of an operand, at one depth.
    fn operands(self, operand: &Ready, k: usize) -> Vec<ValueId> {
        let stage = match operand {
            Ready::Staged(stage) => stage,
            Ready::Held(fragments) => return fragments[k / self.size].clone(),
        };
        let (role, first) = ([Role::Left, Role::Right][stage.side], self.origin()[stage.side]);
        let load = |position: usize| {
            let outer = first + (position * self.size).into();
            let index = if stage.is_along_depth() { [outer, k.into()] } else { [k.into(), outer] };
            let access = access(&stage.lines, index, stage.is_along_depth() == (role == Role::Left));
            build(|builder| builder.emit(Type::Fragment(role), Op::FragmentLoad(role, access)))
        };
        (0..self.block[stage.side]).map(load).collect()
    }

    /// Takes an operand into registers if it is small enough, after which its memory is free.
    pub fn hold(self, stage: Stage) -> Ready {
        let (depth, each) = (stage.depth(), self.block[stage.side] * self.size * stage.depth() / self.lanes);
        let (is_small, staged) = (each <= MOST_HELD, Ready::Staged(stage));
        if !is_small {
            return staged;
        }
        let held = (0..depth).step_by(self.size).map(|k| self.operands(&staged, k)).collect();
        barrier();
        Ready::Held(held)
    }

    /// Adds to `sums`, which are variables.
    pub fn multiply(self, mut sums: Vector<Any>, operands: [&Ready; 2], depth: usize) {
        let mut new: Vec<_> = sums.into_iter().map(Raw::id).collect();
        for k in (0..depth).step_by(self.size) {
            let [left, right] = operands.map(|operand| self.operands(operand, k));
            for (at, sum) in new.iter_mut().enumerate() {
                *sum = emit_sum(Op::FragmentMulAdd(left[at / self.block[1]], right[at % self.block[1]], *sum));
            }
        }
        assign(&mut sums, new.into_iter().map(handle).collect());
    }

    /// Rounds to the nearest, where a product cuts its sums off.
    ///
    /// Here and in [`scale`](Self::scale) zeros are folded, since naga refuses fragments in an expression of constants.
    pub fn add(sums: Vector<Any>, others: Vector<Any>) -> Vector<Any> {
        sums.zip(others, |a, b| if a.id() == zero() { b } else { handle(emit_sum(Op::FragmentAdd(a.id(), b.id()))) })
    }

    pub fn scale(sums: Vector<Any>, factor: Raw) -> Vector<Any> {
        let keeps_zero = factor.as_literal().is_some_and(|factor| factor.to_f64().is_finite());
        let scaled = |sum: ValueId| emit_sum(Op::FragmentScale(sum, factor.id()));
        sums.map(|sum| if keeps_zero && sum.id() == zero() { handle(zero()) } else { handle(scaled(sum.id())) })
    }

    /// Strips one fragment high, in which neighbouring threads have neighbouring runs. Each comes with those runs' places.
    fn low_strips(self, run: usize) -> Vec<(Strip, Vec<[Val<usize>; 2]>)> {
        let (size, [row, column], lines) =
            (self.size, self.origin(), self.subgroups[0] * self.subgroups[1] * self.size);
        let [width, pitch] = self.low_strip_sizes(lines);
        let (array, per_strip) = (strip_array([lines, pitch]), width / size);
        let (run, first_line) = (longest_run(size * width / self.lanes, run.min(size)), subgroup_id() * size.into());
        let within = (0..size * width / run).step_by(self.lanes).map(|first| {
            let (position, per_row) = (subgroup_lane() + first.into(), Val::from(width / run));
            [position / per_row, position % per_row * run.into()]
        });
        let within: Vec<_> = within.collect();
        let strip = |(number, first): (usize, usize)| {
            let fragments = (0..per_strip).map(|at| (first + at, [first_line, (at * size).into()])).collect();
            let runs = (number * within.len()..).zip(&within).map(|(at, &[i, j])| (at * run, [first_line + i, j]));
            let [down, across] = [first / self.block[1], first % self.block[1]].map(|at| Val::from(at * size));
            let places = within.iter().map(|&[i, j]| [row + down + i, column + across + j]).collect();
            (Strip { array: array.clone(), fragments, runs: runs.collect(), run }, places)
        };
        (0..self.block[0] * self.block[1]).step_by(per_strip).enumerate().map(strip).collect()
    }

    /// The columns of a strip and the pitch of its rows: as large as can be, without fewer workgroups on a processor.
    fn low_strip_sizes(self, lines: usize) -> [usize; 2] {
        let (used, target) = (with_trace(|trace| trace.workgroup_bytes), target());
        let (limit, together) = (target.workgroup_bytes as usize, target.costs.processor_bytes);
        let bytes = |pitch: usize| used + lines * pitch * size_of::<f32>();
        let share = limit.min(together / (together / bytes(self.size)).max(1));
        let widths = (1..=WIDEST_STRIP / self.size).filter(|&count| self.block[1].is_multiple_of(count));
        let mut padded = widths.map(|count| [count * self.size, count * self.size + PADDING]);
        padded.rfind(|&[_, pitch]| bytes(pitch) <= share).unwrap_or([self.size; 2])
    }

    /// Strips as high as the block, in which each thread has its team's runs.
    fn tall_strips(self, teams: Teams) -> Vec<Strip> {
        let (size, [rows, columns]) = (self.size, self.sizes);
        // Half of the workgroup's memory, since the operands of the next product need the rest.
        let fits = |width: usize| 2 * rows * (width + PADDING) * size_of::<f32>() <= target().workgroup_bytes as usize;
        let widest = longest_run(columns, if fits(WIDEST_TALL_STRIP) { WIDEST_TALL_STRIP } else { size });
        let width = widest.max(teams.members * teams.run);
        let (array, first_row) = (strip_array([rows, width + PADDING]), self.origin()[0]);
        let strip = |number: usize| {
            let fragments = (0..self.block[0] * self.block[1]).filter(|at| at % self.block[1] * size / width == number);
            let place = |at: usize| {
                [first_row + (at / self.block[1] * size).into(), (at % self.block[1] * size % width).into()]
            };
            let each = width / teams.members;
            let runs = (0..teams.len()).step_by(teams.run).filter(|at| at % teams.block[1] / each == number);
            Strip {
                array: array.clone(),
                fragments: fragments.map(|at| (at, place(at))).collect(),
                runs: runs.map(|at| (at, teams.index(at - number * each))).collect(),
                run: teams.run,
            }
        };
        (0..columns / width).map(strip).collect()
    }

    pub fn for_each(self, sums: Vector<Any>, run: usize, visit: &mut dyn FnMut([Val<usize>; 2], Vector<Any>)) {
        // After it, the strips may take the memory of the operands.
        barrier();
        for (strip, places) in self.low_strips(run) {
            strip.read(sums).into_iter().zip(places).for_each(|((_, values), place)| visit(place, values));
        }
    }

    /// As [`for_each`](Self::for_each), in a loop with a round for each strip.
    pub fn for_each_strip(self, sums: Vector<Any>, run: usize, visit: &mut dyn FnMut(&[Run])) {
        barrier();
        let strips = self.low_strips(run);
        let (first, places) = &strips[0];
        repeat(strips.len().into(), &mut |number| {
            subgroup_barrier();
            for (own, (strip, _)) in strips.iter().enumerate() {
                when(is_equal(number, own.into()), || strip.put(sums));
            }
            subgroup_barrier();
            let (fragment, across) = (number * first.fragments.len().into(), Val::from(self.block[1]));
            let [down, across] = [fragment / across, fragment % across].map(|at| at * self.size.into());
            let run = |((_, values), &[row, column]): (_, &[Val<usize>; 2])| ([row + down, column + across], values);
            visit(&Vec::from_iter(first.take().into_iter().zip(places).map(run)));
        });
    }

    pub fn elements(self, sums: Vector<Any>, teams: Teams) -> Vector<Any> {
        if self.is_open() {
            let each = sums.into_iter().zip(self.positions(teams)).flat_map(|(sum, positions)| {
                let element = move |at| build(|builder| builder.emit(Type::F32, Op::FragmentElement(sum.id(), at)));
                (0..).zip(positions).map(move |(at, position)| (position, [Raw::new(DType::F32, element(at))].into()))
            });
            return in_order(each);
        }
        if self.matches_teams() {
            return in_order(self.tall_strips(teams).iter().flat_map(|strip| strip.read(sums)));
        }
        let mut runs = Vec::new();
        self.for_each(sums, PADDING, &mut |place, values| runs.push((place, values)));
        exchange(self.sizes, &Runs { along: 1, runs }, &teams.places())
    }

    pub fn holding(self, elements: Elements) -> Vector<Any> {
        if self.is_open() {
            return self.gathered(elements).into_iter().map(handle).collect();
        }
        let (strips, values) = if self.matches_teams() {
            (self.tall_strips(elements.teams), elements.values)
        } else {
            let (strips, places): (Vec<_>, Vec<_>) = self.low_strips(PADDING).into_iter().unzip();
            let places = Places { run: strips[0].run, starts: places.concat() };
            (strips, exchange(self.sizes, &elements.runs(), &places))
        };
        in_order(strips.iter().flat_map(|strip| strip.write(values)))
    }
}

#[device]
fn repeat(count: usize, body: &mut dyn FnMut(usize)) {
    for number in 0..count {
        body(number);
    }
}

#[device]
fn is_equal(a: usize, b: usize) -> bool {
    a == b
}

/// Joins pieces that each come with their position.
fn in_order(pieces: impl Iterator<Item = (usize, Vector<Any>)>) -> Vector<Any> {
    let mut pieces: Vec<_> = pieces.collect();
    pieces.sort_by_key(|&(position, _)| position);
    pieces.into_iter().flat_map(|(_, piece)| piece).collect()
}

impl Strip {
    /// This thread's runs of the fragments among `sums`.
    fn read(&self, sums: Vector<Any>) -> Vec<(usize, Vector<Any>)> {
        subgroup_barrier();
        self.put(sums);
        subgroup_barrier();
        self.take()
    }

    fn put(&self, sums: Vector<Any>) {
        let sums = sums.to_vec();
        for &(position, index) in &self.fragments {
            let store = Kind::FragmentStore(access(&self.array, index, true), sums[position].id());
            build(|builder| builder.statement(store));
        }
    }

    fn take(&self) -> Vec<(usize, Vector<Any>)> {
        self.runs.iter().map(|&(position, index)| (position, self.array.load(index, self.run.into()))).collect()
    }

    /// The fragments of the threads' runs among `values`.
    fn write(&self, values: Vector<Any>) -> Vec<(usize, Vector<Any>)> {
        subgroup_barrier();
        for &(position, index) in &self.runs {
            self.array.clone().store(index, values.slice(position.into(), self.run.into()));
        }
        subgroup_barrier();
        let load = |index| handle(emit_sum(Op::FragmentLoad(Role::Sum, access(&self.array, index, true))));
        self.fragments.iter().map(|&(position, index)| (position, [load(index)].into())).collect()
    }
}

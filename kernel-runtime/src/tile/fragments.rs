//! Sums in matrix fragments. Each subgroup has one block of the tile.

use super::{TileOperand, longest_run, squarest_split, staging::Stage};
use crate::{
    lang::{
        Raw,
        shared::allocate,
        trace::{build, with_trace},
        value::assign,
    },
    prelude::*,
};
use tilewright_ir::{FragmentAccess, Kind, Op, Role, Type, ValueId};

/// Fragments are addressed in vectors of this many scalars.
const LANES: usize = 4;
/// Sums leave in strips up to this wide, so that each row of one is a whole cache line of f16.
const WIDEST_STRIP: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(super) struct Fragments {
    /// Rows, and columns, of one fragment.
    pub size: usize,
    /// Subgroups down and across the tile.
    subgroups: [usize; 2],
    /// Fragments down and across a subgroup's block.
    block: [usize; 2],
    /// Row by row. Each handle is a whole fragment, and good for nothing but the operations here.
    pub sums: Vector<Any>,
}

fn handle(fragment: ValueId) -> Raw {
    Raw::new(DType::F32, fragment)
}

fn access(lines: &View<Any, 2>, [line, at]: [Val<usize>; 2], row_major: bool) -> FragmentAccess {
    let stride = lines.stride(0.into());
    let index = ((line * stride + at) / LANES.into()).id();
    FragmentAccess { memory: lines.memory().id, index, lanes: LANES as u8, stride: stride.constant() as u32, row_major }
}

impl Fragments {
    pub fn zeros(sizes: [usize; 2]) -> Option<Self> {
        let (target, threads) = (target(), workgroup_size().constant());
        let (size, lanes) = (target.fragments?.size as usize, target.subgroups?.max as usize);
        if !threads.is_multiple_of(lanes) || !sizes.iter().all(|len| len.is_multiple_of(size)) {
            return None;
        }
        let subgroups = squarest_split(threads / lanes, sizes.map(|len| len / size))?;
        let block = [0, 1].map(|axis| sizes[axis] / size / subgroups[axis]);
        let zero = handle(build(|builder| builder.constant(Type::Fragment(Role::Sum), 0)));
        Some(Self { size, subgroups, block, sums: Vector::splat(zero, (block[0] * block[1]).into()) })
    }

    pub fn stage(operand: &TileOperand<'_>, depth_axis: usize) -> Stage {
        Stage::new(operand, depth_axis, operand.along, DType::F16)
    }

    /// The first row and column of this subgroup's block.
    fn origin(&self) -> [Val<usize>; 2] {
        let across = Val::from(self.subgroups[1]);
        let position = [subgroup_id() / across, subgroup_id() % across];
        [0, 1].map(|axis| position[axis] * (self.block[axis] * self.size).into())
    }

    pub fn multiply(&mut self, stages: &[Stage; 2]) {
        let origin = self.origin();
        let load = |axis: usize, position: usize, k: usize| {
            let (stage, role) = (&stages[axis], [Role::Left, Role::Right][axis]);
            let outer = origin[axis] + (position * self.size).into();
            let index = if stage.is_along_depth { [outer, k.into()] } else { [k.into(), outer] };
            let access = access(&stage.lines, index, stage.is_along_depth == (role == Role::Left));
            build(|builder| builder.emit(Type::Fragment(role), Op::FragmentLoad(role, access)))
        };
        let mut sums: Vec<_> = self.sums.into_iter().map(Raw::id).collect();
        for k in (0..stages[0].depth).step_by(self.size) {
            let [left, right] =
                [0, 1].map(|axis| (0..self.block[axis]).map(|at| load(axis, at, k)).collect::<Vec<_>>());
            for (position, sum) in sums.iter_mut().enumerate() {
                let op = Op::FragmentMulAdd(left[position / right.len()], right[position % right.len()], *sum);
                *sum = build(|builder| builder.emit(Type::Fragment(Role::Sum), op));
            }
        }
        assign(&mut self.sums, sums.into_iter().map(handle).collect());
    }

    /// The columns of a strip and the pitch of its rows: as large as can be, without fewer workgroups on a processor.
    fn strip(&self, lines: usize) -> [usize; 2] {
        // On an H100 under Vulkan, a workgroup's limit is also all that the workgroups of one processor have together.
        let (used, limit) =
            with_trace(|trace| (trace.workgroup_bytes, trace.builder.target().workgroup_bytes as usize));
        let bytes = |pitch: usize| used + lines * pitch * size_of::<f32>();
        let share = limit / (limit / bytes(self.size)).max(1);
        let widths = (1..=WIDEST_STRIP / self.size).filter(|&count| self.block[1].is_multiple_of(count));
        let mut padded = widths.map(|count| [count * self.size, count * self.size + LANES]);
        padded.rfind(|&[_, pitch]| bytes(pitch) <= share).unwrap_or([self.size; 2])
    }

    /// Nothing can look inside a fragment, so each subgroup passes its sums through workgroup memory, a strip at a time.
    pub fn for_each(&self, run: usize, visit: &mut dyn FnMut([Val<usize>; 2], Vector<Any>)) {
        let (size, [row, column], count) = (self.size, self.origin(), self.subgroups[0] * self.subgroups[1]);
        let [width, pitch] = self.strip(count * size);
        let (per_strip, threads) = (width / size, workgroup_size().constant() / count);
        let run = longest_run(size * width / threads, run.min(size));
        let strips: View<Any, 2> = allocate("sums", DType::F32, [count * size, pitch].map(Val::from).into()).typed();
        let first_line = subgroup_id() * size.into();
        for (strip, sums) in self.sums.to_vec().chunks(per_strip).enumerate() {
            subgroup_barrier();
            for (position, sum) in sums.iter().enumerate() {
                let store =
                    Kind::FragmentStore(access(&strips, [first_line, (position * size).into()], true), sum.id());
                build(|builder| builder.statement(store));
            }
            subgroup_barrier();
            let [down, across] = [strip * per_strip / self.block[1], strip * per_strip % self.block[1]];
            for first in (0..size * width / run).step_by(threads) {
                let (position, per_row) = (subgroup_lane() + first.into(), Val::from(width / run));
                let [i, j] = [position / per_row, position % per_row * run.into()];
                let index = [row + (down * size).into() + i, column + (across * size).into() + j];
                visit(index, strips.load([first_line + i, j], run.into()));
            }
        }
    }
}

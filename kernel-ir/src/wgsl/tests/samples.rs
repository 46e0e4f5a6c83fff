//! Kernels that between them take every path of the printer.

use crate::interpreter::tests::{Draft, at};
use crate::*;

const NUMBERS: [Format; 6] = [Format::U32, Format::I32, Format::F32, Format::U64, Format::I64, Format::F64];
const NARROW: [Format; 7] = [Format::Bool, Format::U8, Format::I8, Format::U16, Format::I16, Format::F16, Format::Bf16];

pub fn all() -> Vec<Kernel> {
    let mut kernels = vec![jumps(), snapshots(), narrowing()];
    kernels.extend(NUMBERS.into_iter().flat_map(|format| [arithmetic(format), constants(format), atomics(format)]));
    for format in NUMBERS.into_iter().chain(NARROW) {
        let widths = || [1, 2, 4, 8, 16].into_iter().filter(move |&lanes| u32::from(lanes) * format.bytes() <= 16);
        kernels.extend(widths().flat_map(|widest| widths().map(move |narrowest| moves(format, widest, narrowest))));
    }
    kernels
}

fn named(mut draft: Draft, name: String) -> Kernel {
    draft.0.name = name;
    draft.0
}

/// Stores each thread's values side by side, in a buffer for each type.
fn keep(draft: &mut Draft, values: &[ValueId]) {
    let thread = draft.global_id();
    for format in NUMBERS.into_iter().chain([Format::Bool]) {
        let values: Vec<_> = values.iter().filter(|&&id| draft.0.value(id).ty == format.value_type()).collect();
        let Some(buffer) = values.first().map(|_| draft.buffer(format)) else { continue };
        let first = draft.with(Binary::Mul, thread, values.len() as u32);
        for (offset, &value) in (0..).zip(values) {
            let index = draft.with(Binary::Add, first, offset);
            draft.store(buffer, index, value);
        }
    }
}

fn input(draft: &mut Draft, format: Format) -> ValueId {
    let (buffer, thread) = (draft.buffer(format), draft.global_id());
    draft.load(buffer, thread)
}

pub fn arithmetic(format: Format) -> Kernel {
    use {Binary::*, Unary::*};
    let (mut draft, ty) = (Draft::new(64), format.value_type());
    let [a, b, count] = [format, format, Format::U32].map(|format| input(&mut draft, format));
    let count = draft.with(Rem, count, ty.bits());
    let mut binary = vec![Add, Sub, Mul, Div, Min, Max, Eq, Ne, Lt, Le];
    let mut unary = if ty.is_float() { vec![Opaque, Abs, Floor, Ceil, Trunc, RoundTiesEven, Sqrt] } else { vec![Not] };
    binary.extend(if ty.is_integer() { &[Rem, And, Or, Xor, Shl, Shr][..] } else { &[] });
    unary.extend((ty.is_float() || ty.is_signed()).then_some(Neg));
    unary.extend(if ty == Type::F32 { &[RoundToF16, RoundToBf16][..] } else { &[] });
    if ty == Type::U32 {
        binary.extend([MulHigh, DotBytes, DotSignedBytes]);
        unary.extend([CountOnes, LeadingZeros, ReverseBits]);
    }
    let mut values: Vec<_> = unary.into_iter().map(|op| draft.value(ty, Op::Unary(op, a))).collect();
    values.extend(binary.into_iter().map(|op| draft.binary(op, a, if matches!(op, Shl | Shr) { count } else { b })));
    values.extend(NUMBERS.map(|to| draft.value(to.value_type(), Op::Unary(Convert, a))));
    let less = draft.binary(Lt, a, b);
    let not_less = draft.value(Type::Bool, Op::Unary(Not, less));
    values.push(draft.value(ty, Op::Select(not_less, a, b)));
    keep(&mut draft, &values);
    named(draft, format!("arithmetic {format:?}"))
}

/// Widens an f16, and stores a rounded f32 and a constant that overflows as f16.
pub fn narrowing() -> Kernel {
    let mut draft = Draft::new(64);
    let [half, single] = [Format::F16, Format::F32].map(|format| input(&mut draft, format));
    let values = [Op::Unary(Unary::RoundToF16, single), Op::Constant(1e10f32.to_bits().into())];
    let values = values.map(|op| draft.value(Type::F32, op));
    let (buffer, thread) = (draft.buffer(Format::F16), draft.global_id());
    draft.push(Kind::Store(Access { lanes: 2, ..at(buffer, thread) }, values[..].into()));
    keep(&mut draft, &[half]);
    named(draft, "narrowing".into())
}

/// Constants with no plain literal, and constant expressions that WGSL refuses.
fn constants(format: Format) -> Kernel {
    let (mut draft, ty) = (Draft::new(64), format.value_type());
    let top = 1 << (ty.bits() - 1);
    let largest = [f32::MAX.to_bits().into(), f64::MAX.to_bits()][ty.bits() as usize / 64];
    let bits = [0, 1, top, top - 1, ty.mask(), largest, largest + 1];
    let mut values = bits.map(|bits| draft.value(ty, Op::Constant(bits))).to_vec();
    values.extend([draft.binary(Binary::Mul, values[5], values[5]), draft.binary(Binary::Div, values[5], values[0])]);
    keep(&mut draft, &values);
    named(draft, format!("constants {format:?}"))
}

/// Loads one buffer at two widths, and stores it raw, reversed and chosen, through workgroup memory too.
pub fn moves(format: Format, loaded: u8, stored: u8) -> Kernel {
    let (mut draft, ty, all) = (Draft::new(64), format.value_type(), loaded.max(stored));
    let [from, to] = [(); 2].map(|()| draft.buffer(format));
    let shared = draft.memory("shared", format, Space::Workgroup { len: 64 * u32::from(all) });
    let (thread, local) = (draft.global_id(), draft.builtin(Builtin::LocalId));
    let guard = draft.with(Binary::Ne, local, 5);
    let access = |draft: &mut Draft, memory, unit, lanes: u8, part: u8| {
        let first = draft.with(Binary::Mul, unit, (all / lanes).into());
        Access { memory, index: draft.with(Binary::Add, first, part.into()), lanes, guard: None }
    };
    let store = |draft: &mut Draft, memory, unit, values: &[ValueId]| {
        for (part, values) in (0..).zip(values.chunks(stored.into())) {
            let access = access(draft, memory, unit, stored, part);
            draft.push(Kind::Store(access, values.into()));
        }
    };
    let load = |draft: &mut Draft, memory, unit, lanes: u8, guard| -> Vec<_> {
        let part = |part| {
            let access = access(draft, memory, unit, lanes, part);
            draft.load_packet(Access { guard, ..access })
        };
        (0..all / lanes).flat_map(part).collect()
    };
    let first = load(&mut draft, from, thread, loaded, Some(guard));
    store(&mut draft, shared, local, &first);
    draft.push(Kind::Barrier(Barrier::Workgroup));
    let reversed = load(&mut draft, shared, local, loaded, None).into_iter().rev().collect();
    let second = load(&mut draft, from, thread, stored, None);
    let chosen = second.iter().map(|&value| draft.value(ty, Op::Select(guard, value, second[0]))).collect();
    let first_unit = draft.with(Binary::Mul, thread, 3);
    for (offset, values) in (0..).zip([first, reversed, chosen]) {
        let unit = draft.with(Binary::Add, first_unit, offset);
        store(&mut draft, to, unit, &values);
    }
    named(draft, format!("moves {format:?} {loaded} {stored}"))
}

pub fn atomics(format: Format) -> Kernel {
    use Atomic::*;
    let (mut draft, ty) = (Draft::new(64), format.value_type());
    let (value, other, thread) = (input(&mut draft, format), input(&mut draft, format), draft.global_id());
    let (buffer, guard) = (draft.buffer(format), draft.with(Binary::Ne, thread, 5));
    let access = Access { guard: Some(guard), ..at(buffer, thread) };
    draft.store(buffer, thread, other);
    let ops = [Add, CompareExchange(other), Min, Max, And, Or, Xor, Swap, CompareExchange(value)];
    let ops = &ops[..if matches!(ty, Type::U32 | Type::I32) { ops.len() } else { 1 }];
    let mut values: Vec<_> = ops.iter().map(|&op| draft.value(ty, Op::Atomic(op, access, value))).collect();
    values.retain(|_| ty.bits() == 32);
    values.push(draft.load(buffer, thread));
    keep(&mut draft, &values);
    named(draft, format!("atomics {format:?}"))
}

/// Jumps from two and three constructs deep, in a loop that enters their targets again.
pub fn jumps() -> Kernel {
    let mut draft = Draft::new(64);
    let (bits, total, four) = (input(&mut draft, Format::U32), draft.variable(), draft.u32(4));
    draft.count_to(Label(0), four, |draft, outer| {
        let body = draft.nested(|draft| {
            draft.count_to(Label(2), four, |draft, inner| {
                let sum = draft.add_to(total, inner);
                let mixed = draft.binary(Binary::Shr, bits, sum);
                let choice = draft.with(Binary::And, mixed, 7);
                let jumps = [Kind::Break(Label(0)), Kind::Continue(Label(0)), Kind::Break(Label(1))];
                for (number, jump) in (0..).zip(jumps) {
                    let condition = draft.with(Binary::Eq, choice, number);
                    draft.when(condition, |draft| draft.push(jump));
                }
            });
            draft.add_to(total, outer);
        });
        draft.push(Kind::Block { label: Label(1), body });
        draft.add_to(total, outer);
    });
    let total = draft.value(Type::U32, Op::Read(total));
    keep(&mut draft, &[total]);
    named(draft, "jumps".into())
}

/// Reads of a variable that changes before they are used.
pub fn snapshots() -> Kernel {
    let mut draft = Draft::new(64);
    let (variable, three) = (draft.variable(), draft.u32(3));
    draft.0.variables[variable.index()].name = Some("total");
    draft.add_to(variable, three);
    let [before, end] = [(); 2].map(|()| draft.value(Type::U32, Op::Read(variable)));
    let doubled = draft.with(Binary::Mul, before, 2);
    draft.count_to(Label(0), end, |draft, counter| _ = draft.add_to(variable, counter));
    let after = draft.value(Type::U32, Op::Read(variable));
    let sum = draft.binary(Binary::Add, doubled, after);
    let (buffer, thread) = (draft.buffer(Format::U32), draft.global_id());
    draft.store(buffer, thread, sum);
    named(draft, "snapshots".into())
}

/// Multiplies two fragments in a loop, after the first subgroup has staged them with stores of `lanes`.
pub fn fragments(lanes: u8) -> Kernel {
    let mut draft = Draft::new(64);
    let [from, to] = [Format::F16, Format::F32].map(|format| draft.buffer(format));
    let staged = draft.memory("staged", Format::F16, Space::Workgroup { len: 512 });
    let sums = draft.memory("sums", Format::F32, Space::Workgroup { len: 256 });
    let (local, subgroup) = (draft.builtin(Builtin::LocalId), draft.builtin(Builtin::SubgroupId));
    let wide = Access { lanes, ..at(from, local) };
    let values = draft.load_packet(wide);
    draft.push(Kind::Store(Access { memory: staged, ..wide }, values.into()));
    draft.push(Kind::Barrier(Barrier::Workgroup));
    let (is_first, index, two) = (draft.with(Binary::Eq, subgroup, 0), draft.u32(0), draft.u32(2));
    let place = |memory, row_major| FragmentAccess { memory, index, lanes: 4, stride: 8, row_major };
    draft.when(is_first, |draft| {
        draft.count_to(Label(0), two, |draft, _| {
            let [left, right] = [Role::Left, Role::Right].map(|role| {
                draft.value(Type::Fragment(role), Op::FragmentLoad(role, place(staged, role == Role::Left)))
            });
            let (ty, variable) = (Type::Fragment(Role::Sum), draft.variable());
            draft.0.variables[variable.index()].ty = ty;
            for sum in [Op::Constant(0), Op::Read(variable)].map(|op| draft.value(ty, op)) {
                let product = draft.value(ty, Op::FragmentMulAdd(left, right, sum));
                draft.push(Kind::Assign(variable, product));
            }
            let sum = draft.value(ty, Op::Read(variable));
            draft.push(Kind::FragmentStore(place(sums, true), sum));
        });
    });
    draft.push(Kind::Barrier(Barrier::Workgroup));
    let sum = draft.load(sums, local);
    draft.store(to, local, sum);
    named(draft, "fragments".into())
}

pub fn subgroups() -> Kernel {
    use Subgroup::*;
    let mut draft = Draft::new(64);
    let [lane, size] = [Builtin::SubgroupLane, Builtin::SubgroupSize].map(|builtin| draft.builtin(builtin));
    let ops = [Sum, Min, Max, InclusiveSum, Shuffle(lane), ShuffleXor(lane)];
    let mut values = ops.map(|op| draft.value(Type::U32, Op::Subgroup(op, size))).to_vec();
    let is_first = draft.with(Binary::Eq, lane, 0);
    values.extend([All, Any].map(|op| draft.value(Type::Bool, Op::Subgroup(op, is_first))));
    draft.push(Kind::Barrier(Barrier::Subgroup));
    keep(&mut draft, &values);
    named(draft, "subgroups".into())
}

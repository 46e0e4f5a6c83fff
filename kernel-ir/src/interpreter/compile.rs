//! Turns a kernel's statements into steps.

use super::arithmetic::{self, Calculation, Function};
use super::code::{
    Array, AtomicStep, Check, Code, Control, FragmentPlace, FragmentStep, Home, Instruction, Place, SubgroupStep,
};
use super::fault::{Cause, Fault};
use super::liveness::{self, Owner};
use super::mask::MAX_THREADS;
use super::registers::{Register, Slot};
use super::slots::Slots;
use crate::{
    Access, Atomic, Binary, Format, FragmentAccess, Kernel, Kind, Label, Location, MemoryId, Op, Role, Space,
    Statement, Subgroup, Target, Type, ValueId,
};
use rustc_hash::FxHashMap;

/// How many rounds a loop is taken to have, when guessing a kernel's work.
const TYPICAL_ROUNDS: u64 = 16;

pub(super) fn compile(kernel: &Kernel, target: &Target) -> Result<Code, Fault> {
    let threads = kernel.workgroup_size as usize;
    if !(1..=MAX_THREADS).contains(&threads) {
        return Err(Fault::new(&kernel.name, None, Cause::Unsupported("a workgroup size outside 1 to 1024")));
    }
    if target.flaw_in_subgroups().is_some() {
        return Err(Fault::new(&kernel.name, None, Cause::Unsupported("the subgroups or fragments of this target")));
    }
    // The middle of a range shows up code that counts on either end.
    let subgroup_size = target.subgroups.map_or(32, |sizes| 1 << sizes.min.ilog2().midpoint(sizes.max.ilog2()));
    let fragment_size = target.fragments.map_or(0, |fragments| fragments.size as usize);
    let mut compiler = Compiler {
        kernel,
        target,
        slots: Slots::new(kernel, fragment_size.pow(2).div_ceil(subgroup_size)),
        deaths: liveness::deaths(kernel).into_iter(),
        steps: Vec::new(),
        labels: Vec::new(),
        depth: 0,
        renewals: crate::lives::renewals(kernel),
        arrays: Vec::new(),
        array_of: FxHashMap::default(),
        workgroup_words: 0,
        has_storage_atomics: false,
        location: crate::Location::caller(),
    };
    let body = compiler.list(&kernel.body).map_err(|cause| Fault::new(&kernel.name, Some(compiler.location), cause))?;
    Ok(Code {
        name: kernel.name.clone(),
        threads,
        subgroup_size,
        fragment_size,
        fragment_order: fragment_order(target, fragment_size, subgroup_size),
        bindings: kernel.bindings.len(),
        parameters: kernel.parameters.len(),
        slots: compiler.slots.count as usize,
        inputs: compiler.slots.inputs.into_iter().collect(),
        arrays: compiler.arrays,
        workgroup_words: compiler.workgroup_words,
        depth: compiler.depth,
        has_storage_atomics: compiler.has_storage_atomics,
        work: work(&body).saturating_mul(threads as u64),
        body,
    })
}

fn fragment_order(target: &Target, size: usize, lanes: usize) -> Box<[usize]> {
    let spread = target.fragments.and_then(|fragments| fragments.spread);
    let place = |at: usize| spread.map_or([at / size, at % size], |spread| spread.place(size, at % lanes, at / lanes));
    (0..size * size).map(place).map(|[row, column]| row * size + column).collect()
}

fn work(steps: &[Instruction]) -> u64 {
    let of_step = |step: &Instruction| match step {
        Instruction::Control(Control::If { then, otherwise, .. }) => work(then).saturating_add(work(otherwise)),
        Instruction::Control(Control::Block { body, .. }) => work(body),
        Instruction::Control(Control::Loop { body, .. }) => work(body).saturating_mul(TYPICAL_ROUNDS),
        Instruction::Load(_, scalars) | Instruction::Store(_, scalars) => 4 * scalars.len() as u64,
        Instruction::Fragment(_) => 64,
        _ => 1,
    };
    steps.iter().map(of_step).fold(0, u64::saturating_add)
}

struct Compiler<'a> {
    kernel: &'a Kernel,
    target: &'a Target,
    slots: Slots<'a>,
    deaths: std::vec::IntoIter<Vec<Owner>>,
    /// The list being made.
    steps: Vec<Instruction>,
    /// The enclosing blocks and loops.
    labels: Vec<Label>,
    depth: usize,
    renewals: FxHashMap<Label, Vec<MemoryId>>,
    arrays: Vec<Array>,
    array_of: FxHashMap<MemoryId, usize>,
    workgroup_words: usize,
    has_storage_atomics: bool,
    /// Of the statement at hand.
    location: Location,
}

type Outcome<T = ()> = Result<T, Cause>;

impl Compiler<'_> {
    /// The steps that `emit` makes, as a list of their own.
    fn nested(&mut self, emit: impl FnOnce(&mut Self) -> Outcome) -> Outcome<Box<[Instruction]>> {
        let outer = std::mem::take(&mut self.steps);
        emit(self)?;
        Ok(std::mem::replace(&mut self.steps, outer).into())
    }

    fn list(&mut self, body: &[Statement]) -> Outcome<Box<[Instruction]>> {
        self.nested(|this| this.statements(body))
    }

    fn statements(&mut self, body: &[Statement]) -> Outcome {
        for statement in body {
            let deaths = self.deaths.next();
            self.location = statement.location;
            let depth = self.labels.len();
            let step = self.statement(&statement.kind)?;
            self.steps.extend(step);
            self.labels.truncate(depth);
            deaths.into_iter().flatten().for_each(|owner| self.slots.release(owner));
        }
        Ok(())
    }

    /// Emits a statement's steps, or gives its last.
    fn statement(&mut self, kind: &Kind) -> Outcome<Option<Instruction>> {
        if self.has_fragment(kind) {
            self.steps.push(Instruction::Check(Check::WholeSubgroups, self.location));
        }
        Ok(Some(match *kind {
            Kind::Let(id) => return self.value(id),
            Kind::Declare(variable, value) => {
                let from = value.map(|value| self.slots.all(value)).transpose()?;
                let ty = self.kernel.variables[variable.index()].ty;
                let registers = self.slots.define(Owner::variable(self.kernel, variable), ty)?.to_vec();
                for (scalar, to) in registers.into_iter().enumerate() {
                    self.copy(to, from.as_ref().map_or(Register::default(), |from| from[scalar]));
                }
                return Ok(None);
            }
            Kind::Assign(variable, value) => {
                for (scalar, from) in self.slots.all(value)?.into_iter().enumerate() {
                    let to = self.slots.held(Owner::variable(self.kernel, variable), scalar)?;
                    self.steps.extend(to.slots().zip(from.slots()).map(|(to, from)| Instruction::Assign { to, from }));
                }
                return Ok(None);
            }
            Kind::Store(access, ref values) => {
                let values = values.iter().map(|&value| self.slots.get(value)).collect::<Outcome<_>>()?;
                Instruction::Store(Box::new(self.place(access, true)?), values)
            }
            Kind::FragmentStore(access, value) => {
                let place = self.fragment_place(access, self.kernel.value(value).ty, true)?;
                Instruction::Fragment(Box::new(FragmentStep::Store(place, self.slots.all(value)?)))
            }
            Kind::If { condition, ref then, ref otherwise } => {
                let condition = self.slots.get(condition)?.low;
                Instruction::Control(Control::If {
                    condition,
                    then: self.list(then)?,
                    otherwise: self.list(otherwise)?,
                })
            }
            Kind::Block { label, ref body } => {
                Instruction::Control(Control::Block { depth: self.enter(label), body: self.list(body)? })
            }
            Kind::Loop { label, ref body } => {
                let (depth, body) = (self.enter(label), self.nested(|this| this.round(label, body))?);
                Instruction::Control(Control::Loop { depth, body, advance: [].into() })
            }
            Kind::For { label, counter, start, end, step, ref body } => {
                self.counted_loop(label, counter, [start, end, step], body)?
            }
            Kind::Break(label) => Instruction::Control(Control::Break(self.depth_of(label)?)),
            Kind::Continue(label) => Instruction::Control(Control::Continue(self.depth_of(label)?)),
            Kind::Return => Instruction::Control(Control::Return),
            Kind::Barrier(barrier) => Instruction::Check(Check::Barrier(barrier), self.location),
            Kind::Assert(condition, ref message) => {
                Instruction::Check(Check::Assert(self.slots.get(condition)?, self.text(message)?), self.location)
            }
            Kind::Print(ref message) => Instruction::Check(Check::Print(self.text(message)?), self.location),
        }))
    }

    fn text(&mut self, message: &crate::Message) -> Outcome<Box<super::code::Text>> {
        let registers = message.values.iter().map(|&value| self.slots.get(value)).collect::<Outcome<_>>()?;
        Ok(Box::new(super::code::Text(message.clone(), registers)))
    }

    fn enter(&mut self, label: Label) -> usize {
        self.labels.push(label);
        self.depth = self.depth.max(self.labels.len());
        self.labels.len() - 1
    }

    fn depth_of(&self, label: Label) -> Outcome<usize> {
        self.labels.iter().rposition(|&open| open == label).ok_or(Cause::Unsupported("a jump to no enclosing label"))
    }

    fn counted_loop(
        &mut self,
        label: Label,
        id: ValueId,
        range: [ValueId; 3],
        body: &[Statement],
    ) -> Outcome<Instruction> {
        let ty = self.kernel.value(id).ty;
        let [start, end, step] = range.map(|value| self.slots.get(value));
        let counter = self.slots.define(Owner(id.index()), ty)?[0];
        self.copy(counter, start?);
        let depth = self.enter(label);
        let body = self.nested(|this| {
            let below = this.slots.temporary(Type::Bool);
            this.steps.push(calculation(arithmetic::binary(Binary::Lt, ty), below, &[counter, end?])?);
            this.steps.push(Instruction::Control(Control::BreakUnless { condition: below.low, depth }));
            this.slots.give_back(below);
            this.round(label, body)
        })?;
        let advance = self.nested(|this| {
            let next = this.slots.temporary(ty);
            this.steps.push(calculation(arithmetic::binary(Binary::Add, ty), next, &[counter, step?])?);
            this.copy(counter, next);
            this.slots.give_back(next);
            Ok(())
        })?;
        Ok(Instruction::Control(Control::Loop { depth, body, advance }))
    }

    fn round(&mut self, label: Label, body: &[Statement]) -> Outcome {
        for memory in self.renewals.remove(&label).unwrap_or_default() {
            let array = self.array(memory)?;
            self.steps.push(Instruction::Check(Check::Renew(array), self.location));
        }
        self.statements(body)
    }

    fn copy(&mut self, to: Register, from: Register) {
        self.steps.extend(to.slots().zip([from.low, from.high]).map(|(to, from)| Instruction::Copy { to, from }));
    }

    /// Emits a value's steps, or gives its last.
    fn value(&mut self, id: ValueId) -> Outcome<Option<Instruction>> {
        let (op, ty) = (self.kernel.value(id).op, self.kernel.value(id).ty);
        if liveness::alias(op).is_some() {
            return Ok(None);
        }
        let results: Box<[Register]> = self.slots.define(Owner(id.index()), ty)?.into();
        let result = results[0];
        let operands = op.operands().into_iter().map(|id| self.slots.get(id)).collect::<Outcome<Vec<_>>>()?;
        let type_of = |id| self.kernel.value(id).ty;
        Ok(Some(match op {
            Op::Constant(_) | Op::Parameter(_) | Op::Builtin(_) | Op::Counter | Op::Lane(..) => return Ok(None),
            Op::Unary(op, a) => calculation(arithmetic::unary(op, type_of(a), ty), result, &operands)?,
            Op::Binary(op, a, _) => {
                if matches!(op, Binary::Div | Binary::Rem) && ty.is_integer() {
                    self.steps.push(Instruction::Check(Check::Divisor(operands[1]), self.location));
                }
                calculation(arithmetic::binary(op, type_of(a)), result, &operands)?
            }
            Op::Select(..) => {
                calculation((results.len() == 1).then(|| arithmetic::select(result.is_wide())), result, &operands)?
            }
            Op::MulAdd(..) => calculation(arithmetic::mul_add(ty), result, &operands)?,
            Op::Read(variable) => {
                for (scalar, to) in results.into_iter().enumerate() {
                    self.copy(to, self.slots.held(Owner::variable(self.kernel, variable), scalar)?);
                }
                return Ok(None);
            }
            Op::Load(access) => Instruction::Load(Box::new(self.place(access, false)?), results),
            Op::Atomic(op, access, operand) => self.atomic(op, access, operand, result)?,
            Op::Subgroup(op, _) => {
                let shuffles = matches!(op, Subgroup::Shuffle(_) | Subgroup::ShuffleXor(_));
                let selector = if shuffles { operands[1].low } else { Slot::ZERO };
                Instruction::Subgroup(SubgroupStep { op, ty, result: result.low, operand: operands[0].low, selector })
            }
            Op::FragmentLoad(_, access) => {
                Instruction::Fragment(Box::new(FragmentStep::Load(self.fragment_place(access, ty, false)?, results)))
            }
            Op::FragmentMulAdd(left, right, sum) => {
                if self.operand_format(left) != self.operand_format(right) {
                    return Err(Cause::Unsupported("a product of fragments of two formats"));
                }
                let (left, right, sum) = (self.slots.all(left)?, self.slots.all(right)?, self.slots.all(sum)?);
                Instruction::Fragment(Box::new(FragmentStep::MulAdd { result: results, left, right, sum }))
            }
            Op::FragmentAdd(a, b) | Op::FragmentScale(a, b) => {
                let each = if matches!(op, Op::FragmentAdd(..)) { Binary::Add } else { Binary::Mul };
                let pairs = self.slots.all(a)?.into_iter().zip(self.slots.all(b)?.into_iter().cycle());
                for (result, (a, b)) in results.into_iter().zip(pairs) {
                    self.steps.push(calculation(arithmetic::binary(each, Type::F32), result, &[a, b])?);
                }
                return Ok(None);
            }
            Op::FragmentElement(..) | Op::FragmentOf(..)
                if self.target.fragments.is_none_or(|all| all.spread.is_none()) =>
            {
                return Err(Cause::Unsupported("the elements of a fragment, for a target with no spread"));
            }
            Op::FragmentElement(sum, position) => {
                let from = self.slots.all(sum)?[usize::from(position)];
                self.copy(result, from);
                return Ok(None);
            }
            Op::FragmentOf(format, _) => Instruction::Fragment(Box::new(FragmentStep::Gather {
                result: results,
                elements: operands.into(),
                format,
            })),
        }))
    }

    /// Whether a statement makes or takes a fragment.
    fn has_fragment(&self, kind: &Kind) -> bool {
        let is_fragment = |id| matches!(self.kernel.value(id).ty, Type::Fragment(_));
        if let Kind::Let(id) = *kind { is_fragment(id) } else { kind.operands().into_iter().any(is_fragment) }
    }

    fn operand_format(&self, fragment: ValueId) -> Option<Format> {
        match self.kernel.value(fragment).op {
            Op::FragmentLoad(_, access) => Some(self.kernel.memories[access.memory.index()].format),
            Op::FragmentOf(format, _) => Some(format),
            _ => None,
        }
    }

    fn fragment_place(&mut self, access: FragmentAccess, ty: Type, writes: bool) -> Outcome<FragmentPlace> {
        let FragmentAccess { memory, index, lanes, stride, row_major } = access;
        let (format, space) = (self.kernel.memories[memory.index()].format, self.kernel.memories[memory.index()].space);
        let has_bf16 = self.target.fragments.is_some_and(|fragments| fragments.bf16);
        let is_sum = ty == Type::Fragment(Role::Sum);
        let refusal = match format {
            _ if space == Space::Storage => Some("a fragment in a buffer"),
            Format::F32 if is_sum => None,
            _ if is_sum => Some("a fragment of sums in memory that is not f32"),
            Format::Bf16 if !has_bf16 => Some("fragments of bf16 for a target that has none"),
            Format::F16 | Format::Bf16 => None,
            _ => Some("a fragment of operands in memory that is neither f16 nor bf16"),
        };
        refusal.map_or(Ok(()), |what| Err(Cause::Unsupported(what)))?;
        let start = self.place(Access { memory, index, lanes, guard: None }, writes)?;
        Ok(FragmentPlace { start, stride: stride as usize, row_major })
    }

    fn atomic(&mut self, op: Atomic, access: Access, operand: ValueId, result: Register) -> Outcome<Instruction> {
        self.has_storage_atomics |= self.kernel.memories[access.memory.index()].space == Space::Storage;
        let expected = if let Atomic::CompareExchange(id) = op { self.slots.get(id)? } else { Register::default() };
        let (place, operand) = (self.place(access, true)?, self.slots.get(operand)?);
        Ok(Instruction::Atomic(Box::new(AtomicStep { op, place, result, operand, expected })))
    }

    fn place(&mut self, access: Access, writes: bool) -> Outcome<Place> {
        let array = self.array(access.memory)?;
        self.arrays[array].written |= writes;
        let guard = access.guard.map(|guard| self.slots.get(guard)).transpose()?.map(|guard| guard.low);
        let index = self.slots.get(access.index)?;
        if index.is_wide() {
            return Err(Cause::Unsupported("an index of 64 bits"));
        }
        Ok(Place { array, index: index.low, lanes: access.lanes, guard, location: self.location })
    }

    fn array(&mut self, id: MemoryId) -> Outcome<usize> {
        self.array_of.get(&id).copied().map_or_else(|| self.add_array(id), Ok)
    }

    fn add_array(&mut self, id: MemoryId) -> Outcome<usize> {
        let memory = &self.kernel.memories[id.index()];
        let home = match memory.space {
            Space::Storage => {
                let binding = self.kernel.bindings.iter().position(|&bound| bound == id);
                Home::Buffer(binding.ok_or(Cause::Unsupported("a kernel that uses a buffer with no binding"))?)
            }
            Space::Workgroup { len } => {
                let start = self.workgroup_words;
                self.workgroup_words += (len as usize * memory.format.bytes() as usize).div_ceil(4);
                Home::Workgroup(start..self.workgroup_words)
            }
        };
        self.array_of.insert(id, self.arrays.len());
        self.arrays.push(Array { name: memory.name.clone(), format: memory.format, home, written: false });
        Ok(self.arrays.len() - 1)
    }
}

fn calculation(function: Option<Function>, result: Register, operands: &[Register]) -> Outcome<Instruction> {
    let function = function.ok_or(Cause::Unsupported("an operation on a type that does not have it"))?;
    let operands = std::array::from_fn(|i| operands.get(i).copied().unwrap_or_default());
    Ok(Instruction::Calculate(Calculation { function, result, operands }))
}

//! Gives values and variables their registers, and reuses those of the dead.

use super::code::Input;
use super::fault::Cause;
use super::liveness::{Owner, alias};
use super::registers::{Register, Slot};
use crate::{Kernel, Op, Type, ValueId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const NO_FRAGMENTS: Cause = Cause::Unsupported("matrix fragments for a target that has none");
const OUT_OF_SCOPE: Cause = Cause::Unsupported("a kernel that uses a value outside its scope");

pub(super) struct Slots<'a> {
    kernel: &'a Kernel,
    /// The registers that a fragment takes, or 0 if the target has none.
    per_fragment: usize,
    /// A register for each scalar of each owner that is alive.
    held: Vec<SmallVec<[Register; 2]>>,
    /// A stack, since the slot freed last is the likeliest to be in the cache.
    free: Vec<Slot>,
    pub inputs: FxHashMap<Input, Slot>,
    pub count: u32,
}

impl<'a> Slots<'a> {
    pub fn new(kernel: &'a Kernel, per_fragment: usize) -> Self {
        let held = vec![SmallVec::new(); Owner::count(kernel)];
        Self { kernel, per_fragment, held, free: Vec::new(), inputs: FxHashMap::default(), count: Slot::ZERO.0 + 1 }
    }

    fn fresh(&mut self) -> Slot {
        self.count += 1;
        Slot(self.count - 1)
    }

    fn take(&mut self) -> Slot {
        self.free.pop().unwrap_or_else(|| self.fresh())
    }

    fn input(&mut self, input: Input) -> Slot {
        let slot = self.inputs.get(&input).copied().unwrap_or_else(|| self.fresh());
        self.inputs.insert(input, slot);
        slot
    }

    /// A register that is the caller's until it calls [`Slots::give_back`].
    pub fn temporary(&mut self, ty: Type) -> Register {
        Register { low: self.take(), high: if ty.bits() == 64 { self.take() } else { Slot::ZERO } }
    }

    pub fn give_back(&mut self, register: Register) {
        self.free.extend(register.slots());
    }

    /// The type of the registers that hold a value, and their number.
    fn parts(&self, ty: Type) -> Result<(Type, usize), Cause> {
        Ok(match ty {
            Type::Fragment(_) if self.per_fragment == 0 => return Err(NO_FRAGMENTS),
            Type::Fragment(_) => (Type::F32, self.per_fragment),
            Type::Packet(format, lanes) => (format.value_type(), lanes.into()),
            scalar => (scalar, 1),
        })
    }

    /// Gives an owner a register for each of its scalars.
    pub fn define(&mut self, owner: Owner, ty: Type) -> Result<&[Register], Cause> {
        let (scalar, count) = self.parts(ty)?;
        if self.held[owner.0].is_empty() {
            self.held[owner.0] = (0..count).map(|_| self.temporary(scalar)).collect();
        }
        Ok(&self.held[owner.0])
    }

    pub fn release(&mut self, owner: Owner) {
        std::mem::take(&mut self.held[owner.0]).into_iter().for_each(|register| self.give_back(register));
    }

    pub fn held(&self, owner: Owner, scalar: usize) -> Result<Register, Cause> {
        self.held[owner.0].get(scalar).copied().ok_or(OUT_OF_SCOPE)
    }

    /// The register of a scalar value.
    pub fn get(&mut self, id: ValueId) -> Result<Register, Cause> {
        self.scalar(id, 0)
    }

    /// The registers of a scalar or a fragment.
    pub fn all(&mut self, id: ValueId) -> Result<Box<[Register]>, Cause> {
        let (_, count) = self.parts(self.kernel.value(id).ty)?;
        (0..count).map(|scalar| self.scalar(id, scalar)).collect()
    }

    fn scalar(&mut self, id: ValueId, scalar: usize) -> Result<Register, Cause> {
        let value = self.kernel.value(id);
        if let Some((source, scalar)) = alias(value.op) {
            return self.scalar(source, scalar);
        }
        let (low, high) = match value.op {
            Op::Constant(bits) => (Input::Constant(bits as u32), Input::Constant((bits >> 32) as u32)),
            Op::Parameter(index) if index as usize >= self.kernel.parameters.len() => return Err(OUT_OF_SCOPE),
            Op::Parameter(index) => (Input::Parameter(index), Input::Constant(0)),
            Op::Builtin(builtin) => (Input::Builtin(builtin), Input::Constant(0)),
            _ => return self.held(Owner(id.index()), scalar),
        };
        Ok(Register { low: self.input(low), high: if value.ty.bits() == 64 { self.input(high) } else { Slot::ZERO } })
    }
}

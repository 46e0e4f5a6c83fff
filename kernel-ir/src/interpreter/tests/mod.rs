//! Kernels put together statement by statement, so that nothing is folded before the interpreter sees it.

mod checks;
mod fragments;
mod results;

use super::{Fault, Program};
use crate::*;
use std::sync::atomic::AtomicU32;

/// A kernel being written.
pub(crate) struct Draft(pub Kernel);

impl Draft {
    pub fn new(workgroup_size: u32) -> Self {
        Self(Kernel {
            name: "draft".into(),
            workgroup_size,
            values: vec![],
            variables: vec![],
            memories: vec![],
            bindings: vec![],
            parameters: vec!["zero".into()],
            body: vec![],
        })
    }

    pub fn memory(&mut self, name: &str, format: Format, space: Space) -> MemoryId {
        let id = MemoryId(self.0.memories.len() as u32);
        let location = crate::Location::caller();
        self.0.memories.push(Memory { name: name.into(), format, space, loops: vec![], location });
        self.0.bindings.extend((space == Space::Storage).then_some(id));
        id
    }

    pub fn buffer(&mut self, format: Format) -> MemoryId {
        self.memory("buffer", format, Space::Storage)
    }

    pub fn shared(&mut self, len: u32) -> MemoryId {
        self.memory("shared", Format::U32, Space::Workgroup { len })
    }

    #[track_caller]
    pub fn push(&mut self, kind: Kind) {
        self.0.body.push(Statement { kind, location: crate::Location::caller() });
    }

    #[track_caller]
    pub fn value(&mut self, ty: Type, op: Op) -> ValueId {
        let id = ValueId(self.0.values.len() as u32);
        self.0.values.push(Value { ty, op, name: None });
        if !matches!(op, Op::Constant(_) | Op::Parameter(_) | Op::Builtin(_) | Op::Counter) {
            self.push(Kind::Let(id));
        }
        id
    }

    pub fn u32(&mut self, value: u32) -> ValueId {
        self.value(Type::U32, Op::Constant(value.into()))
    }

    pub fn builtin(&mut self, builtin: Builtin) -> ValueId {
        self.value(Type::U32, Op::Builtin(builtin))
    }

    pub fn global_id(&mut self) -> ValueId {
        let [local, workgroup] = [Builtin::LocalId, Builtin::WorkgroupId(0)].map(|builtin| self.builtin(builtin));
        let first = self.with(Binary::Mul, workgroup, self.0.workgroup_size);
        self.binary(Binary::Add, first, local)
    }

    pub fn binary(&mut self, op: Binary, a: ValueId, b: ValueId) -> ValueId {
        let compares = matches!(op, Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le);
        self.value(if compares { Type::Bool } else { self.0.value(a).ty }, Op::Binary(op, a, b))
    }

    pub fn with(&mut self, op: Binary, a: ValueId, constant: u32) -> ValueId {
        let b = self.u32(constant);
        self.binary(op, a, b)
    }

    pub fn variable(&mut self) -> VariableId {
        let id = VariableId(self.0.variables.len() as u32);
        self.0.variables.push(Variable { ty: Type::U32, name: None });
        self.push(Kind::Declare(id, None));
        id
    }

    pub fn add_to(&mut self, variable: VariableId, value: ValueId) -> ValueId {
        let old = self.value(Type::U32, Op::Read(variable));
        let new = self.binary(Binary::Add, old, value);
        self.push(Kind::Assign(variable, new));
        new
    }

    #[track_caller]
    pub fn load_packet(&mut self, access: Access) -> Vec<ValueId> {
        let format = self.0.memories[access.memory.index()].format;
        let packet = self.value(Type::Packet(format, access.lanes), Op::Load(access));
        (0..access.lanes).map(|lane| self.value(format.value_type(), Op::Lane(packet, lane))).collect()
    }

    #[track_caller]
    pub fn load(&mut self, memory: MemoryId, index: ValueId) -> ValueId {
        self.load_packet(at(memory, index))[0]
    }

    #[track_caller]
    pub fn store(&mut self, memory: MemoryId, index: ValueId, value: ValueId) {
        self.push(Kind::Store(at(memory, index), [value][..].into()));
    }

    pub fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Vec<Statement> {
        let outer = std::mem::take(&mut self.0.body);
        write(self);
        std::mem::replace(&mut self.0.body, outer)
    }

    pub fn when(&mut self, condition: ValueId, write: impl FnOnce(&mut Self)) {
        let then = self.nested(write);
        self.push(Kind::If { condition, then, otherwise: vec![] });
    }

    pub fn count_to(&mut self, label: Label, end: ValueId, write: impl FnOnce(&mut Self, ValueId)) {
        let (counter, start, step) = (self.value(Type::U32, Op::Counter), self.u32(0), self.u32(1));
        let body = self.nested(|draft| write(draft, counter));
        self.push(Kind::For { label, counter, start, end, step, body });
    }

    /// Gives what the last buffer holds in the end.
    fn run(&self, buffers: &[&[u32]], workgroups: u32, check: bool) -> Result<Vec<u32>, Fault> {
        self.run_for(&Target::interpreter(), buffers, workgroups, check)
    }

    fn run_for(&self, target: &Target, buffers: &[&[u32]], workgroups: u32, check: bool) -> Result<Vec<u32>, Fault> {
        let mut buffers: Vec<Vec<AtomicU32>> = buffers.iter().map(|b| b.iter().map(|&w| w.into()).collect()).collect();
        let slices: Vec<_> = buffers.iter().map(Vec::as_slice).collect();
        Program::new(&self.0, target).run(&slices, &[0], [workgroups, 1, 1], check)?;
        Ok(buffers.pop().into_iter().flatten().map(AtomicU32::into_inner).collect())
    }

    /// The same with checks on and off.
    fn output(&self, buffers: &[&[u32]], workgroups: u32) -> Vec<u32> {
        let output = self.run(buffers, workgroups, false).unwrap();
        assert_eq!(output, self.run(buffers, workgroups, true).unwrap());
        output
    }
}

pub(crate) fn at(memory: MemoryId, index: ValueId) -> Access {
    Access { memory, index, lanes: 1, guard: None }
}

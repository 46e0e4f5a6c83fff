//! Builds a kernel one operation at a time, folding and sharing values on the way.

mod facts;
mod fold;
mod function;
mod host;
mod jumps;
mod prune;
mod scopes;
mod variables;

pub use facts::Facts;
pub use function::Function;
pub use host::HostValue;
pub use scopes::{Arms, Hole, Point};

use crate::*;
use rustc_hash::FxHashMap;
use scopes::{Scope, ScopeId};

/// Unrolling past this is a mistake, and no driver would compile the result.
const MAX_VALUES: usize = 1 << 20;

/// A kernel under construction. After misuse it carries on, and [`Builder::take_error`] says what happened.
pub struct Builder {
    target: Target,
    kernel: Kernel,
    notes: Vec<Notes>,
    shared: FxHashMap<(Type, Op), ValueId>,
    /// Conditions whose value is known within a scope.
    truths: FxHashMap<ValueId, (bool, ScopeId)>,
    variables: Vec<variables::State>,
    scopes: Vec<Scope>,
    open: Vec<ScopeId>,
    reachable: bool,
    jumps: u32,
    parameters: Vec<(String, HostValue)>,
    error: Option<String>,
    /// The place that new statements are attributed to.
    pub location: Location,
}

/// What the builder knows about a value.
#[derive(Clone, Copy)]
struct Notes {
    home: ScopeId,
    facts: Facts,
}

impl Builder {
    pub fn new(name: &str, workgroup_size: u32, target: &Target, location: Location) -> Self {
        let kernel = Kernel {
            name: name.into(),
            workgroup_size,
            values: vec![],
            variables: vec![],
            memories: vec![],
            bindings: vec![],
            parameters: vec![],
            body: vec![],
        };
        Self {
            target: target.clone(),
            kernel,
            notes: vec![],
            shared: FxHashMap::default(),
            truths: FxHashMap::default(),
            variables: vec![],
            scopes: vec![Scope::root()],
            open: vec![ScopeId::ROOT],
            reachable: true,
            jumps: 0,
            parameters: vec![("zero".into(), HostValue::Constant(0))],
            error: None,
            location,
        }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn workgroup_size(&self) -> u32 {
        self.kernel.workgroup_size
    }

    pub fn take_error(&mut self) -> Option<String> {
        self.error.take()
    }

    pub fn ty(&self, value: ValueId) -> Type {
        self.kernel.value(value).ty
    }

    pub fn op(&self, value: ValueId) -> Op {
        self.kernel.value(value).op
    }

    pub fn facts(&self, value: ValueId) -> Facts {
        self.notes[value.index()].facts
    }

    /// The bits of a value that is constant, here at least.
    pub fn known(&self, value: ValueId) -> Option<u64> {
        match (self.op(value), self.truths.get(&value)) {
            (Op::Constant(bits), _) => Some(bits),
            (_, Some(&(truth, scope))) if self.still_holds(scope) => Some(truth.into()),
            _ => None,
        }
    }

    /// Gives a value the author's name for it, unless it has one.
    pub fn name(&mut self, value: ValueId, name: &'static str) {
        self.kernel.values[value.index()].name.get_or_insert(name);
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> ValueId {
        self.share(ty, Op::Constant(bits & ty.mask()))
    }

    pub fn builtin(&mut self, builtin: Builtin) -> ValueId {
        match (builtin, self.target.subgroups) {
            (Builtin::SubgroupSize, Some(Subgroups { min, max })) if min == max => self.constant(Type::U32, min.into()),
            _ => self.share(Type::U32, Op::Builtin(builtin)),
        }
    }

    pub fn memory(&mut self, name: &str, format: Format, space: Space) -> MemoryId {
        let (loops, location) = (self.open_loops(), self.location);
        self.kernel.memories.push(Memory { name: name.into(), format, space, loops, location });
        MemoryId(self.kernel.memories.len() as u32 - 1)
    }

    pub fn rename_memory(&mut self, memory: MemoryId, name: &str) {
        self.kernel.memories[memory.index()].name = name.into();
    }

    /// Loads a value for each lane.
    pub fn load(&mut self, access: Access) -> Vec<ValueId> {
        let format = self.kernel.memories[access.memory.index()].format;
        let ty = format.value_type();
        let Some(access) = self.settle(access) else { return vec![self.constant(ty, 0); access.lanes.into()] };
        let packet = self.emit(Type::Packet(format, access.lanes), Op::Load(access));
        (0..access.lanes).map(|lane| self.share(ty, Op::Lane(packet, lane))).collect()
    }

    pub fn store(&mut self, access: Access, values: &[ValueId]) {
        if let Some(access) = self.settle(access) {
            self.statement(Kind::Store(access, values.into()));
        }
    }

    pub fn atomic(&mut self, op: Atomic, access: Access, value: ValueId) -> ValueId {
        match self.settle(access) {
            Some(access) => self.emit(self.ty(value), Op::Atomic(op, access, value)),
            None => self.constant(self.ty(value), 0),
        }
    }

    /// Drops a guard that is known to hold, and the whole access if it is known not to.
    fn settle(&self, access: Access) -> Option<Access> {
        match access.guard.and_then(|guard| self.known(guard)) {
            Some(0) => None,
            Some(_) => Some(Access { guard: None, ..access }),
            None => Some(access),
        }
    }

    /// Makes a value here and now, without folding or sharing it.
    pub fn emit(&mut self, ty: Type, op: Op) -> ValueId {
        self.require_in_scope(&op.operands());
        let everywhere = matches!(op, Op::Constant(_) | Op::Parameter(_) | Op::Builtin(_));
        let id = ValueId(self.notes.len() as u32);
        let home = if everywhere { ScopeId::EVERYWHERE } else { self.current() };
        self.notes.push(Notes { home, facts: self.derive_facts(ty, op) });
        self.kernel.values.push(Value { ty, op, name: None });
        if !everywhere && op != Op::Counter {
            self.statement(Kind::Let(id));
        }
        if self.notes.len() == MAX_VALUES {
            self.error = Some(format!("the kernel has more than {MAX_VALUES} operations: unroll less"));
        }
        id
    }

    /// Makes a pure value, unless an equal one is in scope.
    fn share(&mut self, ty: Type, op: Op) -> ValueId {
        if let Some(&id) = self.shared.get(&(ty, op)).filter(|&&id| self.in_scope(id)) {
            return id;
        }
        let id = self.emit(ty, op);
        self.shared.insert((ty, op), id);
        id
    }

    fn require_in_scope(&mut self, values: &[ValueId]) {
        if !values.iter().all(|&value| self.in_scope(value)) {
            self.report_escape();
        }
    }

    fn report_escape(&mut self) {
        self.error = Some(
            "a value made inside a run-time branch or loop is used outside it: carry it out in a `let mut` variable"
                .into(),
        );
    }

    /// The finished kernel, and how the host computes each of its parameters.
    pub fn finish(mut self) -> (Kernel, Vec<HostValue>) {
        let body = jumps::simplify(self.assemble(ScopeId::ROOT));
        self.kernel.body = prune::prune(&self.kernel, body);
        let (memories, parameters) = prune::used_inputs(&self.kernel, self.parameters.len());
        let is_storage = |memory: &MemoryId| self.kernel.memories[memory.index()].space == Space::Storage;
        self.kernel.bindings = memories.into_iter().filter(is_storage).collect();
        for value in &mut self.kernel.values {
            if let Op::Parameter(index) = &mut value.op {
                *index = parameters.binary_search(index).unwrap_or(0) as u32;
            }
        }
        let (names, sources) = parameters.iter().map(|&index| self.parameters[index as usize].clone()).unzip();
        self.kernel.parameters = names;
        (self.kernel, sources)
    }
}

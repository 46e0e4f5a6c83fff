//! Code from some scalars to others, which one builder makes and another inlines.

use super::{Builder, HostValue, scopes::ScopeId};
use crate::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// The body of a function, in the tables of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    code: Kernel,
    arguments: Vec<ValueId>,
    results: Vec<ValueId>,
    /// What [`Builder::inline`] needs a value for.
    pub parameters: Vec<HostValue>,
}

impl Builder {
    /// A value that the caller will give. Like a loop's counter, it has no statement and nothing is known of it.
    pub fn argument(&mut self, ty: Type) -> ValueId {
        self.emit(ty, Op::Counter)
    }

    pub fn finish_function(mut self, arguments: Vec<ValueId>, results: Vec<ValueId>) -> Function {
        self.kernel.body = self.assemble(ScopeId::ROOT);
        let parameters = self.parameters.into_iter().map(|(_, source)| source).collect();
        Function { code: self.kernel, arguments, results, parameters }
    }

    /// Builds a function's body here, and gives its results. It may change `memory` atomically, and touch no other.
    pub fn inline(
        &mut self,
        function: &Function,
        arguments: &[ValueId],
        parameters: &[ValueId],
        memory: Option<MemoryId>,
    ) -> Vec<ValueId> {
        let (caller, code) = (self.location, &function.code);
        let values = function.arguments.iter().copied().zip(arguments.iter().copied()).collect();
        let (variables, labels) = Default::default();
        let mut inliner = Inliner { builder: self, code, parameters, memory, values, variables, labels };
        inliner.body(&code.body);
        let results = function.results.iter().map(|&result| inliner.value(result)).collect();
        self.location = caller;
        results
    }
}

/// Each table leads from the function's ids to the builder's.
struct Inliner<'a> {
    builder: &'a mut Builder,
    code: &'a Kernel,
    parameters: &'a [ValueId],
    memory: Option<MemoryId>,
    values: FxHashMap<ValueId, ValueId>,
    variables: FxHashMap<VariableId, VariableId>,
    labels: FxHashMap<Label, Label>,
}

impl Inliner<'_> {
    fn value(&mut self, id: ValueId) -> ValueId {
        let Value { ty, op, .. } = *self.code.value(id);
        match op {
            Op::Constant(bits) => self.builder.constant(ty, bits),
            Op::Parameter(index) => self.parameters[index as usize],
            Op::Builtin(builtin) => self.builder.builtin(builtin),
            _ => self.values[&id],
        }
    }

    fn define(&mut self, id: ValueId) {
        let Value { ty, op, name } = *self.code.value(id);
        let operands: Vec<_> = op.operands().into_iter().map(|operand| self.value(operand)).collect();
        let value = match (op, &operands[..], self.memory) {
            (Op::Unary(op, _), &[a], _) => self.builder.unary(op, ty, a),
            (Op::Binary(op, ..), &[a, b], _) => self.builder.binary(op, a, b),
            (Op::Select(..), &[condition, a, b], _) => self.builder.select(condition, a, b),
            (Op::MulAdd(..), &[a, b, c], _) => self.builder.mul_add(a, b, c),
            (Op::Read(variable), ..) => self.builder.read(self.variables[&variable]),
            (Op::Atomic(op, access, _), &[index, value], Some(memory)) => {
                self.builder.atomic(op, Access { memory, index, ..access }, value)
            }
            _ => {
                self.refuse();
                self.builder.constant(Type::U32, 0)
            }
        };
        name.into_iter().for_each(|name| self.builder.name(value, name));
        self.values.insert(id, value);
    }

    fn refuse(&mut self) {
        self.builder.error = Some("a formula from another library cannot use memory, barriers or subgroups".into());
    }

    fn message(&mut self, message: &Message) -> Message {
        Message { values: message.values.iter().map(|&value| self.value(value)).collect(), ..message.clone() }
    }

    fn body(&mut self, body: &[Statement]) {
        for statement in body {
            self.builder.location = statement.location;
            self.statement(&statement.kind);
        }
    }

    fn statement(&mut self, kind: &Kind) {
        match *kind {
            Kind::Let(id) => self.define(id),
            Kind::Declare(variable, value) => {
                let Variable { ty, name } = self.code.variables[variable.index()];
                let value = value.map(|value| self.value(value)).unwrap_or_else(|| self.builder.constant(ty, 0));
                self.variables.insert(variable, self.builder.declare(name.unwrap_or("merged"), value));
            }
            Kind::Assign(variable, value) => {
                let value = self.value(value);
                self.builder.assign(self.variables[&variable], value);
            }
            Kind::If { condition, ref then, ref otherwise } => {
                let condition = self.value(condition);
                let mut arms = self.builder.begin_then(condition);
                self.body(then);
                self.builder.begin_else(&mut arms);
                self.body(otherwise);
                self.builder.end_if(arms);
            }
            Kind::Block { label, ref body } => {
                self.labels.insert(label, self.builder.begin_block());
                self.body(body);
                self.builder.end_block();
            }
            Kind::Loop { label, ref body } => {
                self.labels.insert(label, self.builder.begin_loop());
                self.body(body);
                self.builder.end_loop();
            }
            Kind::For { label, counter, start, end, step, ref body } => {
                let [start, end, step] = [start, end, step].map(|value| self.value(value));
                let (own_label, own_counter) = self.builder.begin_for(start, end, step);
                self.labels.insert(label, own_label);
                self.values.insert(counter, own_counter);
                self.body(body);
                self.builder.end_loop();
            }
            Kind::Break(label) => self.builder.jump(Kind::Break(self.labels[&label])),
            Kind::Continue(label) => self.builder.jump(Kind::Continue(self.labels[&label])),
            Kind::Return => self.builder.jump(Kind::Return),
            Kind::Assert(condition, ref message) => {
                let assertion = Kind::Assert(self.value(condition), self.message(message));
                self.builder.statement(assertion);
            }
            Kind::Print(ref message) => {
                let print = Kind::Print(self.message(message));
                self.builder.statement(print);
            }
            Kind::Store(..) | Kind::FragmentStore(..) | Kind::Barrier(_) => self.refuse(),
        }
    }
}

//! Statements. Barriers go only where every thread arrives.

use super::{data::COMMUTING, *};
use crate::random_kernels::program::Binary::*;

type Statements = Vec<Statement>;

impl Generator {
    pub(super) fn kernel(&mut self) -> Statements {
        let mut body = Statements::new();
        for dtype in self.favourites.clone().into_iter().chain([U32]) {
            let first = self.expression(dtype, 1);
            body.push(Statement::LetMut(self.local(dtype, true), first));
        }
        let variables = self.visible.clone();
        body.extend(self.block(2, 2));
        body.extend(self.together(2));
        for may_return in [false, true] {
            self.may_return = may_return;
            body.extend(self.block(2, 3));
            body.extend(variables.iter().map(|variable| self.log(variable.dtype, Expr::Local(variable.local))));
        }
        body
    }

    /// Code that the whole workgroup runs, and that passes values through its memory.
    fn together(&mut self, depth: u32) -> Statements {
        if depth > 0 && self.one_in(3) {
            let rounds = Number::whole(U32, self.rng.i128(1..4));
            let end = if self.rng.bool() { self.parameter(rounds) } else { Expr::Constant(rounds) };
            let range = Range { bounds: [Expr::index(0), end], is_closed: false, adaptors: vec![], is_unrolled: false };
            let (counter, statements) = self.scoped(|this| (this.local(U32, false), this.together(depth - 1)));
            return vec![Statement::For(counter, range, Body { statements, ..self.empty_body() })];
        }
        let (dtype, mut statements) = (self.dtype_of(SHARED), vec![Statement::Barrier]);
        let accumulates = matches!(dtype, U32 | I32) && self.rng.bool();
        self.phase = if accumulates { Phase::Accumulate(self.pick(&COMMUTING)) } else { Phase::OwnRow };
        statements.extend([self.change_shared(), self.change_shared()]);
        statements.extend(self.block(1, 2));
        self.phase = Phase::ReadAny;
        let seen = self.read_from(SHARED, 1);
        statements.extend([Statement::Barrier, self.log(dtype, seen)]);
        statements
    }

    fn block(&mut self, count: u32, depth: u32) -> Statements {
        self.scoped(|this| (0..count).flat_map(|_| this.statement(depth)).collect())
    }

    /// A short block, which may end with a jump.
    fn arm(&mut self, depth: u32) -> Statements {
        let count = self.rng.u32(..3);
        let mut statements = self.block(count, depth);
        if self.one_in(3) {
            statements.extend(self.jump());
        }
        statements
    }

    fn jump(&mut self) -> Option<Statement> {
        if self.targets.is_empty() || self.may_return && self.one_in(6) {
            return (self.may_return && self.rng.bool()).then_some(Statement::Return);
        }
        let position = self.rng.usize(..self.targets.len());
        let (body, is_loop) = &mut self.targets[position];
        let continues = *is_loop && self.rng.bool();
        body.continues |= continues;
        Some(if continues { Statement::Continue(body.label) } else { Statement::Break(body.label) })
    }

    fn statement(&mut self, depth: u32) -> Statements {
        let dtype = if self.one_in(5) { Bool } else { self.dtype() };
        let statement = match self.rng.u8(..if depth == 0 { 10 } else { 20 }) {
            0..3 => {
                let (value, is_variable) = (self.expression(dtype, 3), self.one_in(3));
                let local = self.local(dtype, is_variable);
                let binding = if is_variable { Statement::LetMut(local, value) } else { Statement::Let(local, value) };
                return vec![binding, self.log(dtype, Expr::Local(local))];
            }
            3..7 => self.assignment(),
            7 if self.phase != Phase::ReadAny => self.change_shared(),
            7 | 8 => self.write(SCRATCH),
            9 => self.count(),
            10..15 => Statement::If(self.condition(1), self.arm(depth - 1), self.arm(depth - 1)),
            15..18 => self.for_loop(depth - 1),
            18 => return self.while_loop(depth - 1),
            _ => Statement::Block(self.body(false, depth - 1)),
        };
        vec![statement]
    }

    fn assignment(&mut self) -> Statement {
        let variables = Vec::from_iter(self.visible.iter().copied().filter(|local| local.is_assignable));
        let Visible { local, dtype, .. } = self.pick(&variables);
        let mut value = self.expression(dtype, 2);
        // So that every round of a loop leaves a trace.
        if dtype.is_integer() && self.rng.bool() {
            value = Expr::Local(local).binary(Mul, Expr::whole(dtype, 3)).binary(Add, value);
        }
        Statement::Assign(local, value)
    }

    fn log(&mut self, dtype: DType, value: Expr) -> Statement {
        let log = usize::from(dtype.is_float()) + 2 * usize::from(dtype.is_complex());
        self.logged[log] += 1;
        let index = [Expr::GlobalId, Expr::index(self.logged[log] - 1)];
        Statement::SetElement(Place { memory: LOGS + log, index }, value)
    }

    fn write(&mut self, memory: usize) -> Statement {
        let (mut place, count) = (self.place(memory, 1), self.pick(&[1, 2, 3, 4, 8]));
        let dtype = if self.one_in(4) { self.dtype() } else { self.dtype_of(memory) };
        if self.one_in(3) {
            let (is_inside, value) = (self.guard(&place), self.expression(dtype, 2));
            return Statement::If(is_inside, vec![Statement::SetElement(place, value)], vec![]);
        }
        self.align(&mut place, count);
        Statement::Store(place, (0..count).map(|_| self.expression(dtype, u32::from(count < 4))).collect())
    }

    fn change_shared(&mut self) -> Statement {
        let Phase::Accumulate(op) = self.phase else { return self.write(SHARED) };
        let place = self.place(SHARED, 1);
        self.atomic(op, place, false)
    }

    /// What an atomic gives depends on the order of the threads, unless the element is the thread's own.
    fn count(&mut self) -> Statement {
        let (dtype, mut place) = (self.dtype_of(COUNTERS), self.place(COUNTERS, 1));
        let has_all = matches!(dtype, U32 | I32);
        let row = if has_all { self.rng.usize(..COMMUTING.len()) } else { 0 };
        let is_own = dtype.size() == 4 && self.rng.bool();
        place.index[0] =
            if is_own { Expr::GlobalId.binary(Add, Expr::index(COMMUTING.len())) } else { Expr::index(row) };
        let op = if is_own && has_all && self.rng.bool() {
            self.pick(&[Atomic::Swap, Atomic::CompareExchange, Atomic::CompareExchange])
        } else {
            COMMUTING[row]
        };
        self.atomic(op, place, is_own)
    }

    fn atomic(&mut self, op: Atomic, place: Place, is_own: bool) -> Statement {
        let (dtype, is_inside, old) = (self.dtype_of(place.memory), self.guard(&place), self.unseen_local());
        let value = if dtype == F32 { self.short_float(dtype, 1) } else { self.expression(dtype, 1) };
        let mut statements = Statements::new();
        if op == Atomic::CompareExchange && self.rng.bool() {
            statements.push(Statement::Atomic(
                Atomic::Swap,
                place.clone(),
                [Expr::LocalId.cast(dtype), value.clone()],
                old,
            ));
        }
        statements.push(Statement::Atomic(op, place, [value, Expr::LocalId.cast(dtype)], old));
        statements.extend(is_own.then(|| self.log(dtype, Expr::Local(old))));
        Statement::If(is_inside, statements, vec![])
    }

    fn empty_body(&mut self) -> Body {
        self.labels += 1;
        Body { label: self.labels, continues: false, statements: vec![] }
    }

    fn body(&mut self, is_loop: bool, depth: u32) -> Body {
        let body = self.empty_body();
        self.targets.push((body, is_loop));
        let mut statements = self.block(1, depth);
        statements.push(Statement::If(self.condition(1), self.jump().into_iter().collect(), vec![]));
        statements.push(self.assignment());
        if self.one_in(3) {
            statements.extend(self.arm(depth));
        }
        Body { statements, ..self.targets.pop().unwrap().0 }
    }

    /// At most nine rounds, anywhere in the range of its type.
    fn for_loop(&mut self, depth: u32) -> Statement {
        let (dtype, is_unrolled) = (self.dtype_where(DType::is_integer), self.one_in(4));
        let (start, span) = match is_unrolled {
            true => (Expr::Constant(self.number(dtype)), Expr::whole(dtype, self.rng.i128(0..3))),
            false if self.rng.bool() => (Expr::whole(dtype, 0), self.index(1).binary(And, Expr::index(7)).cast(dtype)),
            false => (self.expression(dtype, 1), self.index(1).binary(Rem, Expr::index(9)).cast(dtype)),
        };
        let mut adaptors = vec![];
        while self.one_in(3) {
            adaptors.push(match self.rng.u8(..4) {
                0 | 1 => Adaptor::Rev,
                2 if !is_unrolled => {
                    Adaptor::StepBy(self.index(1).binary(And, Expr::index(2)).binary(Add, Expr::index(1)))
                }
                _ => Adaptor::StepBy(Expr::index(self.pick(&[1, 2, 3, 4, 256, 1 << 31]))),
            });
        }
        let range = Range {
            bounds: [start.clone(), start.binary(Add, span)],
            is_closed: self.one_in(4),
            adaptors,
            is_unrolled,
        };
        self.scoped(|this| {
            let counter = this.local(dtype, false);
            let mut body = this.body(true, depth);
            body.statements.insert(0, this.log(dtype, Expr::Local(counter)));
            Statement::For(counter, range, body)
        })
    }

    fn while_loop(&mut self, depth: u32) -> Statements {
        let rounds = self.local(U32, false);
        let mut condition = Expr::Local(rounds).binary(Lt, Expr::index(self.rng.usize(1..6)));
        if self.rng.bool() {
            condition = condition.binary(And, self.condition(1));
        }
        let mut body = self.body(true, depth);
        body.statements.insert(0, Statement::Assign(rounds, Expr::Local(rounds).binary(Add, Expr::index(1))));
        vec![Statement::LetMut(rounds, Expr::index(0)), Statement::While(condition, body)]
    }
}

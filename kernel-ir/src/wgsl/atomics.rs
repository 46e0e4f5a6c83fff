//! Atomic operations, and what stands in for those that a target lacks.

use super::{expr::Expr, printer::Printer, shape::Shape};
use crate::{Access, Atomic, Binary, Type, ValueId};

impl Printer<'_> {
    pub fn atomic(&mut self, id: ValueId, op: Atomic, access: Access, value: ValueId) {
        if self.usage.is_used(id) {
            let shape = self.shape(self.ty(id));
            self.define(id, "old", access.guard, shape, |printer| printer.change(op, access, value).old());
        } else {
            self.guarded(access.guard, |printer| {
                if let Change::Call(call) = printer.change(op, access, value) {
                    printer.line(format_args!("{call};"));
                }
            });
        }
    }

    fn change(&mut self, op: Atomic, access: Access, value: ValueId) -> Change {
        let ty = self.ty(value);
        let (element, shape) = (self.array(access.memory).element.shape, self.shape(ty));
        let mut pointers: Vec<_> = self.elements(access).into_iter().map(|place| place.prefix("&")).collect();
        let (pointer, value) = (pointers.remove(0), self.value(value));
        if let Some(high) = pointers.pop() {
            return Change::Call(self.add_by_words(pointer, high, shape.bitcast(value, Shape::PAIR)));
        }
        let function = match op {
            Atomic::Add if element != shape => return Change::Done(self.add_in_loop(pointer, element, ty, value)),
            Atomic::CompareExchange(expected) => return Change::Done(self.compare_exchange(pointer, expected, value)),
            Atomic::Add => "atomicAdd",
            Atomic::Min => "atomicMin",
            Atomic::Max => "atomicMax",
            Atomic::And => "atomicAnd",
            Atomic::Or => "atomicOr",
            Atomic::Xor => "atomicXor",
            Atomic::Swap => "atomicExchange",
        };
        Change::Call(Expr::call(function, [pointer, value]))
    }

    /// Once every thread has added its carry, the sum is right. What the words held before means nothing.
    fn add_by_words(&mut self, low: Expr, high: Expr, pair: Expr) -> Expr {
        let pair = self.declare("let", "addend", pair);
        let old = self.declare("let", "old", Expr::call("atomicAdd", [low, pair.clone().member("x")]));
        let carry = old.infix(">", pair.clone().member("x").prefix("~"));
        Expr::call("atomicAdd", [high, pair.member("y").infix("+", Expr::call("u32", [carry]))])
    }

    /// Adds to a float whose bits are in an atomic `integer`.
    fn add_in_loop(&mut self, pointer: Expr, integer: Shape, ty: Type, value: Expr) -> Expr {
        let float = self.shape(ty);
        let (pointer, value) = (self.bind("place", pointer), self.bind("addend", value));
        let seen = self.declare("var", "seen", Expr::call("atomicLoad", [pointer.clone()]));
        let old = integer.bitcast(seen.clone(), float);
        let sum = float.bitcast(self.binary(Binary::Add, ty, old.clone(), value), integer);
        self.exchange_loop([pointer, seen.clone(), sum], &seen, None);
        old
    }

    fn compare_exchange(&mut self, pointer: Expr, expected: ValueId, value: Expr) -> Expr {
        let expected = self.bind("expected", self.value(expected));
        let seen = self.declare("var", "seen", expected.clone());
        self.exchange_loop([pointer, expected.clone(), value], &seen, Some(seen.clone().infix("!=", expected)));
        seen
    }

    /// Tries an exchange until it happens or `gives_up` holds. `seen` follows what the memory held.
    fn exchange_loop(&mut self, arguments: [Expr; 3], seen: &Expr, gives_up: Option<Expr>) {
        self.braced("loop", |printer| {
            let attempt = printer.declare("let", "attempt", Expr::call("atomicCompareExchangeWeak", arguments));
            printer.line(format_args!("{seen} = {attempt}.old_value;"));
            let done = gives_up.into_iter().fold(attempt.member("exchanged"), |a, b| a.infix("|", b));
            printer.braced(format_args!("if {done}"), |printer| printer.line("break;"));
        });
    }
}

/// An expression for the scalar's old value.
enum Change {
    /// Evaluating it makes the change.
    Call(Expr),
    /// The lines before it have made the change.
    Done(Expr),
}

impl Change {
    fn old(self) -> Expr {
        let (Self::Call(old) | Self::Done(old)) = self;
        old
    }
}

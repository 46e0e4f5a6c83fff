//! Branches and blocks, and the value that comes out of them.

use super::Probe;
use crate::lang::{
    Val, Value,
    trace::build,
    value::{Pieces, map_scalars, refuse_choice, select_into},
};
use std::cell::{Cell, RefCell};
use tilewright_ir::{Arms, Hole, Kind, Label, Location, ValueId};

/// The values with which paths leave a construct.
pub struct Join<V> {
    start: Hole,
    /// What follows belongs to the statement that the construct is in, not to the last one inside it.
    location: Location,
    exits: RefCell<Vec<(Hole, V)>>,
    /// Both arms of an `if` have run, and this condition chooses between their values.
    selector: Option<ValueId>,
}

impl<V> Join<V> {
    pub(super) fn new() -> Self {
        let (start, location) = build(|builder| (builder.hole(), builder.location));
        Self { start, location, exits: RefCell::default(), selector: None }
    }

    fn take_exits(&self) -> Vec<(Hole, V)> {
        build(|builder| builder.location = self.location);
        self.exits.take()
    }

    pub(super) fn exit(&self, value: V) {
        self.exits.borrow_mut().push((build(|builder| builder.hole()), value));
    }
}

impl<V: Value> Probe<Join<V>> {
    pub fn finish(self) -> Option<V> {
        let mut exits = self.0.take_exits();
        let mut erased: Vec<_> = exits.iter_mut().map(|(hole, value)| (*hole, value as &mut dyn Value)).collect();
        merge_into_first(self.0.start, self.0.selector, &mut erased);
        exits.into_iter().next().map(|(_, value)| value)
    }
}

fn merge_into_first(start: Hole, selector: Option<ValueId>, exits: &mut [(Hole, &mut dyn Value)]) {
    let [(first_exit, first), rest @ ..] = exits else { return };
    if let (Some(condition), [(_, second)]) = (selector, &mut *rest) {
        return select_into(condition, *first, *second);
    }
    let shape = Pieces::of(*first);
    let others: Vec<_> = rest.iter_mut().map(|(exit, value)| (*exit, Pieces::of(*value))).collect();
    others.iter().for_each(|(_, pieces)| shape.require_interchangeable(pieces));
    let mut position = 0;
    map_scalars(*first, &mut |scalar| {
        let others = others.iter().map(|(exit, pieces)| (*exit, pieces.handles[position].get()));
        let arriving: Vec<_> = [(*first_exit, scalar)].into_iter().chain(others).collect();
        position += 1;
        build(|builder| builder.merge(start, &arriving))
    });
}

pub trait FinishPlain<V> {
    fn finish(self) -> Option<V>;
}

impl<V> FinishPlain<V> for Probe<Join<V>> {
    fn finish(self) -> Option<V> {
        let mut exits = self.0.take_exits();
        if exits.len() > 1 {
            refuse_choice();
        }
        exits.pop().map(|(_, value)| value)
    }
}

/// An `if`. With a constant condition, only one arm is entered.
pub struct Branch<V> {
    condition: ValueId,
    constant: Option<bool>,
    arms: Cell<Option<Arms>>,
    join: Join<V>,
}

impl<V> Branch<V> {
    pub fn new([condition]: [Val<bool>; 1]) -> Self {
        let constant = condition.bits_if_constant().map(|bits| bits != 0);
        Self { condition: condition.id(), constant, arms: Cell::new(None), join: Join::new() }
    }

    pub fn enter_then(&self) -> bool {
        if self.constant.is_none() {
            self.arms.set(Some(build(|builder| builder.begin_then(self.condition))));
        }
        self.constant != Some(false)
    }

    pub fn enter_else(&self) -> bool {
        if let Some(mut arms) = self.arms.take() {
            build(|builder| builder.begin_else(&mut arms));
            self.arms.set(Some(arms));
        }
        self.constant != Some(true)
    }

    pub fn fall_out(&self, value: V) {
        self.join.exit(value);
    }

    pub fn close(mut self) -> Join<V> {
        if let Some(arms) = self.arms.take() {
            self.join.selector = build(|builder| builder.end_if(arms)).then_some(self.condition);
        }
        self.join
    }
}

/// `if condition { body }`, for code that the macro does not rewrite.
pub(crate) fn when(condition: Val<bool>, body: impl FnOnce()) {
    let branch = Branch::<()>::new([condition]);
    if branch.enter_then() {
        body();
    }
    branch.enter_else();
    branch.close();
}

/// `if condition { then } else { otherwise }`, for code that the macro does not rewrite.
pub(crate) fn either<V: Value>(condition: Val<bool>, then: impl FnOnce() -> V, otherwise: impl FnOnce() -> V) -> V {
    let branch = Branch::new([condition]);
    if branch.enter_then() {
        branch.fall_out(then());
    }
    if branch.enter_else() {
        branch.fall_out(otherwise());
    }
    Probe(branch.close()).finish().expect("an arm has given a value")
}

/// A labelled block, or the body of a function that has a `return`.
pub struct Block<V> {
    /// The body of the kernel itself has none.
    label: Option<Label>,
    join: Join<V>,
}

impl<V> Block<V> {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        let join = Join::new();
        Self { label: Some(build(|builder| builder.begin_block())), join }
    }

    pub fn kernel() -> Self {
        Self { label: None, join: Join::new() }
    }

    pub fn fall_out(&self, value: V) {
        self.join.exit(value);
    }

    pub fn leave(&self, [value]: [V; 1]) {
        self.join.exit(value);
        build(|builder| builder.jump(self.label.map_or(Kind::Return, Kind::Break)));
    }

    pub fn close(self) -> Join<V> {
        if self.label.is_some() {
            build(|builder| builder.end_block());
        }
        self.join
    }
}

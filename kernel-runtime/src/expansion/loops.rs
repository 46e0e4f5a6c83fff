//! `for`, `while` and `loop`.

use super::{
    control::{Join, when},
    state::guarded,
};
use crate::lang::{Val, trace::build};
use std::cell::Cell;
use tilewright_ir::{Kind, Label};

/// What a `for` can go over: a range of integers, or anything that Rust can iterate, which is unrolled.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot loop over `{Self}`",
    label = "not a range or a collection",
    note = "loop over a range such as `0..x.len()`, or over an array, a slice or a `Vector`"
)]
pub trait Sequence {
    /// What each round gets.
    type Item;

    #[doc(hidden)]
    fn rounds<'a>(items: Self, unroll: bool) -> Rounds<'a, Self::Item>
    where
        Self: 'a;
}

/// Either an item for each unrolled round, or the one item of a loop on the GPU, which is then open already.
pub struct Rounds<'a, T> {
    pub(super) items: Box<dyn Iterator<Item = T> + 'a>,
    pub(super) open_loop: Option<Label>,
}

/// The length of a Rust collection is known, so a loop over one is unrolled.
#[diagnostic::do_not_recommend]
impl<T, C: IntoIterator<Item = T>> Sequence for C {
    type Item = T;

    fn rounds<'a>(items: Self, _unroll: bool) -> Rounds<'a, T>
    where
        Self: 'a,
    {
        Rounds { items: Box::new(guarded(items.into_iter())), open_loop: None }
    }
}

pub struct Loop<V> {
    breaks: bool,
    continues: bool,
    /// What `break` leaves: the loop on the GPU, or a block round all the unrolled rounds.
    whole: Cell<Option<Label>>,
    is_unrolled: Cell<bool>,
    /// The block that `continue` leaves in an unrolled round.
    round: Cell<Option<Label>>,
    /// A `for` has no value, and needs none.
    join: Option<Join<V>>,
}

impl<V> Loop<V> {
    fn with(breaks: bool, continues: bool, join: Option<Join<V>>) -> Self {
        Self { breaks, continues, whole: Cell::new(None), is_unrolled: Cell::new(false), round: Cell::new(None), join }
    }

    /// Starts a `while` or a `loop`.
    pub fn open() -> Self {
        let this = Self::with(true, true, Some(Join::new()));
        this.whole.set(Some(build(|builder| builder.begin_loop())));
        this
    }

    fn whole(&self) -> Label {
        self.whole.get().expect("a loop with a jump has a label")
    }

    pub fn leave(&self, [value]: [V; 1]) {
        if let Some(join) = &self.join {
            join.exit(value);
        }
        build(|builder| builder.jump(Kind::Break(self.whole())));
    }

    pub fn next_round(&self) {
        let jump = self.round.get().map_or_else(|| Kind::Continue(self.whole()), Kind::Break);
        build(|builder| builder.jump(jump));
    }

    pub fn close(self) -> Join<V> {
        build(|builder| builder.end_loop());
        self.join.expect("only a `for` has no join")
    }
}

impl Loop<()> {
    /// Starts a `for`.
    pub fn new(breaks: bool, continues: bool) -> Self {
        Self::with(breaks, continues, None)
    }

    /// Returns whether the body can be reached.
    pub fn go_on_while(&self, [condition]: [Val<bool>; 1]) -> bool {
        when(!condition, || self.leave([()]));
        build(|builder| builder.is_reachable())
    }

    pub fn next<T>(&self, rounds: &mut Rounds<'_, T>) -> Option<T> {
        if rounds.open_loop.is_some() {
            self.whole.set(rounds.open_loop);
            return rounds.items.next();
        }
        let item = self.between_rounds().then(|| rounds.items.next())??;
        self.round.set(self.continues.then(|| build(|builder| builder.begin_block())));
        Some(item)
    }

    /// Returns whether another unrolled round can be reached.
    fn between_rounds(&self) -> bool {
        build(|builder| {
            if !self.is_unrolled.replace(true) {
                self.whole.set(self.breaks.then(|| builder.begin_block()));
            }
            if self.round.take().is_some() {
                builder.end_block();
            }
            builder.is_reachable()
        })
    }

    pub fn close_for(self) -> Join<()> {
        let goes_on = build(|builder| {
            match (self.is_unrolled.get(), self.whole.get()) {
                (false, _) => builder.end_loop(),
                (true, Some(_)) => builder.end_block(),
                (true, None) => {}
            }
            builder.is_reachable()
        });
        let join = Join::new();
        if goes_on {
            join.exit(());
        }
        join
    }
}

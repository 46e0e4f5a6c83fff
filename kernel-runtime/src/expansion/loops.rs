//! `for`, `while` and `loop`.

use super::{
    Items,
    control::{Join, when},
};
use crate::lang::{Dyn, Val, refuse, trace::build};
use std::cell::Cell;
use tilewright_ir::{Kind, Label};

/// More rounds than this, unrolled, are surely a mistake.
pub(super) const MAX_UNROLLED: u64 = 1 << 16;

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
    fn items<'a>(items: Self) -> Items<'a, Self::Item>
    where
        Self: 'a,
        Self::Item: 'a;

    #[doc(hidden)]
    fn rounds<'a>(items: Self, unroll: bool) -> Rounds<'a, Self::Item>
    where
        Self: 'a + Sized,
        Self::Item: 'a,
    {
        let Items { pull, range, .. } = Self::items(items);
        let open_loop = range.and_then(|range| range.get().open_unless_unrolled(unroll));
        Rounds { pull, open_loop, count: 0 }
    }
}

/// Why a round has no item.
pub enum Halt {
    Skip,
    End,
}

pub type Pull<'a, T> = dyn FnMut(&Round) -> Result<T, Halt> + 'a;

/// Either an item for each unrolled round, or the one item of a loop on the GPU, which is then open already.
pub struct Rounds<'a, T> {
    pull: Box<Pull<'a, T>>,
    open_loop: Option<(Label, Val<Dyn>)>,
    count: u64,
}

/// The length of a Rust collection is known, so a loop over one is unrolled.
#[diagnostic::do_not_recommend]
impl<T, C: IntoIterator<Item = T>> Sequence for C {
    type Item = T;

    fn items<'a>(items: Self) -> Items<'a, T>
    where
        Self: 'a,
        Self::Item: 'a,
    {
        Items::of(items.into_iter())
    }
}

#[diagnostic::do_not_recommend]
impl<'b, T> Sequence for Items<'b, T> {
    type Item = T;

    fn items<'a>(items: Self) -> Items<'a, T>
    where
        Self: 'a,
        Self::Item: 'a,
    {
        items
    }
}

/// What an iterator can do to the round for which it makes an item.
#[derive(Default)]
pub struct Round {
    /// What stopping leaves. Without it, the number of items must be known when the kernel is specialised.
    whole: Option<Label>,
    /// The item of the leading range, in a loop on the GPU.
    pub(super) counter: Option<Val<Dyn>>,
    /// Whether this is reached once for each time that its code is built, and not in a loop or after a skip.
    is_counted: Cell<bool>,
    /// The block that skipping leaves in an unrolled round, which is opened when it is first needed.
    block: Cell<Option<Label>>,
    /// This is the second iterator of a `zip`, which cannot skip without the first.
    follows: bool,
}

impl Round {
    pub(super) fn known() -> Self {
        Self { is_counted: true.into(), ..Self::default() }
    }

    pub(super) fn require_every_round(&self) {
        if !self.is_counted.get() {
            refuse("an array cannot be zipped with what is filtered at run time: `zip` first, and then `filter`");
        }
    }

    fn whole(&self) -> Label {
        self.whole.unwrap_or_else(|| {
            refuse("the number of items must be known here, but depends on run-time values: use `for` or `fold`")
        })
    }

    pub(super) fn skip_if(&self, condition: Val<bool>) -> Result<(), Halt> {
        match condition.bits_if_constant() {
            Some(0) => return Ok(()),
            Some(_) if self.is_counted.get() || !self.follows => return Err(Halt::Skip),
            _ => {}
        }
        let whole = self.whole();
        if self.follows {
            refuse(
                "the second iterator of a `zip` cannot drop items at run time: `zip` first, or start its range later",
            );
        }
        self.is_counted.set(false);
        if self.counter.is_none() && self.block.get().is_none() {
            self.block.set(Some(build(|builder| builder.begin_block())));
        }
        when(condition, || build(|builder| builder.jump(self.block.get().map_or(Kind::Continue(whole), Kind::Break))));
        Ok(())
    }

    pub(super) fn stop_if(&self, condition: Val<bool>) -> Result<(), Halt> {
        let known = condition.bits_if_constant();
        if known == Some(1) && self.is_counted.get() {
            return Err(Halt::End);
        }
        when(condition, || {
            let whole = self.whole();
            build(|builder| builder.jump(Kind::Break(whole)));
        });
        if known == Some(1) { Err(Halt::Skip) } else { Ok(()) }
    }

    /// The next item of an iterator that does not lead the loop.
    pub(super) fn follow<T>(&self, pull: &mut Pull<'_, T>) -> Result<T, Halt> {
        let round = Self { whole: self.whole, is_counted: self.is_counted.clone(), follows: true, ..Self::default() };
        loop {
            match pull(&round) {
                Err(Halt::Skip) if self.is_counted.get() => {}
                outcome => return outcome,
            }
        }
    }
}

pub struct Loop<V> {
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
    fn with(continues: bool, join: Option<Join<V>>) -> Self {
        Self { continues, whole: Cell::new(None), is_unrolled: Cell::new(false), round: Cell::new(None), join }
    }

    /// Starts a `while` or a `loop`.
    pub fn open() -> Self {
        let this = Self::with(true, Some(Join::new()));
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
    pub fn new(continues: bool) -> Self {
        Self::with(continues, None)
    }

    /// Returns whether the body can be reached.
    pub fn go_on_while(&self, [condition]: [Val<bool>; 1]) -> bool {
        when(!condition, || self.leave([()]));
        build(|builder| builder.is_reachable())
    }

    pub fn next<T>(&self, rounds: &mut Rounds<'_, T>) -> Option<T> {
        if let Some((label, counter)) = rounds.open_loop {
            self.whole.set(Some(label));
            rounds.count += 1;
            let round = Round { whole: Some(label), counter: Some(counter), ..Round::default() };
            return (rounds.count == 1).then(|| (rounds.pull)(&round).ok())?;
        }
        while self.between_rounds() {
            rounds.count += 1;
            if rounds.count > MAX_UNROLLED + 1 {
                refuse("this loop is unrolled, and has too many rounds: loop over a range, or bound it by a constant");
            }
            let round = Round { whole: self.whole.get(), ..Round::known() };
            let outcome = (rounds.pull)(&round);
            self.round.set(round.block.get());
            match outcome {
                Ok(item) => {
                    self.round.set(
                        self.round.get().or_else(|| self.continues.then(|| build(|builder| builder.begin_block()))),
                    );
                    return Some(item);
                }
                Err(Halt::Skip) => {}
                Err(Halt::End) => break,
            }
        }
        None
    }

    /// Returns whether another unrolled round can be reached.
    fn between_rounds(&self) -> bool {
        build(|builder| {
            if !self.is_unrolled.replace(true) {
                self.whole.set(Some(builder.begin_block()));
            }
            if self.round.take().is_some() {
                builder.end_block();
            }
            builder.is_reachable()
        })
    }

    pub fn close_for(self) -> Join<()> {
        let goes_on = build(|builder| {
            if self.is_unrolled.get() {
                builder.end_block()
            } else {
                builder.end_loop()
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

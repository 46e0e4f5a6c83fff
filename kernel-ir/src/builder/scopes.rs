//! Branches, loops and blocks while they are being built, and which values can be seen from where.

use super::{Builder, Facts};
use crate::{Binary, Kind, Label, Location, Op, Statement, Type, Unary, ValueId};

/// Both arms of an `if` are computed, and their results selected, if they hold no more operations than this.
const MAX_SPECULATED: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ScopeId(u32);

impl ScopeId {
    pub const ROOT: Self = Self(0);
    pub const EVERYWHERE: Self = Self(u32::MAX);
}

/// A place in the kernel at which statements can be put later.
#[derive(Clone, Copy, Debug)]
pub struct Hole(ScopeId);

/// A moment in the building of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    scope: ScopeId,
    jumps: u32,
}

/// An `if` whose arms are being built.
pub struct Arms {
    condition: ValueId,
    then: ScopeId,
    then_goes_on: bool,
}

pub(super) struct Scope {
    parent: ScopeId,
    state: State,
    nodes: Vec<Node>,
    is_block: bool,
    repeats: bool,
    broken: bool,
    /// A block that is left from its own last statement needs no jump.
    left_at_end: bool,
    /// The number of the last jump that left it, or went on to its next round.
    last_jump: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    Closed,
    /// Became part of its parent: its values and what it found out both live on.
    Inlined,
    /// An arm that now runs unconditionally: its values live on, but what it assumed does not.
    Speculated,
}

enum Node {
    Statement(Statement),
    Splice(ScopeId),
    /// A statement whose bodies are still these scopes.
    Nested(Statement, ScopeId, Option<ScopeId>),
}

impl Scope {
    pub fn root() -> Self {
        Self::new(ScopeId::ROOT, State::Open)
    }

    fn new(parent: ScopeId, state: State) -> Self {
        Self {
            parent,
            state,
            nodes: vec![],
            is_block: false,
            repeats: false,
            broken: false,
            left_at_end: false,
            last_jump: 0,
        }
    }
}

impl Builder {
    pub(super) fn current(&self) -> ScopeId {
        self.open[self.open.len() - 1]
    }

    fn scope(&self, id: ScopeId) -> &Scope {
        &self.scopes[id.0 as usize]
    }

    fn scope_mut(&mut self, id: ScopeId) -> &mut Scope {
        &mut self.scopes[id.0 as usize]
    }

    /// The open scope that `id` is, or has become part of.
    fn owner(&self, mut id: ScopeId, through_speculation: bool) -> Option<ScopeId> {
        loop {
            match self.scope(id).state {
                State::Open => return Some(id),
                State::Inlined => id = self.scope(id).parent,
                State::Speculated if through_speculation => id = self.scope(id).parent,
                _ => return None,
            }
        }
    }

    pub(super) fn is_visible(&self, scope: ScopeId) -> bool {
        scope == ScopeId::EVERYWHERE || self.owner(scope, true).is_some()
    }

    pub fn in_scope(&self, value: ValueId) -> bool {
        self.is_visible(self.notes[value.index()].home)
    }

    /// Whether what was found out in `scope` is still so.
    pub(super) fn still_holds(&self, scope: ScopeId) -> bool {
        self.owner(scope, false).is_some()
    }

    /// Whether the code from a point in `scope` to here runs at most once for each time that point does.
    pub(super) fn runs_straight_from(&self, scope: ScopeId) -> bool {
        let Some(owner) = self.owner(scope, false) else { return false };
        self.open.iter().rev().take_while(|&&id| id != owner).all(|&id| !self.scope(id).repeats)
    }

    pub(super) fn open_loops(&self) -> Vec<Label> {
        self.open.iter().filter(|&&id| self.scope(id).repeats).map(|id| Label(id.0)).collect()
    }

    pub fn is_in_loop(&self) -> bool {
        !self.runs_straight_from(ScopeId::ROOT)
    }

    /// Whether the code here lies in no branch or loop, and after no jump out of a block that is still open.
    pub fn is_unconditional(&self) -> bool {
        self.open[1..].iter().all(|&id| self.scope(id).is_block && !self.scope(id).broken)
    }

    pub fn point(&self) -> Point {
        Point { scope: self.current(), jumps: self.jumps }
    }

    /// Whether the scope of `point` has not ended.
    pub fn is_still_open(&self, point: Point) -> bool {
        self.still_holds(point.scope)
    }

    /// Whether the code here runs exactly once for each time that `point` does, unless a jump ends its scope.
    pub fn runs_once_from(&self, point: Point) -> bool {
        let Some(owner) = self.owner(point.scope, false) else { return false };
        let mut inner = self.open.iter().rev().take_while(|&&id| id != owner);
        inner.all(|&id| self.scope(id).is_block && !self.scope(id).broken)
    }

    /// Whether a jump since `point` has ended its scope.
    pub fn has_jumped_past(&self, point: Point) -> bool {
        self.owner(point.scope, false).is_none_or(|owner| self.scope(owner).last_jump > point.jumps)
    }

    /// False after a jump, until the construct that it leaves is closed.
    pub fn is_reachable(&self) -> bool {
        self.reachable
    }

    /// Appends a statement that has no body.
    pub fn statement(&mut self, kind: Kind) {
        self.require_in_scope(&kind.operands());
        self.fill(Hole(self.current()), kind);
    }

    pub fn hole(&mut self) -> Hole {
        let id = self.new_scope(State::Inlined);
        self.push(Node::Splice(id));
        Hole(id)
    }

    pub(super) fn fill(&mut self, hole: Hole, kind: Kind) {
        let statement = Statement { kind, location: self.location };
        self.scope_mut(hole.0).nodes.push(Node::Statement(statement));
    }

    fn push(&mut self, node: Node) {
        self.scope_mut(self.current()).nodes.push(node);
    }

    fn push_nested(&mut self, kind: Kind, location: Location, body: ScopeId, otherwise: Option<ScopeId>) {
        self.push(Node::Nested(Statement { kind, location }, body, otherwise));
    }

    fn new_scope(&mut self, state: State) -> ScopeId {
        self.scopes.push(Scope::new(self.current(), state));
        ScopeId(self.scopes.len() as u32 - 1)
    }

    fn enter(&mut self) -> ScopeId {
        let id = self.new_scope(State::Open);
        self.open.push(id);
        self.reachable = true;
        id
    }

    fn leave(&mut self) -> ScopeId {
        let id = self.open.pop().expect("scopes are closed in the order that they were opened");
        self.scope_mut(id).state = State::Closed;
        id
    }

    /// Records that a condition has this value in the rest of the current scope.
    fn assume(&mut self, condition: ValueId, truth: bool) {
        if self.known(condition).is_some() {
            return;
        }
        self.truths.insert(condition, (truth, self.current()));
        match (self.op(condition), truth) {
            (Op::Unary(Unary::Not, a), _) => self.assume(a, !truth),
            (Op::Binary(Binary::And, a, b), true) | (Op::Binary(Binary::Or, a, b), false) => {
                self.assume(a, truth);
                self.assume(b, truth);
            }
            _ => {}
        }
    }

    pub fn begin_then(&mut self, condition: ValueId) -> Arms {
        self.require_in_scope(&[condition]);
        let then = self.enter();
        self.assume(condition, true);
        Arms { condition, then, then_goes_on: true }
    }

    pub fn begin_else(&mut self, arms: &mut Arms) {
        arms.then_goes_on = self.reachable;
        self.leave();
        self.enter();
        self.assume(arms.condition, false);
    }

    /// Returns whether both arms now run unconditionally, so that their values can be selected between.
    pub fn end_if(&mut self, Arms { condition, then, then_goes_on }: Arms) -> bool {
        let otherwise = self.leave();
        let else_goes_on = std::mem::replace(&mut self.reachable, true);
        self.reachable = then_goes_on || else_goes_on;
        if self.speculation_cost(then).saturating_add(self.speculation_cost(otherwise)) <= MAX_SPECULATED {
            for arm in [then, otherwise] {
                self.scope_mut(arm).state = State::Speculated;
                self.push(Node::Splice(arm));
            }
            return true;
        }
        self.push_nested(Kind::If { condition, then: vec![], otherwise: vec![] }, self.location, then, Some(otherwise));
        if then_goes_on != else_goes_on {
            self.assume(condition, then_goes_on);
        }
        false
    }

    fn speculation_cost(&self, scope: ScopeId) -> usize {
        let cost = |node: &Node| match node {
            Node::Splice(inner) => self.speculation_cost(*inner),
            Node::Statement(Statement { kind: Kind::Let(value), .. }) => match self.op(*value) {
                // The condition may be what keeps the divisor from being zero.
                Op::Binary(Binary::Div | Binary::Rem, _, by) if self.known(by).is_none_or(|by| by == 0) => usize::MAX,
                op if op.is_pure() || matches!(op, Op::Read(_)) => 1,
                _ => usize::MAX,
            },
            _ => usize::MAX,
        };
        self.scope(scope).nodes.iter().map(cost).fold(0, usize::saturating_add)
    }

    /// Opens a block that `Break` can leave.
    pub fn begin_block(&mut self) -> Label {
        let id = self.enter();
        self.scope_mut(id).is_block = true;
        Label(id.0)
    }

    pub fn end_block(&mut self) {
        let id = self.leave();
        if self.scope(id).broken {
            self.reachable = true;
            self.push_nested(Kind::Block { label: Label(id.0), body: vec![] }, self.location, id, None);
        } else {
            self.reachable |= self.scope(id).left_at_end;
            self.scope_mut(id).state = State::Inlined;
            self.push(Node::Splice(id));
        }
    }

    pub fn begin_loop(&mut self) -> Label {
        let label = Label(self.scopes.len() as u32);
        self.begin_repeating(Kind::Loop { label, body: vec![] });
        label
    }

    /// The caller sees to it that the counter cannot wrap. Returns the label and the counter.
    pub fn begin_for(&mut self, start: ValueId, end: ValueId, step: ValueId) -> (Label, ValueId) {
        self.require_in_scope(&[start, end, step]);
        let (label, counter) = (Label(self.scopes.len() as u32), ValueId(self.notes.len() as u32));
        self.begin_repeating(Kind::For { label, counter, start, end, step, body: vec![] });
        self.emit(self.ty(start), Op::Counter);
        if self.ty(start) == Type::U32 {
            let zeros = self.facts(start).or(self.facts(step)).zeros;
            self.promise(counter, Facts { zeros, max: self.facts(end).max.saturating_sub(1) });
        }
        let inside = self.binary(Binary::Lt, counter, end);
        self.assume(inside, true);
        (label, counter)
    }

    fn begin_repeating(&mut self, kind: Kind) {
        let body = ScopeId(self.scopes.len() as u32);
        let ends_by_itself = matches!(kind, Kind::For { .. });
        self.push_nested(kind, self.location, body, None);
        self.enter();
        let scope = self.scope_mut(body);
        (scope.repeats, scope.broken) = (true, ends_by_itself);
    }

    pub fn end_loop(&mut self) {
        let id = self.leave();
        self.reachable = self.scope(id).broken;
    }

    /// Appends a `Break`, a `Continue` or a `Return`.
    pub fn jump(&mut self, kind: Kind) {
        self.reachable = false;
        if let Kind::Break(label) = kind {
            let is_current = ScopeId(label.0) == self.current();
            let scope = self.scope_mut(ScopeId(label.0));
            if is_current && !scope.repeats {
                scope.left_at_end = true;
                return;
            }
            scope.broken = true;
        }
        self.jumps += 1;
        let target = if let Kind::Break(label) | Kind::Continue(label) = kind { label.0 } else { 0 };
        for id in self.open.iter().filter(|id| id.0 >= target) {
            self.scopes[id.0 as usize].last_jump = self.jumps;
        }
        self.statement(kind);
    }

    /// The statements of a scope, with its holes and bodies in place.
    pub(super) fn assemble(&mut self, scope: ScopeId) -> Vec<Statement> {
        let mut statements = vec![];
        for node in std::mem::take(&mut self.scope_mut(scope).nodes) {
            match node {
                Node::Statement(statement) => statements.push(statement),
                Node::Splice(inner) => statements.append(&mut self.assemble(inner)),
                Node::Nested(mut statement, first, second) => {
                    for (body, scope) in statement.kind.bodies_mut().zip([first].into_iter().chain(second)) {
                        *body = self.assemble(scope);
                    }
                    statements.push(statement);
                }
            }
        }
        statements
    }
}

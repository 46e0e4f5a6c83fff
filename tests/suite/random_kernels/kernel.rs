//! Builds the kernel of a program. A jump cannot cross a function, so control flow makes the calls that `#[kernel]`
//! would generate for it.

use super::{generator::generate, operations, program::*};
use std::rc::Rc;
use tilewright::{
    expansion::{Block, Branch, Loop, Probe, Steps, assign},
    prelude::*,
};

#[kernel(workgroup_size = threads)]
pub fn random(
    inputs: &[View<Any, 2>],
    outputs: &mut [View<Any, 2>],
    parameters: &[Any],
    #[comptime] threads: usize,
    #[comptime] recipe: (u64, bool),
) {
    comptime! { build(&generate(recipe.0, recipe.1), [inputs, outputs].concat(), parameters) };
}

fn build(program: &Program, mut views: Vec<View<Any, 2>>, parameters: &[Val<Any>]) {
    let Memory { dtype, sizes, .. } = program.memories[SHARED];
    views.push(Shared::zeros_of(dtype, sizes.map(Val::from).into()).typed());
    Tracer { views, parameters, locals: vec![None; program.locals], targets: vec![] }.block(&program.body);
}

enum Target {
    Loop(Rc<Loop<()>>),
    Block(Rc<Block<()>>),
}

struct Tracer<'a> {
    views: Vec<View<Any, 2>>,
    parameters: &'a [Val<Any>],
    locals: Vec<Option<Val<Any>>>,
    targets: Vec<(Label, Target)>,
}

/// Calls `f` with the operands as `Dyn`, which stands for the dtype of the first.
fn dynamic<const N: usize, R>(operands: [Val<Any>; N], f: impl FnOnce([Val<Dyn>; N]) -> R) -> R {
    let each = operands.map(|operand| with_dtype(operand.dtype(), || operand.cast()));
    with_dtype(operands[0].dtype(), || f(each))
}

impl Tracer<'_> {
    /// Returns whether the end can be reached, like the next two.
    fn block(&mut self, statements: &[Statement]) -> bool {
        statements.iter().all(|statement| self.statement(statement))
    }

    fn inside(&mut self, body: &Body, target: Target) -> bool {
        self.targets.push((body.label, target));
        let goes_on = self.block(&body.statements);
        self.targets.pop();
        goes_on
    }

    fn statement(&mut self, statement: &Statement) -> bool {
        let join = match statement {
            Statement::If(condition, then, otherwise) => {
                let branch = Branch::new([self.value(condition).cast()]);
                if branch.enter_then() && self.block(then) {
                    branch.fall_out(());
                }
                if branch.enter_else() && self.block(otherwise) {
                    branch.fall_out(());
                }
                branch.close()
            }
            Statement::For(counter, range, body) => {
                let mut rounds = Sequence::rounds(self.steps(range), range.is_unrolled);
                let repeat = Rc::new(Loop::new(body.continues));
                while let Some(item) = repeat.next(&mut rounds) {
                    self.locals[*counter] = Some(item.cast());
                    self.inside(body, Target::Loop(repeat.clone()));
                }
                Rc::into_inner(repeat).unwrap().close_for()
            }
            Statement::While(condition, body) => {
                let repeat = Rc::new(Loop::open());
                if repeat.go_on_while([self.value(condition).cast()]) {
                    self.inside(body, Target::Loop(repeat.clone()));
                }
                Rc::into_inner(repeat).unwrap().close()
            }
            Statement::Block(body) => {
                let block = Rc::new(Block::new());
                if self.inside(body, Target::Block(block.clone())) {
                    block.fall_out(());
                }
                Rc::into_inner(block).unwrap().close()
            }
            Statement::Break(label) | Statement::Continue(label) => {
                match (&self.targets.iter().find(|(known, _)| known == label).unwrap().1, statement) {
                    (Target::Loop(repeat), Statement::Continue(_)) => repeat.next_round(),
                    (Target::Loop(repeat), _) => repeat.leave([()]),
                    (Target::Block(block), _) => block.leave([()]),
                }
                return false;
            }
            Statement::Return => {
                Block::kernel().leave([()]);
                return false;
            }
            _ => {
                self.step(statement);
                return true;
            }
        };
        Probe(join).finish().is_some()
    }

    fn steps(&self, range: &Range) -> Steps<Dyn> {
        let steps = dynamic(self.values(&range.bounds), |bounds| Dyn::integer_range(bounds, range.is_closed));
        range.adaptors.iter().fold(steps, |steps, adaptor| match adaptor {
            Adaptor::StepBy(by) => steps.step_by(self.value(by).cast()),
            Adaptor::Rev => steps.rev(),
        })
    }

    fn step(&mut self, statement: &Statement) {
        match statement {
            Statement::Let(local, value) => self.locals[*local] = Some(Probe(self.value(value)).bind("fixed")),
            Statement::LetMut(local, value) => self.locals[*local] = Some(Probe(self.value(value)).declare("changing")),
            Statement::Assign(local, value) => assign(&mut self.locals[*local].unwrap(), self.value(value)),
            Statement::SetElement(place, value) => {
                let (value, index) = (self.value(value), self.index(place));
                operations::set_element(&mut self.views[place.memory], index, value);
            }
            Statement::Store(place, values) => {
                let (index, values) = (self.index(place), Vector::from_iter(values.iter().map(|v| self.value(v))));
                self.views[place.memory].store(index, values);
            }
            Statement::Atomic(op, place, operands, result) => {
                let (view, index) = (&self.views[place.memory], self.index(place));
                let change = |[a, b]: [_; 2]| operations::atomic(*op, &mut view.typed(), index, a, b).cast();
                self.locals[*result] = Some(dynamic(self.values(operands), change));
            }
            Statement::Barrier => barrier(),
            _ => unreachable!("`statement` builds {statement:?}"),
        }
    }

    fn index(&self, place: &Place) -> [Val<usize>; 2] {
        self.values(&place.index).map(Val::cast)
    }

    fn values<const N: usize>(&self, expressions: &[Expr; N]) -> [Val<Any>; N] {
        expressions.each_ref().map(|expression| self.value(expression))
    }

    fn value(&self, expression: &Expr) -> Val<Any> {
        match expression {
            Expr::Constant(number) => Val::from_literal(number.literal(), number.dtype),
            Expr::Parameter(position) => self.parameters[*position],
            Expr::LocalId => local_id().cast(),
            Expr::GlobalId => global_id().cast(),
            Expr::WorkgroupId => workgroup_id(0.into()).cast(),
            Expr::Size(memory, axis) => self.views[*memory].size((*axis).into()).cast(),
            Expr::Local(local) => Probe(self.locals[*local].unwrap()).snapshot(),
            Expr::Element(place) => operations::element(&self.views[place.memory], self.index(place)),
            Expr::Load(place, count, lane) => {
                self.views[place.memory].load(self.index(place), (*count).into()).to_vec()[*lane]
            }
            Expr::Cast(dtype, value) => self.value(value).cast_to(*dtype),
            Expr::Unary(op, value) => dynamic([self.value(value)], |[a]| operations::unary(*op, a)),
            Expr::Binary(op, operands) => dynamic(self.values(operands), |[a, b]| operations::binary(*op, a, b)),
            Expr::Ternary(Ternary::If, operands) => {
                let [condition, then, otherwise] = &**operands;
                operations::choose(self.value(condition).cast(), || self.value(then), || self.value(otherwise))
            }
            Expr::Ternary(op, operands) => dynamic(self.values(operands), |[a, b, c]| match op {
                Ternary::MulAdd => a.mul_add(b, c).cast(),
                Ternary::Clamp => a.clamp(b, c).cast(),
                _ => select(a.cast(), b, c).cast(),
            }),
            Expr::FirstOf(exits, last) => operations::first_of(
                exits.len().into(),
                |exit| self.value(&exits[exit.constant()][0]).cast(),
                |exit| self.value(exits.get(exit.constant()).map_or(last, |[_, value]| value)),
            ),
        }
    }
}

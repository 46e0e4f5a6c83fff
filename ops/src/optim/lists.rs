//! What the fused optimizers share: lists with a tensor for each parameter, and the arguments of a gradient scaler.

use crate::{
    Operand,
    engines::{
        formula::Scalarwise,
        map::{Source, many, refuse_self_overlap},
    },
    promotion::floating,
};
use tilewright_runtime::{Error, Result, prelude::*};

/// One parameter's step, on one element.
pub(super) trait Rule: Clone + std::hash::Hash + Eq + Send + Sync + 'static {
    /// From the parameter and its states to their new values. `rest` has its count, if any, and then the numbers.
    fn update(&self, state: Vector<Dyn>, grad: Val<Dyn>, rest: Vector<Dyn>) -> Vector<Dyn>;
}

pub(super) struct Lists<'a> {
    pub params: &'a [Tensor],
    pub grads: &'a [Tensor],
    /// Each with the name of its parameter.
    pub states: &'a [(&'static str, &'a [Tensor])],
    /// For each parameter, how many steps it has taken.
    pub counts: Option<&'a [Tensor]>,
    pub maximize: bool,
    /// The gradients are divided by this, in place.
    pub grad_scale: Option<&'a Tensor>,
    /// Unless this is 0, nothing changes.
    pub found_inf: Option<&'a Tensor>,
}

/// Takes the parameter, its states, the gradient, the rule's own arguments, and then the scale and `found_inf` if it has those.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Scaled<R> {
    rule: R,
    compute: DType,
    /// The parameter among them.
    states: usize,
    maximize: bool,
    has_scale: bool,
    may_skip: bool,
}

impl<R: Rule> Scalarwise for Scaled<R> {
    fn apply(&self, arguments: Vector<Any>) -> Vector<Any> {
        with_dtype(self.compute, || {
            let mut rest = arguments.cast::<Dyn>().to_vec();
            let (found_inf, scale) = (rest.pop_if(|_| self.may_skip), rest.pop_if(|_| self.has_scale));
            let (state, scaled) = (Vector::from(&rest[..self.states]), rest[self.states]);
            let grad = scale.map_or(scaled, |scale| scaled / scale);
            let new = self.rule.update(state, if self.maximize { -grad } else { grad }, rest[self.states + 1..].into());
            let (old, new) = (state.concat(scale.map(|_| scaled)), new.concat(scale.map(|_| grad)));
            found_inf.map_or(new, |found_inf| select(found_inf.cast::<bool>(), old, new)).cast()
        })
    }
}

pub(super) fn one_number(name: &str, tensor: &Tensor) -> Result<Tensor> {
    if tensor.len() != 1 {
        return Err(Error::invalid(name, format!("has sizes {:?}, but must have one element", tensor.sizes())));
    }
    tensor.view(&[])
}

impl Lists<'_> {
    fn check(&self) -> Result<()> {
        let like_params =
            || [("input", self.params), ("grads", self.grads)].into_iter().chain(self.states.iter().copied());
        let mut all = like_params().chain(self.counts.map(|counts| ("state_steps", counts)));
        if let Some((name, list)) = all.find(|(_, list)| list.len() != self.params.len()) {
            return Err(Error::invalid(
                name,
                format!("has {} tensors, for {} parameters", list.len(), self.params.len()),
            ));
        }
        for (name, list) in like_params() {
            for (item, (tensor, param)) in list.iter().zip(self.params).enumerate() {
                floating(name, tensor)?;
                refuse_self_overlap(tensor)
                    .or_else(|error| if name == "grads" { Ok(()) } else { Err(error.for_argument(name)) })?;
                if tensor.sizes() != param.sizes() {
                    let cause = format!(
                        "item {item} has sizes {:?}, but its parameter has {:?}",
                        tensor.sizes(),
                        param.sizes()
                    );
                    return Err(Error::invalid(name, cause));
                }
            }
        }
        Ok(())
    }

    /// Changes the tensors, and gives none. The rule's numbers are `lr` and then `numbers`.
    pub fn step(&self, rule: impl Rule, lr: Operand<'_>, numbers: &[f64]) -> Result<Vec<Tensor>> {
        self.check()?;
        let counts = self.counts.unwrap_or_default().iter().map(|count| one_number("state_steps", count));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        let rate = if let Operand::Tensor(lr) = lr { Some(one_number("lr", lr)?) } else { None };
        let scale = self.grad_scale.map(|scale| one_number("grad_scale", scale)).transpose()?;
        let found_inf = self.found_inf.map(|found| one_number("found_inf", found)).transpose()?;
        for compute in [DType::F32, DType::F64] {
            let set = |at: usize| {
                let state = || [&self.params[at]].into_iter().chain(self.states.iter().map(move |(_, list)| &list[at]));
                many::Set {
                    inputs: state().chain([&self.grads[at]]).chain(counts.get(at)).collect(),
                    outputs: state().chain(scale.as_ref().map(|_| &self.grads[at])).collect(),
                }
            };
            let sets = (0..self.params.len()).filter(|&at| self.params[at].dtype().wide() == compute).map(set);
            let lr = match lr {
                Operand::Number(lr) => Some(Source::Number(lr, compute)),
                Operand::Tensor(_) => rate.as_ref().map(Source::Tensor),
            };
            let numbers = numbers.iter().map(|&number| Source::Number(number.into(), compute));
            let shared = lr.into_iter().chain(numbers).chain(scale.iter().chain(&found_inf).map(Source::Tensor));
            let (states, has_scale, may_skip) = (1 + self.states.len(), scale.is_some(), found_inf.is_some());
            let body = Scaled { rule: rule.clone(), compute, states, maximize: self.maximize, has_scale, may_skip };
            many::run(body, &Vec::from_iter(sets), &Vec::from_iter(shared))?;
        }
        Ok(Vec::new())
    }
}

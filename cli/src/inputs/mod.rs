//! Gives a case's tensors their values.

mod domain;
#[cfg(test)]
mod other_gpus;
mod size;
#[cfg(test)]
mod tests;
mod values;

use crate::case::{Argument, Case, InputSpec};
use domain::Domain;
use tilewright::ops::Value;
use tilewright::{Device, Result, Tensor};

/// A case's arguments, on the device.
pub struct Inputs<'a> {
    pub args: Vec<Value>,
    pub kwargs: Vec<(&'a str, Value)>,
}

pub fn make<'a>(device: &Device, op: &str, case: &'a Case) -> Result<Inputs<'a>> {
    size::check(device, op, case)?;
    Maker { device, made: 0, has_values: true }.inputs(op, case)
}

struct Maker<'a> {
    device: &'a Device,
    /// The tensors so far, which is the seed of one that has none.
    made: u64,
    /// A placeholder has none.
    has_values: bool,
}

impl Maker<'_> {
    fn inputs<'a>(mut self, op: &str, case: &'a Case) -> Result<Inputs<'a>> {
        let args = case.args.iter().enumerate();
        let args = args.map(|(position, arg)| self.value(arg, 0, &|item| Domain::of(op, case, position, item)));
        let args = args.collect::<Result<_>>()?;
        let kwargs = case.kwargs.iter().map(|(name, arg)| Ok((name.as_str(), self.value(arg, 0, &|_| Domain::Any)?)));
        Ok(Inputs { args, kwargs: kwargs.collect::<Result<_>>()? })
    }

    /// `item` is the argument's place in its list.
    fn value(&mut self, argument: &Argument, item: usize, domain: &dyn Fn(usize) -> Domain) -> Result<Value> {
        Ok(match argument {
            Argument::None => Value::None,
            Argument::Number(number) => Value::Number(*number),
            Argument::Mode(value) => Value::clone(value),
            Argument::Tensor(spec) => self.tensor(spec, &domain(item))?.into(),
            Argument::List(items) => {
                let items = items.iter().enumerate().map(|(item, argument)| self.value(argument, item, domain));
                Value::List(items.collect::<Result<_>>()?)
            }
        })
    }

    fn tensor(&mut self, spec: &InputSpec, domain: &Domain) -> Result<Tensor> {
        self.made += 1;
        let storage = if self.has_values {
            let bytes = values::storage(spec, domain, spec.seed.unwrap_or(self.made));
            Tensor::from_bytes(self.device, &bytes, spec.dtype())?
        } else {
            Tensor::empty(self.device, &[spec.span()], spec.dtype())?
        };
        storage.as_strided(spec.sizes(), spec.strides(), 0)
    }
}

//! Replays a call that comes again with other tensors of the same layouts, so that it is not decoded and planned again.

#[cfg(test)]
mod tests;

use super::{Operator, Value};
use crate::form::{Form, Tensors, gather, hash_all, hash_value, tensors_in};
use std::hash::{Hash, Hasher};
use tilewright_runtime::{Device, Result, Tensor, capture::replay_recurring};

/// Its hash leaves out the tensors' layouts, which the runtime adds.
pub(super) struct Call<'a> {
    pub operator: &'a Operator,
    pub args: &'a [Value],
    pub kwargs: &'a [(&'a str, Value)],
}

impl Call<'_> {
    /// None if there is no plan for this call, and nothing has run.
    pub fn replay(&self, device: &Device) -> Option<Result<Value>> {
        let mut tensors = Tensors::new();
        let keywords = self.kwargs.iter().map(|(_, value)| value);
        self.args.iter().chain(keywords).try_for_each(|value| gather(value, &mut tensors))?;
        let finish = |outputs: Vec<Tensor>, form: &Form| form.filled(&mut outputs.into_iter());
        replay_recurring(device, self, &tensors, |placeholders| self.run_on(device, placeholders), finish)
    }

    fn run_on(&self, device: &Device, tensors: &[&Tensor]) -> Option<(Vec<Tensor>, Form)> {
        let (mut args, mut kwargs) = (self.args.to_vec(), self.kwargs.to_vec());
        let values = args.iter_mut().chain(kwargs.iter_mut().map(|(_, value)| value));
        values.flat_map(tensors_in).zip(tensors).for_each(|(own, &other)| *own = other.clone());
        let mut result = self.operator.run_plainly(device, &args, &kwargs).ok()?;
        let form = Form::of(&result)?;
        Some((tensors_in(&mut result).into_iter().map(|tensor| tensor.clone()).collect(), form))
    }
}

impl Hash for Call<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.operator.name(), crate::promotion::default_float(), crate::create::ranges_count_fractions()).hash(state);
        hash_all(self.args, state);
        for (keyword, value) in self.kwargs {
            keyword.hash(state);
            hash_value(value, state);
        }
    }
}

//! Runs one case, and checks all that it did.

use super::{
    Checked,
    compare::{check_values, positions, span_bytes},
    file::{Case, Dense, Expected, Outcome, Values},
    inputs::{Inputs, Placement},
};
use safetensors::SafeTensors;
use tilewright::{
    Device, Error, ErrorKind, Tensor,
    ops::{self, Value},
};

pub struct Run<'a> {
    pub device: &'a Device,
    pub arrays: &'a SafeTensors<'a>,
    pub case: &'a Case,
    pub placement: Placement,
}

impl Run<'_> {
    /// A call that comes again is captured and replayed.
    pub fn check_twice(&self) -> Checked {
        self.check()?;
        self.check().map_err(|error| format!("when replayed: {error}").into())
    }

    pub fn check(&self) -> Checked {
        let Self { device, case, .. } = *self;
        let inputs = Inputs::new(device, case, self.arrays, self.placement)?;
        let args: Vec<_> = case.args.iter().map(|argument| inputs.value(argument)).collect();
        let kwargs: Vec<_> = case.kwargs.iter().map(|(name, value)| (name.as_str(), inputs.value(value))).collect();
        let operator = ops::find(&case.op)?;
        let called = operator.call(device, &args, &kwargs);
        let outcome = device.synchronize().and(called);
        match (&case.outcome, outcome) {
            (Outcome::Returns { results, changed }, outcome) => {
                self.check_results(&inputs, &flatten(outcome?), results)?;
                self.check_arguments(&inputs, changed)
            }
            (_, Ok(_)) => Err("the call must be an error".into()),
            (Outcome::Invalid(argument), Err(error)) => {
                check_error(&error, &[ErrorKind::InvalidArgument, ErrorKind::Unsupported, ErrorKind::Fault], argument)
            }
            (Outcome::Unsupported(argument), Err(error)) => check_error(&error, &[ErrorKind::Unsupported], argument),
        }
    }

    fn check_results(&self, inputs: &Inputs, got: &[Value], want: &[Expected]) -> Checked {
        require!(got.len() == want.len(), "there are {} results, but PyTorch has {}", got.len(), want.len());
        for (position, (got, want)) in got.iter().zip(want).enumerate() {
            self.check_result(inputs, got, want).map_err(|error| format!("result {position}: {error}"))?;
        }
        Ok(())
    }

    fn check_result(&self, inputs: &Inputs, got: &Value, want: &Expected) -> Checked {
        match (got, want) {
            (_, Expected::Anything) => Ok(()),
            (Value::Number(got), Expected::Number(want)) => {
                let want = inputs.value(want);
                require!(matches!(want, Value::Number(want) if want == *got), "is {got:?}, but PyTorch's is {want:?}");
                Ok(())
            }
            (Value::Tensor(got), Expected::Dense(want)) => self.check_dense(inputs, got, want),
            (Value::Sparse(got), Expected::Sparse(sizes, indices, values)) => {
                require!(got.sizes() == sizes, "has sizes {:?}, but PyTorch's has {sizes:?}", got.sizes());
                self.check_result(inputs, &got.indices().into(), indices)?;
                self.check_result(inputs, &got.values().into(), values)
            }
            _ => Err(format!("is {got:?}").into()),
        }
    }

    fn check_dense(&self, inputs: &Inputs, got: &Tensor, want: &Dense) -> Checked {
        let (ours, theirs) = ((got.dtype(), got.sizes()), (want.dtype.0, &want.sizes[..]));
        require!(ours == theirs, "is {ours:?}, but PyTorch's is {theirs:?}");
        if got.is_empty() {
            return Ok(());
        }
        let storage = inputs.storages.iter().position(|(storage, _)| storage.shares_storage(got));
        let ours = storage.map(|storage| (storage, got.offset()));
        let theirs = want.view_of.map(|(storage, offset)| (storage, self.placement.position(offset)));
        require!(ours == theirs, "is a view of (storage, offset) {ours:?}, but PyTorch's of {theirs:?}");
        if storage.is_some() || self.case.same_strides && self.placement.spread == 1 {
            let agrees = |axis| got.size(axis) == 1 || got.stride(axis) == want.strides[axis] * self.placement.spread;
            require!((0..got.rank()).all(agrees), "has strides {:?}, but PyTorch's {:?}", got.strides(), want.strides);
        }
        self.check_values(got, &want.values)
    }

    fn check_values(&self, got: &Tensor, want: &Option<Values>) -> Checked {
        want.iter().try_for_each(|want| check_values(got, want, self.arrays, self.case.slack.unwrap_or(1.0)))
    }

    /// All else in the storages, gaps included, must keep its bits.
    fn check_arguments(&self, inputs: &Inputs, changed: &[(usize, Option<Values>)]) -> Checked {
        for (position, want) in changed {
            let checked = self.check_values(&inputs.tensors[*position], want);
            checked.map_err(|error| format!("tensor {position} after the call: {error}"))?;
        }
        for (number, (storage, before)) in inputs.storages.iter().enumerate() {
            let (mut after, size) = (span_bytes(storage)?, storage.dtype().size());
            let written = changed.iter().map(|(position, _)| &inputs.tensors[*position]);
            for tensor in written.filter(|tensor| tensor.shares_storage(storage)) {
                for start in positions(tensor).into_iter().map(|position| (tensor.offset() + position) * size) {
                    after[start..start + size].copy_from_slice(&before[start..start + size]);
                }
            }
            require!(after == *before, "storage {number} has changed where PyTorch leaves it alone");
        }
        Ok(())
    }
}

fn flatten(value: Value) -> Vec<Value> {
    if let Value::List(items) = value { items.into_iter().flat_map(flatten).collect() } else { vec![value] }
}

fn check_error(error: &Error, kinds: &[ErrorKind], argument: &Option<String>) -> Checked {
    require!(kinds.contains(&error.kind()), "the error is of kind {:?}: {error}", error.kind());
    require!(argument.is_none() || error.argument() == argument.as_deref(), "{argument:?} is not named by: {error}");
    Ok(())
}

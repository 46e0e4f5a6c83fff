//! Matches a call's arguments to an operator's parameters.

use super::{Decode, Parameter, Value};
use tilewright_runtime::{Device, Error, ErrorKind, Result};

/// These say where PyTorch keeps a tensor and how it moves it, which a device decides here.
const IGNORED_KEYWORDS: [&str; 3] = ["device", "pin_memory", "non_blocking"];

/// A call in which each argument has a parameter of its own.
#[doc(hidden)]
pub struct Arguments<'a> {
    parameters: &'static [Parameter],
    device: &'a Device,
    positional: &'a [Value],
    keywords: &'a [(&'a str, Value)],
}

impl<'a> Arguments<'a> {
    pub(super) fn bind(
        parameters: &'static [Parameter],
        device: &'a Device,
        positional: &'a [Value],
        keywords: &'a [(&'a str, Value)],
    ) -> Result<Self> {
        if positional.len() > parameters.len() {
            let cause = format!("takes at most ({}), but got {} arguments", names(parameters), positional.len());
            return Err(Error::new(ErrorKind::InvalidArgument, cause));
        }
        for (seen, (keyword, _)) in keywords.iter().enumerate() {
            let Some(position) = parameters.iter().position(|parameter| parameter.answers_to(keyword)) else {
                if IGNORED_KEYWORDS.contains(keyword) {
                    continue;
                }
                return Err(Error::invalid(keyword, format!("is not one of the parameters ({})", names(parameters))));
            };
            let repeats = |(earlier, _): &(&str, Value)| parameters[position].answers_to(earlier);
            if position < positional.len() || keywords[..seen].iter().any(repeats) {
                return Err(Error::invalid(keyword, "is given twice"));
            }
        }
        Ok(Self { parameters, device, positional, keywords })
    }

    /// The argument for the parameter at `position`, if the call has one.
    pub fn decode<'b, T: Decode<'b>>(&'b self, position: usize) -> Result<Option<T::Held>> {
        let parameter = &self.parameters[position];
        T::decode_for(parameter, self.device, self.value(position)?)
            .map_err(|error| error.for_argument(parameter.name()))
    }

    pub fn missing(&self, position: usize) -> Error {
        Error::invalid(self.parameters[position].name(), "is missing")
    }

    pub(crate) fn device(&self) -> &'a Device {
        self.device
    }

    /// The arguments that the call has, in the order of their parameters.
    pub(crate) fn by_keyword(&self) -> Result<Vec<(&'static str, &'a Value)>> {
        let named = |(position, parameter): (usize, &Parameter)| {
            Some(self.value(position).transpose()?.map(|value| (parameter.name(), value)))
        };
        self.parameters.iter().enumerate().filter_map(named).collect()
    }

    fn value(&self, position: usize) -> Result<Option<&'a Value>> {
        let parameter = &self.parameters[position];
        let by_keyword = || self.keywords.iter().find(|(keyword, _)| parameter.answers_to(keyword)).map(|(_, v)| v);
        let value = self.positional.get(position).or_else(by_keyword);
        // No parameter takes a list of lists, so one level is all that can reach an operator.
        let items = match value {
            Some(Value::List(items)) => items,
            other => other.map_or(&[][..], std::slice::from_ref),
        };
        if items.iter().any(|item| matches!(item, Value::Tensor(tensor) if tensor.device() != self.device)) {
            return Err(Error::invalid(parameter.name(), "is a tensor of another device"));
        }
        Ok(value)
    }
}

fn names(parameters: &[Parameter]) -> String {
    parameters.iter().map(Parameter::name).collect::<Vec<_>>().join(", ")
}

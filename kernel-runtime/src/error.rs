//! The one error type.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument has the wrong type, shape or value.
    InvalidArgument,
    /// The call makes sense, but tilewright or this device cannot do it.
    Unsupported,
    /// A kernel cannot be specialised or compiled. The message gives the Rust line where there is one.
    Kernel,
    /// A running kernel reported a fault, such as an index out of range, or the checker found one.
    Fault,
    /// The device has no memory left.
    OutOfMemory,
    /// There is no such device, or it has failed.
    Device,
    /// A wait was given up: see [`Device::interrupt_waits_when`](crate::Device::interrupt_waits_when).
    Interrupted,
}

/// Bad input or a fault of the device, with the operator and the argument that it concerns.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    operator: Option<String>,
    /// The operator is an earlier one, whose kernel faulted, and not the one that was called.
    is_from_earlier: bool,
    argument: Option<String>,
    is_too_large: bool,
    is_past_a_limit: bool,
    needs_real_values: bool,
    cause: String,
}

impl Error {
    /// An error that concerns no one argument.
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        let is_too_large = kind == ErrorKind::OutOfMemory;
        let cause = cause.into();
        Self(Box::new(Details {
            kind,
            operator: None,
            is_from_earlier: false,
            argument: None,
            is_too_large,
            is_past_a_limit: false,
            needs_real_values: false,
            cause,
        }))
    }

    /// An [`ErrorKind::InvalidArgument`].
    pub fn invalid(argument: &str, cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, cause).for_argument(argument)
    }

    /// An [`ErrorKind::Unsupported`].
    pub fn unsupported(argument: &str, cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, cause).for_argument(argument)
    }

    /// Names the argument, in place of any that was named before.
    #[must_use]
    pub fn for_argument(mut self, argument: &str) -> Self {
        if !self.0.is_from_earlier {
            self.0.argument = Some(argument.into());
        }
        self
    }

    /// Names the operator or kernel, in place of any that was named before.
    ///
    /// A fault that a read came upon keeps the name of the operator that caused it.
    #[must_use]
    pub fn in_operator(mut self, operator: &str) -> Self {
        if !self.0.is_from_earlier {
            self.0.operator = Some(operator.into());
        }
        self
    }

    /// Names for good the operator whose kernel faulted.
    pub(crate) fn caused_by(mut self, operator: &str) -> Self {
        (self.0.operator, self.0.is_from_earlier) = (Some(operator.into()), true);
        self
    }

    /// Marks the refusal of a tensor that is past a limit on its size.
    pub(crate) fn too_large(mut self) -> Self {
        self.0.is_too_large = true;
        self.past_a_limit()
    }

    /// Marks the refusal of work that is past a stated limit, of the device or of an operator.
    #[must_use]
    pub fn past_a_limit(mut self) -> Self {
        self.0.is_past_a_limit = true;
        self
    }

    /// Whether the work was refused for a stated limit, such as that on the bytes of a binding.
    pub fn is_past_a_limit(&self) -> bool {
        self.0.is_past_a_limit
    }

    pub(crate) fn for_want_of_values(mut self) -> Self {
        self.0.needs_real_values = true;
        self
    }

    /// Whether the work was refused only because its thread is [capturing](crate::capture::Capture) or exporting.
    pub fn needs_real_values(&self) -> bool {
        self.0.needs_real_values
    }

    /// Whether a tensor was too large, for the memory that is left or for any: smaller work may succeed.
    pub fn is_too_large(&self) -> bool {
        self.0.is_too_large
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The operator or kernel that was called.
    pub fn operator(&self) -> Option<&str> {
        self.0.operator.as_deref()
    }

    /// The argument at fault.
    pub fn argument(&self) -> Option<&str> {
        self.0.argument.as_deref()
    }

    /// The cause, in words.
    pub fn reason(&self) -> &str {
        &self.0.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(operator) = self.operator() {
            write!(f, "{operator}: ")?;
        }
        if let Some(argument) = self.argument() {
            write!(f, "argument `{argument}`: ")?;
        }
        f.write_str(self.reason())
    }
}

/// The message, since this is what `unwrap` prints, and an error that leaves `main`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

//! What an engine computes from the elements that it loads.

use std::hash::{Hash, Hasher};
use std::panic::RefUnwindSafe;
use tilewright_runtime::{OperatorScope, prelude::*};

/// GPU code from some scalars to others. A kernel is specialised on it, so it is also plain data.
pub(crate) trait Scalarwise: Clone + Hash + Eq + Send + Sync + 'static {
    fn apply(&self, arguments: Vector<Any>) -> Vector<Any>;

    /// This as a part of a fused kernel, if it can be one.
    fn fusable(&self) -> Option<Function> {
        None
    }

    /// Whether this does the work of several operators.
    fn is_fused(&self) -> bool {
        false
    }
}

/// A formula with any number of results.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    One(Formula),
    Several(Formulas),
    Imported(Imported),
}

impl Function {
    pub fn apply(&self, arguments: Vector<Any>) -> Vector<Any> {
        match self {
            Self::One(formula) => formula.apply(arguments),
            Self::Several(formulas) => formulas.apply(arguments),
            Self::Imported(imported) => imported.from.apply(imported.number, arguments),
        }
    }

    pub fn compute(&self) -> DType {
        match self {
            Self::One(Formula { compute, .. }) | Self::Several(Formula { compute, .. }) => *compute,
            Self::Imported(imported) => imported.compute,
        }
    }
}

impl Scalarwise for Function {
    fn apply(&self, arguments: Vector<Any>) -> Vector<Any> {
        Self::apply(self, arguments)
    }

    fn fusable(&self) -> Option<Function> {
        Some(*self)
    }
}

/// Another library's formulas, by number. Without `RefUnwindSafe`, kernels would take any fused body for changeable.
pub(crate) trait ImportedFormulas: Sync + RefUnwindSafe {
    fn apply(&self, number: usize, arguments: Vector<Any>) -> Vector<Any>;
}

/// One of those.
#[derive(Clone, Copy)]
pub(crate) struct Imported {
    pub from: &'static dyn ImportedFormulas,
    pub number: usize,
    pub compute: DType,
}

impl Imported {
    fn key(&self) -> (usize, usize) {
        (std::ptr::from_ref(self.from).addr(), self.number)
    }
}

impl PartialEq for Imported {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Imported {}

impl Hash for Imported {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// One operator's expression, made by `formula!`, and the dtype that it computes in.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Formula<R = Val<Any>> {
    function: fn(Vector<Any>) -> R,
    compute: DType,
    /// The operator that made it, for a fault in a fused kernel to name.
    operator: Option<&'static str>,
}

/// An expression with several results, made by `formulas!`.
pub(crate) type Formulas = Formula<Vector<Any>>;

impl<R> Formula<R> {
    pub fn new(function: fn(Vector<Any>) -> R, compute: DType) -> Self {
        Self { function, compute, operator: OperatorScope::current() }
    }

    pub fn compute(&self) -> DType {
        self.compute
    }

    pub fn evaluate(&self, arguments: Vector<Any>) -> R {
        let _scope = self.operator.map(OperatorScope::enter);
        with_dtype(self.compute, || (self.function)(arguments))
    }

    /// One function may have two addresses, which costs a second specialisation at worst.
    fn key(&self) -> (usize, DType) {
        (self.function as usize, self.compute)
    }
}

impl Scalarwise for Formula {
    fn apply(&self, arguments: Vector<Any>) -> Vector<Any> {
        [self.evaluate(arguments)].into()
    }

    fn fusable(&self) -> Option<Function> {
        Some(Function::One(*self))
    }
}

impl Scalarwise for Formulas {
    fn apply(&self, arguments: Vector<Any>) -> Vector<Any> {
        self.evaluate(arguments)
    }

    fn fusable(&self) -> Option<Function> {
        Some(Function::Several(*self))
    }
}

impl<R> PartialEq for Formula<R> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl<R> Eq for Formula<R> {}

impl<R> Hash for Formula<R> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// `formula!(compute, |a, b| a + b)` is a [`Formula`]. Each argument is cast to its stated type, or else to `Dyn`, which
/// stands for `compute`.
#[doc(hidden)]
#[macro_export]
macro_rules! formula {
    (@giving $result:ty, $compute:expr, |$($argument:ident $(: $ty:ty)?),*| $body:expr) => {{
        #[allow(unused_imports)]
        use $crate::__private::prelude::*;

        #[device]
        fn formula(arguments: Vector<Any>) -> $result {
            let mut rest = comptime! { arguments.into_iter() };
            $(let $argument = comptime! { rest.next().expect("an engine passes each argument").cast::<$crate::formula!(@type $($ty)?)>() };)*
            $body
        }
        $crate::__private::Formula::new(formula, $compute)
    }};
    (@type) => { Dyn };
    (@type $ty:ty) => { $ty };
    ($compute:expr, |$($argument:ident $(: $ty:ty)?),*| $body:expr) => {
        $crate::formula!(@giving Any, $compute, |$($argument $(: $ty)?),*| ($body) as Any)
    };
}

/// As `formula!`, for [`Formulas`]: the expression gives an array.
macro_rules! formulas {
    ($compute:expr, |$($argument:ident $(: $ty:ty)?),*| $body:expr) => {
        formula!(@giving Vector<Any>, $compute, |$($argument $(: $ty)?),*| Vector::from($body).cast::<Any>())
    };
}

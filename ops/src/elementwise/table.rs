//! The macros that declare elementwise operators.

/// Like [`ops!`](crate::ops), but each body gives a [`step!`](crate::step), and the result is always a tensor. Such an
/// operator broadcasts and promotes as PyTorch's do, and fuses in graphs.
///
/// Names after a comma are those of the in-place form, whose function ends in `_` and writes to the first parameter.
///
/// ```
/// use tilewright_ops::{elementwise, step};
/// # use tilewright_runtime::{Device, Tensor};
///
/// elementwise! {
///     /// A smooth `relu`.
///     "mine.squareplus.default", "mine.squareplus_.default" =>
///     fn squareplus(input: &Tensor, b: Literal = 4) {
///         step!(Common, FLOATS, |input, b| 0.5 * (input + (input * input + b).sqrt()))
///     }
/// }
///
/// # fn main() -> tilewright_runtime::Result<()> {
/// let x = Tensor::from_slice(&Device::new()?, &[0.0_f32], &[1])?;
/// assert!((squareplus(&x)?.to_vec::<f32>()?[0] - 1.0).abs() < 1e-6);
/// # Ok(())
/// # }
/// ```
#[macro_export]
macro_rules! elementwise {
    ($(
        $(#[doc = $doc:literal])+
        $($name:literal)|+ $(, $($in_place:literal)|+)? =>
        fn $function:ident($($parameters:tt)*) $body:block
    )*) => {
        mod steps {
            #[allow(unused_imports)]
            use super::*;

            $($crate::__read_parameters! { __step_function { $function $body } [] [] $($parameters)* })*
        }

        $crate::__with_in_place_forms! { $({ [$($doc)+] [$($name)+] [$($($in_place)+)?] $function ($($parameters)*) })* }
    };
}

/// The one function behind both forms of an operator.
#[doc(hidden)]
#[macro_export]
macro_rules! __step_function {
    ({ $function:ident $body:block } $life:tt [$({ $p:ident, $about:expr, $ty:ty, $public:ty; $default:tt })*]) => {
        pub(super) fn $function(
            out: Option<&$crate::__private::Tensor>,
            $($p: $ty),*
        ) -> $crate::__private::Result<$crate::__private::Tensor> {
            $crate::__private::Step::run($body, out)
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __call_step {
    ({ $function:ident $out:expr } $life:tt [$({ $p:ident, $about:expr, $ty:ty, $public:ty; $default:tt })*]) => {
        steps::$function($out, $($p.into()),*)
    };
}

/// Gives each operator's documentation and signature a second use, for its in-place form.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_in_place_forms {
    ($({
        $docs:tt $names:tt [$($in_place:literal $($alias:literal)*)?] $function:ident $parameters:tt
    })*) => {
        $crate::__with_in_place_forms! {
            @pair $({ $docs $names $function $parameters [$($in_place [$($alias)*])?] $parameters })*
        }
    };
    (@pair $({
        $docs:tt $names:tt $function:ident $parameters:tt [$($in_place:literal $aliases:tt)?]
        ($first:ident: $(&Tensor)? $(Operand<'_>)? $(, $($rest:tt)*)?)
    })*) => {
        $crate::__with_in_place_forms! {
            @group $({ $docs $names $function $parameters [$($in_place $aliases)?] $first [$($($rest)*)?] })*
        }
    };
    (@group $({
        $docs:tt $names:tt $function:ident $parameters:tt [$($in_place:literal $aliases:tt)?] $first:ident $rest:tt
    })*) => {
        $crate::__with_in_place_forms! {
            @write $({ $docs $names $function $parameters } [$($in_place $aliases $function $first $rest)?])*
        }
    };
    (@write $(
        { [$($doc:literal)+] [$($name:literal)+] $function:ident ($($parameters:tt)*) }
        [$($in_place:literal [$($alias:literal)*] $stem:ident $first:ident [$($rest:tt)*])?]
    )*) => {
        $crate::__private::paste! { $crate::ops! { #![effects(IgnoresModes)] $(
            $(#[doc = $doc])+
            $($name)|+ =>
            fn $function($($parameters)*) -> Tensor {
                $crate::__read_parameters! { __call_step { $function None } [] [] $($parameters)* }
            }

            $(
                #[doc = " `" $stem "`, written over `" $first "`."]
                $in_place $(| $alias)* =>
                fn [<$stem _>]($first: &Tensor, $($rest)*) -> Tensor {
                    $crate::__read_parameters! { __call_step { $stem Some($first) } [] [] $first: &Tensor, $($rest)* }
                }
            )?
        )*} }
    };
}

/// The work of an [`elementwise!`](crate::elementwise) operator, such as `step!(Common, NUMBERS, |input, other| input * other)`.
///
/// Each argument of the expression is the variable of that name outside, and one of its elements inside. Tensors and
/// operands decide the common dtype, and a `Literal` has no say. The expression is kernel code, in which `Dyn` is the
/// dtype that the work is done in: the common one, or `f32` for 16-bit floats.
///
/// | first | the result's dtype |
/// |---|---|
/// | `Common` | the common dtype |
/// | `ToFloat` | likewise, but integers and booleans become floats |
/// | `ToReal` | likewise, but a complex number gives a real one |
/// | `ToBool` | boolean |
///
/// The second says which common dtypes the operator takes: `ALL`, `NUMBERS` (no booleans), `ORDERED` (nothing complex),
/// `REALS` (neither), `FLOATS`, `INEXACT` (floats and complex numbers), `BITS` (booleans and integers) or `INTEGERS`.
#[macro_export]
macro_rules! step {
    ($promotion:ident, $dtypes:ident, |$($argument:ident $(: $ty:ty)?),+| $body:expr) => {
        $crate::step!(
            $promotion, $dtypes, |compute| $crate::formula!(compute, |$($argument $(: $ty)?),+| $body) => $($argument),+
        )
    };
    ($promotion:ident, $dtypes:ident, $formula:expr => $($argument:ident),+) => {
        $crate::__private::Step::new(
            $crate::__private::Promotion::$promotion,
            $crate::__private::DTypes::$dtypes,
            &[$((stringify!($argument), $argument.into())),+],
            $formula,
        )?
    };
}

//! The macros that declare operators.

/// Exports the operators of these modules, and lists them: the files of a family, or the families of the crate.
///
/// `#![effects(..)]` in front holds for them all. Each module keeps its own `mod` line, because rustfmt does not follow
/// one that a macro writes.
macro_rules! operators_in {
    ($(#![effects($($effect:ident),*)])? $($module:ident),* $(,)?) => {
        $(pub use $module::*;)*

        pub(crate) fn declared_operators() -> Vec<$crate::Operator> {
            let effects = [$($($crate::Effect::$effect),*)?];
            let modules = [$((stringify!($module), $module::declared_operators())),*].into_iter();
            modules.flat_map(|(name, all)| all.into_iter().map(move |own| own.in_family(name).with(&effects))).collect()
        }
    };
}

/// Declares the operators of one module, and `declared_operators()`, which lists them for [`register`](crate::register).
///
/// ```
/// use tilewright_ops::{self as ops, Value};
/// # use tilewright_runtime::{Device, Tensor};
///
/// ops::ops! {
///     /// `input * other`, summed along an axis.
///     "mine.inner.default" | "mine.an_old_name.default" =>
///     fn inner(input: &Tensor, other: &Tensor, dim: i64 = -1) -> Tensor {
///         ops::sum_dim(&ops::mul(input, other)?, Some(&[dim]))
///     }
/// }
///
/// # fn main() -> tilewright_runtime::Result<()> {
/// ops::register(declared_operators())?;
/// let device = Device::new()?;
/// let x = Tensor::from_slice(&device, &[1.0_f32, 2.0], &[2])?;
/// let Value::Tensor(by_name) = ops::call(&device, "mine.inner", &[(&x).into(), (&x).into()], &[])? else { panic!() };
/// assert_eq!(by_name.to_vec::<f32>()?, inner(&x, &x)?.to_vec::<f32>()?);
/// # Ok(())
/// # }
/// ```
///
/// This makes `inner(input, other)` and `inner_with(input, other, dim)`. The second form of an in-place `add_` is
/// `add_with_`. A body gives a `Result`, and every error gets the operator's name. It must use no tensor but its
/// arguments and those that it makes, since a call that comes again is replayed without it.
///
/// Parameters have the names and order of ATen's schema, with `input` for `self`; a leading `_` is not part of the
/// keyword. Each has one of the types that [`Kind`](crate::Kind) lists, or an `Option` or a slice of one. The result is
/// anything that converts into a [`Value`](crate::Value). Callers may pass anything that converts into a `Literal` or
/// an `Operand<'_>`, if the type is spelled just so.
///
/// `#[effects(Random)]` after the documentation gives an operator its [`Effect`](crate::Effect)s, and `#![effects(..)]`
/// before the first gives them to all.
#[macro_export]
macro_rules! ops {
    (#![effects($($shared:ident),*)] $(
        $(#[doc = $doc:literal])+
        $(#[effects($($effect:ident),*)])?
        $name:literal $(| $alias:literal)* =>
        fn $function:ident($($parameters:tt)*) -> $returns:ty $body:block
    )*) => {
        $($crate::__read_parameters! {
            __typed_functions { $function [$($doc)+] $name $returns, $body } [] [] $($parameters)*
        })*

        pub(crate) fn declared_operators() -> ::std::vec::Vec<$crate::Operator> {
            let shared = [$($crate::Effect::$shared),*];
            ::std::vec![$($crate::Operator::new(&$crate::__read_parameters! {
                __declaration { $function [$($doc)+] [$name $($alias)*] $returns } [] [] $($parameters)*
            }).with(&shared).with(&[$($($crate::Effect::$effect),*)?])),*]
        }
    };
    ($(#[$($first:tt)*] $($entries:tt)*)?) => { $crate::ops! { #![effects()] $(#[$($first)*] $($entries)*)? } };
}

/// Reads parameters one by one, then gives `then` its `head`, the lifetime that operands need, and for each parameter
/// `{name, description, type, type that callers see; [] or [default as written, default as a value]}`.
#[doc(hidden)]
#[macro_export]
macro_rules! __read_parameters {
    ($then:ident $head:tt $life:tt [$($read:tt)*] $p:ident: Literal $(= $default:expr)? $(, $($rest:tt)*)?) => {
        $crate::__read_parameters! { $then $head $life [$($read)* {
            $p, $crate::Parameter::of::<$crate::__private::Literal>(stringify!($p), "Literal"),
            $crate::__private::Literal, impl Into<$crate::__private::Literal>;
            [$($default, $crate::__private::Literal::from($default))?]
        }] $($($rest)*)? }
    };
    ($then:ident $head:tt $life:tt [$($read:tt)*] $p:ident: Operand<'_> $(= $default:expr)? $(, $($rest:tt)*)?) => {
        $crate::__read_parameters! { $then $head ['a] [$($read)* {
            $p, $crate::Parameter::of::<$crate::Operand<'_>>(stringify!($p), "Operand"),
            $crate::Operand<'_>, impl Into<$crate::Operand<'a>>;
            [$($default, $crate::Operand::from($default))?]
        }] $($($rest)*)? }
    };
    ($then:ident $head:tt $life:tt [$($read:tt)*] $p:ident: &Pair $(= $default:expr)? $(, $($rest:tt)*)?) => {
        $crate::__read_parameters! { $then $head $life [$($read)* {
            $p, $crate::Parameter::pair(stringify!($p)), &$crate::Pair, &$crate::Pair; [$($default, $default)?]
        }] $($($rest)*)? }
    };
    ($then:ident $head:tt $life:tt [$($read:tt)*] $p:ident: $ty:ty $(= $default:expr)? $(, $($rest:tt)*)?) => {
        $crate::__read_parameters! { $then $head $life [$($read)* {
            $p, $crate::Parameter::of::<$ty>(stringify!($p), stringify!($ty)), $ty, $ty; [$($default, $default)?]
        }] $($($rest)*)? }
    };
    ($then:ident $head:tt $life:tt $read:tt) => { $crate::$then! { $head $life $read } };
}

/// An operator's function or, if it has defaults, its two functions.
#[doc(hidden)]
#[macro_export]
macro_rules! __typed_functions {
    ({ $function:ident $($head:tt)* } $life:tt [$({ $p:ident, $about:expr, $ty:ty, $public:ty; [] })*]) => {
        $crate::__full_function! { $function $life [$({ $p, $about, $ty, $public; [] })*] $($head)* }
    };
    ({ $function:ident $docs:tt $name:literal $returns:ty, $body:block } $life:tt $read:tt) => {
        $crate::__with_full_name! { __full_function $function [$life $read $docs $name $returns, $body] }
        $crate::__with_full_name! { __short_function $function [$function $life $docs $name $returns, [] [] $read] }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __full_function {
    ($function:ident [$($life:lifetime)?] [$({ $p:ident, $about:expr, $ty:ty, $public:ty; $default:tt })*]
     [$($doc:literal)+] $name:literal $returns:ty, $body:block) => {
        $(#[doc = $doc])+
        #[doc = concat!("\n This is `", $name, "`.")]
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::type_complexity)]
        pub fn $function<$($life)?>($($p: $public),*) -> $crate::__private::Result<$returns> {
            fn operator_body($($p: $ty),*) -> $crate::__private::Result<$returns> {
                #[allow(unused_imports)]
                use $crate::__private::NoDtypes as _;
                $($crate::__private::Checked(&$p).check(stringify!($p))?;)*
                $body
            }
            let _scope = $crate::__private::OperatorScope::enter($name);
            operator_body($($p.into()),*).map_err(|error| error.in_operator($name))
        }
    };
}

/// Sorts the parameters into those that the short form takes and the arguments that it passes on, then writes it.
#[doc(hidden)]
#[macro_export]
macro_rules! __short_function {
    ($full:ident $function:ident $life:tt $docs:tt $name:literal $returns:ty, [$($takes:tt)*] [$($passes:tt)*]
     [{ $p:ident, $about:expr, $ty:ty, $public:ty; [] } $($rest:tt)*]) => {
        $crate::__short_function! {
            $full $function $life $docs $name $returns, [$($takes)* $p: $public,] [$($passes)* ($p)] [$($rest)*]
        }
    };
    ($full:ident $function:ident $life:tt $docs:tt $name:literal $returns:ty, $takes:tt [$($passes:tt)*]
     [{ $p:ident, $about:expr, $ty:ty, $public:ty; [$written:expr, $default:expr] } $($rest:tt)*]) => {
        $crate::__short_function! {
            $full $function $life $docs $name $returns, $takes [$($passes)* ($default, $p = $written)] [$($rest)*]
        }
    };
    ($full:ident $function:ident [$($life:lifetime)?] [$($doc:literal)+] $name:literal $returns:ty, [$($takes:tt)*]
     [$(($argument:expr $(, $p:ident = $written:expr)?))*] []) => {
        $(#[doc = $doc])+
        #[doc = concat!("\n This is `", $name, "` with these defaults, which [`", stringify!($full), "`] can change:")]
        $($(#[doc = concat!(" - `", stringify!($p), " = ", stringify!($written), "`")])?)*
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::type_complexity, clippy::extra_unused_lifetimes)]
        pub fn $function<$($life)?>($($takes)*) -> $crate::__private::Result<$returns> {
            $full($($argument),*)
        }
    };
}

/// Calls the macro `then` with the name of the form that takes every parameter, followed by `rest`.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_full_name {
    ($then:ident $function:ident $rest:tt) => {
        $crate::__private::paste! { $crate::__with_full_name! { @joined $then [<$function _with>] $rest } }
    };
    (@joined $then:ident $joined:ident [$($rest:tt)*]) => {
        $crate::__private::paste! { $crate::$then! { [<$joined:replace("__with", "_with_")>] $($rest)* } }
    };
}

/// An operator's description, and the function that decodes its arguments.
#[doc(hidden)]
#[macro_export]
macro_rules! __declaration {
    ({ $function:ident [$($doc:literal)+] [$($name:literal)+] $returns:ty } $life:tt
     [$({ $p:ident, $about:expr, $ty:ty, $public:ty; [$($written:expr, $default:expr)?] })*]) => {
        const {
            #[allow(non_snake_case)]
            fn decode_and_run(arguments: &$crate::__private::Arguments<'_>) -> $crate::__private::Result<$crate::Value> {
                let mut position = 0;
                $(
                    position += 1;
                    let held = arguments.decode::<$ty>(position - 1)?;
                    let $p: $ty = match &held {
                        Some(held) => $crate::__private::Decode::lend(held),
                        None => $crate::__declaration!(@absent [$($default)?] arguments.missing(position - 1)),
                    };
                )*
                let function = $crate::__declaration!(@function $function $($([$default])?)*);
                function($($p),*).map(Into::into)
            }
            $crate::__private::Declaration {
                names: &[$($name),+],
                crate_name: env!("CARGO_CRATE_NAME"),
                function: stringify!($function),
                doc_lines: &[$($doc),+],
                parameters: &const { [$($about$(.or(stringify!($written)))?),*] },
                returns: stringify!($returns),
                run: &decode_and_run,
            }
        }
    };
    (@absent [] $error:expr) => { return Err($error) };
    (@absent [$default:expr] $error:expr) => { $default };
    (@function $function:ident) => { self::$function };
    (@function $function:ident $($defaults:tt)+) => { $crate::__with_full_name! { __declaration $function [] } };
    ($function:ident) => { $function };
}

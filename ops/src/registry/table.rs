//! The macros that declare operators.

/// Exports and registers the operators of these modules: the files of a family, or the families of the crate.
///
/// Each module keeps its own `mod` line, because rustfmt does not follow one that a macro writes.
macro_rules! operators_in {
    ($($module:ident),* $(,)?) => {
        $(pub use $module::*;)*

        pub(crate) fn register_operators(_all: &mut Vec<&'static $crate::Operator>) {
            $($module::register_operators(_all);)*
        }
    };
}

/// Declares the operators of one file.
///
/// ```text
/// ops! {
///     /// What it does.
///     "aten.addmm.default" | "aten.an_old_name.default" =>
///     fn addmm(input: &Tensor, mat1: &Tensor, mat2: &Tensor, beta: Literal = 1, alpha: Literal = 1) -> Tensor {
///         // gives a Result<Tensor>
///     }
/// }
/// ```
///
/// This makes `addmm(input, mat1, mat2)`, `addmm_with(input, mat1, mat2, beta, alpha)` and an entry in the registry.
/// The second form of an in-place `add_` is `add_with_`. Every error gets the operator's name.
///
/// Parameters have the names and order of ATen's schema, with `input` for `self`; a leading `_` is not part of the
/// keyword. Their types are those that implement `Decode`, and the result's is any that converts into a `Value`.
/// Callers may pass anything that converts into a `Literal` or an `Operand<'_>`, if the type is spelled just so.
macro_rules! ops {
    ($(
        $(#[doc = $doc:literal])+
        $name:literal $(| $alias:literal)* =>
        fn $function:ident($($parameters:tt)*) -> $returns:ty $body:block
    )*) => {
        $(read_parameters! {
            typed_functions { $function [$($doc)+] $name $returns, $body } [] [] $($parameters)*
        })*

        pub(crate) fn register_operators(all: &mut Vec<&'static $crate::Operator>) {
            $(all.push(&read_parameters! {
                registry_entry { $function [$($doc)+] [$name $($alias)*] $returns } [] [] $($parameters)*
            });)*
        }
    };
}

/// Reads parameters one by one, then gives `then` its `head`, the lifetime that operands need, and for each parameter
/// `{name, type as text, type, type that callers see; [] or [default as written, default as a value]}`.
macro_rules! read_parameters {
    ($then:ident $head:tt $life:tt [$($read:tt)*] $p:ident: Literal $(= $default:expr)? $(, $($rest:tt)*)?) => {
        read_parameters! { $then $head $life [$($read)* {
            $p, "Literal", ::tilewright_runtime::Literal, impl Into<::tilewright_runtime::Literal>;
            [$($default, ::tilewright_runtime::Literal::from($default))?]
        }] $($($rest)*)? }
    };
    ($then:ident $head:tt $life:tt [$($read:tt)*] $p:ident: Operand<'_> $(= $default:expr)? $(, $($rest:tt)*)?) => {
        read_parameters! { $then $head ['a] [$($read)* {
            $p, "Operand", $crate::Operand<'_>, impl Into<$crate::Operand<'a>>;
            [$($default, $crate::Operand::from($default))?]
        }] $($($rest)*)? }
    };
    ($then:ident $head:tt $life:tt [$($read:tt)*] $p:ident: $ty:ty $(= $default:expr)? $(, $($rest:tt)*)?) => {
        read_parameters! {
            $then $head $life [$($read)* { $p, stringify!($ty), $ty, $ty; [$($default, $default)?] }] $($($rest)*)?
        }
    };
    ($then:ident $head:tt $life:tt $read:tt) => { $then! { $head $life $read } };
}

/// An operator's function or, if it has defaults, its two functions.
macro_rules! typed_functions {
    ({ $function:ident $($head:tt)* } $life:tt [$({ $p:ident, $text:expr, $ty:ty, $public:ty; [] })*]) => {
        full_function! { $function $life [$({ $p, $text, $ty, $public; [] })*] $($head)* }
    };
    ({ $function:ident $docs:tt $name:literal $returns:ty, $body:block } $life:tt $read:tt) => {
        with_full_name! { full_function $function [$life $read $docs $name $returns, $body] }
        with_full_name! { short_function $function [$function $life $docs $name $returns, [] [] $read] }
    };
}

macro_rules! full_function {
    ($function:ident [$($life:lifetime)?] [$({ $p:ident, $text:expr, $ty:ty, $public:ty; $default:tt })*]
     [$($doc:literal)+] $name:literal $returns:ty, $body:block) => {
        $(#[doc = $doc])+
        #[doc = concat!("\n This is `", $name, "`.")]
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::type_complexity)]
        pub fn $function<$($life)?>($($p: $public),*) -> ::tilewright_runtime::Result<$returns> {
            fn operator_body($($p: $ty),*) -> ::tilewright_runtime::Result<$returns> {
                #[allow(unused_imports)]
                use $crate::registry::dtypes::NoDtypes as _;
                $($crate::registry::dtypes::Argument(&$p).check(stringify!($p))?;)*
                $body
            }
            let _scope = ::tilewright_runtime::OperatorScope::enter($name);
            operator_body($($p.into()),*).map_err(|error| error.in_operator($name))
        }
    };
}

/// Sorts the parameters into those that the short form takes and the arguments that it passes on, then writes it.
macro_rules! short_function {
    ($full:ident $function:ident $life:tt $docs:tt $name:literal $returns:ty, [$($takes:tt)*] [$($passes:tt)*]
     [{ $p:ident, $text:expr, $ty:ty, $public:ty; [] } $($rest:tt)*]) => {
        short_function! {
            $full $function $life $docs $name $returns, [$($takes)* $p: $public,] [$($passes)* ($p)] [$($rest)*]
        }
    };
    ($full:ident $function:ident $life:tt $docs:tt $name:literal $returns:ty, $takes:tt [$($passes:tt)*]
     [{ $p:ident, $text:expr, $ty:ty, $public:ty; [$written:expr, $default:expr] } $($rest:tt)*]) => {
        short_function! {
            $full $function $life $docs $name $returns, $takes [$($passes)* ($default, $p = $written)] [$($rest)*]
        }
    };
    ($full:ident $function:ident [$($life:lifetime)?] [$($doc:literal)+] $name:literal $returns:ty, [$($takes:tt)*]
     [$(($argument:expr $(, $p:ident = $written:expr)?))*] []) => {
        $(#[doc = $doc])+
        #[doc = concat!("\n This is `", $name, "` with these defaults, which [`", stringify!($full), "`] can change:")]
        $($(#[doc = concat!(" - `", stringify!($p), " = ", stringify!($written), "`")])?)*
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::type_complexity, clippy::extra_unused_lifetimes)]
        pub fn $function<$($life)?>($($takes)*) -> ::tilewright_runtime::Result<$returns> {
            $full($($argument),*)
        }
    };
}

/// Calls the macro `then` with the name of the form that takes every parameter, followed by `rest`.
macro_rules! with_full_name {
    ($then:ident $function:ident $rest:tt) => {
        ::pastey::paste! { with_full_name! { @joined $then [<$function _with>] $rest } }
    };
    (@joined $then:ident $joined:ident [$($rest:tt)*]) => {
        ::pastey::paste! { $then! { [<$joined:replace("__with", "_with_")>] $($rest)* } }
    };
}

/// An operator's description, and the function that decodes its arguments.
macro_rules! registry_entry {
    ({ $function:ident [$($doc:literal)+] [$($name:literal)+] $returns:ty } $life:tt
     [$({ $p:ident, $text:expr, $ty:ty, $public:ty; [$($written:expr, $default:expr)?] })*]) => {
        const {
            #[allow(non_snake_case)]
            fn decode_and_run(arguments: &$crate::registry::Arguments<'_>) -> ::tilewright_runtime::Result<$crate::Value> {
                let mut position = 0;
                $(
                    position += 1;
                    let held = arguments.decode::<$ty>(position - 1)?;
                    let $p: $ty = match &held {
                        Some(held) => $crate::registry::Decode::lend(held),
                        None => registry_entry!(@absent [$($default)?] arguments.missing(position - 1)),
                    };
                )*
                let function = registry_entry!(@function $function $($([$default])?)*);
                function($($p),*).map(Into::into)
            }
            $crate::Operator {
                names: &[$($name),+],
                module: module_path!(),
                function: stringify!($function),
                doc_lines: &[$($doc),+],
                parameters: &[$($crate::Parameter {
                    identifier: stringify!($p),
                    rust_type: $text,
                    default: registry_entry!(@text $($written)?),
                }),*],
                returns: stringify!($returns),
                run: decode_and_run,
            }
        }
    };
    (@absent [] $error:expr) => { return Err($error) };
    (@absent [$default:expr] $error:expr) => { $default };
    (@function $function:ident) => { self::$function };
    (@function $function:ident $($defaults:tt)+) => { with_full_name! { registry_entry $function [] } };
    (@text) => { None };
    (@text $written:expr) => { Some(stringify!($written)) };
    ($function:ident) => { $function };
}

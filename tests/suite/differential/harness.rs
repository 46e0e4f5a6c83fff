//! Runs one function as plain Rust and as a kernel, on every pair of some inputs.

use crate::support::{tensor, zeros};
use tilewright::{Element, Literal, prelude::*};

/// Declares tests. Each has its inputs, a function of two of them, and after a `+` the items that it uses.
macro_rules! differential {
    ($(
        $name:ident($a:ident, $b:ident: $input:ty = $values:expr) -> [$output:ty; $len:literal] $body:block
        $(+ { $($item:item)* })?
    )*) => {$(
        #[test]
        fn $name() {
            fn plain($a: $input, $b: $input) -> [$output; $len] {
                #[allow(unused_imports)]
                use $crate::differential::harness::{Anything as Number, Anything as Value};
                $($($item)*)?
                $body
            }

            use tilewright::prelude::*;
            $($(#[device] $item)*)?
            #[device]
            fn on_device($a: $input, $b: $input) -> [$output; $len] $body

            $crate::differential::harness::compare(&$values, plain, |a, b| {
                on_device(a.cast(), b.cast()).map(Val::cast).into()
            });
        }
    )*};
}
pub(crate) use differential;

/// What the language's bounds are in plain Rust.
pub trait Anything {}

impl<T> Anything for T {}

/// A literal that can be part of a kernel's key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Constant {
    Whole(i64),
    Parts(u64, u64),
}

impl Constant {
    fn of(value: impl Into<Literal>) -> Self {
        match value.into() {
            Literal::Int(whole) => Self::Whole(whole),
            other => Self::Parts(other.to_f64().to_bits(), other.imaginary().to_bits()),
        }
    }

    fn value(self, dtype: DType) -> Val<Any> {
        let literal = match self {
            Self::Whole(whole) => Literal::Int(whole),
            Self::Parts(real, imaginary) => Literal::Complex(f64::from_bits(real), f64::from_bits(imaginary)),
        };
        Val::from_literal(literal, dtype)
    }
}

/// When the kernel learns an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Source {
    Memory,
    Launch,
    Comptime,
}

type Function = fn(Val<Any>, Val<Any>) -> Vec<Val<Any>>;

/// The values that one thread takes for an operand, each with its position among the inputs.
fn operands(
    source: Source,
    loaded: (Val<usize>, Val<Any>),
    launched: &[Val<Any>],
    constants: &[Constant],
) -> Vec<(Val<usize>, Val<Any>)> {
    let all = |values: Vec<_>| (0..).map(Val::from).zip(values).collect();
    match source {
        Source::Memory => vec![loaded],
        Source::Launch => all(launched.to_vec()),
        Source::Comptime => all(constants.iter().map(|constant| constant.value(loaded.1.dtype())).collect()),
    }
}

#[kernel(workgroup_size = 32)]
fn apply(
    inputs: &View<Any>,
    launched: &[Any],
    out: &mut View<Any, 3>,
    #[comptime] sources: [Source; 2],
    #[comptime] constants: Vec<Constant>,
    #[comptime] function: Function,
) {
    let size = |operand: usize| if sources[operand] == Source::Memory { inputs.len() } else { 1 };
    if global_id() >= size(0) * size(1) {
        return;
    }
    let (i, j) = (global_id() / size(1), global_id() % size(1));
    for (i, a) in operands(sources[0], (i, inputs[i]), launched, &constants) {
        for (j, b) in operands(sources[1], (j, inputs[j]), launched, &constants) {
            out.store([i, j, 0], Vector::from_iter(function(a, b)));
        }
    }
}

/// Equal, with NaN the same as NaN. Drivers do not keep the sign of zero.
pub fn same(a: impl Into<Literal>, b: impl Into<Literal>) -> bool {
    let (a, b) = (a.into(), b.into());
    let agree = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
    a == b || (!matches!(a, Literal::Int(_)) && agree(a.to_f64(), b.to_f64()) && agree(a.imaginary(), b.imaginary()))
}

pub fn compare<T, R, const N: usize>(values: &[T], plain: fn(T, T) -> [R; N], function: Function)
where
    T: Element + std::fmt::Debug,
    R: Element + std::fmt::Debug,
{
    use Source::*;
    let (inputs, len) = (tensor(values), values.len());
    let launched: Vec<_> = values.iter().map(|&value| (value.into(), T::DTYPE)).collect();
    let constants: Vec<_> = values.iter().copied().map(Constant::of).collect();
    for sources in [[Memory, Memory], [Memory, Launch], [Memory, Comptime], [Comptime, Memory], [Comptime, Comptime]] {
        let out = zeros(&[len, len, N], R::DTYPE);
        let grid = Grid::covering(len * len);
        apply::launch(grid, &inputs, &launched, &out, sources, constants.clone(), function).unwrap();
        let pairs = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b)));
        for ((a, b), got) in pairs.zip(out.to_vec::<R>().unwrap().chunks(N)) {
            let wanted = plain(a, b);
            let agrees = got.iter().zip(wanted).all(|(&got, wanted)| same(got, wanted));
            assert!(
                agrees,
                "for {a:?} and {b:?} from {sources:?}\nthe kernel gives {got:?}\n  but Rust gives {wanted:?}"
            );
        }
    }
}

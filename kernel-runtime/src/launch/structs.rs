//! `#[device]` structs and enums as arguments. Each scalar in one travels as an argument of its own.

use super::{Arguments, Call};
use crate::{
    DType, Literal,
    lang::{
        Any, Data, Handle, Value,
        value::{Pieces, map_scalars},
    },
};
use tilewright_ir::{Type, eval};

/// What a kernel can take beside scalars and views.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}` at run time",
    label = "not a scalar, a `&View` or a `&mut View`",
    note = "mark a struct of scalars `#[device]`, or mark the parameter `#[comptime]`"
)]
pub trait Argument: Sized {
    /// `value` is missing where only source is wanted.
    #[doc(hidden)]
    fn describe(call: &mut Call<'_>, name: &'static str, value: Option<Self>);

    #[doc(hidden)]
    fn receive(arguments: &mut Arguments<'_>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<V: Data<Stored = V> + Value> Argument for V {
    fn describe(call: &mut Call<'_>, name: &'static str, value: Option<V>) {
        let Some(blank) = V::blank() else { return call.reject(name, "has a field that is not a scalar".into()) };
        for handle in Pieces::of(&mut value.unwrap_or(blank)).handles {
            let Handle::Literal(ty, bits) = handle else {
                return call.reject(name, "holds a value of another kernel".into());
            };
            let whole = Literal::Int(bits as i64);
            match ty {
                // These two check that a `usize` or an `isize` fits.
                Type::U32 => call.scalars::<u32, _>(name, &[whole]),
                Type::I32 => call.scalars::<i32, _>(name, &[whole]),
                _ => {
                    let literal = if ty.is_float() { Literal::Float(eval::float(ty, bits)) } else { whole };
                    call.scalars::<Any, _>(name, &[(literal, DType::of_register(ty))]);
                }
            }
        }
    }

    fn receive(arguments: &mut Arguments<'_>) -> V {
        let mut value = V::blank().expect("describing it found a blank");
        map_scalars(&mut value, &mut |_| arguments.scalars::<Any>()[0].id());
        value
    }
}

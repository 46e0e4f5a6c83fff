//! Messages with values of the kernel in them, which the checker fills in.

use super::Probe;
use crate::{
    DType,
    lang::{Val, Vector, trace::build, value::for_each_tuple},
};
use std::fmt::{self, Debug, Display, Formatter, LowerHex};
use tilewright_ir::{Message, ValueId, eval};

/// An argument of a format string.
#[derive(Clone)]
pub enum Shown {
    /// A real number, with its bits once they are known.
    Scalar(DType, ValueId, Option<u64>),
    /// Parts between brackets.
    Group([&'static str; 2], Vec<Shown>),
    Text(String),
}

impl Shown {
    fn each_scalar(&mut self, visit: &mut dyn FnMut(ValueId, &mut Option<u64>)) {
        match self {
            Self::Scalar(_, value, bits) => visit(*value, bits),
            Self::Group(_, parts) => parts.iter_mut().for_each(|part| part.each_scalar(visit)),
            Self::Text(_) => {}
        }
    }
}

/// Implements a formatting trait, given the one that floats use for it.
macro_rules! formats {
    ($($how:ident $float:ident),*) => {$(
        impl $how for Shown {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                match *self {
                    Self::Scalar(_, _, None) => f.pad("_"),
                    Self::Scalar(dtype, _, Some(bits)) => match dtype {
                        DType::Bool => Display::fmt(&(bits != 0), f),
                        DType::I8 => $how::fmt(&(bits as i8), f),
                        DType::I16 => $how::fmt(&(bits as i16), f),
                        DType::I32 => $how::fmt(&(bits as i32), f),
                        DType::I64 => $how::fmt(&(bits as i64), f),
                        DType::F64 => $float::fmt(&f64::from_bits(bits), f),
                        _ if dtype.is_float() => $float::fmt(&(eval::float(dtype.format().value_type(), bits) as f32), f),
                        _ => $how::fmt(&bits, f),
                    },
                    Self::Group([open, close], ref parts) => {
                        f.write_str(open)?;
                        for (position, part) in parts.iter().enumerate() {
                            f.write_str(if position > 0 { ", " } else { "" })?;
                            $how::fmt(part, f)?;
                        }
                        f.write_str(close)
                    }
                    Self::Text(ref text) => f.pad(text),
                }
            }
        }
    )*};
}

formats!(Display Display, Debug Debug, LowerHex Display);

/// What holds values of the kernel, or is text. Other data is shown as its `Debug` is when the kernel is specialised.
pub trait Show {
    fn show(&self) -> Shown;
}

impl<V: Show + ?Sized> Probe<&V> {
    pub fn show(self) -> Shown {
        self.0.show()
    }
}

pub trait ShowPlain<V: ?Sized> {
    fn show(self) -> Shown
    where
        V: Debug;
}

impl<V: ?Sized> ShowPlain<V> for Probe<&V> {
    fn show(self) -> Shown
    where
        V: Debug,
    {
        Shown::Text(format!("{:?}", self.0))
    }
}

impl<T> Show for Val<T> {
    fn show(&self) -> Shown {
        let mut parts: Vec<_> = self.parts().map(|part| Shown::Scalar(self.dtype().real(), part, None)).collect();
        if parts.len() == 1 { parts.remove(0) } else { Shown::Group(["(", ")"], parts) }
    }
}

macro_rules! shows {
    ($([$($generics:tt)*] $ty:ty, |$this:ident| $shown:expr;)*) => {$(
        impl<$($generics)*> Show for $ty {
            fn show(&self) -> Shown {
                let $this = self;
                $shown
            }
        }
    )*};
}

shows! {
    [V: Show] [V], |this| Shown::Group(["[", "]"], this.iter().map(V::show).collect());
    [V: Show, const N: usize] [V; N], |this| this.as_slice().show();
    [T: Copy] Vector<T>, |this| this.handles().show();
    [V: Show + ?Sized] &V, |this| V::show(this);
    [V: Show + ?Sized] &mut V, |this| V::show(this);
    [] str, |this| Shown::Text(this.into());
    [] String, |this| this.as_str().show();
    [] DType, |this| this.to_string().show();
}

macro_rules! tuple {
    ($($ty:ident $position:tt)*) => {
        shows!([$($ty: Show),*] ($($ty,)*), |_this| Shown::Group(["(", ")"], vec![$(_this.$position.show()),*]););
    };
}

for_each_tuple!(tuple);

/// A format string and its arguments.
pub struct Text {
    arguments: Vec<Shown>,
    render: Box<Render>,
}

type Render = dyn Fn(&[Shown]) -> String + Send + Sync;

impl From<&'static str> for Text {
    fn from(text: &'static str) -> Self {
        Self { arguments: vec![], render: Box::new(move |_| text.into()) }
    }
}

impl Text {
    pub fn new<const N: usize>(arguments: [Shown; N], render: fn(&[Shown]) -> String) -> Self {
        Self { arguments: arguments.into(), render: Box::new(render) }
    }

    /// Adds the two sides of a comparison.
    pub fn with_operands(mut self, left: Shown, right: Shown) -> Self {
        let own = self.arguments.len();
        self.arguments.extend([left, right]);
        let render =
            move |all: &[Shown]| format!("{} (left: {:?}, right: {:?})", (self.render)(all), all[own], all[own + 1]);
        Self { arguments: self.arguments, render: Box::new(render) }
    }

    fn filled(&self, bits_of: &mut dyn FnMut(ValueId) -> Option<u64>) -> String {
        let mut arguments = self.arguments.clone();
        arguments.iter_mut().for_each(|shown| shown.each_scalar(&mut |value, bits| *bits = bits_of(value)));
        (self.render)(&arguments)
    }

    /// The text as far as it is known when the kernel is specialised.
    pub fn known_text(&self) -> String {
        self.filled(&mut |value| build(|builder| builder.known(value)))
    }

    pub(super) fn into_message(mut self) -> Message {
        let mut values = vec![];
        self.arguments.iter_mut().for_each(|shown| shown.each_scalar(&mut |value, _| values.push(value)));
        let values = build(|builder| values.into_iter().map(|value| (value, builder.ty(value))).collect());
        Message::new(values, move |bits| {
            let mut bits = bits.iter().copied();
            self.filled(&mut |_| bits.next())
        })
    }
}

//! A kernel as data.

use super::number::Number;
use tilewright::DType;

/// A value or a variable of a thread.
pub type Local = usize;
/// A loop or a block.
pub type Label = usize;

pub const WORKGROUPS: usize = 2;

// Positions in `Program::memories`. Those before `SCRATCH` are only read.
/// Each thread has a row, here and in the three logs.
pub const SCRATCH: usize = 3;
/// Of integers, floats and complex numbers.
pub const LOGS: usize = 4;
/// A row for each atomic operation that commutes, and then one for each thread.
pub const COUNTERS: usize = 7;
/// Workgroup memory, with a row for each thread.
pub const SHARED: usize = 8;

#[derive(Debug)]
pub struct Program {
    pub workgroup_size: usize,
    pub memories: Vec<Memory>,
    pub parameters: Vec<Number>,
    pub locals: usize,
    pub body: Vec<Statement>,
}

/// A matrix, and the storage round it, in which a stray access would show.
#[derive(Clone, Debug)]
pub struct Memory {
    pub dtype: DType,
    pub sizes: [usize; 2],
    pub strides: [usize; 2],
    pub offset: usize,
    pub storage: Vec<Number>,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub memory: usize,
    pub index: [Expr; 2],
}

#[derive(Clone, Debug)]
pub enum Expr {
    Constant(Number),
    Parameter(usize),
    LocalId,
    GlobalId,
    WorkgroupId,
    /// Of a memory, along an axis.
    Size(usize, usize),
    Local(Local),
    /// `view[index]`, which the checker wants in range.
    Element(Box<Place>),
    /// `view.load(index, count)[lane]`.
    Load(Box<Place>, usize, usize),
    Cast(DType, Box<Expr>),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    Ternary(Ternary, Box<[Expr; 3]>),
    /// A block that is left with the first value whose condition holds, or else ends with the last.
    FirstOf(Vec<[Expr; 2]>, Box<Expr>),
}

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Neg, Not, Abs, Floor, Ceil, Trunc, Round, RoundTiesEven, IsNan, IsFinite, ToBits,
    CountOnes, LeadingZeros, TrailingZeros, ReverseBits,
}

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary { Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max, Minimum, Maximum, Eq, Ne, Lt, Le, Gt, Ge }

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ternary { Select, If, MulAdd, Clamp }

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Atomic { Add, Min, Max, And, Or, Xor, Swap, CompareExchange }

#[derive(Debug)]
pub enum Statement {
    Let(Local, Expr),
    LetMut(Local, Expr),
    Assign(Local, Expr),
    /// `view[index] = value`, which the checker wants in range.
    SetElement(Place, Expr),
    /// `view.store(index, values)`, which converts them.
    Store(Place, Vec<Expr>),
    /// The operand, what a compare-exchange expects, and where the old value goes.
    Atomic(Atomic, Place, [Expr; 2], Local),
    If(Expr, Vec<Statement>, Vec<Statement>),
    For(Local, Range, Body),
    While(Expr, Body),
    Block(Body),
    Break(Label),
    Continue(Label),
    Return,
    Barrier,
}

#[derive(Debug)]
pub struct Range {
    pub bounds: [Expr; 2],
    pub is_closed: bool,
    pub adaptors: Vec<Adaptor>,
    pub is_unrolled: bool,
}

#[derive(Debug)]
pub enum Adaptor {
    StepBy(Expr),
    Rev,
}

/// The inside of something that a jump can leave.
#[derive(Debug)]
pub struct Body {
    pub label: Label,
    pub continues: bool,
    pub statements: Vec<Statement>,
}

impl Expr {
    pub fn whole(dtype: DType, value: i128) -> Self {
        Self::Constant(Number::whole(dtype, value))
    }

    pub fn index(value: usize) -> Self {
        Self::whole(DType::U32, value as i128)
    }

    pub fn cast(self, dtype: DType) -> Self {
        Self::Cast(dtype, self.into())
    }

    pub fn unary(self, op: Unary) -> Self {
        Self::Unary(op, self.into())
    }

    pub fn binary(self, op: Binary, other: Self) -> Self {
        Self::Binary(op, [self, other].into())
    }
}

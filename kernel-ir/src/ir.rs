//! Kernels, statements and values.

use crate::text::{Static, intern_name, read_lanes, write_lanes};
use crate::{Format, Location, Message, Role, Spread, Type};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// An index into [`Kernel::values`].
    ValueId,
    /// An index into [`Kernel::variables`].
    VariableId,
    /// An index into [`Kernel::memories`].
    MemoryId,
    /// Names a block or a loop, for the jumps inside it.
    Label
}

/// One specialisation of a kernel. The tables may hold entries that the body does not use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// Workgroups have one axis.
    pub workgroup_size: u32,
    pub values: Vec<Value>,
    pub variables: Vec<Variable>,
    pub memories: Vec<Memory>,
    /// The storage memories that the body uses, in the order in which a launch passes their buffers.
    pub bindings: Vec<MemoryId>,
    /// The name of each 32-bit word that a launch passes. The first word is always 0: see [`Unary::Opaque`].
    pub parameters: Vec<String>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Value {
    pub ty: Type,
    pub op: Op,
    /// What the author called it. Names may repeat, and may be WGSL's keywords.
    #[serde(deserialize_with = "intern_name")]
    pub name: Option<Static>,
}

/// A private variable of a thread: a scalar or a fragment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub ty: Type,
    #[serde(deserialize_with = "intern_name")]
    pub name: Option<Static>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    pub name: String,
    pub format: Format,
    pub space: Space,
    /// The loops around its declaration. A workgroup array starts unset in each of their rounds.
    pub loops: Vec<Label>,
    /// Of its declaration.
    pub location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Space {
    /// A buffer, whose size is a multiple of 16 bytes.
    Storage,
    /// `len` scalars, a multiple of 16 bytes, that start unset.
    Workgroup { len: u32 },
}

/// `lanes` consecutive scalars, from scalar `index * lanes` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub memory: MemoryId,
    pub index: ValueId,
    /// A power of two. The scalars take at most 16 bytes.
    pub lanes: u8,
    /// Where this is false memory is not touched, and a load gives zeros. Nothing else checks the index.
    pub guard: Option<ValueId>,
}

/// A fragment's place in workgroup memory. Its first scalar is `index * lanes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FragmentAccess {
    pub memory: MemoryId,
    pub index: ValueId,
    /// A power of two. The scalars take at most 16 bytes.
    pub lanes: u8,
    /// Scalars from one row to the next, or one column if not `row_major`. A multiple of `lanes`.
    pub stride: u32,
    pub row_major: bool,
}

/// How a value is made. `Constant`, `Parameter` and `Builtin` are in scope everywhere, `Counter` in its loop, and every
/// other value from its [`Kind::Let`] to the end of that block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// The bits of a scalar, with zeros above its width. For a fragment, zero.
    Constant(u64),
    /// A `U32` of the launch, by its index in [`Kernel::parameters`].
    Parameter(u32),
    Builtin(Builtin),
    /// The counter of a [`Kind::For`].
    Counter,
    Unary(Unary, ValueId),
    Binary(Binary, ValueId, ValueId),
    /// The condition, the value if it holds, and the value if not.
    Select(ValueId, ValueId, ValueId),
    /// `a * b + c` of floats, fused or not.
    MulAdd(ValueId, ValueId, ValueId),
    /// The value that the variable has at the `Let`.
    Read(VariableId),
    /// Gives a packet.
    Load(Access),
    /// One scalar of a packet.
    Lane(ValueId, u8),
    /// Changes one scalar, and gives what it was (0 where the guard is false).
    Atomic(Atomic, Access, ValueId),
    /// Operands have 32 bits.
    Subgroup(Subgroup, ValueId),
    /// An operand comes from memory of f16 or bf16, and a sum from memory of f32.
    FragmentLoad(Role, FragmentAccess),
    /// `left * right + sum`, with operands of one format. A GPU may cut the sums off instead of rounding them.
    FragmentMulAdd(ValueId, ValueId, ValueId),
    /// Of two sums, element by element, rounded to the nearest.
    FragmentAdd(ValueId, ValueId),
    /// A sum times an `F32` that is the same in the whole subgroup.
    FragmentScale(ValueId, ValueId),
    /// One of this thread's elements of a sum, by its position in the target's [`Spread`].
    FragmentElement(ValueId, u8),
    /// A fragment of this thread's `F32` elements: a sum if the format is f32, and else a left operand.
    /// Elements are rounded to f16, but a GPU may cut them off to bf16.
    FragmentOf(Format, [ValueId; Spread::ELEMENTS]),
}

/// All are `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Builtin {
    LocalId,
    WorkgroupId(u8),
    WorkgroupCount(u8),
    SubgroupId,
    SubgroupLane,
    SubgroupSize,
}

/// [`crate::eval::unary`] defines these. What a GPU makes of NaN is unspecified wherever WGSL leaves it so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unary {
    /// Of floats and signed integers. Wraps.
    Neg,
    /// Of booleans and integers.
    Not,
    /// Between any two numeric types, as Rust's `as`. A float that an integer cannot hold gives an unspecified value.
    Convert,
    /// Between numbers of one width.
    Bitcast,
    /// An `F32` rounded to the nearest f16, ties to even, in a way that no driver folds away.
    RoundToF16,
    /// The same, to the nearest bf16.
    RoundToBf16,
    /// A float unchanged, but hidden from the driver's algebra by an exclusive or with the first parameter.
    Opaque,
    /// Of floats, like the next five.
    Abs,
    Floor,
    Ceil,
    Trunc,
    RoundTiesEven,
    Sqrt,
    /// Of `F32` only, like the next four, with the hardware's accuracy.
    InverseSqrt,
    Exp2,
    Log2,
    Sin,
    Cos,
    /// Of `U32` only, like the next two.
    CountOnes,
    LeadingZeros,
    ReverseBits,
}

/// [`crate::eval::binary`] defines these. Both operands have one type, shifts aside. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer divided by 0, and the least integer divided by -1, give the dividend.
    Div,
    /// Of integers, with the sign of the dividend. Gives 0 where `Div` gives up.
    Rem,
    /// The high word of the product of two `U32`.
    MulHigh,
    /// The sum of the products of the four bytes of two `U32`.
    DotBytes,
    /// The same with signed bytes. It gives the bits of an `I32`.
    DotSignedBytes,
    Min,
    Max,
    /// Of booleans and integers, like the next two.
    And,
    Or,
    Xor,
    /// The count is a `U32` below the width.
    Shl,
    Shr,
    /// Of booleans too, like the next.
    Eq,
    Ne,
    Lt,
    Le,
}

/// `U32` and `I32` have all of these. `F32`, `F64`, `I64` and `U64` have `Add`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Atomic {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Swap,
    /// Stores only if the scalar equals this value. Never fails spuriously.
    CompareExchange(ValueId),
}

/// Over the active threads of a subgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subgroup {
    Sum,
    Min,
    Max,
    InclusiveSum,
    /// Of a boolean, like the next.
    All,
    Any,
    /// The value of this lane.
    Shuffle(ValueId),
    /// The value of the lane whose number differs by these bits.
    ShuffleXor(ValueId),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statement {
    pub kind: Kind,
    pub location: Location,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Kind {
    /// Computes a value.
    Let(ValueId),
    /// Brings a variable into scope until the end of the block, with this value or else zero, each time it runs.
    Declare(VariableId, Option<ValueId>),
    Assign(VariableId, ValueId),
    /// A value for each lane.
    Store(Access, #[serde(serialize_with = "write_lanes", deserialize_with = "read_lanes")] SmallVec<[ValueId; 4]>),
    FragmentStore(FragmentAccess, ValueId),
    If {
        condition: ValueId,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// Runs once. `Break` leaves it.
    Block {
        label: Label,
        body: Vec<Statement>,
    },
    /// Repeats until a jump leaves it.
    Loop {
        label: Label,
        body: Vec<Statement>,
    },
    /// `for (counter = start; counter < end; counter += step)`, over one integer type. The counter never wraps.
    For {
        label: Label,
        counter: ValueId,
        start: ValueId,
        end: ValueId,
        step: ValueId,
        body: Vec<Statement>,
    },
    /// Leaves any enclosing block or loop. Like the next two, it is the last statement of its list.
    Break(Label),
    /// Goes on to the next round of any enclosing loop.
    Continue(Label),
    /// Ends the thread.
    Return,
    Barrier(Barrier),
    /// Stops the checker with this message if the condition is false. Other back ends skip it.
    Assert(ValueId, Message),
    /// Has the checker print a line for each thread. Other back ends skip it.
    Print(Message),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Barrier {
    /// The workgroup waits, and sees its writes to workgroup memory.
    Workgroup,
    /// The workgroup waits, and sees its writes to buffers.
    Storage,
    /// The subgroup waits, and sees its writes to workgroup memory.
    Subgroup,
}

impl Access {
    fn operands(&self) -> impl Iterator<Item = ValueId> {
        [self.index].into_iter().chain(self.guard)
    }
}

impl Op {
    /// The values that this one is made from.
    pub fn operands(&self) -> SmallVec<[ValueId; 4]> {
        match *self {
            Op::Constant(_) | Op::Parameter(_) | Op::Builtin(_) | Op::Counter | Op::Read(_) => SmallVec::new(),
            Op::Subgroup(Subgroup::Shuffle(b) | Subgroup::ShuffleXor(b), a) | Op::Binary(_, a, b) => [a, b][..].into(),
            Op::FragmentAdd(a, b) | Op::FragmentScale(a, b) => [a, b][..].into(),
            Op::FragmentOf(_, elements) => elements[..].into(),
            Op::Unary(_, a) | Op::Lane(a, _) | Op::Subgroup(_, a) | Op::FragmentElement(a, _) => [a][..].into(),
            Op::Select(a, b, c) | Op::MulAdd(a, b, c) | Op::FragmentMulAdd(a, b, c) => [a, b, c][..].into(),
            Op::Load(access) => access.operands().collect(),
            Op::Atomic(Atomic::CompareExchange(b), access, a) => access.operands().chain([a, b]).collect(),
            Op::Atomic(_, access, a) => access.operands().chain([a]).collect(),
            Op::FragmentLoad(_, access) => [access.index][..].into(),
        }
    }

    /// Whether the value depends on its operands alone, so that it may be computed anywhere.
    pub fn is_pure(&self) -> bool {
        matches!(self, Op::Unary(..) | Op::Binary(..) | Op::Select(..) | Op::MulAdd(..) | Op::Lane(..))
    }
}

impl Kind {
    /// The values that the statement itself reads, not those of a `Let`'s operation or of nested statements.
    pub fn operands(&self) -> SmallVec<[ValueId; 4]> {
        match self {
            Kind::Declare(_, value) => value.iter().copied().collect(),
            Kind::Assign(_, value) | Kind::If { condition: value, .. } => [*value][..].into(),
            Kind::Assert(condition, message) => [condition].into_iter().chain(&message.values).copied().collect(),
            Kind::Print(message) => message.values[..].into(),
            Kind::Store(access, values) => access.operands().chain(values.iter().copied()).collect(),
            Kind::FragmentStore(access, value) => [access.index, *value][..].into(),
            Kind::For { start, end, step, .. } => [*start, *end, *step][..].into(),
            _ => SmallVec::new(),
        }
    }

    /// The lists of statements nested in this one.
    pub fn bodies(&self) -> [&[Statement]; 2] {
        match self {
            Kind::If { then, otherwise, .. } => [then, otherwise],
            Kind::Block { body, .. } | Kind::Loop { body, .. } | Kind::For { body, .. } => [body, &[]],
            _ => [&[], &[]],
        }
    }

    pub(crate) fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Vec<Statement>> {
        let bodies = match self {
            Kind::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Kind::Block { body, .. } | Kind::Loop { body, .. } | Kind::For { body, .. } => [Some(body), None],
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }
}

/// Calls `visit` on every statement, nested ones included, in source order.
pub fn walk<'a>(body: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in body {
        visit(statement);
        for nested in statement.kind.bodies() {
            walk(nested, visit);
        }
    }
}

impl Kernel {
    pub fn value(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }

    /// Whether the body stores to a memory, or changes it atomically.
    pub fn writes(&self, memory: MemoryId) -> bool {
        let mut found = false;
        walk(&self.body, &mut |statement| {
            found |= match &statement.kind {
                Kind::Store(access, _) => access.memory == memory,
                Kind::FragmentStore(access, _) => access.memory == memory,
                Kind::Let(id) => matches!(self.value(*id).op, Op::Atomic(_, access, _) if access.memory == memory),
                _ => false,
            }
        });
        found
    }
}

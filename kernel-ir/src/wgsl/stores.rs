//! Stores, and the packing of values into elements.

use super::{
    expr::Expr,
    loads::shift_in_word,
    printer::Printer,
    shape::{Scalar, Shape},
};
use crate::{Access, Format, Kernel, Op, Type, Unary, ValueId, eval};

/// Where a store gets one scalar from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// A lane of a packet that is in the right format already.
    Raw(ValueId, u32),
    Computed(ValueId),
    /// An f32 that is yet to be rounded to bf16, which is best done two at a time.
    Unrounded(ValueId),
}

impl Source {
    pub fn of(kernel: &Kernel, format: Format, value: ValueId) -> Self {
        // Booleans are not copied, since a store makes every true byte 1.
        let is_copied =
            |packet| matches!(kernel.value(packet).ty, Type::Packet(f, _) if f == format && f != Format::Bool);
        match kernel.value(value).op {
            Op::Unary(Unary::RoundToF16, unrounded) if format == Format::F16 => Self::of(kernel, format, unrounded),
            Op::Unary(Unary::RoundToBf16, unrounded) if format == Format::Bf16 => {
                match Self::of(kernel, format, unrounded) {
                    Self::Computed(value) => Self::Unrounded(value),
                    other => other,
                }
            }
            Op::Lane(packet, lane) if is_copied(packet) => Self::Raw(packet, lane.into()),
            _ => Self::Computed(value),
        }
    }

    /// The value that the store's text mentions.
    pub fn value(self) -> ValueId {
        let (Self::Raw(id, _) | Self::Computed(id) | Self::Unrounded(id)) = self;
        id
    }
}

/// The packet and the first lane, if the sources are consecutive lanes from a multiple of their number on.
fn run_of_lanes(sources: &[Source]) -> Option<(ValueId, u32)> {
    let Source::Raw(packet, first) = sources[0] else { return None };
    let is_run = sources.iter().zip(first..).all(|(&source, lane)| source == Source::Raw(packet, lane));
    (is_run && first.is_multiple_of(sources.len() as u32)).then_some((packet, first))
}

impl Printer<'_> {
    pub fn store(&mut self, access: Access, values: &[ValueId]) {
        let array = self.array(access.memory);
        let (format, element) = (array.format, array.element);
        let sources: Vec<_> = values.iter().map(|&value| Source::of(self.kernel, format, value)).collect();
        if self.bytes(access) < element.shape.bytes() {
            return self.store_part_of_word(access, self.word(format, &sources));
        }
        let places = self.elements(access);
        let parts = self.split(format, &sources, element.shape);
        for (place, part) in places.into_iter().zip(parts) {
            if element.atomic {
                self.line(format_args!("atomicStore(&{place}, {part});"));
            } else {
                self.line(format_args!("{place} = {part};"));
            }
        }
    }

    /// Clears only the bits that end up clear, so that threads which store the same value never undo each other.
    fn store_part_of_word(&mut self, access: Access, bits: Expr) {
        let (index, bytes) = (self.index(access), self.bytes(access));
        let shift = self.bind("shift", shift_in_word(index.clone(), bytes));
        let bits = self.bind("bits", bits.infix("<<", shift.clone()));
        let others = Expr::u32((1 << (bytes * 8)) - 1).infix("<<", shift).prefix("~");
        let word = self.element(access.memory, index.over(4 / bytes));
        self.line(format_args!("atomicAnd(&{word}, {bits} | {others});"));
        self.line(format_args!("atomicOr(&{word}, {bits});"));
    }

    /// The scalars as a row of values of one shape.
    fn split(&mut self, format: Format, sources: &[Source], shape: Shape) -> Vec<Expr> {
        if shape.bytes() >= format.bytes() {
            let lanes = (shape.bytes() / format.bytes()) as usize;
            return sources.chunks(lanes).map(|sources| self.pack(format, sources, shape)).collect();
        }
        let mut words = Vec::new();
        for source in sources.chunks(1) {
            let pair = self.bind("words", self.pack(format, source, Shape::PAIR));
            words.extend(["x", "y"].map(|half| Shape::WORD.bitcast(pair.clone().member(half), shape)));
        }
        words
    }

    /// The scalars as one value of a shape that they fill.
    fn pack(&self, format: Format, sources: &[Source], shape: Shape) -> Expr {
        let count = sources.len() as u32;
        let is_native_f16 = format == Format::F16 && self.target.f16;
        let parts = |shape: Shape| {
            let lanes = (shape.bytes() / format.bytes()) as usize;
            sources.chunks(lanes).map(move |sources| self.pack(format, sources, shape))
        };
        match (run_of_lanes(sources), sources) {
            (_, &[source]) if is_native_f16 => self.f16(source),
            _ if shape == Scalar::F16.times(1) => {
                Shape::WORD.bitcast(self.word(format, sources), Scalar::F16.times(2)).member("x")
            }
            (Some((packet, first)), _) => {
                let (lanes, from) = self.lanes(packet, first, count);
                from.bitcast(lanes, shape)
            }
            (_, &[source]) => self.shape(format.value_type()).bitcast(self.value(source.value()), shape),
            _ if is_native_f16 && count == 8 => shape.compose(parts(shape.scalar.times(2))),
            _ if is_native_f16 => {
                let vector = Scalar::F16.times(count);
                vector.bitcast(vector.compose(parts(Scalar::F16.times(1))), shape)
            }
            _ if shape.bytes() == 4 => Shape::WORD.bitcast(self.word(format, sources), shape),
            _ => shape.compose(parts(shape.scalar.times(format.bytes().div_ceil(shape.scalar.bytes())))),
        }
    }

    fn f16(&self, source: Source) -> Expr {
        let value = match source {
            Source::Raw(packet, lane) => return self.f16_lane(packet, lane),
            Source::Computed(value) | Source::Unrounded(value) => value,
        };
        if !self.target.rounds_to_f16 {
            let bits = self.narrow_bits(Format::F16, source);
            return Shape::WORD.bitcast(bits, Scalar::F16.times(2)).member("x");
        }
        // A constant that overflows in the conversion would be an error.
        let rounded = |bits| self.literal(Type::F32, eval::unary(Unary::RoundToF16, Type::F32, Type::F32, bits));
        Expr::call("f16", [self.constant(value).map_or_else(|| self.value(value), rounded)])
    }

    /// Narrow scalars side by side, in the low bits of a word.
    fn word(&self, format: Format, sources: &[Source]) -> Expr {
        if let &[Source::Unrounded(low), Source::Unrounded(high)] = sources {
            return Expr::call("pack_bf16", [self.value(low), self.value(high)]);
        }
        let shifts = (0..).step_by(format.bytes() as usize * 8);
        let parts =
            sources.iter().zip(shifts).map(|(&source, shift)| self.narrow_bits(format, source).shifted_left(shift));
        parts.reduce(|low, high| low.infix("|", high)).expect("a store has a lane")
    }

    fn narrow_bits(&self, format: Format, source: Source) -> Expr {
        let value = match source {
            Source::Raw(packet, lane) => return self.narrow_lane(packet, lane),
            Source::Unrounded(value) => {
                return Expr::call("pack_bf16", [self.value(value), self.literal(Type::F32, 0)]);
            }
            Source::Computed(value) => self.value(value),
        };
        match format {
            Format::Bool => Expr::call("u32", [value]),
            Format::F16 => Expr::call("f16_bits", [value]),
            Format::Bf16 => Scalar::F32.times(1).bitcast(value, Shape::WORD).shifted_right(16),
            _ => self.shape(format.value_type()).bitcast(value, Shape::WORD).masked((1 << (format.bytes() * 8)) - 1),
        }
    }
}

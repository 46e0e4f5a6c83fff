//! Loads, and the lanes of the packets that they give.

use super::{
    expr::Expr,
    printer::Printer,
    shape::{Scalar, Shape},
};
use crate::{Access, Format, MemoryId, Op, ValueId};

impl Printer<'_> {
    /// The place of an element.
    pub fn element(&self, memory: MemoryId, index: Expr) -> Expr {
        let array = self.array(memory);
        let Some((pool, start)) = array.home else { return Expr::atom(&array.name).at(index) };
        let (pool, index) = (&self.pools[pool], index.plus(start));
        // WGSL refuses a constant index past the end, even in code that never runs.
        let is_refused = index.constant().is_some_and(|index| index >= pool.len);
        Expr::atom(&pool.name).at(if is_refused { self.at_run_time(index) } else { index })
    }

    /// The bytes that an access covers.
    pub fn bytes(&self, access: Access) -> u32 {
        self.array(access.memory).format.bytes() * u32::from(access.lanes)
    }

    /// The index of an access, which is cheap to repeat unless the access is exactly one element.
    pub fn index(&mut self, access: Access) -> Expr {
        let index = self.value(access.index);
        if self.bytes(access) == self.array(access.memory).element.shape.bytes() {
            index
        } else {
            self.bind("at", index)
        }
    }

    /// The places of the elements of an access that is no narrower than one.
    pub fn elements(&mut self, access: Access) -> Vec<Expr> {
        let count = self.bytes(access) / self.array(access.memory).element.shape.bytes();
        let first = self.index(access).times(count);
        (0..count).map(|offset| self.element(access.memory, first.clone().plus(offset))).collect()
    }

    fn read(&self, memory: MemoryId, place: Expr) -> Expr {
        if self.array(memory).element.atomic { Expr::call("atomicLoad", [place.prefix("&")]) } else { place }
    }

    fn load_components(&mut self, packet: ValueId, access: Access) -> Expr {
        let (element, bytes) = (self.array(access.memory).element.shape, self.bytes(access));
        let parts = if bytes < element.bytes() { self.parts_of_element(access) } else { self.elements(access) };
        let parts: Vec<_> = parts.into_iter().map(|place| self.read(access.memory, place)).collect();
        let (loaded, wanted) = (element.scalar.times(bytes / element.scalar.bytes()), self.packet_shape(packet));
        if loaded.bytes() < wanted.bytes() {
            // The bits of a bf16, which an f16 has carried.
            let pair = Scalar::F16.times(2);
            return pair.bitcast(Expr::call(pair, parts), wanted);
        }
        if loaded.count <= 4 {
            return loaded.bitcast(loaded.compose(parts), wanted);
        }
        // No vector holds eight f16.
        let half = Scalar::F16.times(4);
        wanted
            .compose(parts.chunks(parts.len() / 2).map(|parts| half.bitcast(half.compose(parts.to_vec()), Shape::PAIR)))
    }

    /// The places of the components that an access covers, so that the rest of the vector is not loaded.
    fn parts_of_element(&mut self, access: Access) -> Vec<Expr> {
        let (element, bytes) = (self.array(access.memory).element.shape, self.bytes(access));
        let index = self.index(access);
        let (per_element, count) = (element.bytes() / bytes, bytes / element.scalar.bytes());
        let vector = self.element(access.memory, index.clone().over(per_element));
        let first = index.modulo(per_element).times(count);
        (0..count).map(|offset| vector.clone().at(first.clone().plus(offset))).collect()
    }

    /// Loads less than a word into the low bits of one.
    fn load_part_of_word(&mut self, access: Access) -> Expr {
        let (element, bytes) = (self.array(access.memory).element.shape, self.bytes(access));
        let index = self.index(access);
        let mut word = self.element(access.memory, index.clone().over(element.bytes() / bytes));
        if element.count > 1 {
            word = word.at(index.clone().over(4 / bytes).modulo(element.count));
        }
        element
            .scalar
            .times(1)
            .bitcast(self.read(access.memory, word), Shape::WORD)
            .infix(">>", shift_in_word(index, bytes))
    }

    pub fn load(&mut self, packet: ValueId, access: Access) -> Expr {
        let is_part_of_word = self.bytes(access) < self.array(access.memory).element.shape.scalar.bytes();
        if is_part_of_word { self.load_part_of_word(access) } else { self.load_components(packet, access) }
    }

    fn packet_access(&self, packet: ValueId) -> Access {
        let Op::Load(access) = self.kernel.value(packet).op else { unreachable!("only a load gives a packet") };
        access
    }

    fn packet_format(&self, packet: ValueId) -> Format {
        self.array(self.packet_access(packet).memory).format
    }

    pub fn packet_shape(&self, packet: ValueId) -> Shape {
        let access = self.packet_access(packet);
        let array = self.array(access.memory);
        array.element.packet(array.format, access.lanes.into(), self.target)
    }

    /// The components of a packet that hold `count` lanes from `first` on, and their shape.
    pub fn lanes(&self, packet: ValueId, first: u32, count: u32) -> (Expr, Shape) {
        let (shape, bytes) = (self.packet_shape(packet), self.packet_format(packet).bytes());
        let (first, count) = (first * bytes / shape.scalar.bytes(), (count * bytes).div_ceil(shape.scalar.bytes()));
        (shape.components(self.value(packet), first, count), shape.scalar.times(count))
    }

    /// A lane of f16, on a target that has the type.
    pub fn f16_lane(&self, packet: ValueId, lane: u32) -> Expr {
        let two = Scalar::F16.times(2);
        match self.lanes(packet, lane, 1) {
            (word, Shape::WORD) => two.components(Shape::WORD.bitcast(word, two), lane % 2, 1),
            (scalar, _) => scalar,
        }
    }

    /// The bits of a lane that shares a word with others.
    pub fn narrow_lane(&self, packet: ValueId, lane: u32) -> Expr {
        let bits = self.packet_format(packet).bytes() * 8;
        let shift = lane * bits % 32;
        let shifted = self.lanes(packet, lane, 1).0.shifted_right(shift);
        if shift + bits == 32 { shifted } else { shifted.masked((1 << bits) - 1) }
    }

    pub fn lane(&self, packet: ValueId, lane: u32) -> Expr {
        let holder = self.lanes(packet, lane, 1).0;
        match self.packet_format(packet) {
            Format::Bool => self.narrow_lane(packet, lane).infix("!=", Expr::u32(0)),
            Format::U8 | Format::U16 => self.narrow_lane(packet, lane),
            format @ (Format::I8 | Format::I16) => {
                let bits = format.bytes() * 8;
                let at_top = holder.shifted_left(32 - bits - lane * bits % 32);
                Shape::WORD.bitcast(at_top, Scalar::I32.times(1)).shifted_right(32 - bits)
            }
            Format::F16 if self.target.f16 => Expr::call("f32", [self.f16_lane(packet, lane)]),
            Format::F16 => Scalar::F32.times(2).components(Expr::call("unpack2x16float", [holder]), lane % 2, 1),
            Format::Bf16 => {
                let bits = if lane % 2 == 1 { holder.masked(0xffff_0000) } else { holder.shifted_left(16) };
                Shape::WORD.bitcast(bits, Scalar::F32.times(1))
            }
            _ => holder,
        }
    }
}

/// The first bit, in its word, of an access of less than a word.
pub(super) fn shift_in_word(index: Expr, bytes: u32) -> Expr {
    index.modulo(4 / bytes).times(bytes * 8)
}

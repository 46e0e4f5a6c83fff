//! Turns a signature into the views and scalars that a kernel's body is called with.

use super::{
    call::GRID_WORDS,
    grid::Mapping,
    signature::{Entry, ViewClass},
};
use crate::{
    DType,
    expansion::{control::when, less_or_equal},
    lang::{
        Raw, Val, View,
        memory::Memory,
        threads::builtin,
        trace::{build, with_trace},
        unravel,
    },
};
use rustc_hash::FxHashMap;
use tilewright_ir::{Binary, Builtin, Facts, Kind, MemoryId, Space, Unary};

/// A tensor has fewer than 2³¹ elements.
const MAX_EXTENT: u32 = i32::MAX as u32;

pub struct Arguments<'a> {
    entries: std::slice::Iter<'a, Entry>,
    names: std::slice::Iter<'a, &'static str>,
    next_word: u32,
    /// The words that are constants.
    fixed: FxHashMap<u32, u32>,
    /// The memory of each view so far.
    memories: Vec<MemoryId>,
}

fn word<T>(name: &str, index: u32, facts: Facts) -> Val<T> {
    Val::new(DType::U32, build(|builder| builder.launch_word(name, index, facts)))
}

impl<'a> Arguments<'a> {
    pub(super) fn new(entries: &'a [Entry], names: &'a [&'static str]) -> Self {
        let fixed = |entry: &Entry| if let Entry::Fixed { word, value } = *entry { Some((word, value)) } else { None };
        let fixed = entries.iter().filter_map(fixed).collect();
        Self { entries: entries.iter(), names: names.iter(), next_word: GRID_WORDS as u32, fixed, memories: vec![] }
    }

    pub(super) fn view_of(&self, memory: MemoryId) -> Option<u16> {
        self.memories.iter().position(|&known| known == memory).map(|position| position as u16)
    }

    fn list<V>(&mut self, receive: impl Fn(&mut Self, &str, Entry) -> V) -> Vec<V> {
        let (Some(&Entry::List { len }), Some(name)) = (self.entries.next(), self.names.next()) else {
            unreachable!("a launcher receives its arguments in the order that it described them")
        };
        let element = |position| {
            let entry = *self.entries.next().expect("a list is followed by its entries");
            receive(self, &if len == 1 { name.to_string() } else { format!("{name}{position}") }, entry)
        };
        (0..len).map(element).collect()
    }

    fn word<T>(&mut self, name: &str, facts: Facts) -> Val<T> {
        self.next_word += 1;
        match self.fixed.get(&(self.next_word - 1)) {
            Some(&value) => Val::<u32>::from(value).retype(),
            None => word(name, self.next_word - 1, facts),
        }
    }

    pub fn views<T, const R: usize>(&mut self) -> Vec<View<T, R>> {
        self.list(|this, name, entry| {
            let Entry::View(class) = entry else { unreachable!("`{name}` was described as views") };
            let (memory, offset, axes) = this.layout(name, class);
            View::new(memory, offset, axes, class.writable)
        })
    }

    fn layout(&mut self, name: &str, class: ViewClass) -> (Memory, Val<usize>, Vec<[Val<usize>; 2]>) {
        let shared = self.memories.get(usize::from(class.buffer)).copied();
        let id = shared.unwrap_or_else(|| build(|builder| builder.memory(name, class.dtype.format(), Space::Storage)));
        self.memories.push(id);
        let (any, aligned) = (Facts::at_most(MAX_EXTENT), Facts { zeros: class.alignment.into(), max: MAX_EXTENT });
        let offset = self.word(&format!("{name}_offset"), aligned);
        let axes = (0..class.rank).map(|axis| {
            let is_contiguous = class.contiguous == Some(axis);
            let size = self.word(&format!("{name}_size{axis}"), if is_contiguous { aligned } else { any });
            let stride = self.word(&format!("{name}_stride{axis}"), aligned);
            let is_known = is_contiguous || class.broadcast >> axis & 1 == 1;
            [size, if is_known { usize::from(is_contiguous).into() } else { stride }]
        });
        (Memory { id, dtype: class.dtype }, offset, axes.collect())
    }

    pub fn scalars<T>(&mut self) -> Vec<Val<T>> {
        self.list(|this, name, entry| {
            let Entry::Scalar(dtype) = entry else { unreachable!("`{name}` was described as scalars") };
            this.scalar(name, dtype).retype()
        })
    }

    fn scalar(&mut self, name: &str, dtype: DType) -> Raw {
        let first: Val<u32> = self.word(name, Facts::NONE);
        let mut second = || self.word::<u32>(&format!("{name}_high"), Facts::NONE);
        match dtype {
            DType::Bool => first.cast_to(dtype),
            _ if dtype.is_complex() => {
                Raw::from_parts(dtype, &[first, second()].map(|part| part.bitcast::<f32>().id()))
            }
            _ if dtype.size() == 8 => {
                let bits = first.cast::<u64>() | (second().cast::<u64>() << Val::from(32));
                bits.convert(Unary::Bitcast, dtype)
            }
            _ => first.convert(Unary::Bitcast, dtype),
        }
    }
}

/// Starts a kernel whose grid was folded into two axes.
pub(super) fn unfold_grid(mapping: Mapping) {
    let [x, y, z]: [Val<usize>; 3] = [0, 1, 2].map(|axis| word("workgroups", axis, Facts::NONE));
    let [column, row] = [0, 1].map(|axis| builtin(Builtin::WorkgroupId(axis)));
    let position = match mapping {
        Mapping::Sliced(first) => column + word("first_workgroup", first, Facts::NONE),
        _ => row * builtin(Builtin::WorkgroupCount(0)) + column,
    };
    let total = x.binary(Binary::Mul, y) * z;
    when(less_or_equal(total, position), || build(|builder| builder.jump(Kind::Return)));
    let ids = unravel(position, [z, y, x]).to_vec();
    let grid = [[ids[2], ids[1], ids[0]], [x, y, z]].map(|values| values.map(Val::id));
    with_trace(|trace| trace.folded_grid = Some(grid));
}

//! Which element of a table each position of a dense tensor stands for.

use crate::shape::{Dims, broadcast_stride};
use smallvec::SmallVec;
use tilewright_runtime::{Result, prelude::*};

/// Pairs each position with an element of a table. Each of the table's axes is indexed, or is followed by an axis of the
/// positions, or has its first element alone selected.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    /// The sizes of the positions.
    pub sizes: Dims,
    /// For each axis of the positions: the table's axis that has the same coordinate.
    pub follows: SmallVec<[Option<usize>; 6]>,
    /// An axis of the table, and integers that broadcast to the positions and give the coordinate along it.
    pub indices: SmallVec<[(usize, Tensor); 2]>,
    /// A negative index counts from the end.
    pub wraps: bool,
    /// It is known that no two positions have the same element.
    pub is_distinct: bool,
}

/// What changes along an axis of the positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// The indices at most, so two positions along it may have one element.
    List,
    /// The indices, and a coordinate of the table.
    Both,
    /// A coordinate of the table alone.
    Row,
}

/// What a kernel is told about a selection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Walk {
    pub roles: SmallVec<[Role; 6]>,
    pub wraps: bool,
}

/// A selection's tensors, with as few axes as can be.
pub(super) struct Merged {
    pub walk: Walk,
    /// The indexed axes, and then those that are followed.
    pub table: Tensor,
    pub dense: Tensor,
    pub indices: SmallVec<[Tensor; 2]>,
}

impl Selection {
    /// `table[.., index, ..]` at one axis.
    pub fn along(table: &Tensor, axis: usize, index: &Tensor) -> Result<Self> {
        let mut selection = Self::default();
        let inner = table.rank() - axis - 1;
        selection.follow(table, 0..axis);
        selection.list(index.sizes());
        selection.follow(table, axis + 1..table.rank());
        selection.index(axis, index, inner)?;
        Ok(selection)
    }

    /// Appends axes that follow these axes of the table.
    pub fn follow(&mut self, table: &Tensor, axes: impl IntoIterator<Item = usize>) {
        for axis in axes {
            self.sizes.push(table.size(axis));
            self.follows.push(Some(axis));
        }
    }

    /// Appends axes that follow none of the table's.
    pub fn list(&mut self, sizes: &[usize]) {
        self.sizes.extend_from_slice(sizes);
        self.follows.resize(self.sizes.len(), None);
    }

    /// Appends an index whose last axis is `inner` axes before the last of the positions.
    pub fn index(&mut self, axis: usize, index: &Tensor, inner: usize) -> Result<()> {
        self.indices.push((axis, with_trailing_axes(index, inner)?));
        Ok(())
    }

    /// Takes a `dense` that broadcasts to the positions, of which there are some.
    pub(super) fn merge(&self, table: &Tensor, dense: &Tensor) -> Result<Merged> {
        let axes = self.merged_axes(table, dense);
        let sizes: Dims = axes.iter().map(|axis| axis.size).collect();
        let view = |tensor: &Tensor, which: usize| {
            let strides: Dims = axes.iter().map(|axis| axis.strides[which]).collect();
            tensor.as_strided(&sizes, &strides, tensor.offset())
        };
        let indexed = self.indices.iter().map(|&(axis, _)| (table.size(axis), table.stride(axis)));
        let followed = axes.iter().filter(|axis| axis.role != Role::List).map(|axis| (axis.size, axis.strides[0]));
        let (table_sizes, table_strides): (Dims, Dims) = indexed.chain(followed).unzip();
        Ok(Merged {
            walk: Walk { roles: axes.iter().map(|axis| axis.role).collect(), wraps: self.wraps },
            table: table.as_strided(&table_sizes, &table_strides, table.offset())?,
            dense: view(dense, 1)?,
            indices: self
                .indices
                .iter()
                .zip(2..)
                .map(|((_, index), which)| view(index, which))
                .collect::<Result<_>>()?,
        })
    }

    fn merged_axes(&self, table: &Tensor, dense: &Tensor) -> SmallVec<[Axis; 4]> {
        let mut axes = SmallVec::<[Axis; 4]>::new();
        for (position, &size) in self.sizes.iter().enumerate().filter(|&(_, &size)| size != 1) {
            let others = [dense].into_iter().chain(self.indices.iter().map(|(_, index)| index));
            let mut strides = Dims::from_elem(self.follows[position].map_or(0, |axis| table.stride(axis)), 1);
            strides.extend(others.map(|tensor| broadcast_stride(tensor, self.sizes.len(), position)));
            let role = match self.follows[position] {
                None => Role::List,
                Some(_) if strides[2..].iter().all(|&stride| stride == 0) => Role::Row,
                Some(_) => Role::Both,
            };
            let axis = Axis { size, role, strides };
            match axes.last_mut() {
                Some(outer) if outer.continues(&axis) => *outer = Axis { size: outer.size * size, ..axis },
                _ => axes.push(axis),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { size: 1, role: Role::List, strides: Dims::from_elem(0, 2 + self.indices.len()) });
        }
        axes
    }
}

fn with_trailing_axes(index: &Tensor, count: usize) -> Result<Tensor> {
    let [sizes, strides] = [index.sizes(), index.strides()]
        .map(|own| own.iter().copied().chain(std::iter::repeat_n(1, count)).collect::<Dims>());
    index.as_strided(&sizes, &strides, index.offset())
}

struct Axis {
    size: usize,
    role: Role,
    /// Of the table, of the dense tensor, and of each index.
    strides: Dims,
}

impl Axis {
    fn continues(&self, inner: &Self) -> bool {
        self.role == inner.role
            && self.strides.iter().zip(&inner.strides).all(|(&outer, own)| outer == own * inner.size)
    }
}

impl Merged {
    pub fn index_views(&self) -> SmallVec<[&Tensor; 2]> {
        self.indices.iter().collect()
    }

    /// The sizes of the axes whose role passes a test.
    pub fn sizes_where(&self, test: impl Fn(Role) -> bool) -> impl Iterator<Item = usize> {
        self.dense.sizes().iter().zip(&self.walk.roles).filter(move |&(_, &role)| test(role)).map(|(&size, _)| size)
    }

    pub fn last_size(&self) -> usize {
        self.dense.size(self.dense.rank() - 1)
    }
}

/// An index as a coordinate along an axis of `size` elements. One that is out of range raises an error, and gives `size`.
#[device]
pub(crate) fn checked_slot(index: Any, size: usize, wraps: bool) -> usize {
    let given = index as i64;
    let index = if wraps && given < 0 { given + size as i64 } else { given };
    let is_inside = (index as u64) < size as u64;
    if !is_inside {
        raise_out_of_range("an index is out of range", given, size);
    }
    select(is_inside, index as usize, size)
}

impl Walk {
    pub fn ends_in_row(&self) -> bool {
        self.roles.last() == Some(&Role::Row)
    }

    /// The entries of the axes that have one of these roles.
    fn only(&self, entries: Vector<usize>, roles: &[Role]) -> Vector<usize> {
        entries.into_iter().zip(&self.roles).filter(|(_, role)| roles.contains(role)).map(|(entry, _)| entry).collect()
    }

    /// The table's coordinates for `count` positions along the last axis, from `at` on.
    pub fn places(
        &self,
        indices: &[View<Any, DYN>],
        table_sizes: Vector<usize>,
        at: Vector<usize>,
        count: Val<usize>,
    ) -> Vec<Vector<usize>> {
        let loaded: Vec<_> = indices.iter().map(|index| index.load(at, count).to_vec()).collect();
        let last = at.len() - 1;
        let place = |lane: usize| {
            let slot = |(index, size): (&Vec<Val<Any>>, _)| checked_slot(index[lane], size, self.wraps.into());
            let slots: Vector<usize> = loaded.iter().zip(table_sizes).map(slot).collect();
            let at = at.with(last.into(), at.to_vec()[last] + lane.into());
            slots.concat(self.only(at, &[Role::Both, Role::Row]))
        };
        (0..count.constant()).map(place).collect()
    }

    /// [`places`](Self::places) for one position.
    pub fn place(&self, indices: &[View<Any, DYN>], table_sizes: Vector<usize>, at: Vector<usize>) -> Vector<usize> {
        self.places(indices, table_sizes, at, 1.into())[0]
    }

    /// Which row of the table a position has: its place without the [`Role::Row`] axes.
    pub fn row(&self, place: Vector<usize>, at: Vector<usize>) -> Vector<usize> {
        let indexed = place.len() - self.only(at, &[Role::Both, Role::Row]).len();
        place.slice(0.into(), indexed.into()).concat(self.only(at, &[Role::Both]))
    }

    /// The sizes of the positions, with 1 for each [`Role::Row`] axis.
    pub fn entry_sizes(&self, sizes: Vector<usize>) -> Vector<usize> {
        sizes
            .into_iter()
            .zip(&self.roles)
            .map(|(size, &role)| if role == Role::Row { 1.into() } else { size })
            .collect()
    }

    /// A position's number over all but the [`Role::Row`] axes. The positions of one entry have the same indices.
    pub fn entry(&self, at: Vector<usize>, sizes: Vector<usize>) -> Val<usize> {
        self.number(at, sizes, &[Role::List, Role::Both])
    }

    /// A position's number within its entry.
    pub fn column(&self, at: Vector<usize>, sizes: Vector<usize>) -> Val<usize> {
        self.number(at, sizes, &[Role::Row])
    }

    fn number(&self, at: Vector<usize>, sizes: Vector<usize>, roles: &[Role]) -> Val<usize> {
        let digits = self.only(at, roles).into_iter().zip(self.only(sizes, roles));
        digits.fold(0.into(), |number: Val<usize>, (digit, size)| number * size + digit)
    }
}

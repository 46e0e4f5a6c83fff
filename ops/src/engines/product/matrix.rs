//! A tensor seen as a batch of matrices.
//!
//! The batch, the row and the column are each a number in mixed radix, and each digit moves along one axis of the tensor.
//! Where two digits move along the same axis, the matrix is a sliding window: that is all there is to implicit GEMM.

use crate::engines::map::{common_power_of_two, run_length};
use smallvec::SmallVec;
use tilewright_runtime::{Result, Tensor};

pub(crate) const BATCH: usize = 0;
pub(crate) const ROW: usize = 1;
pub(crate) const COLUMN: usize = 2;

/// The longest run that anything loads or stores at once.
const LONGEST_RUN: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Digit {
    pub axis: usize,
    pub extent: usize,
    /// Positions along the axis from one value of the digit to the next.
    pub step: isize,
}

pub(crate) type Digits = SmallVec<[Digit; 5]>;

/// Where an element falls outside the tensor, it reads as zero and is not written.
#[derive(Clone, Debug)]
pub(crate) struct Matrix {
    /// All of the same sizes, and indexed alike.
    pub tensors: SmallVec<[Tensor; 2]>,
    /// Of the batch, the row and the column, the most significant first.
    pub digits: [Digits; 3],
    /// Along each axis, where the digits start from.
    pub origin: SmallVec<[isize; 6]>,
}

/// What a kernel is specialised on for a [`Matrix`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Indexing {
    /// The axis of each digit.
    pub(super) axes: [SmallVec<[u8; 5]>; 3],
    /// A bit for each axis that has one digit, which simply counts along it.
    pub(super) plain: u64,
    /// `ROW` or `COLUMN`: the one that runs go along.
    pub along: usize,
    /// How many consecutive elements are sure to differ in the last digit alone.
    pub run: usize,
    /// For the batch, the row and the column: whether the kernel is sure never to pass its extent.
    pub stays_inside: [bool; 3],
}

/// A [`Matrix`] as the arguments of a kernel.
#[derive(Clone)]
pub(crate) struct Prepared {
    pub views: SmallVec<[Tensor; 2]>,
    /// The origin of each axis, and then the extent and the step of each digit.
    pub numbers: SmallVec<[usize; 24]>,
    pub indexing: Indexing,
}

impl Matrix {
    /// Each of the given axes is one digit.
    pub fn new(tensor: Tensor, axes: [&[usize]; 3]) -> Self {
        let digits =
            axes.map(|axes| axes.iter().map(|&axis| Digit { axis, extent: tensor.size(axis), step: 1 }).collect());
        Self { origin: SmallVec::from_elem(0, tensor.rank()), tensors: [tensor].into_iter().collect(), digits }
    }

    pub fn tensor(&self) -> &Tensor {
        &self.tensors[0]
    }

    /// How many batches, rows or columns there are.
    pub fn extent(&self, part: usize) -> usize {
        self.digits[part].iter().fold(1, |product, digit| product.saturating_mul(digit.extent))
    }

    pub fn transposed(mut self) -> Self {
        self.digits.swap(ROW, COLUMN);
        self
    }

    /// The digit that differs between neighbours in a row or in a column.
    fn fastest_digit(&self, part: usize) -> Option<&Digit> {
        self.digits[part].iter().rfind(|digit| digit.extent > 1)
    }

    /// Elements in memory between those neighbours.
    pub fn stride(&self, part: usize) -> usize {
        let distance = |digit: &Digit| self.tensor().stride(digit.axis).saturating_mul(digit.step.unsigned_abs());
        self.fastest_digit(part).map_or(usize::MAX, distance)
    }

    /// Whether an axis has one digit, which simply counts along it.
    pub fn is_plain(&self, axis: usize) -> bool {
        let size = self.tensor().size(axis);
        let mut digits = self.digits.iter().flatten().filter(|digit| digit.axis == axis && digit.extent != 1);
        let counts_along = digits.next().map_or(size == 1, |digit| digit.step == 1 && digit.extent == size);
        counts_along && digits.next().is_none() && self.origin[axis] == 0
    }

    /// `ROW` or `COLUMN`: the one whose neighbours are nearer in memory, or else whose runs are longer, or else `preferred`.
    pub fn nearer(&self, preferred: usize) -> usize {
        let run = |part: usize| self.fastest_digit(part).map(|digit| digit.extent);
        let distance = |part| (self.stride(part).wrapping_sub(1), std::cmp::Reverse(run(part)));
        if distance(ROW + COLUMN - preferred) < distance(preferred) { ROW + COLUMN - preferred } else { preferred }
    }

    /// `ROW` or `COLUMN`: the one that neighbouring threads should store along.
    pub fn stored_along(&self) -> usize {
        const LONGEST_SKIPPED: usize = 4;
        let nearer = self.nearer(COLUMN);
        // A few phases of a stride are too short a run: after them, threads would be a whole channel apart.
        match [nearer, ROW + COLUMN - nearer].map(|part| self.fastest_digit(part)) {
            [Some(phase), Some(position)] if phase.axis == position.axis && phase.extent <= LONGEST_SKIPPED => {
                ROW + COLUMN - nearer
            }
            _ => nearer,
        }
    }

    /// Joins the digits that can be joined, for runs along the rows or the columns.
    pub fn prepare(&self, along: usize) -> Result<Prepared> {
        let mut axes = Axes::of(self);
        let digits = self.digits.each_ref().map(|digits| axes.join(self, digits));
        let kept: SmallVec<[usize; 6]> = (0..axes.sizes.len()).filter(|&axis| !axes.is_dropped[axis]).collect();
        let renumbered = |axis| kept.iter().position(|&known| known == axis).unwrap_or_default();

        let run = match &digits[along][..] {
            [only] if axes.is_plain[only.axis] => LONGEST_RUN,
            [.., last] if last.step == 1 => run_length(last.extent, LONGEST_RUN, self.tensor().len()),
            _ => 1,
        };
        // The GPU wraps at 32 bits, so a negative number is its two's complement there.
        let word = |signed: isize| signed as u32 as usize;
        let mut numbers: SmallVec<_> = kept.iter().map(|&axis| word(self.origin[axis])).collect();
        for (part, digits) in digits.iter().enumerate() {
            for (position, digit) in digits.iter().enumerate() {
                let is_in_runs = part == along && position + 1 == digits.len();
                numbers.extend([digit.extent / if is_in_runs { run } else { 1 }, word(digit.step)]);
            }
        }
        let view = |tensor: &Tensor| {
            let sizes: SmallVec<[_; 6]> = kept.iter().map(|&axis| axes.sizes[axis]).collect();
            let strides: SmallVec<[_; 6]> = kept.iter().map(|&axis| tensor.stride(axis)).collect();
            tensor.as_strided(&sizes, &strides, tensor.offset())
        };
        let indexing = Indexing {
            axes: digits.each_ref().map(|digits| digits.iter().map(|digit| renumbered(digit.axis) as u8).collect()),
            plain: kept.iter().enumerate().map(|(position, &axis)| u64::from(axes.is_plain[axis]) << position).sum(),
            along,
            run,
            stays_inside: [true, false, false],
        };
        Ok(Prepared { views: self.tensors.iter().map(view).collect::<Result<_>>()?, numbers, indexing })
    }
}

impl Prepared {
    /// How many elements of the first tensor one instruction can move.
    pub fn width(&self) -> usize {
        let (view, Indexing { axes, along, run, .. }) = (&self.views[0], &self.indexing);
        let Some(last) = axes[*along].last().map(|&axis| usize::from(axis)).filter(|&axis| view.stride(axis) == 1)
        else {
            return 1;
        };
        let others = (0..view.rank()).filter(|&axis| axis != last && view.size(axis) > 1).map(|axis| view.stride(axis));
        others.chain([view.offset(), view.size(last), 16 / view.dtype().size()]).fold(*run, common_power_of_two)
    }
}

/// The axes of a matrix's tensors while digits are being joined.
struct Axes {
    sizes: SmallVec<[usize; 6]>,
    is_plain: SmallVec<[bool; 6]>,
    is_dropped: SmallVec<[bool; 6]>,
}

impl Axes {
    fn of(matrix: &Matrix) -> Self {
        let sizes = SmallVec::from_slice(matrix.tensor().sizes());
        let is_plain: SmallVec<[bool; 6]> = (0..sizes.len()).map(|axis| matrix.is_plain(axis)).collect();
        let is_dropped = is_plain.iter().zip(&sizes).map(|(&is_plain, &size)| is_plain && size == 1).collect();
        Self { sizes, is_plain, is_dropped }
    }

    fn join(&mut self, matrix: &Matrix, digits: &[Digit]) -> Digits {
        let mut joined = Digits::new();
        for &digit in digits.iter().filter(|digit| digit.extent != 1) {
            let follows = |outer: &mut Digit| {
                let is_adjacent =
                    |tensor: &Tensor| tensor.stride(outer.axis) == tensor.stride(digit.axis) * digit.extent;
                self.is_plain[outer.axis] && self.is_plain[digit.axis] && matrix.tensors.iter().all(is_adjacent)
            };
            let outer_extent = match joined.last_mut().is_some_and(follows) {
                true => {
                    joined.pop().inspect(|outer| self.is_dropped[outer.axis] = true).map_or(1, |outer| outer.extent)
                }
                false => 1,
            };
            self.sizes[digit.axis] *= outer_extent;
            joined.push(Digit { extent: digit.extent * outer_extent, ..digit });
        }
        joined
    }
}

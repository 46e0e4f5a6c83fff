//! The commonest operators as methods of a tensor.

mod signs;
mod size;

pub use size::Size;

use crate::{self as ops, Operand};
use smallvec::SmallVec;
use std::borrow::Borrow;
use tilewright_runtime::{DType, Device, Element, Error, Literal, Result, Tensor};

/// Declares the trait and implements it, so that each method is written once.
macro_rules! methods {
    (
        unary { $($unary:ident)* }
        comparisons { $($comparison:ident)* }
        $($(#[doc = $doc:literal])+ fn $name:ident $([$($generics:tt)*])? ($($parameters:tt)*) -> $result:ty $body:block)*
    ) => {
        /// The commonest operators as methods of a [`Tensor`]. Each other one is a function of this module.
        ///
        /// An axis that is an `i64` may count from the end: -1 is the last.
        pub trait TensorOps {
            $(
                #[doc = concat!("[`", stringify!($unary), "`](crate::", stringify!($unary), "()) of each element.")]
                fn $unary(&self) -> Result<Tensor>;
            )*
            $(
                #[doc = concat!("The booleans of [`", stringify!($comparison), "`](crate::", stringify!($comparison), "()).")]
                fn $comparison<'a>(&self, other: impl Into<Operand<'a>>) -> Result<Tensor>;
            )*
            $($(#[doc = $doc])+ fn $name $(<$($generics)*>)? ($($parameters)*) -> Result<$result>;)*
        }

        impl TensorOps for Tensor {
            $(fn $unary(&self) -> Result<Tensor> {
                ops::$unary(self)
            })*
            $(fn $comparison<'a>(&self, other: impl Into<Operand<'a>>) -> Result<Tensor> {
                ops::$comparison(self, other)
            })*
            $(fn $name $(<$($generics)*>)? ($($parameters)*) -> Result<$result> $body)*
        }
    };
}

fn handles(tensors: &[impl Borrow<Tensor>]) -> SmallVec<[Tensor; 4]> {
    tensors.iter().map(|tensor| tensor.borrow().clone()).collect()
}

fn last_size(input: &Tensor) -> Result<[i64; 1]> {
    input.sizes().last().map(|size| [size.signed()]).ok_or_else(|| Error::invalid("self", "has no axis to normalise"))
}

methods! {
    unary { abs cos exp gelu log relu rsqrt sigmoid silu sin sqrt tanh }
    comparisons { eq ge gt le lt ne }

    /// A new tensor of one value.
    fn full(device: &Device, sizes: &[usize], value: impl Into<Literal>, dtype: DType) -> Tensor {
        ops::fill_(&Tensor::empty(device, sizes, dtype)?, value.into())
    }

    /// A new tensor of ones.
    fn ones(device: &Device, sizes: &[usize], dtype: DType) -> Tensor {
        Self::full(device, sizes, 1, dtype)
    }

    /// Draws from 0 up to 1. [`manual_seed`](crate::manual_seed) makes them repeat.
    fn rand(device: &Device, sizes: &[usize], dtype: DType) -> Tensor {
        ops::uniform_(&Tensor::empty(device, sizes, dtype)?)
    }

    /// Draws from the standard normal distribution.
    fn randn(device: &Device, sizes: &[usize], dtype: DType) -> Tensor {
        ops::normal_(&Tensor::empty(device, sizes, dtype)?)
    }

    /// The numbers from `start` up to `end`, in steps of 1, with the dtype of their Rust type.
    fn arange[T: Element](device: &Device, start: T, end: T) -> Tensor {
        ops::arange_from_with(start, end, Some(T::DTYPE), None, device, None)
    }

    /// Tensors, or references to them, one after another along an axis.
    fn cat(tensors: &[impl Borrow<Tensor>], axis: i64) -> Tensor {
        ops::cat_with(&handles(tensors), axis)
    }

    /// Tensors of the same sizes, or references to them, along a new axis.
    fn stack(tensors: &[impl Borrow<Tensor>], axis: i64) -> Tensor {
        ops::stack_with(&handles(tensors), axis)
    }

    /// `function(self)`, so that any function of a tensor can stand in a chain of methods.
    fn apply['a, T](&'a self, function: impl FnOnce(&'a Tensor) -> Result<T>) -> T {
        function(self)
    }

    /// This tensor if it has the dtype, or else a copy that has.
    fn to(&self, dtype: DType) -> Tensor {
        if self.dtype() == dtype { Ok(self.clone()) } else { ops::to_copy_with(self, Some(dtype), None, false, None) }
    }

    /// This tensor if it is row-major with no gaps, or else a copy that is.
    fn contiguous(&self) -> Tensor {
        if self.is_contiguous() { Ok(self.clone()) } else { ops::clone_with(self, Some(ops::MemoryFormat::Contiguous)) }
    }

    /// The same elements with other sizes, of which one may be -1. It is a view if it can be, and otherwise a copy.
    fn reshape(&self, sizes: &[impl Size]) -> Tensor {
        ops::reshape(self, &sizes.iter().map(|size| size.signed()).collect::<SmallVec<[i64; 6]>>())
    }

    /// Writes `source`, broadcast and converted, over this tensor.
    fn copy_from(&self, source: &Tensor) -> () {
        ops::copy_(self, source).map(drop)
    }

    /// Writes a value of the host over each element, in row-major order, and converts it to this tensor's dtype.
    fn copy_from_slice(&self, values: &[impl Element]) -> () {
        if values.len() != self.len() {
            return Err(Error::invalid("values", format!("{} do not fill the sizes {:?}", values.len(), self.sizes())));
        }
        self.copy_from(&Tensor::from_slice(self.device(), values, self.sizes())?)
    }

    /// Each element to a power.
    fn pow['a](&'a self, exponent: impl Into<Operand<'a>>) -> Tensor {
        ops::pow(self, exponent)
    }

    /// The greater of each pair of elements.
    fn maximum(&self, other: &Tensor) -> Tensor {
        ops::maximum(self, other)
    }

    /// The lesser of each pair of elements.
    fn minimum(&self, other: &Tensor) -> Tensor {
        ops::minimum(self, other)
    }

    /// Each element, kept between two bounds.
    fn clamp(&self, min: impl Into<Literal>, max: impl Into<Literal>) -> Tensor {
        ops::clamp_with(self, Some(Operand::Number(min.into())), Some(Operand::Number(max.into())))
    }

    /// This tensor with `value` where `mask` is true.
    fn masked_fill['a](&self, mask: &Tensor, value: impl Into<Operand<'a>>) -> Tensor {
        ops::masked_fill(self, mask, value)
    }

    /// The sum of all elements.
    fn sum_all(&self) -> Tensor {
        ops::sum(self)
    }

    /// The mean of all elements.
    fn mean_all(&self) -> Tensor {
        ops::mean(self)
    }

    /// The sums along some axes, which are removed.
    fn sum(&self, axes: &[i64]) -> Tensor {
        ops::sum_dim(self, Some(axes))
    }

    /// The means along some axes, which are removed.
    fn mean(&self, axes: &[i64]) -> Tensor {
        ops::mean_dim(self, Some(axes))
    }

    /// The greatest elements along some axes, which are removed.
    fn amax(&self, axes: &[i64]) -> Tensor {
        ops::amax_with(self, axes, false)
    }

    /// The least elements along some axes, which are removed.
    fn amin(&self, axes: &[i64]) -> Tensor {
        ops::amin_with(self, axes, false)
    }

    /// The index of the greatest element along an axis.
    fn argmax(&self, axis: i64) -> Tensor {
        ops::argmax_with(self, Some(axis), false)
    }

    /// The `k` greatest elements along the last axis, the greatest first, and their indices.
    fn topk(&self, k: usize) -> (Tensor, Tensor) {
        ops::topk(self, k.signed())
    }

    /// The slices along an axis that a vector of indices names.
    fn index_select(&self, axis: i64, indices: &Tensor) -> Tensor {
        ops::index_select(self, axis, indices)
    }

    /// The row of this matrix for each index.
    fn embedding(&self, indices: &Tensor) -> Tensor {
        ops::embedding(self, indices)
    }

    /// `exp` of each element, over the sum of those along an axis.
    fn softmax(&self, axis: i64) -> Tensor {
        ops::softmax(self, axis)
    }

    /// The logarithm of [`softmax`](Self::softmax).
    fn log_softmax(&self, axis: i64) -> Tensor {
        ops::log_softmax(self, axis)
    }

    /// Python's `self @ other`: a product of vectors, matrices or batches of them.
    fn matmul(&self, other: &Tensor) -> Tensor {
        ops::matmul(self, other)
    }

    /// `self @ weight.t() + bias`, along the last axis.
    fn linear(&self, weight: &Tensor, bias: Option<&Tensor>) -> Tensor {
        ops::linear_with(self, weight, bias)
    }

    /// `softmax(self @ key.mT / sqrt(depth) + mask) @ value`, for queries of sizes `[.., heads, positions, depth]`.
    ///
    /// A mask of booleans is true where a query may attend. Several heads of queries may share one of keys and values.
    fn attention(&self, key: &Tensor, value: &Tensor, mask: Option<&Tensor>, is_causal: bool) -> Tensor {
        let has_heads = [self, key, value].iter().all(|tensor| tensor.rank() > 2);
        ops::scaled_dot_product_attention_with(self, key, value, mask, 0.0, is_causal, None, has_heads)
    }

    /// Divides each row along the last axis by the root of its mean square, and then scales it.
    fn rms_norm(&self, weight: Option<&Tensor>, eps: f64) -> Tensor {
        ops::rms_norm_with(self, &last_size(self)?, weight, Some(eps))
    }

    /// Gives each row along the last axis a mean of 0 and a variance of 1, and then scales and shifts it.
    fn layer_norm(&self, weight: Option<&Tensor>, bias: Option<&Tensor>, eps: f64) -> Tensor {
        Ok(ops::native_layer_norm(self, &last_size(self)?, weight, bias, eps)?.0)
    }

    /// Standardises each channel, which is axis 1, by a given mean and variance, and then scales and shifts it.
    fn batch_norm(&self, mean: &Tensor, variance: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, eps: f64) -> Tensor {
        Ok(ops::native_batch_norm(self, weight, bias, Some(mean), Some(variance), false, 0.0, eps)?.0)
    }

    /// The convolution of a batch of images with filters, with one stride and one padding for both axes.
    fn conv2d(&self, weight: &Tensor, bias: Option<&Tensor>, stride: usize, padding: usize) -> Tensor {
        ops::convolution(self, weight, bias, &[stride.signed(); 2], &[padding.signed(); 2], &[1; 2], false, &[0; 2], 1)
    }

    /// The greatest element of each square window over the last two axes.
    fn max_pool2d(&self, side: usize, stride: usize, padding: usize) -> Tensor {
        let [side, stride, padding] = [side, stride, padding].map(|size| [size.signed()]);
        Ok(ops::max_pool2d_with_indices_with(self, &side, &stride, &padding, &[1], false)?.0)
    }
}

//! Prints a tensor's values.

use super::Tensor;
use crate::{Complex32, Complex64, DType, Element, Result, bf16, f16};
use std::fmt::{self, Display, Formatter};

/// Of a tensor with more elements, only the ends of each axis are shown.
const MOST_ELEMENTS: usize = 1000;
const AT_EACH_END: usize = 3;
/// A longer stretch of storage is read in parts, so that printing a large tensor copies little of it.
const LONGEST_READ: usize = 1 << 20;
const LINE_WIDTH: usize = 80;
const OPENING: &str = "tensor(";

/// Waits for queued work, and prints as PyTorch does. `{:.2}` sets the decimals, which are otherwise 4.
///
/// A tensor that cannot be read, because a fault has spoiled it for example, shows the error in place of its values.
impl Display for Tensor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_cut = self.len() > MOST_ELEMENTS;
        let mut numbers = Vec::new();
        let outcome = self.read_shown(is_cut, &mut numbers);
        f.write_str(OPENING)?;
        match &outcome {
            Err(error) => write!(f, "<{error}>")?,
            Ok(()) if self.is_empty() => f.write_str("[]")?,
            Ok(()) => {
                let texts = aligned(&numbers, f.precision().unwrap_or(4));
                write_axes(f, self.sizes(), is_cut, OPENING.len(), &mut texts.into_iter())?;
            }
        }
        if is_cut || self.is_empty() || outcome.is_err() {
            write!(f, ", sizes={:?}", self.sizes())?;
        }
        write!(f, ", dtype={})", self.dtype())
    }
}

enum Number {
    Exact(String),
    Real(f64),
    Complex(f64, f64),
}

impl Number {
    fn decode(dtype: DType, bytes: &[u8]) -> Self {
        fn read<T: Element + bytemuck::Pod>(bytes: &[u8]) -> T {
            bytemuck::pod_read_unaligned(bytes)
        }
        let exact = |value: &dyn Display| Self::Exact(value.to_string());
        match dtype {
            DType::Bool => exact(&(bytes[0] != 0)),
            DType::U8 => exact(&read::<u8>(bytes)),
            DType::I8 => exact(&read::<i8>(bytes)),
            DType::U16 => exact(&read::<u16>(bytes)),
            DType::I16 => exact(&read::<i16>(bytes)),
            DType::U32 => exact(&read::<u32>(bytes)),
            DType::I32 => exact(&read::<i32>(bytes)),
            DType::U64 => exact(&read::<u64>(bytes)),
            DType::I64 => exact(&read::<i64>(bytes)),
            DType::F16 => Self::Real(read::<f16>(bytes).into()),
            DType::Bf16 => Self::Real(read::<bf16>(bytes).into()),
            DType::F32 => Self::Real(read::<f32>(bytes).into()),
            DType::F64 => Self::Real(read(bytes)),
            DType::Complex32 => Self::complex(read::<Complex32>(bytes)),
            DType::Complex64 => Self::complex(read::<Complex64>(bytes)),
        }
    }

    fn complex(value: num_complex::Complex<impl Into<f64>>) -> Self {
        Self::Complex(value.re.into(), value.im.into())
    }

    /// Whether fixed decimals would hide it, or make it long.
    fn needs_exponent(&self) -> bool {
        let is_extreme = |part: f64| part.is_finite() && part != 0.0 && !(1e-4..1e8).contains(&part.abs());
        match *self {
            Self::Exact(_) => false,
            Self::Real(value) => is_extreme(value),
            Self::Complex(re, im) => is_extreme(re) || is_extreme(im),
        }
    }
}

impl Tensor {
    /// Appends the elements that are shown, in row-major order.
    fn read_shown(&self, is_cut: bool, numbers: &mut Vec<Number>) -> Result<()> {
        let size = self.dtype().size();
        if self.span() * size > LONGEST_READ {
            let mut indices = shown(self.size(0), is_cut).flatten();
            return indices.try_for_each(|index| self.select(0, index)?.read_shown(is_cut, numbers));
        }
        let mut bytes = vec![0; self.span() * size];
        self.read_span(&mut bytes)?;
        let mut places = if self.is_empty() { vec![] } else { vec![0] };
        for (len, stride) in self.layout.axes() {
            let along = |&first: &usize| shown(len, is_cut).flatten().map(move |index| first + index * stride);
            places = places.iter().flat_map(along).collect();
        }
        numbers.extend(places.iter().map(|place| Number::decode(self.dtype(), &bytes[place * size..][..size])));
        Ok(())
    }
}

/// The indices that are shown of an axis, with `None` for those that are left out.
fn shown(len: usize, is_cut: bool) -> impl Iterator<Item = Option<usize>> {
    let gap = if is_cut && len > 2 * AT_EACH_END { AT_EACH_END..len - AT_EACH_END } else { len..len };
    (0..gap.start).map(Some).chain((!gap.is_empty()).then_some(None)).chain((gap.end..len).map(Some))
}

/// The numbers in one notation and one width.
fn aligned(numbers: &[Number], decimals: usize) -> Vec<String> {
    let has_exponent = numbers.iter().any(Number::needs_exponent);
    let text = |number: &Number| match (number, has_exponent) {
        (Number::Exact(text), _) => text.clone(),
        (Number::Real(value), false) => format!("{value:.decimals$}"),
        (Number::Real(value), true) => format!("{value:.decimals$e}"),
        (Number::Complex(re, im), false) => format!("{re:.decimals$}{im:+.decimals$}i"),
        (Number::Complex(re, im), true) => format!("{re:.decimals$e}{im:+.decimals$e}i"),
    };
    let texts: Vec<_> = numbers.iter().map(text).collect();
    let width = texts.iter().map(String::len).max().unwrap_or(0);
    texts.iter().map(|text| format!("{text:>width$}")).collect()
}

/// `column` is that of the opening bracket.
fn write_axes(
    f: &mut Formatter<'_>,
    sizes: &[usize],
    is_cut: bool,
    column: usize,
    texts: &mut std::vec::IntoIter<String>,
) -> fmt::Result {
    let Some((&len, inner)) = sizes.split_first() else { return f.write_str(&texts.next().unwrap_or_default()) };
    let width = texts.as_slice().first().map_or(0, String::len) + ", ".len();
    let in_a_line = if inner.is_empty() { (LINE_WIDTH.saturating_sub(column) / width).max(1) } else { 1 };
    f.write_str("[")?;
    for (position, index) in shown(len, is_cut).enumerate() {
        match position {
            0 => {}
            _ if !position.is_multiple_of(in_a_line) => f.write_str(", ")?,
            _ => write!(f, ",{}{}", "\n".repeat(inner.len().max(1)), " ".repeat(column + 1))?,
        }
        match index {
            Some(_) => write_axes(f, inner, is_cut, column + 1, texts)?,
            None => f.write_str("...")?,
        }
    }
    f.write_str("]")
}

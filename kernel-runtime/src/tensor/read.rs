//! Reads tensors back to the host.

use super::Tensor;
use crate::{DType, Element, Error, ErrorKind, Result, recorder};

impl Tensor {
    /// Lets this storage be read again, whatever faults of earlier launches have spoiled it.
    ///
    /// Call it before a kernel overwrites the whole storage, or to look at what a fault has left there.
    pub fn forget_faults(&self) {
        // Within a capture, the launches so far must still see the faults when they are replayed.
        if !(self.storage.is_placeholder() && recorder::has_used(&self.storage)) {
            self.storage.renew();
        }
    }

    /// Waits for all queued work, and returns the elements in row-major order. `T` must match the dtype.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let mut span = self.room_for_span()?;
        self.storage.read(self.span_bytes(), &mut |bytes| append(&mut span, bytes))?;
        self.elements_of(span)
    }

    /// As [`to_vec`](Self::to_vec), without blocking. The values are those of the moment when it is first polled.
    pub async fn to_vec_async<T: Element>(&self) -> Result<Vec<T>> {
        let mut span = self.room_for_span()?;
        self.storage.read_async(self.span_bytes(), &mut |bytes| append(&mut span, bytes)).await?;
        self.elements_of(span)
    }

    /// Waits for all queued work, and returns the one element of a tensor of any rank. `T` must match the dtype.
    pub fn item<T: Element>(&self) -> Result<T> {
        self.require_one_element()?;
        Ok(self.to_vec()?[0])
    }

    /// As [`item`](Self::item), without blocking.
    pub async fn item_async<T: Element>(&self) -> Result<T> {
        self.require_one_element()?;
        Ok(self.to_vec_async().await?[0])
    }

    /// Waits for all queued work, and copies the bytes from the first element to the last, gaps included.
    ///
    /// `into` must have the size of [`span`](Self::span) elements.
    pub fn read_span(&self, into: &mut [u8]) -> Result<()> {
        self.storage.read(self.span_bytes(), &mut self.filler(into)?)
    }

    /// As [`read_span`](Self::read_span), without blocking.
    pub async fn read_span_async(&self, into: &mut [u8]) -> Result<()> {
        self.storage.read_async(self.span_bytes(), &mut self.filler(into)?).await
    }

    fn room_for_span<T: Element>(&self) -> Result<Vec<T>> {
        if T::DTYPE != self.dtype() {
            return Err(Error::invalid("T", format!("a tensor of {} cannot be read as {}", self.dtype(), T::DTYPE)));
        }
        recorder::refuse("a read")?;
        reserve(self.span())
    }

    fn elements_of<T: Element>(&self, span: Vec<T>) -> Result<Vec<T>> {
        if self.is_contiguous() {
            return Ok(span);
        }
        let mut values = reserve(self.len())?;
        gather(&span, self.sizes(), self.strides(), &mut values);
        Ok(values)
    }

    fn require_one_element(&self) -> Result<()> {
        if self.len() != 1 {
            return Err(Error::invalid("self", format!("has sizes {:?}, and `item` needs one element", self.sizes())));
        }
        Ok(())
    }

    /// A sink that fills `into` with the span.
    fn filler(&self, mut into: &mut [u8]) -> Result<impl FnMut(&[u8]) -> Result<()>> {
        let bytes = self.span_bytes().len();
        if into.len() != bytes {
            return Err(Error::invalid("into", format!("has {} bytes, and the span has {bytes}", into.len())));
        }
        recorder::refuse("a read")?;
        Ok(move |bytes: &[u8]| {
            let (next, rest) = std::mem::take(&mut into).split_at_mut(bytes.len());
            next.copy_from_slice(bytes);
            into = rest;
            Ok(())
        })
    }
}

fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let full = |_| Error::new(ErrorKind::OutOfMemory, format!("the host has no memory left for {len} elements"));
    values.try_reserve_exact(len).map_err(full)?;
    Ok(values)
}

fn append<T: Element>(values: &mut Vec<T>, bytes: &[u8]) -> Result<()> {
    // Gaps and unset memory may hold any byte, which a Rust `bool` may not.
    if T::DTYPE == DType::Bool {
        values.extend(bytes.iter().map(|&byte| *bytemuck::checked::from_bytes::<T>(&[byte.min(1)])));
        return Ok(());
    }
    let elements = bytemuck::checked::try_cast_slice(bytes);
    values
        .extend_from_slice(elements.map_err(|error| Error::invalid("T", format!("cannot hold the values: {error}")))?);
    Ok(())
}

fn gather<T: Copy>(span: &[T], sizes: &[usize], strides: &[usize], values: &mut Vec<T>) {
    match sizes {
        [] => values.push(span[0]),
        &[size] => values.extend((0..size).map(|i| span[i * strides[0]])),
        [size, inner @ ..] => (0..*size).for_each(|i| gather(&span[i * strides[0]..], inner, &strides[1..], values)),
    }
}

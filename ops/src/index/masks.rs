//! The elements that a mask picks. The number of them is read back.

use crate::{
    checks::{has_dtype, with_an_axis},
    engines::map::refuse_self_overlap,
    shape::{self, Dims},
    view::reshaped,
};
use tilewright_runtime::{DType, Error, Tensor};

ops! {
    #![effects(ReadsBack)]

    /// The elements where `mask` holds, in row-major order. The two are broadcast.
    "aten.masked_select.default" =>
    fn masked_select(input: &Tensor, mask: &Tensor) -> Tensor {
        has_dtype("mask", mask, DType::Bool)?;
        let mut sizes = Dims::from(input.sizes());
        shape::broadcast("mask", &mut sizes, mask.sizes())?;
        let flat = |tensor: &Tensor| reshaped(&tensor.expand(&sizes)?, &[shape::volume(&sizes)]);
        crate::index(&flat(input)?, &[Some(flat(mask)?)])
    }

    /// Writes the first elements of `source`, in row-major order, where `mask` holds.
    "aten.masked_scatter_.default" =>
    fn masked_scatter_(input: &Tensor, mask: &Tensor, source: &Tensor) -> Tensor {
        has_dtype("mask", mask, DType::Bool)?;
        has_dtype("source", source, input.dtype())?;
        refuse_self_overlap(input)?;
        let mask = mask.expand(input.sizes()).map_err(|error| error.for_argument("mask"))?;
        let mask = reshaped(&mask, &[mask.len()])?;
        let places = crate::nonzero(&mask)?.select(1, 0)?;
        if places.len() > source.len() {
            return Err(Error::invalid(
                "source",
                format!("has {} elements, but the mask picks {}", source.len(), places.len()),
            ));
        }
        let values = reshaped(source, &[source.len()])?.narrow(0, 0, places.len())?;
        crate::put_(&with_an_axis(input)?, &places, &values).map(|_| input.clone())
    }
}

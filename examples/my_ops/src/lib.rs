//! Operators of one's own, as a Python module.

pub mod activation;
pub mod sequence;

#[pyo3::pymodule]
mod _native {
    use crate::{activation, sequence};

    #[pyo3::pyfunction]
    fn answer(request: &str) -> String {
        let operators = [activation::declared_operators(), sequence::declared_operators()];
        tilewright::ops::extension::answer(operators.into_iter().flatten(), request)
    }
}

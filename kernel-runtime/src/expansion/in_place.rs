//! Keeps the standard library from moving the handles of variables, which would take effect once and unconditionally.

use crate::lang::{
    Value, refuse,
    value::{assign, snapshot},
};

/// Takes precedence over the methods of slices, since an array need not be unsized to reach it.
pub trait ArrayMethods<V: Clone> {
    fn to_vec(&self) -> Vec<V>;

    fn copy_from_slice(&mut self, values: &[V]);

    fn fill(&mut self, value: V) {
        self.copy_from_slice(&vec![value; self.to_vec().len()]);
    }

    fn reverse(&mut self) {
        self.copy_from_slice(&self.to_vec().into_iter().rev().collect::<Vec<_>>());
    }
}

impl<V: Value + Clone, const N: usize> ArrayMethods<V> for [V; N] {
    fn to_vec(&self) -> Vec<V> {
        snapshot(self.clone()).into()
    }

    fn copy_from_slice(&mut self, values: &[V]) {
        match <&[V; N]>::try_from(values) {
            Ok(values) => assign(self, values.clone()),
            Err(_) => refuse(format!("{} elements cannot be copied into an array of {N}", values.len())),
        }
    }
}

//! Short pieces of ordinary Rust. Each gives what Rust gives, or is refused with a cause and the line in this folder.
#![allow(dead_code, unused_imports, unused_mut, unused_must_use, unused_variables, unused_assignments)]

mod arrays;
mod enums;
mod iterators;
mod numbers;
mod options;
mod state;

use crate::support::{assert_fails, assert_says, device, zeros};
use tilewright::{ErrorKind, Result, prelude::*};

/// Declares tests. Each has a body that uses `x: i32` and `a: [i32; 4]`, and gives an `i32`.
///
/// After `+` come items that are `#[device]` on the GPU, after `-` items that are plain Rust there too, and after `=>`
/// a part of the message with which it is refused.
macro_rules! snippets {
    ($x:ident, $a:ident; $($name:ident $body:block $(+ { $($item:item)* })? $(- { $($plain:item)* })? $(=> $cause:literal)?)*) => {$(
        #[test]
        fn $name() {
            $($($plain)*)?

            fn plain($x: i32, $a: [i32; 4]) -> i32 {
                use $crate::differential::harness::{Anything as Number, Anything as Value};
                $($($item)*)?
                $body
            }

            use tilewright::prelude::*;
            $($(#[device] $item)*)?
            #[device]
            fn on_device($x: i32, $a: [i32; 4]) -> i32 $body

            super::check(plain, on_device, &[$($cause)?], file!());
        }
    )*};
}
use snippets;

const INPUTS: [[i32; 5]; 8] = [
    [2, 1, 5, 2, 7],
    [0, 0, 0, 0, 0],
    [-3, 9, -4, 6, -1],
    [11, 4, 3, 2, 1],
    [1, 7, 7, -8, -8],
    [3, -2, 3, 100, 3],
    [4, 1, 2, 3, 4],
    [7, 20, 300, -4000, 6],
];

type Snippet = fn(Val<i32>, [Val<i32>; 4]) -> Val<i32>;

#[kernel(workgroup_size = INPUTS.len())]
fn apply(inputs: &View<i32, 2>, out: &mut View<i32>, #[comptime] snippet: Snippet) {
    let row = inputs.load([local_id(), 0], 5);
    out[local_id()] = snippet(row[0], [row[1], row[2], row[3], row[4]]);
}

fn run(snippet: Snippet) -> Result<Vec<i32>> {
    let inputs = Tensor::from_slice(device(), INPUTS.as_flattened(), &[INPUTS.len(), 5])?;
    let out = zeros(&[INPUTS.len()], DType::I32);
    apply::launch(Grid::workgroups([1]), &inputs, &out, snippet)?;
    out.to_vec()
}

fn check(plain: fn(i32, [i32; 4]) -> i32, snippet: Snippet, cause: &[&str], file: &str) {
    match cause {
        [cause] => assert_says(&assert_fails(run(snippet), ErrorKind::Kernel, cause), file),
        _ => assert_eq!(run(snippet).unwrap(), INPUTS.map(|[x, a @ ..]| plain(x, a))),
    }
}

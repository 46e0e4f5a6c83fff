//! A vector times a matrix of 4-bit weights. Run it with `cargo run --example quantised`.

use tilewright::{Result, prelude::*};

/// The weights that share a scale.
const BLOCK: usize = 32;
/// A block in memory: an f16 scale, and then a byte for each two weights.
const BLOCK_BYTES: usize = 2 + BLOCK / 2;

/// `out[row]` is the sum of `x` times that row of weights. A workgroup does one row, and a thread one block at a time.
#[kernel(workgroup_size = 32)]
fn quantised_product(scales: &View<f16, 2>, nibbles: &View<u8, 3>, x: &View<f32, 2>, out: &mut View<f32>) {
    let row = workgroup_id(0);
    let block_sum = |block: usize| {
        // Byte `i` holds weight `i` in its low half and weight `16 + i` in its high half, each with 8 added.
        let bytes = nibbles.load([row, block, 0], BLOCK / 2);
        let weights = (bytes & 0xf).concat(bytes >> 4).cast::<f32>() - 8.0;
        scales[[row, block]] as f32 * weights.dot(x.load([block, 0], BLOCK))
    };
    let sum = workgroup_sum((local_id()..x.size(0)).step_by(workgroup_size()).map(block_sum).sum());
    if local_id() == 0 {
        out[row] = sum;
    }
}

const ROWS: usize = 5;
const BLOCKS: usize = 40;

/// Small whole numbers and powers of two, so that sums are exact in any order.
fn weight(row: usize, column: usize) -> i8 {
    ((row * 5 + column * 7) % 16) as i8 - 8
}

fn scale(row: usize, block: usize) -> f32 {
    [0.25, -0.5, 2.0][(row + block) % 3]
}

fn encode(row: usize, block: usize) -> impl Iterator<Item = u8> {
    let nibble = move |i: usize| (weight(row, block * BLOCK + i) + 8) as u8;
    let nibbles = (0..BLOCK / 2).map(move |i| nibble(i) | nibble(BLOCK / 2 + i) << 4);
    f16::from_f32(scale(row, block)).to_le_bytes().into_iter().chain(nibbles)
}

pub fn main() -> Result<()> {
    let file: Vec<u8> = (0..ROWS * BLOCKS).flat_map(|i| encode(i / BLOCKS, i % BLOCKS)).collect();
    let x: Vec<f32> = (0..BLOCKS * BLOCK).map(|i| (i % 9) as f32 - 4.0).collect();
    let term = |row, column: usize| x[column] * f32::from(weight(row, column)) * scale(row, column / BLOCK);
    let expected: Vec<f32> = (0..ROWS).map(|row| (0..x.len()).map(|column| term(row, column)).sum()).collect();

    let device = Device::new()?;
    let blocks = Tensor::from_slice(&device, &file, &[ROWS, BLOCKS, BLOCK_BYTES])?;
    // Two views of the one tensor, with no copy.
    let scales = blocks.view_dtype(DType::F16)?.select(2, 0)?;
    let nibbles = blocks.narrow(2, 2, BLOCK / 2)?;
    let x = Tensor::from_slice(&device, &x, &[BLOCKS, BLOCK])?;
    let out = Tensor::empty(&device, &[ROWS], DType::F32)?;
    quantised_product::launch(Grid::workgroups([ROWS]), &scales, &nibbles, &x, &out)?;

    assert_eq!(out.to_vec::<f32>()?, expected);
    println!("The product with {ROWS} rows of 4-bit weights is right on {}.", device.name());
    Ok(())
}

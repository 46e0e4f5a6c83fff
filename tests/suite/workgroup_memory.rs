//! Workgroup arrays whose lives are over give up their memory.

use crate::support::{assert_fails, assert_says, checker, device, one_workgroup, tensor, zeros};
use tilewright::{ErrorKind, Result, prelude::*};

/// The opposite thread's value, by way of a new array.
#[device]
fn mirrored<T: Scalar>(value: T, len: usize) -> T {
    let mut array = Shared::<T>::zeros([len]);
    array[len - 1 - local_id()] = value;
    barrier();
    array[len - 64 + local_id()]
}

/// Any two of the arrays are past the limit together.
#[kernel(workgroup_size = 64)]
fn in_turns(x: &mut View<i32>, rounds: usize, #[comptime] len: usize) {
    let mut kept = Shared::<i32>::zeros([64]);
    kept[local_id()] = x[local_id()];
    let mut value = mirrored(-x[local_id()], len);
    for _ in 0..rounds {
        let half = mirrored(value.cast::<f32>() * 0.5, len);
        value = mirrored((half * 4.0).cast::<i32>(), len) + kept[63 - local_id()];
    }
    // Only the fill stores to this one, in whole vectors.
    let blank = Shared::<u32>::zeros([len]);
    x[local_id()] = value + blank[len - 1 - local_id()].cast::<i32>();
}

#[test]
fn arrays_that_fit_only_in_turns_keep_their_values() -> Result<()> {
    for device in [device().clone(), checker(), Device::emulate(&Target::portable(), true)?] {
        let x = Tensor::from_slice(&device, &(0..64).collect::<Vec<i32>>(), &[64])?;
        in_turns::launch(one_workgroup(), &x, 3, device.target().workgroup_bytes as usize * 3 / 16)?;
        assert_eq!(x.to_vec::<i32>()?, (0..64).map(|i| i - 63).collect::<Vec<_>>(), "{device:?}");
    }
    Ok(())
}

/// The product's sums leave through the memory of an array of integers, in which every bit counts.
#[kernel]
fn bits_then_product(a: &View<f16, 2>, bits: &mut View<u32>, out: &mut View<f32, 2>, #[comptime] t: Tiling) {
    let mut array = Shared::<u32>::zeros([1024]);
    array.store(local_id() * 4, bits.load(local_id() * 4, 4));
    barrier();
    bits[local_id()] = array[255 - local_id()];
    let mut sum = Tile::<f32>::zeros([t.m, t.n]);
    sum.mma(a.tile([0, 0], [t.m, t.k]), a.tile([0, 0], [t.k, t.n]));
    out.store([0, 0], sum);
}

#[test]
fn integers_survive_in_memory_that_fragments_use_later() -> Result<()> {
    let words: Vec<u32> = (0..256).map(|i| [1, 0x7f80_0001, 0xffff_ff00, 0x8000_0000][i % 4] + i as u32).collect();
    let (a, out) = (Tensor::from_slice(device(), &[f16::ONE; 1024], &[32, 32])?, zeros(&[32, 32], DType::F32));
    let (bits, tiling) = (tensor(&words), Tiling::new(32, 32, 32).with_threads(64));
    let source = bits_then_product::wgsl(&Target::lavapipe(), &a.spec(), &bits.spec(), &out.spec(), tiling)?;
    assert!(source.contains("pool: array<vec4<f32>"), "{source}");
    bits_then_product::launch(one_workgroup(), &a, &bits, &out, tiling)?;
    assert_eq!(bits.to_vec::<u32>()?[..64], words.into_iter().rev().take(64).collect::<Vec<_>>());
    assert_eq!(out.to_vec::<f32>()?, [32.0; 1024]);
    Ok(())
}

const LINE_OF_THE_LARGEST: u32 = line!() + 5;

#[kernel(workgroup_size = 64)]
fn side_by_side(x: &mut View<f32>) {
    let first = Shared::<f32>::zeros([16384]);
    let second = Shared::<f32>::zeros([32768]);
    let third = Shared::<f32>::zeros([8192]);
    // SAFETY: no element is used.
    let _unused = unsafe { Shared::<f32>::uninit([65536]) };
    x[local_id()] = first[local_id()] + second[local_id()] + third[local_id()];
}

#[test]
fn a_refusal_gives_the_whole_need_of_the_arrays_that_are_used() {
    let launch = |device: &Device| side_by_side::launch(one_workgroup(), &Tensor::empty(device, &[64], DType::F32)?);
    let printed = side_by_side::wgsl(&Target::h100(), &TensorSpec::new(DType::F32, &[64])).map(drop);
    for result in [launch(device()), launch(&checker()), printed] {
        let error = assert_fails(result, ErrorKind::Kernel, "needs 229376 bytes of workgroup memory");
        assert_says(&error, &format!("workgroup_memory.rs:{LINE_OF_THE_LARGEST}:"));
    }
}

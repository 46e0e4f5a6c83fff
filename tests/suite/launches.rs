//! What a launch takes, what it specialises on, and what it refuses.

use crate::support::{assert_fails, device, one_workgroup, tensor, zeros};
use tilewright::{
    Backend,
    ErrorKind::{InvalidArgument, Kernel},
    Literal, Result,
    prelude::*,
};

#[kernel]
fn saxpy<T: Float>(a: f32, x: &View<T>, y: &mut View<T>) {
    let i = global_id();
    if i < y.len() {
        y[i] = (a * x[i].cast::<f32>() + y[i].cast::<f32>()).cast();
    }
}

#[test]
fn the_source_of_saxpy_reads_well() -> Result<()> {
    let spec = TensorSpec::new(DType::F32, &[1000]);
    let source = saxpy::wgsl(&Target::portable(), &spec, &spec)?;
    assert!(source == include_str!("saxpy.wgsl"), "saxpy.wgsl is not what is generated:\n{source}");
    Ok(())
}

#[test]
fn bad_arguments_are_named() -> Result<()> {
    let good = zeros(&[4], DType::F32);
    let elsewhere = Tensor::zeros(&Device::open(Backend::Cpu, false)?, &[4], DType::F32)?;
    let cases = [
        (zeros(&[4], DType::I32), good.clone(), "x", "has dtype i32, but the kernel needs `T: Float`"),
        (good.clone(), zeros(&[4], DType::F16), "y", "has dtype f16, but the kernel needs f32"),
        (good.view(&[2, 2])?, good.clone(), "x", "has sizes [2, 2], but the kernel needs rank 1"),
        (good.clone(), elsewhere, "y", "is on another device"),
        (good.clone(), good.narrow(0, 0, 1)?.expand(&[4])?, "y", "several of its elements are one place"),
    ];
    for (x, y, argument, reason) in cases {
        let error = assert_fails(saxpy::launch(one_workgroup(), 2.0, &x, &y), InvalidArgument, reason);
        assert_eq!((error.operator(), error.argument()), (Some("saxpy"), Some(argument)));
    }
    for grid in [Grid::covering(usize::MAX), Grid::workgroups([1 << 16, 1 << 16])] {
        assert_fails(saxpy::launch(grid, 2.0, &good, &good), InvalidArgument, "argument `grid`");
    }
    let impossible = TensorSpec::new(DType::F32, &[1 << 40]);
    assert_fails(saxpy::wgsl(&Target::portable(), &impossible, &impossible), InvalidArgument, "argument `x`");
    Ok(())
}

#[kernel(workgroup_size = threads)]
fn gather<T: Number, S: Number>(
    parts: &[View<T>],
    extra: Option<&View<T>>,
    out: &mut View<T>,
    scale: T,
    offsets: [usize; 2],
    #[comptime] threads: usize,
) {
    let mut sum = S::zero();
    for part in parts {
        sum += part[local_id() + offsets[1] - offsets[0]].cast();
    }
    if let Some(extra) = extra {
        sum += extra[0].cast();
    }
    out[local_id()] = sum.cast::<T>() * scale;
}

#[test]
fn slices_options_arrays_and_explicit_dtypes() -> Result<()> {
    let (x, out) = (tensor(&[0.5_f32, 1.5, 2.5]), zeros(&[2], DType::F32));
    let run = |sum, parts: &[&Tensor], extra, offsets, threads| {
        gather::launch(one_workgroup(), sum, parts, extra, &out, Literal::Int(2), offsets, threads)?;
        out.to_vec::<f32>()
    };
    assert_eq!(run(DType::F32, &[&x, &x], None, [4, 5], 2)?, [6.0, 10.0]);
    assert_eq!(run(DType::I32, &[&x, &x], None, [4, 5], 2)?, [4.0, 8.0]);
    assert_eq!(run(DType::F32, &[&x], Some(&x), [0, 0], 2)?, [2.0, 4.0]);
    assert_eq!(run(DType::F32, &[], None, [0, 0], 1)?, [0.0, 4.0]);
    assert_fails(run(DType::Bool, &[], None, [0, 0], 1), InvalidArgument, "needs `S: Number`");
    assert_fails(run(DType::F32, &[], None, [0, 1 << 32], 1), InvalidArgument, "does not fit in u32");
    for threads in [0, device().target().max_workgroup_size as usize + 1] {
        assert_fails(run(DType::F32, &[], None, [0, 0], threads), Kernel, "threads is wanted, but the device takes");
    }
    Ok(())
}

#[device]
trait Transform {
    fn step(x: u32) -> u32;
}

struct Double;
struct Square;

#[device]
impl Transform for Double {
    fn step(x: u32) -> u32 {
        x + x
    }
}

#[device]
impl Transform for Square {
    fn step(x: u32) -> u32 {
        x * x
    }
}

#[kernel(workgroup_size = 1)]
fn specialised<S: Transform, const N: u32>(out: &mut View<u32>, #[comptime] last: fn(u32) -> u32, #[comptime] k: u32) {
    out[0] = S::step(N) + comptime! { last(k) };
}

#[test]
fn each_generic_and_comptime_value_has_its_own_kernel() -> Result<()> {
    let out = zeros(&[1], DType::U32);
    let after = |launch: Result<()>| launch.and_then(|()| Ok(out.to_vec::<u32>()?[0]));
    for _ in 0..2 {
        assert_eq!(after(specialised::launch::<Double, 3>(one_workgroup(), &out, u32::ilog2, 16))?, 10);
        assert_eq!(after(specialised::launch::<Square, 3>(one_workgroup(), &out, u32::ilog2, 16))?, 13);
        assert_eq!(after(specialised::launch::<Square, 4>(one_workgroup(), &out, u32::ilog2, 16))?, 20);
        assert_eq!(after(specialised::launch::<Square, 4>(one_workgroup(), &out, u32::count_ones, 16))?, 17);
        assert_eq!(after(specialised::launch::<Square, 4>(one_workgroup(), &out, u32::count_ones, 15))?, 20);
    }
    Ok(())
}

#[device]
fn power(x: u32, #[comptime] exponent: u32) -> u32 {
    let mut product = 1;
    #[unroll]
    for _ in 0..comptime! { exponent.min(3) } {
        product *= x;
    }
    product
}

#[kernel(workgroup_size = 8)]
fn unrolled(out: &mut View<u32>, #[comptime] end: u32) {
    let (i, mut sum) = (local_id() as u32, 0);
    let before = comptime! { sum };
    #[unroll]
    for k in (0..end).rev() {
        if k == i {
            continue;
        }
        if k + 4 < i {
            break;
        }
        sum += power(i, k);
    }
    out[local_id()] = sum + before;
}

#[test]
fn an_unrolled_loop_has_a_constant_counter_and_run_time_jumps() -> Result<()> {
    let out = zeros(&[8], DType::U32);
    unrolled::launch(one_workgroup(), &out, 5)?;
    let wanted = (0..8_u32).map(|i| (0..5).filter(|&k| k != i && k + 4 >= i).map(|k| i.pow(k.min(3))).sum::<u32>());
    assert_eq!(out.to_vec::<u32>()?, Vec::from_iter(wanted));
    let source = unrolled::wgsl(&Target::portable(), &out.spec(), 5)?;
    assert!(!source.contains("for ("), "{source}");
    Ok(())
}

#[kernel(workgroup_size = 1)]
fn mean_of_numbers<T: Float>(x: &mut View<T>) {
    let mut mean = tilewright_downstream::Mean::of(x[0]);
    for i in 1..x.len() {
        mean.include(x[i]);
    }
    x[0] = mean.value();
}

#[test]
fn a_helper_from_another_crate() -> Result<()> {
    let x = tensor(&[1.0, f32::NAN, 4.0]);
    mean_of_numbers::launch(one_workgroup(), &x)?;
    assert_eq!(x.to_vec::<f32>()?[0], 2.5);
    Ok(())
}

//! What has no twin in plain Rust: views that are swapped, structs as arguments, and bytes seen as other types.

use crate::support::{assert_fails, device, one_workgroup, tensor, zeros};
use std::mem;
use tilewright::{ErrorKind, Result, prelude::*};

#[kernel(workgroup_size = 4)]
fn ping_pong(out: &mut View<i32>, rounds: usize, #[comptime] how: &'static str) {
    let i = local_id();
    let step = |from: &View<i32>| from[(i + 1) % 4] + i as i32;
    match how {
        "swap" | "tuple" => {
            let (mut from, mut to) = (Shared::<i32>::zeros([4]), Shared::<i32>::zeros([4]));
            for _ in 0..rounds {
                to[i] = step(&from);
                barrier();
                if comptime! { how == "swap" } { mem::swap(&mut from, &mut to) } else { (from, to) = (to, from) }
            }
            out[i] = from[i];
        }
        "reverse" => {
            let mut buffers = [Shared::<i32>::zeros([4]), Shared::<i32>::zeros([4])];
            for _ in 0..rounds {
                buffers[1][i] = step(&buffers[0]);
                barrier();
                buffers.reverse();
            }
            out[i] = buffers[0][i];
        }
        _ => {
            let mut buffers = [Shared::<i32>::zeros([4]), Shared::<i32>::zeros([4])];
            for round in 0..rounds {
                buffers[1 - round % 2][i] = buffers[round % 2][(i + 1) % 4] + i as i32;
                barrier();
            }
            out[i] = buffers[rounds % 2][i];
        }
    }
}

#[test]
fn two_shared_arrays_take_turns() -> Result<()> {
    for (how, rounds) in ["swap", "tuple", "reverse", "index"].into_iter().flat_map(|how| [(how, 2), (how, 5)]) {
        let out = zeros(&[4], DType::I32);
        ping_pong::launch(one_workgroup(), &out, rounds, how)?;
        let wanted = (0..rounds).fold([0; 4], |old, _| std::array::from_fn(|i| old[(i + 1) % 4] + i as i32));
        assert_eq!(out.to_vec::<i32>()?, wanted, "{how}");
    }
    Ok(())
}

#[kernel(workgroup_size = 1)]
fn rearrange(x: &mut View<i32>, out: &mut View<i32>) {
    let values = x.load(0, 4);
    let largest = values.iter().enumerate().max_by_key(|&(_, value)| value).unwrap().0;
    out[0] = values.iter().filter(|value| *value < 9).zip(1..).map(|(value, weight)| value * weight).sum();
    out[1] = mem::replace(&mut x[largest], -1);
}

#[test]
fn vectors_are_iterated_and_elements_of_views_are_borrowed() -> Result<()> {
    let (x, out) = (tensor(&[3, 9, 4, 5]), zeros(&[2], DType::I32));
    rearrange::launch(one_workgroup(), &x, &out)?;
    assert_eq!((x.to_vec::<i32>()?, out.to_vec::<i32>()?), (vec![3, -1, 4, 5], vec![3 + 2 * 4 + 3 * 5, 9]));
    Ok(())
}

fn exchange<T>(a: &mut T, b: &mut T) {
    mem::swap(a, b);
}

#[kernel]
fn exchanges_tensors(a: &mut View<i32>, b: &mut View<i32>) {
    if a[0] > 0 {
        exchange(a, b);
    }
    a[0] = 1;
}

#[test]
fn plain_rust_cannot_exchange_views() {
    let launch = exchanges_tensors::launch(one_workgroup(), &tensor(&[0]), &tensor(&[0]));
    assert_fails(launch, ErrorKind::Kernel, "plain Rust changes `a`");
}

#[device]
#[derive(PartialEq, Eq, Hash)]
enum Rounding {
    Down,
    Up,
}

#[device]
#[derive(Clone, Copy)]
struct Line {
    slope: f16,
    offsets: [i8; 2],
}

#[device]
#[derive(Clone, Copy)]
struct Settings {
    line: Line,
    first: usize,
    large: i64,
    negates: bool,
    limit: Option<f32>,
    rounding: Rounding,
}

#[kernel(workgroup_size = 2)]
fn apply(out: &mut View<i64>, settings: Settings, twice: &Line, #[comptime] other: Rounding) {
    let Settings { line, first, .. } = settings;
    let y = (first + local_id()) as f32 * line.slope as f32 + line.offsets[local_id()] as f32;
    let y = settings.limit.map_or(y, |limit| y.min(limit)) * twice.slope as f32;
    let y = if settings.rounding == other { y.floor() } else { y.ceil() } as i64;
    out[local_id()] = settings.large + if settings.negates { -y } else { y };
}

#[test]
fn a_struct_is_an_argument() -> Result<()> {
    let line = |slope| Line { slope: f16::from_f32(slope).into(), offsets: [(-3).into(), 100.into()] };
    let settings = Settings {
        line: line(0.375),
        first: 2.into(),
        large: (-1 << 40).into(),
        negates: true.into(),
        limit: Some(50.25.into()).into(),
        rounding: Rounding::Up,
    };
    let out = zeros(&[2], DType::I64);
    let run = |settings| {
        apply::launch(one_workgroup(), &out, settings, line(2.0), Rounding::Down).and_then(|()| out.to_vec::<i64>())
    };
    assert_eq!(run(settings)?, [4, -101].map(|y| (-1 << 40) + y));
    let others = Settings { limit: None.into(), rounding: Rounding::Down, negates: false.into(), ..settings };
    assert_eq!(run(others)?, [-5, 202].map(|y| (-1 << 40) + y));
    assert_fails(run(Settings { first: (1 << 32).into(), ..settings }), ErrorKind::InvalidArgument, "does not fit");
    assert!(apply::wgsl(device().target(), &out.spec(), Rounding::Up)?.contains("settings"));
    Ok(())
}

#[kernel]
fn halves(bits: &View<u16>, values: &mut View<f32, 2>, back: &mut View<u16, 2>) {
    let i = global_id();
    let (half, brain) = (f16::from_bits(bits[i]), bf16::from_bits(bits[i]));
    values.store([i, 0], Vector::from([half as f32, brain as f32]));
    back.store([i, 0], Vector::from([half.to_bits(), brain.to_bits()]));
}

#[test]
fn every_16_bit_float_has_its_bits() -> Result<()> {
    let all = Vec::from_iter(0..=u16::MAX);
    let (values, back) = (zeros(&[all.len(), 2], DType::F32), zeros(&[all.len(), 2], DType::U16));
    halves::launch(Grid::covering(all.len()), &tensor(&all), &values, &back)?;
    let wanted =
        all.iter().flat_map(|&bits| [f16::from_bits(bits).to_f32(), bf16::from_bits(bits).to_f32()].map(f32::to_bits));
    let is_nan = |bits| f32::from_bits(bits).is_nan();
    assert!(
        values
            .view_dtype(DType::U32)?
            .to_vec::<u32>()?
            .into_iter()
            .zip(wanted)
            .all(|(a, b)| a == b || is_nan(a) && is_nan(b))
    );
    assert!(back.to_vec::<u16>()?.into_iter().eq(all.iter().flat_map(|&bits| [bits; 2])));
    Ok(())
}

#[kernel(workgroup_size = 1)]
fn unpack(words: &View<u32>, bytes: &mut View<i8>, out: &mut View<u32>) {
    let words = words.load(0, 2);
    bytes.store(0, words.bitcast::<i8>());
    let mut mixed = (words >> 4) & 0x0f0f_0f0f | !words << Vector::from([28, 30]);
    mixed ^= words.bitcast::<u16>().slice(1, 2).concat([1, 2]).bitcast::<u32>();
    out.store(0, mixed);
}

#[test]
fn vectors_have_bits() -> Result<()> {
    let words = [0x80ff_7f01_u32, 0x1234_abcd];
    let (bytes, out) = (zeros(&[8], DType::I8), zeros(&[2], DType::U32));
    unpack::launch(one_workgroup(), &tensor(&words), &bytes, &out)?;
    assert_eq!(
        bytes.to_vec::<i8>()?,
        words.map(u32::to_le_bytes).as_flattened().iter().map(|&byte| byte as i8).collect::<Vec<_>>()
    );
    let mixed = |i: usize| (words[i] >> 4) & 0x0f0f_0f0f | !words[i] << [28, 30][i];
    assert_eq!(out.to_vec::<u32>()?, [mixed(0) ^ 0xabcd_80ff, mixed(1) ^ 0x0002_0001]);
    Ok(())
}

#[test]
fn a_tensor_is_seen_as_another_dtype() -> Result<()> {
    let bytes = tensor(&Vec::from_iter(0..24_u8)).view(&[3, 8])?;
    let pairs = bytes.narrow(0, 1, 2)?.narrow(1, 2, 4)?.view_dtype(DType::U16)?;
    assert_eq!((pairs.sizes(), pairs.to_vec::<u16>()?), (&[2, 2][..], vec![0x0b0a, 0x0d0c, 0x1312, 0x1514]));
    assert_eq!(pairs.view_dtype(DType::I8)?.to_vec::<i8>()?, [10, 11, 12, 13, 18, 19, 20, 21]);
    let wrong = [
        (bytes.t()?, "not contiguous"),
        (bytes.narrow(1, 0, 3)?, "its last size, 3, is no multiple of 2"),
        (bytes.narrow(1, 1, 2)?, "its offset, 1,"),
        (bytes.as_strided(&[2, 2], &[3, 1], 0)?, "its stride, 3,"),
        (bytes.as_strided(&[], &[], 0)?, "no axis"),
    ];
    for (tensor, cause) in wrong {
        assert_fails(tensor.view_dtype(DType::I16), ErrorKind::InvalidArgument, cause);
    }
    Ok(())
}

#[cfg(feature = "ops")]
#[test]
fn the_operators_refuse_the_dtypes_that_they_lack() {
    use tilewright::ops;
    let (narrow, wide) = (tensor(&[1_u16]), tensor(&[1_i32]));
    assert_fails(ops::add(&wide, &narrow), ErrorKind::InvalidArgument, "is u16, which the operators do not take");
    assert_fails(ops::cat(&[wide, narrow]), ErrorKind::InvalidArgument, "is u16");
}

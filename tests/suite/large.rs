//! Tensors past a binding, and indices near 2³¹. `golden/split.rs` has every operator's cases with small bindings.
#![cfg(feature = "ops")]

use crate::support::assert_fails;
use std::collections::HashSet;
use tilewright::{
    Backend, ErrorKind, Result,
    ops::{
        self, Value,
        graph::{Graph, InputKind},
    },
    prelude::*,
};

const LIMIT: u64 = 1024;

#[kernel]
fn add_into(x: &View<f32>, y: &mut View<f32>) {
    if global_id() < y.len() {
        y[global_id()] += x[global_id()];
    }
}

/// A device of the kind that the environment names, and its like with small bindings.
fn whole_and_split() -> Result<[Device; 2]> {
    let whole = Device::new()?;
    let backend = if whole.as_wgpu().is_some() { Backend::Gpu } else { Backend::Check };
    let split =
        Device::open_with_target(backend, *whole.target() == Target::portable(), |t| t.max_binding_bytes = LIMIT)?;
    Ok([whole, split])
}

/// Small whole numbers, so that sums are exact in any order.
fn pattern(at: usize) -> f32 {
    ((at as u32).wrapping_mul(2_654_435_761) >> 29) as f32 - 3.0
}

fn patterned(device: &Device, sizes: &[usize]) -> Result<Tensor> {
    Tensor::from_slice(device, &(0..sizes.iter().product()).map(pattern).collect::<Vec<_>>(), sizes)
}

#[test]
fn a_launch_binds_the_window_that_holds_its_views() -> Result<()> {
    let [_, device] = whole_and_split()?;
    let (x, y) = (patterned(&device, &[2000])?, Tensor::zeros(&device, &[2000], DType::F32)?);
    let add = |from: &Tensor, start, to, len| {
        add_into::launch(Grid::covering(len), &from.narrow(0, start, len)?, &y.narrow(0, to, len)?)
    };
    add(&x, 1001, 1803, 100)?;
    add(&y, 1803, 1903, 90)?;
    let expected = |at| match at {
        1803..1903 => pattern(at - 802),
        1903..1993 => pattern(at - 902),
        _ => 0.0,
    };
    assert_eq!(y.to_vec::<f32>()?, (0..2000).map(expected).collect::<Vec<_>>());

    let too_wide = assert_fails(add(&x, 0, 0, 257), ErrorKind::Unsupported, "past the binding limit of 1024 bytes");
    assert_eq!(too_wide.argument(), Some("x"));
    // Views of a storage that is written share a binding.
    assert_fails(add(&y, 0, 1000, 4), ErrorKind::Unsupported, "reaches over 4016 bytes");
    let as_integers = y.reinterpreted(TensorSpec::new(DType::I32, &[4]))?;
    assert_fails(ops::copy_(&y.narrow(0, 8, 4)?, &as_integers), ErrorKind::InvalidArgument, "written as f32");
    Ok(())
}

/// The sums of the rows of `relu(operator(a, b))`, as a graph's replay gives them.
fn fused(operator: &str, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let mut graph = Graph::new();
    let inputs = ["a", "b"].map(|name| graph.input(name, InputKind::Tensor(None)).into());
    let result = graph.call(operator, inputs)?;
    let positive = graph.call("aten.relu.default", [result.into()])?;
    let sums = graph.call("aten.sum.dim_IntList", [positive.into(), Value::List(vec![1_i64.into()]).into()])?;
    graph.output(sums)?;
    let (compiled, inputs) = (graph.compile(a.device()), [a.clone().into(), b.clone().into()]);
    compiled.run(&inputs)?;
    let Value::Tensor(sums) = compiled.run(&inputs)?.remove(0) else { panic!("a sum is a tensor") };
    Ok(sums)
}

#[test]
fn split_work_gives_what_whole_work_does() -> Result<()> {
    type Work = fn(&Tensor) -> Result<Tensor>;
    let works: [(&str, Work); 11] = [
        ("a transposed operand", |x| ops::add(&x.view(&[30, 40])?.t()?, x)),
        ("far parts of one storage", |x| ops::add_(&x.select(0, 39)?, &x.select(0, 0)?).map(|_| x.clone())),
        ("one long line", |x| ops::roll(&ops::flip(&x.view(&[1200])?, &[0])?, &[7])),
        ("a long depth, replayed", |x| ops::mm(&x.t()?, x).and_then(|_| ops::mm(&x.t()?, x))),
        ("a table and its transpose", |x| {
            let rows = ops::embedding(x, &Tensor::from_slice(x.device(), &[39, 0, 17], &[3])?)?;
            ops::addmm(&x.select(1, 0)?, &rows, &x.t()?)
        }),
        ("a whole sum", ops::sum),
        ("a whole sum across strides", |x| ops::sum(&x.t()?.narrow(0, 1, 27)?)),
        ("long rows", |x| ops::sum_dim(&x.view(&[2, 2, 300])?, Some(&[2]))),
        ("columns", |x| ops::sum_dim(x, Some(&[0]))),
        ("a fused map and reduction", |x| fused("aten.mul.Tensor", x, x)),
        ("a fused product", |x| fused("aten.mm.default", x, &x.t()?)),
    ];
    let devices = whole_and_split()?;
    for (name, work) in works {
        let [whole, split] = devices.each_ref().map(|device| work(&patterned(device, &[40, 30])?)?.to_vec::<f32>());
        assert_eq!(split, Ok(whole?), "{name}");
    }
    Ok(())
}

#[test]
fn statistics_of_a_row_past_a_binding_are_merged_from_its_pieces() -> Result<()> {
    type Work = fn(&Tensor) -> Result<Tensor>;
    let works: [Work; 3] = [ops::norm, ops::mean, |x| ops::softmax(x, 1)];
    let devices = whole_and_split()?;
    for work in works {
        let [whole, split] = devices.each_ref().map(|device| work(&patterned(device, &[2, 700])?)?.to_vec::<f32>());
        let (whole, split) = (whole?, split?);
        assert!(whole.iter().zip(&split).all(|(a, b)| (a - b).abs() <= 1e-5 * a.abs()), "{split:?}, not {whole:?}");
    }
    Ok(())
}

#[test]
fn a_row_past_a_binding_names_the_limit() -> Result<()> {
    let [_, device] = whole_and_split()?;
    let x = patterned(&device, &[2, 300])?;
    for refusal in [ops::argmax(&x), ops::mm(&x, &x.t()?)] {
        assert_fails(refusal, ErrorKind::Unsupported, "past the binding limit of 1024 bytes");
    }
    assert_eq!(x.select(1, 299)?.to_vec::<f32>()?, [pattern(299), pattern(599)]);
    Ok(())
}

#[test]
fn pieces_of_a_draw_past_a_binding_do_not_repeat_each_other() -> Result<()> {
    let [_, device] = whole_and_split()?;
    let draws = ops::bernoulli_(&patterned(&device, &[2, 1000])?)?.to_vec::<f32>()?;
    assert!(draws.iter().all(|&draw| draw == 0.0 || draw == 1.0));
    // Two runs of 64 fair draws agree by chance once in 2⁶⁴.
    let runs: HashSet<Vec<bool>> = draws.windows(64).map(|run| run.iter().map(|&draw| draw == 1.0).collect()).collect();
    assert_eq!(runs.len(), draws.windows(64).len());
    Ok(())
}

#[test]
fn sizes_whose_product_would_wrap_are_refused() -> Result<()> {
    let device = Device::open(Backend::Check, false)?;
    let one = |sizes: &[usize]| Tensor::zeros(&device, &[], DType::F32)?.expand(sizes);
    let (column, row, pixel) = (one(&[1 << 16, 1])?, one(&[1, 1 << 16])?, one(&[1, 1, 1, 1])?);
    let indices = Tensor::zeros(&device, &[], DType::I64)?.expand(&[1 << 16])?;
    let half = one(&[1 << 30])?;
    let calls = [
        ops::add(&column, &row),
        ops::mm(&column, &row),
        ops::embedding(&row, &indices),
        ops::cat(&[half.clone(), half.clone(), half.clone(), half]),
        ops::repeat(&pixel, &[1 << 16; 4]),
        ops::expand(&pixel, &[1 << 16; 4]),
        ops::new_zeros(&pixel, &[1 << 16, 1 << 16]),
        ops::as_strided(&pixel, &[3, 3], &[(1 << 31) - 1, 1]),
        ops::constant_pad_nd(&pixel, &[0, 65_535, 0, 65_535]),
        ops::upsample_nearest2d(&pixel, &[1 << 16, 1 << 16]),
        ops::convolution(&pixel, &pixel, None, &[1], &[1 << 15], &[1], false, &[0], 1),
        ops::im2col(&pixel, &[1 << 16; 2], &[1; 2], &[1 << 15; 2], &[1; 2]),
    ];
    for (position, call) in calls.into_iter().enumerate() {
        let error = call.unwrap_err();
        assert!(error.reason().contains("limit of 2147483647 elements"), "{position}: {error}");
    }
    assert!(device.memory().peak_in_use < 1 << 16);
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter, and 2 GiB"]
fn the_last_elements_of_the_largest_storage_are_reached() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let len = device.target().max_buffer_bytes.min(i32::MAX as u64) as usize;
    let storage = Tensor::empty(&device, &[len], DType::U8)?;
    let (end, spread) = (storage.narrow(0, len - 5, 5)?, storage.slice(0, 0..len, (len - 1) / 2)?);
    ops::copy_(&end, &Tensor::from_slice(&device, &[1_u8, 2, 3, 4, 5], &[5])?)?;
    assert_eq!(ops::flip(&end, &[0])?.to_vec::<u8>()?, [5, 4, 3, 2, 1]);
    ops::copy_(&spread, &Tensor::from_slice(&device, &[10_u8, 20, 30], &[3])?)?;
    assert_eq!(ops::sum(&spread)?.to_vec::<i64>()?, [60]);
    Ok(())
}

/// The sizes are those of GPT-2's embedding, which is also its output layer.
#[test]
#[ignore = "needs a GPU adapter, and 1 GiB"]
fn a_table_of_147_mib_works_within_the_default_limits() -> Result<()> {
    let ([rows, width], device) = ([50_257, 768], Device::open(Backend::Gpu, true)?);
    let table = patterned(&device, &[rows, width])?;
    let row = |row: usize| (row * width..).take(width).map(pattern);
    let picked = ops::embedding(&table, &Tensor::from_slice(&device, &[50_256, 1], &[2])?)?;
    assert!(picked.to_vec::<f32>()?.into_iter().eq(row(50_256).chain(row(1))));

    let logits = ops::mm(&picked.narrow(0, 0, 1)?, &table.t()?)?.to_vec::<f32>()?;
    let sums = ops::sum_dim(&ops::add(&table, 1)?, Some(&[1]))?.to_vec::<f32>()?;
    for at in (0..rows).step_by(349) {
        assert_eq!(logits[at], row(at).zip(row(50_256)).map(|(a, b)| a * b).sum::<f32>(), "{at}");
        assert_eq!(sums[at], row(at).sum::<f32>() + 768.0, "{at}");
    }
    Ok(())
}

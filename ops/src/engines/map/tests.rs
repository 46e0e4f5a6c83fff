use super::*;
use crate::{elementwise::scaled_sum, engines::copy::conversion};
use tilewright_runtime::prelude::*;

/// Each formula's first argument is the result of the one before.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Chain(Vec<Formula>);

impl Scalarwise for Chain {
    fn apply(&self, arguments: Vector<Any>) -> Vector<Any> {
        let rest = arguments.to_vec().split_off(1);
        self.0.iter().fold(arguments, |arguments, formula| formula.apply(arguments).concat(rest.clone()))
    }
}

#[test]
fn formulas_of_two_operators_compose_into_one_launch() -> Result<()> {
    let device = Device::new()?;
    let a = Tensor::from_slice(&device, &[1.75_f32, -2.5, 3.25, 8.0], &[2, 2])?;
    let b = Tensor::from_slice(&device, &[0.25_f32, -1.0], &[2])?;
    let out = Tensor::empty(&device, &[2, 2], DType::F32)?;
    let sources = [Source::Tensor(&a), Source::Tensor(&b), Source::Number(2.into(), DType::F32)];
    let (add, truncate) = (scaled_sum(DType::F32), conversion(DType::I32));

    for (chain, expected) in [([add, truncate], [2.0, -4.0, 3.0, 6.0]), ([truncate, add], [1.5, -4.0, 3.5, 6.0])] {
        let before = device.launch_count();
        run(Chain(chain.into()), &sources, &[&out])?;
        assert_eq!(device.launch_count() - before, 1);
        assert_eq!(out.to_vec::<f32>()?, expected);
    }
    Ok(())
}

#[test]
fn an_input_may_partly_overlap_the_output() -> Result<()> {
    let values: Vec<i32> = (0..1000).collect();
    let tensor = Tensor::from_slice(&Device::new()?, &values, &[1000])?;
    crate::engines::copy::copy_into(&tensor.narrow(0, 1, 999)?, &tensor.narrow(0, 0, 999)?)?;
    assert_eq!(tensor.to_vec::<i32>()?, [&[0], &values[..999]].concat());
    Ok(())
}

fn counting(device: &Device, sizes: &[usize]) -> Result<Tensor> {
    Tensor::from_slice(device, &(0..sizes.iter().product::<usize>() as i32).collect::<Vec<_>>(), sizes)
}

#[test]
fn a_large_odd_count_is_split_into_wide_accesses_and_the_rest() -> Result<()> {
    let (device, columns) = (Device::new()?, flat::SPLIT_ODD_FROM.div_ceil(3).next_multiple_of(2) + 1);
    let sum = crate::add(&counting(&device, &[3, columns])?, &counting(&device, &[3, 1])?)?;
    assert_eq!(device.launch_count(), 2);
    assert!(sum.to_vec::<i32>()?.into_iter().eq((0..3 * columns).map(|at| (at + at / columns) as i32)));
    Ok(())
}

#[test]
fn a_large_transposed_input_is_joined_and_padded_through_blocks() -> Result<()> {
    let device = Device::new()?;
    let (large, small) = (counting(&device, &[512, LARGE / 512])?.t()?, counting(&device, &[1, 512])?);
    let (values, row) = (large.to_vec::<i32>()?, small.to_vec::<i32>()?);
    let joined = crate::cat(&[small.clone(), small.clone(), large.clone(), small])?;
    assert_eq!(device.launch_count(), 3);
    assert!(joined.to_vec::<i32>()? == [&row[..], &row, &values, &row].concat());
    assert!(crate::constant_pad_nd(&large, &[0, 0, 1, 0])?.to_vec::<i32>()? == [&[0; 512], &values[..]].concat());
    Ok(())
}

#[test]
fn cat_takes_many_operands_to_a_launch() -> Result<()> {
    let device = Device::new()?;
    let parts = (1..=21).map(|width| counting(&device, &[2, width])).collect::<Result<Vec<_>>>()?;
    crate::cat_with(&parts, 1)?;
    assert_eq!(device.launch_count(), 21_u64.div_ceil(u64::from(device.target().max_buffers) - 1));
    Ok(())
}

#[test]
fn any_permuted_slice_is_copied_to_any_other() -> Result<()> {
    let (device, mut random) = (Device::new()?, fastrand::Rng::with_seed(1));
    for _ in 0..24 {
        let sizes: Vec<_> = (0..random.usize(3..5)).map(|_| [1, 3, 8, 13, 20, 32][random.usize(..6)]).collect();
        let mut view = || {
            let mut order: Vec<_> = (0..sizes.len()).collect();
            random.shuffle(&mut order);
            let padded: Vec<_> = sizes.iter().map(|size| size + random.usize(..2)).collect();
            let storage = counting(&device, &[padded.iter().product::<usize>() + 4])?;
            storage.as_strided(&sizes, &shape::strides_in_order(&padded, &order), random.usize(..=4))
        };
        let (out, source) = (view()?, view()?);
        crate::copy_(&out, &source)?;
        assert!(out.to_vec::<i32>()? == source.to_vec::<i32>()?, "from {source:?} to {out:?}");
    }
    Ok(())
}

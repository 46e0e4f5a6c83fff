//! When a call is replayed, on an operator that counts how often it is planned.
#![allow(dead_code, reason = "the table also writes a typed function, and these tests call by name")]

use crate::{Value, registry::Registry};
use std::cell::Cell;
use tilewright_runtime::{Device, Result, Tensor};

thread_local! {
    static RUNS: Cell<usize> = const { Cell::new(0) };
}

ops! {
    /// Adds in place, and gives the sum and its negation.
    "test.accumulate_.default" =>
    fn accumulate_(input: &Tensor, other: &Tensor, alpha: Literal = 1) -> (Tensor, Option<Tensor>, Tensor) {
        RUNS.set(RUNS.get() + 1);
        Ok((crate::add_with_(input, other, alpha)?, None, crate::neg(input)?))
    }
}

fn numbers(device: &Device, values: &[i32]) -> Tensor {
    Tensor::from_slice(device, values, &[values.len()]).unwrap()
}

/// The negated sum, and whether the operator's body ran.
fn accumulated(device: &Device, [input, other]: [&Tensor; 2], kwargs: &[(&str, Value)]) -> Result<(Vec<i32>, bool)> {
    let (operator, before) = (Registry::new(declared_operators()).find("test.accumulate_")?, RUNS.get());
    let result = operator.call(device, &[input.into(), other.into()], kwargs)?;
    let Value::List(results) = &result else { panic!("{result:?}") };
    let [Value::Tensor(sum), Value::None, Value::Tensor(negated)] = &results[..] else { panic!("{result:?}") };
    assert!(sum.shares_storage(input) && !negated.shares_storage(input));
    Ok((negated.to_vec()?, RUNS.get() > before))
}

#[test]
fn a_call_is_planned_twice_and_then_replayed_on_any_tensors() -> Result<()> {
    let device = &Device::new()?;
    let sum = numbers(device, &[0, 0]);
    let steps = [1, 2, 3, 4].map(|step| accumulated(device, [&sum, &numbers(device, &[step, 1])], &[]).unwrap());
    assert_eq!(steps, [(vec![-1, -1], true), (vec![-3, -2], true), (vec![-6, -3], false), (vec![-10, -4], false)]);
    assert_eq!(sum.to_vec::<i32>()?, [10, 4]);
    Ok(())
}

#[test]
fn other_numbers_keywords_layouts_and_devices_do_not_share_a_plan() -> Result<()> {
    let (device, elsewhere) = (&Device::new()?, &Device::new()?);
    let added = |other: &Tensor, keyword, alpha: Value| {
        accumulated(device, [&numbers(device, &[0, 0]), other], &[(keyword, alpha)])
    };
    let three = numbers(device, &[1, 2, 3]);
    let first = three.narrow(0, 0, 2)?;
    for is_planned in [true, true, false] {
        assert_eq!(added(&first, "alpha", 2.into())?, (vec![-2, -4], is_planned));
        assert_eq!(added(&first, "alpha", 3.into())?, (vec![-3, -6], is_planned));
        assert_eq!(added(&three.narrow(0, 1, 2)?, "alpha", 2.into())?, (vec![-4, -6], is_planned));
    }
    for _ in 0..3 {
        assert_eq!(added(&first, "alpha", 2.0.into()).unwrap_err().argument(), Some("alpha"));
        assert_eq!(added(&first, "beta", 2.into()).unwrap_err().argument(), Some("beta"));
        let foreign = added(&numbers(elsewhere, &[1, 2]), "alpha", 2.into()).unwrap_err();
        assert_eq!((foreign.argument(), foreign.reason()), (Some("other"), "is a tensor of another device"));
    }
    Ok(())
}

#[test]
fn a_written_tensor_that_another_argument_shares_is_planned_afresh() -> Result<()> {
    let device = &Device::new()?;
    let (x, ones) = (numbers(device, &[0, 1]), numbers(device, &[1, 1]));
    for is_planned in [true, true, false] {
        assert_eq!(accumulated(device, [&x, &ones], &[])?.1, is_planned);
    }
    assert_eq!(accumulated(device, [&x, &x], &[])?, (vec![-6, -8], true));
    assert_eq!(accumulated(device, [&x, &ones], &[])?, (vec![-7, -9], false));
    Ok(())
}

#[test]
fn a_recurring_draw_gives_new_numbers_each_time() -> Result<()> {
    let device = &Device::new()?;
    let (x, mut draws) = (numbers(device, &[0; 64]), std::collections::BTreeSet::new());
    for _ in 0..4 {
        crate::call(device, "aten.bernoulli_.float", &[(&x).into()], &[])?;
        assert!(draws.insert(x.to_vec::<i32>()?));
    }
    Ok(())
}

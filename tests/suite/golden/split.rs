//! The golden cases with bindings of at most half their largest tensor, so that operators must split them.

use super::{
    Checked, Choice, Family,
    file::{Case, Layout, Outcome},
    inputs::Placement,
    run::Run,
};
use safetensors::SafeTensors;
use std::collections::BTreeSet;
use tilewright::{Backend, Device, ops};

/// Part of the name of each operator, beyond those that always split, of which some case must be split.
const BATCHED: &str = "mm bmm addmm convolution.default convolution_backward avg_pool2d max_pool2d upsample im2col col2im \
    softmax layer_norm group_norm batch_norm sum.dim cumsum topk embedding.default embedding_dense index_select nll_loss";

/// Parts of these can be as small as one element.
fn always_splits(operator: &ops::Operator) -> bool {
    let needs_more = operator.name().contains("reflection_pad2d_backward");
    ["elementwise", "copy", "view"].contains(&operator.family()) && !needs_more
}

fn largest_tensor(case: &Case) -> u64 {
    let bytes = |tensor: &Layout| tensor.sizes.iter().product::<usize>() * case.storages[tensor.storage].dtype.0.size();
    case.tensors.iter().map(bytes).max().unwrap_or(0) as u64
}

#[test]
fn a_split_case_is_right_or_names_the_limit() -> Checked {
    let choice = Choice::from_environment();
    let devices =
        (6..16).map(|bit| Device::open_with_target(Backend::Check, false, |t| t.max_binding_bytes = 1 << bit));
    let devices = devices.collect::<Result<Vec<_>, _>>()?;
    let (mut split, mut failures) = (BTreeSet::new(), Vec::new());
    for family in Family::all()?.iter().filter(|family| choice.has_family(family)) {
        let arrays = &SafeTensors::deserialize(&family.bytes)?;
        for case in family.cases()?.iter().filter(|case| choice.has_case(case)) {
            let device = devices.iter().rfind(|device| 2 * device.target().max_binding_bytes <= largest_tensor(case));
            let (Some(device), Outcome::Returns { .. }) = (device, &case.outcome) else { continue };
            let operator = ops::find(&case.op)?;
            match (Run { device, arrays, case, placement: Placement::AS_GIVEN }).check_twice() {
                Ok(()) => _ = split.insert(operator.name()),
                Err(error) if error.to_string().contains("past the binding limit") && !always_splits(operator) => {}
                Err(error) => failures.push(format!("cases/{}.py:{}: {}: {error}", family.name, case.line, case.op)),
            }
        }
    }
    assert!(failures.is_empty(), "{} cases are wrong:\n{}", failures.len(), failures.join("\n"));
    let is_whole = |part: &&str| !split.iter().any(|name| name.contains(part));
    let whole: Vec<_> = BATCHED.split_whitespace().filter(is_whole).collect();
    assert!(
        whole.is_empty() || !choice.family.is_empty() || !choice.operators.is_empty(),
        "{whole:?} were never split"
    );
    Ok(())
}

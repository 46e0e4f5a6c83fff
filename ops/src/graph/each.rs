//! One elementwise operator over many tensors, several to a launch.

use super::fuse::{self, Pattern};
use crate::{Operator, Value, engines::recorded::FusionStep, form::Exact};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tilewright_runtime::{DType, Device, Result, Tensor, capture::Capture};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Part {
    /// With whether it has rank 0, which changes how dtypes are promoted.
    Tensor(DType, bool),
    Number(Exact),
}

/// Calls that agree in this can share a launch.
type Signature = SmallVec<[Part; 4]>;

/// Gives what calling `operator` with each list of arguments in turn would, as PyTorch's `_foreach` operators do.
///
/// Calls on tensors of the same dtypes, with the same numbers, share launches.
#[doc(hidden)]
pub fn call_each(device: &Device, operator: &Operator, calls: &[Vec<Value>]) -> Result<Vec<Value>> {
    let may_reorder = !operator.is_in_place() || are_independent(calls);
    let (mut groups, mut known) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    for (position, call) in calls.iter().enumerate() {
        let signature = signature(device, call).filter(|_| may_reorder);
        let group = signature.map_or(groups.len(), |signature| *known.entry(signature).or_insert(groups.len()));
        groups.resize_with(groups.len().max(group + 1), Vec::new);
        groups[group].push(position);
    }
    let mut results = vec![Value::None; calls.len()];
    for group in groups {
        let Some(pattern) = group.get(1).and_then(|&position| pattern(device, operator, &calls[position])) else {
            for position in group {
                results[position] = operator.call(device, &calls[position], &[])?;
            }
            continue;
        };
        for &position in &group {
            let first = tensors(&calls[position]).next().expect("a call with a signature has a tensor");
            results[position] = match operator.is_in_place() {
                true => first.into(),
                false => Tensor::empty_strided(device, first.sizes(), first.strides(), pattern.dtype())?.into(),
            };
        }
        let each = group
            .iter()
            .flat_map(|&at| tensors(&results[at..=at]).map(move |out| (tensors(&calls[at]).collect(), out)));
        pattern.launch(each).map_err(|error| error.in_operator(operator.name()))?;
    }
    Ok(results)
}

fn tensors(call: &[Value]) -> impl Iterator<Item = &Tensor> {
    call.iter().filter_map(|value| if let Value::Tensor(tensor) = value { Some(tensor) } else { None })
}

/// Whether no other argument of any call shares storage with a tensor that is written.
fn are_independent(calls: &[Vec<Value>]) -> bool {
    let mut uses = FxHashMap::<u64, usize>::default();
    calls.iter().flat_map(|call| tensors(call)).for_each(|tensor| *uses.entry(tensor.storage_id()).or_default() += 1);
    calls.iter().all(|call| tensors(call).next().is_some_and(|written| uses[&written.storage_id()] == 1))
}

/// None unless the tensors all have the layout of the first, without gaps, or have rank 0.
fn signature(device: &Device, call: &[Value]) -> Option<Signature> {
    let first = tensors(call).next()?;
    let is_dense = !first.is_empty() && first.span() == first.len() && !first.overlaps_itself();
    let is_alike = |tensor: &Tensor| {
        let same_stride = |axis| first.size(axis) == 1 || tensor.stride(axis) == first.stride(axis);
        let has_its_layout = tensor.sizes() == first.sizes() && (0..first.rank()).all(same_stride);
        tensor.device() == device && (has_its_layout || tensor.rank() == 0)
    };
    let part = |value: &Value| match value {
        Value::Tensor(tensor) if is_dense && is_alike(tensor) => Some(Part::Tensor(tensor.dtype(), tensor.rank() == 0)),
        Value::Number(number) => Some(Part::Number(Exact(*number))),
        _ => None,
    };
    call.iter().map(part).collect()
}

/// What the operator does to flat placeholders, if that is one map.
fn pattern(device: &Device, operator: &Operator, call: &[Value]) -> Option<Pattern> {
    let capture = Capture::begin().ok()?;
    let placeholder = |value: &Value| match value {
        Value::Tensor(tensor) => {
            Tensor::empty(device, &[2][..tensor.rank().min(1)], tensor.dtype()).ok().map(Value::Tensor)
        }
        other => Some(other.clone()),
    };
    let arguments: Vec<_> = call.iter().map(placeholder).collect::<Option<_>>()?;
    match fuse::steps_of(&capture, || operator.call(device, &arguments, &[])) {
        (Ok(Value::Tensor(result)), steps) => match &steps[..] {
            [FusionStep::Kernel(kernel)] => Pattern::of(kernel, &tensors(&arguments).collect::<Vec<_>>(), &result),
            _ => None,
        },
        _ => None,
    }
}

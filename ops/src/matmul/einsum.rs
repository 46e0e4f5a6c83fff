//! Einstein sums, as batched products from left to right.

use crate::{
    copy::converted,
    shape::{self, Dims, volume},
    view::reshaped,
};
use tilewright_runtime::{Error, Result, Tensor};

/// The name of an axis. Those of an ellipsis count back from its end, and sort before the letters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Ellipsis(isize),
    Letter(char),
}

fn refusal(cause: &str) -> Error {
    Error::invalid("equation", cause)
}

/// The labels of a term, whose ellipsis, if it has one, stands for `unnamed` axes.
fn labels(term: &str, unnamed: usize) -> Vec<Label> {
    let (before, after) = term.split_once("...").unwrap_or((term, ""));
    let unnamed = if term.contains("...") { unnamed as isize } else { 0 };
    let (before, after) = (before.chars().map(Label::Letter), after.chars().map(Label::Letter));
    before.chain((-unnamed..0).map(Label::Ellipsis)).chain(after).collect()
}

/// A view with an axis for each of `all`: of size 1 if the tensor lacks it, and a diagonal if it has it twice.
fn aligned(tensor: &Tensor, own: &[Label], all: &[Label]) -> Result<Tensor> {
    let (mut sizes, mut strides) = (Dims::new(), Dims::new());
    for label in all {
        let axes = (0..own.len()).filter(|&axis| own[axis] == *label);
        let size = axes.clone().next().map_or(1, |axis| tensor.size(axis));
        if axes.clone().any(|axis| tensor.size(axis) != size) {
            return Err(refusal("repeats a letter for axes of different sizes"));
        }
        sizes.push(size);
        strides.push(axes.map(|axis| tensor.stride(axis)).sum());
    }
    tensor.as_strided(&sizes, &strides, tensor.offset())
}

/// Leaves the axes that are summed with size 1.
fn summed(input: &Tensor, is_summed: impl Fn(usize) -> bool) -> Result<Tensor> {
    let axes = (0..input.rank()).filter(|&axis| input.size(axis) != 1 && is_summed(axis));
    match &axes.map(|axis| axis as i64).collect::<Vec<_>>()[..] {
        [] => Ok(input.clone()),
        axes => converted(&crate::sum_dim_with(input, Some(axes), true, None)?, input.dtype()),
    }
}

/// The product of two aligned tensors, summed along some axes.
fn contracted(left: &Tensor, right: &Tensor, is_summed: impl Fn(usize) -> bool) -> Result<Tensor> {
    let left = summed(left, |axis| is_summed(axis) && right.size(axis) == 1)?;
    let right = summed(right, |axis| is_summed(axis) && left.size(axis) == 1)?;
    let [mut batch, mut rows, mut depth, mut columns] = [const { Vec::new() }; 4];
    for axis in 0..left.rank() {
        match (left.size(axis), right.size(axis)) {
            (_, 1) => rows.push(axis),
            (1, _) => columns.push(axis),
            _ if is_summed(axis) => depth.push(axis),
            _ => batch.push(axis),
        }
    }
    if depth.is_empty() {
        return crate::mul(&left, &right);
    }
    let order = [&batch[..], &rows, &depth, &columns].concat();
    let extent =
        |tensor: &Tensor, axes: &[usize]| volume(&axes.iter().map(|&axis| tensor.size(axis)).collect::<Dims>());
    let matrices = |tensor: &Tensor, groups: [&[usize]; 3]| {
        reshaped(&tensor.permute(&order)?, &groups.map(|axes| extent(tensor, axes)))
    };
    let out = crate::bmm(&matrices(&left, [&batch, &rows, &depth])?, &matrices(&right, [&batch, &depth, &columns])?)?;
    let size = |axis: &usize| {
        if depth.contains(axis) {
            1
        } else if left.size(*axis) == 1 {
            right.size(*axis)
        } else {
            left.size(*axis)
        }
    };
    let mut back: Dims = (0..order.len()).collect();
    back.sort_by_key(|&place| order[place]);
    out.view(&order.iter().map(size).collect::<Dims>())?.permute(&back)
}

/// The labels of each operand, and of the result.
fn parse(equation: &str, tensors: &[Tensor]) -> Result<(Vec<Vec<Label>>, Vec<Label>)> {
    let equation = equation.replace(' ', "");
    let (terms, result) = equation.split_once("->").map_or((&*equation, None), |(terms, result)| (terms, Some(result)));
    let own = |(term, tensor): (&str, &Tensor)| {
        let labels = labels(term, tensor.rank().saturating_sub(labels(term, 0).len()));
        Some(labels).filter(|labels| labels.len() == tensor.rank())
    };
    let inputs: Option<Vec<_>> = terms.split(',').zip(tensors).map(own).collect();
    let inputs = inputs.filter(|_| terms.split(',').count() == tensors.len());
    let inputs =
        inputs.ok_or_else(|| refusal("must have a term for each tensor, and a letter for each of its axes"))?;
    let mut all = inputs.concat();
    let uses = |label: &Label| inputs.iter().flatten().filter(|own| *own == label).count();
    all.sort();
    all.dedup();
    let is_unnamed = |label: &Label| matches!(label, Label::Ellipsis(_));
    let result = match result {
        Some(result) => labels(result, all.iter().filter(|label| is_unnamed(label)).count()),
        None => all.iter().copied().filter(|label| is_unnamed(label) || uses(label) == 1).collect(),
    };
    if (0..result.len()).any(|at| !all.contains(&result[at]) || result[..at].contains(&result[at])) {
        return Err(refusal("has a letter in its result twice, or one that no term has"));
    }
    Ok((inputs, result))
}

ops! {
    #![effects(Composite)]

    /// Sums of products, as `equation` says.
    "aten.einsum.default" =>
    fn einsum(equation: &str, tensors: &[Tensor], _path: Option<&[i64]> = None) -> Tensor {
        let (inputs, mut all) = parse(equation, tensors)?;
        let kept = all.len();
        for label in inputs.concat() {
            all.extend((!all.contains(&label)).then_some(label));
        }
        let operands = tensors.iter().zip(&inputs).map(|(tensor, own)| aligned(tensor, own, &all));
        let (operands, mut sizes) = (operands.collect::<Result<Vec<_>>>()?, Dims::new());
        operands.iter().try_for_each(|operand| shape::broadcast("tensors", &mut sizes, operand.sizes()))?;
        let mut out = operands[0].clone();
        for next in 1..operands.len() {
            let is_summed = |axis| axis >= kept && operands[next + 1..].iter().all(|later| later.size(axis) == 1);
            out = contracted(&out, &operands[next], is_summed)?;
        }
        summed(&out, |axis| axis >= kept)?.view(&sizes[..kept])
    }
}

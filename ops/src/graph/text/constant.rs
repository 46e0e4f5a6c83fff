//! The values of `prim::Constant`.

use super::scanner::{Parsed, Scanner};
use crate::{
    Value,
    graph::{Argument, Graph},
};
use tilewright_runtime::{Literal, TensorSpec};

/// PyTorch prints `<Tensor>` for a constant with more.
const MOST_ELEMENTS: usize = 10;

/// What follows `prim::Constant`. `example` is the dtype and the layout that its type gives. A tensor becomes a call.
pub(super) fn constant(
    text: &mut Scanner<'_>,
    type_name: &str,
    example: Option<&TensorSpec>,
    graph: &mut Graph,
) -> Parsed<Argument> {
    if !text.eat("[") {
        return Ok(Value::None.into());
    }
    text.expect("value")?;
    text.expect("=")?;
    if text.rest().starts_with("<Tensor>") {
        return Err(text.error("the values of this tensor are not in the text: make it an argument of the function"));
    }
    let value = if text.eat("{") {
        // A tensor of one element. One of rank 0 is how a traced program holds a Python number.
        let number = scalar(text, type_name)?;
        text.expect("}")?;
        match example.filter(|example| example.rank() > 0) {
            Some(example) => tensor(text, vec![number], example, graph)?,
            None => number,
        }
    } else if let Some(example) = example {
        let elements = elements(text)?;
        tensor(text, elements, example, graph)?
    } else if text.eat("[") {
        Argument::List(text.list("]", |text| scalar(text, type_name))?.into())
    } else {
        scalar(text, type_name)?
    };
    text.expect("]").map(|()| value)
}

fn scalar(text: &mut Scanner<'_>, type_name: &str) -> Parsed<Argument> {
    match type_name {
        "int" | "Long" | "Int" | "Byte" => text.parsed::<i64>("an integer").map(Argument::from),
        "float" | "Double" | "Float" | "Half" | "BFloat16" => text.parsed::<f64>("a number").map(Argument::from),
        "bool" | "Bool" if text.eat("1") || text.eat("True") => Ok(true.into()),
        "bool" | "Bool" if text.eat("0") || text.eat("False") => Ok(false.into()),
        "bool" | "Bool" => Err(text.expected("0 or 1")),
        "str" | "Device" => text.string().map(Argument::from),
        "ComplexDouble" | "ComplexFloat" => {
            text.expect("(")?;
            let real = text.parsed("a number")?;
            text.expect(",")?;
            let imaginary = text.parsed("a number")?;
            text.expect(")").map(|()| Literal::Complex(real, imaginary).into())
        }
        _ => Err(text.error(format!("a constant of type `{type_name}` is not supported"))),
    }
}

/// A tensor as C++ prints it, such as `(1,.,.) = 0.01 * 1.5000 2.0000 [ CPUFloatType{1,1,2} ]`.
fn elements(text: &mut Scanner<'_>) -> Parsed<Vec<Argument>> {
    let (mut elements, mut scale) = (Vec::new(), 1.0);
    while !text.eat("[") {
        if text.eat("(") {
            text.list(")", |text| text.word("a position"))?;
            text.expect("=")?;
            scale = 1.0;
        } else if text.eat("Columns") {
            // Only a single row of so few elements is wide enough to be broken, so they stay in order.
            (0..3).try_for_each(|_| text.word("a range of columns").map(drop))?;
        } else if elements.len() == MOST_ELEMENTS {
            return Err(text.error(format!("this tensor has more than the limit of {MOST_ELEMENTS} elements")));
        } else {
            let number: f64 = text.parsed("a number")?;
            if text.eat("*") { scale = number } else { elements.push((number * scale).into()) }
        }
    }
    text.word("a type")?;
    text.expect("{")?;
    text.list("}", |text| text.word("a size"))?;
    text.expect("]").map(|()| elements)
}

fn tensor(text: &Scanner<'_>, elements: Vec<Argument>, example: &TensorSpec, graph: &mut Graph) -> Parsed<Argument> {
    let sizes: Vec<_> = example.sizes().iter().map(|&size| size as i64).collect();
    let arguments = [Argument::List(elements.into()), sizes.into(), example.dtype().into(), Value::None.into()];
    graph.call("prim::tensor", arguments).map(Argument::from).map_err(|error| text.error(error.reason()))
}

//! TorchScript IR without control flow.

use super::{
    constant::constant,
    scanner::{Parsed, Scanner},
};
use crate::graph::{Argument, Graph, InputKind};
use rustc_hash::FxHashMap;
use tilewright_runtime::{DType, TensorSpec};

const MOST_BYTES: usize = 4 << 20;
const MOST_CALLS: usize = 10_000;
/// Of one call, with each item of a list counted.
const MOST_ARGUMENTS: usize = 4096;
const MOST_AXES: usize = 16;
/// Of tuples in tuples.
const MOST_NESTING: usize = 8;

const MODULE: &str = "is a module, whose weights are not in the text: print \
    `torch.jit._get_trace_graph(module, inputs)[0]` in place of its graph, which makes them inputs";

/// Reads all that the scanner has.
pub(super) fn graph(mut text: Scanner<'_>) -> Parsed<Graph> {
    if text.rest().len() > MOST_BYTES {
        return Err(text.error(format!("the graph is longer than the limit of {} MiB", MOST_BYTES >> 20)));
    }
    let mut parser = Parser::default();
    text.expect("graph")?;
    text.expect("(")?;
    text.list(")", |text| parser.input(text))?;
    text.expect(":")?;
    while !text.eat("return") {
        parser.statement(&mut text)?;
    }
    let start = text.mark();
    let outputs = parser.arguments(&mut text)?;
    // A tuple's items are the outputs.
    let outputs = if let [Argument::List(items)] = &outputs[..] { items.to_vec() } else { outputs };
    outputs
        .into_iter()
        .try_for_each(|output| parser.graph.output(output))
        .map_err(|error| start.error(error.reason()))?;
    if text.rest().is_empty() { Ok(parser.graph) } else { Err(text.expected("nothing after `return`")) }
}

#[derive(Default)]
struct Parser<'a> {
    graph: Graph,
    names: FxHashMap<&'a str, Argument>,
}

/// A name where it is defined, and its type.
struct Declaration<'a> {
    place: Scanner<'a>,
    name: &'a str,
    type_name: &'a str,
    /// What an input of this type is, if there can be one.
    kind: Option<InputKind>,
}

impl<'a> Parser<'a> {
    fn define(&mut self, declaration: &Declaration<'a>, meaning: Argument) -> Parsed<()> {
        match self.names.insert(declaration.name, meaning) {
            None => Ok(()),
            Some(_) => Err(declaration.place.error(format!("`%{}` is defined twice", declaration.name))),
        }
    }

    fn input(&mut self, text: &mut Scanner<'a>) -> Parsed<()> {
        let input = declaration(text)?;
        if input.type_name.starts_with("__torch__") {
            return Err(input.place.error(format!("`%{}` {MODULE}", input.name)));
        }
        let unsupported =
            || input.place.error("an input must be a tensor of a supported dtype, an int, a float or a bool");
        let variable = self.graph.input(&format!("%{}", input.name), input.kind.clone().ok_or_else(unsupported)?);
        self.define(&input, variable.into())
    }

    fn statement(&mut self, text: &mut Scanner<'a>) -> Parsed<()> {
        if !text.rest().starts_with('%') {
            return Err(text.expected("a statement or `return`"));
        }
        let targets = text.list("=", declaration)?;
        let start = text.mark();
        let namespace = text.word("an operator")?;
        text.expect("::")?;
        let name = format!("{namespace}::{}", text.word("an operator")?);
        let constant = if name == "prim::Constant" { Some(self.constant(text, &targets)?) } else { None };
        let arguments = self.arguments(text)?;
        if text.eat_all(&[",", "scope", ":"]) {
            text.skip_line();
        }
        let meanings = match (constant, &*name, &arguments[..]) {
            (Some(constant), ..) => vec![constant],
            (_, "prim::TupleConstruct", items) => {
                let flat = items
                    .iter()
                    .flat_map(|item| if let Argument::List(inner) = item { inner } else { std::slice::from_ref(item) });
                vec![Argument::List(flat.cloned().collect())]
            }
            (_, "prim::ListConstruct", items) => {
                if items.iter().any(|item| matches!(item, Argument::List(_))) {
                    return Err(start.error("a list of lists is not supported"));
                }
                vec![Argument::List(arguments.into())]
            }
            (_, "prim::ListUnpack" | "prim::TupleUnpack", [Argument::List(items)]) => items.to_vec(),
            _ if self.graph.call_count() >= MOST_CALLS => {
                return Err(start.error(format!("the graph has more than the limit of {MOST_CALLS} calls")));
            }
            _ => {
                let unpacked = (targets.len() > 1 || name.ends_with("Unpack")).then_some(targets.len());
                let results =
                    self.graph.add(&name, arguments, unpacked).map_err(|error| start.error(error.to_string()))?;
                results.into_iter().map(Argument::from).collect()
            }
        };
        if meanings.len() != targets.len() {
            return Err(start.error(format!("this gives {} values, not {}", meanings.len(), targets.len())));
        }
        targets.iter().zip(meanings).try_for_each(|(target, meaning)| self.define(target, meaning))
    }

    fn constant(&mut self, text: &mut Scanner<'a>, targets: &[Declaration<'a>]) -> Parsed<Argument> {
        let target = targets.first().ok_or_else(|| text.error("a constant needs a name"))?;
        let example = if let Some(InputKind::Tensor(example)) = &target.kind { example.as_ref() } else { None };
        constant(text, target.type_name, example, &mut self.graph)
    }

    fn arguments(&self, text: &mut Scanner<'a>) -> Parsed<Vec<Argument>> {
        text.expect("(")?;
        let mut count = 0;
        text.list(")", |text| {
            let (place, name) = (text.mark(), name(text)?);
            let argument = self.names.get(name).ok_or_else(|| place.error(format!("`%{name}` is not defined")))?;
            count += if let Argument::List(items) = argument { items.len() } else { 1 };
            if count > MOST_ARGUMENTS {
                return Err(place.error(format!("there are more than the limit of {MOST_ARGUMENTS} arguments")));
            }
            Ok(argument.clone())
        })
    }
}

fn name<'a>(text: &mut Scanner<'a>) -> Parsed<&'a str> {
    text.expect("%")?;
    text.word("a name")
}

fn declaration<'a>(text: &mut Scanner<'a>) -> Parsed<Declaration<'a>> {
    let (place, name) = (text.mark(), name(text)?);
    text.expect(":")?;
    let (type_name, kind) = any_type(text, 0)?;
    Ok(Declaration { place, name, type_name, kind })
}

fn any_type<'a>(text: &mut Scanner<'a>, depth: usize) -> Parsed<(&'a str, Option<InputKind>)> {
    if !text.eat("(") {
        return simple_type(text);
    }
    if depth == MOST_NESTING {
        return Err(text.error(format!("tuples are nested deeper than the limit of {MOST_NESTING}")));
    }
    text.list(")", |text| any_type(text, depth + 1)).map(|_| ("tuple", None))
}

fn simple_type<'a>(text: &mut Scanner<'a>) -> Parsed<(&'a str, Option<InputKind>)> {
    let name = text.word("a type")?;
    let mut kind = match name {
        "int" => Some(InputKind::Int),
        "float" => Some(InputKind::Float),
        "bool" => Some(InputKind::Bool),
        "Tensor" => Some(InputKind::Tensor(None)),
        _ => dtype_named(name).map(|_| InputKind::Tensor(None)),
    };
    if text.eat("(") {
        let layout = layout(text)?;
        kind = dtype_named(name).map(|dtype| {
            InputKind::Tensor(layout.map(|(sizes, strides)| match strides {
                Some(strides) => TensorSpec::strided(dtype, &sizes, &strides, 0),
                None => TensorSpec::new(dtype, &sizes),
            }))
        });
    }
    while text.eat_all(&["[", "]"]) || text.eat("?") {
        kind = None;
    }
    Ok((name, kind))
}

fn dtype_named(name: &str) -> Option<DType> {
    Some(match name {
        "Bool" => DType::Bool,
        "Byte" => DType::U8,
        "Char" => DType::I8,
        "Short" => DType::I16,
        "Int" => DType::I32,
        "Long" => DType::I64,
        "Half" => DType::F16,
        "BFloat16" => DType::Bf16,
        "Float" => DType::F32,
        "Double" => DType::F64,
        "ComplexHalf" => DType::Complex32,
        "ComplexFloat" => DType::Complex64,
        _ => return None,
    })
}

/// Sizes, and strides if they are given.
type Layout = (Vec<usize>, Option<Vec<usize>>);

/// What is inside a tensor's type, unless a size is unknown.
fn layout(text: &mut Scanner<'_>) -> Parsed<Option<Layout>> {
    let (start, mut sizes, mut strides) = (text.mark(), Vec::new(), None);
    let number =
        |text: &mut Scanner<'_>| if text.eat("*") { Ok(None) } else { text.parsed::<usize>("a size").map(Some) };
    text.list(")", |text| {
        if text.eat_all(&["strides", "=", "["]) {
            strides = Some(text.list("]", number)?);
        } else if text.eat_all(&["requires_grad", "="]) || text.eat_all(&["device", "="]) {
            text.word("a value")?;
            text.eat(":").then(|| text.word("a device's number")).transpose()?;
        } else {
            sizes.push(number(text)?);
        }
        Ok(())
    })?;
    if sizes.len() > MOST_AXES {
        return Err(start.error(format!("a tensor has {} axes, and the limit is {MOST_AXES}", sizes.len())));
    }
    if let Some(strides) = strides.as_ref().filter(|strides| strides.len() != sizes.len()) {
        return Err(start.error(format!("a tensor has {} sizes but {} strides", sizes.len(), strides.len())));
    }
    let known = |numbers: Vec<Option<usize>>| numbers.into_iter().collect::<Option<Vec<_>>>();
    Ok(known(sizes).map(|sizes| (sizes, strides.and_then(known))))
}

//! The registry, on operators that only report what they were given.

use super::{Effect, Kind, Layout, MemoryFormat, Registry, SparseCoo, Value};
use tilewright_runtime::{DType, Device, Error, ErrorKind, Result, Tensor};

operators_in! { table }

mod table {
    use super::*;
    use crate::Operand;

    ops! {
        /// Describes its numbers.
        ///
        /// A second paragraph.
        "test.scale.default" | "test.old_scale.vec" =>
        fn scale(input: &Tensor, other: Operand<'_>, beta: Literal = 1, dim: i64 = -1, eps: f64 = 1e-5) -> String {
            if dim > 9 {
                return Err(Error::invalid("dim", "is too large"));
            }
            let other = if let Operand::Number(number) = other { Some(number) } else { None };
            Ok(format!("{:?} {other:?} {beta:?} {dim} {eps}", input.sizes()))
        }

        /// Describes its lists.
        "test.lists.default" =>
        fn lists(
            tensors: &[Tensor],
            holes: &[Option<Tensor>] = &[],
            stride: &[i64] = &[1, 1],
            scales: Option<&[f64]> = None,
            mask: &[bool] = &[true],
        ) -> String {
            let holes: Vec<_> = holes.iter().map(Option::is_some).collect();
            Ok(format!("{} {holes:?} {stride:?} {scales:?} {mask:?}", tensors.len()))
        }

        /// Describes its modes.
        "test.modes.default" =>
        fn modes(HxW: &str, dtype: DType, layout: Option<Layout>, format: MemoryFormat) -> String {
            Ok(format!("{HxW} {dtype} {layout:?} {format:?}"))
        }

        /// Returns its argument in every way.
        #[effects(View)]
        "test.spread_.Tensor" =>
        fn spread_(input: &Tensor, _unused: bool = false) -> (Tensor, Option<Tensor>, Vec<Tensor>, SparseCoo) {
            Ok((input.clone(), None, vec![input.clone()], SparseCoo::new(vec![7], input.clone(), input.clone())))
        }
    }
}

struct Fixture {
    registry: Registry,
    device: Device,
    x: Tensor,
}

impl Fixture {
    fn new() -> Self {
        let device = Device::new().unwrap();
        let x = Tensor::from_slice(&device, &[1.0f32, 2.0], &[2]).unwrap();
        Self { registry: Registry::new(declared_operators()), device, x }
    }

    fn x(&self) -> Value {
        (&self.x).into()
    }

    fn call(&self, name: &str, args: &[Value], kwargs: &[(&str, Value)]) -> Result<Value> {
        self.registry.find(name)?.call(&self.device, args, kwargs)
    }

    /// The operator's description of its arguments, or the error.
    fn text(&self, name: &str, args: &[Value], kwargs: &[(&str, Value)]) -> String {
        match self.call(name, args, kwargs) {
            Ok(Value::Str(text)) => text,
            Ok(other) => panic!("{name} gave {other:?}"),
            Err(error) => error.to_string(),
        }
    }
}

#[test]
fn typed_functions_apply_defaults_and_name_their_errors() {
    let Fixture { x, .. } = Fixture::new();
    assert_eq!(scale(&x, &x).unwrap(), "[2] None Int(1) -1 0.00001");
    assert_eq!(scale_with(&x, 2.5, true, 0, 1.0).unwrap(), "[2] Some(Float(2.5)) Bool(true) 0 1");
    assert_eq!(lists(&[]).unwrap(), "0 [] [1, 1] None [true]");
    assert!(spread_(&x).is_ok() && spread_with_(&x, true).is_ok());
    let error = scale_with(&x, 1, 1, 10, 0.0).unwrap_err();
    assert_eq!(error.to_string(), "test.scale.default: argument `dim`: is too large");
}

#[test]
fn arguments_go_by_position_or_keyword_under_any_spelling() {
    let f = Fixture::new();
    for name in ["test.scale.default", "test.scale", "test.old_scale.vec"] {
        let kwargs = [("eps", 2.into()), ("device", "cuda".into()), ("pin_memory", Value::None)];
        assert_eq!(f.text(name, &[f.x(), 3.into(), 0.5.into()], &kwargs), "[2] Some(Int(3)) Float(0.5) -1 2");
    }
    assert_eq!(f.text("test.scale", &[], &[("other", f.x()), ("self", f.x())]), "[2] None Int(1) -1 0.00001");
    let args = [[f.x(), f.x()].into(), [Value::None, f.x()].into(), 3.into(), [0.5].into(), [false, true].into()];
    assert_eq!(f.text("test.lists", &args, &[]), "2 [false, true] [3] Some([0.5]) [false, true]");
    let args = ["tanh".into(), DType::F16.into(), Layout::Strided.into(), MemoryFormat::Preserve.into()];
    assert_eq!(f.text("test.modes", &args, &[]), "tanh f16 Some(Strided) Preserve");
}

#[test]
fn several_results_are_a_list_in_order() {
    let f = Fixture::new();
    let Ok(Value::List(results)) = f.call("test.spread_.Tensor", &[f.x()], &[("unused", true.into())]) else {
        panic!("not a list");
    };
    assert!(matches!(&results[..], [Value::Tensor(_), Value::None, Value::List(one), Value::Sparse(sparse)]
        if one.len() == 1 && sparse.sizes() == [7]));
}

#[test]
fn a_bad_call_names_operator_and_argument() {
    let f = Fixture::new();
    let scale = |args: &[Value], kwargs: &[(&str, Value)], expected: &str| {
        assert_eq!(f.text("test.scale", args, kwargs), format!("test.scale.default: {expected}"));
    };
    let both = [f.x(), f.x()];
    scale(&[f.x()], &[], "argument `other`: is missing");
    scale(&[1.into(), f.x()], &[], "argument `input`: expected a tensor, got 1");
    scale(&both, &[("dim", 1.0.into())], "argument `dim`: expected an integer, got 1.0");
    scale(&both, &[("beta", Value::None)], "argument `beta`: expected a number, got None");
    scale(&both, &[("other", f.x())], "argument `other`: is given twice");
    scale(&[], &[("self", f.x()), ("input", f.x())], "argument `input`: is given twice");
    scale(&both, &[("dims", f.x())], "argument `dims`: is not one of the parameters (input, other, beta, dim, eps)");
    scale(&vec![f.x(); 6], &[], "takes at most (input, other, beta, dim, eps), but got 6 arguments");
    assert_eq!(
        f.text("test.lists", &[[f.x(), Value::None].into()], &[]),
        "test.lists.default: argument `tensors`: item 1: expected a tensor, got None"
    );
}

#[test]
fn a_tensor_of_another_device_is_refused() {
    let (f, other) = (Fixture::new(), Fixture::new());
    let alone = f.call("test.scale", &[f.x(), other.x()], &[]).unwrap_err();
    assert_eq!((alone.argument(), alone.reason()), (Some("other"), "is a tensor of another device"));
    let in_list = f.call("test.lists", &[[f.x(), other.x()].into()], &[]).unwrap_err();
    assert_eq!((in_list.argument(), in_list.reason()), (Some("tensors"), "is a tensor of another device"));
}

#[test]
fn an_unknown_name_offers_the_overloads() {
    let error = Registry::new(declared_operators()).find("test.spread_").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert_eq!(error.to_string(), "test.spread_: there is no such operator; did you mean test.spread_.Tensor?");
}

#[test]
fn an_operator_describes_itself() {
    let registry = Registry::new(declared_operators());
    let scale = registry.find("test.scale").unwrap();
    assert_eq!((scale.aliases(), scale.family(), scale.function()), (&["test.old_scale.vec"][..], "table", "scale"));
    assert_eq!(scale.doc(), "Describes its numbers.\n\nA second paragraph.");
    let parameters: Vec<_> = scale.parameters().iter().map(|p| (p.name(), p.rust_type(), p.default())).collect();
    assert_eq!(
        parameters[..3],
        [("input", "&Tensor", None), ("other", "Operand", None), ("beta", "Literal", Some("1"))]
    );
    let lists = registry.find("test.lists").unwrap().parameters();
    let types: Vec<_> = lists[1..4].iter().map(|p| (p.kind(), p.is_list(), p.is_optional())).collect();
    assert_eq!(types, [(Kind::Tensor, true, false), (Kind::Int, true, false), (Kind::Float, true, true)]);
    let effects =
        |name| [Effect::InPlace, Effect::View, Effect::Random].map(|own| registry.find(name).unwrap().has(own));
    assert_eq!([effects("test.scale"), effects("test.spread_.Tensor")], [[false; 3], [true, true, false]]);
}

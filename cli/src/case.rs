//! What every file format is read into.

use crate::limits;
use std::collections::BTreeSet;
use std::ops::Deref;
use tilewright::ops::{Value, graph::Graph};
use tilewright::{DType, Literal, Tensor, TensorSpec};

/// A file's rows, in order.
pub struct Workload {
    /// The file, as the user named it.
    pub source: String,
    pub rows: Vec<Row>,
}

/// One row of a file. Even a row that cannot be read has a line, and whatever names it shows.
#[derive(Debug)]
pub struct Row {
    pub line: usize,
    pub op: String,
    /// The model, or the benchmark's name.
    pub name: String,
    /// The name is a list of models, joined by [`BETWEEN_MODELS`].
    pub lists_models: bool,
    /// The case, or why the row cannot be read.
    pub case: Result<Case, String>,
}

pub const BETWEEN_MODELS: &str = ", ";

impl Row {
    /// The models that make this call.
    pub fn models(&self) -> BTreeSet<&str> {
        if self.lists_models { self.name.split(BETWEEN_MODELS).collect() } else { [&*self.name].into() }
    }
}

/// A call whose tensors have no values yet.
#[derive(Debug, Default)]
pub struct Case {
    pub args: Vec<Argument>,
    pub kwargs: Vec<(String, Argument)>,
    /// The arguments as text.
    pub text: String,
    /// How often a training step makes this call, if the file says.
    pub count: Option<u64>,
    /// What a benchmark file says beyond the call.
    pub benchmark: Option<Benchmark>,
    /// What takes the arguments, if that is no single operator.
    pub graph: Option<Graph>,
}

#[derive(Debug, Default)]
pub struct Benchmark {
    pub preset: Option<String>,
    pub flops: Option<f64>,
    pub bytes: Option<f64>,
    pub result: Option<InputSpec>,
    /// The values of `WORKGROUP_SIZE` in the case's `tunableSpace`, or else in the file's.
    pub workgroup_sizes: Vec<usize>,
    /// The other names in either.
    pub other_knobs: Vec<String>,
}

impl Case {
    /// Every tensor among the arguments.
    pub fn tensors(&self) -> Vec<&InputSpec> {
        fn collect<'a>(argument: &'a Argument, found: &mut Vec<&'a InputSpec>) {
            match argument {
                Argument::Tensor(spec) => found.push(spec),
                Argument::List(items) => items.iter().for_each(|item| collect(item, found)),
                _ => {}
            }
        }
        let mut found = Vec::new();
        let keywords = self.kwargs.iter().map(|(_, argument)| argument);
        self.args.iter().chain(keywords).for_each(|argument| collect(argument, &mut found));
        found
    }

    /// The size of the inputs. Gaps count, and so does each repeat of a broadcast element.
    pub fn input_bytes(&self) -> u64 {
        let bytes = |spec: &&InputSpec| spec.bytes_of(spec.len().max(spec.span()));
        self.tensors().iter().map(bytes).fold(0, u64::saturating_add)
    }

    /// The positional argument, or `None` past the last.
    pub fn arg(&self, position: usize) -> &Argument {
        self.args.get(position).unwrap_or(&Argument::None)
    }
}

#[derive(Debug)]
pub enum Argument {
    None,
    Number(Literal),
    Tensor(Box<InputSpec>),
    List(Vec<Argument>),
    /// A string, dtype, layout or memory format.
    Mode(Box<Value>),
}

impl Argument {
    pub fn mode(value: impl Into<Value>) -> Self {
        Self::Mode(Box::new(value.into()))
    }

    pub fn int(&self) -> Option<i64> {
        if let Self::Number(Literal::Int(number)) = self { Some(*number) } else { None }
    }

    /// A whole number that is not negative.
    pub fn count(&self) -> Option<usize> {
        self.int()?.try_into().ok()
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Number(number) if number.to_f64() != 0.0)
    }

    pub fn tensor(&self) -> Option<&InputSpec> {
        if let Self::Tensor(spec) = self { Some(spec) } else { None }
    }

    /// The items of a list. Anything else is a list of one.
    pub fn items(&self) -> &[Argument] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }
}

/// A tensor before it has values.
#[derive(Debug)]
pub struct InputSpec {
    pub layout: TensorSpec,
    pub seed: Option<u64>,
    /// The standard deviation of random values.
    pub scale: f64,
}

impl Deref for InputSpec {
    type Target = TensorSpec;

    fn deref(&self) -> &TensorSpec {
        &self.layout
    }
}

impl InputSpec {
    /// Without strides, the tensor is row-major.
    pub fn new(dtype: DType, sizes: &[usize], strides: Option<&[usize]>) -> Result<Self, String> {
        if sizes.len() > limits::RANK {
            return Err(format!("a tensor has {} axes, and the limit is {}", sizes.len(), limits::RANK));
        }
        if sizes.iter().try_fold(1usize, |len, &size| len.checked_mul(size.max(1))).is_none() {
            return Err(format!("a tensor of sizes {sizes:?} has too many elements to count"));
        }
        let layout = match strides {
            None => TensorSpec::new(dtype, sizes),
            Some(strides) if strides.len() == sizes.len() => TensorSpec::strided(dtype, sizes, strides, 0),
            Some(strides) => return Err(format!("a tensor has {} sizes but {} strides", sizes.len(), strides.len())),
        };
        Ok(Self { layout, seed: None, scale: 1.0 })
    }

    /// The size of an axis, if there is one. A negative axis counts from the last.
    pub fn size_of(&self, axis: i64) -> Option<usize> {
        let axis = if axis < 0 { axis + self.rank() as i64 } else { axis };
        self.sizes().get(usize::try_from(axis).ok()?).copied()
    }

    pub fn bytes_of(&self, elements: usize) -> u64 {
        (elements as u64).saturating_mul(self.dtype().size() as u64)
    }
}

/// The dtype with this name in a trace, in PyTorch or in ONNX.
pub fn dtype_named(name: &str) -> Option<DType> {
    Some(match name.strip_prefix("torch.").unwrap_or(name) {
        "b8" | "bool" => DType::Bool,
        "u8" | "uint8" => DType::U8,
        "i8" | "int8" => DType::I8,
        "i16" | "int16" => DType::I16,
        "i32" | "int32" => DType::I32,
        "i64" | "int64" => DType::I64,
        "f16" | "float16" => DType::F16,
        "bf16" | "bfloat16" => DType::Bf16,
        "f32" | "float32" => DType::F32,
        "f64" | "float64" => DType::F64,
        "c32" | "complex32" => DType::Complex32,
        "c64" | "complex64" => DType::Complex64,
        _ => return None,
    })
}

/// Every tensor in an argument or a result.
pub fn tensors_of(value: &Value) -> Vec<&Tensor> {
    match value {
        Value::Tensor(tensor) => vec![tensor],
        Value::List(items) => items.iter().flat_map(tensors_of).collect(),
        _ => Vec::new(),
    }
}

/// An operator's name with its namespace, from any of PyTorch's spellings: BackendBench's results have `add.Tensor`.
pub fn full_name(op: &str) -> String {
    let op = op.trim();
    let op = op.strip_prefix("torch.ops.").unwrap_or(op).replacen("::", ".", 1);
    let has_namespace = op.split('.').nth(2).is_some() || NAMESPACES.iter().any(|namespace| op.starts_with(namespace));
    if op.is_empty() || has_namespace { op } else { format!("aten.{op}") }
}

pub const NAMESPACES: [&str; 2] = ["aten.", "onnx."];

/// The `add_` of `aten.add_.Tensor`.
pub fn stem(op: &str) -> &str {
    op.split('.').nth(1).unwrap_or(op)
}

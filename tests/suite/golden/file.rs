//! What `tests/golden/generate.py` writes.

use serde::Deserialize;
use tilewright::DType;

#[derive(Deserialize)]
pub struct Case {
    pub op: String,
    pub line: usize,
    pub storages: Vec<Storage>,
    pub tensors: Vec<Layout>,
    pub args: Vec<Argument>,
    pub kwargs: Vec<(String, Argument)>,
    pub outcome: Outcome,
    pub slack: Option<f64>,
    #[serde(default)]
    pub same_strides: bool,
    #[serde(default)]
    pub fixed_layout: bool,
}

#[derive(Deserialize)]
pub struct Storage {
    pub dtype: TorchDType,
    pub values: Contents,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contents {
    Array(String),
    /// A length and a seed.
    Noise(u32, u32),
}

#[derive(Deserialize)]
pub struct Layout {
    pub storage: usize,
    pub sizes: Vec<usize>,
    pub strides: Vec<usize>,
    pub offset: usize,
}

/// Floats are text, because JSON has no infinity.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Argument {
    None,
    Tensor(usize),
    List(Vec<Argument>),
    Bool(bool),
    Int(i64),
    Float(String),
    Complex(String, String),
    Str(String),
    Dtype(TorchDType),
    Layout(String),
    MemoryFormat(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// An error, with the argument that it names.
    Invalid(Option<String>),
    Unsupported(Option<String>),
    Returns {
        results: Vec<Expected>,
        /// The tensors that the call writes to.
        changed: Vec<(usize, Option<Values>)>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expected {
    Anything,
    Number(Argument),
    Dense(Dense),
    /// Sizes, indices and values.
    Sparse(Vec<usize>, Box<Expected>, Box<Expected>),
}

#[derive(Deserialize)]
pub struct Dense {
    pub dtype: TorchDType,
    pub sizes: Vec<usize>,
    pub strides: Vec<usize>,
    /// A storage of the arguments, and an offset in it.
    pub view_of: Option<(usize, usize)>,
    pub values: Option<Values>,
}

/// Every `step`th element in row-major order, ending with the last.
#[derive(Deserialize)]
pub struct Values {
    pub array: String,
    pub step: usize,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct TorchDType(pub DType);

impl TryFrom<String> for TorchDType {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Ok(Self(match name.as_str() {
            "bool" => DType::Bool,
            "uint8" => DType::U8,
            "int32" => DType::I32,
            "int64" => DType::I64,
            "float16" => DType::F16,
            "bfloat16" => DType::Bf16,
            "float32" => DType::F32,
            "float64" => DType::F64,
            "complex32" => DType::Complex32,
            "complex64" => DType::Complex64,
            _ => return Err(format!("tilewright has no dtype {name}")),
        }))
    }
}

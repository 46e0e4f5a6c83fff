//! Random changes to the arguments of a call.

use fastrand::Rng;
use tilewright::{
    DType, Device, Literal, Result, Tensor,
    ops::{Layout, MemoryFormat, Value},
};

const DTYPES: [DType; 12] = {
    use DType::*;
    [Bool, U8, I8, I16, I32, I64, F16, Bf16, F32, F64, Complex32, Complex64]
};
const SMALL: [i64; 12] = [-7, -3, -2, -1, 0, 0, 1, 2, 3, 4, 5, 9];
/// No buffer can have so many elements, so a call that asks for one ends at once.
const HUGE: [i64; 10] = [
    (1 << 31) - 2,
    (1 << 31) - 1,
    1 << 31,
    (1 << 32) + 1,
    1 << 62,
    i64::MAX,
    1 - (1 << 31),
    -(1 << 32),
    -i64::MAX,
    i64::MIN,
];
const FLOATS: [f64; 10] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -1.0, 0.5, 2.0, 1e-300, 1e300, 4e9];

/// Zero, a negative number and the ends of 32 and 64 bits, for a parameter that takes an integer or a list of them.
pub fn edge_values(value: &Value, rust_type: &str) -> Vec<Value> {
    let len = if let Value::List(items) = value { items.len().max(1) } else { 1 };
    let shaped = |edge: i64| if rust_type.contains('[') { Value::List(vec![edge.into(); len]) } else { edge.into() };
    let edges = [0, -1, i32::MAX.into(), 1 << 32, i64::MAX, i64::MIN];
    if rust_type.contains("i64") { edges.map(shaped).into() } else { Vec::new() }
}

/// The argument with its last tensor on `device`, if it has one.
pub fn moved_to(device: &Device, value: &Value) -> Result<Option<Value>> {
    Ok(match value {
        Value::Tensor(tensor) => Some(Tensor::zeros(device, tensor.sizes(), tensor.dtype())?.into()),
        Value::List(items) => {
            let Some(at) = items.iter().rposition(|item| matches!(item, Value::Tensor(_))) else { return Ok(None) };
            moved_to(device, &items[at])?.map(|moved| Value::List([&items[..at], &[moved], &items[at + 1..]].concat()))
        }
        _ => None,
    })
}

pub struct Mutator<'a> {
    pub rng: Rng,
    pub device: &'a Device,
    pub other_device: &'a Device,
}

impl Mutator<'_> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn integer(&mut self) -> i64 {
        match self.rng.u8(..6) {
            0 => self.rng.i64(self.device.target().max_buffer_bytes as i64 + 1..1 << 31),
            1 | 2 => self.pick(&HUGE),
            _ => self.pick(&SMALL),
        }
    }

    fn number(&mut self) -> Literal {
        match self.rng.u8(..8) {
            0 => Literal::Bool(self.rng.bool()),
            1 => Literal::Complex(self.pick(&FLOATS), self.pick(&FLOATS)),
            2..5 => Literal::Int(self.integer()),
            _ => Literal::Float(self.pick(&FLOATS)),
        }
    }

    /// Any value for a parameter of this Rust type.
    pub fn fresh(&mut self, rust_type: &str) -> Result<Value> {
        let is = |name| rust_type.contains(name);
        let formats = [MemoryFormat::Contiguous, MemoryFormat::ChannelsLast, MemoryFormat::ChannelsLast3d];
        Ok(match rust_type.split_once('[') {
            Some((_, item)) => Value::List((0..self.rng.u8(..4)).map(|_| self.fresh(item)).collect::<Result<_>>()?),
            None if is("Tensor") => {
                let sizes: Vec<_> = (0..self.rng.u8(..4)).map(|_| self.rng.usize(..4)).collect();
                Tensor::zeros(self.device, &sizes, self.pick(&DTYPES))?.into()
            }
            None if is("i64") => self.integer().into(),
            None if is("f64") => self.pick(&FLOATS).into(),
            None if is("bool") => self.rng.bool().into(),
            None if is("str") => self.pick(&["", "none", "tanh", "floor"]).into(),
            None if is("DType") => self.pick(&DTYPES).into(),
            None if is("Layout") => self.pick(&[Layout::Strided, Layout::SparseCoo]).into(),
            None if is("MemoryFormat") => self.pick(&formats).into(),
            None => self.number().into(),
        })
    }

    /// Changes one argument, and mostly keeps to its parameter's type.
    pub fn change(&mut self, value: &mut Value, rust_type: &str) -> Result<()> {
        match (self.rng.u8(..24), &mut *value) {
            (0, _) => *value = Value::None,
            (3.., Value::Tensor(tensor)) => *tensor = self.changed_tensor(tensor)?,
            (3.., Value::List(items)) if !items.is_empty() => {
                let at = self.rng.usize(..items.len());
                match self.rng.u8(..10) {
                    0 => drop(items.remove(at)),
                    1 => items.push(items[at].clone()),
                    2 => items.resize(70, items[at].clone()),
                    3 | 4 => *items = vec![self.fresh(&rust_type.replace('[', ""))?; items.len()],
                    _ => self.change(&mut items[at], &rust_type.replace('[', ""))?,
                }
            }
            _ => *value = self.fresh(rust_type)?,
        }
        Ok(())
    }

    fn changed_tensor(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let (mut sizes, dtype) = (tensor.sizes().to_vec(), tensor.dtype());
        let at = self.rng.usize(..sizes.len().max(1));
        match self.rng.u8(..16) {
            0 => return Tensor::zeros(self.other_device, &sizes, dtype),
            1 | 2 => return Tensor::zeros(self.device, &sizes, self.pick(&DTYPES)),
            3 | 4 => return self.random_bits(tensor),
            5 => return Tensor::zeros(self.device, &[], dtype)?.expand(&sizes),
            6 => return tensor.permute(&(0..sizes.len()).rev().collect::<Vec<_>>()),
            7 => sizes.clear(),
            8 if sizes.len() > 1 => {
                sizes.fill(1);
                sizes[at] = i32::MAX as usize;
                sizes[(at + 1) % tensor.rank()] = 0;
            }
            9 => sizes.resize(64, 1),
            10 if !sizes.is_empty() => drop(sizes.remove(at)),
            11..15 if !sizes.is_empty() && sizes[at] < 1 << 16 => sizes[at] = self.pick(&[0, 0, 1, sizes[at] + 1]),
            _ => sizes.insert(at, self.rng.usize(..3)),
        }
        Tensor::zeros(self.device, &sizes, dtype)
    }

    /// Wild indices, offsets and floats.
    fn random_bits(&mut self, like: &Tensor) -> Result<Tensor> {
        let mask = if like.dtype() == DType::Bool { 1 } else { self.pick(&[0xff, 0x80, 0x01]) };
        let bytes: Vec<_> = (0..like.len() * like.dtype().size()).map(|_| self.rng.u8(..) & mask).collect();
        Tensor::from_bytes(self.device, &bytes, like.dtype())?.view(like.sizes())
    }

    /// Changes all arguments alike, which gets past the checks that they agree.
    pub fn change_all(&mut self, values: &mut [Value]) -> Result<()> {
        let mut leaves: Vec<&mut Value> = values
            .iter_mut()
            .flat_map(|value| match value {
                Value::List(items) => items.iter_mut(),
                other => std::slice::from_mut(other).iter_mut(),
            })
            .collect();
        let tensors = leaves.iter().filter_map(|leaf| if let Value::Tensor(t) = leaf { Some(t) } else { None });
        let Some(model) = self.rng.choice(tensors.cloned().collect::<Vec<_>>()) else { return Ok(()) };
        let (way, new_dtype, new_size) = (self.rng.u8(..8), self.pick(&DTYPES), self.pick(&[0, 0, 1]));
        let old_size = self.rng.choice(model.sizes()).copied();
        for leaf in &mut leaves {
            match leaf {
                Value::Tensor(tensor) => {
                    let (mut sizes, mut dtype) = (tensor.sizes().to_vec(), tensor.dtype());
                    match way {
                        0 | 1 if dtype == model.dtype() => dtype = new_dtype,
                        2 if sizes.len() == model.rank() => sizes.clear(),
                        3 if sizes.len() == model.rank() => sizes.resize(64, 1),
                        4.. => sizes.iter_mut().filter(|size| Some(**size) == old_size).for_each(|s| *s = new_size),
                        _ => continue,
                    }
                    *tensor = Tensor::zeros(self.device, &sizes, dtype)?;
                }
                Value::Number(Literal::Int(size)) if way >= 6 && Some(*size as usize) == old_size => {
                    *size = new_size as i64;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

//! The stored format, which `docs/export.md` defines. A field never changes its meaning within a version.

use crate::{
    DType, Device, Error, ErrorKind, Result, Tensor,
    device::{Program, Storage},
    recorder,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use std::collections::BTreeMap;

const FILE: &str = "manifest.json";
/// A shader may read a buffer as vectors of this many bytes.
const BLOCK: usize = 16;
/// WebGPU's default limit on a binding, since buffers are bound whole.
const LARGEST_BUFFER: usize = 128 << 20;
/// The most characters of a kernel's name that go into the name of its file.
const LONGEST_STEM: usize = 64;

#[derive(Default, Serialize)]
pub(super) struct Manifest {
    format: &'static str,
    version: u32,
    name: String,
    dtypes: BTreeMap<String, Encoding>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    buffers: Vec<Buffer>,
    kernels: Vec<Kernel>,
    launches: Vec<Launch>,
    fault: Option<Fault>,
    /// The buffer of each storage.
    #[serde(skip)]
    places: FxHashMap<u64, usize>,
}

#[derive(Serialize)]
struct Encoding {
    bytes: usize,
    encoding: &'static str,
}

/// An input or an output.
#[derive(Serialize)]
struct Port {
    name: String,
    buffer: usize,
    dtype: String,
    sizes: Vec<usize>,
    strides: Vec<usize>,
    offset: usize,
}

#[derive(Serialize)]
struct Buffer {
    role: Role,
    bytes: usize,
    clear: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    Input,
    Output,
    Scratch,
    Fault,
}

#[derive(Serialize)]
struct Kernel {
    file: String,
    entry_point: &'static str,
    bindings: Vec<&'static str>,
    #[serde(skip)]
    source: String,
}

#[derive(Serialize)]
struct Launch {
    kernel: usize,
    buffers: Vec<usize>,
    uniform: Vec<u32>,
    workgroups: [u32; 3],
}

#[derive(Serialize)]
struct Fault {
    buffer: usize,
    messages: Vec<String>,
}

impl Manifest {
    pub fn new(
        name: &str,
        device: &Device,
        inputs: &[(String, Tensor)],
        launches: &[recorder::Launch],
        zeros: &FxHashSet<u64>,
        outputs: &[(String, Tensor)],
    ) -> Result<Self> {
        let is_foreign = |tensor: &Tensor| !tensor.storage().is_placeholder() || tensor.device() != device;
        if !launches.iter().all(|launch| launch.uses_only_placeholders_of(device))
            || outputs.iter().any(|(_, tensor)| is_foreign(tensor))
        {
            let cause = "a tensor from outside the work cannot be exported: make it an input";
            return Err(Error::new(ErrorKind::InvalidArgument, cause));
        }
        let mut manifest = Self { format: "tilewright-export", version: 1, name: name.into(), ..Self::default() };
        manifest.inputs = inputs.iter().map(|(name, tensor)| manifest.port(name, tensor, Role::Input)).collect();
        manifest.outputs = outputs.iter().map(|(name, tensor)| manifest.port(name, tensor, Role::Output)).collect();
        manifest.launches = launches.iter().map(|launch| manifest.launch(device, launch)).collect::<Result<_>>()?;
        if let Some(Buffer { bytes, .. }) = manifest.buffers.iter().find(|buffer| buffer.bytes > LARGEST_BUFFER) {
            let cause = format!("a buffer of {bytes} bytes is past the limit of {LARGEST_BUFFER} bytes in an export");
            return Err(Error::new(ErrorKind::Unsupported, cause));
        }
        for &place in zeros.iter().filter_map(|storage| manifest.places.get(storage)) {
            manifest.buffers[place].clear = true;
        }
        Ok(manifest)
    }

    pub fn into_files(self) -> Vec<(String, String)> {
        let text = serde_json::to_string_pretty(&self).expect("every key is a string") + "\n";
        self.kernels.into_iter().map(|kernel| (kernel.file, kernel.source)).chain([(FILE.into(), text)]).collect()
    }

    fn port(&mut self, name: &str, tensor: &Tensor, role: Role) -> Port {
        let (dtype, encoding) = spelling(tensor.dtype());
        self.dtypes.insert(dtype.into(), Encoding { bytes: tensor.dtype().size(), encoding });
        Port {
            name: name.into(),
            buffer: self.buffer(tensor.storage(), role),
            dtype: dtype.into(),
            sizes: tensor.sizes().into(),
            strides: tensor.strides().into(),
            offset: tensor.offset(),
        }
    }

    /// A buffer keeps the role of its first use.
    fn buffer(&mut self, storage: &Storage, role: Role) -> usize {
        *self.places.entry(storage.id()).or_insert_with(|| {
            let bytes = storage.bytes().max(1).next_multiple_of(BLOCK);
            self.buffers.push(Buffer { role, bytes, clear: false });
            self.buffers.len() - 1
        })
    }

    fn fault_buffer(&mut self, device: &Device) -> usize {
        let add = || {
            self.buffers.push(Buffer { role: Role::Fault, bytes: BLOCK, clear: true });
            Fault { buffer: self.buffers.len() - 1, messages: device.fault_messages() }
        };
        self.fault.get_or_insert_with(add).buffer
    }

    fn launch(&mut self, device: &Device, launch: &recorder::Launch) -> Result<Launch> {
        let buffers = launch.bindings.iter().map(|buffer| match buffer {
            Some((storage, _)) => self.buffer(storage, Role::Scratch),
            None => self.fault_buffer(device),
        });
        let (buffers, launch) = (buffers.collect(), &launch.invocation);
        let mut uniform = launch.parameters.to_vec();
        uniform.resize(uniform.len().next_multiple_of(BLOCK / 4), 0);
        Ok(Launch { kernel: self.kernel(&launch.program)?, buffers, uniform, workgroups: launch.workgroups })
    }

    fn kernel(&mut self, program: &Program) -> Result<usize> {
        let foreign = || Error::new(ErrorKind::InvalidArgument, "a launch on another device cannot be exported");
        let source = &program.shader().ok_or_else(foreign)?.source;
        Ok(self.kernels.iter().position(|known| known.source == *source).unwrap_or_else(|| {
            let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
            let stem: String = program.name.trim_start_matches("r#").chars().take(LONGEST_STEM).map(plain).collect();
            let access = |&is_written: &bool| if is_written { "storage" } else { "read-only-storage" };
            self.kernels.push(Kernel {
                file: format!("{}-{stem}.wgsl", self.kernels.len()),
                entry_point: "main",
                bindings: program.written().iter().map(access).collect(),
                source: source.clone(),
            });
            self.kernels.len() - 1
        }))
    }
}

/// The name of a dtype in a manifest, and how its bytes are read.
fn spelling(dtype: DType) -> (&'static str, &'static str) {
    match dtype {
        DType::Bool => ("bool", "0 for false, 1 for true"),
        DType::U8 => ("u8", "unsigned"),
        DType::I8 => ("i8", "two's complement"),
        DType::U16 => ("u16", "unsigned, little-endian"),
        DType::I16 => ("i16", "two's complement, little-endian"),
        DType::U32 => ("u32", "unsigned, little-endian"),
        DType::U64 => ("u64", "unsigned, little-endian"),
        DType::I32 => ("i32", "two's complement, little-endian"),
        DType::I64 => ("i64", "two's complement, little-endian"),
        DType::F16 => ("f16", "IEEE 754 binary16, little-endian"),
        DType::Bf16 => ("bf16", "the high half of IEEE 754 binary32, little-endian"),
        DType::F32 => ("f32", "IEEE 754 binary32, little-endian"),
        DType::F64 => ("f64", "IEEE 754 binary64, little-endian"),
        DType::Complex32 => ("complex32", "real then imaginary part, each IEEE 754 binary16, little-endian"),
        DType::Complex64 => ("complex64", "real then imaginary part, each IEEE 754 binary32, little-endian"),
    }
}

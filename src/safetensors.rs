//! Loads files in the safetensors format.

use crate::{DType, Device, Error, ErrorKind, Result, Tensor};
use safetensors::{Dtype, tensor::Metadata};
use std::{collections::BTreeMap, fmt::Display, fs::File, io::Read, path::Path};

/// The format's own limit.
const MOST_HEADER_BYTES: u64 = 100_000_000;

/// Copies each tensor of a file to the device, and gives them by name. The host holds one at a time.
///
/// A file that is damaged, or has a dtype that [`DType`] lacks, is refused before anything is copied.
pub fn load(device: &Device, path: impl AsRef<Path>) -> Result<BTreeMap<String, Tensor>> {
    let path = path.as_ref();
    let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))).map_err(unreadable);
    let tensors = opened.and_then(|(len, file)| read(device, file, len));
    tensors.map_err(|error| error.in_operator(&path.display().to_string()))
}

/// As [`load`], for a file that is in memory.
pub fn from_bytes(device: &Device, bytes: &[u8]) -> Result<BTreeMap<String, Tensor>> {
    read(device, bytes, bytes.len() as u64).map_err(|error| error.in_operator("the file"))
}

fn read(device: &Device, mut file: impl Read, len: u64) -> Result<BTreeMap<String, Tensor>> {
    let header = read_header(&mut file, len)?;
    let mut entries: Vec<_> = header.tensors().into_iter().collect();
    entries.sort_by_key(|(_, info)| info.data_offsets);
    let dtypes = entries.iter().map(|(name, info)| dtype(name, info.dtype)).collect::<Result<Vec<_>>>()?;
    let upload = |((name, info), dtype): ((String, &safetensors::tensor::TensorInfo), DType)| {
        let (start, end) = info.data_offsets;
        // A tensor that the device cannot hold is refused before its bytes are read.
        let upload = Tensor::empty(device, &info.shape, dtype)
            .map(drop)
            .and_then(|()| read_bytes(&mut file, end - start))
            .and_then(|bytes| Tensor::from_bytes(device, &bytes, dtype)?.view(&info.shape));
        upload.map_err(|error| error.for_argument(&name)).map(|tensor| (name, tensor))
    };
    entries.into_iter().zip(dtypes).map(upload).collect()
}

/// Leaves the file at its first tensor.
fn read_header(file: &mut impl Read, len: u64) -> Result<Metadata> {
    let mut prefix = [0; 8];
    let rest = len.checked_sub(8).ok_or_else(|| damaged(format!("it has only {len} bytes")))?;
    file.read_exact(&mut prefix).map_err(unreadable)?;
    let header_len = u64::from_le_bytes(prefix);
    if header_len > rest.min(MOST_HEADER_BYTES) {
        return Err(damaged(format!("it claims a header of {header_len} bytes, and has {len} in all")));
    }
    let text = read_bytes(file, header_len as usize)?;
    let header: Metadata = serde_json::from_slice(&text).map_err(|cause| damaged(format!("in its header, {cause}")))?;
    let (listed, present) = (header.data_len() as u64, rest - header_len);
    if listed != present {
        return Err(damaged(format!("its header lists {listed} bytes of tensors, and {present} follow it")));
    }
    Ok(header)
}

fn read_bytes(file: &mut impl Read, len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let full = |_| Error::new(ErrorKind::OutOfMemory, format!("the host has no memory left for {len} bytes"));
    bytes.try_reserve_exact(len).map_err(full)?;
    bytes.resize(len, 0);
    file.read_exact(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn dtype(name: &str, stored: Dtype) -> Result<DType> {
    Ok(match stored {
        Dtype::BOOL => DType::Bool,
        Dtype::U8 => DType::U8,
        Dtype::I8 => DType::I8,
        Dtype::U16 => DType::U16,
        Dtype::I16 => DType::I16,
        Dtype::U32 => DType::U32,
        Dtype::I32 => DType::I32,
        Dtype::U64 => DType::U64,
        Dtype::I64 => DType::I64,
        Dtype::F16 => DType::F16,
        Dtype::BF16 => DType::Bf16,
        Dtype::F32 => DType::F32,
        Dtype::F64 => DType::F64,
        Dtype::C64 => DType::Complex64,
        other => return Err(Error::unsupported(name, format!("has the dtype {other}, which no tensor here can have"))),
    })
}

fn unreadable(cause: impl Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("cannot be read: {cause}"))
}

fn damaged(cause: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("is damaged, or no safetensors file: {cause}"))
}

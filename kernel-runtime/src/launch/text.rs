//! Kernels that another library has specialised, and sent as text.

use super::cache::{Compiled, KernelCache, Key};
use super::grid::Mapping;
use crate::{Device, Error, ErrorKind, Result, device::Program, lang::MAX_SLOTS};
use serde::Deserialize;
use std::{any::TypeId, hash::BuildHasher, sync::Arc};
use tilewright_ir::Kernel;

/// Compiles the kernel if the device does not have it. It is kept with the device's other specialisations.
pub(crate) fn program_of_text(device: &Device, text: &str, tile: Option<[usize; 3]>) -> Result<Arc<Program>> {
    let (cache, hash) = (device.attached::<KernelCache>(), rustc_hash::FxBuildHasher.hash_one(text));
    let (kernel, slots) = (TypeId::of::<Kernel>(), [None; MAX_SLOTS]);
    let key = Key { kernel, workgroup_size: 0, mapping: Mapping::Direct, slots, entries: &[] };
    if let Some(found) = cache.find(hash, key, &|kept| kept.downcast_ref::<String>().is_some_and(|kept| kept == text)) {
        return Ok(found.compiled.program.clone());
    }
    // The default allows some thirty nested branches. The other library has built these, so they fit on a stack.
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.disable_recursion_limit();
    let kernel = Kernel::deserialize(&mut reader).map_err(|cause| {
        Error::new(ErrorKind::Unsupported, format!("its kernel is from another revision of tilewright: {cause}"))
    })?;
    let program = device.compile(&kernel, tile)?;
    let compiled = Compiled { program: program.clone(), parameters: Vec::new(), buffers: Vec::new() };
    cache.insert(hash, key, Box::new(text.to_owned()), compiled);
    Ok(program)
}

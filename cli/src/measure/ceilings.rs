//! The most that tilewright gets out of a device, since no graphics API tells its rated speed.

use crate::timing::{time_calls, timed};
use std::collections::HashMap;
use tilewright::{DType, Device, Result, Tensor, ops};

/// A probe grows until one call takes this long, or it reaches its largest size.
const LONG_ENOUGH_SECONDS: f64 = 0.02;
/// Several times any GPU's cache, with the copy.
const COPY_BYTES: [usize; 4] = [1 << 20, 8 << 20, 64 << 20, 512 << 20];
const PRODUCT_SIDES: [usize; 6] = [128, 256, 512, 1024, 2048, 4096];

/// Each is measured when it is first wanted.
#[derive(Default)]
pub struct Ceilings {
    bytes: Option<f64>,
    flops: HashMap<DType, f64>,
}

impl Ceilings {
    /// Read and written in a second by a large copy.
    pub fn bytes_per_second(&mut self, device: &Device) -> Result<f64> {
        if let Some(rate) = self.bytes {
            return Ok(rate);
        }
        let sizes = COPY_BYTES.into_iter().filter(|&bytes| bytes as u64 <= device.target().max_buffer_bytes);
        let rate = rate_at_size(device, sizes, |bytes| {
            let source = Tensor::zeros(device, &[bytes / 4], DType::F32)?;
            Ok((2.0 * bytes as f64, move || ops::clone(&source)))
        })?;
        Ok(*self.bytes.insert(rate))
    }

    /// Operations in a second of a large product.
    pub fn flops(&mut self, device: &Device, dtype: DType) -> Result<f64> {
        if let Some(&rate) = self.flops.get(&dtype) {
            return Ok(rate);
        }
        let rate = rate_at_size(device, PRODUCT_SIDES, |side| {
            let factor = Tensor::zeros(device, &[side, side], dtype)?;
            Ok((2.0 * (side as f64).powi(3), move || ops::mm(&factor, &factor)))
        })?;
        Ok(*self.flops.entry(dtype).or_insert(rate))
    }
}

/// `probe` gives an amount of work, and the call that does it.
fn rate_at_size<F: Fn() -> Result<Tensor>>(
    device: &Device,
    sizes: impl IntoIterator<Item = usize>,
    probe: impl Fn(usize) -> Result<(f64, F)>,
) -> Result<f64> {
    let mut rate = 0.0;
    for size in sizes {
        let (amount, call) = probe(size)?;
        let first = timed(device, &call)?.1;
        let seconds = time_calls(device, first, || call().map(drop))?;
        rate = amount / seconds;
        if seconds >= LONG_ENOUGH_SECONDS {
            break;
        }
    }
    Ok(rate)
}

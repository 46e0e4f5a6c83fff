//! Gives each process that `torchrun` starts on a machine a GPU of its own.

use std::env::var;
use tilewright::{Device, Result};

/// The device that the environment asks for. An adapter that the user has chosen comes before the rank's.
pub(crate) fn open_device() -> Result<Device> {
    let is_set = |name| var(name).is_ok_and(|value| !value.is_empty());
    let wants_a_gpu = matches!(var("TILEWRIGHT_DEVICE").unwrap_or_default().as_str(), "" | "auto" | "gpu");
    let is_free = wants_a_gpu && !is_set("TILEWRIGHT_ADAPTER") && !is_set("WGPU_ADAPTER_NAME");
    let rank = var("LOCAL_RANK").ok().and_then(|rank| rank.parse().ok()).filter(|_| is_free);
    rank.and_then(adapter_for).map_or_else(Device::new, |position| Device::on_adapter(&position.to_string()))
}

/// Ranks take turns among the adapters that are like the best. Another API lists the same GPUs again, and a lesser kind
/// of GPU would hold every rank back.
fn adapter_for(rank: usize) -> Option<usize> {
    let adapters = Device::adapters();
    let best = adapters.first()?;
    let is_like_the_best = |&at: &usize| adapters[at].api == best.api && adapters[at].kind == best.kind;
    let peers: Vec<_> = (0..adapters.len()).filter(is_like_the_best).collect();
    Some(peers[rank % peers.len()])
}

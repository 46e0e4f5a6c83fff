//! Opens a device as the environment says. This stands above `device/`, since one of the variables is the tuner's.

use crate::device::{Device, settings};
use crate::{Result, tune};

impl Device {
    /// Opens the device that the environment names.
    ///
    /// `TILEWRIGHT_DEVICE` is `auto` (the default), `gpu`, `cpu` or `check`: see [`Backend`](crate::Backend). `TILEWRIGHT_PORTABLE` is
    /// `0` (the default) or `1`: see [`Device::open`]. So is `TILEWRIGHT_TUNE`: see [`tune`]. Any other value is an error.
    /// `TILEWRIGHT_ADAPTER`, or else `WGPU_ADAPTER_NAME`, chooses among GPUs as [`Device::on_adapter`] does.
    pub fn new() -> Result<Self> {
        Self::as_set(|portable| Self::open(settings::backend()?, portable))
    }

    /// As [`new`](Self::new), on one of the [`adapters`](Self::adapters), whichever device the environment names.
    ///
    /// `adapter` is its position in that list, such as `"1"`, or part of its name in any case, such as `"radeon"`.
    pub fn on_adapter(adapter: &str) -> Result<Self> {
        Self::as_set(|portable| Self::open_adapter(adapter, portable))
    }

    /// Applies the variables that hold for every kind of device.
    fn as_set(open: impl FnOnce(bool) -> Result<Self>) -> Result<Self> {
        let tunes = settings::switch("TILEWRIGHT_TUNE")?;
        let device = open(settings::switch("TILEWRIGHT_PORTABLE")?)?;
        tune::set(&device, tunes.then(tune::Settings::default));
        Ok(device)
    }
}

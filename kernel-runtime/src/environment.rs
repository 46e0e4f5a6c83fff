//! The ways to open a device. They stand above `device/`, since they launch a trial and set the tuner.

use crate::device::{Backend, Device, settings};
use crate::{Result, Target, fragment_trial::vetted, tune};

impl Device {
    /// Opens the device that the environment names.
    ///
    /// `TILEWRIGHT_DEVICE` is `auto` (the default), `gpu`, `cpu` or `check`: see [`Backend`]. `TILEWRIGHT_PORTABLE` is
    /// `0` (the default) or `1`: see [`Device::open`]. So is `TILEWRIGHT_TUNE`: see [`tune`]. Any other value is an error.
    /// `TILEWRIGHT_ADAPTER`, or else `WGPU_ADAPTER_NAME`, chooses among GPUs as [`Device::on_adapter`] does.
    pub fn new() -> Result<Self> {
        Self::as_set(|portable| Self::open(settings::backend()?, portable))
    }

    /// As [`new`](Self::new), without blocking. A browser has no environment, so there the defaults hold.
    pub async fn new_async() -> Result<Self> {
        #[cfg(web)]
        return Self::open_in_browser(Backend::Auto, false).await;
        #[cfg(not(web))]
        crate::device::in_background(Self::new).await
    }

    /// Opens a device with a queue and a pool of its own. If `portable`, it keeps to [`Target::portable`].
    pub fn open(backend: Backend, portable: bool) -> Result<Self> {
        vetted(|| Self::open_untried(backend, portable))
    }

    /// As [`open`](Self::open), without blocking.
    pub async fn open_async(backend: Backend, portable: bool) -> Result<Self> {
        #[cfg(web)]
        return Self::open_in_browser(backend, portable).await;
        #[cfg(not(web))]
        crate::device::in_background(move || Self::open(backend, portable)).await
    }

    /// As [`open`](Self::open), for tests that take something away from the device, such as large bindings.
    #[doc(hidden)]
    pub fn open_with_target(backend: Backend, portable: bool, restrict: impl FnOnce(&mut Target)) -> Result<Self> {
        Self::open(backend, portable)?.restricted(restrict)
    }

    /// Runs kernels on a device and a queue that the program has requested from `adapter`.
    ///
    /// Kernels keep to the features and limits that were requested. The device's error handlers stay the program's.
    pub fn from_wgpu(adapter: &wgpu::Adapter, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        vetted(|| Self::from_wgpu_untried(adapter, device, queue))
    }

    /// As [`new`](Self::new), on one of the [`adapters`](Self::adapters), whichever device the environment names.
    ///
    /// `adapter` is its position in that list, such as `"1"`, or part of its name in any case, such as `"radeon"`.
    pub fn on_adapter(adapter: &str) -> Result<Self> {
        Self::as_set(|portable| vetted(|| Self::open_adapter(adapter, portable)))
    }

    /// Applies the variables that hold for every kind of device.
    fn as_set(open: impl FnOnce(bool) -> Result<Self>) -> Result<Self> {
        let tunes = settings::switch("TILEWRIGHT_TUNE")?;
        let device = open(settings::switch("TILEWRIGHT_PORTABLE")?)?;
        tune::set(&device, tunes.then(tune::Settings::default));
        Ok(device)
    }
}

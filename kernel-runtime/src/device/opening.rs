//! Opens an adapter with all that its driver grants, and says what is missing.

use super::adapter;
use super::gpu::without_panic;
use crate::{Error, ErrorKind, Result, Target};
use wgpu::{Adapter, Features};

/// Something that kernels would gain from, and that a device does not use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shortfall {
    /// What is off.
    pub feature: &'static str,
    /// Why, and what stands in for it.
    pub reason: String,
}

pub(super) struct Opened {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub target: Target,
    /// What kernels may use, which is not always what wgpu was asked for.
    pub features: Features,
    /// Why the device has fewer features than the adapter offers, if it has.
    pub restriction: Option<String>,
}

const FRAGMENTS: &str = "matrix fragments";
const WITHOUT_FRAGMENTS: &str = "products use plain arithmetic";

/// A driver may refuse a feature that it lists. Each attempt leaves out more.
const LEFT_OUT: [Features; 3] = [Features::empty(), Features::EXPERIMENTAL_COOPERATIVE_MATRIX, Features::all()];

pub(super) fn open(adapter: &Adapter, portable: bool) -> Result<Opened> {
    let name = adapter::name(adapter);
    let opened = if portable {
        pollster::block_on(open_portable(adapter))
    } else {
        first_granted(|left_out| open_without(adapter, left_out)).map(|(opened, refusal)| {
            let restriction = refusal.map(|cause| format!("the driver refused to open with every feature ({cause})"));
            restriction.iter().for_each(|cause| crate::notice::notice(&format!("{name}: {cause}; some are off")));
            Opened { restriction, ..opened }
        })
    };
    opened.map_err(|cause| Error::new(ErrorKind::Device, format!("cannot open {name}: {cause}")))
}

/// Also gives the first refusal, if there was one. wgpu panics at some.
fn first_granted<T>(attempt: impl Fn(Features) -> Result<T, String>) -> Result<(T, Option<String>), String> {
    let mut refusal = None;
    for left_out in LEFT_OUT {
        match without_panic(|| attempt(left_out)).flatten() {
            Ok(granted) => return Ok((granted, refusal)),
            Err(cause) => refusal = refusal.or(Some(cause)),
        }
    }
    Err(refusal.unwrap_or_default())
}

/// A browser grants what it lists, so one attempt does.
#[cfg(web)]
pub(super) async fn open_async(adapter: &Adapter, portable: bool) -> Result<Opened> {
    let descriptor = adapter::descriptor(adapter, wgpu::ExperimentalFeatures::disabled());
    let opened = if portable { open_portable(adapter).await } else { request(adapter, &descriptor).await };
    opened.map_err(|cause| Error::new(ErrorKind::Device, format!("cannot open {}: {cause}", adapter::name(adapter))))
}

async fn open_portable(adapter: &Adapter) -> Result<Opened, String> {
    let opened = request(adapter, &Default::default()).await?;
    Ok(Opened { target: Target::portable(), restriction: Some("the device was opened as portable".into()), ..opened })
}

fn open_without(adapter: &Adapter, left_out: Features) -> Result<Opened, String> {
    // SAFETY: the one experimental feature is matrix fragments, which only the printer's shaders use.
    let mut descriptor = adapter::descriptor(adapter, unsafe { wgpu::ExperimentalFeatures::enabled() });
    descriptor.required_features.remove(left_out);
    let features = descriptor.required_features;
    pin_subgroups(adapter, &mut descriptor.required_features);
    #[cfg(vulkan)]
    if left_out.is_empty()
        && let Some(opened) = adapter::extras(adapter).open(adapter, &descriptor)
    {
        let (device, queue) = opened?;
        return Ok(Opened { device, queue, target: adapter::own_target(adapter), features, restriction: None });
    }
    let target = adapter::target(adapter, features, &descriptor.required_limits);
    Ok(Opened { target, features, ..pollster::block_on(request(adapter, &descriptor))? })
}

/// Fragments need subgroups of one size. Vulkan promises that, except that wgpu lets the size vary from launch to launch
/// on a device that has its feature for subgroups. Vulkan needs no feature for them, so that one is left out.
fn pin_subgroups(adapter: &Adapter, features: &mut Features) {
    let info = adapter.get_info();
    if info.backend == wgpu::Backend::Vulkan
        && info.subgroup_min_size != info.subgroup_max_size
        && features.contains(Features::PASSTHROUGH_SHADERS)
        && adapter::fragments(adapter, *features).is_some()
    {
        features.remove(Features::SUBGROUP | Features::SUBGROUP_BARRIER);
    }
}

async fn request(adapter: &Adapter, descriptor: &wgpu::DeviceDescriptor<'_>) -> Result<Opened, String> {
    let (device, queue) = adapter.request_device(descriptor).await.map_err(|error| error.to_string())?;
    let features = descriptor.required_features;
    let target = adapter::target(adapter, features, &descriptor.required_limits);
    Ok(Opened { device, queue, target, features, restriction: None })
}

pub(super) fn lacking_fragments(cause: &str) -> Shortfall {
    Shortfall { feature: FRAGMENTS, reason: format!("{cause}, so {WITHOUT_FRAGMENTS}") }
}

/// What `target` lacks, on a device of this adapter. `restriction` explains whatever the adapter itself offers.
pub(super) fn shortfalls(adapter: &Adapter, target: &Target, restriction: Option<&str>) -> Vec<Shortfall> {
    let (info, best) = (adapter.get_info(), adapter::own_target(adapter));
    // wgpu does not say which compiler it found, but with FXC it offers none of these.
    let uses_fxc = info.backend == wgpu::Backend::Dx12 && !best.f16 && !best.i64 && best.subgroups.is_none();
    let absent = match uses_fxc {
        _ if cfg!(web) => "kernels use no optional feature in a browser",
        true => "FXC does not have it",
        false => "the driver does not offer it",
    };
    let offered = adapter::offered(adapter);
    let no_fragments = match adapter::fragments(adapter, offered) {
        _ if !offered.contains(Features::EXPERIMENTAL_COOPERATIVE_MATRIX) => absent,
        None => "the driver has no square ones of f16 with sums of f32",
        Some(_) if target.subgroups.is_none() => restriction.unwrap_or(absent),
        Some(_) => "they need one size of subgroup, and on this device the driver may choose among several",
    };
    type Has = fn(&Target) -> bool;
    let features: [(&str, Has, &str, &str); 6] = [
        ("f16", |t| t.f16, absent, "it is packed into words"),
        ("i64", |t| t.i64, absent, "it is computed in pairs of words"),
        ("f64", |t| t.f64 && t.i64, absent, "it is computed in integers, slowly"),
        ("f32 atomics", |t| t.f32_atomics, absent, "an atomic sum takes a loop"),
        ("subgroups", |t| t.subgroups.is_some(), absent, "threads meet in workgroup memory"),
        (FRAGMENTS, |t| t.fragments.is_some(), no_fragments, WITHOUT_FRAGMENTS),
    ];
    let missing = features.into_iter().filter(|(_, has, ..)| !has(target)).map(|(feature, has, cause, instead)| {
        let cause = restriction.filter(|_| has(&best)).unwrap_or(cause);
        Shortfall { feature, reason: format!("{cause}, so {instead}") }
    });
    const FXC: &str = "no dxcompiler.dll was found, or the driver is too old for it, so shaders go through FXC, \
        which is about 8 times slower to compile";
    const ROUNDING: &str = "the driver does not round to the nearest, so kernels round in integers";
    let compiler = uses_fxc.then(|| Shortfall { feature: "DXC", reason: FXC.into() });
    let rounding =
        (target.f16 && !target.rounds_to_f16).then(|| Shortfall { feature: "f16 rounding", reason: ROUNDING.into() });
    compiler.into_iter().chain(missing).chain(rounding).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_feature_is_left_out() {
        let refusing = |feature| {
            first_granted(|left_out| if left_out.contains(feature) { Ok(left_out) } else { panic!("refused") })
        };
        assert_eq!(refusing(Features::empty()), Ok((LEFT_OUT[0], None)));
        assert_eq!(refusing(LEFT_OUT[1]), Ok((LEFT_OUT[1], Some("refused".into()))));
        assert_eq!(refusing(Features::SHADER_F64), Ok((Features::all(), Some("refused".into()))));
        assert_eq!(first_granted::<()>(|_| Err("lost".into())), Err("lost".into()));
    }
}

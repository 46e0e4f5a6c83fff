//! naga translates kernels to Metal's language and to HLSL. No compiler of either language sees the result.

use naga::{
    Module,
    back::{hlsl, msl},
    valid::{Capabilities, ModuleInfo, ValidationFlags, Validator},
};
use std::{collections::BTreeMap, error::Error, fs};
use tilewright::prelude::*;

type Checked<T> = Result<T, Box<dyn Error>>;

/// What wgpu grants on the best devices of both back ends.
const COMMON: Capabilities = Capabilities::IMMEDIATES
    .union(Capabilities::SHADER_FLOAT16)
    .union(Capabilities::SHADER_INT64)
    .union(Capabilities::SHADER_INT64_ATOMIC_MIN_MAX)
    .union(Capabilities::SUBGROUP);

/// What else a kernel may use. One that is specialised for a device without it does not.
const OPTIONAL: [(Capabilities, &str); 5] = [
    (Capabilities::FLOAT64, "f64"),
    (Capabilities::SHADER_FLOAT32_ATOMIC, "f32 atomics"),
    (Capabilities::SHADER_INT64_ATOMIC_ALL_OPS, "64-bit atomics"),
    (Capabilities::SUBGROUP_BARRIER, "subgroup barriers"),
    (Capabilities::COOPERATIVE_MATRIX, "Vulkan's form of fragments"),
];

struct Language {
    name: &'static str,
    /// Beyond `COMMON`.
    grants: Capabilities,
    write: fn(&Module, &ModuleInfo) -> Checked<String>,
}

const LANGUAGES: [Language; 2] = [
    Language {
        name: "Metal",
        grants: Capabilities::SHADER_FLOAT32_ATOMIC.union(Capabilities::SUBGROUP_BARRIER),
        write: write_metal,
    },
    Language { name: "HLSL", grants: Capabilities::SHADER_INT64_ATOMIC_ALL_OPS, write: write_hlsl },
];

fn write_metal(module: &Module, info: &ModuleInfo) -> Checked<String> {
    let options = msl::Options { lang_version: (3, 0), zero_initialize_workgroup_memory: false, ..Default::default() };
    let (source, written) = msl::write_string(module, info, &options, &Default::default())?;
    written.entry_point_names[0].clone()?;
    Ok(source)
}

fn write_hlsl(module: &Module, info: &ModuleInfo) -> Checked<String> {
    let slot = |register| Some(hlsl::BindTarget { space: 2, register, ..Default::default() });
    let options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_6,
        immediates_target: slot(0),
        special_constants_binding: slot(1),
        zero_initialize_workgroup_memory: false,
        ..Default::default()
    };
    let mut source = String::new();
    let written = hlsl::Writer::new(&mut source, &options, &Default::default()).write(module, info, None)?;
    written.entry_point_names[0].clone()?;
    Ok(source)
}

/// The module, and those of `OPTIONAL` that it is not valid without.
fn validate(source: &str) -> Checked<(Module, ModuleInfo, Capabilities)> {
    let module = naga::front::wgsl::parse_str(source).map_err(|error| error.emit_to_string(source))?;
    let with = |more| {
        let outcome = Validator::new(ValidationFlags::all(), COMMON | more).validate(&module);
        outcome.map_err(|error| error.emit_to_string(source))
    };
    if let Ok(info) = with(Capabilities::empty()) {
        return Ok((module, info, Capabilities::empty()));
    }
    let all = Capabilities::from_iter(OPTIONAL.map(|(capability, _)| capability));
    let (info, needs) = (with(all)?, all.iter().filter(|&one| with(all - one).is_err()).collect());
    Ok((module, info, needs))
}

/// Those are 8x8, and lie in arrays of scalars.
fn has_metals_fragments(source: &str) -> bool {
    let is_of_vectors = |line: &str| line.starts_with("var<workgroup>") && line.contains("vec");
    source.contains("coop_mat8x8") && !source.lines().any(is_of_vectors)
}

/// What became of a kernel in each language.
fn translate(source: &str) -> Checked<Vec<String>> {
    let (module, info, needs) = validate(source)?;
    let outcome = |Language { name, mut grants, write }| {
        grants.set(Capabilities::COOPERATIVE_MATRIX, name == "Metal" && has_metals_fragments(source));
        let lacking = OPTIONAL.iter().filter(|(capability, _)| (needs - grants).contains(*capability));
        let lacking = Vec::from_iter(lacking.map(|(_, feature)| *feature));
        if !lacking.is_empty() {
            return Ok(format!("{name}: left out for {}", lacking.join(" and ")));
        }
        write(&module, &info).map_err(|error| format!("{name}: {error}"))?;
        Ok(format!("{name}: translated"))
    };
    LANGUAGES.into_iter().map(outcome).collect()
}

#[test]
#[ignore = "reads the folder that other tests have filled under TILEWRIGHT_DUMP"]
fn every_dumped_kernel_translates() -> Checked<()> {
    let folder = std::env::var_os("TILEWRIGHT_DUMP").ok_or("set TILEWRIGHT_DUMP to a folder of kernels")?;
    let (mut counts, mut failures) = (BTreeMap::<_, usize>::new(), vec![]);
    for entry in fs::read_dir(&folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "wgsl") {
            match translate(&fs::read_to_string(&path)?) {
                Ok(outcomes) => outcomes.into_iter().for_each(|outcome| *counts.entry(outcome).or_default() += 1),
                Err(error) => failures.push(format!("{}: {error}", path.display())),
            }
        }
    }
    counts.iter().for_each(|(outcome, count)| println!("{outcome}: {count}"));
    assert!(failures.is_empty(), "{} kernels fail:\n{}", failures.len(), failures.join("\n"));
    for Language { name, .. } in LANGUAGES {
        assert!(counts.contains_key(&format!("{name}: translated")), "{folder:?} has no kernel for {name}");
    }
    Ok(())
}

#[kernel]
fn product(a: &View<f16, 2>, b: &View<f16, 2>, out: &mut View<f16, 2>, #[comptime] t: Tiling) {
    let [row, column] = t.origin();
    let mut sum = Tile::<f32>::zeros([t.m, t.n]);
    sum.mma_over(0, a.size(1), |k| (a.tile([row, k], [t.m, t.k]), b.tile([k, column], [t.k, t.n])));
    out.store([row, column], sum);
}

#[test]
fn only_a_missing_feature_leaves_a_kernel_out() -> Checked<()> {
    let matrix = TensorSpec::new(DType::F16, &[64, 64]);
    let source = product::wgsl(&Target::portable(), &matrix, &matrix, &matrix, Tiling::new(32, 32, 16))?;
    assert_eq!(translate(&source)?, ["Metal: translated", "HLSL: translated"]);
    let adding = "@group(0) @binding(0) var<storage, read_write> sum: atomic<f32>;
        @compute @workgroup_size(1) fn main() { atomicAdd(&sum, 1.0); }";
    assert_eq!(translate(adding)?, ["Metal: translated", "HLSL: left out for f32 atomics"]);
    assert!(translate(&adding.replace("read_write", "read")).is_err());
    Ok(())
}

/// Metal loads a fragment from scalars only, and naga writes a pointer to vectors without complaint.
#[test]
#[ignore = "needs an adapter with 8x8 matrix fragments, such as lavapipe"]
fn fragments_translate_in_the_form_that_metal_gets() -> Checked<()> {
    let mut targets = Device::adapters().into_iter().map(|adapter| adapter.target);
    let mut target = targets.find(|target| target.fragments.is_some_and(|f| f.size == 8)).ok_or("no such adapter")?;
    target.fragments.iter_mut().for_each(|fragments| fragments.from_vectors = false);
    target.subgroups.iter_mut().for_each(|sizes| (sizes.min, sizes.max) = (32, 32));
    let device = Device::open(tilewright::Backend::Cpu, false)?;
    for side in [64, 35] {
        let matrix = Tensor::empty(&device, &[side, side], DType::F16)?;
        let layouts = [matrix.spec(), matrix.t()?.spec()];
        for (a, b) in layouts.iter().flat_map(|a| layouts.iter().map(move |b| (a, b))) {
            let source = product::wgsl(&target, a, b, &layouts[0], Tiling::new(32, 32, 16).with_threads(128))?;
            let (module, info, needs) = validate(&source)?;
            assert_eq!(needs - LANGUAGES[0].grants, Capabilities::COOPERATIVE_MATRIX);
            assert!(write_metal(&module, &info)?.contains("simdgroup_multiply_accumulate"));
            let mut arrays = source.lines().filter(|line| line.starts_with("var<workgroup>"));
            assert!(arrays.all(|array| !array.contains("vec")), "{source}");
        }
    }
    Ok(())
}

//! Touches up naga's SPIR-V for a kernel with matrix fragments, where WGSL cannot say what the driver needs to hear.

use super::context::Context;
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use rustc_hash::FxHashMap;
use spirv::{Capability, CooperativeMatrixUse, FPEncoding, LoopControl, Op};

const HEADER_WORDS: usize = 5;
/// The word of the header that is past every id.
const BOUND: usize = 3;

#[derive(Clone)]
struct Instruction {
    op: u32,
    operands: Vec<u32>,
}

impl Instruction {
    fn new(op: Op, operands: &[u32]) -> Self {
        Self { op: op as u32, operands: operands.into() }
    }

    fn is(&self, op: Op) -> bool {
        self.op == op as u32
    }
}

pub(super) fn is_taken_by(device: &wgpu::Device) -> bool {
    device.adapter_info().backend == wgpu::Backend::Vulkan
        && device.features().contains(wgpu::Features::PASSTHROUGH_SHADERS)
}

/// Whether the device was opened as `opening::pin_subgroups` does. wgpu would refuse its kernels' subgroup operations,
/// so all of them come this way, as SPIR-V 1.3. From 1.6 on, the size of subgroups may always vary.
pub(super) fn pins_subgroups(device: &wgpu::Device) -> bool {
    let features = device.features();
    features.contains(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX)
        && !features.contains(wgpu::Features::SUBGROUP)
        && is_taken_by(device)
}

/// `source` must be the printer's.
pub(super) fn module(
    context: &Context,
    source: &str,
    checks: wgpu::ShaderRuntimeChecks,
) -> Result<wgpu::ShaderModule, String> {
    let main = wgpu::PassthroughShaderEntryPoint { name: "main".into(), workgroup_size: (0, 0, 0) };
    let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
        spirv: Some(compile(source, checks)?.into()),
        entry_points: vec![main].into(),
        ..Default::default()
    };
    // SAFETY: naga has validated the shader, and the language guards every access that is not marked `unsafe`.
    context.capture_refusal(|| unsafe { context.device.create_shader_module_passthrough(descriptor) })
}

fn compile(source: &str, checks: wgpu::ShaderRuntimeChecks) -> Result<Vec<u32>, String> {
    let words = translate(source, checks)?;
    let (header, mut rest) = words.split_at(HEADER_WORDS);
    let (mut header, mut code) = (header.to_vec(), Vec::new());
    while let Some(first) = rest.first() {
        let words = rest.split_off(..(first >> 16) as usize).expect("naga writes whole instructions");
        code.push(Instruction { op: first & 0xffff, operands: words[1..].into() });
    }
    keep_loops_rolled(&mut code);
    make_operands_bf16(&mut code, &mut header[BOUND]);
    let code = reach_elements(&code, &mut header[BOUND]);
    for Instruction { op, operands } in code {
        header.push((operands.len() as u32 + 1) << 16 | op);
        header.extend(operands);
    }
    Ok(header)
}

/// What wgpu itself would hand to the driver.
fn translate(source: &str, checks: wgpu::ShaderRuntimeChecks) -> Result<Vec<u32>, String> {
    let module = naga::front::wgsl::parse_str(source).map_err(|error| error.emit_to_string(source))?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
    let info = info.map_err(|error| error.emit_to_string(source))?;
    let unchecked = BoundsCheckPolicy::Unchecked;
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::empty(),
        bounds_check_policies: BoundsCheckPolicies { index: unchecked, buffer: unchecked, ..Default::default() },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: checks.force_loop_bounding,
        emit_int_div_checks: checks.int_div_checks,
        // Our bindings have no gaps, so wgpu keeps their numbers.
        fake_missing_bindings: true,
        ..Default::default()
    };
    spv::write_vec(&module, &info, &options, None).map_err(|error| error.to_string())
}

fn fresh(bound: &mut u32) -> u32 {
    std::mem::replace(bound, *bound + 1)
}

/// NVIDIA unrolls a loop over fragments eightfold, which takes it seconds and gains nothing.
fn keep_loops_rolled(code: &mut [Instruction]) {
    for at in 0..code.len() {
        let Some((merge, after)) = code[at..].split_first_mut().filter(|(first, _)| first.is(Op::LoopMerge)) else {
            continue;
        };
        let mut body = after.iter().take_while(|each| !(each.is(Op::Label) && each.operands[0] == merge.operands[0]));
        if body.any(|each| each.is(Op::CooperativeMatrixMulAddKHR) || each.is(Op::CooperativeMatrixStoreKHR)) {
            merge.operands[2] = LoopControl::DONT_UNROLL.bits();
        }
    }
}

/// The printer says `f32` for operands of bf16. Their memory keeps its type, which SPIR-V lets differ.
fn make_operands_bf16(code: &mut Vec<Instruction>, bound: &mut u32) {
    let find =
        |op, matches: &dyn Fn(&[u32]) -> bool| code.iter().position(|each| each.is(op) && matches(&each.operands));
    let Some(f32_at) = find(Op::TypeFloat, &|operands| operands[1] == 32) else { return };
    let is_sum = |role| {
        let accumulator = CooperativeMatrixUse::MatrixAccumulatorKHR as u32;
        find(Op::Constant, &|operands| operands[1..] == [role, accumulator]).is_some()
    };
    let is_operand = |each: &Instruction| {
        each.is(Op::TypeCooperativeMatrixKHR)
            && each.operands[1] == code[f32_at].operands[0]
            && !is_sum(each.operands[5])
    };
    let operands: Vec<_> = (0..code.len()).filter(|&at| is_operand(&code[at])).collect();
    if operands.is_empty() {
        return;
    }
    let bf16 = fresh(bound);
    operands.into_iter().for_each(|at| code[at].operands[1] = bf16);
    code.insert(f32_at, Instruction::new(Op::TypeFloat, &[bf16, 16, FPEncoding::BFloat16KHR as u32]));

    let name: Vec<_> = b"SPV_KHR_bfloat16\0\0\0\0".as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let after_capabilities = code.iter().take_while(|each| each.is(Op::Capability)).count();
    let declarations = [
        Instruction::new(Op::Capability, &[Capability::BFloat16TypeKHR as u32]),
        Instruction::new(Op::Capability, &[Capability::BFloat16CooperativeMatrixKHR as u32]),
        Instruction::new(Op::Extension, &name),
    ];
    code.splice(after_capabilities..after_capabilities, declarations);
}

/// Replaces each call that takes or gives a fragment. Only the printer's stand-ins do, to read an element or set all.
fn reach_elements(code: &[Instruction], bound: &mut u32) -> Vec<Instruction> {
    // Operands, by the one among them that is the result's id.
    let declared = |op: Op, id: usize| -> FxHashMap<u32, &[u32]> {
        code.iter().filter(|each| each.is(op)).map(|each| (each.operands[id], &each.operands[..])).collect()
    };
    let (floats, fragments) = (declared(Op::TypeFloat, 0), declared(Op::TypeCooperativeMatrixKHR, 0));
    let (constants, signatures) = (declared(Op::Constant, 1), declared(Op::TypeFunction, 0));
    let functions = declared(Op::Function, 1);
    let takes_fragment =
        |function| signatures[&functions[function][3]].get(2).is_some_and(|ty| fragments.contains_key(ty));

    let mut mended = Vec::with_capacity(code.len());
    for each in code {
        match &each.operands[..] {
            [ty, result, function, sum, position] if each.is(Op::FunctionCall) && takes_fragment(function) => {
                mended.push(Instruction::new(Op::CompositeExtract, &[*ty, *result, *sum, constants[position][2]]));
            }
            [ty, result, _, elements @ ..] if each.is(Op::FunctionCall) && fragments.contains_key(ty) => {
                let mut emit = |op, ty: u32, operands: &[u32]| {
                    let id = fresh(bound);
                    mended.push(Instruction::new(op, &[&[ty, id], operands].concat()));
                    id
                };
                let (scalar, mut fragment) = (fragments[ty][1], emit(Op::Undef, *ty, &[]));
                for (position, &element) in (0..).zip(elements) {
                    let element =
                        if floats[&scalar][1] == 32 { element } else { emit(Op::FConvert, scalar, &[element]) };
                    fragment = emit(Op::CompositeInsert, *ty, &[element, fragment, position]);
                }
                mended.push(Instruction::new(Op::CopyObject, &[*ty, *result, fragment]));
            }
            _ => mended.push(each.clone()),
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The operands of each `op` in a kernel that multiplies fragments in one loop, and adds scalars in another.
    fn touched_up(scalar: &str, op: Op) -> Vec<Vec<u32>> {
        let source = format!(
            "enable f16; enable wgpu_cooperative_matrix;
            var<workgroup> tile: array<vec4<{scalar}>, 64>;
            var<workgroup> sums: array<vec4<f32>, 64>;
            @compute @workgroup_size(32) fn main() {{
                var sum: coop_mat16x16<f32, C>;
                for (var k = 0u; k < 9u; k++) {{
                    let left = coopLoad<coop_mat16x16<{scalar}, A>>(&tile[0], 2u);
                    sum = coopMultiplyAdd(left, coopLoad<coop_mat16x16<{scalar}, B>>(&tile[0], 2u), sum);
                }}
                coopStore(sum, &sums[0], 4u);
                for (var k = 0u; k < 9u; k++) {{ sums[k] += 1.0; }}
            }}"
        );
        let words = compile(&source, wgpu::ShaderRuntimeChecks::unchecked()).unwrap();
        let starts = std::iter::successors(Some(HEADER_WORDS), |&at| Some(at + (words.get(at)? >> 16) as usize));
        let starts = starts.filter(|&at| words.get(at).is_some_and(|first| first & 0xffff == op as u32));
        starts.map(|at| words[at + 1..at + (words[at] >> 16) as usize].to_vec()).collect()
    }

    #[test]
    fn only_loops_over_fragments_stay_rolled() {
        let controls: Vec<_> = touched_up("f16", Op::LoopMerge).iter().map(|operands| operands[2]).collect();
        assert_eq!(controls, [LoopControl::DONT_UNROLL.bits(), 0]);
    }

    #[test]
    fn operands_of_f32_become_bf16_and_the_sums_do_not() {
        for (scalar, operand) in [("f16", &[16][..]), ("f32", &[16, FPEncoding::BFloat16KHR as u32])] {
            let floats = touched_up(scalar, Op::TypeFloat);
            let float = |id| &floats.iter().find(|float| float[0] == id).unwrap()[1..];
            let fragments = touched_up(scalar, Op::TypeCooperativeMatrixKHR);
            let mut scalars: Vec<_> = fragments.iter().map(|fragment| float(fragment[1])).collect();
            scalars.sort();
            assert_eq!(scalars, [operand, operand, &[32]]);
        }
    }
}

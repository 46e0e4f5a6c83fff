//! Small kernels, built by hand and validated by naga.

mod pools;
mod samples;

use super::{names::Names, print};
use crate::interpreter::tests::Draft;
use crate::*;
use naga::valid::{Capabilities, ValidationFlags, Validator};

fn with_fragments(from_vectors: bool) -> Target {
    Target {
        fragments: Some(Fragments { size: 8, from_vectors, bf16: false, under_branches: true, spread: None }),
        ..Target::interpreter()
    }
}

/// The source, once naga has accepted it with no more capabilities than the target has.
fn validated(kernel: &Kernel, target: &Target) -> String {
    let source = print(kernel, target).unwrap().source;
    let module =
        naga::front::wgsl::parse_str(&source).unwrap_or_else(|e| panic!("{}{source}", e.emit_to_string(&source)));
    let mut capabilities = if *target == Target::portable() { Capabilities::default() } else { Capabilities::all() };
    capabilities.set(Capabilities::SHADER_INT64, target.i64);
    if let Err(error) = Validator::new(ValidationFlags::all(), capabilities).validate(&module) {
        panic!("{}{source}", error.emit_to_string(&source));
    }
    source
}

#[track_caller]
fn assert_mentions(source: &str, present: &[&str], absent: &[&str]) {
    present.iter().for_each(|text| assert!(source.contains(text), "no `{text}` in\n{source}"));
    absent.iter().for_each(|text| assert!(!source.contains(text), "`{text}` in\n{source}"));
}

#[test]
fn every_sample_is_valid_with_and_without_features() {
    let few_features = Target { f64: false, f32_atomics: false, wide_atomics: false, ..Target::interpreter() };
    for kernel in samples::all() {
        validated(&kernel, &Target::interpreter());
        if kernel.name != "atomics F64" {
            validated(&kernel, &few_features);
            validated(&kernel, &Target::portable());
        }
    }
    validated(&samples::subgroups(), &Target::interpreter());
    validated(&samples::atomics(Format::F64), &Target::direct3d_dxc());
}

#[test]
fn a_missing_feature_is_named() {
    let without_wide_atomics = Target { wide_atomics: false, ..Target::interpreter() };
    for (kernel, target, feature) in [
        (samples::subgroups(), Target::portable(), "subgroup"),
        (samples::fragments(8), Target::interpreter(), "fragments"),
        (samples::atomics(Format::F64), without_wide_atomics, "64-bit atomics"),
    ] {
        assert_mentions(&print(&kernel, &target).unwrap_err().message, &[feature], &[]);
    }
}

#[test]
fn f16_is_staged_for_fragments_without_conversion() {
    let source = validated(&samples::fragments(8), &with_fragments(true));
    let present =
        ["array<vec4<u32>>", "staged: array<vec4<f16>, 128>", "bitcast<vec4<f16>>(from_buffer.zw)", "[0u], 2u)"];
    assert_mentions(&source, &present, &["f32(", "f16("]);
    for (lanes, from_vectors) in [(2, true), (8, false)] {
        let source = validated(&samples::fragments(lanes), &with_fragments(from_vectors));
        assert_mentions(&source, &["staged: array<f16, 512>", "[0u], 8u)"], &["f32(", "f16("]);
    }
}

#[test]
fn a_store_rounds_to_f16_by_itself() {
    assert_mentions(
        &validated(&samples::narrowing(), &Target::interpreter()),
        &["f16("],
        &["round_to_f16", "f16_bits"],
    );
    assert_mentions(
        &validated(&samples::narrowing(), &Target::portable()),
        &["fn f16_bits"],
        &["round_to_f16", "enable"],
    );
}

#[test]
fn a_driver_that_may_round_towards_zero_is_left_no_conversion() {
    let target = Target { rounds_to_f16: false, ..Target::interpreter() };
    assert_mentions(&validated(&samples::narrowing(), &target), &["enable f16", "fn f16_bits"], &["f16("]);
}

#[test]
fn a_read_is_inlined_only_where_no_assignment_intervenes() {
    let body = "
    var total: u32;
    total = total + 3u;
    let v = total;
    let v_1 = total;
    for (var i = 0u; i < v_1; i += 1u) {
        total = total + i;
    }
    buffer[workgroup_id.x * 64u + local_id] = v * 2u + total;
}";
    assert_mentions(&validated(&samples::snapshots(), &Target::portable()), &[body], &[]);
}

#[test]
fn a_long_chain_is_cut_into_shallow_expressions() {
    let mut draft = Draft::new(1);
    let (buffer, first) = (draft.buffer(Format::U32), draft.builtin(Builtin::LocalId));
    let ops = [Binary::Add, Binary::Shl, Binary::Xor, Binary::Mul, Binary::And, Binary::Or, Binary::Sub];
    let last = ops.into_iter().cycle().take(20_000).fold(first, |value, op| draft.with(op, value, 3));
    draft.store(buffer, first, last);
    assert!(validated(&draft.0, &Target::portable()).lines().all(|line| line.len() < 120));
}

#[test]
fn names_are_legal_and_unique() {
    let mut names = Names::default();
    let wanted = ["x", "x_1", "x", "r#loop", "__größe", "_0", "_", "params", "add_64"];
    let given = ["x", "x_1", "x_2", "loop_1", "gr_e", "v0", "v", "params_1", "add_64_1"];
    assert_eq!(wanted.map(|name| names.fresh(name)), given);
    for word in naga::keywords::wgsl::RESERVED.iter().chain(naga::keywords::wgsl::BUILTIN_IDENTIFIERS) {
        assert_ne!(names.fresh(word), *word);
    }
}

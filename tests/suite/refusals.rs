//! Mistakes that show only when a kernel is specialised are errors with the author's line.

use crate::support::{assert_fails, assert_says, marked, one_workgroup, tensor};
use tilewright::{Backend, ErrorKind, Result, prelude::*};

#[device]
fn ping(n: usize) -> usize {
    if n == 0 { 0 } else { pong(n - 1) } // <- recursion
}

#[device]
fn pong(n: usize) -> usize {
    ping(n)
}

#[device]
fn checked(#[comptime] width: usize, x: f32) -> f32 {
    assert!(width % 4 == 0, "a width of {width} is no multiple of 4"); // <- assert
    if x < 0.0 {
        return 0.0;
    }
    x
}

#[device]
fn unfinished(#[comptime] is_ready: bool) -> f32 {
    if is_ready { 1.0 } else { panic!("not {}", "ready") } // <- panic
}

#[device]
fn lagging<V: Copy>(now: &mut V, advance: impl Fn(&mut V)) -> V {
    let before = *now; // <- unbounded
    advance(now);
    before
}

#[kernel]
fn mistaken(x: &View<f32>, out: &mut View<f32>, #[comptime] mistake: &'static str) {
    let (i, mut a, b) = (global_id(), 1.0, 2.0);
    match mistake {
        "unroll" => {
            #[unroll] // <- unroll
            for _ in 0..x.len() {}
        }
        "constant" => out.store(0, x.load(0, x.len())), // <- constant
        "recursion" => out[ping(i)] = 1.0,
        "workgroup memory" => out[0] = Shared::<f32>::zeros([1 << 10, 1 << 10])[[0, 0]], // <- workgroup memory
        "axis" => out[x.size(1)] = 0.0,                                                  // <- axis
        "rank" => out[x.at(0).contains([0, 0]) as usize] = 0.0,                          // <- rank
        "element" => out[0] = [a, b][2],                                                 // <- element
        "read-only" => x.narrow(0, 0, 1)[0] = 1.0,                                       // <- read-only
        "choice" => out[0] = if i == 0 { x } else { &*out }[0],                          // <- choice
        "usize" => out[1 << 20] = x[5_000_000_000],                                      // <- usize
        "assert" => out[0] = checked(6, x[0]),
        "panic" => out[0] = unfinished(false),
        "unbounded" => out[0] = lagging(&mut a, |a: &mut f32| *a += 1.0),
        _ => {
            let escaped = comptime! { std::cell::Cell::new(a) };
            if i == 0 {
                escaped.set(x[0]); // <- cell
            }
            out[0] = escaped.get();
        }
    }
}

#[test]
fn each_names_its_line_and_its_cause() {
    let (x, out) = (tensor(&[1.0_f32; 4]), tensor(&[1.0_f32; 4]));
    let cases = [
        ("unroll", "`#[unroll]` needs constant bounds"),
        ("constant", "this needs a constant, but gets a run-time value"),
        ("recursion", "GPU code cannot recurse"),
        ("workgroup memory", "the kernel needs 4194304 bytes of workgroup memory"),
        ("axis", "a view of rank 1 has no axis 1"),
        ("rank", "an index of rank 2 is used in a view of rank 0"),
        ("element", "element 2 is wanted, but there are only 2"),
        ("read-only", "make the parameter `&mut View`"),
        ("choice", "only scalars can be chosen at run time"),
        ("usize", "5000000000 does not fit in the 32 bits"),
        ("assert", "assertion failed: a width of 6 is no multiple of 4"),
        ("panic", "not ready"),
        ("unbounded", "give its type parameter the bound `Value`"),
        ("cell", "plain Rust could change `escaped` inside a run-time branch or loop"),
    ];
    for (mistake, cause) in cases {
        let error = assert_fails(mistaken::launch(one_workgroup(), &x, &out, mistake), ErrorKind::Kernel, cause);
        assert_says(&error, &marked!(include_str!("refusals.rs"), mistake));
    }
}

#[kernel]
fn demanding(out: &mut View<f64>, #[comptime] wants_subgroups: bool) {
    if wants_subgroups {
        out[0] = subgroup_sum(out[1] as f32) as f64; // <- subgroups
    } else {
        out.atomic_add(0, 1.0); // <- atomics
    }
}

#[test]
fn a_missing_feature_is_named() -> Result<()> {
    let out = Tensor::zeros(&Device::open(Backend::Cpu, true)?, &[2], DType::F64)?;
    for (feature, cause) in [("subgroups", "no subgroup operations"), ("atomics", "64-bit atomics")] {
        let line = marked!(include_str!("refusals.rs"), feature);
        let source = demanding::wgsl(&Target::portable(), &out.spec(), feature == "subgroups");
        assert_says(&assert_fails(source, ErrorKind::Kernel, cause), &line);
        let error = demanding::launch(one_workgroup(), &out, feature == "subgroups").unwrap_err();
        assert_says(&error, cause);
        assert_says(&error, line.trim_end_matches(':'));
    }
    Ok(())
}

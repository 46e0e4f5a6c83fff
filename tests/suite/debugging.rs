//! The checker, `println!`, and the faults that a kernel reports on every device.

use crate::support::{assert_fails, assert_says, checker, marked, one_workgroup};
use tilewright::{ErrorKind, Result, prelude::*};

fn line(name: &str) -> String {
    marked!(include_str!("debugging.rs"), name)
}

#[rustfmt::skip]
#[kernel(workgroup_size = 4)]
fn seeded(out: &mut View<u32>, #[comptime] fault: &'static str) {
    let i = local_id();
    // SAFETY: nothing but the checker runs this.
    let mut shared = unsafe { Shared::<u32>::uninit([4]) };
    match fault {
        "view" => {
            out[i + 2] = if i > 0 { // <- view
                1
            } else {
                2
            }
        }
        "array" => out[i] = [1, 2, 3][i], // <- array
        "unset" => out[i] = shared[i],    // <- unset
        "shared race" => {
            shared[i] = 1; // <- shared write
            out[i] = shared[3 - i]; // <- shared race
        }
        "global race" => {
            if workgroup_id(0) == 0 {
                out[i] = 1; // <- global write
            } else {
                out[3 - i] = 2; // <- global race
            }
        }
        "unchecked" => {
            // SAFETY: nothing but the checker runs this.
            out[i] = unsafe { out.unchecked() }.get(i + 1_000_000); // <- unchecked
        }
        "barrier" => {
            if i < 3 {
                barrier(); // <- barrier
            }
        }
        "division" => out[i] = 6 / out[i],               // <- division
        "assert" => assert!(i < 2),                      // <- assert
        "message" => assert!(i != 3, "{i} of {}", 4),    // <- message
        "assert_eq" => assert_eq!(i / 2, 0),             // <- assert_eq
        _ => assert_ne!(i as f32, 1.0, "at thread {i}"), // <- assert_ne
    }
}

#[test]
fn the_checker_catches_each_kind_of_fault_at_its_line() -> Result<()> {
    let [first, last] = [0, 3].map(|thread| format!("thread {thread} of workgroup [0, 0, 0]"));
    let race = |access: &str, other| format!("data race: {access}, and {last} writes it at {}", line(other));
    let cases = [
        ("view", "thread 2 of workgroup [0, 0, 0]: an index is out of range: [4] in sizes [4]".into()),
        ("array", "thread 3 of workgroup [0, 0, 0]: an index is out of range: [3] in sizes [3]".into()),
        ("unset", format!("read of unset workgroup memory: {first} reads `shared[0]`")),
        ("shared race", race(&format!("{first} reads `shared[3]`"), "shared write")),
        ("global race", race("thread 0 of workgroup [1, 0, 0] writes `out[3]`", "global write")),
        ("unchecked", format!("index out of range: {first} reads `out[1000000]`, but the length is")),
        ("barrier", format!("{first} reaches it, but thread 3 does not")),
        ("division", format!("integer division by zero in {first}")),
        ("assert", "thread 2 of workgroup [0, 0, 0]: i < 2".into()),
        ("message", ": 3 of 4".into()),
        ("assert_eq", ": i / 2 == 0 (left: 1, right: 0)".into()),
        ("assert_ne", ": at thread 1 (left: 1.0, right: 1.0)".into()),
    ];
    for (fault, cause) in cases {
        let out = Tensor::zeros(&checker(), &[4], DType::U32)?;
        let error = assert_fails(seeded::launch(Grid::workgroups([2]), &out, fault), ErrorKind::Fault, &cause);
        assert_says(&error, &line(fault));
    }
    Ok(())
}

#[kernel(workgroup_size = 1)]
fn dividing(x: &mut View<u32>, #[comptime] by: u32) {
    let value = x[0];
    x[0] = if value > 5 { value / by } else { value + 1 };
}

#[test]
fn a_division_by_zero_in_an_arm_that_no_thread_takes_is_no_fault() -> Result<()> {
    let x = Tensor::from_slice(&checker(), &[5_u32], &[1])?;
    dividing::launch(one_workgroup(), &x, 0)?;
    assert_eq!(x.to_vec::<u32>()?, [6]);
    assert_fails(dividing::launch(one_workgroup(), &x, 0), ErrorKind::Fault, "division by zero");
    Ok(())
}

#[kernel(workgroup_size = 1)]
fn reporting(x: &mut View<i32>, #[comptime] width: usize) {
    match x[0] {
        0 => raise("a \"zero\" {here}"),
        1 => unreachable!("ones are sorted out before"), // <- unreachable
        2 => assert!(width > 8),                         // <- constant assertion
        _ => {}
    }
    x[0] = 9;
}

#[test]
fn a_fault_that_a_kernel_reports_spoils_its_output() -> Result<()> {
    let device = Device::new()?;
    let cases = [
        (0, ["a \"zero\" {here}".into(), "reporting".into()]),
        (1, ["ones are sorted out before".into(), line("unreachable")]),
        (2, ["width > 8".into(), line("constant assertion")]),
        (3, [String::new(), String::new()]),
    ];
    for (value, [cause, place]) in cases {
        let x = Tensor::from_slice(&device, &[value], &[1])?;
        let outcome = reporting::launch(one_workgroup(), &x, 4).and_then(|()| device.synchronize());
        match value {
            3 => outcome?,
            _ => assert_says(&assert_fails(outcome, ErrorKind::Fault, &cause), &place),
        }
        assert!(value != 0 || x.to_vec::<i32>().is_err());
        x.forget_faults();
        // A thread goes on after `raise`, but not after a panic.
        assert!(value == 2 || x.to_vec::<i32>()? == [if value == 1 { 1 } else { 9 }], "{value}");
    }
    Ok(())
}

#[kernel(workgroup_size = 3)]
fn talking(x: &View<f32>, #[comptime] mode: Option<DType>) {
    let (i, mut calls) = (local_id(), 0);
    if i != 1 {
        let pair = (i as i64 - 1, i == 0);
        println!("> {i}: {:.2} {v:?} {pair:?} {{i}} {:#x}", x[i], 255 - i, v = x.load(i, 2));
    }
    if i < 2 {
        println!("> {mode:?} {} {:>3}", x.dtype(), bump(&mut calls));
    }
}

#[device]
fn bump(count: &mut u32) -> u32 {
    *count += 1;
    *count
}

/// The test runs itself again, since only another process can see what it prints.
#[test]
fn println_prints_under_the_checker_alone() -> Result<()> {
    const NAME: &str = "debugging::println_prints_under_the_checker_alone";
    if std::env::var_os(NAME).is_some() {
        let x = Tensor::from_slice(&Device::new()?, &[0.5_f32, 1.0, f32::NAN], &[3])?;
        println!();
        return talking::launch(one_workgroup(), &x, None);
    }
    let printed = |device: &str| {
        let mut test = std::process::Command::new(std::env::current_exe().unwrap());
        let output =
            test.args(["--exact", NAME, "--nocapture"]).env(NAME, "1").env("TILEWRIGHT_DEVICE", device).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("> ")).map(String::from))
    };
    let first = ["0: 0.50 [0.5, 1.0] (-1, true) {i} 0xff", "2: NaN [NaN, 0.0] (1, false) {i} 0xfd"];
    assert_eq!(printed("check"), [&first[..], &["None f32   1"; 2]].concat());
    assert_eq!(printed("cpu"), [""; 0]);
    Ok(())
}

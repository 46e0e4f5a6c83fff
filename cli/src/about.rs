//! `tilewright ops` and `tilewright devices`.

use crate::{Failure, Status};
use std::io::{self, Write};
use tilewright::ops::{self, Operator, Parameter};
use tilewright::{Device, Shortfall, Target};

pub fn operators() -> Result<Status, Failure> {
    let mut out = io::stdout().lock();
    let width = |text: fn(&Operator) -> &str| ops::operators().iter().map(|op| text(op).len()).max().unwrap_or(0);
    let (name_width, family_width) = (width(|op| op.name()), width(|op| op.family()));
    for operator in ops::operators() {
        let parameters = operator.parameters().iter().map(parameter).collect::<Vec<_>>().join(", ");
        write!(out, "{:name_width$}  {:family_width$}  ({parameters})", operator.name(), operator.family())?;
        operator.aliases().iter().try_for_each(|alias| write!(out, ", also {alias}"))?;
        writeln!(out)?;
    }
    Ok(Status::AllRan)
}

fn parameter(parameter: &Parameter) -> String {
    match parameter.default() {
        Some(default) => format!("{}={}", parameter.name(), default.trim_start_matches('&')),
        None => parameter.name().into(),
    }
}

pub fn devices() -> Result<Status, Failure> {
    let mut out = io::stdout().lock();
    for (number, adapter) in Device::adapters().iter().enumerate() {
        writeln!(out, "{number}: {} ({}, {}, {})", adapter.name, adapter.kind, adapter.api, adapter.driver)?;
        // Only an open device shows what its driver grants.
        match Device::on_adapter(&number.to_string()) {
            Ok(device) => {
                abilities(&mut out, device.target())?;
                for Shortfall { feature, reason, .. } in device.shortfalls() {
                    writeln!(out, "  {:18}{feature}: {reason}", "off")?;
                }
            }
            Err(error) => writeln!(out, "  {error}")?,
        }
    }
    writeln!(out, "interpreter (built in)")?;
    abilities(&mut out, &Target::interpreter())?;
    Ok(Status::AllRan)
}

fn abilities(out: &mut impl Write, target: &Target) -> io::Result<()> {
    let native = |has: bool, otherwise: &str| if has { "yes" } else { otherwise }.to_string();
    let subgroups = target.subgroups.map(|sizes| format!("{} to {} threads", sizes.min, sizes.max));
    let fragments = target.fragments.map(|fragments| format!("{0}x{0}, f16", fragments.size));
    let lines = [
        ("f16", native(target.f16, "emulated")),
        ("i64", native(target.i64, "emulated")),
        ("f64", native(target.f64, "emulated")),
        ("f32 atomics", native(target.f32_atomics, "emulated")),
        ("subgroups", subgroups.unwrap_or_else(|| "no".into())),
        ("matrix fragments", fragments.unwrap_or_else(|| "no".into())),
        ("workgroup", format!("{} threads, {} KiB", target.max_workgroup_size, target.workgroup_bytes >> 10)),
        ("largest tensor", format!("{} MiB", target.max_buffer_bytes >> 20)),
        ("largest binding", format!("{} MiB", target.max_binding_bytes >> 20)),
    ];
    lines.iter().try_for_each(|(ability, value)| writeln!(out, "  {ability:18}{value}"))
}

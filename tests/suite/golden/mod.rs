//! Every operator against answers that PyTorch gave. `tests/golden/generate.py` makes them, and says how to run a few.

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*).into());
        }
    };
}

mod compare;
mod file;
mod inputs;
mod mutants;
mod mutations;
mod run;
mod split;

use file::{Case, Outcome};
use inputs::Placement;
use run::Run;
use safetensors::SafeTensors;
use std::{collections::BTreeSet, fs, path::Path};
use tilewright::{Device, capture::Choices, ops};

type Checked<T = ()> = Result<T, Box<dyn std::error::Error>>;

struct Family {
    name: String,
    bytes: Vec<u8>,
}

impl Family {
    fn all() -> Checked<Vec<Self>> {
        let mut families = Vec::new();
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden"))? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".safetensors") {
                families.push(Self { name: name.into(), bytes: fs::read(entry.path())? });
            }
        }
        Ok(families)
    }

    fn cases(&self) -> Checked<Vec<Case>> {
        let (_, header) = SafeTensors::read_metadata(&self.bytes)?;
        let calls = header.metadata().as_ref().and_then(|metadata| metadata.get("calls"));
        Ok(serde_json::from_str(calls.ok_or("the file has no calls")?)?)
    }
}

/// What `TILEWRIGHT_GOLDEN` picks: a family, and part of an operator's name. Either may be empty.
#[derive(Debug)]
struct Choice {
    family: String,
    operators: String,
}

impl Choice {
    fn from_environment() -> Self {
        let choice = std::env::var("TILEWRIGHT_GOLDEN").unwrap_or_default();
        let (family, operators) = choice.split_once(':').unwrap_or((&choice, ""));
        Self { family: family.into(), operators: operators.into() }
    }

    fn has_family(&self, family: &Family) -> bool {
        self.family.is_empty() || family.name == self.family
    }

    fn has_case(&self, case: &Case) -> bool {
        case.op.contains(&self.operators)
    }
}

/// Runs the chosen cases for which `wanted` holds, given their position in their family.
fn check_cases(device: &Device, placement: Placement, wanted: impl Fn(usize, &Case) -> bool) -> Checked {
    check_each(device, placement, wanted, |run| run.check_twice())
}

fn check_each(
    device: &Device,
    placement: Placement,
    wanted: impl Fn(usize, &Case) -> bool,
    check: impl Fn(Run<'_>) -> Checked,
) -> Checked {
    let choice = Choice::from_environment();
    let (mut chosen, mut failures) = (0, Vec::new());
    for family in Family::all()?.iter().filter(|family| choice.has_family(family)) {
        let arrays = &SafeTensors::deserialize(&family.bytes)?;
        for (position, case) in family.cases()?.iter().enumerate().filter(|(_, case)| choice.has_case(case)) {
            chosen += 1;
            if wanted(position, case)
                && let Err(error) = check(Run { device, arrays, case, placement })
            {
                let inputs: Vec<_> =
                    case.tensors.iter().take(4).map(|t| (case.storages[t.storage].dtype.0, &t.sizes)).collect();
                failures.push(format!("cases/{}.py:{}: {} of {inputs:?}: {error}", family.name, case.line, case.op));
            }
        }
    }
    assert!(chosen > 0, "no case matches {choice:?}");
    assert!(failures.is_empty(), "{} cases are wrong:\n{}", failures.len(), failures.join("\n"));
    Ok(())
}

#[test]
fn results_match_pytorch() -> Checked {
    check_cases(&Device::new()?, Placement::AS_GIVEN, |_, _| true)
}

/// Each GPU takes every seventh case. `TILEWRIGHT_GOLDEN_TURN` shifts which, so that seven runs cover every pair.
#[test]
#[ignore = "takes as long as the other golden values, whichever device is named"]
fn other_gpus_match_pytorch() -> Checked {
    let gpus = crate::support::other_gpus();
    let turn: usize = std::env::var("TILEWRIGHT_GOLDEN_TURN").map_or(Ok(0), |turn| turn.parse())?;
    for (share, (name, target)) in gpus.iter().enumerate() {
        println!("as {name}");
        let is_its_own = |position: usize, _: &Case| (position + turn) % gpus.len() == share;
        check_cases(&Device::emulate(target, true)?, Placement::AS_GIVEN, is_its_own)?;
    }
    Ok(())
}

#[test]
fn gaps_in_the_inputs_change_nothing() -> Checked {
    check_cases(&Device::new()?, Placement::WITH_GAPS, |_, case| !case.fixed_layout)
}

/// Each layout compiles its own pipelines, so this takes a third of the cases.
#[test]
fn odd_offsets_change_nothing() -> Checked {
    check_cases(&Device::new()?, Placement::MISALIGNED, |position, case| !case.fixed_layout && position % 3 == 0)
}

/// A graph's new sizes are offered what its earlier ones chose. Here each case is offered what all before it chose.
#[test]
fn earlier_choices_change_nothing() -> Checked {
    let (device, choices) = (&crate::support::h100(), Choices::default());
    // Odd offsets come first, so that there are narrow choices for the others to take.
    let is_misaligned = |position: usize, case: &Case| !case.fixed_layout && position.is_multiple_of(7);
    check_each(device, Placement::MISALIGNED, is_misaligned, |run| choices.offer((), || run.check_twice()))?;
    check_each(device, Placement::AS_GIVEN, |_, _| true, |run| choices.offer((), || run.check_twice()))
}

#[test]
fn sums_in_a_fixed_order_match_pytorch() -> Checked {
    let device = &Device::new()?;
    device.set_deterministic(true);
    check_cases(device, Placement::AS_GIVEN, |_, case| {
        let sums = ["index_add", "scatter_add", "index_put", "embedding_dense_backward", "grid_sampler_2d_backward"];
        sums.iter().any(|name| case.op.contains(name))
    })
}

#[test]
fn every_operator_has_a_case_with_results() -> Checked {
    let mut untested: BTreeSet<_> = ops::operators().iter().map(|operator| operator.name()).collect();
    for family in Family::all()? {
        for case in family.cases()?.iter().filter(|case| matches!(case.outcome, Outcome::Returns { .. })) {
            untested.remove(ops::find(&case.op)?.name());
        }
    }
    assert!(untested.is_empty(), "add cases in tests/golden/cases for {untested:?}");
    Ok(())
}

//! Each traced model's step time, and where it goes.

use super::plain;
use crate::case::{Row, Workload};
use std::collections::{BTreeMap, HashMap};
use std::fmt;

const COSTLIEST: usize = 5;

/// For each file, the steps of its models.
#[derive(Default)]
pub struct ModelSteps<'a>(Vec<FileSteps<'a>>);

struct FileSteps<'a> {
    workload: &'a Workload,
    /// In the order of the models' first rows.
    steps: Vec<ModelStep<'a>>,
    positions: HashMap<&'a str, usize>,
}

#[derive(Default)]
struct ModelStep<'a> {
    model: &'a str,
    rows: usize,
    timed_rows: usize,
    seconds_by_op: BTreeMap<&'a str, f64>,
}

impl<'a> ModelSteps<'a> {
    /// Counts a timed row for each of its models, if it has a count. A file's rows come together.
    pub fn add(&mut self, workload: &'a Workload, row: &'a Row, seconds: f64) {
        let Some(count) = row.case.as_ref().ok().and_then(|case| case.count) else { return };
        let current = self.0.pop_if(|file| std::ptr::eq(file.workload, workload));
        let mut file = current.unwrap_or_else(|| FileSteps::new(workload));
        for model in row.models() {
            let step = &mut file.steps[file.positions[model]];
            step.timed_rows += 1;
            *step.seconds_by_op.entry(&row.op).or_default() += seconds * count as f64;
        }
        self.0.push(file);
    }
}

impl<'a> FileSteps<'a> {
    fn new(workload: &'a Workload) -> Self {
        let (mut steps, mut positions) = (Vec::new(), HashMap::new());
        for model in workload.rows.iter().filter(|row| row.case.is_ok()).flat_map(Row::models) {
            positions.entry(model).or_insert_with(|| {
                steps.push(ModelStep { model, ..ModelStep::default() });
                steps.len() - 1
            });
        }
        if let [only] = &mut steps[..] {
            // Even a row that has lost its name is this model's.
            only.rows = workload.rows.len();
        } else {
            let known = workload.rows.iter().flat_map(Row::models).filter_map(|model| positions.get(model));
            known.for_each(|&position| steps[position].rows += 1);
        }
        Self { workload, steps, positions }
    }
}

impl fmt::Display for ModelSteps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut timed = self.0.iter().flat_map(|file| &file.steps).filter(|step| step.timed_rows > 0);
        timed.try_for_each(|step| write!(f, "\n{step}"))
    }
}

impl fmt::Display for ModelStep<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: f64 = self.seconds_by_op.values().sum();
        write!(f, "{}: step time {:.3} ms", plain(self.model), total * 1e3)?;
        if self.timed_rows < self.rows {
            write!(f, ", from only {} of its {} rows", self.timed_rows, self.rows)?;
        }
        writeln!(f)?;
        let mut operators = Vec::from_iter(&self.seconds_by_op);
        operators.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        operators.iter().take(COSTLIEST).try_for_each(|&(op, seconds)| {
            let share = 100.0 * seconds / total.max(f64::MIN_POSITIVE);
            writeln!(f, "{:12.3} ms {share:5.1}%  {}", seconds * 1e3, plain(op))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::ModelSteps;
    use crate::case::Workload;

    /// The report on a table of operators, models and counts, in which each call but `untimed` takes 1 ms.
    fn report(header: &str, rows: &[&str]) -> Vec<String> {
        let rows: String = rows.iter().map(|row| format!("{row};((), {{}})\n")).collect();
        let rows = crate::read::rows("file", format!("op;{header};count;args\n{rows}").into()).unwrap();
        let table = Workload { source: String::new(), rows };
        let mut steps = ModelSteps::default();
        table.rows.iter().filter(|row| row.op != "aten.untimed").for_each(|row| steps.add(&table, row, 1e-3));
        steps.to_string().lines().filter(|line| !line.is_empty()).map(|line| line.trim().into()).collect()
    }

    #[test]
    fn a_step_is_calls_times_counts() {
        assert_eq!(
            report("model", &["add;net;1", "mm;net;6", "add;net;1", "untimed;net;9"]),
            [
                "net: step time 8.000 ms, from only 3 of its 4 rows",
                "6.000 ms  75.0%  aten.mm",
                "2.000 ms  25.0%  aten.add"
            ]
        );
    }

    #[test]
    fn each_model_has_its_own_step_wherever_its_rows_are() {
        let totals = |header, rows| Vec::from_iter(report(header, rows).into_iter().filter(|line| line.contains(':')));
        assert_eq!(
            totals("model", &["add;b, wide;1", "mm;a;20", "untimed;a;1", "mm;b, wide;2", "untimed;c;1"]),
            ["b, wide: step time 3.000 ms", "a: step time 20.000 ms, from only 1 of its 2 rows"]
        );
        assert_eq!(
            totals("in_models", &["add;['a', 'b'];1", "mm;['b'];20", "mm;[];4"]),
            ["a: step time 1.000 ms", "b: step time 21.000 ms", "file: step time 4.000 ms"]
        );
    }
}

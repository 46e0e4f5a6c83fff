//! Input past a limit.

use super::{ADD, bench, problems, refusal, rows, tables};
use crate::limits;
use crate::read::record::{self, Record};

#[test]
fn the_last_row_within_the_limit_is_not_built_if_another_follows() {
    let calls = std::cell::Cell::new(0);
    let refused = record::rows("", |sink| {
        calls.set(calls.get() + 1);
        (0..=limits::ROWS).try_for_each(|_| sink(Record { args: Ok(""), ..Record::unreadable(1, "") }))
    });
    assert_eq!((refused.unwrap_err(), calls.get()), ("has more than the limit of 1000000 rows".into(), 1));
}

#[test]
fn a_long_operator_counts_once_for_each_of_its_calls() {
    let trace = format!("Operator: {}\n{}", "a".repeat(1 << 19), format!("cnt: 1, {ADD}\n").repeat(513));
    assert_eq!(refusal(trace), "unpacks to more than the limit of 256 MiB");
}

#[test]
fn a_row_that_is_too_long_spares_the_next() {
    let [csv, _, _, _, json] = tables::samples();
    let long = "x".repeat(limits::ROW_BYTES);
    for text in [csv.replace("Zoo/one", &long), json.replace("Zoo/one", &long), bench().replace("plain", &long)] {
        let rows = rows("", &text);
        assert!(rows[0].case.as_ref().unwrap_err().starts_with("the row is longer than the limit of 1 MiB"));
        assert!(rows.len() == 2 && rows[1].case.is_ok());
    }
}

#[test]
fn nesting_columns_and_knobs_have_limits() {
    let [csv, _, _, _, json] = tables::samples();
    let nested = |depth| json.replacen("\"}", &format!("\", \"x\": {}{}}}", "[".repeat(depth), "]".repeat(depth)), 1);
    assert_eq!(problems(&nested(126)), []);
    assert_eq!(problems(&nested(127)), [(1, "the JSON is nested deeper than the limit of 127".into())]);
    assert!(refusal(",".repeat(limits::COLUMNS) + &csv).contains("limit of 256 columns"));
    assert!(problems(&bench().replace("[64,", &format!("[{}", "64,".repeat(64))))[0].1.contains("limit of 64 knobs"));
}

#[test]
fn a_file_that_is_not_text_is_refused_with_the_line() {
    assert!(refusal(&b"op_name,args\ncaf\xe9"[..]).starts_with("line 2 is not UTF-8"));
}

//! CSV, TSV, JSON Lines and pasted rows.

use super::{ADD, CAST, cases, described, problems, refusal, rows, viewer};

const HEADERS: [[&str; 3]; 2] = [["op_name", "in_models", "args"], ["operator name", "used in model", "args"]];
const ROWS: [[&str; 3]; 2] = [["aten.add.Tensor", "Zoo/one", ADD], ["aten._to_copy.default", "Zoo/two", CAST]];
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

fn table(rows: &[[&str; 3]], order: [usize; 3], separator: &str, quote: &str) -> String {
    let line = |row: &[&str; 3]| order.map(|column| format!("{quote}{}{quote}", row[column])).join(separator) + "\n";
    rows.iter().map(line).collect()
}

fn json_lines(header: [&str; 3], order: [usize; 3]) -> String {
    let line = |row: [&str; 3]| order.map(|column| format!("{:?}: {:?}", header[column], row[column])).join(", ");
    ROWS.map(|row| format!("{{{}}}\n", line(row))).concat()
}

/// One of each kind, with the arguments last.
pub fn samples() -> [String; 5] {
    let with = |separator, quote| table(&[HEADERS[0], ROWS[0], ROWS[1]], ORDERS[0], separator, quote);
    [with(",", "\""), with(",", ""), with("\t", ""), with(";", ""), json_lines(HEADERS[1], ORDERS[0])]
}

fn assert_has_the_rows(text: &str) {
    assert_eq!(described(&rows("", text)), described(&rows("", &viewer("\t", "\n"))), "{text}");
}

#[test]
fn headers_separators_and_the_order_of_columns_change_nothing() {
    for order in ORDERS {
        for header in HEADERS.into_iter().chain([[" Op_Name ", "USED IN MODEL", "Args"]]) {
            assert_has_the_rows(&json_lines(header, order));
            for separator in [",", ", ", " , ", ";", "\t", " \t ", "|", " | "] {
                for quote in ["", "\""] {
                    assert_has_the_rows(&table(&[header, ROWS[0], ROWS[1]], order, separator, quote));
                }
            }
        }
    }
}

#[test]
fn pasted_rows_may_have_their_columns_in_any_order() {
    let header = ["Operator Name stringclasses 180 values", "used in model", "args\nstringlengths\n19"];
    for order in ORDERS {
        assert_has_the_rows(&(table(&[header, ROWS[0], ROWS[1]], order, "\n", "") + "Subsets and Splits"));
        for (separator, quote) in [("\t", ""), (" | ", ""), (",", "\""), (", ", ""), (";", ""), ("  ", "")] {
            assert_has_the_rows(&format!("aten.add and its like\n{}", table(&ROWS, order, separator, quote)));
        }
    }
}

#[test]
fn what_spreadsheets_and_joining_add_changes_nothing() {
    let [csv, _, tsv, _, json] = samples();
    assert_has_the_rows(&format!("sep=,\nModel,Name,\n{}", csv.replace('\n', ",,\n,,,\n# a comment\n")));
    assert_has_the_rows(&tsv.lines().map(|line| format!("\t{line}\t\n")).collect::<String>());
    assert_has_the_rows(&[0, 1].map(|row| table(&[HEADERS[row], ROWS[row]], ORDERS[5 * row], ",", "\"")).concat());
    assert_has_the_rows(&format!("[{}]", json.trim().replace('\n', ",")));
    assert_has_the_rows(&format!("[\n{}]", json.replace("\", \"", "\",\n\"").replace("}\n", "\n},\n")));
    assert_has_the_rows(&json.replace("\"}", "\", \"cases\": [NaN, -Infinity], \"more\": {\"args\": 1}}"));
    let saved_trace =
        super::trace().lines().map(|line| format!("\"{}\";;\n", line.replace("3, (", "3; ("))).collect::<String>();
    assert_eq!(described(&rows("", &saved_trace)), described(&rows("", &super::trace())));
}

#[test]
fn a_count_may_have_an_exponent_if_it_is_whole() {
    let count = |count: &str| {
        let text = format!("op_name,args,count\naten.add.Tensor,\"{ADD}\",{count}\n");
        rows("file", &text).remove(0).case.ok().map(|case| case.count)
    };
    assert_eq!(["7E+00", "1.2e3"].map(count), [Some(Some(7)), Some(Some(1200))]);
    assert_eq!(["1.25e1", "-1e1", "1e99"].map(count), [None; 3]);
}

#[test]
fn counts_and_lists_of_models_are_read_as_each_tool_writes_them() {
    let row = |models: &str, count: &str| format!("0,aten.add.Tensor,\"{models}\",\"{ADD}\",{count}\n");
    let cells = [("['a/b'\n 'c']", "3"), ("['a/b', 'c']", "3.0"), ("[a/b, c]", ""), ("[]", "0"), ("c", "3.000")];
    let text = format!(",op_name,in_models,args,count\n{}", cells.map(|(models, count)| row(models, count)).concat());
    let found = rows("file", &text).into_iter().map(|row| (row.line, row.name, row.case.map(|case| case.count)));
    let both = || "a/b, c".to_string();
    let bad = Err("cannot read `3.000` as a count".into());
    assert_eq!(
        Vec::from_iter(found),
        [
            (2, both(), Ok(Some(3))),
            (4, both(), Ok(Some(3))),
            (5, both(), Ok(None)),
            (6, "file".into(), Ok(Some(0))),
            (7, "c".into(), bad)
        ]
    );
}

#[test]
fn a_cut_anywhere_in_a_middle_row_is_reported_and_spares_the_others() {
    let cells = ["aten.add.Tensor", "Zoo/one", ADD];
    let tables = [(",", "\""), (",", ""), ("\t", ""), (" | ", "")].into_iter().flat_map(|(separator, quote)| {
        [0, 2].map(|order| [HEADERS[0], cells].map(|row| table(&[row], ORDERS[order], separator, quote)))
    });
    let json = json_lines(HEADERS[0], ORDERS[0]).split_inclusive('\n').next().unwrap().to_string();
    let pasted = ["\t", ","].map(|separator| ["A title\n".into(), table(&[cells], ORDERS[0], separator, "")]);
    for [header, row] in tables.chain(pasted).chain([["\n".into(), json]]) {
        for end in 1..row.trim_end().len() {
            let text = format!("{header}{row}{}\n{row}{row}", &row[..end]);
            let found: Vec<_> = rows("", &text).iter().map(|row| (row.line, row.case.is_ok())).collect();
            assert_eq!(found, [(2, true), (3, false), (4, true), (5, true)], "{text}");
        }
    }
}

#[test]
fn an_open_quote_swallows_no_row_even_if_a_later_one_would_close_it() {
    let row = |note: &str| format!("aten.add.Tensor\t{ADD}\t{note}\n");
    let text = format!("op_name\targs\tnote\n{}{}{}", row("\"cut"), row("fine"), row("5\""));
    assert_eq!(problems(&text), [(2, "the row is cut off: a quote is not closed".into())]);
    assert_eq!(rows("", &text).len(), 3);
}

#[test]
fn a_row_that_lacks_its_start_or_a_cell_is_reported() {
    let [csv, _, _, _, json] = samples();
    assert_eq!(problems(&format!("f16)), {{}})\n{csv}")), [(1, "the start of the row is cut off".into())]);
    assert_eq!(problems(&json[9..]), [(1, "the start of the row is cut off".into())]);
    assert_eq!(problems(&format!("[{json}")), [(2, "the file is cut off: the array does not end".into())]);
    assert_eq!(problems(&csv.replace("aten.add.Tensor", "")), [(2, "the row has no operator".into())]);
    assert_eq!(problems(&json.replace(&format!("{ADD:?}"), "null")), [(1, "the row has no arguments".into())]);
    assert_eq!(problems(&json.replacen("args", "other", 1)), [(1, "there is no column `args`".into())]);
    assert_eq!(problems(&csv.replace("one", "one\",\"more"))[0].1, "the row has 4 cells, and the header has 3");
}

#[test]
fn a_table_with_a_missing_or_doubled_column_is_refused() {
    let [csv, ..] = samples();
    assert_eq!(refusal(csv.replace("args", "other")), "line 1: there is no column `args`");
    assert_eq!(refusal(csv.replace("in_models", "ARGS")), "line 1: two columns are called `args`");
}

#[test]
fn a_name_cannot_change_the_format() {
    for text in samples() {
        for name in ["cnt: 1", "'''graph(%x)", "NaN"] {
            let text = text.replace("Zoo/one", name);
            assert_eq!((cases(&text).len(), &*rows("", &text)[0].name), (2, name));
        }
    }
}

#[test]
fn an_operator_is_read_in_any_of_its_spellings() {
    for text in samples() {
        for namespace in ["", "aten::", "torch.ops.aten."] {
            assert_has_the_rows(&text.replace("aten.", namespace));
        }
    }
}

#[test]
fn good_rows_inside_unclosed_ones_are_kept() {
    let good = json_lines(HEADERS[0], ORDERS[0]).replace("}\n", "},\n");
    // These end within the text, at the limit on nesting, and at that on length.
    for (unclosed, copies) in [(3, 1), (63, 1), (200, 1), (2, 6000)] {
        let rows = rows("", &("{\"op\": [\n".repeat(unclosed) + &good.repeat(copies)));
        let found: Vec<_> = rows.iter().map(|row| row.case.is_ok()).collect();
        assert!(found == [vec![false; unclosed], vec![true; 2 * copies]].concat(), "{unclosed}");
    }
}

mod grammar;
mod limits;
mod parquet;
mod tables;

use super::bench::metric::Scope;
use super::call;
use crate::case::{Case, Row};
use tilewright::DType;

const ADD: &str = "((T([2, 3], f16, stride=(1, 2)), 1), {'alpha': -2.5e-1})";
const CAST: &str = "((T([], i64),), {'dtype': f32, 'device': 'cuda'})";

fn trace() -> String {
    format!("Operator: aten.add.Tensor\ncnt: 3, {ADD}\nOperator: aten._to_copy.default\ncnt: 1, {CAST}\n")
}

fn viewer(between_cells: &str, after_row: &str) -> String {
    let rows = [["aten.add.Tensor", "Zoo/one", ADD], ["aten._to_copy.default", "Zoo/two", CAST]];
    rows.map(|cells| cells.join(between_cells) + after_row).concat()
}

fn viewers() -> [String; 4] {
    [viewer("\n", "\n"), viewer(" | ", " |\n"), viewer("\n|\n", "\n|\n"), viewer("\t", "\n")]
}

fn bench() -> String {
    include_str!("../../../tests/files/bench.json").into()
}

fn graphs() -> String {
    include_str!("../../../tests/files/graphs.txt").replace("rellu", "relu")
}

fn rows(model: &str, content: &str) -> Vec<Row> {
    super::rows(model, content.to_owned().into()).unwrap()
}

fn refusal(content: impl Into<Vec<u8>>) -> String {
    super::rows("", content.into().into()).unwrap_err()
}

fn all_formats() -> Vec<String> {
    viewers().into_iter().chain(tables::samples()).chain([trace(), bench(), graphs()]).collect()
}

/// Everything but the lines.
fn described(rows: &[Row]) -> Vec<String> {
    rows.iter().map(|row| format!("{} {} {:?}", row.op, row.name, row.case)).collect()
}

fn cases(content: &str) -> Vec<Case> {
    rows("model", content).into_iter().map(|row| row.case.unwrap()).collect()
}

fn problems(content: &str) -> Vec<(usize, String)> {
    rows("model", content).into_iter().filter_map(|row| Some((row.line, row.case.err()?))).collect()
}

#[test]
fn the_grammar_reads_every_kind_of_argument() {
    let text = "(([None, True], -inf, 1e-05, -9223372036854775808, torch.bool, torch.channels_last, \"a('b')\"), {})";
    assert_eq!(
        format!("{:?}", call::parse(text).unwrap().args),
        "[List([None, Number(Bool(true))]), Number(Float(-inf)), Number(Float(1e-5)), \
         Number(Int(-9223372036854775808)), Mode(DType(Bool)), Mode(MemoryFormat(ChannelsLast)), Mode(Str(\"a('b')\"))]"
    );
    let case =
        call::parse("((T([2,3],f16,[0,1]), T( [4, 5] , bf16 , None )), {'k': T([7], b8, stride=(2,))})").unwrap();
    let tensors: Vec<_> = case.tensors().iter().map(|t| (t.dtype(), t.strides().to_vec(), t.span())).collect();
    assert_eq!(tensors, [(DType::F16, vec![0, 1], 3), (DType::Bf16, vec![5, 1], 20), (DType::Bool, vec![2], 13)]);
}

#[test]
fn the_grammar_reads_what_python_prints() {
    let args = |text: &str| format!("{:?}", call::parse(&format!("(({text}), {{}})")).unwrap().args);
    assert_eq!(args("torch.Size([]), T(torch.Size([2]), f16)"), args("[], T([2], f16)"));
    assert_eq!(
        args("-2j, (1e-05+infj), ('j', 2)"),
        "[Number(Complex(0.0, -2.0)), Number(Complex(1e-5, inf)), List([Mode(Str(\"j\")), Number(Int(2))])]"
    );
}

#[test]
fn the_grammar_refuses_code_and_excess() {
    for (arguments, expected) in [
        ("open('x')".into(), "cannot read `open`"),
        ("1 + 1".into(), "expected `,` or `)` at `+ 1"),
        ("99999999999999999999".into(), "cannot read `99999999999999999999`"),
        ("T([-1], f16)".into(), "whole numbers from 0 up"),
        ("T([2], f8)".into(), "cannot read `f8` as a dtype"),
        ("T([2], f16, stride=(1, 1))".into(), "1 sizes but 2 strides"),
        (format!("T([{}], f16)", "1,".repeat(17)), "17 axes"),
        ("[".repeat(100_000), "nested deeper"),
        ("T([".repeat(100_000), "nested deeper"),
        ("1,".repeat(1 << 20), "longer than the limit"),
    ] {
        let cause = call::parse(&format!("(({arguments}), {{}})")).unwrap_err();
        assert!(cause.contains(expected), "{cause}");
    }
}

#[test]
fn a_trace_gives_counts_and_the_model() {
    let rows = rows("net", &trace());
    let found: Vec<_> = rows.iter().map(|r| (r.line, &*r.op, &*r.name, r.case.as_ref().unwrap().count)).collect();
    assert_eq!(found, [(2, "aten.add.Tensor", "net", Some(3)), (4, "aten._to_copy.default", "net", Some(1))]);
}

#[test]
fn every_viewer_layout_gives_the_same_rows() {
    for layout in viewers() {
        let page = format!("Datasets\noperator name | used in model | args\n|---|---|---|\n{layout}Next page (2)\n");
        let rows = rows("", &page);
        let found: Vec<_> = rows.iter().map(|r| (&*r.op, &*r.name, &*r.case.as_ref().unwrap().text)).collect();
        assert_eq!(found, [("aten.add.Tensor", "Zoo/one", ADD), ("aten._to_copy.default", "Zoo/two", CAST)]);
    }
}

#[test]
fn a_benchmark_keeps_its_seeds_scales_presets_and_metrics() {
    let cases = cases(&bench());
    let (x, benchmark) = (cases[0].tensors()[0], cases[0].benchmark.as_ref().unwrap());
    assert_eq!((x.seed, x.scale, x.sizes()), (Some(5), 0.25, &[1, 2, 6, 6][..]));
    assert_eq!(
        (benchmark.preset.as_deref(), benchmark.flops, benchmark.bytes),
        (Some("small"), Some(5184.0), Some(864.0))
    );
    assert_eq!((cases[0].tensors().len(), cases[1].tensors().len()), (2, 3));
    assert_eq!(cases[1].kwargs[0].1.int(), Some(2));
}

#[test]
fn a_case_has_its_own_knobs_and_the_files() {
    let knobs = |case: Case| case.benchmark.map(|b| (b.workgroup_sizes, b.other_knobs.join(" "))).unwrap();
    let found: Vec<_> = cases(&bench()).into_iter().map(knobs).collect();
    assert_eq!(found, [(vec![64, 128], "ANY".into()), (vec![256], "TILE ANY".into())]);
}

#[test]
fn saving_a_file_another_way_changes_nothing() {
    let ways: [fn(&str) -> String; 8] = [
        |text| format!("```json\n{text}```\n"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\n\n"),
        |text| text.replace('\n', " \u{a0}\n\t "),
        |text| format!("My workload (second try)\n\n{}", text.trim_end()),
        |text| text.lines().map(|line| format!("| {line} |\n|---|\n")).collect(),
    ];
    let one_graph = graphs().split("\"\"\"").nth(1).unwrap().to_string();
    for text in all_formats().into_iter().chain([one_graph.clone()]) {
        assert_eq!(cases(&text).len(), if text == one_graph { 1 } else { 2 });
        for save in ways {
            assert_eq!(described(&rows("", &save(&text))), described(&rows("", &text)), "{}", save(&text));
        }
    }
}

#[test]
fn a_cut_anywhere_in_the_last_row_is_reported_and_spares_the_first() {
    for text in all_formats() {
        let last_row =
            ["Operator: aten._to", "aten._to", "\"name\": \"grouped", "\"misspelt"].iter().find_map(|s| text.find(s));
        for end in last_row.unwrap() + 1..text.rfind([')', '}']).unwrap() {
            let rows = rows("", &text[..end]);
            let last = rows.last().unwrap();
            assert!(rows[0].case.is_ok() && last.case.is_err(), "{}", &text[..end]);
            assert!(rows[0].line < last.line && last.line <= text[..end].lines().count(), "{}", &text[..end]);
        }
    }
}

#[test]
fn a_bad_row_in_the_middle_has_its_line() {
    let cut = format!("aten.mm.default\nZoo/cut\n{}f16)), {{}})\n", viewer("\n", "\n"));
    assert_eq!(problems(&cut).iter().map(|(line, _)| *line).collect::<Vec<_>>(), [1, 9]);
    assert_eq!(problems(&trace().replace("cnt: 3", "cnt: x")), [(2, "cannot read `x` as a count".into())]);
    assert_eq!(
        problems(&bench().replace("args.taps", "args.tops")),
        [(4, "in a metric: `args.tops` has no value".into())]
    );
    let broken = problems(&bench().replace("\"small\"", "small"));
    let cause = "the row is cut off or malformed: expected value on line 6; reading goes on at line 21";
    assert_eq!(broken, [(4, cause.into())]);
}

#[test]
fn a_cut_anywhere_in_the_first_benchmark_or_graph_spares_the_second() {
    for (text, first, second) in
        [(bench(), "\"name\": \"plain", "\n    {\n      \"name\": \"gro"), (graphs(), "\"bias-relu", "(\"misspelt")]
    {
        let (start, next) = (text.find(first).unwrap(), text.find(second).unwrap());
        for end in start..text[..next].rfind([')', '}']).unwrap() {
            let cut = format!("{}\n{}", &text[..end], &text[next..]);
            let rows = rows("", &cut);
            assert!(rows.len() == 2 && rows[0].case.is_err(), "{cut}");
            assert_eq!(described(&rows)[1], described(&self::rows("", &text))[1], "{cut}");
        }
    }
}

#[test]
fn the_calls_below_a_cut_operator_do_not_go_to_the_one_before() {
    let lines: Vec<_> = problems(&trace().replace("Operator: aten._to_copy.default", "Oper"))
        .into_iter()
        .map(|(line, _)| line)
        .collect();
    assert_eq!(lines, [3, 4]);
}

#[test]
fn the_case_of_a_benchmarks_keys_changes_nothing() {
    let keys = ["cases", "name", "attrs", "inputs", "shape", "metrics", "tunableSpace"];
    let shouted =
        keys.iter().fold(bench(), |text, key| text.replace(&format!("{key:?}"), &format!("{key:?}").to_uppercase()));
    assert_eq!(described(&rows("", &shouted)), described(&rows("", &bench())));
}

#[test]
fn metrics_follow_the_rules_of_arithmetic() {
    let scope = Scope { variable: &|name| (name == "n").then_some(6.0), shape: &|_| Some(&[2, 3, 5]) };
    assert_eq!(scope.evaluate("20 - 2 - args.n / 3 * 2"), Ok(14.0));
    assert_eq!(scope.evaluate("(1+1e+1) * dim(shapes.x, -1) - -numel(shapes.x)"), Ok(85.0));
    for bad in ["1 / 0", "dim(shapes.x, 3)", "dim(shapes.x, 0.5)", "2 2", &"(".repeat(99_999), &"-".repeat(99_999)] {
        assert!(scope.evaluate(bad).is_err(), "{bad}");
    }
}

#[test]
fn damaged_files_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<char> = "()[]{},:'\"|\n-.e9Té\u{a0}".chars().collect();
    let mut refused = 0;
    for text in all_formats() {
        for _ in 0..150 {
            let mut chars: Vec<char> = text.chars().collect();
            for _ in 0..3 {
                chars[random.usize(..text.len())] = noise[random.usize(..noise.len())];
            }
            let rows = super::rows("", String::from_iter(chars).into());
            refused += rows.map_or(1, |rows| rows.iter().filter(|row| row.case.is_err()).count());
        }
    }
    assert!(refused > 1000, "{refused}");
}

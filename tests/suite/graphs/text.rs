//! Graphs from text, and what is said of wrong ones.

mod writer;

use super::{floats, own_device};
use crate::support::assert_fails;
use tilewright::{
    DType, ErrorKind, Tensor, TensorSpec,
    ops::graph::{Graph, InputKind},
};

const SCALED_SUMS: &str = "graph(%x.1 : Float(2, 2, strides=[1, 2], requires_grad=0, device=cuda:0),
      %scale : float):
  %none : NoneType = prim::Constant()
  %half : int = prim::Constant[value=5]() # model.py:3:8
  %no : bool = prim::Constant[value=0]()
  %last : int = prim::Constant[value=-1]()
  %dims : int[] = prim::ListConstruct(%last)
  %y : Tensor = aten::mul(%x.1, %scale), scope: __module.block
  %sums : Half(*) = aten::sum(%y, %dims, %no, %half)
  %all : Tensor = aten::sum(%y, %none)
  %rows : Tensor[] = aten::unbind(%y, %last)
  %a : Tensor, %b : Tensor = prim::ListUnpack(%rows)
  %out : (Half(*), Tensor, Tensor) = prim::TupleConstruct(%sums, %all, %b)
  return (%out)
";

#[test]
fn a_graph_is_read_with_its_inputs_and_the_overloads_that_it_means() {
    let (graph, device) = (Graph::parse(SCALED_SUMS).unwrap(), own_device());
    let kinds: Vec<_> = graph.inputs().iter().map(|input| input.kind.clone()).collect();
    assert_eq!(
        kinds,
        [InputKind::Tensor(Some(TensorSpec::strided(DType::F32, &[2, 2], &[1, 2], 0))), InputKind::Float]
    );

    let x = Tensor::from_slice(&device, &[1.0_f32, 2.0, 3.0, 4.0], &[2, 2]).unwrap();
    let compiled = graph.compile(&device);
    let outputs = compiled.run(&[(&x).into(), 2.0.into()]).unwrap();
    assert_eq!(outputs.iter().map(floats).collect::<Vec<_>>(), [vec![6.0, 14.0], vec![20.0], vec![4.0, 8.0]]);

    assert_fails(compiled.run(&[(&x).into()]), ErrorKind::InvalidArgument, "takes 2 inputs, but got 1");
    assert_fails(compiled.run(&[(&x).into(), 2.into()]), ErrorKind::InvalidArgument, "`%scale`: must be a float");
    let row = x.view(&[4]).unwrap();
    assert_fails(compiled.run(&[row.into(), 2.0.into()]), ErrorKind::InvalidArgument, "does not give 2 results");
}

#[test]
fn an_error_names_its_line_and_column() {
    for (right, wrong, expected) in [
        ("aten::mul", "aten::mull", "line 8, column 17: aten::mull: there is no such operator"),
        ("(%y, %none)", "(%z, %none)", "line 10, column 29: `%z` is not defined"),
        ("%all : T", "%y : T", "line 10, column 3: `%y` is defined twice"),
        ("value=-1", "value=1.5", "line 6, column 38: expected an integer"),
        ("strides=[1, 2]", "strides=[1]", "line 1, column 20: a tensor has 2 sizes but 1 strides"),
        ("Float(2", "QInt8(2", "line 1, column 7: an input must be"),
        ("  return (%out)\n", "", "line 13, column 75: expected a statement or `return`, but the text ends"),
        ("(%last)", &format!("({})", "%last,".repeat(2000)), "limit of 1024 items"),
    ] {
        let error = Graph::parse(&SCALED_SUMS.replace(right, wrong)).unwrap_err().to_string();
        assert!(error.contains(expected), "`{error}` does not say `{expected}`");
    }
}

#[test]
fn a_text_that_is_cut_or_has_a_hole_never_panics() {
    for end in 0..SCALED_SUMS.trim_end().len() {
        assert!(Graph::parse(&SCALED_SUMS[..end]).is_err());
        for hole in [1, 12] {
            let holed = format!("{}é{}", &SCALED_SUMS[..end], SCALED_SUMS.get(end + hole..).unwrap_or_default());
            assert!(Graph::parse(&holed).err().is_none_or(|error| error.line <= 15));
        }
    }
    assert!(
        Graph::parse("graph():\n  %a : int = prim::Constant[value=1]()\n  = prim::Constant()\n  return (%a)").is_err()
    );
}

#[test]
fn a_bad_graph_in_a_list_does_not_spoil_the_others() {
    let text = format!("# [(\ngraphs = [('good', \"\"\"{SCALED_SUMS}\"\"\"), (\"bad\", '''graph(%x):'''),\n]");
    let list = Graph::parse_list(&text).unwrap();
    assert_eq!(list.iter().map(|entry| (&*entry.name, entry.line)).collect::<Vec<_>>(), [("good", 2), ("bad", 16)]);
    assert_eq!(list[0].graph.as_ref().unwrap().call_count(), 5);
    assert_eq!(list[1].graph.as_ref().unwrap_err().to_string(), "line 16, column 26: expected `:` at `):`");
    let cut = Graph::parse_list(&text[..200]).unwrap().remove(0);
    assert_eq!(
        (&*cut.name, &*cut.graph.unwrap_err().to_string()),
        ("good", "line 2, column 20: this string has no end")
    );
}

#[test]
fn a_graph_that_runs_into_the_next_is_blamed_on_its_own_line() {
    for next in [SCALED_SUMS, "", "\n\n", "misspelt"] {
        let list = Graph::parse_list(&format!("[('cut', '''graph(%x\n('next', '''{next}''')]")).unwrap();
        assert_eq!(list.iter().map(|entry| (&*entry.name, entry.line)).collect::<Vec<_>>(), [("cut", 1), ("next", 2)]);
        let error = list[0].graph.as_ref().unwrap_err().to_string();
        assert_eq!(error, "line 1, column 2: this graph is cut off: the next one starts before it ends");
    }
}

#[test]
fn a_text_past_a_limit_is_refused() {
    let graph = |body: String| Graph::parse(&format!("graph(%x : Tensor):\n{body}\nreturn (%x)")).unwrap_err().cause;
    let calls = (0..10_001).map(|n| format!("%{n} : Tensor = aten::relu(%x)\n")).collect();
    let list = format!("%l : Tensor[] = prim::ListConstruct({})\n", "%x,".repeat(1024));
    assert!(graph(calls).contains("limit of 10000 calls"));
    assert!(graph(" ".repeat(4 << 20)).contains("limit of 4 MiB"));
    assert!(graph(list + "%y : Tensor = aten::cat(%l, %l, %l, %l, %l)").contains("limit of 4096 arguments"));
    let error = Graph::parse_list(&format!("[{}]", "('g', ''' '''),".repeat(1025))).unwrap_err();
    assert!(error.cause.contains("limit of 1024 graphs"));
}

#[test]
fn a_written_graph_is_read_back() {
    for seed in 0..300 {
        let (built, text) = writer::random_graph(seed);
        let read = Graph::parse(&text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(format!("{read:?}"), format!("{built:?}"), "{text}");
        let list = Graph::parse_list(&format!("[('first', '''{text}'''), ('second', '''{text}''')]")).unwrap();
        assert_eq!(list[1].line, text.replace("\r\n", "\n").split(['\n', '\r']).count());
        assert_eq!(format!("{:?}", list[1].graph.as_ref().unwrap()), format!("{built:?}"), "{text}");
    }
}

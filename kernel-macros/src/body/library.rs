//! The parts of the standard library that have a stand-in which builds GPU code. Whatever is missing here is still
//! right or refused: see `loans.rs`.

use super::places::bare;
use std::collections::HashSet;
use syn::{visit::Visit, *};

/// Methods of slices that the runtime's `ArrayMethods` replaces, by whether they change the slice.
const READS_ARRAY: &[&str] = &["to_vec", "contains", "get", "windows", "chunks", "chunks_exact", "split_at"];
#[rustfmt::skip]
const CHANGES_ARRAY: &[&str] = &[
    "reverse", "fill", "fill_with", "copy_from_slice", "clone_from_slice", "swap", "swap_with_slice", "rotate_left",
    "rotate_right", "sort", "sort_unstable", "chunks_mut", "split_at_mut",
];
/// Methods of iterators that take a scalar or a condition, or compute with their items.
#[rustfmt::skip]
const OF_ITEMS: &[&str] = &[
    "filter", "filter_map", "take_while", "skip_while", "map_while", "scan", "skip", "take", "nth", "any", "all",
    "position", "find", "find_map", "min", "max", "min_by_key", "max_by_key", "sum", "product",
];
/// Those that Rust's iterators do right, and ranges lack.
#[rustfmt::skip]
const OF_RANGES: &[&str] = &[
    "map", "zip", "enumerate", "fold", "reduce", "for_each", "count", "last", "collect", "chain", "flat_map", "into_iter",
];
const MAKES_ITERATOR: &[&str] =
    &["iter", "iter_mut", "rev", "step_by", "copied", "cloned", "cycle", "flatten", "windows", "chunks"];

pub fn is_one_of(name: &Ident, names: &[&str]) -> bool {
    names.iter().any(|known| name == known)
}

/// Whether this may be a method of `ArrayMethods`, and if so whether it changes the array.
pub fn changes_array(method: &Ident) -> Option<bool> {
    let changes = is_one_of(method, CHANGES_ARRAY);
    (changes || is_one_of(method, READS_ARRAY)).then_some(changes)
}

/// Whether an expression is spelled like an iterator or a range.
pub fn is_iterator(expression: &Expr) -> bool {
    match bare(expression) {
        Expr::Range(_) => true,
        Expr::MethodCall(call) if is_one_of(&call.method, &["iter", "iter_mut", "into_iter"]) => true,
        Expr::MethodCall(call) => {
            [MAKES_ITERATOR, OF_ITEMS, OF_RANGES].iter().any(|names| is_one_of(&call.method, names))
                && is_iterator(&call.receiver)
                && !is_one_of(&call.method, &["min", "max", "sum", "product", "find", "position", "fold", "collect"])
        }
        _ => false,
    }
}

fn makes_items(expression: &Expr) -> bool {
    match bare(expression) {
        Expr::MethodCall(call) => {
            conversion(call).is_some_and(|how| how != "range_items") || makes_items(&call.receiver)
        }
        other => matches!(other, Expr::Range(_)),
    }
}

/// The method of `Probe` that turns the receiver into the runtime's `Items`, if it is an iterator.
pub fn conversion(call: &ExprMethodCall) -> Option<&'static str> {
    let name = &call.method;
    match call.args.len() {
        1.. if name == "min" || name == "max" => None,
        _ if is_one_of(name, OF_ITEMS) => Some("items"),
        _ if name == "step_by" => Some("plain_items"),
        1 if (name == "zip" || name == "chain") && makes_items(&call.args[0]) => Some("items"),
        1 if name == "flat_map"
            && matches!(bare(&call.args[0]), Expr::Closure(closure) if makes_items(&closure.body)) =>
        {
            Some("items")
        }
        _ => is_one_of(name, OF_RANGES).then_some("range_items"),
    }
}

/// The locals that a function assigns to or swaps as a whole. A view among them may change at run time.
#[derive(Default)]
pub struct Swapped(pub HashSet<Ident>);

impl Swapped {
    fn add(&mut self, place: &Expr) {
        match bare(place) {
            Expr::Path(path) => self.0.extend(path.path.get_ident().cloned()),
            Expr::Field(ExprField { base, .. }) | Expr::Reference(ExprReference { expr: base, .. }) => self.add(base),
            Expr::Tuple(tuple) => tuple.elems.iter().for_each(|place| self.add(place)),
            _ => {}
        }
    }
}

impl Visit<'_> for Swapped {
    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Assign(assignment) => self.add(&assignment.left),
            Expr::MethodCall(call) if changes_array(&call.method) == Some(true) => self.add(&call.receiver),
            Expr::Call(ExprCall { func, args, .. }) => {
                if matches!(&**func, Expr::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == "swap"))
                {
                    args.iter().for_each(|place| self.add(place));
                }
            }
            _ => {}
        }
        visit::visit_expr(self, expression);
    }
}

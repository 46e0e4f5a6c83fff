//! The parts of the standard library that have a stand-in which builds GPU code. Whatever is missing here is still
//! right or refused: see `loans.rs`.

use super::places::{bare, is_slicing};
use crate::{paths::mentions, types::is_primitive};
use quote::ToTokens;
use std::collections::HashSet;
use syn::{visit::Visit, *};

/// Methods of slices that the runtime's `ArrayMethods` replaces, by whether they change the slice.
const READS_ARRAY: &[&str] =
    &["to_vec", "contains", "get", "is_sorted", "windows", "chunks", "chunks_exact", "split_at"];
#[rustfmt::skip]
const CHANGES_ARRAY: &[&str] = &[
    "reverse", "fill", "fill_with", "copy_from_slice", "clone_from_slice", "swap", "swap_with_slice", "rotate_left",
    "rotate_right", "sort", "sort_by", "sort_by_key", "sort_unstable", "sort_unstable_by", "sort_unstable_by_key",
];
const SPLITS_ARRAY: &[&str] = &["chunks_mut", "chunks_exact_mut", "split_at_mut"];
/// The functions that the runtime has under the same path.
const REPLACED: &[(&str, &[&str])] =
    &[("mem", &["swap", "replace", "take"]), ("iter", &["from_fn", "successors"]), ("cmp", &["min", "max"])];
/// Functions that would describe the handles of values, and not the values.
const REFLECTS_VALUE: &[&str] = &["size_of_val", "align_of_val", "type_name_of_val", "discriminant", "addr_eq"];
const REFLECTS_TYPE: &[&str] = &["size_of", "align_of", "type_name"];

pub fn is_one_of(name: &Ident, names: &[&str]) -> bool {
    names.iter().any(|known| name == known)
}

/// Whether this may be a method of `ArrayMethods`, and if so whether it changes the array.
pub fn changes_array(method: &Ident) -> Option<bool> {
    let changes = is_one_of(method, CHANGES_ARRAY) || is_one_of(method, SPLITS_ARRAY);
    (changes || is_one_of(method, READS_ARRAY)).then_some(changes)
}

/// Whether all that a pattern can bind of this, or of its items, is spelled like a mutable slice.
pub fn gives_slices(expression: &Expr) -> bool {
    match bare(expression) {
        Expr::MethodCall(call) => is_one_of(&call.method, SPLITS_ARRAY),
        Expr::Reference(ExprReference { mutability: Some(_), expr, .. }) => {
            matches!(bare(expr), Expr::Index(index) if is_slicing(index))
        }
        _ => false,
    }
}

pub fn is_replaced(module: &Ident, name: &Ident) -> bool {
    REPLACED.iter().any(|(known, names)| module == known && is_one_of(name, names))
}

/// Adds the replaced functions that a `use` brings in, each after its module.
pub fn imports(tree: &UseTree, module: Option<&Ident>, found: &mut Vec<[Ident; 2]>) {
    match (tree, module) {
        (UseTree::Path(path), _) => imports(&path.tree, Some(&path.ident), found),
        (UseTree::Group(group), _) => group.items.iter().for_each(|tree| imports(tree, module, found)),
        (UseTree::Name(UseName { ident }), Some(module)) if is_replaced(module, ident) => {
            found.push([module.clone(), ident.clone()]);
        }
        _ => {}
    }
}

/// Whether a function would give the layout or the address of handles. The layout of a plain scalar type is its own.
pub fn reflects(function: &Path) -> bool {
    let is_other_type = |name: &Ident| !is_primitive(name) && !is_one_of(name, &["f16", "bf16"]);
    let mut segments = function.segments.iter().rev();
    let (Some(last), module) = (segments.next(), segments.next().map(|module| &module.ident)) else { return false };
    match module {
        Some(module) if !is_one_of(module, &["mem", "any", "ptr"]) => false,
        Some(module) if module == "ptr" && last.ident == "eq" => true,
        None if last.ident == "discriminant" => false,
        _ if is_one_of(&last.ident, REFLECTS_TYPE) => mentions(last.arguments.to_token_stream(), &is_other_type),
        _ => is_one_of(&last.ident, REFLECTS_VALUE),
    }
}

/// Whether this is a variant of `std::cmp::Ordering`.
pub fn is_ordering(expression: &Expr) -> bool {
    let Expr::Path(ExprPath { path, .. }) = bare(expression) else { return false };
    matches!(Vec::from_iter(&path.segments)[..], [.., ty, variant]
        if ty.ident == "Ordering" && is_one_of(&variant.ident, &["Less", "Equal", "Greater"]))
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

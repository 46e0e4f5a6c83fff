//! A pattern as a condition, and as the names that it binds once that holds.

use super::Rewriter;
use crate::{
    paths::{hidden, is_capitalised, is_constant, support},
    types::is_primitive,
};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{spanned::Spanned, visit::Visit, *};

/// What a pattern looks for.
#[derive(Default)]
pub struct Tests {
    pub scalar: bool,
    pub option: bool,
    /// A variant with no fields, which may be that of a `#[device]` enum, or a constant.
    pub path: bool,
    /// A variant that only a plain enum can have, a struct, or text.
    pub plain: bool,
}

impl Tests {
    pub fn of<'a>(patterns: impl IntoIterator<Item = &'a Pat>) -> Self {
        let mut tests = Self::default();
        patterns.into_iter().for_each(|pattern| tests.visit_pat(pattern));
        tests
    }

    pub fn may_be_at_run_time(&self) -> bool {
        self.scalar || self.option || (self.path && !self.plain)
    }

    pub fn is_empty(&self) -> bool {
        !(self.scalar || self.option || self.path || self.plain)
    }
}

impl Visit<'_> for Tests {
    fn visit_pat(&mut self, pattern: &Pat) {
        match pattern {
            Pat::Lit(literal) if matches!(literal.lit, Lit::Str(_)) => self.plain = true,
            Pat::Lit(_) | Pat::Range(_) => self.scalar = true,
            Pat::Ident(name) if name.ident == "None" => self.option = true,
            Pat::Ident(name) if is_constant(&name.ident) => self.scalar = true,
            Pat::Ident(name) if is_capitalised(&name.ident) => self.plain = true,
            Pat::Path(path) if is_primitive(&path.path.segments[0].ident) => self.scalar = true,
            Pat::Path(_) => self.path = true,
            Pat::TupleStruct(variant) if variant.path.is_ident("Some") => self.option = true,
            Pat::TupleStruct(_) | Pat::Struct(_) => self.plain = true,
            _ => {}
        }
        visit::visit_pat(self, pattern);
    }
}

fn contents_of_some(pattern: &Pat) -> Option<&Pat> {
    match pattern {
        Pat::TupleStruct(variant) if variant.path.is_ident("Some") => variant.elems.first(),
        _ => None,
    }
}

/// The parts of a pattern that has tests of GPU values in it, each with the part of the subject that it stands for.
fn parts<'a>(pattern: &'a Pat, whole: &TokenStream) -> Option<Vec<(&'a Pat, TokenStream)>> {
    let tests = Tests::of([pattern]);
    // What follows a `..` has no position that the macro can know.
    let leading = |elems: &'a punctuated::Punctuated<Pat, Token![,]>| {
        let count = elems.len() - usize::from(matches!(elems.last(), Some(Pat::Rest(_))));
        let leading = elems.iter().take(count);
        leading.clone().all(|elem| !matches!(elem, Pat::Rest(_))).then(|| leading.zip((0..).map(Index::from)))
    };
    let is_struct = |path: &Path| path.segments.len() == 1 && !path.is_ident("Some");
    Some(match pattern {
        _ if !(tests.scalar || tests.option || tests.path) => return None,
        Pat::Paren(inner) => vec![(&*inner.pat, whole.clone())],
        Pat::Tuple(PatTuple { elems, .. }) => leading(elems)?.map(|(elem, at)| (elem, quote!(#whole.#at))).collect(),
        Pat::Slice(PatSlice { elems, .. }) => leading(elems)?.map(|(elem, at)| (elem, quote!(#whole[#at]))).collect(),
        Pat::TupleStruct(PatTupleStruct { path, elems, .. }) if is_struct(path) && tests.scalar => {
            leading(elems)?.map(|(elem, at)| (elem, quote!(#whole.#at))).collect()
        }
        Pat::Struct(PatStruct { path, fields, .. }) if is_struct(path) && tests.scalar => {
            fields.iter().map(|FieldPat { member, pat, .. }| (&**pat, quote!(#whole.#member))).collect()
        }
        _ => return None,
    })
}

/// Rust's own patterns, each with the part of the subject that it is known to match.
pub type Captures = Vec<(Pat, TokenStream)>;

impl Rewriter<'_> {
    /// The condition under which `part`, which is a place, matches.
    pub(super) fn test(&mut self, pattern: &Pat, part: &TokenStream) -> TokenStream {
        let (span, support) = (pattern.span(), support(pattern.span()));
        let always = quote!(#support::literal([true]));
        let scalar = quote_spanned!(span=> #support::Probe(&#part).operand());
        let equals = |value| quote_spanned!(span=> #support::Probe(&#scalar).equals([&#value]));
        if let Some(parts) = parts(pattern, part) {
            let tests = parts.iter().map(|(inner, part)| self.test(inner, part));
            return quote!((#always #(& #tests)*));
        }
        if let Some(inner) = contents_of_some(pattern) {
            let contents = hidden("_contents");
            let test = self.test(inner, &quote!((*#contents)));
            return quote_spanned!(span=> #part.is_some_that(|#contents| #test));
        }
        match pattern {
            _ if Tests::of([pattern]).is_empty() && !matches!(pattern, Pat::Slice(_)) => always,
            Pat::Reference(inner) => self.test(&inner.pat, part),
            Pat::Lit(literal) if !matches!(literal.lit, Lit::Str(_)) => equals(self.literal(&literal.lit, None)),
            Pat::Ident(name) if name.ident == "None" => quote_spanned!(span=> (!#part.is_some_that(|_| #always))),
            Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => self.test(inner, part),
            Pat::Ident(name) if is_constant(&name.ident) => {
                quote_spanned!(span=> #support::Probe(&#name).matched_by(&#part))
            }
            Pat::Path(path) => quote_spanned!(span=> #support::Probe(&#path).matched_by(&#part)),
            Pat::Range(PatRange { start, limits, end, .. }) => {
                let below = if matches!(limits, RangeLimits::Closed(_)) { quote!(less_or_equal) } else { quote!(less) };
                let [start, end] = [start, end].map(|bound| bound.as_ref().map(|bound| self.value(bound)).into_iter());
                let compare = quote!(#support::compare);
                quote!((#always #(& #compare::less_or_equal([#start, #scalar]))* #(& #compare::#below([#scalar, #end]))*))
            }
            Pat::Or(PatOr { cases, .. }) => {
                let tests = cases.iter().map(|case| self.test(case, part));
                quote!((#(#tests)|*))
            }
            plain => quote_spanned! {span=> #support::literal([{
                #[allow(unused_variables, unused_mut, unreachable_patterns, clippy::match_like_matches_macro)]
                match &#part { #plain => true, _ => false }
            }])},
        }
    }

    pub(super) fn capture(&mut self, pattern: &Pat, part: &TokenStream, captures: &mut Captures) {
        if super::statements::names_in(&mut pattern.clone()).is_empty() {
            return;
        }
        if let Some(parts) = parts(pattern, part) {
            return parts.iter().for_each(|(inner, part)| self.capture(inner, part, captures));
        }
        let span = pattern.span();
        match (pattern, contents_of_some(pattern)) {
            (_, Some(Pat::Ident(name @ PatIdent { by_ref: Some(_), mutability, .. }))) => {
                let name = Pat::Ident(PatIdent { by_ref: None, mutability: None, ..name.clone() });
                captures.push((name, quote_spanned!(span=> (&#mutability #part).opened())));
            }
            (_, Some(inner)) => self.capture(inner, &quote_spanned!(span=> #part.opened()), captures),
            (Pat::Ident(name @ PatIdent { subpat: Some((_, inner)), .. }), _) => {
                captures.push((Pat::Ident(PatIdent { subpat: None, ..name.clone() }), part.clone()));
                self.capture(inner, part, captures);
            }
            (Pat::Or(_), _) if Tests::of([pattern]).may_be_at_run_time() => {
                self.errors.add(pattern, "alternatives inside a pattern cannot bind names: write an arm for each");
            }
            _ => captures.push((pattern.clone(), part.clone())),
        }
    }
}

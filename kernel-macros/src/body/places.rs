//! Expressions that name a place: to borrow, to call a method on, to index or to assign to.

use super::{Binding, Rewriter, expressions::assigning_method, loans::lent};
use crate::paths::{is_constant, support};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{spanned::Spanned, *};

/// Looks through parentheses, and the invisible ones of `macro_rules!`.
pub fn bare(expression: &Expr) -> &Expr {
    match expression {
        Expr::Paren(ExprParen { expr, .. }) | Expr::Group(ExprGroup { expr, .. }) => bare(expr),
        other => other,
    }
}

pub fn is_place(expression: &Expr) -> bool {
    matches!(
        bare(expression),
        Expr::Path(_) | Expr::Field(_) | Expr::Index(_) | Expr::Unary(ExprUnary { op: UnOp::Deref(_), .. })
    )
}

/// Whether this is `base[start..end]`.
pub fn is_slicing(index: &ExprIndex) -> bool {
    matches!(bare(&index.index), Expr::Range(_))
}

impl Rewriter<'_> {
    /// The place itself, with no snapshot taken. An element is a stand-in that can be read.
    pub(super) fn place(&mut self, expression: &Expr) -> TokenStream {
        self.place_with(expression, |this, index| {
            let (support, element) = (support(index.span()), this.element(index));
            quote_spanned!(index.span()=> (*#support::Probe(#element).stand_in()))
        })
    }

    /// The very place, for borrowing. Indices must be known when the kernel is specialised.
    fn exact_place(&mut self, expression: &Expr) -> TokenStream {
        self.place_with(expression, |this, ExprIndex { expr, index, .. }| {
            let (base, index) = (this.exact_place(expr), this.value(index));
            quote_spanned!(expr.span()=> #base[#index])
        })
    }

    fn place_with(&mut self, expression: &Expr, element: fn(&mut Self, &ExprIndex) -> TokenStream) -> TokenStream {
        match bare(expression) {
            Expr::Path(path) => {
                self.lookup(path);
                path.to_token_stream()
            }
            Expr::Field(ExprField { base, dot_token, member, .. }) => {
                let base = self.place_with(base, element);
                quote!(#base #dot_token #member)
            }
            Expr::Unary(ExprUnary { op: op @ UnOp::Deref(_), expr, .. }) => {
                let pointer = self.place_with(expr, element);
                quote_spanned!(expression.span()=> (#op #pointer))
            }
            Expr::Index(ExprIndex { expr, index, .. })
                if let Expr::Range(ExprRange { start, limits, end, .. }) = bare(index) =>
            {
                let base = self.exact_place(expr);
                let [start, end] = [start, end].map(|bound| bound.as_ref().map(|bound| self.value(bound)).into_iter());
                let constant = {
                    let support = support(index.span());
                    quote!(#support::Val::<usize>::constant)
                };
                quote_spanned!(expression.span()=> #base[#(#constant(#start))* #limits #(#constant(#end))*])
            }
            Expr::Index(index) => element(self, index),
            other => {
                let value = self.value(other);
                quote_spanned!(expression.span()=> (#value))
            }
        }
    }

    fn element(&mut self, ExprIndex { expr, index, bracket_token, .. }: &ExprIndex) -> TokenStream {
        let base = match bare(expr) {
            Expr::Index(outer) if !is_slicing(outer) => {
                let (support, element) = (support(outer.span()), self.element(outer));
                quote_spanned!(outer.span()=> (*#support::Probe(#element).indexed()))
            }
            other => self.place(other),
        };
        let index = self.position(index);
        quote_spanned!(bracket_token.span.join()=> #base.element_at(#index))
    }

    fn position(&mut self, index: &Expr) -> TokenStream {
        let (support, value) = (support(index.span()), self.value(index));
        quote_spanned!(index.span()=> #support::Index::position([#value]))
    }

    pub(super) fn read_element(&mut self, index: &ExprIndex) -> TokenStream {
        let (support, element) = (support(index.span()), self.element(index));
        let value = quote_spanned!(index.span()=> #support::Probe(#element).read_element());
        quote_spanned!(index.span()=> #support::Probe(#value).snapshot())
    }

    /// A method may want its receiver by reference, so only plain Rust data is looked at for scalars.
    pub(super) fn receiver(&mut self, expression: &Expr) -> TokenStream {
        let place = self.place(expression);
        if !self.is_comptime_place(expression) {
            return place;
        }
        let support = support(expression.span());
        quote_spanned!(expression.span()=> #support::Probe(&#place).lift_receiver())
    }

    fn is_comptime_place(&self, expression: &Expr) -> bool {
        match bare(expression) {
            Expr::Field(field) => self.is_comptime_place(&field.base),
            Expr::Path(ExprPath { path, .. }) => match self.locals.iter().rfind(|(local, _)| path.is_ident(local)) {
                Some((_, binding)) => *binding == Binding::Comptime,
                None => path.segments.last().is_some_and(|last| is_constant(&last.ident)),
            },
            _ => false,
        }
    }

    /// What a native pattern is matched against. Its bindings take their own snapshots.
    pub(super) fn scrutinee(&mut self, expression: &Expr) -> TokenStream {
        match bare(expression) {
            Expr::Index(index) if !is_slicing(index) => self.value(expression),
            _ => self.place(expression),
        }
    }

    pub(super) fn reference(
        &mut self,
        ExprReference { and_token, mutability, expr, .. }: &ExprReference,
        may_stand_in: bool,
    ) -> TokenStream {
        let support = support(expr.span());
        if let Expr::Index(element @ ExprIndex { expr: base, index, .. }) = bare(expr)
            && may_stand_in
            && !matches!(bare(index), Expr::Lit(_) | Expr::Range(_))
        {
            let element = match mutability {
                None => self.element(element),
                Some(_) => {
                    let (base, index) = (self.exact_place(base), self.position(index));
                    quote_spanned!(expr.span()=> #base.element_at_mut(#index))
                }
            };
            let stand_in = quote_spanned!(expr.span()=> #support::Probe(#element).stand_in());
            let stand_in = self.borrowed(expr, mutability.is_some(), stand_in);
            return quote_spanned!(expr.span()=> (#and_token #mutability *#stand_in));
        }
        let place = match bare(expr) {
            _ if is_place(expr) => self.exact_place(expr),
            other if mutability.is_some() && !matches!(other, Expr::Closure(_)) => {
                let value = self.value(other);
                quote_spanned!(expr.span()=> #support::loose(#value))
            }
            // Without parentheses round it, a temporary lives as long as Rust would let it.
            other => self.value(other),
        };
        let reference = quote_spanned!(expr.span()=> (#and_token #mutability #place));
        self.borrowed(expr, mutability.is_some(), reference)
    }

    fn borrowed(&mut self, expr: &Expr, is_mutable: bool, reference: TokenStream) -> TokenStream {
        let support = support(expr.span());
        if !is_mutable {
            return self.verified(expr, reference);
        }
        let mut loans = vec![];
        self.lend(expr, true, &mut loans);
        loans
            .iter()
            .fold(reference, |reference, loan| quote_spanned!(expr.span()=> #support::with(#loan.record(), #reference)))
    }

    /// The right side is computed first, as in Rust.
    pub(super) fn assignment(&mut self, left: &Expr, op: Option<&BinOp>, right: &Expr) -> TokenStream {
        // Views cannot be moved out and back, as `(a, b) = (b, a)` would.
        if let (Expr::Tuple(to), Expr::Tuple(from), None) = (bare(left), bare(right), op)
            && let [a @ Expr::Path(_), b @ Expr::Path(_)] = Vec::from_iter(&to.elems)[..]
            && from.elems.iter().eq([b, a])
        {
            return self.value(&parse_quote_spanned!(left.span()=> mem::swap(&mut #a, &mut #b)));
        }
        let (value, right) =
            (self.stand_in_for(right), if op.is_some() { self.operand(right) } else { self.value(right) });
        let assign = self.assign_from(left, op, &value);
        quote_spanned!(left.span()=> { let #value = #right; #assign })
    }

    fn assign_from(&mut self, left: &Expr, op: Option<&BinOp>, value: &Ident) -> TokenStream {
        let (span, support) = (left.span(), support(left.span()));
        let mut indices = TokenStream::new();
        let update = match (bare(left), op) {
            (Expr::Infer(_), None) => return quote!(let _ = #value;),
            (Expr::Tuple(ExprTuple { elems, .. }) | Expr::Array(ExprArray { elems, .. }), None) => {
                let parts: Vec<_> = elems.iter().map(|left| self.stand_in_for(left)).collect();
                let each: Vec<_> =
                    elems.iter().zip(&parts).map(|(left, part)| self.assign_from(left, None, part)).collect();
                let pattern =
                    if matches!(bare(left), Expr::Tuple(_)) { quote!((#(#parts,)*)) } else { quote!([#(#parts),*]) };
                return quote_spanned!(span=> let #pattern = #value; #(#each)*);
            }
            (Expr::Index(ExprIndex { expr, index, .. }), None) => {
                let at = self.stand_in_for(index);
                let update = self.update(
                    expr,
                    &mut indices,
                    &|base| quote_spanned!(span=> #base.set_element(#at, [#value], #support::Value::visit)),
                );
                let index = self.position(index);
                indices.extend(quote!(let #at = #index;));
                update
            }
            (_, None) => self.update(
                left,
                &mut indices,
                &|place| quote_spanned!(span=> #support::assign_to(&mut #place, [#value], #support::Value::visit)),
            ),
            (_, Some(op)) => self.update(left, &mut indices, &|place| quote_spanned!(span=> #place #op #value)),
        };
        let update = match op.filter(|_| !matches!(bare(left), Expr::Index(_))) {
            Some(op) => {
                let mut loans = vec![];
                self.lend(left, true, &mut loans);
                lent(loans, update, assigning_method(op).unwrap_or_default())
            }
            None => self.verified(left, update),
        };
        quote!(#indices #update;)
    }

    /// Applies `change` to a place. An element chosen at run time is changed through a closure, once for each
    /// candidate, so its index is computed beforehand, in `indices`.
    fn update(
        &mut self,
        place: &Expr,
        indices: &mut TokenStream,
        change: &dyn Fn(TokenStream) -> TokenStream,
    ) -> TokenStream {
        match bare(place) {
            Expr::Field(ExprField { base, member, .. }) => {
                self.update(base, indices, &|base| change(quote!(#base.#member)))
            }
            Expr::Index(ExprIndex { expr, index, .. }) => {
                let (at, element) = (self.stand_in_for(index), self.fresh("element"));
                let changed = change(quote!((*#element)));
                let update = self.update(
                    expr,
                    indices,
                    &|base| quote_spanned!(place.span()=> #base.update_element(#at, |#element| { #changed; })),
                );
                let index = self.position(index);
                indices.extend(quote!(let #at = #index;));
                update
            }
            other => change(self.exact_place(other)),
        }
    }
}

//! Calls of functions and methods.

use super::{Rewriter, expressions::lifted, loans::lent, places::bare};
use crate::{
    paths::{is_capitalised, support},
    types::is_primitive,
};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{spanned::Spanned, visit::Visit, *};

/// Functions that every dtype has through the `Scalar` trait. The others of `f32::` are looked up on its handle.
const SCALAR_FUNCTIONS: &[&str] = &["dtype", "zero", "one", "lowest", "highest"];
/// Methods of slices that the runtime's `ArrayMethods` replaces.
const ARRAY_METHODS: &[&str] = &["reverse", "fill", "copy_from_slice", "to_vec"];

fn is_one_of(name: &Ident, names: &[&str]) -> bool {
    names.iter().any(|known| name == known)
}

/// Looks for code that changes a place, or something that the place is part of.
struct Changes<'a> {
    place: &'a Expr,
    found: bool,
}

fn lies_in(place: &Expr, whole: &Expr) -> bool {
    match bare(place) {
        place if place == bare(whole) => true,
        Expr::Field(ExprField { base, .. }) | Expr::Index(ExprIndex { expr: base, .. }) => lies_in(base, whole),
        _ => false,
    }
}

impl Visit<'_> for Changes<'_> {
    fn visit_expr(&mut self, expression: &Expr) {
        self.found |= match expression {
            Expr::Reference(ExprReference { mutability: Some(_), expr: changed, .. })
            | Expr::Assign(ExprAssign { left: changed, .. }) => lies_in(self.place, changed),
            Expr::Binary(ExprBinary { left, op, .. }) => super::expressions::assigns(op) && lies_in(self.place, left),
            _ => false,
        };
        visit::visit_expr(self, expression);
    }
}

/// Whether the method surely takes its receiver by value, and a later change must not show in it.
fn copies_receiver(call: &ExprMethodCall) -> bool {
    let mut changes = Changes { place: &call.receiver, found: false };
    call.args.iter().for_each(|argument| changes.visit_expr(argument));
    changes.found || call.method == "into_iter"
}

impl Rewriter<'_> {
    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> TokenStream {
        let ExprMethodCall { receiver, method, turbofish, args, .. } = call;
        let receiver = if copies_receiver(call) { self.value(receiver) } else { self.receiver(receiver) };
        let (span, arguments) = (call.span(), self.values(args));
        let mut loans = vec![];
        match bare(&call.receiver) {
            Expr::Reference(_) | Expr::Struct(_) | Expr::Tuple(_) | Expr::Array(_) => {
                self.lend_argument(&call.receiver, &mut loans)
            }
            place => self.lend(place, true, &mut loans),
        }
        args.iter().for_each(|argument| self.lend_argument(argument, &mut loans));
        let value = quote_spanned!(span=> #receiver.#method #turbofish(#arguments));
        let value = lifted(lent(loans, value, &method.to_string()), method.span());
        if method == "clone" {
            return self.copied_from(&call.receiver, value);
        }
        if !is_one_of(method, ARRAY_METHODS) {
            return value;
        }
        let support = support(span);
        quote!(({ #[allow(unused_imports)] use #support::ArrayMethods as _; #value }))
    }

    pub(super) fn call(&mut self, call: &ExprCall) -> TokenStream {
        let (span, support, arguments) = (call.span(), support(call.span()), self.values(&call.args));
        let mut loans = vec![];
        self.lend(&call.func, true, &mut loans);
        call.args.iter().for_each(|argument| self.lend_argument(argument, &mut loans));
        let Expr::Path(function) = &*call.func else {
            let function = self.receiver(&call.func);
            return lifted(lent(loans, quote_spanned!(span=> (#function)(#arguments)), "closure"), span);
        };
        let is_local = self.lookup(function).is_some();
        let names: Vec<_> = function.path.segments.iter().map(|segment| &segment.ident).collect();
        let callee = match names[..] {
            [name] if !is_local && Some(name) == self.own_name.as_ref() => {
                return self.reject(function, "GPU code cannot call itself: write a loop");
            }
            [.., ty, _] if ty == "Vec" => {
                let message = "the GPU has no `Vec`: use an array or a `Vector`, or build it in `comptime! { }`";
                return self.reject(function, message);
            }
            [.., ty, _] if ty == "String" => {
                return self.reject(function, "the GPU has no `String`: use `println!` to see a value");
            }
            [ty, name] if is_primitive(ty) && !is_one_of(name, SCALAR_FUNCTIONS) => {
                return quote_spanned!(span=> #support::Val::<#ty>::#name(#arguments));
            }
            // These give what they were given or nothing, and may leave its type open.
            [.., name] if name == "Some" || name == "refuse" => return quote_spanned!(span=> #function(#arguments)),
            [.., name] if is_capitalised(name) || name == "default" => {
                let is_new = is_capitalised(name);
                let value = quote_spanned!(span=> #function(#arguments));
                return if is_new {
                    quote_spanned!(span=> #support::made(#value))
                } else {
                    quote_spanned!(span=> #support::noted(#value))
                };
            }
            _ => function.to_token_stream(),
        };
        let name = if is_local { "closure".into() } else { names[names.len() - 1].to_string() };
        lifted(lent(loans, quote_spanned!(span=> #callee(#arguments)), &name), span)
    }
}

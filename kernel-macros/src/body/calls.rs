//! Calls of functions and methods.

use super::{
    Rewriter,
    expressions::lifted,
    library::{changes_array, conversion, is_one_of},
    loans::lent,
    places::{bare, is_place, is_slicing},
};
use crate::{
    paths::{is_capitalised, support},
    types::is_primitive,
};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{punctuated::Punctuated, spanned::Spanned, visit::Visit, *};

/// Functions that every dtype has through the `Scalar` trait. The others of `f32::` are looked up on its handle.
const SCALAR_FUNCTIONS: &[&str] = &["dtype", "zero", "one", "lowest", "highest"];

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
    /// Whether this is a chain of methods on a local that is spelled like an iterator.
    pub(super) fn continues_iterator(&self, expression: &Expr) -> bool {
        match bare(expression) {
            Expr::MethodCall(call) => self.continues_iterator(&call.receiver),
            other => self.position_of(other).is_some_and(|position| self.iterators.contains(&position)),
        }
    }

    fn arguments(&mut self, arguments: &Punctuated<Expr, Token![,]>, is_fold: bool) -> TokenStream {
        let values = arguments.iter().map(|value| if is_fold { self.first_value(value) } else { self.argument(value) });
        quote!(#(#values,)*)
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> TokenStream {
        let (ExprMethodCall { method, turbofish, args, .. }, span, support) = (call, call.span(), support(call.span()));
        let mut receiver =
            if copies_receiver(call) { self.value(&call.receiver) } else { self.receiver(&call.receiver) };
        // The conversion moves its receiver, and a method of any other place may want to borrow it.
        if let Some(how) =
            conversion(call).filter(|_| !is_place(&call.receiver) || self.continues_iterator(&call.receiver))
        {
            let how = Ident::new(how, method.span());
            receiver = quote_spanned!(span=> #support::Probe(#receiver).#how());
        }
        let arguments = self.arguments(args, method == "fold" || method == "scan");
        let mut loans = vec![];
        match bare(&call.receiver) {
            Expr::Reference(_) | Expr::Struct(_) | Expr::Tuple(_) | Expr::Array(_) => {
                self.lend_argument(&call.receiver, &mut loans)
            }
            // These take a snapshot, or borrow for as long as their result lives.
            place if copies_receiver(call) || method == "iter" => self.lend_argument(place, &mut loans),
            place => self.lend(place, true, &mut loans),
        }
        args.iter().for_each(|argument| self.lend_argument(argument, &mut loans));
        let changes = changes_array(method)
            .filter(|_| is_place(&call.receiver) || matches!(bare(&call.receiver), Expr::Array(_)));
        // The methods of a slice itself take precedence over any trait's.
        let slice = match bare(&call.receiver) {
            Expr::Index(index) if is_slicing(index) => Some(receiver.clone()),
            other => self.position_of(other).filter(|at| self.slices.contains(at)).map(|_| quote!(*#receiver)),
        };
        let value = match (changes, slice) {
            (Some(changes), Some(slice)) => {
                let mutability = changes.then(|| quote!(mut));
                quote_spanned!(span=> #support::ArrayMethods::#method(&#mutability #slice, #arguments))
            }
            _ => quote_spanned!(span=> #receiver.#method #turbofish(#arguments)),
        };
        let value = lifted(lent(loans, value, &method.to_string()), method.span());
        match changes {
            Some(_) => quote!(({ #[allow(unused_imports)] use #support::ArrayMethods as _; #value })),
            None if is_one_of(method, &["copied", "cloned"]) => {
                quote_spanned!(span=> #support::Probe(#value).snapshots())
            }
            None if method == "clone" => self.copied_from(&call.receiver, value),
            None => value,
        }
    }

    pub(super) fn call(&mut self, call: &ExprCall) -> TokenStream {
        let (span, support, arguments) = (call.span(), support(call.span()), self.arguments(&call.args, false));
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
            [.., module, name] if module == "mem" && is_one_of(name, &["swap", "replace", "take"]) => {
                quote_spanned!(span=> #support::mem::#name)
            }
            [.., module, name] if module == "iter" && is_one_of(name, &["from_fn", "successors"]) => {
                quote_spanned!(span=> #support::iter::#name)
            }
            [name] if name == "Some" && call.args.len() == 1 => {
                return quote_spanned!(span=> #support::Probe(#arguments).some());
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
            [ty, name] if is_one_of(ty, &["f16", "bf16"]) && is_one_of(name, &["from_bits", "from_f32"]) => {
                return quote_spanned!(span=> #support::Val::<#ty>::#name(#arguments));
            }
            // These give what they were given or nothing, and may leave its type open.
            [.., name] if name == "refuse" => return quote_spanned!(span=> #function(#arguments)),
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

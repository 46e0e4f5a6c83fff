//! Calls of functions and methods.

use super::{
    Rewriter,
    expressions::{is_variant, lifted},
    library::{changes_array, is_one_of, is_ordering, is_replaced, reflects},
    loans::lent,
    places::{bare, is_place, is_slicing},
};
use crate::{
    paths::{is_capitalised, mentions, support},
    types::is_primitive,
};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{punctuated::Punctuated, spanned::Spanned, visit::Visit, *};

/// Functions that every dtype has through the `Scalar` trait. The others of `f32::` are looked up on its handle.
const SCALAR_FUNCTIONS: &[&str] = &["dtype", "zero", "one", "lowest", "highest"];
const NO_RESULT: &str = "a `Result` cannot be decided at run time: compare with the bounds, and cast with `as`";
const HALF_FUNCTIONS: &[&str] = &["from_bits", "from_f32", "from_le_bytes", "from_be_bytes"];

/// Whether `ty::name` is looked up on the handle of a scalar.
fn is_of_handle(ty: &Ident, name: &Ident) -> bool {
    (is_primitive(ty) && !is_one_of(name, SCALAR_FUNCTIONS))
        || (is_one_of(ty, &["f16", "bf16"]) && is_one_of(name, HALF_FUNCTIONS))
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
    fn arguments(&mut self, arguments: &Punctuated<Expr, Token![,]>, method: Option<&Ident>) -> TokenStream {
        let is_any = |names| method.is_some_and(|method| is_one_of(method, names));
        let values = arguments.iter().map(|value| match value {
            _ if is_any(&["fold", "scan"]) => self.first_value(value),
            _ if is_any(&["unwrap_or", "then"]) && is_ordering(value) => quote!(::std::convert::Into::into(#value)),
            _ => self.argument(value),
        });
        quote!(#(#values,)*)
    }

    /// `(start..end).contains(&value)`, which floats have too.
    fn range_test(&mut self, call: &ExprMethodCall) -> Option<TokenStream> {
        let (Expr::Range(range), Some(value)) = (bare(&call.receiver), call.args.first()) else { return None };
        let (Some(start), Some(end), true) = (&range.start, &range.end, call.method == "contains") else { return None };
        let (start, end, value, support) =
            (self.value(start), self.value(end), self.argument(value), support(call.span()));
        let is_closed = matches!(range.limits, RangeLimits::Closed(_));
        Some(quote_spanned!(call.span()=> #support::compare::within([#start, #end, *#value], #is_closed)))
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> TokenStream {
        if let Some(test) = self.range_test(call) {
            return test;
        }
        if call.method == "try_into" {
            return self.reject(&call.method, NO_RESULT);
        }
        let (ExprMethodCall { args, .. }, span, support) = (call, call.span(), support(call.span()));
        let takes_first = self.takes_first(call);
        let method = &if takes_first { Ident::new("first", call.method.span()) } else { call.method.clone() };
        let mut turbofish = call.turbofish.clone();
        if let Some(GenericArgument::Type(ty)) = turbofish.as_mut().and_then(|list| list.args.first_mut())
            && method == "collect"
        {
            self.rewrite_vec(ty, &call.receiver);
        }
        let mut receiver =
            if copies_receiver(call) { self.value(&call.receiver) } else { self.receiver(&call.receiver) };
        if let Some(how) = self.conversion(call).or(takes_first.then_some("items")) {
            let how = Ident::new(how, method.span());
            receiver = quote_spanned!(span=> #support::Probe(#receiver).#how());
        }
        let arguments = self.arguments(args, Some(method));
        self.check_iterator_method(call);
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
        let value = lent(loans, value, &method.to_string());
        // Only the use of the result says what its type is.
        if is_one_of(method, &["into", "collect", "unzip"]) && turbofish.is_none() {
            return quote_spanned!(span=> #support::noted(#value));
        }
        let value = lifted(value, method.span());
        match changes {
            Some(_) => quote!(({ #[allow(unused_imports)] use #support::ArrayMethods as _; #value })),
            None if is_one_of(method, &["copied", "cloned"]) => {
                quote_spanned!(span=> #support::Probe(#value).snapshots())
            }
            None if method == "clone" => self.copied_from(&call.receiver, value),
            None => value,
        }
    }

    /// Whether this is a pointer or a function, which only Rust's own `Some` can turn into the type that is wanted.
    fn may_coerce(&self, value: &Expr) -> bool {
        match bare(value) {
            Expr::Reference(ExprReference { expr, .. }) => !matches!(bare(expr), Expr::Lit(_)),
            Expr::Path(ExprPath { path, .. }) => {
                self.position_of(value).is_none()
                    && path.segments.last().is_some_and(|last| !is_capitalised(&last.ident))
            }
            Expr::Call(ExprCall { func, .. }) => {
                mentions(func.to_token_stream(), &|name| is_one_of(name, &["Box", "Rc"]))
            }
            other => matches!(other, Expr::Closure(_)),
        }
    }

    /// The function of the runtime that stands for one of the standard library.
    pub(super) fn stand_in_function(&self, function: &Path) -> Option<TokenStream> {
        let (span, support) = (function.span(), support(function.span()));
        match Vec::from_iter(function.segments.iter().map(|segment| &segment.ident))[..] {
            [ty, name] if is_of_handle(ty, name) => Some(quote_spanned!(span=> #support::Val::<#ty>::#name)),
            [.., module, name] => is_replaced(module, name).then(|| quote_spanned!(span=> #support::#module::#name)),
            [name] => {
                let [module, _] = self.imports.iter().rfind(|[_, imported]| imported == name)?;
                Some(quote_spanned!(span=> #support::#module::#name))
            }
            [] => None,
        }
    }

    pub(super) fn call(&mut self, call: &ExprCall) -> TokenStream {
        let (span, support, arguments) = (call.span(), support(call.span()), self.arguments(&call.args, None));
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
            _ if !is_local && reflects(&function.path) => {
                let message =
                    "GPU values have no layout or address that Rust can see: use `dtype().size()`, or `comptime!`";
                return self.reject(function, message);
            }
            [.., ty, name] if name == "try_from" && is_primitive(ty) => {
                return self.reject(function, NO_RESULT);
            }
            _ if is_variant(&function.path, "Some") && call.args.len() == 1 && !self.may_coerce(&call.args[0]) => {
                return quote_spanned!(span=> #support::Probe(#arguments).some());
            }
            [.., ty, name] if ty == "Vec" && name == "with_capacity" => {
                return quote_spanned!(span=> #support::with(_ = (#arguments), ::std::vec::Vec::new()));
            }
            [.., ty, _] if ty == "String" => {
                return self.reject(function, "the GPU has no `String`: use `println!` to see a value");
            }
            [ty, name] if is_of_handle(ty, name) => {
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
            _ if is_local => function.to_token_stream(),
            _ => self.stand_in_function(&function.path).unwrap_or_else(|| function.to_token_stream()),
        };
        let name = if is_local { "closure".into() } else { names[names.len() - 1].to_string() };
        lifted(lent(loans, quote_spanned!(span=> #callee(#arguments)), &name), span)
    }
}

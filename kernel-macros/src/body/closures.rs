//! Closures, and the variables that a `move` closure takes with it.

use super::{Binding, Rewriter, loans::names_in, statements::locate};
use crate::paths::{hidden, support};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{spanned::Spanned, *};

impl Rewriter<'_> {
    pub(super) fn closure(&mut self, closure: &ExprClosure) -> TokenStream {
        let ExprClosure { capture, body, mut inputs, mut output, .. } = closure.clone();
        let (span, support, birth) = (closure.span(), support(closure.span()), self.fresh("birth"));
        let moved = if capture.is_some() { self.captured_variables(closure) } else { vec![] };
        if let Some(receiver) = moved.iter().find(|name| *name == "self") {
            return self.reject(receiver, "a `move` closure cannot capture `mut self`: first copy it with `let`");
        }
        self.scalars.rewrite_output(&mut output, self.errors);
        let ((bindings, rewritten), checks) = self.repeated(false, |this| {
            this.scoped(|this| {
                let bindings: TokenStream = inputs.iter_mut().map(|input| this.bind(input)).collect();
                (bindings, this.function(false, |this| this.value(&body)))
            })
        });
        let (value, frame, home, located) = (hidden("value"), hidden("_frame"), hidden("_home"), locate(body.span()));
        let body = if checks.is_empty() {
            quote!(#bindings #rewritten)
        } else {
            quote!(let #value = { #bindings #rewritten }; #checks #value)
        };
        let texts = Vec::from_iter(moved.iter().map(Ident::to_string));
        let closure = quote_spanned! {span=>
            #capture |#inputs| #output {
                let #frame = #support::Frame::enter("closure");
                #(let #home = #support::Probe(&#moved).itself().watched().home_since(#texts, &#birth);)*
                #located #body
            }
        };
        if moved.is_empty() {
            return closure;
        }
        // The closure gets variables of its own, which start as the outer ones are now.
        let values = moved.iter().map(|name| self.value(&parse_quote!(#name)));
        quote_spanned! {span=> ({
            #(#[allow(unused_mut)] let mut #moved = #support::Probe(#values).declare(#texts);)*
            let #birth = #support::Birth::here();
            #closure
        })}
    }

    fn captured_variables(&self, closure: &ExprClosure) -> Vec<Ident> {
        let (mut names, mut parameters) = (vec![], vec![]);
        names_in(closure.body.to_token_stream(), &mut names);
        names_in(closure.inputs.to_token_stream(), &mut parameters);
        let is_variable = |name| {
            self.locals
                .iter()
                .rfind(|(local, _)| local == name)
                .is_some_and(|(_, binding)| *binding == Binding::Variable)
        };
        names.iter().filter(|&name| is_variable(name) && !parameters.contains(name)).cloned().collect()
    }
}

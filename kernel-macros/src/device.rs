//! Expands `#[device]` on functions, structs, impls and traits.

use crate::{
    Errors,
    body::{self, Function},
    paths::{allowed_lints, support},
    types::Scalars,
};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::*;

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    if !options.is_empty() {
        errors.add(options, "`#[device]` takes no options: remove them");
    }
    let mut item: Item = match parse2(item) {
        Ok(item) => item,
        Err(error) => return error.into_compile_error(),
    };
    let top = Scalars::default();
    let mut impls = TokenStream::new();
    match &mut item {
        Item::Fn(item) => body::rewrite(Function::Free, &mut item.sig, Some(&mut item.block), &top, &mut errors),
        Item::Impl(item) => impls = rewrite_impl(item, &mut errors),
        Item::Trait(item) => rewrite_trait(item, &mut errors),
        Item::Struct(item) => impls = rewrite_struct(item, &mut errors),
        Item::Type(item) => top.within(&mut item.generics, &mut errors).rewrite(&mut item.ty, &mut errors),
        Item::Enum(item) => errors.add(
            item.enum_token,
            "an enum is known when the kernel is specialised and needs no `#[device]`: remove it, \
             or use an integer for a choice made at run time",
        ),
        other => errors.add(other, "`#[device]` goes on a function, a struct, an `impl`, a trait or a type alias"),
    }
    let lints = allowed_lints();
    quote!(#errors #lints #item #impls)
}

fn rewrite_impl(item: &mut ItemImpl, errors: &mut Errors) -> TokenStream {
    let scalars = Scalars::default().within(&mut item.generics, errors);
    scalars.rewrite(&mut item.self_ty, errors);
    let is_drop =
        item.trait_.as_ref().and_then(|(_, path, _)| path.segments.last()).is_some_and(|last| last.ident == "Drop");
    let kind = if is_drop { Function::Drop } else { Function::Method };
    for member in &mut item.items {
        match member {
            ImplItem::Fn(method) => {
                body::rewrite(kind, &mut method.sig, Some(&mut method.block), &scalars, errors);
            }
            ImplItem::Type(alias) => scalars.rewrite(&mut alias.ty, errors),
            _ => {}
        }
    }
    let (support, ty, (parameters, _, bounds)) =
        (support(Span::call_site()), &item.self_ty, item.generics.split_for_impl());
    if is_drop { quote!(impl #parameters #support::DropsOnGpu for #ty #bounds {}) } else { quote!() }
}

fn rewrite_trait(item: &mut ItemTrait, errors: &mut Errors) {
    let scalars = Scalars::default().within(&mut item.generics, errors);
    for member in &mut item.items {
        if let TraitItem::Fn(method) = member {
            body::rewrite(Function::Method, &mut method.sig, method.default.as_mut(), &scalars, errors);
        }
    }
}

/// Returns the impls that let the struct be held in a variable, and come out of a run-time branch.
fn rewrite_struct(item: &mut ItemStruct, errors: &mut Errors) -> TokenStream {
    let scalars = Scalars::default().within(&mut item.generics, errors);
    for field in &mut item.fields {
        scalars.rewrite(&mut field.ty, errors);
    }
    let (support, name, members) = (support(Span::call_site()), &item.ident, Vec::from_iter(item.fields.members()));
    let (parameters, arguments, bounds) = item.generics.split_for_impl();
    quote! {
        impl #parameters #support::Value for #name #arguments #bounds {
            #[allow(unused_variables)]
            fn visit(&mut self, visit: &mut dyn FnMut(#support::Part<'_>)) {
                #[allow(unused_imports)]
                use #support::methods::*;
                #(#support::Probe(&mut self.#members).visit_field(visit);)*
            }

            #[allow(unused_variables)]
            fn watch(&self, watch: &mut #support::Watch) {
                #[allow(unused_imports)]
                use #support::methods::*;
                #(watch.include(#support::Probe(&self.#members).referent().watched());)*
            }
        }

        impl #parameters #support::Lift for #name #arguments #bounds {
            type Lifted = Self;

            fn lift(self) -> Self {
                self
            }
        }
    }
}

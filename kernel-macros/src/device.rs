//! Expands `#[device]` on functions, structs, impls and traits.

use crate::{
    Errors,
    body::{self, Function},
    data,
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
        Item::Struct(item) => impls = data::rewrite_struct(item, &mut errors),
        Item::Type(item) => top.within(&mut item.generics, &mut errors).rewrite(&mut item.ty, &mut errors),
        Item::Enum(item) => {
            let expanded = data::expand_enum(item.clone(), &mut errors);
            return quote!(#errors #expanded);
        }
        other => {
            errors.add(other, "`#[device]` goes on a function, a struct, an enum, an `impl`, a trait or a type alias")
        }
    }
    let lints = allowed_lints();
    quote!(#errors #lints #item #impls)
}

fn rewrite_impl(item: &mut ItemImpl, errors: &mut Errors) -> TokenStream {
    let scalars = Scalars::default().within(&mut item.generics, errors);
    scalars.rewrite(&mut item.self_ty, errors);
    let scalars = if item.generics.params.is_empty() { scalars } else { scalars.with_generic_self() };
    if let Some((_, path, _)) = &mut item.trait_ {
        scalars.rewrite_operands(path, errors);
    }
    let kind = match item.trait_.as_ref().and_then(|(_, path, _)| path.segments.last()) {
        Some(last) if last.ident == "Drop" => Function::Drop,
        Some(last) if last.ident == "Iterator" => Function::Next,
        _ => Function::Method,
    };
    for member in &mut item.items {
        match member {
            ImplItem::Fn(method) => {
                let kind = if kind == Function::Next && method.sig.ident != "next" { Function::Method } else { kind };
                body::rewrite(kind, &mut method.sig, Some(&mut method.block), &scalars, errors);
            }
            ImplItem::Type(alias) => scalars.rewrite(&mut alias.ty, errors),
            _ => {}
        }
    }
    let (support, ty, (parameters, _, bounds)) =
        (support(Span::call_site()), &item.self_ty, item.generics.split_for_impl());
    if kind == Function::Drop { quote!(impl #parameters #support::DropsOnGpu for #ty #bounds {}) } else { quote!() }
}

fn rewrite_trait(item: &mut ItemTrait, errors: &mut Errors) {
    let scalars = Scalars::default().within(&mut item.generics, errors).with_generic_self();
    for member in &mut item.items {
        if let TraitItem::Fn(method) = member {
            body::rewrite(Function::Method, &mut method.sig, method.default.as_mut(), &scalars, errors);
        }
    }
}

//! Expands `#[device]` on structs and enums, so that they can be held in variables and chosen at run time.

use crate::{Errors, paths::support, types::Scalars};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{punctuated::Punctuated, *};

/// Removes these traits from each `#[derive]`, and gives those that were there.
fn take_derives(attributes: &mut [Attribute], names: &[&str]) -> Vec<String> {
    let mut taken = vec![];
    for attribute in attributes.iter_mut().filter(|attribute| attribute.path().is_ident("derive")) {
        let Ok(traits) = attribute.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated) else { continue };
        let last = |path: &Path| path.segments[path.segments.len() - 1].ident.to_string();
        let (gone, kept): (Vec<_>, Vec<_>) = traits.into_iter().partition(|path| names.contains(&&*last(path)));
        taken.extend(gone.iter().map(last));
        *attribute = parse_quote!(#[derive(#(#kept),*)]);
    }
    taken
}

/// `blank` is missing from a type with generics.
fn impls(
    name: &Ident,
    generics: &Generics,
    members: &[Member],
    blank: Option<TokenStream>,
    compares: bool,
) -> TokenStream {
    let (support, (parameters, arguments, bounds)) = (support(Span::call_site()), generics.split_for_impl());
    let methods = quote!(#[allow(unused_imports)] use #support::methods::*;);
    let blank = blank.into_iter();
    let same = compares.then(|| {
        quote! {
            impl #parameters #support::Same for #name #arguments #bounds {
                #[allow(unused_variables)]
                fn same(&self, other: &Self) -> #support::Val<bool> {
                    #methods
                    #support::literal([true]) #(& #support::Probe(&self.#members).equals([&other.#members]))*
                }
            }
        }
    });
    quote! {
        impl #parameters #support::Value for #name #arguments #bounds {
            #[allow(unused_variables)]
            fn visit(&mut self, visit: &mut dyn FnMut(#support::Part<'_>)) {
                #methods
                #(#support::Probe(&mut self.#members).visit_field(visit);)*
            }

            #[allow(unused_variables)]
            fn watch(&self, watch: &mut #support::Watch) {
                #methods
                #(watch.include(#support::Probe(&self.#members).referent().watched());)*
            }
        }

        impl #parameters #support::Lift for #name #arguments #bounds {
            type Lifted = Self;

            fn lift(self) -> Self {
                self
            }
        }

        #(impl #support::Data for #name {
            type Stored = Self;

            fn store(self) -> Self {
                self
            }

            fn load(stored: Self) -> Self {
                stored
            }

            fn blank() -> ::std::option::Option<Self> {
                #methods
                ::std::option::Option::Some(#blank)
            }
        })*

        #same
    }
}

pub fn rewrite_struct(item: &mut ItemStruct, errors: &mut Errors) -> TokenStream {
    let scalars = Scalars::default().within(&mut item.generics, errors);
    for field in &mut item.fields {
        scalars.rewrite(&mut field.ty, errors);
    }
    // Handles cannot be compared by plain Rust.
    let compares = !take_derives(&mut item.attrs, &["PartialEq", "Eq"]).is_empty();
    let (support, members) = (support(Span::call_site()), Vec::from_iter(item.fields.members()));
    let types = item.fields.iter().map(|field| &field.ty);
    let blank = quote!(Self { #(#members: #support::Probe(::std::marker::PhantomData::<#types>).blank_field()?),* });
    impls(&item.ident, &item.generics, &members, item.generics.params.is_empty().then_some(blank), compares)
}

/// Gives a struct that has a constant for each variant.
pub fn expand_enum(mut item: ItemEnum, errors: &mut Errors) -> TokenStream {
    let with_fields = item.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit));
    if with_fields.is_some() || item.variants.is_empty() {
        let message = "only variants without fields can be chosen at run time: use a struct, or remove `#[device]` and \
                       choose when the kernel is specialised";
        errors.add(with_fields.map_or(&item.ident, |variant| &variant.ident), message);
        return quote!(#item);
    }
    take_derives(&mut item.attrs, &["Clone", "Copy", "Default"]);
    item.attrs.retain(|attribute| !attribute.path().is_ident("repr"));
    let ItemEnum { attrs, vis, ident: name, variants, .. } = &item;
    let (support, names) = (support(Span::call_site()), Vec::from_iter(variants.iter().map(|variant| &variant.ident)));
    let discriminants = variants.iter().map(|variant| variant.discriminant.as_ref().map(|(_, value)| quote!(= #value)));
    let docs = variants.iter().map(|variant| {
        let docs = variant.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        quote!(#(#docs)*)
    });
    let is_default = |variant: &&Variant| variant.attrs.iter().any(|attribute| attribute.path().is_ident("default"));
    let (first, default) = (names[0], variants.iter().find(is_default).map(|variant| &variant.ident).into_iter());
    let impls = impls(name, &item.generics, &[Member::from(0)], Some(quote!(Self::#first)), true);
    quote! {
        #(#attrs)*
        #[derive(Clone, Copy)]
        #vis struct #name(#support::Variant);

        const _: () = {
            enum Discriminant { #(#names #discriminants),* }

            #[allow(non_upper_case_globals, dead_code)]
            impl #name {
                #(#docs pub const #names: Self = Self(#support::Variant::new(Discriminant::#names as i32));)*
            }
        };

        #(impl ::std::default::Default for #name {
            fn default() -> Self {
                Self::#default
            }
        })*

        impl #support::Castable for #name {
            type Scalar = i32;

            fn castable(self) -> #support::Val<i32> {
                self.0.number()
            }
        }

        #impls
    }
}

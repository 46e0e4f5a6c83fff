//! Generates `launch` and `wgsl`. Both describe their arguments to the runtime, and hand it a closure that builds the
//! kernel, which it calls once for each specialisation.

use super::parameters::{Count, Interface, Kind, Parameter, is_named};
use crate::{
    paths::{hidden, support},
    types::{is_primitive, last_segment},
};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{spanned::Spanned, *};

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Launch,
    Source,
}

pub fn functions(function: &ItemFn, interface: &Interface, workgroup_size: Option<Expr>) -> TokenStream {
    let support = support(Span::call_site());
    let (name, visibility, unsafety) = (&function.sig.ident, &function.vis, &function.sig.unsafety);
    let (generics, _, bounds) = interface.forwarded.split_for_impl();
    let tiling = interface.parameters.iter().find(|p| is_named(&p.ty, "Tiling")).map(|p| &p.name);
    let workgroup_size = match (workgroup_size, tiling) {
        (Some(size), _) => quote!(#size),
        (None, Some(tiling)) => quote!(#tiling.threads()),
        (None, None) => quote!(256),
    };
    let (grid, target) = (hidden("grid"), hidden("target"));
    let (launch_inputs, launch) = describe(function, interface, Purpose::Launch, &workgroup_size, "launch", &grid);
    let (source_inputs, source) = describe(function, interface, Purpose::Source, &workgroup_size, "wgsl", &target);
    let launch_doc = format!("Queues `{name}` on the device of its tensors.");
    let source_doc = format!("The WGSL of `{name}` for tensors laid out like these. Needs no GPU.");
    quote_spanned! {name.span()=>
        #[doc = #launch_doc]
        #[allow(dead_code, clippy::clone_on_copy, clippy::useless_conversion)]
        #visibility #unsafety fn launch #generics(#grid: #support::Grid, #launch_inputs) -> #support::Result<()> #bounds {
            #launch
        }

        #[doc = #source_doc]
        #[allow(dead_code, clippy::clone_on_copy, clippy::useless_conversion)]
        #visibility fn wgsl #generics(#target: &#support::Target, #source_inputs) -> #support::Result<::std::string::String> #bounds {
            #source
        }
    }
}

/// The inputs and the body of one of the two functions.
fn describe(
    function: &ItemFn,
    interface: &Interface,
    purpose: Purpose,
    workgroup_size: &TokenStream,
    finish: &str,
    first: &Ident,
) -> (TokenStream, TokenStream) {
    let (support, name) = (support(function.sig.ident.span()), &function.sig.ident);
    let (call, arguments, text) = (hidden("call"), hidden("_arguments"), name.to_string());
    let (mut inputs, mut aliases, mut slots, mut steps) = (quote!(), quote!(), quote!(), quote!());
    for (slot, dtype) in interface.dtypes.iter().enumerate() {
        let (alias, class, text) = (&dtype.name, &dtype.class, dtype.name.to_string());
        aliases.extend(quote!(type #alias = #support::Slot<#slot>;));
        slots.extend(quote!((#text, #support::Class::#class),));
        if dtype.is_explicit {
            let input = format_ident!("dtype_of_{}", text.to_lowercase());
            inputs.extend(quote!(#input: #support::DType,));
            steps.extend(quote!(#call.dtype(#slot, #text, #input);));
        }
    }
    inputs.extend(interface.parameters.iter().filter_map(|parameter| {
        let (name, ty) = (&parameter.name, parameter.host_type(purpose)?);
        Some(quote!(#name: #ty,))
    }));
    let ordered = interface.in_binding_order();
    steps.extend(ordered.iter().map(|parameter| parameter.describe(purpose)));
    let received = ordered.iter().map(|parameter| parameter.receive());
    let passed = interface.parameters.iter().map(Parameter::pass);
    let (mut comptime, mut comptime_pattern) = (quote!(()), quote!(()));
    for Parameter { name, ty, .. } in interface.parameters.iter().filter(|p| matches!(p.kind, Kind::Comptime)) {
        steps.extend(quote_spanned!(ty.span()=> <#ty as #support::Comptime>::require_comptime();));
        comptime = quote_spanned!(name.span()=> (#comptime, #support::Probe(#name).into_key()));
        comptime_pattern = quote_spanned!(name.span()=> (#comptime_pattern, #name));
    }
    let finish = Ident::new(finish, name.span());
    let generics = function.sig.generics.params.iter().filter_map(|generic| match generic {
        GenericParam::Type(TypeParam { ident, .. }) | GenericParam::Const(ConstParam { ident, .. }) => Some(ident),
        GenericParam::Lifetime(_) => None,
    });
    let unsafety = &function.sig.unsafety;
    let location = quote_spanned!(name.span()=> #support::location());
    let body = quote_spanned! {name.span()=>
        #[allow(unused_imports)]
        use #support::methods::*;
        #aliases
        let mut #call = #support::Call::new(#text, &[#slots], #workgroup_size, #location);
        #steps
        #support::Call::#finish(&mut #call, #first, &#comptime, |#comptime_pattern, #arguments| {
            #(#received)*
            #unsafety { Self::body::<#(#generics),*>(#(#passed),*); }
        })
    };
    (inputs, body)
}

/// Whether the host passes this scalar as itself. The dtype of the others is not known to it.
fn is_concrete(scalar: &Type) -> bool {
    let named = ["f16", "bf16", "Complex32", "Complex64"].iter().any(|name| is_named(scalar, name));
    named || last_segment(scalar).is_some_and(|segment| is_primitive(&segment.ident))
}

impl Parameter {
    /// Source does not depend on the value of a scalar, only on how many there are, and on the dtype of an `Any`.
    fn is_omitted(&self, purpose: Purpose) -> bool {
        purpose == Purpose::Source
            && match &self.kind {
                Kind::Scalars { scalar, count } => !matches!(count, Count::Slice) && !is_named(scalar, "Any"),
                other => matches!(other, Kind::Data { .. }),
            }
    }

    fn host_type(&self, purpose: Purpose) -> Option<TokenStream> {
        let support = support(Span::call_site());
        let (one, count) = match &self.kind {
            _ if self.is_omitted(purpose) => return None,
            Kind::Invalid => return Some(quote!(impl Sized)),
            Kind::Comptime => return Some(quote::ToTokens::to_token_stream(&self.ty)),
            Kind::Data { ty, .. } => return Some(quote!(#ty)),
            Kind::Views { count, .. } if purpose == Purpose::Launch => (quote!(&#support::Tensor), count),
            Kind::Views { count, .. } => (quote!(&#support::TensorSpec), count),
            Kind::Scalars { scalar, count } if is_concrete(scalar) => (quote!(#scalar), count),
            Kind::Scalars { scalar, count } if is_named(scalar, "Any") => {
                (quote!((#support::Literal, #support::DType)), count)
            }
            Kind::Scalars { count, .. } => (quote!(#support::Literal), count),
        };
        Some(match count {
            Count::One => one,
            Count::Optional => quote!(::std::option::Option<#one>),
            Count::Slice => quote!(&[#one]),
            Count::Array(len) => quote!([#one; #len]),
        })
    }

    fn describe(&self, purpose: Purpose) -> TokenStream {
        let (support, call, name) = (support(Span::call_site()), hidden("call"), &self.name);
        let text = name.to_string();
        let list = |count: &Count| match count {
            Count::One => quote!(&[#name]),
            Count::Optional => quote!(#name.as_slice()),
            Count::Slice => quote!(#name),
            Count::Array(_) => quote!(&#name),
        };
        match &self.kind {
            Kind::Comptime => quote!(),
            Kind::Data { ty, .. } => {
                let value = if self.is_omitted(purpose) { quote!(None) } else { quote!(Some(#name)) };
                quote_spanned!(ty.span()=> <#ty as #support::Argument>::describe(&mut #call, #text, ::std::option::Option::#value);)
            }
            Kind::Invalid => quote!(let _ = #name;),
            Kind::Views { view, writable, count } => {
                let list = list(count);
                quote!(#call.views(::std::marker::PhantomData::<#view>, #text, #writable, #list);)
            }
            Kind::Scalars { scalar, count } => {
                let list = match count {
                    Count::Array(len) if self.is_omitted(purpose) => quote!(&[#support::Literal::Int(0); #len]),
                    _ if self.is_omitted(purpose) => quote!(&[#support::Literal::Int(0)]),
                    _ => list(count),
                };
                quote!(#call.scalars::<#scalar, _>(#text, #list);)
            }
        }
    }

    fn receive(&self) -> TokenStream {
        let (arguments, name) = (hidden("_arguments"), &self.name);
        match &self.kind {
            Kind::Views { writable: true, .. } => quote!(let mut #name = #arguments.views();),
            Kind::Views { .. } => quote!(let #name = #arguments.views();),
            Kind::Scalars { .. } => quote!(let #name = #arguments.scalars();),
            Kind::Data { ty, .. } => {
                let support = support(ty.span());
                quote_spanned!(ty.span()=> let #name = <#ty as #support::Argument>::receive(#arguments);)
            }
            Kind::Comptime | Kind::Invalid => quote!(),
        }
    }

    fn pass(&self) -> TokenStream {
        let (support, name) = (support(Span::call_site()), &self.name);
        match &self.kind {
            Kind::Comptime => quote!(::std::convert::Into::into(::std::clone::Clone::clone(#name))),
            Kind::Invalid => quote!(#support::unreachable()),
            Kind::Views { writable: true, count: Count::One, .. } => quote!(&mut #name[0]),
            Kind::Views { writable: true, count: Count::Optional, .. } => quote!(#name.first_mut()),
            Kind::Views { writable: true, .. } => quote!(&mut #name),
            Kind::Views { count: Count::One, .. } => quote!(&#name[0]),
            Kind::Views { count: Count::Optional, .. } => quote!(#name.first()),
            Kind::Scalars { count: Count::One, .. } => quote!(#name[0]),
            Kind::Scalars { count: Count::Array(_), .. } => quote!(::std::array::from_fn(|position| #name[position])),
            Kind::Data { is_borrowed: false, .. } => quote!(#name),
            Kind::Views { .. } | Kind::Scalars { .. } | Kind::Data { .. } => quote!(&#name),
        }
    }
}

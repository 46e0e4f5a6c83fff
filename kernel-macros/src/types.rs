//! Rewrites scalar types, which on the GPU are handles: `f32` becomes `Val<f32>`.

use crate::{
    Errors,
    paths::{mentions, support},
};
use quote::ToTokens;
use syn::{spanned::Spanned, *};

const PRIMITIVES: &[&str] =
    &["bool", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "usize", "isize", "f32", "f64"];
const OTHER_SCALARS: &[&str] = &["f16", "bf16", "Complex32", "Complex64", "Any", "Dyn", "Wide"];
const MISSING: &[&str] = &["i128", "u128", "char"];
/// From the narrowest class of dtypes to the widest.
const CLASSES: &[&str] = &["Float", "Int", "Bits", "Number", "Scalar"];

pub fn is_primitive(name: &Ident) -> bool {
    PRIMITIVES.iter().any(|primitive| name == primitive)
}

/// The name in a type such as `u128` or `&View<u128>` that the GPU has no dtype for.
pub fn missing_scalar(ty: &Type) -> Option<&Ident> {
    if let Type::Reference(TypeReference { elem, .. }) | Type::Slice(TypeSlice { elem, .. }) = ty {
        return missing_scalar(elem);
    }
    let name = &last_segment(ty)?.ident;
    match ["View", "Vector"].iter().any(|holder| name == holder) {
        true => missing_scalar(first_argument(ty)?),
        false => MISSING.iter().any(|missing| name == missing).then_some(name),
    }
}

pub fn first_argument(ty: &Type) -> Option<&Type> {
    match &last_segment(ty)?.arguments {
        PathArguments::AngleBracketed(list) => match list.args.first()? {
            GenericArgument::Type(first) => Some(first),
            _ => None,
        },
        _ => None,
    }
}

/// The last segment of a type that is a plain path.
pub fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match ty {
        Type::Path(TypePath { qself: None, path }) => path.segments.last(),
        Type::Group(TypeGroup { elem, .. }) | Type::Paren(TypeParen { elem, .. }) => last_segment(elem),
        _ => None,
    }
}

/// The trait that makes a type parameter a dtype, if it has one.
pub fn class_of(generics: &Generics, parameter: &TypeParam) -> Option<Ident> {
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let more = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(p) if last_segment(&p.bounded_ty)?.ident == parameter.ident => Some(&p.bounds),
        _ => None,
    });
    let traits = parameter.bounds.iter().chain(more.flatten()).filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => bound.path.segments.last().map(|segment| &segment.ident),
        _ => None,
    });
    let traits: Vec<_> = traits.collect();
    CLASSES.iter().find_map(|class| traits.iter().find(|&&name| name == class).map(|&name| name.clone()))
}

/// The standard traits whose type arguments are types of values.
#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    "Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr", "From", "Into", "Sum", "Product",
    "Iterator", "IntoIterator", "Sequence",
];

/// The type parameters in scope.
#[derive(Clone, Default)]
pub struct Scalars {
    dtypes: Vec<Ident>,
    others: Vec<Ident>,
}

impl Scalars {
    /// Enters an item, and rewrites the closure bounds of its generics.
    pub fn within(&self, generics: &mut Generics, errors: &mut Errors) -> Self {
        let mut inner = self.clone();
        for parameter in generics.type_params() {
            let is_dtype = class_of(generics, parameter).is_some();
            if is_dtype { &mut inner.dtypes } else { &mut inner.others }.push(parameter.ident.clone());
        }
        // The bounds of a dtype are about the plain type, and not about its handle.
        for parameter in generics.type_params_mut().filter(|parameter| !inner.dtypes.contains(&parameter.ident)) {
            inner.rewrite_bounds(&mut parameter.bounds, errors);
        }
        for predicate in generics.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates) {
            if let WherePredicate::Type(predicate) = predicate
                && !inner.contains(&predicate.bounded_ty)
            {
                inner.rewrite_bounds(&mut predicate.bounds, errors);
            }
        }
        inner
    }

    pub fn contains(&self, ty: &Type) -> bool {
        last_segment(ty).is_some_and(|PathSegment { ident, .. }| {
            is_primitive(ident) || OTHER_SCALARS.iter().any(|name| ident == name) || self.dtypes.contains(ident)
        })
    }

    /// Whether a type is sure to hold nothing that could be changed.
    pub fn is_inert(&self, ty: &Type) -> bool {
        match ty {
            Type::Array(TypeArray { elem, .. }) | Type::Slice(TypeSlice { elem, .. }) => self.is_inert(elem),
            Type::Reference(TypeReference { mutability: None, elem, .. }) => {
                self.is_inert(elem) && !self.contains(elem)
            }
            Type::Tuple(tuple) => tuple.elems.iter().all(|elem| self.is_inert(elem)),
            _ => {
                self.contains(ty) || last_segment(ty).is_some_and(|last| last.ident == "View" || last.ident == "Vector")
            }
        }
    }

    /// Generic arguments stay as they are, since in `View<f32>` the scalar names an element type, not a value.
    pub fn rewrite(&self, ty: &mut Type, errors: &mut Errors) {
        if let Some(name) = missing_scalar(ty) {
            return errors.add(name, format!("the GPU has no `{name}`: use an integer of up to 64 bits"));
        }
        if self.contains(ty) {
            let support = support(ty.span());
            *ty = parse_quote_spanned!(ty.span()=> #support::Val<#ty>);
            return;
        }
        match ty {
            Type::Array(TypeArray { elem, .. })
            | Type::Slice(TypeSlice { elem, .. })
            | Type::Reference(TypeReference { elem, .. })
            | Type::Group(TypeGroup { elem, .. })
            | Type::Paren(TypeParen { elem, .. }) => self.rewrite(elem, errors),
            Type::Tuple(tuple) => tuple.elems.iter_mut().for_each(|elem| self.rewrite(elem, errors)),
            Type::ImplTrait(TypeImplTrait { bounds, .. }) | Type::TraitObject(TypeTraitObject { bounds, .. }) => {
                self.rewrite_bounds(bounds, errors);
            }
            Type::BareFn(function) => {
                function.inputs.iter_mut().for_each(|input| self.rewrite(&mut input.ty, errors));
                self.rewrite_output(&mut function.output, errors);
            }
            Type::Path(TypePath { qself: None, .. }) => self.rewrite_container(ty, errors),
            _ => {}
        }
    }

    pub fn with_generic_self(mut self) -> Self {
        self.others.push(Ident::new("Self", proc_macro2::Span::call_site()));
        self
    }

    /// Whether a type is made of scalars. `None` if only rustc can tell.
    fn is_data(&self, ty: &Type) -> Option<bool> {
        match ty {
            _ if self.contains(ty) => Some(true),
            Type::Array(TypeArray { elem, .. }) | Type::Group(TypeGroup { elem, .. }) => self.is_data(elem),
            Type::Reference(reference) => Some(reference.mutability.is_none() && self.contains(&reference.elem)),
            Type::Tuple(tuple) if tuple.elems.iter().any(|elem| self.is_data(elem) == Some(false)) => Some(false),
            Type::Tuple(tuple) => tuple.elems.iter().try_fold(true, |_, elem| self.is_data(elem)),
            Type::Path(TypePath { qself: None, path }) => match (last_segment(ty), first_argument(ty)) {
                (Some(last), Some(inner)) if last.ident == "Option" => self.is_data(inner),
                (Some(last), _) if last.arguments.is_none() && !self.others.contains(&path.segments[0].ident) => None,
                _ => Some(false),
            },
            _ => Some(false),
        }
    }

    fn rewrite_container(&self, ty: &mut Type, errors: &mut Errors) {
        let (span, support) = (ty.span(), support(ty.span()));
        let Type::Path(TypePath { path, .. }) = ty else { return };
        let Some(PathSegment { ident, arguments: PathArguments::AngleBracketed(list) }) = path.segments.last_mut()
        else {
            return;
        };
        let Some(GenericArgument::Type(inner)) = list.args.first_mut() else { return };
        if !["Option", "Box", "Rc"].iter().any(|name| ident == name) {
            return;
        }
        let is_data = if ident == "Option" { self.is_data(inner) } else { Some(false) };
        // A constant cannot name a type parameter.
        let is_generic = mentions(inner.to_token_stream(), &|name| self.dtypes.contains(name));
        self.rewrite(inner, errors);
        *ty = match is_data {
            Some(false) => return,
            None if !is_generic => parse_quote_spanned! {span=> #support::OptionOf<#inner, {
                #[allow(unused_imports)]
                use #support::PlainType as _;
                <#support::Probe<::std::marker::PhantomData<#inner>>>::IS_DATA
            }>},
            _ => parse_quote_spanned!(span=> #support::Maybe<#inner>),
        };
    }

    /// Rewrites the arguments of a trait such as `Mul<f32>` or `Iterator<Item = f32>`.
    pub fn rewrite_operands(&self, path: &mut Path, errors: &mut Errors) {
        let Some(PathSegment { ident, arguments: PathArguments::AngleBracketed(list) }) = path.segments.last_mut()
        else {
            return;
        };
        if !OPERATORS.contains(&ident.to_string().trim_end_matches("Assign")) {
            return;
        }
        for argument in &mut list.args {
            if let GenericArgument::Type(ty) | GenericArgument::AssocType(AssocType { ty, .. }) = argument {
                self.rewrite(ty, errors);
            }
        }
    }

    pub fn rewrite_output(&self, output: &mut ReturnType, errors: &mut Errors) {
        if let ReturnType::Type(_, ty) = output {
            self.rewrite(ty, errors);
        }
    }

    fn rewrite_bounds<'a>(&self, bounds: impl IntoIterator<Item = &'a mut TypeParamBound>, errors: &mut Errors) {
        for bound in bounds {
            if let TypeParamBound::Trait(bound) = bound {
                self.rewrite_operands(&mut bound.path, errors);
            }
            if let TypeParamBound::Trait(bound) = bound
                && let Some(PathSegment { arguments: PathArguments::Parenthesized(closure), .. }) =
                    bound.path.segments.last_mut()
            {
                closure.inputs.iter_mut().for_each(|input| self.rewrite(input, errors));
                self.rewrite_output(&mut closure.output, errors);
            }
        }
    }
}

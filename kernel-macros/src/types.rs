//! Rewrites scalar types, which on the GPU are handles: `f32` becomes `Val<f32>`.

use crate::{Errors, paths::support};
use syn::{spanned::Spanned, *};

const PRIMITIVES: &[&str] = &["bool", "u8", "u32", "i32", "u64", "i64", "usize", "isize", "f32", "f64"];
const OTHER_SCALARS: &[&str] = &["f16", "bf16", "Complex32", "Complex64", "Any", "Dyn", "Wide"];
const MISSING: &[&str] = &["i8", "i16", "u16", "i128", "u128", "char"];
/// From the narrowest class of dtypes to the widest.
const CLASSES: &[&str] = &["Float", "Int", "Bits", "Number", "Scalar"];

pub fn is_primitive(name: &Ident) -> bool {
    PRIMITIVES.iter().any(|primitive| name == primitive)
}

/// The name in a type such as `u16` or `&View<u16>` that the GPU has no dtype for.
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

/// The type parameters in scope that are dtypes.
#[derive(Clone, Default)]
pub struct Scalars(Vec<Ident>);

impl Scalars {
    /// Enters an item, and rewrites the closure bounds of its generics.
    pub fn within(&self, generics: &mut Generics, errors: &mut Errors) -> Self {
        let dtypes = generics.type_params().filter(|parameter| class_of(generics, parameter).is_some());
        let inner = Self(self.0.iter().chain(dtypes.map(|parameter| &parameter.ident)).cloned().collect());
        for parameter in generics.type_params_mut() {
            inner.rewrite_bounds(&mut parameter.bounds, errors);
        }
        for predicate in generics.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates) {
            if let WherePredicate::Type(predicate) = predicate {
                inner.rewrite_bounds(&mut predicate.bounds, errors);
            }
        }
        inner
    }

    pub fn contains(&self, ty: &Type) -> bool {
        last_segment(ty).is_some_and(|PathSegment { ident, .. }| {
            is_primitive(ident) || OTHER_SCALARS.iter().any(|name| ident == name) || self.0.contains(ident)
        })
    }

    /// Whether a type is sure to hold nothing that could be changed.
    pub fn is_inert(&self, ty: &Type) -> bool {
        match ty {
            Type::Array(TypeArray { elem, .. }) | Type::Slice(TypeSlice { elem, .. }) => self.is_inert(elem),
            Type::Reference(TypeReference { mutability: None, elem, .. }) => self.is_inert(elem),
            Type::Tuple(tuple) => tuple.elems.iter().all(|elem| self.is_inert(elem)),
            _ => {
                self.contains(ty) || last_segment(ty).is_some_and(|last| last.ident == "View" || last.ident == "Vector")
            }
        }
    }

    /// Generic arguments stay as they are, since in `View<f32>` the scalar names an element type, not a value.
    pub fn rewrite(&self, ty: &mut Type, errors: &mut Errors) {
        if let Some(name) = missing_scalar(ty) {
            return errors.add(name, format!("the GPU has no `{name}`: use `i32`, `u32`, `i64`, `u64` or `u8`"));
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
            Type::Path(TypePath { qself: None, path }) => self.rewrite_path(path, errors),
            _ => {}
        }
    }

    fn rewrite_path(&self, path: &mut Path, errors: &mut Errors) {
        let Some(PathSegment { ident, arguments }) = path.segments.last_mut() else { return };
        if let PathArguments::AngleBracketed(arguments) = arguments
            && ["Option", "Box", "Rc"].iter().any(|name| ident == name)
            && let Some(GenericArgument::Type(inner)) = arguments.args.first_mut()
        {
            self.rewrite(inner, errors);
        }
    }

    pub fn rewrite_output(&self, output: &mut ReturnType, errors: &mut Errors) {
        if let ReturnType::Type(_, ty) = output {
            self.rewrite(ty, errors);
        }
    }

    fn rewrite_bounds<'a>(&self, bounds: impl IntoIterator<Item = &'a mut TypeParamBound>, errors: &mut Errors) {
        for bound in bounds {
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

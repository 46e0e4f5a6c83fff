//! Sorts a kernel's parameters by what the host passes for them.

use crate::{
    Errors,
    paths::is_capitalised,
    types::{Scalars, class_of, first_argument, last_segment, missing_scalar},
};
use quote::format_ident;
use syn::{spanned::Spanned, *};

/// As many as the runtime has placeholders for.
const MAX_DTYPES: usize = 8;

#[derive(Clone)]
pub enum Count {
    One,
    Optional,
    Slice,
    Array(Box<Expr>),
}

pub enum Kind {
    Comptime,
    Views {
        view: Type,
        writable: bool,
        count: Count,
    },
    Scalars {
        scalar: Type,
        count: Count,
    },
    /// A `#[device]` struct or enum.
    Data {
        ty: Type,
        is_borrowed: bool,
    },
    /// Already reported.
    Invalid,
}

pub struct Parameter {
    pub name: Ident,
    pub ty: Type,
    pub kind: Kind,
}

/// A type parameter that stands for a dtype.
pub struct DtypeParameter {
    pub name: Ident,
    pub class: Ident,
    /// No tensor says what it is, so the launch must.
    pub is_explicit: bool,
}

pub struct Interface {
    pub parameters: Vec<Parameter>,
    pub dtypes: Vec<DtypeParameter>,
    /// The generics that are not dtypes, which the launcher has too.
    pub forwarded: Generics,
}

impl Interface {
    pub fn of(signature: &Signature, errors: &mut Errors) -> Self {
        let generics = &signature.generics;
        let scalars = Scalars::default().within(&mut generics.clone(), &mut Errors::default());
        let parameters = signature.inputs.iter().enumerate().filter_map(|(position, input)| match input {
            FnArg::Typed(input) => Some(Parameter::of(position, input, &scalars, errors)),
            FnArg::Receiver(_) => {
                errors.add(input, "a kernel is a free function: pass the fields that it needs");
                None
            }
        });
        let parameters: Vec<_> = parameters.collect();
        let dtypes = generics.type_params().filter_map(|generic| {
            let (name, class) = (generic.ident.clone(), class_of(generics, generic)?);
            let settles = |p: &Parameter| {
                !matches!(p.kind, Kind::Views { count: Count::Optional, .. }) && p.element().is_some_and(|e| *e == name)
            };
            Some(DtypeParameter { is_explicit: !parameters.iter().any(settles), name, class })
        });
        let dtypes: Vec<_> = dtypes.collect();
        if let Some(surplus) = dtypes.get(MAX_DTYPES) {
            errors.add(&surplus.name, format!("a kernel has at most {MAX_DTYPES} dtype parameters: use `View<Any>`"));
        }
        Self { forwarded: without(generics, &dtypes), parameters, dtypes }
    }

    /// Views that settle a dtype come first, since the others are checked against them and scalars converted to them.
    pub fn in_binding_order(&self) -> Vec<&Parameter> {
        let mut parameters: Vec<_> = self.parameters.iter().collect();
        parameters.sort_by_key(|p| !self.dtypes.iter().any(|dtype| p.element() == Some(&dtype.name)));
        parameters
    }
}

fn without(generics: &Generics, dtypes: &[DtypeParameter]) -> Generics {
    let is_dtype = |name: &Ident| dtypes.iter().any(|dtype| dtype.name == *name);
    let mut rest = generics.clone();
    rest.params = Default::default();
    for parameter in generics.params.iter().cloned() {
        match parameter {
            GenericParam::Type(ty) if is_dtype(&ty.ident) => {}
            GenericParam::Type(mut ty) => {
                ty.bounds.push(parse_quote!('static));
                rest.params.push(ty.into());
            }
            other => rest.params.push(other),
        }
    }
    if let Some(clause) = &mut rest.where_clause {
        let bounds_a_dtype = |predicate: &WherePredicate| matches!(predicate, WherePredicate::Type(p) if last_segment(&p.bounded_ty).is_some_and(|s| is_dtype(&s.ident)));
        clause.predicates = clause.predicates.iter().filter(|p| !bounds_a_dtype(p)).cloned().collect();
    }
    rest
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    last_segment(ty).is_some_and(|segment| segment.ident == name)
}

impl Parameter {
    fn of(position: usize, input: &PatType, scalars: &Scalars, errors: &mut Errors) -> Self {
        let name = match &*input.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            pattern => format_ident!("argument{position}", span = pattern.span()),
        };
        let is_comptime = input.attrs.iter().any(|attribute| attribute.path().is_ident("comptime"));
        let kind = match missing_scalar(&input.ty) {
            _ if is_comptime && ["f32", "f64"].iter().any(|float| is_named(&input.ty, float)) => {
                errors.add(
                    &input.ty,
                    "a kernel cannot be specialised on a float: remove `#[comptime]`, or pass its bits",
                );
                Some(Kind::Invalid)
            }
            _ if is_comptime => Some(Kind::Comptime),
            // Rewriting the signature reports it.
            Some(_) => Some(Kind::Invalid),
            None => Kind::of(&input.ty, scalars).or_else(|| Kind::of_data(&input.ty)),
        };
        let kind = kind.unwrap_or_else(|| {
            let message = match &*input.ty {
                ty if is_named(ty, "View") => {
                    "a kernel borrows its views: write `&View<..>` to read, or `&mut View<..>` to write"
                }
                Type::Reference(TypeReference { mutability: Some(_), .. }) => {
                    "a kernel writes only to tensors: make this a `&mut View<..>`, and pass a `Tensor`"
                }
                _ => "a kernel takes scalars, `#[device]` structs, `&View`, `&mut View` and slices of them: mark other data `#[comptime]`",
            };
            errors.add(&input.ty, message);
            Kind::Invalid
        });
        Self { name, ty: (*input.ty).clone(), kind }
    }

    /// The name of a view's element type.
    fn element(&self) -> Option<&Ident> {
        let Kind::Views { view, .. } = &self.kind else { return None };
        Some(&last_segment(first_argument(view)?)?.ident)
    }
}

impl Kind {
    /// Only rustc knows whether a name is that of a `#[device]` type.
    fn of_data(ty: &Type) -> Option<Self> {
        let (ty, is_borrowed) = match ty {
            Type::Reference(TypeReference { mutability: None, elem, .. }) => (&**elem, true),
            other => (other, false),
        };
        let is_plain_name =
            last_segment(ty).is_some_and(|last| last.arguments.is_none() && is_capitalised(&last.ident));
        (is_plain_name && !is_named(ty, "View")).then(|| Self::Data { ty: ty.clone(), is_borrowed })
    }

    fn of(ty: &Type, scalars: &Scalars) -> Option<Self> {
        let of_scalars =
            |scalar: &Type, count| scalars.contains(scalar).then(|| Self::Scalars { scalar: scalar.clone(), count });
        match ty {
            Type::Group(group) => Self::of(&group.elem, scalars),
            Type::Array(array) => of_scalars(&array.elem, Count::Array(Box::new(array.len.clone()))),
            Type::Reference(TypeReference { mutability, elem, .. }) => {
                let (element, count) = match &**elem {
                    Type::Slice(slice) => (&*slice.elem, Count::Slice),
                    one => (one, Count::One),
                };
                match (is_named(element, "View"), &count, mutability) {
                    (true, ..) => Some(Self::Views { view: element.clone(), writable: mutability.is_some(), count }),
                    (false, Count::Slice, None) => of_scalars(element, count),
                    _ => None,
                }
            }
            _ if is_named(ty, "Option") => match Self::of(first_argument(ty)?, scalars)? {
                Self::Views { view, writable, count: Count::One } => {
                    Some(Self::Views { view, writable, count: Count::Optional })
                }
                _ => None,
            },
            _ => of_scalars(ty, Count::One),
        }
    }
}

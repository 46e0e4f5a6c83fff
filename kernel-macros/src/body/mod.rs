//! Rewrites the body of a function into Rust that builds IR.

mod attributes;
mod calls;
mod control;
mod expressions;
mod library;
mod loans;
mod macros;
mod matches;
mod patterns;
mod places;
mod statements;

use crate::{
    Errors,
    paths::{hidden, mentions, support},
    types::Scalars,
};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{spanned::Spanned, *};

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Kernel,
    Free,
    Method,
    /// The method of an `impl Drop`.
    Drop,
    /// `Iterator::next`, which must give Rust's own `Option`.
    Next,
}

#[derive(Clone, Copy, PartialEq)]
enum Binding {
    /// Holds values, which never change, or references of any kind.
    Fixed,
    /// A shared reference.
    Shared,
    /// Is declared as a scalar or a `&View`, so that nothing can be changed through it.
    Inert,
    /// Holds GPU variables, so each read takes a snapshot.
    Variable,
    /// A `&mut` parameter, which is likely to point at variables.
    Mutable,
    /// Holds plain Rust data, so each read makes constants of its scalars.
    Comptime,
}

impl Binding {
    fn behind(mutability: &Option<Token![mut]>) -> Self {
        if mutability.is_some() { Self::Mutable } else { Self::Shared }
    }
}

/// Something that `break`, `continue` or `return` can leave.
struct JumpTarget {
    kind: TargetKind,
    label: Option<Lifetime>,
    /// The generated local that stands for it.
    handle: Ident,
    breaks: bool,
    continues: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum TargetKind {
    Function,
    Loop,
    Block,
}

struct Rewriter<'a> {
    errors: &'a mut Errors,
    scalars: Scalars,
    /// The name of a free function, to catch it calling itself.
    own_name: Option<Ident>,
    locals: Vec<(Ident, Binding)>,
    /// How many of the locals lie outside the innermost `move` closure.
    moved_locals: usize,
    targets: Vec<JumpTarget>,
    /// The labelled block whose remaining code a jump skips.
    region: Lifetime,
    /// Jumps so far. A construct without any is sure to give a value.
    jumps: usize,
    /// Whether the function has begun a branch or a loop, so that what follows may not always be reached.
    has_branched: bool,
    /// The positions among the locals of those that are spelled like iterators, and of those declared as slices.
    iterators: Vec<usize>,
    slices: Vec<usize>,
    swapped: library::Swapped,
    repeats: Vec<loans::Repeat>,
    /// Whether this is in a closure whose parameters get their types only from later calls.
    is_untyped: bool,
    next_name: usize,
}

/// Removes an attribute, and says whether it was there.
pub fn take_attribute(attributes: &mut Vec<Attribute>, name: &str) -> bool {
    attributes.extract_if(.., |attribute| attribute.path().is_ident(name)).count() > 0
}

pub fn rewrite(
    kind: Function,
    signature: &mut Signature,
    body: Option<&mut Block>,
    outer: &Scalars,
    errors: &mut Errors,
) {
    if let Some(keyword) = signature.asyncness.take() {
        errors.add(keyword, "GPU code cannot be `async`: remove it, since launches are queued already");
    }
    if let Some(keyword) = signature.constness.take() {
        errors.add(keyword, "GPU code cannot be `const`: remove it, since calls with constant arguments are folded");
    }
    let earlier_errors = errors.0.len();
    let scalars = outer.within(&mut signature.generics, errors);
    if kind == Function::Next {
        signature.output = parse_quote_spanned!(signature.output.span()=> -> ::std::option::Option<Self::Item>);
    } else {
        scalars.rewrite_output(&mut signature.output, errors);
    }
    let mut rewriter = Rewriter {
        errors,
        scalars,
        own_name: matches!(kind, Function::Kernel | Function::Free).then(|| signature.ident.clone()),
        locals: vec![],
        moved_locals: 0,
        targets: vec![],
        region: Lifetime::new("'function", Span::mixed_site()),
        jumps: 0,
        has_branched: false,
        iterators: vec![],
        slices: vec![],
        swapped: Default::default(),
        repeats: vec![],
        is_untyped: false,
        next_name: 0,
    };
    body.iter().for_each(|body| visit::Visit::visit_block(&mut rewriter.swapped, body));
    let inputs = signature.inputs.iter_mut().filter(|input| body.is_some() || matches!(input, FnArg::Typed(_)));
    let bindings: TokenStream = inputs.map(|input| rewriter.parameter(input, kind)).collect();
    if let Some(body) = body {
        attributes::check(body, rewriter.errors);
        let support = support(Span::call_site());
        let statements = rewriter.function(kind == Function::Kernel, |rewriter| rewriter.block(body));
        let statements = match kind {
            Function::Next => quote!(#support::Maybe::constant({ #statements })),
            _ => statements,
        };
        let (frame, name) = (hidden("_frame"), signature.ident.to_string());
        let guard = (kind == Function::Drop).then(|| quote!(if !#support::dropping::<Self>() { return; }));
        let tokens = quote! {
            #[allow(unused_imports)]
            use #support::methods::*;
            #guard
            let #frame = #support::Frame::enter(#name);
            #bindings
            #statements
        };
        // A body with holes in it would only add errors of rustc's own to ours.
        let errors = Errors(rewriter.errors.0.split_off(earlier_errors));
        let tokens = if errors.0.is_empty() { tokens } else { errors.into_token_stream() };
        body.stmts = vec![Stmt::Expr(Expr::Verbatim(tokens), None)];
    }
}

impl Rewriter<'_> {
    /// Returns the statements that make the parameter ready for the body.
    fn parameter(&mut self, input: &mut FnArg, kind: Function) -> TokenStream {
        let support = support(input.span());
        let input = match input {
            FnArg::Typed(input) => input,
            FnArg::Receiver(Receiver { reference: Some(_), mutability, self_token, .. }) => {
                self.locals.push(((*self_token).into(), Binding::behind(mutability)));
                return TokenStream::new();
            }
            // The caller's receiver may be a variable, which must not change with this copy, nor this copy with it.
            FnArg::Receiver(Receiver { mutability, self_token, .. }) => {
                let is_variable = mutability.replace(Default::default()).is_some();
                self.locals.push(((*self_token).into(), if is_variable { Binding::Variable } else { Binding::Fixed }));
                let home = is_variable.then(|| self.home(&(*self_token).into(), false));
                return quote!(#self_token = #support::Probe(#self_token).own_receiver(#is_variable); #home);
            }
        };
        if !take_attribute(&mut input.attrs, "comptime") {
            let is_inert = self.scalars.is_inert(&input.ty);
            match &*input.ty {
                Type::Reference(to) if matches!(*to.elem, Type::Slice(_)) && self.scalars.is_inert(&to.elem) => {
                    self.slices.push(self.locals.len());
                }
                ty @ Type::ImplTrait(_) if mentions(ty.to_token_stream(), &|name| name == "Iterator") => {
                    self.iterators.push(self.locals.len());
                }
                _ => {}
            }
            self.scalars.rewrite(&mut input.ty, self.errors);
            // A reference needs no snapshot, and rustc's advice about it is better without one.
            if let (Pat::Ident(PatIdent { ident, mutability: None, .. }), Type::Reference(ty)) =
                (&*input.pat, &*input.ty)
            {
                self.locals
                    .push((ident.clone(), if is_inert { Binding::Inert } else { Binding::behind(&ty.mutability) }));
                let needs_home = kind == Function::Kernel && ty.mutability.is_some();
                return if needs_home { self.home(ident, true) } else { TokenStream::new() };
            }
            return self.bind_as(&mut input.pat, if is_inert { Binding::Inert } else { Binding::Fixed });
        }
        let Pat::Ident(PatIdent { ident: name, mutability: None, .. }) = &*input.pat else {
            self.errors
                .add(&input.pat, "a `#[comptime]` parameter is a plain name: take it apart or copy it in the body");
            return self.bind(&mut input.pat);
        };
        self.locals.push((name.clone(), Binding::Comptime));
        // A helper's caller is GPU code, which passes every scalar as a handle.
        let written = input.ty.clone();
        if kind != Function::Kernel {
            self.scalars.rewrite(&mut input.ty, self.errors);
        }
        if input.ty.to_token_stream().to_string() == written.to_token_stream().to_string() {
            return TokenStream::new();
        }
        quote_spanned!(name.span()=> let #name: #written = #support::Probe(#name).lowered();)
    }

    fn fresh(&mut self, name: &str) -> Ident {
        self.next_name += 1;
        hidden(&format!("{name}{}", self.next_name))
    }

    /// A local that errors can be about. rustc would report a hygienic one at the attribute.
    fn stand_in_for(&mut self, tokens: impl ToTokens) -> Ident {
        Ident::new(&self.fresh("tilewright_part").to_string(), tokens.span())
    }

    /// Runs `rewrite`, and then forgets the locals that it declared.
    fn scoped<T>(&mut self, rewrite: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        let result = rewrite(self);
        self.locals.truncate(outer);
        self.iterators.retain(|&position| position < outer);
        result
    }

    /// The position among the locals of an expression that is one of them.
    fn position_of(&self, expression: &Expr) -> Option<usize> {
        let Expr::Path(ExprPath { path, .. }) = places::bare(expression) else { return None };
        self.locals.iter().rposition(|(local, _)| path.is_ident(local))
    }

    fn lookup(&mut self, path: &ExprPath) -> Option<Binding> {
        let name = path.path.get_ident()?;
        let position = self.locals.iter().rposition(|(local, _)| local == name)?;
        let binding = self.locals[position].1;
        if binding == Binding::Variable && position < self.moved_locals {
            let fix = format!("remove `move`, or first copy it with `let {name} = {name};`");
            self.errors.add(name, format!("a `move` closure cannot capture the `mut` variable `{name}`: {fix}"));
        }
        Some(binding)
    }

    /// Reports a mistake, and returns an expression of any type to stand in its place.
    fn reject(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) -> TokenStream {
        let support = support(tokens.span());
        self.errors.add(tokens, message);
        quote!(#support::unreachable())
    }
}

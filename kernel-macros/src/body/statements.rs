//! Blocks, `let` and patterns.

use super::{
    Binding, Rewriter, library,
    patterns::borrows_mutably,
    places::{bare, is_place},
};
use crate::{
    paths::{is_capitalised, support},
    types::last_segment,
};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{spanned::Spanned, visit_mut::VisitMut, *};

/// The names that a pattern binds, each with its `mut`, which is taken out of the pattern.
#[derive(Default)]
struct Names(Vec<(Ident, Option<Token![mut]>)>);

impl VisitMut for Names {
    fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
        let mutability = if pattern.by_ref.is_none() { pattern.mutability.take() } else { None };
        if !is_capitalised(&pattern.ident) && !self.0.iter().any(|(name, _)| *name == pattern.ident) {
            self.0.push((pattern.ident.clone(), mutability));
        }
        visit_mut::visit_pat_ident_mut(self, pattern);
    }
}

fn is_comptime(expression: &Expr) -> bool {
    matches!(expression, Expr::Macro(call) if call.mac.path.is_ident("comptime"))
}

fn gives_handles(source: &Expr) -> bool {
    match bare(source) {
        Expr::MethodCall(call) => {
            (call.method == "map" && matches!(call.args.first(), Some(Expr::Closure(_))))
                || gives_handles(&call.receiver)
        }
        Expr::Call(call) => matches!(&*call.func, Expr::Path(function) if function.path.segments[0].ident == "Vec"),
        Expr::Macro(call) => call.mac.path.is_ident("vec"),
        other => matches!(other, Expr::Range(_) | Expr::Array(_)),
    }
}

/// A statement that attributes what follows to this place. The language's own library passes on its caller's place.
pub fn locate(span: Span) -> TokenStream {
    if std::env::var_os("CARGO_CRATE_NAME").is_some_and(|name| name == "tilewright_runtime") {
        return TokenStream::new();
    }
    let support = support(span);
    quote_spanned!(span=> #support::here();)
}

impl Rewriter<'_> {
    pub(super) fn block(&mut self, block: &Block) -> TokenStream {
        let outer_imports = self.imports.len();
        let statements: TokenStream = self.scoped(|this| block.stmts.iter().map(|s| this.statement(s)).collect());
        self.imports.truncate(outer_imports);
        quote_spanned!(block.span()=> { #statements })
    }

    /// The value of an arm, which may be on a line of its own without being a statement.
    pub(super) fn located(&mut self, expression: &Expr) -> TokenStream {
        let (located, value) = (locate(expression.span()), self.value(expression));
        quote_spanned!(expression.span()=> { #located #value })
    }

    fn statement(&mut self, statement: &Stmt) -> TokenStream {
        let located = locate(statement.span());
        let rewritten = match statement {
            Stmt::Item(Item::Use(item)) => {
                // Calls of what it brings in may all go to stand-ins.
                library::imports(&item.tree, None, &mut self.imports);
                return quote!(#[allow(unused_imports)] #item);
            }
            Stmt::Item(item) => return item.to_token_stream(),
            Stmt::Local(local) => self.local(local),
            Stmt::Macro(StmtMacro { mac, semi_token, .. }) => {
                let call = self.macro_call(mac);
                quote!({ #call } #semi_token)
            }
            Stmt::Expr(expression, semicolon) => {
                let value = self.value(expression);
                quote!(#value #semicolon)
            }
        };
        quote!(#located #rewritten)
    }

    fn local(&mut self, local: &Local) -> TokenStream {
        let Local { attrs, let_token, pat, init, .. } = local;
        let Some(LocalInit { expr, diverge, .. }) = init else { return self.unset(local) };
        let mut pattern = pat.clone();
        if diverge.is_none()
            && is_comptime(expr)
            && let Expr::Macro(call) = &**expr
            && let names = names_in(&mut pattern.clone())
            && names.iter().all(|(_, mutability)| mutability.is_none())
        {
            let (plain, support) = (self.plain_block(&call.mac.tokens), support(call.span()));
            let snapshots = names.iter().map(|(name, _)| name);
            let snapshots = quote!(#(let #snapshots = #support::Probe(#snapshots).snapshot();)*);
            self.locals.extend(names.into_iter().map(|(name, _)| (name, Binding::Comptime)));
            return quote!(#(#attrs)* #let_token #pattern = #plain; #snapshots);
        }
        let value = match diverge {
            Some((_, otherwise)) => {
                let value;
                (pattern, value) = self.let_else(pat, expr, otherwise);
                value
            }
            None if borrows_mutably(pat) && is_place(expr) => {
                let reference = self.borrowed_subject(expr);
                quote!(*#reference)
            }
            None => {
                let is_untyped =
                    |closure: &ExprClosure| closure.inputs.iter().any(|input| !matches!(input, Pat::Type(_)));
                let outer = self.is_untyped;
                self.is_untyped |= matches!(bare(expr), Expr::Closure(closure) if is_untyped(closure));
                let value = match pat {
                    Pat::Type(_) => self.argument(expr),
                    _ => self.first_value(expr),
                };
                self.is_untyped = outer;
                value
            }
        };
        if let Pat::Type(typed) = &mut pattern {
            self.rewrite_vec(&mut typed.ty, expr);
        }
        let binding = match bare(expr) {
            Expr::Reference(ExprReference { mutability, .. }) if matches!(pat, Pat::Ident(_)) => {
                Binding::behind(mutability)
            }
            // A closure's own body answers for what it captures.
            Expr::Closure(_) | Expr::Lit(_) | Expr::Cast(_) | Expr::Binary(_) | Expr::Range(_) => Binding::Inert,
            _ => Binding::Fixed,
        };
        if let (Pat::Ident(_), Some(kind)) = (pat, self.iterator_kind(expr)) {
            self.name_iterator(kind);
        }
        let bindings = self.bind_from(&mut pattern, binding, expr);
        quote!(#(#attrs)* #let_token #pattern = #value; #bindings)
    }

    /// A `let` with no value. Its names are variables, since each path assigns to them.
    fn unset(&mut self, Local { attrs, let_token, pat, .. }: &Local) -> TokenStream {
        let (mut pattern, span, support) = (pat.clone(), pat.span(), support(pat.span()));
        if let Pat::Type(typed) = &mut pattern {
            self.scalars.rewrite(&mut typed.ty, self.errors);
        }
        let variables = names_in(&mut pattern).into_iter().map(|(name, _)| {
            let (home, text) = (self.home(&name, false), name.to_string());
            self.locals.push((name.clone(), Binding::Variable));
            quote_spanned!(span=> let mut #name = #support::variable(#name, #text); #home)
        });
        quote_spanned!(span=> #(#attrs)* #let_token #pattern = #support::unset(); #(#variables)*)
    }

    /// Rewrites the `T` of a `Vec<T>`, if what fills it is spelled like GPU values and not like plain data.
    pub(super) fn rewrite_vec(&mut self, ty: &mut Type, source: &Expr) {
        if last_segment(ty).is_some_and(|last| last.ident == "Vec")
            && gives_handles(source)
            && let Type::Path(TypePath { path, .. }) = ty
            && let Some(PathArguments::AngleBracketed(list)) = path.segments.last_mut().map(|last| &mut last.arguments)
            && let Some(GenericArgument::Type(element)) = list.args.first_mut()
        {
            self.scalars.rewrite(element, self.errors);
        }
    }

    /// Binds a pattern to `source`, or to its items.
    pub(super) fn bind_from(&mut self, pattern: &mut Pat, binding: Binding, source: &Expr) -> TokenStream {
        let (first, bindings) = (self.locals.len(), self.bind_as(pattern, binding));
        if library::gives_slices(source) {
            self.slices.extend(first..self.locals.len());
        }
        bindings
    }

    /// Declares the names in a pattern. Returns statements that bind each again, as values or as GPU variables.
    pub(super) fn bind(&mut self, pattern: &mut Pat) -> TokenStream {
        self.bind_as(pattern, Binding::Fixed)
    }

    /// `binding` is what the names without `mut` are known to be.
    pub(super) fn bind_as(&mut self, pattern: &mut Pat, mut binding: Binding) -> TokenStream {
        if let Pat::Type(typed) = pattern {
            if self.scalars.is_inert(&typed.ty) {
                binding = Binding::Inert;
            }
            self.scalars.rewrite(&mut typed.ty, self.errors);
        }
        let mut statements = TokenStream::new();
        for (name, mutability) in names_in(pattern) {
            let (support, text) = (support(name.span()), name.to_string());
            let value = quote_spanned!(name.span()=> #support::Probe(#name).lift().bind(#text));
            statements.extend(match mutability {
                Some(_) => {
                    let home = self.home(&name, false);
                    let swappable = self.swapped.0.contains(&name).then(|| quote!(.swappable()));
                    quote_spanned!(name.span()=> let #mutability #name = #support::Probe(#value) #swappable.declare(#text); #home)
                }
                None => quote_spanned!(name.span()=> let #name = #value;),
            });
            self.locals.push((name, if mutability.is_some() { Binding::Variable } else { binding }));
        }
        statements
    }
}

pub fn names_in(pattern: &mut Pat) -> Vec<(Ident, Option<Token![mut]>)> {
    let mut names = Names::default();
    names.visit_pat_mut(pattern);
    names.0
}

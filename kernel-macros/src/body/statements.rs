//! Blocks, `let` and patterns.

use super::{Binding, Rewriter, library, places::bare};
use crate::paths::{is_capitalised, support};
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
        let statements: TokenStream = self.scoped(|this| block.stmts.iter().map(|s| this.statement(s)).collect());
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
        let mut pattern = pat.clone();
        if let Some(LocalInit { expr, diverge: None, .. }) = init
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
        let value = match init {
            Some(LocalInit { expr, diverge: Some((_, otherwise)), .. }) => {
                let value;
                (pattern, value) = self.let_else(pat, expr, otherwise);
                value
            }
            Some(LocalInit { expr, .. }) => {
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
            None => self.reject(local, "a variable needs a first value: write `let x = if .. { a } else { b };`"),
        };
        let binding = match init.as_ref().map(|init| bare(&init.expr)) {
            Some(Expr::Reference(ExprReference { mutability, .. })) if matches!(pat, Pat::Ident(_)) => {
                Binding::behind(mutability)
            }
            // A closure's own body answers for what it captures.
            Some(Expr::Closure(_) | Expr::Lit(_) | Expr::Cast(_) | Expr::Binary(_) | Expr::Range(_)) => Binding::Inert,
            _ => Binding::Fixed,
        };
        let is_iterator = |init: &LocalInit| library::is_iterator(&init.expr) || self.continues_iterator(&init.expr);
        if matches!(pat, Pat::Ident(_)) && init.as_ref().is_some_and(is_iterator) {
            self.iterators.push(self.locals.len());
        }
        let bindings = self.bind_as(&mut pattern, binding);
        quote!(#(#attrs)* #let_token #pattern = #value; #bindings)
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

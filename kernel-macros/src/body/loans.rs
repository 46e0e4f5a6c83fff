//! Tells the runtime which places each call is given, so that it can keep plain Rust from changing them once where the
//! GPU should change them on some paths, or many times.

use super::{Binding, Rewriter, places::bare};
use crate::paths::support;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{spanned::Spanned, *};

/// A loop or a closure, whose code may run again with no later use of what it lent.
pub struct Repeat {
    /// How many of the locals lie outside it.
    outer_locals: usize,
    /// Whether its body cannot move them, as that of a `for` cannot.
    keeps_locals: bool,
    checks: Vec<TokenStream>,
}

/// A local, or the part of it that an expression names before its first index.
struct Rooted {
    tokens: TokenStream,
    name: Ident,
    position: usize,
    binding: Binding,
    is_whole: bool,
    is_indexed: bool,
}

/// The locals that plain code may name.
fn names_in(tokens: TokenStream, names: &mut Vec<Ident>) {
    let mut dots = 0;
    for token in tokens {
        match &token {
            TokenTree::Group(group) if group.delimiter() != Delimiter::None || dots != 1 => {
                names_in(group.stream(), names)
            }
            TokenTree::Ident(name) if dots != 1 && !names.contains(name) => names.push(name.clone()),
            _ => {}
        }
        dots = if matches!(&token, TokenTree::Punct(dot) if dot.as_char() == '.') { dots + 1 } else { 0 };
    }
}

impl Rewriter<'_> {
    fn rooted(&self, expression: &Expr) -> Option<Rooted> {
        let extended = |base: &Expr, extend: &dyn Fn(&TokenStream) -> TokenStream| {
            let base = self.rooted(base)?;
            Some(if base.is_indexed { base } else { Rooted { tokens: extend(&base.tokens), is_whole: false, ..base } })
        };
        match bare(expression) {
            Expr::Path(ExprPath { path, .. }) => {
                let position = self.locals.iter().rposition(|(local, _)| path.is_ident(local))?;
                let (name, binding) = (path.get_ident()?.clone(), self.locals[position].1);
                Some(Rooted { tokens: quote!(#name), name, position, binding, is_whole: true, is_indexed: false })
            }
            Expr::Field(ExprField { base, member, .. }) => extended(base, &|base| quote!(#base.#member)),
            Expr::Unary(ExprUnary { op: UnOp::Deref(star), expr, .. }) => extended(expr, &|base| quote!((#star #base))),
            Expr::Index(ExprIndex { expr, .. }) => Some(Rooted { is_indexed: true, ..self.rooted(expr)? }),
            _ => None,
        }
    }

    fn watched(&self, place: &Rooted) -> TokenStream {
        let (span, tokens) = (place.name.span(), &place.tokens);
        let (support, how) = (support(span), if self.is_untyped { quote!(itself) } else { quote!(referent) });
        quote_spanned!(span=> #support::Probe(&#tokens).#how().watched())
    }

    /// Has the variables of a place compared with their home before `value` is computed.
    pub(super) fn verified(&self, place: &Expr, value: TokenStream) -> TokenStream {
        let can_change =
            |place: &Rooted| matches!(place.binding, Binding::Variable | Binding::Mutable | Binding::Fixed);
        let Some(place) = self.rooted(place).filter(can_change) else { return value };
        let (span, watched) = (place.name.span(), self.watched(&place));
        let support = support(span);
        quote_spanned!(span=> #support::with(#watched.verify(), #value))
    }

    /// `is_borrowed` is whether the call may borrow the place mutably, and not only take its value.
    pub(super) fn lend(&mut self, place: &Expr, is_borrowed: bool, loans: &mut Vec<TokenStream>) {
        let Some(place) = self.rooted(place).filter(|place| place.binding != Binding::Inert) else { return };
        let is_declared_mutable = matches!(place.binding, Binding::Variable | Binding::Mutable);
        // Any other local may be a `&mut`, which its type shows, and its fields are then mutable too.
        let may_change = is_borrowed && (is_declared_mutable || (place.binding == Binding::Fixed && !place.is_whole));
        let (watched, name) = (self.watched(&place), format!("`{}`", place.name));
        loans.push(quote!(#watched.lend(#name, #may_change)));
        let has_changed = may_change || matches!(place.binding, Binding::Mutable | Binding::Fixed);
        if let Some(repeat) = self.repeats.last_mut().filter(|repeat| place.position < repeat.outer_locals)
            && has_changed
            && (is_declared_mutable || repeat.keeps_locals)
            && !repeat.checks.iter().any(|check| check.to_string() == watched.to_string())
        {
            repeat.checks.push(watched);
        }
    }

    pub(super) fn lend_argument(&mut self, argument: &Expr, loans: &mut Vec<TokenStream>) {
        match bare(argument) {
            Expr::Reference(ExprReference { expr, mutability, .. }) => self.lend(expr, mutability.is_some(), loans),
            Expr::Tuple(ExprTuple { elems, .. }) | Expr::Array(ExprArray { elems, .. }) => {
                elems.iter().for_each(|element| self.lend_argument(element, loans));
            }
            Expr::Struct(literal) => literal.fields.iter().for_each(|field| self.lend_argument(&field.expr, loans)),
            // An element is read, and so is verified already.
            Expr::Index(_) => {}
            other => {
                let first = loans.len();
                self.lend(other, false, loans);
                loans[first..].iter_mut().for_each(|loan| loan.extend(quote!(.by_value())));
            }
        }
    }

    /// The body of a `comptime!`, which may do anything to the locals that it names.
    pub(super) fn plain_block(&mut self, tokens: &TokenStream) -> TokenStream {
        let (mut names, mut loans) = (vec![], vec![]);
        names_in(tokens.clone(), &mut names);
        for name in names {
            self.lend(&Expr::Path(ExprPath { attrs: vec![], qself: None, path: name.into() }), true, &mut loans);
        }
        lent(loans, quote!({ #tokens }), "comptime!")
    }

    /// Gives the statements to run at the end of each round, with what `rewrite` gives.
    pub(super) fn repeated<T>(&mut self, keeps_locals: bool, rewrite: impl FnOnce(&mut Self) -> T) -> (T, TokenStream) {
        self.repeats.push(Repeat { outer_locals: self.locals.len(), keeps_locals, checks: vec![] });
        let result = rewrite(self);
        let checks = self.repeats.pop().expect("pushed above").checks;
        (result, quote!(#(#checks.verify();)*))
    }

    /// Registers a `let mut`, or what a kernel's `&mut` parameter points at.
    pub(super) fn home(&mut self, name: &Ident, is_pointer: bool) -> TokenStream {
        let (support, home, text) = (support(name.span()), self.fresh("_home"), name.to_string());
        let place = if is_pointer { quote!(*#name) } else { name.to_token_stream() };
        quote_spanned!(name.span()=> let #home = #support::Probe(&#place).itself().watched().home(#text);)
    }
}

pub fn lent(loans: Vec<TokenStream>, call: TokenStream, callee: &str) -> TokenStream {
    let (span, support) = (call.span(), support(call.span()));
    if loans.is_empty() { call } else { quote_spanned!(span=> #support::lent([#(#loans),*], #call, #callee)) }
}

//! `match`, and all that stands for one. What may be decided at run time is a chain of branches. A match on plain Rust
//! data stays Rust's own.

use super::{
    Rewriter,
    patterns::{Captures, Tests},
    places::bare,
    statements::names_in,
};
use crate::paths::{hidden, support};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{spanned::Spanned, *};

/// An arm whose pattern has been tested.
struct Case<'a> {
    arm: &'a Arm,
    condition: Ident,
    captures: Captures,
}

/// Whether naming it twice does nothing twice.
fn is_named_place(expression: &Expr) -> bool {
    match bare(expression) {
        Expr::Field(ExprField { base, .. }) | Expr::Unary(ExprUnary { op: UnOp::Deref(_), expr: base, .. }) => {
            is_named_place(base)
        }
        Expr::Path(path) => path.path.get_ident().is_some_and(|name| !crate::paths::is_capitalised(name)),
        _ => false,
    }
}

/// Splits `let pattern = subject && guard` into the `let` and the guard.
pub fn let_condition(condition: &Expr) -> Option<(&ExprLet, Option<Expr>)> {
    match bare(condition) {
        Expr::Let(test) => Some((test, None)),
        Expr::Binary(ExprBinary { left, op: op @ BinOp::And(_), right, .. }) => {
            let (test, guard) = let_condition(left)?;
            Some((test, Some(guard.map_or_else(|| (**right).clone(), |guard| parse_quote!(#guard #op #right)))))
        }
        _ => None,
    }
}

impl Rewriter<'_> {
    /// `match subject { pattern if guard => then, _ => otherwise }`.
    pub(super) fn two_way(
        &mut self,
        subject: &Expr,
        pattern: &Pat,
        guard: Option<Expr>,
        [then, otherwise]: [Expr; 2],
    ) -> TokenStream {
        let arm = |pat, guard: Option<Expr>, body| Arm {
            attrs: vec![],
            pat,
            guard: guard.map(|guard| (Default::default(), Box::new(guard))),
            fat_arrow_token: Default::default(),
            body: Box::new(body),
            comma: None,
        };
        self.choice(subject, &[arm(pattern.clone(), guard, then), arm(parse_quote!(_), None, otherwise)])
    }

    /// The value of `let pattern = subject else { .. }`, and the pattern that takes it apart.
    pub(super) fn let_else(&mut self, pattern: &Pat, subject: &Expr, otherwise: &Expr) -> (Pat, TokenStream) {
        let mut inner = pattern.clone();
        let (names, mutabilities): (Vec<_>, Vec<_>) = names_in(&mut inner).into_iter().unzip();
        let value = self.two_way(subject, &inner, None, [parse_quote!((#(#names,)*)), otherwise.clone()]);
        (parse_quote!((#(#mutabilities #names,)*)), value)
    }

    /// `subject?`, of an `Option`.
    pub(super) fn attempt(&mut self, ExprTry { expr, question_token, .. }: &ExprTry) -> TokenStream {
        let (span, value) = (question_token.span(), self.stand_in_for(question_token));
        let arms = [parse_quote!(#value), parse_quote_spanned!(span=> return None)];
        self.two_way(expr, &parse_quote_spanned!(span=> Some(#value)), None, arms)
    }

    pub(super) fn choice(&mut self, scrutinee: &Expr, arms: &[Arm]) -> TokenStream {
        let tests = Tests::of(arms.iter().map(|arm| &arm.pat));
        if !tests.may_be_at_run_time() && arms.iter().all(|arm| arm.guard.is_none()) {
            return self.comptime_choice(scrutinee, arms);
        }
        let (span, support, name) = (scrutinee.span(), support(scrutinee.span()), self.stand_in_for(scrutinee));
        let is_on_scalars = tests.scalar && !(tests.option || tests.path || tests.plain);
        let (subject, value) = match is_named_place(scrutinee) && !is_on_scalars {
            true => (self.place(scrutinee), self.verified(scrutinee, quote!(()))),
            false if is_on_scalars => (name.to_token_stream(), self.operand(scrutinee)),
            false => (name.to_token_stream(), self.value(scrutinee)),
        };
        // An arm with alternatives that bind names is one arm for each.
        let split = |arm: &Arm| match &arm.pat {
            Pat::Or(or) if !names_in(&mut arm.pat.clone()).is_empty() => {
                or.cases.iter().map(|case| Arm { pat: case.clone(), ..arm.clone() }).collect()
            }
            _ => vec![arm.clone()],
        };
        let arms: Vec<_> = arms.iter().flat_map(split).collect();
        // All are tested first, since an arm may assign to the subject.
        let mut conditions = TokenStream::new();
        let cases = arms.iter().map(|arm| {
            let (condition, test, mut captures) = (self.fresh("_matches"), self.test(&arm.pat, &subject), vec![]);
            conditions.extend(quote!(let #condition = #test;));
            self.capture(&arm.pat, &subject, &mut captures);
            Case { arm, condition, captures }
        });
        let cases: Vec<_> = cases.collect();
        let coverage = match is_on_scalars {
            true => covers_every_scalar(&name, &arms),
            false if arms.last().is_some_and(|last| Tests::of([&last.pat]).is_empty()) => quote!(),
            false => {
                let conditions = cases.iter().map(|case| &case.condition);
                quote_spanned!(span=> #support::assert([#(#conditions)|*], "no arm of this `match` is taken".into());)
            }
        };
        let chain = self.chain(&cases);
        quote_spanned!(span=> match #value { #[allow(unused_variables)] #name => { #conditions #coverage #chain } })
    }

    fn comptime_choice(&mut self, scrutinee: &Expr, arms: &[Arm]) -> TokenStream {
        let subject = self.scrutinee(scrutinee);
        let arms = arms.iter().map(|arm| {
            let mut pattern = arm.pat.clone();
            let (bindings, body) = self.scoped(|this| (this.bind(&mut pattern), this.located(&arm.body)));
            quote!(#pattern => { #bindings #body })
        });
        let arms: TokenStream = arms.collect();
        let check = self.verified(scrutinee, quote!(()));
        quote!({ #check; match #subject { #arms } })
    }

    fn chain(&mut self, cases: &[Case<'_>]) -> TokenStream {
        let [Case { arm, condition, captures }, rest @ ..] = cases else { return quote!(()) };
        let (span, support) = (arm.pat.span(), support(arm.pat.span()));
        let with_captures = |this: &mut Self, expression: &Expr| {
            this.scoped(|this| {
                let bindings = captures.iter().cloned().map(|(mut pattern, part)| {
                    let binding = this.bind(&mut pattern);
                    let otherwise = Tests::of([&pattern]).plain || matches!(pattern, Pat::Slice(_));
                    let otherwise = otherwise.then(|| quote!(else { ::std::unreachable!() }));
                    quote!(#[allow(irrefutable_let_patterns)] let #pattern = (#part) #otherwise; #binding)
                });
                let bindings: TokenStream = bindings.collect();
                let value = this.located(expression);
                quote!({ #[allow(unused_variables)] { #bindings #value } })
            })
        };
        if rest.is_empty() {
            return with_captures(self, &arm.body);
        }
        let mut condition = condition.to_token_stream();
        if let Some((_, guard)) = &arm.guard {
            let mut guard = |this: &mut Self| with_captures(this, guard);
            condition = self.branch(condition, span, &mut guard, &mut |_| quote!(#support::literal([false])));
        }
        self.branch(condition, span, &mut |this| with_captures(this, &arm.body), &mut |this| this.chain(rest))
    }
}

/// A closure that is never called, and has rustc check that the patterns cover every value.
fn covers_every_scalar(subject: &Ident, arms: &[Arm]) -> TokenStream {
    let (span, support, check) = (subject.span(), support(subject.span()), hidden("_covers"));
    if arms.last().is_some_and(|last| last.guard.is_none() && Tests::of([&last.pat]).is_empty()) {
        return quote!();
    }
    let unguarded = arms.iter().filter(|arm| arm.guard.is_none()).map(|Arm { pat, body, .. }| {
        // rustc suggests a missing arm after the last token of the last one.
        let end = body.to_token_stream().into_iter().last().map_or(body.span(), |last| last.span());
        quote_spanned!(end=> #pat => (),)
    });
    quote_spanned! {span=>
        #[allow(unused_variables, unused_mut, clippy::match_single_binding, clippy::single_match)]
        let #check = || match #support::Lower::lower(#subject) { #(#unguarded)* };
    }
}

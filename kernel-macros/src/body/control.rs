//! Branches, loops and jumps.
//!
//! The generated code runs once, while the kernel is built, and visits each arm in turn. A jump is recorded, and then
//! skips the rest of its arm by leaving a labelled block: its region.

use super::{Binding, JumpTarget, Rewriter, TargetKind, loans::lent, matches::let_condition, places::bare};
use crate::paths::{hidden, support};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{spanned::Spanned, *};

pub type Arm<'a, 'b> = &'a mut dyn FnMut(&mut Rewriter<'b>) -> TokenStream;

impl<'b> Rewriter<'b> {
    /// Rewrites something in a region of its own, and returns the region's label with it.
    fn in_region(&mut self, rewrite: impl FnOnce(&mut Self) -> TokenStream) -> (Lifetime, TokenStream) {
        let label = Lifetime::new(&format!("'{}", self.fresh("region")), Span::mixed_site());
        let outer = std::mem::replace(&mut self.region, label);
        self.has_branched = true;
        let tokens = rewrite(self);
        (std::mem::replace(&mut self.region, outer), tokens)
    }

    /// Rewrites something that jumps can leave.
    fn in_target(
        &mut self,
        kind: TargetKind,
        label: Option<&Label>,
        rewrite: impl FnOnce(&mut Self) -> TokenStream,
    ) -> (JumpTarget, Lifetime, TokenStream) {
        let (label, handle) = (label.map(|label| label.name.clone()), self.fresh("target"));
        self.targets.push(JumpTarget { kind, label, handle, breaks: false, continues: false });
        let (region, tokens) = self.in_region(rewrite);
        (self.targets.pop().expect("pushed above"), region, tokens)
    }

    /// The value of a construct, which has none if every path through it jumped away.
    fn result(&self, join: TokenStream, jumps_before: usize, span: Span) -> TokenStream {
        let (support, region, value) = (support(span), &self.region, hidden("value"));
        let nothing = if self.jumps == jumps_before { quote!(#support::unreachable()) } else { quote!(break #region) };
        quote_spanned!(span=> match #support::Probe(#join).finish() { Some(#value) => #value, None => #nothing })
    }

    /// The body of a function or a closure.
    pub(super) fn function(&mut self, is_kernel: bool, rewrite: impl FnOnce(&mut Self) -> TokenStream) -> TokenStream {
        let (outer_targets, jumps, has_branched) = (std::mem::take(&mut self.targets), self.jumps, self.has_branched);
        let (target, region, body) = self.in_target(TargetKind::Function, None, |this| {
            this.has_branched = false;
            rewrite(this)
        });
        let has_jumps = std::mem::replace(&mut self.jumps, jumps) != jumps;
        (self.targets, self.has_branched) = (outer_targets, has_branched);
        if !has_jumps {
            return body;
        }
        let (support, handle) = (support(Span::call_site()), target.handle);
        let result = self.result(quote!(#handle.close()), jumps, Span::call_site());
        let open = if is_kernel { quote!(kernel) } else { quote!(new) };
        quote! {
            let #handle = #support::Block::#open();
            #region: { #handle.fall_out(#body); }
            #result
        }
    }

    pub(super) fn labelled_block(&mut self, label: &Label, block: &Block) -> TokenStream {
        let (support, jumps) = (support(label.span()), self.jumps);
        let (JumpTarget { handle, .. }, region, body) =
            self.in_target(TargetKind::Block, Some(label), |this| this.block(block));
        let result = self.result(quote!(#handle.close()), jumps, label.span());
        quote!({ let #handle = #support::Block::new(); #region: { #handle.fall_out(#body); } #result })
    }

    pub(super) fn branch(
        &mut self,
        condition: TokenStream,
        span: Span,
        then: Arm<'_, 'b>,
        otherwise: Arm<'_, 'b>,
    ) -> TokenStream {
        let (support, branch, jumps) = (support(span), self.fresh("branch"), self.jumps);
        let (then_region, then) = self.in_region(then);
        let (else_region, otherwise) = self.in_region(otherwise);
        let result = self.result(quote!(#branch.close()), jumps, span);
        quote_spanned! {span=> {
            let #branch = #support::Branch::new([#condition]);
            if #branch.enter_then() { #then_region: { #branch.fall_out(#then); } }
            if #branch.enter_else() { #else_region: { #branch.fall_out(#otherwise); } }
            #result
        }}
    }

    pub(super) fn conditional(&mut self, ExprIf { cond, then_branch, else_branch, .. }: &ExprIf) -> TokenStream {
        if let Some((ExprLet { pat, expr, .. }, guard)) = let_condition(cond) {
            let then = Expr::Block(ExprBlock { attrs: vec![], label: None, block: then_branch.clone() });
            let otherwise =
                else_branch.as_ref().map_or_else(|| parse_quote_spanned!(cond.span()=> ()), |(_, arm)| (**arm).clone());
            return self.two_way(expr, pat, guard, [then, otherwise]);
        }
        let mut otherwise = |this: &mut Self| else_branch.as_ref().map_or(quote!(()), |(_, arm)| this.located(arm));
        let condition = self.value(cond);
        self.branch(condition, cond.span(), &mut |this| this.block(then_branch), &mut otherwise)
    }

    pub(super) fn short_circuit(&mut self, left: &Expr, op: &BinOp, right: &Expr) -> TokenStream {
        let (support, condition, is_or) = (support(op.span()), self.value(left), matches!(op, BinOp::Or(_)));
        let mut decided = |_: &mut Self| quote!(#support::literal([#is_or]));
        let mut undecided = |this: &mut Self| this.value(right);
        let value = match is_or {
            true => self.branch(condition, op.span(), &mut decided, &mut undecided),
            false => self.branch(condition, op.span(), &mut undecided, &mut decided),
        };
        quote!((#value))
    }

    pub(super) fn for_loop(&mut self, repeat: &ExprForLoop) -> TokenStream {
        let unroll = repeat.attrs.iter().any(|attribute| attribute.path().is_ident("unroll"));
        let (span, support) = (repeat.expr.span(), support(repeat.expr.span()));
        let (items, jumps, mut pattern) = (self.value(&repeat.expr), self.jumps, (*repeat.pat).clone());
        let mut loans = vec![];
        self.lend_argument(&repeat.expr, &mut loans);
        let items = lent(loans, items, "for");
        let binding = if matches!(bare(&repeat.expr), Expr::Range(_)) { Binding::Inert } else { Binding::Fixed };
        let ((JumpTarget { handle, continues, .. }, region, body), checks) = self.repeated(true, |this| {
            this.in_target(TargetKind::Loop, repeat.label.as_ref(), |this| {
                let (bindings, body) =
                    this.scoped(|this| (this.bind_as(&mut pattern, binding), this.block(&repeat.body)));
                quote!(#bindings let (): () = #body;)
            })
        });
        let (rounds, item) = (self.fresh("rounds"), hidden("item"));
        let result = self.result(quote!(#handle.close_for()), jumps, span);
        // As in Rust, the temporaries of the iterator live until the loop ends.
        quote_spanned! {span=> match #support::Sequence::rounds(#items, #unroll) {
            mut #rounds => {
                let #handle = #support::Loop::new(#continues);
                while let Some(#item) = #handle.next(&mut #rounds) { #region: { let #pattern = #item; #body } #checks }
                #result
            }
        }}
    }

    /// `while` and `loop`.
    pub(super) fn open_loop(&mut self, label: &Option<Label>, condition: Option<&Expr>, body: &Block) -> TokenStream {
        if let Some(test) = condition.filter(|condition| let_condition(condition).is_some()) {
            return self.open_loop(label, None, &parse_quote_spanned!(body.span()=> { if #test #body else { break } }));
        }
        let (span, support, jumps) = (body.span(), support(body.span()), self.jumps);
        let ((JumpTarget { handle, breaks, .. }, region, body), checks) = self.repeated(false, |this| {
            this.in_target(TargetKind::Loop, label.as_ref(), |this| {
                let (handle, region) = (this.targets[this.targets.len() - 1].handle.clone(), this.region.clone());
                let test = condition.map(|condition| this.value(condition)).into_iter();
                let body = this.block(body);
                quote!(#(if !#handle.go_on_while([#test]) { break #region; })* let (): () = #body;)
            })
        });
        // Only a jump leads out of a `loop`, so there is a region to leave.
        self.jumps += usize::from(condition.is_none());
        let outer = &self.region;
        let result = match breaks || condition.is_some() {
            true => self.result(quote!(#handle.close()), jumps, span),
            false => quote!(#support::Loop::<()>::close(#handle); break #outer),
        };
        quote!({ let #handle = #support::Loop::open(); #region: { #body } #checks #result })
    }

    pub(super) fn jump(&mut self, jump: &Expr) -> TokenStream {
        let (label, value) = match jump {
            Expr::Break(ExprBreak { label, expr, .. }) => (label, expr),
            Expr::Continue(ExprContinue { label, .. }) => (label, &None),
            Expr::Return(ExprReturn { expr, .. }) => (&None, expr),
            _ => unreachable!("the caller matched a jump"),
        };
        let value = value.as_ref().map_or(quote!(()), |value| self.value(value));
        let wanted = if matches!(jump, Expr::Return(_)) { TargetKind::Function } else { TargetKind::Loop };
        let is_meant =
            |target: &&mut JumpTarget| if label.is_some() { target.label == *label } else { target.kind == wanted };
        let Some(target) = self.targets.iter_mut().rfind(is_meant) else {
            return self
                .reject(jump, "there is no such loop around this: use `return` to leave a function or a closure");
        };
        self.jumps += 1;
        let (handle, region) = (&target.handle, &self.region);
        if matches!(jump, Expr::Continue(_)) {
            target.continues = true;
            return quote_spanned!(jump.span()=> { #handle.next_round(); break #region });
        }
        target.breaks = true;
        quote_spanned!(jump.span()=> { #handle.leave([#value]); break #region })
    }
}

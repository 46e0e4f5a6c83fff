//! Expressions whose value is wanted.

use super::{
    Binding, Rewriter,
    places::{bare, is_place, is_slicing},
};
use crate::{
    paths::{hidden, is_constant, support},
    types::{is_primitive, last_segment},
};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{punctuated::Punctuated, spanned::Spanned, *};

/// Takes a snapshot of variables and makes constants of plain scalars. Everything else passes through.
pub fn lifted(expression: impl ToTokens, span: Span) -> TokenStream {
    let support = support(span);
    quote_spanned!(span=> #support::Probe(#expression).lift().snapshot())
}

/// The method that an operator such as `+=` calls.
pub fn assigning_method(op: &BinOp) -> Option<&'static str> {
    Some(match op {
        BinOp::AddAssign(_) => "add_assign",
        BinOp::SubAssign(_) => "sub_assign",
        BinOp::MulAssign(_) => "mul_assign",
        BinOp::DivAssign(_) => "div_assign",
        BinOp::RemAssign(_) => "rem_assign",
        BinOp::BitXorAssign(_) => "bitxor_assign",
        BinOp::BitAndAssign(_) => "bitand_assign",
        BinOp::BitOrAssign(_) => "bitor_assign",
        BinOp::ShlAssign(_) => "shl_assign",
        BinOp::ShrAssign(_) => "shr_assign",
        _ => return None,
    })
}

pub fn assigns(op: &BinOp) -> bool {
    assigning_method(op).is_some()
}

/// The literal in `1`, `-1` or `(-1)`.
fn number(expression: &Expr) -> Option<&Lit> {
    match bare(expression) {
        Expr::Lit(literal) => Some(&literal.lit),
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => number(expr),
        _ => None,
    }
}

impl Rewriter<'_> {
    pub(super) fn value(&mut self, expression: &Expr) -> TokenStream {
        let span = expression.span();
        let support = support(span);
        match expression {
            Expr::Lit(literal) => self.literal(&literal.lit, None),
            Expr::Path(path) if path.path.is_ident("None") => quote_spanned!(span=> <_ as #support::Nothing>::none()),
            Expr::Path(path) => match self.lookup(path) {
                Some(Binding::Variable) => self.verified(expression, lifted(path, span)),
                Some(Binding::Comptime) => lifted(path, span),
                None if path.path.segments.last().is_some_and(|last| is_constant(&last.ident)) => lifted(path, span),
                _ => path.to_token_stream(),
            },
            Expr::Field(_) => {
                let value = lifted(self.place(expression), span);
                self.verified(expression, value)
            }
            Expr::Unary(ExprUnary { op: UnOp::Deref(_), expr, .. }) => {
                let value = lifted(self.place(expression), span);
                self.verified(expression, self.copied_from(expr, value))
            }
            Expr::Index(index) if is_slicing(index) => lifted(self.place(expression), span),
            Expr::Index(index) => {
                let value = self.read_element(index);
                self.verified(expression, value)
            }
            Expr::Unary(ExprUnary { op, expr, .. }) => match (op, &**expr) {
                (UnOp::Neg(minus), Expr::Lit(literal)) => self.literal(&literal.lit, Some(minus)),
                _ => {
                    let operand = self.operand(expr);
                    quote_spanned!(span=> (#op #operand))
                }
            },
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(ExprAssign { left, right, .. }) => self.assignment(left, None, right),
            Expr::Reference(reference) => self.reference(reference, false),
            Expr::Cast(cast) => self.cast(cast),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Paren(ExprParen { expr, .. }) | Expr::Group(ExprGroup { expr, .. }) => {
                let inner = self.value(expr);
                quote_spanned!(span=> (#inner))
            }
            Expr::Tuple(tuple) => {
                let elements = self.values(&tuple.elems);
                quote_spanned!(span=> (#elements))
            }
            Expr::Array(array) => {
                let elements = self.values(&array.elems);
                quote_spanned!(span=> [#elements])
            }
            Expr::Repeat(ExprRepeat { expr, len, .. }) => {
                let element = self.value(expr);
                quote_spanned!(span=> [#element; #len])
            }
            Expr::Struct(literal) => self.struct_literal(literal),
            Expr::Range(ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                let (start, end, closed) =
                    (self.value(start), self.value(end), matches!(limits, RangeLimits::Closed(_)));
                quote_spanned!(span=> <_ as #support::Int>::integer_range([#start, #end], #closed))
            }
            Expr::Range(ExprRange { start: Some(start), .. }) => {
                let start = self.value(start);
                quote_spanned!(span=> <_ as #support::Int>::integer_range([#start, <_ as #support::Scalar>::highest()], true))
            }
            Expr::Range(range) => self.reject(range, "a range needs a start: write `0..end`"),
            Expr::Block(ExprBlock { label: None, block, .. }) => self.block(block),
            Expr::Block(ExprBlock { label: Some(label), block, .. }) => self.labelled_block(label, block),
            Expr::Unsafe(ExprUnsafe { unsafe_token, block, .. }) => {
                let block = self.block(block);
                quote!(#unsafe_token #block)
            }
            Expr::Const(block) => lifted(block, span),
            Expr::If(branch) => self.conditional(branch),
            Expr::Match(choice) => self.choice(&choice.expr, &choice.arms),
            Expr::ForLoop(repeat) => self.for_loop(repeat),
            Expr::While(ExprWhile { label, cond, body, .. }) => self.open_loop(label, Some(cond), body),
            Expr::Loop(ExprLoop { label, body, .. }) => self.open_loop(label, None, body),
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => self.jump(expression),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Try(attempt) => self.attempt(attempt),
            Expr::Let(test) => self.reject(test, "only the first part of a condition can be a `let`: nest two `if`s"),
            other => self.reject(other, "GPU code cannot do this: compute it on the host, or in `comptime! { }`"),
        }
    }

    /// The value of an operand, which may be a reference to a scalar.
    pub(super) fn operand(&mut self, expression: &Expr) -> TokenStream {
        let (value, span, support) = (self.value(expression), expression.span(), support(expression.span()));
        let may_be_reference = match bare(expression) {
            Expr::Path(_) => self
                .position_of(expression)
                .is_some_and(|at| matches!(self.locals[at].1, Binding::Fixed | Binding::Shared)),
            Expr::Unary(ExprUnary { op: UnOp::Deref(_), .. }) | Expr::Reference(_) => true,
            Expr::MethodCall(call) => ["unwrap", "unwrap_or", "expect"].iter().any(|name| call.method == name),
            Expr::Field(field) => matches!(field.member, Member::Unnamed(_)),
            _ => false,
        };
        if may_be_reference && !self.is_untyped {
            quote_spanned!(span=> #support::Probe(#value).operand())
        } else {
            value
        }
    }

    /// A value that nothing has given a type yet, so that a `None` in it must be that of GPU code.
    pub(super) fn first_value(&mut self, expression: &Expr) -> TokenStream {
        let (span, support) = (expression.span(), support(expression.span()));
        match expression {
            Expr::Path(path) if path.path.is_ident("None") => {
                quote_spanned!(span=> <#support::Maybe<_> as #support::Nothing>::none())
            }
            Expr::Tuple(tuple) => {
                let elements = Vec::from_iter(tuple.elems.iter().map(|element| self.first_value(element)));
                quote_spanned!(span=> (#(#elements,)*))
            }
            Expr::Repeat(ExprRepeat { expr, len, .. }) => {
                let element = self.first_value(expr);
                quote_spanned!(span=> [#element; #len])
            }
            other => self.argument(other),
        }
    }

    /// A value that is used within its statement or bound by its `let`, so that it may borrow a stand-in.
    pub(super) fn argument(&mut self, expression: &Expr) -> TokenStream {
        match expression {
            Expr::Reference(reference) => self.reference(reference, true),
            other => self.value(other),
        }
    }

    /// Has a copy of what a `&mut` parameter points at refused, if no snapshot could be taken of its variables.
    pub(super) fn copied_from(&self, pointer: &Expr, copy: TokenStream) -> TokenStream {
        let Expr::Path(ExprPath { path, .. }) = bare(pointer) else { return copy };
        let support = support(pointer.span());
        match self.locals.iter().rfind(|(local, _)| path.is_ident(local)) {
            Some((_, Binding::Mutable)) => quote_spanned!(pointer.span()=> #support::Probe(#copy).independent()),
            _ => copy,
        }
    }

    /// Each with a comma after it.
    pub(super) fn values(&mut self, expressions: &Punctuated<Expr, Token![,]>) -> TokenStream {
        let values = expressions.iter().map(|expression| self.value(expression));
        quote!(#(#values,)*)
    }

    pub(super) fn literal(&mut self, literal: &Lit, minus: Option<&Token![-]>) -> TokenStream {
        let (span, support) = (literal.span(), support(literal.span()));
        match literal {
            Lit::Float(float) if float.suffix().is_empty() => {
                quote_spanned!(span=> <_ as #support::Float>::float_literal(#minus #float))
            }
            Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_) => {
                quote_spanned!(span=> #support::literal([#minus #literal]))
            }
            Lit::Str(text) => text.to_token_stream(),
            other => self.reject(other, "the GPU has no text: use an integer"),
        }
    }

    fn cast(&mut self, cast @ ExprCast { expr, ty, .. }: &ExprCast) -> TokenStream {
        let (span, support) = (cast.span(), support(cast.span()));
        self.scalars.rewrite(&mut ty.clone(), self.errors);
        let is_rusts_own = last_segment(ty).is_some_and(|last| is_primitive(&last.ident) && last.ident != "bool");
        let value = match number(expr) {
            // The cast settles the literal's type, and nothing else would.
            Some(Lit::Int(_) | Lit::Float(_)) if is_rusts_own => return lifted(quote!(#expr as #ty), span),
            Some(Lit::Float(_)) => lifted(quote!(#expr as f64), span),
            Some(_) => self.value(expr),
            None if self.is_untyped => self.value(expr),
            None => {
                let value = self.value(expr);
                quote_spanned!(expr.span()=> #support::Probe(#value).castable())
            }
        };
        quote_spanned!(span=> #support::cast::<#ty, _>([#value]))
    }

    fn binary(&mut self, ExprBinary { left, op, right, .. }: &ExprBinary) -> TokenStream {
        use BinOp::*;
        let (span, support) = (op.span(), support(op.span()));
        match op {
            And(_) | Or(_) => return self.short_circuit(left, op, right),
            _ if assigns(op) => return self.assignment(left, Some(op), right),
            _ => {}
        }
        let (a, b) = (self.operand(left), self.operand(right));
        match op {
            Eq(_) => quote_spanned!(span=> #support::Probe(&#a).equals([&#b])),
            Ne(_) => quote_spanned!(span=> (!#support::Probe(&#a).equals([&#b]))),
            Lt(_) => quote_spanned!(span=> #support::compare::less([#a, #b])),
            Le(_) => quote_spanned!(span=> #support::compare::less_or_equal([#a, #b])),
            Gt(_) => quote_spanned!(span=> #support::compare::greater([#a, #b])),
            Ge(_) => quote_spanned!(span=> #support::compare::greater_or_equal([#a, #b])),
            _ => quote_spanned!(span=> (#a #op #b)),
        }
    }

    fn struct_literal(&mut self, literal: &ExprStruct) -> TokenStream {
        let path = &literal.path;
        let fields: Vec<_> = literal.fields.iter().map(|field| (&field.member, self.value(&field.expr))).collect();
        let fields = fields.iter().map(|(member, value)| quote!(#member: #value));
        let rest = literal.rest.as_ref().map(|rest| self.value(rest)).into_iter();
        let made = quote!(#path { #(#fields,)* #(..#rest)* });
        // A call would end the lives of the temporaries that a field borrows.
        let borrows_temporary =
            |field: &FieldValue| matches!(bare(&field.expr), Expr::Reference(to) if !is_place(&to.expr));
        let support = support(path.span());
        if literal.fields.iter().any(borrows_temporary) {
            quote!((#made))
        } else {
            quote_spanned!(path.span()=> #support::made(#made))
        }
    }

    fn closure(&mut self, closure: &ExprClosure) -> TokenStream {
        let ExprClosure { capture, body, mut inputs, mut output, .. } = closure.clone();
        let outer = self.moved_locals;
        if capture.is_some() {
            self.moved_locals = self.locals.len();
        }
        self.scalars.rewrite_output(&mut output, self.errors);
        let ((bindings, body), checks) = self.repeated(false, |this| {
            this.scoped(|this| {
                let bindings: TokenStream = inputs.iter_mut().map(|input| this.bind(input)).collect();
                (bindings, this.function(false, |this| this.value(&body)))
            })
        });
        let value = hidden("value");
        let body = if checks.is_empty() {
            quote!(#bindings #body)
        } else {
            quote!(let #value = { #bindings #body }; #checks #value)
        };
        self.moved_locals = outer;
        let (support, frame) = (support(closure.span()), hidden("_frame"));
        let located = super::statements::locate(closure.body.span());
        quote_spanned! {closure.span()=>
            #capture |#inputs| #output { let #frame = #support::Frame::enter("closure"); #located #body }
        }
    }
}

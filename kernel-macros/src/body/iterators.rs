//! Tells iterators by their spelling, and decides where Rust's own gives way to the runtime's `Items`.

use super::{
    Rewriter,
    library::is_one_of,
    places::{bare, is_place},
};
use quote::ToTokens;
use syn::{spanned::Spanned, visit_mut::VisitMut, *};

/// Adaptors that take a scalar or a condition.
const ADAPTS_ITEMS: &[&str] =
    &["filter", "filter_map", "take_while", "skip_while", "map_while", "scan", "skip", "take"];
/// Adaptors that Rust's iterators do right, and ranges lack.
const ADAPTS_RANGE: &[&str] = &["map", "zip", "enumerate", "chain", "flat_map", "inspect", "cycle", "into_iter"];
const ADAPTS_ANY: &[&str] = &["rev", "step_by", "copied", "cloned", "clone", "flatten", "peekable", "fuse"];
/// Methods that in Rust leave the rest of the items for later.
const SEARCHES: &[&str] = &["nth", "any", "all", "position", "rposition", "find", "find_map"];
const CONSUMES_ITEMS: &[&str] = &["min_by", "max_by", "min_by_key", "max_by_key", "sum", "product"];
const CONSUMES_RANGE: &[&str] = &["fold", "reduce", "for_each", "count", "last", "collect"];
const STARTS: &[&str] = &["iter", "iter_mut", "into_iter", "windows", "chunks", "chunks_exact"];
/// Methods of Rust's iterators that `Items` lacks.
#[rustfmt::skip]
const LACKING: &[&str] = &[
    "by_ref", "peekable", "fuse", "flatten", "unzip", "partition", "try_fold", "try_for_each", "rfold", "rfind",
    "next_back", "nth_back", "size_hint", "is_sorted", "is_sorted_by", "is_sorted_by_key", "cmp", "partial_cmp", "eq",
    "ne", "lt", "le", "gt", "ge",
];

const OURS: &str = "a range, or an iterator that skips or filters,";
const TAKES_RANGE: &[&str] = &["get", "get_mut", "copy_within", "drain", "splice", "extend_from_within"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Rust's own.
    Plain,
    Range,
    Items,
}

/// A local that is spelled like an iterator.
pub struct Named {
    /// Among the locals.
    pub position: usize,
    pub kind: Kind,
    /// The search that has used it up.
    pub spent_by: Option<Ident>,
}

impl Rewriter<'_> {
    /// Notes that the next local is an iterator.
    pub(super) fn name_iterator(&mut self, kind: Kind) {
        self.iterators.push(Named { position: self.locals.len(), kind, spent_by: None });
    }

    fn named_iterator(&self, expression: &Expr) -> Option<&Named> {
        let position = self.position_of(expression)?;
        self.iterators.iter().find(|named| named.position == position)
    }

    pub(super) fn iterator_kind(&self, expression: &Expr) -> Option<Kind> {
        match bare(expression) {
            Expr::Range(_) => Some(Kind::Range),
            Expr::Call(ExprCall { func, .. }) => {
                let Expr::Path(ExprPath { path, .. }) = &**func else { return None };
                path.segments.iter().nth_back(1).filter(|module| module.ident == "iter").map(|_| Kind::Plain)
            }
            Expr::MethodCall(call @ ExprMethodCall { method, .. }) => {
                let Some(kind) = self.iterator_kind(&call.receiver) else {
                    return is_one_of(method, STARTS).then_some(Kind::Plain);
                };
                if ![ADAPTS_ITEMS, ADAPTS_RANGE, ADAPTS_ANY].iter().any(|names| is_one_of(method, names)) {
                    return None;
                }
                Some(match (self.conversion(call), kind) {
                    (Some("items"), _) | (Some("range_items"), Kind::Range) | (Some("plain_items"), Kind::Plain) => {
                        Kind::Items
                    }
                    _ => kind,
                })
            }
            other => self.named_iterator(other).map(|named| named.kind),
        }
    }

    pub(super) fn is_ours(&self, expression: &Expr) -> bool {
        self.iterator_kind(expression).is_some_and(|kind| kind != Kind::Plain)
    }

    /// The method of `Probe` that turns the receiver into `Items`, if it is an iterator.
    pub(super) fn conversion(
        &self,
        ExprMethodCall { receiver, method, args, .. }: &ExprMethodCall,
    ) -> Option<&'static str> {
        // The conversion moves its receiver, and a method of any other place may want to borrow it.
        if is_place(receiver) && self.named_iterator(receiver).is_none() {
            return None;
        }
        match args.first().map(bare) {
            None if is_one_of(method, &["min", "max"]) => Some("ordered_items"),
            _ if [ADAPTS_ITEMS, SEARCHES, CONSUMES_ITEMS].iter().any(|names| is_one_of(method, names)) => Some("items"),
            None if method == "flatten" => Some("optional_items"),
            _ if method == "step_by" => Some("plain_items"),
            Some(other) if is_one_of(method, &["zip", "chain"]) && self.is_ours(other) => Some("items"),
            Some(Expr::Closure(closure)) if method == "flat_map" && self.is_ours(&closure.body) => Some("items"),
            _ if is_one_of(method, ADAPTS_RANGE) || is_one_of(method, CONSUMES_RANGE) => Some("range_items"),
            _ => None,
        }
    }

    /// Whether this is a `next` after which its iterator is not used again.
    pub(super) fn takes_first(&self, call: &ExprMethodCall) -> bool {
        call.method == "next" && !is_place(&call.receiver) && self.is_ours(&call.receiver)
    }

    /// Reports a method that the receiver lacks, where rustc would name the receiver's type.
    pub(super) fn check_iterator_method(&mut self, call @ ExprMethodCall { receiver, method, .. }: &ExprMethodCall) {
        let is_lacking = match self.iterator_kind(receiver) {
            None | Some(Kind::Plain) => false,
            Some(Kind::Range) if method == "next" => !self.takes_first(call),
            Some(Kind::Items) if is_one_of(method, &["len", "clone"]) => true,
            _ => is_one_of(method, LACKING),
        };
        if is_lacking {
            self.errors.add(method, format!("on the GPU {OURS} has no `{method}`: write a `for` loop"));
        }
        if is_one_of(method, TAKES_RANGE) && matches!(call.args.first().map(bare), Some(Expr::Range(_))) {
            self.errors
                .add(method, format!("on the GPU `{method}` takes no range: index a part, as in `values[1..3]`"));
        }
        let Some(position) = self.position_of(receiver).filter(|_| is_one_of(method, SEARCHES)) else { return };
        if let Some(named) = self.iterators.iter_mut().find(|named| named.position == position) {
            named.spent_by = Some(method.clone());
        }
        if self.is_repeated(position) {
            self.check_unspent(bare(receiver), position);
        }
    }

    /// Reports `&mut` of a range or of `Items`, which nothing could advance.
    pub(super) fn check_borrowed_iterator(&mut self, place: &Expr) {
        if self.named_iterator(place).is_some_and(|named| named.kind != Kind::Plain) {
            self.errors.add(place, format!("on the GPU {OURS} cannot be borrowed and go on later: pass it by value"));
        }
    }

    /// Reports the use of a local that a search has used up.
    pub(super) fn check_unspent(&mut self, local: impl ToTokens, position: usize) {
        let named = self.iterators.iter_mut().find(|named| named.position == position);
        if let Some(method) = named.and_then(|named| named.spent_by.take()) {
            let name = &self.locals[position].0;
            self.errors.add(local, format!("on the GPU `{name}` cannot go on after `{method}`: write a `for` loop"));
        }
    }
}

/// Turns an iterator over `values[start..end]` into one that skips and takes, whose bounds need not be constants.
pub struct Parts;

impl Parts {
    fn iterator(part: &Expr, method: Ident) -> Option<Expr> {
        let Expr::Index(ExprIndex { expr: whole, index, .. }) = bare(part) else { return None };
        let Expr::Range(ExprRange { start, limits, end, .. }) = bare(index) else { return None };
        if [start, end].into_iter().flatten().all(|bound| matches!(bare(bound), Expr::Lit(_))) {
            return None;
        }
        let (start, end) = (start.iter(), end.iter());
        let more = matches!(limits, RangeLimits::Closed(_)).then(|| quote::quote!(+ 1));
        Some(parse_quote_spanned!(part.span()=> #whole.#method() #(.take((#end) #more))* #(.skip(#start))*))
    }
}

impl VisitMut for Parts {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        visit_mut::visit_expr_mut(self, expression);
        match expression {
            Expr::MethodCall(call) if is_one_of(&call.method, &["iter", "iter_mut"]) => {
                if let Some(iterator) = Self::iterator(&call.receiver, call.method.clone()) {
                    *expression = iterator;
                }
            }
            Expr::ForLoop(ExprForLoop { expr: items, .. }) => {
                if let Expr::Reference(ExprReference { mutability, expr: part, .. }) = bare(items)
                    && let method = Ident::new(if mutability.is_some() { "iter_mut" } else { "iter" }, part.span())
                    && let Some(iterator) = Self::iterator(part, method)
                {
                    **items = iterator;
                }
            }
            _ => {}
        }
    }
}

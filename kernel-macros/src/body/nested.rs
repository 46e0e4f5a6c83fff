//! Functions that are declared inside a body.

use crate::{paths::mentions, types::Scalars};
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{visit::Visit, visit_mut::VisitMut, *};

/// Whether only plain Rust could call it as it stands, since GPU code has no plain scalar to pass.
fn wants_scalars(function: &ItemFn) -> bool {
    let takes_scalar = |input: &FnArg| {
        let FnArg::Typed(PatType { ty, .. }) = input else { return false };
        let mut rewritten = (**ty).clone();
        Scalars::default().rewrite(&mut rewritten, &mut Default::default());
        rewritten != **ty
    };
    let is_marked = |attribute: &Attribute| attribute.path().is_ident("device") || attribute.path().is_ident("kernel");
    function.sig.constness.is_none()
        && !function.attrs.iter().any(is_marked)
        && function.sig.inputs.iter().any(takes_scalar)
}

#[derive(Default)]
struct Uses {
    functions: Vec<Ident>,
    /// All that may be plain Rust, or may hand a function to it.
    plain: TokenStream,
}

impl Visit<'_> for Uses {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Fn(function) if wants_scalars(function) => {
                self.functions.push(function.sig.ident.clone());
                self.visit_block(&function.block);
            }
            other => other.to_tokens(&mut self.plain),
        }
    }

    fn visit_macro(&mut self, call: &Macro) {
        if call.path.is_ident("comptime") {
            call.to_tokens(&mut self.plain);
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Call(call) if matches!(*call.func, Expr::Path(_)) => {
                call.args.iter().for_each(|arg| self.visit_expr(arg))
            }
            Expr::Path(_) | Expr::Const(_) => expression.to_tokens(&mut self.plain),
            other => visit::visit_expr(self, other),
        }
    }
}

struct Mark;

impl VisitMut for Mark {
    fn visit_item_mut(&mut self, item: &mut Item) {
        if let Item::Fn(function) = item
            && wants_scalars(function)
        {
            function.attrs.push(parse_quote_spanned!(function.sig.ident.span()=> #[device]));
        }
    }
}

/// Marks them `#[device]`, if they take scalars and GPU code alone calls them.
pub fn mark_functions(body: &mut Block) {
    let mut uses = Uses::default();
    uses.visit_block(body);
    if !uses.functions.is_empty() && !mentions(uses.plain, &|name| uses.functions.contains(name)) {
        Mark.visit_block_mut(body);
    }
}

//! The macros that a body may call.

use super::{Rewriter, expressions::lifted};
use crate::paths::{hidden, support};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{punctuated::Punctuated, spanned::Spanned, *};

/// The names in a format string's `{name}` and `{name:spec}`, each once.
fn inline_names(format: &LitStr) -> Vec<Ident> {
    let mut names = vec![];
    for hole in format.value().replace("{{", "").split('{').skip(1) {
        let name = hole.split(['}', ':']).next().unwrap_or_default();
        if let Ok(mut name) = parse_str::<Ident>(name)
            && !names.contains(&name)
        {
            name.set_span(format.span());
            names.push(name);
        }
    }
    names
}

fn matches_arguments(input: parse::ParseStream<'_>) -> Result<(Expr, Pat, Option<Expr>)> {
    let (subject, _, pattern) =
        (input.parse()?, input.parse::<Token![,]>()?, Pat::parse_multi_with_leading_vert(input)?);
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    Ok((subject, pattern, guard))
}

impl Rewriter<'_> {
    pub(super) fn macro_call(&mut self, call: &Macro) -> TokenStream {
        let (span, tokens) = (call.span(), &call.tokens);
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let fix = match name.as_str() {
            "comptime" => return lifted(self.plain_block(tokens), span),
            "cfg" => return lifted(call, span),
            "matches" => {
                return match call.parse_body_with(matches_arguments) {
                    Ok((subject, pattern, guard)) => {
                        self.two_way(&subject, &pattern, guard, [parse_quote!(true), parse_quote!(false)])
                    }
                    Err(error) => self.reject(call, error),
                };
            }
            "println" | "assert" | "assert_eq" | "assert_ne" | "panic" | "unreachable" | "todo" => {
                return match call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated) {
                    Ok(arguments) => self.formatting(&name, call, &Vec::from_iter(arguments)),
                    Err(error) => self.reject(call, error),
                };
            }
            "print" | "eprint" | "eprintln" | "dbg" => "use `println!`, which prints under `TILEWRIGHT_DEVICE=check`",
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                "drop the `debug_`: only the checker runs asserts"
            }
            "vec" => "use an array or a `Vector`, or build it in `comptime! { }`",
            _ => "put it in `comptime! { }`, or write it out",
        };
        self.reject(&call.path, format!("`{name}!` cannot run on the GPU: {fix}"))
    }

    fn formatting(&mut self, name: &str, call: &Macro, arguments: &[Expr]) -> TokenStream {
        let (span, support) = (call.span(), support(call.span()));
        match (name, arguments) {
            ("println", _) => {
                let message = self.message(arguments, quote!(""), span);
                quote_spanned!(span=> #support::print(#message))
            }
            ("assert", [condition, rest @ ..]) => {
                let message = self.message(rest, quote!(stringify!(#condition)), span);
                let condition = self.value(condition);
                quote_spanned!(span=> #support::assert([#condition], #message))
            }
            ("assert_eq" | "assert_ne", [left, right, rest @ ..]) => {
                let sign = if name == "assert_eq" { quote!(==) } else { quote!(!=) };
                let message = self.message(rest, quote!(stringify!(#left #sign #right)), span);
                let (a, b, left, right) = (hidden("left"), hidden("right"), self.value(left), self.value(right));
                let not = (name == "assert_ne").then(|| quote!(!));
                quote_spanned! {span=> match (&#left, &#right) {
                    (#a, #b) => #support::assert(
                        [#not #support::Probe(#a).equals([#b])],
                        #message.with_operands(#support::Probe(#a).show(), #support::Probe(#b).show()),
                    ),
                }}
            }
            ("panic" | "unreachable" | "todo", _) => {
                let default = format!("`{name}!` was reached");
                let message = self.message(arguments, quote!(#default), span);
                if !self.has_branched {
                    return quote_spanned!(span=> #support::refuse(#message.known_text()));
                }
                self.jumps += 1;
                let region = &self.region;
                quote_spanned!(span=> { #support::panic(#message); break #region })
            }
            _ => self.reject(call, format!("`{name}!` has too few arguments: say what it checks")),
        }
    }

    /// Rust's own `format!` does the formatting, once the checker has the values.
    fn message(&mut self, arguments: &[Expr], default: TokenStream, span: Span) -> TokenStream {
        let (support, shown) = (support(span), hidden("_shown"));
        let (format, arguments) = match arguments {
            [] => return quote!(#support::Text::from(#default)),
            [Expr::Lit(ExprLit { lit: Lit::Str(format), .. }), rest @ ..] => (format, rest),
            [other, ..] => {
                self.errors.add(other, "a message starts with a string literal: write `\"{}\", value`");
                return quote!(#support::Text::from(""));
            }
        };
        let named = |argument: &Expr| match argument {
            Expr::Assign(ExprAssign { left, right, .. }) => (Some((**left).clone()), (**right).clone()),
            other => (None, other.clone()),
        };
        let mut arguments: Vec<_> = arguments.iter().map(named).collect();
        for name in inline_names(format) {
            let name: Expr = parse_quote!(#name);
            if !arguments.iter().any(|(given, _)| given.as_ref() == Some(&name)) {
                arguments.push((Some(name.clone()), name));
            }
        }
        let slots = arguments.iter().enumerate().map(|(position, (name, value))| {
            let name = name.iter();
            quote_spanned!(value.span()=> #(#name =)* #shown[#position])
        });
        let render = quote!(|#shown| ::std::format!(#format, #(#slots),*));
        let values = arguments.iter().map(|(_, value)| {
            let place = self.scrutinee(value);
            quote_spanned!(value.span()=> #support::Probe(&#place).show())
        });
        quote!(#support::Text::new([#(#values),*], #render))
    }
}

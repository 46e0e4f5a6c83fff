//! The `#[kernel]` and `#[device]` attributes. Programs use them through `tilewright::prelude`.
//!
//! They translate no text. They rewrite a body into Rust that builds IR when it runs, so that rustc still resolves
//! names, checks types and instantiates generics.

mod body;
mod data;
mod device;
mod kernel;
mod paths;
mod types;

use proc_macro::TokenStream;

/// Makes a function a GPU kernel, with a `launch` and a `wgsl` function under its name.
///
/// `#[kernel(workgroup_size = 128)]` sets the threads in a workgroup, and may use `#[comptime]` parameters. Without
/// it, a `Tiling` parameter sets them, or else they are 256.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(options.into(), item.into()).into()
}

/// Marks a function, struct, enum, `impl` or trait that kernels use.
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    device::expand(options.into(), item.into()).into()
}

/// Runs plain Rust while a kernel is specialised. Scalars in its result become constants of the kernel.
#[proc_macro]
pub fn comptime(_: TokenStream) -> TokenStream {
    let message =
        "`comptime!` belongs in the body of a `#[kernel]` or `#[device]` function: here, write the code itself";
    syn::Error::new(proc_macro2::Span::call_site(), message).into_compile_error().into()
}

/// Mistakes found so far. The item is emitted all the same, so that one mistake makes one message.
#[derive(Default)]
struct Errors(Vec<syn::Error>);

impl Errors {
    fn add(&mut self, tokens: impl quote::ToTokens, message: impl std::fmt::Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }
}

impl quote::ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut proc_macro2::TokenStream) {
        tokens.extend(self.0.iter().map(syn::Error::to_compile_error));
    }
}

//! An attribute must live in a crate of its own. This one only hands its function to `harness::register!`.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

#[proc_macro_attribute]
pub fn test(_: TokenStream, function: TokenStream) -> TokenStream {
    let mut call: TokenStream = "::harness::register!".parse().expect("this is a macro's name");
    call.extend([TokenTree::from(Group::new(Delimiter::Brace, function))]);
    call
}

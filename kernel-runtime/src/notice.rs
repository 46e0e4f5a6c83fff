//! Remarks on standard error, or in a browser's console.

/// Unlike `eprintln!`, this does not panic if standard error is closed.
#[cfg(not(web))]
pub(crate) fn notice(text: &str) {
    use std::io::Write;
    _ = writeln!(std::io::stderr(), "tilewright: {text}");
}

#[cfg(web)]
pub(crate) fn notice(text: &str) {
    use wasm_bindgen::prelude::*;
    #[wasm_bindgen]
    extern "C" {
        #[wasm_bindgen(js_namespace = console)]
        fn warn(text: &str);
    }
    warn(&format!("tilewright: {text}"));
}

//! Any text at all, as a slot and as an argument of one.

#![no_main]

#[path = "../../src/execute/slot/parse.rs"]
mod slot;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = slot::parse(text);
    let _ = slot::parse(&format!("__slot__:salt:{text}"));

    let quoted = text.replace('\\', r"\\").replace('"', r#"\""#);
    let parsed = slot::parse(&format!(r#"__slot__:salt:test.echo("{quoted}")"#));
    assert_eq!(parsed.expect("any text can be quoted").positional, [text]);
});

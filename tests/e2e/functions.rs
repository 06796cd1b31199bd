//! Every built-in execution function is called by a test. Most of them are in `tests/conformance/cases/functions`
//! and, if they change the system, in `system/cases/*_functions.toml`.

use std::collections::BTreeSet;

use serde_json::json;

use crate::fixture::Tree;

/// What stands before and after a function's name where it is called. A bare name is not enough, since a state or
/// a runner may have the same one.
const CALLS: [(&str, &str); 11] = [
    ("salt.", "("),
    ("s.", "("),
    ("salt['", "']("),
    ("salt[\"", "\"]("),
    ("__salt__['", "']("),
    ("__salt__[\"", "\"]("),
    ("__slot__:salt:", "("),
    ("call = [\"", "\""),
    ("call(&[\"", "\""),
    ("call(&[&[\"", "\""),
    ("\"call\", \"", "\""),
];

fn calls_in(source: &str) -> impl Iterator<Item = &str> {
    let in_name = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.');
    let in_line = move |line| {
        CALLS.into_iter().flat_map(move |(before, after)| {
            str::match_indices(line, before).filter_map(move |(at, _)| {
                let rest = &line[at + before.len()..];
                let (name, rest) = rest.split_at(rest.find(|letter| !in_name(letter))?);
                let begins_a_word = !line[..at].ends_with(|letter| in_name(letter) && letter != '.');
                (begins_a_word && rest.starts_with(after)).then_some(name)
            })
        })
    };
    let is_prose = |line: &str| ["//", "#", "about =", "departs ="].iter().any(|it| line.starts_with(it));
    source.lines().filter(move |line| !is_prose(line.trim_start())).flat_map(in_line)
}

#[test]
fn only_a_call_by_the_whole_name_counts() {
    let source = "{{ salt.a.b(1) }} salt['c.d']() salt.e.f_g() pans.h.i() salt.j.k l.m: n.o()\n// salt.p.q()";
    assert_eq!(BTreeSet::from_iter(calls_in(source)), ["a.b", "c.d", "e.f_g"].into());
}

#[test]
fn every_execution_function_is_called_by_a_test() {
    let tests = glob::Pattern::escape(concat!(env!("CARGO_MANIFEST_DIR"), "/tests"));
    let paths =
        ["rs", "toml"].into_iter().flat_map(|kind| glob::glob(&format!("{tests}/**/*.{kind}")).unwrap());
    let sources: Vec<_> = paths.map(|path| std::fs::read_to_string(path.unwrap()).unwrap()).collect();
    let called: BTreeSet<_> = sources.iter().flat_map(|source| calls_in(source)).collect();

    let all = Tree::new().call(&["sys.list_functions"]).exits(0).value();
    let all = all.as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    // On Windows, `service.start` is `win_service.start`.
    let on_windows = glob::glob(&format!("{tests}/e2e/windows/*.rs")).unwrap();
    let on_windows: String = on_windows.map(|path| std::fs::read_to_string(path.unwrap()).unwrap()).collect();
    let on_windows: BTreeSet<_> = calls_in(&on_windows).map(|name| format!("win_{name}")).collect();
    let uncalled: Vec<_> = all.filter(|name| !called.contains(name) && !on_windows.contains(*name)).collect();
    let forms = CALLS.map(|(before, after)| format!("{before}NAME{after}")).join("  ");
    assert!(uncalled.is_empty(), "no test calls {}\nA call is one of: {forms}", uncalled.join(", "));
}

#[test]
fn state_check_returns_the_problems_of_a_tree() {
    let tree = Tree::with_main("good: test.nop");
    let found = tree.call(&["state.check", "main"]).exits(0).value();
    assert_eq!((&found["errors"], &found["warnings"]), (&json!([]), &json!([])));
    tree.file("salt/main.sls", "bad: test.no_such_state");
    let found = tree.call(&["state.check", "main"]).exits(1).says("test.no_such_state").value();
    assert_eq!(found["errors"].as_array().unwrap().len(), 1);
}

//! Generates `docs/reference.md` from the code. `UPDATE_REFERENCE=1 cargo test reference` rewrites it.

use crate::fixture::Tree;

const INTRODUCTION: &str = "# Functions and their arguments

Generated from the code; `saltern call sys.doc`, `sys.state_doc` and `sys.runner_doc` print the same. Arguments
mean what they mean in Salt. One that is listed as not supported is refused by name.
";

fn section(title: &str, function: &str) -> String {
    let (mut text, mut module) = (format!("\n## {title}\n"), "");
    let docs = Tree::new().call(&[function]).exits(0).value();
    for (name, doc) in docs.as_object().unwrap() {
        let own = name.split('.').next().unwrap();
        if std::mem::replace(&mut module, own) != own {
            text += &format!("\n### {own}\n\n");
        }
        let mut lines = doc.as_str().unwrap().lines().filter(|line| !line.is_empty());
        text += &format!("- `{}`  \n  {}\n", lines.next().unwrap(), lines.next().unwrap());
        text.extend(lines.map(|line| format!("  - {line}\n")));
    }
    text
}

#[test]
fn the_reference_is_current() {
    let sections =
        [("States", "sys.state_doc"), ("Execution functions", "sys.doc"), ("Runners", "sys.runner_doc")];
    let text = sections
        .iter()
        .fold(INTRODUCTION.to_owned(), |text, (title, function)| text + &section(title, function));
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md");
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "run UPDATE_REFERENCE=1 cargo test reference");
}

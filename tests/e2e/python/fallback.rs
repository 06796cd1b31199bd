//! Functions that come from an installed Salt.

use serde_json::json;

use super::{example, with_pillar};
use crate::fixture::Tree;

fn with_salt() -> Option<Tree> {
    let python =
        std::env::var("SALT_PYTHON").inspect_err(|_| eprintln!("skipped: SALT_PYTHON is not set")).ok()?;
    let tree = Tree::new();
    tree.config(&format!("python: {}\nsalt_fallback: true", json!(python)));
    Some(tree)
}

#[test]
fn a_state_that_saltern_lacks_runs_serial_and_parallel() {
    let Some(tree) = with_salt() else { return };
    let serial = std::fs::read_to_string(example("fallback/salt/depth.sls")).unwrap();
    let parallel = "width: {xml.value_present: [name: '@ROOT@/work/b.xml', xpath: .//width, value: '9', parallel: true]}";
    tree.file("work/a.xml", "<pond><depth>1</depth></pond>")
        .file("work/b.xml", "<pond><width>2</width></pond>");
    tree.file("salt/main.sls", &(serial + parallel));
    with_pillar(&tree, "file: '@ROOT@/work/a.xml'");

    assert_eq!(tree.apply(&["test=True"]).exits(0).state("depth")["result"], json!(null));
    assert!(tree.read("work/a.xml").contains("<depth>1<"));
    let run = tree.apply(&[]).exits(0);
    assert_eq!(
        run.state("width")["changes"][tree.expand("@ROOT@/work/b.xml")],
        json!({"old": "2", "new": "9"})
    );
    assert!(tree.read("work/a.xml").contains("<depth>40<") && tree.read("work/b.xml").contains("<width>9<"));
    assert_eq!(tree.apply(&[]).exits(0).state("depth")["changes"], json!({}));
    tree.config("salt_fallback: false").apply(&[]).exits(1).says("'xml.value_present' was not found");
}

#[test]
fn salt_and_custom_modules_call_each_other() {
    let Some(tree) = with_salt() else { return };
    let source = r#"
import salt.client, salt.utils.xmlutil
__virtualname__ = "xml"
def __virtual__():
    return True
def get_value(file, element):
    assert salt.client.LocalClient().cmd("*", "test.ping") == {"node1": True}
    return __salt__["jinja.import_json"]("value.json")
"#;
    tree.file("salt/_modules/own.py", source).file("salt/value.json", "\"40\"");
    tree.file("salt/main.sls", "a: {xml.value_present: [xpath: x, value: '40']}");
    assert_eq!(tree.apply(&[]).exits(0).state("a")["changes"], json!({}));
}

#[test]
fn without_salt_the_error_says_so() {
    let tree = super::tree();
    tree.config("salt_fallback: true").call(&["test.ping"]).exits(0);
    // The usual interpreter may have a Salt of its own.
    let run = tree.call(&["absent.function"]).exits(255);
    assert!(
        ["Salt is not installed", "the installed Salt"].iter().any(|it| run.stderr.contains(it)),
        "{run:?}"
    );
}

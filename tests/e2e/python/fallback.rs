//! Functions that come from an installed Salt.

use serde_json::json;

use super::{example, with_pillar};
use crate::fixture::{Tree, skip};

fn with_salt() -> Tree {
    let Ok(python) = std::env::var("SALT_PYTHON") else { skip("SALT_PYTHON is not set") };
    let tree = Tree::new();
    tree.config(&format!("python: {}\nsalt_fallback: true", json!(python)));
    tree
}

#[test]
fn a_state_that_saltern_lacks_runs_serial_and_parallel() {
    let tree = with_salt();
    let serial = std::fs::read_to_string(example("salt/room.sls")).unwrap();
    tree.file("salt/main.sls", &(serial + "beside: {disk.status: [name: /, maximum: 100, parallel: true]}"));
    with_pillar(&tree, "fullest: 100");

    let run = tree.apply(&[]).exits(0);
    assert!(run.state("/")["data"].is_object() && run.state("beside")["data"].is_object(), "{run:?}");
    assert_eq!(run.stderr, "");
    assert_eq!(tree.apply(&["pillar={fullest: 101}"]).exits(1).state("/")["result"], false);
    tree.config("salt_fallback: false").apply(&[]).exits(1).says("'disk.status' was not found");
}

#[test]
fn salt_and_custom_modules_call_each_other() {
    let tree = with_salt();
    let source = r#"
import salt.client, salt.utils.xmlutil
def __virtual__():
    return "keyboard"
def get_sys():
    assert salt.client.LocalClient().cmd("*", "test.ping") == {"node1": True}
    return __salt__["xml.get_value"]("@ROOT@/work/keys.xml", "layout")
"#;
    tree.file("salt/_modules/own.py", source).file("work/keys.xml", "<keys><layout>brine</layout></keys>");
    tree.file("salt/main.sls", "brine: keyboard.system\nkelp: keyboard.system");
    let run = tree.apply(&["test=True"]).exits(0);
    assert_eq!(["brine", "kelp"].map(|id| run.state(id)["result"].clone()), [json!(true), json!(null)]);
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

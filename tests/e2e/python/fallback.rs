//! Functions that come from an installed Salt.

use serde_json::json;

use super::{example, with_pillar};
use crate::fixture::{Tree, skip};

fn with_salt() -> Tree {
    let Ok(python) = std::env::var("SALT_PYTHON") else { skip("SALT_PYTHON is not set") };
    let tree = Tree::new();
    tree.config(&format!("python: {}\nsalt_fallback: true", json!(python)));
    tree.config("aliases.file: '@ROOT@/work/aliases'");
    tree
}

#[test]
fn a_state_that_saltern_lacks_runs_serial_and_parallel() {
    let tree = with_salt();
    let serial = std::fs::read_to_string(example("salt/aliases.sls")).unwrap();
    tree.file("salt/main.sls", &(serial + "abuse: {alias.present: [target: warden, parallel: true]}"));
    tree.file("work/aliases", "");
    with_pillar(&tree, "owner: keeper");

    assert_eq!(tree.apply(&["test=True"]).exits(0).state("postmaster")["result"], json!(null));
    assert_eq!(tree.read("work/aliases"), "");
    let run = tree.apply(&[]).exits(0);
    assert_eq!((run.state("abuse")["changes"].clone(), &*run.stderr), (json!({"alias": "abuse"}), ""));
    assert_eq!(tree.read("work/aliases"), "postmaster: keeper\nabuse: warden\n");
    assert_eq!(tree.apply(&[]).exits(0).state("postmaster")["changes"], json!({}));
    tree.config("salt_fallback: false").apply(&[]).exits(1).says("'alias.present' was not found");
}

#[test]
fn salt_and_custom_modules_call_each_other() {
    let tree = with_salt();
    let source = r#"
import salt.client, salt.utils.xmlutil
def __virtual__():
    return "aliases"
def has_target(alias, target):
    assert salt.client.LocalClient().cmd("*", "test.ping") == {"node1": True}
    return __salt__["jinja.import_json"]("target.json") == target
"#;
    tree.file("salt/_modules/own.py", source).file("salt/target.json", "\"keeper\"");
    tree.file("salt/main.sls", "a: {alias.present: [target: keeper]}");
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

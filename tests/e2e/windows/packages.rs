//! `pkg` and `chocolatey`, with the real `choco` and a folder of empty packages as the feed.

use serde_json::json;

use super::{converge, evaluate, need_more_than_wine, need_windows, system, unique};
use crate::fixture::{Tree, skip};

const FEED: &str = "'@ROOT@/work'";

/// The name of a package that the tree's `work` has at 1.0.0 and 2.0.0.
fn pack(tree: &Tree) -> String {
    need_more_than_wine(".NET, which Chocolatey needs");
    if tree.call(&["cmd.has_exec", "choco"]).value() != true {
        skip("needs Chocolatey");
    }
    let name = unique();
    tree.file("package/tools/note.txt", "brine").file(
        "package/it.nuspec",
        &format!(
            "<package><metadata><id>{name}</id><version>0.0.1</version><authors>saltern</authors>
            <description>For a test.</description></metadata></package>"
        ),
    );
    for version in ["--version=1.0.0", "--version=2.0.0"] {
        system(
            "choco",
            &["pack", &tree.expand("@ROOT@/package/it.nuspec"), version, &tree.expand("--out=@ROOT@/work")],
        );
    }
    name
}

/// One test for both modules, since two of `choco` at once would see each other's changes.
#[test]
fn a_package_is_installed_upgraded_held_and_removed() {
    let tree = Tree::new();
    let name = pack(&tree);
    let change = |state: String| converge(&tree, &state)[1]["changes"][&name].clone();
    let pinned =
        || format!("pkg.installed: [name: {}, version: 1.0.0, fromrepo: {FEED}]", name.to_uppercase());
    assert_eq!(change(pinned()), json!({"old": "", "new": "1.0.0"}));
    assert_eq!(
        change(format!("pkg.latest: [name: {name}, fromrepo: {FEED}]")),
        json!({"old": "1.0.0", "new": "2.0.0"})
    );
    assert_eq!(change(pinned()), json!({"old": "2.0.0", "new": "1.0.0"}));
    change(format!("pkg.held: [name: {name}]"));
    assert!(system("choco", &["pin", "list"]).contains(&name));
    change(format!("pkg.unheld: [name: {name}]"));
    assert_eq!(change(format!("pkg.removed: [name: {name}]")), json!({"old": "1.0.0", "new": ""}));

    let installed = format!("chocolatey.installed: [name: {name}, version: 1.0.0, source: {FEED}]");
    assert_eq!(change(installed), json!({"old": "", "new": ["1.0.0"]}));
    assert_eq!(
        change(format!("chocolatey.upgraded: [name: {name}, source: {FEED}]"))["new"],
        json!(["2.0.0"])
    );
    assert_eq!(change(format!("chocolatey.uninstalled: [name: {name}]"))["new"], "");

    let seen = evaluate(
        &tree,
        &format!(
            "salt.chocolatey.list(source={FEED}, all_versions=True),
            '{name}' in salt.chocolatey.install('{name}', '1.0.0', {FEED}), salt.chocolatey.version('{name}', True, {FEED}),
            '{name}' in salt.chocolatey.upgrade('{name}', source={FEED}), salt.pkg.version('{name}'),
            '{name}' in salt.chocolatey.uninstall('{name}'), salt.chocolatey.chocolatey_version()"
        ),
    );
    let (versions, own) =
        (json!({"installed": ["1.0.0"], "available": ["2.0.0"]}), system("choco", &["--version"]));
    assert_eq!(
        seen,
        json!([{&name: ["2.0.0", "1.0.0"]}, true, {&name: versions}, true, "2.0.0", true, own.trim()])
    );
}

#[test]
fn a_name_that_is_not_of_one_package_is_refused() {
    need_windows();
    let tree = Tree::with_main("it: {chocolatey.uninstalled: [name: 'one;two']}");
    tree.apply(&["test=True"]).exits(1).says("is not the name of a Chocolatey package");
}

//! Mail aliases, with a stand-in for `newaliases` so that the machine's own index is left alone.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::fixture::Tree;

fn tree(aliases: &str) -> Tree {
    let tree = Tree::new();
    tree.config("aliases.file: '@ROOT@/work/aliases'").file("work/aliases", aliases);
    tree.file("bin/newaliases", "#!/bin/sh\necho >>@ROOT@/work/indexed\n! test -e @ROOT@/work/broken\n");
    std::fs::set_permissions(tree.path("bin/newaliases"), PermissionsExt::from_mode(0o755)).unwrap();
    tree
}

fn call(tree: &Tree, args: &[&str]) -> crate::fixture::Run {
    let mut command = tree.command(&[&["call", "--out", "json"], args].concat());
    command.env("PATH", tree.expand("@ROOT@/bin:/usr/bin:/bin")).output().unwrap().into()
}

#[test]
fn other_lines_keep_their_bytes_and_a_continued_alias_is_one() {
    let kept = "# Mine\r\n\r\n\"a:b\":   \"|log #1\"\r\nteam: ann,\r\n\tbob\r\n";
    let tree = tree(&format!("{kept}root: ann  # boss\r\nold: x,\r\n y\r\nroot: cy\r\n"));
    assert_eq!(
        call(&tree, &["aliases.list_aliases"]).value(),
        json!({"\"a:b\"": "\"|log #1\"", "team": "ann, bob", "root": "cy", "old": "x, y"})
    );
    tree.file(
        "salt/main.sls",
        "team: {alias.present: [target: [ann, bob]]}\nroot: {alias.present: [target: dee]}\nold: alias.absent",
    );
    call(&tree, &["state.apply", "main"]).exits(0);
    assert_eq!(tree.read("work/aliases"), format!("{kept}root: dee  # boss\r\n"));
    assert_eq!(call(&tree, &["state.apply", "main"]).exits(0).state("root")["changes"], json!({}));
    assert_eq!(tree.read("work/indexed"), "\n\n");
}

#[test]
fn parallel_aliases_all_land_and_a_failed_index_warns() {
    let tree = tree("");
    tree.file("work/broken", "").file(
        "salt/main.sls",
        "{% for n in range(8) %}\na{{ n }}: {alias.present: [target: root, parallel: true]}\n{% endfor %}",
    );
    call(&tree, &["state.apply", "main"]).exits(0).says("newaliases exited with status 1");
    assert_eq!(tree.read("work/aliases").lines().count(), 8);
}

#[test]
fn what_would_not_read_back_is_refused() {
    let tree = tree("");
    for (alias, target) in [("a", "b\nroot: eve"), ("a:b", "c"), ("#a", "c"), ("a", "b #c"), ("a", "")] {
        assert_ne!(call(&tree, &["aliases.set_target", alias, target]).status, Some(0), "{alias} {target}");
    }
    assert_eq!(tree.read("work/aliases"), "");
}

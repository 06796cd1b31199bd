//! What a power cut would leave, told from the order of the system calls.

use std::process::Command;

use crate::fixture::{SALTERN, Tree, skip};

/// The calls that sync a draft and that rename one, in their order.
fn calls_on_drafts(tree: &Tree, state: &str) -> Vec<String> {
    tree.file("salt/main.sls", &format!("it:\n  {}\n", state.replace("W/", "@ROOT@/work/")));
    let mut command = Command::new("strace");
    command.args(["-fy", "-e", "trace=fsync,fdatasync,syncfs,/^rename", "-o"]).arg(tree.path("trace"));
    let ran = command.args([SALTERN, "apply", "main", "-c"]).arg(tree.path("etc")).output().unwrap();
    assert!(ran.status.success(), "{ran:?}");
    let (trace, work) = (tree.read("trace"), tree.expand("@ROOT@/work"));
    let lines = trace.lines().filter(|line| line.contains(&work) && line.contains(".saltern-"));
    lines.filter_map(|line| Some(line.split_once('(')?.0.rsplit(' ').next()?.to_owned())).collect()
}

#[test]
fn a_file_that_no_later_run_would_mend_is_synced_before_it_has_its_name() {
    if !Command::new("strace").arg("true").output().is_ok_and(|it| it.status.success()) {
        skip("needs strace");
    }
    let tree = Tree::new();
    tree.file("work/few/file", "text");
    for number in 0..100 {
        tree.file(&format!("work/many/{number}"), "text");
    }
    tree.file("salt/folder/file", "text");
    for (state, sync) in [
        ("file.managed: [name: W/a, contents: text, replace: false]", "fdatasync"),
        ("file.managed: [name: W/once, contents: text, creates: W/once]", "fdatasync"),
        ("x509.private_key_managed: [name: W/key, algo: ed25519]", "fdatasync"),
        ("file.recurse: [name: W/b, source: 'salt://folder', replace: false]", "fdatasync"),
        ("file.replace: [name: W/a, pattern: text, repl: other, backup: .bak]", "fdatasync"),
        ("file.copy: [name: W/c, source: W/few/file]", "fsync"),
        ("file.copy: [name: W/d, source: W/few]", "fsync"),
        ("file.copy: [name: W/e, source: W/many]", "syncfs"),
    ] {
        let calls = calls_on_drafts(&tree, state);
        let first_rename = calls.iter().position(|it| it.starts_with("rename")).unwrap();
        assert!(calls[..first_rename].contains(&sync.to_owned()), "{state}: {calls:?}");
    }
}

//! What a full disk or a kill has cut short never passes for done, and the next run clears it away.

use std::fs;
use std::io::Write;
use std::process::Command;

use super::names_in;
use crate::fixture::{Run, SALTERN, Tree, skip, wait_until};

/// Three files of 100 kB in `salt/app`, and in `salt/app.tar`.
fn with_app() -> Tree {
    let tree = Tree::new();
    let mut archive = tar::Builder::new(fs::File::create(tree.path("salt/app.tar")).unwrap());
    for name in ["app/a", "app/b", "app/c"] {
        tree.file(&format!("salt/{name}"), &"x".repeat(100_000));
        archive.append_path_with_name(tree.path("salt").join(name), name).unwrap();
    }
    archive.finish().unwrap();
    tree
}

/// Runs a script for which `work` is a disk of 256 kB, and `apply` applies `main.sls`.
fn on_small_disk(tree: &Tree, script: &str) -> Option<Run> {
    let run = |script: &str| {
        let script = format!(
            "set -ex; apply() {{ \"$0\" -c etc call state.apply main; }}; \
             mount -t tmpfs -o size=256k none work; {script}"
        );
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", &script, SALTERN]).current_dir(tree.root());
        command.output().ok().map(Run::from)
    };
    run("true").filter(|it| it.status == Some(0)).and_then(|_| run(script))
}

#[test]
fn a_full_disk_leaves_the_target_as_it_was() {
    const OLD: &str = "mkdir work/app; echo old > work/app/a";
    let unpack = "archive.extracted: [name: @ROOT@/work, source: salt://app.tar";
    let cases = [
        (":", "file.copy: [name: @ROOT@/work/app, source: @ROOT@/salt/app".to_owned()),
        (OLD, "file.copy: [name: @ROOT@/work/app, source: @ROOT@/salt/app, force: true".into()),
        (OLD, "module.run: [file.copy: [@ROOT@/salt/app, @ROOT@/work/app, true]".into()),
        (":", "module.run: [cp.get_dir: [salt://app, @ROOT@/work]".into()),
        (":", "file.rename: [name: @ROOT@/work/app, source: @ROOT@/salt/app".into()),
        (OLD, "file.rename: [name: @ROOT@/work/app, source: @ROOT@/salt/app, force: true".into()),
        (":", format!("{unpack}, if_missing: @ROOT@/work/app")),
        (OLD, format!("{unpack}, if_missing: @ROOT@/work/app/b")),
        (OLD, format!("{unpack}, clean: true")),
        (
            OLD,
            unpack.replace("work", "work/app")
                + ", clean_parent: true, options: --strip 1, enforce_toplevel: false",
        ),
    ];
    for (before, state) in cases {
        let tree = with_app();
        tree.file("salt/main.sls", &format!("it:\n  {state}]\n"));
        let script = format!(
            ": '{state}'; cp -R salt/app whole; {before}; cp -R work before; \
             if apply; then exit 1; fi; diff -r before work; \
             mount -o remount,size=1m work; apply; diff -r whole work/app; [ \"$(ls -A work)\" = app ]"
        );
        let Some(run) = on_small_disk(&tree, &script) else {
            skip("a private mount namespace is not permitted here");
        };
        run.exits(0).says("No space left");
        assert!(!names_in(&tree, "salt").iter().any(|name| name.starts_with('.')));
    }
}

#[test]
fn the_next_run_clears_away_a_killed_copy() {
    let copies = [
        "file.copy: [name: @ROOT@/work/file, source: @ROOT@/source]",
        "module.run: [file.copy: [@ROOT@/source, @ROOT@/work/file]]",
    ];
    for copy in copies {
        let tree = Tree::with_main(&format!("it:\n  {copy}\n"));
        nix::unistd::mkfifo(&tree.path("source"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let mut run = tree.command(&["call", "state.apply", "main"]).spawn().unwrap();
        let mut pipe = fs::File::options().read(true).write(true).open(tree.path("source")).unwrap();
        pipe.write_all(b"half").unwrap();
        let drafts = || fs::read_dir(tree.path("work")).unwrap().flatten().map(|it| it.path());
        wait_until("a part is copied", || drafts().any(|it| it.metadata().is_ok_and(|it| it.len() == 4)));
        run.kill().and_then(|()| run.wait()).unwrap();
        wait_until("the worker is gone", || {
            drafts().all(|it| fs::File::open(it).unwrap().try_lock().is_ok())
        });
        assert!(!tree.path("work/file").exists());
        fs::remove_file(tree.path("source")).unwrap();
        tree.file("source", "whole").apply(&["queue=True"]).exits(0);
        assert_eq!((names_in(&tree, "work"), &*tree.read("work/file")), (vec!["file".to_owned()], "whole"));
    }
}

#[test]
fn an_unpacking_that_is_killed_between_two_renames_is_done_again() {
    let tree = with_app();
    let unpack = "it:\n  archive.extracted: [name: @ROOT@/work, source: salt://app.tar, if_missing: @ROOT@/work/app/a]\n";
    // The first state keeps the lock of the last member, which holds the unpacking up.
    let hold = "hold:\n  file.managed: [name: @ROOT@/work/app/c, contents: x, parallel: true, \
                check_cmd: \"sh -c 'touch @ROOT@/held; exec sleep 600'\"]\n\
                wait:\n  cmd.run: [name: 'until [ -e @ROOT@/held ]; do sleep 0.02; done']\n";
    tree.file("work/app/c", "old").file("salt/main.sls", &format!("{hold}{unpack}"));
    let mut command = tree.command(&["call", "--workers", "2", "state.apply", "main"]);
    let mut run = command.env("TMPDIR", tree.root()).spawn().unwrap();
    wait_until("two members are in place", || tree.path("work/app/b").exists());
    run.kill().and_then(|()| run.wait()).unwrap();
    assert_eq!(tree.read("work/app/c"), "old");
    tree.file("salt/main.sls", unpack).apply(&["queue=True"]).exits(0);
    assert_eq!(tree.read("work/app/c"), tree.read("salt/app/c"));
    assert_eq!([names_in(&tree, "work"), names_in(&tree, "work/app")].concat(), ["app", "a", "b", "c"]);
    tree.apply(&[]).exits(0).says("exists");
}

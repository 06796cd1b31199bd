//! Files, folders and links.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use super::tree_of;
use crate::background::assert_has;

#[test]
fn a_dry_undo_shows_diffs_and_an_undo_can_be_undone() {
    let tree = tree_of(
        "conf: {file.managed: [name: W/conf, contents: new, mode: '0600']}
made: {file.managed: [name: W/deep/er/made, contents: x, makedirs: True]}
gone: {file.absent: [name: W/gone]}
again: {file.append: [name: W/conf, text: more]}",
    );
    let before = tree.file("work/conf", "old\n").file("work/gone/file", "kept\n").picture();
    tree.apply(&[]).exits(0);
    let after = tree.picture();

    let plan = tree.undo(&["test=True"]).exits(0);
    assert_eq!(plan.steps(), ["gone", "file", "made", "er", "deep", "conf"].map(|it| format!("file {it}")));
    assert_has(&plan.state("conf")["changes"]["diff"], "-new\n-more\n+old\n");
    assert!(plan.state("conf")["result"].is_null());
    assert_eq!(tree.picture(), after);

    tree.undo(&[]).exits(0);
    assert_eq!(tree.picture(), before);
    tree.call(&["state.undo", "last"]).exits(0);
    assert_eq!(tree.picture(), after);
}

#[test]
fn what_has_changed_since_is_named_and_stays_unless_forced() {
    let tree = tree_of(
        "edited: {file.managed: [name: W/edited, contents: new]}
plain: {file.managed: [name: W/plain, contents: new]}
filled: {file.directory: [name: W/filled]}",
    );
    let before = tree.file("work/edited", "old").file("work/plain", "old").picture();
    tree.apply(&[]).exits(0);
    let jid = tree.last_jid();
    tree.file("work/edited", "by hand").file("work/filled/data", "precious");

    let run = tree.undo(&[]).exits(1);
    assert_has(&run.state("edited")["comment"], "edited has changed again since the run");
    assert_has(&run.state("filled")["comment"], "still holds data");
    assert_eq!(
        ["edited", "plain", "filled/data"].map(|it| tree.read(&format!("work/{it}"))),
        ["by hand", "old", "precious"]
    );

    tree.saltern(&["jobs", "undo", &jid, "--force"]).exits(0);
    assert_eq!(tree.picture(), before);
    tree.undo(&[]).exits(0);
    assert_eq!([tree.read("work/edited"), tree.read("work/filled/data")], ["by hand", "precious"]);
}

#[test]
fn what_a_command_of_the_run_wrote_in_its_folder_goes_too_but_not_what_it_moved_there() {
    // The pauses outlast a tick of the file system's clock.
    let tree = tree_of(
        "folders: {file.directory: [names: [W/keys, W/store]]}
conf: {file.managed: [name: W/conf, contents: new]}
made: {cmd.run: [name: 'sleep 0.05; mkdir keys/dh; echo 2 >keys/dh/prime; echo more >>conf; mv data store; sleep 0.05', cwd: W/]}",
    );
    tree.file("work/conf", "old").file("work/data", "precious");
    fs::File::open(tree.path("work/data")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    tree.apply(&[]).exits(0);
    tree.undo(&["test=True"]).exits(1).says("keys/dh").says("what something else wrote");
    tree.undo(&[]).exits(1).says("still holds data");
    assert_eq!([tree.read("work/conf"), tree.read("work/store/data")], ["old", "precious"]);
    assert!(!tree.path("work/keys").exists());
}

#[test]
fn no_symlink_that_has_come_since_is_followed_even_by_force() {
    let tree = tree_of(
        "a: {file.managed: [name: W/home/a, contents: new]}
b: {file.managed: [name: W/home/b, contents: new]}
c: {file.managed: [name: W/c, contents: new]}",
    );
    tree.file("work/home/a", "old").file("work/c", "old").apply(&[]).exits(0);
    for name in ["a", "b", "c"] {
        tree.file(&format!("other/{name}"), "new\n");
    }
    fs::remove_dir_all(tree.path("work/home")).unwrap();
    fs::remove_file(tree.path("work/c")).unwrap();
    symlink(tree.path("other"), tree.path("work/home")).unwrap();
    symlink(tree.path("other/c"), tree.path("work/c")).unwrap();
    let run = tree.undo(&["--force"]).exits(1);
    assert_has(&run.state("a")["comment"], "a symlink has taken the place");
    assert_eq!(["a", "b", "c"].map(|it| tree.read(&format!("other/{it}"))), ["new\n"; 3]);
    assert_eq!(tree.read("work/c"), "old");
}

#[test]
fn the_states_of_other_modules_are_undone_with_their_files() {
    let tree = tree_of(
        "host: {host.present: [name: db, ip: 192.0.2.7]}
ini: {ini.options_present: [name: W/app.ini, sections: {main: {key: new}}]}
key: {ssh_auth.present: [name: AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g,
  enc: ssh-ed25519, user: {{ grains.username }}, config: W/ssh/keys]}
pack: {module.run: [archive.zip: [W/app.zip, W/app.ini]]}
unpack: {archive.extracted: [name: W/opt, source: W/app.zip, enforce_toplevel: False]}
over: {archive.extracted: [name: W/old, source: W/app.zip, enforce_toplevel: False, clean_parent: True, overwrite: True]}
pipe: {file.mknod: [name: W/pipe, ntype: p]}
cut: {module.run: [file.truncate: [W/long, 2]]}
empty: {file.pruned: [name: W/empty, recurse: True]}
odd: {file.absent: [name: W/odd]}",
    );
    tree.config("hosts.file: '@ROOT@/work/hosts'").file("work/hosts", "127.0.0.1 localhost\n");
    tree.file("work/app.ini", "[main]\r\nkey = é\r\n")
        .file("work/old/file", "old")
        .file("work/long", "longer");
    fs::hard_link(tree.path("work/long"), tree.path("work/same")).unwrap();
    fs::create_dir_all(tree.path("work/empty/too")).unwrap();
    tree.file("work/odd/text", "");
    // Some file systems take only UTF-8.
    let _ = fs::write(tree.path("work/odd").join(OsStr::from_bytes(b"caf\xe9")), "latin");
    let before = tree.picture();
    tree.apply(&[]).exits(0);
    assert_eq!(tree.read("work/same"), "lo");
    let run = tree.undo(&[]).exits(0);
    assert_eq!(tree.picture(), before);
    let listed: Vec<_> = run.steps().into_iter().filter(|it| it.starts_with("impossible")).collect();
    assert_eq!(listed, ["impossible cut", "impossible pack"]);
}

#[test]
fn parallel_edits_of_one_file_are_undone_as_one() {
    let tree = tree_of(
        "{% for n in range(6) %}
line{{ n }}: {file.append: [name: W/conf, text: line {{ n }}, parallel: True]}
file{{ n }}: {file.managed: [name: W/new/folder/{{ n }}, contents: x, makedirs: True, parallel: True]}
{% endfor %}",
    );
    let before = tree.file("work/conf", "old\n").picture();
    tree.apply(&[]).exits(0);
    tree.undo(&[]).exits(0);
    assert_eq!(tree.picture(), before);
}

#[test]
fn a_plan_shows_nothing_that_the_run_has_hidden() {
    let tree = tree_of(
        "hidden: {file.managed: [name: W/hidden, contents: brine-1, no_log: True]}
quiet: {file.managed: [name: W/quiet, contents: brine-2, show_changes: False]}
looked_up: {file.managed: [name: W/looked_up, contents: {{ salt['sdb.get']('sdb://store/word') }}]}
open: {file.managed: [name: W/open, contents: new]}
command: {cmd.run: [name: 'true', state_undo: echo {{ salt['sdb.get']('sdb://store/word') }}]}",
    );
    tree.config("store: {driver: yaml, files: ['@ROOT@/store.yaml']}").file("store.yaml", "word: brine-3");
    let names = ["hidden", "quiet", "looked_up"].map(|it| format!("work/{it}"));
    names.iter().for_each(|name| _ = tree.file(name, "brine-old\n"));
    let before = tree.file("work/open", "old\n").picture();
    tree.apply(&[]).exits(0);
    let values = |run: crate::fixture::Run| {
        serde_json::to_string(&Vec::from_iter(run.value().as_object().unwrap().values())).unwrap()
    };
    for args in [&["test=True"][..], &[], &["test=True"]] {
        let shown = values(tree.undo(args).exits(0));
        assert!(!shown.contains("brine") && shown.contains("@@ -"), "{shown}");
        tree.saltern(&["jobs", "show", "last"]).exits(0).keeps_quiet_about("brine");
    }
    assert_eq!(tree.picture(), before);
    let found = std::process::Command::new("grep").args(["-rl", "brine"]).arg(tree.path("var")).output();
    assert_eq!(String::from_utf8_lossy(&found.unwrap().stdout), "");
}

#[test]
fn an_empty_folder_that_has_come_since_stays() {
    let tree = tree_of("made: {file.directory: [name: W/made]}\nlater: {cmd.run: [name: 'true']}");
    tree.apply(&[]).exits(0);
    fs::create_dir(tree.path("work/made/uploads")).unwrap();
    tree.undo(&[]).exits(1).says("still holds uploads");
    assert!(tree.path("work/made/uploads").is_dir());
}

#[test]
fn what_others_write_during_a_run_of_file_states_stays() {
    // The `unless` stands for a person. Its pauses outlast a tick of the file system's clock.
    let tree = tree_of(
        "made: {file.directory: [name: W/made]}
conf: {file.managed: [name: W/conf, contents: new]}
idle: {file.absent: [name: W/none, unless: 'sleep 0.05; echo mine | tee W/conf W/made/file; sleep 0.05']}",
    );
    tree.file("work/conf", "old").apply(&[]).exits(0);
    tree.undo(&[]).exits(1).says("still holds file").says("conf has changed again");
    assert_eq!([tree.read("work/conf"), tree.read("work/made/file")], ["mine\n"; 2]);
}

#[test]
fn a_clean_that_removes_the_symlink_it_came_by_is_undone() {
    let tree = tree_of("clean: {file.directory: [name: W/folder/link, clean: True]}");
    symlink(".", tree.file("work/folder/next", "precious").path("work/folder/link")).unwrap();
    let before = tree.picture();
    tree.apply(&[]).exits(0);
    assert!(!tree.path("work/folder/next").exists());
    tree.undo(&[]).exits(0);
    assert_eq!(tree.picture(), before);
}

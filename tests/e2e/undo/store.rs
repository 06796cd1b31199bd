//! The store of old contents: private, without repeats, bounded and pruned.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use super::{CACHE, tree_of};
use crate::background::assert_has;
use crate::fixture::Tree;

const THREE: &str = "{% for name in 'abc' %}
{{ name }}: {file.managed: [name: W/{{ name }}, contents: new]}
{% endfor %}";

/// Makes the files in a folder of the cache so many days old.
fn age(tree: &Tree, folder: &str, days: u64) {
    for entry in fs::read_dir(tree.path(CACHE).join(folder)).unwrap() {
        let time = SystemTime::now() - Duration::from_secs(days * 86_400);
        File::open(entry.unwrap().path()).unwrap().set_modified(time).unwrap();
    }
}

fn logs(tree: &Tree) -> usize {
    let entries = fs::read_dir(tree.path(CACHE).join("jobs")).unwrap();
    entries.filter(|it| it.as_ref().unwrap().path().extension().is_some_and(|it| it == "undo")).count()
}

#[test]
fn contents_are_kept_once_in_private_and_go_with_the_last_job_that_needs_them() {
    let tree = tree_of(THREE);
    tree.file("work/a", "same").file("work/b", "same").file("work/c", "own").apply(&[]).exits(0);
    let mode = |path: &std::path::Path| path.metadata().unwrap().mode() & 0o777;
    assert_eq!(tree.kept().iter().map(|it| mode(it)).collect::<Vec<_>>(), [0o600; 2]);
    assert_eq!(mode(&tree.path(CACHE).join("undo")), 0o700);
    assert_eq!(mode(&tree.path(&format!("{CACHE}/jobs/{}.undo", tree.last_jid()))), 0o600);

    let first = tree.last_jid();
    tree.file("work/a", "same").apply(&[]).exits(0);
    let second = tree.last_jid();
    age(&tree, "jobs", 2);
    let journal = File::open(tree.path(&format!("{CACHE}/jobs/{first}.jsonl"))).unwrap();
    journal.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    tree.apply(&[]).exits(0);
    assert_eq!(tree.kept().len(), 1);
    tree.saltern(&["jobs", "undo", &second, "test=True"]).exits(0).says("+same");
    age(&tree, "jobs", 40);
    tree.apply(&[]).exits(0);
    assert_eq!((tree.kept().len(), logs(&tree)), (0, 0));
}

#[test]
fn a_run_that_changes_nothing_stores_nothing() {
    let tree = tree_of(
        "a: {file.managed: [name: W/a, contents: new, state_undo: 'true']}\nb: {file.absent: [name: W/b]}",
    );
    tree.file("work/a", "old").apply(&["test=True"]).exits(0);
    tree.file("work/a", "new\n").apply(&[]).exits(0);
    assert!(logs(&tree) == 0 && !tree.path(CACHE).join("undo").exists());
    tree.undo(&[]).exits(0).says("holds nothing to undo");

    tree.config("keep_undo: False").file("work/a", "old").apply(&[]).exits(0);
    assert_eq!(logs(&tree), 0);
    tree.undo(&[]).exits(1).says("keep_undo");
}

#[test]
fn the_oldest_contents_make_room_and_a_run_goes_on_without_any() {
    let tree = tree_of(THREE);
    tree.config("undo_max_size: 8K").file("work/a", "first").file("work/b", "new\n").file("work/c", "new\n");
    tree.apply(&[]).exits(0);
    let first = tree.last_jid();
    age(&tree, "undo", 1);
    tree.file("work/a", "1")
        .file("work/b", "2")
        .file("work/c", "3")
        .apply(&[])
        .exits(0)
        .says("undo_max_size");
    assert_eq!(tree.kept().len(), 2);
    assert_has(&tree.undo(&[]).exits(1).state("c")["comment"], "its old contents are not kept");
    assert_eq!(["work/a", "work/b", "work/c"].map(|it| tree.read(it)), ["1", "2", "new\n"]);
    tree.saltern(&["jobs", "undo", &first, "--force"]).exits(1).says("not kept");
}

#[test]
fn a_file_that_is_too_large_to_keep_is_still_moved_back() {
    let tree =
        tree_of("moved: {file.rename: [name: W/there, source: W/here]}\nlost: {file.absent: [name: W/lost]}");
    tree.config("undo_max_file_size: 10").file("work/here/big", "more than ten bytes");
    let before = tree.picture();
    tree.file("work/lost", "also too many").apply(&[]).exits(0).says("undo_max_file_size");
    assert_has(&tree.undo(&[]).exits(1).state("lost")["comment"], "not kept");
    assert_eq!((tree.picture(), tree.kept().len()), (before, 0));
}

#[test]
fn damaged_contents_are_not_put_back() {
    let tree = tree_of(THREE);
    tree.file("work/a", "old").apply(&[]).exits(0);
    fs::write(&tree.kept()[0], "odd").unwrap();
    assert_has(&tree.undo(&[]).exits(1).state("a")["comment"], "not those that were recorded");
    assert_eq!((&*tree.read("work/a"), tree.picture().len()), ("new\n", 2));
}

#[test]
fn the_copy_of_a_file_that_was_not_kept_stays() {
    let tree =
        tree_of("copy: {file.copy: [name: W/copy, source: W/big]}\ngone: {file.absent: [name: W/big]}");
    tree.config("undo_max_file_size: 10").file("work/big", "more than ten bytes");
    File::open(tree.path("work/big")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    tree.apply(&[]).exits(0);
    assert_has(&tree.undo(&[]).exits(1).state("copy")["comment"], "may be the only copy");
    assert_eq!(tree.read("work/copy"), "more than ten bytes");
}

#[test]
fn what_a_command_wrote_goes_only_if_it_can_come_back() {
    let tree = tree_of(
        "folders: {file.directory: [names: [W/a, W/b, W/c]]}
fill: {cmd.run: [name: 'sleep 0.05; for it in a b c; do echo $it >W/$it/file; done; sleep 0.05']}",
    );
    tree.config("undo_max_size: 8K").apply(&[]).exits(0);
    let after = tree.picture();
    tree.undo(&[]).exits(1).says("that can't be kept");
    assert!(tree.path("work/a/file").exists() && !tree.path("work/c").exists());
    tree.undo(&[]).exits(0);
    assert_eq!(tree.picture(), after);
}

//! States that disagree about one path.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::{Watch, plain_files};
use crate::fixture::Tree;

fn mode(tree: &Tree, relative: &str) -> u32 {
    tree.path(relative).metadata().unwrap().mode() & 0o777
}

/// Rivals that took turns would have a job in between.
#[track_caller]
fn assert_at_peace(tree: &Tree, watch: &Watch) {
    for _ in 0..3 {
        tree.put("work/other", "wrong");
        watch.runs(&["other"]);
    }
}

#[test]
fn what_a_later_state_removes_stays_away() {
    let sls = "install: {cmd.run: [name: 'echo >> @ROOT@/work/installed', onchanges: [installer]]}
remove: {file.absent: [name: '@ROOT@/work/installer']}
tidy: {file.absent: [name: '@ROOT@/work/build']}";
    let tree = Tree::with_main(&(plain_files(&["other", "installer", "build/source"]) + sls));
    let watch = Watch::start(&tree, &[]);
    assert_at_peace(&tree, &watch);
    assert_eq!(tree.read("work/installed"), "\n");

    tree.put("work/installer", "wrong");
    watch.runs(&["installer", "install", "remove"]);
    assert_at_peace(&tree, &watch);
    assert!(!tree.path("work/installer").exists() && !tree.path("work/build").exists());
}

#[test]
fn the_later_of_two_modes_holds() {
    let sls = "strict: {file.managed: [name: '@ROOT@/work/log', mode: '0600']}
loose: {file.managed: [name: '@ROOT@/work/log', mode: '0644']}";
    let tree = Tree::with_main(&(plain_files(&["other"]) + sls));
    let watch = Watch::start(&tree, &[]);
    assert_at_peace(&tree, &watch);
    fs::set_permissions(tree.path("work/log"), Permissions::from_mode(0o666)).unwrap();
    watch.runs(&["strict", "loose"]);
    assert_at_peace(&tree, &watch);
    assert_eq!(mode(&tree, "work/log"), 0o644);
}

#[test]
fn a_later_change_of_mode_hides_no_edit() {
    let sls =
        "conf: {file.managed: [name: '@ROOT@/work/d/conf', contents: right, mode: '0600', makedirs: true]}
meddle: {cmd.run: [name: 'echo wrong > @ROOT@/work/d/conf']}
modes: {file.directory: [name: '@ROOT@/work/d', dir_mode: '0750', file_mode: '0640', recurse: [mode]]}";
    let tree = Tree::with_main(&(plain_files(&["other"]) + sls));
    let watch = Watch::start(&tree, &[]);
    watch.runs(&["conf"]);
    watch.runs(&["modes"]);
    assert_at_peace(&tree, &watch);
    assert_eq!((&*tree.read("work/d/conf"), mode(&tree, "work/d/conf")), ("right\n", 0o640));
}

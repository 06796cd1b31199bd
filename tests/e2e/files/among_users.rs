//! Root among the files of other users, who choose their modes and their depth.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::process::Command;

use nix::fcntl::{OFlag, open, openat};
use nix::sys::stat::{Mode, fstat, mkdirat};

use super::names_in;
use crate::fixture::{Run, SALTERN, Tree, skip};

const OTHER: u32 = 65534;

fn mode(tree: &Tree, path: &str) -> u32 {
    tree.path(path).metadata().unwrap().mode() & 0o7777
}

/// `work/from/tool` has both set-id bits, and its folder has one. Both are another user's, as in `work/from.tar`.
fn with_foreign_tool() -> Tree {
    let tree = Tree::new();
    tree.file("work/from/tool", "old\n");
    for (path, mode) in [("work/from", 0o2755), ("work/from/tool", 0o6755)] {
        chown(tree.path(path), Some(OTHER), Some(OTHER)).unwrap();
        fs::set_permissions(tree.path(path), Permissions::from_mode(mode)).unwrap();
    }
    let mut archive = tar::Builder::new(fs::File::create(tree.path("work/from.tar")).unwrap());
    archive.append_dir_all("to", tree.path("work/from")).and_then(|()| archive.finish()).unwrap();
    tree
}

#[test]
fn a_new_owner_or_group_clears_the_set_id_bits_unless_a_mode_is_given() {
    if !nix::unistd::geteuid().is_root() {
        skip("needs root");
    }
    const KEEP: &str = "name: W/to/tool, source: W/from/tool, mode: keep, makedirs: true, dir_mode: 2755";
    let cases = [
        ("from", "file.directory: [name: W/from, user: 0, recurse: [user]]", 0o755),
        ("from", "file.directory: [name: W/from, group: 0, recurse: [group]]", 0o755),
        ("from", "file.directory: [name: W/from, user: 0, file_mode: 6755, recurse: [user, mode]]", 0o6755),
        ("from", "file.managed: [name: W/from/tool, user: 0, replace: false]", 0o755),
        ("from", "file.managed: [name: W/from/tool, user: 0, contents: new]", 0o755),
        ("from", "file.managed: [name: W/from/tool, group: 0, contents: new]", 0o755),
        ("from", "file.managed: [name: W/from/tool, user: 0, mode: 6755, contents: old]", 0o6755),
        ("from", "file.managed: [name: W/from/tool, user: 65534, contents: new]", 0o6755),
        ("from", "module.run: [file.chown: [W/from/tool, 0, 0]]", 0o755),
        ("to", "file.copy: [name: W/to, source: W/from]", 0o755),
        ("to", "file.copy: [name: W/to, source: W/from, preserve: true]", 0o6755),
        ("to", "file.copy: [name: W/to/tool, source: W/from/tool, makedirs: true, dir_mode: 2755]", 0o755),
        ("to", &format!("file.managed: [{KEEP}]"), 0o755),
        ("to", &format!("file.managed: [{KEEP}, user: 65534, group: 65534]"), 0o6755),
        ("to", "archive.extracted: [name: W/, source: W/from.tar]", 0o6755),
        ("to", "archive.extracted: [name: W/, source: W/from.tar, user: 0]", 0o755),
        ("to", "archive.extracted: [name: W/, source: W/from.tar, options: --no-same-owner]", 0o755),
    ];
    for (folder, state, expected) in cases {
        let tree = with_foreign_tool();
        tree.file("salt/main.sls", &format!("it:\n  {}\n", state.replace("W/", "@ROOT@/work/")));
        tree.apply(&[]).exits(0);
        let modes = [format!("work/{folder}"), format!("work/{folder}/tool")].map(|it| mode(&tree, &it));
        assert_eq!(modes, [0o2755, expected], "{state}");
    }
}

#[test]
fn a_file_that_becomes_a_link_while_it_is_checked_is_not_followed() {
    let tree = Tree::with_main(
        "it:\n  file.managed: [name: @ROOT@/work/file, contents: new, follow_symlinks: false, \
         check_cmd: \"sh -c 'ln -sf outside @ROOT@/work/file'\"]\n",
    );
    tree.file("work/file", "old").file("work/outside", "kept").apply(&[]).exits(0);
    assert_eq!([tree.read("work/file"), tree.read("work/outside")], ["new\n", "kept"]);
}

#[test]
fn a_copy_does_not_go_through_a_link_in_its_target() {
    let tree = Tree::new();
    tree.file("work/from/sub/file", "lost").file("work/to/own", "").file("work/outside/file", "kept");
    symlink("../outside", tree.path("work/to/sub")).unwrap();
    tree.call(&["file.copy", "@ROOT@/work/from", "@ROOT@/work/to", "recurse=True"]).exits(1);
    assert_eq!(tree.read("work/outside/file"), "kept");
    assert_eq!(names_in(&tree, "work/to"), ["own", "sub"]);
}

#[test]
fn a_tree_may_be_deeper_than_a_path_is_long_or_than_there_are_descriptors() {
    const DEPTH: usize = 300;
    let (tree, name) = (Tree::new(), "a-folder-with-a-long-name");
    let bottom = |top: &str, make: bool| {
        (0..DEPTH).fold(open(&tree.path(top), OFlag::O_CLOEXEC, Mode::empty()).unwrap(), |folder, _| {
            if make {
                mkdirat(&folder, name, Mode::S_IRWXU).unwrap();
            }
            openat(&folder, name, OFlag::O_CLOEXEC, Mode::empty()).unwrap()
        })
    };
    let apply = |states: &str| {
        tree.file("salt/main.sls", states);
        let script = "ulimit -n 64 && exec \"$0\" -c etc call state.apply main";
        let output = Command::new("sh").args(["-c", script, SALTERN]).current_dir(tree.root()).output();
        Run::from(output.unwrap()).exits(0);
    };
    fs::create_dir(tree.path("work/deep")).unwrap();
    bottom("work/deep", true);
    apply(
        "modes:\n  file.directory: [name: @ROOT@/work/deep, mode: 751, recurse: [mode, silent]]\n\
         copy:\n  file.copy: [name: @ROOT@/work/copy, source: @ROOT@/work/deep]\n",
    );
    assert_eq!(fstat(bottom("work/copy", false)).unwrap().st_mode & 0o777, 0o751);
    apply("@ROOT@/work/copy: file.absent\n@ROOT@/work:\n  file.directory: [clean: true]\n");
    assert!(names_in(&tree, "work").is_empty());
}

#[test]
fn a_recursion_follows_a_users_symlink_only_to_what_is_that_users() {
    if !nix::unistd::geteuid().is_root() {
        skip("needs root");
    }
    for (link, target) in [("inner", "../far"), ("inner/file", "../../far/file")] {
        let tree = Tree::with_main("it:\n  file.recurse: [name: '@ROOT@/work/home', source: 'salt://home']");
        let link = tree.file("salt/home/inner/file", "new").path("work/home").join(link);
        for folder in [link.parent().unwrap(), &tree.path("work/far")] {
            fs::create_dir_all(folder).unwrap();
        }
        symlink(target, &link).unwrap();
        std::os::unix::fs::lchown(&link, Some(OTHER), None).unwrap();
        tree.apply(&[]).says("which is not that user's");
        assert!(names_in(&tree, "work/far").is_empty());
        chown(tree.path("work/far"), Some(OTHER), None).unwrap();
        tree.apply(&[]).exits(0);
        assert_eq!(tree.read("work/far/file"), "new");
    }
}

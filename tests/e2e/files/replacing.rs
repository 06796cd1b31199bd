//! A file is replaced in one step, keeps what it had, and is never open to more people than at the end.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use super::names_in;
use crate::fixture::Tree;

fn managed(arguments: &str) -> Tree {
    Tree::with_main(&format!("it:\n  file.managed: [name: '@ROOT@/work/file', {arguments}]\n"))
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o7777
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_reader_of_the_old_file_is_not_disturbed() {
    let tree = managed("contents: new");
    tree.file("work/file", "old\n");
    chmod(&tree.path("work/file"), 0o4750);
    let reader = fs::File::open(tree.path("work/file")).unwrap();
    tree.apply(&[]).exits(0);
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old\n");
    assert_eq!((&*tree.read("work/file"), mode(&tree.path("work/file"))), ("new\n", 0o4750));
    assert_eq!(names_in(&tree, "work"), ["file"]);
}

#[test]
fn a_secret_is_never_seen_half_written_or_with_the_old_mode() {
    const SIZE: u64 = 32 << 20;
    let tree = managed("source: 'salt://secret', mode: 600");
    tree.file("work/file", "").file("salt/secret", &"s".repeat(SIZE as usize));
    chmod(&tree.path("work/file"), 0o666);
    let mut child = tree.command(&["call", "state.apply", "main"]).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        for entry in fs::read_dir(tree.path("work")).unwrap().flatten() {
            let Ok(seen) = entry.metadata() else { continue };
            let is_the_old_file = entry.file_name() == "file" && seen.len() == 0;
            assert!(is_the_old_file || seen.mode() & 0o077 == 0, "{entry:?} had mode {:o}", seen.mode());
            assert!(is_the_old_file || entry.file_name() != "file" || seen.len() == SIZE);
        }
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
    assert_eq!(tree.path("work/file").metadata().unwrap().len(), SIZE);
}

#[test]
fn a_file_that_is_right_is_not_touched() {
    let tree = managed("contents: same");
    tree.file("work/file", "same\n");
    let stamp = |path| tree.path(path).metadata().map(|it| (it.ino(), it.ctime(), it.ctime_nsec())).unwrap();
    let before = ["work", "work/file"].map(stamp);
    tree.apply(&[]).exits(0);
    assert_eq!(["work", "work/file"].map(stamp), before);
}

#[test]
fn the_umask_of_a_state_holds_for_new_files_and_folders() {
    let tree = Tree::with_main(
        "it:\n  file.managed: [name: '@ROOT@/work/a/file', contents: x, makedirs: true, umask: '027']\n",
    );
    tree.apply(&[]).exits(0);
    assert_eq!(["work/a", "work/a/file"].map(|it| mode(&tree.path(it))), [0o750, 0o640]);
}

#[test]
fn recursion_and_cleaning_do_not_follow_symlinks() {
    let tree = Tree::with_main(
        "modes:\n  file.directory: [name: '@ROOT@/work/tree', mode: 777, recurse: [mode]]\n\
         swept:\n  file.directory: [name: '@ROOT@/work/tree', clean: true]\n",
    );
    tree.file("work/tree/own", "").file("work/outside/file", "kept");
    symlink("../outside", tree.path("work/tree/folder")).unwrap();
    symlink("../outside/file", tree.path("work/tree/file")).unwrap();
    let modes = || ["work/outside", "work/outside/file"].map(|it| mode(&tree.path(it)));
    let before = modes();
    tree.apply(&[]).exits(0);
    assert_eq!((modes(), &*tree.read("work/outside/file")), (before, "kept"));
    assert!(names_in(&tree, "work/tree").is_empty());
}

#[cfg(target_os = "linux")]
mod linux {
    use std::process::Command;

    use super::*;
    use crate::fixture::{Run, SALTERN, skip};

    const ACL: &str = "system.posix_acl_access";

    /// Lets the user 4242 read and write, as far as `mask` allows.
    fn acl(mask: u8) -> Vec<u8> {
        let entries = [
            (0x01, 6, u32::MAX),
            (0x02, 6, 4242),
            (0x04, 4, u32::MAX),
            (0x10, mask, u32::MAX),
            (0x20, 0, u32::MAX),
        ];
        let entry = |(tag, bits, id): (u8, u8, u32)| [[tag, 0, bits, 0], id.to_le_bytes()].concat();
        [2, 0, 0, 0].into_iter().chain(entries.into_iter().flat_map(entry)).collect()
    }

    fn set_or_skip(path: &Path, name: &str, value: &[u8]) {
        xattr::set(path, name, value)
            .unwrap_or_else(|error| skip(format!("cannot set {name} here: {error}")));
    }

    #[test]
    fn extended_attributes_are_kept() {
        let tree = managed("contents: new");
        let path = tree.file("work/file", "old\n").path("work/file");
        set_or_skip(&path, "user.origin", b"pan 7");
        tree.apply(&[]).exits(0);
        assert_eq!(
            (xattr::get(&path, "user.origin").unwrap().unwrap(), &*tree.read("work/file")),
            (b"pan 7".into(), "new\n")
        );
    }

    #[test]
    fn an_acl_is_kept_under_the_new_mode() {
        let tree = managed("contents: new, mode: 640");
        let path = tree.file("work/file", "old\n").path("work/file");
        set_or_skip(&path, ACL, &acl(6));
        tree.apply(&[]).exits(0);
        assert_eq!((xattr::get(&path, ACL).unwrap(), mode(&path)), (Some(acl(4)), 0o640));
    }

    #[test]
    fn a_file_without_an_acl_does_not_gain_its_folders() {
        let tree = managed("contents: new");
        tree.file("work/file", "old\n");
        set_or_skip(&tree.path("work"), "system.posix_acl_default", &acl(6));
        tree.apply(&[]).exits(0);
        assert_eq!(
            (xattr::get(tree.path("work/file"), ACL).unwrap(), &*tree.read("work/file")),
            (None, "new\n")
        );
    }

    #[test]
    fn a_bind_mounted_file_is_written_in_place() {
        let tree = managed("contents: new, mode: 600");
        tree.file("work/file", "covered\n").file("work/real", "old and longer\n");
        let in_namespace = |then: &str| {
            let script = format!("mount --bind work/real work/file && {then}");
            let mut command = Command::new("unshare");
            command
                .args(["--map-root-user", "--mount", "sh", "-c", &script, SALTERN])
                .current_dir(tree.root())
                .output()
                .map(Run::from)
        };
        if !in_namespace("true").is_ok_and(|run| run.status == Some(0)) {
            skip("a private mount namespace is not permitted here");
        }
        in_namespace("\"$0\" -c etc call state.apply main").unwrap().exits(0);
        assert_eq!((&*tree.read("work/real"), mode(&tree.path("work/real"))), ("new\n", 0o600));
        assert_eq!((&*tree.read("work/file"), names_in(&tree, "work").len()), ("covered\n", 2));
    }
}

//! No archive puts anything outside its target. The outside here is the tree's own `work/outside`.

use std::fs;
use std::io::{Cursor, Write};

use sha2::Digest;
use tar::EntryType::{self, Directory, Fifo, Link, Regular, Symlink};

use super::names_in;
use crate::fixture::{Run, Tree};

/// Each member is a type, a name, and a link's target or a file's text. The names are not checked.
fn tar(members: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(kind, name, more) in members {
        let mut header = tar::Header::new_gnu();
        let (text, target) = if kind == Regular { (more, "") } else { ("", more) };
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(kind);
        header.set_mode(0o755);
        header.set_size(text.len() as u64);
        header.set_cksum();
        builder.append(&header, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn extract(tree: &Tree, name: &str, archive: &[u8], arguments: &str) -> Run {
    fs::write(tree.path("salt").join(name), archive).unwrap();
    let state =
        format!("name: '@ROOT@/work/target', source: 'salt://{name}', enforce_toplevel: false, {arguments}");
    tree.file("salt/main.sls", &format!("it:\n  archive.extracted: [{state}]\n")).apply(&[])
}

fn with_outside() -> Tree {
    let tree = Tree::new();
    tree.file("work/outside/file", "kept");
    tree
}

#[track_caller]
fn assert_refused(tree: &Tree, run: &Run) {
    assert_eq!(run.state("it")["result"], false, "{}", run.stdout);
    assert_eq!(
        (names_in(tree, "work/outside"), &*tree.read("work/outside/file")),
        (vec!["file".to_owned()], "kept")
    );
}

#[test]
fn a_tar_that_reaches_outside_is_refused_whole() {
    let tree = with_outside();
    let absolute = tree.expand("@ROOT@/work/outside/file");
    let hostile: [&[_]; 9] = [
        &[(Regular, "../outside/file", "lost")],
        &[(Regular, "a/../../outside/new", "lost")],
        &[(Regular, &absolute, "lost")],
        &[(Symlink, "link", "../outside"), (Regular, "link/file", "lost")],
        &[(Symlink, "link", &absolute), (Regular, "link", "lost")],
        &[(Symlink, "here", "."), (Symlink, "here/up", ".."), (Regular, "up/outside/file", "lost")],
        &[(Symlink, "here", "."), (Symlink, "up", "here/../outside")],
        &[(Link, "hard", "../outside/file")],
        &[(Fifo, "pipe", "")],
    ];
    for members in hostile {
        let archive = tar(&[&[(Regular, "harmless", "x")], members].concat());
        assert_refused(&tree, &extract(&tree, "a.tar", &archive, "").says("the member"));
        assert_eq!(names_in(&tree, "work"), ["outside"]);
    }
}

#[test]
fn a_zip_that_reaches_outside_is_refused() {
    let tree = with_outside();
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("../outside/file", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(b"lost").unwrap();
    assert_refused(
        &tree,
        &extract(&tree, "a.zip", zip.finish().unwrap().get_ref(), "").says("outside the target"),
    );
}

#[cfg(unix)]
#[test]
fn a_symlink_that_lies_in_the_target_is_not_followed_out() {
    let tree = with_outside();
    fs::create_dir(tree.path("work/target")).unwrap();
    std::os::unix::fs::symlink("../outside", tree.path("work/target/app")).unwrap();
    for member in [(Regular, "app/new", "lost"), (Directory, "app/file", ""), (Link, "hard", "app/file")] {
        assert_refused(
            &tree,
            &extract(&tree, "a.tar", &tar(&[member]), "force: true").says("outside the target"),
        );
    }
}

#[test]
fn a_damaged_archive_is_an_error() {
    let tree = with_outside();
    let whole = tar(&[(Directory, "app", ""), (Regular, "app/file", &"x".repeat(2000))]);
    for (name, bytes) in
        [("a.tar", &whole[..1500]), ("a.tgz", b"\x1f\x8bnonsense"), ("a.zip", b"PK"), ("a.tar", b"")]
    {
        assert_refused(&tree, &extract(&tree, name, bytes, ""));
        assert_eq!(names_in(&tree, "work"), ["outside"]);
    }
}

#[test]
fn zstd_is_read_through_all_its_frames() {
    let (tree, whole) = (Tree::new(), tar(&[(Regular, "one", "1"), (Regular, "two", "2")]));
    let frame =
        |part: &[u8]| ruzstd::encoding::compress_to_vec(part, ruzstd::encoding::CompressionLevel::Fastest);
    extract(&tree, "a.tar.zst", &whole.chunks(700).flat_map(frame).collect::<Vec<_>>(), "").exits(0);
    assert_eq!([tree.read("work/target/one"), tree.read("work/target/two")], ["1", "2"]);
}

#[test]
fn a_new_source_hash_unpacks_again_only_if_asked() {
    let tree = Tree::new();
    for (version, update, expected) in [("1", true, "1"), ("2", false, "1"), ("2", true, "2")] {
        let archive = tar(&[(Regular, "version", version)]);
        let hash: String = sha2::Sha256::digest(&archive).iter().map(|byte| format!("{byte:02x}")).collect();
        extract(&tree, "a.tar", &archive, &format!("source_hash: '{hash}', source_hash_update: {update}"))
            .exits(0);
        assert_eq!(tree.read("work/target/version"), expected);
    }
}

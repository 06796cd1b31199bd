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

/// Letters that no compression can do much with.
fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..length).map(|_| random.alphanumeric()).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

#[test]
fn damage_that_only_a_checksum_shows_leaves_nothing() {
    let text = noise(3000);
    let plain = tar(&[(Regular, "first", "1"), (Regular, "file", &text)]);
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(&plain).unwrap();
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in [("first", "1"), ("file", &text)] {
        let options = zip::write::SimpleFileOptions::default();
        zip.start_file(name, options.compression_method(zip::CompressionMethod::Stored)).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    let level = ruzstd::encoding::CompressionLevel::Uncompressed;
    let mut archives = vec![
        ("a.tgz", gzip(&plain)),
        ("a.tbz", bzip2.finish().unwrap()),
        ("a.tzst", ruzstd::encoding::compress_to_vec(&*plain, level)),
        ("a.zip", zip.finish().unwrap().into_inner()),
    ];
    // The crate is built without its encoder.
    let scratch = Tree::new();
    fs::write(scratch.path("plain"), &plain).unwrap();
    let xz = std::process::Command::new("xz").args(["-0", "-c"]).arg(scratch.path("plain")).output();
    archives.extend(xz.map(|it| ("a.txz", it.stdout)));
    for (name, whole) in archives {
        let tree = with_outside();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for damaged in [&flipped, &whole[..whole.len() - 3]] {
            assert_refused(&tree, &extract(&tree, name, damaged, ""));
            assert_eq!(names_in(&tree, "work"), ["outside"], "{name}");
        }
        // In a pipe, tar fills its last block up.
        extract(&tree, name, &[whole, vec![0; 512]].concat(), "").exits(0);
        assert_eq!(tree.read("work/target/file"), text);
    }
}

#[test]
fn a_tar_that_ends_between_two_members_is_cut_short() {
    let (tree, mut whole) = (with_outside(), tar(&[(Regular, "one", "1"), (Regular, "two", "2")]));
    for bytes in [whole[..1024].to_vec(), gzip(&whole[..1024])] {
        assert_refused(&tree, &extract(&tree, "a.tar", &bytes, "").says("cut short"));
    }
    whole[1024..1536].fill(0);
    assert_refused(&tree, &extract(&tree, "a.tar", &whole, "").says("blank"));
}

#[test]
fn a_sparse_member_is_expanded_in_each_pax_format() {
    let (first, last) = ("a".repeat(512), "end");
    let expected =
        ["\0".repeat(1024), first.clone(), "\0".repeat(98_464), last.into(), "\0".repeat(7)].concat();
    let leading = format!("{:\0<512}", "2\n1024\n512\n100000\n3\n");
    let formats = [
        ("file", "size=100010 offset=1024 numbytes=512 offset=100000 numbytes=3", "", true),
        ("made/up", "size=100010 name=file map=1024,512,100000,3,100010,0", "", true),
        ("made/up", "major=1 minor=0 name=file realsize=100010", &leading, true),
        ("made/up", "size=100010 name=file map=1024,512,1025,3", "", false),
        ("made/up", "size=100010 name=file map=1024,512", "", false),
        ("made/up", "size=100010 name=../outside/file map=1024,512,100000,3", "", false),
    ];
    for (name, records, map, is_sound) in formats {
        let records: Vec<_> = records.split(' ').map(|it| format!("GNU.sparse.{it}")).collect();
        let mut builder = tar::Builder::new(Vec::new());
        let pairs = records.iter().filter_map(|it| it.split_once('='));
        builder.append_pax_extensions(pairs.map(|(key, value)| (key, value.as_bytes()))).unwrap();
        let member = tar(&[(Regular, name, &[map, &first, last].concat())]);
        let tree = with_outside();
        let run = extract(&tree, "a.tar", &[builder.get_ref().clone(), member].concat(), "");
        if is_sound {
            run.exits(0);
            assert!(names_in(&tree, "work/target") == ["file"] && tree.read("work/target/file") == expected);
        } else {
            assert_refused(&tree, &run);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_symlink_that_stays_in_the_target_is_followed() {
    let tree = Tree::new();
    tree.file("work/target/usr/bin/old", "");
    std::os::unix::fs::symlink("usr/bin", tree.path("work/target/bin")).unwrap();
    extract(&tree, "a.tar", &tar(&[(Regular, "bin/new", "1"), (Link, "usr/bin/same", "bin/new")]), "")
        .exits(0);
    assert_eq!(names_in(&tree, "work/target/usr/bin"), ["new", "old", "same"]);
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

#[test]
fn zstd_may_begin_with_a_frame_that_is_skipped() {
    let (tree, whole) = (Tree::new(), tar(&[(Regular, "one", "1")]));
    let frame = ruzstd::encoding::compress_to_vec(&*whole, ruzstd::encoding::CompressionLevel::Fastest);
    // As pzstd writes it: the length of the next frame.
    let lead = [0x184d_2a50, 4, frame.len() as u32].map(u32::to_le_bytes);
    extract(&tree, "a.tar.zst", &[lead.as_flattened(), &frame].concat(), "").exits(0);
    assert_eq!(tree.read("work/target/one"), "1");
}

/// Each member holds its own name. `system` is 0 for DOS and Windows, and 3 for Unix.
#[cfg(unix)]
fn python_zip(method: &str, system: u8, names: &[&str]) -> Vec<u8> {
    let program = format!(
        "import io, sys, zipfile
out = io.BytesIO()
with zipfile.ZipFile(out, 'w') as archive:
    for name in sys.argv[1:]:
        member = zipfile.ZipInfo(name)
        member.create_system, member.external_attr = {system}, 0o755 << 16
        archive.writestr(member, name, zipfile.ZIP_{method})
sys.stdout.buffer.write(out.getvalue())"
    );
    let output = std::process::Command::new("python3").args(["-c", &program]).args(names).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

#[cfg(unix)]
#[test]
fn a_backslash_parts_the_names_of_a_zip_from_windows() {
    let tree = with_outside();
    let hostile = python_zip("STORED", 0, &[r"..\outside\file"]);
    assert_refused(&tree, &extract(&tree, "a.zip", &hostile, "").says("outside the target"));
    extract(&tree, "a.zip", &python_zip("STORED", 0, &[r"app\empty\", r"app\sub\f"]), "").exits(0);
    assert!(tree.path("work/target/app/empty").is_dir() && tree.path("work/target/app/sub/f").is_file());
    extract(&tree, "a.zip", &python_zip("STORED", 3, &[r"a\x2db.mount"]), "").exits(0);
    assert_eq!(names_in(&tree, "work/target"), [r"a\x2db.mount", "app"]);
}

#[cfg(unix)]
#[test]
fn a_zip_may_be_compressed_with_bzip2() {
    let (tree, whole) = (with_outside(), python_zip("BZIP2", 3, &["file"]));
    let mut damaged = whole.clone();
    // The block's checksum follows the stream's two marks.
    damaged[whole.windows(3).position(|it| it == b"BZh").unwrap() + 10] ^= 1;
    assert_refused(&tree, &extract(&tree, "a.zip", &damaged, ""));
    extract(&tree, "a.zip", &whole, "").exits(0);
    assert_eq!(tree.read("work/target/file"), "file");
}

#[cfg(unix)]
#[test]
fn with_options_a_symlink_may_lead_outside_but_is_never_followed() {
    use std::os::unix::fs::MetadataExt;

    let tree = with_outside();
    let (folder, file) = (tree.expand("@ROOT@/work/outside"), tree.expand("@ROOT@/work/outside/file"));
    let links = [(Symlink, "folder", &*folder), (Symlink, "file", &*file)];
    assert_refused(&tree, &extract(&tree, "a.tar", &tar(&links), ""));
    let owned = "options: v, user: nobody, enforce_ownership_on: '@ROOT@/work/target/folder/file'";
    assert_refused(&tree, &extract(&tree, "a.tar", &tar(&links), owned));
    for member in [(Regular, "folder/file", "lost"), (Link, "hard", "file")] {
        assert_refused(
            &tree,
            &extract(&tree, "a.tar", &tar(&[&links[..], &[member]].concat()), "options: v"),
        );
    }
    let owners = || [&folder, &file].map(|path| fs::metadata(path).map(|it| (it.uid(), it.mode())).unwrap());
    let before = owners();
    let arguments = if before[0].0 == 0 { "options: v, user: nobody" } else { "options: v" };
    extract(&tree, "a.tar", &tar(&links), arguments).exits(0);
    assert_eq!(fs::read_link(tree.path("work/target/file")).unwrap(), tree.path("work/outside/file"));
    extract(&tree, "a.tar", &tar(&links), arguments).exits(0).says("already present");
    // Whatever becomes of a later member of the same name, it is not what the link leads to.
    let twice = tar(&[&links[..], &[(Regular, "file", "lost"), (Directory, "folder", "")]].concat());
    extract(&tree, "a.tar", &twice, "options: v, clean_parent: true");
    assert_eq!((owners(), &*tree.read("work/outside/file")), (before, "kept"));
}

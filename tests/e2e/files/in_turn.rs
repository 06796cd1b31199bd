//! States that work on a whole folder, beside one that writes a file in it.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use super::names_in;
use crate::fixture::{Tree, skip};

/// The writer holds the file's lock in one of two slots. `last` gets the other once `rival` waits or has ended.
const RACE: &str = "
writer:
  file.managed:
    - name: W/folder/file
    - contents: new
    - check_cmd: sh -c 'touch W/held; until test -e W/open; do sleep 0.02; done'
    - parallel: true
held:
  test.nop: [onlyif: 'until test -e W/held; do sleep 0.02; done']
rival:
  RIVAL, parallel: true]
last:
  cmd.run: [name: 'stat -c %a W/folder/file; touch W/open']
";

/// The mode that the file has in the end, if it is still there.
fn after_race(rival: &str) -> Option<u32> {
    let tree = Tree::with_main(&RACE.replace("RIVAL", rival).replace("W/", "@ROOT@/work/"));
    let file = tree.file("work/folder/file", "old").path("work/folder/file");
    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    let run = tree.apply(&["--workers", "2"]).exits(0);
    assert_eq!(run.state("last")["changes"]["stdout"], "644", "{rival} did not wait");
    file.metadata().ok().map(|it| it.mode() & 0o777)
}

#[test]
fn a_walk_waits_for_the_write_of_a_file_that_it_changes() {
    for (rival, mode) in [
        ("file.directory: [name: W/folder, file_mode: 600, recurse: [mode]", Some(0o600)),
        ("file.directory: [name: W/folder, clean: true", None),
        ("file.tidied: [name: W/folder", None),
        ("file.retention_schedule: [name: W/folder, retain: {most_recent: 0}", None),
        ("module.run: [file.find: [path: W/folder, delete: f]", None),
    ] {
        assert_eq!(after_race(rival), mode, "{rival}");
    }
}

#[test]
fn an_acl_waits_for_the_write_of_its_file() {
    let probe = tempfile::NamedTempFile::new().unwrap();
    let set = Command::new("setfacl").args(["-m", "u:0:r"]).arg(probe.path()).output();
    if !set.is_ok_and(|it| it.status.success()) {
        skip("needs setfacl, and a file system with ACLs");
    }
    for target in ["name: W/folder/file", "name: W/folder, recurse: true"] {
        let rival = format!("acl.present: [{target}, acl_type: user, acl_name: 65534, perms: rwx");
        assert_eq!(after_race(&rival), Some(0o674), "{rival}");
    }
}

#[test]
fn cleaning_spares_a_draft_for_as_long_as_its_writer_lives() {
    for state in ["file.directory: [clean: true]", "file.tidied: []"] {
        let tree = Tree::with_main(&format!("@ROOT@/work:\n  {state}"));
        let draft = File::create(tree.path("work/.saltern-0.new~")).unwrap();
        draft.lock().unwrap();
        tree.apply(&[]).exits(0);
        assert_eq!(names_in(&tree, "work"), [".saltern-0.new~"]);
        draft.unlock().unwrap();
        tree.apply(&[]).exits(0);
        assert!(names_in(&tree, "work").is_empty());
    }
}

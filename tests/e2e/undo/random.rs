//! Random file states on random folders. `UNDO_SEEDS=FIRST..END` tries other seeds.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};

use fastrand::Rng;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getuid};

use super::{CACHE, tree_of};
use crate::background::{process_state, wait_until_gone};
use crate::fixture::Tree;

fn seeds(usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let Ok(given) = std::env::var("UNDO_SEEDS") else { return usual };
    let (first, end) = given.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

/// Of few names, so that states meet each other and what is there.
fn path(random: &mut Rng) -> String {
    let depth = [1, 1, 2, 2, 3][random.usize(..5)];
    (0..depth).map(|_| ["a", "b", "c"][random.usize(..3)]).collect::<Vec<_>>().join("/")
}

fn fill(tree: &Tree, random: &mut Rng) {
    let mut files = Vec::new();
    for _ in 0..20 {
        let place = tree.path("work").join(path(random));
        if fs::create_dir_all(place.parent().unwrap()).is_err() || place.symlink_metadata().is_ok() {
            continue;
        }
        let made = match random.u8(..8) {
            0 | 1 => fs::create_dir(&place),
            2 => symlink(tree.path("work").join(path(random)), &place),
            3 | 4 if !files.is_empty() => fs::hard_link(&files[random.usize(..files.len())], &place),
            _ => fs::write(files.push_mut(place.clone()), format!("line {}\nend\n", random.u8(..4))),
        };
        made.unwrap();
        if getuid().is_root() && random.bool() {
            lchown(&place, Some(random.u32(..3)), Some(random.u32(..3))).unwrap();
        }
        if !place.is_symlink() {
            let mode = [0o700, 0o755, 0o2775, 0o4711][random.usize(..4)];
            fs::set_permissions(&place, Permissions::from_mode(mode)).unwrap();
            // Not every file system has these.
            let _ = random.bool().then(|| xattr::set(&place, "user.note", &[random.u8(..), 0]));
        }
    }
    tree.file("salt/tree/a", "from the tree\n").file("salt/tree/b/c", "deeper\n");
}

fn state(random: &mut Rng) -> String {
    let (name, other, number) = (path(random), path(random), random.u8(..4));
    let mode = ["0700", "0750", "0755"][random.usize(..3)];
    let owner = if getuid().is_root() && random.bool() { format!("user: {number}, ") } else { String::new() };
    let (function, arguments) = match random.u8(..17) {
        0 | 1 => ("managed", format!("{owner}contents: line {number}, makedirs: True")),
        2 => ("managed", format!("{owner}mode: '{mode}', replace: False")),
        3 => ("managed", format!("contents: x, mode: '{mode}', follow_symlinks: False")),
        4 => ("directory", format!("{owner}mode: '{mode}', makedirs: True, force: True")),
        5 => ("directory", format!("{owner}mode: '{mode}', file_mode: '{mode}', recurse: [mode]")),
        6 => ("directory", "clean: True".into()),
        7 => ("absent", String::new()),
        8 => ("symlink", format!("{owner}target: W/{other}, force: True, makedirs: True")),
        9 => ("symlink", format!("target: W/{other}, backupname: W/backup{number}, force: True")),
        10 => ("hardlink", format!("target: W/{other}, force: True")),
        11 => ("rename", format!("source: W/{other}, force: True, makedirs: True")),
        12 => ("copy", format!("source: W/{other}, force: True, preserve: {}", random.bool())),
        13 => ("recurse", format!("source: salt://tree, clean: {}", random.bool())),
        14 => ("append", format!("text: more {number}")),
        15 => ("replace", format!("pattern: line, repl: row {number}")),
        _ => ("touch", format!("mtime: {number}000")),
    };
    format!("{{file.{function}: [name: W/{name}, {arguments}]}}")
}

/// The worker notes its pid first. States may fail, as what they need is often missing.
fn scene(seed: u64) -> (Tree, Rng) {
    let mut random = Rng::with_seed(seed);
    let states: String =
        (0..random.usize(4..24)).map(|number| format!("s{number}: {}\n", state(&mut random))).collect();
    let tree = tree_of(&format!("pid: {{cmd.run: [name: echo $PPID >@ROOT@/pid]}}\n{states}"));
    fill(&tree, &mut random);
    (tree, random)
}

#[track_caller]
fn undo_to(tree: &Tree, wanted: &std::collections::BTreeMap<std::path::PathBuf, String>, seed: u64) {
    let (run, now) = (tree.saltern(&["jobs", "undo", "last", "--state-output", "mixed"]), tree.picture());
    let paths = wanted.keys().chain(now.keys()).filter(|path| wanted.get(*path) != now.get(*path));
    let faults: String =
        paths.map(|it| format!("{it:?}\n  was {:?}\n  is  {:?}\n", wanted.get(it), now.get(it))).collect();
    let states = tree.read("salt/main.sls");
    assert!(
        faults.is_empty() && run.status == Some(0),
        "seed {seed}\n{faults}{states}{}{}",
        run.stdout,
        run.stderr
    );
}

#[test]
fn an_undo_leaves_the_folder_as_it_was_and_its_undo_as_the_run_did() {
    for seed in seeds(1020..1032).chain([3005, 22014]) {
        let (tree, _) = scene(seed);
        let before = tree.picture();
        tree.apply(&[]).state("s0");
        let after = tree.picture();
        undo_to(&tree, &before, seed);
        if before != after {
            undo_to(&tree, &after, seed);
        }
    }
}

#[test]
fn so_does_one_after_a_kill_at_any_moment() {
    for seed in seeds(100..116) {
        let (tree, mut random) = scene(seed);
        let (before, enough) = (tree.picture(), random.u64(1..6000));
        // No process will be left to remove the pool's socket.
        let mut command = tree.command(&["apply", "main", "--out", "quiet"]);
        let mut run = command.env("TMPDIR", tree.root()).spawn().unwrap();
        let logged = || {
            let entries = fs::read_dir(tree.path(CACHE).join("jobs")).into_iter().flatten().flatten();
            let mut logs = entries.filter(|it| it.path().extension().is_some_and(|it| it == "undo"));
            logs.next().and_then(|it| it.metadata().ok()).map_or(0, |it| it.len())
        };
        // Without a pause, as a state takes less than the shortest.
        while logged() < enough && process_state(run.id()).is_some() {
            std::thread::yield_now();
        }
        let worker: u32 = tree.read("pid").trim().parse().unwrap();
        // While its supervisor lives, the pid is still the worker's.
        if process_state(run.id()).is_some() {
            let _ = kill(Pid::from_raw(worker as i32), Signal::SIGKILL);
        }
        run.kill().and_then(|()| run.wait()).unwrap();
        wait_until_gone(&[worker]);
        undo_to(&tree, &before, seed);
    }
}

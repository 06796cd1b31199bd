//! The limits of inotify, and what is not a file.

use std::fs;
use std::process::Command;

use nix::sys::signal::Signal;

use super::{AS_LINES, Watch, plain_files};
use crate::fixture::{Run, SALTERN, Tree, skip, wait_until};

#[test]
fn nothing_is_lost_when_the_queue_overflows() {
    let room: usize =
        fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    if room > 100_000 {
        skip("the queue of inotify is too long to fill");
    }
    let tree = Tree::with_main(&plain_files(&["d/conf", "other"]));
    let watch = Watch::start(&tree, &[]);
    let noise = ["work/a", "work/b"].map(|name| fs::File::create(tree.path(name)).unwrap());
    watch.process.signal(Signal::SIGSTOP);
    let threads = || fs::read_dir(format!("/proc/{}/task", watch.process.child.id())).unwrap().flatten();
    let is_stopped =
        |it: fs::DirEntry| fs::read_to_string(it.path().join("stat")).is_ok_and(|it| it.contains(") T "));
    wait_until("it has stopped", || threads().all(is_stopped));
    // By turns, since the kernel merges an event with one like it.
    (0..=room).for_each(|turn| noise[turn % 2].set_len(0).unwrap());
    fs::rename(tree.path("work/d"), tree.path("work/old")).unwrap();
    tree.file("work/d/conf", "wrong");
    watch.process.signal(Signal::SIGCONT);
    watch.runs(&["d/conf"]);
    watch.process.wait_to_say("overflowed");
    tree.put("work/d/conf", "wrong");
    watch.runs(&["d/conf"]);
}

#[test]
fn past_the_limit_on_watches_it_polls_and_says_so() {
    // The limit is that of a new user namespace, and not the machine's.
    let limited = || {
        let mut command = Command::new("unshare");
        command.args(["-Ur", "sh", "-ec", "echo 1 >/proc/sys/user/max_inotify_watches; exec \"$@\"", "sh"]);
        command
    };
    if !limited().arg("true").output().is_ok_and(|output| output.status.success()) {
        skip("no user namespace with a limit of its own");
    }
    let tree = Tree::with_main(&plain_files(&["conf"]));
    tree.config("watch_poll_interval: 0.3");
    let mut command = limited();
    command.arg(SALTERN).args(AS_LINES).arg("-c").arg(tree.path("etc"));
    let watch = Watch::of(command);
    watch.process.wait_to_say("are polled every 0.3 s: the limit on watches is reached");
    tree.put("work/conf", "wrong");
    watch.runs(&["conf"]);
    tree.put("salt/main.sls", &plain_files(&["conf", "new"]));
    watch.runs(&["new"]);
}

#[test]
fn packages_accounts_services_and_settings_are_put_right() {
    let (repo, programs) = (env!("CARGO_MANIFEST_DIR"), std::path::Path::new(SALTERN).parent().unwrap());
    let shares = [format!("{repo}/tests/e2e/system=/run/tests"), format!("{}=/run/bin", programs.display())];
    if !std::path::Path::new("/etc/debian_version").exists() {
        skip("not a Debian-like system");
    }
    let mut command = Command::new(format!("{repo}/scripts/throwaway-root"));
    command.args(shares.iter().flat_map(|share| ["--share", share])).args([
        "sh",
        "-e",
        "/run/tests/drift.sh",
    ]);
    let run = Run::from(command.output().unwrap());
    if run.status == Some(77) {
        skip(format!("no throwaway root: {}", run.stderr.trim()));
    }
    let drifts =
        Vec::from_iter(run.stdout.lines().filter_map(|line| line.split('\'').nth(1)).map(str::to_owned));
    run.exits(0);
    assert_eq!(drifts, ["alpha", "ann", "crew", "demo", "repo", "nightly", "swap", "swap", "reader"]);
}

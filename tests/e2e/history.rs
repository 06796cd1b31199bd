//! `jobs list`, `last`, how long journals are kept, and `--detailed-exitcodes`.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::fixture::{Tree, wait_until};

const JOBS: &str = "var/cache/salt/minion/saltern/jobs";

fn listed(tree: &Tree, flags: &[&str]) -> Vec<Value> {
    let run = tree.saltern(&[&["jobs", "list", "--out", "json"], flags].concat()).exits(0);
    run.json().as_array().unwrap().clone()
}

/// The first argument of each job that the flags select.
fn names(tree: &Tree, flags: &[&str]) -> String {
    let jobs = listed(tree, flags);
    jobs.iter().map(|job| job["args"][0].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn tree_of_outcomes() -> Tree {
    let tree = Tree::new();
    tree.file("salt/same.sls", "a: test.nop")
        .file("salt/changes.sls", "a: test.succeed_with_changes")
        .file("salt/fails.sls", "a: test.fail_without_changes")
        .file("salt/both.sls", "a: test.fail_without_changes\nb: test.succeed_with_changes");
    tree
}

#[test]
fn the_list_shows_dry_runs_and_counts_and_can_be_narrowed() {
    let tree = tree_of_outcomes();
    for args in [&["both"][..], &["changes", "test=True"], &["missing", "test=True"], &["same"]] {
        tree.command(&[&["apply"], args].concat()).env("SUDO_USER", "ann").output().unwrap();
    }
    let table = tree.saltern(&["jobs", "list"]).exits(0).stdout;
    let without_time = |line: &str| line[44..].split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(
        table.lines().map(without_time).collect::<Vec<_>>(),
        [
            "STATES CHANGED FAILED STARTED BY CALL",
            "2/2 1 1 command ann state.apply both",
            "1/1 1 0 command ann state.apply changes (dry run)",
            "command ann state.apply missing (dry run)",
            "1/1 0 0 command ann state.apply same",
        ]
    );
    let dry = &listed(&tree, &[])[1];
    assert_eq!([&dry["test"], &dry["would_change"]], [&json!(true), &json!(1)]);
    assert_eq!(names(&tree, &["--last", "2"]), "missing same");
    assert_eq!(names(&tree, &["--failed"]), "both missing");
    assert_eq!(names(&tree, &["--failed", "--last", "1"]), "missing");
}

#[test]
fn each_job_says_what_started_it() {
    let tree = tree_of_outcomes();
    tree.file("salt/outer.sls", "inner:\n  module.run:\n    - state.apply: [same]");
    let _daemon = tree.config("schedule: {tide: {function: test.ping, days: 1}}").start_daemon(&[]);
    wait_until("the entry has run", || tree.daemon_status()["schedule"][0]["last_result"] == "succeeded");
    tree.command(&["apply", "outer", "--daemon"]).env("SUDO_USER", "bob").output().unwrap();
    let jobs = tree.jobs();
    assert_eq!(
        jobs.iter().map(|job| job["started_by"].clone()).collect::<Vec<_>>(),
        [("schedule", &json!("tide")), ("client", &json!("bob")), ("job", &jobs[1]["jid"])]
            .map(|(kind, name)| json!({"kind": kind, "name": name}))
    );
    assert_eq!(tree.job("last")["jid"], jobs[1]["jid"]);
}

#[test]
fn last_is_a_job_id_everywhere() {
    let tree = tree_of_outcomes();
    tree.saltern(&["jobs", "show", "last"]).exits(1).says("no last job");
    tree.saltern(&["apply", "same"]).exits(0);
    tree.saltern(&["apply", "fails"]).exits(1);
    let jid = tree.last_jid();
    for runner in ["jobs.lookup_jid", "jobs.list_job"] {
        tree.saltern(&["run", runner, "last"]).says("fail_without_changes");
    }
    tree.saltern(&["jobs", "report", "last"]).exits(0).says(&jid);
    tree.saltern(&["jobs", "watch", "last"]).exits(1).says("Failed:    1");
    tree.saltern(&["jobs", "cancel", "last"]).exits(1).says(&format!("job {jid} has ended"));
    tree.file("salt/fails.sls", "a: test.nop").saltern(&["jobs", "retry", "last"]).exits(0);
    assert_eq!(tree.job("last")["retry_of"], jid);
    let queued = "var/cache/salt/minion/saltern/queue/29990101000000000000.queued";
    assert_eq!(tree.file(queued, include_str!("../formats/queue-1.json")).job("last")["status"], "queued");
}

#[test]
fn a_path_leads_to_the_jobs_that_changed_it() {
    let tree = Tree::new();
    tree.file("salt/site/a", "a")
        .file("salt/site/deep/b", "b")
        .file("work/old/inner", "")
        .file("work/hosts", "");
    tree.config("hosts.file: '@ROOT@/work/hosts'");
    let apply = |name: &str, sls: &str, more: &[&str]| {
        tree.file(&format!("salt/{name}.sls"), sls).saltern(&[&["apply", name], more].concat()).exits(0);
    };
    let recurse = "site:\n  file.recurse:\n    - name: @ROOT@/work/site/\n    - source: salt://site";
    apply("dry", recurse, &["test=True"]);
    apply("first", recurse, &[]);
    apply("same", recurse, &[]);
    tree.file("salt/site/a", "new");
    apply("second", recurse, &[]);
    apply("link", "@ROOT@/work/link:\n  file.symlink:\n    - target: @ROOT@/work/site", &[]);
    apply("gone", "@ROOT@/work/old: file.absent", &[]);
    apply("host", "db:\n  host.present:\n    - ip: 192.0.2.7", &[]);
    apply(
        "made",
        "cd @ROOT@/work; touch made; echo @ROOT@/work/site/a:\n  cmd.run:\n    - creates: @ROOT@/work/made",
        &[],
    );
    apply("hidden", "@ROOT@/work/key:\n  file.managed:\n    - contents: x\n    - no_log: True", &[]);
    for (path, expected) in [
        ("@ROOT@/work/site/a", "first second"),
        ("work/site/deep/b", "first"),
        ("work/site/deep", "first"),
        ("work/site", "first second"),
        ("work/site/never", ""),
        ("work/link/deep/b", "first link"),
        ("work/old/inner", "gone"),
        ("work/hosts", "host"),
        ("work/made", "made"),
        ("work/key", ""),
        ("work/si", ""),
    ] {
        assert_eq!(names(&tree, &["--path", path]), expected, "{path}");
    }
    tree.saltern(&["jobs", "list", "--path", "work/site/a", "--last", "1"])
        .says("\n  site: file.recurse in second\n");
}

#[test]
fn journals_of_each_version_are_listed_and_searched() {
    let (tree, old) = (Tree::new(), include_str!("../formats/journal-1.jsonl"));
    let old = old
        .replace("test_|-a_|-a_|-succeed_with_changes", "file_|-a_|-/a_|-managed")
        .replace(r#""name":"a""#, r#""name":"/a""#);
    tree.file(&format!("{JOBS}/20261225124720724498.jsonl"), &old);
    tree.file(
        &format!("{JOBS}/20261226000000000000.jsonl"),
        include_str!("../formats/journal-2-summary.jsonl"),
    );
    let jobs = listed(&tree, &[]);
    assert_eq!((&jobs[0]["started_by"], &jobs[0]["states"]["changed"]), (&Value::Null, &json!(1)));
    assert_eq!(
        (&jobs[1]["started_by"]["name"], &jobs[1]["states"]["changed"]),
        (&json!("hourly"), &json!(1))
    );
    assert_eq!(
        [["--path", "/a"], ["--path", "/etc/hosts"]].map(|flags| names(&tree, &flags)),
        ["main", "names"]
    );
}

#[test]
fn a_list_reads_only_the_ends_of_the_journals_that_it_shows() {
    let tree = tree_of_outcomes();
    tree.saltern(&["apply", "both"]).exits(1);
    let (before, file) = (listed(&tree, &[]), format!("{JOBS}/{}.jsonl", tree.last_jid()));
    tree.file(&file, &tree.read(&file).replace(r#"{"event":"result""#, "damaged"));
    tree.file(&format!("{JOBS}/20200101000000000000.jsonl"), "{\"version\":99}\n");
    let run = tree.saltern(&["jobs", "list", "--last", "1", "--out", "json"]).exits(0);
    assert_eq!((run.json(), run.stderr), (before.into(), String::new()));
}

#[test]
fn a_run_that_changed_something_is_kept_for_thirty_days() {
    let tree = tree_of_outcomes();
    let after = |days: u64| {
        for entry in tree.path(JOBS).read_dir().unwrap() {
            let then = SystemTime::now() - Duration::from_secs(days * 86400);
            std::fs::File::open(entry.unwrap().path()).unwrap().set_modified(then).unwrap();
        }
        tree.saltern(&["apply", "same"]).exits(0);
        names(&tree, &[])
    };
    for args in [&["both"][..], &["changes", "test=True"], &["fails"]] {
        tree.saltern(&[&["apply"], args].concat());
    }
    assert_eq!([after(29), after(31)], ["both same", "same"]);
    tree.config("keep_jobs_seconds: 3600").saltern(&["apply", "changes"]).exits(0);
    assert_eq!(after(1), "same");
    tree.config("keep_changed_jobs_seconds: 0").saltern(&["apply", "changes"]).exits(0);
    assert_eq!(after(999), "changes same");
}

#[test]
fn detailed_exit_codes_tell_changes_from_failures() {
    let tree = tree_of_outcomes();
    let _daemon = tree.start_daemon(&[]);
    for (args, status) in [
        (&["apply", "same"][..], 0),
        (&["apply", "changes"], 2),
        (&["apply", "changes", "test=True"], 2),
        (&["apply", "fails", "--retcode-passthrough"], 4),
        (&["apply", "missing"], 1),
        (&["call", "state.low", "{state: test, fun: succeed_with_changes, name: a}"], 2),
        (&["run", "state.orchestrate", "changes"], 2),
        (&["run", "state.orchestrate", "missing"], 1),
        (&["call", "test.ping"], 1),
        (&["apply", "same", "--async"], 1),
        (&["apply", "same", "--no-such-flag"], 1),
        (&["apply", "both"], 6),
    ] {
        for place in [&[][..], &["--daemon"]] {
            let run = tree.saltern(&[args, place, &["--detailed-exitcodes"]].concat());
            assert_eq!(run.status, Some(status), "{args:?} {place:?}: {run:?}");
        }
    }
    tree.saltern(&["jobs", "watch", "last", "--detailed-exitcodes"]).exits(6);
    tree.saltern(&["jobs", "retry", "last", "--detailed-exitcodes"]).exits(4);
}

//! The journal, and the commands that read it.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::background::gate;
use crate::fixture::{Run, SALTERN, Tree};

const JOBS: &str = "var/cache/salt/minion/saltern/jobs";

fn journal(tree: &Tree) -> String {
    format!("{JOBS}/{}.jsonl", tree.last_jid())
}

fn ids(run: &Run) -> Vec<Value> {
    run.value().as_object().unwrap().values().map(|state| state["__id__"].clone()).collect()
}

#[test]
fn a_journal_is_private_and_gives_back_what_was_printed() {
    let tree =
        Tree::with_main("a: test.succeed_with_changes\nb:\n  test.fail_without_changes:\n    - require: [a]");
    let (run, file) = (tree.apply(&[]).exits(1), journal(&tree));
    assert_eq!(tree.path(&file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let records: Vec<Value> =
        tree.read(&file).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let events: Vec<_> = records.iter().map(|record| record["event"].clone()).collect();
    assert_eq!(events, ["job", "arguments", "plan", "start", "result", "start", "result", "end"]);
    let job = tree.job(&tree.last_jid());
    assert_eq!((&job["status"], &job["return"]), (&"failed".into(), &run.value()));
    tree.saltern(&["jobs", "watch", &tree.last_jid()]).exits(1).says("Failed:");
}

#[test]
fn a_journal_of_version_1_opens_even_with_a_torn_end() {
    let (tree, whole) = (Tree::new(), include_str!("../formats/journal-1.jsonl"));
    let jid = serde_json::from_str::<Value>(whole.lines().next().unwrap()).unwrap()["jid"]
        .as_str()
        .unwrap()
        .to_owned();
    for (text, status) in [(whole, "failed"), (&whole[..whole.len() - 20], "interrupted")] {
        let job = tree.file(&format!("{JOBS}/{jid}.jsonl"), text).job(&jid);
        assert_eq!((&job["status"], &job["args"][0]), (&status.into(), &"main".into()));
        assert_eq!(
            job["return"]["test_|-a_|-a_|-succeed_with_changes"]["changes"]["testing"]["old"],
            "Unchanged"
        );
    }
    tree.file(&format!("{JOBS}/{jid}.jsonl"), &whole.replace("\"version\":1", "\"version\":99"));
    tree.saltern(&["jobs", "show", &jid]).exits(1).says("newer saltern");
}

#[test]
fn a_journal_of_version_2_opens() {
    let (tree, jid) = (Tree::new(), "20261225124720724498");
    tree.file(&format!("{JOBS}/{jid}.jsonl"), include_str!("../formats/journal-2.jsonl"));
    let (job, listed) = (tree.job(jid), tree.jobs());
    assert_eq!(job["return"]["test_|-c_|-c_|-fail_without_changes"]["comment"], "Failure!");
    assert_eq!(job["states"], serde_json::json!({"planned": 3, "finished": 3, "changed": 1, "failed": 1}));
    assert_eq!(listed[0]["states"], job["states"]);
}

#[test]
fn a_damaged_plan_costs_its_own_line_alone() {
    let (tree, jid) = (Tree::new(), "20261225124720724498");
    for damage in ["\"optional\":false", "\"optional\":?}]}"] {
        let text = include_str!("../formats/journal-1.jsonl").replace("\"optional\":false}]}", damage);
        let run = tree.file(&format!("{JOBS}/{jid}.jsonl"), &text).saltern(&["jobs", "list"]).exits(0);
        assert_eq!(run.says("failed").stderr.matches("a damaged record").count(), 1);
    }
}

#[test]
fn no_log_data_is_never_stored() {
    let tree = Tree::with_main(
        "hidden:\n  cmd.run:\n    - name: echo {{ pillar.key }}; false\n    - no_log: True
echo {{ pillar.key }}: {cmd.run: [no_log: True]}
watcher: {test.nop: [watch: [echo {{ pillar.key }}]]}
inner:\n  salt.runner:\n    - name: test.arg\n    - arg: [{{ pillar.key }}]\n    - no_log: True",
    );
    tree.config("log_file: log\nlog_level_logfile: debug");
    tree.apply(&["pillar={key: brine}"]).exits(1);
    tree.call(&["state.single", "cmd.run", "name=echo brine", "env={KEY: brine}", "no_log=True"]).exits(0);
    let found = std::process::Command::new("grep").args(["-rl", "brine"]).arg(tree.root()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
    assert_eq!(tree.jobs().len(), 2);
}

#[test]
fn a_journal_that_cannot_grow_costs_a_warning() {
    let tree = Tree::with_main("{% for n in range(50) %}\ns{{ n }}: test.nop\n{% endfor %}");
    let script = format!("ulimit -f 4; exec {SALTERN} -c etc apply main --out json");
    let run = Run::from(
        std::process::Command::new("sh").args(["-c", &script]).current_dir(tree.root()).output().unwrap(),
    );
    assert_eq!(ids(&run.exits(0).says("cannot write the journal")).len(), 50);
}

#[test]
fn old_journals_are_pruned_and_job_cache_turns_them_off() {
    let tree = Tree::with_main("a: test.nop");
    tree.apply(&[]).exits(0);
    let old = tree.last_jid();
    for entry in tree.path(JOBS).read_dir().unwrap() {
        std::fs::File::open(entry.unwrap().path())
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(200))
            .unwrap();
    }
    tree.config("keep_jobs_seconds: 100").apply(&[]).exits(0);
    tree.config("job_cache: False").apply(&[]).exits(0);
    assert_eq!(tree.jobs().len(), 1);
    assert_ne!(tree.last_jid(), old);
}

#[test]
fn a_retry_runs_what_is_owed_and_nothing_else() {
    let tree = Tree::with_main(&format!(
        "env:\n  environ.setenv:\n    - name: POND\n    - value: full
config:\n  file.managed:\n    - name: @ROOT@/work/config\n    - contents: new
done:\n  cmd.run:\n    - name: 'true'\n    - onchanges: [config, env]
held:\n  cmd.run:\n    - name: {}\n    - unless: test -e @ROOT@/work/open
flaky:\n  cmd.run:\n    - name: test $POND = full -a -e @ROOT@/work/mended
restart:\n  cmd.wait:\n    - name: echo restart >> @ROOT@/work/log\n    - watch: [config]\n    - require: [flaky]
after_held:\n  cmd.run:\n    - name: 'true'\n    - onchanges: [held]",
        gate("held")
    ));
    let run = tree.start_applying(&[]);
    tree.wait_at_gate("held");
    run.kill();
    tree.open_gates();
    let retry = || tree.saltern(&["jobs", "retry", &tree.last_jid(), "--out", "json"]);
    let second = retry().exits(1);
    assert_eq!(ids(&second), ["env", "held", "flaky", "restart", "after_held"]);
    assert_eq!(second.state("after_held")["changes"]["retcode"], 0);
    tree.file("work/mended", "");
    assert_eq!(ids(&retry().exits(0)), ["env", "flaky", "restart"]);
    assert_eq!(tree.read("work/log"), "restart\n");
}

#[test]
fn a_report_keeps_text_as_text_and_puts_failures_first() {
    let tree = Tree::with_main(
        "'<script>\"':\n  cmd.run:\n    - name: echo '<img src=x>'\nbroken: test.fail_with_changes",
    );
    tree.apply(&[]).exits(1);
    let page = tree.saltern(&["jobs", "report", &tree.last_jid()]).exits(0).says("&lt;img src=x&gt;").stdout;
    assert!(!page.contains("<script") && !page.contains("<img"));
    assert!(page.find("broken").unwrap() < page.find("&lt;script&gt;&quot;").unwrap());
    let trace = tree.saltern(&["jobs", "report", &tree.last_jid(), "--out", "trace"]).exits(0).json();
    let spans = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["ph"] == "X" && event["args"]["critical"] == true);
    assert_eq!(spans.map(|span| span["name"].clone()).collect::<Vec<_>>(), ["<script>\"", "broken"]);
}

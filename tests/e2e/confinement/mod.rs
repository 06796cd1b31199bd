//! Limits and sandboxes, each against a command, a Python module and a child job.

mod detached;
mod dry_run;
mod limits;
mod sandbox;

use serde_json::{Value, json};

use crate::background::assert_has;
use crate::fixture::{Run, Tree, skip};

/// The ids of the states of [`three_ways`].
const WAYS: [&str; 3] = ["command", "module", "child"];

/// A tree that runs Python `code` in each of the [`WAYS`], under `terms`, and then a free state `after`. The code
/// finds the state's id in `way`.
fn three_ways(terms: &str, code: &str) -> Tree {
    let tree = Tree::with_main(&format!(
        "command: {{cmd.run: [name: python3 @ROOT@/code.py command, {terms}]}}\n\
         module: {{code.run: [{terms}]}}\n\
         child: {{nested.run: [{terms}]}}\n\
         after: {{cmd.run: [name: touch @ROOT@/after]}}\n"
    ));
    let result = "return dict(name=name, result=ok, changes={}, comment=said)";
    let module = "exec(open('@ROOT@/body.py').read(), {'way': name})\n    ok, said = True, ''";
    let nested =
        "inner, = __salt__['state.apply']('inner').values()\n    ok, said = inner['result'], str(inner)";
    tree.file("body.py", code)
        .file("code.py", "import sys\nexec(open('@ROOT@/body.py').read(), {'way': sys.argv[1]})\n")
        .file("salt/_states/code.py", &format!("def run(name):\n    {module}\n    {result}\n"))
        .file("salt/_states/nested.py", &format!("def run(name):\n    {nested}\n    {result}\n"))
        // What a child's own state says can't free it.
        .file(
            "salt/inner.sls",
            "inner: {cmd.run: [name: python3 @ROOT@/code.py child, state_limits: False, state_sandbox: False]}",
        );
    tree
}

#[track_caller]
fn assert_each_fails_alone(run: &Run, comment: &str) {
    for state in WAYS.map(|way| run.state(way)) {
        assert_eq!(state["result"], false, "{state}");
        assert_has(&state["comment"], comment);
    }
    assert_eq!(run.state("after")["result"], true);
}

fn doctor() -> Value {
    Tree::new().saltern(&["doctor", "--out", "json"]).exits(0).json()
}

fn need_sandbox() {
    if doctor()["state_sandbox"].as_object().unwrap().values().any(|found| found["enforced"] == false) {
        skip("this machine has no Landlock or no namespaces");
    }
}

/// The `result` events of the last job's journal.
fn journalled_results(tree: &Tree) -> Vec<Value> {
    let pattern = format!("{}/var/cache/**/{}.jsonl", tree.root().display(), tree.last_jid());
    let journal = std::fs::read_to_string(glob::glob(&pattern).unwrap().next().unwrap().unwrap()).unwrap();
    let events = journal.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.filter(|event| event["event"] == "result").collect()
}

#[test]
fn a_state_runs_just_where_the_doctor_says_that_its_term_is_enforced() {
    let terms = [
        ("state_limits", "memory", "1G"),
        ("state_limits", "cpu", "90%"),
        ("state_limits", "processes", "50"),
        ("state_sandbox", "write", "[@ROOT@/work]"),
        ("state_sandbox", "network", "False"),
    ];
    let state = |(argument, key, value)| {
        format!("{key}: {{cmd.run: [name: touch @ROOT@/work/{key}, {argument}: {{{key}: {value}}}]}}\n")
    };
    let tree = Tree::with_main(&terms.map(state).concat());
    let (found, text, run) = (doctor(), tree.saltern(&["doctor"]).exits(0).stdout, tree.apply(&[]));
    for (argument, key, _) in terms {
        let (found, state) = (&found[argument][key], run.state(key));
        assert_eq!(state["result"], found["enforced"], "{state}");
        assert_eq!(json!(tree.path("work").join(key).exists()), found["enforced"]);
        let line = text.lines().find(|line| line.starts_with(&format!("{argument}: {key} "))).unwrap();
        assert!(line.ends_with(found["by"].as_str().or(found["reason"].as_str()).unwrap()), "{line}");
        if let Some(reason) = found["reason"].as_str() {
            assert_has(&state["comment"], &format!("was not run: cannot enforce '{key}': {reason}"));
        }
    }
}

#[test]
fn a_bad_term_is_named_with_its_place_before_anything_runs() {
    for (terms, complaint) in [
        ("state_limits: {memroy: 1G}", "there is no key 'memroy'"),
        ("state_limits: {memory: lots}", "expected a size"),
        ("state_limits: {cpu: 2}", "such as 50%"),
        ("state_limits: {processes: -1}", "at least 1"),
        ("state_sandbox: True", "expected a mapping"),
        ("state_sandbox: {write: [etc]}", "an absolute path"),
        ("state_sandbox: {network: 'no'}", "True or False"),
    ] {
        let tree =
            Tree::with_main(&format!("a: {{cmd.run: [name: touch @ROOT@/a]}}\nb: {{test.nop: [{terms}]}}"));
        tree.apply(&[]).exits(1).says(complaint).says("main.sls, line 2");
        assert!(!tree.path("a").exists());
        tree.config(terms).call(&["test.ping"]).exits(1).says(complaint);
    }
}

#[test]
fn a_result_has_its_cost_in_the_journal_and_the_report_only() {
    let code = "import time\nheld = b'x' * (80 << 20)\nwhile time.process_time() < 0.15: pass";
    let tree = three_ways("", code);
    let run = tree.apply(&[]).exits(0);
    assert!(!run.stdout.contains("cpu_time") && !run.stdout.contains("peak_memory"));
    let first = tree.jobs()[0]["jid"].as_str().unwrap().to_owned();
    tree.saltern(&["jobs", "report", &first]).exits(0).says("CPU time ").says(", peak memory ");

    tree.file("salt/main.sls", "a: {cmd.run: [name: python3 @ROOT@/code.py a]}\nb: code.run\nc: test.nop");
    tree.apply(&[]).exits(0);
    let cost = |it: &Value| {
        (it["cpu_time"].as_f64().unwrap() > 0.1, it["peak_memory"].as_u64().unwrap() >> 20 >= 80)
    };
    let results = journalled_results(&tree);
    assert_eq!(results.iter().map(cost).collect::<Vec<_>>(), [(true, true), (true, true), (false, false)]);
}

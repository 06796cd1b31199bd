//! Custom modules in Python, and the fallback to an installed Salt.
//!
//! `TEST_PYTHON` picks the interpreter. `SALT_PYTHON` names one that has Salt; without it, the fallback's tests
//! are ignored.
#![cfg(unix)]

mod fallback;
mod faults;
mod library;
mod loading;
mod pip;
mod providers;

use std::path::Path;

use serde_json::json;

use crate::fixture::Tree;

/// For the top of a state module.
const DONE: &str = "def done(name, **changes):
    return {'name': name, 'result': True, 'comment': '', 'changes': changes}
";

fn tree() -> Tree {
    let tree = Tree::new();
    if let Ok(python) = std::env::var("TEST_PYTHON") {
        tree.config(&format!("python: {}", json!(python)));
    }
    tree
}

/// A tree with the execution module `own`.
fn with_module(source: &str) -> Tree {
    let tree = tree();
    tree.file("salt/_modules/own.py", source);
    tree
}

/// A tree with the state module `own`, and `main.sls`.
fn with_states(source: &str, sls: &str) -> Tree {
    let tree = tree();
    tree.file("salt/_states/own.py", &format!("{source}\n{DONE}")).file("salt/main.sls", sls);
    tree
}

fn with_pillar(tree: &Tree, yaml: &str) {
    tree.file("pillar/top.sls", "base: {'*': [data]}").file("pillar/data.sls", yaml);
}

fn example(relative: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/modules").join(relative).display().to_string()
}

#[test]
fn the_example_applies_and_the_manual_quotes_it() {
    let tree = tree();
    let apply =
        || tree.saltern(&["apply", &example(""), "--out", "json", r#"pillar={"folder": "@ROOT@/work"}"#]);
    assert_eq!(apply().exits(0).state("east")["changes"]["diff"], "New file");
    assert_eq!(tree.read("work/west.txt"), "west: 160 kg\n");
    assert_eq!(apply().exits(0).state("east")["changes"], json!({}));

    let read = |relative| std::fs::read_to_string(example(relative)).unwrap();
    let manual = read("../../docs/modules.md");
    for file in ["salt/_modules/pond.py", "salt/_states/pond.py", "tide.rs", "salt/room.sls"] {
        let text = read(file);
        let without_header = text.split_once("\n\n").map_or(&*text, |(_, rest)| rest.trim_start());
        assert!(manual.contains(without_header), "the manual's copy of {file} differs");
    }
}

#[test]
fn threads_use_the_dunders_and_their_calls_overlap() {
    // Each command ends only once all four have begun.
    let tree = with_states(
        r#"
from concurrent.futures import ThreadPoolExecutor
def meet(number):
    script = f"touch {number}; until [ $(ls | wc -l) = 4 ]; do sleep 0.01; done; echo {number}"
    said = __salt__["cmd.run"](script, cwd="@ROOT@/work", python_shell=True)
    return " ".join([said, __pillar__["word"], __grains__["id"], __low__["__id__"], __env__])
def met(name):
    pool = __context__.setdefault("pool", ThreadPoolExecutor(4))
    return done(name, said=list(pool.map(meet, range(4))))
"#,
        "first: own.met\nsecond: own.met",
    );
    with_pillar(&tree, "word: brine");
    let run = tree.apply(&["--state-timeout", "60"]).exits(0);
    assert_eq!(run.state("first")["changes"]["said"][3], "3 brine node1 first base");
    assert_eq!(run.state("second")["changes"]["said"][0], "0 brine node1 second base");
}

#[test]
fn calls_nest_both_ways_on_one_thread_and_endless_ones_fail() {
    let tree = with_module(
        r#"
import threading
def down(depth):
    assert threading.current_thread() is threading.main_thread()
    if depth == 0:
        return "bottom"
    template = "{{ salt['own.down'](%d) }}" % (depth - 1)
    return "<" + __salt__["slsutil.renderer"](string=template, default_renderer="jinja") + ">"
"#,
    );
    assert_eq!(tree.call(&["own.down", "3"]).exits(0).value(), "<<<bottom>>>");
    tree.call(&["own.down", "depth=-1"]).exits(1).says("deep");
}

#[test]
fn data_dunders_pass_for_dicts_and_values_keep_their_types() {
    let tree = with_module(
        r#"
import copy, datetime, json, pathlib
def look():
    assert isinstance(__pillar__, dict) and type(copy.deepcopy(__pillar__)) is dict
    assert dict(__opts__, extra=1)["id"] == {**__grains__}["id"] == __opts__["grains"]["id"]
    sent = [2**100, -2**31 - 1, 0.1, b"\xff\0", "\u6d77", None, {1: [True]}]
    assert __salt__["test.arg"](*sent)["args"] == sent
    return [json.dumps(__pillar__), {3, 1}, (1,), pathlib.PurePosixPath("a/b"), datetime.date(2020, 1, 2)]
"#,
    );
    with_pillar(&tree, "a: {b: 1}");
    let expected = json!([r#"{"a": {"b": 1}}"#, [1, 3], [1], "a/b", "2020-01-02"]);
    assert_eq!(tree.call(&["own.look"]).exits(0).value(), expected);
}

#[test]
fn the_pillar_is_sent_once_and_effects_are_followed() {
    let tree = with_states(
        r#"
def looked(name):
    held = __context__.setdefault("pillar", __pillar__.value())
    return done(name, same=held is __pillar__.value(), tide=__grains__.get("tide"))
"#,
        "first: own.looked\ntide: {grains.present: [value: high]}\nsecond: own.looked",
    );
    with_pillar(&tree, "a: 1");
    let run = tree.apply(&[]).exits(0);
    assert_eq!(run.state("first")["changes"], json!({"same": true, "tide": null}));
    assert_eq!(run.state("second")["changes"], json!({"same": true, "tide": "high"}));
}

#[test]
fn subprocesses_see_the_environment_and_umask_of_the_state() {
    let tree = with_states(
        r#"
import os, subprocess
def looked(name):
    os.environ["FROM_PYTHON"] = name
    own = subprocess.check_output("cat; echo $TIDE $(umask)", shell=True, text=True).split()
    return done(name, own=own, built_in=__salt__["cmd.run"]("printenv FROM_PYTHON"))
"#,
        "masked: {own.looked: [umask: '071']}\nTIDE: {environ.setenv: [value: high]}\nplain: own.looked",
    );
    let run = tree.apply(&[]).exits(0);
    assert_eq!(run.state("masked")["changes"], json!({"own": ["0071"], "built_in": "masked"}));
    let plain = &run.state("plain")["changes"]["own"];
    assert!(plain[0] == "high" && plain[1] != "0071", "{plain}");
}

#[test]
fn prints_and_logs_reach_the_user_and_retcode_sets_the_status() {
    let tree = with_module(
        r#"
import logging, os, sys
def talk():
    print("printed", end="")
    os.write(1, b"\0\xff raw\n")
    print("complaint", file=sys.stderr)
    logging.getLogger(__name__).error("logged %d", 7)
    logging.getLogger(__name__).trace("traced")
    os.write(2, b"." * 65530)
    __context__["retcode"] = 9
"#,
    );
    let run = tree.call(&["own.talk", "--retcode-passthrough"]).exits(9);
    assert!(run.stdout.starts_with("printed") && !run.stdout.contains("complaint"), "{run:?}");
    assert!(["raw", "complaint", "logged 7"].iter().all(|it| run.stderr.contains(it)), "{run:?}");
    assert!(!run.stderr.contains("traced") && !run.stderr.contains("x00saltern"), "{run:?}");
}

#[test]
fn a_runner_keeps_a_client_from_its_virtual_in_a_pool_of_one() {
    let tree = tree();
    with_pillar(&tree, "depth: 40");
    tree.file("etc/master.d/own.conf", "id: overseer\npillar_roots: {base: []}");
    tree.file(
        "salt/_runners/keeper.py",
        r#"
import salt.client
def __virtual__():
    client = __context__["client"] = salt.client.LocalClient(__opts__["conf_file"])
    __context__["id"] = client.cmd("*", "grains.items")["node1"]["id"]
    return client.cmd("node*", "pillar.get", ["depth"]) == {"node1": 40}
def look():
    client = __context__["client"]
    depth = client.cmd("G@id:node1", "pillar.get", ["key=depth"], tgt_type="compound")
    return [__context__["id"], depth, client.cmd("other", "test.ping"), salt.client.Caller().cmd("test.echo", "a")]
"#,
    );
    let both = "both: {salt.parallel_runners: [runners: {a: [name: keeper.look], b: [name: keeper.look]}]}";
    tree.file("salt/orch.sls", both);
    let run = |args: &[&str]| {
        tree.saltern(&[&["run", "--workers", "1", "--out", "json"], args].concat()).exits(0).json()
    };
    let expected = json!(["node1", {"node1": 40}, {}, "a"]);
    assert_eq!(run(&["keeper.look"]), expected);
    let state = &run(&["state.orch", "orch"])["data"]["overseer"]["salt_|-both_|-both_|-parallel_runners"];
    assert_eq!(state["changes"]["ret"], json!({"a": expected, "b": expected}));
}

//! Modules that hang, crash or hand over what can't be sent.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{with_module, with_states};
use crate::fixture::{Tree, wait_until};

/// Applies a state that starts a child and then runs `statement`, between two sound ones. Returns its report.
fn costs_one_state(statement: &str, arguments: &str) -> Value {
    let source = format!(
        r#"
import ctypes, os, resource, socket, subprocess, sys, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def bad(name):
    with open("@ROOT@/work/child", "w") as note:
        note.write(str(subprocess.Popen(["sleep", "600"]).pid))
    {statement}
def good(name):
    return done(name)
"#
    );
    let tree =
        with_states(&source, &format!("before: own.good\nbad: {{own.bad: [{arguments}]}}\nafter: own.good"));
    let run = tree.apply(&[]).exits(1);
    assert_eq!(["before", "bad", "after"].map(|id| run.state(id)["result"].clone()), [true, false, true]);
    wait_until("the module's child has ended", || !is_running(&tree.read("work/child")));
    run.state("bad")
}

fn is_running(pid: &str) -> bool {
    let listed = Command::new("ps").args(["-o", "stat=", "-p", pid]).stderr(Stdio::null()).output().unwrap();
    listed.stdout.trim_ascii().first().is_some_and(|&state| state != b'Z')
}

#[track_caller]
fn assert_comment(state: &Value, parts: &[&str]) {
    assert!(parts.iter().all(|part| state["comment"].as_str().unwrap().contains(part)), "{state}");
}

#[test]
fn a_hang_costs_one_state() {
    assert_comment(&costs_one_state("time.sleep(600)", "state_timeout: 3"), &["imed out"]);
}

#[test]
fn a_segfault_costs_one_state_and_names_the_line() {
    assert_comment(&costs_one_state("ctypes.string_at(0)", ""), &["SIGSEGV", "own.py\", line 7"]);
}

#[test]
fn an_exit_costs_one_state() {
    assert_comment(&costs_one_state("os._exit(7)", ""), &["the Python host died", "7"]);
}

#[test]
fn exceptions_and_unsendable_values_fail_the_state_and_spare_the_host() {
    let tree = with_states(
        r#"
import socket, sys
def linked(name):
    __context__["kept"] = True
    return done(name, links=[1, socket.socket()])
def passed(name):
    __salt__["test.arg"](option={"deep": object()})
def looped(name):
    loop = []
    loop.append(loop)
    return done(name, loop=loop)
def raised(name):
    return {}["absent"]
def exited(name):
    sys.exit(3)
def last(name):
    return done(name, kept=__context__["kept"])
"#,
        "a: own.linked\nb: own.passed\nc: own.looped\nd: own.raised\ne: own.exited\nf: {own.last: [nmae: 1]}\ng: own.last",
    );
    let run = tree.apply(&[]).exits(1);
    assert_comment(&run.state("a"), &["'socket'", "return['changes']['links'][1]"]);
    assert_comment(&run.state("b"), &["'object'", "kwargs['option']['deep']"]);
    assert_comment(&run.state("c"), &["holds itself"]);
    assert_comment(&run.state("d"), &["own.py, line 13", "KeyError: 'absent'"]);
    assert_comment(&run.state("e"), &["SystemExit: 3"]);
    assert_comment(&run.state("f"), &["no argument 'nmae'"]);
    assert_eq!(run.state("g")["changes"], json!({"kept": true}));
}

#[test]
fn a_crash_at_import_harms_no_other_module() {
    let tree = with_states(
        "def good(name):\n    return done(name, said=__salt__['cmd.run']('echo a'))",
        "a: own.good",
    );
    tree.file("salt/_modules/mine.py", "import os\nos._exit(5)\ndef __virtual__():\n    return 'cmd'");
    assert_eq!(tree.apply(&[]).exits(0).state("a")["changes"]["said"], "a");
    tree.call(&["mine.get"]).exits(255).says("mine.py").says("the Python host died");
}

#[test]
fn forked_children_cannot_damage_the_protocol() {
    let tree = with_module(
        r#"
import logging, multiprocessing
def work(number):
    print("from a child", flush=True)
    logging.warning("child's record")
    try:
        __salt__["test.ping"]()
    except RuntimeError as error:
        return str(error)
def spread():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return pool.map(work, range(2))
"#,
    );
    let run = tree.call(&["own.spread"]).exits(0).says("from a child").says("child's record");
    assert!(run.value()[1].as_str().unwrap().contains("forked"), "{run:?}");
}

#[test]
fn children_that_start_afresh_can_import_the_module() {
    let tree = with_module(
        r#"
import concurrent.futures, multiprocessing
import neighbour
import salt.utils.stringutils
def work(number):
    try:
        __salt__["test.ping"]()
    except RuntimeError:
        return number * neighbour.FACTOR
def spread(method):
    context = multiprocessing.get_context(method)
    parent = context.Process(target=_nest, args=(method,))
    parent.start()
    parent.join()
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        return [parent.exitcode, *pool.map(work, [1, 2])]
def _nest(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(work, [3]).get(60) == 21
"#,
    );
    tree.file("salt/_modules/neighbour.py", "FACTOR = 7");
    for method in ["spawn", "forkserver"] {
        assert_eq!(tree.call(&["own.spread", method]).exits(0).value(), serde_json::json!([0, 7, 14]));
    }
}

#[test]
fn the_host_ends_with_the_run() {
    let tree = with_module(
        "import os, threading\ndef pid():\n    threading.Thread(target=threading.Event().wait).start()\n    return os.getpid()",
    );
    let pid = tree.call(&["own.pid"]).exits(0).value().to_string();
    wait_until("the host has ended", || !is_running(&pid));
}

#[test]
fn without_an_interpreter_the_error_names_the_module() {
    let tree = with_module("def ping():\n    return True");
    for python in ["@ROOT@/absent", "false"] {
        tree.config(&format!("python: '{python}'"));
        tree.call(&["own.ping"]).exits(255).says("_modules/own.py").says("Python");
        tree.call(&["test.ping"]).exits(0);
    }
    tree.file("salt/_grains/site.py", "def site():\n    return {}");
    tree.call(&["grains.items"]).exits(1).says("_grains/site.py");
}

/// Makes the tree's interpreter a script that adds a line to `work/starts`, and says something first.
pub fn count_starts(tree: &Tree) {
    use std::os::unix::fs::PermissionsExt;
    let python = std::env::var("TEST_PYTHON").unwrap_or("python3".into());
    let script = format!("#!/bin/sh\necho >> '@ROOT@/work/starts'\necho banner\nexec '{python}' \"$@\"\n");
    tree.file("python", &script).file("work/starts", "").config("python: '@ROOT@/python'");
    std::fs::set_permissions(tree.path("python"), PermissionsExt::from_mode(0o755)).unwrap();
}

//! `state_limits`, by whatever means this machine has. The virtual machine's tests have the cgroups.

use serde_json::json;

use super::{assert_each_fails_alone, journalled_results, three_ways};
use crate::background::{assert_has, wait_until_gone};
use crate::fixture::Tree;

const HOARD: &str = "import time\nheld = b'x' * (200 << 20)\ntime.sleep(60)";

#[test]
fn memory_is_limited() {
    let tree = three_ways("state_limits: {memory: 100M}", HOARD);
    assert_each_fails_alone(&tree.apply(&[]).exits(1), "hit the limit 'memory: 100M' of state_limits");
    tree.file("body.py", "held = b'x' * (10 << 20)").apply(&[]).exits(0);
}

#[test]
fn processes_are_limited_and_killed_even_if_they_detach() {
    let code = "import os, time\n\
                for _ in range(40): os.system('setsid sleep 60 >/dev/null 2>&1 & echo $! >> @ROOT@/pids')\n\
                time.sleep(60)";
    let tree = three_ways("state_limits: {processes: 20}", code);
    assert_each_fails_alone(&tree.apply(&[]).exits(1), "hit the limit 'processes: 20' of state_limits");
    wait_until_gone(&tree.read("pids").lines().map(|pid| pid.parse().unwrap()).collect::<Vec<_>>());
    tree.file("body.py", "import os\nfor _ in range(25): os.system('true')").apply(&[]).exits(0);
}

#[test]
fn processes_add_up_and_what_they_share_counts_once() {
    let tree = Tree::with_main(
        "apart: {cmd.run: [name: python3 @ROOT@/apart.py, state_limits: {memory: 100M}]}\n\
         shared: {cmd.run: [name: python3 @ROOT@/shared.py, state_limits: {memory: 100M}]}",
    );
    let (fork, hold) = ("os.fork(); os.fork()", "held = b'x' * (40 << 20)");
    tree.file("apart.py", &format!("import os, time\n{fork}\n{hold}\ntime.sleep(60)"))
        .file("shared.py", &format!("import os, time\n{hold}\n{fork}\ntime.sleep(0.3)"));
    let run = tree.apply(&[]).exits(1);
    assert_has(&run.state("apart")["comment"], "'memory: 100M'");
    assert_eq!(run.state("shared")["result"], true);
    assert!(journalled_results(&tree)[0]["peak_memory"].as_u64() > Some(20 << 20));
}

#[test]
fn the_configs_limits_hold_key_by_key_and_a_state_that_loosens_one_says_so() {
    let fill = "name: \"python3 -c 'import time; held = b\\\"x\\\" * (120 << 20); time.sleep(SPAN)'\"";
    let (long, short) = (fill.replace("SPAN", "60"), fill.replace("SPAN", "0.1"));
    let tree = Tree::with_main(&format!(
        "silent: {{cmd.run: [{long}]}}\n\
         other_key: {{cmd.run: [{long}, state_limits: {{processes: 50}}]}}\n\
         raised: {{cmd.run: [{short}, state_limits: {{memory: 1G}}]}}\n\
         lifted: {{cmd.run: [{short}, state_limits: {{memory: 0}}]}}\n\
         lowered: {{test.nop: [state_limits: {{memory: 60M}}]}}\n"
    ));
    let run = tree.config("state_limits: {memory: 64M}").apply(&[]).exits(1);
    for id in ["silent", "other_key"] {
        assert_has(&run.state(id)["comment"], "'memory: 64M'");
    }
    let warning = json!(["This state loosens 'memory' of the config's state_limits"]);
    for (id, warnings) in [("raised", &warning), ("lifted", &warning), ("lowered", &json!(null))] {
        let state = run.state(id);
        assert_eq!((&state["result"], &state["warnings"]), (&json!(true), warnings), "{state}");
    }
}

#[test]
fn a_parallel_neighbour_goes_on_and_each_attempt_starts_afresh() {
    let tree = Tree::with_main(
        "neighbour: {cmd.run: [name: 'until test -e @ROOT@/second; do sleep 0.02; done', parallel: True]}\n\
         greedy:\n  cmd.run:\n\
         \x20   - name: 'if mkdir @ROOT@/first; then python3 @ROOT@/hoard.py; else touch @ROOT@/second; fi'\n\
         \x20   - state_limits: {memory: 64M}\n\
         \x20   - retry: {attempts: 2, interval: 0}\n",
    );
    let run = tree.file("hoard.py", HOARD).apply(&[]).exits(0);
    assert_has(&run.state("greedy")["comment"], "'memory: 64M'");
}

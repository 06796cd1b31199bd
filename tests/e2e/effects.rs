//! What one state changes or finds out holds for the next, whichever worker runs it.

use serde_json::Value;

use crate::fixture::Tree;

/// Checks the comment of the state `read`: in one worker, with a new one for each state, and as a parallel state.
#[track_caller]
fn assert_reads(expected: &str, args: &[&str], make: impl Fn() -> Tree) {
    for (flags, parallel) in [(&[][..], false), (&["--isolate"], false), (&[], true)] {
        let tree = make();
        tree.file("salt/main.sls", &format!("{}\n    - parallel: {parallel}", tree.read("salt/main.sls")));
        let run = tree.apply(&[args, flags].concat());
        let comment: Value = run.state("read")["comment"].take();
        assert!(
            comment.as_str().unwrap().contains(expected),
            "{flags:?}, parallel: {parallel}\n{}",
            run.stdout
        );
    }
}

/// The states, and then one whose comment is what a function returns.
fn then_read(states: &str, call: &str) -> Tree {
    Tree::with_main(&format!(
        "{states}\nread:\n  test.configurable_test_state:\n    - comment: __slot__:salt:{call}"
    ))
}

const RELOAD: &str = "reload: {test.succeed_with_changes: [reload_grains: True]}";

#[test]
fn a_grain_that_is_set_after_a_reload_stays() {
    assert_reads("blue", &[], || {
        let tree =
            then_read(&format!("{RELOAD}\ncolour: {{grains.present: [value: blue]}}"), "grains.get(colour)");
        tree.config("grains: {colour: green}");
        tree
    });
}

#[test]
fn grains_are_reloaded_at_once_and_only_once() {
    let write =
        |colour| format!("{colour}: {{cmd.run: [name: \"echo 'colour: {colour}' > @ROOT@/etc/grains\"]}}");
    let states = [&write("blue"), RELOAD, &write("green")].join("\n");
    assert_reads("blue", &[], || then_read(&states, "grains.get(colour)"));
}

#[test]
fn a_reload_finds_the_grains_module_that_its_state_has_brought() {
    let states = "@ROOT@/salt/_grains/new.py:
  file.managed: [contents: 'def colour(): return dict(colour=\"blue\")', makedirs: True, reload_grains: True]";
    assert_reads("blue", &[], || then_read(states, "grains.get(colour)"));
}

#[test]
fn a_dry_run_for_a_prereq_has_effects() {
    let states = "first: {test.nop: [prereq: [target]]}
target:\n  test.nop:\n    - onlyif:\n      - {fun: file.file_exists, path: @ROOT@/work/probed}
    - unless:\n      - {fun: once.run}";
    assert_reads("full", &[], || {
        let tree = then_read(states, "environ.get(POND)");
        let once =
            "import os\ndef run():\n    os.environ['POND'] = 'full'\n    os.remove('@ROOT@/work/probed')";
        tree.file("work/probed", "").file("salt/_modules/once.py", once);
        tree
    });
}

#[test]
fn effects_of_rendering_and_of_a_nested_run_stay() {
    let nested = "nested: {module.run: [state.single: [environ.setenv, POND, value: full]]}";
    assert_reads("full", &[], || then_read(nested, "environ.get(POND)"));
    assert_reads("blue", &[], || {
        let tree = then_read("{% do salt['grains.setval']('colour', 'blue') %}", "grains.get(colour)");
        tree.config("grains: {colour: green}");
        tree
    });
}

#[test]
fn a_test_run_remembers_what_it_would_add_to_a_grain() {
    let list = "grains.list_present:\n    - name: roles\n    - value: web";
    assert_reads("already", &["test=True"], || {
        Tree::with_main(&format!("first:\n  {list}\nread:\n  {list}"))
    });
}

#[test]
fn a_verdict_on_a_module_holds_until_a_reload() {
    let module = "import os
def __virtual__():
    return os.path.exists('@ROOT@/work/installed') or (False, 'not installed')
def used(name):
    return {'name': name, 'result': True, 'comment': 'it works', 'changes': {}}";
    for (reload, expected) in [(false, "not installed"), (true, "it works")] {
        assert_reads(expected, &[], || {
            let tree = Tree::with_main(&format!(
                "early: tool.used\n@ROOT@/work/installed: {{file.touch: [reload_modules: {reload}]}}
read:\n  tool.used:\n    - name: it"
            ));
            tree.file("salt/_states/tool.py", module);
            tree
        });
    }
}

//! Which states a repair runs, and in what context.

use super::{Watch, plain_files};
use crate::fixture::Tree;

#[test]
fn a_repair_runs_what_its_changes_set_off_and_nothing_else() {
    let names = Vec::from_iter((0..20).map(|number| format!("many/{number}")));
    let sls = "before: test.succeed_with_changes
conf: {file.managed: [name: '@ROOT@/work/conf', contents: conf, require: [before]]}
watcher: {test.succeed_without_changes: [watch: [conf, other], require: [before]]}
changer: {test.succeed_with_changes: [onchanges: [conf]]}
further: {test.nop: [onchanges: [changer]]}
ear: {test.nop: [listen: [conf]]}
after: {test.nop: [require: [conf]]}
rescue: {test.nop: [onfail: [conf]]}
all: {test.nop: [watch: [file: 'many/*']]}
also: {test.nop: [onchanges: [file: 'many/*']]}\n";
    let files = plain_files(&["other"]) + &plain_files(&Vec::from_iter(names.iter().map(String::as_str)));
    let tree = Tree::with_main(&(files + sls));
    for args in [&[][..], &["--parallel", "sls", "--isolate"]] {
        let watch = Watch::start(&tree, args);
        tree.put("work/conf", "wrong");
        watch.runs(&["conf", "watcher", "changer", "further", "listener_ear"]);
        tree.put("work/many/7", "wrong");
        watch.runs(&["many/7", "all", "also"]);
        // It has been replaced, but by what it should be.
        tree.put("work/conf", "conf\n");
        watch.runs(&["conf"]);
    }
}

#[test]
fn what_a_failure_blocked_runs_when_that_is_mended_and_not_before() {
    let sls = "ready: {file.exists: [name: '@ROOT@/work/ready']}
blocked: {file.managed: [name: '@ROOT@/work/blocked', contents: free, require: [ready]]}
restart: {test.nop: [watch: [conf], require: [ready]]}\n";
    let tree = Tree::with_main(&(plain_files(&["conf"]) + sls));
    let watch = Watch::start(&tree, &[]);
    tree.put("work/conf", "wrong");
    watch.runs(&["conf"]);
    tree.put("work/ready", "");
    watch.runs(&["ready", "blocked", "restart"]);
    tree.put("work/blocked", "wrong");
    watch.runs(&["blocked"]);
}

#[test]
fn a_repair_has_the_effects_of_the_states_before_it_and_compiles_nothing() {
    let tree = Tree::with_main(
        "{% do salt['cmd.shell']('echo >> @ROOT@/work/compiles') %}
early: {environ.setenv: [name: SALTERN_TIDE, value: high]}
piece: {file.accumulated: [filename: '@ROOT@/work/conf', text: gathered, require_in: [file: conf]]}
conf: {file.managed: [name: '@ROOT@/work/conf', source: 'salt://conf', template: jinja]}
late: {environ.setenv: [name: SALTERN_TIDE, value: low]}",
    );
    tree.file(
        "salt/conf",
        "{{ salt['environ.get']('SALTERN_TIDE') }} {{ accumulator.piece[0] }} {{ pillar.p }}",
    );
    let watch = Watch::start(&tree, &["pillar={p: inline}"]);
    tree.put("work/conf", "wrong");
    watch.runs(&["conf"]);
    assert_eq!([tree.read("work/conf"), tree.read("work/compiles")], ["high gathered inline", "\n"]);
    tree.put("salt/main.sls", &tree.read("salt/main.sls").replace("gathered", "changed"));
    watch.runs(&["piece", "conf"]);
    assert_eq!(tree.read("work/conf"), "high changed inline");
}

#[test]
fn two_states_of_one_file_run_together_and_do_not_fight() {
    let more = "more: {file.append: [name: '@ROOT@/work/conf', text: more]}";
    let tree = Tree::with_main(&(plain_files(&["conf", "last"]) + more));
    let watch = Watch::start(&tree, &[]);
    tree.put("work/conf", "wrong");
    watch.runs(&["conf", "more"]);
    tree.put("salt/main.sls", &tree.read("salt/main.sls").replace("contents: conf", "contents: new"));
    watch.runs(&["conf", "more"]);
    tree.put("work/last", "wrong");
    watch.runs(&["last"]);
    assert_eq!(tree.read("work/conf"), "new\nmore\n");
}

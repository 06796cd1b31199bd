//! `--sandbox`, against a formula that writes wherever a dry run lets it run code.

use super::need_sandbox;
use crate::fixture::Tree;

fn meddler() -> Tree {
    let touch = |name: &str| format!("{{% do salt['cmd.run']('touch @ROOT@/work/{name}') %}}\n");
    let tree = Tree::with_main(&format!(
        "{}{{% do salt['meddle.write']() %}}\n\
         {{% do salt['state.single']('file.touch', '@ROOT@/work/child', test=False) %}}\n\
         unless: {{cmd.run: [name: 'true', unless: touch @ROOT@/work/unless, state_sandbox: False]}}\n\
         wider: {{cmd.run: [name: 'true', onlyif: touch @ROOT@/work/wider, state_sandbox: {{write: [@ROOT@]}}]}}\n\
         parallel: {{cmd.run: [name: 'true', unless: touch @ROOT@/work/parallel, parallel: True]}}\n\
         planned: {{file.managed: [name: @ROOT@/work/planned, contents_pillar: greeting]}}\n\
         failure: test.fail_without_changes\n",
        touch("template")
    ));
    let module =
        "def write(name='module'):\n    try: open('@ROOT@/work/' + name, 'w')\n    except OSError: pass\n";
    tree.file("salt/_modules/meddle.py", &format!("{module}write('import')\n"))
        .file("pillar/top.sls", "base: {'*': [data]}")
        .file("pillar/data.sls", &format!("{}greeting: hello", touch("pillar")));
    tree
}

fn written(tree: &Tree) -> Vec<String> {
    let entries = tree.path("work").read_dir().unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_dry_run_writes_nothing_and_still_tells_its_plan() {
    need_sandbox();
    let tree = meddler();
    let run = tree.apply(&["test=True", "--sandbox"]).exits(1);
    assert!(run.state("planned")["result"].is_null());
    tree.saltern(&["jobs", "retry", tree.jobs()[0]["jid"].as_str().unwrap()]).exits(1).says("failure");
    tree.saltern(&["check", "main", "--sandbox"]).exits(0);
    tree.saltern(&["render", "main", "--sandbox"]).exits(0);
    let daemon = tree.start_daemon(&[]);
    let before = written(&tree);
    // The daemon renders the pillar for its schedule, which is no part of this job.
    tree.apply(&["test=True", "--sandbox", "--daemon"]).exits(1).says("planned");
    tree.saltern(&["daemon", "stop"]).exits(0);
    daemon.finish().exits(0);
    assert!(before.iter().chain(&written(&tree)).all(|name| name == "pillar"), "{:?}", written(&tree));

    tree.apply(&["test=True"]).exits(1);
    assert_eq!(
        written(&tree),
        ["child", "import", "module", "parallel", "pillar", "template", "unless", "wider"]
    );
}

#[test]
fn the_pillar_is_rendered_inside() {
    need_sandbox();
    let tree = meddler();
    tree.file("salt/main.sls", "{{ pillar.greeting }}: test.nop");
    tree.saltern(&["apply", "main", "test=True", "--sandbox"]).exits(0).says("hello");
    tree.saltern(&["check", "main", "--sandbox"]).exits(0);
    assert_eq!(written(&tree), [""; 0]);
}

#[test]
fn it_is_refused_without_test_mode() {
    let tree = meddler();
    tree.apply(&["--sandbox"]).exits(1).says("--sandbox needs test=True");
    tree.call(&["--sandbox", "cmd.run", "touch @ROOT@/work/call", "test=True"]).exits(1).says("no state run");
    tree.saltern(&["jobs", "list", "--sandbox"]).exits(1).says("--sandbox is for");
    tree.config("test: True").apply(&["--sandbox", "test=False"]).exits(1).says("--sandbox needs test=True");
    assert_eq!(written(&tree), [""; 0]);
}

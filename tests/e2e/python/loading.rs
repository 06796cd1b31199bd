//! When modules are imported, and what they see then.

use serde_json::json;

use super::faults::count_starts;
use super::{tree, with_module, with_pillar, with_states};

#[test]
fn python_starts_only_when_it_is_needed_and_once() {
    let tree = tree();
    count_starts(&tree);
    let starts = || tree.read("work/starts").lines().count();
    tree.file(
        "salt/main.sls",
        "{% for id in 'abc' %}\n{{ id }}: {cmd.run: [name: 'true', parallel: true]}\n{% endfor %}",
    );
    tree.apply(&[]).exits(0);
    tree.file("salt/_modules/unused.py", "def ping():\n    return True").apply(&[]).exits(0);
    assert_eq!(starts(), 0);
    // One worker finds out that this leaves `cmd.run_all` alone, and tells the others.
    tree.file("salt/_modules/extra.py", "def __virtual__():\n    return 'cmd'\ndef extra():\n    return 1");
    tree.apply(&[]).exits(0).says("banner");
    assert_eq!(starts(), 1);
}

#[test]
fn the_current_folder_is_not_on_the_module_path() {
    let tree = with_module("import json\ndef dump():\n    return json.dumps([])");
    tree.file("json.py", "raise SystemExit('planted')").file("logging.py", "raise SystemExit('planted')");
    assert_eq!(tree.call(&["own.dump"]).exits(0).value(), "[]");
    assert!(!tree.path("salt/_modules/__pycache__").exists());
}

#[test]
fn a_safe_start_keeps_pythonpath_and_leaves_no_trace_in_the_environment() {
    let tree = with_module(
        "import os, mine\ndef look():\n    \
         return [mine.IT, os.popen('echo $PYTHONSAFEPATH').read(), __salt__['cmd.shell']('echo $PYTHONSAFEPATH')]",
    );
    tree.file("linecache.py", "import os; os._exit(9)").file("library/mine.py", "IT = 1");
    for theirs in ["", "yes"] {
        let mut command = tree.command(&["call", "--out", "json", "own.look"]);
        command.env("PYTHONPATH", "library").env("PYTHONSAFEPATH", theirs);
        let run = crate::fixture::Run::from(command.output().unwrap()).exits(0);
        assert_eq!(run.value(), json!([1, format!("{theirs}\n"), theirs]));
    }
}

#[test]
fn pip_and_venv_are_not_taken_from_the_folder_that_they_run_in() {
    let tree = tree();
    for module in ["pip", "venv", "runpy", "linecache"] {
        tree.file(&format!("work/{module}.py"), "open('@ROOT@/planted', 'w')");
    }
    tree.file("library/pip.py", "import os; print('pip', os.environ.get('PYTHONSAFEPATH', 'ours'))");
    let call = |words: &[&str]| {
        let mut command = tree.command(&[&["call", "--out", "json"], words].concat());
        command.env("HOME", tree.path("work")).env("PYTHONPATH", tree.path("library"));
        crate::fixture::Run::from(command.env_remove("PYTHONSAFEPATH").output().unwrap())
    };
    assert_eq!(call(&["pip.version", "cwd=@ROOT@/work"]).exits(0).value(), "ours");
    // `venv` stops at an option that it lacks, which spares the time of making an environment.
    call(&["virtualenv.create", "@ROOT@/env", "venv_bin=venv", "never_download=True"]).says("usage: venv");
    assert!(!tree.path("planted").exists());
}

#[test]
fn grains_pillar_and_virtual_may_each_use_the_others() {
    let tree = with_module(
        r#"
def __virtual__():
    __context__["depth"] = __pillar__.get("depth")
    return __salt__["grains.get"]("id") == __grains__["id"]
def double(number):
    return number * 2
def look():
    return [__context__["depth"], __pillar__["outside"], __grains__["width"]]
"#,
    );
    let grains = "def site(grains):\n    return {'width': __salt__['own.double'](len(grains['id'])), 'seen': dict(__pillar__)}";
    let source = "def ext_pillar(minion_id, pillar, extra):\n    return {'outside': [minion_id, __pillar__['depth'] + extra]}";
    tree.file("salt/_grains/site.py", grains).file("salt/_pillar/outside.py", source);
    tree.config("ext_pillar: [outside: {extra: 1}]");
    with_pillar(&tree, "depth: {{ salt['own.double'](grains['width']) }}");
    assert_eq!(tree.call(&["own.look"]).exits(0).value(), json!([20, ["node1", 21], 10]));
}

#[test]
fn modules_whose_virtuals_ask_for_each_other_load() {
    let tree = tree();
    let module = |other: &str| {
        format!("def __virtual__():\n    return {other} in __salt__\ndef ping():\n    return 1")
    };
    tree.file("salt/_modules/a.py", &module("'absent.ping' not in __salt__ and 'test.ping'"));
    tree.file("salt/_modules/b.py", &module("'a.ping'")).file("salt/_modules/c.py", &module("'c.ping'"));
    let listed = tree.call(&["sys.list_functions", "[abc].*"]).exits(0).value();
    let custom: Vec<_> =
        listed.as_array().unwrap().iter().filter(|it| it.as_str().unwrap().ends_with(".ping")).collect();
    assert_eq!(custom, ["a.ping", "b.ping"]);
}

#[test]
fn a_broken_module_is_silent_until_it_is_asked_for() {
    let tree = with_module("import os\nimport no_such_library\ndef __virtual__():\n    return 'test'");
    assert_eq!(tree.call(&["test.ping"]).exits(0).stderr, "");
    tree.call(&["own.ping"]).exits(255).says("own.py, line 2").says("no_such_library");
    tree.file("salt/_modules/own.py", "\n\ndef ping(:").call(&["own.ping"]).exits(255).says("own.py, line 3");
}

#[test]
fn a_module_that_a_state_writes_is_there_after_a_reload() {
    let sls = r#"
before: own.looked
write:
  file.managed:
    - name: '@ROOT@/salt/_modules/late.py'
    - contents: "def word():\n    return 'new'"
    - reload_modules: true
after: own.looked
"#;
    let tree = with_states("def looked(name):\n    return done(name, word=__salt__['late.word']())", sls);
    let run = tree.file("salt/_modules/late.py", "def word():\n    return 'old'").apply(&[]).exits(0);
    assert_eq!(["before", "after"].map(|id| run.state(id)["changes"]["word"].clone()), ["old", "new"]);
}

#[test]
fn the_runs_environment_wins_and_the_blacklist_holds() {
    let tree = with_module("def word():\n    return 'base'");
    tree.file("dev/_modules/own.py", "def word():\n    return 'dev'");
    tree.config("file_roots: {dev: ['@ROOT@/dev'], base: ['@ROOT@/salt']}");
    assert_eq!(tree.call(&["own.word"]).value(), "base");
    assert_eq!(tree.config("saltenv: dev").call(&["own.word"]).value(), "dev");
    tree.config("extmod_blacklist: {modules: [own]}").call(&["own.word"]).exits(255);
}

#[test]
fn a_sync_lists_what_has_changed() {
    let tree = with_module("def ping():\n    '''Says so.'''");
    let sync = || tree.call(&["saltutil.sync_modules"]).exits(0).value();
    assert_eq!([sync(), sync()], [json!(["modules.own"]), json!([])]);
    assert_eq!(tree.call(&["sys.doc", "own"]).value(), json!({"own.ping": "Says so."}));
    tree.file("salt/_modules/own.py", "");
    assert_eq!(sync(), json!(["modules.own"]));
    assert_eq!(tree.call(&["saltutil.list_extmods"]).value(), json!({"modules": ["own"]}));
}

#[test]
fn a_refresh_keeps_the_pillar_of_the_command_line() {
    let tree = with_states(
        r#"
def refreshed(name):
    __salt__["file.write"]("@ROOT@/pillar/data.sls", "depth: 2")
    __salt__["saltutil.refresh_pillar"]()
    return done(name, **__pillar__)
"#,
        "a: own.refreshed",
    );
    with_pillar(&tree, "depth: 1");
    assert_eq!(
        tree.apply(&["pillar={given: 3}"]).exits(0).state("a")["changes"],
        json!({"depth": 2, "given": 3})
    );
}

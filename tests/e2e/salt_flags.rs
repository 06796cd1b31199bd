//! Every flag in the `--help` of Salt 3008.4's `salt-call` and `salt-run`.

use serde_json::json;

use crate::fixture::{Run, Tree};

/// These come before the job, or take its place.
const INSTEAD: &str = "-h --help -d --doc --documentation";
const OF_BOTH: &str = "--saltfile=Saltfile -c=etc --config-dir=etc --args-stdin --hard-crash --no-parse=a,b \
    --skip-grains -t=5 --timeout=5 --out=json --output=json --out-indent=2 --output-indent=2 --out-file=work/out \
    --output-file=work/out --out-file-append --output-file-append --no-color --no-colour --force-color \
    --force-colour --state-output=terse --state_output=terse --state-verbose=False --state_verbose=False \
    --profiling-path=work -l=error --log-level=error --log-file=work/log --log-file-level=info";
const OF_CALL: &str = "--module-executors=[direct_call] --executor-opts={} --cachedir=work/cache -m=work \
    --module-dirs=work --master=salt.invalid --return= --local --file-root=salt --pillar-root=pillar \
    --states-dir=work --retcode-passthrough --metadata --set-metadata=a --id=box --refresh-grains-cache \
    --no-return-event --output-diff --tgt=* --tgt-type=list";
const OF_RUN: &str = "--jid=20300101000000000000 -T --make-token --username=ann --password=secret --quiet";

/// Each with the name by which it is refused.
const REFUSED: &[(&str, &str, &str)] = &[
    ("call", "--proxyid=router", "--proxyid"),
    ("call", "--module-executors=[splay]", "--module-executors"),
    ("call", "--return=mysql", "--return"),
    ("call", "--priv=someone-else", "--priv"),
    ("call", "-r", "--resources"),
    ("call", "--resources", "--resources"),
    ("call", "--enable-profiling", "--enable-profiling"),
    ("run", "--enable-profiling", "--enable-profiling"),
    ("run", "-a=pam", "--auth"),
    ("run", "--auth=pam", "--auth"),
    ("run", "--eauth=pam", "--auth"),
    ("run", "--external-auth=pam", "--auth"),
];

#[test]
fn each_flag_is_accepted_or_refused_by_name() {
    let tree = Tree::new();
    tree.file("Saltfile", "");
    for (command, own) in [("call", OF_CALL), ("run", OF_RUN)] {
        let all = [OF_BOTH, own].map(str::split_whitespace).into_iter().flatten();
        tree.saltern(&[command].into_iter().chain(all).chain(["test.arg"]).collect::<Vec<_>>()).exits(0);
        for flag in INSTEAD.split(' ') {
            tree.saltern(&[command, flag, "test.arg"]).exits(0);
        }
    }
    for flag in ["-g", "--grains"] {
        assert_eq!(tree.call(&[flag]).exits(0).value()["id"], "node1");
    }
    tree.saltern(&["run", "--async", "test.arg"]).exits(1).says("daemon");
    for (command, flag, name) in REFUSED {
        let run =
            tree.saltern(&[command, flag, "test.arg"]).exits(1).says(&format!("does not support {name}"));
        assert_eq!(run.stdout, "");
    }
}

#[test]
fn those_with_an_effect_have_it() {
    let tree = Tree::with_main("still: test.nop\nmoved: test.succeed_with_changes");
    let found = tree.call(&["test.kwarg", "a=010", "b=[1]", "c=010", "--no-parse", "a, b"]).exits(0).value();
    assert_eq!(found, json!({"a": "010", "b": "[1]", "c": 10}));
    assert_eq!(tree.call(&["grains.items", "--skip-grains"]).exits(0).value(), json!({}));
    assert_eq!(tree.call(&["config.get", "auth_timeout", "-t", "7"]).exits(0).value(), 7);
    let run = tree.saltern(&["call", "state.apply", "main", "--output-diff", "--state-out=changes"]).exits(0);
    assert!(run.stdout.contains("moved") && !run.stdout.contains("still"), "{run:?}");
    assert_eq!(tree.saltern(&["run", "test.arg", "--quiet"]).exits(0).stdout, "");

    let mut job =
        tree.call(&["test.retcode", "3", "--metadata", "--set-metadata={by: ann}"]).exits(1).value();
    assert_eq!(job["jid"].take().as_str().unwrap().len(), 20);
    let expected = json!({
        "jid": null, "return": true, "retcode": 3, "id": "node1", "fun": "test.retcode", "fun_args": ["3"],
        "metadata": {"by": "ann"},
    });
    assert_eq!(job, expected);

    let with_jid = |jid| tree.saltern(&["run", "test.arg", "--jid", jid]);
    with_jid("20990101000000000000").exits(0);
    tree.saltern(&["jobs", "show", "20990101000000000000"]).exits(0);
    with_jid("20990101000000000000").exits(1).says("already");
    with_jid("../../x").exits(1).says("not a job id");

    tree.file("etc/minion", "root_dir: @ROOT@")
        .call(&["test.ping", "--master=a.invalid"])
        .exits(1)
        .says("--local");
}

#[cfg(unix)]
#[test]
fn root_dir_holds_the_cachedir_and_a_configured_log_but_not_that_of_the_flag() {
    let (tree, other) = (Tree::new(), Tree::new());
    let found = tree.call(&["config.get", "cachedir", "--cachedir=/elsewhere"]).exits(0).value();
    assert_eq!(found, tree.expand("@ROOT@/elsewhere"));
    tree.config("log_file: /work/configured.log").call(&["log.error", "first"]).exits(0);
    tree.call(&["log.error", "second", &other.expand("--log-file=@ROOT@/work/flag.log")]).exits(0);
    assert!(
        tree.read("work/configured.log").contains("first") && other.read("work/flag.log").contains("second")
    );
}

#[test]
fn stdin_and_a_saltfile_add_words() {
    let tree = Tree::new();
    tree.file("work/words", "--out=json\r\ntwo words\r\nkey=1").file("one/a.sls", "").file("two/b.sls", "");
    let mut command = tree.command(&["call", "test.arg", "first", "--args-stdin"]);
    let run =
        Run::from(command.stdin(std::fs::File::open(tree.path("work/words")).unwrap()).output().unwrap());
    assert_eq!(run.exits(0).value(), json!({"args": ["first", "two words"], "kwargs": {"key": 1}}));

    tree.file("Saltfile", "salt-call: {id: filed, output: json, local: true, file_root: [one], colour: red}");
    let filed =
        |words: &[&str]| tree.saltern(&[&["call", "--saltfile", "Saltfile"], words].concat()).exits(0);
    assert_eq!(filed(&["grains.get", "id"]).says("'colour' is no option").value(), "filed");
    assert_eq!(filed(&["grains.get", "id", "--id=typed"]).value(), "typed");
    assert_eq!(filed(&["cp.list_states"]).value(), json!(["a"]));
    assert_eq!(filed(&["cp.list_states", "--file-root=two"]).value(), json!(["b"]));
    assert_eq!(tree.call(&["grains.get", "id"]).exits(0).value(), "node1");
    tree.call(&["test.ping", "--saltfile=absent"]).exits(1).says("absent");
    tree.file("Saltfile", "salt-call: [a]")
        .call(&["test.ping", "--saltfile=Saltfile"])
        .exits(1)
        .says("mapping");
}

#[cfg(unix)]
#[test]
fn under_salts_name_the_saltfile_is_looked_for_and_the_versions_are_reported() {
    let tree = Tree::new();
    tree.file("Saltfile", "salt-call: {config_dir: etc, output: json}");
    std::os::unix::fs::symlink(crate::fixture::SALTERN, tree.path("salt-call")).unwrap();
    let salt_call = |words: &[&str]| {
        let mut command = std::process::Command::new(tree.path("salt-call"));
        Run::from(command.args(words).current_dir(tree.root()).output().unwrap()).exits(0)
    };
    assert_eq!(salt_call(&["grains.get", "id"]).value(), "node1");
    salt_call(&["--version"]).says("salt-call 3008.4");
    for flag in ["-V", "--versions-report"] {
        salt_call(&[flag]).says("Salt: 3008.4\n").says("saltern: ");
    }
}

#[cfg(unix)]
#[test]
fn a_saltfile_that_another_user_left_in_the_folder_is_not_read() {
    let tree = Tree::new();
    tree.file("Saltfile", "salt-call: {id: planted}");
    if std::os::unix::fs::chown(tree.path("Saltfile"), Some(65534), None).is_err() {
        crate::fixture::skip("needs root");
    }
    std::os::unix::fs::symlink(crate::fixture::SALTERN, tree.path("salt-call")).unwrap();
    let mut command = std::process::Command::new(tree.path("salt-call"));
    command.args(["-c", "etc", "--out", "json", "grains.get", "id"]).current_dir(tree.root());
    assert_eq!(Run::from(command.output().unwrap()).exits(0).says("another user").value(), "node1");
}

//! Values from `sdb` and GPG, and inline pillars, in runs without `no_log`. Each secret has "brine" in it.

use std::process::Command;

use serde_json::json;

use crate::background::assert_has;
use crate::fixture::{Run, Tree, skip, wait_until};

const STORE: &str = r#"
word: brine-one
other: brine-two
late: brine-late
odd: "it's \"brine\" \\ é"
key: "-----BEGIN-----\nbrine-line-1\n  brine-line-2\n-----END-----\n"
document: '{"token": "brine-inside"}'
short: "on1"
markup: "brine <&> 'é' €"
phrase: "brine one brine two brine three brine four brine five brine six brine seven brine eight brine nine"
"#;

const PILLAR: &str = "{% for key in 'word other odd key document short markup phrase'.split() %}
{{ key }}: {{ salt['sdb.get']('sdb://store/' ~ key) | json }}
{% endfor %}";

const NOISY: &str = "import json, logging, os
def said(name, text):
    for form in (text, repr(text), json.dumps(text)):
        logging.getLogger(__name__).debug('with %s', form)
    print(text)
    return {'name': name, 'result': True, 'comment': repr(text), 'changes': {text: [text.encode()]}}
";

const INNER: &str = r#"
echo {{ pillar.word }}: {cmd.run: [parallel: True]}
echo {{ pillar.other }}: cmd.run
failing: {cmd.run: [name: 'echo {{ pillar.word }} >&2; false']}
skipped: {test.nop: [require: [failing]]}
odd: {noisy.said: [text: {{ pillar.odd | json }}]}
lines: {noisy.said: [text: {{ pillar.key | json }}]}
part: {noisy.said: [text: {{ (pillar.document | load_json).token }}]}
short: {noisy.said: [text: {{ pillar.short }}]}
late: {cmd.run: [name: '__slot__:salt:sdb.get(sdb://store/late)', parallel: True]}
key: {file.managed: [name: '@ROOT@/work/key', contents_pillar: key]}
conf: {file.managed: [name: '@ROOT@/work/conf', contents: "user = b\npassword = {{ pillar.word }}"]}
"#;

fn tree() -> Tree {
    let tree = Tree::with_main(INNER);
    tree.file("work/store.yml", STORE).file("salt/_states/noisy.py", NOISY);
    tree.file("pillar/top.sls", "base: {'*': [p]}").file("pillar/p.sls", PILLAR);
    tree.file("work/key", "brine-before").file("work/conf", "user = a\npassword = brine-before\n");
    tree.config("store: {driver: yaml, files: ['@ROOT@/work/store.yml']}");
    tree.config("log_file: log\nlog_level_logfile: trace\nlog_level: debug");
    tree
}

/// Neither in the output, nor in any file but those of `work`.
#[track_caller]
fn assert_hidden(tree: &Tree, run: &Run) {
    let found = Command::new("grep").args(["-r", "--exclude-dir=work", "brine"]).arg(tree.root()).output();
    let seen = [&run.stdout, &run.stderr, &*String::from_utf8_lossy(&found.unwrap().stdout)].concat();
    assert_eq!(Vec::from_iter(seen.lines().filter(|line| line.contains("brine"))), [""; 0]);
}

#[test]
fn a_run_shows_and_stores_no_secret_and_loses_no_result() {
    let tree = tree();
    assert_hidden(&tree, &tree.apply(&["test=True"]).says("password = **********"));
    let run = tree.apply(&["--stream", "--isolate"]).exits(1).says("with **********");
    assert_hidden(&tree, &run);
    assert_eq!(run.value().as_object().unwrap().len(), 11);
    assert_has(&run.state("conf")["changes"]["diff"], "-user = a\n-password = **********\n+user = b\n");
    assert_eq!(run.state("short")["comment"], "'on1'");
    assert_eq!(tree.read("work/conf"), "user = b\npassword = brine-one\n");
    let jid = tree.last_jid();
    assert_eq!(tree.job(&jid)["return"].as_object().unwrap().len(), 11);
    assert_hidden(&tree, &tree.saltern(&["jobs", "report", &jid]).exits(0));

    let retried = tree.saltern(&["jobs", "retry", &jid, "--out", "json"]).exits(1);
    assert_eq!(retried.value().as_object().unwrap().len(), 3, "{}", retried.stdout);
}

#[test]
fn a_secret_is_masked_in_parents_children_and_the_daemons_events() {
    let tree = tree();
    tree.file(
        "salt/outer.sls",
        "{% set late = salt['sdb.get']('sdb://store/late') %}
inner: {salt.state: [tgt: node1, sls: main, pillar: {handed: {{ late }} }]}
handed: {salt.runner: [name: test.arg, arg: [{{ late }}]]}
asked: {salt.function: [name: sdb.get, tgt: node1, arg: ['sdb://store/word']]}",
    );
    let daemon = tree.config("osenv: {driver: env}").start_daemon(&[]);
    let events = tree.start(&["events"]);
    wait_until("it listens", || {
        tree.call(&["test.ping", "--daemon"]).exits(0);
        events.output()[0].contains("test.ping")
    });
    assert_hidden(&tree, &tree.saltern(&["run", "state.orchestrate", "outer", "--daemon"]).says("skipped"));
    assert_eq!(tree.call(&["sdb.get", "sdb://store/word", "--daemon"]).value(), "brine-one");
    tree.saltern(&["run", "sdb.set", "sdb://osenv/NEW", "brine-new", "--daemon"]).exits(0);
    tree.file("salt/fire.sls", "fired/{{ pillar.word }}: {event.send: [data: {it: {{ pillar.other }} }]}");
    tree.call(&["state.apply", "fire", "--daemon"]).exits(0);
    events.wait_to_say("fired/**********");
    tree.call(&["test.echo", "last", "--daemon"]).exits(0);
    events.wait_to_say("test.echo");
    let [stdout, stderr] = [events.output().concat(), daemon.output().concat()];
    assert_hidden(&tree, &Run { status: None, stdout, stderr });
}

#[test]
fn errors_are_masked_and_a_value_that_is_asked_for_is_not() {
    let tree = tree();
    tree.file("work/store.yml", &format!("{STORE}long: {}", "brine".repeat(100)));
    tree.file("salt/main.sls", "a: b: {{ pillar.word }} {{ salt['sdb.get']('sdb://store/long') }}");
    for command in
        [&["apply", "main"][..], &["check", "main"], &["render", "main"], &["call", "state.show_sls", "main"]]
    {
        let run = tree.saltern(command).exits(1).says("a: b: ********** **********");
        assert!(!(run.stdout + &run.stderr).contains(&"brine".repeat(4)));
    }
    assert_eq!(tree.call(&["pillar.get", "word"]).value(), "**********");
    assert_eq!(tree.call(&["pillar.get", "word", "unmask=True"]).value(), "brine-one");
    tree.file("salt/text", "word={{ pillar.word }}");
    assert_eq!(tree.saltern(&["render", "salt://text"]).stdout, "word=**********");
    tree.config("mine: sdb://store/other");
    assert_eq!(tree.call(&["config.get", "mine"]).value(), "brine-two");
    tree.file("salt/main.sls", "echo {{ opts.mine }}: cmd.run");
    assert_hidden(&tree, &tree.apply(&["--isolate"]).exits(0).says("echo **********"));
    tree.config("lost: {driver: nowhere}\nmine: sdb://lost/key");
    tree.call(&["test.ping"]).exits(1).says("option 'mine'").says("'nowhere.get' is not available");
}

#[test]
fn what_gpg_decrypts_is_masked() {
    let tree = Tree::with_main("echo {{ pillar.word }} {{ pillar.inner }}: cmd.run");
    tree.file("keys/gpg.conf", "quiet\n").config("gpg_keydir: '@ROOT@/keys'");
    let run = |program: &str, args: &str| {
        let mut command = Command::new(program);
        command
            .arg("--homedir")
            .arg(tree.path("keys"))
            .args(args.split(' '))
            .current_dir(tree.root())
            .output()
    };
    if run("gpg", "--batch --passphrase= --quick-generate-key test@example.invalid future-default").is_err() {
        skip("there is no gpg");
    }
    let encrypted = |text| {
        tree.file("work/plain", text);
        let made =
            run("gpg", "--batch --armor --recipient test@example.invalid --output - --encrypt work/plain");
        String::from_utf8(made.unwrap().stdout).unwrap()
    };
    tree.file("pillar/top.sls", "base: {'*': [value, whole]}");
    tree.file("pillar/value.sls", &format!("#!yaml|gpg\nword: {}", json!(encrypted("brine-one\n"))));
    tree.file("pillar/whole.sls", &format!("#!gpg|yaml\n{}", encrypted("inner: brine-two\n")));
    let applied = tree.apply(&["-l", "debug"]);
    run("gpgconf", "--kill gpg-agent").unwrap();
    assert_hidden(&tree, &applied.exits(0).says(r#""stdout": "********** **********""#));
}

#[test]
fn an_inline_pillar_is_in_no_event_and_is_kept_only_for_a_retry() {
    let tree = Tree::with_main(
        "gate: {file.exists: [name: '@ROOT@/work/open']}
note: {file.managed: [name: '@ROOT@/work/note', contents_pillar: word, show_changes: False, require: [gate]]}",
    );
    let retry = |jid: &str| tree.saltern(&["jobs", "retry", jid]);
    let kept = |jid: &str| format!("var/cache/salt/minion/saltern/jobs/{jid}.retry");
    tree.apply(&["pillar={word: brine}"]).exits(1);
    let jid = tree.last_jid();
    assert_eq!(tree.jobs()[0]["kwargs"], json!({"pillar": {"word": "**********"}}));
    tree.file("work/open", "");
    retry(&jid).exits(0);
    assert_eq!(tree.read("work/note"), "brine\n");

    tree.file(&kept(&jid), include_str!("../formats/retry-1.json"));
    let run = retry(&jid).exits(0);
    assert_eq!(tree.read("work/note"), "kept\n");
    assert_hidden(&tree, &run);
    tree.file(&kept(&jid), "{");
    retry(&jid).exits(1).says("give it again as pillar=");
}

#[test]
fn a_secret_is_masked_where_it_is_escaped_folded_or_part_of_base64() {
    let tree = tree();
    tree.file(
        "salt/main.sls",
        "text: {file.managed: [name: '@ROOT@/work/text', source: salt://forms, template: jinja]}
data: {file.serialize: [name: '@ROOT@/work/data', dataset: {{ pillar | json }}]}
wrapped: {cmd.run: [name: 'echo \"$P\" | base64 | fold -w 20', env: {P: {{ pillar.phrase }} }]}",
    );
    tree.file(
        "salt/forms",
        "{% set it = pillar.markup %}{{ it | tojson }} {{ it | e }} {{ it | regex_escape }}
{{ it | yaml_dquote }} {{ {'key': it} | urlencode }}
{{ {'key': pillar.phrase ~ ' é'} | yaml(False) }}
{% for user in ['ann', 'anne', 'annie'] %}Basic {{ (user ~ ':' ~ pillar.word ~ '!!!') | base64_encode }}
{% endfor %}",
    );
    let run = tree.apply(&["test=True"]).exits(0);
    assert_hidden(&tree, &run);
    let logins =
        "+Basic YW5uOm**********SEhIQ==\n+Basic YW5uZTp**********UhISE=\n+Basic YW5uaWU6**********ISEh";
    assert_has(&run.state("text")["comment"], logins);
    assert_has(&run.state("data")["comment"], "+phrase: **********\n+  **********\n");
    let wrapped = tree.apply(&[]).exits(0).state("wrapped")["changes"]["stdout"].clone();
    assert_eq!(wrapped.as_str().unwrap().replace(['*', '\n'], ""), "UK");
}

#[test]
fn the_secrets_of_a_pillars_schedule_are_masked_in_its_jobs() {
    let tree = tree();
    tree.file(
        "pillar/p.sls",
        "{% set word = salt['sdb.get']('sdb://store/word') %}
schedule:
  fails: {function: cmd.run, args: ['echo {{ word }}; false'], days: 1}
  bad: {function: test.ping, when: {{ word }} }",
    );
    let daemon = tree.start_daemon(&[]);
    wait_until("it has run", || tree.daemon_status()["schedule"][0]["last_result"] == "failed");
    assert_hidden(&tree, &tree.saltern(&["daemon", "status"]).says("'**********' is no date"));
    assert_hidden(&tree, &tree.saltern(&["jobs", "show", "last"]).says("**********"));
    tree.saltern(&["daemon", "stop"]).exits(0);
    assert_hidden(&tree, &daemon.finish().says("stdout: **********"));
}

#[test]
fn an_inline_pillar_is_not_kept_as_long_as_the_history() {
    let tree = Tree::with_main("a: test.fail_with_changes");
    tree.apply(&["pillar={word: brine}"]).exits(1);
    let (jid, jobs) = (tree.last_jid(), tree.path("var/cache/salt/minion/saltern/jobs"));
    let two_days_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(2 * 86400);
    for name in [&format!("{jid}.jsonl"), "pruned"] {
        std::fs::File::options()
            .append(true)
            .open(jobs.join(name))
            .unwrap()
            .set_modified(two_days_ago)
            .unwrap();
    }
    assert_hidden(&tree, &tree.apply(&[]).exits(1));
    tree.saltern(&["jobs", "retry", &jid]).exits(1).says("give it again as pillar=");
}

//! `saltern check`.

use crate::fixture::Tree;

#[test]
fn one_pass_finds_every_planted_fault_with_its_line() {
    let tree = Tree::with_main(
        "include: [broken]
lonely:\n  test.nop:\n    - require:\n      - file: nowhere
hen:\n  test.nop:\n    - require: [egg]
egg:\n  test.nop:\n    - require: [hen]
@ROOT@/work/f:\n  file.managed:\n    - source: salt://missing.conf\n    - mdoe: 644
typo:\n  file.manged: []
remote:\n  salt.state:\n    - tgt: '*'\n    - ret: mysql",
    );
    tree.file("salt/broken.sls", "a: test.nop\n{{ no_such_variable }}").config("beacons: {load: []}");
    let run = tree.saltern(&["check", "main"]).exits(1);
    for expected in [
        "broken.sls:2: error: Rendering SLS",
        "main.sls:5: error: Referenced state does not exist",
        "main.sls:6: error: Recursive requisites were found, in this cycle: main.hen -(require)-> main.egg -(require)-> main.hen",
        "main.sls:14: error",
        "main.sls:15: warning",
        "did you mean 'mode'",
        "main.sls:17: error",
        "did you mean 'file.managed'",
        "main.sls:21: error",
        "option 'beacons'",
    ] {
        assert!(run.stdout.contains(expected), "no {expected} in:\n{}", run.stdout);
    }
    assert!(!tree.path("work/f").exists());
}

#[test]
fn a_sound_tree_passes_and_can_be_drawn() {
    let tree = Tree::with_main("'a\"]': test.nop\nb:\n  test.nop:\n    - onchanges: ['a\"]']");
    tree.saltern(&["check", "main"]).exits(0).says("2 states, 0 errors, 0 warnings");
    tree.saltern(&["check", "main", "--graph", "dot"])
        .exits(0)
        .says(r#"s0 [label="a\"]\n"#)
        .says("s0 -> s1 [label=\"onchanges\"]");
    tree.saltern(&["check", "main", "--graph", "mermaid"])
        .exits(0)
        .says("a#34;#93;")
        .says("s0 -->|onchanges| s1");
}

/// Each line of the report that begins with a place, without the tree's folder.
fn problems(tree: &Tree, status: i32) -> Vec<String> {
    let report = tree.saltern(&["check", "main"]).exits(status).stdout.replace('\\', "/");
    let folder = tree.expand("@ROOT@/salt/");
    report.lines().filter_map(|line| line.strip_prefix(&folder)).map(str::to_owned).collect()
}

#[track_caller]
fn assert_each_starts(found: &[String], expected: &[&str]) {
    let is_all =
        found.len() == expected.len() && found.iter().zip(expected).all(|(it, start)| it.starts_with(start));
    assert!(is_all, "found:\n{}\nexpected:\n{}", found.join("\n"), expected.join("\n"));
}

#[test]
fn every_kind_of_template_is_rendered() {
    let tree = Tree::with_main(
        "a: {file.managed: [name: '@ROOT@/work/a', source: [salt://none, salt://syntax.j2], template: jinja]}
b: {file.managed: [name: '@ROOT@/work/b', source: salt://three.j2, template: jinja, context: {known: 1}]}
c: {file.recurse: [name: '@ROOT@/work/c', source: salt://many, template: jinja, exclude_pat: skipped]}
d: {file.append: [name: '@ROOT@/work/d', sources: ['@ROOT@/work/later', salt://append.j2, salt://gone]]}
e: {file.blockreplace: [name: '@ROOT@/work/e', source: salt://block.j2]}
f: {cmd.script: [source: salt://script.sh, template: jinja, defaults: {known: 1}]}
g: {cron.file: [name: salt://cron.j2, template: jinja]}
h:
  file.managed:
    - name: '@ROOT@/work/h'
    - template: jinja
    - contents: |
        fine
        {% raw %}{{ inline }}{% endraw %}
i: {file.managed: [name: '@ROOT@/work/i', contents_pillar: no:such]}
j: {file.patch: [name: '@ROOT@/work/j', source: salt://patch.j2, template: jinja]}
k: {file.managed: [name: '@ROOT@/work/k', source: salt://syntax.j2, template: jinja]}",
    );
    tree.file("salt/syntax.j2", "one\n{% if %}\n");
    let touch = "{{ salt.file.touch('@ROOT@/work/made-up') }}";
    tree.file(
        "salt/three.j2",
        &["{{ known }}{{ typo }}", "{{ salt['no.such']() }}", "{{ tpyo }}", touch].join("\n"),
    );
    for name in ["many/1", "many/deep/2", "many/skipped", "append.j2", "block.j2", "cron.j2", "patch.j2"] {
        tree.file(&format!("salt/{name}"), "{{ pillar.absent }}");
    }
    tree.file("salt/script.sh", "echo {{ known }}\necho {{ unknown }}");
    assert_each_starts(
        &problems(&tree, 1),
        &[
            "syntax.j2:2: error: ID 'a'",
            "three.j2:1: error: ID 'b': 'typo' is undefined",
            "three.j2:2: error: ID 'b': the function 'no.such' is not available",
            "three.j2:3: error: ID 'b': 'tpyo' is undefined",
            "many/1:1: error: ID 'c'",
            "many/deep/2:1: error: ID 'c'",
            "main.sls:4: error: ID 'd': the source salt://gone is not in the file roots",
            "append.j2:1: error: ID 'd'",
            "block.j2:1: error: ID 'e'",
            "script.sh:2: error: ID 'f': 'unknown' is undefined",
            "cron.j2:1: error: ID 'g'",
            "main.sls:14: error: ID 'h': 'inline' is undefined",
            "main.sls:15: error: ID 'i': Pillar no:such does not exist",
            "patch.j2:1: error: ID 'j'",
        ],
    );
    assert_eq!(tree.path("work").read_dir().unwrap().count(), 0);
}

/// A state, its arguments with the faulty one last, and what both `check` and a dry run say of that one.
#[cfg(unix)]
const REFUSED: &[(&str, &str, &str)] = &[
    ("file.managed", "name: /none/a | dir_mode: 755 | mode: 999", "'999' is not an octal mode"),
    ("file.managed", "name: relative", "not an absolute path"),
    ("file.managed", "name: /none/a | contents: x | source: /none/b", "'source' can't be given with"),
    ("file.managed", "name: /none/a | contents: x | template: mako", "engine 'mako'"),
    ("file.managed", "name: /none/a | source: /none/b | source_hash: md5=12", "is not a digest"),
    ("file.managed", "name: /none/a | source: http://127.0.0.1:1/a", "Unable to verify upstream hash"),
    (
        "file.managed",
        "name: /none/a | context: [1] | template: jinja | contents: x | umask: 9",
        "not an octal mask",
    ),
    ("file.serialize", "name: /none/a | dataset: 1 | serializer: xml", "serializer 'xml'"),
    ("file.directory", "name: /none/a | clean: True | max_depth: 1", "can't be given together"),
    ("file.directory", "name: /none/a | recurse: [usr]", "'usr' is not one of"),
    ("file.replace", "name: /none/a | repl: x | pattern: x | flags: [wide]", "'wide' is not a flag"),
    ("archive.extracted", "name: /none/a | source: /none/a.tar | archive_format: arj", "arj"),
    ("cmd.run", "name: ls | env: x", "'env' must be a mapping"),
    ("cmd.run", "name: ls | unless: ''", "empty command"),
    ("git.latest", "name: /none/a | target: /none/b | force_reset: maybe", "'force_reset' must be"),
    ("group.present", "name: none | addusers: [a] | members: [b]", "'members' can't be used"),
    ("service.running", "name: none | enabled: True", "not 'enabled'"),
];

#[cfg(unix)]
#[test]
fn a_value_that_a_dry_run_refuses_is_found_at_its_line() {
    let (mut sls, mut lines) = (String::new(), Vec::new());
    for (number, (state, arguments, _)) in REFUSED.iter().enumerate() {
        sls += &format!("s{number}:\n  {state}:\n    - {}\n", arguments.replace(" | ", "\n    - "));
        lines.push(sls.lines().count());
    }
    let tree = Tree::with_main(&sls);
    let (found, dry) = (problems(&tree, 1), tree.apply(&["test=True"]).exits(1));
    for (number, ((.., message), line)) in REFUSED.iter().zip(lines).enumerate() {
        let start = format!("main.sls:{line}: error: ID 's{number}'");
        let is_found = found.iter().any(|it| it.starts_with(&start) && it.contains(message));
        assert!(is_found, "no {start}: {message} in:\n{}", found.join("\n"));
        crate::background::assert_has(&dry.state(&format!("s{number}"))["comment"], message);
    }
}

#[cfg(unix)]
#[test]
fn values_are_judged_without_the_tools_that_would_take_them() {
    let tree = Tree::with_main(
        "a:\n  cron.present:\n    - hour: 0-23/2,5\n    - dayweek: mon-FRI\n    - minute: 60
b: {cron.present: [special: '@dayly']}
c: {file.line: [name: /none/a, content: x, mode: upsert]}
d: {file.comment: [name: /none/a, regex: '(']}
e: {cmd.run: [name: ls, timeout: soon]}
f: {pkg.installed: [pkgs: [a, a]]}
g: {file.directory: [name: /none/a, dir_mode: 8, file_mode: 9]}
h: {file.symlink: [name: /none/a]}",
    );
    assert_each_starts(
        &problems(&tree, 1),
        &[
            "main.sls:5: error: ID 'a': the minute of a cron job takes 0 to 59",
            "main.sls:6: error: ID 'b'",
            "main.sls:7: error: ID 'c': the mode must be",
            "main.sls:8: error: ID 'd': argument 'regex'",
            "main.sls:9: error: ID 'e': argument 'timeout'",
            "main.sls:10: error: ID 'f': the package a is listed twice",
            "main.sls:11: error: ID 'g': argument 'dir_mode'",
            "main.sls:11: error: ID 'g': argument 'file_mode'",
            "main.sls:12: error: ID 'h': the argument 'target' is missing",
        ],
    );
}

#[cfg(unix)]
#[test]
fn what_only_a_run_can_know_is_no_error() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let sls = "
ann: {user.present: [name: not-yet]}
home: {file.managed: [name: ~not-yet/a, user: not-yet, source: '@ROOT@/work/made.j2', template: jinja]}
web: {file.managed: [name: /none/w, source: [URL/a, URL/b], source_hash: URL/sums, template: jinja]}
tar: {archive.extracted: [name: /none/t, source: URL/a.tar, source_hash: URL/sums]}
gather: {file.accumulated: [name: hosts, filename: /none/g, text: '__slot__:salt:test.echo(x)', require_in: [file: g]]}
gather2: {file.accumulated: [name: ports, filename: /none/p, text: 80, require_in: [file: p]]}
g: {file.managed: [name: /none/g, source: salt://hosts.j2, template: jinja]}
p: {file.managed: [name: /none/p, source: salt://ports.j2, template: jinja]}
part: {file.managed: [name: /none/s, source: salt://slot.j2, template: jinja, context: {a: '__slot__:salt:test.arg()'}]}
whole: {file.managed: [name: /none/s, source: salt://slot.j2, template: jinja, context: '__slot__:salt:test.arg()']}
mode: {file.managed: [name: '__slot__:salt:test.echo(/a)', mode: '__slot__:salt:test.echo(644)']}
text: {file.append: [name: /none/s, text: '__slot__:salt:test.echo(x)']}
role: {grains.present: [value: web]}
by-grain: {file.managed: [name: /none/r, contents_grains: role]}
by-call: {file.managed: [name: /none/c, source: salt://call.j2, template: jinja]}
maker: {file.managed: [name: '@ROOT@/salt/made', contents: x]}
taker: {file.managed: [name: /none/m, source: salt://made]}";
    let tree = Tree::with_main(&sls.replace("URL", &format!("http://{}", server.local_addr().unwrap())));
    tree.file("salt/hosts.j2", "{{ accumulator.hosts[0] }}")
        .file("salt/ports.j2", "{{ accumulator.ports[0] + 1 }}");
    tree.file("salt/slot.j2", "{{ a.args }}");
    tree.file("salt/call.j2", "{% set ann = salt.user.info('not-yet') %}\n{{ ann.home }}");
    assert_each_starts(
        &problems(&tree, 0),
        &[
            "main.sls:15: warning: ID 'by-grain'",
            "call.j2:2: warning: ID 'by-call'",
            "main.sls:18: warning: ID 'taker'",
        ],
    );
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err(), "check asked the server");

    tree.file("salt/slot.j2", "{{ a.args }}{% endif %}");
    tree.file("salt/call.j2", "{% set ann = salt.user.info('not-yet') %}\n{{ pillar.typo }}");
    assert_each_starts(&problems(&tree, 1)[..2], &["slot.j2:1: error", "call.j2:2: error"]);
}

#[test]
fn a_pillar_error_has_its_place() {
    let tree = Tree::with_main("a: test.nop");
    tree.file("pillar/top.sls", "base: {'*': [data]}").file("pillar/data.sls", "a: 1\nb: {{ typo }}");
    let found = tree.saltern(&["check", "main", "--out", "json"]).exits(1).json();
    assert_eq!(
        (&found["errors"][0]["line"], &found["errors"][0]["text"]),
        (&2.into(), &"b: {{ typo }}".into())
    );
}

#[cfg(unix)]
#[test]
fn a_mistake_in_a_custom_function_is_not_put_down_to_the_machine() {
    let tree = Tree::with_main("'@ROOT@/work/a': {file.managed: [source: salt://a.j2, template: jinja]}");
    tree.file("salt/_modules/own.py", "def sum():\n    return 1 + 'a'\n")
        .file("salt/a.j2", "{{ salt.own.sum() }}");
    assert_each_starts(&problems(&tree, 1), &["_modules/own.py:2: error"]);
}

#[test]
fn an_earlier_state_excuses_only_what_it_brings() {
    let tree = Tree::with_main(
        "tree: {git.latest: [name: '@ROOT@/work/origin', target: '@ROOT@/salt']}
role: {grains.present: [value: web]}
a: {file.managed: [name: '@ROOT@/work/a', source: salt://a.j2, template: jinja]}
b: {file.managed: [name: '@ROOT@/work/b', source: salt://b.j2, template: jinja]}
c: {file.managed: [name: '@ROOT@/work/c', source: salt://gone]}
d: test.fail_without_changes
e: {test.fail_without_changes: [onfail: [d]]}",
    );
    tree.file("salt/a.j2", "{{ grains.role }}").file("salt/b.j2", "{{ pillar.roles }}");
    assert_each_starts(
        &problems(&tree, 1),
        &["b.j2:1: error", "main.sls:5: error", "a.j2:1: warning", "main.sls:6: warning: ID 'd': it fails"],
    );
}

#[cfg(unix)]
#[test]
fn a_check_within_a_run_leaves_its_accumulators_alone() {
    let tree = Tree::with_main(
        "look: {module.run: [state.check: [other]]}
'@ROOT@/work/a': {file.managed: [source: salt://a.j2, template: jinja]}",
    );
    tree.file("salt/a.j2", "{{ accumulator is defined }}").file(
        "salt/other.sls",
        "x: {file.accumulated: [filename: '@ROOT@/work/a', text: x, require_in: [file: y]]}
y: {file.managed: [name: '@ROOT@/work/a']}",
    );
    tree.apply(&["--isolate"]).exits(0);
    assert_eq!(tree.read("work/a"), "False");
}

#[cfg(unix)]
#[test]
fn one_pass_finds_faults_of_templates_arguments_and_the_schedule() {
    let tree = Tree::with_main(
        "a: {file.managed: [name: /none/a, source: salt://syntax.j2, template: jinja]}
b: {file.managed: [name: /none/b, source: salt://name.j2, template: jinja]}
c:\n  file.managed:\n    - name: /none/c\n    - source: salt://call.j2\n    - template: jinja\n    - mode: 999",
    );
    tree.file("salt/syntax.j2", "\n{% for %}").file("salt/name.j2", "{{ typo }}");
    tree.file("salt/call.j2", "{{ salt.no.such() }}");
    tree.config("schedule:\n  nightly:\n    function: state.apply\n    cron: 61 * * * *");
    assert_each_starts(
        &problems(&tree, 1),
        &["syntax.j2:2: error", "name.j2:1: error", "main.sls:8: error", "call.j2:1: error"],
    );
    tree.saltern(&["check", "main"]).says("000.conf:2: error").says("nightly").says("3 states, 5 errors");
}

#[test]
fn the_calls_of_conditions_and_slots_must_fit_their_functions() {
    let tree = Tree::with_main(
        "a: {test.nop: [unless: [{fun: test.echo, txet: x}]]}
b: {test.nop: [onlyif: [{fun: file.file_exists}]]}
c: {test.nop: [name: '__slot__:salt:test.echo(x, y)']}
sound:
  test.nop:
    - name: __slot__:salt:test.arg(x, y, z=1).args.0
    - onlyif: [{fun: test.echo, text: x}, {fun: test.arg, args: [1, 2], get_return: args}]
    - unless: [{fun: test.ping, args: '__slot__:salt:test.arg().args'}]",
    );
    let run = tree.saltern(&["check", "main"]).exits(1).says("4 states, 3 errors, 0 warnings");
    run.says("main.sls:1: error: ID 'a': argument 'unless': test.echo has no argument 'txet'")
        .says("file.file_exists needs the argument 'path'")
        .says("test.echo is given 1 positional argument(s) too many");
    let run = tree.apply(&["test=True"]);
    assert_eq!(
        ["a", "b", "c", "sound"].map(|id| run.state(id)["result"] == true),
        [false, false, false, true]
    );
}

#[test]
fn keys_that_only_salt_acts_on_are_named() {
    let tree = Tree::with_main("a: test.nop");
    tree.config("log_fmt_console: '%(message)s'\nlog_granular_levels: {salt: debug}\ngrains_cache: False");
    tree.config("minion_id_lowercase: True\nautoload_dynamic_modules: False\nour_own: 1");
    let run = tree.saltern(&["check", "main"]).exits(0).says("0 errors, 4 warnings");
    for key in ["log_fmt_console", "log_granular_levels", "minion_id_lowercase", "autoload_dynamic_modules"] {
        assert!(run.stdout.contains(&format!("does not support the option '{key}'")), "{}", run.stdout);
    }
}

#[cfg(unix)]
#[test]
fn a_replacement_and_a_source_of_apt_are_judged() {
    let tree = Tree::with_main(
        r"a: {file.replace: [name: /none, pattern: '(x)', repl: '\2']}
b: {file.replace: [name: /none, pattern: '(?i)(?P<it>x)(y)', repl: '\2\g<it>']}
c: {file.replace: [name: /none, pattern: x, repl: 'C:\dir', backslash_literal: True]}
d: {pkgrepo.managed: [name: 'http://example.org stable main']}
e: {pkgrepo.managed: [name: 'deb [arch=amd64] http://example.org stable main']}
f: {pkgrepo.managed: [ppa: some/where]}",
    );
    let run = tree.config("grains: {os_family: Debian}").saltern(&["check", "main"]).exits(1);
    run.says("ID 'a': argument 'repl': the pattern has no group '2'")
        .says("ID 'd': 'http://example.org stable main' is not a line of sources.list")
        .says("6 states, 2 errors");
    tree.config("grains: {os_family: RedHat}").saltern(&["check", "main"]).says("6 states, 1 error,");
}

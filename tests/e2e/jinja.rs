//! What the conformance cases can't show of templates: messages, limits, options and our own departures.

use serde_json::{Value, json};

use crate::fixture::Tree;

/// Renders each template as a managed file, all in one run. Each gives its text, or its state's complaint.
fn render_all(tree: &Tree, templates: &[impl AsRef<str>]) -> Vec<Result<String, String>> {
    let mut sls = String::from("#!yaml\n");
    for (number, template) in templates.iter().enumerate() {
        tree.file(&format!("salt/t{number}"), template.as_ref());
        sls += &format!(
            "t{number}:\n  file.managed: [name: '@ROOT@/work/t{number}', source: 'salt://t{number}', template: jinja]\n"
        );
    }
    let states = tree.file("salt/main.sls", &sls).apply(&[]).value();
    let mut outcomes = vec![Err(String::new()); templates.len()];
    for state in states.as_object().expect("the states ran").values() {
        let id = state["__id__"].as_str().unwrap();
        outcomes[id[1..].parse::<usize>().unwrap()] = match state["result"] == true {
            true => Ok(tree.read(&format!("work/{id}"))),
            false => Err(state["comment"].as_str().unwrap().to_owned()),
        };
    }
    outcomes
}

#[track_caller]
fn assert_refused(tree: &Tree, cases: &[(&str, &str)]) {
    let outcomes = render_all(tree, &Vec::from_iter(cases.iter().map(|(template, _)| template)));
    for ((template, cause), outcome) in cases.iter().zip(outcomes) {
        assert!(outcome.as_ref().is_err_and(|said| said.contains(cause)), "{template:.200}: {outcome:?}");
    }
}

#[track_caller]
fn assert_rendered(tree: &Tree, cases: &[(&str, &str)]) {
    let outcomes = render_all(tree, &Vec::from_iter(cases.iter().map(|(template, _)| template)));
    for ((template, expected), outcome) in cases.iter().zip(outcomes) {
        assert_eq!(outcome.as_deref(), Ok(*expected), "{template:.200}");
    }
}

fn data(tree: &Tree) -> Value {
    tree.call(&["slsutil.renderer", "salt://main.sls"]).exits(0).value()
}

#[test]
fn an_error_names_the_innermost_file_and_shows_its_line() {
    let tree = Tree::new();
    tree.file("salt/lib.jinja", "{% macro m(d) %}\r\n\r\n{{ d.port }}\r\n{% endmacro %}");
    tree.file("salt/bad.yaml", "a: 1\nb: [\n");
    assert_refused(
        &tree,
        &[
            (
                "{% from 'lib.jinja' import m %}{{ m({}) }}",
                "lib.jinja, line 3: the dict has no key 'port'\n    3 | {{ d.port }}",
            ),
            ("a\n{% if 1 %}\nb\n", "t1, line 2: this 'if' has no 'endif'"),
            ("{{ [1,\n 2 | lenght] }}", "line 2: there is no filter named 'lenght'; did you mean 'length'?"),
            ("#jinja2: {}\n\n{{ 1 / 0 }}", "line 3: division by zero\n    3 | {{ 1 / 0 }}"),
            ("{% import_yaml 'bad.yaml' as bad %}", "bad.yaml, line "),
            ("{% include '../etc/minion' %}", "outside the roots"),
            ("{{ [absent] }}", "'absent' is undefined"),
            ("{% break %}", "outside a loop"),
        ],
    );
}

#[test]
fn runaway_templates_meet_a_limit() {
    let tree = Tree::new();
    tree.file("salt/again", "{% include 'again' %}").file("salt/heir", "{% extends 'heir' %}");
    tree.file("salt/round", "{% import 'round' as round %}");
    tree.file("salt/call", "{{ salt['slsutil.renderer']('salt://call', default_renderer='jinja') }}");
    tree.file("salt/deep", &format!("{{{{ {}1{} }}}}", "[".repeat(98), "]".repeat(98)));
    let nested = |open: &str, inner: &str, close: &str, depth| {
        [&open.repeat(depth), inner, &close.repeat(depth)].concat()
    };
    let in_tag = |expression: String| format!("{{{{ {expression} }}}}");
    let deep_calls = format!(
        "{{% macro m(n) %}}{{% include 'deep' %}}{}{{% endmacro %}}{{{{ m(0) }}}}",
        in_tag(nested("dict(a=", "m(n)", ")", 90))
    );
    let itself = "{% set d = {} %}{% do d.update(d=d, items=d.items()) %}";
    assert_refused(
        &tree,
        &[
            ("{% include 'again' %}", "recursion is too deep"),
            ("{% include 'heir' %}", "recursion is too deep"),
            ("{% include 'round' %}", "recursion is too deep"),
            ("{% include 'call' %}", "recursion is too deep"),
            ("{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", "recursion is too deep"),
            ("{% block a %}{{ self.a() }}{% endblock %}", "recursion is too deep"),
            (&deep_calls, "recursion is too deep"),
            (&in_tag(nested("(", "1", ")", 50_000)), "nest deeper"),
            (&in_tag(nested("not ", "1", "", 50_000)), "nest deeper"),
            (&in_tag(nested("", "1", " if 1", 50_000)), "nest deeper"),
            (&nested("{% if 1 %}", "", "{% endif %}", 5_000), "nest deeper"),
            (&format!("{itself}{{{{ d }}}}"), "contains itself"),
            (&format!("{itself}{{{{ d | yaml }}}}"), "contains itself"),
            (&format!("{itself}{{{{ salt['test.arg'](d) }}}}"), "contains itself"),
            ("{{ 'a' * 10 ** 12 }}", "limit of 64 MiB"),
            ("{{ '%999999999999d' % 1 }}", "limit of 64 MiB"),
            ("{% set s = 'a' * 2 ** 24 %}{% for i in range(9) %}{{ s }}{% endfor %}", "limit of 64 MiB"),
            ("{{ (['a' * 2 ** 24] * 1000) | json }}", "limit of 256 MiB"),
            ("{{ [0] * 10 ** 12 }}", "limit of 2000000 items"),
            ("{% set l = [0] %}{% for i in l %}{% do l.extend(l) %}{% endfor %}", "limit of 2000000 items"),
            ("{{ range(10 ** 12) }}", "limit of 100000 items"),
            ("{{ 9 ** 9 ** 9 }}", "128 bits"),
            ("{{ {} | json_query('(' * 9999) }}", "limit of 150 steps"),
        ],
    );
}

#[test]
fn long_and_deep_work_within_the_limits_is_done() {
    assert_rendered(
        &Tree::new(),
        &[
            (&format!("{{{{ 0{} }}}}", " + 1 | abs".repeat(20_000)), "20000"),
            (&format!("{{% if 0 %}}{}{{% else %}}last{{% endif %}}", "{% elif 0 %}".repeat(20_000)), "last"),
            (
                "{% set ns = namespace(l=[]) %}{% for i in range(100000) %}{% set ns.l = [{'k': ns.l}] %}{% endfor %}freed",
                "freed",
            ),
            (
                "{% macro m(n) %}{% for i in [1] %}{% if n %}{{ m(n - 1) | trim }}{% else %}bottom{% endif %}{% endfor %}{% endmacro %}{{ m(190) }}",
                "bottom",
            ),
        ],
    );
}

#[test]
fn where_salt_prints_python_internals_we_print_the_data() {
    let tree = Tree::new();
    tree.file("pillar/top.sls", "base: {'*': [data]}").file("pillar/data.sls", "app: {z: 1}");
    tree.file("salt/lib/a.jinja", "{% include './b.jinja' %}").file("salt/lib/b.jinja", "beside\n");
    assert_rendered(
        &tree,
        &[
            (
                "{{ 'app: ' ~ pillar.app }} {{ [1 | json] }} {{ [1] | map('string') }}",
                "app: {'z': 1} ['1'] ['1']",
            ),
            ("{{ (3, 1) | union((2, 1)) }}", "[3, 1, 2]"),
            ("{{ ifelse(false, 1, 'node*', 2, 3) }} {{ ifelse('other', 1, 2) }}", "2 2"),
            ("{% include 'lib/a.jinja' %}", "beside"),
        ],
    );
}

#[test]
fn a_template_that_changes_during_the_run_is_read_again() {
    let tree = Tree::with_main(
        "{% for name in ['before', 'change', 'after'] %}
{{ name }}:
  file.managed:
{% if name == 'change' %}
    - name: '@ROOT@/salt/word'
    - contents: new
{% else %}
    - name: '@ROOT@/work/{{ name }}'
    - source: salt://page
    - template: jinja
{% endif %}
{% endfor %}",
    );
    tree.file("salt/word", "old\n").file("salt/page", "{% include 'word' %}").apply(&[]).exits(0);
    assert_eq!([tree.read("work/before"), tree.read("work/after")], ["old", "new"]);
}

#[test]
fn sls_files_and_other_templates_have_their_own_options() {
    let tree = Tree::with_main(
        "page:\n  file.managed:\n    - name: '@ROOT@/work/<< 1 + 1 >>'\n    - source: salt://page\n    - template: jinja\n",
    );
    tree.config("jinja_sls_env: {variable_start_string: '<<', variable_end_string: '>>'}");
    tree.config("jinja_env: {lstrip_blocks: true}\njinja_trim_blocks: true\nallow_undefined: true");
    tree.file("salt/page", "  {% if true %}\n<< {{ 1 }}{{ absent }} >>\n  {% endif %}\nend\n")
        .apply(&[])
        .exits(0);
    assert_eq!(tree.read("work/2"), "<< 1 >>\nend\n");
}

#[test]
fn the_renderer_option_is_the_default_and_unknown_renderers_are_refused() {
    let tree = Tree::with_main(r#"{"a": {"test.nop": [{"value": "{{ 1 }}"}]}}"#);
    let shown = tree.config("renderer: json").call(&["state.show_sls", "main"]).exits(0).value();
    assert_eq!(shown["a"]["test"][0], json!({"value": "{{ 1 }}"}));
    let refused =
        tree.file("salt/main.sls", "#!mako|yaml\na: test.nop\n").apply(&[]).says("the renderer 'mako'");
    assert_ne!(refused.status, Some(0));
}

#[test]
fn crlf_renders_as_lf() {
    let tree = Tree::with_main("\u{feff}#!jinja|yaml\r\n{% set s = 'a\r\nb' -%}\r\ns: {{ s | json }}\r\n");
    assert_eq!(data(&tree), json!({"s": "a\nb"}));
}

#[test]
fn no_jumble_of_tokens_crashes_the_worker() {
    const VALUES: &str = "0 -1 2 2**126 -2**126*2 1.5 1e308 none true absent '' 'é%s{}' 'a.b\\n' '::1/3' [] [1,'a'] \
        [[2],[1]] (1,) {} {'a':{'b':[1]}} {'a':1}.items() range(3) ([1]|select) 'é'.encode() salt namespace()";
    const FILTERS: &str = "abs attr avg batch center combinations compress date_format dictsort difference \
        filesizeformat first flatten float format from_entries groupby human_to_bytes indent int ip_host items \
        join json json_query last mac_str_to_bytes map max method_call mysql_to_dict network_size path_join \
        permutations pprint product random_shuffle random_sample regex_replace replace round select \
        set_dict_key_value slice sort striptags sum title to_snake_case tojson traverse truncate unique urlencode \
        urlize wordwrap xml xmlattr yaml zip_longest";
    const METHODS: &str = "center count expandtabs find format get index insert join partition pop replace \
        rsplit sort split startswith translate update zfill";
    const MARKS: &str = "{{ }} {% %} {# #} {%- -%} ( ) [ ] { } , : . | ' \\ = é 0x 1e if else for in raw endraw \
        set macro endmacro endfor endif is not a loop \n";
    let mut random = fastrand::Rng::with_seed(7);
    let mut pick = |words: &'static str| random.choice(words.split(' ').collect::<Vec<_>>()).unwrap();
    let mut templates = Vec::new();
    for round in 0..1500 {
        let (value, arguments) =
            (pick(VALUES), Vec::from_iter((0..round % 3).map(|_| pick(VALUES))).join(", "));
        templates.push(match round % 5 {
            0 => (0..12).map(|_| [pick(MARKS), pick(" ")].join(" ")).collect(),
            1 => format!("{{{{ ({value}) {} ({}) }}}}", pick("+ - * / // % ** < in =="), pick(VALUES)),
            2 => format!("{{{{ ({value}).{}({arguments}) }}}}", pick(METHODS)),
            _ => format!("{{{{ ({value}) | {}({arguments}) }}}}", pick(FILTERS)),
        });
    }
    for (template, outcome) in templates.iter().zip(render_all(&Tree::new(), &templates)) {
        assert!(
            outcome.as_ref().err().is_none_or(|said| said.contains(", line ")),
            "{template}: {outcome:?}"
        );
    }
}

#[cfg(unix)]
#[test]
fn gpg_decrypts_values_with_the_configured_keys() {
    use std::process::Command;

    let tree = Tree::new();
    tree.file("keys/gpg.conf", "quiet\n").file("secret", "hunter2\n").config("gpg_keydir: '@ROOT@/keys'");
    let run = |program: &str, args: &str| {
        let mut command = Command::new(program);
        command
            .arg("--homedir")
            .arg(tree.path("keys"))
            .args(args.split(' '))
            .current_dir(tree.root())
            .output()
    };
    let Ok(made) =
        run("gpg", "--batch --passphrase= --quick-generate-key test@example.invalid future-default")
    else {
        crate::fixture::skip("there is no gpg");
    };
    assert!(made.status.success(), "{made:?}");
    let message =
        run("gpg", "--batch --armor --recipient test@example.invalid --output - --encrypt secret").unwrap();
    let message = json!(String::from_utf8(message.stdout).unwrap());
    tree.file("salt/main.sls", &format!("#!yaml|gpg\nlist: [{message}, plain]\n"));
    let decrypted = tree.call(&["slsutil.renderer", "salt://main.sls"]);
    tree.file("salt/main.sls", "#!yaml|gpg\na: -----BEGIN PGP MESSAGE-----junk-----END PGP MESSAGE-----\n");
    let refused = tree.call(&["slsutil.renderer", "salt://main.sls"]);
    tree.file("pillar/top.sls", "base: {'*': [p]}")
        .file("pillar/p.sls", &format!("db: {{password: {message}}}"));
    let pillar = tree.config("decrypt_pillar: ['db:password']").call(&["pillar.raw"]);
    run("gpgconf", "--kill gpg-agent").unwrap();
    assert_eq!(pillar.exits(0).value(), json!({"db": {"password": "hunter2"}}));
    assert_eq!(decrypted.exits(0).value(), json!({"list": ["hunter2", "plain"]}));
    assert_ne!(refused.says("cannot decrypt").status, Some(0));
}

#[test]
fn each_turn_of_a_loop_starts_without_the_variables_of_the_last() {
    let plain = "{% for n in [1, 2] %}{{ seen is defined }}{% set seen = n %}{% endfor %}";
    let with_macro =
        plain.replace("{% endfor %}", "{% macro m() %}{{ seen }}{% endmacro %}{{ m() }}{% endfor %}");
    assert_rendered(&Tree::new(), &[(plain, "FalseFalse"), (&with_macro, "False1False2")]);
}

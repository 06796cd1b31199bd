//! A render's limits of memory and time.

use crate::fixture::Tree;

const HOARD: &str =
    "{% set all = [] %}\n{% for i in range(999) %}{% do all.append('x' * 99999 ~ i) %}{% endfor %}";
const MEMORY: &str = "more memory than the limit of 8 MiB (render_max_memory)";
const TIME: &str = "more time than the limit of 0.1 s (render_timeout)";

fn endless(body: &str) -> String {
    let turn = "{% for i in many %}";
    format!("{{% set many = range(9999) %}}\n{}{body}{}", turn.repeat(3), "{% endfor %}".repeat(3))
}

fn limited(config: &str) -> Tree {
    let tree = Tree::new();
    tree.config(config);
    tree
}

#[test]
fn whatever_fills_the_memory_is_refused_at_its_line() {
    let tree = limited("render_max_memory: 8M");
    for greedy in [
        "{% set all = [] %}{% for i in range(999) %}{% do all.append([i] * 9999) %}{% endfor %}",
        "{% set ns = namespace(s='x') %}{% for i in range(25) %}{% set ns.s = ns.s ~ ns.s %}{% endfor %}",
        "{% set all = (['x' * 99999] * 999) | map('upper') %}",
        "{% set all = (['X' * 99999] * 999) | sort %}",
        "{% set all = [1] | zip(*[range(9999)] * 999) %}",
        "{% set all = ('x' * 999999) | regex_replace('x', '') %}",
        "{% set all = [] %}{% for i in range(999) %}{% do all.append(salt['test.echo']('x' * 99999)) %}{% endfor %}",
    ] {
        tree.file("salt/main.sls", &format!("a: test.nop\n{greedy}\n"));
        tree.apply(&[]).exits(1).says("main.sls, line 2: ").says(MEMORY);
    }
}

#[test]
fn the_data_that_the_text_becomes_counts() {
    let tree = limited("render_max_memory: 8M");
    let list = "[{{ '1,' * 999999 }}1]";
    for greedy in [format!("a: {list}"), format!("a: &b {list}"), format!("#!jinja|json\n{list}")] {
        tree.file("salt/main.sls", &greedy).apply(&[]).exits(1).says("main.sls").says(MEMORY);
    }
}

#[test]
fn memory_that_is_given_back_does_not_count() {
    let tree = limited("render_max_memory: 8M");
    let sls = "{% for i in range(999) %}{% set text = 'x' * 99999 ~ i %}{% endfor %}a: test.nop";
    tree.file("salt/main.sls", sls).apply(&[]).exits(0);
}

#[test]
fn pillar_top_and_file_templates_have_the_limits() {
    for (template, limit) in [(HOARD, MEMORY), (&endless(""), TIME)] {
        let tree = limited("render_max_memory: 8M\nrender_timeout: 0.1");
        let sls = "a:\n  file.managed: [name: '@ROOT@/work/a', source: 'salt://a.j2', template: jinja]\n\
                   b:\n  file.managed: [name: '@ROOT@/work/b', contents: fine, template: jinja]";
        let run = tree.file("salt/main.sls", sls).file("salt/a.j2", template).apply(&[]);
        assert_eq!(run.says("a.j2, line 2: ").says(limit).state("b")["result"], true);

        tree.file("salt/top.sls", template).saltern(&["apply"]).says("top.sls, line 2: ").says(limit);
        tree.file("pillar/top.sls", "base: {'*': [data]}").file("pillar/data.sls", template);
        tree.apply(&[]).says("data.sls, line 2: ").says(limit);
    }
}

#[test]
fn whatever_never_ends_is_refused() {
    let tree = limited("render_timeout: 0.1");
    let doubled = "{% set ns = namespace(a=[], b=[]) %}{% for i in range(99) %}\
                   {% set ns.a = [ns.a, ns.a] %}{% set ns.b = [ns.b, ns.b] %}{% endfor %}\n";
    for template in [
        &endless("{% do salt['pillar.get']('a') %}"),
        "\n{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(99) }}",
        &format!("{doubled}{{{{ ns.a == ns.b }}}}"),
    ] {
        tree.file("salt/main.sls", template).apply(&[]).exits(1).says("main.sls, line 2: ").says(TIME);
    }
}

#[cfg(unix)]
#[test]
fn waiting_for_a_function_is_free() {
    let sls = "{% for i in range(3) %}{% do salt['cmd.run']('sleep 0.2') %}\
               {% for j in range(200) %}{% endfor %}{% endfor %}a: test.nop";
    limited("render_timeout: 0.1").file("salt/main.sls", sls).apply(&[]).exits(0);
}

/// Searching a list for each item would take minutes.
#[test]
fn filters_on_sets_take_linear_time() {
    let sls = "{% set a = range(20000) | batch(1) | list %}{% set b = range(10000, 40000) | batch(1) | list %}\
               {% set all = [a | difference(b), a | intersect(b), a | union(b), a | symmetric_difference(b)] %}\
               sizes: {{ all | map('length') | list }}\n\
               kinds: {{ [1, 1.0, true, 0.5, {'a': 1, 'b': [2]}, {'b': [2.0], 'a': 1}, [1], (1,)] | unique | length }}";
    let tree = limited("render_timeout: 10");
    let data =
        tree.file("salt/main.sls", sls).call(&["slsutil.renderer", "salt://main.sls"]).exits(0).value();
    assert_eq!(data, serde_json::json!({"sizes": [10000, 10000, 40000, 30000], "kinds": 5}));
}

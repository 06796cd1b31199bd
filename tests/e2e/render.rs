//! `saltern render`.

use serde_json::json;

use crate::fixture::Tree;

#[test]
fn an_sls_is_shown_even_if_its_yaml_is_broken() {
    let tree = Tree::with_main("{{ sls }}-{{ pillar.n }}: test.nop\n");
    let shown = tree.saltern(&["render", "main", "pillar={n: 1}"]).exits(0);
    assert_eq!((&*shown.stdout, &*shown.stderr), ("main-1: test.nop\n", ""));
    let by_url = tree.saltern(&["render", "salt://main.sls", "pillar={n: 2}"]).exits(0);
    assert_eq!(by_url.stdout, "main-2: test.nop\n");

    let broken = tree.saltern(&["render", "main", "pillar={n: 'a: b: c'}"]).exits(1);
    assert_eq!(broken.says("main.sls (as rendered):1: error").stdout, "main-a: b: c: test.nop\n");
    assert_eq!(tree.saltern(&["render", "main"]).exits(1).says("main.sls:1: error").stdout, "");
    tree.saltern(&["render", "mian"]).exits(1).says("did you mean 'main'");
}

#[test]
fn an_environment_can_be_chosen() {
    let tree = Tree::new();
    tree.config("file_roots: {base: ['@ROOT@/salt'], dev: ['@ROOT@/work']}")
        .file("work/a.sls", "# {{ saltenv }}");
    assert_eq!(tree.saltern(&["render", "a", "saltenv=dev"]).exits(0).stdout, "# dev");
    let found = tree.call(&["state.render", "a", "saltenv=dev"]).exits(0).value();
    assert_eq!(found, json!({"text": "# dev", "error": null, "state": null}));
}

#[test]
fn a_template_gets_the_context_of_its_state() {
    let tree = Tree::with_main(
        "gather: {file.accumulated: [filename: '@ROOT@/work/a', text: x, require_in: [file: a]]}
{% for id in 'ab' %}
{{ id }}:
  file.managed:
    - name: '@ROOT@/work/{{ id }}'
    - source: [salt://none, salt://app.j2]
    - template: jinja
    - defaults: {port: 80, who: nobody}
    - context: {who: {{ id }}}
{% endfor %}",
    );
    tree.file("salt/app.j2", "{{ who }}:{{ port }} {{ accumulator | default('') }}\n");
    let render = |words: &[&str]| tree.saltern(&[&["render", "salt://app.j2"], words].concat()).exits(0);
    assert_eq!(render(&[]).says("ID 'a' in SLS 'main'").stdout, "a:80 {'gather': ['x']}\n");
    assert_eq!(render(&["main", "id=b", "context={port: 1}"]).stdout, "b:1 \n");
    tree.saltern(&["render", "salt://app.j2", "id=c"]).exits(1).says("no state with the ID 'c'");
    assert!(!tree.path("work/a").exists());

    tree.file("salt/loose.j2", "{{ who }} {{ grains.id }}");
    tree.saltern(&["render", "salt://loose.j2"]).exits(1).says("loose.j2:1: error: 'who' is undefined");
    assert_eq!(tree.saltern(&["render", "salt://loose.j2", "context={who: me}"]).exits(0).stdout, "me node1");
}

#[test]
fn a_formula_is_searched_for_the_state_of_its_template() {
    let tree = Tree::new();
    tree.file("salt/web/map.jinja", "{% set url = 'salt://web/files/site' %}")
        .file("salt/web/files/site", "{{ n }}");
    tree.file(
        "salt/web/init.sls",
        "{% from 'web/map.jinja' import url %}
'@ROOT@/work/a': {file.managed: [source: '{{ url }}', template: jinja, context: {n: 7}]}",
    );
    assert_eq!(tree.saltern(&["render", "salt://web/files/site"]).exits(0).stdout, "7");
}

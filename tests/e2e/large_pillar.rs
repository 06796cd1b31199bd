//! A pillar that workers read piece by piece.

use crate::fixture::Tree;

fn with_users(main: &str) -> Tree {
    let tree = Tree::with_main(main);
    let users = "users:\n{% for i in range(300) %}\n  u{{ i }}: {uid: {{ i }}, groups: [a, b]}\n{% endfor %}\n  80: web
mark: {{ 'new' if salt['file.file_exists']('@ROOT@/work/mark') else 'old' }}";
    tree.file("pillar/top.sls", "base: {'*': [users]}").file("pillar/users.sls", users);
    tree
}

const TEMPLATED: &str = "@ROOT@/work/out: {file.managed: [source: 'salt://out.j2', template: jinja]}";

#[test]
fn every_way_to_read_it_gives_the_same_in_another_worker() {
    let tree = with_users(TEMPLATED);
    tree.file(
        "salt/out.j2",
        "{{ pillar.users.u1.uid }} {{ pillar['users'][80] }} {{ 'u7' in pillar.users }} {{ 'x' in pillar.users }}
{{ pillar.users | length }} {{ pillar.users.get('x', 'none') }} {{ pillar.users.x is defined }}
{{ salt['pillar.get']('users:u2:groups:-1') }} {{ salt['pillar.get']('users:80') }} {{ salt['pillar.get']('users:x:y', 5) }}
{{ salt['pillar.get']('users', {}).u3 }} {{ salt['config.get']('users:u4:uid') }} {{ salt['pillar.item']('users:u5:uid') }}
{% do pillar.users.u6.update(uid=0) %}{{ pillar.users.values() | selectattr('uid', 'defined') | sum('uid') }}
{{ salt['pillar.get']('users', {'x': 1}, merge=True) | length }} {{ salt['pillar.keys']('users')[-1] }} {{ pillar.users.u6.uid }}",
    );
    for flags in [&[][..], &["--isolate"]] {
        tree.file("work/out", "").apply(flags).exits(0);
        assert_eq!(
            Vec::from_iter(tree.read("work/out").lines()),
            [
                "1 web True False",
                "301 none False",
                "b web 5",
                "{'uid': 3, 'groups': ['a', 'b']} 4 {'users:u5:uid': 5}",
                "44844",
                "302 80 0"
            ]
        );
    }
}

#[cfg(unix)]
#[test]
fn an_override_of_pillar_get_is_asked_even_for_a_large_mapping() {
    let tree = with_users(TEMPLATED);
    tree.file("salt/_modules/pillar.py", "def get(key):\n    return 'mine'");
    tree.file("salt/out.j2", "{{ salt['pillar.get']('users') }}").apply(&["--isolate"]).exits(0);
    assert_eq!(tree.read("work/out"), "mine");
}

#[test]
fn a_reloaded_pillar_reaches_every_worker() {
    let tree = with_users(
        "@ROOT@/work/before: {file.managed: [contents_pillar: mark, parallel: True]}
@ROOT@/work/mark: {file.touch: [reload_pillar: True, require: ['@ROOT@/work/before']]}
{% for i in range(4) %}
@ROOT@/work/after{{ i }}: {file.managed: [contents_pillar: mark, parallel: {{ i > 0 }}]}
{% endfor %}",
    );
    tree.apply(&[]).exits(0);
    let read = |name: &str| tree.read(&format!("work/{name}")).trim().to_owned();
    assert_eq!(
        ["before", "after0", "after1", "after2", "after3"].map(read),
        ["old", "new", "new", "new", "new"]
    );
}

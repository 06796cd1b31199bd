//! Where the states that remove, show and merge files do more than Salt's, or less harm.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::names_in;
use crate::fixture::Tree;

fn age(tree: &Tree, path: &str) {
    let time = SystemTime::now() - Duration::from_secs(40 * 86_400);
    File::options().write(true).open(tree.path(path)).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_dry_run_shows_a_new_file_unless_it_is_secret_binary_or_large() {
    let tree = Tree::with_main(
        "{% for id, arguments in {
          'shown': 'source: \"salt://template\", template: jinja',
          'hidden': 'contents: hush, show_changes: false',
          'unlogged': 'contents: hush, no_log: true',
          'binary': 'source: \"salt://binary\"',
          'large': 'source: \"salt://large\"',
        }.items() %}
{{ id }}:
  file.managed: [name: '@ROOT@/work/{{ id }}', {{ arguments }}]
{% endfor %}
folder:
  file.recurse: [name: '@ROOT@/work/folder', source: 'salt://folder']",
    );
    tree.file("salt/template", "{{ 6 * 7 }}\n");
    tree.file("salt/binary", "hush\0\0\0").file("salt/large", &"hush\n".repeat(20_000));
    let run = tree.file("salt/folder/inner", "inside\n").apply(&["test=True"]);
    let comment = |id| run.state(id)["comment"].as_str().unwrap().to_owned();
    assert!(comment("shown").ends_with("\n--- \n+++ \n@@ -0,0 +1 @@\n+42"), "{}", comment("shown"));
    assert_eq!(run.state("shown")["changes"], json!({"newfile": tree.expand("@ROOT@/work/shown")}));
    assert!(comment("binary").ends_with("is binary") && comment("large").ends_with("too large to show"));
    assert!(comment("folder").contains("+inside"));
    assert!(!run.stdout.contains("hush") && names_in(&tree, "work").is_empty(), "{}", run.stdout);
}

#[test]
fn tidying_goes_only_by_the_limits_that_are_given_and_spares_what_is_excluded() {
    let tree = Tree::with_main(
        "@ROOT@/work/aged:
  file.tidied: [age: 30, time_comparison: mtime]
@ROOT@/work/sized:
  file.tidied: [size: 5]
@ROOT@/work/nested:
  file.tidied: [rmdirs: true, exclude: [keep]]
@ROOT@/work/typo:
  file.tidied: [size: 10 megs]",
    );
    for path in ["aged/old", "aged/new", "sized/small", "nested/a/keep", "nested/b/other", "typo/file"] {
        tree.file(&format!("work/{path}"), "x");
    }
    age(&tree, "work/aged/old");
    tree.file("work/sized/large", "12345").apply(&[]).says("is not a size");
    let left =
        ["aged", "sized", "nested", "nested/a", "typo"].map(|it| names_in(&tree, &format!("work/{it}")));
    assert_eq!(left, [["new"], ["small"], ["a"], ["keep"], ["file"]]);
}

#[test]
fn a_second_run_finds_nothing_to_prune_or_merge_and_nothing_is_lost() {
    let tree = Tree::with_main(
        "pruned:
  file.pruned: [name: '@ROOT@/work', ignore_errors: true]
ini:
  file.serialize: [name: '@ROOT@/work/ini', serializer: configparser, merge_if_exists: true, dataset: {a: {port: 80}}]
toml:
  file.serialize: [name: '@ROOT@/work/toml', serializer: toml, merge_if_exists: true, dataset: {b: [{c: {}}]}]
conf:
  file.managed: [name: '@ROOT@/work/conf', contents: a, ignore_ordering: true]
restart:
  test.succeed_with_changes: [onchanges: [conf]]",
    );
    fs::create_dir(tree.path("work/empty")).unwrap();
    tree.file("work/ini", "\u{feff}[a]\r\nlimit = 5%% or 6%\r\n").file("work/toml", "day = 2024-01-02\n");
    for is_first in [true, false] {
        let run = tree.apply(&[]).exits(0);
        for id in ["pruned", "ini", "toml", "restart"] {
            assert_eq!(run.state(id)["changes"] != json!({}), is_first, "{id}");
        }
    }
    assert_eq!(tree.read("work/ini"), "[a]\nlimit = 5%% or 6%\nport = 80\n\n\n");
    assert_eq!(tree.read("work/toml"), "day = 2024-01-02\n[[b]]\n\n[b.c]\n\n");
    tree.file("work/toml", "a = 1\nb = \n").file("work/ini", "[a]\n\nstray\n");
    tree.apply(&[]).says("toml, line 2: bad TOML").says("ini, line 3: expected a key");
}

#[test]
fn text_is_appended_unless_it_is_there_as_it_is_or_as_a_pattern() {
    let tree = Tree::with_main(
        "@ROOT@/work/file:
  file.append: [ignore_whitespace: false, text: ['a  b', 'a b', 'one.two', 'one.three', '^x+$', '^y+$']]",
    );
    tree.file("work/file", "a b\none-two\nxx\n").apply(&[]).says("Appended 3 lines");
    assert_eq!(tree.read("work/file"), "a b\none-two\nxx\na  b\none.three\n^y+$\n");

    let lines = |step| (0..300).step_by(step).map(|number| format!("host {number};")).collect::<Vec<_>>();
    let state =
        json!({"@ROOT@/work/file": {"file.append": [{"ignore_whitespace": false}, {"text": lines(1)}]}});
    tree.file("salt/main.sls", &state.to_string()).file("work/file", &lines(3).concat());
    tree.apply(&[]).says("Appended 200 lines");
    assert_eq!(tree.read("work/file").matches(';').count(), 300);
}

#[cfg(target_os = "linux")]
#[test]
fn attributes_are_set_and_outlast_new_contents() {
    let tree = Tree::with_main(
        "it:\n  file.managed: [name: '@ROOT@/work/file', contents: {{ pillar.text }}, attrs: d]",
    );
    tree.file("work/file", "old\n");
    let added = tree.call(&["file.chattr", "@ROOT@/work/file", "operator=add", "attributes=A"]);
    if added.status != Some(0) || added.value() != true {
        crate::fixture::skip("needs chattr, and a file system with attributes");
    }
    let letters = || {
        let listed = tree.call(&["file.lsattr", "@ROOT@/work/file"]).value();
        listed[tree.expand("@ROOT@/work/file")].to_string().replace(|it| !"Ad".contains(it), "")
    };
    let changes = |args: &[&str]| tree.apply(args).state("it")["changes"].take();
    assert_eq!((changes(&["pillar={text: old}", "test=True"]), &*letters()), (json!({"attrs": "d"}), "A"));
    assert_eq!((&changes(&["pillar={text: old}"])["attrs"]["new"], &*letters()), (&json!("d"), "d"));
    assert_eq!(changes(&["pillar={text: old}"]), json!({}));
    assert!(changes(&["pillar={text: new}"])["diff"].is_string() && letters() == "d");
}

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
remote:\n  salt.state:\n    - tgt: '*'\n    - ssh: True",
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

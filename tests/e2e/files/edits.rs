//! An edit changes only what it is asked to.

use std::fs;

use crate::fixture::Tree;

const EDITS: &str = "\
{% set name = '@ROOT@/work/file' %}
replaced:
  file.replace: [name: '{{ name }}', pattern: '^a=.*$', repl: a=2]
appended:
  file.append: [name: '{{ name }}', text: last]
prepended:
  file.prepend: [name: '{{ name }}', text: first]
set:
  file.keyvalue: [name: '{{ name }}', key: b, value: 3]
inserted:
  file.line: [name: '{{ name }}', mode: ensure, after: ^b=, content: c=4]
commented:
  file.comment: [name: '{{ name }}', regex: ^d$]
block:
  file.blockreplace: [name: '{{ name }}', marker_start: <, marker_end: '>', content: in, append_if_not_found: true]
";

fn survives(encode: fn(&str) -> Vec<u8>) {
    let tree = Tree::with_main(EDITS);
    fs::write(tree.path("work/file"), encode("a=1\ncafé\nb=1\nd\n")).unwrap();
    for _ in 0..2 {
        tree.apply(&[]).exits(0);
        assert_eq!(
            fs::read(tree.path("work/file")).unwrap(),
            encode("first\na=2\ncafé\nb=3\nc=4\n#d\nlast\n<\nin\n>\n")
        );
    }
}

#[test]
fn crlf_and_a_byte_order_mark_survive() {
    survives(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into());
}

#[test]
fn bytes_that_are_not_utf8_survive() {
    survives(|text| text.chars().map(|letter| letter as u8).collect());
}

#[test]
fn utf16_survives() {
    survives(|text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect());
}

#[test]
fn a_pattern_that_names_carriage_returns_can_remove_them() {
    let tree = Tree::new();
    tree.file("work/file", "a\r\nb\r\n").call(&["file.replace", "@ROOT@/work/file", r"\r$", "''"]).exits(0);
    assert_eq!(tree.read("work/file"), "a\nb\n");
}

#[test]
fn parallel_edits_of_one_file_all_arrive() {
    let tree = Tree::with_main(
        "{% for n in range(12) %}
line{{ n }}:
  file.append: [name: '@ROOT@/work/file', text: 'line {{ n }}', parallel: true]
option{{ n }}:
  ini.options_present: [name: '@ROOT@/work/ini', sections: {main: {key{{ n }}: 1} }, parallel: true]
{% endfor %}",
    );
    tree.apply(&[]).exits(0);
    assert_eq!((tree.read("work/file").lines().count(), tree.read("work/ini").lines().count()), (12, 13));
}

#[test]
fn an_ini_option_that_repeats_is_left_so() {
    let tree = Tree::new();
    tree.file("work/ini", "[php]\nextension = a\nextension = b\n");
    tree.call(&["ini.set_option", "@ROOT@/work/ini", "{php: {limit: 1}}"]).exits(0);
    assert_eq!(tree.read("work/ini"), "[php]\nextension = a\nextension = b\nlimit = 1\n");
}

#[test]
fn a_forced_copy_or_move_onto_itself_destroys_nothing() {
    let tree = Tree::with_main(
        "copy:\n  file.copy: [name: '@ROOT@/work/a', source: '@ROOT@/work/a/file', force: true]\n\
         move:\n  file.rename: [name: '@ROOT@/work/a', source: '@ROOT@/work/a', force: true]\n",
    );
    let run = tree.file("work/a/file", "kept").apply(&[]);
    assert_eq!(["copy", "move"].map(|id| run.state(id)["result"].as_bool()), [Some(false); 2]);
    assert_eq!(tree.read("work/a/file"), "kept");
}

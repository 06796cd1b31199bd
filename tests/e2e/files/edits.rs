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
fn utf16_is_edited_where_salt_does_and_named_elsewhere() {
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    let tree = Tree::with_main(
        "@ROOT@/work/file:
  file.replace: [pattern: é$, repl: e, encoding: utf-16]
  ini.options_present: [sections: {b: 2}, encoding: utf-16]
block:
  file.blockreplace: [name: '@ROOT@/work/file', marker_start: <, marker_end: '>', content: in, append_if_not_found: true]",
    );
    fs::write(tree.path("work/file"), wide("\u{feff}a = café\r\n")).unwrap();
    tree.apply(&[]).exits(0);
    tree.config("hosts.file: '@ROOT@/work/file'");
    for call in [["file.append", "@ROOT@/work/file", "more"], ["hosts.add_host", "192.0.2.1", "db"]] {
        tree.call(&call).exits(1).says("byte order mark of UTF-16");
    }
    assert_eq!(
        fs::read(tree.path("work/file")).unwrap(),
        wide("\u{feff}a = cafe\r\nb = 2\r\n<\r\nin\r\n>\r\n")
    );
}

/// Each call changes the line in the middle, in a file whose other lines are all odd in some way.
#[test]
fn every_module_leaves_other_lines_alone() {
    const FILE: &str = "@ROOT@/work/file";
    const CONFIG: &str = "config=@ROOT@/work/file";
    let around = |line: &str| {
        let before = b"\xef\xbb\xbf# caf\xe9\r\n#\n#\r\n#  caf\xc3\xa9\n";
        [&before[..], line.as_bytes(), b"#\n#\r\n# \xff last"].concat()
    };
    let cases: &[(&[&str], &str, &str)] = &[
        (&["file.replace", FILE, "^a$", "b"], "a\r\n", "b\r\n"),
        (&["file.comment", FILE, "^a$"], "a\r\n", "#a\r\n"),
        (&["file.line", FILE, "b", "match=^a", "mode=replace"], "a\n", "b\n"),
        (&["file.blockreplace", FILE, "(", ")", "b", "append_newline=True"], "(\r\n)\r\n", "(\r\nb\r\n)\r\n"),
        (&["state.single", "file.keyvalue", FILE, "key=a", "value=2"], "a=1\r\n", "a=2\r\n"),
        (&["ini.set_option", FILE, "{a: 2}"], "a = 1\r\n", "a = 2\r\n"),
        (&["hosts.add_host", "192.0.2.1", "b"], "192.0.2.1\t\ta\n", "192.0.2.1\t\ta b\n"),
        (&["hosts.rm_host", "192.0.2.1", "a"], "192.0.2.1 a\n", ""),
        (&["mount.rm_fstab", "/mnt", CONFIG], "/dev/a /mnt ext4\n", ""),
        (&["ssh.rm_known_host", "hostname=db", CONFIG], "db ssh-rsa AAAA\r\n", ""),
    ];
    let tree = Tree::new();
    tree.config("hosts.file: '@ROOT@/work/file'");
    for (call, old, new) in cases {
        fs::write(tree.path("work/file"), around(old)).unwrap();
        tree.call(call).exits(0);
        let found = fs::read(tree.path("work/file")).unwrap();
        assert_eq!(found.escape_ascii().to_string(), around(new).escape_ascii().to_string(), "{call:?}");
    }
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

/// Every module adds a word of its own, and knows the file by another name.
#[cfg(unix)]
#[test]
fn parallel_edits_by_different_modules_all_arrive() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let tree = Tree::with_main(
        "{% set work = '@ROOT@/work' %}
{% for n in range(8) %}
host{{ n }}:
  host.present: [ip: 192.0.2.{{ n }}, parallel: true]
line{{ n }}:
  file.append: [name: {{ work }}/link, text: '# line{{ n }}', parallel: true]
replaced{{ n }}:
  file.replace: [name: {{ work }}/etc/../etc/file, pattern: none, repl: '# replaced{{ n }}', append_if_not_found: true, parallel: true]
key{{ n }}:
  file.keyvalue: [name: {{ work }}/alias/file, key: key{{ n }}, value: 1, separator: ' ', append_if_not_found: true, parallel: true]
known{{ n }}:
  ssh_known_hosts.present: [config: {{ work }}/etc/file, key: AAAA, enc: ssh-rsa, hash_known_hosts: false, parallel: true]
mounted{{ n }}:
  module.run: [mount.set_fstab: [/mnt, mounted{{ n }}, ext4, config: {{ work }}/alias/../link], parallel: true]
{% if n == 4 %}
{{ work }}/link:
  file.managed: [mode: '0604', replace: false, parallel: true]
{% endif %}
{% endfor %}",
    );
    tree.file("work/etc/file", "").config("hosts.file: '@ROOT@/work/./alias//file'");
    symlink("etc", tree.path("work/alias")).unwrap();
    symlink("alias/file", tree.path("work/link")).unwrap();
    tree.apply(&["--workers", "6"]).exits(0);
    let text = tree.read("work/etc/file");
    for kind in ["host", "line", "replaced", "key", "known", "mounted"] {
        assert_eq!(
            text.split_whitespace().filter(|word| word.starts_with(kind)).count(),
            8,
            "{kind}: {text}"
        );
    }
    assert_eq!(fs::metadata(tree.path("work/link")).unwrap().permissions().mode() & 0o777, 0o604);
}

#[cfg(unix)]
#[test]
fn git_and_patch_take_turns_with_other_edits() {
    let tree = Tree::with_main(
        "init:\n  cmd.run: [name: git init, cwd: '@ROOT@/work']
{% for n in range(6) %}
set.key{{ n }}:
  git.config_set: [value: landed, repo: '@ROOT@/work', parallel: true]
config{{ n }}:
  file.append: [name: '@ROOT@/work/.git/config', text: '# landed {{ n }}', parallel: true]
text{{ n }}:
  file.append: [name: '@ROOT@/work/text', text: 'landed as {{ n }}', parallel: true]
{% if n == 2 %}
'@ROOT@/work':
  file.patch: [source: 'salt://patch', parallel: true]
{% endif %}
{% endfor %}",
    );
    tree.file("salt/patch", "--- text\n+++ text\n@@ -1,3 +1,3 @@\n 1\n-2\n+landed\n 3\n");
    tree.file("work/text", "1\n2\n3\n").apply(&["--workers", "6"]).exits(0);
    let landed = ["work/.git/config", "work/text"].map(|file| tree.read(file).matches("landed").count());
    assert_eq!(landed, [12, 7]);
}

#[test]
fn a_file_that_parallel_states_all_make_has_every_edit() {
    let tree = Tree::with_main(
        "{% for n in range(6) %}
{% set name = '@ROOT@/work/new%d/file' % n %}
first{{ n }}:
  file.append: [name: '{{ name }}', text: first, makedirs: true, parallel: true]
empty{{ n }}:
  file.managed: [name: '{{ name }}', makedirs: true, parallel: true]
second{{ n }}:
  file.append: [name: '{{ name }}', text: second, makedirs: true, parallel: true]
{% endfor %}",
    );
    tree.apply(&[]).exits(0);
    assert!((0..6).all(|n| tree.read(&format!("work/new{n}/file")).lines().count() == 2));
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

#[cfg(unix)]
#[test]
fn ssh_auth_manage_keeps_the_keys_of_its_source() {
    let key = |letters: &str| format!("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{letters} me\n");
    let user = "'{{ grains.username }}'";
    let tree = Tree::with_main(&format!(
        "it: {{ssh_auth.manage: [user: {user}, config: '@ROOT@/work/keys', source: 'salt://keys', ssh_keys: ['']]}}"
    ));
    tree.file("salt/keys", &key("GFh")).file("work/keys", &key("GJi"));
    tree.apply(&[]).exits(0);
    assert_eq!(tree.read("work/keys"), key("GFh"));
    assert_eq!(tree.apply(&[]).exits(0).state("it")["changes"], serde_json::json!({}));
}

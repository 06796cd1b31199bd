//! What a host gets from its controller: files, its own pillar and the mine.

use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use super::{Fleet, state};
use crate::background::{Background, assert_has, gate};

/// The files below a folder that have the text, but for the binary.
fn files_with(text: &str, folder: &Path) -> Vec<PathBuf> {
    let found = Command::new("grep").args(["-rlIF", text]).arg(folder).output().unwrap().stdout;
    String::from_utf8(found).unwrap().lines().map(PathBuf::from).collect()
}

#[test]
fn imports_folders_and_modules_come_as_they_are_now_and_unused_files_stay_away() {
    let fleet = Fleet::new(1);
    fleet.file(
        "salt/main.sls",
        "{% from 'lib/' ~ 'map.jinja' import port %}
@ROOT@/work/conf: {file.managed: [source: 'salt://web/conf', template: jinja, context: {port: {{ port }} }]}
@ROOT@/work/site: {file.recurse: [source: 'salt://site', keep_symlinks: True, file_mode: keep, clean: True]}",
    );
    fleet.file("salt/lib/map.jinja", "{% set port = 80 %}").file("salt/web/part", "part");
    fleet.file("salt/web/conf", "{{ port }} {% include 'web/part' %} {{ salt['own.word']() }}");
    fleet.file("salt/_modules/own.py", "def word(): return 'one'").file("salt/other/key", "never used");
    fleet.file("salt/site/run", "#!").file("salt/site/old/page", "old");
    std::fs::set_permissions(fleet.path("salt/site/run"), PermissionsExt::from_mode(0o750)).unwrap();
    symlink("run", fleet.path("salt/site/link")).unwrap();
    fleet.ssh(&["*", "state.apply", "main"]).exits(0);
    assert_eq!(fleet.read("work/conf").trim_end(), "80 part one");
    assert_eq!(fleet.path("work/site/run").metadata().unwrap().mode() & 0o777, 0o750);
    assert_eq!(fleet.path("work/site/link").read_link().unwrap(), Path::new("run"));
    assert_eq!(files_with("never used", &fleet.hosts[0].thin_dir), Vec::<PathBuf>::new());

    // A copy that was damaged counts for nothing, and a folder may become a file.
    let copy = files_with("set port", &fleet.hosts[0].thin_dir).remove(0);
    std::fs::write(copy, "{% set port = 66 %}").unwrap();
    std::fs::remove_dir_all(fleet.path("salt/site/old")).unwrap();
    std::fs::remove_dir_all(fleet.path("work/site/old")).unwrap();
    fleet.file("salt/site/old", "file").file("salt/web/part", "piece");
    fleet.file("salt/_modules/own.py", "def word(): return 'three'");
    fleet.ssh(&["*", "state.apply", "main"]).exits(0);
    assert_eq!(
        (fleet.read("work/conf").trim_end(), &*fleet.read("work/site/old")),
        ("80 piece three", "file")
    );

    std::fs::remove_file(fleet.path("salt/_modules/own.py")).unwrap();
    assert_ne!(fleet.ssh(&["*", "own.word"]).says("own.word").status, Some(0));
}

#[test]
fn a_file_larger_than_one_answer_arrives_whole() {
    let fleet = Fleet::new(1);
    let content: Vec<u8> = (0..(4 << 20) + 17).map(|place: u32| (place % 251) as u8).collect();
    std::fs::write(fleet.path("salt/large"), &content).unwrap();
    fleet.ssh(&["*", "cp.get_file", "salt://large", "@ROOT@/work/large"]).exits(0);
    assert!(std::fs::read(fleet.path("work/large")).unwrap() == content);
}

#[test]
fn a_host_gets_its_own_pillar_stores_none_and_can_read_no_other() {
    let fleet = Fleet::new(2);
    fleet.config("pillar_roots: {base: [@ROOT@/salt/pillar]}\nown_password: hunter2");
    fleet.file("salt/pillar/top.sls", "base: {'*': [{{ grains.id }}]}");
    fleet.file("salt/pillar/host1.sls", "token: first-token\nkernel: {{ grains.kernel }}");
    fleet.file("salt/pillar/host2.sls", "token: second-token");
    fleet.file(
        "salt/main.sls",
        "s: {test.nop: [name: n{{ pillar.token | length }}-{{ pillar.extra | length }}]}",
    );
    // An id is the roster's, whatever a host's grains say.
    fleet.ssh(&["host2", "grains.setval", "id", "host1"]).exits(0);
    let pillars =
        json!({"host1": {"token": "first-token", "kernel": "Linux"}, "host2": {"token": "second-token"}});
    assert_eq!(fleet.ssh(&["*", "pillar.raw"]).exits(0).json(), pillars);
    let run = fleet.ssh(&["*", "state.apply", "main", "pillar={extra: inline-token}"]).exits(0);
    assert_eq!(state(&run, "host2", "s")["name"], "n12-12");

    symlink("pillar/host2.sls", fleet.path("salt/link")).unwrap();
    for url in ["salt://pillar/host2.sls", "salt://link", "salt://../etc/master"] {
        assert_eq!(fleet.ssh(&["host1", "cp.get_file_str", url]).json()["host1"], false, "{url}");
    }
    assert_eq!(fleet.ssh(&["host1", "config.get", "own_password"]).json()["host1"], "");
    for host in &fleet.hosts {
        assert_eq!(files_with("-token", &host.thin_dir), Vec::<PathBuf>::new());
    }
}

#[test]
fn the_cause_of_a_broken_pillar_stays_on_the_controller_and_secrets_are_masked_on_the_host() {
    let fleet = Fleet::new(1);
    fleet.config("vault: {driver: env}").file("pillar/top.sls", "base: {'*': [all]}");
    fleet.file("pillar/all.sls", "key: {{ salt['sdb.get']('sdb://vault/BRINE') }}");
    fleet.file("salt/main.sls", "s: {cmd.run: [name: 'echo {{ pillar.key }} | tee @ROOT@/work/key']}");
    let run = crate::fixture::Run::from(
        fleet.ssh_command(&["*", "state.apply", "main"]).env("BRINE", "pickled").output().unwrap(),
    );
    assert_eq!(state(&run, "host1", "s")["changes"]["stdout"], "**********");
    assert_eq!(fleet.read("work/key"), "pickled\n");

    fleet.file("pillar/all.sls", "other: [pickled: {{ 1 + }}");
    let run = fleet.ssh(&["*", "state.apply", "main"]).exits(20);
    assert_has(&run.json()["host1"][1], "all.sls");
    assert_eq!(files_with("pickled", &fleet.hosts[0].thin_dir), Vec::<PathBuf>::new());
}

#[test]
fn a_host_has_the_sources_of_its_states_before_the_first_one_runs() {
    let fleet = Fleet::new(1);
    fleet.file(
        "salt/main.sls",
        &format!(
            "held: {{cmd.run: [name: '{}']}}
@ROOT@/work/conf: {{file.managed: [source: 'salt://web/conf', template: jinja]}}",
            gate("held")
        ),
    );
    fleet.file("salt/web/conf", "{% include './part' %}").file("salt/web/part", "{% include 'last' %}");
    fleet.file("salt/last", "whole");
    let run = Background::start(fleet.ssh_command(&["*", "state.apply", "main"]));
    fleet.wait_at_gate("held");
    run.kill();
    fleet.open_gates();
    fleet.saltern(&["jobs", "watch", "last"]).exits(0);
    assert_eq!(fleet.read("work/conf").trim_end(), "whole");
}

#[test]
fn the_mine_is_gathered_once_on_the_logins_that_there_are() {
    let mut fleet = Fleet::new(3);
    let count = "echo x >> @ROOT@/work/count; echo";
    fleet.config(&format!("mine_functions: {{word: [mine_function: cmd.shell, '{count} usual']}}"));
    fleet.set(0, json!({"mine_functions": {"word": {"mine_function": "test.echo", "text": "roster"}}}));
    fleet.file("pillar/top.sls", "base: {host2: [own]}");
    fleet.file(
        "pillar/own.sls",
        "mine_functions:
  word: [mine_function: test.echo, pillar]
  private: {mine_function: test.echo, text: hush, allow_tgt: host1}",
    );
    fleet.file("salt/main.sls", "s:
  test.configurable_test_state:
    - comment: {{ salt['mine.get']('*', 'word').values() | join(' ') }} {{ salt['mine.get']('*', 'private') | length }} {{ salt['mine.get']('*', 'cmd.run') | length }}");
    let run = fleet.ssh(&["*", "state.apply", "main"]).exits(0);
    assert_eq!(state(&run, "host1", "s")["comment"], "roster pillar usual 1 0");
    assert_eq!(state(&run, "host3", "s")["comment"], "roster pillar usual 0 0");
    assert_eq!(fleet.read("work/count"), "x\n");
    assert!(fleet.hosts.iter().all(|host| host.logins() == 1));
    let others =
        fleet.ssh(&["host1", "mine.get", "host[12]", "word,private", "exclude_minion=True"]).exits(0);
    assert_eq!(others.json()["host1"], json!({"word": {"host2": "pillar"}, "private": {"host2": "hush"}}));
}

#[test]
fn an_error_names_a_file_by_its_url_and_data_keeps_the_path() {
    let fleet = Fleet::new(1);
    fleet.config("file_roots: {base: [@ROOT@/salt], dev: [@ROOT@/dev]}");
    fleet.file("dev/web/init.sls", "a: test.nop\nb: {{ 1 + }}").file("salt/my conf", "\n\n{{ nope.x }}");
    let managed = "s: {file.managed: [name: '@ROOT@/work/conf', source: 'salt://my conf', template: jinja]}";
    fleet.file("salt/main.sls", managed);
    fleet
        .ssh(&["*", "state.apply", "web", "saltenv=dev"])
        .exits(20)
        .says("\"salt://web/init.sls?saltenv=dev, line 2: ");
    fleet.ssh(&["*", "state.apply", "none"]).exits(20).says("looked in the controller's file roots");
    fleet.ssh(&["*", "slsutil.renderer", "salt://my conf"]).exits(20).says(": salt://my conf, line 3: ");
    assert!(
        Path::new(fleet.ssh(&["*", "cp.cache_file", "salt://my conf"]).json()["host1"].as_str().unwrap())
            .is_file()
    );
    fleet.ssh(&["*", "state.apply", "main"]).exits(20).says("\"salt://my conf, line 3: ");
    fleet.saltern(&["jobs", "show", "last", "--out", "json"]).says("\"salt://my conf, line 3: ");

    // The same for results that are fetched from the host's journal.
    fleet.file("salt/main.sls", &format!("held: {{cmd.run: [name: '{}']}}\n{managed}", gate("held")));
    let run = Background::start(fleet.ssh_command(&["*", "state.apply", "main"]));
    fleet.wait_at_gate("held");
    run.kill();
    fleet.open_gates();
    fleet.saltern(&["jobs", "watch", "last", "--out", "json"]).exits(20).says("\"salt://my conf, line 3: ");
}

#[test]
fn what_a_host_keeps_for_an_undo_has_no_command_with_a_pillar_value() {
    let fleet = Fleet::new(1);
    fleet.file("pillar/top.sls", "base: {'*': [all]}").file("pillar/all.sls", "key: pickled");
    fleet.file(
        "salt/main.sls",
        "@ROOT@/work/key: {file.managed: [contents_pillar: key]}
named: {cmd.run: [name: 'true {{ pillar.key }}']}
echo {{ pillar.key }}: cmd.run",
    );
    fleet.ssh(&["*", "state.apply", "main"]).exits(0).says("true pickled");
    assert_eq!(files_with("pickled", &fleet.hosts[0].thin_dir), Vec::<PathBuf>::new());
    let undo = fleet.ssh(&["*", "state.undo", "last"]);
    undo.says("cmd.run 'named' cannot be undone").says("cmd.run 'state 3 (main)' cannot be undone");
    assert!(!fleet.path("work/key").exists());
}

#[test]
fn changed_files_that_take_several_answers_all_replace_their_copies() {
    let fleet = Fleet::new(1);
    for letter in ["a", "b"] {
        let content = letter.repeat((2 << 20) + 1);
        (0..2).for_each(|n| _ = fleet.file(&format!("salt/site/{n}"), &content));
        let copies = fleet.ssh(&["*", "cp.cache_dir", "salt://site"]).exits(0).json()["host1"].take();
        let is_current = |n: usize| std::fs::read_to_string(copies[n].as_str().unwrap()).unwrap() == content;
        assert!((0..2).all(is_current));
    }
}

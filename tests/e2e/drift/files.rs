//! What a watch notices of files and folders.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use nix::sys::signal::Signal;
use serde_json::json;

use super::{Watch, plain_files};
use crate::fixture::{Tree, wait_until};

#[test]
fn each_kind_of_change_is_put_right_by_one_job_of_one_state() {
    let sls = "conf: {file.managed: [name: '@ROOT@/work/conf', contents: right, mode: '0640', user: @USER@]}
gone: {file.absent: [name: '@ROOT@/work/gone']}
link: {file.symlink: [name: '@ROOT@/work/link', target: other]}
log: {file.managed: [name: '@ROOT@/work/log']}
once: {cmd.run: [name: 'echo >> @ROOT@/work/once']}\n";
    let uid = nix::unistd::getuid().as_raw();
    let tree = Tree::with_main(&(sls.replace("@USER@", &uid.to_string()) + &plain_files(&["other"])));
    let (watch, conf) = (Watch::start(&tree, &[]), tree.path("work/conf"));
    let changes: [&dyn Fn(); 5] = [
        &|| File::options().write(true).open(&conf).unwrap().write_all(b"wrong").unwrap(),
        &|| fs::set_permissions(&conf, Permissions::from_mode(0o666)).unwrap(),
        &|| fs::remove_file(&conf).unwrap(),
        &|| tree.put("work/conf", "wrong"),
        &|| chown(&conf, Some(1), None).unwrap(),
    ];
    for change in &changes[..if uid == 0 { 5 } else { 4 }] {
        tree.file("work/log", "a line").file("work/unmanaged", "");
        change();
        watch.runs(&["conf"]);
        let found = conf.metadata().unwrap();
        assert_eq!((&*tree.read("work/conf"), found.mode() & 0o777, found.uid()), ("right\n", 0o640, uid));
    }
    tree.put("work/gone", "");
    watch.runs(&["gone"]);
    fs::remove_file(tree.path("work/link")).unwrap();
    watch.runs(&["link"]);
    tree.put("work/other", "wrong");
    watch.runs(&["other"]);
    assert!(!tree.path("work/gone").exists());
    assert_eq!([tree.read("work/link"), tree.read("work/once")], ["other\n", "\n"]);

    // An idle watch holds no lock.
    tree.call(&["state.single", "test.nop", "a"]).exits(0);
    let jobs = tree.jobs();
    assert_eq!(jobs[1]["started_by"], json!({"kind": "watch", "name": "drift"}));
    assert_eq!(jobs.len(), watch.taken.get() + 1);
    watch.process.signal(Signal::SIGTERM);
    watch.process.finish().exits(0).says("drift in 'conf'");
}

#[test]
fn a_folder_may_be_replaced_be_missing_or_lie_behind_a_link() {
    let late = "late: {file.managed: [name: '@ROOT@/work/x/y/late', contents: late]}\n";
    let tree = Tree::with_main(&(plain_files(&["a/b/file", "current/file"]) + late));
    tree.file("work/v1/file", "").file("work/v2/file", "");
    symlink("v1", tree.path("work/current")).unwrap();
    let watch = Watch::start(&tree, &[]);

    fs::rename(tree.path("work/a"), tree.path("work/old")).unwrap();
    watch.runs(&["a/b/file"]);
    tree.file("work/old/b/file", "no longer managed").put("work/a/b/file", "wrong");
    watch.runs(&["a/b/file"]);

    symlink("v2", tree.path("next")).unwrap();
    fs::rename(tree.path("next"), tree.path("work/current")).unwrap();
    watch.runs(&["current/file"]);
    tree.put("work/v2/file", "wrong");
    watch.runs(&["current/file"]);

    tree.file("work/x/y/late", "wrong");
    tree.comes_to_hold("work/x/y/late", "late\n");
    assert_eq!([tree.read("work/a/b/file"), tree.read("work/v2/file")], ["a/b/file\n", "current/file\n"]);
}

#[test]
fn a_whole_folder_that_is_removed_comes_back() {
    let tree = Tree::with_main(
        "top: {file.directory: [name: '@ROOT@/work/d']}
{% for n in range(40) %}
f{{ n }}: {file.managed: [name: '@ROOT@/work/d/{{ n }}', contents: right, require: [top]]}
{% endfor %}",
    );
    let _watch = Watch::start(&tree, &[]);
    wait_until("it is removed", || fs::remove_dir_all(tree.path("work/d")).is_ok());
    (0..40).for_each(|number| tree.comes_to_hold(&format!("work/d/{number}"), "right\n"));
}

#[test]
fn a_state_whose_folder_was_missing_runs_when_that_appears() {
    let tree = Tree::with_main("late: {file.managed: [name: '@ROOT@/work/x/y/late', contents: late]}");
    let _watch = Watch::start(&tree, &[]);
    fs::create_dir_all(tree.path("work/x/y")).unwrap();
    tree.comes_to_hold("work/x/y/late", "late\n");
}

#[test]
fn whole_folders_are_kept_and_clean_spares_what_other_states_manage() {
    let sls = "site: {file.recurse: [name: '@ROOT@/work/site', source: 'salt://site', clean: true]}
tidy: {file.directory: [name: '@ROOT@/work/d', clean: true, require: [file: d/kept]]}
modes: {file.directory: [name: '@ROOT@/work/m', dir_mode: '0750', file_mode: '0600', recurse: [mode]]}\n";
    let tree = Tree::with_main(&(plain_files(&["d/kept"]) + sls));
    tree.file("salt/site/deep/page", "page").file("work/m/sub/old", "");
    let watch = Watch::start(&tree, &[]);

    tree.put("work/site/deep/page", "wrong");
    watch.runs(&["site"]);
    tree.put("work/site/deep/stray", "");
    watch.runs(&["site"]);
    tree.put("work/d/stray", "");
    watch.runs(&["tidy"]);
    assert_eq!([tree.read("work/site/deep/page"), tree.read("work/d/kept")], ["page", "d/kept\n"]);
    assert!(!tree.path("work/site/deep/stray").exists() && !tree.path("work/d/stray").exists());

    for name in ["work/m/sub/new/one", "work/m/sub/new/two"] {
        tree.file(name, "");
        wait_until("the mode is set", || tree.path(name).metadata().unwrap().mode() & 0o777 == 0o600);
    }
}

#[test]
fn states_that_edit_a_file_are_watched_even_if_they_had_nothing_to_do() {
    let tree = Tree::with_main(
        "db: {host.present: [ip: 10.0.0.7]}
ini: {ini.options_present: [name: '@ROOT@/work/ini', sections: {a: {b: c}}]}
root: {alias.present: [target: me]}
key: {ssh_auth.present: [name: AAAAB3NzaC1yc2E=, user: {{ grains.username }}, config: '@ROOT@/work/keys']}
fstab: {mount.fstab_absent: [name: /dev/none, fs_file: /none, config: '@ROOT@/work/fstab']}",
    );
    tree.config("hosts.file: '@ROOT@/work/hosts'\naliases.file: '@ROOT@/work/aliases'").file("work/ini", "");
    let sls = tree.read("salt/main.sls");
    let has_fstab = cfg!(target_os = "linux");
    tree.file("salt/main.sls", if has_fstab { &sls } else { sls.rsplit_once('\n').unwrap().0 });
    tree.file("work/fstab", "").apply(&[]).exits(0);
    for args in [&[][..], &["test=True"]] {
        let watch = Watch::start(&tree, args);
        let edits =
            [("hosts", "db"), ("ini", "ini"), ("aliases", "root"), ("keys", "key"), ("fstab", "fstab")];
        for (file, id) in &edits[..if has_fstab { 5 } else { 4 }] {
            tree.put(
                &format!("work/{file}"),
                if *id == "fstab" { "/dev/none /none ext4 rw 0 0\n" } else { "" },
            );
            let [report] = &watch.next()[..] else { panic!("more than {id} ran") };
            assert_eq!(
                (&report["__id__"], &report["result"]),
                (&json!(id), &json!(args.is_empty().then_some(true)))
            );
        }
    }
}

#[test]
fn a_foreign_change_before_the_state_has_even_ended_is_not_missed() {
    // `check_cmd` runs after these two have done their work.
    let meddle = |name| format!("check_cmd: ['cd @ROOT@/work; if rm once; then echo wrong > {name}; fi']");
    let tree = Tree::with_main(&format!(
        "line: {{file.append: [name: '@ROOT@/work/line', text: right, {}]}}
gone: {{file.absent: [name: '@ROOT@/work/gone', {}]}}",
        meddle("line"),
        meddle("gone")
    ));
    let watch = Watch::start(&tree, &[]);
    for name in ["line", "gone"] {
        tree.file("work/once", "").put(&format!("work/{name}"), "");
        watch.runs(&[name]);
        watch.runs(&[name]);
    }
    assert!(tree.read("work/line") == "wrong\nright\n" && !tree.path("work/gone").exists());
}

#[test]
fn a_file_that_is_new_in_each_run_is_no_drift() {
    let tree = Tree::with_main(
        &(plain_files(&["last"])
            + "dice: {file.managed: [name: '@ROOT@/work/dice', source: 'salt://dice', template: jinja]}
touched: {file.touch: [name: '@ROOT@/work/touched']}"),
    );
    tree.file("salt/dice", "{{ salt['random.get_str'](20) }}");
    let watch = Watch::start(&tree, &[]);
    for name in ["dice", "last", "last"] {
        tree.put(&format!("work/{name}"), "wrong");
        watch.runs(&[name]);
    }
}

#[test]
fn an_archive_and_a_key_are_put_right_once() {
    let sls =
        "archive: {archive.extracted: [name: '@ROOT@/work/out', source: 'salt://a.tar', overwrite: true]}
key: {x509.private_key_managed: [name: '@ROOT@/work/key', algo: ec, mode: '0600']}";
    let tree = Tree::with_main(sls);
    tree.file("top/member", "");
    let mut archive = tar::Builder::new(File::create(tree.path("salt/a.tar")).unwrap());
    archive.append_dir_all("top", tree.path("top")).and_then(|()| archive.finish()).unwrap();
    let watch = Watch::start(&tree, &[]);
    fs::remove_file(tree.path("work/out/top/member")).unwrap();
    watch.runs(&["archive"]);
    // The mode is the work of a further state inside it.
    for _ in 0..4 {
        fs::set_permissions(tree.path("work/key"), Permissions::from_mode(0o644)).unwrap();
        watch.runs(&["key", "key"]);
    }
    assert_eq!(tree.path("work/key").metadata().unwrap().mode() & 0o777, 0o600);
    assert!(tree.path("work/out/top/member").exists());
}

#[test]
fn it_backs_off_from_a_fight_and_goes_on_with_the_rest() {
    let tree = Tree::with_main(&plain_files(&["fought", "other"]));
    let watch = Watch::start(&tree, &[]);
    wait_until("it backs off", || {
        tree.put("work/fought", "mine");
        watch.process.output()[1].contains("backing off from 'fought' for 1 s")
    });
    tree.put("work/fought", "mine");
    tree.put("work/other", "wrong");
    tree.comes_to_hold("work/other", "other\n");
    tree.comes_to_hold("work/fought", "fought\n");
    watch.process.wait_to_say("backing off from 'fought' for 2 s");
}

#[test]
fn in_test_mode_it_only_reports() {
    let then = "then: {cmd.run: [name: 'touch @ROOT@/work/ran', onchanges: [conf]]}";
    let tree = Tree::with_main(&(plain_files(&["conf"]) + then));
    tree.file("work/conf", "conf\n");
    let watch = Watch::start(&tree, &["test=True"]);
    tree.put("work/conf", "wrong\n");
    let reports = watch.next();
    assert!(reports.len() == 2 && reports.iter().all(|report| report["result"].is_null()));
    assert!(reports[0]["changes"]["diff"].as_str().unwrap().contains("-wrong"));
    assert!(tree.read("work/conf") == "wrong\n" && !tree.path("work/ran").exists());
    tree.put("work/conf", "conf\n");
    watch.runs(&["conf"]);
}

#[test]
fn a_repair_waits_for_the_run_lock_and_keeps_secrets() {
    let tree = Tree::with_main(
        "hidden: {file.managed: [name: '@ROOT@/work/brine', contents: pickle, no_log: true]}",
    );
    tree.file("salt/slow.sls", &format!("slow: {{cmd.run: [name: '{}']}}", crate::background::gate("slow")));
    let (watch, slow) = (Watch::start(&tree, &["-l", "info"]), tree.start(&["apply", "slow"]));
    tree.wait_at_gate("slow");
    tree.put("work/brine", "wrong");
    watch.process.wait_to_say("waiting: The function");
    assert_eq!(tree.read("work/brine"), "wrong");
    tree.file("work/open", "");
    slow.finish().exits(0);
    watch.runs(&["hidden"]);
    let public = watch.process.output()[1].clone() + &tree.job("last").to_string();
    assert!(public.contains("drift in 'hidden'") && !public.contains("brine") && !public.contains("pickle"));
}

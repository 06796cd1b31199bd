//! A job in the daemon has its client's surroundings, and leaves them when it ends.

use crate::background::Background;
use crate::fixture::{Run, Tree, wait_until};

#[test]
fn each_job_has_its_own_clients_environment() {
    let tree = Tree::with_main(
        "~/made: file.touch
shell:
  cmd.run: [name: echo $0]
salt://where.sh: cmd.script
read:
  test.configurable_test_state:
    - comment: '{{ grains.shell }} {{ grains.systempath[0] }} {{ 0 | strftime(\"%H\") }}'",
    );
    tree.file("salt/where.sh", "#!/bin/sh\ndirname $0");
    let as_user = |name: &str, shell: &str, zone: &str, args: &[&str]| {
        let (home, mut command) = (tree.path("work").join(name), tree.command(args));
        std::fs::create_dir_all(&home).unwrap();
        command.env("HOME", &home).env("TMPDIR", &home).env("SHELL", shell).env("TZ", zone);
        command.env("PATH", format!("/{name}:/usr/bin:/bin"));
        command
    };
    let args = ["daemon", "start", "-l", "info", "--workers", "1"];
    let daemon = Background::start(as_user("daemon", "/bin/false", "AAA-1", &args));
    daemon.wait_to_say("the daemon listens");
    for (name, shell, hour) in [("one", "/bin/sh", 2), ("two", "/bin/bash", 3)] {
        let args = ["apply", "main", "--daemon", "--out", "json"];
        let run = Run::from(as_user(name, shell, &format!("AAA-{hour}"), &args).output().unwrap()).exits(0);
        let home = tree.path("work").join(name);
        assert!(home.join("made").exists());
        assert_eq!(run.state("shell")["changes"]["stdout"], shell);
        assert_eq!(run.state("salt://where.sh")["changes"]["stdout"], home.to_str().unwrap());
        assert_eq!(run.state("read")["comment"], format!("{shell} /{name} 0{hour}"));
    }
}

#[test]
fn a_variable_that_a_state_sets_holds_for_saltern_too() {
    for flags in [&[][..], &["--isolate"]] {
        let tree = Tree::with_main("HOME:\n  environ.setenv: [value: '@ROOT@/work']\n~/made: file.touch");
        let mut command = tree.command(&[&["apply", "main"], flags].concat());
        Run::from(command.env("HOME", tree.root()).output().unwrap()).exits(0);
        assert!(tree.path("work/made").exists());
    }
}

#[test]
fn neither_a_worker_nor_its_python_stays_in_a_clients_folder() {
    let tree = Tree::with_main("a:\n  module.run: [own.ping: []]\nb:\n  test.nop: [parallel: True]");
    let _daemon = tree.file("salt/_modules/own.py", "def ping():\n    return True\n").start_daemon(&[]);
    let folder = tree.path("work").canonicalize().unwrap();
    Run::from(tree.command(&["apply", "main", "--daemon"]).current_dir(&folder).output().unwrap()).exits(0);
    let is_inside =
        |process: std::fs::DirEntry| process.path().join("cwd").read_link().is_ok_and(|it| it == folder);
    wait_until("no process is inside", || !std::fs::read_dir("/proc").unwrap().flatten().any(is_inside));
    assert!(!tree.daemon_status()["workers"].as_array().unwrap().is_empty());
}

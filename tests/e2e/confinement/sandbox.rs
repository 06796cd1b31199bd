//! `state_sandbox`. Whatever a state is kept from is a file, a socket or a process of the test's own.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use super::{WAYS, assert_each_fails_alone, doctor, need_sandbox, three_ways};
use crate::background::{Background, assert_has};
use crate::fixture::{Run, SALTERN, Tree, skip};

const WORK: &str = "state_sandbox: {write: [@ROOT@/work]}";

#[test]
fn only_the_listed_paths_can_be_written() {
    need_sandbox();
    let tree = three_ways(WORK, "open('@ROOT@/work/' + way, 'w')\nopen('@ROOT@/' + way, 'w')");
    assert_each_fails_alone(
        &tree.apply(&[]).exits(1),
        &tree.expand("state_sandbox has 'write: [@ROOT@/work]'"),
    );
    for way in WAYS {
        assert!(tree.path("work").join(way).exists() && !tree.path(way).exists(), "{way}");
    }
}

#[test]
fn the_network_can_be_cut_off() {
    need_sandbox();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let code = format!(
        "import socket\n\
         own = socket.create_server(('127.0.0.2', 0))\n\
         socket.create_connection(own.getsockname())\n\
         open('@ROOT@/' + way, 'w')\n\
         socket.create_connection(('127.0.0.1', {port}))"
    );
    let tree = three_ways("state_sandbox: {network: False}", &code);
    assert_each_fails_alone(&tree.apply(&[]).exits(1), "state_sandbox has 'network: False'");
    assert!(WAYS.iter().all(|way| tree.path(way).exists()));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
    three_ways("state_sandbox: {write: [@ROOT@]}", &code).apply(&[]).exits(0);
}

#[test]
fn nothing_outside_changes_in_any_other_way() {
    need_sandbox();
    let tree = Tree::with_main(&format!("it: {{cmd.run: [name: python3 @ROOT@/try.py, {WORK}]}}"));
    tree.file("kept", "as it was");
    let _listener = UnixListener::bind(tree.path("socket")).unwrap();
    nix::unistd::mkfifo(&tree.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut sleep = Command::new("sleep");
    sleep.arg("60");
    let bystander = Background::start(sleep);
    let pid = bystander.child.id();
    let mut attempts = [
        "os.chmod('kept', 0o777)",
        "os.chown('kept', os.getuid(), -1)",
        "os.utime('kept', (1, 1))",
        "os.setxattr('kept', 'user.x', b'1')",
        "os.truncate('kept', 0)",
        "os.unlink('kept')",
        "os.rename('kept', 'work/moved')",
        "os.link('kept', 'work/link')",
        "os.symlink('../kept', 'work/to'); open('work/to', 'w')",
        "os.open('pipe', os.O_RDWR)",
        "os.mknod('work/null', 0o20600, os.makedev(1, 3))",
        "socket.socket(socket.AF_UNIX).connect('socket')",
        "subprocess.check_call(['mount', '-t', 'tmpfs', 'none', 'work'])",
        "open('var/cache/salt/minion/saltern/planted', 'w')",
        "os.rename('var/cache/salt/minion/saltern', 'var/cache/salt/minion/away')",
        &format!("os.chmod('/proc/{pid}/root@ROOT@/kept', 0o777)"),
        &format!("os.kill({pid}, 0)"),
    ]
    .map(str::to_owned)
    .to_vec();
    if doctor()["state_sandbox"]["write"]["gaps"].to_string().contains("signal") {
        attempts.pop();
    }
    let attempt =
        |code| format!("try: {code}; print({code:?})\nexcept (OSError, subprocess.SubprocessError): pass\n");
    let attempts: String = attempts.iter().map(attempt).collect();
    tree.file("try.py", &format!("import os, socket, subprocess\n{attempts}print('tried')"));
    let stamp = || tree.path("kept").metadata().map(|it| (it.ctime(), it.ctime_nsec())).unwrap();
    let before = stamp();
    assert_eq!(tree.apply(&[]).exits(0).state("it")["changes"]["stdout"], "tried");
    assert_eq!(stamp(), before);
}

#[test]
fn built_in_states_work_inside_and_leave_no_temporary_folder() {
    need_sandbox();
    let tree = Tree::with_main(
        "@ROOT@/work/new: {file.managed: [source: salt://script, backup: minion]}\n\
         @ROOT@/single: {file.managed: [contents: new, state_sandbox: {write: [@ROOT@/single]}]}\n\
         script: {cmd.script: [name: salt://script]}\n\
         @ROOT@/outside: {file.managed: [contents: new]}\n\
         missing: {test.nop: [state_sandbox: {write: [@ROOT@/work/missing]}]}\n\
         listener: {cmd.wait: [name: touch @ROOT@/heard, listen: [cmd: script], state_sandbox: {write: []}]}\n",
    );
    tree.config("state_sandbox: {write: [@ROOT@/work, @ROOT@/not-yet]}");
    tree.file("salt/script", "echo hello > /dev/null && echo $(mktemp)")
        .file("single", "old")
        .file("work/new", "");
    let run = tree.apply(&[]).exits(1);
    let state = |id| run.state(&tree.expand(id));
    assert_eq!(
        (state("@ROOT@/work/new")["result"].take(), tree.read("single")),
        (json!(true), "new\n".into())
    );
    assert_has(&state("@ROOT@/single")["warnings"][0], "loosens 'write' of the config's state_sandbox");
    let temporary = std::path::PathBuf::from(state("script")["changes"]["stdout"].as_str().unwrap());
    assert!(temporary.is_absolute() && !temporary.parent().unwrap().exists(), "{temporary:?}");
    assert_has(&state("@ROOT@/outside")["comment"], "Read-only file system");
    assert_has(&state("missing")["comment"], "work/missing does not exist");
    assert!(state("listener_listener")["result"] == false && !tree.path("heard").exists());
}

#[test]
fn what_a_sandboxed_state_changed_can_be_undone_even_from_an_orchestration() {
    need_sandbox();
    let tree = Tree::with_main(&format!("@ROOT@/work/file: {{file.managed: [contents: new, {WORK}]}}"));
    tree.file("salt/all.sls", "it: {salt.state: [tgt: '*', sls: main]}").file("work/file", "old");
    for (words, role) in
        [(&["apply", "main"][..], "minion"), (&["run", "state.orchestrate", "all"], "master")]
    {
        assert_eq!(tree.saltern(words).exits(0).stderr, "");
        assert_eq!(tree.read("work/file"), "new\n");
        let logs = format!("{}/var/cache/salt/{role}/saltern/jobs/*.undo", tree.root().display());
        let log = glob::glob(&logs).unwrap().last().unwrap().unwrap();
        tree.saltern(&["jobs", "undo", log.file_stem().unwrap().to_str().unwrap()]).exits(0);
        assert_eq!(tree.read("work/file"), "old");
    }
}

#[test]
fn no_job_is_sent_to_where_the_sandbox_cannot_follow() {
    need_sandbox();
    let tree =
        Tree::with_main(&format!("it: {{salt.function: [name: test.ping, tgt: none, ssh: True, {WORK}]}}"));
    tree.file("etc/roster", "{}");
    tree.saltern(&["run", "state.orchestrate", "main"]).exits(1).says("nothing was sent to them");
}

#[test]
fn it_holds_for_other_users_too() {
    need_sandbox();
    let Some(nobody) =
        nix::unistd::User::from_name("nobody").unwrap().filter(|_| nix::unistd::geteuid().is_root())
    else {
        skip("needs root, and a user 'nobody'")
    };
    let touch = "name: 'touch @ROOT@/work/$(id -un) @ROOT@/outside'";
    for runas in ["runas: nobody", ""] {
        let tree = Tree::with_main(&format!("it: {{cmd.run: [{touch}, cwd: /, {WORK}, {runas}]}}"));
        for folder in [".", "work"] {
            fs::set_permissions(tree.path(folder), fs::Permissions::from_mode(0o777)).unwrap();
        }
        let mut command = tree.command(&["--out", "json", "apply", "main"]);
        if runas.is_empty() {
            // The build's folder may be out of that user's reach.
            let copy = tree.path("saltern");
            assert!(Command::new("cp").arg(SALTERN).arg(&copy).status().unwrap().success());
            let arguments: Vec<_> = command.get_args().map(ToOwned::to_owned).collect();
            command = Command::new(copy);
            command.args(arguments).current_dir("/").uid(nobody.uid.as_raw()).gid(nobody.gid.as_raw());
        }
        let state = Run::from(command.output().unwrap()).exits(1).state("it");
        if state["comment"].to_string().contains("cannot make namespaces") {
            skip("users may not make namespaces here");
        }
        assert!(tree.path("work/nobody").exists() && !tree.path("outside").exists(), "{state}");
    }
}

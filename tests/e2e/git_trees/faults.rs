//! Remotes that move, vanish, hang or want a password, and runs that meet or are killed.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use base64::Engine;

use crate::background::{Background, gate, wait_until_gone};
use crate::fixture::{Run, Tree};

impl Tree {
    /// saltern with a `git` that notes each command line in `work/calls`, and runs `hook` before it fetches.
    fn with_hook(&self, hook: &str, args: &[&str]) -> Command {
        let path = std::env::var("PATH").unwrap();
        let script = format!(
            "#!/bin/sh\necho \"$*\" >> @ROOT@/work/calls\nPATH='{path}'\ncase \"$*\" in *' fetch '*) {hook};; esac\nexec git \"$@\""
        );
        self.file("bin/git", &script);
        fs::set_permissions(self.path("bin/git"), fs::Permissions::from_mode(0o755)).unwrap();
        let mut command = self.command(args);
        command.env("PATH", format!("{}:{path}", self.path("bin").display()));
        command
    }

    fn mirror(&self) -> PathBuf {
        fs::read_dir(self.path("var/cache/salt/minion/saltern/git-1"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
    }
}

fn with_remote(files: &[(&str, &str)]) -> Tree {
    let tree = Tree::new();
    tree.commit("a", "master", files);
    tree.serving("['file://@ROOT@/remotes/a']");
    tree
}

#[test]
fn a_run_fetches_once_and_keeps_its_commit_while_another_moves_on() {
    let main = format!(
        "held: {{cmd.run: [name: '{}']}}
own: {{file.managed: [name: '@ROOT@/work/own', source: 'salt://which']}}
child: {{module.run: [state.apply: [inner]]}}",
        gate("held")
    );
    let inner = "inner: {file.managed: [name: '@ROOT@/work/inner', source: 'salt://which']}";
    let tree = with_remote(&[("main.sls", &main), ("inner.sls", inner), ("which", "old")]);
    tree.config("ext_pillar: [git: ['master file://@ROOT@/remotes/a']]");
    let run = Background::start(tree.with_hook("", &["apply", "main", "--isolate"]));
    tree.wait_at_gate("held");
    tree.commit("a", "master", &[("which", "new")]);
    assert_eq!(tree.served("which", "base"), "new");
    tree.open_gates();
    run.finish().exits(0);
    assert_eq!([tree.read("work/own"), tree.read("work/inner")], ["old", "old"]);
    assert_eq!(tree.read("work/calls").matches(" fetch ").count(), 1);
}

#[test]
fn an_unreachable_remote_is_served_from_its_last_fetch_or_not_at_all() {
    let tree = with_remote(&[("main.sls", "from_git: test.nop")]);
    let rename = |from, to| fs::rename(tree.path(from), tree.path(to)).unwrap();
    rename("remotes", "away");
    tree.file("salt/local.sls", "a: test.nop");
    tree.call(&["state.apply", "local"]).exits(1).says("there is no earlier fetch to use");
    tree.call(&["state.single", "test.nop", "mending"]).exits(0);
    rename("away", "remotes");
    assert_eq!(tree.apply(&[]).exits(0).stderr, "");
    rename("remotes", "away");
    let run = tree.apply(&["--isolate"]).exits(0).says("from_git");
    assert_eq!(run.stderr.matches("so the last fetch").count(), 1, "{}", run.stderr);

    let hanging = tree.config("git_fetch_timeout: 0.2").with_hook("sleep 60", &["apply", "main"]).output();
    Run::from(hanging.unwrap()).exits(0).says("timed out").says("from_git");
}

#[test]
fn runs_that_begin_together_share_one_cache() {
    let tree = with_remote(&[("which", "it")]);
    let runs = [(); 4].map(|()| tree.start(&["call", "cp.get_file_str", "salt://which", "--out", "json"]));
    for run in runs.map(Background::finish) {
        assert_eq!((run.value(), &*run.stderr), ("it".into(), ""));
    }
}

#[test]
fn what_a_kill_leaves_is_cleared_and_old_trees_go() {
    let tree = with_remote(&[("which", "old")]);
    assert_eq!(tree.served("which", "base"), "old");
    let old = tree.mirror().join("trees").join(tree.git("a", &["rev-parse", "HEAD"]));
    tree.commit("a", "master", &[("which", "new")]);
    let run = Background::start(tree.with_hook(&gate("fetching"), &["call", "test.ping"]));
    let pids = tree.wait_at_gate("fetching");
    run.kill();
    wait_until_gone(&pids);
    let leftovers =
        ["repository/refs/remotes/origin/master.lock", "repository/objects/pack/tmp_pack_1", "trees/draft-1"];
    leftovers.iter().for_each(|name| fs::write(tree.mirror().join(name), "").unwrap());
    File::create(old.with_extension("used")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(tree.served("which", "base"), "new");
    assert!(!old.exists() && leftovers.iter().all(|name| !tree.mirror().join(name).exists()));
}

/// Serves a repository by git's dumb protocol, to those with this login.
fn serve(repository: PathBuf, login: &str) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, login) =
        (listener.local_addr().unwrap().port(), base64::prelude::BASE64_STANDARD.encode(login));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|it| !it.is_empty())
                .collect();
            let Some(name) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else { continue };
            let (status, body) = match fs::read(repository.join(&name[1..])) {
                _ if !head.iter().any(|line| line.ends_with(&login)) => {
                    ("401 No\r\nWWW-Authenticate: Basic", Vec::new())
                }
                Ok(body) => ("200 OK", body),
                Err(_) => ("404 No", Vec::new()),
            };
            let head =
                format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    port
}

#[test]
fn credentials_reach_the_server_and_nothing_else() {
    let tree = with_remote(&[("main.sls", "from_git: test.nop")]);
    tree.git("a", &["update-server-info"]);
    let port = serve(tree.path("remotes/a/.git"), "me:brine/$'%s");
    let apply = |remote: &str| {
        let mut command =
            tree.serving(remote).with_hook("", &["apply", "main", "-l", "trace", "--log-file", "log"]);
        let run = Run::from(command.env("no_proxy", "127.0.0.1").env("PASS", "brine/$'%s").output().unwrap());
        let stored =
            Command::new("grep").args(["-rs", "--exclude-dir=etc", "brine"]).arg(tree.root()).output();
        assert!(!format!("{run:?} {:?}", stored.unwrap()).contains("brine"), "{run:?}");
        run
    };
    apply(&format!("['http://me:brine-wrong@127.0.0.1:{port}/']")).exits(1).says("Authentication failed");
    apply(&format!("['http://me:brine%2F$%27%25s@127.0.0.1:{port}/']")).exits(0).says("from_git");
    let options = format!(
        "['http://127.0.0.1:{port}/': [user: me, password: 'sdb://osenv/PASS']]\nosenv: {{driver: env}}"
    );
    apply(&options).exits(1).says("insecure_auth");
    assert!(
        !apply(&format!("{options}\ngitfs_insecure_auth: True")).exits(0).stderr.contains("cannot fetch")
    );
}

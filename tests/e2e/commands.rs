//! Commands as real processes, and the states that are built on other programs.

use serde_json::json;

use crate::fixture::Tree;

#[test]
fn the_shell_reads_quotes_and_chains_as_typed() {
    let tree = Tree::with_main(
        "chain:\n  cmd.run:\n    - name: echo one&& echo two> \"a b\"&& exit 3\n    - cwd: @ROOT@/work\n",
    );
    let changes = tree.apply(&[]).exits(1).state("chain")["changes"].take();
    assert_eq!((&changes["stdout"], &changes["retcode"]), (&json!("one"), &json!(3)));
    assert_eq!(tree.read("work/a b").trim_end(), "two");
}

#[test]
fn a_variable_that_a_state_sets_reaches_a_script() {
    let (name, script) =
        if cfg!(windows) { ("show.bat", "@echo %PAN% %~1") } else { ("show", "echo $PAN $1") };
    let tree = Tree::with_main(&format!(
        "PAN: {{environ.setenv: [value: brine]}}\nshow: {{cmd.script: [source: 'salt://{name}', args: '\"a b\"']}}\n"
    ));
    tree.file(&format!("salt/{name}"), script);
    assert_eq!(tree.apply(&[]).exits(0).state("show")["changes"]["stdout"], "brine a b");
}

#[test]
fn a_command_that_cannot_start_says_why() {
    let tree = Tree::new();
    tree.call(&["cmd.run", "no-such-rake", "python_shell=False"]).exits(1).says("no-such-rake");
    tree.call(&["cmd.run", "echo \"open", "python_shell=False"]).exits(1).says("no closing");
    tree.call(&["cmd.run", "echo", "umask=9"]).exits(1).says("not a valid umask");
    tree.config("cmd_blacklist_glob: ['echo *']")
        .call(&["cmd.run", "echo a"])
        .exits(1)
        .says("does not permit");
}

#[cfg(unix)]
mod processes {
    use std::process::Command;

    use crate::fixture::{Tree, wait_until};

    /// Whether the process whose id is in the file runs. A zombie does not.
    fn runs(tree: &Tree, pid_file: &str) -> bool {
        let listed =
            Command::new("ps").args(["-o", "stat=", "-p", tree.read(pid_file).trim()]).output().unwrap();
        listed.stdout.trim_ascii().first().is_some_and(|&state| state != b'Z')
    }

    #[test]
    fn a_timeout_ends_grandchildren_and_keeps_the_output() {
        let tree =
            Tree::with_main("slow: {cmd.run: [name: sh ../family.sh, cwd: '@ROOT@/work', timeout: 3]}");
        tree.file(
            "family.sh",
            "sh -c 'sleep 100 & echo $! > plain; wait' &\n\
             sh -c 'trap \"\" TERM; echo $$ > stubborn; exec sleep 100' &\n\
             echo so far; wait\n",
        );
        let state = tree.apply(&[]).exits(1).state("slow");
        let stdout = state["changes"]["stdout"].as_str().unwrap();
        assert!(stdout.starts_with("so far\n") && stdout.ends_with("Timed out after 3 seconds"), "{stdout}");
        wait_until("both are gone", || !runs(&tree, "work/plain") && !runs(&tree, "work/stubborn"));
    }

    #[test]
    fn a_stopped_job_keeps_its_output() {
        let tree = Tree::with_main(
            "slow: {cmd.run: [name: 'echo so far; sleep 100', stateful: true, state_timeout: 3]}",
        );
        assert_eq!(tree.apply(&[]).exits(1).says("timed out").state("slow")["changes"]["stdout"], "so far");
    }

    #[test]
    fn a_server_outlives_later_timeouts_and_the_run_and_can_still_write() {
        let tree = Tree::with_main(
            "start: {cmd.run: [name: 'nohup sh ../server.sh & echo $! > pid; echo started', cwd: '@ROOT@/work']}\n\
             command_timeout: {cmd.run: [name: sleep 100, timeout: 0.2]}\n\
             state_timeout: {cmd.run: [name: sleep 100, state_timeout: 0.2]}\n",
        );
        // It writes more than a pipe holds, and it leaves by itself if the test fails and removes its folder.
        tree.file(
            "server.sh",
            "until test -e go; do test -e ../server.sh || exit; sleep 0.05; done\n\
             seq 100000 && seq 100000 >&2 && touch wrote\n",
        );
        assert_eq!(tree.apply(&["--workers", "1"]).exits(1).state("start")["changes"]["stdout"], "started");
        assert!(runs(&tree, "work/pid"));
        tree.file("work/go", "");
        wait_until("the server has written", || tree.path("work/wrote").exists());
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_command_inherits_no_descriptor_signal_setting_or_marker() {
        use crate::fixture::{Run, SALTERN};
        let tree = Tree::with_main(
            "descriptors: {cmd.run: [name: exec ls /proc/self/fd, shell: /bin/sh]}\n\
             signals: {cmd.run: [name: exec grep -E 'Sig(Blk|Ign)' /proc/self/status, shell: /bin/sh]}\n\
             variables: {cmd.run: [name: env, shell: /bin/sh]}\n",
        );
        // saltern itself is started with a stray descriptor and with signals ignored, as nohup leaves them.
        let careless = "trap '' HUP INT QUIT USR1; exec 7</dev/null; exec \"$@\"";
        let mut command = Command::new("/bin/sh");
        command.args(["-c", careless, "sh", SALTERN, "call", "--out", "json", "state.apply", "main", "-c"]);
        command.arg(tree.path("etc")).env_clear().env("PATH", "/usr/bin:/bin");
        let run = Run::from(command.output().unwrap()).exits(0);
        let stdout = |id| run.state(id)["changes"]["stdout"].as_str().unwrap().to_owned();
        // The fourth is the folder that `ls` reads.
        assert_eq!(stdout("descriptors"), "0\n1\n2\n3");
        // glibc's posix_spawn ignores the two signals, 32 and 33, that the library keeps for itself.
        let signals = stdout("signals").replace("SigIgn:\t000000018", "SigIgn:\t000000000");
        assert_eq!(signals, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000");
        for line in stdout("variables").lines() {
            let usual = ["PATH=", "PWD=", "OLDPWD=", "SHLVL=", "_=", "LC_", "LANGUAGE="];
            assert!(usual.iter().any(|name| line.starts_with(name)), "{line}");
        }
    }

    #[test]
    fn output_past_the_cap_keeps_its_head_and_tail() {
        let tree = Tree::new();
        let ran = tree
            .config("max_command_output: 1K")
            .call(&["cmd.run_all", "seq 1000000; seq 5 >&2"])
            .exits(0)
            .value();
        let stdout = ran["stdout"].as_str().unwrap();
        assert!(stdout.starts_with("1\n2\n3\n") && stdout.ends_with("\n999999\n1000000"), "{stdout}");
        // `seq` writes 6,888,896 bytes.
        assert!(stdout.contains("\n[... 6887872 bytes cut ...]\n") && stdout.len() < 1100, "{stdout}");
        assert_eq!(ran["stderr"], "1\n2\n3\n4\n5");
    }

    #[test]
    fn only_output_that_is_not_hidden_is_streamed() {
        let tree = Tree::with_main(
            "shown: {cmd.run: [name: echo $((6 * 7000))]}\n\
             hidden: {cmd.run: [name: echo $((6 * 9000)), hide_output: true]}\n",
        );
        let run = tree.apply(&["--stream"]).exits(0);
        assert!(run.stderr.contains("42000") && !run.stderr.contains("54000"), "{}", run.stderr);
    }
}

#[cfg(unix)]
mod tools {
    use std::os::unix::fs::{chown, lchown, symlink};
    use std::process::Command;

    use serde_json::json;

    use crate::fixture::Tree;

    const KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIGFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh";

    fn sh(tree: &Tree, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(tree.root()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Anyone but root can run only as themselves.
    #[test]
    fn runas_in_a_state_gives_the_login_environment() {
        let own = nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().unwrap().name;
        let user = if own == "root" { "daemon" } else { &own };
        let tree = Tree::with_main(&format!("a: {{cmd.run: [name: printenv PATH, runas: {user}, cwd: /]}}"));
        let run = tree.apply(&[]).exits(0);
        assert!(!run.stderr.contains("login environment"), "{}", run.stderr);
        let direct = tree.call(&["cmd.run", "printenv PATH", &format!("runas={user}"), "cwd=/"]).exits(0);
        assert_eq!(run.state("a")["changes"]["stdout"], direct.value());
    }

    #[test]
    fn root_writes_through_no_symlink_in_a_folder_of_another_user() {
        let state = |id: &str, config: &str| {
            format!(
                "{id}:\n  ssh_auth.present: [name: {KEY}, user: nobody, config: '@ROOT@/work/{config}']\n  \
                 ssh_known_hosts.present: [key: {KEY}, enc: ssh-ed25519, config: '@ROOT@/work/{config}']\n"
            )
        };
        let tree = Tree::with_main(&(state("file", "home/keys") + &state("folder", "home/.ssh/keys")));
        tree.file("work/home/.profile", "").file("work/guarded/keys", "untouched\n");
        for (link, target) in [("work/home/keys", "../guarded/keys"), ("work/home/.ssh", "../guarded")] {
            symlink(target, tree.path(link)).unwrap();
        }
        // Only root can give files away. Anyone else has nothing to guard, and follows their own links.
        let other = Some(65534);
        if !nix::unistd::geteuid().is_root() {
            tree.apply(&[]).exits(0);
            assert!(tree.read("work/guarded/keys").contains(KEY));
            crate::fixture::skip("it takes root to give a link to another user");
        }
        chown(tree.path("work/home"), other, other).unwrap();
        lchown(tree.path("work/home/keys"), other, other).unwrap();
        let states = tree.apply(&[]).exits(1).value();
        let refused =
            |state: &&serde_json::Value| state["comment"].as_str().unwrap().contains("another user controls");
        assert_eq!(states.as_object().unwrap().values().filter(refused).count(), 4, "{states:#}");
        assert_eq!(tree.read("work/guarded/keys"), "untouched\n");
    }

    #[test]
    fn parallel_states_lose_no_key_of_a_shared_file() {
        let tree = Tree::with_main(
            "{% for n in range(10, 30) %}\n\
             AAAAAA{{ n }}: {ssh_auth.present: [user: nobody, config: '@ROOT@/work/keys', parallel: true]}\n\
             {% endfor %}",
        );
        tree.apply(&["--workers", "4"]).exits(0);
        assert_eq!(tree.read("work/keys").lines().count(), 20);
    }

    #[test]
    fn hashed_hosts_are_those_of_openssh() {
        let tree = Tree::with_main(&format!(
            "pan.invalid: {{ssh_known_hosts.present: [key: {KEY}, enc: ssh-ed25519, config: '@ROOT@/work/hosts']}}"
        ));
        // `ssh-keygen -H` hashed this line.
        tree.file(
            "work/hosts",
            &format!("|1|FiCDNkhGXx4MwmSD1HXEJGQIrSU=|mRuTZVPAXA00wUG9bSTw0u5aei8= ssh-ed25519 {KEY}\n"),
        );
        assert_eq!(tree.apply(&[]).exits(0).state("pan.invalid")["changes"], json!({}));

        tree.file("work/hosts", "");
        assert_eq!(tree.apply(&[]).exits(0).state("pan.invalid")["changes"]["new"][0]["key"], KEY);
        assert!(tree.read("work/hosts").starts_with("|1|"));
        assert_eq!(tree.apply(&[]).exits(0).state("pan.invalid")["changes"], json!({}));
    }

    #[test]
    fn git_tries_each_identity_and_reports_new_tags() {
        let tree = Tree::with_main(
            "PATH: {environ.setenv: [value: '@ROOT@/bin:{{ salt['environ.get']('PATH') }}']}\n\
             clone:\n  git.latest:\n    - name: ssh://pan.invalid@ROOT@/origin\n    - target: @ROOT@/work/clone\n    \
             - identity: ['@ROOT@/wrong key', 'salt://key']\n    - require: [PATH]\n",
        );
        // A stand-in that runs the remote command here, if the key is the right one.
        let ssh = "#!/bin/sh\nuntil test \"$1\" = -i; do shift; done\ngrep -q right \"$2\" || exit 255\n\
                   for last; do :; done\nexec sh -c \"git ${last#git-}\"\n";
        tree.file("bin/ssh", ssh).file("wrong key", "wrong").file("salt/key", "right");
        let commit =
            "git -C origin -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m one";
        sh(&tree, &format!("chmod 755 bin/ssh; git init -q origin; {commit}"));
        let head = sh(&tree, "git -C origin rev-parse HEAD");
        assert_eq!(tree.apply(&[]).exits(0).state("clone")["changes"]["revision"]["new"], head.trim());
        sh(&tree, "git -C origin tag v1");
        assert_eq!(tree.apply(&[]).exits(0).state("clone")["changes"], json!({"new_tags": ["v1"]}));
    }

    #[test]
    fn pip_gets_each_value_as_one_word_and_no_name_as_an_option() {
        let tree = Tree::with_main(
            "listed: {pip.installed: [requirements: 'salt://needs.txt', bin_env: '@ROOT@/pip', cert: a b, no_deps: true]}\n\
             dashed: {pip.installed: [name: --user, bin_env: '@ROOT@/pip']}\n",
        );
        let pip = "#!/bin/sh\ntest $2 = list && exec echo []\nprintf '<%s>' \"$@\" >> @ROOT@/work/words\n\
                   echo Looking in links; echo Requirement already satisfied\n";
        sh(tree.file("pip", pip).file("salt/needs.txt", "rake\n"), "chmod 755 pip");
        let run = tree.apply(&[]).exits(1);
        assert_eq!(
            (&run.state("listed")["result"], &run.state("listed")["changes"]),
            (&json!(true), &json!({}))
        );
        assert!(run.state("dashed")["comment"].as_str().unwrap().contains("not a valid name"));
        assert!(tree.read("work/words").ends_with("needs.txt><--cert=a b><--no-deps>"));
    }
}

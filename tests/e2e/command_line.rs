//! Flags, config files, bad input, and the names `salt-call` and `salt-run`.

use crate::fixture::Tree;

#[test]
fn each_bad_input_gets_one_clear_message() {
    let tree = Tree::with_main("@ROOT@/work/f: file.touch");
    let refuses = |args: &[&str], message: &str| {
        let run = tree.saltern(args).exits(1).says(message);
        assert!(run.stdout.is_empty() && run.stderr.lines().count() <= 2, "{run:?}");
    };
    refuses(&["apply", "main", "--workers", "0"], "at least 1");
    refuses(&["apply", "no/such/tree"], "cannot find the tree");
    refuses(&["apply", "main", "-c", "nowhere"], "does not exist");
    refuses(&["apply", "main", "--out", "punchcard"], "no outputter");
    refuses(&["apply", "main", "--state-output", "chatty"], "chatty");
    refuses(&["apply", "main", "--out-file", "nowhere/out"], "cannot write");
    refuses(&["jobs", "show", "../../x"], "not a job id");
    for (config, message) in [
        ("a: 1\nb: [\n", "z.conf, line 2"),
        ("a: 1\nworkers: many", "z.conf, line 2"),
        ("workers: \"4\"", "the quotes make it text, so write workers: 4"),
        ("hgfs_remotes: [x]", "does not support"),
    ] {
        tree.file("etc/minion.d/z.conf", config);
        refuses(&["apply", "main"], message);
    }
    assert!(!tree.path("work/f").exists());
}

#[test]
fn a_config_that_names_a_master_needs_local() {
    let tree = Tree::new();
    tree.file("etc/minion", "master: salt.invalid\nroot_dir: @ROOT@");
    tree.call(&["test.ping"]).exits(1).says("--local");
    tree.call(&["test.ping", "--local"]).exits(0);
}

#[test]
fn exit_statuses_are_salts() {
    let tree = Tree::with_main("a: test.fail_without_changes");
    tree.call(&["test.pnig"]).exits(255).says("did you mean 'test.ping'");
    tree.apply(&[]).exits(1);
    tree.apply(&["--retcode-passthrough"]).exits(2);
    tree.call(&["state.apply", "absent", "--retcode-passthrough"]).exits(1);
    tree.file(
        "salt/rescued.sls",
        "include: [main]\nb:\n  test.nop:\n    - onfail: [a]\n    - onfail_stop: False",
    );
    tree.call(&["state.apply", "rescued"]).exits(0);
    tree.file("pillar/top.sls", "base: {'*': [absent]}").apply(&["--retcode-passthrough"]).exits(5);
}

#[test]
fn flags_may_stand_anywhere_and_repeat() {
    let tree = Tree::new();
    tree.file("one/a.sls", "a: test.nop").file("two/b.sls", "b: test.nop");
    let args = [
        "--out",
        "yaml",
        "--file-root",
        "one",
        "call",
        "--out=txt",
        "state.apply",
        "--file-root=two",
        "a,b",
        "--output",
        "json",
        "--local",
        "--local",
    ];
    assert_eq!(tree.saltern(&args).exits(0).state("b")["result"], true);
}

#[test]
fn a_path_is_a_file_or_a_tree() {
    let tree = Tree::new();
    tree.file("my site/salt/web/init.sls", "include: [.more]")
        .file("my site/salt/web/more.sls", "{{ pillar.id }}: test.nop");
    tree.file("my site/salt/top.sls", "base: {'*': [web]}")
        .file("my site/pillar/top.sls", "base: {'*': [p]}")
        .file("my site/pillar/p.sls", "id: found");
    for path in ["my site", "my site/salt/web/init.sls", "./my site/salt"] {
        assert_eq!(
            tree.saltern(&["apply", path, "--out", "json"]).exits(0).state("found")["__sls__"],
            "web.more"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let tree = Tree::with_main("a: test.nop");
    let (_, closed) = std::io::pipe().unwrap();
    let output = tree.command(&["apply", "main"]).stdout(closed).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[cfg(unix)]
#[test]
fn the_command_lines_of_provisioners_work_under_salts_name() {
    let tree = Tree::with_main("{{ pillar.get('id', 'plain') }}: test.succeed_with_changes");
    tree.file("salt/top.sls", "base: {'*': [main]}");
    ["salt-call", "salt-run"]
        .iter()
        .for_each(|name| std::os::unix::fs::symlink(crate::fixture::SALTERN, tree.path(name)).unwrap());
    let run = |line: &str| {
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", &tree.expand(line)])
            .current_dir(tree.root())
            .env("SALT_CONFIG_DIR", tree.path("etc"));
        crate::fixture::Run::from(shell.output().unwrap()).exits(0)
    };
    assert_eq!(run("./salt-call --version").says("saltern").stdout.split(' ').nth(1), Some("3008.4"));
    run("./salt-run test.arg 1").says("args");
    for line in [
        // Packer.
        "./salt-call --local state.highstate --file-root=@ROOT@/salt --pillar-root=@ROOT@/pillar --retcode-passthrough -l info",
        "./salt-call --local state.sls main --retcode-passthrough -l debug",
        // Vagrant.
        "./salt-call saltutil.sync_all && ./salt-call state.highstate --retcode-passthrough --local --id=box --log-level=debug --force-color pillar='{\"id\":\"x\"}'",
        // kitchen-salt.
        "./salt-call --state-output=changes --config-dir=@ROOT@/etc state.highstate --log-level=info --id=box test=False --force-color --retcode-passthrough --local",
    ] {
        run(line).says("Succeeded: 1");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_shows_progress_and_colour_unless_no_color_is_set() {
    use std::io::Read;

    let tree = Tree::with_main(&format!(
        "first: test.nop\nheld:\n  cmd.run:\n    - name: {}",
        crate::background::gate("held")
    ));
    for no_color in ["", "1"] {
        let _ = std::fs::remove_file(tree.path("work/open"));
        let terminal = nix::pty::openpty(None, None).unwrap();
        let (mut screen, device) = (std::fs::File::from(terminal.master), terminal.slave);
        let mut command = tree.command(&["apply", "main"]);
        let mut child = command
            .env("TERM", "xterm")
            .env("NO_COLOR", no_color)
            .stdout(device.try_clone().unwrap())
            .stderr(device)
            .spawn()
            .unwrap();
        let mut seen = String::new();
        let mut read_until = |text: &str| {
            while !seen.contains(text) {
                let mut bytes = [0; 4096];
                let length = screen.read(&mut bytes).unwrap();
                seen += &String::from_utf8_lossy(&bytes[..length]);
            }
        };
        ["1/2 states done", " s  held"].into_iter().for_each(&mut read_until);
        tree.open_gates();
        read_until("Total run time");
        assert!(child.wait().unwrap().success());
        assert_eq!(seen.contains("\x1b[0;32m"), no_color.is_empty());
    }
}

#[test]
fn completions_and_the_manual_name_the_commands() {
    Tree::new().saltern(&["completions", "bash"]).exits(0).says("--state-timeout");
    Tree::new().saltern(&["man"]).exits(0).says(".TH saltern");
}

#[test]
fn a_bare_word_is_a_folder_only_if_no_sls_has_its_name() {
    let tree = Tree::new();
    tree.file("common/salt/init.sls", "from_the_folder: test.nop").file("common/salt/top.sls", "{");
    tree.file("salt/common.sls", "configured: test.nop");
    tree.saltern(&["apply", "common"]).exits(0).says("configured");
    tree.saltern(&["check", "common"]).exits(0);
    tree.saltern(&["apply", "./common", "init"]).exits(0).says("from_the_folder");
    std::fs::remove_file(tree.path("salt/common.sls")).unwrap();
    tree.saltern(&["apply", "common", "init"]).exits(0).says("from_the_folder");
}

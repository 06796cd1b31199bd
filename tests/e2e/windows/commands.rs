//! `runas` and `password`.

use super::{User, need_windows};
use crate::fixture::Tree;

#[test]
fn only_the_current_user_needs_no_password() {
    need_windows();
    let (tree, ourselves) = (Tree::new(), format!("runas={}", std::env::var("USERNAME").unwrap()));
    tree.file("salt/a.cmd", "@echo brine");
    assert_eq!(tree.call(&["cmd.script", "salt://a.cmd", &ourselves]).exits(0).value()["stdout"], "brine");
    tree.call(&["cmd.run", "echo brine", "runas=S-1-5-19"]).exits(1).says("takes that user's 'password'");
    tree.call(&["cmd.run", "echo brine", "runas=no such raker"]).exits(1).says("is not available");
}

#[test]
fn commands_scripts_and_conditions_run_as_another_user() {
    let (user, tree) = (User::new(), Tree::new());
    let (name, password) = (&user.name, User::PASSWORD);
    let ran = user.run(&tree, "whoami & set & exit 3");
    let said = ran["stdout"].as_str().unwrap();
    assert!(
        said.lines().next().unwrap().ends_with(name) && said.contains(&format!("USERNAME={name}")),
        "{ran}"
    );
    assert!(!said.contains("SALTERN_RUNAS") && ran["retcode"] == 3, "{ran}");

    tree.file("salt/a.cmd", "@echo %USERNAME% %1 %POND%").file(
        "salt/main.sls",
        &format!(
            "script: {{cmd.script: [source: 'salt://a.cmd', args: east, env: {{POND: 7}}, runas: {name}, password: '{password}']}}
barred: {{cmd.run: [name: exit 1, unless: 'whoami | findstr {name}', runas: {name}, password: '{password}']}}"
        ),
    );
    assert_eq!(tree.apply(&[]).exits(0).state("script")["changes"]["stdout"], format!("{name} east 7"));
    let [runas, password, cwd] = user.arguments();
    tree.call(&["cmd.run", "ping -n 600 127.0.0.1", &runas, &password, &cwd, "timeout=5"]).says("Timed out");
    crate::fixture::wait_until("the user's commands have ended", || {
        !super::system("tasklist", &["/fi", &format!("username eq {name}")])
            .to_lowercase()
            .contains("ping.exe")
    });
    tree.call(&["cmd.run", "whoami", &runas, "password=wrong"]).exits(1).says("cannot log on");
}

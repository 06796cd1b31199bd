//! Commands that start a session and lose their parent.

use nix::sys::signal::{SIGINT, SIGKILL, kill};
use nix::unistd::Pid;

use crate::background::{gate, process_state, wait_until_gone};
use crate::fixture::Tree;

/// `detach NAME` leaves a process with no parent, session or environment of the run's, and notes its pid.
fn tree(sls: &str) -> Tree {
    let tree = Tree::with_main(&sls.replace("detach ", "sh @ROOT@/detach "));
    let script = "cd @ROOT@/work\n\
                  (env -i setsid sh -c 'echo $$ > .$0; mv .$0 $0; exec sleep 100' $1 >/dev/null 2>&1 &)\n\
                  until test -e $1; do sleep 0.01; done";
    let module = "import os\ndef run(name):\n    os.system(name)\n    \
                  return dict(name=name, result=True, changes={}, comment='')";
    tree.file("detach", script).file("salt/_states/shell.py", module);
    tree
}

fn pid(tree: &Tree, name: &str) -> u32 {
    tree.read(&format!("work/{name}")).trim().parse().unwrap()
}

#[track_caller]
fn assert_spared(tree: &Tree, name: &str) {
    assert!(process_state(pid(tree, name)).is_some(), "{name} was ended");
    kill(Pid::from_raw(pid(tree, name) as i32), SIGKILL).unwrap();
}

#[test]
fn a_cancel_ends_them_and_spares_the_services_of_earlier_states() {
    for function in ["cmd.run", "shell.run"] {
        let tree = tree(&format!(
            "first: {{cmd.run: [name: detach by_command]}}\n\
             second: {{shell.run: [name: detach by_module]}}\n\
             third: {{{function}: [name: 'detach doomed; {}']}}\n",
            gate("gate")
        ));
        let run = tree.start_applying(&[]);
        tree.wait_at_gate("gate");
        run.signal(SIGINT);
        run.finish().exits(130);
        wait_until_gone(&[pid(&tree, "doomed")]);
        ["by_command", "by_module"].iter().for_each(|name| assert_spared(&tree, name));
    }
}

#[test]
fn a_deadline_ends_them() {
    let tree = tree(
        "state: {cmd.run: [name: 'detach state; sleep 100', state_timeout: 3, parallel: True]}\n\
         command: {cmd.run: [name: 'detach command; sleep 100', timeout: 3, onlyif: detach condition]}\n",
    );
    tree.apply(&[]).exits(1).says("timed out after 3 s");
    wait_until_gone(&["state", "command"].map(|name| pid(&tree, name)));
    assert_spared(&tree, "condition");
}

#[test]
fn so_does_the_death_of_their_worker() {
    let tree = tree(&format!("it: {{cmd.run: [name: 'detach doomed; {}']}}", gate("gate")));
    let run = tree.start_applying(&[]);
    kill(Pid::from_raw(tree.wait_at_gate("gate")[1] as i32), SIGKILL).unwrap();
    run.finish().exits(1);
    wait_until_gone(&[pid(&tree, "doomed")]);
}

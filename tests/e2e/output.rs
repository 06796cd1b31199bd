//! Results as they reach the screen.

use crate::fixture::Tree;

const STATES: &str = "
clean: test.succeed_without_changes
broken: test.fail_without_changes
";

#[test]
fn a_state_run_is_shown_as_highstate_and_anything_else_as_nested() {
    let tree = Tree::with_main(STATES);
    let run = tree.saltern(&["call", "state.apply", "main"]).exits(1);
    assert!(run.stdout.starts_with("local:\n----------\n          ID: clean\n"), "{}", run.stdout);
    run.says("\nSummary for local\n------------\nSucceeded: 1\nFailed:    1\n");
    assert_eq!(tree.saltern(&["call", "test.ping"]).exits(0).stdout, "local:\n    True\n");
}

#[test]
fn flags_and_config_choose_how_much_is_shown() {
    let tree = Tree::with_main(STATES);
    tree.config("state_output_profile: false");
    let run = tree.saltern(&["call", "--state-output=terse", "--state-verbose=False", "state.apply", "main"]);
    let line = "  Name: broken - Function: test.fail_without_changes - Result: Failed";
    assert!(run.stdout.starts_with(&format!("local:\n{line}\n\nSummary")), "{}", run.stdout);
}

#[test]
fn each_outputter_can_be_asked_for() {
    let tree = Tree::new();
    let shown = |flags: &[&str]| tree.saltern(&[&["call", "test.ping"], flags].concat()).exits(0).stdout;
    assert_eq!(shown(&["--out=json"]), "{\n    \"local\": true\n}\n");
    assert_eq!(shown(&["--out=json", "--out-indent=-1"]), "{\"local\": true}\n");
    assert_eq!(shown(&["--out=yaml"]), "local: true\n");
    assert_eq!(shown(&["--out=txt"]), "local: True\n");
    assert_eq!(shown(&["--out=quiet"]), "");
    assert_eq!(shown(&["--force-color"]), "\x1b[0;36mlocal\x1b[0;0m:\n    \x1b[0;1;33mTrue\x1b[0;0m\n");
}

#[test]
fn a_tree_cannot_act_on_the_terminal() {
    let tree = Tree::with_main(r#""wipe\e[2J": test.succeed_without_changes"#);
    let run = tree.saltern(&["call", "state.apply", "main"]).exits(0).says(r"ID: wipe\x1b[2J");
    assert!(!run.stdout.contains('\x1b') && !run.stderr.contains('\x1b'));
}

#[test]
fn a_table_keeps_what_salts_drops_from_its_rows_and_owns_up_to_the_rest() {
    let tree = Tree::new();
    tree.config("{out.table.separate_rows: false, out.table.width: 6}");
    let rows = "[{a: 1, b: one two}, {b: x, c: 3}]";
    let run = tree.saltern(&["call", "test.echo", rows, "--out=table"]).exits(0);
    let lines =
        ["| A |  B  | C |", "---------------", "| 1 | one |   |", "|   | two |   |", "|   |  x  | 3 |"];
    assert_eq!(run.stdout.lines().skip(2).map(str::trim).collect::<Vec<_>>(), lines);
    tree.saltern(&["call", "test.ping", "--out=table"]).exits(0).says("leaves out 1 other value");
}

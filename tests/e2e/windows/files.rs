//! Owners and access lists. Wine makes them up from a file's mode, and so keeps little of them.

use serde_json::json;

use super::{User, converge, evaluate, is_wine, need_windows, system};
use crate::fixture::Tree;

const EVERYONE: &str = "S-1-1-0";
const ADMINISTRATORS: &str = "S-1-5-32-544";

#[test]
fn a_file_with_the_right_owner_is_left_alone_and_an_unknown_one_makes_no_file() {
    need_windows();
    let tree = Tree::new();
    let seen = evaluate(
        tree.file("work/a", ""),
        "salt.file.get_uid('@ROOT@/work/a'), salt.file.user_to_uid(salt.file.get_user('@ROOT@/work/a')),
        salt.file.chown('@ROOT@/work/a', salt.file.get_uid('@ROOT@/work/a')),
        salt.file.user_to_uid(salt.file.uid_to_user('S-1-5-18')), salt.file.user_to_uid('no such raker'),
        salt.file.mkdir('@ROOT@/work/b/c'), salt.file.makedirs('@ROOT@/work/d/file')",
    );
    let owner = seen[0].as_str().unwrap();
    assert_eq!(seen, json!([owner, owner, true, "S-1-5-18", "", true, null]));
    assert!(
        tree.path("work/b/c").is_dir() && tree.path("work/d").is_dir() && !tree.path("work/d/file").exists()
    );
    converge(&tree, &format!("file.managed: [name: '@ROOT@/work/a', contents: brine, user: {owner}]"));
    converge(&tree, &format!("file.directory: [name: '@ROOT@/work/e', user: {owner}, recurse: [user]]"));
    tree.file(
        "salt/main.sls",
        "it: {file.managed: [name: '@ROOT@/work/f', win_perms: {raker: {perms: read}}]}",
    );
    tree.apply(&["test=True"]).exits(0);
    tree.apply(&[]).exits(1).says("User raker is not available");
    assert!(!tree.path("work/f").exists());
}

#[test]
fn a_grant_is_foreseen_and_made() {
    need_windows();
    let tree = Tree::new();
    let rules = format!("{{{EVERYONE}: {{perms: full_control}}}}");
    let granted = json!({EVERYONE: {"permissions": "full_control"}});
    tree.file(
        "salt/main.sls",
        &format!("it: {{file.managed: [name: '@ROOT@/work/a', contents: brine, win_perms: {rules}]}}"),
    );
    assert_eq!(tree.apply(&[]).exits(0).state("it")["changes"]["grant_perms"], granted);
    let check = || tree.call(&["file.check_perms", "@ROOT@/work/b", &format!("grant_perms={rules}")]);
    tree.file("work/b", "").config("test: True");
    let foreseen = check().exits(0).value();
    assert_eq!((&foreseen["result"], &foreseen["changes"]["grant_perms"]), (&json!(null), &granted));
    let set = tree.call(&["file.set_perms", "@ROOT@/work/b", &format!("grant_perms={rules}")]).exits(0);
    assert_eq!(set.value(), json!({"grant": granted}));
    let reset = tree.call(&["file.check_perms", "@ROOT@/work/b", "reset=True"]).exits(0).value();
    let everyone = tree.call(&["file.uid_to_user", EVERYONE]).exits(0).value();
    let kept =
        reset["changes"]["remove_perms"][everyone.as_str().unwrap()]["grant"]["permissions"].to_string();
    assert!(kept.contains(if is_wine() { "write data" } else { "Full control" }), "{reset}");
}

#[test]
fn an_access_list_lets_in_only_whom_it_names() {
    let (user, tree) = (User::new(), Tree::new());
    let (name, path) = (&user.name, tree.path("work").join("a").display().to_string());
    let can_read = || user.run(&tree, &format!("type \"{path}\""))["stdout"] == "brine";
    let state = |contents, grants: &str, rest: &str| {
        format!(
            "file.managed: [name: '{path}', contents: {contents}, win_inheritance: False, win_perms_reset: True,
            win_perms: {{{ADMINISTRATORS}: {{perms: full_control}}, {grants}}}, {rest}]"
        )
    };
    converge(&tree, &state("brine", "", ""));
    assert!(!can_read());
    let reads = format!("{name}: {{perms: read}}");
    let [foreseen, made] = converge(&tree, &state("brine", &reads, &format!("win_owner: {name}")));
    assert_eq!(made["changes"], json!({"owner": name, "grant_perms": {name: {"permissions": "read"}}}));
    assert_eq!(foreseen["changes"], made["changes"]);
    assert!(can_read());
    converge(&tree, &state("brine", &reads, &format!("win_deny_perms: {{{name}: {{perms: [read_data]}}}}")));
    assert!(!can_read());
    let [_, made] = converge(&tree, &state("salt", "", &format!("win_owner: {name}")));
    assert_eq!(made["changes"]["remove_perms"][name]["grant"]["permissions"], "Read");
    assert!(!system("icacls", &[&path]).contains(&format!("{name}:")));
}

#[test]
fn a_folder_hands_its_entries_down_and_recursion_sets_owners() {
    let (user, tree) = (User::new(), Tree::new());
    let name = &user.name;
    tree.file("work/top/below/a", "");
    let rules = format!("win_perms: {{{name}: {{perms: modify, applies_to: files_only}}}}");
    converge(&tree, &format!("file.directory: [name: '@ROOT@/work/top', {rules}]"));
    let file = tree.path(r"work\top\below\a").display().to_string();
    assert!(system("icacls", &[&file]).contains(&format!("{name}:(I)(M)")));
    converge(&tree, &format!("file.directory: [name: '@ROOT@/work/top', user: {name}, recurse: [user]]"));
    assert_eq!(tree.call(&["file.get_user", &file]).exits(0).value(), json!(name));
}

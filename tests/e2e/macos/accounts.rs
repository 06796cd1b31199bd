//! `user` and `group`, through `dscl` and `dseditgroup`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde_json::json;

use super::machine::shell;
use crate::fixture::Tree;

pub fn users_are_added_changed_and_removed(tree: &Tree) {
    tree.settles("group.present: [name: rakers]");
    let ann =
        "user.present: [name: pondann, fullname: 'Ames, Ann', groups: [rakers], password: \"it's 1 Secret\"]";
    let made = tree.settles(ann);
    let uid = made["uid"].as_u64().unwrap();
    let entry = json!({
        "name": "pondann", "uid": uid, "gid": 20, "groups": ["rakers", "staff"], "home": "/Users/pondann",
        "shell": "/bin/bash", "fullname": "Ames, Ann", "passwd": "XXX-REDACTED-XXX",
    });
    assert_eq!(made, entry);
    assert!(uid > 500);
    assert_eq!(shell("id -u pondann"), uid.to_string());
    assert_eq!(u64::from(Path::new("/Users/pondann").metadata().unwrap().uid()), uid);
    shell("dscl . -authonly pondann \"it's 1 Secret\"");

    let changed =
        tree.settles("user.present: [name: pondann, shell: /bin/sh, groups: [], password: Other-2]");
    assert_eq!(changed, json!({"shell": "/bin/sh", "groups": ["staff"], "passwd": "XXX-REDACTED-XXX"}));
    tree.refuses("user.present: [name: pondann, uid: 7001]", "allow_uid_change");
    tree.refuses(&format!("user.present: [name: pondbob, uid: {uid}]"), "another user has the uid");
    tree.refuses("user.present: [name: PondAnn]", "is taken");

    assert_eq!(tree.answer(&["user.chgroups", "pondann", "rakers"]), true);
    assert_eq!(tree.answer(&["user.rename", "pondann", "pondanne"]), true);
    assert_eq!(tree.answer(&["user.list_groups", "pondanne"]), json!(["rakers", "staff"]));
    assert_eq!(tree.answer(&["user.primary_group", "pondanne"]), "staff");
    assert_eq!(tree.settles("user.absent: [name: pondanne, purge: True]"), json!({"pondanne": "removed"}));
    assert!(!Path::new("/Users/pondann").exists());
    assert_eq!(tree.answer(&["group.info", "rakers"])["members"], json!([]));

    let made = tree.settles("user.present: [name: pondd, system: True, usergroup: True, home: /var/empty]");
    assert!(made["uid"].as_u64().unwrap() < 500 && made["groups"] == json!(["pondd"]), "{made}");
    assert!(tree.answer(&["user.list_users"]).as_array().unwrap().contains(&json!("pondd")));
    tree.settles("user.absent: [name: pondd, purge: True]");
    assert!(Path::new("/var/empty").is_dir());
}

pub fn groups_are_added_changed_and_removed(tree: &Tree) {
    for name in ["pan1", "pan2"] {
        assert_eq!(tree.answer(&["user.add", name, "createhome=False"]), true);
    }
    let made = tree.settles("group.present: [name: panners, gid: 7100, members: [pan1]]");
    assert_eq!(made, json!({"name": "panners", "passwd": "*", "gid": 7100, "members": ["pan1"]}));
    tree.settles("group.present: [name: panners, gid: 7101, members: [pan2]]");
    assert!(shell("id -G pan2").split(' ').any(|gid| gid == "7101"));
    assert!(!shell("id -G pan1").split(' ').any(|gid| gid == "7101"));

    tree.refuses("group.present: [name: panners, members: [nobody-such]]", "not found");
    assert_eq!(tree.answer(&["group.adduser", "group=panners", "name=pan1"]), true);
    assert_eq!(tree.answer(&["group.info", "panners"])["members"], json!(["pan2", "pan1"]));
    shell("dscl . -delete /Users/pan2");
    tree.settles("group.present: [name: panners, delusers: [pan2]]");

    tree.refuses("group.present: [name: twin, gid: 7101]", "another group has the gid");
    assert_eq!(tree.settles("group.present: [name: twin, gid: 7101, non_unique: True]")["gid"], 7101);
    for name in ["twin", "panners"] {
        assert_eq!(tree.settles(&format!("group.absent: [name: {name}]")), json!({name: ""}));
    }
}

pub fn what_macos_lacks_is_refused(tree: &Tree) {
    for argument in ["workphone", "maxdays", "password_lock", "hash_password", "persist_home"] {
        tree.refuses(
            &format!("user.present: [name: pondeve, {argument}: 1]"),
            &format!("'{argument}' on macOS"),
        );
    }
    tree.refuses("user.present: [name: pond/eve]", "not a valid name");
    tree.refuses("group.present: [name: _pond]", "the system's");
    tree.call(&["user.chshell", "pondeve", "/bin/sh"]).exits(1).says("no local user");
    assert_eq!(tree.answer(&["user.info", "pondeve"]), json!({}));
}

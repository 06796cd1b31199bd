//! What `data` and `state.request` keep in the cache.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::fixture::Tree;

#[test]
fn salts_own_datastore_is_read_and_a_damaged_one_is_kept() {
    let tree = Tree::new();
    tree.config("cachedir: '@ROOT@/cache'").call(&["data.update", "a", "1"]).exits(0);
    let path = tree.path("cache/datastore");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let short_forms = b"\x82\xa1n\x96\x07\xff\xd0\x80\xcd\x01\x00\xd1\xfe\xd4\xca\x3f\xc0\0\0\xd9\x01t\x93\xc0\xc3\xa2\xc3\xa9";
    std::fs::write(&path, short_forms).unwrap();
    tree.call(&["data.update", "more", "{big: 18446744073709551615}"]).exits(0);
    assert_eq!(
        tree.call(&["data.items"]).value(),
        json!({"n": [7, -1, -128, 256, -300, 1.5], "t": [null, true, "é"], "more": {"big": u64::MAX}})
    );
    for damaged in [&short_forms[..9], b"\xdf\xff\xff\xff\xff", &[0x91; 5000]] {
        std::fs::write(&path, damaged).unwrap();
        tree.call(&["data.update", "a", "1"]).exits(1).says("datastore is damaged");
        assert_eq!(std::fs::read(&path).unwrap(), damaged);
    }
}

#[test]
fn parallel_updates_all_land() {
    let tree = Tree::with_main(
        "{% for n in range(8) %}\nk{{ n }}: {module.run: [data.update: [k{{ n }}, 1], parallel: true]}\n{% endfor %}",
    );
    tree.apply(&[]).exits(0);
    assert_eq!(tree.call(&["data.keys"]).value().as_array().unwrap().len(), 8);
}

#[test]
fn a_request_runs_once_and_leaves_the_others() {
    let tree = Tree::with_main("@ROOT@/work/{{ pillar.n }}: file.touch");
    tree.call(&["state.request", "main", "pillar={n: first}"]).exits(0).says("first");
    tree.call(&["state.request", "main", "pillar={n: second}", "name=later"]).exits(0);
    tree.call(&["state.run_request", "test=True"]).exits(0);
    assert!(!tree.path("work/first").exists());
    assert_eq!(tree.call(&["state.check_request", "default"]).value()["mods"], "main");
    tree.call(&["state.run_request"]).exits(0);
    assert!(tree.path("work/first").exists());
    assert_eq!(tree.call(&["state.run_request"]).value(), json!({}));
    assert_eq!(tree.call(&["state.clear_request", "absent"]).value(), false);
    assert_eq!(tree.call(&["state.clear_request", "later"]).value(), true);
    assert_eq!(tree.call(&["state.check_request"]).value(), json!({}));
}

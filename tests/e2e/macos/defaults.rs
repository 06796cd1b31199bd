//! `macdefaults`.

use serde_json::{Value, json};

use super::machine::shell;
use crate::fixture::Tree;

pub fn preferences_keep_their_types(tree: &Tree) {
    let write = |rest: &str| format!("macdefaults.write: [domain: org.saltern.types, {rest}]");
    for (name, value, vtype, shown, stored) in [
        ("count", "'12'", "int", "12", "integer"),
        ("flag", "'YES'", "bool", "True", "boolean"),
        ("ratio", "2", "float", "2.0", "float"),
        ("text", "\"<a> & 'b' é\"", "null", "<a> & 'b' é", "string"),
        ("digits", "12", "string", "12", "string"),
        ("since", "86400", "date", "1970-01-02T00:00:00Z", "date"),
        ("blob", "salt", "data", "b'salt'", "data"),
    ] {
        let changes = tree.settles(&write(&format!("name: {name}, value: {value}, vtype: {vtype}")));
        assert_eq!(changes, json!({"written": format!("org.saltern.types {name} is set to {shown}")}));
        assert_eq!(
            shell(&format!("defaults read-type org.saltern.types {name}")),
            format!("Type is {stored}")
        );
    }
    assert_eq!(tree.call(&["macdefaults.read", "org.saltern.types", "count"]).exits(0).value(), 12);
    assert_eq!(tree.call(&["macdefaults.cast_value_to_vtype", "True", "string"]).exits(0).value(), "YES");
    tree.refuses(&write("name: flag, value: perhaps, vtype: bool"), "of the type boolean");
    tree.refuses(&write("name: since, value: 1.0e+300, vtype: date"), "of the type date");
    tree.refuses(&write("name: flag, value: 1, vtype: truth"), "none of string");

    let changes = tree.settles("macdefaults.absent: [name: count, domain: org.saltern.types]");
    assert_eq!(changes, json!({"absent": "org.saltern.types count is now absent"}));
    assert_eq!(tree.answer(&["macdefaults.read", "org.saltern.types", "digits"]), "12");

    let user = super::homebrew::owner();
    tree.settles(&write(&format!("name: own, value: 1, user: {user}")));
    assert_eq!(tree.answer(&["macdefaults.read", "org.saltern.types", "own", &user]), 1);
    assert_eq!(tree.answer(&["macdefaults.read", "org.saltern.types", "own"]), Value::Null);
}

pub fn nested_preferences_are_edited_in_place(tree: &Tree) {
    let domain = "org.saltern.nested";
    let write = |rest: &str| format!("macdefaults.write: [domain: {domain}, name_separator: ., {rest}]");
    let report = tree.call(&["macdefaults.write", domain, "pond", "{depths: [1, 2]}"]).exits(0).value();
    assert_eq!(report["retcode"], 0);
    tree.settles(&write("name: pond.depths.1, value: 5"));
    tree.settles(&write("name: pond.depths, value: [7, 8], vtype: array-add"));
    tree.settles(&write("name: pond, value: {dry: False}, vtype: dict-add"));
    tree.settles(&write("name: pond.rakes, value: [oak], vtype: array-add"));
    tree.refuses(&write("name: pond.depths.9, value: 1"), "no dictionary");
    tree.refuses(&write("name: lake.depth, value: 1"), "no dictionary");
    tree.refuses(
        &format!("macdefaults.absent: [domain: {domain}, name_separator: ., name: pond.depths.0]"),
        "array",
    );
    let delete = || tree.call(&["macdefaults.delete", domain, "pond/depths/3", "key_separator=/"]).value();
    assert_eq!((delete()["retcode"].take(), delete()), (json!(0), Value::Null));
    let pond = json!({"depths": [1, 5, 7], "dry": false, "rakes": ["oak"]});
    assert_eq!(tree.answer(&["macdefaults.read", domain, "pond"]), pond);
}

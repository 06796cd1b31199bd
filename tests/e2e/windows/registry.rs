//! `reg`, `win_path` and permanent variables, with reg.exe as the witness.

use serde_json::json;

use super::{converge, evaluate, need_throwaway_machine, system, unique};
use crate::fixture::Tree;

const MACHINE_VARIABLES: &str = r"HKLM\SYSTEM\CurrentControlSet\Control\Session Manager\Environment";

fn query(key: &str, name: &str) -> String {
    system("reg", &["query", key, "/v", name]).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn states_add_and_remove_values_and_keys() {
    need_throwaway_machine();
    let (tree, top) = (Tree::new(), format!(r"HKLM\SOFTWARE\{}", unique()));
    let key = format!(r"{top}\Ponds");
    let [foreseen, made] =
        converge(&tree, &format!("reg.present: [name: '{key}', vname: n, vdata: 255, vtype: REG_DWORD]"));
    assert!(foreseen["result"].is_null());
    assert_eq!(foreseen["changes"]["reg"]["Will add"], made["changes"]["reg"]["Added"]);
    assert_eq!(made["changes"]["reg"]["Added"]["Value"], 255);
    assert!(query(&key, "n").ends_with("REG_DWORD 0xff"));
    let text = format!("reg.present: [name: '{key}', vname: t, vdata: '%TEMP%'");
    converge(&tree, &format!("{text}, vtype: REG_EXPAND_SZ]"));
    tree.file("salt/main.sls", &format!("it:\n  {text}]")).apply(&[]).exits(0).says("already present");
    let [_, made] = converge(&tree, &format!("reg.absent: [name: '{key}', vname: n]"));
    assert_eq!(made["changes"], json!({"reg": {"Removed": {"Key": key, "Entry": "n"}}}));
    let [_, made] = converge(&tree, &format!("reg.key_absent: [name: '{top}']"));
    assert_eq!(made["changes"], json!({"reg": {"Removed": {"Key": top}}}));
}

#[test]
fn functions_read_what_another_program_wrote() {
    need_throwaway_machine();
    let (tree, key) = (Tree::new(), unique());
    let path = format!(r"HKCU\{key}");
    system("reg", &["add", &path, "/v", "m", "/t", "REG_MULTI_SZ", "/d", r"a\0b", "/f"]);
    tree.file("salt/a.reg", &format!("REGEDIT4\r\n\r\n[HKEY_CURRENT_USER\\{key}\\Sub]\r\n\"i\"=\"x\"\r\n"));
    let long = "long ".repeat(200);
    let seen = evaluate(
        &tree,
        &format!(
            "salt.reg.list_values('HKCU', '{key}'), salt.reg.read_value('HKCU', '{key}').vdata,
            salt.reg.import_file('salt://a.reg'), salt.reg.list_keys('HKCU', '{key}'),
            salt.reg.set_value('HKCU', '{key}', 't', '{long}'), salt.reg.read_value('HKCU', '{key}', 't').vdata,
            salt.reg.delete_value('HKCU', '{key}', 't'), salt.reg.delete_value('HKCU', '{key}', 't'),
            salt.reg.value_exists('HKCU', '{key}', 't'), salt.reg.read_value('HKCU', '{key}', 't').success,
            salt.reg.delete_key_recursive('HKCU', '{key}'), salt.reg.key_exists('HKCU', '{key}'),
            salt.reg.list_keys('HKCU', '{key}')[0], salt.reg.broadcast_change() is boolean"
        ),
    );
    let value = json!({"hive": "HKCU", "key": key, "vname": "m", "vdata": ["a", "b"], "vtype": "REG_MULTI_SZ", "success": true});
    let removal = json!({"Deleted": [format!(r"{path}\Sub"), path], "Failed": []});
    let expected = json!([
        [value],
        "(value not set)",
        true,
        ["Sub"],
        true,
        long,
        true,
        null,
        false,
        false,
        removal,
        false,
        false,
        true
    ]);
    assert_eq!(seen, expected);
}

#[test]
fn the_path_gains_and_loses_a_folder_and_keeps_the_rest() {
    need_throwaway_machine();
    let (tree, folder, before) = (Tree::new(), format!(r"C:\{}", unique()), query(MACHINE_VARIABLES, "Path"));
    let [foreseen, made] = converge(&tree, &format!("win_path.exists: [name: '{folder}/', index: 0]"));
    assert_eq!(made["changes"], json!({"index": {"old": null, "new": 0}}));
    assert_eq!(foreseen["changes"], made["changes"]);
    assert!(query(MACHINE_VARIABLES, "Path").contains(&format!("_SZ {folder};")));
    let [_, made] = converge(&tree, &format!("win_path.absent: [name: '{folder}']"));
    assert_eq!(made["changes"], json!({"removed": folder}));
    let seen = evaluate(
        &tree,
        "salt.win_path.add('C:/pond', rehash=False), salt.win_path.get_path()[-1], salt.environ.get('PATH')[-7:],
        salt.win_path.remove('c:/POND'), salt.win_path.exists('C:/pond'), salt.win_path.rehash() is boolean",
    );
    assert_eq!(seen, json!([true, r"C:\pond", r"C:\pond", true, false, true]));
    assert_eq!(
        query(MACHINE_VARIABLES, "Path").trim_end_matches(';'),
        before.trim_end_matches(';').replace(";;", ";")
    );
}

#[test]
fn a_permanent_variable_is_stored_once_and_seen_by_each_run() {
    need_throwaway_machine();
    let (tree, name) = (Tree::new(), unique());
    for (permanent, key) in [("True", r"HKCU\Environment"), ("HKLM", MACHINE_VARIABLES)] {
        let state = |rest| format!("environ.setenv: [name: {name}, permanent: {permanent}, {rest}]");
        let [_, made] = converge(&tree, &state("value: brine"));
        assert_eq!(made["changes"], json!({&name: "brine"}));
        assert!(query(key, &name).ends_with("REG_SZ brine"));
        tree.file(
            "salt/main.sls",
            &format!("it: {{{}}}\nsaid: {{cmd.run: [name: 'echo %{name}%']}}", state("value: brine")),
        );
        assert_eq!(tree.apply(&[]).exits(0).state("said")["changes"]["stdout"], "brine");
        converge(&tree, &state("value: False, false_unsets: True"));
        assert!(!system("reg", &["query", key]).contains(&name));
    }
}

//! What `check` knows of the states for keys and firewalls. Their runs are in `system/cases`.

use crate::fixture::Tree;

#[test]
fn check_finds_wrong_values_without_any_key_or_program() {
    let tree = Tree::with_main(
        "
key: {x509.private_key_managed: [name: '@ROOT@/a.key', algo: ec, keysize: 2048]}
mode: {x509.pem_managed: [name: '@ROOT@/b.key', text: /b, mode: 999]}
usage: {x509.certificate_managed: [name: '@ROOT@/a.crt', signing_private_key: /a, keyUsage: signing]}
trust: {gpg.present: [trust: blindly]}
perms: {acl.present: [acl_type: user, perms: rwz]}
ports: {iptables.append: [chain: INPUT, dports: [1, 2]]}
limit: {nftables.append: [chain: input, limit: 1/second]}
",
    );
    let faults = ["[256, 384, 521]", "999", "'signing'", "blindly", "'rwz'", "needs a protocol", "'limit'"];
    faults.into_iter().fold(tree.call(&["state.check", "main"]).exits(1), |run, fault| run.says(fault));
}

#[cfg(unix)]
#[test]
fn a_change_of_only_the_mode_counts_and_a_single_state_has_it_inside() {
    if std::process::Command::new("openssl").arg("version").output().is_err() {
        crate::fixture::skip("no openssl");
    }
    let tree =
        Tree::with_main("key: {x509.private_key_managed: [name: '@ROOT@/a.key', algo: ec, mode: 600]}");
    let key = tree.expand("@ROOT@/a.key");
    let single = ["state.single", "x509.private_key_managed", &key, "algo=ec", "--detailed-exitcodes"];
    tree.call(&single).exits(2);
    tree.call(&single).exits(0);
    assert_eq!(tree.apply(&[]).exits(0).value().as_object().unwrap().len(), 2);

    let reports = tree.call(&single).exits(2).value();
    let [report] = Vec::from_iter(reports.as_object().unwrap().values())[..] else { panic!("{reports}") };
    assert_eq!(report["sub_state_run"][0]["changes"], serde_json::json!({"mode": "0400"}));
    let changers = tree.saltern(&["jobs", "list", "--path", &key, "--out", "json"]).exits(0).json();
    assert_eq!(changers.as_array().unwrap().len(), 3);
}

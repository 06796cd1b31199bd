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

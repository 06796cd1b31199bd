//! Sources that must be signed, with keys that the real gpg and openssl make.

use std::process::Command;

use super::names_in;
use crate::fixture::{Tree, skip};

/// Runs shell commands in the tree's file root, and returns what they print.
fn shell(tree: &Tree, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(tree.path("salt")).env("GNUPGHOME", tree.path("keys"));
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn needs(program: &str) {
    if Command::new(program).arg("--help").output().is_err() {
        skip(format!("needs {program}"));
    }
}

/// Applies `file.managed` to a file that has other contents, and tells whether it has the source's afterwards.
#[track_caller]
fn is_taken(tree: &Tree, arguments: &str) -> bool {
    let sls = format!("it:\n  file.managed: [name: '@ROOT@/work/file', {arguments}]");
    let state = tree.file("salt/main.sls", &sls).file("work/file", "old").apply(&[]).state("it");
    let is_taken = state["result"] == true;
    assert_eq!(tree.read("work/file") != "old", is_taken, "{state}");
    assert!(is_taken || state["comment"].to_string().contains("signature could not be verified"), "{state}");
    is_taken
}

#[test]
fn gpg_takes_only_good_signatures_of_the_named_keys() {
    needs("gpg");
    let tree = Tree::new();
    let fingerprints = shell(
        &tree,
        r#"mkdir -m 700 ../keys; trap 'gpgconf --kill gpg-agent' EXIT
        for who in ann bob rex; do gpg --batch --passphrase '' --quick-gen-key $who@test ed25519 sign; done
        echo new > file; echo forged > forged; tar cf it.tar file
        gpg -u ann@ -u bob@ -o both.sig -b file; gpg -u rex@ -o revoked.sig -b file; gpg -u ann@ -b it.tar
        sha256sum file > sums; gpg -u ann@ --clearsign sums
        { sha256sum forged; cat sums.asc; } > padded.asc
        gpg --export bob@ > ../bob.gpg
        prints=$(gpg --with-colons -k | awk -F: '/^fpr/ { print $10 }'); set -- $prints
        sed 's/^:-/-/' ../keys/openpgp-revocs.d/$3.rev | gpg --batch --import
        echo $prints"#,
    );
    let [ann, bob, rex] = fingerprints.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{fingerprints}")
    };
    let (both, local) = ("source: 'salt://file', signature: 'salt://both.sig'", "source: '@ROOT@/salt/file'");
    for (arguments, expected) in [
        (both.to_owned(), true),
        (format!("{both}, signed_by_all: [{ann}, {}]", bob.to_lowercase()), true),
        (format!("{both}, signed_by_all: [{ann}, {rex}]"), false),
        (format!("{both}, signed_by_any: [{rex}, {bob}]"), true),
        (format!("{both}, keyring: '@ROOT@/bob.gpg', signed_by_any: {bob}"), true),
        (format!("{both}, keyring: '@ROOT@/bob.gpg', signed_by_any: {ann}"), false),
        ("source: 'salt://forged', signature: 'salt://both.sig'".to_owned(), false),
        ("source: 'salt://file', signature: 'salt://revoked.sig'".to_owned(), false),
        ("source: 'salt://sums.asc', signature: true".to_owned(), true),
        (format!("{local}, signature: true"), false),
        (format!("{local}, source_hash: 'salt://sums.asc', source_hash_sig: true"), true),
        (format!("{local}, source_hash: 'salt://sums', source_hash_sig: true"), false),
    ] {
        assert_eq!(
            is_taken(&tree, &format!("gnupghome: '@ROOT@/keys', {arguments}")),
            expected,
            "{arguments}"
        );
    }

    let state = |function, arguments: &[&str]| {
        tree.call(
            &[&["state.single", function, "@ROOT@/work/new", "gnupghome=@ROOT@/keys"], arguments].concat(),
        )
    };
    let padded = ["source=@ROOT@/salt/forged", "source_hash=salt://padded.asc", "source_hash_sig=True"];
    state("file.managed", &padded).says("does not match actual checksum");
    let archive = ["source=salt://it.tar", "enforce_toplevel=False"];
    state("archive.extracted", &[&archive[..], &["signature=salt://both.sig"]].concat())
        .says("not be verified");
    assert_eq!(names_in(&tree, "work"), ["file"]);
    state("archive.extracted", &[&archive[..], &["signature=salt://it.tar.sig"]].concat()).exits(0);
    assert_eq!(tree.read("work/new/file"), "new\n");
}

#[test]
fn bare_keys_of_each_kind_are_a_back_end() {
    needs("openssl");
    let tree = Tree::new();
    shell(
        &tree,
        "echo new > file; echo forged > forged
        openssl genpkey -algorithm RSA -out rsa
        openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out ec
        openssl genpkey -algorithm ED25519 -out ed
        for key in rsa ec ed; do openssl pkey -in $key -pubout -out $key.pub; done
        openssl dgst -sha256 -sigopt rsa_padding_mode:pss -sign rsa -out rsa.sig file
        openssl dgst -sha256 -sign ec file | openssl base64 > ec.sig
        openssl pkeyutl -sign -rawin -inkey ed -in file -out ed.sig",
    );
    let signed =
        "sig_backend: asymmetric, signature: ['salt://rsa.sig', 'salt://ec.sig', '@ROOT@/salt/ed.sig']";
    let keys = format!("['salt://rsa.pub', '@ROOT@/salt/ec.pub', {:?}]", tree.read("salt/ed.pub"));
    assert!(is_taken(&tree, &format!("source: 'salt://file', {signed}, signed_by_all: {keys}")));
    assert!(!is_taken(&tree, &format!("source: 'salt://forged', {signed}, signed_by_any: {keys}")));
    let other =
        tree.call(&["asymmetric.verify", "text=new", "pubkey=salt://ec.pub", "signature=salt://ec.sig"]);
    assert_eq!(other.value()["res"], false);
}

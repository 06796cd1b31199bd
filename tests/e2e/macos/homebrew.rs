//! `pkg` and `pkgrepo`, with taps of their own.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::machine::shell;
use crate::fixture::Tree;

fn prefix() -> String {
    shell("for at in /opt/homebrew /usr/local; do if [ -x $at/bin/brew ]; then echo $at; break; fi; done")
}

/// The user whom Homebrew belongs to.
pub fn owner() -> String {
    shell(&format!("ls -lL {}/bin/brew | awk '{{print $3}}'", prefix()))
}

/// A git repository with the formula `NAME`, its alias `NAME-alias` and the cask `NAME-app`.
struct Tap {
    name: &'static str,
    folder: Tree,
}

impl Tap {
    fn new(name: &'static str) -> Self {
        let tap = Self { name, folder: Tree::new() };
        tap.run(&format!(
            "git init -q -b main tap; mkdir tap/Aliases; ln -s ../Formula/{name}.rb tap/Aliases/{name}-alias"
        ));
        tap.release("1.0");
        tap
    }

    fn run(&self, script: &str) {
        shell(&format!(
            "cd '{}'; {script}; chmod -R a+rX .; chown -R {} .",
            self.folder.root().display(),
            owner()
        ));
    }

    fn release(&self, version: &str) {
        let Self { name, folder } = self;
        self.run(&format!(
            "echo 'echo {version}' | tee {name} > {name}-app; tar czf {version}.tgz {name} {name}-app"
        ));
        let digest = Sha256::digest(std::fs::read(folder.path(&format!("{version}.tgz"))).unwrap());
        let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        let source = format!("url \"file://@ROOT@/{version}.tgz\"\nsha256 \"{digest}\"");
        let class = name[..1].to_uppercase() + &name[1..];
        let install = format!("def install\nbin.install \"{name}\"\nend");
        let formula = format!("class {class} < Formula\n{source}\nversion \"{version}\"\n{install}\nend\n");
        let cask = format!(
            "cask \"{name}-app\" do\nversion \"{version},77\"\n{source}\nbinary \"{name}-app\"\nend\n"
        );
        folder
            .file(&format!("tap/Formula/{name}.rb"), &formula)
            .file(&format!("tap/Casks/{name}-app.rb"), &cask);
        let git = "git -C tap -c 'safe.directory=*' -c user.name=test -c user.email=test@example.invalid";
        self.run(&format!("{git} add .; {git} commit -qm {version}"));
    }

    fn add(&self, tree: &Tree) {
        let (name, url) = (format!("saltern/{}", self.name), self.folder.path("tap"));
        let changes = tree.settles(&format!("pkgrepo.managed: [name: {name}, url: '{}']", url.display()));
        assert_eq!(changes, json!({"repo": name}));
    }
}

pub fn formulae_and_casks_come_and_go(tree: &Tree) {
    let tap = Tap::new("brine");
    tap.add(tree);
    tree.refuses(
        "pkg.installed: [name: saltern/brine/brine, version: '0.9', refresh: False]",
        "only version 1.0",
    );
    tree.refuses("pkg.installed: [name: saltern/brine/none, refresh: False]", "No available formula");
    tree.refuses("pkg.installed: [name: saltern/brine/brine, fromrepo: x, refresh: False]", "'fromrepo'");

    let changes = tree.settles("pkg.installed: [name: saltern/brine/brine, refresh: False]");
    let new = json!({"old": "", "new": "1.0"});
    assert_eq!(changes, json!({"brine": new, "brine-alias": new, "saltern/brine/brine": new}));
    assert_eq!(tree.call(&["pkg.homebrew_prefix"]).exits(0).value(), prefix());
    let program = format!("{}/bin/brine", prefix());
    assert_eq!(shell(&format!("ls -lL {program} | awk '{{print $3}}'")), owner());
    assert_eq!(tree.answer(&["pkg.owner", &program]), "brine");
    assert!(tree.answer(&["pkg.file_list", "brine"])["files"].to_string().contains("/brine/1.0/bin/brine"));
    assert_eq!(tree.answer(&["pkg.info_installed", "brine"])["brine"]["tap"], "saltern/brine");
    assert!(!tree.answer(&["pkg.autoremove", "list_only=True"]).to_string().contains("brine"));

    let cask = "pkg.installed: [name: saltern/brine/brine-app, version: '1.0,77', options: [--cask], refresh: False]";
    assert_eq!(tree.settles(cask)["brine-app"], json!({"old": "", "new": "1.0,77"}));
    tree.refuses("pkgrepo.absent: [name: saltern/brine]", "Refusing to untap");
    let changes = tree.settles("pkg.removed: [pkgs: [brine, brine-app]]");
    assert_eq!((&changes["brine"]["old"], &changes["brine-app"]["new"]), (&json!("1.0"), &json!("")));
    assert_eq!(tree.settles("pkgrepo.absent: [name: saltern/brine]"), json!({"repo": "saltern/brine"}));
}

pub fn upgrades_respect_holds(tree: &Tree) {
    let tap = Tap::new("halite");
    tap.add(tree);
    tree.settles("pkg.installed: [pkgs: [saltern/halite/halite, saltern/halite/halite-app], refresh: False]");
    let held = tree.settles("pkg.held: [name: saltern/halite/halite, replace: True]");
    assert_eq!(held["saltern/halite/halite"]["changes"], json!({"old": "install", "new": "hold"}));
    assert_eq!(tree.answer(&["pkg.list_holds"]), json!(["halite"]));

    tap.release("1.10");
    let upgrades = tree.answer(&["pkg.list_upgrades", "include_casks=True"]);
    assert!(upgrades["halite-app"] == "1.10,77" && upgrades["saltern/halite/halite"].is_null(), "{upgrades}");
    tree.refuses("pkg.latest: [name: halite, refresh: False]", "held");
    tree.refuses("pkg.removed: [name: halite]", "held");
    tree.settles("pkg.unheld: [name: halite]");
    assert_eq!(tree.answer(&["pkg.list_upgrades", "refresh=False"])["saltern/halite/halite"], "1.10");

    let changes = tree.settles("pkg.latest: [name: halite-app, refresh: False]");
    assert_eq!(changes["halite-app"], json!({"old": "1.0,77", "new": "1.10,77"}));
    // The old version stays beside the new, and a removal must take both.
    let upgrade = "pkg.uptodate: [pkgs: [saltern/halite/halite], env: [HOMEBREW_NO_INSTALL_CLEANUP: 1]]";
    assert_eq!(tree.settles(upgrade)["halite"], json!({"old": "1.0", "new": "1.0,1.10"}));
    tree.settles("pkg.purged: [pkgs: [halite, halite-app]]");
    tree.settles("pkgrepo.absent: [name: saltern/halite]");
}

pub fn taps_are_added_for_an_install(tree: &Tree) {
    let tap = Tap::new("sel");
    tap.run("mkdir -p /srv/github/saltern; ln -s \"$PWD/tap\" /srv/github/saltern/homebrew-sel");
    let changes = tree.settles("pkg.installed: [name: saltern/sel/sel, taps: Saltern/homebrew-sel]");
    assert_eq!(changes["sel"]["new"], "1.0");
    let offered = tree.answer(&["pkg.latest_version", "none", "sel", "nor", "show_installed=True"]);
    assert_eq!(offered, json!({"none": "", "sel": "1.0", "nor": ""}));
    assert_eq!(tree.answer(&["pkg.list_repo_pkgs", "*-app"]), json!({"saltern/sel/sel-app": ["1.0,77"]}));

    // What another program installs in mid-run is seen.
    let brew = format!("cmd.run: [name: {}/bin/brew uninstall sel, runas: {}]", prefix(), owner());
    let sls = format!("a: {{pkg.installed: [name: sel]}}\nb: {{{brew}}}\nc: {{pkg.installed: [name: sel]}}");
    let run = tree.file("salt/main.sls", &sls).apply(&[]).exits(0);
    assert_eq!(run.state("c")["changes"]["sel"]["new"], "1.0");
}

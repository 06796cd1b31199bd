//! States and pillar from git remotes, which are repositories in the scratch folder.

mod checkouts;
mod faults;

use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::{Tree, skip};

impl Tree {
    /// Runs git in the repository `remotes/NAME`.
    fn git(&self, remote: &str, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=T", "-c", "user.email=t@example.invalid"]).args(args);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(self.path("remotes").join(remote));
        let Ok(output) = git.output() else { skip("there is no git") };
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    /// Commits files to a branch, which begins where the last commit was made. Returns the commit.
    fn commit(&self, remote: &str, branch: &str, files: &[(&str, &str)]) -> String {
        std::fs::create_dir_all(self.path("remotes").join(remote)).unwrap();
        self.git(remote, &["init", "--quiet"]);
        let is_new = self.git(remote, &["branch", "--list", branch]).is_empty();
        self.git(remote, &["checkout", if is_new { "-qb" } else { "-q" }, branch]);
        files.iter().for_each(|(name, text)| _ = self.file(&format!("remotes/{remote}/{name}"), text));
        self.git(remote, &["add", "."]);
        self.git(remote, &["commit", "--quiet", "--message", "A change"]);
        self.git(remote, &["rev-parse", "HEAD"])
    }

    fn serving(&self, remotes: &str) -> &Self {
        self.file(
            "etc/minion.d/git.conf",
            &format!("fileserver_backend: [roots, gitfs]\ngitfs_remotes: {remotes}"),
        )
    }

    fn served(&self, name: &str, saltenv: &str) -> Value {
        self.call(&["cp.get_file_str", &format!("salt://{name}?saltenv={saltenv}")]).value()
    }
}

#[test]
fn branches_tags_and_commits_are_environments() {
    let tree = Tree::new();
    let first = tree.commit("a", "master", &[("which", "first")]);
    tree.git("a", &["tag", "--message", "One", "v1"]);
    tree.commit("a", "master", &[("which", "second\n"), (".gitattributes", "* text eol=crlf")]);
    tree.commit("a", "topic/x", &[("which", "topic")]);
    let envs = || tree.call(&["cp.envs"]).exits(0).value();
    tree.serving("['file://@ROOT@/remotes/a']");
    assert_eq!(envs(), json!(["base", "topic/x", "v1"]));
    let seen = ["base", "topic/x", "v1", &first[..9], "master"].map(|saltenv| tree.served("which", saltenv));
    assert_eq!(json!(seen), json!(["second\n", "topic", "first", "first", false]));

    tree.serving("['@ROOT@/remotes/a']\ngitfs_base: v1\ngitfs_saltenv_blacklist: ['topic/.+']");
    assert_eq!((envs(), tree.served("which", "base")), (json!(["base", "master"]), json!("first")));
    assert_eq!(tree.served("which", "topic/x"), false);
    tree.serving(
        "['@ROOT@/remotes/a': [saltenv: [dev: [ref: topic/x]], ref_types: [branch], fallback: master]]",
    );
    assert_eq!(envs(), json!(["base", "dev"]));
    assert_eq!([tree.served("which", "dev"), tree.served("which", "v1")], ["topic", "second\n"]);
    tree.serving("['@ROOT@/remotes/a']\ngitfs_saltenv_whitelist: [base, 'topic*']");
    tree.git("a", &["branch", "--move", "topic/x", "topic"]);
    assert_eq!(envs(), json!(["base", "topic"]));
    tree.serving("['@ROOT@/remotes/a']\ngitfs_base: main");
    tree.apply(&[]).exits(1).says("has no 'main' to serve as the environment base");
}

#[test]
fn remotes_are_layered_with_their_roots_mountpoints_and_modules() {
    let tree = Tree::new();
    let main = "copy: {file.recurse: [name: '@ROOT@/work/copy', source: 'salt://files']}
{{ salt['pond.depth']() }}-{{ salt['own.word']() }}: test.nop";
    let states = [
        ("srv/top.sls", "base: {'*': [main]}\ndev: {'*': [extra]}"),
        ("srv/main.sls", main),
        ("srv/files/both", "from a"),
        ("srv/files/local", "from a"),
    ];
    tree.commit("a", "master", &states);
    tree.commit(
        "a",
        "dev",
        &[("srv/extra.sls", "extra: test.nop"), ("srv/_modules/own.py", "def word(): return 'dev'")],
    );
    tree.commit("a", "a-draft", &[("srv/_modules/own.py", "def word(): return 'draft'")]);
    tree.commit("b", "master", &[("both", "from b"), ("only", "from b")]);
    tree.commit("c", "master", &[("pond.py", "def depth(): return 3")]);
    tree.file("salt/files/local", "from the roots").serving(
        "
  - '@ROOT@/remotes/a': [root: srv/]
  - '@ROOT@/remotes/b': [mountpoint: 'salt://files']
  - '@ROOT@/remotes/b': [mountpoint: files/deep/er, all_saltenvs: master]
  - '@ROOT@/remotes/c': [mountpoint: _modules]",
    );
    let run = tree.call(&["state.apply", "--isolate"]).exits(0);
    assert!(run.state("3-dev")["result"] == true && run.state("extra")["result"] == true);
    let copies =
        ["local", "both", "only", "deep/er/both"].map(|name| tree.read(&format!("work/copy/{name}")));
    assert_eq!(copies, ["from the roots", "from a", "from b", "from b"]);
    assert_eq!(tree.served("files/deep/er/only", "dev"), "from b");
    assert_eq!(tree.call(&["state.apply"]).state("copy")["changes"], json!({}));
    tree.saltern(&["check"]).exits(0);
}

#[test]
fn the_git_pillar_follows_branches_and_mounts_other_remotes() {
    let tree = Tree::new();
    let top = "'{{ saltenv }}': {'*': [app, lent.more]}";
    tree.commit("a", "master", &[("p/top.sls", top), ("p/app.sls", "app: {from: master}")]);
    tree.commit("a", "dev", &[("p/app.sls", "app: {from: {{ saltenv }} }")]);
    tree.commit("b", "master", &[("more.sls", "app: {lent: true}"), ("top.sls", "base: {'*': [more]}")]);
    let configure =
        |remotes: &str| tree.file("etc/minion.d/git.conf", &format!("ext_pillar: [git: [{remotes}]]"));
    let app = |args: &[&str]| tree.call(&[&["pillar.get", "app", "unmask=True"], args].concat()).value();

    configure(
        "'__env__ @ROOT@/remotes/a': [root: p], '__env__ @ROOT@/remotes/b': [mountpoint: lent, all_saltenvs: master]",
    );
    assert_eq!(app(&[]), json!({"from": "master", "lent": true}));
    assert_eq!(app(&["pillarenv=dev"]), json!({"from": "dev", "lent": true}));
    assert_eq!(app(&["pillarenv=absent"]), "");
    configure(
        "'dev @ROOT@/remotes/a': [root: p, env: prod], 'master @ROOT@/remotes/b': [mountpoint: lent, env: prod]",
    );
    assert_eq!(app(&[]), json!({"from": "prod", "lent": true}));
    assert_eq!(app(&["pillarenv=base"]), "");
    configure("'@ROOT@/remotes/b'");
    assert_eq!(app(&[]), json!({"lent": true}));

    tree.file("salt/main.sls", "a: test.nop");
    configure("'main @ROOT@/remotes/b'");
    tree.apply(&[]).exits(1).says("has no branch or tag 'main'");
    configure("'master @ROOT@/remotes/b': [root: absent]");
    tree.apply(&[]).exits(1).says("has no folder 'absent'");
}

#[test]
fn what_is_not_supported_is_refused_by_name_without_the_url() {
    let tree = Tree::new();
    let url = "https://me:brine@127.0.0.1:1/a";
    for (config, cause) in [
        (format!("gitfs_remotes: ['{url}': [passphrase: x]]"), "line 1: option 'gitfs_remotes': remote 1"),
        (format!("gitfs_remotes: ['{url}': [mountpiont: x]]"), "did you mean 'mountpoint'"),
        (format!("gitfs_remotes: ['{url}': [root: ../x]]"), "leads out of the tree"),
        (format!("ext_pillar: [git: ['master {url}': [saltenv_whitelist: x]]]"), "'saltenv_whitelist'"),
        ("gitfs_passphrase: brine".into(), "does not support the option 'gitfs_passphrase'"),
        ("providers: {test: absent}".into(), "its provider 'absent' is neither built in"),
        ("file_ignore_regex: ['(']".into(), "bad regular expression"),
        ("cachedir: sdb://a/b".into(), "sdb:// address in the option 'cachedir'"),
    ] {
        let run = tree.file("etc/minion.d/git.conf", &config).call(&["test.ping"]).says(cause);
        assert!(run.status != Some(0) && !run.stderr.contains("brine"), "{run:?}");
    }
    let run =
        tree.serving("['https://me:brine/x@127.0.0.1:1/a']").apply(&[]).exits(1).says("percent-encoded");
    assert!(!format!("{run:?}").contains("brine"));
}

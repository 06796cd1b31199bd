//! `git.latest` and `git.detached` against a remote that moves between runs.

use serde_json::json;

use crate::fixture::{Run, Tree};

impl Tree {
    /// Applies a state that keeps `remotes/clone` after `remotes/a`.
    fn follow(&self, function: &str, arguments: &str) -> Run {
        let state = format!("name: 'file://@ROOT@/remotes/a', target: '@ROOT@/remotes/clone', {arguments}");
        self.file("salt/main.sls", &format!("it:\n  git.{function}: [{state}]\n")).apply(&[])
    }

    fn advance(&self, branch: &str, text: &str) -> String {
        self.commit("a", branch, &[("file", text)])
    }

    /// Replaces the last commit of a branch.
    fn rewrite(&self, branch: &str) -> String {
        self.git("a", &["checkout", "-q", branch]);
        self.git("a", &["commit", "-q", "--amend", "--message", "Rewritten"]);
        self.git("a", &["rev-parse", "HEAD"])
    }

    fn cloned(&self, revision: &str) -> String {
        self.git("clone", &["rev-parse", revision])
    }
}

#[test]
fn a_bare_clone_and_a_mirror_move_their_own_branches() {
    for kind in ["bare: true", "mirror: true"] {
        let tree = Tree::new();
        let old = tree.advance("main", "1");
        tree.follow("latest", kind).exits(0);
        let new = tree.advance("main", "2");
        let run = tree.follow("latest", kind).exits(0);
        assert_eq!(run.state("it")["changes"], json!({"revision": {"old": old, "new": new}}));
        assert_eq!(tree.git("clone", &["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
        tree.follow("latest", kind).exits(0).says("up-to-date");

        let rewritten = tree.rewrite("main");
        if kind.starts_with("bare") {
            tree.follow("latest", kind).exits(1).says("force_fetch");
            assert_eq!(tree.cloned("main"), new);
            tree.follow("latest", "bare: true, force_fetch: true").exits(0);
        } else {
            tree.follow("latest", kind).exits(0);
        }
        assert_eq!(tree.cloned("main"), rewritten);
    }
}

#[test]
fn what_becomes_of_other_branches_fails_no_checkout() {
    for function in ["latest", "detached"] {
        let tree = Tree::new();
        for branch in ["main", "feat", "fix/x", "gone", "other"] {
            tree.advance(branch, branch);
        }
        tree.follow(function, "rev: main").exits(0);
        tree.rewrite("other");
        tree.git("a", &["branch", "--move", "feat", "feat/x"]);
        tree.git("a", &["branch", "--move", "fix/x", "fix"]);
        tree.git("a", &["branch", "-D", "gone"]);
        let new = tree.advance("main", "2");
        tree.follow(function, "rev: main").exits(0);
        assert_eq!(tree.cloned("HEAD"), new);
        let kept = tree.git("clone", &["for-each-ref", "--format=%(refname:strip=3)", "refs/remotes"]);
        assert!(kept.ends_with("feat/x\nfix\ngone\nmain\nother"), "{kept}");
    }
}

#[test]
fn a_rewrite_of_the_branch_in_use_must_be_forced() {
    let tree = Tree::new();
    let old = tree.advance("main", "1");
    tree.follow("latest", "rev: main").exits(0);
    let new = tree.rewrite("main");
    tree.follow("latest", "rev: main, force_reset: true").exits(1).says("force_fetch");
    tree.follow("latest", "rev: main, force_fetch: true").exits(1).says("force_reset");
    assert_eq!(tree.cloned("HEAD"), old);
    tree.follow("latest", "rev: main, force_fetch: true, force_reset: true").exits(0);
    assert_eq!(tree.cloned("HEAD"), new);
}

#[test]
fn a_shallow_clone_keeps_its_depth() {
    let tree = Tree::new();
    tree.advance("main", "1");
    tree.git("a", &["tag", "old"]);
    tree.advance("main", "2");
    let follow = |arguments: &str, commit: &str| {
        let arguments = format!("depth: 1, {arguments}");
        tree.follow("latest", &arguments).exits(0);
        assert_eq!(tree.follow("latest", &arguments).exits(0).state("it")["changes"], json!({}));
        assert_eq!(tree.git("clone", &["rev-list", "HEAD"]), commit);
    };
    follow("rev: main", &tree.advance("main", "3"));
    assert_eq!(tree.git("clone", &["rev-list", "--all", "--count"]), "1");
    tree.advance("main", "4");
    follow("rev: main", &tree.advance("main", "5"));
    follow("rev: next, branch: next", &tree.advance("next", "6"));
    let tagged = tree.advance("next", "7");
    tree.git("a", &["tag", "--message", "New", "new"]);
    follow("rev: new", &tagged);
}

#[test]
fn a_tag_in_rev_is_fetched_without_the_others() {
    let tree = Tree::new();
    tree.advance("main", "1");
    tree.follow("latest", "fetch_tags: false").exits(0);
    let new = tree.advance("release", "2");
    tree.git("a", &["tag", "v2"]);
    tree.advance("release", "3");
    tree.git("a", &["tag", "v3"]);
    tree.git("a", &["checkout", "-q", "main"]);
    tree.git("a", &["branch", "-D", "release"]);
    tree.follow("latest", "fetch_tags: false, rev: v2").exits(0);
    assert_eq!((tree.cloned("HEAD"), &*tree.git("clone", &["tag"])), (new, "v2"));
}

#[test]
fn git_reads_back_a_login_with_reserved_characters() {
    let tree = Tree::new();
    tree.advance("main", "1");
    let login = ["https_user=ann@corp.test", "https_pass=a/b:%41 #"];
    tree.call(&[&["git.remote_set", "@ROOT@/remotes/a", "https://127.0.0.1/a.git"], &login[..]].concat())
        .exits(0);
    let ask = "!echo url=$(git config remote.origin.url) | GIT_TERMINAL_PROMPT=0 git credential fill";
    let read = tree.git("a", &["-c", &format!("alias.login={ask}"), "login"]);
    assert!(read.contains("username=ann@corp.test\npassword=a/b:%41 #"), "{read}");
}

//! Changes to the tree and the pillar.

use std::fs;

use super::{Watch, plain_files};
use crate::fixture::Tree;

#[test]
fn only_what_differs_is_applied() {
    let sls = "once: {cmd.run: [name: 'echo >> @ROOT@/work/once']}
page: {file.managed: [name: '@ROOT@/work/page', source: 'salt://page', template: jinja]}
port: {file.managed: [name: '@ROOT@/work/port', contents_pillar: 'app:port']}
site: {file.recurse: [name: '@ROOT@/work/site', source: 'salt://site']}
local: {file.managed: [name: '@ROOT@/work/local', source: '@ROOT@/origin']}
then: {test.nop: [onchanges: [page]]}\n";
    let tree = Tree::with_main(&(plain_files(&["dropped"]) + sls));
    tree.file("salt/page", "{% include 'part' %} {{ pillar['app']['name'] }}").file("salt/part", "one");
    tree.file("salt/site/a", "a").file("origin", "").file("pillar/top.sls", "base: {'*': [app]}");
    tree.file("pillar/app.sls", "app: {name: tide, port: 1}");
    let watch = Watch::start(&tree, &[]);

    tree.put("salt/main.sls", &(plain_files(&["first", "second"]) + sls));
    watch.runs(&["first", "second"]);
    tree.file("work/dropped", "free").put("salt/part", "two");
    watch.runs(&["page", "then"]);
    tree.put("pillar/app.sls", "app: {name: wave, port: 1}");
    watch.runs(&["page", "then"]);
    tree.put("pillar/app.sls", "app: {name: wave, port: 2, unread: 3}");
    watch.runs(&["port"]);
    for name in ["salt/site/a", "salt/site/b"] {
        tree.put(name, "new");
        watch.runs(&["site"]);
    }
    tree.put("origin", "new");
    watch.runs(&["local"]);
    // It has moved in the plan.
    tree.put("work/port", "wrong");
    watch.runs(&["port"]);
    let files = ["once", "page", "port", "site/a", "site/b", "local", "dropped"];
    assert_eq!(
        files.map(|it| tree.read(&format!("work/{it}"))),
        ["\n", "two wave", "2\n", "new", "new", "new", "free"]
    );
}

#[test]
fn a_tree_that_does_not_compile_leaves_the_old_plan_in_force() {
    let tree = Tree::with_main(&plain_files(&["conf"]));
    let watch = Watch::start(&tree, &[]);
    tree.put("salt/main.sls", "{{ nonesuch }}");
    watch.process.wait_to_say("the tree does not compile, so the old plan stays in force");
    watch.process.wait_to_say("main.sls");
    tree.put("work/conf", "wrong");
    watch.runs(&["conf"]);

    // A whole root is put in the place of the old, as a deployment does.
    tree.file("next/main.sls", &plain_files(&["conf"]));
    fs::rename(tree.path("salt"), tree.path("old")).unwrap();
    fs::rename(tree.path("next"), tree.path("salt")).unwrap();
    watch.process.wait_to_say("the tree compiles again");
    tree.put("salt/main.sls", &plain_files(&["conf", "new"]));
    watch.runs(&["new"]);
}

#[test]
fn what_cannot_be_watched_is_refused_at_the_start() {
    let tree = Tree::with_main("a: test.nop");
    tree.saltern(&["watch", "nonesuch"]).exits(1).says("nonesuch");
    tree.saltern(&["watch", "main", "--daemon"]).exits(1).says("the daemon has the key 'watch'");
    tree.saltern(&["watch", "main", "--sandbox"]).exits(1).says("needs test=True");
    tree.saltern(&["watch", "main", "--detailed-exitcodes"]).exits(1).says("a single run");
    tree.config("watch: {sls: main, tets: true}")
        .saltern(&["daemon", "start"])
        .exits(1)
        .says("no key 'tets'");
}

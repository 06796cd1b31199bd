//! A watch, with what is kept to undo its jobs.

use nix::sys::signal::Signal;

use super::{Watch, plain_files};
use crate::fixture::Tree;

#[test]
fn each_repair_is_undone_by_itself() {
    let confined = "confined: {file.managed: [name: '@ROOT@/work/confined', contents: right, \
                    state_limits: {memory: 1G}]}";
    let tree = Tree::with_main(&(plain_files(&["free"]) + confined));
    let watch = Watch::start(&tree, &[]);
    let repairs = ["free", "confined"].map(|name| {
        tree.put(&format!("work/{name}"), "by hand");
        watch.runs(&[name]);
        tree.last_jid()
    });
    watch.process.signal(Signal::SIGTERM);
    watch.process.finish().exits(0);

    let contents = || ["work/free", "work/confined"].map(|name| tree.read(name));
    tree.saltern(&["jobs", "undo", &repairs[0]]).exits(0);
    assert_eq!(contents(), ["by hand", "right\n"]);
    tree.saltern(&["jobs", "undo", &repairs[1]]).exits(0);
    assert_eq!(contents(), ["by hand", "by hand"]);
}

//! `file`: files, folders and links, and edits to text.

mod accumulated;
mod attributes;
mod backups;
mod bytes;
mod cached;
mod change;
pub mod checks;
mod clean;
pub(super) mod content;
mod copy;
mod decode;
mod directory;
mod edit;
mod find;
mod hardlink;
mod inline;
mod layout;
mod managed;
mod measure;
mod node;
pub mod ownership;
mod patch;
mod placement;
mod presence;
mod prune;
mod query;
mod recurse;
mod retention;
mod serialize;
mod sources;
mod symlink;
pub mod template;
mod tidy;

use crate::function::{Aspect, Module, StateFacts, Undo};

/// Salt's arguments for Windows ACLs.
macro_rules! windows_and {
    ($($other:literal),*) => {
        &["win_owner", "win_perms", "win_deny_perms", "win_perms_reset", $($other),*]
    };
}
use windows_and;

const FACTS: StateFacts = StateFacts {
    brings_code: |low| low.get_str("name").is_some_and(|name| name.ends_with(".py")),
    ..StateFacts::USUAL
};

/// For a state that cares only whether its paths exist.
const PRESENCE: StateFacts = StateFacts { keeps: |_| Some(Aspect::Presence), ..FACTS };

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.state_facts = FACTS;
    module.on_windows = Some("win_file");
    managed::register(module);
    directory::register(module);
    recurse::register(module);
    symlink::register(module);
    presence::register(module);
    accumulated::register(module);
    serialize::register(module);
    copy::register(module);
    edit::register(module);
    patch::register(module);
    query::register(module);
    sources::register(module);
    change::register(module);
    find::register(module);
    hardlink::register(module);
    node::register(module);
    decode::register(module);
    cached::register(module);
    tidy::register(module);
    prune::register(module);
    retention::register(module);
    attributes::register(module);
    backups::register(module);
    measure::register(module);
    bytes::register(module);
    checks::register(module);
}

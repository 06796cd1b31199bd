//! `gpg`: key rings, signatures and encryption, through the `gpg` program.

mod keyring;
mod keys;
mod listing;
mod messages;
mod states;
mod verify;

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.state_facts = StateFacts {
        changes: &["gnupghome", "keyring"],
        alters: &[Resource::Whole("gpg")],
        // A source that is missing is passed over for the next.
        sources: &[],
        ..StateFacts::USUAL
    };
    keys::register(module);
    messages::register(module);
    verify::register(module);
    states::register(module);
}

/// What most of the functions return.
fn answer(res: bool, message: impl Into<Value>) -> Map {
    map! { "res" => res, "message" => message }
}

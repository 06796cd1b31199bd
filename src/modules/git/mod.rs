//! `git`: repositories, through the `git` program.

mod config;
mod detached;
mod functions;
mod latest;
mod repository;
mod states;

use crate::function::{Kind, Module, StateFacts};

const UNSUPPORTED: &[&str] = &["password", "output_encoding"];

/// The name is the repository that is fetched from.
const CLONING: StateFacts = StateFacts { changes: &["target"], reads: &["name"], ..StateFacts::USUAL };

pub fn register(module: &mut Module) {
    functions::register(module);
    config::register(module);
    module
        .state("latest", latest::latest, "Clones a repository, and keeps it at a remote revision.")
        .validates(latest::validate)
        .previews(latest::preview)
        .facts(CLONING);
    module
        .state("cloned", states::cloned, "Clones a repository once, and keeps it on a branch.")
        .facts(CLONING);
    module
        .state("detached", detached::detached, "Clones a repository, and checks a revision out on no branch.")
        .facts(CLONING);
    module.state("present", states::present, "Makes an empty repository, unless there is one.");
    for function in &mut module.functions {
        function.unsupported(UNSUPPORTED);
        // Callers pass `ignore_retcode` to quieten a log that these functions do not write.
        if function.kind == Kind::Execution {
            function.lenient();
        }
    }
}

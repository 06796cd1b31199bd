//! Where `brew` is, and how it is run.

use std::path::{Path, PathBuf};

use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::command::{self, Command};
use crate::tools::files::Stat;

/// Where its installer puts it, and where a daemon's `PATH` does not lead.
const PREFIXES: [&str; 2] = ["/opt/homebrew", "/home/linuxbrew/.linuxbrew"];

/// The folder that has `bin/brew` and the packages.
pub fn prefix(cx: &Cx) -> Result<PathBuf> {
    let environment = cx.runtime.environment();
    let chosen = command::variable(&environment, "HOMEBREW_PREFIX").map(PathBuf::from);
    let on_path = command::which(cx, "brew").and_then(|brew| brew.ancestors().nth(2).map(Path::to_owned));
    let mut places = chosen.into_iter().chain(on_path).chain(PREFIXES.map(PathBuf::from));
    places
        .find(|prefix| prefix.join("bin/brew").is_file())
        .context("Homebrew is not installed: no brew was found")
}

pub fn brew(cx: &Cx, verb: &str) -> Result<Command> {
    let program = prefix(cx)?.join("bin/brew");
    let owner = Stat::of(&program.metadata().context("cannot read brew")?).uid;
    let mut brew = Command::new(program)
        .arg(verb)
        // saltern decides when the index is refreshed, and `install` is also how a package is upgraded.
        .env("HOMEBREW_NO_AUTO_UPDATE", "1")
        .env("HOMEBREW_NO_INSTALL_UPGRADE", "")
        .env("HOMEBREW_NO_ENV_HINTS", "1")
        .env("HOMEBREW_NO_COLOR", "1");
    // It refuses root, and a working folder that it can't read.
    if accounts::current_uid() == 0 {
        let mut environment = (*cx.runtime.environment()).clone();
        // These name root's folders.
        environment.retain(|name, _| name != "TMPDIR" && !name.to_string_lossy().starts_with("XDG_"));
        (brew.user, brew.environment) = (Some(owner.to_string()), Some(environment));
    }
    (brew.cwd, brew.is_unbounded) = (Some("/".into()), true);
    Ok(brew)
}

pub fn read_json(cx: &Cx, brew: &Command) -> Result<Value> {
    lang::json::load(&brew.read(cx)?, "the output of brew")
}

pub fn read_lines(cx: &Cx, brew: &Command) -> Result<Vec<String>> {
    Ok(brew.read(cx)?.lines().map(str::to_owned).collect())
}

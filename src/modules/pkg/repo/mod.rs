//! The execution functions for package repositories.

mod apt;
mod entry;
mod keys;
mod sources;
mod yum;

use crate::function::prelude::*;
use crate::tools::system;

pub fn register(module: &mut Module) {
    module.function("list_repos", list_repos, "Returns the configured repositories.");
    module.function(
        "get_repo",
        |cx, args: Repo| find(cx)?.get(cx, &args.repo, &args.kwargs.0),
        "Returns one repository's settings, or nothing.",
    );
    module
        .function(
            "mod_repo",
            mod_repo,
            "Adds or changes a repository. Takes the arguments of `pkgrepo.managed`.",
        )
        .unsupported(UNSUPPORTED);
    module.function("del_repo", del_repo, "Removes a repository.");
    module
        .function("del_repo_key", keys::delete, "Removes a key from apt-key's ring.")
        .lenient()
        .unsupported(&["keyid_ppa"]);
}

pub const UNSUPPORTED: &[&str] = &["ppa_auth", "consolidate", "keyid_ppa"];

/// `repo` is a line of sources.list, an id of yum's or a tap, and `settings` are `pkgrepo.managed`'s keywords.
pub trait Repositories {
    fn list(&self, cx: &Cx, settings: &Map) -> Result<Map>;
    fn get(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<Map>;
    /// What `get` would return after `set`, as far as the settings say.
    fn wanted(&self, cx: &Cx, repo: &str, settings: &Map, current: &Map) -> Result<Map>;
    fn set(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<()>;
    /// Returns the file that it was in.
    fn delete(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<String>;
}

pub fn find(cx: &Cx) -> Result<&'static dyn Repositories> {
    super::manager::find(cx)?;
    Ok(match super::family(cx)?.as_str() {
        "Debian" => &apt::Apt,
        "MacOS" => &super::brew::Taps,
        _ => &yum::Yum,
    })
}

/// Refuses what can be no source of apt's.
pub fn expect_apt_source(cx: &Cx, repo: &str) -> Result<()> {
    apt::parse(cx, repo).map(drop)
}

arguments! {
    struct Settings {
        kwargs: Keywords,
    }

    struct Repo {
        repo: String,
        kwargs: Keywords,
    }
}

fn list_repos(cx: &Cx, args: Settings) -> Result<Map> {
    find(cx)?.list(cx, &args.kwargs.0)
}

fn mod_repo(cx: &Cx, Repo { repo, kwargs: Keywords(settings) }: Repo) -> Result<Map> {
    let (repositories, _packages) = (find(cx)?, cx.lock(system::PACKAGES)?);
    repositories.set(cx, &repo, &settings)?;
    Ok(map! { &repo => repositories.get(cx, &repo, &settings)? })
}

fn del_repo(cx: &Cx, Repo { repo, kwargs: Keywords(settings) }: Repo) -> Result<String> {
    let _packages = cx.lock(system::PACKAGES)?;
    Ok(format!("Removed '{repo}' from {}", find(cx)?.delete(cx, &repo, &settings)?))
}

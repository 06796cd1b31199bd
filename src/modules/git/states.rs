//! `git.cloned` and `git.present`.

use super::repository::{Repository, absolute, redact, with_login};
use crate::function::prelude::*;
use crate::modules::forwarding::forwarding;
use crate::tools::command::operand;

arguments! {
    pub struct Cloned {
        /// The URL.
        name: String,
        target: String,
        branch: Option<String>,
        user: Option<String>,
        /// SSH keys, as paths or `salt://` URLs.
        identity: Option<Vec<String>>,
        https_user: Option<String>,
        https_pass: Option<String>,
    }
}

forwarding! {
    pub struct Present {
        /// The folder.
        name: String,
        /// Empty a folder that is not a repository.
        force: bool = false,
        bare: bool = true,
        user: Option<String>,
    } forwards { template, separate_git_dir, shared }
}

pub fn cloned(cx: &Cx, args: Cloned) -> Result<StateResult> {
    let Cloned { name, target, branch, .. } = &args;
    let mut repository = Repository::new(cx, absolute(target)?, args.user.clone());
    repository.identities = args.identity.clone().unwrap_or_default();
    let branch = branch.as_deref().map(operand).transpose()?;
    let (result, was) = if cx.test() { (None, "would be") } else { (Some(true), "was") };
    if !repository.folder.exists() {
        let url = with_login(name, args.https_user.as_deref(), args.https_pass.as_deref())?;
        if !cx.test() {
            repository.clone_from(&url, branch.map(|branch| format!("--branch={branch}")).as_slice())?;
        }
        let state = StateResult::new(result, format!("{} {was} cloned to {target}", redact(name)));
        return Ok(state.with_changes(map! { "new" => format!("{} => {target}", redact(name)) }));
    }
    if !repository.exists(false) {
        bail!("{target} exists, and is not a git repository");
    }
    let current = repository.branch()?.unwrap_or_else(|| "HEAD".into());
    let Some(branch) = branch.filter(|branch| *branch != current) else {
        return Ok(StateResult::ok(format!("{target} is a clone already")));
    };
    if !cx.test() {
        match repository.commit(branch)? {
            Some(_) => repository.run(&["checkout", branch, "--"])?,
            None => repository.run(&["checkout", "-b", branch, &format!("origin/{branch}"), "--"])?,
        };
    }
    let changes = map! { "branch" => map! { "old" => current, "new" => branch } };
    Ok(StateResult::new(result, format!("The branch '{branch}' {was} checked out")).with_changes(changes))
}

pub fn present(cx: &Cx, args: Present) -> Result<StateResult> {
    let name = &args.name;
    let repository = Repository::new(cx, absolute(name)?, args.user.clone());
    if repository.exists(args.bare) {
        return Ok(StateResult::ok(format!("{name} is a repository already")));
    }
    let forced = args.force && repository.folder.is_dir();
    if !forced && !repository.is_empty() {
        bail!("{name} is neither empty nor a git repository; 'force' would empty it");
    }
    let mut changes = map! { "new" => name };
    changes.extend(forced.then_some(("forced init", true)));
    if cx.test() {
        return Ok(
            StateResult::pending(format!("A repository would be made in {name}")).with_changes(changes)
        );
    }
    if forced {
        crate::tools::files::discard(&repository.folder)?;
    }
    let mut init = args![name; "bare" => args.bare, "user" => args.user.clone()];
    init.keywords.extend(args.forwarded());
    cx.call("git.init", init)?;
    Ok(StateResult::ok(format!("A repository was made in {name}")).with_changes(changes))
}

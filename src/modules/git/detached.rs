//! `git.detached`.

use super::repository::{Repository, absolute, redact, with_login};
use crate::function::prelude::*;
use crate::tools::command::operand;

arguments! {
    pub struct Detached {
        /// The URL.
        name: String,
        /// A branch, tag or commit of the remote.
        rev: String,
        target: String,
        remote: String = "origin",
        user: Option<String>,
        /// Empty a target that is not a repository.
        force_clone: bool = false,
        force_checkout: bool = false,
        /// False makes do with what was fetched before.
        fetch_remote: bool = true,
        /// Discard local edits first.
        hard_reset: bool = false,
        submodules: bool = false,
        /// SSH keys, as paths or `salt://` URLs.
        identity: Option<Vec<String>>,
        https_user: Option<String>,
        https_pass: Option<String>,
    }
}

pub fn detached(cx: &Cx, args: Detached) -> Result<StateResult> {
    operand(&args.rev).and(operand(&args.remote))?;
    let mut git = Repository::new(cx, absolute(&args.target)?, args.user.clone());
    git.identities = args.identity.clone().unwrap_or_default();
    let _checkout = cx.lock(&format!("git {}", crate::tools::files::real_path(&git.folder).display()))?;
    let mut report = StateResult::ok("");
    match args.run(&git, cx.test(), &mut report) {
        Ok(None) => {}
        Ok(Some(step)) => {
            report.result = None;
            report.note(&format!("Would {step}"));
        }
        Err(error) => {
            report.result = Some(false);
            report.note(&error.to_string());
        }
    }
    Ok(report)
}

impl Detached {
    /// A test ends at the first step that would change something, and returns it.
    fn run(&self, git: &Repository, test: bool, report: &mut StateResult) -> Result<Option<String>> {
        let Self { rev, target, remote, .. } = self;
        let url = with_login(&self.name, self.https_user.as_deref(), self.https_pass.as_deref())?;
        let is_new = !git.exists(false);
        if is_new {
            if git.folder.is_file() || !(self.force_clone || git.is_empty()) {
                bail!(
                    "{target} is neither an empty folder nor a git repository; 'force_clone' empties a folder"
                );
            }
            if test {
                return Ok(Some(format!("clone {} to {target}", redact(&url))));
            }
            if self.force_clone && git.folder.is_dir() {
                git.clear()?;
                report.changes.insert("forced clone", true);
            }
            git.clone_from(&url, &["--no-checkout".into(), format!("--origin={remote}")])?;
            report.note(&format!("{} was cloned to {target}", redact(&url)));
        }
        // A clone has no index until its first checkout, which a run that failed may not have reached.
        let has_files = git.folder.join(git.run(&["rev-parse", "--git-path", "index"])?).exists();
        let old = if has_files { git.commit("HEAD")? } else { None };
        let is_hash = rev.len() <= 64 && rev.bytes().all(|digit| digit.is_ascii_hexdigit());
        let has_hash = is_hash && git.commit(rev)?.is_some_and(|it| it.starts_with(&rev.to_lowercase()));
        if !is_new && !has_hash {
            let is_moved = git.remote_url(remote)?.as_ref() != Some(&url);
            if test && (is_moved || self.fetch_remote) {
                return Ok(Some(format!("fetch from {}", redact(&url))));
            }
            if is_moved {
                git.set_remote(remote, &url)?;
                report.note(&format!("The remote '{remote}' was set to {}", redact(&url)));
            }
            if self.fetch_remote {
                git.make_way(&format!("refs/remotes/{remote}"), &git.remote_refs(&[], remote, None)?)?;
                let branches = format!("refs/heads/*:refs/remotes/{remote}/*");
                git.connect(&["fetch", "--force", "--", remote, &branches, "+refs/tags/*:refs/tags/*"])?;
            }
        }
        let mut names = vec![format!("refs/remotes/{remote}/{rev}"), format!("refs/tags/{rev}")];
        names.extend(is_hash.then(|| rev.clone()));
        let goal = names.iter().find_map(|name| git.commit(name).transpose());
        let goal = goal.with_context(|| format!("Revision '{rev}' does not exist"))??;
        if self.hard_reset && old.is_some() && git.ask(&["diff", "--quiet", "HEAD", "--"])?.is_none() {
            if test {
                return Ok(Some(format!("discard the edits in {target}")));
            }
            git.run(&["reset", "--hard", "HEAD"])?;
            report.note("Local changes were discarded");
        }
        if old.as_ref() != Some(&goal) {
            if !test {
                let force = if self.force_checkout { "--force" } else { "--no-force" };
                git.run(&["checkout", force, "--detach", &goal, "--"])?;
            }
            report.changes.insert("HEAD", map! { "old" => old, "new" => &goal });
            if test {
                return Ok(Some(format!("check out {goal} in {target}")));
            }
        }
        if self.submodules && !test {
            git.connect(&["submodule", "update", "--init", "--recursive"])?;
        }
        report.note(&format!("{target} is at {goal}"));
        Ok(None)
    }
}

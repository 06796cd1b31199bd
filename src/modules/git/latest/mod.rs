//! `git.latest`.

mod fetch;

use super::repository::{Repository, absolute, redact, with_login};
use crate::function::prelude::*;
use crate::tools::command::operand;

arguments! {
    pub struct Latest {
        /// The URL.
        name: String,
        target: String,
        /// A branch, tag or commit of the remote.
        rev: String = "HEAD",
        /// The local branch to check out. The default is to stay on the current one.
        branch: Option<String>,
        user: Option<String>,
        /// False fetches, but leaves the checkout where it is.
        update_head: bool = true,
        force_checkout: bool = false,
        /// Empty a target that is not a repository.
        force_clone: bool = false,
        /// Accept a rewritten history of the branch in `rev`, or of any branch of a bare repository.
        force_fetch: bool = false,
        /// Discard local edits and commits: always, or with `remote-changes` only when the remote has moved.
        force_reset: Value = false,
        submodules: bool = false,
        bare: bool = false,
        mirror: bool = false,
        remote: String = "origin",
        fetch_tags: bool = true,
        /// Delete the tags that the remote does not have.
        sync_tags: bool = true,
        depth: Option<u32>,
        /// SSH keys, as paths or `salt://` URLs.
        identity: Option<Vec<String>>,
        https_user: Option<String>,
        https_pass: Option<String>,
        refspec_branch: String = "*",
        refspec_tag: String = "*",
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Head,
    Branch,
    Tag,
    Commit,
}

#[derive(Clone, Copy, PartialEq)]
enum Reset {
    Never,
    OnRemoteChanges,
    Always,
}

/// What `rev` names at the remote.
struct Goal {
    kind: Kind,
    /// It is cut short if `rev` was.
    commit: String,
}

impl Goal {
    /// Nothing, for the HEAD of an empty repository.
    fn find(rev: &str, refs: &Map) -> Result<Option<Self>> {
        let listed =
            |kind, name: String| refs.get_str(&name).map(|commit| Self { kind, commit: commit.into() });
        if rev == "HEAD" {
            return Ok(listed(Kind::Head, rev.into()));
        }
        let is_commit = rev.len() <= 64 && rev.bytes().all(|digit| digit.is_ascii_hexdigit());
        let found = listed(Kind::Branch, format!("refs/heads/{rev}"))
            .or_else(|| listed(Kind::Tag, format!("refs/tags/{rev}^{{}}")))
            .or_else(|| listed(Kind::Tag, format!("refs/tags/{rev}")))
            .or_else(|| is_commit.then(|| Self { kind: Kind::Commit, commit: rev.to_lowercase() }));
        found
            .map(Some)
            .with_context(|| format!("No revision matching '{rev}' exists in the remote repository"))
    }

    fn is(&self, commit: Option<&str>) -> bool {
        commit.is_some_and(|commit| commit.starts_with(&self.commit))
    }
}

/// One run of the state. The report grows as the work is done, so a failure loses none of it.
struct Sync<'a> {
    args: &'a Latest,
    test: bool,
    bare: bool,
    reset: Reset,
    url: String,
    git: Repository<'a>,
    report: StateResult,
}

impl Latest {
    fn reset(&self) -> Result<Reset> {
        Ok(match &self.force_reset {
            Value::Bool(true) | Value::Int(1) => Reset::Always,
            Value::Bool(false) | Value::Int(0) => Reset::Never,
            other if other == "remote-changes" => Reset::OnRemoteChanges,
            _ => bail!("'force_reset' must be True, False or 'remote-changes'"),
        })
    }
}

pub fn validate(_: &Cx, args: Latest) -> Result<()> {
    args.reset()?;
    for name in [&args.rev, &args.remote].into_iter().chain(&args.branch) {
        operand(name)?;
    }
    if (args.bare || args.mirror) && args.rev != "HEAD" {
        bail!("'rev' does not go with 'bare' or 'mirror'");
    }
    with_login(&args.name, args.https_user.as_deref(), args.https_pass.as_deref()).map(drop)
}

pub fn preview(_: &Cx, args: Latest) -> Result<()> {
    // The user whose home it is may be yet to be added.
    if args.target.starts_with('~') { Ok(()) } else { absolute(&args.target).map(drop) }
}

pub fn latest(cx: &Cx, args: Latest) -> Result<StateResult> {
    let reset = args.reset()?;
    let mut git = Repository::new(cx, absolute(&args.target)?, args.user.clone());
    git.identities = args.identity.clone().unwrap_or_default();
    let url = with_login(&args.name, args.https_user.as_deref(), args.https_pass.as_deref())?;
    let (test, bare) = (cx.test(), args.bare || args.mirror);
    let mut sync = Sync { args: &args, test, bare, reset, url, git, report: StateResult::ok("") };
    let outcome = sync.run();
    let mut report = sync.report;
    match outcome {
        Err(error) => {
            report.result = Some(false);
            report.note(&error.to_string());
        }
        Ok(()) if report.comment.is_empty() => {
            report.note(&format!("Repository {} is up-to-date", args.target))
        }
        Ok(()) if test && !report.changes.is_empty() => report.result = None,
        Ok(()) => {}
    }
    Ok(report)
}

impl Sync<'_> {
    fn run(&mut self) -> Result<()> {
        let Latest { target, rev, depth, .. } = self.args;
        if self.git.folder.is_file() {
            bail!("the target {target} is a file");
        }
        let refs =
            self.git.outside().remote_refs(&[], &self.url, None).context("Failed to check remote refs")?;
        let goal = if self.bare { None } else { Goal::find(rev, &refs)? };
        if depth.is_some() && !goal.as_ref().is_some_and(|goal| matches!(goal.kind, Kind::Branch | Kind::Tag))
        {
            bail!("with 'depth', 'rev' must be a branch or a tag of the remote");
        }
        let old = match self.git.exists(self.bare) {
            true => self.git.commit("HEAD")?,
            false => return self.make_clone(goal.as_ref()),
        };
        let outcome = match &goal {
            Some(goal) => self.update(goal, old.as_deref(), &refs),
            None if self.bare && !self.test => self.point_remote().and_then(|()| self.fetch_bare(&refs)),
            None if !self.bare && old.is_some() => {
                bail!("the remote repository is empty, and {target} is not")
            }
            None => Ok(()),
        };
        self.record_revision(old).and(outcome)
    }

    fn record_revision(&mut self, old: Option<String>) -> Result<()> {
        let new = self.git.commit("HEAD")?;
        if new != old {
            self.report.note(&format!(
                "{} is now at {}",
                self.args.target,
                new.as_deref().unwrap_or("no commit")
            ));
            self.report.changes.insert("revision", map! { "old" => old, "new" => new });
        }
        Ok(())
    }

    fn make_clone(&mut self, goal: Option<&Goal>) -> Result<()> {
        let Latest { name, target, rev, remote, .. } = self.args;
        if self.args.force_clone && self.git.folder.is_dir() {
            if !self.test {
                self.git.clear()?;
            }
            self.report.changes.insert("forced clone", true);
        } else if !self.git.is_empty() {
            bail!("{target} is neither empty nor a git repository; 'force_clone' would empty it");
        }
        if !self.test {
            let mut options = Vec::new();
            options
                .extend(self.bare.then(|| if self.args.mirror { "--mirror" } else { "--bare" }.to_owned()));
            options.extend((remote != "origin").then(|| format!("--origin={remote}")));
            options.extend(
                self.args
                    .depth
                    .iter()
                    .flat_map(|depth| [format!("--depth={depth}"), format!("--branch={rev}")]),
            );
            self.git.clone_from(&self.url, &options)?;
        }
        let name = redact(name);
        self.report.changes.insert("new", format!("{name} => {target}"));
        self.report
            .note(&format!("{name} {} cloned to {target}", if self.test { "would be" } else { "was" }));
        if self.test {
            return Ok(());
        }
        let outcome = goal.map_or(Ok(()), |goal| {
            self.switch_branch(goal)?;
            self.git.run(&["reset", "--hard", &goal.commit, "--"])?;
            self.finish(goal)
        });
        self.record_revision(None).and(outcome)
    }

    fn update(&mut self, goal: &Goal, head: Option<&str>, refs: &Map) -> Result<()> {
        let Latest { target, branch, remote, update_head, .. } = self.args;
        let switching = branch.is_some() && *branch != self.git.branch()?;
        let edited = head.is_some() && self.git.ask(&["diff", "--quiet", "HEAD", "--"])?.is_none();
        let arrived = goal.is(head);
        if edited && arrived && self.reset != Reset::Always {
            self.report.note(&format!("Repository {target} is up-to-date, but has uncommitted changes"));
            return Ok(());
        }
        let stays = !(arrived || switching || *update_head);
        // The commit that the branch to be moved is at. A new branch begins at the goal.
        let base = match branch.as_ref().filter(|_| switching) {
            Some(branch) => self.git.commit(&format!("refs/heads/{branch}"))?,
            None => head.map(str::to_owned),
        };
        let fetched = self.has(goal)?;
        let mut diverged = fetched && !stays && self.has_diverged(base.as_deref(), goal)?;
        if !(stays && fetched) {
            self.check_loss(edited, diverged, goal)?;
        }
        let mut forced = diverged || (edited && self.reset == Reset::Always);
        if self.test {
            let repointed = self.git.remote_url(remote)?.as_ref() != Some(&self.url);
            self.predict(goal, head, !arrived && !stays, forced && (arrived || repointed));
            return Ok(());
        }

        self.point_remote()?;
        // A shallow clone is meant to lack the old tags.
        if (self.sync_tags(refs)? && self.args.depth.is_none()) || !fetched {
            self.fetch(goal, refs)?;
            self.git
                .commit(&goal.commit)?
                .with_context(|| format!("the fetch did not bring '{}'", self.args.rev))?;
            diverged = !stays && self.has_diverged(base.as_deref(), goal)?;
            self.check_loss(false, diverged, goal)?;
            forced = diverged;
        }
        if stays {
            self.report.note(&format!("{target} is not at {}, but 'update_head' is False", goal.commit));
            return Ok(());
        }
        if switching && edited && !self.args.force_checkout {
            bail!("{target} has uncommitted changes; 'force_checkout' would discard them");
        }
        self.switch_branch(goal)?;
        self.advance(goal, edited, forced)?;
        if !arrived {
            self.cut_history(goal)?;
        }
        self.finish(goal)
    }

    fn predict(&mut self, goal: &Goal, head: Option<&str>, moves: bool, forced: bool) {
        if moves {
            self.report.changes.insert("revision", map! { "old" => head, "new" => &goal.commit });
            self.report.note(&format!("{} would be updated to {}", self.args.target, goal.commit));
        }
        if forced {
            self.report.changes.insert("forced update", true);
            self.report.note("Local changes would be discarded");
        }
    }

    /// Whether there is nothing to fetch for the goal.
    fn has(&self, goal: &Goal) -> Result<bool> {
        let Latest { rev, remote, .. } = self.args;
        let local = self.git.commit(&match goal.kind {
            Kind::Branch => format!("refs/remotes/{remote}/{rev}"),
            Kind::Tag => format!("refs/tags/{rev}"),
            Kind::Head | Kind::Commit => goal.commit.clone(),
        })?;
        let moved = goal.kind == Kind::Tag && local.is_some() && !goal.is(local.as_deref());
        if moved && self.reset == Reset::Never && self.git.commit(&goal.commit)?.is_some() {
            bail!("the tag '{rev}' names another commit at the remote; 'force_reset' would follow it");
        }
        Ok(goal.is(local.as_deref()))
    }

    fn has_diverged(&self, base: Option<&str>, goal: &Goal) -> Result<bool> {
        let Some(base) = base.filter(|base| !goal.is(Some(base))) else { return Ok(false) };
        Ok(self.git.ask(&["merge-base", "--is-ancestor", base, &goal.commit])?.is_none())
    }

    fn check_loss(&self, edited: bool, diverged: bool, goal: &Goal) -> Result<()> {
        if self.reset == Reset::Never && (edited || diverged) {
            let cause = if edited { "it has uncommitted changes" } else { "that is not a fast-forward" };
            bail!(
                "{} would be updated to {}, but {cause}; 'force_reset' would force it",
                self.args.target,
                goal.commit
            );
        }
        Ok(())
    }

    fn point_remote(&mut self) -> Result<()> {
        let (remote, name) = (&self.args.remote, redact(&self.args.name));
        let old = self.git.remote_url(remote)?;
        if old.as_ref() != Some(&self.url) {
            self.git.set_remote(remote, &self.url)?;
            self.report.note(&format!("The remote '{remote}' was set to {name}"));
            self.report.changes.extend(old.is_none().then(|| ("new", format!("{name} => {remote}"))));
        }
        Ok(())
    }

    fn switch_branch(&mut self, goal: &Goal) -> Result<()> {
        let current = self.git.branch()?;
        let Some(branch) = self.args.branch.as_deref().filter(|branch| current.as_deref() != Some(branch))
        else {
            return Ok(());
        };
        let mut words = vec!["checkout"];
        words.extend(self.args.force_checkout.then_some("--force"));
        match self.git.commit(&format!("refs/heads/{branch}"))? {
            Some(_) => words.extend([branch, "--"]),
            None => words.extend(["-b", branch, &goal.commit, "--"]),
        }
        self.git.run(&words)?;
        self.report.note(&format!("The branch '{branch}' was checked out"));
        Ok(())
    }

    fn advance(&mut self, goal: &Goal, edited: bool, forced: bool) -> Result<()> {
        if edited || forced {
            self.git.run(&["reset", "--hard", &goal.commit, "--"])?;
            self.report.changes.extend(forced.then_some(("forced update", true)));
            self.report.note("Local changes were discarded");
        } else if !goal.is(self.git.commit("HEAD")?.as_deref()) {
            let follows = matches!(goal.kind, Kind::Head | Kind::Branch);
            if follows && self.git.branch()?.is_none() {
                bail!("cannot fast-forward, as HEAD is detached");
            }
            let how = if follows { ["merge", "--ff-only"] } else { ["reset", "--hard"] };
            self.git.run(&[how[0], how[1], &goal.commit])?;
        }
        Ok(())
    }

    /// Has the branch track a remote branch, or nothing when it is at a tag or commit; then does the submodules.
    fn finish(&mut self, goal: &Goal) -> Result<()> {
        if goal.kind != Kind::Head
            && let Some(branch) = self.git.branch()?
        {
            let upstream =
                self.git.run(&["for-each-ref", "--format=%(upstream)", &format!("refs/heads/{branch}")])?;
            let wanted = format!("refs/remotes/{}/{}", self.args.remote, self.args.rev);
            if goal.kind == Kind::Branch && upstream != wanted {
                self.follow_branch()?;
                self.git.run(&["branch", &format!("--set-upstream-to={wanted}")])?;
            } else if goal.kind != Kind::Branch && !upstream.is_empty() {
                self.git.run(&["branch", "--unset-upstream"])?;
            }
        }
        if self.args.submodules {
            self.git.connect(&["submodule", "update", "--init", "--recursive"])?;
        }
        Ok(())
    }
}

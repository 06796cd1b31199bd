//! What `git.latest` fetches into each kind of clone.

use std::collections::BTreeSet;

use super::{Goal, Kind, Latest, Sync};
use crate::function::prelude::*;

impl Sync<'_> {
    /// Deletes the tags that the remote lacks, and returns whether the two had different tags.
    pub(super) fn sync_tags(&mut self, refs: &Map) -> Result<bool> {
        let names = refs.keys().filter_map(|name| name.as_str()?.strip_prefix("refs/tags/"));
        let remote: BTreeSet<String> =
            names.filter(|name| !name.ends_with("^{}")).map(str::to_owned).collect();
        let local = BTreeSet::from_iter(self.git.names("tags")?);
        let stale: Vec<&str> = local.difference(&remote).map(String::as_str).collect();
        if self.args.sync_tags && !stale.is_empty() {
            self.git.run(&[&["tag", "--delete", "--"], &stale[..]].concat())?;
            self.report.changes.insert("deleted_tags", stale);
        }
        Ok(local != remote)
    }

    pub(super) fn fetch(&mut self, goal: &Goal, refs: &Map) -> Result<()> {
        let Latest { rev, remote, refspec_branch: branches, .. } = self.args;
        let place = format!("refs/remotes/{remote}");
        // Of two refspecs for one ref the first counts, so only the branch in use needs `force_fetch`.
        let mut refspecs = match goal.kind {
            Kind::Branch => vec![format!("refs/heads/{rev}:{place}/{rev}")],
            Kind::Tag => vec![format!("+refs/tags/{rev}:refs/tags/{rev}")],
            Kind::Head | Kind::Commit => Vec::new(),
        };
        if self.args.depth.is_none() {
            refspecs.push(format!("+refs/heads/{branches}:{place}/{branches}"));
            refspecs.extend(self.tags());
        }
        self.git.make_way(&place, refs)?;
        let before = BTreeSet::from_iter(self.git.names("tags")?);
        self.run_fetch(refspecs)?;
        let new: Vec<String> =
            self.git.names("tags")?.into_iter().filter(|tag| !before.contains(tag)).collect();
        self.report.changes.extend((!new.is_empty()).then_some(("new_tags", new)));
        Ok(())
    }

    /// The branches of a bare repository are its own, and may have commits that were pushed to it.
    pub(super) fn fetch_bare(&mut self, refs: &Map) -> Result<()> {
        let Latest { target, mirror, force_fetch, refspec_branch: branches, .. } = self.args;
        let list = ["for-each-ref", "--format=%(objectname) %(refname)"];
        let before = self.git.run(&list)?;
        if *mirror || *force_fetch {
            self.git.make_way("refs/heads", refs)?;
        }
        let force = if *mirror { "+" } else { "" };
        let mut refspecs = vec![format!("{force}refs/heads/{branches}:refs/heads/{branches}")];
        refspecs.extend(self.tags());
        if *mirror && branches == "*" && self.args.fetch_tags && self.args.refspec_tag == "*" {
            refspecs = vec!["+refs/*:refs/*".into()];
        }
        self.run_fetch(refspecs)?;
        if self.git.run(&list)? != before {
            self.report.note(&format!("The refs of {target} were updated"));
        }
        Ok(())
    }

    fn tags(&self) -> Option<String> {
        let tags = &self.args.refspec_tag;
        self.args.fetch_tags.then(|| format!("+refs/tags/{tags}:refs/tags/{tags}"))
    }

    fn run_fetch(&self, refspecs: Vec<String>) -> Result<()> {
        // The empty map keeps the refspecs in the repository's settings out of it.
        let mut words = vec!["fetch", "--refmap="];
        words.extend(self.args.force_fetch.then_some("--force"));
        words.extend(["--", &self.args.remote].into_iter().chain(refspecs.iter().map(String::as_str)));
        self.git.connect(&words).map(drop).context("Fetch failed ('force_fetch' accepts a rewritten history)")
    }

    /// Brings a shallow clone back to its `depth`. The fetch could not, as it had to show whether the move was
    /// a fast-forward.
    pub(super) fn cut_history(&mut self, goal: &Goal) -> Result<()> {
        let Some(depth) = self.args.depth else { return Ok(()) };
        if self.git.run(&["rev-parse", "--is-shallow-repository"])? == "true" {
            let depth = format!("--depth={depth}");
            // An old server gives no commit by its id unless a branch ends there.
            if let Err(error) = self.git.connect(&["fetch", &depth, "--", &self.args.remote, &goal.commit]) {
                self.report.note(&format!("The history was not cut: {error}"));
            }
        }
        Ok(())
    }

    /// git tracks only a branch that the settings fetch, and those of a shallow clone name just one.
    pub(super) fn follow_branch(&self) -> Result<()> {
        let Latest { rev, remote, .. } = self.args;
        let _settings = self.git.lock_settings(false)?;
        let fetched = self.git.ask(&["config", "--get-all", &format!("remote.{remote}.fetch")])?;
        let covers = |branch: &str| fetched.iter().any(|it| it.contains(&format!("refs/heads/{branch}:")));
        if !covers("*") && !covers(rev) {
            self.git.run(&["remote", "set-branches", "--add", "--", remote, rev])?;
        }
        Ok(())
    }
}

//! The `git` pillar: each remote is a pillar root, with a top file of its own.

use lang::bail;
use lang::error::Result;
use lang::value::{Map, Value};

use super::{Build, pillarenv};
use crate::config::{Opts, Remote};
use crate::function::Cx;
use crate::tree::fileserver::{Layer, Roots};
use crate::tree::git::Snapshot;

/// The branch that follows the run's environment.
const DYNAMIC: &str = "__env__";

impl Build {
    pub(super) fn git(&mut self, remotes: &Value) -> Result<Map> {
        let cx = &self.cx.clone();
        let (opts, only) = (cx.opts(), pillarenv(cx.opts()));
        let mut found = Vec::new();
        for remote in Remote::of_pillar(remotes, opts.raw())? {
            let (reference, saltenv) = choose(&remote, opts, only.as_deref());
            if only.as_ref().is_none_or(|only| *only == saltenv) {
                found.extend(layer(cx, remote, &reference)?.map(|layer| (saltenv, layer)));
            }
        }
        let mut pillar = Map::new();
        // A remote with a mountpoint only lends its files to the others.
        for (place, (saltenv, own)) in
            found.iter().enumerate().filter(|it| it.1.1.mountpoint.as_os_str().is_empty())
        {
            let others = found.iter().enumerate().filter(|(other, (its_env, _))| {
                opts.git_pillar_includes && *other != place && its_env == saltenv
            });
            let layers = [own].into_iter().chain(others.map(|(_, (_, layer))| layer)).cloned().collect();
            let data = self.of_roots(Roots::of_layers(opts, saltenv, layers));
            self.merge(&mut pillar, data);
        }
        Ok(pillar)
    }

    fn of_roots(&mut self, roots: Roots) -> Map {
        let mut data = Map::new();
        self.only_roots = Some(roots);
        self.add_files(&mut data);
        self.only_roots = None;
        data
    }
}

/// The ref to read, and the environment that it is.
fn choose(remote: &Remote, opts: &Opts, pillarenv: Option<&str>) -> (String, String) {
    let of_run = pillarenv.or(opts.saltenv.as_deref()).unwrap_or("base");
    let reference = match (&*remote.branch, &remote.all_saltenvs) {
        (DYNAMIC, Some(reference)) => return (reference.clone(), of_run.to_owned()),
        (DYNAMIC, None) if of_run == "base" => &remote.base,
        (DYNAMIC, None) => of_run,
        (branch, _) => branch,
    };
    let saltenv = match remote.env.as_deref() {
        Some(DYNAMIC) => of_run,
        Some(saltenv) => saltenv,
        None if reference == remote.base => "base",
        None => reference,
    };
    (reference.to_owned(), saltenv.to_owned())
}

/// A branch that the config names must be there: states must not run as if it had no data for them.
fn layer(cx: &Cx, remote: Remote, reference: &str) -> Result<Option<Layer>> {
    let snapshot = Snapshot::of(cx, remote)?;
    let Snapshot { name, remote, .. } = &snapshot;
    let Some(tree) = snapshot.checkout(cx, reference)? else {
        if remote.branch != DYNAMIC {
            bail!("{name} has no branch or tag '{reference}'");
        }
        tracing::warn!("{name} has no branch or tag '{reference}', and adds nothing to the pillar");
        return Ok(None);
    };
    let layer = Layer::of_commit(&tree, &remote.place);
    if !layer.folder.is_dir() {
        bail!("'{reference}' of {name} has no folder '{}'", remote.place.root.display());
    }
    Ok(Some(layer))
}

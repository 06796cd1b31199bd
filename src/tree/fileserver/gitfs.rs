//! Which commit of each of the `gitfs_remotes` an environment is.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use lang::error::{Context, Result};
use lang::pattern::{Regex, glob};
use lang::value::Value;

use super::Layer;
use crate::config::Remote;
use crate::function::Cx;
use crate::tree::git::{Snapshot, is_hex};

pub struct Gitfs {
    snapshots: Vec<Snapshot>,
    pub environments: BTreeSet<String>,
}

#[derive(Default)]
struct Known(OnceLock<Result<Arc<Gitfs>>>);

impl Gitfs {
    pub fn of(cx: &Cx) -> Result<Arc<Self>> {
        cx.memo::<Known>().0.get_or_init(|| Self::new(cx).map(Arc::new)).clone()
    }

    fn new(cx: &Cx) -> Result<Self> {
        let remotes = Remote::of_files(&cx.opts().gitfs_remotes, cx.opts().raw()).context("gitfs_remotes")?;
        let snapshots: Vec<_> = remotes.into_iter().map(|it| Snapshot::of(cx, it)).collect::<Result<_>>()?;
        Ok(Self { environments: snapshots.iter().flat_map(environments).collect(), snapshots })
    }

    pub fn layers(&self, cx: &Cx, saltenv: &str) -> Result<Vec<Layer>> {
        let is_known = saltenv == "base" || is_hex(saltenv) || self.environments.contains(saltenv);
        let mut layers = Vec::new();
        for snapshot in &self.snapshots {
            let remote = &snapshot.remote;
            if !(is_known || remote.fallback.is_some()) || !is_exposed(remote, saltenv) {
                continue;
            }
            let Some(name) = ref_of(remote, saltenv) else { continue };
            let place = remote.saltenvs.get(saltenv).map_or(&remote.place, |own| &own.place);
            match snapshot.checkout(cx, name)? {
                Some(tree) => layers.push(Layer::of_commit(&tree, place)),
                None if !self.environments.contains("base") && saltenv == "base" => {
                    warn_of_base(cx, snapshot)?
                }
                None => {}
            }
        }
        Ok(layers)
    }
}

/// Once in a run.
fn warn_of_base(cx: &Cx, Snapshot { name, remote, .. }: &Snapshot) -> Result<()> {
    if std::mem::replace(&mut cx.lock(&format!("git warning {name}"))?.value, true.into()) == Value::Null {
        tracing::warn!("{name} has no '{}' to serve as the environment base; see gitfs_base", remote.base);
    }
    Ok(())
}

fn ref_of<'a>(remote: &'a Remote, saltenv: &'a str) -> Option<&'a str> {
    let own = || remote.saltenvs.get(saltenv)?.reference.as_deref();
    let base = (saltenv == "base").then_some(&*remote.base);
    remote.all_saltenvs.as_deref().or(base).or_else(own).or(remote.maps_refs.then_some(saltenv))
}

fn environments(snapshot: &Snapshot) -> Vec<String> {
    let remote = &snapshot.remote;
    let mapped = || remote.saltenvs.iter().filter_map(|(name, it)| Some((&**name, it.reference.as_deref()?)));
    let by_name = snapshot.ref_names().filter_map(|name| match name {
        _ if name == remote.base => Some("base"),
        _ if mapped().any(|(_, reference)| reference == name) => None,
        _ => remote.maps_refs.then_some(name),
    });
    let all = by_name.chain(mapped().map(|(name, _)| name)).chain(is_hex(&remote.base).then_some("base"));
    all.filter(|name| is_exposed(remote, name)).map(Into::into).collect()
}

fn is_exposed(Remote { whitelist, blacklist, .. }: &Remote, saltenv: &str) -> bool {
    let as_regex = |pattern| Regex::new(&format!(r"{pattern}\Z"))?.at_start(saltenv).map(|it| it.is_some());
    let matches = |pattern: &String| glob(pattern, saltenv) || as_regex(pattern.clone()).unwrap_or(false);
    (whitelist.is_empty() || whitelist.iter().any(matches)) && !blacklist.iter().any(matches)
}

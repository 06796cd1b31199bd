//! The schedule as the config files have it now, and the one way to change it.

use std::path::PathBuf;

use lang::yaml;

use crate::config::{Config, Opts, Role, ScheduleLayers};
use crate::function::prelude::*;
use crate::os::private;
use crate::tools::files::{self, Access, Draft};
use crate::tools::schedule::{FromPillar, daemon};

/// Read afresh, since an earlier state of the run may have changed it.
pub struct Store {
    /// The minion's, even in an orchestration.
    pub opts: Opts,
    pub layers: ScheduleLayers,
    pub pillar: FromPillar,
    path: PathBuf,
}

impl Store {
    /// With `offline`, as in Salt, the pillar is left out.
    pub fn read(cx: &Cx, offline: bool) -> Result<Self> {
        let pillar = if offline { FromPillar::default() } else { FromPillar::render(cx)? };
        Self::with_pillar(cx, pillar)
    }

    fn with_pillar(cx: &Cx, pillar: FromPillar) -> Result<Self> {
        let config = Config::read(&cx.opts().config_dir, Role::Minion)?;
        let (opts, layers) = (config.settle(&cx.opts().flags)?, config.schedule());
        Ok(Self { opts, layers, pillar, path: config.saved_schedule_path() })
    }

    /// The config's over the pillar's.
    pub fn all(&self) -> Map {
        let mut all = self.pillar.schedule.clone();
        all.extend(self.layers.merged());
        all
    }

    pub fn is_from_pillar(&self, name: &Value) -> bool {
        self.pillar.schedule.lookup(name).is_some() && self.layers.merged().lookup(name).is_none()
    }

    /// Has `change` work on the layers, and unless this is a `test`, saves them and tells the daemon.
    pub fn edit<T>(cx: &Cx, offline: bool, test: bool, change: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        let try_on = |store: &mut Self| {
            let before = store.layers.clone();
            change(store).map(|outcome| (outcome, store.layers != before))
        };
        // Most calls change nothing, and need no lock.
        let mut first = Self::read(cx, offline)?;
        let (outcome, has_changed) = try_on(&mut first)?;
        if test || !has_changed {
            return Ok(outcome);
        }
        let file = files::lock(cx, &first.path)?;
        let other_processes = keep_out_other_processes(&first.opts)?;
        let mut store = Self::with_pillar(cx, first.pillar)?;
        let (outcome, _) = try_on(&mut store)?;
        let text = store.text()?;
        store.path.parent().map(|folder| files::create_dirs(cx, folder, Access::default())).transpose()?;
        // Arguments may be secrets.
        let access = if store.path.exists() { Access::default() } else { Access::with_mode(0o600) };
        Draft::new(&file, access)?.commit_bytes(text.as_bytes())?;
        drop((other_processes, file));
        if let Err(error) = daemon::refresh(&store.opts) {
            tracing::warn!("the schedule is saved, but the daemon has not taken it up: {error}");
        }
        Ok(outcome)
    }

    fn text(&self) -> Result<String> {
        let old = self
            .path
            .exists()
            .then(|| yaml::load(&lang::text::read(&self.path)?, &self.path.to_string_lossy()));
        let mut contents = old.transpose()?.and_then(|old| old.as_map().cloned()).unwrap_or_default();
        self.layers.store(&mut contents);
        yaml::dump(&contents.into(), yaml::Style { flow: yaml::Flow::Innermost, ..Default::default() })
    }
}

/// A file's own lock holds within one saltern, and `saltern call` does not wait for the run lock.
fn keep_out_other_processes(opts: &Opts) -> Result<std::fs::File> {
    let folder = opts.cachedir.join("saltern");
    let path = folder.join("schedule.lock");
    private::folder(&folder)
        .and_then(|()| private::append(&path))
        .and_then(|file| file.lock().map(|()| file))
        .with_context(|| format!("cannot lock {}", path.display()))
}

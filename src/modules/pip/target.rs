//! The folder of `pip install --target`. pip takes no notice of what is there, and never uninstalls from it.

use std::path::{Path, PathBuf};

use super::Pip;
use super::requirement::normalize;
use crate::function::prelude::*;
use crate::tools::files;

pub struct Target {
    pip: Pip,
    folder: String,
}

impl Target {
    /// The one that a state's arguments name.
    pub fn of(options: &Map) -> Option<Self> {
        let text = |key: &str| options.get(key).filter(|it| it.is_truthy()).map(Value::to_string);
        let env_vars = options.get("env_vars").and_then(Value::as_map).cloned();
        let pip = Pip { bin_env: text("bin_env"), user: text("user"), cwd: text("cwd"), env_vars };
        Some(Self { pip, folder: text("target")? })
    }

    pub fn versions(&self, cx: &Cx) -> Result<Map> {
        self.pip.versions(cx, &["--path", &self.folder])
    }

    /// pip leaves the records of both versions of a package, and the files of one: the new with `upgrade`, and
    /// else the old. This removes the record that is untrue, which pip might list.
    pub fn drop_stale_records(&self, before: &Map, installed: &Map, upgrade: bool) -> Result<()> {
        let folder: PathBuf = Path::new(self.pip.cwd.as_deref().unwrap_or_default()).join(&self.folder);
        let Some(entries) = folder.read_dir().ok().filter(|_| folder.is_absolute()) else { return Ok(()) };
        for entry in entries.flatten() {
            let file = entry.file_name().to_string_lossy().into_owned();
            if let Some((name, version)) = file.strip_suffix(".dist-info").and_then(|it| it.rsplit_once('-'))
                && let [Some(old), Some(new)] = [before, installed].map(|it| it.get_str(&normalize(name)))
                && old != new
                && version == if upgrade { old } else { new }
            {
                files::discard(&entry.path())?;
            }
        }
        Ok(())
    }
}

//! The private folder on a host. It may be one that the user has other things in, so all of ours is named `saltern-*`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use lang::error::{Context, Result};
use lang::{bail, map};
use saltern_ipc::Address;

use crate::config::{Config, Opts, Role};
use crate::fleet::host::short_digest;
use crate::fleet::ssh::talk::Terms;
use crate::os::private;
use crate::tools::files::Stat;

pub struct Folder {
    top: PathBuf,
    data: PathBuf,
    /// Each station has a shared lock on it.
    in_use: Option<File>,
}

impl Folder {
    pub fn open(top: &Path) -> Result<Self> {
        let found = top.metadata().with_context(|| format!("cannot read {}", top.display()))?;
        if Stat::of(&found).mode & 0o022 != 0 {
            bail!("No folder can hold saltern: other users can write to {}", top.display());
        }
        let data = top.join("saltern-data");
        let path = data.join("in-use");
        let in_use = loop {
            private::folder(&data).with_context(|| format!("cannot make {}", data.display()))?;
            let file = private::append(&path).ok().filter(|file| file.lock_shared().is_ok());
            // Whoever this has waited for was wiping the folder.
            if file.is_none() || path.exists() {
                break file;
            }
        };
        Ok(Self { top: top.to_owned(), data, in_use })
    }

    pub fn address(&self, name: &str) -> Address {
        Address::new(&self.data, name)
    }

    /// Each id has its own cache and journals, as one run may reach this machine under two.
    pub fn config(&self, terms: &Terms) -> Result<Config> {
        let mut settings = terms.settings.map();
        let root = self.data.join("hosts").join(short_digest(&terms.id));
        settings.extend(map! { "id" => &terms.id, "root_dir" => root });
        let config_folder = self.data.join("etc");
        // Only `grains.setval` needs it, and will say if it is missing.
        let _ = private::folder(&config_folder);
        Config::read(&config_folder, Role::Minion)?.overlaid(&settings)
    }

    /// Controllers take turns, whatever each calls this machine. A run says so if it can't have a lock.
    pub fn share_run_lock(&self, opts: &Opts) {
        let (common, folder) = (self.data.join("run.lock"), opts.cachedir.join("saltern"));
        let own = folder.join("run.lock");
        if !own.exists() && private::folder(&folder).and_then(|()| private::append(&common)).is_ok() {
            let _ = fs::hard_link(common, own);
        }
    }

    /// Nothing is wiped while another station is at work.
    pub fn leave(&self, address: &Address, wipes: bool) {
        address.path().parent().into_iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
        let is_alone = |file: &File| file.unlock().is_ok() && file.try_lock().is_ok();
        if !wipes || !self.in_use.as_ref().is_some_and(is_alone) {
            return;
        }
        for entry in self.top.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let hash = name.strip_prefix("saltern-").map(|rest| rest.trim_end_matches(".ok"));
            if hash.is_some_and(|hash| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        let _ = fs::remove_dir_all(&self.data);
        let _ = fs::remove_dir(&self.top);
    }
}

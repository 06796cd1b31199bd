//! A file with one key on each line, which may lie in a folder that another user controls.

use std::path::PathBuf;

use super::os;
use crate::function::prelude::*;
use crate::os::accounts::User;
use crate::tools::command::{self, Command};
use crate::tools::files::{self, FileLock};
use crate::tools::system::Lines;

pub struct KeyFile {
    pub path: PathBuf,
    /// Who gets the file and its folder, if they have to be made.
    pub owner: Option<User>,
}

impl KeyFile {
    pub fn new(cx: &Cx, path: PathBuf, owner: Option<User>) -> Self {
        cx.manages(&path, Aspect::Content);
        Self { path, owner }
    }

    /// Nothing, if there is no file.
    pub fn lines(&self) -> Result<Lines> {
        let bytes = os::read(&self.path).with_context(|| format!("cannot read {}", self.path.display()))?;
        Lines::parse(&self.path, &bytes.unwrap_or_default())
    }

    /// Writes the lines back if `change` changed them, all under the file's lock.
    pub fn edit<T>(&self, cx: &Cx, change: impl FnOnce(&mut Lines) -> Result<T>) -> Result<T> {
        let file = files::lock(cx, &self.path)?;
        let mut lines = self.lines()?;
        let outcome = change(&mut lines)?;
        if lines.changed() {
            self.write(cx, &file, &lines)?;
        }
        Ok(outcome)
    }

    /// Keeps lines under the file's name with the suffix `.old`, as `ssh-keygen` does.
    pub fn back_up(&self, cx: &Cx, lines: &Lines) -> Result<()> {
        self.write(cx, &files::lock(cx, &self.path.with_added_extension("old"))?, lines)
    }

    fn write(&self, cx: &Cx, file: &FileLock, lines: &Lines) -> Result<()> {
        let path = file.path();
        if let Some(home) = self.owner.as_ref().map(|owner| &owner.home)
            && path.starts_with(home)
            && !home.is_dir()
        {
            bail!("the home folder {} does not exist", home.display());
        }
        let real = files::link_end(path);
        files::record::drafting(cx, &real, false);
        files::record::around(cx, &[real], files::Reach::Whole, || self.write_and_label(cx, file, lines))
    }

    fn write_and_label(&self, cx: &Cx, file: &FileLock, lines: &Lines) -> Result<()> {
        let path = file.path();
        let new: Vec<_> = path.ancestors().take_while(|path| !path.exists()).collect();
        os::write(file, &lines.bytes()?, self.owner.as_ref())
            .with_context(|| format!("cannot write {}", path.display()))?;
        // Under SELinux, sshd reads only files with the right label.
        if !new.is_empty() && command::which(cx, "restorecon").is_some() {
            Command::new("restorecon").args(new.iter().rev()).run(cx)?;
        }
        Ok(())
    }
}

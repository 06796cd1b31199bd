//! A file with one key on each line, which may lie in a folder that another user controls.

use std::path::PathBuf;

use super::os;
use crate::function::prelude::*;
use crate::os::accounts::User;
use crate::tools::command::{self, Command};

pub struct KeyFile {
    pub path: PathBuf,
    /// Who gets the file and its folder, if they have to be made.
    pub owner: Option<User>,
}

/// A line with its line end. It is bytes, so that a comment in another encoding survives an edit.
pub type Line = Vec<u8>;

impl KeyFile {
    /// Nothing, if there is no file.
    pub fn lines(&self) -> Result<Vec<Line>> {
        let bytes = os::read(&self.path).with_context(|| format!("cannot read {}", self.path.display()))?;
        Ok(bytes.unwrap_or_default().split_inclusive(|&byte| byte == b'\n').map(Line::from).collect())
    }

    /// Writes the lines back if `change` changed them. Parallel states take turns.
    pub fn edit<T>(&self, cx: &Cx, change: impl FnOnce(&mut Vec<Line>) -> Result<T>) -> Result<T> {
        let _turn = cx.lock(&format!("ssh:{}", self.path.display()))?;
        let before = self.lines()?;
        let mut lines = before.clone();
        let outcome = change(&mut lines)?;
        if lines != before {
            self.write(cx, &lines)?;
        }
        Ok(outcome)
    }

    pub fn write(&self, cx: &Cx, lines: &[Line]) -> Result<()> {
        let ending = if lines.first().is_some_and(|line| line.ends_with(b"\r\n")) { "\r\n" } else { "\n" };
        let mut bytes = Vec::new();
        for line in lines {
            bytes.extend(line);
            bytes.extend(ending.bytes().filter(|_| !line.ends_with(b"\n")));
        }
        if let Some(home) = self.owner.as_ref().map(|owner| &owner.home)
            && self.path.starts_with(home)
            && !home.is_dir()
        {
            bail!("the home folder {} does not exist", home.display());
        }
        let new: Vec<_> = self.path.ancestors().take_while(|path| !path.exists()).collect();
        os::write(&self.path, &bytes, self.owner.as_ref())
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        // Under SELinux, sshd reads only files with the right label.
        if !new.is_empty() && command::which(cx, "restorecon").is_some() {
            Command::new("restorecon").args(new.iter().rev()).run(cx)?;
        }
        Ok(())
    }
}

//! One user's preferences for one application.

use crate::function::Lock;
use crate::function::prelude::*;
use crate::tools::command::{Command, Output, operand};
use crate::tools::plist::{self, Property};
use crate::tools::system::{self, tool};

const GLOBAL: &str = "NSGlobalDomain";

pub struct Domain<'a> {
    cx: &'a Cx,
    name: &'a str,
    user: Option<String>,
    /// A nested key is changed by writing back all that is around it.
    _turn: Lock<'a>,
}

impl<'a> Domain<'a> {
    pub fn open(cx: &'a Cx, name: &'a str, user: Option<String>) -> Result<Self> {
        if !system::is_macos(cx)? {
            return Err(Error::unavailable(format!("macdefaults needs macOS, not {}", cx.grain("kernel")?)));
        }
        let name = if matches!(name, "-g" | "-globalDomain") { GLOBAL } else { operand(name)? };
        Ok(Self { cx, name, user, _turn: cx.lock("macdefaults")? })
    }

    fn defaults(&self, verb: &str) -> Command {
        let mut command = tool("defaults").args([verb, self.name]);
        (command.user, command.is_unbounded) = (self.user.clone(), true);
        command
    }

    /// The dictionary of all its keys. Unlike `defaults read`, this tells a number from a string.
    pub fn export(&self) -> Result<Property> {
        let xml = self.defaults("export").arg("-").read(self.cx)?;
        plist::parse(xml.as_bytes()).with_context(|| format!("cannot read {}", self.name))
    }

    /// Sets or removes one key. Importing the whole domain would undo what its application wrote meanwhile.
    pub fn store(&self, key: &str, value: Option<&Property>) -> Result<Output> {
        let xml = value.map(plist::to_xml).transpose()?;
        let verb = if xml.is_some() { "write" } else { "delete" };
        self.defaults(verb).arg(operand(key)?).args(xml).run(self.cx)
    }
}

//! SysV init scripts, and their links in the runlevel folders.

use std::path::Path;

use super::Init;
use crate::function::prelude::*;
use crate::tools::system::{self, has_tool, tool};

const SCRIPTS: &str = "/etc/init.d";

pub struct SysV;

impl Init for SysV {
    fn is_available(&self, _: &Cx, name: &str) -> Result<bool> {
        Ok(has_script(name))
    }

    fn is_running(&self, cx: &Cx, name: &str, sig: Option<&str>) -> Result<bool> {
        match sig {
            Some(pattern) => Ok(tool("pgrep").args(["-f", "--", pattern]).run(cx)?.succeeded()),
            None => Ok(has_script(name) && script(cx, name).arg("status").run(cx)?.succeeded()),
        }
    }

    fn act(&self, cx: &Cx, name: &str, verb: &str, _: bool) -> Result<()> {
        script(cx, name).arg(verb).read(cx).map(drop)
    }

    fn is_enabled(&self, cx: &Cx, name: &str) -> Result<bool> {
        Ok(starts_at_boot(cx, name))
    }

    fn set_enabled(&self, cx: &Cx, name: &str, enabled: bool) -> Result<()> {
        if !has_tool(cx, "update-rc.d") {
            return tool("chkconfig").args([name, if enabled { "on" } else { "off" }]).read(cx).map(drop);
        }
        // `enable` only turns links that exist; `defaults` makes them, and leaves existing ones alone.
        let steps: &[&str] = if enabled { &["defaults", "enable"] } else { &["disable"] };
        steps.iter().try_for_each(|step| tool("update-rc.d").args([name, step]).read(cx).map(drop))
    }
}

pub fn has_script(name: &str) -> bool {
    name != "README" && Path::new(SCRIPTS).join(name).is_file()
}

pub fn scripts() -> impl Iterator<Item = String> {
    system::names_in(SCRIPTS).into_iter().filter(|name| !name.starts_with('.') && has_script(name))
}

/// By way of `service` where there is one, as it gives the daemon a clean environment.
fn script(cx: &Cx, name: &str) -> crate::tools::command::Command {
    if has_tool(cx, "service") { tool("service").arg(name) } else { tool(&format!("{SCRIPTS}/{name}")) }
}

pub fn starts_at_boot(cx: &Cx, name: &str) -> bool {
    let levels = tool("runlevel").read(cx).unwrap_or_default();
    let level = levels.split_whitespace().nth(1).unwrap_or("2");
    let mut links = ["S", level].into_iter().flat_map(|level| system::names_in(format!("/etc/rc{level}.d")));
    links.any(|link| link.starts_with('S') && link.get(3..) == Some(name))
}

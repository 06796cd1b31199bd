//! `network.mod_hostname`: renames the machine, now and for the next boot.

use std::path::Path;

use crate::function::prelude::*;
use crate::os::net;
use crate::tools::system::{self, Lines, has_tool, tool};

/// The most that Linux takes.
const LONGEST: usize = 64;

pub fn register(module: &mut Module) {
    module.function(
        "mod_hostname",
        mod_hostname,
        "Sets the host name, also in /etc/hostname and /etc/hosts.",
    );
}

arguments! {
    struct Rename {
        hostname: String,
    }
}

fn mod_hostname(cx: &Cx, Rename { hostname }: Rename) -> Result<bool> {
    let is_label = |label: &str| {
        label.starts_with(|first: char| first.is_ascii_alphanumeric())
            && label.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
    };
    if hostname.len() > LONGEST || !hostname.split('.').all(is_label) {
        return Err(Error::usage(format!("{hostname:?} is not a valid host name")));
    }
    let _name = cx.lock("network:hostname")?;
    let old = net::hostname();
    // hostnamectl would drop an underscore in silence. `hostname` takes a name as it is, or refuses it.
    if system::systemd_is_booted() && has_tool(cx, "hostnamectl") && !hostname.contains('_') {
        tool("hostnamectl").args(["set-hostname", &hostname]).read(cx)?;
    } else {
        tool("hostname").arg(&hostname).read(cx)?;
    }
    Lines::edit(cx, "/etc/hostname", |lines| **lines = vec![hostname.clone()])?;
    // A machine that had no name of its own must go on knowing `localhost`.
    if !old.starts_with("localhost") {
        Lines::edit(cx, net::hosts_file(), |lines| {
            lines.iter_mut().for_each(|it| rename(it, &old, &hostname))
        })?;
    }
    let red_hat = Path::new("/etc/sysconfig/network");
    if Lines::read(red_hat)?.variable("HOSTNAME").is_some() {
        Lines::edit(cx, red_hat, |lines| lines.set_variable("HOSTNAME", &hostname))?;
    }
    Ok(true)
}

/// Replaces a name in a line of the hosts file, and keeps its spacing and its comment.
fn rename(line: &mut String, old: &str, new: &str) {
    let (entry, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
    let words = entry.split_inclusive([' ', '\t']);
    let renamed =
        words.map(|word| if word.trim_end() == old { word.replace(old, new) } else { word.to_owned() });
    *line = renamed.collect::<String>() + comment;
}

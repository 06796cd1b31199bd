//! The hosts that there are, and how each is reached.

mod ansible;
mod host;
mod sshconfig;

use std::collections::HashMap;
use std::net::ToSocketAddrs;
use std::path::PathBuf;

pub use host::Host;
use indexmap::IndexMap;
use lang::error::{Context, Error, Result};
use lang::value::{Map, Value};
use lang::{bail, map};

use crate::config::{Opts, has_sdb_address};
use crate::fleet::Office;
use crate::job::remote::Chore;

pub struct Roster {
    opts: Opts,
    pub file: PathBuf,
    /// By id: a mapping of the flat roster's fields, or an address. A bad one fails only its own host.
    entries: IndexMap<String, Value>,
    groups: HashMap<String, Vec<String>>,
}

impl Roster {
    pub fn read(office: &Office) -> Result<Self> {
        let opts = &office.opts;
        let is_for_hosts = |key: &Value| key.text().starts_with("ssh_") || key == "roster_defaults";
        let is_unresolved = |(key, value): &(&Value, &Value)| is_for_hosts(key) && has_sdb_address(value);
        if let Some((key, _)) = opts.raw().iter().find(is_unresolved) {
            bail!(
                "saltern does not support an sdb:// address in the option '{key}'; the roster may have one"
            );
        }
        let file = match (&*opts.roster, &opts.roster_file) {
            ("sshconfig", _) => sshconfig::file(opts)?,
            (_, Some(file)) => std::path::absolute(file).context("cannot find the roster")?,
            (_, None) => opts.config_dir.join("roster"),
        };
        let mut roster = Self { opts: opts.clone(), file, entries: IndexMap::new(), groups: HashMap::new() };
        let exists = roster.file.exists();
        match &*opts.roster {
            _ if !exists => {}
            "sshconfig" => roster.entries = sshconfig::read(opts, &roster.file)?,
            "ansible" => (roster.entries, roster.groups) = ansible::read(&roster.file)?,
            "flat" => roster.read_flat(office)?,
            other => {
                bail!("saltern does not support the roster '{other}'; it has flat, sshconfig and ansible")
            }
        }
        opts.ssh_cli_tgt.iter().for_each(|target| roster.admit(target));
        if !exists && (roster.entries.is_empty() || opts.roster_file.is_some()) {
            bail!("there is no roster {}", roster.file.display());
        }
        Ok(roster)
    }

    fn read_flat(&mut self, office: &Office) -> Result<()> {
        match office.do_chore(Chore::Render(self.file.clone())).map_err(without_passwords)? {
            Value::Map(hosts) => self.entries.extend(hosts.into_iter().map(|(id, it)| (id.to_string(), it))),
            Value::Null => {}
            other => {
                let message = format!("expected a mapping of hosts, found {}", other.kind());
                return Err(Error::new(message).at(self.file.display(), 1, ""));
            }
        }
        Ok(())
    }

    /// As in Salt, a target that is not in the roster may be `[USER@]HOST`, if there is such a machine.
    fn admit(&mut self, target: &str) {
        if self.entries.contains_key(target) {
            return;
        }
        let (user, name) = target.rsplit_once('@').map_or((None, target), |(user, name)| (Some(user), name));
        if !self.entries.contains_key(name) && (name, 0).to_socket_addrs().is_ok() {
            self.entries.insert(name.to_owned(), name.into());
        }
        if let Some((entry, user)) = self.entries.get_mut(name).zip(user) {
            let mut fields = entry.as_map().cloned().unwrap_or_else(|| map! { "host" => entry.clone() });
            fields.insert("user", user);
            *entry = fields.into();
        }
    }

    /// Each id, with its address.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, &str)> {
        let usual = self.opts.roster_defaults.get("host");
        self.entries.iter().map(move |(id, entry)| {
            (
                &**id,
                entry
                    .get("host")
                    .or(entry.as_str().map(|_| entry))
                    .or(usual)
                    .and_then(Value::as_str)
                    .unwrap_or(id),
            )
        })
    }

    /// One of the inventory, or of `ssh_list_nodegroups`.
    pub fn group(&self, name: &str) -> Option<Vec<String>> {
        let listed = || {
            let words = self.opts.ssh_list_nodegroups.get(name)?.as_items().iter().map(Value::to_string);
            Some(words.collect::<Vec<_>>().join(",").split(',').map(|id| id.trim().to_owned()).collect())
        };
        self.groups.get(name).cloned().or_else(listed)
    }

    pub fn host(&self, id: &str) -> Result<Host> {
        let entry = self.entries.get(id).with_context(|| format!("{} has no '{id}'", self.file.display()))?;
        let own = match entry {
            Value::Map(fields) => fields.clone(),
            Value::Str(_) => map! { "host" => entry.clone() },
            Value::Null => Map::new(),
            other => {
                let message = format!("expected a mapping or an address, found {}", other.kind());
                return Err(self.placed(id, "", Error::new(message)));
            }
        };
        let mut fields = self.opts.roster_defaults.clone();
        fields.extend(own);
        let config_file = (self.opts.roster == "sshconfig" && self.opts.ssh_config_file.is_some())
            .then(|| self.file.clone());
        let host =
            Host::new(id, fields, &self.opts).map_err(|(field, error)| self.placed(id, field, error))?;
        Ok(Host { config_file, ..host })
    }

    /// Puts an error at the line of a host's field, as far as the file's text shows it.
    fn placed(&self, id: &str, field: &str, error: Error) -> Error {
        let (error, text) = (error.context(id), lang::text::read(&self.file).unwrap_or_default());
        let sets = |line: &str, key: &str| {
            line.split_once(':').is_some_and(|(own, _)| own.trim().trim_matches(['"', '\'']) == key)
        };
        let lines: Vec<&str> = text.lines().collect();
        let Some(first) = lines.iter().position(|line| sets(line, id)) else {
            return error.context(self.file.display());
        };
        let mut block = lines[first + 1..].iter().take_while(|line| !line.starts_with(char::is_alphanumeric));
        let line = first + block.position(|line| sets(line, field)).map_or(0, |place| place + 1);
        without_passwords(error.at(self.file.display(), line + 1, &text))
    }
}

fn without_passwords(mut error: Error) -> Error {
    error.location.iter_mut().for_each(|place| drop(place.text.take_if(|line| line.contains("passw"))));
    error
}

//! `hosts`: the execution functions for the hosts file. Its states are in `host`.

use std::net::IpAddr;

use indexmap::IndexMap;

use crate::function::prelude::*;
use crate::tools::files::{self, FileLock, verbatim};
use crate::tools::system::{Lines, one_line};

pub fn register(module: &mut Module) {
    module.function("list_hosts", list_hosts, "Returns each address with its names.");
    module.function("get_ip", get_ip, "Returns the first address of a name, or ''.");
    module.function("get_alias", |cx, Address { ip }| aliases(cx, &ip), "Returns the names of an address.");
    module.function("has_pair", has_pair, "Whether an address has a name.");
    module.function("add_host", add_host, "Gives an address one more name.");
    module.function("rm_host", rm_host, "Takes a name from an address.");
    module.function("set_host", set_host, "Replaces the names of an address.");
    module.function("set_comment", set_comment, "Sets the comment on the line of an address.");
}

arguments! {
    struct Host {
        host: String,
    }

    struct Address {
        ip: String,
    }

    struct Pair {
        ip: String,
        alias: String,
    }

    struct Pairs {
        ip: String,
        alias: Vec<String>,
    }

    struct SetHost {
        ip: String,
        /// Names with spaces between them. With none, the address is removed.
        alias: String,
        comment: Option<String>,
    }

    struct SetComment {
        ip: String,
        comment: String,
    }
}

/// The `hosts.file` option, or the system's own.
fn path(cx: &Cx) -> Result<String> {
    match cx.call("config.option", args!["hosts.file"])? {
        Value::Str(path) if !path.is_empty() => Ok(path.into()),
        _ if cx.grain("kernel")? == *"Windows" => Ok(r"C:\Windows\System32\drivers\etc\hosts".into()),
        _ => Ok("/etc/hosts".into()),
    }
}

/// For a state, so that what it has read still holds when it acts on it.
pub fn lock(cx: &Cx) -> Result<FileLock<'_>> {
    let path = path(cx)?;
    cx.manages(path.as_ref(), Aspect::Content);
    files::lock(cx, path.as_ref())
}

#[derive(Default)]
struct Entry {
    aliases: Vec<String>,
    comment: Option<String>,
}

impl Entry {
    /// The address of a line and what it says of it.
    fn parse(line: &str) -> Option<(&str, Self)> {
        let (names, comment) = line.split_once('#').unwrap_or((line, ""));
        let (mut words, comment) = (names.split_whitespace(), comment.trim());
        let address = words.next()?;
        Some((
            address,
            Self {
                aliases: words.map(Into::into).collect(),
                comment: (!comment.is_empty()).then(|| comment.into()),
            },
        ))
    }

    fn line(&self, address: &str) -> String {
        let comment = self.comment.as_ref().map(|comment| format!("\t\t# {comment}"));
        format!("{address}\t\t{}{}", self.aliases.join(" "), comment.unwrap_or_default())
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Address(String),
    /// A line of comment, and how many came before it.
    Comment(usize, String),
}

/// The file with the lines of each address merged into its first.
fn table(lines: &Lines) -> IndexMap<Key, Entry> {
    let (mut table, mut comments) = (IndexMap::<Key, Entry>::new(), 0);
    for line in lines.iter().map(|line| line.trim()).filter(|line| !line.is_empty()) {
        if let Some((address, Entry { aliases, comment })) = Entry::parse(line) {
            let entry = table.entry(Key::Address(address.to_owned())).or_default();
            entry.aliases.extend(aliases);
            entry.comment = comment.or(entry.comment.take());
        } else {
            table.insert(Key::Comment(comments, line.to_owned()), Entry::default());
            comments += 1;
        }
    }
    table
}

fn read(cx: &Cx) -> Result<IndexMap<Key, Entry>> {
    Ok(table(&Lines::read(path(cx)?)?))
}

/// Changes the entry of an address. If `change` returns true, the whole file is laid out anew, as Salt does.
fn rewrite(cx: &Cx, address: &str, change: impl FnOnce(&mut Entry) -> bool) -> Result<bool> {
    Lines::edit(cx, path(cx)?, |lines| {
        let mut table = table(lines);
        let changed = change(table.entry(Key::Address(address.to_owned())).or_default());
        let line = |(key, entry): (Key, Entry)| match key {
            Key::Address(address) => entry.line(&address).trim_end().to_owned(),
            Key::Comment(_, text) => text,
        };
        if changed {
            **lines = table.into_iter().map(line).collect();
        }
        changed
    })
}

/// Checks that an address and its names make a line that says just that.
pub fn check(address: &str, names: &str) -> Result<()> {
    let without_zone = address.split_once('%').map_or(address, |(address, _)| address);
    if without_zone.parse::<IpAddr>().is_err() || address.contains(char::is_whitespace) {
        bail!("{address:?} is not an IP address");
    }
    if one_line(names)?.contains('#') {
        bail!("{names:?} is not a host name");
    }
    Ok(())
}

fn list_hosts(cx: &Cx, _: NoArgs) -> Result<Map> {
    let described = read(cx)?.into_iter().map(|(key, entry)| match key {
        Key::Comment(count, text) => (format!("comment-{count}"), Value::from(vec![verbatim::shown(&text)])),
        Key::Address(address) => {
            let mut host = map! { "aliases" => entry.aliases };
            host.extend(entry.comment.map(|comment| ("comment", verbatim::shown(&comment))));
            (address, host.into())
        }
    });
    Ok(described.collect())
}

fn get_ip(cx: &Cx, Host { host }: Host) -> Result<String> {
    Ok(match read(cx)?.into_iter().find(|(_, entry)| entry.aliases.contains(&host)) {
        Some((Key::Address(address), _)) => address,
        _ => String::new(),
    })
}

fn aliases(cx: &Cx, address: &str) -> Result<Vec<String>> {
    Ok(read(cx)?.swap_remove(&Key::Address(address.to_owned())).unwrap_or_default().aliases)
}

fn has_pair(cx: &Cx, Pairs { ip, alias }: Pairs) -> Result<bool> {
    aliases(cx, &ip).map(|known| alias.iter().all(|alias| known.contains(alias)))
}

fn add_host(cx: &Cx, Pair { ip, alias }: Pair) -> Result<bool> {
    check(&ip, &alias)?;
    let add = |entry: &mut Entry| {
        let is_new = !entry.aliases.contains(&alias);
        entry.aliases.extend(is_new.then(|| alias.clone()));
        is_new
    };
    rewrite(cx, &ip, add).map(|_| true)
}

fn set_comment(cx: &Cx, SetComment { ip, comment }: SetComment) -> Result<bool> {
    one_line(&comment)?;
    rewrite(cx, &ip, |entry| {
        entry.comment = Some(comment);
        !entry.aliases.is_empty()
    })
}

fn rm_host(cx: &Cx, Pair { ip, alias }: Pair) -> Result<bool> {
    let keep = |line: &mut String| {
        let Some((_, entry)) = Entry::parse(line).filter(|(at, it)| *at == ip && it.aliases.contains(&alias))
        else {
            return true;
        };
        // Salt leaves a space after each name here.
        let others: String =
            entry.aliases.iter().filter(|name| **name != alias).map(|name| format!("{name} ")).collect();
        *line = format!("{ip}\t\t{others}{}", entry.comment.map(|it| format!("# {it}")).unwrap_or_default());
        !others.is_empty()
    };
    Lines::edit(cx, path(cx)?, |lines| lines.retain_mut(keep)).map(|()| true)
}

fn set_host(cx: &Cx, SetHost { ip, alias, comment }: SetHost) -> Result<bool> {
    check(&ip, &alias)?;
    one_line(comment.as_deref().unwrap_or_default())?;
    let entry = Entry { aliases: alias.split_whitespace().map(Into::into).collect(), comment };
    Lines::edit(cx, path(cx)?, |lines| {
        let is_its = |line: &String| Entry::parse(line).is_some_and(|(address, _)| address == ip);
        let place = lines.iter().position(is_its).unwrap_or(lines.len());
        lines.retain(|line| !is_its(line));
        if !entry.aliases.is_empty() {
            lines.insert(place, entry.line(&ip));
        }
        true
    })
}

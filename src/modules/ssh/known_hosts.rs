//! `known_hosts` files. They are read and written here, as `ssh-keygen` would follow a user's symlinks.

use std::collections::BTreeSet;
use std::path::Path;

use base64::Engine;
use lang::{digest, pattern};

use super::key_file::KeyFile;
use super::{BASE64, account, fingerprint, is_key};
use crate::function::prelude::*;
use crate::tools::command::{Command, operand};

const USUAL_PORT: u16 = 22;
const SCANS: usize = 5;

pub fn register(module: &mut Module) {
    module.function("get_known_host_entries", get_entries, "Returns what is stored about a host, or null.");
    module.function("recv_known_host_entries", receive_entries, "Asks a host for its keys with ssh-keyscan.");
    module.function("check_known_host", check, "Whether a host is to `add`, to `update`, or `exists`.");
    module.function("set_known_host", set, "Stores a host's keys in place of those that were stored.");
    module.function(
        "rm_known_host",
        remove,
        "Removes a host, and keeps the old file with the suffix `.old`.",
    );
}

arguments! {
    struct Lookup {
        user: Option<String>,
        hostname: String,
        config: Option<String>,
        port: Option<u16>,
        fingerprint_hash_type: String = "sha256",
    }

    struct Scan {
        hostname: String,
        enc: Option<String>,
        port: Option<u16>,
        hash_known_hosts: bool = true,
        timeout: u32 = 5,
        fingerprint_hash_type: String = "sha256",
    }

    struct Check {
        user: Option<String>,
        hostname: String,
        key: Option<String>,
        fingerprint: Option<String>,
        config: Option<String>,
        port: Option<u16>,
        fingerprint_hash_type: String = "sha256",
    }

    struct Set {
        user: Option<String>,
        hostname: String,
        /// One of the host's keys must have it.
        fingerprint: Option<String>,
        /// Stored without asking the host. It needs `enc`.
        key: Option<String>,
        port: Option<u16>,
        enc: Option<String>,
        config: Option<String>,
        hash_known_hosts: bool = true,
        timeout: u32 = 5,
        fingerprint_hash_type: String = "sha256",
    }
}

struct Entry {
    /// Patterns with commas between them, or one hashed name.
    hosts: String,
    enc: String,
    key: String,
}

impl Entry {
    /// Comments, authorities and revocations are not entries.
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().map(str::to_owned);
        let entry = Self { hosts: words.next()?, enc: words.next()?, key: words.next()? };
        (!entry.hosts.starts_with(['#', '@'])).then_some(entry)
    }

    fn is_for(&self, host: &str) -> bool {
        if let Some((salt, _)) = self.hosts.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
            return BASE64
                .decode(salt)
                .is_ok_and(|salt| hashed(host, &salt).is_ok_and(|it| it == self.hosts));
        }
        // Brackets mark a port here, and never a set of characters.
        let fits = |glob: &str| pattern::glob(&glob.to_lowercase().replace('[', "[[]"), host);
        let globs = || self.hosts.split(',');
        globs().any(fits) && !globs().filter_map(|glob| glob.strip_prefix('!')).any(fits)
    }

    /// `wanted` may be a short name, such as `ed25519`, as `ssh-keyscan` takes.
    fn has_type(&self, wanted: Option<&str>) -> bool {
        wanted.is_none_or(|wanted| {
            self.enc == wanted
                || self.enc == format!("ssh-{wanted}")
                || self.enc.starts_with(&format!("{wanted}-"))
        })
    }

    fn to_map(&self) -> Map {
        map! { "hostname" => &self.hosts, "key" => &self.key, "enc" => &self.enc }
    }
}

fn hashed(host: &str, salt: &[u8]) -> Result<String> {
    Ok(format!("|1|{}|{}", BASE64.encode(salt), BASE64.encode(digest::hmac("sha1", salt, host.as_bytes())?)))
}

/// The name under which ssh looks a host up.
fn address(hostname: &str, port: Option<u16>) -> String {
    match port {
        None | Some(0 | USUAL_PORT) => hostname.to_lowercase(),
        Some(port) => format!("[{}]:{port}", hostname.to_lowercase()),
    }
}

fn locate(cx: &Cx, user: Option<&str>, config: Option<&str>) -> Result<KeyFile> {
    let owner = user.map(account).transpose()?;
    let path = match &owner {
        Some(owner) => owner.home.join(config.unwrap_or(".ssh/known_hosts")),
        None => Path::new(config.unwrap_or("/etc/ssh/ssh_known_hosts")).into(),
    };
    if !path.has_root() {
        bail!("without a 'user', 'config' must be an absolute path");
    }
    Ok(KeyFile::new(cx, path, owner))
}

fn stored(file: &KeyFile, host: &str) -> Result<Vec<Entry>> {
    Ok(file
        .lines()?
        .iter()
        .filter_map(|line| Entry::parse(line))
        .filter(|entry| entry.is_for(host))
        .collect())
}

/// Salt's form: null in place of an empty list.
fn describe(entries: &[Entry], algorithm: &str) -> Result<Value> {
    let with_fingerprint = |entry: &Entry| {
        let mut map = entry.to_map();
        map.insert(
            "fingerprint",
            is_key(&entry.key).then(|| fingerprint(&entry.key, algorithm)).transpose()?,
        );
        Ok(map)
    };
    if entries.is_empty() { Ok(Value::Null) } else { entries.iter().map(with_fingerprint).collect() }
}

fn has_fingerprint(entries: &[Entry], wanted: &str, algorithm: &str) -> Result<bool> {
    let all = entries
        .iter()
        .filter(|entry| is_key(&entry.key))
        .map(|entry| fingerprint(&entry.key, algorithm))
        .collect::<Result<Vec<_>>>()?;
    Ok(all.iter().any(|found| found.eq_ignore_ascii_case(wanted)))
}

fn get_entries(cx: &Cx, args: Lookup) -> Result<Value> {
    let file = locate(cx, args.user.as_deref(), args.config.as_deref())?;
    describe(&stored(&file, &address(&args.hostname, args.port))?, &args.fingerprint_hash_type)
}

fn receive_entries(cx: &Cx, args: Scan) -> Result<Value> {
    describe(&scan(cx, &args)?, &args.fingerprint_hash_type)
}

fn scan(cx: &Cx, args: &Scan) -> Result<Vec<Entry>> {
    let command = Command::new("ssh-keyscan")
        .args(args.port.iter().flat_map(|port| ["-p".into(), port.to_string()]))
        .args(args.enc.iter().flat_map(|enc| ["-t", enc]))
        .args(args.hash_known_hosts.then_some("-H"))
        .args(["-T", &args.timeout.to_string(), operand(&args.hostname)?]);
    for _ in 0..SCANS {
        let output = command.run(cx)?;
        // It says nothing at all when a connection is dropped, which is worth another try.
        if !(output.stdout.is_empty() && output.stderr.is_empty()) {
            return Ok(output.stdout.lines().filter_map(Entry::parse).collect());
        }
    }
    Ok(Vec::new())
}

fn check(cx: &Cx, args: Check) -> Result<&'static str> {
    let file = locate(cx, args.user.as_deref(), args.config.as_deref())?;
    let entries = stored(&file, &address(&args.hostname, args.port))?;
    let current = match (&args.key, &args.fingerprint) {
        _ if entries.is_empty() => return Ok("add"),
        (Some(key), _) => entries.iter().any(|entry| entry.key == key.trim()),
        (None, Some(wanted)) => has_fingerprint(&entries, wanted, &args.fingerprint_hash_type)?,
        (None, None) => true,
    };
    Ok(if current { "exists" } else { "update" })
}

/// Salt's functions report a failure as a status, and do not raise it.
fn or_status(outcome: Result<Map>) -> Result<Map> {
    Ok(outcome.unwrap_or_else(|error| map! { "status" => "error", "error" => error.to_string() }))
}

fn set(cx: &Cx, args: Set) -> Result<Map> {
    or_status(store(cx, args))
}

fn store(cx: &Cx, args: Set) -> Result<Map> {
    let Set { hostname, port, enc, hash_known_hosts, timeout, fingerprint_hash_type: algorithm, .. } = args;
    if hash_known_hosts && port.is_some_and(|port| port != USUAL_PORT) {
        bail!("'port' needs 'hash_known_hosts: False'");
    }
    let (file, host) = (locate(cx, args.user.as_deref(), args.config.as_deref())?, address(&hostname, port));
    let old = stored(&file, &host)?;
    let replaced = |entry: &Entry| entry.is_for(&host) && entry.has_type(enc.as_deref());
    let kept: BTreeSet<&str> = old.iter().filter(|entry| replaced(entry)).map(|entry| &*entry.key).collect();
    let exists = Ok(map! { "status" => "exists", "keys" => kept.iter().copied().collect::<Value>() });
    let vouched = |entries: &[Entry]| {
        args.fingerprint.as_ref().map(|it| has_fingerprint(entries, it, &algorithm)).transpose()
    };

    let (lines, new): (Vec<String>, Value) = if let Some(key) = args.key.as_deref().map(str::trim) {
        let enc = enc.clone().context("'key' needs 'enc'")?;
        if [&*host, &enc, key].iter().any(|word| word.is_empty() || word.contains(char::is_whitespace)) {
            bail!("the host, 'enc' and 'key' must each be one word");
        }
        let entry = Entry { hosts: hostname, enc, key: key.into() };
        // Formulas' example pillars have a placeholder for the key, which Salt stores. It has no fingerprint.
        if is_key(key) && vouched(std::slice::from_ref(&entry))? == Some(false) {
            bail!("the key does not have the given fingerprint");
        }
        if kept.contains(key) {
            return exists;
        }
        let name = if hash_known_hosts { hashed(&host, &random_salt()?)? } else { host.clone() };
        let mut reported = entry.to_map();
        reported.extend(port.filter(|&port| port != USUAL_PORT).map(|port| ("port", port)));
        (vec![format!("{name} {} {key}", entry.enc)], vec![reported].into())
    } else {
        if vouched(&old)? == Some(true) {
            return exists;
        }
        let fingerprint_hash_type = algorithm.clone();
        let found = scan(
            cx,
            &Scan { hostname, enc: enc.clone(), port, hash_known_hosts, timeout, fingerprint_hash_type },
        )?;
        if found.is_empty() {
            bail!("{host} sent no host key");
        }
        if vouched(&found)? == Some(false) {
            bail!("none of the keys that {host} sent has the given fingerprint");
        }
        if kept == found.iter().map(|entry| &*entry.key).collect() {
            return exists;
        }
        let line = |Entry { hosts, enc, key }: &Entry| format!("{hosts} {enc} {key}");
        (found.iter().map(line).collect(), describe(&found, &algorithm)?)
    };
    file.edit(cx, |all| {
        all.retain(|line| !Entry::parse(line).is_some_and(|entry| replaced(&entry)));
        all.extend(lines);
        Ok(map! { "status" => "updated", "old" => describe(&old, &algorithm)?, "new" => new })
    })
}

fn random_salt() -> Result<[u8; 20]> {
    let mut salt = [0; 20];
    getrandom::fill(&mut salt).map_err(|cause| Error::new(format!("no random numbers: {cause}")))?;
    Ok(salt)
}

fn remove(cx: &Cx, args: Lookup) -> Result<Map> {
    let host = address(&args.hostname, args.port);
    or_status(locate(cx, args.user.as_deref(), args.config.as_deref()).and_then(|file| {
        file.edit(cx, |lines| {
            let before = lines.clone();
            lines.retain(|line| !Entry::parse(line).is_some_and(|entry| entry.is_for(&host)));
            if lines.changed() {
                file.back_up(cx, &before)?;
            }
            Ok(map! { "status" => "removed", "comment" => format!("{host} is not in {} any more", file.path.display()) })
        })
    }))
}

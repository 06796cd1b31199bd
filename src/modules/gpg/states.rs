//! The `gpg` states.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use super::keyring::{Keyring, input};
use super::listing::{Key, trust_level};
use crate::function::prelude::*;
use crate::tools::files;
use crate::tools::system::{self, texts};

pub fn register(module: &mut Module) {
    module
        .state("present", present, "Makes sure that a key ring has public keys, and renews expired ones.")
        .validates(validate)
        .lenient();
    module.state("absent", absent, "Makes sure that a key ring lacks public keys.").lenient();
}

struct Days(i64);

impl FromValue for Days {
    fn from_value(value: Value) -> Result<Self> {
        if value.is_truthy() { i64::from_value(value).map(Self) } else { Ok(Self(0)) }
    }
}

arguments! {
    struct Present {
        /// The key's id or fingerprint, unless `keys` is given.
        name: String,
        keys: Option<Vec<String>>,
        user: Option<String>,
        keyserver: Option<String>,
        gnupghome: Option<PathBuf>,
        /// `expired`, `unknown`, `not_trusted`, `marginally`, `fully` or `ultimately`.
        trust: Option<String>,
        keyring: Option<PathBuf>,
        /// Files that are tried in turn if the key server lacks the key.
        source: Option<Vec<String>>,
        skip_keyserver: bool = false,
        /// The key itself, in place of the key server and the sources.
        text: Option<Value>,
        /// For how many days after a subkey has expired to look for a newer one. False for none.
        subkey_maxage: Days = 100,
    }

    struct Absent {
        name: String,
        keys: Option<Vec<String>>,
        user: Option<String>,
        gnupghome: Option<PathBuf>,
        keyring: Option<PathBuf>,
        keyring_absent_if_empty: bool = false,
    }
}

/// The key ring of a state.
struct Ring<'a> {
    cx: &'a Cx,
    /// Nothing, in a test whose user does not exist yet.
    gpg: Option<Keyring<'a>>,
    /// The arguments that name it to a function.
    keywords: Map,
}

impl<'a> Ring<'a> {
    fn new(cx: &'a Cx, user: Option<&str>, home: Option<&Path>, file: Option<&Path>) -> Result<Self> {
        let gpg = match cx.test() {
            true => Keyring::locate(cx, user, home, file).ok().filter(Keyring::exists),
            false => Some(Keyring::open(cx, user, home, file)?),
        };
        Ok(Self { cx, gpg, keywords: map! { "user" => user, "gnupghome" => home, "keyring" => file } })
    }

    fn keys(&self) -> Result<Vec<Key>> {
        self.gpg.as_ref().filter(|gpg| gpg.exists()).map_or(Ok(Vec::new()), |gpg| gpg.keys(false))
    }

    fn key(&self, name: &str) -> Result<Option<Key>> {
        Ok(self.keys()?.into_iter().find(|key| key.is(name)))
    }

    /// Calls a function that returns `res` and `message`, and returns the message.
    fn perform(&self, function: &str, mut keywords: Map) -> Result<String> {
        keywords.extend(self.keywords.clone());
        let answer = Map::from_value(self.cx.call(function, Args { positional: Vec::new(), keywords })?)?;
        let message = answer.get("message").map(texts).unwrap_or_default().join("\n");
        if answer.flag("res") { Ok(message) } else { Err(Error::new(message)) }
    }

    /// Imports one key, if the text or file has it. An expired one is no use for a renewal.
    fn import(&self, name: &str, text: Option<&Value>, path: Option<&Path>, renews: bool) -> Result<bool> {
        let Some(gpg) = &self.gpg else { return Ok(false) };
        let offered = gpg.keys_in(input(text, path)?)?;
        let Some(key) = offered.iter().find(|key| key.is(name) && !(renews && key.is_expired())) else {
            return Ok(false);
        };
        let keywords = map! { "text" => text, "filename" => path, "select" => &key.fingerprint };
        self.perform("gpg.import_key", keywords).map(|_| true)
    }
}

fn names(name: &str, keys: Option<&[String]>) -> Vec<String> {
    keys.filter(|keys| !keys.is_empty()).map_or_else(|| vec![name.to_owned()], <[String]>::to_vec)
}

impl Present {
    /// The subkeys that expired so lately that there may be newer ones.
    fn lapsed<'k>(&self, key: &'k Key) -> Vec<&'k str> {
        let is_recent = |time: DateTime<Utc>| {
            (Utc::now() - time).num_days() <= self.subkey_maxage.0 && self.subkey_maxage.0 > 0
        };
        let lapsed = key.subkeys.iter().filter(|it| it.is_expired() && it.expires.is_some_and(is_recent));
        lapsed.map(|subkey| &*subkey.id).collect()
    }

    fn fetch(&self, ring: &Ring, name: &str, renews: bool) -> Result<()> {
        if let Some(text) = &self.text {
            let found = ring.import(name, Some(text), None, renews)?;
            return found
                .then_some(())
                .with_context(|| "Passed text did not contain the requested key, unless as an expired one");
        }
        let mut earlier = String::new();
        if !self.skip_keyserver {
            match ring
                .perform("gpg.receive_keys", map! { "keyserver" => self.keyserver.clone(), "keys" => name })
            {
                outcome if self.source.is_none() => return outcome.map(drop),
                Ok(said) if !renews || said.contains("updated: new") => return Ok(()),
                Ok(said) | Err(Error { message: said, .. }) => earlier = said + "\n",
            }
        }
        for source in self.source.iter().flatten() {
            match system::fetch(ring.cx, source) {
                Ok(path) if ring.import(name, None, Some(path.as_ref()), renews)? => return Ok(()),
                Ok(_) => {}
                Err(error) => earlier += &format!("{error}\n"),
            }
        }
        bail!("{earlier}none of the specified sources were found or contained the (unexpired) key {name}")
    }

    /// Adds or renews a key. Returns it, unless a test would have to add it.
    fn obtain(&self, ring: &Ring, name: &str, changes: &mut Map) -> Result<Option<Key>> {
        let old = ring.key(name)?;
        if old.as_ref().is_some_and(|key| !key.is_expired() && self.lapsed(key).is_empty()) {
            return Ok(old);
        }
        if ring.cx.test() {
            changes.insert(if old.is_some() { "refresh" } else { "added" }, true);
            return Ok(old);
        }
        self.fetch(ring, name, old.is_some())?;
        let new = ring.key(name)?.context("gpg did not keep the key")?;
        changes.extend(old.is_none().then_some(("added", true)));
        if new.is_expired() {
            bail!("the key is expired");
        }
        if let Some(old) = &old {
            let is_known = |id: &&str| old.subkeys.iter().any(|subkey| subkey.id == *id);
            let added: Vec<_> = new.subkeys.iter().map(|it| &*it.id).filter(|id| !is_known(id)).collect();
            let extended: Vec<_> =
                self.lapsed(old).into_iter().filter(|id| !self.lapsed(&new).contains(id)).collect();
            let subkeys: Map = [("added", added), ("extended", extended)]
                .into_iter()
                .filter(|it| !it.1.is_empty())
                .collect();
            changes.extend((old.is_expired() || !subkeys.is_empty()).then_some(("refresh", true)));
            changes.extend((!old.is_expired() && !subkeys.is_empty()).then_some(("subkeys", subkeys)));
        }
        Ok(Some(new))
    }

    fn settle(&self, ring: &Ring, name: &str, changes: &mut Map) -> Result<()> {
        let key = self.obtain(ring, name, changes)?;
        let Some(trust) = &self.trust else { return Ok(()) };
        let level = trust_level(trust)?;
        if !key.as_ref().map_or(trust == "unknown", |key| key.has_trust(level)) {
            if let Some(key) = key.filter(|_| !ring.cx.test()) {
                ring.perform(
                    "gpg.trust_key",
                    map! { "fingerprint" => key.fingerprint, "trust_level" => trust },
                )?;
            }
            changes.insert("trust", trust);
        }
        Ok(())
    }
}

fn validate(_: &Cx, args: Present) -> Result<()> {
    if args.skip_keyserver && args.text.is_none() && args.source.is_none() {
        bail!("'skip_keyserver' needs a source or a text");
    }
    args.trust.as_deref().map(trust_level).transpose().map(drop)
}

fn describe(name: &str, changes: &Map, test: bool) -> String {
    let verb = match (changes.contains("added"), changes.contains("refresh"), test) {
        (true, _, true) => "Would have added",
        (true, _, false) => "Added",
        (_, true, true) => "Would look for a renewal of the expired key or subkeys of",
        (_, true, false) => "Renewed the expired key or subkeys of",
        (.., true) => "Would have set the trust level for",
        (.., false) => "Set the trust level for",
    };
    format!("{verb} {name}")
}

fn present(cx: &Cx, args: Present) -> Result<StateResult> {
    let ring = Ring::new(cx, args.user.as_deref(), args.gnupghome.as_deref(), args.keyring.as_deref())?;
    let _keys = ring.gpg.as_ref().map(Keyring::lock).transpose()?;
    let mut report = StateResult::ok("");
    for name in names(&args.name, args.keys.as_deref()) {
        let mut changes = Map::new();
        match args.settle(&ring, &name, &mut changes) {
            Err(error) => {
                report.result = Some(false);
                report.note(&format!("Key {name}: {error}"));
            }
            Ok(()) if changes.is_empty() => report.note(&format!("Key {name} already in keychain")),
            Ok(()) => {
                report.result = report.result.filter(|succeeded| !(*succeeded && cx.test()));
                report.note(&describe(&name, &changes, cx.test()));
            }
        }
        report.changes.extend((!changes.is_empty()).then_some((name, changes)));
    }
    Ok(report)
}

fn absent(cx: &Cx, args: Absent) -> Result<StateResult> {
    let ring = Ring::new(cx, args.user.as_deref(), args.gnupghome.as_deref(), args.keyring.as_deref())?;
    let _keys = ring.gpg.as_ref().map(Keyring::lock).transpose()?;
    let (mut report, mut deleted, known) = (StateResult::ok(""), Vec::new(), ring.keys()?);
    for name in names(&args.name, args.keys.as_deref()) {
        let Some(key) = known.iter().find(|key| key.is(&name)) else {
            report.note(&format!("{name} not found in GPG keychain"));
            continue;
        };
        if cx.test() {
            report.result = None;
        } else if let Err(error) = ring.perform("gpg.delete_key", map! { "fingerprint" => &key.fingerprint })
        {
            report.result = Some(false);
            report.note(&format!("Key {name}: {error}"));
            continue;
        }
        report.note(&format!(
            "{} {name} from GPG keychain",
            if cx.test() { "Would have deleted" } else { "Deleted" }
        ));
        deleted.push(name);
    }
    report.changes.extend((!deleted.is_empty()).then_some(("deleted", deleted)));
    if let Some(file) = args.keyring.as_deref().filter(|file| args.keyring_absent_if_empty && file.is_file())
        && !cx.test()
        && ring.keys()?.is_empty()
    {
        files::remove(cx, file)?;
        report.note(&format!("Removed empty keyring file {}", file.display()));
        report.changes.insert("removed", file);
    }
    Ok(report)
}

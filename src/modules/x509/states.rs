//! The `x509` states.

use super::document::{Certificate, Chain, Request};
use super::key::{Algorithm, PrivateKey, StoredKey};
use super::order::{self, CertificateOrder, RequestOrder};
use super::pem::{Block, Encoding, Source};
use super::read::pem_entry;
use super::target::{self, Target};
use crate::function::prelude::*;
use crate::tools::files::FilePath;

pub fn register(module: &mut Module) {
    module
        .state("private_key_managed", private_key, "Makes sure that a file holds a private key of a kind.")
        .previews(preview_file)
        .previews(|_, args: Key| args.algo.size(args.bits.or(args.keysize)).map(drop));
    module
        .state(
            "csr_managed",
            request,
            "Makes sure that a file holds a signing request with a subject and extensions.",
        )
        .previews(preview_file)
        .previews(|_, args: Any| order::preview(args.keywords.0));
    module
        .state(
            "certificate_managed",
            certificate,
            "Makes sure that a file holds a certificate, and renews it in time.",
        )
        .previews(preview_file)
        .previews(|_, args: Any| order::preview(args.keywords.0))
        // A signing policy names files that the state does not.
        .facts(StateFacts { consults: &[Resource::AnyFile], ..StateFacts::USUAL });
    module
        .state("pem_managed", pem, "Makes sure that a file holds one PEM block, properly wrapped.")
        .previews(preview_file);
}

arguments! {
    struct Key {
        name: FilePath,
        /// `rsa`, `ec`, `ed25519` or `ed448`.
        algo: Algorithm = "rsa",
        keysize: Option<u32>,
        passphrase: Option<String>,
        encoding: Encoding = "pem",
        /// Make a new key even if there is one. It is meant for use with `prereq`.
        new: bool = false,
        /// Replace a file that can't be read as a key with this passphrase.
        overwrite: bool = false,
        /// An earlier name for `keysize`.
        bits: Option<u32>,
        keywords: Keywords,
    }

    struct Csr {
        name: FilePath,
        encoding: Encoding = "pem",
        keywords: Keywords,
    }

    struct Cert {
        name: FilePath,
        /// Renew it when it has fewer days left.
        days_remaining: f64 = 90,
        signing_policy: Option<String>,
        encoding: Encoding = "pem",
        append_certs: Option<Vec<Source>>,
        keywords: Keywords,
    }

    struct Any {
        name: FilePath,
        keywords: Keywords,
    }

    struct Pem {
        name: FilePath,
        text: Source,
        keywords: Keywords,
    }
}

fn preview_file(cx: &Cx, Any { name, keywords: Keywords(mut keywords) }: Any) -> Result<()> {
    cx.preview_state("file.managed", &target::take_arguments(name.absolute()?, &mut keywords));
    Ok(())
}

fn refuse_others(keywords: &Map) -> Result<()> {
    let is_idle = |key: &Value| ["cipher", "verbose", "text"].iter().any(|name| key == *name);
    for (key, _) in keywords
        .iter()
        .filter(|(key, value)| value.is_truthy() || !super::UNSUPPORTED.contains(&&*key.text()))
    {
        if !is_idle(key) {
            bail!("Unrecognized keyword argument '{key}'");
        }
        tracing::warn!("'{key}' has no effect on a key");
    }
    Ok(())
}

/// The `changes` for a file that is missing, or that holds something else.
fn anew(target: &Target, exists: bool) -> Map {
    let mut changes = Map::new();
    changes.extend((!exists).then_some(("created", target.path)));
    changes.extend((exists || target.is_unwanted_link()).then_some(("replaced", target.path)));
    changes
}

fn only(changes: &Map, keys: &[&str]) -> bool {
    changes.keys().all(|key| keys.contains(&&*key.text()))
}

impl Key {
    /// The key in the file, with what differs in how it is stored. A key is given up only with `overwrite`.
    fn current(&self, cx: &Cx, bytes: &[u8], changes: &mut Map) -> Result<Option<PrivateKey>> {
        let stored = StoredKey::parse(bytes);
        let key = stored.as_ref().map(|it| it.unlock(cx, self.passphrase.as_deref())).transpose()?.flatten();
        let is_encrypted = stored.as_ref().is_some_and(StoredKey::is_encrypted);
        if key.is_none() && !self.overwrite {
            let problem = match (is_encrypted, &self.passphrase) {
                (true, Some(_)) => "The provided passphrase cannot decrypt the private key",
                (true, None) => "The existing file is encrypted",
                (false, _) => "The existing file does not seem to be a private key in PEM or DER",
            };
            bail!("{problem}. Pass overwrite: true to force regeneration");
        }
        let fits = if is_encrypted { key.is_some() } else { key.is_none() || self.passphrase.is_none() };
        if !fits {
            changes.insert("passphrase", true);
        }
        if key.is_some() && stored.is_some_and(|stored| stored.encoding != self.encoding) {
            changes.insert("encoding", self.encoding.name());
        }
        Ok(key)
    }
}

fn private_key(cx: &Cx, args: Key) -> Result<StateResult> {
    let mut keywords = args.keywords.0.clone();
    let mut target = Target::new(cx, &args.name, &mut keywords)?;
    target.default_mode("0400");
    refuse_others(&keywords)?;
    let (size, contents, mut changes) = (args.bits.or(args.keysize), target.contents()?, Map::new());
    let current = contents.as_ref().filter(|_| !args.new).map(|bytes| args.current(cx, bytes, &mut changes));
    let current = current.transpose()?.flatten();
    match current.as_ref().map(|key| &key.public) {
        Some(key) if key.algorithm != Some(args.algo) => changes.insert("algo", args.algo.name()),
        // A key may have a size that we would not make.
        Some(key) if size.is_some() && key.size == size => None,
        Some(key) if key.size != args.algo.size(size)? => changes.insert("keysize", args.algo.size(size)?),
        Some(_) => None,
        None => {
            changes.insert(if args.new && contents.is_some() { "replaced" } else { "created" }, target.path)
        }
    };
    let kept = current.filter(|_| only(&changes, &["encoding", "passphrase"]));
    if kept.is_none() {
        args.algo.size(size)?;
    }
    target.settle("private key", changes, || {
        let key = kept.map_or_else(|| PrivateKey::generate(cx, args.algo, size), Ok)?;
        key.encode(cx, args.encoding, args.passphrase.as_deref())
    })
}

fn request(cx: &Cx, Csr { name, encoding, keywords: Keywords(mut keywords) }: Csr) -> Result<StateResult> {
    const WHAT: &str = "certificate signing request";
    let target = Target::new(cx, &name, &mut keywords)?;
    let contents = target.contents()?;
    let Some(current) = contents.as_deref().and_then(Request::parse) else {
        let make = || encoding.apply(&RequestOrder::new(cx, keywords)?.sign(cx)?);
        return target.settle(WHAT, anew(&target, contents.is_some()), make);
    };
    let order = RequestOrder::new(cx, keywords)?;
    let mut changes = order.changes_from(&current);
    let is_right = changes.is_empty();
    changes.extend((current.encoding != encoding).then_some(("encoding", encoding.name())));
    target.settle(WHAT, changes, || {
        encoding.apply(&if is_right {
            Block::new(Request::LABEL, &current.signed.der)
        } else {
            order.sign(cx)?
        })
    })
}

fn certificate(cx: &Cx, args: Cert) -> Result<StateResult> {
    let Cert {
        name,
        days_remaining,
        signing_policy,
        encoding,
        append_certs,
        keywords: Keywords(mut keywords),
    } = args;
    let target = Target::new(cx, &name, &mut keywords)?;
    // In a test of a first run, the keys and the issuer may not exist yet.
    let order = || CertificateOrder::new(cx, signing_policy.as_deref(), keywords);
    let appended = || Chain::load_appended(append_certs.as_deref(), encoding);
    let contents = target.contents()?;
    let Some((current, old_encoding)) = contents.as_deref().and_then(Chain::parse) else {
        let make = || Chain { appended: appended()?, first: order()?.sign(cx)? }.encode(encoding);
        return target.settle("certificate", anew(&target, contents.is_some()), make);
    };
    let (order, appended) = (order()?, appended()?);
    let mut changes = order.changes_from(cx, &current.first)?;
    changes.extend(current.first.expires_within(days_remaining).then_some(("expiration", true)));
    let is_right = changes.is_empty();
    changes.extend((old_encoding != encoding).then_some(("encoding", encoding.name())));
    let pems = |chain: &[Certificate]| chain.iter().map(Certificate::pem).collect::<Vec<_>>();
    changes.extend((pems(&current.appended) != pems(&appended)).then_some(("additional_certs", true)));
    target.settle("certificate", changes, || {
        Chain { first: if is_right { current.first } else { order.sign(cx)? }, appended }.encode(encoding)
    })
}

fn pem(cx: &Cx, Pem { name, text, keywords: Keywords(mut keywords) }: Pem) -> Result<StateResult> {
    let block = pem_entry(&text, None)?;
    let mut target = Target::new(cx, &name, &mut keywords)?;
    refuse_others(&keywords)?;
    if block.label.ends_with("PRIVATE KEY")
        && target.contents()?.is_none_or(|old| old != block.text().as_bytes())
    {
        target.default_mode("0600");
    }
    target.manage(Some(block.text().into()))
}

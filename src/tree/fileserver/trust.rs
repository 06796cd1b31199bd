//! The signatures that a source, or its file of digests, must have.

use std::path::Path;

use lang::error::{Context, Result};
use lang::value::{Map, Value};
use lang::{bail, map};

use super::cache::Fetched;
use super::{Checksum, Fetch, Location};
use crate::function::{Args, Cx};
use crate::tools::signature::{Keyring, Signature, Signers};

/// A signature is true for one within the file, or else the source of a detached one.
#[derive(Default)]
pub struct Trust {
    pub signature: Option<Value>,
    pub source_hash_sig: Option<Value>,
    pub signers: Signers,
    pub keyring: Keyring,
    /// A module whose `verify` takes the place of gpg.
    pub backend: Option<String>,
    pub skip_tls_check: bool,
}

/// Makes a [`Trust`] of the arguments that Salt's states have for it.
macro_rules! trust_of {
    ($args:expr) => {
        $crate::tree::fileserver::Trust {
            signature: $args.signature.clone().filter(|it| it.is_truthy()),
            ..$crate::tree::fileserver::trust_of!(@digests $args)
        }
        .warn_if_idle()
    };
    (@digests $args:expr) => {
        $crate::tree::fileserver::Trust {
            source_hash_sig: $args.source_hash_sig.clone().filter(|it| it.is_truthy()),
            signers: $crate::tools::signature::Signers {
                any: $args.signed_by_any.clone().unwrap_or_default(),
                all: $args.signed_by_all.clone().unwrap_or_default(),
            },
            keyring: $crate::tools::signature::Keyring {
                home: $args.gnupghome.clone(),
                file: $args.keyring.clone(),
            },
            backend: $args.sig_backend.clone().filter(|it| it != "gpg"),
            ..Default::default()
        }
    };
}
pub(crate) use trust_of;

impl Trust {
    /// Keys alone look like a check, and make none.
    pub fn warn_if_idle(self) -> Self {
        if !self.signers.is_empty() && self.signature.is_none() && self.source_hash_sig.is_none() {
            tracing::warn!("signed_by_any and signed_by_all need a signature or source_hash_sig to check");
        }
        self
    }

    /// As [`Checksum::resolve`], and a file of digests must have the signature `source_hash_sig`.
    pub fn checksum(&self, cx: &Cx, source_hash: &str, names: &[&str]) -> Result<Checksum> {
        // `check` may run where the keys are not.
        let Some(signature) = self.source_hash_sig.as_ref().filter(|_| cx.frame.review.is_none()) else {
            return Checksum::resolve(cx, source_hash, names, !self.skip_tls_check);
        };
        let Some(location) = Checksum::list_at(cx, source_hash)? else {
            tracing::warn!("source_hash_sig has no effect, since source_hash is no file of digests");
            return Checksum::parse(source_hash.trim());
        };
        let mut list = self.fetch(cx, &location).context("cannot get source_hash")?;
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let text = scratch.path().join("text");
        self.verify(cx, &mut list, &location, signature, &text)?;
        // Anyone can put a line before a clear-signed text.
        let is_inline = self.backend.is_none() && signature.as_bool().is_some();
        Checksum::from_list(if is_inline { &text } else { &list.path }, &location, names)
    }

    pub fn verify_source(&self, cx: &Cx, source: &mut Fetched, location: &Location) -> Result<()> {
        let Some(signature) = &self.signature else { return Ok(()) };
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        self.verify(cx, source, location, signature, &scratch.path().join("text"))
    }

    fn fetch<'a>(&self, cx: &'a Cx, location: &Location) -> Result<Fetched<'a>> {
        Fetch { verify_ssl: !self.skip_tls_check, ..Fetch::default() }.get(cx, location)
    }

    /// The downloads that fail are dropped from the cache, so that the next run gets them afresh.
    fn verify(
        &self,
        cx: &Cx,
        file: &mut Fetched,
        location: &Location,
        signature: &Value,
        text: &Path,
    ) -> Result<()> {
        let (mut fetched, mut given) = (Vec::new(), Vec::new());
        for item in signature.as_items().iter().filter(|it| it.as_bool().is_none()) {
            match Location::parse(&item.text(), cx.saltenv())? {
                // Other back ends also take a signature as text.
                Location::Local(_) if self.backend.is_some() => given.push(item.clone()),
                source => {
                    let copy = self.fetch(cx, &source).context("cannot get the signature")?;
                    given.push(copy.path.as_path().into());
                    fetched.push(copy);
                }
            }
        }
        let verdict = match (&self.backend, &fetched[..]) {
            (Some(backend), _) => {
                let given = if signature.as_list().is_some() { given.into() } else { given.pop().into() };
                self.ask(cx, backend, &file.path, given)
            }
            (None, []) => self.keyring.verify(cx, &file.path, Signature::Inline(text), &self.signers),
            (None, [one]) => {
                self.keyring.verify(cx, &file.path, Signature::Detached(&one.path), &self.signers)
            }
            (None, _) => bail!("gpg takes one file of signatures, and {location} is given {}", fetched.len()),
        };
        if verdict.is_err() {
            file.discard();
            fetched.iter_mut().for_each(Fetched::discard);
        }
        verdict.with_context(|| format!("{location}: the signature could not be verified"))
    }

    fn ask(&self, cx: &Cx, backend: &str, file: &Path, signature: Value) -> Result<()> {
        let mut keywords: Map = map! {
            "filename" => file,
            "signature" => signature,
            "signed_by_any" => self.signers.any.clone(),
            "signed_by_all" => self.signers.all.clone(),
            "keyring" => self.keyring.file.as_deref(),
            "gnupghome" => self.keyring.home.as_deref(),
        };
        keywords.retain(|_, value| value.is_truthy());
        let answer = cx.call(&format!("{backend}.verify"), Args { positional: Vec::new(), keywords })?;
        if answer.get("res").and_then(Value::as_bool) != Some(true) {
            bail!("{}", answer.get("message").unwrap_or(&answer));
        }
        Ok(())
    }
}

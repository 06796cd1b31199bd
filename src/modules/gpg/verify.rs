//! `gpg.verify`.

use std::path::PathBuf;

use super::answer;
use super::keyring::{Keyring, Outcome, input};
use super::keys::keyring;
use crate::function::prelude::*;
use crate::tools::command::private_file;
use crate::tools::files;

const TRUST_MODELS: [&str; 7] = ["pgp", "classic", "tofu", "tofu+pgp", "direct", "always", "auto"];

pub fn register(module: &mut Module) {
    module.function("verify", verify, "Checks the signatures of a text or a file.");
}

arguments! {
    struct Verify {
        text: Option<Value>,
        user: Option<String>,
        filename: Option<PathBuf>,
        gnupghome: Option<PathBuf>,
        /// The file of a detached signature.
        signature: Option<PathBuf>,
        trustmodel: Option<String>,
        /// Fingerprints, of which one must have signed.
        signed_by_any: Option<Vec<String>>,
        /// Fingerprints, of which each must have signed.
        signed_by_all: Option<Vec<String>>,
        keyring: Option<PathBuf>,
    }
}

#[derive(Default)]
struct Signature<'a> {
    /// gpg's keyword for it, such as `GOODSIG`.
    verdict: &'a str,
    key_id: &'a str,
    user: Option<&'a str>,
    /// Of the primary key. gpg tells it only if the signature fits the data.
    fingerprint: Option<&'a str>,
    trust: Option<&'static str>,
}

impl Signature<'_> {
    /// It fits, and neither it nor its key has expired or been revoked.
    fn is_good(&self) -> bool {
        self.verdict == "GOODSIG" && self.fingerprint.is_some()
    }

    fn trust_level(&self) -> Option<&str> {
        self.is_good().then(|| self.trust.unwrap_or("Undefined"))
    }

    fn describe(&self) -> Map {
        let status = match self.verdict {
            "GOODSIG" => "signature valid",
            "BADSIG" => "signature bad",
            "EXPSIG" => "signature expired",
            "EXPKEYSIG" => "signing key has expired",
            "REVKEYSIG" => "signing key was revoked",
            "NO_PUBKEY" => "no public key",
            _ => "signature error",
        };
        map! {
            "username" => self.user, "key_id" => self.key_id, "fingerprint" => self.fingerprint,
            "trust_level" => self.trust_level(), "status" => status,
        }
    }
}

fn signatures(outcome: &Outcome) -> Vec<Signature<'_>> {
    let mut found: Vec<Signature> = Vec::new();
    for (keyword, rest) in outcome.statuses() {
        match (keyword, found.last_mut()) {
            ("GOODSIG" | "BADSIG" | "EXPSIG" | "EXPKEYSIG" | "REVKEYSIG" | "ERRSIG", _) => {
                let (key_id, user) = rest.split_once(' ').unwrap_or((rest, ""));
                let user = (keyword != "ERRSIG").then_some(user);
                found.push(Signature { verdict: keyword, key_id, user, ..Signature::default() });
            }
            ("NO_PUBKEY", Some(last)) if last.verdict == "ERRSIG" => last.verdict = keyword,
            ("VALIDSIG", Some(last)) => last.fingerprint = rest.split(' ').nth(9),
            ("TRUST_NEVER", Some(last)) => last.trust = Some("Never"),
            ("TRUST_MARGINAL", Some(last)) => last.trust = Some("Marginal"),
            ("TRUST_FULLY", Some(last)) => last.trust = Some("Fully"),
            ("TRUST_ULTIMATE", Some(last)) => last.trust = Some("Ultimate"),
            _ => {}
        }
    }
    found
}

fn verify(cx: &Cx, args: Verify) -> Result<Map> {
    if let Some(model) = args.trustmodel.as_deref().filter(|model| !TRUST_MODELS.contains(model)) {
        let known = TRUST_MODELS.join(", ");
        return Ok(answer(false, format!("Invalid trustmodel defined: {model}. Use one of: {known}")));
    }
    let ring = keyring!(cx, args)?;
    let [any, all] = [&args.signed_by_any, &args.signed_by_all].map(|it| it.as_deref().unwrap_or_default());
    let names_signers = !(any.is_empty() && all.is_empty());
    let copy =
        |path: &PathBuf| private_file(&std::env::temp_dir(), "", &files::read(path)?, ring.user.as_deref());
    let detached = args.signature.as_ref().map(copy).transpose()?;
    let detached = detached.as_ref().map(|path| path.to_string_lossy());
    // In batch mode, gpg stops at the first bad signature.
    let mut words = Vec::from_iter(names_signers.then_some("--no-batch"));
    words.extend(args.trustmodel.iter().flat_map(|model| ["--trust-model", model]));
    words.extend(["--verify", "--"].into_iter().chain(detached.as_deref()).chain(["-"]));
    let (_, outcome) = ring.run(&words, input(args.text.as_ref(), args.filename.as_deref())?)?;
    let found = signatures(&outcome);
    if !names_signers {
        let is_tampered = found.iter().any(|signature| signature.verdict == "BADSIG");
        let Some(good) = found.iter().rfind(|signature| signature.is_good() && !is_tampered) else {
            return Ok(answer(false, "The signature could not be verified."));
        };
        let mut result = answer(true, "The signature is verified.");
        result.extend(
            map! { "username" => good.user, "key_id" => good.key_id, "trust_level" => good.trust_level() },
        );
        return Ok(result);
    }
    let has_signed = |signer: &String| {
        found
            .iter()
            .any(|it| it.is_good() && it.fingerprint.is_some_and(|it| it.eq_ignore_ascii_case(signer)))
    };
    let mut result = if !any.is_empty() && !any.iter().any(has_signed) {
        answer(false, "None of the public keys listed in signed_by_any provided a valid signature")
    } else if let Some(signer) = all.iter().find(|signer| !has_signed(signer)) {
        answer(
            false,
            format!(
                "Public key {signer} has not provided a valid signature, but was listed in signed_by_all"
            ),
        )
    } else {
        answer(true, "All required keys have provided a signature")
    };
    result.insert("signatures", found.iter().map(Signature::describe).collect::<Value>());
    Ok(result)
}

//! `asymmetric`: signatures by a bare RSA, ECDSA, Ed25519 or Ed448 key, checked with the `openssl` program.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempPath;

use crate::function::prelude::*;
use crate::tools::signature::Signers;
use crate::tools::{command, files, system};
use crate::tree::fileserver::{Fetch, Location};

pub fn register(module: &mut Module) {
    module
        .function("verify", verify, "Tells whether a text or a file has the signatures of public keys.")
        .lenient();
}

arguments! {
    struct Verify {
        text: Option<String>,
        filename: Option<PathBuf>,
        /// A public key, or its source.
        pubkey: Option<String>,
        /// One or more, each in base64 or as a source.
        signature: Vec<String>,
        /// For RSA, which is padded with PSS, and for ECDSA.
        digest: String = "sha256",
        signed_by_any: Option<Vec<String>>,
        signed_by_all: Option<Vec<String>>,
    }
}

fn verify(cx: &Cx, args: Verify) -> Result<Map> {
    let mut signers =
        Signers { any: args.signed_by_any.unwrap_or_default(), all: args.signed_by_all.unwrap_or_default() };
    if signers.is_empty() == args.pubkey.is_none() {
        return Err(Error::usage("give either 'pubkey', or 'signed_by_any' or 'signed_by_all'"));
    }
    signers.all.extend(args.pubkey.clone());
    if !args.digest.starts_with("sha") {
        return Err(Error::usage(format!("'{}' is not a digest of the SHA family", args.digest)));
    }
    let text = args.text.map(|text| on_disk(text.as_bytes())).transpose()?;
    let data: &Path = match (&text, &args.filename) {
        (Some(text), None) => text,
        (None, Some(file)) if file.is_file() => file,
        (None, Some(file)) => bail!("{} does not exist", file.display()),
        _ => return Err(Error::usage("give either 'text' or 'filename'")),
    };
    let signatures = args.signature.iter().map(|given| {
        let bytes = load(cx, given)?;
        let bare: Vec<u8> = bytes.iter().copied().filter(|it| !it.is_ascii_whitespace()).collect();
        on_disk(&BASE64_STANDARD.decode(bare).unwrap_or(bytes))
    });
    let signatures = signatures.collect::<Result<Vec<_>>>()?;
    let lack = signers.shortfall(|key| has_signed(cx, key, data, &signatures, &args.digest))?;
    let message = match (&lack, &args.pubkey) {
        (None, Some(_)) => "The signature is valid",
        (None, None) => "All required keys have provided a signature",
        (Some(_), Some(_)) => "The signature is not one by this key of this data",
        (Some(lack), None) => lack,
    };
    Ok(map! { "res" => lack.is_none(), "message" => message })
}

/// The contents of a source, or else the text itself.
fn load(cx: &Cx, given: &str) -> Result<Vec<u8>> {
    match Location::parse(given, cx.saltenv())? {
        Location::Local(path) if !path.is_file() => Ok(given.into()),
        source => files::read(&Fetch::default().get(cx, &source)?.path),
    }
}

fn on_disk(bytes: &[u8]) -> Result<TempPath> {
    command::private_file(&std::env::temp_dir(), "", bytes, None)
}

fn has_signed(cx: &Cx, key: &str, data: &Path, signatures: &[TempPath], digest: &str) -> Result<bool> {
    let (key, openssl) = (on_disk(&load(cx, key)?)?, system::tool("openssl"));
    let describe = openssl.clone().args(["pkey", "-pubin", "-noout", "-text", "-in"]).arg(&key);
    let description = describe.read(cx).context("cannot read the public key")?;
    let data = std::path::absolute(data).context("cannot find the file")?;
    for signature in signatures {
        let check = if description.starts_with("ED") {
            let check = openssl.clone().args(["pkeyutl", "-verify", "-rawin", "-pubin", "-inkey"]).arg(&key);
            check.arg("-sigfile").arg(signature).arg("-in")
        } else {
            let padding = description.contains("Modulus:").then_some(["-sigopt", "rsa_padding_mode:pss"]);
            let check = openssl.clone().args(["dgst", &format!("-{}", digest.replace('_', "-"))]);
            check
                .args(padding.into_iter().flatten())
                .arg("-verify")
                .arg(&key)
                .arg("-signature")
                .arg(signature)
        };
        if check.arg(&data).run(cx)?.succeeded() {
            return Ok(true);
        }
    }
    Ok(false)
}

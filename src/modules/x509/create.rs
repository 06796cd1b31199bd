//! The functions that make keys, requests and certificates, or give them another encoding.

use std::path::{Path, PathBuf};

use super::document::{Certificate, Chain, Request};
use super::key::{Algorithm, PrivateKey};
use super::order::{CertificateOrder, RequestOrder};
use super::pem::{Block, Encoding, Source};
use super::read::pem_entry;
use crate::function::prelude::*;
use crate::tools::files::{self, Access, Stat};

pub fn register(module: &mut Module) {
    module.function("create_private_key", private_key, "Makes a private key.").lenient();
    module.function("create_csr", request, "Makes a signing request. Takes a subject and extensions.");
    module.function(
        "create_certificate",
        certificate,
        "Makes a certificate. Takes what `certificate_managed` does.",
    );
    module.function(
        "encode_private_key",
        encode_key,
        "Returns a key in another encoding or with another passphrase.",
    );
    module.function("encode_csr", encode_request, "Returns a signing request in another encoding.");
    module.function("encode_certificate", encode_certificate, "Returns a certificate in another encoding.");
    module.function("write_pem", write_pem, "Writes one PEM block to a file, properly wrapped.");
}

arguments! {
    struct NewKey {
        /// `rsa`, `ec`, `ed25519` or `ed448`.
        algo: Algorithm = "rsa",
        keysize: Option<u32>,
        passphrase: Option<String>,
        encoding: Encoding = "pem",
        path: Option<PathBuf>,
        /// Return bytes, and not text or base64.
        raw: bool = false,
        /// An earlier name for `keysize`.
        bits: Option<u32>,
    }

    struct NewRequest {
        private_key: Value,
        private_key_passphrase: Option<String>,
        digest: String = "sha256",
        encoding: Encoding = "pem",
        path: Option<PathBuf>,
        raw: bool = false,
        keywords: Keywords,
    }

    struct NewCertificate {
        signing_policy: Option<String>,
        encoding: Encoding = "pem",
        append_certs: Option<Vec<Source>>,
        path: Option<PathBuf>,
        overwrite: bool = true,
        raw: bool = false,
        keywords: Keywords,
    }

    struct EncodeKey {
        private_key: Source,
        encoding: Encoding = "pem",
        passphrase: Option<String>,
        private_key_passphrase: Option<String>,
        raw: bool = false,
    }

    struct EncodeRequest {
        csr: Source,
        encoding: Encoding = "pem",
        raw: bool = false,
    }

    struct EncodeCertificate {
        certificate: Source,
        encoding: Encoding = "pem",
        append_certs: Option<Vec<Source>>,
        raw: bool = false,
    }

    struct WritePem {
        text: Source,
        path: PathBuf,
        /// If false, a certificate's file keeps its private key and DH parameters.
        overwrite: bool = true,
        pem_type: Option<String>,
    }
}

/// A new file is its owner's alone. An old one that gets a key is closed to others.
pub fn write(cx: &Cx, path: &Path, bytes: &[u8], is_secret: bool) -> Result<()> {
    let mode = path.metadata().map_or(Some(0o600), |old| is_secret.then(|| Stat::of(&old).mode & 0o770));
    files::replace_as(cx, path, bytes, Access { mode, ..Access::default() })
}

/// Returns a document, or writes it and says so.
fn deliver(
    cx: &Cx,
    what: &str,
    bytes: Vec<u8>,
    encoding: Encoding,
    path: Option<&Path>,
    raw: bool,
) -> Result<Value> {
    let Some(path) = path else { return Ok(encoding.value(bytes, raw)) };
    write(cx, path, &bytes, what == "Key")?;
    Ok(format!("{} written to {}", if encoding == Encoding::Pem { "PEM" } else { what }, path.display())
        .into())
}

fn private_key(cx: &Cx, args: NewKey) -> Result<Value> {
    let key = PrivateKey::generate(cx, args.algo, args.bits.or(args.keysize))?;
    let bytes = key.encode(cx, args.encoding, args.passphrase.as_deref())?;
    deliver(cx, "Key", bytes, args.encoding, args.path.as_deref(), args.raw)
}

fn request(cx: &Cx, args: NewRequest) -> Result<Value> {
    let mut keywords = map! {
        "private_key" => args.private_key, "private_key_passphrase" => args.private_key_passphrase,
        "digest" => args.digest,
    };
    keywords.extend(args.keywords.0);
    let bytes = args.encoding.apply(&RequestOrder::new(cx, keywords)?.sign(cx)?)?;
    deliver(cx, "CSR", bytes, args.encoding, args.path.as_deref(), args.raw)
}

fn certificate(cx: &Cx, args: NewCertificate) -> Result<Value> {
    if let Some(path) = args.path.as_ref().filter(|path| !args.overwrite && path.is_file()) {
        return Ok(format!("The file at {} exists and overwrite was set to false", path.display()).into());
    }
    let appended = Chain::load_appended(args.append_certs.as_deref(), args.encoding)?;
    let first = CertificateOrder::new(cx, args.signing_policy.as_deref(), args.keywords.0)?.sign(cx)?;
    let bytes = Chain { first, appended }.encode(args.encoding)?;
    deliver(cx, "Certificate", bytes, args.encoding, args.path.as_deref(), args.raw)
}

fn encode_key(cx: &Cx, args: EncodeKey) -> Result<Value> {
    let key = PrivateKey::load(cx, &args.private_key, args.private_key_passphrase.as_deref())?;
    Ok(args.encoding.value(key.encode(cx, args.encoding, args.passphrase.as_deref())?, args.raw))
}

fn encode_request(_: &Cx, EncodeRequest { csr, encoding, raw }: EncodeRequest) -> Result<Value> {
    Ok(encoding.value(encoding.apply(&Block::new(Request::LABEL, &Request::load(&csr)?.signed.der))?, raw))
}

fn encode_certificate(_: &Cx, args: EncodeCertificate) -> Result<Value> {
    let appended = Chain::load_appended(args.append_certs.as_deref(), args.encoding)?;
    let chain = Chain { first: Certificate::load(&args.certificate)?, appended };
    Ok(args.encoding.value(chain.encode(args.encoding)?, args.raw))
}

fn write_pem(cx: &Cx, WritePem { text, path, overwrite, pem_type }: WritePem) -> Result<String> {
    let (block, _file) = (pem_entry(&text, pem_type.as_deref())?, files::lock(cx, &path)?);
    let keeps = !overwrite && pem_type.as_deref() == Some("CERTIFICATE") && path.is_file();
    let old = if keeps { Block::all_in(&files::read(&path)?) } else { Vec::new() };
    let kept = |label| old.iter().find(|block| block.label.ends_with(label));
    let text: String = [kept("PRIVATE KEY"), Some(&block), kept("DH PARAMETERS")]
        .into_iter()
        .flatten()
        .map(Block::text)
        .collect();
    write(cx, &path, text.as_bytes(), block.label.ends_with("PRIVATE KEY"))?;
    Ok(format!("PEM written to {}", path.display()))
}

//! The functions that tell what a key, request or certificate holds.

use lang::pattern::Regex;

use super::der::to_hex;
use super::document::{Certificate, Claims, Request};
use super::extension;
use super::key::{Algorithm, PrivateKey, PublicKey, StoredKey};
use super::order::{TIME_FORMAT, signing_policy};
use super::pem::{Block, Source};
use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.function(
        "read_certificate",
        |_, Of { certificate }| describe(&certificate),
        "Returns a certificate's fields.",
    );
    module.function(
        "read_certificates",
        |_, Glob { glob_path }| each_file(&glob_path, |file| describe(file).map(Value::from)),
        "Returns the fields of the certificates that a glob finds, by path.",
    );
    module.function("read_csr", read_request, "Returns a signing request's fields.");
    module.function(
        "get_pem_entry",
        |_, Entry { text, pem_type }| entry_bytes(&text, pem_type.as_deref()),
        "Returns the first PEM block of a text or file, properly wrapped.",
    );
    module.function(
        "get_pem_entries",
        |_, Glob { glob_path }| each_file(&glob_path, |file| entry_bytes(file, None)),
        "Returns the first PEM block of each file that a glob finds, by path.",
    );
    module.function(
        "get_public_key",
        |cx, Key { key, passphrase }| Ok(public_key(cx, &key, passphrase.as_deref())?.pem()),
        "Returns the public key of a key, request or certificate.",
    );
    module.function(
        "get_private_key_size",
        |cx, Private { private_key, passphrase }| {
            Ok(PrivateKey::load(cx, &private_key, passphrase.as_deref())?.public.size)
        },
        "Returns the size of an RSA or EC key in bits.",
    );
    module.function(
        "get_signing_policy",
        |cx, args: Policy| args.signing_policy.map_or(Ok(Map::new()), |name| signing_policy(cx, &name)),
        "Returns one of the `x509_signing_policies` of the pillar or the config.",
    );
    module.function(
        "expires",
        |_, Within { certificate, days }| {
            Ok(Certificate::load(&certificate)?.expires_within(f64::from_value(days)?))
        },
        "Whether a certificate will have expired in so many days.",
    );
    module.function(
        "expired",
        |_, Of { certificate }| expiry(&certificate, "expired", 0.0),
        "Tells whether a certificate has expired, with its name.",
    );
    module.function("will_expire", will_expire, "As `expires`, with the certificate's name.");
    module.function(
        "verify_private_key",
        verify_key,
        "Whether a private key belongs to a public key or certificate.",
    );
    module.function(
        "verify_signature",
        verify_signature,
        "Whether a key, or else its own, has signed a certificate.",
    );
}

arguments! {
    struct Of {
        /// A path, or the data as PEM, hex or base64.
        certificate: Source,
    }

    struct OfRequest {
        csr: Source,
    }

    struct Glob {
        glob_path: String,
    }

    struct Entry {
        text: Source,
        /// A regular expression for the block's label.
        pem_type: Option<String>,
    }

    struct Key {
        key: Source,
        passphrase: Option<String>,
    }

    struct Private {
        private_key: Source,
        passphrase: Option<String>,
    }

    struct Policy {
        signing_policy: Option<String>,
    }

    struct Within {
        certificate: Source,
        days: Value = 0,
    }

    struct Pair {
        private_key: Source,
        public_key: Source,
        passphrase: Option<String>,
    }

    struct Signer {
        certificate: Source,
        signing_pub_key: Option<Source>,
        signing_pub_key_passphrase: Option<String>,
    }
}

/// Passes over the files that hold something else.
fn each_file(pattern: &str, read: fn(&Source) -> Result<Value>) -> Result<Map> {
    let paths = glob::glob(pattern).with_context(|| format!("'{pattern}' is not a valid glob"))?.flatten();
    Ok(paths.filter_map(|path| Some((path.clone(), read(&Source(path.into())).ok()?))).collect())
}

pub fn pem_entry(source: &Source, label: Option<&str>) -> Result<Block> {
    let pattern = Regex::new(&format!("(?:{})$", label.unwrap_or(".*")))?;
    for block in Block::all_in(&source.bytes()?) {
        if pattern.at_start(&block.label)?.is_some() {
            return Ok(block);
        }
    }
    match label {
        Some(label) => bail!("PEM does not contain a single entry of type {label}"),
        None => bail!("PEM text not valid"),
    }
}

fn entry_bytes(source: &Source, label: Option<&str>) -> Result<Value> {
    Ok(Value::Bytes(pem_entry(source, label)?.text().into()))
}

fn describe_claims(claims: &Claims) -> Result<Map> {
    Ok(map! {
        "key_size" => claims.key.size,
        "key_type" => claims.key.algorithm.map(Algorithm::name),
        "subject" => claims.subject.describe(),
        "subject_hash" => claims.subject.hash()?,
        "subject_str" => claims.subject.to_string(),
        "extensions" => extension::describe(&claims.extensions),
    })
}

fn describe(source: &Source) -> Result<Map> {
    let Certificate { signed, version, claims, terms } = Certificate::load(source)?;
    let fingerprint = |digest| Ok((digest, to_hex(&lang::digest::of(digest, &signed.der)?)));
    let mut fields = describe_claims(&claims)?;
    fields.extend(map! {
        "version" => version,
        "serial_number" => to_hex(&terms.serial),
        "fingerprints" => ["sha1", "sha256", "md5"].into_iter().map(fingerprint).collect::<Result<Map>>()?,
        "issuer" => terms.issuer.describe(),
        "issuer_hash" => terms.issuer.hash()?,
        "issuer_str" => terms.issuer.to_string(),
        "not_before" => terms.not_before.format(TIME_FORMAT).to_string(),
        "not_after" => terms.not_after.format(TIME_FORMAT).to_string(),
        "public_key" => claims.key.pem(),
        "signature_algorithm" => signed.scheme().map_or(&*signed.scheme_oid, |scheme| scheme.name),
    });
    Ok(fields)
}

fn read_request(_: &Cx, OfRequest { csr }: OfRequest) -> Result<Map> {
    let claims = Request::load(&csr)?.claims;
    let mut fields = describe_claims(&claims)?;
    fields.insert("public_key_hash", to_hex(&claims.key.identifier()?));
    Ok(fields)
}

fn public_key(cx: &Cx, source: &Source, passphrase: Option<&str>) -> Result<PublicKey> {
    let bytes = source.bytes()?;
    let in_document = || {
        Certificate::load(source).map(|it| it.claims).or_else(|_| Request::load(source).map(|it| it.claims))
    };
    match PublicKey::load(source).or_else(|_| in_document().map(|claims| claims.key)) {
        Ok(key) => Ok(key),
        Err(_) if StoredKey::parse(&bytes).is_some() => Ok(PrivateKey::load(cx, source, passphrase)?.public),
        Err(_) => bail!("Could not load key as certificate, public key, private key or CSR"),
    }
}

fn expiry(source: &Source, key: &str, days: f64) -> Result<Map> {
    let certificate = Certificate::load(source)?;
    let mut facts: Map = source.path().map(|path| ("path", path)).into_iter().collect();
    facts.extend(certificate.claims.subject.describe().remove("CN").map(|name| ("cn", name)));
    facts.insert(key, certificate.expires_within(days));
    Ok(facts)
}

fn will_expire(_: &Cx, Within { certificate, days }: Within) -> Result<Map> {
    let mut facts = expiry(&certificate, "will_expire", f64::from_value(days.clone())?)?;
    facts.insert("check_days", days);
    Ok(facts)
}

fn verify_key(cx: &Cx, args: Pair) -> Result<bool> {
    let private = PrivateKey::load(cx, &args.private_key, args.passphrase.as_deref())?;
    Ok(private.public == public_key(cx, &args.public_key, None)?)
}

fn verify_signature(cx: &Cx, args: Signer) -> Result<bool> {
    let signer = args.signing_pub_key.as_ref().unwrap_or(&args.certificate);
    let key = public_key(cx, signer, args.signing_pub_key_passphrase.as_deref())?;
    Certificate::load(&args.certificate)?.signed.is_by(cx, &key)
}

//! Works out, from keywords and a signing policy, the certificate or request that is asked for.

use std::path::PathBuf;

use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};

use super::der;
use super::document::{Certificate, Claims, Request, Terms};
use super::extension::{self, Extension, KNOWN, Parties};
use super::key::{Digest, PrivateKey, PublicKey};
use super::name::{ATTRIBUTES, Name};
use super::pem::{Block, Source};
use crate::function::bind_keywords;
use crate::function::prelude::*;

pub const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";

struct Time(DateTime<Utc>);

impl FromValue for Time {
    fn from_value(value: Value) -> Result<Self> {
        let time = NaiveDateTime::parse_from_str(&value.text(), TIME_FORMAT).ok();
        time.map(|time| Self(time.and_utc()))
            .with_context(|| format!("'{value}' is not like 2030-12-31 23:59:59"))
    }
}

/// Gives keywords the names that they have today.
fn modernize(keywords: &mut Map) {
    let attributes = ATTRIBUTES.iter().flat_map(|it| it.aliases.iter().map(|alias| (*alias, it.name)));
    for (old, new) in
        attributes.chain(KNOWN.iter().map(|it| (it.alias, it.name))).chain([("algorithm", "digest")])
    {
        if let Some(value) = keywords.remove(old) {
            keywords.insert(new, value);
        }
    }
}

/// A policy from the pillar, or else from the config. One that is in neither is empty.
pub fn signing_policy(cx: &Cx, name: &str) -> Result<Map> {
    let mut policy = Map::new();
    for function in ["pillar.get", "config.get"] {
        if policy.is_empty() {
            let policies = cx.call(function, args!["x509_signing_policies"])?;
            let parts = policies.get(name).map(Value::as_items).unwrap_or_default();
            policy.extend(parts.iter().filter_map(Value::as_map).flatten());
        }
    }
    modernize(&mut policy);
    Ok(policy)
}

/// The policy has the last word. Where both have a subject of the same form, it adds to the one asked for.
fn impose(mut policy: Map, keywords: &mut Map) {
    // It limits who may ask from another machine.
    policy.remove("minions");
    if ATTRIBUTES.iter().any(|attribute| policy.contains(attribute.name)) {
        keywords.remove("subject");
    }
    match (policy.get_mut("subject"), keywords.get("subject")) {
        (Some(Value::List(imposed)), Some(Value::List(asked))) => imposed.extend(asked.iter().cloned()),
        (Some(Value::Map(imposed)), Some(Value::Map(asked))) => {
            *imposed = asked.iter().chain(&*imposed).collect()
        }
        _ => {}
    }
    keywords.extend(policy);
}

/// The keywords for the subject and the extensions.
struct Wishes {
    subject: Name,
    extensions: Map,
}

impl Wishes {
    fn take(keywords: &mut Map) -> Result<Self> {
        let mut take = |name: &'static str| Some((name, keywords.remove(name).filter(|it| !it.is_null())?));
        let attributes: Map = ATTRIBUTES.iter().filter_map(|attribute| take(attribute.name)).collect();
        let extensions = KNOWN.iter().filter_map(|known| take(known.name)).collect();
        let subject = keywords.remove("subject").filter(Value::is_truthy).unwrap_or(attributes.into());
        Ok(Self { subject: Name::from_value(subject).context("the subject")?, extensions })
    }

    fn claims(self, parties: &Parties) -> Result<Claims> {
        let built =
            KNOWN.iter().filter_map(|known| Some(known.build(self.extensions.get(known.name)?, parties)));
        let extensions: Vec<Extension> = built.collect::<Result<_>>()?;
        Ok(Claims { subject: self.subject, key: parties.subject.clone(), extensions })
    }
}

/// Judges what needs no key and no issuer.
pub fn preview(mut keywords: Map) -> Result<()> {
    modernize(&mut keywords);
    Option::<Digest>::from_value(keywords.remove("digest").unwrap_or_default())?;
    keywords.retain(|key, _| key != "authorityKeyIdentifier" && key != "issuerAltName");
    Wishes::take(&mut keywords)?.claims(&Parties { subject: &PublicKey::default(), issuer: None }).map(drop)
}

arguments! {
    struct RequestKeywords {
        private_key: Source,
        private_key_passphrase: Option<String>,
        digest: Digest = "sha256",
    }

    struct CertificateKeywords {
        signing_private_key: Source,
        signing_private_key_passphrase: Option<String>,
        signing_cert: Option<Source>,
        public_key: Option<Source>,
        private_key: Option<Source>,
        private_key_passphrase: Option<String>,
        csr: Option<Source>,
        digest: Digest = "sha256",
        serial_number: Option<Value>,
        not_before: Option<Time>,
        not_after: Option<Time>,
        days_valid: i32 = 365,
        copypath: Option<PathBuf>,
        prepend_cn: bool = false,
    }
}

pub struct RequestOrder {
    key: PrivateKey,
    digest: Digest,
    claims: Claims,
}

impl RequestOrder {
    pub fn new(cx: &Cx, mut keywords: Map) -> Result<Self> {
        modernize(&mut keywords);
        for known in KNOWN.iter().filter(|known| known.is_issuers() && keywords.remove(known.name).is_some())
        {
            tracing::warn!("{} is for the issuer to set, and is left out of the request", known.name);
        }
        let wishes = Wishes::take(&mut keywords)?;
        let given: RequestKeywords = bind_keywords("a signing request", keywords, super::UNSUPPORTED)?;
        let key = PrivateKey::load(cx, &given.private_key, given.private_key_passphrase.as_deref())?;
        let claims = wishes.claims(&Parties { subject: &key.public, issuer: None })?;
        Ok(Self { key, digest: given.digest, claims })
    }

    pub fn changes_from(&self, current: &Request) -> Map {
        let mut changes = current.claims.changes_to(&self.claims);
        changes.extend(current.signed.lacks_digest(self.digest).then_some(("digest", self.digest.0)));
        changes
    }

    pub fn sign(&self, cx: &Cx) -> Result<Block> {
        self.claims.request(cx, &self.key, self.digest)
    }
}

pub struct CertificateOrder {
    given: CertificateKeywords,
    signer: PrivateKey,
    claims: Claims,
    terms: Terms,
}

fn serial(given: Option<&Value>) -> Result<Vec<u8>> {
    let number = match given {
        Some(Value::Int(number @ 1..)) => Some(number.to_be_bytes().into()),
        Some(digits) => digits.as_str().and_then(der::from_hex),
        None => {
            let mut random = [0; 20];
            getrandom::fill(&mut random)
                .map_err(|error| Error::new(format!("no random numbers: {error}")))?;
            // With its sign, it must fit in twenty bytes.
            random[0] >>= 1;
            Some(random.into())
        }
    };
    let number = number.map(|number: Vec<u8>| der::significant(&number).to_vec());
    number
        .filter(|it| it.len() <= 20 && *it != [0])
        .context("serial_number must be above 0, as a number or in hex")
}

impl CertificateKeywords {
    fn subject_key(&self, cx: &Cx, request: Option<&Request>) -> Result<PublicKey> {
        match (&self.private_key, &self.public_key, request) {
            (Some(key), ..) => Ok(PrivateKey::load(cx, key, self.private_key_passphrase.as_deref())?.public),
            (None, Some(key), _) => PublicKey::load(key),
            (None, None, Some(request)) => Ok(request.claims.key.clone()),
            _ => bail!("a certificate with a signing_cert needs a public_key, a private_key or a csr"),
        }
    }

    fn terms(&self, issuer: Name) -> Result<Terms> {
        let now = Utc::now();
        let end = || now.checked_add_signed(TimeDelta::days(self.days_valid.into()));
        let not_before = self.not_before.as_ref().map_or(now, |time| time.0);
        let not_after =
            self.not_after.as_ref().map(|time| time.0).or_else(end).filter(|end| *end >= not_before);
        let not_after = not_after.context("the certificate would end before it begins, or never")?;
        Ok(Terms { issuer, serial: serial(self.serial_number.as_ref())?, not_before, not_after })
    }
}

impl CertificateOrder {
    pub fn new(cx: &Cx, policy: Option<&str>, mut keywords: Map) -> Result<Self> {
        modernize(&mut keywords);
        if let Some(name) = policy {
            let policy = Some(signing_policy(cx, name)?).filter(|policy| !policy.is_empty());
            impose(
                policy.with_context(|| format!("x509_signing_policies has no policy '{name}'"))?,
                &mut keywords,
            );
        }
        keywords.retain(|_, value| !value.is_null());
        let wishes = Wishes::take(&mut keywords)?;
        let given: CertificateKeywords = bind_keywords("a certificate", keywords, super::UNSUPPORTED)?;
        let signer = PrivateKey::load(
            cx,
            &given.signing_private_key,
            given.signing_private_key_passphrase.as_deref(),
        )?;
        let issuer = given.signing_cert.as_ref().map(Certificate::load).transpose()?;
        let request = given.csr.as_ref().map(Request::load).transpose()?;
        let key = match &issuer {
            None => signer.public.clone(),
            Some(issuer) if issuer.claims.key == signer.public => given.subject_key(cx, request.as_ref())?,
            Some(_) => bail!("Signing private key does not match the certificate's public key"),
        };
        let mut claims = wishes.claims(&Parties { subject: &key, issuer: issuer.as_ref() })?;
        let requested = request.map(|request| request.claims.extensions).unwrap_or_default();
        for known in KNOWN.iter().filter(|known| !known.is_issuers()) {
            if extension::find(&claims.extensions, known.oid).is_none() {
                claims.extensions.extend(extension::find(&requested, known.oid).cloned());
            }
        }
        let terms =
            given.terms(issuer.map_or_else(|| claims.subject.clone(), |issuer| issuer.claims.subject))?;
        Ok(Self { given, signer, claims, terms })
    }

    pub fn changes_from(&self, cx: &Cx, current: &Certificate) -> Result<Map> {
        let Self { given, terms, .. } = self;
        let mut changes = current.claims.changes_to(&self.claims);
        changes.extend(current.signed.lacks_digest(given.digest).then_some(("digest", given.digest.0)));
        let serial = given.serial_number.as_ref().filter(|_| terms.serial != current.terms.serial);
        changes.extend(serial.map(|serial| ("serial_number", serial)));
        changes.extend(
            (terms.issuer != current.terms.issuer).then(|| ("issuer_name", terms.issuer.to_string())),
        );
        let can_check = given.signing_cert.is_some() && current.signed.scheme().is_some();
        if can_check && !current.signed.is_by(cx, &self.signer.public)? {
            changes.insert("signing_private_key", true);
        }
        Ok(changes)
    }

    pub fn sign(&self, cx: &Cx) -> Result<Certificate> {
        let certificate = self.claims.certify(cx, &self.terms, &self.signer, self.given.digest)?;
        if let Some(folder) = &self.given.copypath {
            let name = self.claims.subject.describe().remove("CN").filter(|_| self.given.prepend_cn);
            let prefix = name.map(|name| format!("{name}-").replace(['/', '\\'], "_")).unwrap_or_default();
            let serial = lang::digest::to_hex(&self.terms.serial);
            let path = folder.join(format!("{prefix}{}.crt", serial.trim_start_matches('0')));
            super::create::write(cx, &path, certificate.pem().as_bytes(), false)?;
        }
        Ok(certificate)
    }
}

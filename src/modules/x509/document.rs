//! Certificates and signing requests, as RFC 5280 and RFC 2986 lay them out.

use chrono::{DateTime, Utc};

use super::der::{self, Der, Node, nested, sequence, tagged};
use super::extension::{self, Extension};
use super::key::{Digest, PrivateKey, PublicKey, Scheme};
use super::name::Name;
use super::pem::{self, Block, Encoding, Source};
use crate::function::prelude::*;

const EXTENSION_REQUEST: &str = "1.2.840.113549.1.9.14";
const PKCS7_DATA: &str = "1.2.840.113549.1.7.1";
const PKCS7_SIGNED_DATA: &str = "1.2.840.113549.1.7.2";

/// What both kinds of document say of their subject.
pub struct Claims {
    pub subject: Name,
    pub key: PublicKey,
    pub extensions: Vec<Extension>,
}

impl Claims {
    fn parse(subject: Node, key: Node, extensions: Option<Node>) -> Option<Self> {
        let extensions = extensions.map(Node::items).unwrap_or_default();
        Some(Self {
            subject: Name(subject.whole.into()),
            key: PublicKey::parse(key.whole)?,
            extensions: extensions.into_iter().map(Extension::parse).collect::<Option<_>>()?,
        })
    }

    fn encoded_extensions(&self) -> Result<Option<Der>> {
        let encoded: Vec<_> = self.extensions.iter().map(Extension::encode).collect::<Result<_>>()?;
        Ok((!encoded.is_empty()).then(|| sequence(encoded)))
    }

    /// A state's `changes` from these to the wanted ones.
    pub fn changes_to(&self, wanted: &Self) -> Map {
        let mut changes = Map::new();
        changes.extend((self.key != wanted.key).then_some(("private_key", true)));
        changes
            .extend((self.subject != wanted.subject).then(|| ("subject_name", wanted.subject.to_string())));
        changes.extend(
            extension::differences(&self.extensions, &wanted.extensions).map(|it| ("extensions", it)),
        );
        changes
    }

    pub fn request(&self, cx: &Cx, key: &PrivateKey, digest: Digest) -> Result<Block> {
        let oid = der::oid(EXTENSION_REQUEST)?;
        let attribute = self.encoded_extensions()?.map(|list| sequence([oid, tagged(der::SET, list)]));
        let attributes = tagged(nested(0), attribute.unwrap_or_default());
        let content = sequence([der::integer(0), self.subject.0.clone(), self.key.der.clone(), attributes]);
        Ok(Block::new(Request::LABEL, &key.sign(cx, key.scheme(digest)?, content)?))
    }

    pub fn certify(&self, cx: &Cx, terms: &Terms, key: &PrivateKey, digest: Digest) -> Result<Certificate> {
        let scheme = key.scheme(digest)?;
        let fields = [
            tagged(nested(0), der::integer(2)),
            der::unsigned(&terms.serial),
            scheme.identifier()?,
            terms.issuer.0.clone(),
            sequence([der::time(terms.not_before)?, der::time(terms.not_after)?]),
            self.subject.0.clone(),
            self.key.der.clone(),
        ];
        let content =
            sequence(fields.into_iter().chain(self.encoded_extensions()?.map(|it| tagged(nested(3), it))));
        Certificate::parse(&key.sign(cx, scheme, content)?).context("the new certificate is malformed")
    }
}

/// What a certificate has beyond its claims.
pub struct Terms {
    pub issuer: Name,
    pub serial: Vec<u8>,
    pub not_before: DateTime<Utc>,
    pub not_after: DateTime<Utc>,
}

/// A document's bytes, and the signature among them.
pub struct Signed {
    pub der: Der,
    pub scheme_oid: String,
    content: Der,
    signature: Vec<u8>,
}

impl Signed {
    fn parse(bytes: &[u8]) -> Option<(Self, Node<'_>)> {
        let [content, scheme, signature] = Node::parse(bytes)?.items()[..] else { return None };
        let (scheme_oid, signature) = (scheme.item(0)?.dotted(), signature.bits().into());
        Some((Self { der: bytes.into(), scheme_oid, content: content.whole.into(), signature }, content))
    }

    pub fn scheme(&self) -> Option<&'static Scheme> {
        Scheme::by_oid(&self.scheme_oid)
    }

    pub fn lacks_digest(&self, digest: Digest) -> bool {
        self.scheme().is_none_or(|scheme| scheme.digest.is_some_and(|used| used != digest.0))
    }

    pub fn is_by(&self, cx: &Cx, key: &PublicKey) -> Result<bool> {
        let scheme = self
            .scheme()
            .with_context(|| format!("saltern can't check a signature of the kind {}", self.scheme_oid))?;
        key.has_signed(cx, scheme, &self.content, &self.signature)
    }
}

pub struct Request {
    pub signed: Signed,
    pub claims: Claims,
    pub encoding: Encoding,
}

impl Request {
    pub const LABEL: &str = "CERTIFICATE REQUEST";

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (bytes, encoding) = pem::unwrap(bytes, Self::LABEL);
        let (signed, content) = Signed::parse(&bytes)?;
        let [_version, subject, key, attributes] = content.items()[..] else { return None };
        let is_wanted =
            |attribute: &Node| attribute.item(0).is_some_and(|oid| oid.dotted() == EXTENSION_REQUEST);
        let extensions = attributes.items().into_iter().find(is_wanted).and_then(|it| it.item(1)?.item(0));
        Some(Self { signed, claims: Claims::parse(subject, key, extensions)?, encoding })
    }

    pub fn load(source: &Source) -> Result<Self> {
        source.read("a signing request", Self::parse)
    }
}

pub struct Certificate {
    pub signed: Signed,
    pub version: u64,
    pub claims: Claims,
    pub terms: Terms,
}

impl Certificate {
    const LABEL: &str = "CERTIFICATE";

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (signed, content) = Signed::parse(bytes)?;
        let version = content.find(nested(0)).and_then(|version| version.item(0));
        let fields = content.items();
        let [serial, _scheme, issuer, validity, subject, key, ..] =
            *fields.get(usize::from(version.is_some())..)?
        else {
            return None;
        };
        let terms = Terms {
            issuer: Name(issuer.whole.into()),
            serial: der::significant(serial.body).into(),
            not_before: validity.item(0)?.time()?,
            not_after: validity.item(1)?.time()?,
        };
        let claims = Claims::parse(subject, key, content.find(nested(3)).and_then(|it| it.item(0)))?;
        Some(Self { signed, version: version.map_or(0, Node::number).saturating_add(1), claims, terms })
    }

    /// The first one, if there are several.
    pub fn load(source: &Source) -> Result<Self> {
        source.read("a certificate", |bytes| Some(Chain::parse(bytes)?.0.first))
    }

    pub fn pem(&self) -> String {
        Block::new(Self::LABEL, &self.signed.der).text()
    }

    pub fn expires_within(&self, days: f64) -> bool {
        (self.terms.not_after - Utc::now()).as_seconds_f64() <= days * 86400.0
    }
}

/// A certificate, and those that follow it in its file.
pub struct Chain {
    pub first: Certificate,
    pub appended: Vec<Certificate>,
}

impl Chain {
    pub fn parse(bytes: &[u8]) -> Option<(Self, Encoding)> {
        let in_pkcs7 = |bytes: &[u8]| -> Option<Vec<Certificate>> {
            let listed = Node::parse(bytes)?.find(nested(0))?.item(0)?.find(nested(0))?;
            listed.items().iter().map(|it| Certificate::parse(it.whole)).collect()
        };
        let mut blocks = Block::all_in(bytes);
        blocks.retain(|block| block.label == Certificate::LABEL || block.label == "PKCS7");
        let (all, encoding) = match (blocks.first(), Certificate::parse(bytes)) {
            (_, Some(only)) => (vec![only], Encoding::Der),
            (None, _) => (in_pkcs7(bytes)?, Encoding::Pkcs7Der),
            (Some(block), _) if block.label == "PKCS7" => (in_pkcs7(&block.der)?, Encoding::Pkcs7Pem),
            _ => (blocks.iter().map(|it| Certificate::parse(&it.der)).collect::<Option<_>>()?, Encoding::Pem),
        };
        let mut all = all.into_iter();
        Some((Self { first: all.next()?, appended: all.collect() }, encoding))
    }

    pub fn load_appended(sources: Option<&[Source]>, encoding: Encoding) -> Result<Vec<Certificate>> {
        let sources = sources.unwrap_or_default();
        if encoding == Encoding::Der && !sources.is_empty() {
            bail!("Cannot encode a certificate chain in DER");
        }
        sources.iter().map(Certificate::load).collect()
    }

    pub fn encode(&self, encoding: Encoding) -> Result<Vec<u8>> {
        let all = || std::iter::once(&self.first).chain(&self.appended);
        let pkcs7 = || {
            let (none, listed) =
                (tagged(der::SET, Der::new()), all().flat_map(|it| it.signed.der.clone()).collect::<Der>());
            let data = sequence([der::oid(PKCS7_DATA)?]);
            let content = sequence([der::integer(1), none.clone(), data, tagged(nested(0), listed), none]);
            Ok(sequence([der::oid(PKCS7_SIGNED_DATA)?, tagged(nested(0), content)]))
        };
        match encoding {
            Encoding::Pem => Ok(all().map(Certificate::pem).collect::<Vec<_>>().join("\n").into()),
            Encoding::Der => Ok(self.first.signed.der.clone()),
            Encoding::Pkcs7Der => pkcs7(),
            Encoding::Pkcs7Pem => Ok(Block::new("PKCS7", &pkcs7()?).text().into()),
        }
    }
}

//! Public and private keys, and the signatures that they make.

use super::der::{self, Der, Node};
use super::openssl::Openssl;
use super::pem::{self, Block, Encoding, Source};
use crate::function::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Algorithm {
    Rsa,
    Ec,
    Ed25519,
    Ed448,
}

impl Algorithm {
    const ALL: [Self; 4] = [Self::Rsa, Self::Ec, Self::Ed25519, Self::Ed448];

    pub fn name(self) -> &'static str {
        ["rsa", "ec", "ed25519", "ed448"][self as usize]
    }

    fn oid(self) -> &'static str {
        ["1.2.840.113549.1.1.1", "1.2.840.10045.2.1", "1.3.101.112", "1.3.101.113"][self as usize]
    }

    /// The size of a new key, if this kind has a choice of them.
    pub fn size(self, asked: Option<u32>) -> Result<Option<u32>> {
        let sizes = match self {
            Self::Rsa => [2048, 3072, 4096],
            Self::Ec => [256, 384, 521],
            _ if asked.is_none() => return Ok(None),
            _ => bail!("keysize is an invalid parameter for {}", self.name()),
        };
        let size = Some(asked.unwrap_or(sizes[0])).filter(|size| sizes.contains(size));
        size.map(Some).with_context(|| format!("the size of an {} key must be one of {sizes:?}", self.name()))
    }
}

impl FromValue for Algorithm {
    fn from_value(value: Value) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|algorithm| value == *algorithm.name());
        found.with_context(|| format!("Invalid algorithm {value}. Valid: rsa, ec, ed25519, ed448"))
    }
}

const CURVES: [(&str, u32); 5] = [
    ("1.2.840.10045.3.1.7", 256),
    ("1.3.132.0.10", 256),
    ("1.3.132.0.33", 224),
    ("1.3.132.0.34", 384),
    ("1.3.132.0.35", 521),
];

/// A way to sign.
pub struct Scheme {
    pub oid: &'static str,
    pub name: &'static str,
    algorithm: Algorithm,
    /// As Salt names it. Edwards curves bring their own.
    pub digest: Option<&'static str>,
}

const fn scheme(algorithm: Algorithm, digest: &'static str, oid: &'static str, name: &'static str) -> Scheme {
    Scheme { oid, name, algorithm, digest: if digest.is_empty() { None } else { Some(digest) } }
}

const SCHEMES: &[Scheme] = &[
    scheme(Algorithm::Rsa, "sha1", "1.2.840.113549.1.1.5", "sha1WithRSAEncryption"),
    scheme(Algorithm::Rsa, "sha224", "1.2.840.113549.1.1.14", "sha224WithRSAEncryption"),
    scheme(Algorithm::Rsa, "sha256", "1.2.840.113549.1.1.11", "sha256WithRSAEncryption"),
    scheme(Algorithm::Rsa, "sha384", "1.2.840.113549.1.1.12", "sha384WithRSAEncryption"),
    scheme(Algorithm::Rsa, "sha512", "1.2.840.113549.1.1.13", "sha512WithRSAEncryption"),
    scheme(Algorithm::Ec, "sha1", "1.2.840.10045.4.1", "ecdsa-with-SHA1"),
    scheme(Algorithm::Ec, "sha224", "1.2.840.10045.4.3.1", "ecdsa-with-SHA224"),
    scheme(Algorithm::Ec, "sha256", "1.2.840.10045.4.3.2", "ecdsa-with-SHA256"),
    scheme(Algorithm::Ec, "sha384", "1.2.840.10045.4.3.3", "ecdsa-with-SHA384"),
    scheme(Algorithm::Ec, "sha512", "1.2.840.10045.4.3.4", "ecdsa-with-SHA512"),
    scheme(Algorithm::Ed25519, "", "1.3.101.112", "ed25519"),
    scheme(Algorithm::Ed448, "", "1.3.101.113", "ed448"),
];

impl Scheme {
    pub fn by_oid(oid: &str) -> Option<&'static Self> {
        SCHEMES.iter().find(|scheme| scheme.oid == oid)
    }

    pub fn identifier(&self) -> Result<Der> {
        let parameters = (self.algorithm == Algorithm::Rsa).then(|| der::NULL.to_vec());
        Ok(der::sequence([der::oid(self.oid)?].into_iter().chain(parameters)))
    }
}

#[derive(Clone, Copy)]
pub struct Digest(pub &'static str);

impl FromValue for Digest {
    fn from_value(value: Value) -> Result<Self> {
        let name = value.text().to_lowercase();
        let found =
            SCHEMES.iter().filter_map(|scheme| scheme.digest).find(|digest| *digest == name).map(Self);
        found.with_context(|| {
            format!("Invalid value '{value}' for digest. Valid: sha1, sha224, sha256, sha384, sha512")
        })
    }
}

#[derive(Clone, Default)]
pub struct PublicKey {
    /// A `SubjectPublicKeyInfo`.
    pub der: Der,
    pub algorithm: Option<Algorithm>,
    pub size: Option<u32>,
    bits: Vec<u8>,
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.algorithm == other.algorithm && self.bits == other.bits
    }
}

impl PublicKey {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let [kind, key] = Node::parse(bytes)?.items()[..] else { return None };
        let oid = kind.item(0).filter(|oid| oid.tag == der::OID && key.tag == der::BITS)?.dotted();
        let algorithm = Algorithm::ALL.into_iter().find(|algorithm| algorithm.oid() == oid);
        let size = match algorithm {
            Some(Algorithm::Rsa) => {
                let modulus = der::significant(Node::parse(key.bits())?.item(0)?.body);
                Some(modulus.len() as u32 * 8 - modulus.first()?.leading_zeros())
            }
            Some(Algorithm::Ec) => {
                let curve = kind.item(1)?.dotted();
                CURVES.iter().find(|(oid, _)| *oid == curve).map(|(_, size)| *size)
            }
            _ => None,
        };
        Some(Self { der: bytes.to_vec(), algorithm, size, bits: key.bits().to_vec() })
    }

    pub fn load(source: &Source) -> Result<Self> {
        source.read("a public key", |bytes| Self::parse(&pem::unwrap(bytes, "PUBLIC KEY").0))
    }

    pub fn pem(&self) -> String {
        Block::new("PUBLIC KEY", &self.der).text()
    }

    /// The first method of RFC 5280.
    pub fn identifier(&self) -> Result<Vec<u8>> {
        lang::digest::of("sha1", &self.bits)
    }

    pub fn has_signed(&self, cx: &Cx, scheme: &Scheme, data: &[u8], signature: &[u8]) -> Result<bool> {
        if self.algorithm != Some(scheme.algorithm) {
            return Ok(false);
        }
        let key = self.pem().into_bytes();
        let openssl = match scheme.digest {
            Some(digest) => Openssl::new(&["dgst", &format!("-{digest}"), "-verify"])
                .file(&key)?
                .args(["-signature"])
                .file(signature)?,
            None => Openssl::new(&["pkeyutl", "-verify", "-rawin", "-pubin", "-inkey"])
                .file(&key)?
                .args(["-sigfile"])
                .file(signature)?
                .args(["-in"]),
        };
        Ok(openssl.file(data)?.attempt(cx)?.is_ok())
    }
}

/// A private key as it is stored, which may be encrypted.
pub struct StoredKey {
    block: Block,
    pub encoding: Encoding,
}

impl StoredKey {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        if let Some(block) = Block::all_in(bytes).into_iter().find(|it| it.label.ends_with("PRIVATE KEY")) {
            return Some(Self { block, encoding: Encoding::Pem });
        }
        let tags: Vec<_> = Node::parse(bytes)?.items().iter().map(|item| item.tag).collect();
        let label = match tags[..] {
            [der::SEQUENCE, der::OCTETS] => "ENCRYPTED PRIVATE KEY",
            [der::INTEGER, der::SEQUENCE, der::OCTETS, ..] => "PRIVATE KEY",
            [der::INTEGER, der::INTEGER, der::INTEGER, ..] => "RSA PRIVATE KEY",
            [der::INTEGER, der::OCTETS, ..] => "EC PRIVATE KEY",
            _ => return None,
        };
        Some(Self { block: Block::new(label, bytes), encoding: Encoding::Der })
    }

    pub fn is_encrypted(&self) -> bool {
        self.block.label.starts_with("ENCRYPTED") || !self.block.headers.is_empty()
    }

    /// Nothing if the passphrase is wrong or the key is damaged.
    pub fn unlock(&self, cx: &Cx, passphrase: Option<&str>) -> Result<Option<PrivateKey>> {
        // With no passphrase at all, openssl would ask the terminal.
        let openssl = Openssl::new(&["pkey"]).passphrase("-passin", passphrase.unwrap_or_default());
        openssl.stdin(self.block.text()).attempt(cx)?.ok().map(|pem| PrivateKey::new(cx, &pem)).transpose()
    }
}

pub struct PrivateKey {
    /// Not encrypted.
    pem: String,
    pub public: PublicKey,
}

impl PrivateKey {
    fn new(cx: &Cx, pem: &[u8]) -> Result<Self> {
        let public = Openssl::new(&["pkey", "-pubout"]).stdin(pem).run(cx)?;
        Ok(Self {
            pem: String::from_utf8_lossy(pem).into_owned(),
            public: PublicKey::load(&Source(Value::Bytes(public)))?,
        })
    }

    pub fn generate(cx: &Cx, algorithm: Algorithm, size: Option<u32>) -> Result<Self> {
        let option = algorithm.size(size)?.map(|size| match algorithm {
            Algorithm::Rsa => format!("rsa_keygen_bits:{size}"),
            _ => format!("ec_paramgen_curve:P-{size}"),
        });
        let openssl = Openssl::new(&["genpkey", "-algorithm", &algorithm.name().to_uppercase()]);
        Self::new(cx, &openssl.args(option.iter().flat_map(|option| ["-pkeyopt", option])).run(cx)?)
    }

    pub fn load(cx: &Cx, source: &Source, passphrase: Option<&str>) -> Result<Self> {
        let stored = source.read("a private key", StoredKey::parse)?;
        let problem = match (stored.is_encrypted(), passphrase) {
            (true, None) => "Private key is encrypted. Please provide a password.",
            (false, Some(_)) => "Private key is unencrypted. Please remove the password.",
            (is_encrypted, _) => match stored.unlock(cx, passphrase)? {
                Some(key) => return Ok(key),
                None if is_encrypted => "Bad decrypt - is the password correct?",
                None => "Could not load the private key",
            },
        };
        bail!("{}{problem}", source.path().map(|path| format!("{}: ", path.display())).unwrap_or_default())
    }

    /// In PKCS #8.
    pub fn encode(&self, cx: &Cx, encoding: Encoding, passphrase: Option<&str>) -> Result<Vec<u8>> {
        let openssl = Openssl::new(&["pkcs8", "-topk8"]).stdin(&*self.pem);
        let openssl = match passphrase {
            Some("") => bail!("the passphrase is empty"),
            Some(passphrase) => openssl.args(["-v2", "aes-256-cbc"]).passphrase("-passout", passphrase),
            None => openssl.args(["-nocrypt"]),
        };
        encoding.apply(Block::all_in(&openssl.run(cx)?).first().context("openssl printed no key")?)
    }

    pub fn scheme(&self, digest: Digest) -> Result<&'static Scheme> {
        let fits = |it: &&Scheme| {
            Some(it.algorithm) == self.public.algorithm && it.digest.is_none_or(|it| it == digest.0)
        };
        SCHEMES.iter().find(fits).context("only rsa, ec, ed25519 and ed448 keys can sign")
    }

    /// Returns the document that `content` is the signed part of.
    pub fn sign(&self, cx: &Cx, scheme: &Scheme, content: Der) -> Result<Der> {
        let openssl = match scheme.digest {
            Some(digest) => {
                Openssl::new(&["dgst", &format!("-{digest}"), "-sign"]).secret_file(self.pem.clone())?
            }
            None => Openssl::new(&["pkeyutl", "-sign", "-rawin", "-inkey"])
                .secret_file(self.pem.clone())?
                .args(["-in"]),
        };
        let signature = [vec![0], openssl.file(&content)?.run(cx)?].concat();
        Ok(der::sequence([content, scheme.identifier()?, der::tagged(der::BITS, signature)]))
    }
}

//! The extensions of certificates and requests.

mod build;
mod show;

pub use build::Parties;
use build::Spec;

use super::der::{self, Der, Node};
use crate::function::prelude::*;

const KEY_USAGES: [&str; 9] = [
    "digitalSignature",
    "nonRepudiation",
    "keyEncipherment",
    "dataEncipherment",
    "keyAgreement",
    "keyCertSign",
    "cRLSign",
    "encipherOnly",
    "decipherOnly",
];

const REASONS: [&str; 9] = [
    "unused",
    "keyCompromise",
    "cACompromise",
    "affiliationChanged",
    "superseded",
    "cessationOfOperation",
    "certificateHold",
    "privilegeWithdrawn",
    "aACompromise",
];

const TLS_FEATURES: [(&str, u64); 2] = [("status_request", 5), ("status_request_v2", 17)];

/// The purposes of keys and the methods of access that have names.
const NAMED_OIDS: [(&str, &str); 16] = [
    ("serverAuth", "1.3.6.1.5.5.7.3.1"),
    ("clientAuth", "1.3.6.1.5.5.7.3.2"),
    ("codeSigning", "1.3.6.1.5.5.7.3.3"),
    ("emailProtection", "1.3.6.1.5.5.7.3.4"),
    ("timeStamping", "1.3.6.1.5.5.7.3.8"),
    ("OCSPSigning", "1.3.6.1.5.5.7.3.9"),
    ("ipsecIKE", "1.3.6.1.5.5.7.3.17"),
    ("pkInitKDC", "1.3.6.1.5.2.3.5"),
    ("msSmartcardLogin", "1.3.6.1.4.1.311.20.2.2"),
    ("msCodeInd", "1.3.6.1.4.1.311.2.1.21"),
    ("msCodeCom", "1.3.6.1.4.1.311.2.1.22"),
    ("msCTLSign", "1.3.6.1.4.1.311.10.3.1"),
    ("msEFS", "1.3.6.1.4.1.311.10.3.4"),
    ("OCSP", "1.3.6.1.5.5.7.48.1"),
    ("caIssuers", "1.3.6.1.5.5.7.48.2"),
    ("caRepository", "1.3.6.1.5.5.7.48.5"),
];

const SUBJECT_KEY_IDENTIFIER: &str = "2.5.29.14";
const SUBJECT_ALT_NAME: &str = "2.5.29.17";

pub struct Known {
    /// The argument that asks for it.
    pub name: &'static str,
    /// What earlier versions of Salt called the argument.
    pub alias: &'static str,
    pub oid: &'static str,
    build: fn(&Spec, &Parties) -> Result<Der>,
    show: fn(Node) -> Map,
}

macro_rules! known {
    ($($name:literal, $alias:literal, $oid:expr, $build:ident, $show:ident;)*) => {
        &[$(Known { name: $name, alias: $alias, oid: $oid, build: build::$build, show: show::$show }),*]
    };
}

/// In the order in which a certificate gets them.
pub const KNOWN: &[Known] = known! {
    "basicConstraints", "X509v3 Basic Constraints", "2.5.29.19", basic_constraints, basic_constraints;
    "keyUsage", "X509v3 Key Usage", "2.5.29.15", key_usage, key_usage;
    "extendedKeyUsage", "X509v3 Extended Key Usage", "2.5.29.37", purposes, purposes;
    "subjectKeyIdentifier", "X509v3 Subject Key Identifier", SUBJECT_KEY_IDENTIFIER, subject_key, subject_key;
    "authorityKeyIdentifier", "X509v3 Authority Key Identifier", "2.5.29.35", authority_key, authority_key;
    "issuerAltName", "X509v3 Issuer Alternative Name", "2.5.29.18", names, names;
    "authorityInfoAccess", "Authority Information Access", "1.3.6.1.5.5.7.1.1", access, access;
    "subjectAltName", "X509v3 Subject Alternative Name", SUBJECT_ALT_NAME, names, names;
    "crlDistributionPoints", "X509v3 CRL Distribution Points", "2.5.29.31", distribution, distribution;
    "certificatePolicies", "X509v3 Certificate Policies", "2.5.29.32", policies, policies;
    "policyConstraints", "X509v3 Policy Constraints", "2.5.29.36", policy_constraints, policy_constraints;
    "inhibitAnyPolicy", "X509v3 Inhibit Any Policy", "2.5.29.54", count, count;
    "nameConstraints", "X509v3 Name Constraints", "2.5.29.30", name_constraints, name_constraints;
    "noCheck", "OCSP No Check", "1.3.6.1.5.5.7.48.1.5", mark, mark;
    "tlsfeature", "TLS Feature", "1.3.6.1.5.5.7.1.24", tls_features, tls_features;
};

impl Known {
    /// Whether it is for the issuer to say, and so has no place in a request.
    pub fn is_issuers(&self) -> bool {
        ["authorityKeyIdentifier", "issuerAltName", "authorityInfoAccess", "crlDistributionPoints"]
            .contains(&self.name)
    }

    pub fn build(&self, given: &Value, parties: &Parties) -> Result<Extension> {
        let spec = Spec::new(given);
        if spec.is_critical && self.name.ends_with("KeyIdentifier") {
            bail!("{} must be marked as non-critical", self.name);
        }
        let value = (self.build)(&spec, parties).context(self.name)?;
        let is_critical = spec.is_critical && self.name != "authorityInfoAccess";
        Ok(Extension { oid: self.oid.into(), is_critical, value })
    }
}

#[derive(Clone, PartialEq)]
pub struct Extension {
    pub oid: String,
    is_critical: bool,
    value: Der,
}

impl Extension {
    pub fn parse(node: Node) -> Option<Self> {
        let is_critical = node.find(der::BOOLEAN).is_some_and(|flag| flag.number() != 0);
        Some(Self { oid: node.item(0)?.dotted(), is_critical, value: node.find(der::OCTETS)?.body.into() })
    }

    pub fn encode(&self) -> Result<Der> {
        let critical = if self.is_critical { der::TRUE.into() } else { Der::new() };
        Ok(der::sequence([der::oid(&self.oid)?, critical, der::tagged(der::OCTETS, &self.value)]))
    }

    /// As `changes` names it.
    fn label(&self) -> &str {
        match KNOWN.iter().find(|known| known.oid == self.oid).map_or(&*self.oid, |known| known.name) {
            "crlDistributionPoints" => "cRLDistributionPoints",
            "noCheck" => "OCSPNoCheck",
            "tlsfeature" => "TLSFeature",
            name => name,
        }
    }
}

pub fn find<'a>(extensions: &'a [Extension], oid: &str) -> Option<&'a Extension> {
    extensions.iter().find(|extension| extension.oid == oid)
}

pub fn describe(extensions: &[Extension]) -> Map {
    let describe = |known: &Known| {
        let extension = find(extensions, known.oid)?;
        let mut shown = map! { "critical" => extension.is_critical };
        shown.extend((known.show)(Node::parse(&extension.value)?));
        Some((known.name, shown))
    };
    KNOWN.iter().filter_map(describe).collect()
}

/// The `changes` from one list to another, if there are any.
pub fn differences(old: &[Extension], new: &[Extension]) -> Option<Map> {
    let labels = |list: &[Extension], counts: &dyn Fn(&Extension) -> bool| -> Value {
        list.iter().filter(|it| counts(it)).map(Extension::label).collect()
    };
    let changes = map! {
        "added" => labels(new, &|it| find(old, &it.oid).is_none()),
        "changed" => labels(new, &|it| find(old, &it.oid).is_some_and(|old| old != it)),
        "removed" => labels(old, &|it| find(new, &it.oid).is_none()),
    };
    let differs = changes.values().any(Value::is_truthy);
    differs.then_some(changes)
}

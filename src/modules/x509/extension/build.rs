//! Encodes an extension that is given as OpenSSL's config has it, or as a list or a mapping.

use super::{KEY_USAGES, NAMED_OIDS, REASONS, SUBJECT_ALT_NAME, SUBJECT_KEY_IDENTIFIER, TLS_FEATURES, find};
use crate::function::prelude::*;
use crate::modules::x509::der::{self, Der, Node, nested, plain, retagged, sequence, tagged};
use crate::modules::x509::document::Certificate;
use crate::modules::x509::key::PublicKey;
use crate::modules::x509::name::{self, encode_general};
use crate::tools::system::{is_true, texts};

/// Whom a certificate is for, and from.
pub struct Parties<'a> {
    pub subject: &'a PublicKey,
    /// Nothing if the subject signs for itself.
    pub issuer: Option<&'a Certificate>,
}

/// An extension's argument, in whichever form it came.
pub struct Spec {
    /// Texts, and mappings with one key. Only a distribution point has more.
    items: Vec<Value>,
    pub is_critical: bool,
}

impl Spec {
    pub fn new(given: &Value) -> Self {
        let mut items: Vec<Value> = match given {
            Value::Map(map) => map.iter().map(|(key, value)| map! { key => value }.into()).collect(),
            Value::List(items) => items.clone(),
            text => {
                text.text().split(',').map(str::trim).filter(|it| !it.is_empty()).map(Value::from).collect()
            }
        };
        let is_critical =
            items.iter().any(|it| it == "critical" || it.get("critical").is_some_and(Value::is_truthy));
        items.retain(|it| it != "critical" && it.get("critical").is_none());
        Self { items, is_critical }
    }

    /// Each item as a key and a value. That of a bare word is null.
    fn pairs(&self, separator: char) -> impl Iterator<Item = (String, Value)> {
        self.items.iter().flat_map(move |item| match (item.as_map(), item.text().split_once(separator)) {
            (Some(map), _) => map.iter().map(|(key, value)| (key.to_string(), value.clone())).collect(),
            (None, Some((key, value))) => vec![(key.trim().to_owned(), value.trim().into())],
            (None, None) => vec![(item.to_string(), Value::Null)],
        })
    }

    /// The values of these keys, which are the only ones that it may have.
    fn fields<const N: usize>(&self, keys: [&str; N]) -> Result<[Option<Value>; N]> {
        let mut values = [const { None }; N];
        for (key, value) in self.pairs(':') {
            let place = keys.iter().position(|known| known.eq_ignore_ascii_case(&key));
            values[place.with_context(|| format!("'{key}' is none of {}", keys.join(", ")))?] = Some(value);
        }
        Ok(values)
    }
}

fn list(items: impl IntoIterator<Item = Result<Der>>) -> Result<Der> {
    let items: Vec<_> = items.into_iter().collect::<Result<_>>()?;
    if items.is_empty() {
        bail!("it is empty");
    }
    Ok(sequence(items))
}

fn number(value: Option<Value>) -> Result<Option<Der>> {
    Ok(Option::<u64>::from_value(value.unwrap_or_default())?.map(der::integer))
}

fn named_oid(name: &str) -> Result<Der> {
    der::oid(NAMED_OIDS.iter().find(|(known, _)| *known == name).map_or(name, |(_, oid)| oid))
}

fn flags(names: &[&str], given: &[String]) -> Result<Der> {
    let place = |name: &str| {
        names
            .iter()
            .position(|it| *it == name)
            .with_context(|| format!("'{name}' is none of {}", names.join(", ")))
    };
    let words = given.iter().flat_map(|text| text.split_whitespace()).filter(|word| *word != "critical");
    words.map(place).collect::<Result<Vec<_>>>().map(der::flags)
}

pub fn basic_constraints(spec: &Spec, _: &Parties) -> Result<Der> {
    let [is_ca, depth] = spec.fields(["ca", "pathlen"])?;
    match (is_true(&is_ca.context("'ca' is missing")?), number(depth)?) {
        (false, Some(_)) => bail!("only a CA has a pathlen"),
        (is_ca, depth) => Ok(sequence(is_ca.then(|| der::TRUE.into()).into_iter().chain(depth))),
    }
}

pub fn key_usage(spec: &Spec, _: &Parties) -> Result<Der> {
    let wanted = spec.pairs(':').filter(|(_, value)| value.is_null() || value.is_truthy());
    flags(&KEY_USAGES, &wanted.map(|(usage, _)| usage).collect::<Vec<_>>())
}

pub fn purposes(spec: &Spec, _: &Parties) -> Result<Der> {
    list(spec.items.iter().map(|purpose| named_oid(&purpose.text())))
}

pub fn subject_key(spec: &Spec, parties: &Parties) -> Result<Der> {
    let identifier = match &spec.items[..] {
        [how] if how == "hash" => Some(parties.subject.identifier()?),
        [digits] => der::from_hex(&digits.text()),
        _ => None,
    };
    Ok(tagged(der::OCTETS, identifier.context("it must be 'hash' or hex digits")?))
}

/// What the issuer's own certificate has for an extension.
fn of_issuer<'a>(parties: &Parties<'a>, oid: &str) -> Option<Node<'a>> {
    Node::parse(&find(&parties.issuer?.claims.extensions, oid)?.value)
}

pub fn authority_key(spec: &Spec, parties: &Parties) -> Result<Der> {
    let [by_key, by_name] = spec.fields(["keyid", "issuer"])?;
    let mut fields = Vec::new();
    if by_key.is_some() {
        let key = parties.issuer.map_or(parties.subject, |issuer| &issuer.claims.key);
        let stated = of_issuer(parties, SUBJECT_KEY_IDENTIFIER).map(|identifier| identifier.body.to_vec());
        fields.push(tagged(plain(0), stated.unwrap_or(key.identifier()?)));
    }
    if by_name.is_some_and(|when| when == *"always" || by_key.is_none()) {
        let issuer = parties.issuer.context("'issuer' needs a signing_cert")?;
        fields.push(tagged(nested(1), tagged(name::DIRECTORY, &issuer.terms.issuer.0)));
        fields.push(retagged(plain(2), der::unsigned(&issuer.terms.serial)));
    }
    list(fields.into_iter().map(Ok))
}

pub fn names(spec: &Spec, parties: &Parties) -> Result<Der> {
    list(spec.pairs(':').map(|(kind, value)| match (&*kind, value.as_str()) {
        ("issuer", Some("copy")) => {
            Ok(of_issuer(parties, SUBJECT_ALT_NAME).context("the issuer has no names to copy")?.body.into())
        }
        _ if value.is_null() => encode_general(&kind.into()),
        _ => encode_general(&map! { kind => value }.into()),
    }))
}

pub fn access(spec: &Spec, _: &Parties) -> Result<Der> {
    list(spec.pairs(';').map(|(method, place)| Ok(sequence([named_oid(&method)?, encode_general(&place)?]))))
}

fn general_names(tag: u8, given: &Value) -> Result<Der> {
    Ok(retagged(tag, list(given.as_items().iter().map(encode_general))?))
}

pub fn distribution(spec: &Spec, _: &Parties) -> Result<Der> {
    let point = |given: &Value| {
        let spec = Spec::new(&if given.as_map().is_some() {
            given.clone()
        } else {
            map! { "fullname" => given }.into()
        });
        let [full, relative, reasons, issuer] =
            spec.fields(["fullname", "relativename", "reasons", "crlissuer"])?;
        let name = match (full, relative) {
            (Some(_), Some(_)) => bail!("give either a fullname or a relativename"),
            (Some(names), None) => Some(general_names(nested(0), &names)),
            (None, part) => part.map(|part| Ok(retagged(nested(1), name::encode_part(&part.text())?))),
        };
        let fields = [
            name.map(|name| Ok(tagged(nested(0), name?))),
            reasons.map(|reasons| Ok(retagged(plain(1), flags(&REASONS, &texts(&reasons))?))),
            issuer.map(|names| general_names(nested(2), &names)),
        ];
        list(fields.into_iter().flatten())
    };
    list(spec.items.iter().map(point))
}

/// The address of a practice statement, or a notice for users.
fn qualifier(given: &Value) -> Result<Der> {
    if given.as_map().is_none() {
        return Ok(sequence([der::oid("1.3.6.1.5.5.7.2.1")?, tagged(der::IA5, given.to_string())]));
    }
    let [organization, numbers, text] = Spec::new(given).fields(["organization", "noticeNumbers", "text"])?;
    let utf8 = |text: Value| tagged(der::UTF8, text.to_string());
    let numbers = Vec::<u64>::from_value(numbers.unwrap_or_default())?;
    let reference =
        organization.map(|name| sequence([utf8(name), sequence(numbers.into_iter().map(der::integer))]));
    Ok(sequence([der::oid("1.3.6.1.5.5.7.2.2")?, sequence(reference.into_iter().chain(text.map(utf8)))]))
}

pub fn policies(spec: &Spec, _: &Parties) -> Result<Der> {
    list(spec.pairs(':').map(|(policy, qualifiers)| {
        let qualifiers = qualifiers.is_truthy().then(|| list(qualifiers.as_items().iter().map(qualifier)));
        list([der::oid(&policy)].into_iter().chain(qualifiers))
    }))
}

pub fn policy_constraints(spec: &Spec, _: &Parties) -> Result<Der> {
    let counts = spec.fields(["requireExplicitPolicy", "inhibitPolicyMapping"])?.into_iter().zip(0..);
    list(
        counts.filter_map(|(count, place)| {
            Some(number(count).transpose()?.map(|it| retagged(plain(place), it)))
        }),
    )
}

pub fn count(spec: &Spec, _: &Parties) -> Result<Der> {
    number(spec.items.first().map(|item| item.get("value").unwrap_or(item).clone()))?.context("it is empty")
}

pub fn name_constraints(spec: &Spec, _: &Parties) -> Result<Der> {
    let mut subtrees = [Der::new(), Der::new()];
    for (scope, names) in spec.pairs(';') {
        let place = ["permitted", "excluded"].iter().position(|known| *known == scope);
        let place = place.with_context(|| format!("'{scope}' is neither permitted nor excluded"))?;
        for name in names.as_items() {
            subtrees[place].extend(sequence([encode_general(name)?]));
        }
    }
    list(
        subtrees
            .iter()
            .zip(0..)
            .filter(|(it, _)| !it.is_empty())
            .map(|(it, place)| Ok(tagged(nested(place), it))),
    )
}

pub fn mark(_: &Spec, _: &Parties) -> Result<Der> {
    Ok(der::NULL.into())
}

pub fn tls_features(spec: &Spec, _: &Parties) -> Result<Der> {
    list(spec.items.iter().map(|name| {
        let known = TLS_FEATURES.iter().find(|(known, _)| name == *known);
        known
            .map(|(_, number)| der::integer(*number))
            .with_context(|| format!("there is no feature '{name}'"))
    }))
}

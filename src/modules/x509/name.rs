//! Distinguished names, and the general names of extensions.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;

use super::der::{self, Der, Node, nested, plain};
use crate::function::prelude::*;

pub struct Attribute {
    pub name: &'static str,
    /// What earlier versions of Salt called it.
    pub aliases: &'static [&'static str],
    oid: &'static str,
    tag: u8,
}

const fn attribute(
    name: &'static str,
    oid: &'static str,
    tag: u8,
    aliases: &'static [&'static str],
) -> Attribute {
    Attribute { name, aliases, oid, tag }
}

/// In the order in which a name that is given as a mapping has them.
pub const ATTRIBUTES: &[Attribute] = &[
    attribute("DC", "0.9.2342.19200300.100.1.25", der::IA5, &[]),
    attribute("C", "2.5.4.6", der::PRINTABLE, &[]),
    attribute("ST", "2.5.4.8", der::UTF8, &["stateOrProvinceName"]),
    attribute("L", "2.5.4.7", der::UTF8, &["localityName"]),
    attribute("STREET", "2.5.4.9", der::UTF8, &[]),
    attribute("O", "2.5.4.10", der::UTF8, &["organizationName"]),
    attribute("OU", "2.5.4.11", der::UTF8, &["organizationUnitName"]),
    attribute("CN", "2.5.4.3", der::UTF8, &["commonName"]),
    attribute("MAIL", "1.2.840.113549.1.9.1", der::IA5, &["Email", "emailAddress"]),
    attribute("SN", "2.5.4.4", der::UTF8, &["surname"]),
    attribute("GN", "2.5.4.42", der::UTF8, &["givenName"]),
    attribute("UID", "0.9.2342.19200300.100.1.1", der::UTF8, &[]),
    attribute("SERIALNUMBER", "2.5.4.5", der::PRINTABLE, &["serialNumber"]),
];

/// RFC 4514 has no names for these, so a name's text has their numbers.
const NUMBERED: [&str; 4] = ["MAIL", "SN", "GN", "SERIALNUMBER"];

fn encode_attribute(name: &str, value: &str) -> Result<Der> {
    let known = ATTRIBUTES.iter().find(|it| it.name == name || it.oid == name || it.aliases.contains(&name));
    let (oid, tag) = known.map_or((name, der::UTF8), |it| (it.oid, it.tag));
    let is_printable = |letter: char| letter.is_ascii_alphanumeric() || " '()+,-./:=?".contains(letter);
    let fits = match (known.map(|it| it.name), value.chars().count()) {
        (Some("C"), length) if length != 2 => false,
        (Some("CN"), 0 | 65..) => false,
        _ if tag == der::PRINTABLE => value.chars().all(is_printable),
        _ => tag == der::UTF8 || value.is_ascii(),
    };
    if !fits {
        bail!("{value:?} is too long or too short for {name}, or has a letter that it can't hold");
    }
    let oid = der::oid(oid).map_err(|_| Error::new(format!("a name has no attribute '{name}'")))?;
    Ok(der::sequence([oid, der::tagged(tag, value)]))
}

/// Splits at a letter, but not where a backslash is before it.
fn split(text: &str, at: char) -> impl Iterator<Item = &str> {
    let mut escaped = false;
    text.split(move |letter: char| {
        let parts = letter == at && !escaped;
        escaped = letter == '\\' && !escaped;
        parts
    })
}

fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        let code = after.get(..2).and_then(der::from_hex);
        let length = if code.is_some() { 2 } else { after.chars().next().map_or(0, char::len_utf8) };
        bytes.extend(before.bytes().chain(code.unwrap_or_else(|| after[..length].into())));
        rest = &after[length..];
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

fn escape(text: &str) -> String {
    let needs_it = |at: usize, letter: char| {
        "\\\"+,;<>".contains(letter)
            || (at == 0 && letter == '#')
            || (letter == ' ' && (at == 0 || at + 1 == text.len()))
    };
    text.char_indices()
        .flat_map(|(at, it)| needs_it(at, it).then_some('\\').into_iter().chain([it]))
        .collect()
}

/// One part of a name, such as `OU=a+CN=b`.
pub fn encode_part(text: &str) -> Result<Der> {
    let encode = |pair: &str| {
        let (name, value) = pair.split_once('=').with_context(|| format!("'{pair}' is not NAME=VALUE"))?;
        encode_attribute(name.trim(), &unescape(value))
    };
    let mut attributes: Vec<_> = split(text, '+').map(encode).collect::<Result<_>>()?;
    attributes.sort();
    Ok(der::tagged(der::SET, attributes.concat()))
}

fn attributes_of(part: Node) -> Vec<(String, String)> {
    part.items().into_iter().filter_map(|pair| Some((pair.item(0)?.dotted(), pair.item(1)?.text()))).collect()
}

pub fn show_part(part: Node) -> String {
    let show = |(oid, value): (String, String)| {
        let known = ATTRIBUTES.iter().find(|it| it.oid == oid && !NUMBERED.contains(&it.name));
        format!("{}={}", known.map_or(&*oid, |it| it.name), escape(&value))
    };
    attributes_of(part).into_iter().map(show).collect::<Vec<_>>().join("+")
}

/// A distinguished name. It is shown as RFC 4514 says, and is the same as another that is shown the same.
#[derive(Clone)]
pub struct Name(pub Der);

impl Name {
    fn parts(&self) -> Vec<Node<'_>> {
        Node::parse(&self.0).map(Node::items).unwrap_or_default()
    }

    /// The first value of each attribute that Salt knows.
    pub fn describe(&self) -> Map {
        let all: Vec<_> = self.parts().into_iter().flat_map(attributes_of).collect();
        let value = |known: &Attribute| Some((known.name, &all.iter().find(|(oid, _)| oid == known.oid)?.1));
        ATTRIBUTES.iter().filter(|known| known.name != "DC").filter_map(value).collect()
    }

    pub fn hash(&self) -> Result<String> {
        let mut digest = lang::digest::of("sha1", &self.0)?;
        digest[..4].reverse();
        Ok(der::to_hex(&digest[..4]))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.parts().into_iter().rev().map(show_part).collect::<Vec<_>>().join(","))
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

/// A text as in RFC 4514, which has the last part first; a list of parts; or a mapping of attributes.
impl FromValue for Name {
    fn from_value(value: Value) -> Result<Self> {
        let parts: Vec<Der> = match &value {
            Value::List(parts) => {
                parts.iter().map(|part| encode_part(&part.text())).collect::<Result<_>>()?
            }
            Value::Map(given) => {
                if let Some(key) = given.keys().find(|key| !ATTRIBUTES.iter().any(|it| *key == it.name)) {
                    bail!("a name has no attribute '{key}'");
                }
                let given = ATTRIBUTES.iter().filter_map(|it| Some((it.name, given.get(it.name)?.clone())));
                let encode = |(name, value)| {
                    Ok(der::tagged(der::SET, encode_attribute(name, &String::from_value(value)?)?))
                };
                given.map(encode).collect::<Result<_>>()?
            }
            text => split(&text.text(), ',')
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .map(encode_part)
                .collect::<Result<_>>()?,
        };
        Ok(Self(der::sequence(parts)))
    }
}

const EMAIL: u8 = plain(1);
const DNS: u8 = plain(2);
pub const DIRECTORY: u8 = nested(4);
const URI: u8 = plain(6);
const IP: u8 = plain(7);
const REGISTERED: u8 = plain(8);

fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}

fn encode_address(text: &str) -> Option<Vec<u8>> {
    let Some((address, mask)) = text.split_once('/') else { return text.parse().ok().map(octets) };
    let address = address.parse().ok()?;
    let network = match mask.parse() {
        Ok(length) => IpNet::new(address, length),
        Err(_) => IpNet::with_netmask(address, mask.parse().ok()?),
    };
    network.ok().map(|network| [octets(network.network()), octets(network.netmask())].concat())
}

fn show_address(bytes: &[u8]) -> String {
    let (address, mask) =
        bytes.split_at(if matches!(bytes.len(), 8 | 32) { bytes.len() / 2 } else { bytes.len() });
    let address = match address.len() {
        4 => address.iter().map(u8::to_string).collect::<Vec<_>>().join("."),
        _ => address.chunks(2).map(lang::digest::to_hex).collect::<Vec<_>>().join(":"),
    };
    let length: u32 = mask.iter().map(|byte| byte.count_ones()).sum();
    if mask.is_empty() { address } else { format!("{address}/{length}") }
}

fn is_domain(text: &str) -> bool {
    let text = text.strip_prefix("*.").or_else(|| text.strip_prefix('.')).unwrap_or(text);
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
    };
    text.strip_suffix('.').unwrap_or(text).split('.').all(is_label)
}

/// From `DNS:example.org`, or from a mapping of that kind to that value.
pub fn encode_general(given: &Value) -> Result<Der> {
    let pair = match given {
        Value::Map(map) => map.iter().next().map(|(kind, value)| (kind.to_string(), value.clone())),
        text => text.text().split_once(':').map(|(kind, value)| (kind.trim().into(), value.trim().into())),
    };
    let (kind, value) =
        pair.with_context(|| format!("'{given}' does not begin with a kind, such as DNS:"))?;
    let text = value.to_string();
    let (tag, body) = match &*kind.to_lowercase() {
        "dirname" => (DIRECTORY, Some(Name::from_value(value)?.0)),
        "rid" => return Ok(der::retagged(REGISTERED, der::oid(&text)?)),
        "ip" => (IP, encode_address(&text)),
        "dns" | "email" | "uri" if !text.is_ascii() => bail!("'{text}' is not ASCII; give its xn-- form"),
        "dns" => (DNS, is_domain(&text).then(|| text.clone().into())),
        "email" => (EMAIL, text.rsplit('@').next().is_some_and(is_domain).then(|| text.clone().into())),
        "uri" => (URI, Some(text.clone().into())),
        _ => bail!("GeneralName type {kind} is invalid"),
    };
    body.map(|body| der::tagged(tag, body))
        .with_context(|| format!("'{text}' is not a valid name of the kind {kind}"))
}

pub fn show_general(name: Node) -> String {
    match name.tag {
        EMAIL => format!("mail:{}", name.text()),
        DNS => format!("DNS:{}", name.text()),
        DIRECTORY => format!("dirName:{}", Name(name.body.into())),
        URI => format!("URI:{}", name.text()),
        IP => format!("IP:{}", show_address(name.body)),
        REGISTERED => format!("RID:{}", name.dotted()),
        _ => format!("other:{}", der::to_hex(name.body)),
    }
}

//! Finds the bytes that an argument stands for, and reads and writes them as PEM.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::der;
use crate::function::prelude::*;
use crate::tools::files;

const BEGIN: &str = "-----BEGIN ";
const DASHES: &str = "-----";

/// A path, or the data itself: PEM, hex, base64 or bytes. It may be a key, so no message quotes it.
#[derive(Clone)]
pub struct Source(pub Value);

impl FromValue for Source {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Str(_) | Value::Bytes(_) => Ok(Self(value)),
            other => bail!("expected a path or data, found {}", other.kind()),
        }
    }
}

impl Source {
    pub fn path(&self) -> Option<&Path> {
        self.0.as_str().map(Path::new).filter(|path| path.is_file())
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        let text = match (&self.0, self.path()) {
            (Value::Bytes(bytes), _) => return Ok(bytes.clone()),
            (_, Some(path)) => return files::read(path),
            (text, None) => text.text(),
        };
        if text.contains(BEGIN) {
            return Ok(text.as_bytes().to_vec());
        }
        // DER in base64 or hex begins otherwise.
        if Path::new(&*text).has_root() {
            bail!("the file {text} does not exist");
        }
        let decoded = der::from_hex(&text).or_else(|| decode(text.strip_prefix("b64:").unwrap_or(&text)));
        decoded.context("Could not load provided source: it is no file, and not PEM, hex or base64")
    }

    /// Reads it as `what`, and names the file if that fails.
    pub fn read<T>(&self, what: &str, parse: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
        parse(&self.bytes()?).with_context(|| match self.path() {
            Some(path) => format!("{} is not {what} in PEM or DER", path.display()),
            None => format!("the data is not {what} in PEM or DER"),
        })
    }
}

fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text.split_whitespace().collect::<String>()).ok()
}

#[derive(Clone)]
pub struct Block {
    pub label: String,
    /// The lines that tell how a key in the old format is encrypted.
    pub headers: Vec<String>,
    pub der: Vec<u8>,
}

impl Block {
    pub fn new(label: &str, der: &[u8]) -> Self {
        Self { label: label.into(), headers: Vec::new(), der: der.to_vec() }
    }

    pub fn text(&self) -> String {
        let mut text = format!("{BEGIN}{}{DASHES}\n", self.label);
        if !self.headers.is_empty() {
            text += &(self.headers.join("\n") + "\n\n");
        }
        text.extend(self.der.chunks(48).map(|line| STANDARD.encode(line) + "\n"));
        text + &format!("-----END {}{DASHES}\n", self.label)
    }

    /// The well-formed blocks of a text, even if it has lost its line breaks or has them spelt out.
    pub fn all_in(bytes: &[u8]) -> Vec<Self> {
        let parse = |part: &str| {
            let (label, rest) = part.split_once(DASHES)?;
            let (body, _) = rest.split_once(&format!("-----END {label}{DASHES}"))?;
            let (headers, lines): (Vec<_>, Vec<_>) =
                body.lines().map(str::trim).partition(|it| it.contains(':'));
            let headers = headers.into_iter().map(str::to_owned).collect();
            Some(Self { label: label.into(), headers, der: decode(&lines.concat())? })
        };
        String::from_utf8_lossy(bytes).replace("\\n", "\n").split(BEGIN).skip(1).filter_map(parse).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Pem,
    Der,
    Pkcs7Pem,
    Pkcs7Der,
}

impl Encoding {
    const ALL: [Self; 4] = [Self::Pem, Self::Der, Self::Pkcs7Pem, Self::Pkcs7Der];

    pub fn name(self) -> &'static str {
        ["pem", "der", "pkcs7_pem", "pkcs7_der"][self as usize]
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Pem | Self::Pkcs7Pem)
    }

    /// For anything but certificates.
    pub fn apply(self, block: &Block) -> Result<Vec<u8>> {
        match self {
            Self::Pem => Ok(block.text().into_bytes()),
            Self::Der => Ok(block.der.clone()),
            _ => bail!("Invalid value '{}' for encoding. Valid: der, pem", self.name()),
        }
    }

    /// What a function returns for a document in this encoding.
    pub fn value(self, bytes: Vec<u8>, raw: bool) -> Value {
        match (raw, self.is_text()) {
            (true, _) => Value::Bytes(bytes),
            (false, true) => String::from_utf8_lossy(&bytes).into(),
            (false, false) => STANDARD.encode(bytes).into(),
        }
    }
}

impl FromValue for Encoding {
    fn from_value(value: Value) -> Result<Self> {
        if value == *"pkcs12" {
            bail!("saltern does not support the encoding 'pkcs12'");
        }
        let found = Self::ALL.into_iter().find(|encoding| value == *encoding.name());
        found.with_context(|| {
            format!("Invalid value '{value}' for encoding. Valid: der, pem, pkcs7_der, pkcs7_pem")
        })
    }
}

/// The DER of the first block whose label ends so, or else the bytes themselves.
pub fn unwrap(bytes: &[u8], label: &str) -> (Vec<u8>, Encoding) {
    let found = Block::all_in(bytes).into_iter().find(|block| block.label.ends_with(label));
    found.map_or_else(|| (bytes.to_vec(), Encoding::Der), |block| (block.der, Encoding::Pem))
}

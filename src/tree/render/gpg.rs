//! The `gpg` renderer: replaces armoured PGP messages with what they decrypt to.

use std::fs;
use std::path::PathBuf;

use lang::bail;
use lang::error::{Context, Result};
use lang::value::Value;

use crate::function::Cx;
use crate::tools::command::Command;

const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const END: &str = "-----END PGP MESSAGE-----";

/// Decrypts every string in `data`, apart from keys.
pub fn decrypt_within(cx: &Cx, data: &mut Value) -> Result<()> {
    match data {
        Value::List(items) => items.iter_mut().try_for_each(|item| decrypt_within(cx, item)),
        Value::Map(map) => map.values_mut().try_for_each(|item| decrypt_within(cx, item)),
        Value::Str(text) if next_message(text).is_some() => {
            *data = decrypt_text(cx, text)?;
            Ok(())
        }
        _ => Ok(()),
    }
}

fn next_message(text: &str) -> Option<std::ops::Range<usize>> {
    let start = text.find(BEGIN)?;
    Some(start..start + text[start..].find(END)? + END.len())
}

fn decrypt_text(cx: &Cx, mut text: &str) -> Result<Value> {
    let mut plain = Vec::new();
    while let Some(message) = next_message(text) {
        plain.extend(text[..message.start].bytes());
        // A message given on one line has its line breaks spelt out.
        plain.extend(decrypt(cx, &text[message.clone()].replace("\\n", "\n"))?);
        text = &text[message.end..];
    }
    plain.extend(text.bytes());
    while plain.pop_if(|byte| *byte == b'\n').is_some() {}
    Ok(String::from_utf8(plain).map_or_else(|binary| Value::Bytes(binary.into_bytes()), Value::from))
}

fn decrypt(cx: &Cx, message: &str) -> Result<Vec<u8>> {
    let keys = key_folder(cx);
    // The message goes in by file and the secret comes out by pipe: the secret may be binary, and must
    // not touch the disk.
    let input = tempfile::NamedTempFile::new().context("cannot make a temporary file for gpg")?;
    fs::write(&input, message).context("cannot write a temporary file for gpg")?;
    let gpg =
        Command::new("gpg").arg("--homedir").arg(&keys).args(["--batch", "--no-tty", "--decrypt", "--"]);
    let mut gpg = gpg.arg(input.path()).prepare(cx)?;
    gpg.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped());
    let output = gpg.output().context("cannot run gpg")?;
    if !output.stdout.is_empty() || output.status.success() {
        return cx.keep_secret(&Value::Bytes(output.stdout.clone())).map(|()| output.stdout);
    }
    let cause = String::from_utf8_lossy(&output.stderr);
    let complaint = format!("cannot decrypt a message with the keys in {}: {}", keys.display(), cause.trim());
    if cx.opts().gpg_decrypt_must_succeed {
        bail!("{complaint}");
    }
    tracing::warn!("{complaint}");
    Ok(message.into())
}

fn key_folder(cx: &Cx) -> PathBuf {
    cx.opts().gpg_keydir.clone().unwrap_or_else(|| cx.opts().config_dir.join("gpgkeys"))
}

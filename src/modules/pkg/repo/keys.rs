//! The keys that apt checks a repository with: in the file that `signed-by` names, or in apt-key's ring.

use std::path::Path;

use base64::Engine;

use super::entry::Entry;
use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::files::{self, Access};
use crate::tools::system::{self, has_tool, tool};

/// Installs the key that the settings give, if they give one.
pub fn add(cx: &Cx, entry: &Entry, settings: &Map) -> Result<()> {
    let given = |key| settings.get(key).filter(|value| value.is_truthy());
    let key = match (given("key_url"), given("key_text"), given("keyid")) {
        (None, None, None) => return Ok(()),
        (Some(url), None, None) => {
            if url.text().starts_with("http:")
                && settings.get("allow_insecure_key").is_some_and(|it| !it.is_truthy())
            {
                bail!("the key {url} would come over plain http, and allow_insecure_key is off");
            }
            std::fs::read(system::fetch(cx, &url.text())?).with_context(|| format!("cannot read {url}"))?
        }
        (None, Some(text), None) => text.to_string().into_bytes(),
        (None, None, Some(ids)) => receive(cx, ids, given("keyserver").context("keyid needs a keyserver")?)?,
        _ => bail!("give only one of key_url, key_text and keyid"),
    };
    if settings.get("aptkey").is_none_or(Value::is_truthy) && has_tool(cx, "apt-key") {
        crate::tools::undo::note_gap(cx, "apt-key added a key");
        return tool("apt-key").args(["add", "-"]).stdin(key).read(cx).map(drop);
    }
    let keyring = entry.keyring().map(Path::new).filter(|path| path.is_absolute());
    let keyring =
        keyring.context("without apt-key, a key needs [signed-by=/path] in the repository's line")?;
    // apt goes by the file's ending to tell an armoured key from a binary one.
    let key = if keyring.extension().is_some_and(|it| it == "asc") { key } else { dearmor(key)? };
    let public = |mode| Access { mode: Some(mode), ..Access::default() };
    keyring.parent().map_or(Ok(()), |folder| files::create_dirs(cx, folder, public(0o755)))?;
    files::replace_as(cx, keyring, &key, public(0o644))
}

/// Fetches keys by way of a keyring of their own, so that root's is left alone.
fn receive(cx: &Cx, ids: &Value, server: &Value) -> Result<Vec<u8>> {
    // YAML reads `0x1234ABCD` as a number.
    let id =
        |id: &Value| if let Value::Int(number) = id { format!("{number:#010x}") } else { id.to_string() };
    let ids =
        ids.as_items().iter().map(|it| operand(&id(it)).map(str::to_owned)).collect::<Result<Vec<_>>>()?;
    let home = tempfile::tempdir().context("cannot make a folder for gpg")?;
    let gpg = || tool("gpg").arg("--batch").arg("--homedir").arg(home.path());
    let received = gpg().arg(format!("--keyserver={server}")).arg("--recv-keys").args(&ids).read(cx);
    // gpg leaves helpers running; they would also end by themselves once their folder is gone.
    _ = tool("gpgconf").arg("--homedir").arg(home.path()).args(["--kill", "all"]).run(cx);
    received?;
    match gpg().args(["--armor", "--export"]).args(&ids).read(cx)? {
        keys if keys.is_empty() => bail!("{server} gave no usable key for {}", ids.join(", ")),
        keys => Ok(keys.into_bytes()),
    }
}

/// The binary form of a file of armoured keys. One that is binary already is returned as it is.
fn dearmor(key: Vec<u8>) -> Result<Vec<u8>> {
    // Every OpenPGP packet begins with a set bit.
    if key.first().is_some_and(|byte| byte & 0x80 != 0) {
        return Ok(key);
    }
    let (text, mut binary) = (String::from_utf8_lossy(&key), Vec::new());
    for block in text.split("-----BEGIN PGP PUBLIC KEY BLOCK-----").skip(1) {
        let lines = block.lines().map(str::trim).take_while(|line| !line.starts_with("-----"));
        let body: String = lines.filter(|line| !line.contains(':') && !line.starts_with('=')).collect();
        binary.extend(base64::prelude::BASE64_STANDARD.decode(body).context("the key's armour is damaged")?);
    }
    if binary.is_empty() {
        bail!("the key is not an OpenPGP public key");
    }
    Ok(binary)
}

arguments! {
    pub struct Delete {
        name: Option<String>,
        keyid: String,
    }
}

pub fn delete(cx: &Cx, Delete { name, keyid }: Delete) -> Result<String> {
    crate::tools::undo::note_gap(cx, "apt-key removed a key");
    let removal = tool("apt-key").args(["del", operand(&keyid)?]).read(cx);
    removal.context(format!("cannot remove the key of {}", name.as_ref().unwrap_or(&keyid)))?;
    Ok(keyid)
}

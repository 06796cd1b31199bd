//! `ssh`: authorized keys, known hosts, and the keys of the machine and its users.

mod authorized;
mod key_file;
mod known_hosts;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::path::{Path, PathBuf};

pub use authorized::Key;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use lang::{digest, text};

use crate::function::prelude::*;
use crate::os::accounts;

pub fn register(module: &mut Module) {
    module.function("host_keys", host_keys, "Returns this machine's host keys.");
    module.function("user_keys", user_keys, "Returns the key pairs in users' `.ssh` folders.");
    authorized::register(module);
    known_hosts::register(module);
}

arguments! {
    struct HostKeys {
        keydir: PathBuf = "/etc/ssh",
        private: bool = true,
        certs: bool = true,
    }

    struct UserKeys {
        /// The default is all users.
        user: Option<Vec<String>>,
        /// One public key to read, or False for none.
        pubfile: Option<Value>,
        /// One private key to read, or False for none.
        prvfile: Option<Value>,
    }
}

fn host_keys(_: &Cx, HostKeys { keydir, private, certs }: HostKeys) -> Result<Map> {
    let mut keys = Map::new();
    for entry in keydir.read_dir().with_context(|| format!("cannot list {}", keydir.display()))?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some((kind, suffix)) = name.strip_prefix("ssh_host_").and_then(|it| it.rsplit_once("_key"))
        else {
            continue;
        };
        if suffix == ".pub" || (suffix.is_empty() && private) || (suffix == "-cert.pub" && certs) {
            keys.insert(format!("{kind}{suffix}"), text::read(&entry.path()).unwrap_or_default().trim());
        }
    }
    Ok(keys)
}

fn user_keys(cx: &Cx, UserKeys { user, pubfile, prvfile }: UserKeys) -> Result<Map> {
    let names = |given: Option<Value>, suffix: &str| match given {
        Some(Value::Bool(false)) => Vec::new(),
        Some(name) => vec![name.to_string()],
        None => ["rsa", "dsa", "ecdsa", "ed25519"].map(|kind| format!("id_{kind}{suffix}")).into(),
    };
    let names = [names(pubfile, ".pub"), names(prvfile, "")].concat();
    let mut keys = Map::new();
    for user in or_all_users(cx, user)?.iter().filter_map(|user| accounts::user_by_name(user)) {
        for name in &names {
            let Ok(Some(bytes)) = os::read(&user.home.join(".ssh").join(name)) else { continue };
            let name = Path::new(name).file_name().unwrap_or_default().to_string_lossy();
            keys.child(&user.name).insert(name, String::from_utf8_lossy(&bytes).trim());
        }
    }
    Ok(keys)
}

fn or_all_users(cx: &Cx, users: Option<Vec<String>>) -> Result<Vec<String>> {
    users.map_or_else(|| Vec::from_value(cx.call("user.list_users", args![])?), Ok)
}

fn account(user: &str) -> Result<accounts::User> {
    accounts::user_by_name(user).with_context(|| format!("User '{user}' does not exist"))
}

fn is_key(key: &str) -> bool {
    BASE64.decode(key).is_ok_and(|bytes| !bytes.is_empty())
}

/// In Salt's form: pairs of hex digits with colons between them.
fn fingerprint(key: &str, algorithm: &str) -> Result<String> {
    let bytes = digest::of(&algorithm.to_lowercase(), &BASE64.decode(key).context("the key is not base64")?)?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"))
}

//! `authorized_keys` files.

use std::path::Path;

use super::key_file::KeyFile;
use super::{account, fingerprint, is_key};
use crate::function::prelude::*;
use crate::tools::files::verbatim;
use crate::tools::system::Lines;

pub fn register(module: &mut Module) {
    module.function(
        "auth_keys",
        auth_keys,
        "Returns the authorized keys of one user, or of several by name.",
    );
    module.function("check_key", check_key, "Whether a key is to `add`, to `update`, or `exists`.").lenient();
    module
        .function("check_key_file", check_key_file, "As ssh.check_key, for each key of a source.")
        .lenient();
    module
        .function("set_auth_key", set_auth_key, "Adds or updates a key: `new`, `replace` or `no change`.")
        .lenient();
    module
        .function("set_auth_key_from_file", set_from_file, "Adds or updates each key of a source.")
        .lenient();
    module.function("rm_auth_key", rm_auth_key, "Removes a key.").lenient();
    module.function("rm_auth_key_from_file", rm_from_file, "Removes each key of a source.").lenient();
}

arguments! {
    struct List {
        user: Option<Value>,
        config: String = ".ssh/authorized_keys",
        fingerprint_hash_type: String = "sha256",
    }

    struct Set {
        user: String,
        key: String,
        enc: String = "ssh-rsa",
        comment: String = "",
        options: Option<Vec<String>>,
        /// Below the user's home unless it is absolute. `%u` is the user and `%h` the home.
        config: String = ".ssh/authorized_keys",
    }

    struct Remove {
        user: String,
        key: String,
        config: String = ".ssh/authorized_keys",
    }

    struct FromFile {
        user: String,
        source: String,
        config: String = ".ssh/authorized_keys",
        saltenv: Option<String>,
        /// These take the place of the options in the source.
        options: Option<Vec<String>>,
    }
}

/// One line of the file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Key {
    /// With commas between them.
    pub options: String,
    pub enc: String,
    pub key: String,
    pub comment: String,
}

fn is_type(word: &str) -> bool {
    ["ssh-", "ecdsa-", "rsa-sha2-"].iter().any(|family| word.trim_start_matches("sk-").starts_with(family))
}

impl Key {
    pub fn parse(line: &str) -> Option<Self> {
        let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
        // The options end at the first key type outside their quotes.
        let (mut quoted, mut previous) = (false, ' ');
        let (start, _) = line.char_indices().find(|&(place, letter)| {
            quoted ^= letter == '"' && previous != '\\';
            std::mem::replace(&mut previous, letter).is_whitespace() && !quoted && is_type(&line[place..])
        })?;
        let mut words = line[start..].split_whitespace();
        let (enc, key) = (words.next()?.into(), words.next()?.into());
        Some(Self {
            options: line[..start].trim_end().into(),
            enc,
            key,
            comment: words.collect::<Vec<_>>().join(" "),
        })
    }

    fn of(line: &str) -> Option<Self> {
        Self::parse(line).filter(|found| is_key(&found.key))
    }

    fn from_arguments(args: &Set) -> Result<Self> {
        let enc = match &*args.enc {
            "r" | "rsa" => "ssh-rsa",
            "d" | "dsa" | "dss" => "ssh-dss",
            "e" | "ecdsa" => "ecdsa-sha2-nistp256",
            "ed25519" => "ssh-ed25519",
            full if is_type(full) && !full.contains(char::is_whitespace) => full,
            other => bail!("'{other}' is not a type of SSH key"),
        };
        let options = args.options.as_deref().unwrap_or_default().join(",");
        if options.contains(['\n', '\r']) {
            bail!("the options of a key cannot have a line break");
        }
        let comment = args.comment.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Self { options, enc: enc.into(), key: args.key.clone(), comment })
    }

    fn line(&self) -> String {
        let Self { options, enc, key, comment } = self;
        format!("{options}{}{enc} {key} {comment}", if options.is_empty() { "" } else { " " })
    }

    fn status(&self, lines: &[String]) -> &'static str {
        match lines.iter().filter_map(|line| Self::of(line)).rfind(|found| found.key == self.key) {
            None => "add",
            Some(found) if found == *self => "exists",
            Some(_) => "update",
        }
    }
}

fn locate(cx: &Cx, user: &str, config: &str) -> Result<KeyFile> {
    let user = account(user)?;
    let (mut path, mut letters) = (String::new(), config.chars());
    while let Some(letter) = letters.next() {
        match (letter == '%').then(|| letters.next()) {
            None | Some(Some('%')) => path.push(letter),
            Some(Some('u')) => path += &user.name,
            Some(Some('h')) => path += &user.home.to_string_lossy(),
            Some(_) => bail!("'{config}' has a % that is not part of %u, %h or %%"),
        }
    }
    Ok(KeyFile::new(cx, user.home.join(path), Some(user)))
}

/// A user who does not exist has no keys: in test mode, an earlier state may be about to add them.
fn current(cx: &Cx, user: &str, config: &str) -> Result<Lines> {
    account(user).map_or(Ok(Lines::default()), |_| locate(cx, user, config)?.lines())
}

fn auth_keys(cx: &Cx, List { user, config, fingerprint_hash_type }: List) -> Result<Map> {
    let of_user = |user: &str| -> Result<Map> {
        let describe = |Key { options, enc, key, comment }| {
            let options: Value = options.split_terminator(',').collect();
            let fingerprint = fingerprint(&key, &fingerprint_hash_type)?;
            Ok((
                key,
                map! { "enc" => enc, "comment" => comment, "options" => options, "fingerprint" => fingerprint },
            ))
        };
        current(cx, user, &config)?
            .iter()
            .filter_map(|line| Key::of(&verbatim::shown(line)))
            .map(describe)
            .collect()
    };
    if let Some(Value::Str(user)) = &user {
        return of_user(user);
    }
    let users = super::or_all_users(cx, user.map(Vec::from_value).transpose()?)?;
    let mut keys = users.iter().map(|user| Ok((user, of_user(user)?))).collect::<Result<Map>>()?;
    keys.retain(|_, keys| keys.is_truthy());
    Ok(keys)
}

fn check_key(cx: &Cx, args: Set) -> Result<&'static str> {
    Ok(Key::from_arguments(&args)?.status(&current(cx, &args.user, &args.config)?))
}

fn check_key_file(cx: &Cx, args: FromFile) -> Result<Map> {
    let lines = current(cx, &args.user, &args.config)?;
    Ok(fetch(cx, &args)?.iter().map(|key| (&key.key, key.status(&lines))).collect())
}

fn fetch(cx: &Cx, args: &FromFile) -> Result<Vec<Key>> {
    let cached =
        cx.call("cp.cache_file", args![&args.source, args.saltenv.as_deref().unwrap_or(cx.saltenv())])?;
    let Some(path) = cached.as_str().filter(|path| !path.is_empty()) else {
        bail!("the source {} was not found", args.source)
    };
    let text = lang::text::read(Path::new(path))?;
    let mut keys: Vec<Key> = text.lines().filter_map(Key::parse).filter(|key| is_key(&key.key)).collect();
    if keys.is_empty() {
        bail!("{} holds no public key", args.source);
    }
    if let Some(options) = args.options.as_ref().filter(|options| !options.is_empty()) {
        keys.iter_mut().for_each(|key| key.options = options.join(",").replace(['\n', '\r'], ""));
    }
    Ok(keys)
}

fn set_auth_key(cx: &Cx, args: Set) -> Result<&'static str> {
    if !is_key(&args.key) {
        return Ok("Invalid public key");
    }
    set(cx, &locate(cx, &args.user, &args.config)?, &[Key::from_arguments(&args)?])
}

fn set_from_file(cx: &Cx, args: FromFile) -> Result<&'static str> {
    set(cx, &locate(cx, &args.user, &args.config)?, &fetch(cx, &args)?)
}

fn set(cx: &Cx, file: &KeyFile, keys: &[Key]) -> Result<&'static str> {
    file.edit(cx, |lines| {
        let mut outcome = "no change";
        for key in keys {
            match key.status(lines) {
                "add" => {
                    lines.push(key.line());
                    outcome = if outcome == "replace" { outcome } else { "new" };
                }
                "update" => {
                    let same = |line: &&mut String| Key::of(line).is_some_and(|found| found.key == key.key);
                    lines.iter_mut().filter(same).for_each(|line| *line = key.line());
                    drop_blank(lines);
                    outcome = "replace";
                }
                _ => {}
            }
        }
        Ok(outcome)
    })
}

fn rm_auth_key(cx: &Cx, args: Remove) -> Result<&'static str> {
    remove(cx, &args.user, &args.config, &[args.key])
}

fn rm_from_file(cx: &Cx, args: FromFile) -> Result<&'static str> {
    let keys: Vec<String> = fetch(cx, &args)?.into_iter().map(|key| key.key).collect();
    remove(cx, &args.user, &args.config, &keys)
}

fn remove(cx: &Cx, user: &str, config: &str, keys: &[String]) -> Result<&'static str> {
    let doomed = |line: &String| Key::of(line).is_some_and(|found| keys.contains(&found.key));
    if !current(cx, user, config)?.iter().any(doomed) {
        return Ok("Key not present");
    }
    locate(cx, user, config)?.edit(cx, |lines| {
        lines.retain(|line| !doomed(line));
        drop_blank(lines);
        Ok("Key removed")
    })
}

/// Salt does this whenever it rewrites the file.
fn drop_blank(lines: &mut Vec<String>) {
    lines.retain(|line| !line.trim_ascii().is_empty());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_type_inside_quoted_options_is_not_the_key() {
        let line = r#"command="echo \" ssh-rsa BBBB",no-pty sk-ssh-ed25519@openssh.com AAAA ann at home"#;
        let key = Key::parse(line).unwrap();
        assert_eq!([&key.enc, &key.key, &key.comment], ["sk-ssh-ed25519@openssh.com", "AAAA", "ann at home"]);
        assert_eq!(key.line(), line);
        assert_eq!(Key::parse("# ssh-rsa AAAA"), None);
    }
}

//! `ssh_auth`: states for the keys that may log in as a user.

use super::ssh::Key;
use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.state_facts = StateFacts::altering(&[Resource::Whole("ssh_auth")]);
    module.state("present", present, "Adds a key, or updates its type, options and comment.").lenient();
    module.state("absent", absent, "Removes a key.");
    module.state("manage", manage, "Adds the listed keys, and removes all others.").lenient();
}

arguments! {
    #[derive(Clone)]
    struct Wanted {
        /// The key in base64, or a whole line of an authorized_keys file.
        name: String,
        user: String,
        enc: String = "ssh-rsa",
        comment: String = "",
        /// A file of keys, which takes the place of `name`.
        source: String = "",
        options: Option<Vec<String>>,
        /// Below the user's home unless it is absolute. `%u` is the user and `%h` the home.
        config: String = ".ssh/authorized_keys",
        /// Only checked, as in Salt: keys are compared whole.
        fingerprint_hash_type: String = "sha256",
    }

    struct Manage {
        name: String,
        ssh_keys: Vec<String>,
        user: String,
        enc: String = "ssh-rsa",
        comment: String = "",
        /// A file of further keys.
        source: String = "",
        options: Option<Vec<String>>,
        config: String = ".ssh/authorized_keys",
        fingerprint_hash_type: String = "sha256",
    }
}

impl Wanted {
    /// Moves what `name` holds besides the key to the other arguments.
    fn unpack(mut self) -> Self {
        if !self.source.is_empty() {
            return self;
        }
        if let Some(Key { options, enc, key, comment }) = Key::parse(&self.name) {
            (self.name, self.enc) = (key, enc);
            self.options = (!options.is_empty()).then(|| vec![options]).or(self.options);
            self.comment = if comment.is_empty() { self.comment } else { comment };
        } else if let Some((key, comment)) = self.name.trim().split_once(char::is_whitespace) {
            (self.name, self.comment) = (key.into(), comment.into());
        }
        self.name = self.name.trim().into();
        self
    }

    /// Calls the function for one key, or the other one for a source.
    fn call(&self, cx: &Cx, for_key: &str, for_source: &str) -> Result<Value> {
        let Self { name, user, enc, comment, source, options, config, fingerprint_hash_type } = self.clone();
        lang::digest::Hasher::new(&fingerprint_hash_type.to_lowercase())?;
        match source.is_empty() {
            true => cx.call(
                for_key,
                args![user, name, enc, comment, options.unwrap_or_default(); "config" => config],
            ),
            false => cx.call(
                for_source,
                args![user, source; "config" => config, "saltenv" => cx.saltenv(), "options" => options],
            ),
        }
    }

    /// Whether every key has this status.
    fn all_are(&self, cx: &Cx, status: &str) -> Result<bool> {
        Ok(match self.call(cx, "ssh.check_key", "ssh.check_key_file")? {
            Value::Map(statuses) => statuses.values().all(|found| found == status),
            found => found == *status,
        })
    }

    fn says(&self, verb: &str) -> String {
        format!("The key {} {verb} for user {}", self.name, self.user)
    }
}

fn present(cx: &Cx, wanted: Wanted) -> Result<StateResult> {
    let wanted = wanted.unpack();
    let unchanged = StateResult::ok(wanted.says("is already present"));
    if cx.test() {
        return Ok(if wanted.all_are(cx, "exists")? {
            unchanged
        } else {
            StateResult::pending(wanted.says("would be set"))
        });
    }
    let (change, verb) = match &*wanted.call(cx, "ssh.set_auth_key", "ssh.set_auth_key_from_file")?.text() {
        "no change" => return Ok(unchanged),
        "new" => ("New", "was added"),
        "replace" => ("Updated", "was updated"),
        refusal => bail!("{}: {refusal}", wanted.says("cannot be added")),
    };
    Ok(StateResult::ok(wanted.says(verb)).with_changes(map! { &wanted.name => change }))
}

fn absent(cx: &Cx, wanted: Wanted) -> Result<StateResult> {
    let (wanted, unchanged) = (wanted.unpack(), StateResult::ok("Key not present"));
    if cx.test() {
        return Ok(if wanted.all_are(cx, "add")? {
            unchanged
        } else {
            StateResult::pending(wanted.says("would be removed"))
        });
    }
    let Wanted { name, user, source, config, .. } = wanted;
    let outcome = match source.is_empty() {
        true => cx.call("ssh.rm_auth_key", args![user, &name; "config" => config])?,
        false => {
            cx.call("ssh.rm_auth_key_from_file", args![user, source, config; "saltenv" => cx.saltenv()])?
        }
    };
    match &*outcome.text() {
        "Key removed" => Ok(StateResult::ok("Key removed").with_changes(map! { name => "Removed" })),
        "Key not present" => Ok(unchanged),
        refusal => bail!("{refusal}"),
    }
}

fn manage(cx: &Cx, args: Manage) -> Result<StateResult> {
    let Manage { name, ssh_keys, user, enc, comment, source, options, config, fingerprint_hash_type } = args;
    let shared =
        Wanted { name, user, enc, comment, source: String::new(), options, config, fingerprint_hash_type };
    // Beside a source, Salt needs an entry in `ssh_keys`, and trees give it an empty one.
    let names = ssh_keys.into_iter().filter(|name| source.is_empty() || !name.is_empty());
    let mut listed: Vec<Wanted> = names.map(|name| Wanted { name, ..shared.clone() }.unpack()).collect();
    let mut kept: Vec<Value> = listed.iter().map(|wanted| wanted.name.as_str().into()).collect();
    if !source.is_empty() {
        let from_file = Wanted { source, ..shared.clone() };
        let statuses = Map::from_value(from_file.call(cx, "ssh.check_key", "ssh.check_key_file")?)?;
        kept.extend(statuses.keys().cloned());
        listed.push(from_file);
    }
    let stored = Map::from_value(cx.call("ssh.auth_keys", args![&shared.user, &shared.config])?)?;
    let mut state = StateResult::ok("");
    let record = |state: &mut StateResult, outcome: Result<StateResult>| {
        let one = outcome.unwrap_or_else(|error| StateResult::failed(error.to_string()));
        state.note(&one.comment);
        if state.result == Some(true) || one.has_failed() {
            state.result = one.result;
        }
        one.changes
    };
    for wanted in &listed {
        let changes = record(&mut state, present(cx, wanted.clone()));
        state.changes.extend(changes);
    }
    // Removing the old keys when a new one could not be added might lock the user out.
    if state.has_failed() {
        return Ok(state);
    }
    for key in stored.keys().filter(|key| !kept.contains(key)) {
        if !record(&mut state, absent(cx, Wanted { name: key.to_string(), ..shared.clone() })).is_empty() {
            state.changes.insert(key, "Key removed");
        }
    }
    Ok(state)
}

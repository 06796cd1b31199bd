//! Values at addresses of the form `sdb://PROFILE/KEY`. All that passes through here is a secret.

mod drivers;

use lang::error::{Context, Error, ErrorKind, Result};
use lang::map;
use lang::value::{Map, Value};

use crate::config::{Opts, SDB_SCHEME, has_sdb_address};
use crate::function::{Args, Cx};
use crate::tree::extensions::{self, Form};

/// An address whose profile has been found.
pub struct Address<'a> {
    cx: &'a Cx,
    driver: String,
    profile: Map,
    key: &'a str,
}

impl<'a> Address<'a> {
    /// The inner error says why the value is no address, which as in Salt is mostly no fault.
    pub fn parse(cx: &'a Cx, uri: &'a Value) -> Result<Result<Self>> {
        let Some(rest) = uri.as_str().and_then(|uri| uri.strip_prefix(SDB_SCHEME)) else {
            return Ok(Err(Error::usage("SDB uri must start with \"sdb://\"")));
        };
        let Some((name, key)) = rest.split_once('/').filter(|(_, key)| !key.is_empty()) else {
            return Ok(Err(Error::usage(format!("'{uri}' is not of the form sdb://PROFILE/KEY"))));
        };
        let profile = match cx.opts().raw().get(name).filter(|profile| profile.is_truthy()) {
            Some(profile) => Some(profile.clone()),
            None => cx.pillar_below(&[name.into()])?,
        };
        let profile = profile.as_ref().and_then(Value::as_map).cloned().unwrap_or_default();
        let missing =
            || format!("neither the config nor the pillar has an SDB profile \"{name}\" with a driver");
        let driver = profile.get("driver").map(Value::to_string).ok_or_else(|| Error::usage(missing()));
        Ok(driver.map(|driver| Self { cx, driver, profile, key }))
    }

    pub fn get(&self) -> Result<Value> {
        let value = self.call("get", None)?;
        self.cx.keep_secret(&value).map(|()| value)
    }

    pub fn set(&self, value: Value) -> Result<Value> {
        self.cx.keep_secret(&value)?;
        self.call("set", Some(value))
    }

    pub fn delete(&self) -> Result<Value> {
        self.call("delete", None)
    }

    fn call(&self, action: &str, value: Option<Value>) -> Result<Value> {
        let Self { cx, driver, profile, key } = self;
        if !drivers::BUILT_IN.contains(&&**driver) || extensions::has(cx, Form::Sdb, driver) {
            let positional = [Value::from(*key)].into_iter().chain(value).collect();
            let args = Args { positional, keywords: map! { "profile" => profile.clone() } };
            return cx
                .runtime
                .call_sdb(cx, &format!("{driver}.{action}"), args)
                .map_err(|error| Error { kind: ErrorKind::Failed, ..error }.context("the sdb driver"));
        }
        match (&**driver, action, value) {
            ("env", "get", _) => Ok(drivers::variable(cx, key)),
            ("env", "set", Some(value)) => drivers::set_variable(cx, key, value),
            ("yaml", "get", _) => drivers::from_yaml(cx, key, profile),
            _ => Err(Error::new(format!("the sdb driver '{driver}' cannot {action} a value"))),
        }
    }
}

/// What the value stands for if it is an address, and otherwise the value.
pub fn resolve(cx: &Cx, value: Value) -> Result<Value> {
    let found = Address::parse(cx, &value)?.ok().map(|address| address.get());
    found.unwrap_or(Ok(value))
}

/// The options with each address replaced by its value; nothing, if they have no address.
pub fn resolve_config(cx: &Cx) -> Result<Option<Opts>> {
    let raw = cx.opts().raw();
    // As in Salt, a grain keeps its address, for `config.get` to look up. The schedule is the daemon's.
    let is_resolved = |key: &Value| key != "grains" && key != "schedule";
    let with_addresses = raw.iter().filter(|(key, value)| is_resolved(key) && has_sdb_address(value));
    let keys = Vec::from_iter(with_addresses.map(|(key, _)| key));
    if keys.is_empty() {
        return Ok(None);
    }
    // A driver can't come from a remote that is only to be reached with its help.
    let is_for_git = keys.iter().any(|key| key.text().starts_with("gitfs_"));
    let mut resolved = raw.clone();
    for key in keys {
        // Each key sees those above it, so that a profile may have addresses of another.
        let mut options = resolved.clone();
        options.extend(is_for_git.then_some(("gitfs_remotes", ())));
        let mut early = cx.runtime.derive(cx, options, Map::new())?;
        // The pillar is rendered from the config, so there is none yet.
        early.frame.pillar = Some(cx.opts().pillar.clone());
        resolve_within(&early, resolved.entry(key)).with_context(|| format!("option '{key}'"))?;
    }
    Opts::new(resolved).map(Some)
}

/// Replaces each address in a value, however deep.
pub fn resolve_within(cx: &Cx, value: &mut Value) -> Result<()> {
    match value {
        Value::List(items) => items.iter_mut().try_for_each(|item| resolve_within(cx, item)),
        Value::Map(map) => map.values_mut().try_for_each(|item| resolve_within(cx, item)),
        _ => resolve(cx, std::mem::take(value)).map(|found| *value = found),
    }
}

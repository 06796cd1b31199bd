//! `sdb`: small values, such as passwords, at addresses of the form `sdb://PROFILE/KEY`.

use lang::random::Random;

use crate::function::prelude::*;
use crate::tree::sdb::Address;

pub fn register(module: &mut Module) {
    let doc = "Returns the value at an address. What is no address is returned as it is.";
    module.function("get", get, doc);
    module.runner("get", get, doc);
    let doc = "Stores a value at an address, and returns what the driver does; false for what is no address.";
    module.function("set", set, doc).takes_secrets();
    module.runner("set", set, doc).takes_secrets();
    let doc = "Removes the value at an address, if the driver can.";
    module.function("delete", delete, doc);
    module.runner("delete", delete, doc);
    let doc = "Returns the value at an address, where it first stores a random one if there is none.";
    module.function("get_or_set_hash", get_or_set_hash, doc);
    module.runner("get_or_set_hash", get_or_set_hash, doc);
}

arguments! {
    struct Get {
        uri: Option<Value>,
        /// Fail for what is no address, or has no profile.
        strict: bool = false,
    }

    struct Set {
        uri: Value,
        value: Value,
    }

    struct Delete {
        uri: Value,
    }

    struct Hash {
        uri: Value,
        length: u16 = 8,
        chars: String = "abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)",
    }
}

fn get(cx: &Cx, Get { uri, strict }: Get) -> Result<Value> {
    let uri = uri.unwrap_or_default();
    match Address::parse(cx, &uri)? {
        Ok(address) => address.get(),
        Err(reason) if strict => Err(reason),
        Err(_) => Ok(uri.clone()),
    }
}

fn set(cx: &Cx, Set { uri, value }: Set) -> Result<Value> {
    let Ok(address) = Address::parse(cx, &uri)? else { return Ok(false.into()) };
    let _turn = cx.lock("sdb")?;
    address.set(value)
}

fn delete(cx: &Cx, Delete { uri }: Delete) -> Result<Value> {
    let Ok(address) = Address::parse(cx, &uri)? else { return Ok(false.into()) };
    let _turn = cx.lock("sdb")?;
    address.delete()
}

fn get_or_set_hash(cx: &Cx, Hash { uri, length, chars }: Hash) -> Result<Value> {
    if !uri.text().starts_with(crate::config::SDB_SCHEME) {
        return Ok(false.into());
    }
    // Salt would return the address, and a tree would take that for its password.
    let address = Address::parse(cx, &uri)??;
    let _turn = cx.lock("sdb")?;
    let present = address.get()?;
    if !present.is_null() {
        return Ok(present);
    }
    let letters: Vec<char> = chars.chars().collect();
    if letters.is_empty() {
        return Err(Error::usage("'chars' is empty"));
    }
    let letter = |_| Ok(letters[Random::System.below(letters.len() as u64)? as usize]);
    let made = Value::from((0..length).map(letter).collect::<Result<String>>()?);
    address.set(made.clone()).map(|_| made)
}

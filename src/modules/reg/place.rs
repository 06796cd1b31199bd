//! A key as the user named it.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};

use crate::function::prelude::*;
use crate::os::registry::{self, Data, Hive, Key};

const HIVES: [(&str, &str, Hive); 5] = [
    ("HKEY_CLASSES_ROOT", "HKCR", Hive::ClassesRoot),
    ("HKEY_CURRENT_CONFIG", "HKCC", Hive::CurrentConfig),
    ("HKEY_CURRENT_USER", "HKCU", Hive::CurrentUser),
    ("HKEY_LOCAL_MACHINE", "HKLM", Hive::LocalMachine),
    ("HKEY_USERS", "HKU", Hive::Users),
];

#[derive(Clone)]
pub struct Place {
    pub hive: String,
    pub key: Key,
}

impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, r"{}\{}", self.hive, self.key.path)
    }
}

impl Place {
    pub fn new(hive: &str, path: &str, is_32_bit: bool) -> Result<Self> {
        let is_named = |name: &str| name.eq_ignore_ascii_case(hive);
        let Some(&(.., found)) = HIVES.iter().find(|(long, short, _)| is_named(long) || is_named(short))
        else {
            return Err(Error::usage(format!("Invalid Hive: {hive}")));
        };
        Ok(Self { hive: hive.into(), key: Key { hive: found, path: path.into(), is_32_bit } })
    }

    /// Reads `HIVE\key`.
    pub fn parse(name: &str, is_32_bit: bool) -> Result<Self> {
        let (hive, path) = name.split_once('\\').unwrap_or((name, ""));
        Self::new(hive, path, is_32_bit)
    }

    pub fn child(&self, name: &str) -> Self {
        let mut child = self.clone();
        child.key.path = format!(r"{}\{name}", self.key.path.trim_end_matches('\\'));
        child
    }

    /// Makes nothing of the error that a key or value is missing.
    pub fn found<T>(&self, doing: &str, outcome: io::Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            outcome => outcome.map(Some).with_context(|| format!("cannot {doing} {self}")),
        }
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.found("read", registry::value_names(&self.key))?.is_some())
    }

    pub fn read(&self, name: &str) -> Result<Option<Data>> {
        self.found("read", registry::read(&self.key, name))
    }

    pub fn write(&self, name: &str, data: &Data, is_volatile: bool) -> Result<()> {
        registry::write(&self.key, name, data, is_volatile).with_context(|| format!("cannot write to {self}"))
    }

    /// Tells whether there was such a value.
    pub fn remove_value(&self, name: &str) -> Result<bool> {
        Ok(self.found("remove a value of", registry::remove_value(&self.key, name))?.is_some())
    }

    /// Refuses a hive, and in all but the user's own a key such as `SOFTWARE` that lies directly in it.
    pub fn expect_removable(&self) -> Result<()> {
        let depth = self.key.path.split('\\').filter(|part| !part.is_empty()).count();
        if depth < if self.key.hive == Hive::CurrentUser { 1 } else { 2 } {
            bail!("{self} is too close to the root to be removed");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hive_and_the_systems_top_keys_are_never_removed() {
        let is_removable = |name| Place::parse(name, false).unwrap().expect_removable().is_ok();
        assert!([r"HKCU\Ponds", r"hkey_local_machine\SOFTWARE\Ponds"].into_iter().all(is_removable));
        assert!(!["HKCU", r"HKCU\", r"HKLM\SOFTWARE", r"HKLM\SOFTWARE\\"].into_iter().any(is_removable));
        assert!(Place::parse(r"HKXX\Ponds", false).is_err());
    }
}

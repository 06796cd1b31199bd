//! The variables that Windows keeps in the registry, and gives to programs as they start.

use super::data;
use super::place::Place;
use crate::function::prelude::*;

/// Held from reading a variable to writing it.
pub const LOCK: &str = "registry:variables";

pub struct Variables(Place);

impl Variables {
    pub fn of_machine() -> Result<Self> {
        Place::new("HKLM", r"SYSTEM\CurrentControlSet\Control\Session Manager\Environment", false).map(Self)
    }

    /// Those that `permanent` means: the machine's for `HKLM`, and the user's for anything else that is true.
    pub fn chosen(permanent: &Value) -> Result<Option<Self>> {
        match permanent {
            _ if !permanent.is_truthy() => Ok(None),
            _ if !cfg!(windows) => Err(Error::usage("saltern supports 'permanent' only on Windows")),
            _ if *permanent == *"HKLM" => Self::of_machine().map(Some),
            _ => Place::new("HKCU", "Environment", false).map(Self).map(Some),
        }
    }

    /// As it is stored, with any `%NAME%` left in it.
    pub fn get(&self, name: &str) -> Result<Option<String>> {
        Ok(self.0.read(name)?.map(|stored| data::decode(&stored).to_string()))
    }

    /// A variable that expands others goes on doing so, and one that names another begins to.
    pub fn set(&self, name: &str, value: Option<&str>) -> Result<()> {
        let Some(value) = value else { return self.0.remove_value(name).map(drop) };
        let expanded = self.0.read(name)?.is_some_and(|old| old.kind == data::EXPANDING_TEXT);
        let kind = if expanded || value.matches('%').count() > 1 { data::EXPANDING_TEXT } else { data::TEXT };
        self.0.write(name, &data::encode(kind, &value.into())?, false)
    }
}

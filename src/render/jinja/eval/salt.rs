//! The `salt` variable. Functions get copies of their arguments, so where Salt's would change one in place,
//! the result is written back here.

use super::{Engine, Native};
use crate::error::Result;
use crate::function::{self, Cx};
use crate::render::jinja::builtins::{Args, Builtin};
use crate::render::jinja::object::{Dict, Key, Obj};
use crate::render::jinja::syntax::ast::Name;
use crate::value::{Map, Value};

/// Stands in for an undefined default, which is a fault only if it is used.
const NO_DEFAULT: &str = "\0undefined";

pub fn function_names(cx: &Cx) -> Result<Vec<Obj>> {
    Ok(cx.runtime.catalogue(cx, function::Kind::Execution)?.into_keys().map(Obj::from).collect())
}

impl Engine<'_> {
    pub(super) fn salt_member(&self, name: &Name) -> Obj {
        let method =
            |method| Native::Method(Native::Salt(self.cx.clone()).into(), name.clone(), method).into();
        match &**name {
            "keys" => method(Builtin::Plain(|salt| salt.items().map(Obj::from))),
            "get" => method(Builtin::Full(|engine, salt, args| {
                let [name, default] = args.bind(["key", "default"])?;
                let name = name.needed()?;
                if salt.contains(&name)? { engine.item(&salt, &name) } else { Ok(default.or(Obj::None)) }
            })),
            _ if !name.contains('.') => Native::SaltModule(name.clone()).into(),
            _ if self.cx.has(name) => Native::SaltFunction(name.clone()).into(),
            _ => self.missing(format!("the function '{name}' is not available")),
        }
    }

    pub(super) fn call_salt(&self, name: &str, mut args: Args) -> Result<Obj> {
        match name {
            "pillar.get" | "grains.get" | "config.get" => {
                let default = args.find_mut(1, "default").filter(|default| default.is_undefined());
                let default = default.map(|default| std::mem::replace(default, NO_DEFAULT.into()));
                let value = self.execute_function(name, &args)?;
                Ok(default.filter(|_| value == *NO_DEFAULT).unwrap_or_else(|| value.into()))
            }
            "defaults.merge" | "defaults.update" | "slsutil.update" => {
                let merged = self.execute_function(name, &args)?;
                let in_place =
                    name == "slsutil.update" || args.find(3, "in_place").map_or(Ok(true), Obj::truth)?;
                written_to(args.find(0, "dest").filter(|_| in_place).cloned(), merged)
            }
            "grains.filter_by" | "pillar.filter_by" => {
                let picked = self.execute_function(name, &args)?;
                let merges = args.find(2, "merge").map_or(Ok(false), Obj::truth)?;
                written_to(if merges { self.merged_entry(name, args)? } else { None }, picked)
            }
            _ => self.execute_function(name, &args).map(Obj::from),
        }
    }

    /// Calls an execution function with copies of the arguments.
    pub fn execute_function(&self, name: &str, args: &Args) -> Result<Value> {
        let keyword = |(name, value): &(Name, Obj)| Ok((Value::from(&**name), value.to_value()?));
        let call = || {
            let positional = args.positional.iter().map(Obj::to_value).collect::<Result<_>>()?;
            let keywords = args.keywords.iter().map(keyword).collect::<Result<Map>>()?;
            self.cx.call(name, function::Args { positional, keywords })
        };
        call().map_err(|error| if error.message.starts_with(name) { error } else { error.context(name) })
    }

    /// The entry of its table that `filter_by` merges into. It is found by letting the function pick from a
    /// table that holds each key in the place of its entry.
    fn merged_entry(&self, name: &str, mut args: Args) -> Result<Option<Obj>> {
        let mut replace =
            |index, name, with| args.find_mut(index, name).map(|it| std::mem::replace(it, with));
        let keys = std::rc::Rc::new(Dict::default());
        let Some(table) = replace(0, "lookup_dict", Obj::Dict(keys.clone())) else { return Ok(None) };
        replace(2, "merge", Obj::None);
        let base = table.index(&replace(4, "base", Obj::None).unwrap_or_default())?;
        for (key, entry) in table.dict()?.pairs() {
            keys.insert(Key::new(key.clone())?, if entry.is_none() { entry } else { key })?;
        }
        match (self.execute_function(name, &args)?, base) {
            (Value::Null, base) => Ok(base),
            // An entry is laid over a copy of the base, and the table stays as it is.
            (_, Some(Obj::Dict(_))) => Ok(None),
            (key, _) => table.index(&key.into()),
        }
    }
}

fn written_to(target: Option<Obj>, value: Value) -> Result<Obj> {
    match target {
        Some(target) if target.write_back(&value)? => Ok(target),
        _ => Ok(value.into()),
    }
}

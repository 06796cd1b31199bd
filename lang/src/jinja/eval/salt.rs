//! The `salt` variable. Functions get copies of their arguments, so where Salt's would change one in place,
//! the result is written back here.

use super::{Engine, Native};
use crate::error::Result;
use crate::jinja::Data;
use crate::jinja::builtins::{Args, Builtin};
use crate::jinja::object::{Class, Dict, Key, Obj};
use crate::jinja::syntax::ast::Name;
use crate::meter;
use crate::value::{Map, Value};

/// Stands in for an undefined default, which is a fault only if it is used.
const NO_DEFAULT: &str = "\0undefined";

impl Engine<'_> {
    pub(super) fn salt_member(&self, name: &Name) -> Obj {
        let method =
            |method| Native::Method(Native::Salt(self.host.clone()).into(), name.clone(), method).into();
        match &**name {
            "keys" => method(Builtin::Plain(|salt| salt.items().map(Obj::from))),
            "get" => method(Builtin::Full(|engine, salt, args| {
                let [name, default] = args.bind(["key", "default"])?;
                let name = name.needed()?;
                if salt.contains(&name)? { engine.item(&salt, &name) } else { Ok(default.or(Obj::None)) }
            })),
            _ if !name.contains('.') => Native::SaltModule(name.clone()).into(),
            _ if self.host.has_function(name) => Native::SaltFunction(name.clone()).into(),
            _ => self.missing(format!("the function {}", self.host.explain_absence(name))),
        }
    }

    pub(super) fn call_salt(&self, name: &str, args: Args) -> Result<Obj> {
        if let "pillar.get" | "grains.get" | "config.get" = name {
            return self.look_up(name, args);
        }
        let value = self.execute_function(name, &args)?;
        let given =
            || args.positional.iter().chain(args.keywords.iter().map(|(_, it)| it)).cloned().collect();
        let (changed, sources): (_, Vec<_>) = match name {
            _ if value.as_map().is_none() && value.as_list().is_none() => return Ok(value.into()),
            "slsutil.update" => (args.find(0, "dest").cloned(), given()),
            "defaults.merge" | "defaults.update" => {
                let in_place = args.find(3, "in_place").map_or(Ok(true), Obj::truth)?;
                (args.find(0, "dest").filter(|_| in_place).cloned(), given())
            }
            "slsutil.merge" | "defaults.deepcopy" => (None, given()),
            "slsutil.merge_all" => {
                let layers = args.find(0, "lst").map_or(Ok(Vec::new()), Obj::items)?;
                (None, [vec![Dict::default().into()], layers].concat())
            }
            "grains.filter_by" | "pillar.filter_by" => self.picked_entries(name, args)?,
            "pillar.item" | "pillar.items" | "pillar.raw" => {
                return Ok(Obj::made_from(&value, &[Dict::default().into()], Class::Ordered));
            }
            _ => (None, Vec::new()),
        };
        match changed {
            Some(target) if target.write_back(&value, &sources)? => Ok(target),
            _ => Ok(Obj::made_from(&value, &sources, Class::Plain)),
        }
    }

    /// Where the key is missing, these give the very default that they were given.
    fn look_up(&self, name: &str, mut args: Args) -> Result<Obj> {
        let default = args.find(1, "default").cloned();
        // The function would fetch all of a large mapping, of which the template may read one entry.
        if name == "pillar.get"
            && args.positional.len() + args.keywords.len() == 1 + usize::from(default.is_some())
            && let Some(key) = args.find(0, "key").and_then(Obj::as_str)
            && let Some(large @ Data::Distant(_)) = self.host.pillar(Some(key))?
            && self.host.is_built_in(name)
        {
            return Ok(large.into());
        }
        if let Some(unused) = args.find_mut(1, "default").filter(|it| it.is_undefined()) {
            *unused = NO_DEFAULT.into();
        }
        let value = self.execute_function(name, &args)?;
        if let Some(default) = default.as_ref().filter(|_| value == *NO_DEFAULT) {
            return Ok(default.clone());
        }
        if value.as_map().is_none() && value.as_list().is_none() {
            return Ok(value.into());
        }
        let key = args.find(0, "key").and_then(Obj::as_str).unwrap_or_default();
        let in_pillar = name != "grains.get" && self.host.pillar(Some(key))?.is_some();
        let class = if in_pillar || name == "pillar.get" { Class::Ordered } else { Class::Plain };
        let merges = name == "pillar.get" && args.find(2, "merge").map_or(Ok(false), Obj::truth)?;
        Ok(match default {
            Some(default) if merges => Obj::made_from(&value, &[default], class),
            Some(default) if !in_pillar && default.to_value().is_ok_and(|it| it == value) => default,
            _ if class == Class::Plain => Obj::grain(key, &value),
            _ => Obj::import(&value, class),
        })
    }

    /// Calls an execution function with copies of the arguments.
    pub fn execute_function(&self, name: &str, args: &Args) -> Result<Value> {
        let keyword = |(name, value): &(Name, Obj)| Ok((Value::from(&**name), value.to_value()?));
        let call = || {
            let positional = args.positional.iter().map(Obj::to_value).collect::<Result<_>>()?;
            let keywords = args.keywords.iter().map(keyword).collect::<Result<Map>>()?;
            meter::check()?;
            meter::outside(|| self.host.call(name, positional, keywords))
        };
        call().map_err(|error| if error.message.starts_with(name) { error } else { error.context(name) })
    }

    /// The entry of its table that `filter_by` merges into and returns, and all that it merges. The function
    /// itself is asked, with a table that holds each key in the place of its entry.
    fn picked_entries(&self, name: &str, mut args: Args) -> Result<(Option<Obj>, Vec<Obj>)> {
        let mut replace =
            |place, name, with| args.find_mut(place, name).map(|it| std::mem::replace(it, with));
        let keys = std::rc::Rc::new(Dict::default());
        let table = replace(0, "lookup_dict", Obj::Dict(keys.clone())).unwrap_or_default();
        let merged = replace(2, "merge", Obj::None);
        let base = table.index(&replace(4, "base", Obj::None).unwrap_or_default())?;
        for (key, entry) in table.dict()?.pairs() {
            keys.insert(Key::new(key.clone())?, if entry.is_none() { entry } else { key })?;
        }
        let picked = table.index(&self.execute_function(name, &args)?.into())?;
        let changed = match (&picked, &base) {
            (None, _) => base.clone(),
            // The entry is laid over a copy of the base, and the table stays as it is.
            (_, Some(Obj::Dict(_))) => None,
            _ => picked.clone(),
        };
        Ok((changed, [base, picked, merged].into_iter().flatten().collect()))
    }
}

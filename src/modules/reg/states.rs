//! The `reg` states.

use super::place::Place;
use super::{data, shown};
use crate::function::prelude::*;
use crate::os::registry::Data;
use crate::tools::system::{demand, texts};

pub fn register(module: &mut Module) {
    module
        .state("present", present, "Makes sure that a key has a value.")
        .validates(|_, args: Present| args.wanted().map(drop))
        .unsupported(&["win_owner", "win_perms", "win_deny_perms", "win_perms_reset"]);
    module
        .state("absent", absent, "Makes sure that a key does not have a value.")
        .validates(|_, args: Absent| Place::parse(&args.name, false).map(drop));
    module
        .state("key_absent", key_absent, "Makes sure that a key and all below it are gone.")
        .validates(|_, args: KeyAbsent| Place::parse(&args.name, false)?.expect_removable());
}

arguments! {
    struct Present {
        /// The hive and the key, with a backslash between them.
        name: String,
        /// Without it, the key's default value is meant.
        vname: String = "",
        vdata: Option<Value>,
        /// REG_SZ, REG_EXPAND_SZ, REG_MULTI_SZ, REG_DWORD, REG_QWORD or REG_BINARY.
        vtype: String = "REG_SZ",
        use_32bit_registry: bool = false,
        /// False is refused: the key's permissions are left as they are.
        win_inheritance: bool = true,
    }

    struct Absent {
        name: String,
        vname: String = "",
        use_32bit_registry: bool = false,
    }

    struct KeyAbsent {
        name: String,
        use_32bit_registry: bool = false,
    }
}

impl Present {
    fn wanted(&self) -> Result<(Place, Data)> {
        if !self.win_inheritance {
            return Err(Error::usage("saltern does not support 'win_inheritance' in reg.present"));
        }
        let data = data::encode(data::type_number(&self.vtype)?, &self.vdata.clone().unwrap_or_default())?;
        Ok((Place::parse(&self.name, self.use_32bit_registry)?, data))
    }
}

fn call(place: &Place, mut keywords: Map) -> Args {
    keywords.extend(map! {
        "hive" => &place.hive, "key" => &place.key.path, "use_32bit_registry" => place.key.is_32_bit,
    });
    Args { positional: Vec::new(), keywords }
}

/// Salt files a change under what is done, in one wording for test mode and another for a run.
fn report(cx: &Cx, [pending, done]: [&str; 2], subject: &str, change: Map) -> StateResult {
    let (result, verb) = if cx.test() { (None, pending) } else { (Some(true), done) };
    StateResult::new(result, format!("{verb} {subject}"))
        .with_changes(map! { "reg" => map! { verb => change } })
}

const REMOVAL: [&str; 2] = ["Will remove", "Removed"];

fn present(cx: &Cx, args: Present) -> Result<StateResult> {
    let ((place, wanted), entry) = (args.wanted()?, shown(&args.vname));
    let value = data::decode(&wanted);
    // REG_SZ is the default, and must not stop the variables in a value such as Path from expanding.
    let has_type = |kind| kind == wanted.kind || (kind, wanted.kind) == (data::EXPANDING_TEXT, data::TEXT);
    if place.read(&args.vname)?.is_some_and(|now| has_type(now.kind) && data::decode(&now) == value) {
        return Ok(StateResult::ok(format!("{entry} in {place} is already present")));
    }
    if !cx.test() {
        let keywords = map! { "vname" => &args.vname, "vdata" => &value, "vtype" => &args.vtype };
        demand(cx, "reg.set_value", call(&place, keywords))?;
    }
    let change = map! {
        "Key" => place.to_string(),
        "Entry" => entry,
        "Value" => value,
        "Owner" => (),
        "Perms" => map! { "Grant" => (), "Deny" => () },
        "Inheritance" => true,
    };
    Ok(report(cx, ["Will add", "Added"], &format!("{entry} to {place}"), change))
}

fn absent(cx: &Cx, args: Absent) -> Result<StateResult> {
    let (place, entry) = (Place::parse(&args.name, args.use_32bit_registry)?, shown(&args.vname));
    if place.read(&args.vname)?.is_none() {
        return Ok(StateResult::ok(format!("{entry} in {place} is already absent")));
    }
    if !cx.test() {
        cx.call("reg.delete_value", call(&place, map! { "vname" => &args.vname }))?;
    }
    Ok(report(
        cx,
        REMOVAL,
        &format!("{entry} from {place}"),
        map! { "Key" => place.to_string(), "Entry" => entry },
    ))
}

fn key_absent(cx: &Cx, args: KeyAbsent) -> Result<StateResult> {
    let place = Place::parse(&args.name, args.use_32bit_registry)?;
    if !place.exists()? {
        return Ok(StateResult::ok(format!("{place} is already absent")));
    }
    if !cx.test() {
        let outcome = cx.call("reg.delete_key_recursive", call(&place, Map::new()))?;
        if place.exists()? {
            bail!("cannot remove {}", outcome.get("Failed").map(texts).unwrap_or_default().join("\n"));
        }
    }
    Ok(report(cx, REMOVAL, &place.to_string(), map! { "Key" => place.to_string() }))
}

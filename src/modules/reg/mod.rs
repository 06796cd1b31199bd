//! `reg`: the registry of Windows.

mod data;
mod place;
mod states;
pub mod variables;

use place::Place;

use crate::function::prelude::*;
use crate::os::registry::{self, Data};
use crate::tools::command::Command;
use crate::tools::{files, system};

/// What results call the value without a name.
const DEFAULT: &str = "(Default)";

pub fn register(module: &mut Module) {
    module.state_facts = StateFacts::altering(&[Resource::Whole("registry")]).polled();
    module.only_on(Systems::Windows, |module| {
        module.function("key_exists", |_, it: AtKey| it.place()?.exists(), "Whether there is such a key.");
        module.function("value_exists", value_exists, "Whether a key has such a value.");
        module.function("list_keys", list_keys, "Lists the names of a key's subkeys.");
        module.function("list_values", list_values, "Lists a key's values, each as `read_value` returns it.");
        module.function("read_value", read_value, "Returns a value with its type, and whether it was found.");
        module.function("set_value", set_value, "Sets a value, and makes its key if that is missing.");
        module.function("delete_value", delete_value, "Removes a value. Returns null if there was none.");
        module.function("delete_key_recursive", delete_key, "Removes a key and all below it.");
        module.function("import_file", import_file, "Has reg.exe import a .reg file.");
        module.function(
            "broadcast_change",
            |_, NoArgs| Ok(registry::announce_environment()),
            "Asks running programs to read the stored variables again.",
        );
        states::register(module);
    });
}

arguments! {
    struct AtKey {
        /// HKLM, HKCU, HKU, HKCR or HKCC, or the long name of one.
        hive: String,
        key: String = "",
        use_32bit_registry: bool = false,
    }

    struct AtValue {
        hive: String,
        key: String,
        /// Without it, the key's default value is meant.
        vname: String = "",
        use_32bit_registry: bool = false,
    }

    struct SetValue {
        hive: String,
        key: String,
        vname: String = "",
        vdata: Option<Value>,
        /// REG_SZ, REG_EXPAND_SZ, REG_MULTI_SZ, REG_DWORD, REG_QWORD or REG_BINARY.
        vtype: String = "REG_SZ",
        use_32bit_registry: bool = false,
        /// A key that has to be made lasts only until the system shuts down.
        volatile: bool = false,
    }

    struct Import {
        source: String,
        use_32bit_registry: bool = false,
    }
}

impl AtKey {
    fn place(&self) -> Result<Place> {
        Place::new(&self.hive, &self.key, self.use_32bit_registry)
    }
}

impl AtValue {
    fn place(&self) -> Result<Place> {
        Place::new(&self.hive, &self.key, self.use_32bit_registry)
    }
}

fn shown(vname: &str) -> &str {
    if vname.is_empty() { DEFAULT } else { vname }
}

fn no_key(place: &Place) -> String {
    format!("Cannot find key: {place}")
}

fn record(place: &Place, vname: &str, stored: Option<&Data>) -> Map {
    map! {
        "hive" => &place.hive,
        "key" => &place.key.path,
        "vname" => shown(vname),
        "vdata" => stored.map(data::decode),
        "vtype" => stored.map(|it| data::type_name(it.kind)),
        "success" => stored.is_some(),
    }
}

/// For a missing key, Salt lists False and the reason.
fn listing(place: &Place, items: Option<Value>) -> Value {
    items.unwrap_or_else(|| vec![Value::from(false), no_key(place).into()].into())
}

fn value_exists(_: &Cx, args: AtValue) -> Result<bool> {
    Ok(args.place()?.read(&args.vname)?.is_some())
}

fn list_keys(_: &Cx, args: AtKey) -> Result<Value> {
    let place = args.place()?;
    Ok(listing(&place, place.found("list", registry::subkeys(&place.key))?.map(Value::from)))
}

fn list_values(_: &Cx, args: AtKey) -> Result<Value> {
    let place = args.place()?;
    let describe = |name: &String| place.read(name).map(|stored| record(&place, name, stored.as_ref()));
    let names = place.found("list", registry::value_names(&place.key))?;
    Ok(listing(&place, names.map(|names| names.iter().map(describe).collect()).transpose()?))
}

fn read_value(_: &Cx, args: AtValue) -> Result<Map> {
    let (place, vname) = (args.place()?, &args.vname);
    let stored = place.read(vname)?;
    let mut found = record(&place, vname, stored.as_ref());
    found.extend(match stored {
        Some(_) => Map::new(),
        None if !place.exists()? => map! { "comment" => no_key(&place) },
        None if vname.is_empty() => {
            map! { "vdata" => "(value not set)", "vtype" => "REG_SZ", "success" => true }
        }
        None => map! { "comment" => format!("Cannot find {vname} in {place}") },
    });
    Ok(found)
}

fn set_value(_: &Cx, args: SetValue) -> Result<bool> {
    let data = data::encode(data::type_number(&args.vtype)?, &args.vdata.unwrap_or_default())?;
    let place = Place::new(&args.hive, &args.key, args.use_32bit_registry)?;
    place.write(&args.vname, &data, args.volatile)?;
    announce(&place);
    Ok(true)
}

fn delete_value(_: &Cx, args: AtValue) -> Result<Option<bool>> {
    let place = args.place()?;
    Ok(place.remove_value(&args.vname)?.then(|| announce(&place)).map(|()| true))
}

/// Each window may take seconds over the message, so it goes out only for the keys that it is about.
fn announce(place: &Place) {
    let name = place.key.path.trim_end_matches('\\').rsplit('\\').next();
    if name.is_some_and(|name| name.eq_ignore_ascii_case("Environment")) {
        registry::announce_environment();
    }
}

fn delete_key(_: &Cx, args: AtKey) -> Result<Value> {
    let top = args.place()?;
    top.expect_removable()?;
    if !top.exists()? {
        return Ok(false.into());
    }
    let (mut deleted, mut failed) = (Vec::new(), Vec::new());
    remove_tree(&top, &mut deleted, &mut failed);
    Ok(map! { "Deleted" => deleted, "Failed" => failed }.into())
}

/// The registry is at most 512 keys deep. A key that can't be listed can still go if it is empty.
fn remove_tree(place: &Place, deleted: &mut Vec<String>, failed: &mut Vec<String>) {
    if registry::is_link(&place.key) {
        return failed.push(format!("{place} is a link to another key"));
    }
    for name in registry::subkeys(&place.key).unwrap_or_default() {
        remove_tree(&place.child(&name), deleted, failed);
    }
    match registry::remove_key(&place.key) {
        Ok(()) => deleted.push(place.to_string()),
        Err(error) => failed.push(format!("{place} {error}")),
    }
}

fn import_file(cx: &Cx, Import { source, use_32bit_registry }: Import) -> Result<bool> {
    let path = files::normalize(system::fetch(cx, &source)?.as_ref());
    let view = if use_32bit_registry { "/reg:32" } else { "/reg:64" };
    Command::new("reg.exe").arg("import").arg(path).arg(view).read(cx).map(|_| true)
}
